"""A study's slides: each row of its spreadsheet, joined to its result."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eosin_tf.cohort.entries import Entry, list_entries
from eosin_tf.counting.verdict import ALL_EXCLUDED, ANOTHER_SCAN, UNREADABLE
from eosin_tf.errors import UserError
from eosin_tf.labels.metadata import Row, assign_lines
from eosin_tf.labels.tables import Line, Table, read_table
from eosin_tf.result_files.loading import read_peak_totals

MANUAL = "manual_peak"
_NO_VALUE = {"", "-", "–", "—", "na", "n/a", "n.a.", "nan", "#n/a", "nd", "none", "null", "?", "."}
_COUNT = re.compile(r"(?P<before>>=?|≥)?\s*(?P<number>\d+([.,]\d{1,2})?)\s*(?P<after>\+)?")


@dataclass(frozen=True)
class Manual:
    """A pathologist's peak. With `is_lower_bound`, counting stopped there, as in ">100"."""

    count: float
    is_lower_bound: bool = False


@dataclass(frozen=True)
class Slide:
    """One row of the spreadsheet.

    Attributes:
        entry: None if no result has its name.
        totals: `[replicate]`: its peak, as reviewed where it is. None if it has none.
        problem: Why its peak is unknown, or cannot be taken for low.
    """

    name: str
    columns: Row
    manual: Manual | None
    entry: Entry | None = None
    totals: np.ndarray | None = None
    field_mm2: float = 1.0
    problem: str = ""

    @property
    def is_reviewed(self) -> bool:
        return bool(self.entry and self.entry.review.totals)

    @property
    def is_untrusted(self) -> bool:
        return bool(
            self.entry and self.entry.status == "untrusted" and not self.entry.review.is_settled
        )


@dataclass(frozen=True)
class Slides:
    """`unlisted` are the results that the spreadsheet has no row for."""

    table: Table
    listed: list[Slide]
    unlisted: list[Entry]


def join_slides(results: Path, spreadsheet: Path) -> Slides:
    entries = list_entries(results) if results.is_dir() else []
    if not entries:
        raise UserError(f"{results}: holds no results. Give the --out folder of predict.")
    table = read_table(spreadsheet, "name")
    by_path: dict[str, Entry] = {}
    for entry in entries:
        other = by_path.setdefault(entry.path, entry)
        if other is not entry:
            raise UserError(
                f"{results}: {other.folder.name} and {entry.folder.name} both have the path "
                f"{entry.path}. Run predict on the one folder that holds all the slides."
            )
    assignment = assign_lines(table, by_path)
    if not assignment.lines:
        raise UserError(
            f"{spreadsheet}: no name in it is that of a result, such as {entries[0].path}."
        )
    numbered = [
        (line.number, _with_result(table, line, by_path[path]))
        for path, line in assignment.lines.items()
    ]
    for line in assignment.spare:
        name = line.values["name"] or f"(line {line.number}, without a name)"
        numbered.append(
            (line.number, Slide(name, line.values, _manual(table, line), problem="missing"))
        )
    listed = [slide for _, slide in sorted(numbered, key=lambda pair: pair[0])]
    return Slides(table, listed, [entry for entry in entries if entry.path not in assignment.lines])


def _with_result(table: Table, line: Line, entry: Entry) -> Slide:
    summary, review = entry.summary, entry.review
    totals, field_mm2, problem = None, 1.0, ""
    if summary is None:
        problem = "failed"
    elif review.totals:
        totals = np.array(review.totals)
    elif review.status == ALL_EXCLUDED or summary.peak is None:
        problem = "no peak"
    else:
        totals = read_peak_totals(entry.folder, summary)
    if summary and (peak := summary.peak or summary.peak_any_tissue):
        field_mm2 = peak.hpf_mm2
    if summary and any(warning.area_mm2 is None for warning in summary.warnings):
        problem = problem or "wrong scale"
    if review.status in (ANOTHER_SCAN, UNREADABLE):
        problem = problem or f"review {review.status}"
    return Slide(entry.path, line.values, _manual(table, line), entry, totals, field_mm2, problem)


def _manual(table: Table, line: Line) -> Manual | None:
    text = line.values.get(MANUAL, "")
    if text.casefold() in _NO_VALUE:
        return None
    found = _COUNT.fullmatch(text)
    if not found:
        raise UserError(
            f"{table.place(line)}: {MANUAL} is '{text}'. Give one number, such as 42 or >100, or "
            "leave it empty."
        )
    return Manual(float(found["number"].replace(",", ".")), bool(found["before"] or found["after"]))
