"""The doubt that a cell gets from lying in tissue unlike the model's training images.

Dropout measures how little the weights are pinned down, and that hardly grows on new material.
Novelty is the standard deviation, in logits, by which the draws are made to disagree besides.
"""

from dataclasses import replace

import numpy as np

from eosin_tf.counting.flaws import with_neighbours
from eosin_tf.counting.trust import Trust
from eosin_tf.detection.familiarity import distance_from
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Scan
from eosin_tf.images.grid import grid_indices
from eosin_tf.model.description import Familiarity

# Half of the training tissue lies within the first distance, and hardly any beyond the second.
_DISTANCES = (1.5, 5.5)
_FAR_TISSUE, _FLAWED_TISSUE, _ALIEN_MATTER = 1.0, 1.5, 5.0


def with_novelty(scan: Scan, familiar: list[Familiarity], trust: Trust) -> Scan:
    """The scan, with the novelty of each candidate's block."""
    novelty = np.zeros(trust.is_alien.shape)
    if familiar:
        nearest = np.min([distance_from(known, scan.appearance) for known in familiar], axis=0)
        distance = np.nan_to_num(with_neighbours(nearest))
        novelty = np.interp(distance, _DISTANCES, (0, _FAR_TISSUE))
    novelty[trust.unreadable_mm2 > 0] = _FLAWED_TISSUE
    novelty[trust.is_alien] = _ALIEN_MATTER
    blocks = grid_indices(scan.candidates.centres, BLOCK, novelty)
    return replace(scan, candidates=replace(scan.candidates, novelty=novelty[blocks]))
