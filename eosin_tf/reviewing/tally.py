"""The count under a reader's decisions. `outputs/templates/tally.js` repeats it for the pages.

Decisions override the stored replicates. Each replicate's peak is then the highest of: its own
fullest field as it was, the fields shown or decided, and the fullest fields of a fine lattice.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from eosin_tf.analysis.result import Result
from eosin_tf.counting.estimates import chance
from eosin_tf.counting.replicates import REPLICATES
from eosin_tf.counting.search import distances, rows_around, totals_at
from eosin_tf.labels.decisions import AreaVerdict, CellVerdict, Review, polygons_of

SAME_CELL_UM = 4.0  # A verdict belongs to the nearest candidate within this.
LATTICE_STEPS, LATTICE_FIELDS = 10, 600  # Nodes to a radius, and how many of them are summed.
ROUNDING_SLACK = 0.02  # In pixels: positions are rounded, and a field's edge may touch a cell.
SETTLED_CHANCE = 0.05
Settled = Literal["high", "low"] | None


@dataclass(frozen=True)
class Tally:
    """Counts in the region, under the decisions.

    Attributes:
        totals: `[replicate]`: the peak or, for an image smaller than a field, its count. None
            where no tissue is left to count in.
        most_accepted: The most accepted cells in one field.
        may_settle_low: Whether a field has been decided, and nothing casts doubt on a low count.
    """

    totals: np.ndarray | None
    most_accepted: int
    may_settle_low: bool

    def settled(self, threshold: int) -> Settled:
        """Whether the peak is known to reach the threshold, or known not to."""
        if self.totals is None:
            return None
        if self.most_accepted >= threshold:
            return "high"
        is_low = self.may_settle_low and chance(self.totals >= threshold) < SETTLED_CHANCE
        return "low" if is_low else None


def blank_review(result: Result) -> Review:
    findings, roi = result.findings, result.regions.roi
    within = polygons_of(roi) if roi else None
    return Review(mpp=findings.mpp, input_hash=findings.input_hash, within=within, actions=[])


def field_geometry(result: Result) -> tuple[np.ndarray, float]:
    """The centres of the fields shown and their radius, in the input's pixels."""
    fields = result.findings.fields
    if fields:
        return np.array([(field.x, field.y) for field in fields]), fields[0].radius
    size = np.array(result.bounds.size)
    return size[None] / 2, float(np.hypot(*size))  # The whole picture is the one field.


def page_points(result: Result) -> np.ndarray:
    """The replicates' points in the input's pixels, rounded as the pages get them."""
    return np.asarray((result.replicates.points / result.findings.mpp).round(2))


def own_centres(result: Result) -> np.ndarray:
    """`[replicate, 2]`: each one's fullest field before any decision."""
    if result.replicate_peaks is None:
        return np.tile(field_geometry(result)[0][0], (REPLICATES, 1))
    return np.asarray((result.replicate_peaks.centres / result.findings.mpp).round(2))


def counts_everywhere(result: Result) -> bool:
    """An image smaller than a field is counted in any tissue."""
    return not result.findings.fields


def recount(result: Result, review: Review) -> Tally:
    findings, areas = result.findings, review.areas
    points, weights, is_accepted, is_excluded = _decided(result, review.cells, areas)
    shown, radius = field_geometry(result)
    centres = np.vstack(
        [shown, *(area.centre for area in areas if area.centre), _lattice(points, weights, radius)]
    )
    radius += ROUNDING_SLACK
    totals = totals_at(points, weights, radius, own_centres(result))
    near = rows_around(points, centres, radius)
    inside = (distances(centres, points[near]) <= radius).astype(np.float32)
    totals = np.maximum(totals, (inside @ weights[near].astype(np.float32)).max(0))

    lacks_region = bool(findings.fields) and not findings.peak
    lacks_region &= not any(area.verdict == "included" for area in areas)
    has_decided_a_field = any(area.verdict != "included" for area in areas)
    return Tally(
        totals=None if lacks_region or is_excluded.all() else totals.astype(int),
        most_accepted=int((inside @ is_accepted[near].astype(np.float32)).max()),
        may_settle_low=has_decided_a_field and findings.peak is not None and not findings.warnings,
    )


def match_verdicts(candidates: np.ndarray, cells: list[CellVerdict], mpp: float) -> dict[int, int]:
    """The candidate of each verdict that has one, the nearest pairs first."""
    places = np.reshape([cell.at for cell in cells], (-1, 2))
    index = shapely.STRtree(shapely.points(candidates))
    verdicts, rows = index.query(shapely.points(places), "dwithin", SAME_CELL_UM / mpp)
    gaps = np.hypot(*(places[verdicts] - candidates[rows]).T)
    matched: dict[int, int] = {}
    taken = set()
    for pair in np.lexsort((rows, verdicts, gaps)):
        verdict, row = int(verdicts[pair]), int(rows[pair])
        if verdict not in matched and row not in taken:
            matched[verdict] = row
            taken.add(row)
    return matched


def _decided(
    result: Result, cells: list[CellVerdict], areas: list[AreaVerdict]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The points with the added cells after them, and for each: its weights in the replicates,
    whether it is accepted and counts, and whether it is excluded."""
    stored, points = result.replicates, page_points(result)
    matched = match_verdicts(points[: len(result.cells)], cells, result.findings.mpp)
    added = [
        cell.at
        for number, cell in enumerate(cells)
        if cell.verdict == "accepted" and number not in matched
    ]
    verdicts = np.full(len(points) + len(added), "accepted")
    verdicts[: len(points)] = ""
    for number, row in matched.items():
        verdicts[row] = cells[number].verdict
    points = np.vstack([points, *added])
    real, missed, in_region = (
        np.pad(values, ((0, len(added)), (0, 0)))
        for values in (stored.real, stored.missed, stored.in_region)
    )
    if counts_everywhere(result):
        in_region[:] = True

    is_confirmed, marked = np.zeros(len(points), bool), np.full(len(points), "", object)
    for area in areas:
        inside = shapely.contains_xy(area.geometry, *points.T)
        if area.verdict == "confirmed":
            is_confirmed |= inside
        else:
            marked[inside] = area.verdict
    is_accepted, is_rejected, is_excluded = (
        verdicts == "accepted",
        verdicts == "rejected",
        marked == "excluded",
    )
    real[is_accepted], real[is_rejected] = True, False
    missed[is_confirmed | is_rejected] = 0
    # Confirming a field confirms the epithelium's outline as it is drawn there.
    in_region[is_confirmed] = (2 * in_region[is_confirmed].sum(1) >= REPLICATES)[:, None]
    in_region[is_accepted | (marked == "included")] = True
    in_region[is_excluded] = False
    return points, (real + missed) * in_region, is_accepted & ~is_excluded, is_excluded


def _lattice(points: np.ndarray, weights: np.ndarray, radius: float) -> np.ndarray:
    """The centres of the fullest fields, judged with each point moved to its nearest node."""
    spacing = radius / LATTICE_STEPS
    nodes = np.floor(points / spacing + 0.5).astype(int) + LATTICE_STEPS
    width, height = nodes.max(0) + LATTICE_STEPS + 1
    steps = np.argwhere(
        np.hypot(*(np.indices((2 * LATTICE_STEPS + 1,) * 2) - LATTICE_STEPS)) <= LATTICE_STEPS
    )
    offsets = (steps - LATTICE_STEPS) @ (width, 1)
    reached = (nodes @ (1, width))[:, None] + offsets
    sums = np.bincount(reached.ravel(), weights.sum(1).repeat(len(offsets)), width * height)
    fullest = np.argsort(-sums, kind="stable")[:LATTICE_FIELDS]
    rows, columns = np.divmod(fullest[sums[fullest] > 0], width)
    return np.asarray((np.column_stack([columns, rows]) - LATTICE_STEPS) * spacing)
