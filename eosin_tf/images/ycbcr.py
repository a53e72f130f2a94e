"""Files that hold YCbCr and call it RGB, or leave the conversion to the reader."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from eosin_tf.images.grid import Box
from eosin_tf.images.source import Level, Source

_SAMPLE_SIDE, _SAMPLES_A_SIDE, _SAMPLE_STEP = 256, 3, 4
_CHROMA_RANGE = (95, 190)  # Around the neutral 128, with room for any stain.


def in_rgb(source: Source) -> Source:
    """The source, converted if its pixels are YCbCr.

    Tags and JPEG markers err both ways, but the pixels leave no doubt. In any brightfield RGB,
    green varies about as much as red, and glass is bright in all three. Chroma does neither.
    """
    pixels = _sample(source.levels[-1])
    if not len(pixels):
        return source
    mean, spread = pixels.mean(0), pixels.std(0)
    is_neutral = ((mean[1:] > _CHROMA_RANGE[0]) & (mean[1:] < _CHROMA_RANGE[1])).all()
    is_flat = spread[1:].max() < 0.5 * spread[0] and spread[0] > 5
    is_bare_glass = mean[0] > 200 and np.abs(mean[1:] - 128).max() < 10
    return converted(source) if is_neutral and (is_flat or is_bare_glass) else source


def converted(source: Source) -> Source:
    levels = [replace(level, read=partial(_read_converted, level)) for level in source.levels]
    return replace(source, levels=levels)


def _sample(level: Level) -> np.ndarray:
    """`[pixel, 3]` from all over the level, without the white of unscanned areas."""
    corners = [
        np.unique(
            np.linspace(0, max(side - _SAMPLE_SIDE, 0), _SAMPLES_A_SIDE + 2)[1:-1].astype(int)
        )
        for side in level.bounds.size
    ]
    boxes = [
        Box(left, top, left + _SAMPLE_SIDE, top + _SAMPLE_SIDE).clipped(level.bounds)
        for left in corners[0].tolist()
        for top in corners[1].tolist()
    ]
    pixels = np.vstack(
        [level.read(box)[::_SAMPLE_STEP, ::_SAMPLE_STEP].reshape(-1, 3) for box in boxes]
    )
    return pixels[pixels.sum(1) < 3 * 255]


def _read_converted(level: Level, box: Box) -> np.ndarray:
    stored = level.read(box)
    rgb = cv2.cvtColor(np.ascontiguousarray(stored[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    rgb[cv2.inRange(stored, (255,) * 3, (255,) * 3) > 0] = 255  # Unscanned.
    return rgb
