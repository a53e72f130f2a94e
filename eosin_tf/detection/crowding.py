"""Where look-alikes crowd, as neutrophils do in an ulcer.

The second look gives each neutrophil a small chance, and hundreds of those would add up to a
diagnosis. So where doubtful objects far outnumber likely eosinophils, each counts for less.
Elsewhere a cell counts the same however few or many are near.
"""

from dataclasses import replace

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissuePixels
from eosin_tf.images.filters import disc, sum_within
from eosin_tf.images.grid import block_sums, grid_indices
from eosin_tf.inference.logistic import expit, logit

_BIN = 2  # Candidates and tissue are summed in squares of this many mask pixels a side.
_REACH = 8  # In bins: 128 µm.
_LEAST_MM2 = 0.015  # A rate from less tissue than this would be mostly chance.
_SECOND_LOOK_WEIGHT, _UNET_WEIGHT, _INTERCEPT = 0.7, 0.7, -1.5
# From this chance an object is wholly a look-alike. Between the pair it turns a likely cell.
_LOOK_ALIKE, _LIKELY = 0.05, (0.55, 0.95)
# So many look-alikes are usual in any tissue, and so many more beside each likely eosinophil. With
# fewer, a patient whose many cells all look doubtful would lose most of the count.
_USUAL_PER_MM2, _USUAL_PER_CELL = 200, 12


def rough_logits(second_look_logits: np.ndarray, unet_scores: np.ndarray) -> np.ndarray:
    """Under a usual calibration, for what comes before the model's own."""
    return _SECOND_LOOK_WEIGHT * second_look_logits + _UNET_WEIGHT * logit(unet_scores) + _INTERCEPT


def with_crowding(candidates: Candidates, tissue: TissuePixels) -> Candidates:
    """Crowding is the logarithm of the look-alikes' excess within reach, and 0 without any."""
    area = block_sums(tissue.mask, _BIN) * tissue.mask_pixel_mm2
    bins = grid_indices(candidates.centres, _BIN * MASK_DOWNSAMPLE, area)

    def sum_near(weights: np.ndarray) -> np.ndarray:
        binned = np.zeros_like(area)
        np.add.at(binned, bins, weights)
        return sum_within(binned, disc(_REACH))[bins]

    chances = expit(rough_logits(logit(candidates.score_draws.mean(1)), candidates.scores))
    look_alikes = sum_near(np.minimum(chances / _LOOK_ALIKE, 1) * (1 - chances))
    likely_cells = sum_near(np.interp(chances, _LIKELY, (0, 1)))
    near_mm2 = np.maximum(sum_within(area, disc(_REACH))[bins], _LEAST_MM2)
    usual = _USUAL_PER_MM2 * near_mm2 + _USUAL_PER_CELL * likely_cells
    return replace(candidates, crowding=np.log(np.maximum(look_alikes / usual, 1)))
