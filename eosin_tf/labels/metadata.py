"""`metadata.csv`: a row for each image, found by its name or its path."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from eosin_tf.errors import UserError
from eosin_tf.images.files import IMAGE_SUFFIXES, name_key, stem, suffix
from eosin_tf.labels.tables import Line, Table, read_table
from eosin_tf.limits import MAX_TISSUE_MPP, MIN_MPP

Row = dict[str, str]
_SPLITS = {"val": "validation", "training": "train"}
_NUMBER_RANGES = {"mpp": (MIN_MPP, MAX_TISSUE_MPP), "training_weight": (0.001, 1000)}


@dataclass(frozen=True)
class _Name:
    """A path as it compares: without case, and with the image's suffix apart."""

    parts: tuple[str, ...]
    suffix: str

    @classmethod
    def of(cls, text: str) -> "_Name":
        *folders, last = PurePosixPath(name_key(text).replace("\\", "/")).parts or ("",)
        file = Path(last)
        if (ending := suffix(file)) in IMAGE_SUFFIXES:
            return cls((*folders, stem(file)), ending)
        return cls((*folders, last), "")

    def ends_like(self, other: "_Name") -> bool:
        shared = min(len(self.parts), len(other.parts))
        return self.parts[-shared:] == other.parts[-shared:]


@dataclass(frozen=True)
class Assignment:
    """`lines` has the line of each path that has one, and `spare` the lines without an image."""

    lines: dict[str, Line]
    spare: list[Line]


def find_metadata(folder: Path) -> Path | None:
    return next(folder.glob("[mM][eE][tT][aA][dD][aA][tT][aA].[cC][sS][vV]"), None)


def assign_lines(table: Table, paths: Iterable[str]) -> Assignment:
    """A line's `name` is a path, or the end of one that no other image has."""
    by_stem = defaultdict(list)
    for path in paths:
        name = _Name.of(path)
        by_stem[name.parts[-1]].append((path, name))
    exact = {(name.parts, name.suffix): path for group in by_stem.values() for path, name in group}
    lines: dict[str, Line] = {}
    spare = []
    for line in table.lines:
        typed = line.values["name"]
        wanted = _Name.of(typed)
        found = (
            [exact[wanted.parts, wanted.suffix]] if (wanted.parts, wanted.suffix) in exact else []
        )
        found = found or _best_fits(wanted, by_stem[wanted.parts[-1]])
        if len(found) > 1:
            raise UserError(
                f"{table.place(line)}: '{typed}' fits {len(found)} images, such as {found[0]} and "
                f"{found[1]}. Give its path."
            )
        if not found:
            spare.append(line)
        elif _without_name(lines.setdefault(found[0], line)) != _without_name(line):
            raise UserError(
                f"{table.place(line)}: '{typed}' has another row that differs. Keep one."
            )
    return Assignment(lines, spare)


def _best_fits(wanted: _Name, images: list[tuple[str, _Name]]) -> list[str]:
    fits = [(path, name) for path, name in images if name.ends_like(wanted)]
    fits = [fit for fit in fits if fit[1].parts == wanted.parts] or fits
    fits = [fit for fit in fits if fit[1].suffix == wanted.suffix] or fits
    return [path for path, _ in fits]


def _without_name(line: Line) -> Row:
    return {column: value for column, value in line.values.items() if column != "name"}


def read_metadata(path: Path, images: Iterable[str]) -> dict[str, Row]:
    """The columns of each of the relative paths that has a row."""
    table = read_table(path, "name")
    checked = {
        line.number: _checked(_without_name(line), table.place(line)) for line in table.lines
    }
    return {
        image: checked[line.number] for image, line in assign_lines(table, images).lines.items()
    }


def _checked(row: Row, place: str) -> Row:
    for column, (low, high) in _NUMBER_RANGES.items():
        if row.get(column):
            try:
                number = float(row[column].replace(",", "."))
            except ValueError:
                number = math.nan
            if not low <= number <= high:
                raise UserError(
                    f"{place}: {column} is '{row[column]}'. Give a number from {low} to {high}."
                )
            row[column] = str(number)
    if row.get("split"):
        row["split"] = _SPLITS.get(row["split"].casefold(), row["split"].casefold())
    return row
