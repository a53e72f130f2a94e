"""Tables as spreadsheets save them, and CSV files that they may safely open."""

import csv
import io
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import name_key
from eosin_tf.labels.workbooks import WORKBOOK_SUFFIXES, Cells, read_sheets
from eosin_tf.storage import write_text

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20
_FORMULA_START = r"(^|[;\t\r\n])"  # Whichever separator a spreadsheet splits on.
_FORMULA = re.compile(_FORMULA_START + r"(?=\s*[=+\-@])")
_ESCAPED_FORMULA = re.compile(_FORMULA_START + r"'(?=\s*[=+\-@])")
_NEGATIVE_NUMBER = re.compile(r"-[\d.,]+")


@dataclass(frozen=True)
class Line:
    """`values` are by column key; see `column_key`."""

    number: int
    values: dict[str, str]


@dataclass(frozen=True)
class Table:
    """`titles` has each column's heading as it was typed, by its key."""

    path: Path
    titles: dict[str, str]
    lines: list[Line]

    def place(self, line: Line) -> str:
        return f"{self.path}, line {line.number}"


def column_key(title: str) -> str:
    """In lower case, with `_` for spaces."""
    return "_".join(name_key(title).split())


def read_table(path: Path, needed: str, way_out: str = "Add it to the header.") -> Table:
    """A CSV file, or the sheet of an `.xlsx` workbook that has the `needed` column.

    Args:
        path: The file.
        needed: A column's key. The header is the widest of the first rows that has it.
        way_out: What to tell the user if none has.
    """
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    readings = read_sheets(path) if is_workbook else _split_each_way(path)
    headers = [
        (sum(map(bool, cells)), start, reading_name)
        for reading_name, rows in readings.items()
        for start, cells in enumerate(rows[:_MOST_TITLE_ROWS])
        if needed in map(column_key, cells)
    ]
    if not headers:
        raise UserError(f"{path}: has no column '{needed}'. {way_out}")
    sheets = list(dict.fromkeys(reading_name for _, _, reading_name in headers))
    if is_workbook and len(sheets) > 1:
        raise UserError(
            f"{path}: the sheets '{sheets[0]}' and '{sheets[1]}' both have the column '{needed}'. "
            "Hide all but one."
        )
    _, start, reading_name = max(headers, key=lambda header: header[0])
    return _as_table(path, readings[reading_name], start)


def _split_each_way(path: Path) -> dict[str, Cells]:
    """The cells of a text file, by each delimiter that it might have."""
    with reading(path, "CSV", 'Save it as "CSV UTF-8" or as .xlsx.'):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8 text") from None
        return {
            delimiter: list(
                csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            )
            for delimiter in _DELIMITERS
        }


def _as_table(path: Path, rows: Cells, start: int) -> Table:
    """`start` is the header's row."""
    columns = [column_key(_unescape(title)) for title in rows[start]]
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise UserError(f"{path}: has the column '{column}' twice. Keep one.")
    lines = []
    for number, cells in enumerate(rows[start + 1 :], start + 2):
        values = [_unescape(cell.strip()) for cell in cells]
        if any(values[len(columns) :]):
            raise UserError(
                f"{path}, line {number}: has more values than columns. Quote its commas."
            )
        if any(values) and not _is_header(values, columns):
            by_column = dict(zip(columns, values, strict=False))
            lines.append(
                Line(number, {column: by_column.get(column, "") for column in columns if column})
            )
    titles = {
        column: _unescape(title.strip())
        for column, title in zip(columns, rows[start], strict=True)
        if column
    }
    return Table(path, titles, lines)


def _is_header(values: list[str], columns: list[str]) -> bool:
    """Tables that were pasted together repeat it."""
    return len(values) == len(columns) and all(map(operator.eq, map(column_key, values), columns))


def table_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escape, columns))
    writer.writerows([_escape(row.get(column)) for column in columns] for row in rows)
    return "\ufeff" + text.getvalue()  # The mark makes Excel read UTF-8.


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    write_text(path, table_text(columns, rows))


def _escape(value: object) -> object:
    """Keep a spreadsheet from running text as a formula. A negative number is none."""
    if isinstance(value, str) and _FORMULA.search(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return _FORMULA.sub(r"\1'", value)
    return value


def _unescape(value: str) -> str:
    return _ESCAPED_FORMULA.sub(r"\1", value) if "'" in value else value
