"""A level at half size, for slides that have none. Averaging is far quicker than resampling."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from eosin_tf.images.grid import Box
from eosin_tf.images.source import Level, Source

_LEAST_GAP = 3  # With a level this near the finest, another between them gains nothing.


def with_half_level(source: Source) -> Source:
    """A picture stays as it is."""
    finest, *coarser = source.levels
    if not source.is_slide or any(level.downsample < _LEAST_GAP for level in coarser):
        return source
    read = partial(_read_halved, finest)
    half = Level(finest.bounds.scaled(1 / 2), 2.0, read, finest.chunk // 2, is_stored=False)
    return replace(source, levels=[finest, half, *coarser])


def _read_halved(finest: Level, box: Box) -> np.ndarray:
    pixels = finest.read(box.scaled(2).clipped(finest.bounds))
    height, width = pixels.shape[:2]
    if height % 2 or width % 2:
        pixels = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(pixels, box.size, interpolation=cv2.INTER_AREA)
