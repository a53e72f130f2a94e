"""An image seen at another pixel size."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from PIL import Image

from eosin_tf.errors import reading
from eosin_tf.images.grid import Box, assemble, white
from eosin_tf.images.sources import Level, Source

_CHUNK = 512
SAME_SIZE = 0.02  # Resampling by less than this would only blur.


class View:
    """A source resampled from its best level.

    Resampling works on a fixed grid of blocks, so a pixel's value does not depend on the window
    that it was read in.

    Args:
        source: The image.
        source_mpp: Its pixel size.
        mpp: The pixel size wanted. `self.mpp` is the one reached, and `self.scale` the number
            of source pixels per view pixel.
        coarse: Average plainly, for an overview.
    """

    def __init__(self, source: Source, source_mpp: float, mpp: float, coarse: bool = False) -> None:
        scale = mpp / source_mpp
        fine_enough = [
            level for level in source.levels if level.downsample <= scale * (1 + SAME_SIZE)
        ]
        level = fine_enough[-1] if fine_enough else source.levels[0]
        if not coarse and abs(scale / level.downsample - 1) <= SAME_SIZE:
            scale = level.downsample
        self.source, self.source_mpp = source, source_mpp
        self.scale, self.mpp = scale, scale * source_mpp
        width, height = (max(round(side / scale), 1) for side in source.bounds.size)
        self.bounds = Box(0, 0, width, height)
        step = scale / level.downsample
        self._side = _CHUNK if step == 1 else int(np.clip(1024 / step, 1, 256))
        chunk = lru_cache(0 if step == 1 else 24)(partial(_read_chunk, source, level))
        self._block = lru_cache(32 * (_CHUNK // self._side))(
            partial(_resample, level, chunk, step, coarse)
        )

    @property
    def area_mm2(self) -> float:
        width, height = self.source.bounds.size
        return width * height * (self.source_mpp / 1000) ** 2

    def read(self, box: Box, wanted: Callable[[Box], bool] = lambda _: True) -> np.ndarray:
        """RGB for a box of view pixels; white outside the image and in blocks not `wanted`."""
        return assemble(
            white(box),
            box,
            self.bounds,
            self._side,
            lambda block: self._block(block) if wanted(block) else None,
        )


def _read_chunk(source: Source, level: Level, box: Box) -> np.ndarray:
    with reading(source.path, "an image"):
        return level.read(box)


def _resample(
    level: Level, chunk: Callable[[Box], np.ndarray], step: float, coarse: bool, block: Box
) -> np.ndarray:
    if step == 1:
        return assemble(white(block), block, level.bounds, _CHUNK, chunk)
    support = 0 if coarse else int(2 * max(step, 1)) + 1
    window = block.scaled(step).grown(support).clipped(level.bounds)
    exact = np.minimum(np.array(block) * step - np.tile(window[:2], 2), np.tile(window.size, 2))
    pixels = Image.fromarray(assemble(white(window), window, level.bounds, _CHUNK, chunk))
    method = Image.Resampling.BOX if coarse else Image.Resampling.BICUBIC
    return np.asarray(pixels.resize(block.size, method, tuple(exact)))
