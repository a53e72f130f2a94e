"""The peak over a group of slides, and its endpoints.

Replicate n of every slide has the same calibration error, so taking the maximum replicate by
replicate treats that error as shared, and only the luck of single cells as each slide's own.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from eosin_tf.counting.estimates import chance, estimate, percentiles
from eosin_tf.result.counts import Estimate
from eosin_tf.storage import Json
from eosin_tf.studies.changes import Counted
from eosin_tf.studies.slides import ENDPOINTS, OK, UNTRUSTED, Slide, endpoints_of, is_one_area

GROUP_COLUMNS = (
    "slides",
    "peak_count",
    "peak_low",
    "peak_high",
    "p_at_least_15",
    *(f"p_{name}" for name in ENDPOINTS),
    "peak_per_mm2",
    "per_mm2_low",
    "per_mm2_high",
    "slides_reviewed",
    "status",
    "notes",
    "slides_settled",
)
INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class Group:
    """`values` has the group's value in each column that it is grouped by."""

    values: dict[str, str]
    slides: list[Slide]

    @cached_property
    def totals(self) -> np.ndarray | None:
        """`[replicate]`: the peak over the slides that have one."""
        known = [slide.totals for slide in self.slides if slide.totals is not None]
        return np.max(known, axis=0) if known else None

    @cached_property
    def peak(self) -> Estimate | None:
        return None if self.totals is None else estimate(self.totals)

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.slides) and not any(slide.problem for slide in self.slides)

    @cached_property
    def status(self) -> str:
        if not self.is_complete:
            return INCOMPLETE
        return UNTRUSTED if any(slide.doubt for slide in self.slides) else OK

    @property
    def notes(self) -> str:
        """Why its status is not `ok`."""
        if not self.slides:
            return "no slide is listed"
        reasons = Counter(slide.problem or slide.doubt for slide in self.slides)
        notes = [f"{number} {reason}" for reason, number in reasons.items() if reason]
        if not is_one_area(self.slides):
            notes.append("mixed field areas")
        return "; ".join(notes)

    def meets(self, endpoint: str) -> np.ndarray:
        """`[replicate]`: whether all its slides do. It needs one that has a peak.

        A slide without a peak is taken to fail every endpoint in half of the replicates.
        """
        counted = [slide for slide in self.slides if slide.totals is not None]
        meets = reduce(np.logical_and, [slide.meets(endpoint) for slide in counted])
        if self.is_complete:
            return meets
        is_first_half = np.arange(len(meets)) < len(meets) // 2
        return meets & is_first_half

    def measure(self, name: str) -> Counted | None:
        """One of the histology's measures: the highest of its slides, if each has it."""
        if not self.slides or any(name not in slide.histology for slide in self.slides):
            return None
        highest = np.max([slide.histology[name] for slide in self.slides], axis=0)
        return Counted(float(percentiles(highest)[1]), highest)

    def row(self) -> Json:
        row: Json = self.values | {
            "slides": len(self.slides),
            "slides_reviewed": sum(slide.is_reviewed for slide in self.slides),
            "slides_settled": sum(slide.is_settled for slide in self.slides),
            "status": self.status,
            "notes": self.notes,
        }
        peak = self.peak
        if peak is None:
            return row
        densities = [
            slide.totals / slide.field_mm2 for slide in self.slides if slide.totals is not None
        ]
        low, middle, high = percentiles(np.max(densities, axis=0)).round(1).tolist()
        row |= {f"p_{name}": chance(self.meets(name)) for name in endpoints_of(self.slides)}
        row |= {
            "peak_count": peak.count,
            "peak_low": peak.interval[0],
            "p_at_least_15": chance(~self.meets("under_15")),
            "peak_per_mm2": middle,
            "per_mm2_low": low,
        }
        if self.is_complete:  # Otherwise nothing bounds it from above.
            row |= {"peak_high": peak.interval[1], "per_mm2_high": high}
        return row


def make_groups(slides: Sequence[Slide], columns: Sequence[str]) -> dict[tuple[str, ...], Group]:
    """By their values, in the order of the spreadsheet. A file counts once in a group."""
    members = defaultdict(list)
    for slide in slides:
        members[tuple(slide.columns[column] for column in columns)].append(slide)
    groups = {}
    for values, own in members.items():
        names = {slide.name for slide in own}
        distinct = [slide for slide in own if slide.copy_of not in names]
        groups[values] = Group(dict(zip(columns, values, strict=True)), distinct)
    return groups
