"""A study's slides: each row of its spreadsheet, joined to its result."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from eosin_tf.clinical import COMPLETE_REMISSION, DEEP_REMISSION, DIAGNOSTIC
from eosin_tf.cohort.entries import Entry, folder_name
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.counting.verdict import ALL_EXCLUDED, ANOTHER_SCAN, DISAGREE, UNREADABLE, Verdict
from eosin_tf.errors import UserError
from eosin_tf.labels.metadata import Row, assign_lines
from eosin_tf.labels.tables import Line, Table
from eosin_tf.result.counts import PeakEstimate
from eosin_tf.result.histology import HistologyReplicates
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.details import Totals
from eosin_tf.result_files.loading import read_totals
from eosin_tf.studies.sheet.columns import MANUAL, NAME, PATIENT, VISIT
from eosin_tf.studies.sheet.counts import Manual, parse_manual

# The highest peak that meets each trial endpoint.
ENDPOINTS = {
    "under_15": DIAGNOSTIC - 1,
    "at_most_6": DEEP_REMISSION,
    "at_most_1": COMPLETE_REMISSION,
}
BELOW_CRITERION = "below_criterion"  # One more, where the slides were counted with a criterion.
OK, MISSING, UNTRUSTED = "ok", "missing", "untrusted"
OTHER_AREA, SHARED_FILE = "in a field of another area", "also listed for another patient or visit"
READERS_DISAGREE = "on which readers disagree"
_SAME_AREA = 0.02  # Areas that differ by less than this share differ only in their rounding.


@dataclass(frozen=True, eq=False)
class Slide:
    """One row of the spreadsheet.

    Attributes:
        entry: None if no result has its name.
        totals: `[replicate]`: its peak, as reviewed where it is. None if it has none.
        meets_criterion: `[replicate]`, likewise, if it was counted with a criterion.
        histology: `[replicate]` for each measure, likewise.
        problem: Why its peak is unknown, or cannot be taken for low.
        doubt: Why it is untrusted, if it is.
        copy_of: The name under which its file counts, if that is another.
    """

    name: str
    columns: Row
    manual: Manual | None
    entry: Entry | None = None
    totals: np.ndarray | None = None
    field_mm2: float = 1.0
    problem: str = ""
    doubt: str = ""
    copy_of: str = ""
    meets_criterion: np.ndarray | None = None
    histology: HistologyReplicates = field(default_factory=dict)

    @property
    def summary(self) -> Summary | None:
        return self.entry.summary if self.entry else None

    @cached_property
    def peak(self) -> PeakEstimate | None:
        """As the study counts it."""
        return None if self.totals is None else estimate_peak(self.totals)

    def meets(self, endpoint: str) -> np.ndarray:
        """`[replicate]`, of a slide that has a peak."""
        assert self.totals is not None
        if endpoint != BELOW_CRITERION:
            return np.asarray(self.totals <= ENDPOINTS[endpoint])
        if self.meets_criterion is None:
            return np.zeros(len(self.totals), bool)
        return ~self.meets_criterion

    @property
    def model_peak(self) -> int | None:
        """Before any review."""
        summary = self.summary
        return summary.peak.count if summary and summary.peak else None

    @property
    def is_reviewed(self) -> bool:
        """Whether a reader's decisions, however few, enter its count."""
        return bool(self.entry and self.entry.review.totals)

    @property
    def is_settled(self) -> bool:
        return bool(self.entry and self.entry.review.is_settled)

    @property
    def readings(self) -> dict[str, int]:
        """Each reader's own peak. An open reading that is not settled is mostly the model's."""
        return {
            reading.reader: reading.peak
            for reading in (self.entry.review.readings if self.entry else ())
            if reading.peak is not None and (reading.kind == "blind" or reading.is_settled)
        }

    @property
    def status(self) -> str:
        return self.problem or (UNTRUSTED if self.doubt else OK)


@dataclass(frozen=True)
class Slides:
    """`unlisted` are the results that the spreadsheet has no row for."""

    listed: list[Slide]
    unlisted: list[Entry]


def endpoints_of(slides: Iterable[Slide]) -> list[str]:
    has_criterion = any(slide.summary and slide.summary.criterion for slide in slides)
    return [*ENDPOINTS, BELOW_CRITERION] if has_criterion else list(ENDPOINTS)


def is_one_area(slides: Iterable[Slide]) -> bool:
    """Whether all their peaks are in fields of the same area."""
    areas = [slide.field_mm2 for slide in slides if slide.totals is not None]
    return not areas or math.isclose(min(areas), max(areas), rel_tol=_SAME_AREA)


def join_slides(results: Path, entries: list[Entry], table: Table) -> Slides:
    """`entries` are those of the folder `results`."""
    by_path: dict[str, Entry] = {}
    for entry in entries:
        other = by_path.setdefault(entry.path, entry)
        if other is not entry:
            raise UserError(
                f"{results}: {folder_name(other.folder, results)} and "
                f"{folder_name(entry.folder, results)} both have the path {entry.path}. "
                "Run predict on the one folder that holds all the slides."
            )
    assignment = assign_lines(table, by_path)
    if not assignment.lines:
        raise UserError(
            f"{table.path}: no name in it is that of a result, such as {entries[0].path}."
        )
    numbered = [
        (line.number, _with_result(table, line, by_path[path]))
        for path, line in assignment.lines.items()
    ]
    for line in assignment.spare:
        name = line.values[NAME] or f"(line {line.number}, without a name)"
        numbered.append(
            (line.number, Slide(name, line.values, _manual(table, line), problem=MISSING))
        )
    listed = [slide for _, slide in sorted(numbered, key=lambda pair: pair[0])]
    unlisted = [entry for entry in entries if entry.path not in assignment.lines]
    return Slides(_doubting_other_areas(_marking_copies(listed)), unlisted)


def _with_result(table: Table, line: Line, entry: Entry) -> Slide:
    summary, review = entry.summary, entry.review
    counted, field_mm2, problem = None, 1.0, ""
    if summary is None:
        problem = "failed"
    elif review.totals:
        counted = _as_reviewed(review)
    elif review.status == ALL_EXCLUDED or summary.peak is None:
        problem = "no peak"
    else:
        counted = read_totals(entry.folder, summary)
    if summary and (peak := summary.peak or summary.peak_any_tissue):
        field_mm2 = peak.hpf_mm2
    if summary and any(warning.area_mm2 is None for warning in summary.warnings):
        problem = problem or "wrong scale"
    if review.status in (ANOTHER_SCAN, UNREADABLE):
        problem = problem or f"review {review.status}"
    doubt = "with a warning" if entry.status == UNTRUSTED and not review.is_settled else ""
    if review.status == DISAGREE:
        doubt = READERS_DISAGREE
    slide = Slide(entry.path, line.values, _manual(table, line), entry)
    slide = replace(slide, field_mm2=field_mm2, problem=problem, doubt=doubt)
    if summary is None or counted is None:
        return slide
    meets_criterion = None
    if summary.criterion and counted.weakest_field is not None:
        meets_criterion = counted.weakest_field >= summary.criterion.threshold
    return replace(
        slide, totals=counted.peak, meets_criterion=meets_criterion, histology=counted.histology
    )


def _as_reviewed(review: Verdict) -> Totals:
    weakest_field = np.array(review.weakest_field) if review.weakest_field else None
    histology = {name: np.array(values) for name, values in review.histology.items()}
    return Totals(np.array(review.totals), weakest_field, histology)


def _manual(table: Table, line: Line) -> Manual | None:
    return parse_manual(line.values.get(MANUAL, ""), table.place(line))


def _marking_copies(slides: list[Slide]) -> list[Slide]:
    """One file counts once. Given to two patients or visits, nobody can say whose it is."""
    by_file = defaultdict(list)
    for slide in slides:
        if (summary := slide.summary) and summary.input_hash:
            # One slide may carry several biopsies, each in its own marked region.
            region = summary.result_id if summary.region == "roi" else ""
            by_file[summary.input_hash, region].append(slide)
    marked = {}
    for copies in by_file.values():
        kept = max(copies, key=lambda slide: (slide.is_settled, slide.is_reviewed))
        owners = {(slide.columns.get(PATIENT), slide.columns.get(VISIT)) for slide in copies}
        for slide in copies:
            copy_of = "" if slide is kept else kept.name
            if len(owners) > 1:
                marked[slide] = replace(slide, copy_of=copy_of, doubt=SHARED_FILE)
            elif copy_of:
                marked[slide] = replace(slide, copy_of=copy_of)
    return [marked.get(slide, slide) for slide in slides]


def _doubting_other_areas(slides: list[Slide]) -> list[Slide]:
    """A threshold means one thing only in one field: that of most slides, or the larger of two."""
    counted = [slide for slide in slides if slide.totals is not None]
    if is_one_area(counted):
        return slides
    areas = Counter(slide.field_mm2 for slide in counted)
    usual = max(counted, key=lambda slide: (areas[slide.field_mm2], slide.field_mm2))
    return [
        slide if is_one_area([slide, usual]) else replace(slide, doubt=OTHER_AREA)
        for slide in slides
    ]
