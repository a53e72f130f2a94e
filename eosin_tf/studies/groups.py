"""The peak over a group of slides, and its endpoints.

Replicate n of every slide has the same calibration error, so taking the maximum replicate by
replicate treats that error as shared, and only the luck of single cells as each slide's own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eosin_tf.clinical import COMPLETE_REMISSION, DEEP_REMISSION, DIAGNOSTIC
from eosin_tf.counting.estimates import chance, estimate, percentiles
from eosin_tf.images.files import name_key
from eosin_tf.storage import Json
from eosin_tf.studies.slides import Slide

# The highest peak that meets each trial endpoint.
ENDPOINTS = {
    "under_15": DIAGNOSTIC - 1,
    "at_most_6": DEEP_REMISSION,
    "at_most_1": COMPLETE_REMISSION,
}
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
)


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

    @property
    def is_complete(self) -> bool:
        return not any(slide.problem for slide in self.slides)

    @property
    def status(self) -> str:
        if not self.is_complete:
            return "incomplete"
        return "untrusted" if any(slide.is_untrusted for slide in self.slides) else "ok"

    def meets(self, highest: int) -> np.ndarray:
        """`[replicate]`: whether the peak is at most this.

        A slide without a peak is taken to fail every endpoint in half of the replicates.
        """
        assert self.totals is not None
        meets = self.totals <= highest
        if not self.is_complete:
            meets[len(meets) // 2 :] = False
        return np.asarray(meets)

    def row(self) -> Json:
        problems = Counter(slide.problem for slide in self.slides if slide.problem)
        notes = [f"{number} {problem}" for problem, number in problems.items()]
        counted = [slide for slide in self.slides if slide.totals is not None]
        if len({slide.field_mm2 for slide in counted}) > 1:
            notes.append("mixed field areas")
        row: Json = self.values | {
            "slides": len(self.slides),
            "slides_reviewed": sum(slide.is_reviewed for slide in self.slides),
            "status": self.status,
            "notes": "; ".join(notes),
        }
        if self.totals is None:
            return row
        peak = estimate(self.totals)
        densities = [
            slide.totals / slide.field_mm2 for slide in counted if slide.totals is not None
        ]
        low, middle, high = percentiles(np.max(densities, axis=0)).round(1).tolist()
        row |= {f"p_{name}": chance(self.meets(highest)) for name, highest in ENDPOINTS.items()}
        row |= {
            "peak_count": peak.count,
            "peak_low": peak.interval[0],
            "p_at_least_15": chance(~self.meets(ENDPOINTS["under_15"])),
            "peak_per_mm2": middle,
            "per_mm2_low": low,
        }
        if self.is_complete:  # Otherwise nothing bounds it from above.
            row |= {"peak_high": peak.interval[1], "per_mm2_high": high}
        return row


def value_key(value: str) -> str:
    """What two spellings of one value share."""
    return " ".join(name_key(value).split())


def natural_order(value: str) -> list[tuple[str, int]]:
    """Week 2 comes before week 10."""
    return [
        (text, int(number or 0)) for text, number in re.findall(r"(\D*)(\d*)", value_key(value))
    ]


def make_groups(slides: Sequence[Slide], columns: Sequence[str]) -> list[Group]:
    """In the order of the spreadsheet. Values are spelt as they first appear."""
    spellings: dict[tuple[str, str], str] = {}
    members = defaultdict(list)
    for slide in slides:
        typed = [(column, slide.columns[column]) for column in columns]
        values = tuple(
            spellings.setdefault((column, value_key(value)), value) for column, value in typed
        )
        members[values].append(slide)
    return [Group(dict(zip(columns, values, strict=True)), own) for values, own in members.items()]
