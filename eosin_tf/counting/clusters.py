"""Clusters of touching cells, of which the large ones are abscesses."""

import numpy as np

from eosin_tf.images.shapes import close_pairs

TOUCHING_UM = 12.0  # Between centres. An eosinophil is 8 to 10 µm wide.


def find_clusters(points: np.ndarray) -> list[np.ndarray]:
    """The rows of each cluster of two or more, the largest first. `points` are in µm."""
    labels = _labels(points, np.ones((len(points), 1), bool))[:, 0]
    order = np.argsort(labels, kind="stable")
    clusters = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted((rows for rows in clusters if len(rows) > 1), key=len, reverse=True)


def largest_cluster(points: np.ndarray, is_cell: np.ndarray) -> np.ndarray:
    """`[replicate]`: the most cells in one cluster.

    Args:
        points: `[point, 2]`, in µm.
        is_cell: `[point, replicate]`, boolean.
    """
    largest = is_cell.any(0).astype(int)
    possible = np.flatnonzero(is_cell.any(1))
    for cluster in find_clusters(points[possible]):
        rows = possible[cluster]
        can_win = np.flatnonzero(is_cell[rows].sum(0) > largest)
        if len(can_win):
            sizes = _largest_size(points[rows], is_cell[rows][:, can_win])
            largest[can_win] = np.maximum(largest[can_win], sizes)
    return np.asarray(largest)


def _largest_size(points: np.ndarray, is_cell: np.ndarray) -> np.ndarray:
    rows, replicates = np.nonzero(is_cell)
    labels = _labels(points, is_cell)[rows, replicates]
    sizes = np.bincount(labels * is_cell.shape[1] + replicates, minlength=is_cell.size)
    return np.asarray(sizes.reshape(is_cell.shape).max(0))


def _labels(points: np.ndarray, is_cell: np.ndarray) -> np.ndarray:
    """`[point, replicate]`: the first row of its cluster, or the number of points if it is none."""
    none = len(points)
    first, second = close_pairs(points, TOUCHING_UM)
    # Each turn gives every point one more of its neighbours.
    turns = np.arange(len(first)) - np.searchsorted(first, first)
    pairs = [(first[turns == turn], second[turns == turn]) for turn in np.unique(turns)]
    is_absent = np.vstack([~is_cell, np.ones_like(is_cell[:1])])
    labels = np.where(is_absent, none, np.arange(len(is_absent))[:, None]).astype(np.int32)
    while True:
        before = labels.copy()
        for own, neighbour in pairs:
            lowest = np.minimum(labels[own], labels[neighbour])
            labels[own] = np.where(is_absent[own], none, lowest)
        labels = np.take_along_axis(labels, labels, 0)  # A label's own label is lower still.
        if np.array_equal(labels, before):
            return labels[:none]
