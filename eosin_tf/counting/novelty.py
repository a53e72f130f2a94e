"""The doubt that a cell gets from lying in tissue unlike the model's training images.

Dropout measures how little the weights are pinned down, and that hardly grows on new material.
Novelty is the standard deviation, in logits, by which the draws are made to disagree besides.
"""

from dataclasses import replace

import numpy as np

from eosin_tf.counting.trust import Trust
from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.familiarity import distance_to_nearest, median_look
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Observations, Scan
from eosin_tf.detection.widened_maps import WidenedMaps
from eosin_tf.images.grid import grid_indices
from eosin_tf.model.description import Familiarity
from eosin_tf.traceable import either

# To the nearest training image: the median of held-out patients, and that of a held-out lab.
_DISTANCES = (0.9, 2.4)
_FAR_TISSUE, _FLAWED_TISSUE, _ALIEN_MATTER = 1.0, 1.5, 5.0


def with_novelty(scan: Scan, familiar: list[Familiarity], trust: Trust) -> Scan:
    """The scan, with novelty in its candidates and, for alien matter, in its maps."""
    scan = replace(scan, candidates=novel_candidates(scan, familiar, trust))
    if trust.is_alien.any():
        return replace(scan, maps=WidenedMaps(scan.maps, trust.is_alien, _ALIEN_MATTER))
    return scan


def novel_candidates(seen: Observations, familiar: list[Familiarity], trust: Trust) -> Candidates:
    """Each with the novelty of its block."""
    known = [look for training in familiar for look in training.looks]

    def by_distance() -> np.floating:
        distance = distance_to_nearest(median_look(seen.appearance), known)
        return np.interp(distance, _DISTANCES, (0, _FAR_TISSUE))

    novelty = np.zeros(())
    if known:
        novelty = either(seen.appearance.is_stained.any(), by_distance, lambda: np.zeros(()))
    novelty = np.where(trust.unreadable_mm2 > 0, _FLAWED_TISSUE, novelty)
    novelty = np.where(trust.is_alien, _ALIEN_MATTER, novelty)
    blocks = grid_indices(seen.candidates.centres, BLOCK, novelty)
    return replace(seen.candidates, novelty=novelty[blocks])
