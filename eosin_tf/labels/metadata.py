"""`metadata.csv`, as a spreadsheet saves it."""

import csv
import io
from pathlib import Path

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import IMAGE_SUFFIXES, name_key, stem
from eosin_tf.limits import MAX_MPP, MIN_MPP

Row = dict[str, str]


def read_metadata(path: Path) -> dict[str, Row]:
    """Rows by the key of their image's name, with lower-case column names."""
    with reading(path, "CSV", 'Save it as "CSV UTF-8".'):
        text = path.read_text(encoding="utf-8-sig")
        tables = [
            list(csv.reader(io.StringIO(text), delimiter=d, skipinitialspace=True)) for d in ",;\t|"
        ]
    headers = [
        (len(cells), start, table)
        for table in tables
        for start, cells in enumerate(table[:20])
        if "name" in map(name_key, cells)
    ]
    if not headers:
        raise UserError(f"{path}: has no column 'name'. Its header should be name,group,mpp.")
    _, start, table = max(headers, key=lambda header: header[0])
    columns = [name_key(cell) for cell in table[start]]
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise UserError(f"{path}: has the column '{repeated[0]}' twice. Keep one.")
    rows: dict[str, Row] = {}
    for line, cells in enumerate(table[start + 1 :], start + 2):
        values = [cell.strip() for cell in cells]
        if any(values[len(columns) :]):
            raise UserError(f"{path}, line {line}: has more values than columns. Quote its commas.")
        row = {column: value for column, value in zip(columns, values, strict=False) if column}
        name = row.pop("name", "")
        if not name or list(map(name_key, values)) == columns:
            continue
        _check(row, f"{path}, line {line}")
        key = name_key(stem(Path(name)) if Path(name).suffix.lower() in IMAGE_SUFFIXES else name)
        if rows.setdefault(key, row) != row:
            raise UserError(
                f"{path}, line {line}: '{name}' has another row that differs. Keep one."
            )
    return rows


def _check(row: Row, place: str) -> None:
    if row.get("mpp"):
        try:
            mpp = float(row["mpp"].replace(",", "."))
        except ValueError:
            mpp = 0.0
        if not MIN_MPP <= mpp <= MAX_MPP:
            raise UserError(
                f"{place}: mpp is '{row['mpp']}'. Give µm per pixel, from {MIN_MPP} to {MAX_MPP}."
            )
        row["mpp"] = str(mpp)
    if split := row.get("split", "").casefold():
        row["split"] = {"val": "validation", "training": "train"}.get(split, split)
