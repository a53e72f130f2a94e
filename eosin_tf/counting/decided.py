"""The replicates' points, with a reader's decisions in place of the model's."""

from dataclasses import dataclass

import numpy as np
import shapely

from eosin_tf.counting.search import distances
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import AreaVerdict, CellVerdict, Position, Review
from eosin_tf.result.replicates import REPLICATES, Replicates

SAME_CELL_UM = 4.0  # A verdict belongs to the nearest candidate within this.
ROUNDING_SLACK = 0.02  # In pixels: positions are rounded, and a field's edge may touch a cell.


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


def match_verdicts(result: ResultData, cells: list[CellVerdict]) -> dict[int, int]:
    """For each index of `cells` that has one, its candidate's row. The nearest pairs go first."""
    candidates = page_points(result)[: len(result.cells)]
    places = np.reshape([cell.at for cell in cells], (-1, 2))
    reach = SAME_CELL_UM / result.findings.mpp
    # Indexing all of a slide's candidates would take longer than the rest of a recount.
    strips = places[:, :1] // reach + (-1, 0, 1)
    nearby = np.flatnonzero(np.isin(candidates[:, 0] // reach, strips))
    index = shapely.STRtree(shapely.points(candidates[nearby]))
    verdicts, among_nearby = index.query(shapely.points(places), "dwithin", reach)
    rows = nearby[among_nearby]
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
