"""Plausible truths: how many cells stand at each point, in each replicate."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np

REPLICATES = 1000
MOST_MISSED = 63  # At one point: what six bits hold.
_BYTES = np.arange(256, dtype=np.uint8)
_CELLS = (_BYTES & 1) + (_BYTES >> 2)


@dataclass(frozen=True)
class Replicates:
    """The candidates come first among the points, then the places where cells may hide.

    Attributes:
        points: `[point, 2]`: x and y, in µm.
        packed: `[point, replicate]`, uint8: `real` in bit 0, `in_region` in bit 1, then `missed`.
    """

    points: np.ndarray
    packed: np.ndarray

    @classmethod
    def pack(
        cls, points: np.ndarray, real: np.ndarray, missed: np.ndarray, in_region: np.ndarray
    ) -> "Replicates":
        """From arrays as the properties of the same names give them."""
        packed = missed * np.uint8(2)  # NumPy multiplies bytes far faster than it shifts them.
        packed += in_region
        packed *= 2
        packed += real
        return cls(points, packed)

    @property
    def real(self) -> np.ndarray:
        """`[point, replicate]`, boolean: the candidate is an eosinophil."""
        return self._decoded(_BYTES & 1).view(bool)

    @property
    def in_region(self) -> np.ndarray:
        """`[point, replicate]`, boolean: the point is in the tissue where the peak is searched."""
        return self._decoded(_BYTES >> 1 & 1).view(bool)

    @property
    def missed(self) -> np.ndarray:
        """`[point, replicate]`, uint8: cells near the point that no candidate stands for."""
        return self._decoded(_BYTES >> 2)

    @property
    def in_any_tissue(self) -> np.ndarray:
        """`[point, replicate]`, uint8: all cells."""
        return self._decoded(_CELLS)

    @property
    def counted(self) -> np.ndarray:
        """`[point, replicate]`, uint8: the cells in the region."""
        return self._decoded(_CELLS * (_BYTES >> 1 & 1))

    def _decoded(self, table: np.ndarray) -> np.ndarray:
        return cv2.LUT(self.packed, table) if self.packed.size else self.packed


@dataclass(frozen=True)
class Peaks:
    """The fullest field of each replicate.

    Attributes:
        totals: `[replicate]`: its cells.
        centres: `[replicate, 2]`: x and y, in µm.
    """

    totals: np.ndarray
    centres: np.ndarray


@dataclass(frozen=True)
class ChosenFields:
    """Each replicate's fields for a criterion, the fullest first.

    Attributes:
        totals: `[replicate, field]`: its cells. 0 where there is no room for another field.
        centres: `[replicate, field, 2]`: x and y, in µm; or NaN there.
    """

    totals: np.ndarray
    centres: np.ndarray


def deflated(packed: np.ndarray) -> bytes:
    """As zlib's format. Most rows are long runs, so it pays to look for nothing else."""
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return compressor.compress(packed.tobytes()) + compressor.flush()
