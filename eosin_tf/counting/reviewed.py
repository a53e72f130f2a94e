"""The count under a reader's decisions.

Decisions override the stored replicates. Each replicate's peak is then the highest of: its own
fullest field as it was, the fields shown or decided, and the fullest fields of a fine lattice.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from eosin_tf.counting.decided import ROUNDING_SLACK, DecidedPoints, decide_points, field_geometry
from eosin_tf.counting.estimates import chance
from eosin_tf.counting.lattice import Lattice
from eosin_tf.counting.search import distances, rows_around, totals_at, totals_in_fields
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import Position, Review
from eosin_tf.result.replicates import REPLICATES
from eosin_tf.result.summary import Summary

LATTICE_FIELDS = 600  # How many of the lattice's fields are summed.
SETTLED_CHANCE = 0.05
MOST_UNREAD_SHARE = 0.25  # Of a field's count. So a field that is moved a little stays read.
Settled = Literal["high", "low"] | None


@dataclass(frozen=True)
class PeakField:
    """The likeliest peak: a field with the highest count. Its centre is in the input's pixels."""

    centre: Position
    accepted: int
    is_read: bool


@dataclass(frozen=True)
class Tally:
    """Counts in the region, under the decisions.

    Attributes:
        points: What each point adds to a field.
        totals: `[replicate]`: the peak or, for an image smaller than a field, its count. None
            where no tissue is left to count in.
        most_accepted: The most accepted cells in one field.
        may_settle_low: Whether the likeliest peak is read, and nothing casts doubt on a low count.
        may_settle_high: In a central reading, only once a field is read to its end.
    """

    points: DecidedPoints
    totals: np.ndarray | None
    most_accepted: int
    peak_field: PeakField
    may_settle_low: bool
    may_settle_high: bool

    def settled(self, threshold: int) -> Settled:
        """Whether the peak is known to reach the threshold, or known not to."""
        if self.totals is None:
            return None
        if self.most_accepted >= threshold:
            return "high" if self.may_settle_high else None
        is_low = self.may_settle_low and chance(self.totals >= threshold) < SETTLED_CHANCE
        return "low" if is_low else None


def own_centres(result: ResultData) -> np.ndarray:
    """`[replicate, 2]`: each one's fullest field before any decision."""
    if result.replicate_peaks is None:
        return np.tile(field_geometry(result)[0][0], (REPLICATES, 1))
    return np.asarray((result.replicate_peaks.centres / result.findings.mpp).round(2))


def recount(result: ResultData, review: Review) -> Tally:
    """The peak in each replicate under the decisions of a review's leading reading."""
    findings, areas = result.findings, review.areas
    points = decide_points(result, review)
    shown, radius = field_geometry(result)
    decided = [area.centre for area in areas if area.centre]
    lattice = Lattice(points.positions, radius)
    fullest = lattice.fullest(lattice.sums(points.weights.sum(1)))[:LATTICE_FIELDS]
    centres = np.vstack([shown, *decided, lattice.centres(fullest)])

    reach = radius + ROUNDING_SLACK
    in_fields = totals_in_fields(points.positions, points.weights, reach, centres)
    accepted_positions = points.positions[points.is_accepted]
    accepted = (distances(centres, accepted_positions) <= reach).sum(1)
    in_own_field = totals_at(points.positions, points.weights, reach, own_centres(result))
    totals = np.maximum(in_own_field, in_fields.max(0))
    counts = medians(in_fields)
    peak_field = likeliest_field(points, centres[counts == counts.max()], counts.max(), reach)

    is_drawn_on = any(area.verdict != "confirmed" for area in areas)
    has_tissue = findings.peak is not None or not findings.fields
    if is_drawn_on:
        has_region = has_tissue or any(area.verdict == "included" for area in areas)
        has_tissue = has_region and bool(points.counts.any())
    is_open = all(action.reading == "open" for action in review.standing)
    return Tally(
        points=points,
        totals=totals.astype(int) if has_tissue else None,
        most_accepted=int(accepted.max()),
        peak_field=peak_field,
        may_settle_low=peak_field.is_read and can_be_low(findings),
        may_settle_high=is_open or bool((points.counts & points.is_confirmed).any()),
    )


def likeliest_field(
    points: DecidedPoints, centres: np.ndarray, count: int, reach: float
) -> PeakField:
    """Of fields with the same count: one that is read, or else one that has tissue."""
    near = rows_around(points.positions, centres, reach)
    inside = distances(centres, points.positions[near]) <= reach
    is_confirmed = points.is_confirmed[near]
    unread_weights = points.weights[near].astype(np.float32) * ~is_confirmed[:, None]
    unread = medians(inside.astype(np.float32) @ unread_weights)
    tissue = inside & points.counts[near]
    is_read = (tissue & is_confirmed).any(1) & (unread <= MOST_UNREAD_SHARE * count)
    best = np.argmax(2 * is_read + tissue.any(1))
    x, y = centres[best].tolist()
    accepted = np.count_nonzero(inside[best] & points.is_accepted[near])
    return PeakField((x, y), int(accepted), bool(is_read[best]))


def can_be_low(summary: Summary) -> bool:
    """Whether a reader could settle that the peak is under a threshold."""
    return summary.peak is not None and not summary.warnings


def medians(totals: np.ndarray) -> np.ndarray:
    """From `[field, replicate]` to each field's count, as `estimate` gives it."""
    middle = (totals.shape[1] - 1) // 2
    return np.partition(totals, middle, axis=1)[:, middle]
