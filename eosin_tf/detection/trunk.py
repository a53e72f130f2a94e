"""The input of the trunk, which all draws share, for as little of a tile as will do."""

import math

import numpy as np

from eosin_tf.detection.tiles import Tile
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.inference.runner import Runner, pad_to_stride
from eosin_tf.network.architecture import UNET_STRIDE

_BAND_PIXELS = 768 * 1024  # Prepared at once: they stay in the processor's cache.


def positions_of(box: Box, whole: Box) -> tuple[slice, slice]:
    return box.within(whole).scaled(1 / UNET_STRIDE).slices


def prepare_window(runner: Runner, tile: Tile, window: Box) -> tuple[np.ndarray, Box]:
    """The trunk's input, and the box that it covers: the window in whole strides of the tile."""
    stride = runner.architecture.stride
    image = pad_to_stride(tile.pixels, runner.architecture)
    padded = bounds_of(image[0]).moved(*tile.box[:2])
    seen = window.scaled(1 / stride).scaled(stride).clipped(padded)
    return _prepare(runner, image, seen.within(padded)), seen


def _prepare(runner: Runner, image: np.ndarray, box: Box) -> np.ndarray:
    """The trunk's input for a box of the image, made in overlapping bands."""
    architecture = runner.architecture
    if not architecture.normalised:
        return runner.run("prepare", image=image[:, *box.slices])["prepared"]
    reach, stride = architecture.light_reach, architecture.stride
    lit = box.grown(reach).clipped(bounds_of(image[0]))
    bands = math.ceil(lit.area / _BAND_PIXELS)
    step = stride * math.ceil((box.bottom - box.top) / bands / stride)
    parts = []
    for top in range(box.top, box.bottom, step):
        part = box._replace(top=top, bottom=top + step).clipped(box)
        band = part.grown(reach).clipped(lit)
        prepared = runner.run("prepare", image=image[:, *band.slices])["prepared"]
        parts.append(prepared[:, *positions_of(part, band)])
    return np.concatenate(parts, axis=1)
