"""The count under a reader's decisions.

Decisions override the stored replicates. Each replicate's peak is then the highest of: its own
fullest field as it was, the fields shown or decided, and the fullest fields of a fine lattice.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from eosin_tf.counting.estimates import chance
from eosin_tf.counting.lattice import Lattice
from eosin_tf.counting.search import distances, rows_around, totals_at
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import AreaVerdict, CellVerdict, Position, Review
from eosin_tf.result.replicates import REPLICATES, Replicates
from eosin_tf.result.summary import Summary

SAME_CELL_UM = 4.0  # A verdict belongs to the nearest candidate within this.
LATTICE_FIELDS = 600  # How many of the lattice's fields are summed.
ROUNDING_SLACK = 0.02  # In pixels: positions are rounded, and a field's edge may touch a cell.
SETTLED_CHANCE = 0.05
MOST_UNREAD_SHARE = 0.25  # Of a field's count. So a field that is moved a little stays read.
Settled = Literal["high", "low"] | None


@dataclass(frozen=True)
class DecidedPoints:
    """The replicates' points, and after them the cells that the reader added.

    Attributes:
        positions: `[point, 2]`: x and y, in the input's pixels.
        verdicts: The verdict on each point that has one, by its row.
        weights: `[point, replicate]`, uint8: the cells that it adds to a field.
        counts: `[point]`: whether it lies in the region in most replicates.
        is_accepted: `[point]`: accepted, and not excluded.
        is_excluded: `[point]`: by the reader, or as it lies outside the marked region.
        is_confirmed: `[point]`: in a confirmed field, and shown there if it counts.
    """

    positions: np.ndarray
    verdicts: dict[int, CellVerdict]
    weights: np.ndarray
    counts: np.ndarray
    is_accepted: np.ndarray
    is_excluded: np.ndarray
    is_confirmed: np.ndarray

    def rows_in(self, centre: Position, radius: float) -> np.ndarray:
        """The points of one field. Both arguments are in the input's pixels."""
        gaps = distances(np.array([centre], float), self.positions)[0]
        return np.flatnonzero(gaps <= radius + ROUNDING_SLACK)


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


def field_geometry(result: ResultData) -> tuple[np.ndarray, float]:
    """The centres of the fields shown and their radius, in the input's pixels."""
    fields = result.findings.fields
    if fields:
        return np.array([(field.x, field.y) for field in fields]), fields[0].radius
    size = np.array(result.bounds.size)
    return size[None] / 2, float(np.hypot(*size))  # The whole picture is the one field.


def page_points(result: ResultData) -> np.ndarray:
    """The replicates' points in the input's pixels, rounded as the pages get them."""
    return np.asarray((result.replicates.points / result.findings.mpp).round(2))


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
    near = rows_around(points.positions, centres, reach)
    inside = (distances(centres, points.positions[near]) <= reach).astype(np.float32)

    def in_fields(values: np.ndarray) -> np.ndarray:
        return np.asarray(inside @ values[near].astype(np.float32))

    cells, accepted = in_fields(points.weights), in_fields(points.is_accepted)
    in_own_field = totals_at(points.positions, points.weights, reach, own_centres(result))
    totals = np.maximum(in_own_field, cells.max(0))

    counts = _medians(cells)
    unread = _medians(in_fields(points.weights * ~points.is_confirmed[:, None]))
    has_read_tissue = in_fields(points.counts & points.is_confirmed) > 0
    is_read = has_read_tissue & (unread <= MOST_UNREAD_SHARE * counts)
    # Of the highest fields, one that is read comes first, and then one that has tissue.
    best = np.argmax(4 * counts + 2 * is_read + (in_fields(points.counts) > 0))
    x, y = centres[best].tolist()
    peak_field = PeakField((x, y), int(accepted[best]), bool(is_read[best]))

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
        may_settle_high=is_open or bool(has_read_tissue.any()),
    )


def can_be_low(summary: Summary) -> bool:
    """Whether a reader could settle that the peak is under a threshold."""
    return summary.peak is not None and not summary.warnings


def _medians(totals: np.ndarray) -> np.ndarray:
    """From `[field, replicate]` to each field's count, as `estimate` gives it."""
    middle = (totals.shape[1] - 1) // 2
    return np.partition(totals, middle, axis=1)[:, middle]


def match_verdicts(result: ResultData, cells: list[CellVerdict]) -> dict[int, int]:
    """For each index of `cells` that has one, its candidate's row. The nearest pairs go first."""
    candidates = page_points(result)[: len(result.cells)]
    places = np.reshape([cell.at for cell in cells], (-1, 2))
    reach = SAME_CELL_UM / result.findings.mpp
    index = shapely.STRtree(shapely.points(candidates))
    verdicts, rows = index.query(shapely.points(places), "dwithin", reach)
    offsets = places[verdicts] - candidates[rows]
    gaps = np.hypot(*offsets.T)
    matched: dict[int, int] = {}
    taken = set()
    for pair in np.lexsort((rows, verdicts, gaps)):
        verdict, row = int(verdicts[pair]), int(rows[pair])
        if verdict not in matched and row not in taken:
            matched[verdict] = row
            taken.add(row)
    return matched


def decide_points(result: ResultData, review: Review) -> DecidedPoints:
    """Override the stored replicates with a review's decisions."""
    positions, verdicts = _place_verdicts(result, review.cells)
    is_accepted, is_rejected, was_hidden = np.zeros((3, len(positions)), bool)
    for row, cell in verdicts.items():
        is_accepted[row] = cell.verdict == "accepted"
        is_rejected[row] = cell.verdict == "rejected"
        was_hidden[row] = cell.verdict == "unseen" and cell.as_shown
    is_confirmed, is_included, is_excluded = _in_areas(positions, review.areas)
    if result.regions.roi:  # The model's own points all belong to it.
        first_added = len(result.replicates.points)
        added_places = positions[first_added:]
        is_excluded[first_added:] |= ~shapely.contains_xy(result.regions.roi, *added_places.T)

    added = len(positions) - len(result.replicates.points)
    packed = np.pad(result.replicates.packed, ((0, added), (0, 0)))
    stored = Replicates(positions * result.findings.mpp, packed)
    real, missed, in_region = stored.real, stored.missed, stored.in_region
    real[is_accepted] = True
    real[is_rejected] = False
    if not result.findings.fields:  # An image smaller than a field is counted in any tissue.
        in_region[:] = True
    in_region[is_accepted | is_included] = True
    in_region[is_excluded] = False
    counts = 2 * in_region.sum(1) >= REPLICATES
    is_confirmed &= ~(was_hidden & counts)
    missed[is_confirmed | is_rejected] = 0
    # Confirming a field confirms the epithelium's outline as it is drawn there.
    in_region[is_confirmed] = counts[is_confirmed, None]
    weights = (real + missed) * in_region
    is_accepted &= ~is_excluded
    return DecidedPoints(
        positions, verdicts, weights, counts, is_accepted, is_excluded, is_confirmed
    )


def _place_verdicts(
    result: ResultData, cells: list[CellVerdict]
) -> tuple[np.ndarray, dict[int, CellVerdict]]:
    """The points, with accepted cells that match none after them; and the verdicts by row."""
    stored = page_points(result)
    matched = match_verdicts(result, cells)
    verdicts = {row: cells[number] for number, row in matched.items()}
    unmatched = [cell for number, cell in enumerate(cells) if number not in matched]
    added = [cell for cell in unmatched if cell.verdict == "accepted"]
    verdicts.update(enumerate(added, len(stored)))
    positions = np.vstack([stored, *(cell.at for cell in added)])
    return positions, verdicts


def _in_areas(positions: np.ndarray, areas: list[AreaVerdict]) -> np.ndarray:
    """`[3, point]`: confirmed, included and excluded. Of the last two, the later holds."""
    is_confirmed, is_included, is_excluded = flags = np.zeros((3, len(positions)), bool)
    for area in areas:
        inside = shapely.contains_xy(area.geometry, *positions.T)
        if area.verdict == "confirmed":
            is_confirmed |= inside
        else:
            is_included[inside] = area.verdict == "included"
            is_excluded[inside] = area.verdict == "excluded"
    return flags
