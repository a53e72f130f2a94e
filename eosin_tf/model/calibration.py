"""What turns a candidate's scores into a probability, and probabilities into counts."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class LabSlide:
    """One of the images that a lab has calibrated on.

    Attributes:
        look: Its stain and focus, from `detection.familiarity.look_of`. Empty if it had none.
        verdicts: x and y of each candidate that was read, and whether it is an eosinophil.
    """

    input_hash: str
    look: list[float]
    verdicts: list[tuple[int, int, bool]]


@dataclass(frozen=True)
class LabCalibration:
    """What a lab's verdicts say. Its lists of numbers are draws from the posterior.

    Attributes:
        base_hash: Of the model without it.
        slopes: `[replicate]`: on the logit that that model gives a candidate.
        offsets: `[replicate]`: added to it.
        missed_per_cell: `[replicate]`: as in `Calibration`.
        slide_spread: The standard deviation of a further offset between the lab's slides.
        crowd_share: How much of the discount for crowds of look-alikes holds in them.
    """

    base_hash: str
    slopes: list[float]
    offsets: list[float]
    missed_per_cell: list[float]
    slide_spread: float
    slides: list[LabSlide]
    crowd_share: float = 1.0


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
        lab_spread: The part of `offset_spread` that is between labs. They add as squares.
        lab: From `calibrate`. It applies on top of the rest.
    """

    slope: float = 1.0
    intercept: float = 0.0
    offset_spread: float = 0.7
    detection: float = 0.5
    missed_per_cell: float = 0.1
    missed_per_image: float = 0.1
    proposal_weight: float = 0.0
    crowding_weight: float = 0.0
    lab_spread: float = 0.0
    lab: LabCalibration | None = None

    @property
    def patient_spread(self) -> float:
        """The part of `offset_spread` that is left within one lab."""
        return math.sqrt(max(self.offset_spread**2 - self.lab_spread**2, 0))
