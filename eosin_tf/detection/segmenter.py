"""The UNet's Monte Carlo draws over one tile."""

import math
from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.layout import box_around
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tiles import Tile
from eosin_tf.detection.tissue_mask import TissueMask
from eosin_tf.detection.trunk import positions_of, prepare_window
from eosin_tf.images.grid import Box
from eosin_tf.inference.runner import MAP_NAMES, Arrays, Runner, draw_masks, pad_to_stride
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import UNET_STRIDE, Architecture

# How far the maps around a peak bear on it, in pixels, with and without a centre output.
_CONTEXT, _WIDER_CONTEXT = 16, 32
# Positions times draws that the head takes at once: they stay in the processor's cache.
_CHUNK = 16_384
_LEAST_ENTROPY = 0.0005  # Less rounds to nothing in the stored maps.


@dataclass(frozen=True)
class Segmentation:
    """The positions in and around a tile's core that are not plain background.

    Attributes:
        box: What it covers, in the view's pixels.
        positions: `[position]`: rising flat indices into the `grid` of that box.
        maps: `[map, position, 4]`: `MAP_NAMES` for the pixels of each position, row by row.
        score: `[position]`: how likely a cell is centred there, as the mean over the draws.
        score_draws: `[draw, position]`: the same in each kept draw.
    """

    box: Box
    positions: np.ndarray
    maps: np.ndarray
    score: np.ndarray
    score_draws: np.ndarray

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of positions."""
        left, top, right, bottom = self.box
        return positions_along(bottom - top), positions_along(right - left)

    def score_map(self) -> np.ndarray:
        """`[rows, columns]` of positions."""
        rows, columns = self.grid
        values = np.full(rows * columns, 0, np.float32, like=self.score)
        values[self.positions] = self.score
        return values.reshape(rows, columns)

    def probability_map(self) -> np.ndarray:
        """`[rows, columns]` of pixels."""
        rows, columns = self.grid
        values = np.full(
            (rows * UNET_STRIDE, columns * UNET_STRIDE), 0, np.float32, like=self.score
        )
        down, across = np.divmod(np.arange(UNET_STRIDE**2), UNET_STRIDE)
        row, column = self.positions[:, None] // columns, self.positions[:, None] % columns
        values[row * UNET_STRIDE + down, column * UNET_STRIDE + across] = self.maps[0]
        return values


def positions_along(pixels: int) -> int:
    return (pixels + UNET_STRIDE - 1) // UNET_STRIDE


def usual_tile(architecture: Architecture) -> int:
    """Larger tiles repeat less of their neighbours' work, but whole draws need much memory."""
    return 1536 if architecture.samples_by_position else 1024


def halo_for(architecture: Architecture) -> int:
    """The pixels that a core needs around it, for results that do not depend on the tiling."""
    strides = math.ceil((architecture.reach + _context(architecture)) / architecture.stride)
    return strides * architecture.stride + architecture.light_reach


def _context(architecture: Architecture) -> int:
    return _CONTEXT if architecture.has_centres else _WIDER_CONTEXT


def segment(
    runner: Runner, tile: Tile, sampling: Sampling, tissue: TissueMask | None = None
) -> Segmentation:
    """With `tissue`, all that lies outside its searched mask pixels is background."""
    box = tile.core.grown(_context(runner.architecture)).clipped(tile.box)
    wanted = (
        tissue.searched_in(box, UNET_STRIDE)
        if tissue
        else np.ones(box.scaled(1 / UNET_STRIDE).shape, bool)
    )
    masks = draw_masks(runner, sampling.samples, sampling.seed)
    if runner.architecture.samples_by_position:
        return _sample_doubtful(runner, tile, box, wanted, masks)
    return _sample_everywhere(runner, tile, box, wanted, masks)


def _doubtful_positions(
    runner: Runner, tile: Tile, box: Box, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The wanted positions of the box that need draws, and their rows of features."""
    needed, step = box_around(wanted, box, UNET_STRIDE), runner.architecture.coarsest_step
    prepared, seen = prepare_window(runner, tile, needed.grown(runner.architecture.reach))
    decoded = needed.grown(step).scaled(1 / step).scaled(step).clipped(seen)
    inner = np.array(decoded.within(seen).scaled(1 / UNET_STRIDE), np.int32)
    doubtful = runner.run("find_doubt", prepared=prepared, inner=inner)

    shared = decoded.clipped(box)
    index_in_box = np.full(decoded.scaled(1 / UNET_STRIDE).shape, -1, np.int32)
    indices = np.arange(wanted.size, dtype=np.int32).reshape(wanted.shape)
    index_in_box[positions_of(shared, decoded)] = np.where(wanted, indices, -1)[
        positions_of(shared, box)
    ]
    positions = index_in_box.take(doubtful["sites"])
    return positions[positions >= 0], doubtful["features"][positions >= 0]


def _sample_doubtful(
    runner: Runner, tile: Tile, box: Box, wanted: np.ndarray, masks: np.ndarray
) -> Segmentation:
    positions, features = _doubtful_positions(runner, tile, box, wanted)
    size = max(_CHUNK // len(masks), 1)
    maps = np.empty((len(MAP_NAMES), len(features), UNET_STRIDE**2), np.float32)
    score = np.empty(len(features), np.float32)
    score_draws = np.empty((min(len(masks), KEPT_DRAWS), len(features)), np.float32)
    for start in range(0, len(features), size):
        chunk = slice(start, start + size)
        sampled = runner.run("sample_sites", features=features[chunk], kept=masks)
        maps[:, chunk] = [sampled[name] for name in MAP_NAMES]
        score[chunk], score_draws[:, chunk] = sampled["score"], sampled["score_draws"][:KEPT_DRAWS]
    return Segmentation(box, positions, maps, score, score_draws)


def maps_by_position(mixture: Arrays, architecture: Architecture) -> np.ndarray:
    """`[map, rows, columns, 4]`, from the step `sample_everywhere` on one image."""
    _, rows, columns = mixture["score"].shape
    maps = np.stack([mixture[name][0] for name in MAP_NAMES])
    if not architecture.has_centres:  # Its maps come by pixel.
        maps = maps.reshape(-1, rows, UNET_STRIDE, columns, UNET_STRIDE).swapaxes(2, 3)
    return maps.reshape(len(MAP_NAMES), rows, columns, UNET_STRIDE**2)


def _sample_everywhere(
    runner: Runner, tile: Tile, box: Box, wanted: np.ndarray, masks: np.ndarray
) -> Segmentation:
    image = pad_to_stride(tile.pixels, runner.architecture)
    mixture = runner.run("sample_everywhere", image=image, kept=masks)
    maps = maps_by_position(mixture, runner.architecture)
    inside = positions_of(box, tile.box)
    maps = maps[:, *inside].reshape(len(MAP_NAMES), -1, UNET_STRIDE**2)
    score = mixture["score"][0, *inside].reshape(-1)
    is_notable = (maps[1].max(1) >= _LEAST_ENTROPY) | (score >= _LEAST_ENTROPY)
    positions = np.flatnonzero(is_notable & wanted.reshape(-1))
    score_draws = mixture["score_draws"][:, 0, *inside].reshape(-1, len(score))
    return Segmentation(
        box, positions, maps[:, positions], score[positions], score_draws[:, positions]
    )
