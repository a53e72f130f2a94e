"""The candidate cells of a result."""

from dataclasses import dataclass, field

import numpy as np

from eosin_tf.counting.image_count import ImageCount
from eosin_tf.storage import stable_id


@dataclass(frozen=True, slots=True)
class Cell:
    """One candidate, in the input's pixels.

    Attributes:
        id: A UUID. The same image, model and settings give the same ids.
        probability: That it is an eosinophil.
        detected: Whether that is high enough for it to be outlined as one.
        score_spread: The standard deviation of its score over the Monte Carlo draws.
        p_epithelium: That it lies in squamous epithelium; None if the model cannot tell.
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


def list_cells(counted_image: ImageCount, result_id: str) -> list[Cell]:
    """In the order of the replicates' points."""
    candidates, view = counted_image.candidates, counted_image.scan.view
    centres = (candidates.centres * view.scale).round(2).tolist()
    probabilities = counted_image.probability.astype(float).round(4).tolist()
    areas = (candidates.areas * view.mpp**2).round(1).tolist()
    spreads = candidates.score_draws.std(1, dtype=float).round(4).tolist()
    outlines = (candidates.outlines * view.scale).clip(0, view.source.bounds.size).round(2)
    in_epithelium = [None] * len(candidates)
    if counted_image.epithelium:
        in_epithelium = (
            counted_image.epithelium.probability(candidates.centres).astype(float).round(4).tolist()
        )
    return [
        Cell(
            id=stable_id(result_id, "cell", row),
            x=x,
            y=y,
            probability=probabilities[row],
            detected=bool(counted_image.detected[row]),
            area_um2=areas[row],
            score_spread=spreads[row],
            outline=outlines[row],
            p_epithelium=in_epithelium[row],
        )
        for row, (x, y) in enumerate(centres)
    ]
