"""A second network judges a crop around each candidate, with Monte Carlo dropout."""

from dataclasses import replace

import numpy as np

from eosin_tf.detection.crowding import rough_logits
from eosin_tf.detection.proposals import Proposals
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tiles import Tile
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissueMask
from eosin_tf.detection.whitening import Surroundings
from eosin_tf.inference.logistic import expit
from eosin_tf.inference.runner import Runner, draw_masks
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import CROP

_HOPELESS = -5.0  # A crop with a lower logit is no candidate.
_IN_DOUBT = 3.0  # Only a candidate whose rough logit is nearer to 0 is worth a second orientation.
_BATCH = 32


def look_again(
    runner: Runner, proposals: Proposals, tile: Tile, tissue: TissueMask, sampling: Sampling
) -> Proposals:
    """The proposals that may be something, with this network's scores.

    Args:
        runner: The second look.
        proposals: The UNet's, in the tile's core.
        tile: Its corner must lie on the grid of `whitening.COLOUR_BLOCK`.
        tissue: Of the whole image.
        sampling: For a doubtful candidate, every other draw sees its crop half turned.
    """
    peaks = proposals.peaks - tile.box[:2]
    crops = cut_crops(tile.pixels, peaks)
    if runner.architecture.takes_whitened_crops:
        is_tissue = tissue.stained[tile.box.scaled(1 / MASK_DOWNSAMPLE).slices]
        crops = Surroundings.measure(tile.pixels, is_tissue).whiten(crops, peaks)
    masks = draw_masks(runner, min(sampling.samples, KEPT_DRAWS), sampling.seed)

    logits = _draw_logits(runner, crops, masks)
    upright = logits.mean(1)
    doubtful = np.flatnonzero(np.abs(rough_logits(upright, proposals.scores)) < _IN_DOUBT)
    if len(masks) > 1:
        turned = np.ascontiguousarray(crops[doubtful, ::-1, ::-1])
        logits[doubtful, 1::2] = _draw_logits(runner, turned, masks[1::2])
    return replace(proposals, score_draws=expit(logits))[upright > _HOPELESS]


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


def _draw_logits(runner: Runner, crops: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """`[crop, draw]`."""
    logits = np.empty((len(crops), len(masks)), np.float32)
    for start in range(0, len(crops), _BATCH):
        batch = slice(start, start + _BATCH)
        prepared = runner.run("prepare", image=crops[batch])["prepared"]
        features = runner.run("trunk", prepared=prepared)["features"]
        if runner.architecture.sampled_stages == ("head",):
            features = features[:, 0, 0]
        drawn = runner.run("draw", features=features, kept=masks)
        logits[batch] = drawn["logits"][:, 0].T
    return logits
