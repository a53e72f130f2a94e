"""The probability and uncertainty maps of a scan. Only sites that are not background are held."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.segmenter import Segmentation
from eosin_tf.detection.tiles import BLOCK, Tile
from eosin_tf.images.grid import Box
from eosin_tf.network.architecture import SITE
from eosin_tf.predictive.runner import MAP_NAMES

CHANNELS = (*MAP_NAMES, "epistemic")
STEPS = 1000  # Values are kept in thousandths.


@dataclass(frozen=True)
class MapPiece:
    """One tile's core.

    Attributes:
        rows: `[site]`, rising: the site's row in the whole image.
        columns: `[site]`.
        values: `[map, site, 4]`, uint16: `MAP_NAMES` in thousandths.
    """

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def cut(cls, segmentation: Segmentation, tile: Tile) -> "MapPiece":
        rows, columns = np.divmod(segmentation.sites.astype(np.int32), segmentation.grid[1])
        rows += tile.box.top // SITE
        columns += tile.box.left // SITE
        inside = tile.core.holds(np.column_stack([columns, rows]) * SITE)
        values = np.rint(segmentation.maps[:, inside] * STEPS).astype(np.uint16)
        return cls(rows[inside], columns[inside], values)


class Maps:
    """Background, and what was not scanned, read as zero."""

    def __init__(self, bounds: Box) -> None:
        self.bounds = bounds
        self._pieces: list[MapPiece] = []
        self._piece_of_block = np.full(bounds.scaled(1 / BLOCK).shape, -1, np.int32)

    def add(self, piece: MapPiece) -> None:
        blocks = (piece.rows // (BLOCK // SITE), piece.columns // (BLOCK // SITE))
        self._piece_of_block[blocks] = len(self._pieces)
        self._pieces.append(piece)

    def covers(self, box: Box) -> bool:
        """Whether anything in or near the box is not zero."""
        return bool(self._pieces_in(box))

    def read(self, box: Box, channel: str) -> np.ndarray:
        """`[rows, columns]`, float32: one of `CHANNELS`."""
        return self._look_up(box, channel, np.arange(STEPS + 1, dtype=np.float32) / STEPS)

    def read_steps(self, box: Box, channel: str, factor: float) -> np.ndarray:
        """The same times a factor, rounded to uint8."""
        table = np.rint(np.arange(STEPS + 1) * factor / STEPS).clip(0, 255)
        return self._look_up(box, channel, table.astype(np.uint8))

    def _look_up(self, box: Box, channel: str, table: np.ndarray) -> np.ndarray:
        sites = box.scaled(1 / SITE)
        height, width = sites.shape
        canvas = np.zeros((height, SITE, width, SITE), table.dtype)
        for piece in self._pieces_in(box):
            start, stop = np.searchsorted(piece.rows, (sites.top, sites.bottom))
            columns = piece.columns[start:stop]
            chosen = start + np.flatnonzero((columns >= sites.left) & (columns < sites.right))
            if channel == "epistemic":
                values = piece.values[1, chosen] - piece.values[2, chosen]
            else:
                values = piece.values[CHANNELS.index(channel), chosen]
            row, column = piece.rows[chosen] - sites.top, piece.columns[chosen] - sites.left
            canvas[row, :, column, :] = table[values].reshape(-1, SITE, SITE)
        pixels = canvas.reshape(height * SITE, width * SITE)
        return pixels[box.within(sites.scaled(SITE)).slices]

    def _pieces_in(self, box: Box) -> list[MapPiece]:
        numbers = self._piece_of_block[box.clipped(self.bounds).scaled(1 / BLOCK).slices]
        return [self._pieces[number] for number in np.unique(numbers[numbers >= 0])]
