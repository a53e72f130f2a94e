"""The probability and uncertainty maps of a scan. Only sites that are not background are held."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.segmenter import Segmentation
from eosin_tf.images.grid import Box
from eosin_tf.inference.runner import MAP_NAMES
from eosin_tf.network.architecture import SITE

STEPS = 1000  # Values are kept in thousandths.


@dataclass(frozen=True)
class MapPiece:
    """One tile's core.

    Attributes:
        rows: `[site]`, rising: the site's row in the whole image.
        columns: `[site]`.
        compressed: For each of `MAP_NAMES`, its `values`.
    """

    rows: np.ndarray
    columns: np.ndarray
    compressed: list[bytes]

    @classmethod
    def cut(cls, segmentation: Segmentation, core: Box) -> "MapPiece":
        rows, columns = np.divmod(segmentation.sites.astype(np.int32), segmentation.grid[1])
        rows += segmentation.box.top // SITE
        columns += segmentation.box.left // SITE
        inside = np.flatnonzero(core.holds(np.column_stack([columns, rows]) * SITE))
        values = np.rint(segmentation.maps.take(inside, axis=1) * STEPS).astype(np.uint16)
        compressed = [bytes(zstd_encode(one.tobytes(), 1)) for one in values]
        return cls(rows[inside], columns[inside], compressed)

    def values(self, channel: str, chosen: np.ndarray) -> np.ndarray:
        """`[chosen site, 4]`, uint16: one of `CHANNELS` in thousandths."""
        if channel == "epistemic":
            return np.asarray(self.values("entropy", chosen) - self.values("aleatoric", chosen))
        return _decompressed(self.compressed[MAP_NAMES.index(channel)]).take(chosen, axis=0)


@lru_cache(32)  # Neighbouring windows read the same pieces.
def _decompressed(data: bytes) -> np.ndarray:
    return np.frombuffer(zstd_decode(data), np.uint16).reshape(-1, SITE**2)


class Maps:
    """Background, and what was not scanned, read as zero."""

    def __init__(self, bounds: Box) -> None:
        self.bounds = bounds
        self.pieces: list[MapPiece] = []
        self._piece_of_block = np.full(bounds.scaled(1 / BLOCK).shape, -1, np.int32)

    def add(self, piece: MapPiece) -> None:
        blocks = (piece.rows // (BLOCK // SITE), piece.columns // (BLOCK // SITE))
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
        down, across = np.divmod(np.arange(SITE**2), SITE)
        for rows, columns, values in self.sites(box, channel):
            y, x = SITE * rows[:, None] + down, SITE * columns[:, None] + across
            inside = (y >= box.top) & (y < box.bottom) & (x >= box.left) & (x < box.right)
            yield y[inside], x[inside], values[inside]

    def _paint(self, box: Box, channel: str, table: np.ndarray) -> np.ndarray:
        sites = box.scaled(1 / SITE)
        height, width = sites.shape
        canvas = np.zeros((height, SITE, width, SITE), table.dtype)
        for rows, columns, values in self.sites(box, channel):
            squares = table[values].reshape(-1, SITE, SITE)
            canvas[rows - sites.top, :, columns - sites.left, :] = squares
        pixels = canvas.reshape(height * SITE, width * SITE)
        return pixels[box.within(sites.scaled(SITE)).slices]

    def sites(self, box: Box, channel: str) -> Iterator[tuple[np.ndarray, ...]]:
        """Piece by piece: rows, columns and `[site, 4]` values of the sites that touch the box."""
        sites = box.scaled(1 / SITE)
        for piece in self._pieces_in(box):
            start, stop = np.searchsorted(piece.rows, (sites.top, sites.bottom))
            columns = piece.columns[start:stop]
            chosen = start + np.flatnonzero((columns >= sites.left) & (columns < sites.right))
            yield piece.rows[chosen], piece.columns[chosen], piece.values(channel, chosen)

    def _numbers_in(self, box: Box) -> np.ndarray:
        return self._piece_of_block[box.clipped(self.bounds).scaled(1 / BLOCK).slices]

    def _pieces_in(self, box: Box) -> list[MapPiece]:
        numbers = self._numbers_in(box)
        return [self.pieces[number] for number in np.unique(numbers[numbers >= 0])]
