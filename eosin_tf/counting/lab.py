"""What a lab's calibration means for one image."""

import math
from dataclasses import replace

import numpy as np

from eosin_tf.counting.decided import SAME_CELL_UM
from eosin_tf.counting.search import distances
from eosin_tf.detection.appearance import Appearance
from eosin_tf.detection.familiarity import distance_to_nearest, median_look
from eosin_tf.model.calibration import Calibration, LabCalibration
from eosin_tf.result.counts import Caution
from eosin_tf.traceable import either

_FARTHEST_LIKE = 2.5  # From the nearest of the lab's slides.
_UNLIKE = (
    "Its stain or focus is unlike that of the slides that this model was calibrated on, so the "
    "calibration may not hold. Add such slides to the sample, and calibrate again."
)


def is_like(lab: LabCalibration, appearance: Appearance) -> np.ndarray:
    """Whether an image looks like any that the lab has calibrated on."""
    known = [slide.look for slide in lab.slides if slide.look]

    def is_near() -> np.ndarray:
        return np.less_equal(distance_to_nearest(median_look(appearance), known), _FARTHEST_LIKE)

    can_tell = appearance.is_stained.any() & bool(known)
    return either(can_tell, is_near, lambda: np.full((), True))


def within_lab(calibration: Calibration, input_hash: str) -> Calibration:
    """With the lab's own spread between slides, and its own discount for crowds.

    The verdicts measure the mean of the sampled slides. One of those lies nearer to that mean than
    a new slide does.
    """
    lab = calibration.lab
    assert lab is not None
    verdicts = max(sum(len(slide.verdicts) for slide in lab.slides), 1)
    shares = {slide.input_hash: len(slide.verdicts) / verdicts for slide in lab.slides}
    of_the_mean = sum(share**2 for share in shares.values())
    variance_share = max(1 + of_the_mean - 2 * shares.get(input_hash, 0), 0)
    return replace(
        calibration,
        offset_spread=lab.slide_spread * math.sqrt(variance_share),
        crowding_weight=lab.crowd_share * calibration.crowding_weight,
    )


def read_candidates(
    lab: LabCalibration | None, input_hash: str, centres: np.ndarray, mpp: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the candidates that the lab has read, and whether each is an eosinophil.

    Args:
        lab: The calibration, if there is one.
        input_hash: The image's.
        centres: `[candidate, 2]`: x and y, in its own pixels.
        mpp: Their size.
    """
    slides = [slide for slide in (lab.slides if lab else []) if slide.input_hash == input_hash]
    verdicts = np.reshape([verdict for slide in slides for verdict in slide.verdicts], (-1, 3))
    if not len(verdicts) or not len(centres):
        return np.empty(0, int), np.empty(0, bool)
    gaps = distances(verdicts[:, :2].astype(float), centres)
    is_found = gaps.min(1) * mpp <= SAME_CELL_UM
    return gaps.argmin(1)[is_found], verdicts[is_found, 2] == 1


def unlike_calibration(tissue_mm2: float) -> Caution:
    return Caution("unlike_calibration", round(tissue_mm2, 4), _UNLIKE)
