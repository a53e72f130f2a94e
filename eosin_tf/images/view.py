"""An image seen at another pixel size."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from PIL import Image

from eosin_tf.errors import reading
from eosin_tf.images.grid import Box, assemble, white
from eosin_tf.images.source import Level, Source

SAME_SIZE = 0.02  # Resampling by less than this would only blur.
_CACHED_PIXELS = 56 * 512**2  # Of a level, and again of resampled blocks.
_RESAMPLED_BLOCK, _WIDEST_WINDOW = 256, 1024  # The largest sides: of a block, and of what it shows.


class View:
    """A source resampled from its best level.

    Resampling works on a fixed grid of blocks, so a pixel's value does not depend on the window
    that it was read in.

    Args:
        source: The image.
        source_mpp: Its pixel size.
        mpp: The pixel size wanted.
        exact: Reach that size even where a level is nearly of it.
        averaged: Average plainly, which suits a much coarser view, and do not interpolate.

    Attributes:
        mpp: The pixel size reached.
        scale: The number of source pixels along one of this view's.
        step: The same for the pixels of the level that it reads.
    """

    def __init__(
        self,
        source: Source,
        source_mpp: float,
        mpp: float,
        exact: bool = False,
        averaged: bool = False,
    ) -> None:
        scale = mpp / source_mpp
        level = source.levels[0]
        for coarser in source.levels[1:]:
            if coarser.downsample <= scale * (1 + SAME_SIZE):
                level = coarser
        tolerance = 1e-9 if exact else SAME_SIZE
        if abs(scale / level.downsample - 1) <= tolerance:
            scale = level.downsample
        self.source, self.source_mpp = source, source_mpp
        self.scale, self.mpp = scale, scale * source_mpp
        width, height = (max(round(side / scale), 1) for side in source.bounds.size)
        self.bounds = Box(0, 0, width, height)

        self.step = step = scale / level.downsample
        chunk = lru_cache(_CACHED_PIXELS // level.chunk**2)(partial(_read_chunk, source, level))
        if step == 1:
            self._side = level.chunk
            self._block: Callable[[Box], np.ndarray] = partial(_copy, level, chunk)
        else:
            self._side = int(np.clip(_WIDEST_WINDOW / step, 1, _RESAMPLED_BLOCK))
            resample = partial(_resample, level, chunk, step, averaged)
            self._block = lru_cache(_CACHED_PIXELS // _RESAMPLED_BLOCK**2)(resample)

    @property
    def area_mm2(self) -> float:
        width, height = self.source.bounds.size
        return width * height * (self.source_mpp / 1000) ** 2

    def coarser(self, factor: int) -> "View":
        """The same image, with pixels exactly `factor` times as wide."""
        return View(self.source, self.source_mpp, self.mpp * factor, exact=True, averaged=True)

    def read(self, box: Box, wanted: Callable[[Box], bool] = lambda _: True) -> np.ndarray:
        """RGB for a box of view pixels; white outside the image and in blocks not `wanted`."""

        def block_at(block: Box) -> np.ndarray | None:
            return self._block(block) if wanted(block) else None

        return assemble(white(box), box, self.bounds, self._side, block_at)


def _read_chunk(source: Source, level: Level, box: Box) -> np.ndarray:
    with reading(source.path, "an image"):
        return level.read(box)


def _copy(level: Level, chunk: Callable[[Box], np.ndarray], block: Box) -> np.ndarray:
    if block == block.clipped(level.bounds):
        square = Box(block.left, block.top, block.left + level.chunk, block.top + level.chunk)
        return chunk(square.clipped(level.bounds))
    return assemble(white(block), block, level.bounds, level.chunk, chunk)


def _resample(
    level: Level, chunk: Callable[[Box], np.ndarray], step: float, averaged: bool, block: Box
) -> np.ndarray:
    """`step` is the number of the level's pixels along one of the block's."""
    support = 0 if averaged else int(2 * max(step, 1)) + 1
    window = block.scaled(step).grown(support).clipped(level.bounds)
    exact = np.minimum(np.array(block) * step - np.tile(window[:2], 2), np.tile(window.size, 2))
    pixels = Image.fromarray(assemble(white(window), window, level.bounds, level.chunk, chunk))
    method = Image.Resampling.BOX if averaged else Image.Resampling.BICUBIC
    return np.asarray(pixels.resize(block.size, method, tuple(exact)))
