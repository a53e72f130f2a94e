"""The probability and uncertainty maps of a scan, held compressed."""

from functools import partial

import cv2
import imagecodecs
import numpy as np

from eosin_tf.images.grid import Box, assemble

BLOCK = 128
CHANNELS = ("mean_probability", "entropy", "aleatoric", "epistemic")
STEPS = 1000  # Thousandths: background becomes runs of zeros.


class Maps:
    """Blocks that were not scanned read as zero."""

    def __init__(self, bounds: Box) -> None:
        self.bounds = bounds
        self._blocks: dict[Box, bytes] = {}
        self._stored = np.zeros(bounds.scaled(1 / BLOCK).shape, bool)
        self._block = partial(_decode, self._blocks)

    def store(self, sampled: dict[str, np.ndarray], tile: Box, core: Box) -> None:
        """Keep the part `core`, which is made of whole blocks, of a sampled tile."""
        planes = np.stack(
            [_quantise(sampled[name][0][core.within(tile).slices]) for name in CHANNELS[:3]]
        )
        self._stored[core.scaled(1 / BLOCK).slices] = True
        for square in core.blocks(BLOCK):
            block = square.clipped(self.bounds)
            values = planes[:, *block.within(core).slices]
            self._blocks[block] = bytes(imagecodecs.zstd_encode(values.tobytes(), level=-1))

    def covers(self, box: Box) -> bool:
        return bool(self._stored[box.clipped(self.bounds).scaled(1 / BLOCK).slices].any())

    def read(self, box: Box, channel: str) -> np.ndarray:
        """One of `CHANNELS`, as float32."""
        index = CHANNELS.index(channel)
        values = np.zeros(box.shape, np.uint16)
        assemble(values, box, self.bounds, BLOCK, lambda block: self._block(block, index))
        return np.asarray(values / np.float32(STEPS))


def _quantise(values: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(values, STEPS, values, 0, 0, dtype=cv2.CV_16U)


def _decode(blocks: dict[Box, bytes], block: Box, index: int) -> np.ndarray | None:
    if block not in blocks:
        return None
    values = np.frombuffer(imagecodecs.zstd_decode(blocks[block]), np.uint16)
    planes = values.reshape(3, *block.shape)
    return planes[index] if index < 3 else planes[1] - planes[2]
