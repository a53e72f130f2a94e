"""A second network judges a crop around each candidate, with Monte Carlo dropout."""

from dataclasses import replace
from functools import partial

import numpy as np

from eosin_tf.detection.crowding import rough_logits
from eosin_tf.detection.proposals import Proposals
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.whitening import Surroundings
from eosin_tf.images.grid import mirrored
from eosin_tf.inference.logistic import expit
from eosin_tf.inference.runner import Runner, draw_masks
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import CROP
from eosin_tf.traceable import in_batches

# Fainter proposals are nearly half of all, and hold 1% of the cells. The ResNet is spared them.
_FAINT_SCORE, _FAINT_LOGIT = 0.1, -4.0
_HOPELESS = -5.0  # A crop with a lower logit is no candidate.
_IN_DOUBT = 3.0  # Only a candidate whose rough logit is nearer to 0 is worth a second orientation.
_BATCH = 32


def look_again(
    runner: Runner,
    proposals: Proposals,
    pixels: np.ndarray,
    corner: np.ndarray,
    is_tissue: np.ndarray,
    sampling: Sampling,
) -> Proposals:
    """The proposals that may be something, with this network's scores.

    Args:
        runner: The second look.
        proposals: The UNet's.
        pixels: uint8 RGB around them.
        corner: x and y of the first pixel. It must lie on the grid of `whitening.COLOUR_BLOCK`.
        is_tissue: The tissue mask from that corner on.
        sampling: For a doubtful candidate, every other draw sees its crop half turned.
    """
    masks = draw_masks(runner, min(sampling.samples, KEPT_DRAWS), sampling.seed)
    is_whitened = runner.architecture.takes_whitened_crops
    surroundings = Surroundings.measure(pixels, is_tissue) if is_whitened else None

    def judge(peaks: np.ndarray, direction: int = 1) -> np.ndarray:
        crops = cut_crops(pixels, peaks)[:, ::direction, ::direction]
        if surroundings:
            crops = surroundings.whiten(crops, peaks)
        return _draw_logits(runner, crops, masks)

    peaks = proposals.peaks - corner
    judged = np.flatnonzero(proposals.scores >= (_FAINT_SCORE if is_whitened else 0))
    logits = np.full((peaks.shape[0], len(masks)), _FAINT_LOGIT, np.float32, like=peaks)
    logits[judged] = in_batches(peaks[judged], _BATCH, judge, len(masks))
    upright = logits.mean(1)
    if len(masks) > 1:
        doubtful = np.flatnonzero(abs(rough_logits(upright, proposals.scores)) < _IN_DOUBT)
        turned = in_batches(peaks[doubtful], _BATCH, partial(judge, direction=-1), len(masks))
        is_odd_draw = np.arange(len(masks)) % 2 == 1
        logits[doubtful] = np.where(is_odd_draw, turned, logits[doubtful])
    return replace(proposals, score_draws=expit(logits))[upright > _HOPELESS]


def cut_crops(pixels: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """`[peak, CROP, CROP, 3]`, mirrored at the image's edges."""
    height, width = pixels.shape[:2]
    offsets = np.arange(CROP) - CROP // 2
    rows, columns = (
        mirrored(peaks[:, 1:] + offsets, height),
        mirrored(peaks[:, :1] + offsets, width),
    )
    return pixels[rows[:, :, None], columns[:, None]]


def _draw_logits(runner: Runner, crops: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """`[crop, draw]`."""
    prepared = runner.run("prepare", image=crops)["prepared"]
    features = runner.run("trunk", prepared=prepared)["features"]
    if runner.architecture.sampled_stages == ("head",):
        features = features[:, 0, 0]
    return runner.run("draw", features=features, kept=masks)["logits"][:, 0].T
