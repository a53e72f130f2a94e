"""The candidate cells of a result."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import fill


@dataclass(frozen=True, slots=True)
class Cell:
    """One candidate, in the input's pixels.

    Attributes:
        id: A UUID. The same image, model and settings give the same ids.
        probability: That it is an eosinophil.
        detected: Whether that is high enough for it to be outlined as one.
        score_spread: The standard deviation of its score over the Monte Carlo draws.
        p_epithelium: That it lies in squamous epithelium; None if the model cannot tell.
        epistemic: How far the draws disagree about it, in nats, from 0 to 0.69. It is high where
            the model is ignorant. None in results of format 2 and earlier.
        outline: `[corner, 2]`: a closed ring of x and y.
    """

    id: str
    x: float
    y: float
    probability: float
    detected: bool
    area_um2: float
    score_spread: float
    outline: np.ndarray = field(repr=False, compare=False)
    p_epithelium: float | None = None
    epistemic: float | None = None


@dataclass(frozen=True)
class RawScores:
    """What a lab's calibration starts from. No such calibration changes it.

    Attributes:
        logits: `[cell]`: the mean over the draws.
        spreads: `[cell]`: their standard deviation, from dropout alone.
        crowds: `[cell]`: the part of its logit that comes from the crowding around it.
        look: The image's stain and focus. Empty if nothing is stained.
    """

    logits: np.ndarray
    spreads: np.ndarray
    crowds: np.ndarray
    look: list[float]


def detected_mask(cells: list[Cell], box: Box) -> np.ndarray:
    """`[rows, columns]`, boolean: the detected cells in a box of the input's pixels."""
    outlines = [shapely.Polygon(cell.outline) for cell in cells if cell.detected]
    return fill(outlines, box)
