"""Rules over several fields, such as 30 or more in each of 5 that do not overlap.

Taking the fullest field first can spoil a patch that has room for two. So where that fails, fields
are also packed in from each side. Then each field moves to the best place that the others leave.
"""

import numpy as np

from eosin_tf.counting.estimates import chance, percentiles
from eosin_tf.counting.lattice import Lattice
from eosin_tf.counting.search import distances, totals_in_fields
from eosin_tf.result.counts import Criterion, Rule
from eosin_tf.result.replicates import ChosenFields

LEAST_GAP_RADII = 1.998  # Between two fields' centres: 2, less what rounding can take.
_SIDES, _MOVES = 16, 2
_MOST_CENTRES = 2500
_LEAST_SHARE = 0.6  # Of the count that decides. An emptier field hardly reaches it in a replicate.
_NO_FIELD = -1


def judge_fields(chosen: ChosenFields, rule: Rule) -> Criterion:
    low, mean, high = percentiles(chosen.totals.mean(1, dtype=float)).round(1).tolist()
    probability = chance(chosen.totals[:, -1] >= rule.threshold)
    return Criterion(rule.threshold, rule.fields, probability, mean, (low, high))


def choose_fields(
    points: np.ndarray, weights: np.ndarray, radius: float, rule: Rule, also_at: np.ndarray
) -> ChosenFields:
    """Fields that meet the rule where any are found to, and else the fullest.

    Args:
        points: `[point, 2]`, none negative.
        weights: `[point, replicate]`: its cells.
        radius: Of a field, in the points' units.
        rule: What the fields are to meet.
        also_at: `[centre, 2]`: fields to try besides those of a lattice.
    """
    centres = np.vstack([also_at, _promising(points, weights.mean(1), radius, rule)])
    # The last column is `_NO_FIELD`: it is empty, and overlaps nothing.
    totals = np.pad(totals_in_fields(points, weights, radius, centres).T, ((0, 0), (0, 1)))
    is_apart = np.ones((len(centres) + 1,) * 2, bool)
    is_apart[:-1, :-1] = distances(centres, centres) >= LEAST_GAP_RADII * radius

    chosen = _fullest_first(totals, is_apart, rule.fields)
    for side in range(_SIDES):
        failing = np.flatnonzero(np.take_along_axis(totals, chosen, 1).min(1) < rule.threshold)
        angle = 2 * np.pi * side / _SIDES
        order = np.argsort(centres @ (np.cos(angle), np.sin(angle)))
        packed = _packed(totals[failing] >= rule.threshold, is_apart, order, rule.fields)
        meets = (packed != _NO_FIELD).all(1)
        chosen[failing[meets]] = packed[meets]
    for field in list(range(rule.fields)) * _MOVES:
        _move(chosen, field, totals, is_apart)

    by_count = np.argsort(-np.take_along_axis(totals, chosen, 1), axis=1, kind="stable")
    chosen = np.take_along_axis(chosen, by_count, 1)
    nowhere = np.full((1, 2), np.nan)
    return ChosenFields(
        np.take_along_axis(totals, chosen, 1), np.vstack([centres, nowhere])[chosen]
    )


def _promising(points: np.ndarray, expected: np.ndarray, radius: float, rule: Rule) -> np.ndarray:
    """`[centre, 2]`: the nodes of a lattice whose fields may be among those chosen."""
    lattice = Lattice(points, radius)
    sums = lattice.sums(expected)
    nodes = lattice.fullest(sums)
    centres, counts = lattice.centres(nodes), sums[nodes]
    is_free, fullest = np.ones(len(nodes), bool), list[int]()
    while is_free.any() and len(fullest) < rule.fields:
        fullest.append(int(is_free.argmax()))
        is_free &= distances(centres[fullest[-1:]], centres)[0] >= 2 * radius
    if not fullest:
        return centres
    weakest = counts[fullest[-1]] if len(fullest) == rule.fields else 0
    kept = np.flatnonzero(counts >= _LEAST_SHARE * min(weakest, rule.threshold))
    gaps = distances(centres[kept], centres[fullest]).min(1)
    return np.asarray(centres[kept[np.argsort(gaps, kind="stable")[:_MOST_CENTRES]]])


def _fullest_first(totals: np.ndarray, is_apart: np.ndarray, fields: int) -> np.ndarray:
    """`[replicate, field]`: columns of `totals`."""
    chosen = np.full((len(totals), fields), _NO_FIELD)
    for field in range(fields):
        _move(chosen, field, totals, is_apart)
    return chosen


def _move(chosen: np.ndarray, field: int, totals: np.ndarray, is_apart: np.ndarray) -> None:
    """Move one field of each replicate to the fullest place that its others leave."""
    is_free = np.ones(totals.shape, bool)
    for other in np.delete(chosen, field, axis=1).T:
        is_free &= is_apart[other]
    free_totals = totals * is_free
    chosen[:, field] = np.where(free_totals.max(1) > 0, free_totals.argmax(1), _NO_FIELD)


def _packed(
    is_enough: np.ndarray, is_apart: np.ndarray, order: np.ndarray, fields: int
) -> np.ndarray:
    """`[replicate, field]`: again and again, the first in `order` that is enough and has room."""
    order = order[is_enough[:, order].any(0)]
    chosen = np.full((len(is_enough), fields), _NO_FIELD)
    is_open, is_apart = is_enough[:, order], is_apart[order][:, order]
    for field in range(fields if len(order) else 0):
        first = is_open.argmax(1)
        chosen[:, field] = np.where(is_open.any(1), order[first], _NO_FIELD)
        is_open &= is_apart[first]
    return chosen
