"""How alone each candidate is.

Eosinophils come in company. A borderline object among plain eosinophils is usually one too, and
the same object in quiet tissue is not. Summed over a field, the latter would be a false count.
"""

from dataclasses import replace

import cv2
import numpy as np

from eosin_tf.detection.candidates import Candidates

_REACH, _BIN = 256, 32  # In pixels at 0.5 µm.


def with_solitude(candidates: Candidates) -> Candidates:
    """Solitude is 1 without likely cells within reach, and falls by e for each sure one."""
    if not len(candidates):
        return candidates
    # Squared, so that many look-alikes do not vouch for each other.
    vouching = candidates.score_draws.mean(1) ** 2
    columns, rows = (candidates.centres // _BIN).astype(int).T
    binned = np.zeros((rows.max() + 1, columns.max() + 1), np.float32)
    np.add.at(binned, (rows, columns), vouching)
    side = 2 * _REACH // _BIN + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)).astype(np.float32)
    nearby = cv2.filter2D(binned, -1, disc, borderType=cv2.BORDER_CONSTANT)
    others = np.maximum(nearby[rows, columns] - vouching, 0)
    return replace(candidates, solitude=np.exp(-others))
