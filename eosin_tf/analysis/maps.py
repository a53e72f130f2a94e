"""A result's maps in the input's pixels: from the scan, or from its stored `maps.ome.tif`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from eosin_tf.detection.maps import CHANNELS, STEPS, Maps
from eosin_tf.errors import reading
from eosin_tf.images.grid import Box

MAPS_FILE = "maps.ome.tif"
_WIDEST_WINDOW = 2048  # In scanned pixels: a wider one is resampled in parts, to bound memory.


class MapReader(Protocol):
    def read(self, channel: str, box: Box) -> np.ndarray:
        """`[rows, columns]`, float32: one of `CHANNELS` in a box of the input's pixels."""
        ...


@dataclass(frozen=True)
class ScannedMaps:
    """`scale` is the number of the input's pixels along one scanned pixel."""

    maps: Maps
    scale: float

    def read(self, channel: str, box: Box) -> np.ndarray:
        values = self.resample(channel, box, 1)
        return np.zeros(box.shape, np.float32) if values is None else values

    def resample(self, channel: str, box: Box, downsample: int) -> np.ndarray | None:
        """A box of pixels that are `downsample` times the input's; None where all are zero."""
        step = downsample / self.scale
        window = box.scaled(step).grown(int(step) + 1)
        if not self.maps.covers(window):
            return None
        if step == 1:
            return self.maps.read(box, channel)
        if max(box.size) * step > _WIDEST_WINDOW:
            values = np.zeros(box.shape, np.float32)
            for square in box.blocks(max(box.size) // 2):
                part = square.clipped(box)
                resampled = self.resample(channel, part, downsample)
                if resampled is not None:
                    values[part.within(box).slices] = resampled
            return values
        exact = np.array(box) * step - np.tile(window[:2], 2)
        scanned = Image.fromarray(self.maps.read(window, channel))
        resized = np.asarray(scanned.resize(box.size, Image.Resampling.BILINEAR, tuple(exact)))
        return np.asarray(np.floor(resized * STEPS + 0.5) / np.float32(STEPS))


@dataclass(frozen=True)
class StoredMaps:
    path: Path

    def read(self, channel: str, box: Box) -> np.ndarray:
        import tifffile

        from eosin_tf.images.segments import Segments

        with (
            reading(self.path, "maps", "Restore it, or run predict again."),
            tifffile.TiffFile(self.path) as file,
        ):
            return Segments(file.pages[CHANNELS.index(channel)]).read(box, missing=0)[..., 0]
