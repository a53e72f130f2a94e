"""The scenes of one file, as one image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from eosin_tf.clinical import field_radius
from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box, white
from eosin_tf.images.source import Level, Source
from eosin_tf.limits import MAX_FIELD_MM2

_ALIGNMENT = 1024  # Scenes start at multiples of this, so that every level's pixels line up.
_SAME_SIZE = 0.02


def side_by_side(scenes: Sequence[Source]) -> Source:
    """From left to right, too far apart for any field to take in two. Each has a pixel size."""
    sizes = [scene.pixel_size[0] for scene in scenes if scene.pixel_size]
    if max(sizes) > (1 + _SAME_SIZE) * min(sizes):
        raise UserError(
            f"{scenes[0].path}: holds scans at {min(sizes):.3g} and {max(sizes):.3g} µm per pixel. "
            "Export each as a file of its own."
        )
    gap = int(2 * field_radius(MAX_FIELD_MM2) / min(sizes))
    boxes, left = [], 0
    for scene in scenes:
        width, height = scene.bounds.size
        boxes.append(Box(left, 0, left + width, height))
        left = -(-(left + width + gap) // _ALIGNMENT) * _ALIGNMENT
    by_downsample = [{level.downsample: level for level in scene.levels} for scene in scenes]
    levels = []
    for downsample in sorted(set.intersection(*map(set, by_downsample))):
        placed = [
            (round(box.left / downsample), own[downsample])
            for box, own in zip(boxes, by_downsample, strict=True)
        ]
        levels.append(
            Level(Box.enclosing(boxes).scaled(1 / downsample), downsample, partial(_read, placed))
        )
    return replace(scenes[0], levels=levels, is_slide=True, scenes=tuple(boxes))


def _read(placed: Sequence[tuple[int, Level]], box: Box) -> np.ndarray:
    """`placed` has each scene's left edge and its level."""
    pixels = white(box)
    for left, level in placed:
        own = Box(left, 0, left + level.bounds.right, level.bounds.bottom)
        shared = own.clipped(box)
        if min(shared.size):
            pixels[shared.within(box).slices] = level.read(shared.within(own))
    return pixels
