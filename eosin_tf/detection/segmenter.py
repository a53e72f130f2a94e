"""The UNet's Monte Carlo draws over one tile."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.sampling import Sampling
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import SITE
from eosin_tf.predictive.runner import (
    DOUBT_LOGITS,
    MAP_NAMES,
    Runner,
    draw_masks,
    pad_to_stride,
    run_trunk,
)

_CHUNK = 2048  # Sites that the head samples at once: they stay in the processor's cache.
_LEAST_ENTROPY = 0.0005  # Less rounds to nothing in the stored maps.


@dataclass(frozen=True)
class Segmentation:
    """The sites of a tile that are not plain background.

    Attributes:
        grid: Rows and columns of all the tile's sites.
        sites: `[site]`: rising flat indices into that grid.
        maps: `[map, site, 4]`: `MAP_NAMES` for the pixels of each site, row by row.
        score: `[site]`: how likely a cell is centred there, as the mean over the draws.
        score_draws: `[draw, site]`: the same in each kept draw.
    """

    grid: tuple[int, int]
    sites: np.ndarray
    maps: np.ndarray
    score: np.ndarray
    score_draws: np.ndarray

    def score_map(self) -> np.ndarray:
        """`[rows, columns]` of sites."""
        values = np.zeros(self.grid, np.float32)
        values.flat[self.sites] = self.score
        return values

    def probability_map(self) -> np.ndarray:
        """`[rows, columns]` of pixels."""
        rows, columns = self.grid
        values = np.zeros((rows, SITE, columns, SITE), np.float32)
        row, column = np.divmod(self.sites, columns)
        values[row, :, column, :] = self.maps[0].reshape(-1, SITE, SITE)
        return values.reshape(rows * SITE, columns * SITE)


def segment(runner: Runner, pixels: np.ndarray, sampling: Sampling) -> Segmentation:
    image = pad_to_stride(pixels, runner.architecture)
    masks = draw_masks(runner, sampling.samples, sampling.seed)
    if runner.architecture.samples_by_site:
        return _sample_doubtful(runner, image, masks)
    return _sample_everywhere(runner, image, masks)


def _sample_doubtful(runner: Runner, image: np.ndarray, masks: np.ndarray) -> Segmentation:
    trunk = run_trunk(runner, image)
    _, rows, columns, channels = trunk["features"].shape
    above = np.flatnonzero(trunk["steady"].reshape(-1) > min(DOUBT_LOGITS))
    site, output = np.divmod(above, len(DOUBT_LOGITS))
    is_doubtful = trunk["steady"].reshape(-1)[above] > np.array(DOUBT_LOGITS)[output]
    sites = np.unique(site[is_doubtful])
    features = trunk["features"].reshape(-1, channels)[sites]

    maps = np.empty((len(MAP_NAMES), len(sites), SITE**2), np.float32)
    score = np.empty(len(sites), np.float32)
    score_draws = np.empty((min(len(masks), KEPT_DRAWS), len(sites)), np.float32)
    for start in range(0, len(sites), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        probability, aleatoric = np.zeros((2, len(sites[chunk]), len(DOUBT_LOGITS)), np.float32)
        for number, kept in enumerate(masks):
            drawn = runner.run("draw", features=features[None, None, chunk], kept=kept)
            probability += drawn["probability"][0, 0]
            aleatoric += drawn["entropy"][0, 0]
            if number < KEPT_DRAWS:
                score_draws[number, chunk] = drawn["probability"][0, 0, :, -1]
        score[chunk] = probability[:, -1] / len(masks)
        mean = probability[:, :-1] / len(masks)
        rest = runner.run("finish", probability=mean, aleatoric=aleatoric[:, :-1] / len(masks))
        maps[:, chunk] = mean, rest["entropy"], rest["aleatoric"]
    return Segmentation((rows, columns), sites, maps, score, score_draws)


def _sample_everywhere(runner: Runner, image: np.ndarray, masks: np.ndarray) -> Segmentation:
    mixture = runner.run("sample_everywhere", image=image, kept=masks)
    _, rows, columns = mixture["score"].shape
    maps = np.stack([mixture[name] for name in MAP_NAMES])
    if not runner.architecture.has_centres:  # Its maps come by pixel, not by site.
        maps = maps.reshape(-1, rows, SITE, columns, SITE).swapaxes(2, 3)
    maps = maps.reshape(len(MAP_NAMES), rows * columns, SITE**2)
    score = mixture["score"].reshape(-1)
    sites = np.flatnonzero((maps[1].max(1) >= _LEAST_ENTROPY) | (score >= _LEAST_ENTROPY))
    score_draws = mixture["score_draws"].reshape(-1, rows * columns)[:, sites]
    return Segmentation((rows, columns), sites, maps[:, sites], score[sites], score_draws)
