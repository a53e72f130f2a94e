"""The fullest circular field over all positions, for many replicates at once.

Branch and bound: a square of centres is dropped once even a circle that covers all its fields
holds no more than the best field so far. All squares are divided once before any is divided again,
so the best so far is nearly the best before the fine work starts.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

# Into how many parts a side each pass divides the squares, which start a radius wide. The first
# three leave centres 2 µm apart, which is as well as a cell's place is known.
_DIVISIONS = (4, 8, 4)
_EXACT_DIVISIONS = (4, 8, 4, 4, 4, 4, 4, 4, 4)
_MOST_CENTRES = 2048  # Evaluated at once, which bounds memory.
_NOWHERE = np.empty((0, 2))


@dataclass(frozen=True)
class Peaks:
    """For each replicate, the greatest total in one field and that field's centre."""

    totals: np.ndarray
    centres: np.ndarray


@dataclass(frozen=True)
class _Squares:
    """Squares near one another that may still hold a better centre.

    Attributes:
        centres: `[square, 2]`.
        rows: The points that some of their fields hold and others do not.
        live: The replicates for which they may.
        base: For each of those, the total of the points that all their fields hold.
    """

    centres: np.ndarray
    rows: np.ndarray
    live: np.ndarray
    base: np.ndarray


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`[first, second]`."""
    across = first[:, 0, None] - second[:, 0]
    down = first[:, 1, None] - second[:, 1]
    return np.asarray(np.sqrt(across * across + down * down))


def find_peaks(
    points: np.ndarray,
    weights: np.ndarray,
    radius: float,
    exact: bool = False,
    apart_from: np.ndarray = _NOWHERE,
    also_at: np.ndarray = _NOWHERE,
) -> Peaks:
    """Search the positions of a circle.

    Args:
        points: `[point, 2]`.
        weights: `[point, replicate]`: whole numbers, none negative.
        radius: In the points' units.
        exact: Go on to a millionth of the radius. Otherwise centres are 1/128 of it apart.
        apart_from: Centres of fields that the circle may not overlap.
        also_at: Centres to try besides.
    """
    replicates = weights.shape[1]
    best = Peaks(np.zeros(replicates, np.float32), np.zeros((replicates, 2)))
    if not len(points):
        return best
    best.centres[:] = points[0]
    search = _Search(points, weights, radius, best, apart_from)
    everyone = np.arange(replicates, dtype=np.int32)
    for centre in also_at:
        inside = distances(centre[None], points)[0] <= radius
        search.note(centre[None], weights[inside].sum(0, dtype=np.float32)[None], everyone)
    nothing = np.zeros(replicates, np.float32)
    groups = [
        _Squares(centre[None], rows, everyone, nothing) for centre, rows in _seeds(points, radius)
    ]
    side = radius
    for number, parts in enumerate(_EXACT_DIVISIONS if exact else _DIVISIONS):
        side /= parts
        steps = (np.arange(parts) - (parts - 1) / 2) * side
        offsets = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        # The first squares lie so far apart that each does better with its own points.
        group_size = 1 if number == 0 else _MOST_CENTRES // 16
        groups = [
            child for group in groups for child in search.divide(group, offsets, side, group_size)
        ]
    return best


def _seeds(points: np.ndarray, radius: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each square of a grid that is near any point, with those points; the fullest first."""
    buckets = defaultdict(list)
    for row, (column, line) in enumerate(np.floor(points / radius).astype(int).tolist()):
        buckets[column, line].append(row)
    around: dict[tuple[int, int], list[int]] = defaultdict(list)
    for (column, line), rows in buckets.items():
        for across, down in np.ndindex(3, 3):
            around[column + across - 1, line + down - 1] += rows
    fullest_first = sorted(around.items(), key=lambda item: -len(item[1]))
    return [((np.array(square) + 0.5) * radius, np.array(rows)) for square, rows in fullest_first]


@dataclass(frozen=True)
class _Search:
    points: np.ndarray
    weights: np.ndarray
    radius: float
    best: Peaks
    apart_from: np.ndarray

    def note(self, centres: np.ndarray, totals: np.ndarray, live: np.ndarray) -> None:
        """Keep whichever of `totals`, `[centre, live]`, beat the best so far."""
        highest = totals.max(0)
        better = np.flatnonzero(highest > self.best.totals[live])
        self.best.totals[live[better]] = highest[better]
        self.best.centres[live[better]] = centres[totals[:, better].argmax(0)]

    def divide(
        self, squares: _Squares, offsets: np.ndarray, side: float, group_size: int
    ) -> Iterator[_Squares]:
        """Try the centres of the smaller squares, and yield those that may hold a better one."""
        weights = self.weights[squares.rows]
        most = squares.base + weights.sum(0, dtype=np.float32)[squares.live]
        is_live = most > self.best.totals[squares.live]
        if not is_live.any():
            return
        live, base = squares.live[is_live], squares.base[is_live]
        weights = weights.take(live, axis=1).astype(np.float32)
        centres = (squares.centres[:, None] + offsets).reshape(-1, 2)
        distance, slack = distances(centres, self.points[squares.rows]), side / np.sqrt(2)
        clearance = distances(centres, self.apart_from).min(1, initial=np.inf) - 2 * self.radius

        totals = base + (distance <= self.radius).astype(np.float32) @ weights
        totals[clearance < 0] = 0
        self.note(centres, totals, live)

        is_reachable = distance <= self.radius + slack
        is_hopeful = base + is_reachable.astype(np.float32) @ weights > self.best.totals[live]
        is_hopeful[clearance + slack < 0] = False
        kept = np.flatnonzero(is_hopeful.any(1))
        for start in range(0, len(kept), group_size):
            group = kept[start : start + group_size]
            always = (distance[group] <= self.radius - slack).all(0)
            undecided = is_reachable[group].any(0) & ~always
            still_live = is_hopeful[group].any(0)
            new_base = base + always.astype(np.float32) @ weights
            yield _Squares(
                centres[group], squares.rows[undecided], live[still_live], new_base[still_live]
            )


def separate_fields(
    points: np.ndarray, weights: np.ndarray, radius: float, most: int
) -> np.ndarray:
    """Centres of the fullest field, the fullest that does not overlap it, and so on."""
    centres = _NOWHERE
    while len(centres) < most:
        free = (distances(points, centres).min(1, initial=np.inf) > radius) & (weights > 0)
        peak = find_peaks(points[free], weights[free, None], radius, exact=True, apart_from=centres)
        if not peak.totals[0]:
            break
        centres = np.vstack([centres, _settle(peak.centres[0], points[free], radius, centres)])
    return centres


def _settle(
    centre: np.ndarray, points: np.ndarray, radius: float, others: np.ndarray
) -> np.ndarray:
    """Centre a field on its cells: the search may leave it anywhere that holds them."""
    inside = points[distances(centre[None], points)[0] <= radius]
    circle = shapely.minimum_bounding_circle(shapely.multipoints(inside))
    middle = inside[:1] if circle.is_empty else shapely.get_coordinates(circle.centroid)
    holds_them = (distances(middle, inside) <= radius).all()
    is_apart = (distances(middle, others) >= 2 * radius).all()
    return np.asarray(middle[0] if len(middle) and holds_them and is_apart else centre)


def rows_around(points: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """The points in the rectangle around all the fields at these centres."""
    is_inside = (points >= centres.min(0) - radius) & (points <= centres.max(0) + radius)
    return np.flatnonzero(is_inside.all(1))


def totals_at(
    points: np.ndarray, weights: np.ndarray, radius: float, centres: np.ndarray
) -> np.ndarray:
    """`[replicate]`: each replicate's total in the field at its own row of `centres`."""
    near = rows_around(points, centres, radius)
    totals = np.zeros(len(centres), np.float32)
    for start in range(0, len(near), _MOST_CENTRES):
        rows = near[start : start + _MOST_CENTRES]
        totals += (weights[rows] * (distances(points[rows], centres) <= radius)).sum(0)
    return totals
