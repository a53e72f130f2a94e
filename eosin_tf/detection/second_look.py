"""A second network judges a crop around each candidate, with full Monte Carlo dropout."""

from dataclasses import replace

import numpy as np

from eosin_tf.detection.proposals import Proposals
from eosin_tf.detection.sampling import Sampling
from eosin_tf.inference.logistic import expit
from eosin_tf.inference.runner import Runner, draw_masks
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import CROP

_ORIENTATIONS = 4
_HOPELESS_LOGIT = -4.0  # A candidate below this in its first orientation is looked at no further.
_BATCH = 64
_SLOPES = [1, 2]  # The channels of normalised density that hold shade's slope across and down.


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
    runner: Runner, proposals: Proposals, crops: np.ndarray, sampling: Sampling
) -> Proposals:
    """The proposals that may be something, with this network's scores.

    The draws take turns among four orientations of the crop.
    """
    masks = draw_masks(runner, min(sampling.samples, KEPT_DRAWS), sampling.seed)
    logits = np.empty((len(crops), len(masks)), np.float32)
    for start in range(0, len(crops), _BATCH):
        batch = slice(start, start + _BATCH)
        logits[batch] = _draw_logits(runner, crops[batch], masks)
    hopeful = np.flatnonzero(_is_hopeful(logits))
    return replace(proposals[hopeful], score_draws=expit(logits[hopeful]))


def _draw_logits(runner: Runner, crops: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """`[crop, draw]`. A hopeless crop has only the draws of the first orientation."""
    prepared = runner.run("prepare", image=crops)["prepared"]
    logits = np.full((len(crops), len(masks)), np.nan, np.float32)
    rows = np.arange(len(crops))
    for orientation in range(min(_ORIENTATIONS, len(masks))):
        features = runner.run("trunk", prepared=orient(prepared, orientation))["features"]
        draws = slice(orientation, None, _ORIENTATIONS)
        drawn = runner.run("draw", features=features, kept=masks[draws])
        logits[rows, draws] = drawn["logits"][:, 0].T
        if orientation == 0:
            rows = np.flatnonzero(_is_hopeful(logits))
            prepared = prepared[rows]
        if not len(rows):
            break
    return logits


def _is_hopeful(logits: np.ndarray) -> np.ndarray:
    return np.asarray(logits[:, ::_ORIENTATIONS].mean(1) > _HOPELESS_LOGIT)


def orient(prepared: np.ndarray, orientation: int) -> np.ndarray:
    """The normalised density of the crops when upright, half turned, or mirrored on a diagonal."""
    order = np.arange(prepared[0].size).reshape(prepared[0].shape)
    signs = np.ones(order.shape, np.float32)
    if orientation >= 2:
        order = order.swapaxes(0, 1)
        order[..., _SLOPES] = order[..., _SLOPES[::-1]]
    if orientation % 2:
        order = order[::-1, ::-1]
        signs[..., _SLOPES] = -1
    turned = prepared.reshape(len(prepared), -1).take(order, axis=1)
    turned *= signs
    return np.asarray(turned)
