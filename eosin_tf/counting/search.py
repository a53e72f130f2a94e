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

from eosin_tf.result.replicates import Peaks

# Into how many parts a side each pass divides the squares, which start a radius wide. The first
# three leave centres 2 µm apart, which is as well as a cell's place is known.
_DIVISIONS = (4, 8, 4)
_EXACT_DIVISIONS = (4, 8, 4, 4, 4, 4, 4, 4, 4)
_MOST_CENTRES = 2048  # Evaluated at once, which bounds memory.
_NOWHERE = np.empty((0, 2))
_NEIGHBOURS = [(across, down) for across in (-1, 0, 1) for down in (-1, 0, 1)]


@dataclass(frozen=True)
class _Squares:
    """Squares near one another that may still hold a better centre.

    Attributes:
        centres: `[square, 2]`.
        rows: The points that some of their fields hold and others do not.
        live: The replicates for which they may.
        base: For each of those, the total of the points that all their fields hold.
        most: For each of those, a total that none of their fields exceeds.
    """

    centres: np.ndarray
    rows: np.ndarray
    live: np.ndarray
    base: np.ndarray
    most: np.ndarray


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`[first, second]`."""
    across = first[:, 0, None] - second[:, 0]
    down = first[:, 1, None] - second[:, 1]
    across *= across
    down *= down
    across += down
    return np.asarray(np.sqrt(across, out=across))


def find_peaks(
    points: np.ndarray,
    weights: np.ndarray,
    radius: float,
    exact: bool = False,
    apart_from: np.ndarray = _NOWHERE,
    also_at: np.ndarray = _NOWHERE,
    among: np.ndarray | None = None,
) -> Peaks:
    """Search the positions of a circle.

    Args:
        points: `[point, 2]`.
        weights: `[point, replicate]`: whole numbers, none negative.
        radius: In the points' units.
        exact: Go on to a millionth of the radius. Otherwise centres are 1/128 of it apart.
        apart_from: Centres of fields that the circle may not overlap.
        also_at: Centres to try besides.
        among: The rows of the points that count. By default all do.
    """
    replicates = weights.shape[1]
    best = Peaks(np.zeros(replicates, np.float32), np.zeros((replicates, 2)))
    rows = np.arange(len(points)) if among is None else among
    if not len(rows):
        return best
    best.centres[:] = points[rows[0]]
    search = _Search(points, weights, radius, best, apart_from)
    everyone = np.arange(replicates, dtype=np.int32)
    for centre in also_at:
        inside = rows[distances(centre[None], points[rows])[0] <= radius]
        search.note(centre[None], weights[inside].sum(0, dtype=np.float32)[None], everyone)
    groups, side = _first_squares(points, weights, rows, radius), radius
    *earlier_passes, last_pass = _EXACT_DIVISIONS if exact else _DIVISIONS
    for number, parts in enumerate(earlier_passes):
        side /= parts
        offsets = _offsets(parts, side)
        # The first squares lie so far apart that each does better with its own points.
        group_size = 1 if number == 0 else _MOST_CENTRES // 16
        groups = [
            child
            for group in search.hopeful(groups)
            for child in search.divide(group, offsets, side, group_size)
        ]
    offsets = _offsets(last_pass, side / last_pass)
    for group in search.hopeful(groups):
        search.try_centres(group, offsets)
    return best


def _offsets(parts: int, side: float) -> np.ndarray:
    """`[part, 2]`: from a square's centre to those of its parts, which are `side` wide."""
    steps = (np.arange(parts) - (parts - 1) / 2) * side
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)


def _first_squares(
    points: np.ndarray, weights: np.ndarray, among: np.ndarray, radius: float
) -> list[_Squares]:
    """Each square of a grid that is near any point; the fullest first."""
    places = np.floor(points[among] / radius).astype(int)
    order = np.lexsort(places.T)
    starts = np.flatnonzero(np.diff(places[order], axis=0).any(1)) + 1
    rows_near, totals_near = defaultdict(list), defaultdict(list)
    for members in np.split(order, starts):
        rows, (column, line) = among[members], places[members[0]].tolist()
        total = weights[rows].sum(0, dtype=np.float32)
        for across, down in _NEIGHBOURS:
            rows_near[column + across, line + down].append(rows)
            totals_near[column + across, line + down].append(total)

    everyone = np.arange(weights.shape[1], dtype=np.int32)
    nothing = np.zeros(len(everyone), np.float32)
    centres = (np.array(list(rows_near)) + 0.5) * radius
    squares = [
        _Squares(centre[None], np.concatenate(rows), everyone, nothing, sum(totals, nothing))
        for centre, rows, totals in zip(
            centres, rows_near.values(), totals_near.values(), strict=True
        )
    ]
    return sorted(squares, key=lambda square: -len(square.rows))


@dataclass(frozen=True)
class _Tried:
    """Centres that were tried with some squares' points and live replicates.

    Attributes:
        distance: `[centre, point]`.
        weights: `[point, live]`, float32.
        clearance: `[centre]`: the gap to the nearest field that may not be overlapped.
    """

    centres: np.ndarray
    distance: np.ndarray
    weights: np.ndarray
    clearance: np.ndarray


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

    def hopeful(self, groups: list[_Squares]) -> Iterator[_Squares]:
        """Each group with the replicates in which it can beat the best when its turn comes."""
        for group in groups:
            can_win = group.most > self.best.totals[group.live]
            if can_win.any():
                live, base, most = group.live[can_win], group.base[can_win], group.most[can_win]
                yield _Squares(group.centres, group.rows, live, base, most)

    def try_centres(self, squares: _Squares, offsets: np.ndarray) -> _Tried:
        """Note the fields at these offsets from each square's centre."""
        weights = self.weights[squares.rows].take(squares.live, axis=1).astype(np.float32)
        centres = (squares.centres[:, None] + offsets).reshape(-1, 2)
        distance = distances(centres, self.points[squares.rows])
        clearance = distances(centres, self.apart_from).min(1, initial=np.inf) - 2 * self.radius
        totals = (distance <= self.radius).astype(np.float32) @ weights
        totals += squares.base
        totals[clearance < 0] = 0
        self.note(centres, totals, squares.live)
        return _Tried(centres, distance, weights, clearance)

    def divide(
        self, squares: _Squares, offsets: np.ndarray, side: float, group_size: int
    ) -> Iterator[_Squares]:
        """Try the centres of the smaller squares, and yield those that may hold a better one."""
        tried, slack = self.try_centres(squares, offsets), side / np.sqrt(2)
        is_reachable = tried.distance <= self.radius + slack
        most = is_reachable.astype(np.float32) @ tried.weights
        most += squares.base
        most[tried.clearance + slack < 0] = 0
        best = self.best.totals[squares.live]
        kept = np.flatnonzero((most > best).any(1))
        for start in range(0, len(kept), group_size):
            group = kept[start : start + group_size]
            always = (tried.distance[group] <= self.radius - slack).all(0)
            undecided = is_reachable[group].any(0) & ~always
            base = squares.base + always.astype(np.float32) @ tried.weights
            group_most = most[group].max(0)
            can_win = group_most > best
            yield _Squares(
                tried.centres[group],
                squares.rows[undecided],
                squares.live[can_win],
                base[can_win],
                group_most[can_win],
            )


def separate_fields(points: np.ndarray, weights: np.ndarray, radius: float) -> Iterator[np.ndarray]:
    """Centres of the fullest field, the fullest that does not overlap it, and so on."""
    centres, is_free = _NOWHERE, weights > 0
    while True:
        free = points[is_free]
        peak = find_peaks(free, weights[is_free, None], radius, exact=True, apart_from=centres)
        if not peak.totals[0]:
            return
        centre = _settle(peak.centres[0], free, radius, centres)
        yield centre
        centres = np.vstack([centres, centre])
        is_free &= distances(centre[None], points)[0] > radius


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


def totals_in_fields(
    points: np.ndarray, weights: np.ndarray, radius: float, centres: np.ndarray
) -> np.ndarray:
    """`[centre, replicate]`, float32: the total of `[point, replicate]` weights in each field."""
    totals = np.zeros((len(centres), weights.shape[1]), np.float32)
    for fields, rows, inside in _neighbouring_fields(points, radius, centres):
        totals[fields] = inside.astype(np.float32) @ weights[rows].astype(np.float32)
    return totals


def totals_at(
    points: np.ndarray, weights: np.ndarray, radius: float, centres: np.ndarray
) -> np.ndarray:
    """`[replicate]`: each replicate's total in the field at its own row of `centres`."""
    totals = np.zeros(len(centres), np.float32)
    for replicates, rows, inside in _neighbouring_fields(points, radius, centres):
        totals[replicates] = (weights[np.ix_(rows, replicates)] * inside.T).sum(0)
    return totals


def _neighbouring_fields(
    points: np.ndarray, radius: float, centres: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Fields that lie together share most of their points, so they are summed together.

    Yields:
        Rows of `centres`, rows of `points`, and `[field, point]`: whether one holds the other.
    """
    squares, square_of = np.unique(centres // (2 * radius), axis=0, return_inverse=True)
    for square in range(len(squares)):
        fields = np.flatnonzero(square_of == square)
        rows = rows_around(points, centres[fields], radius)
        yield fields, rows, distances(centres[fields], points[rows]) <= radius
