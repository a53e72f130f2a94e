"""What turns a candidate's scores into a probability, and probabilities into counts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.predictive.logistic import expit, logit

# Gauss-Hermite points for the mean over a standard normal offset.
OFFSETS, _weights = np.polynomial.hermite_e.hermegauss(9)
OFFSET_WEIGHTS = _weights / _weights.sum()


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
        solitude_weight: On the candidate's solitude, likewise.
    """

    slope: float = 1.0
    intercept: float = 0.0
    offset_spread: float = 0.7
    detection: float = 0.5
    missed_per_cell: float = 0.1
    missed_per_image: float = 0.1
    proposal_weight: float = 0.0
    solitude_weight: float = 0.0

    def logits(self, candidates: Candidates) -> np.ndarray:
        """`[candidate, draw]`."""
        shift = self.intercept + self.proposal_weight * logit(candidates.scores)
        shift = shift + self.solitude_weight * candidates.solitude
        return np.asarray(self.slope * logit(candidates.score_draws) + shift[:, None])

    def chances(self, candidates: Candidates) -> Iterator[np.ndarray]:
        """`[candidate, draw]`: the probability under each of `OFFSETS` in turn."""
        logits = self.logits(candidates)
        return (expit(logits + self.offset_spread * offset) for offset in OFFSETS)

    def probabilities(self, candidates: Candidates) -> np.ndarray:
        """`[candidate]`: the mean over draws and offsets."""
        return np.asarray(OFFSET_WEIGHTS @ [chance.mean(1) for chance in self.chances(candidates)])
