"""Pixels with what is known about them: the form in which training and evaluation see labels."""

from dataclasses import dataclass, replace

import numpy as np

from eosin_tf.rows import Rows

# In a label image, 0 is background, each cell has a number from 1, and:
UNKNOWN = -1  # Nobody has said anything about this pixel.
UNOUTLINED = -2  # It is near a marked point: the centres here are known, but not the outlines.
# In a label image of tissue, beside `UNKNOWN`.
OTHER_TISSUE, EPITHELIUM = 0, 1


@dataclass(frozen=True)
class Marks(Rows):
    """Objects that someone has judged, as parallel arrays.

    Attributes:
        centres: `[mark, 2]`: x and y.
        weights: What each adds to the labelled count: 1, 0.5 if it is doubtful, or 0.
        targets: The probability to teach: the weight, or a finer one from a score.
    """

    centres: np.ndarray
    weights: np.ndarray
    targets: np.ndarray

    @classmethod
    def ungraded(cls, centres: np.ndarray, weights: np.ndarray) -> "Marks":
        return cls(centres, weights, weights)

    @classmethod
    def certain(cls, centres: np.ndarray) -> "Marks":
        return cls.ungraded(centres, np.ones(len(centres)))

    def at(self, centres: np.ndarray) -> "Marks":
        return replace(self, centres=centres)

    @property
    def cells(self) -> np.ndarray:
        """The centres of the certain eosinophils."""
        return np.asarray(self.centres[self.weights == 1])


@dataclass(frozen=True)
class Patch:
    """A piece of an image at (nearly) the pixel size that a network works at.

    For the tissue network, a mark's weight of 1 means squamous epithelium, and 0 anything else.

    Attributes:
        image: `[rows, columns, 3]`, uint8.
        labels: `[rows, columns]`, int32.
    """

    image: np.ndarray
    labels: np.ndarray
    marks: Marks
    mpp: float


def cell_centres(labels: np.ndarray) -> np.ndarray:
    """x and y of each labelled cell, in order of their numbers; a pixel's centre is at 0.5."""
    rows, columns = np.nonzero(labels > 0)
    _, cell, areas = np.unique(labels[rows, columns], return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(cell, columns), np.bincount(cell, rows)])
    return np.asarray(sums / areas[:, None] + 0.5)
