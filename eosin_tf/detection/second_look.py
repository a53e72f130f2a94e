"""A second network judges a crop around each candidate, with full Monte Carlo dropout."""

from dataclasses import replace

import numpy as np

from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.sightings import Sightings
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import CROP
from eosin_tf.predictive.logistic import expit
from eosin_tf.predictive.runner import Runner, draw_masks

_ORIENTATIONS = 4
_HOPELESS_LOGIT = -4.0  # A candidate below this in its first orientation is looked at no further.
_BATCH = 128


def cut_crops(pixels: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """`[peak, CROP, CROP, 3]`, mirrored at the image's edges."""
    crops = np.empty((len(peaks), CROP, CROP, 3), np.uint8)
    height, width = pixels.shape[:2]
    for number, (left, top) in enumerate((peaks - CROP // 2).tolist()):
        inside = pixels[max(top, 0) : top + CROP, max(left, 0) : left + CROP]
        if inside.shape[:2] != (CROP, CROP):
            rows = (max(-top, 0), max(top + CROP - height, 0))
            columns = (max(-left, 0), max(left + CROP - width, 0))
            inside = np.pad(inside, (rows, columns, (0, 0)), "symmetric")
        crops[number] = inside
    return crops


def look_again(
    runner: Runner, sightings: Sightings, crops: np.ndarray, sampling: Sampling
) -> Sightings:
    """The sightings that may be something, with this network's scores.

    The draws take turns among four orientations of the crop.
    """
    masks = draw_masks(runner, min(sampling.samples, KEPT_DRAWS), sampling.seed)
    logits = np.empty((len(crops), len(masks)), np.float32)
    hopeful = np.arange(len(crops))
    for orientation in range(min(_ORIENTATIONS, len(masks))):
        draws = range(orientation, len(masks), _ORIENTATIONS)
        for start in range(0, len(hopeful), _BATCH):
            rows = hopeful[start : start + _BATCH]
            prepared = runner.run("prepare", image=_orient(crops[rows], orientation))
            features = runner.run("trunk", **prepared)["features"]
            for draw in draws:
                drawn = runner.run("draw", features=features, kept=masks[draw])
                logits[rows, draw] = drawn["logits"][:, 0, 0, 0]
        if orientation == 0:
            hopeful = np.flatnonzero(logits[:, draws].mean(1) > _HOPELESS_LOGIT)
    return replace(sightings[hopeful], score_draws=expit(logits[hopeful]))


def _orient(crops: np.ndarray, orientation: int) -> np.ndarray:
    """Upright, half a turn, and the two mirror images across the diagonals."""
    order = np.arange(CROP**2).reshape(CROP, CROP)
    if orientation >= 2:
        order = order.T
    if orientation % 2:
        order = order[::-1, ::-1]
    return crops.reshape(-1, CROP**2, 3).take(order, axis=1)
