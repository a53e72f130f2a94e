"""What turns a candidate's scores into a probability, and probabilities into counts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """Fitted on validation images.

    Attributes:
        slope: On the logit of a draw's score.
        intercept: Added to it.
        offset_spread: The standard deviation of a further offset, shared by a whole image. It
            stands for the differences between patients and between labs.
        detection: The probability from which a candidate is outlined as a cell.
        missed_per_cell: Cells that are no candidate, for each that is.
        missed_per_image: The same, in an image without candidates.
        proposal_weight: On the logit of the UNet's own score, where a second look gives the draws.
        crowding_weight: On the crowding of look-alikes around the candidate, likewise. It is never
            above 0.
    """

    slope: float = 1.0
    intercept: float = 0.0
    offset_spread: float = 0.7
    detection: float = 0.5
    missed_per_cell: float = 0.1
    missed_per_image: float = 0.1
    proposal_weight: float = 0.0
    crowding_weight: float = 0.0
