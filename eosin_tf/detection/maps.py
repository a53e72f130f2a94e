"""The probability and uncertainty maps of a scan. Background is not held."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.segmenter import Segmentation
from eosin_tf.images.grid import Box
from eosin_tf.inference.runner import MAP_NAMES
from eosin_tf.network.architecture import UNET_STRIDE

STEPS = 1000  # Values are kept in thousandths.


@dataclass(frozen=True)
class MapPiece:
    """One tile's core.

    Attributes:
        rows: `[position]`, rising: the position's row in the whole image.
        columns: `[position]`.
        compressed: For each of `MAP_NAMES`, its `values`.
    """

    rows: np.ndarray
    columns: np.ndarray
    compressed: list[bytes]

    @classmethod
    def cut(cls, segmentation: Segmentation, core: Box) -> "MapPiece":
        rows, columns = np.divmod(segmentation.positions.astype(np.int32), segmentation.grid[1])
        rows += segmentation.box.top // UNET_STRIDE
        columns += segmentation.box.left // UNET_STRIDE
        inside = np.flatnonzero(core.holds(np.column_stack([columns, rows]) * UNET_STRIDE))
        values = np.rint(segmentation.maps.take(inside, axis=1) * STEPS).astype(np.uint16)
        compressed = [bytes(zstd_encode(one.tobytes(), 1)) for one in values]
        return cls(rows[inside], columns[inside], compressed)

    def values(self, channel: str, chosen: np.ndarray) -> np.ndarray:
        """`[chosen position, 4]`, uint16: one of `CHANNELS` in thousandths."""
        if channel == "epistemic":
            return np.asarray(self.values("entropy", chosen) - self.values("aleatoric", chosen))
        return _decompressed(self.compressed[MAP_NAMES.index(channel)]).take(chosen, axis=0)


@lru_cache(32)  # Neighbouring windows read the same pieces.
def _decompressed(data: bytes) -> np.ndarray:
    return np.frombuffer(zstd_decode(data), np.uint16).reshape(-1, UNET_STRIDE**2)


class Maps:
    """Background, and what was not scanned, read as zero."""

    def __init__(self, bounds: Box) -> None:
        self.bounds = bounds
        self.pieces: list[MapPiece] = []
        self._piece_of_block = np.full(bounds.scaled(1 / BLOCK).shape, -1, np.int32)

    def add(self, piece: MapPiece) -> None:
        blocks = (piece.rows // (BLOCK // UNET_STRIDE), piece.columns // (BLOCK // UNET_STRIDE))
        self._piece_of_block[blocks] = len(self.pieces)
        self.pieces.append(piece)

    def covers(self, box: Box) -> bool:
        """Whether anything in or near the box is not zero."""
        return bool(self._numbers_in(box).max(initial=-1) >= 0)

    def read(self, box: Box, channel: str) -> np.ndarray:
        """`[rows, columns]`, float32: one of `CHANNELS`."""
        return np.asarray(self.read_thousandths(box, channel) / np.float32(STEPS))

    def read_thousandths(self, box: Box, channel: str) -> np.ndarray:
        """The same, as uint16."""
        return self._paint(box, channel, np.arange(STEPS + 1, dtype=np.uint16))

    def read_steps(self, box: Box, channel: str, factor: float) -> np.ndarray:
        """What `read` gives times a factor, rounded to uint8."""
        table = np.rint(np.arange(STEPS + 1) * factor / STEPS).clip(0, 255)
        return self._paint(box, channel, table.astype(np.uint8))

    def pixels(self, box: Box, channel: str) -> Iterator[tuple[np.ndarray, ...]]:
        """Piece by piece: rows, columns and thousandths of the pixels that are held in the box."""
        down, across = np.divmod(np.arange(UNET_STRIDE**2), UNET_STRIDE)
        for rows, columns, values in self.positions(box, channel):
            y, x = UNET_STRIDE * rows[:, None] + down, UNET_STRIDE * columns[:, None] + across
            inside = (y >= box.top) & (y < box.bottom) & (x >= box.left) & (x < box.right)
            yield y[inside], x[inside], values[inside]

    def _paint(self, box: Box, channel: str, table: np.ndarray) -> np.ndarray:
        positions = box.scaled(1 / UNET_STRIDE)
        height, width = positions.shape
        canvas = np.zeros((height, UNET_STRIDE, width, UNET_STRIDE), table.dtype)
        for rows, columns, values in self.positions(box, channel):
            squares = table[values].reshape(-1, UNET_STRIDE, UNET_STRIDE)
            canvas[rows - positions.top, :, columns - positions.left, :] = squares
        pixels = canvas.reshape(height * UNET_STRIDE, width * UNET_STRIDE)
        return pixels[box.within(positions.scaled(UNET_STRIDE)).slices]

    def positions(self, box: Box, channel: str) -> Iterator[tuple[np.ndarray, ...]]:
        """Piece by piece: rows, columns and `[position, 4]` values of all that touch the box."""
        positions = box.scaled(1 / UNET_STRIDE)
        for piece in self._pieces_in(box):
            start, stop = np.searchsorted(piece.rows, (positions.top, positions.bottom))
            columns = piece.columns[start:stop]
            chosen = start + np.flatnonzero(
                (columns >= positions.left) & (columns < positions.right)
            )
            yield piece.rows[chosen], piece.columns[chosen], piece.values(channel, chosen)

    def _numbers_in(self, box: Box) -> np.ndarray:
        return self._piece_of_block[box.clipped(self.bounds).scaled(1 / BLOCK).slices]

    def _pieces_in(self, box: Box) -> list[MapPiece]:
        numbers = self._numbers_in(box)
        return [self.pieces[number] for number in np.unique(numbers[numbers >= 0])]
