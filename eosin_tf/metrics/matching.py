"""One-to-one matching of found cells with labelled ones."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

MATCH_UM = 6.0


def match(found: np.ndarray, labelled: np.ndarray, radius: float) -> np.ndarray:
    """For each found centre, the index of its labelled one, or -1.

    `found` is in order of confidence. Every leading part of it gets as many matches as it can,
    so one matching serves all thresholds. Among such matchings, the shortest is taken.
    """
    count = len(found)
    if not count or not len(labelled):
        return np.full(count, -1)
    near = KDTree(found).sparse_distance_matrix(KDTree(labelled), radius, output_type="ndarray")
    # Each found centre also has a stand-in of its own, which costs more the surer it is.
    everyone = np.arange(count)
    rows = np.concatenate([near["i"], everyone])
    columns = np.concatenate([near["j"], len(labelled) + everyone])
    costs = np.concatenate([1 + near["v"] / (radius * (count + 1)), 2 + count - everyone])
    _, partner = min_weight_full_bipartite_matching(sparse.csr_array((costs, (rows, columns))))
    return np.where(partner < len(labelled), partner, -1)
