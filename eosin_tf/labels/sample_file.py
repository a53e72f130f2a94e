"""`sample.csv`: the candidates and windows that a lab reads, with their verdicts."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box
from eosin_tf.labels.shapes import Shape
from eosin_tf.labels.tables import Line, Table, read_table, write_table
from eosin_tf.storage import json_hash

SAMPLE_FORMAT = 1
CELL, WINDOW = "cell", "window"
YES, NO, UNSURE = "yes", "no", "unsure"
WEIGHTS = {YES: 1.0, UNSURE: 0.5, NO: 0.0}  # As in the labelled count.
_SPELLINGS = {
    **dict.fromkeys((YES, "y", "1", "true"), YES),
    **dict.fromkeys((NO, "n", "0", "false"), NO),
    **dict.fromkeys((UNSURE, "u", "?"), UNSURE),
}
_CLASSES = {YES: "Eosinophil", NO: "Not eosinophil", UNSURE: "Undecided"}
_COLUMNS = (
    *("path", "x", "y", "kind", "verdict", "size", "reader", "time", "clicks"),
    *("chance", "mpp", "scan", "format_version"),
)
_MOST_IN_A_WINDOW = 500
_RESTORE = "Restore it from a copy."


@dataclass(frozen=True, kw_only=True)
class SampleRow:
    """Positions are in the image's own pixels.

    Attributes:
        path: The image's, as in `cohort.csv`.
        verdict: `yes`, `no` or `unsure`; for a window, a number or `unsure`. Empty if unread.
        size: The side of a window. `x` and `y` are its centre.
        clicks: The eosinophils in a window, where the app has saved as many as its verdict says.
        chance: That a candidate like this one came to be in the sample.
        mpp: The pixel size at which the image was counted.
        scan: Names the image's content. See `scan_name`.
        own_columns: What a user has added, by title.
    """

    path: str
    x: int
    y: int
    kind: str
    verdict: str = ""
    size: int = 0
    reader: str = ""
    time: str = ""
    clicks: list[tuple[int, int]] | None = None
    chance: float = 1.0
    mpp: float | None = None
    scan: str = ""
    own_columns: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """Names the row, and tells nothing about it."""
        return json_hash([self.path, self.x, self.y, self.kind, self.scan])[:16]

    @property
    def window(self) -> Box:
        left, top = self.x - self.size // 2, self.y - self.size // 2
        return Box(left, top, left + self.size, top + self.size)

    @property
    def is_counted_window(self) -> bool:
        return self.kind == WINDOW and self.verdict.isdecimal()

    def is_on(self, input_hash: str) -> bool:
        return self.scan in ("", scan_name(input_hash))


def scan_name(input_hash: str) -> str:
    """A spreadsheet would turn some bare hashes into numbers."""
    return "sha256:" + input_hash[:12]


def read_sample(path: Path) -> list[SampleRow]:
    table = read_table(path, "verdict", _RESTORE)
    for column in ("path", "x", "y", "kind", "size", "chance"):
        if column not in table.titles:
            raise UserError(f"{path}: has lost its column '{column}'. {_RESTORE}")
    rows: dict[str, SampleRow] = {}
    for line in table.lines:
        row = _parse(table, line)
        earlier = rows.get(row.key)
        if earlier and earlier.verdict and row.verdict and earlier.verdict != row.verdict:
            raise UserError(f"{table.place(line)}: repeats a row with another verdict. Keep one.")
        if earlier is None or row.verdict:
            rows[row.key] = row
    return list(rows.values())


def write_sample(path: Path, rows: list[SampleRow]) -> None:
    own_titles = dict.fromkeys(title for row in rows for title in row.own_columns)
    lines = []
    for row in rows:
        clicks = " ".join(f"({x}/{y})" for x, y in row.clicks or [])
        shown = {"clicks": clicks, "size": row.size or "", "format_version": SAMPLE_FORMAT}
        lines.append(vars(row) | shown | row.own_columns)
    write_table(path, [*_COLUMNS, *own_titles], lines)


def checked_verdict(text: str, kind: str) -> str:
    """In its one spelling. Raises ValueError, with what is allowed."""
    word = text.strip().casefold().rstrip(".")
    if not word:
        return ""
    if kind == CELL and word in _SPELLINGS:
        return _SPELLINGS[word]
    if kind == CELL:
        raise ValueError(f"'{text}' is no verdict on a cell. Type yes, no or unsure")
    if _SPELLINGS.get(word) == UNSURE:
        return UNSURE
    number = re.fullmatch(r"(\d+)([.,]0*)?", word)
    if not number or int(number[1]) > _MOST_IN_A_WINDOW:
        raise ValueError(f"'{text}' is no verdict on a window. Type its number of eosinophils")
    return str(int(number[1]))


def _parse(table: Table, line: Line) -> SampleRow:
    values = line.values

    def number(column: str, least: float, most: float = math.inf) -> float:
        try:
            value = float(values.get(column, "").replace(",", ".") or least)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and least <= value <= most):
            raise UserError(f"{table.place(line)}: its {column} has been changed. {_RESTORE}")
        return value

    if number("format_version", 1) > SAMPLE_FORMAT:
        raise UserError(f"{table.path}: comes from a later release. Upgrade eosin_tf.")
    kind = values["kind"].casefold()
    if kind not in (CELL, WINDOW) or not (values["x"] and values["y"] and values["chance"]):
        raise UserError(f"{table.place(line)}: is no row of the sample. Remove it.")
    try:
        verdict = checked_verdict(values["verdict"], kind)
    except ValueError as error:
        raise UserError(f"{table.place(line)}: {error}.") from None
    pairs = re.findall(r"\((-?\d+)/(-?\d+)\)", values.get("clicks", ""))
    has_clicks = kind == WINDOW and verdict == str(len(pairs))
    own_keys = [key for key in table.titles if key not in _COLUMNS]
    return SampleRow(
        path=values["path"],
        x=round(number("x", 0)),
        y=round(number("y", 0)),
        kind=kind,
        verdict=verdict,
        size=round(number("size", 0)),
        reader=values.get("reader", ""),
        time=values.get("time", ""),
        clicks=[(int(x), int(y)) for x, y in pairs] if has_clicks else None,
        chance=number("chance", 1e-9, 1),
        mpp=number("mpp", 0) or None,
        scan=values.get("scan", ""),
        own_columns={table.titles[key]: values[key] for key in own_keys},
    )


def sample_shapes(rows: list[SampleRow], bounds: Box) -> list[Shape]:
    """One image's verdicts as labels. A window is a checked region if its cells were clicked."""
    shapes, windows = [], []
    for row in rows:
        if row.clicks is not None:
            windows.append(shapely.box(*row.window.clipped(bounds)))
            shapes += [Shape(shapely.Point(at), _CLASSES[YES]) for at in row.clicks]
    checked = shapely.union_all(windows)
    for row in rows:
        point = shapely.Point(row.x, row.y)
        if row.kind == CELL and row.verdict and not checked.contains(point):
            shapes.append(Shape(point, _CLASSES[row.verdict]))
    inside = [shape for shape in shapes if shape.geometry.intersects(shapely.box(*bounds))]
    return inside + [Shape(window, "Reviewed") for window in windows]
