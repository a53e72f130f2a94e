"""An Excel workbook's sheets, as the text that a CSV file of each would have."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from eosin_tf.errors import UserError, reading

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_MOST_CELLS = 5_000_000
Cells = list[list[str]]


def read_sheets(path: Path) -> dict[str, Cells]:
    """The visible ones, by title. A formula gives the value that was saved with it."""
    import openpyxl

    with reading(path, "a workbook", "Save it again as .xlsx, without a password."):
        with warnings.catch_warnings(action="ignore"):  # Of styles and the like, which it drops.
            sheets = openpyxl.load_workbook(path, data_only=True).worksheets
        return {
            sheet.title: _cells(path, sheet) for sheet in sheets if sheet.sheet_state == "visible"
        }


def _cells(path: Path, sheet: "Worksheet") -> Cells:
    if sheet.max_row * sheet.max_column > _MOST_CELLS:
        raise UserError(
            f"{path}: the sheet '{sheet.title}' spans over {_MOST_CELLS:,} cells. Delete its empty "
            "rows and columns, or save it as CSV."
        )
    rows = [["" if value is None else str(value) for value in row] for row in sheet.values]
    # A cell that is merged downwards, as a patient's often is, stands for each of its rows.
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return rows
