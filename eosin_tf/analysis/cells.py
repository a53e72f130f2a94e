"""The candidate cells of a result."""

import uuid
from dataclasses import dataclass, field

from eosin_tf.counting.census import Census


@dataclass(frozen=True, slots=True)
class Cell:
    """One candidate, in the input's pixels.

    Attributes:
        id: A UUID. The same image, model and settings give the same ids.
        probability: That it is an eosinophil.
        detected: Whether that is high enough for it to be outlined as one.
        score_spread: The standard deviation of its score over the Monte Carlo draws.
        outline: A closed ring of x and y.
    """

    id: str
    x: float
    y: float
    probability: float
    detected: bool
    area_um2: float
    score_spread: float
    outline: list[list[float]] = field(repr=False)


def stable_id(result_id: str, kind: str, number: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{result_id} {kind} {number}"))


def list_cells(census: Census, result_id: str) -> list[Cell]:
    """In the order of the replicates' points."""
    candidates, view = census.candidates, census.scan.view
    centres = (candidates.centres * view.scale).round(2).tolist()
    probabilities = census.probability.astype(float).round(4).tolist()
    areas = (candidates.areas * view.mpp**2).round(1).tolist()
    spreads = candidates.score_draws.std(1, dtype=float).round(4).tolist()
    corner = view.source.bounds.size
    return [
        Cell(
            id=stable_id(result_id, "cell", row),
            x=x,
            y=y,
            probability=probabilities[row],
            detected=bool(census.detected[row]),
            area_um2=areas[row],
            score_spread=spreads[row],
            outline=(candidates.outlines[row] * view.scale).clip(0, corner).round(2).tolist(),
        )
        for row, (x, y) in enumerate(centres)
    ]
