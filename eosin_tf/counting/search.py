"""The fullest circular field over all positions, for many replicates at once.

Branch and bound: a square of centres is dropped once even a circle that covers all its fields
holds no more than the best field so far.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

_QUARTERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
_FINEST = 1e-6  # Of the radius: centres closer than this are the same.
_LARGEST_PRODUCT = 100_000


@dataclass(frozen=True)
class Peaks:
    """For each replicate, the greatest total in one field and that field's centre."""

    totals: np.ndarray
    centres: np.ndarray


def find_peaks(
    points: np.ndarray, weights: np.ndarray, radius: float, apart_from: np.ndarray | None = None
) -> Peaks:
    """Search every position of a circle.

    Args:
        points: `[point, 2]`.
        weights: `[point, replicate]`: whole numbers, none negative.
        radius: In the points' units.
        apart_from: Centres of fields that the circle may not overlap.
    """
    replicates = weights.shape[1]
    best = Peaks(np.zeros(replicates, np.float32), np.zeros((replicates, 2)))
    if not len(points):
        return best
    best.centres[:] = points[0]
    search = _Search(
        points, weights, radius, best, np.empty((0, 2)) if apart_from is None else apart_from
    )
    half = radius / 4
    occupied = np.unique(np.floor(points / (2 * half)), axis=0)
    steps = np.mgrid[-2:3, -2:3].reshape(2, -1).T
    squares = (np.unique((occupied[:, None] + steps).reshape(-1, 2), axis=0) + 0.5) * 2 * half
    near = KDTree(points).query_ball_point(squares, radius + half * np.sqrt(2))
    mean_weights = weights.mean(1)
    # The fullest first, so that most of the others fall at once.
    for index in np.argsort([-mean_weights[rows].sum() for rows in near], kind="stable"):
        search.explore(squares[index], half, np.array(near[index], int))
    return best


@dataclass(frozen=True)
class _Search:
    points: np.ndarray
    weights: np.ndarray
    radius: float
    best: Peaks
    apart_from: np.ndarray

    def explore(self, centre: np.ndarray, half: float, rows: np.ndarray) -> None:
        weights = self.weights[rows]
        live = np.flatnonzero(weights.sum(0, dtype=np.float32) > self.best.totals)
        if len(live):
            weights = weights[:, live].astype(np.float32)
            self._refine(
                centre[None],
                half,
                self.points[rows],
                weights,
                np.zeros(len(live), np.float32),
                live,
            )

    def _refine(
        self,
        centres: np.ndarray,
        half: float,
        points: np.ndarray,
        weights: np.ndarray,
        base: np.ndarray,
        live: np.ndarray,
    ) -> None:
        """`base` is the weight inside every field left, and `live` the replicates still open."""
        while len(live) and half > _FINEST * self.radius:
            if len(centres) > 1 and len(centres) * (len(points) + len(live)) > _LARGEST_PRODUCT:
                # Halves that lie apart share fewer undecided points and replicates.
                order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
                for part in np.array_split(centres[order], 2):
                    self._refine(part, half, points, weights, base, live)
                return
            half /= 2
            centres = (centres[:, None] + half * _QUARTERS).reshape(-1, 2)
            slack = half * np.sqrt(2)
            distance = cdist(centres, points)
            clearance = cdist(centres, self.apart_from).min(1, initial=np.inf) - 2 * self.radius
            totals = base + (distance <= self.radius).astype(np.float32) @ weights
            totals[clearance < 0] = 0
            top = totals.argmax(0)
            better = totals[top, np.arange(len(live))] > self.best.totals[live]
            self.best.totals[live[better]] = totals[top[better], better]
            self.best.centres[live[better]] = centres[top[better]]
            reachable = distance <= self.radius + slack
            hopeful = base + reachable.astype(np.float32) @ weights > self.best.totals[live]
            hopeful[clearance + slack < 0] = False
            kept, still_live = hopeful.any(1), hopeful.any(0)
            always = (distance[kept] <= self.radius - slack).all(0)
            undecided = reachable[kept].any(0) & ~always
            base = (base + always.astype(np.float32) @ weights)[still_live]
            centres, points, live = centres[kept], points[undecided], live[still_live]
            weights = weights[undecided][:, still_live]


def separate_fields(
    points: np.ndarray, weights: np.ndarray, radius: float, most: int
) -> np.ndarray:
    """Centres of the fullest field, the fullest that does not overlap it, and so on."""
    centres = np.empty((0, 2))
    while len(centres) < most:
        free = cdist(points, centres).min(1, initial=np.inf) > radius
        peak = find_peaks(points[free], weights[free, None], radius, centres)
        if not peak.totals[0]:
            break
        centres = np.vstack([centres, _settle(peak.centres[0], points[free], radius, centres)])
    return centres


def _settle(
    centre: np.ndarray, points: np.ndarray, radius: float, others: np.ndarray
) -> np.ndarray:
    """Centre a field on its cells: the search may leave it anywhere that holds them."""
    inside = points[np.hypot(*(points - centre).T) <= radius]
    middle = shapely.minimum_bounding_circle(shapely.MultiPoint(inside)).centroid
    moved = shapely.get_coordinates(middle) if len(inside) > 1 else inside
    fits = len(moved) and cdist(moved, inside).max() <= radius
    return np.asarray(moved[0] if fits and (cdist(moved, others) >= 2 * radius).all() else centre)


def totals_at(
    points: np.ndarray, weights: np.ndarray, radius: float, centres: np.ndarray
) -> np.ndarray:
    """`[replicate]`: each replicate's total in the field at its own row of `centres`."""
    near = KDTree(points).query_ball_point(centres, radius)
    return np.array([weights[rows, number].sum() for number, rows in enumerate(near)], np.float32)
