"""A scan's maps in the input's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.detection.maps import STEPS, Maps
from eosin_tf.images.grid import Box

_LARGEST_PIECE = 4096  # OpenCV 4 warps nothing past 32,767 pixels a side.
_MOST_INTERPOLATED = 2  # Scanned pixels along one of the result's. More are averaged.


@dataclass(frozen=True)
class ScannedMaps:
    """A `MapPyramid`. `scale` is the number of the input's pixels along one scanned pixel."""

    maps: Maps
    scale: float

    def read(self, channel: str, box: Box) -> np.ndarray:
        values = np.empty(box.shape, np.float32)
        for piece in box.pieces(_LARGEST_PIECE):
            values[piece.within(box).slices] = self.resample(channel, piece, 1)
        return values

    def covers(self, box: Box, downsample: int) -> bool:
        return self.maps.covers(box.scaled(downsample / self.scale).grown(1))

    def resample(self, channel: str, box: Box, downsample: int) -> np.ndarray:
        step = downsample / self.scale
        if step == 1:
            return self.maps.read(box, channel)
        shrink_or_enlarge = self._averaged if step > _MOST_INTERPOLATED else self._interpolated
        return np.asarray(shrink_or_enlarge(channel, box, step) / np.float32(STEPS))

    def _interpolated(self, channel: str, box: Box, step: float) -> np.ndarray:
        """In thousandths. `step` is the number of scanned pixels along one of the box's."""
        window = box.scaled(step).grown(1)
        x, y = (np.array(box[:2]) + 0.5) * step - 0.5 - window[:2]
        to_window = np.array([[step, 0, x], [0, step, y]])
        scanned = self.maps.read_thousandths(window, channel)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(scanned, to_window, box.size, flags=flags)

    def _averaged(self, channel: str, box: Box, step: float) -> np.ndarray:
        """The same for far larger pixels. Only what is not background is visited."""
        across = np.rint(np.arange(box.left, box.right + 1) * step).astype(int)
        down = np.rint(np.arange(box.top, box.bottom + 1) * step).astype(int)
        window = Box(across[0], down[0], across[-1], down[-1])
        widths, heights = np.diff(across), np.diff(down)
        column_of, row_of = (np.repeat(np.arange(len(sizes)), sizes) for sizes in (widths, heights))
        sums = np.zeros(len(heights) * len(widths), np.float32)
        for y, x, values in self.maps.pixels(window, channel):
            places = row_of[y - window.top] * len(widths) + column_of[x - window.left]
            np.add.at(sums, places, values.astype(np.float32))
        return np.asarray(np.rint(sums.reshape(box.shape) / np.outer(heights, widths).astype("f4")))
