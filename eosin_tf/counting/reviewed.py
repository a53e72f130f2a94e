"""The count under a reader's decisions.

Decisions override the stored replicates. Each replicate's peak is then the highest of: its own
fullest field as it was, the fields shown or decided, and the fullest fields of a fine lattice.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from eosin_tf.counting.estimates import chance
from eosin_tf.counting.search import distances, rows_around, totals_at
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import AreaVerdict, CellVerdict, Position, Review
from eosin_tf.result.replicates import REPLICATES, Replicates

SAME_CELL_UM = 4.0  # A verdict belongs to the nearest candidate within this.
LATTICE_STEPS, LATTICE_FIELDS = 10, 600  # Nodes to a radius, and how many of them are summed.
ROUNDING_SLACK = 0.02  # In pixels: positions are rounded, and a field's edge may touch a cell.
SETTLED_CHANCE = 0.05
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
        is_excluded: `[point]`.
    """

    positions: np.ndarray
    verdicts: dict[int, CellVerdict]
    weights: np.ndarray
    counts: np.ndarray
    is_accepted: np.ndarray
    is_excluded: np.ndarray

    def rows_in(self, centre: Position, radius: float) -> np.ndarray:
        """The points of one field. Both arguments are in the input's pixels."""
        gaps = distances(np.array([centre], float), self.positions)[0]
        return np.flatnonzero(gaps <= radius + ROUNDING_SLACK)


@dataclass(frozen=True)
class Tally:
    """Counts in the region, under the decisions.

    Attributes:
        points: What each point adds to a field.
        totals: `[replicate]`: the peak or, for an image smaller than a field, its count. None
            where no tissue is left to count in.
        most_accepted: The most accepted cells in one field.
        may_settle_low: Whether a field has been decided, and nothing casts doubt on a low count.
    """

    points: DecidedPoints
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
    """The peak in each replicate under a review's decisions."""
    findings, areas = result.findings, review.areas
    points = decide_points(result, review)
    shown, radius = field_geometry(result)
    decided = [area.centre for area in areas if area.centre]
    fullest = fullest_fields(points, radius)[:LATTICE_FIELDS]
    centres = np.vstack([shown, *decided, fullest])

    reach = radius + ROUNDING_SLACK
    near = rows_around(points.positions, centres, reach)
    gaps = distances(centres, points.positions[near])
    inside = (gaps <= reach).astype(np.float32)
    in_fields = inside @ points.weights[near].astype(np.float32)
    accepted = inside @ points.is_accepted[near].astype(np.float32)
    in_own_field = totals_at(points.positions, points.weights, reach, own_centres(result))
    totals = np.maximum(in_own_field, in_fields.max(0))

    verdicts = {area.verdict for area in areas}
    has_peak = findings.peak is not None
    has_region = has_peak or not findings.fields or "included" in verdicts
    has_tissue = has_region and not points.is_excluded.all()
    has_decided_a_field = bool(verdicts - {"included"})
    return Tally(
        points=points,
        totals=totals.astype(int) if has_tissue else None,
        most_accepted=int(accepted.max()),
        may_settle_low=has_decided_a_field and has_peak and not findings.warnings,
    )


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
    is_accepted, is_rejected = np.zeros((2, len(positions)), bool)
    for row, cell in verdicts.items():
        is_accepted[row] = cell.verdict == "accepted"
        is_rejected[row] = cell.verdict == "rejected"
    is_confirmed, is_included, is_excluded = _in_areas(positions, review.areas)

    added = len(positions) - len(result.replicates.points)
    packed = np.pad(result.replicates.packed, ((0, added), (0, 0)))
    stored = Replicates(positions * result.findings.mpp, packed)
    real, missed, in_region = stored.real, stored.missed, stored.in_region
    real[is_accepted] = True
    real[is_rejected] = False
    missed[is_confirmed | is_rejected] = 0
    if not result.findings.fields:  # An image smaller than a field is counted in any tissue.
        in_region[:] = True
    in_region[is_accepted | is_included] = True
    in_region[is_excluded] = False
    counts = 2 * in_region.sum(1) >= REPLICATES
    # Confirming a field confirms the epithelium's outline as it is drawn there.
    in_region[is_confirmed] = counts[is_confirmed, None]
    weights = (real + missed) * in_region
    is_accepted &= ~is_excluded
    return DecidedPoints(positions, verdicts, weights, counts, is_accepted, is_excluded)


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


def fullest_fields(points: DecidedPoints, radius: float) -> np.ndarray:
    """`[field, 2]`: the lattice's centres whose fields are not empty, the fullest first.

    Args:
        points: Each is judged as if it lay on its nearest node.
        radius: Of a field, in the input's pixels.
    """
    spacing = radius / LATTICE_STEPS
    nearest = np.floor(points.positions / spacing + 0.5)
    nodes = nearest.astype(int) + LATTICE_STEPS
    width, height = nodes.max(0) + LATTICE_STEPS + 1
    steps = np.arange(-LATTICE_STEPS, LATTICE_STEPS + 1)
    disc = np.hypot(steps, steps[:, None]) <= LATTICE_STEPS
    offsets = (np.argwhere(disc) - LATTICE_STEPS) @ (width, 1)
    flat_nodes = nodes @ (1, width)
    reached = flat_nodes[:, None] + offsets
    cells = points.weights.sum(1).repeat(len(offsets))
    sums = np.bincount(reached.ravel(), cells, width * height)
    occupied = np.flatnonzero(sums)
    order = np.argsort(-sums[occupied], kind="stable")
    rows, columns = np.divmod(occupied[order], width)
    centres = np.column_stack([columns, rows]) - LATTICE_STEPS
    return np.asarray(centres * spacing)
