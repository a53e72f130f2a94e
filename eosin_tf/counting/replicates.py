"""Plausible truths: how many cells stand at each point, in each replicate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

REPLICATES = 1000
MOST_MISSED = 63  # At one point: what six bits hold.


@dataclass(frozen=True)
class Replicates:
    """The candidates come first among the points, then the places where cells may hide.

    Attributes:
        points: `[point, 2]`: x and y, in µm.
        real: `[point, replicate]`, boolean: the candidate is an eosinophil.
        missed: `[point, replicate]`, uint8: cells near the point that no candidate stands for.
        in_region: `[point, replicate]`, boolean: the point is in the tissue where the peak is
            searched.
    """

    points: np.ndarray
    real: np.ndarray
    missed: np.ndarray
    in_region: np.ndarray

    @cached_property
    def in_any_tissue(self) -> np.ndarray:
        """`[point, replicate]`, uint8: all cells."""
        return np.asarray(self.real + self.missed)

    @cached_property
    def counted(self) -> np.ndarray:
        """`[point, replicate]`, uint8: the cells in the region."""
        return np.asarray(self.in_any_tissue * self.in_region)

    def packed(self) -> np.ndarray:
        """One byte a point and replicate: `real` in bit 0, `in_region` in bit 1, then `missed`."""
        packed = self.missed * np.uint8(2)  # NumPy multiplies bytes far faster than it shifts them.
        packed += self.in_region
        packed *= 2
        packed += self.real
        return packed

    @classmethod
    def unpack(cls, points: np.ndarray, packed: np.ndarray) -> "Replicates":
        return cls(points, packed & 1 > 0, packed >> 2, packed & 2 > 0)
