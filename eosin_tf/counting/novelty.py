"""The doubt that a cell gets from lying in tissue unlike the model's training images.

Dropout measures how little the weights are pinned down, and that hardly grows on new material.
Novelty is the standard deviation, in logits, by which the draws are made to disagree besides.
"""

from dataclasses import replace

import numpy as np

from eosin_tf.counting.trust import Trust
from eosin_tf.detection.familiarity import distance_to_nearest, look_of
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.widened_maps import WidenedMaps
from eosin_tf.images.grid import grid_indices
from eosin_tf.model.description import Familiarity

# To the nearest training image: the median of held-out patients, and that of a held-out lab.
_DISTANCES = (0.9, 2.4)
_FAR_TISSUE, _FLAWED_TISSUE, _ALIEN_MATTER = 1.0, 1.5, 5.0


def with_novelty(scan: Scan, familiar: list[Familiarity], trust: Trust) -> Scan:
    """The scan, with novelty in its candidates and, for alien matter, in its maps."""
    novelty = np.zeros(trust.is_alien.shape)
    look, known = look_of(scan.appearance), [look for one in familiar for look in one.looks]
    if look and known:
        novelty += np.interp(distance_to_nearest(look, known), _DISTANCES, (0, _FAR_TISSUE))
    novelty[trust.unreadable_mm2 > 0] = _FLAWED_TISSUE
    novelty[trust.is_alien] = _ALIEN_MATTER
    blocks = grid_indices(scan.candidates.centres, BLOCK, novelty)
    scan = replace(scan, candidates=replace(scan.candidates, novelty=novelty[blocks]))
    if trust.is_alien.any():
        return replace(scan, maps=WidenedMaps(scan.maps, trust.is_alien, _ALIEN_MATTER))
    return scan
