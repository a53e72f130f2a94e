"""How alone each candidate is.

Eosinophils come in company. A borderline object among plain eosinophils is usually one too, and
the same object in quiet tissue is not. Summed over a field, the latter would be a false count.
"""

from dataclasses import replace

import cv2
import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.detection.tissue_mask import SPOT, TissueMask
from eosin_tf.images.grid import block_sums, grid_indices

_BIN = 2  # Cells and tissue are summed in squares of this many spots a side.
_REACH = 8  # In bins: 128 µm.
# Added to what is found within reach, so that a rate from very little tissue stays moderate.
_PRIOR_CELLS, _PRIOR_MM2 = 0.1, 0.01
_CROWD_PER_MM2 = 30  # Far above this rate, more company changes nothing.


def with_solitude(candidates: Candidates, tissue: TissueMask) -> Candidates:
    """Solitude is 0 in a crowd, and grows as the logarithm of the tissue for each likely cell.

    A candidate counts among those itself, so a plain eosinophil needs no company. Only tissue that
    is in the image counts, so a small picture is not taken for a quiet one.
    """
    if not len(candidates):
        return candidates
    # Squared, so that many look-alikes do not vouch for each other.
    vouching = candidates.score_draws.mean(1) ** 2
    area = block_sums(tissue.mask, _BIN) * tissue.spot_mm2
    place = grid_indices(candidates.centres, _BIN * SPOT, area)
    cells = np.zeros_like(area)
    np.add.at(cells, place, vouching)
    rate = (_within_reach(cells)[place] + _PRIOR_CELLS) / (_within_reach(area)[place] + _PRIOR_MM2)
    return replace(candidates, solitude=np.log1p(_CROWD_PER_MM2 / rate))


def _within_reach(binned: np.ndarray) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _REACH + 1,) * 2)
    return cv2.filter2D(binned, -1, disc.astype(np.float32), borderType=cv2.BORDER_CONSTANT)
