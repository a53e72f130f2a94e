"""From the candidates' scores to the probability that each is an eosinophil."""

from collections.abc import Iterator

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.inference.logistic import expit, logit
from eosin_tf.model.calibration import Calibration

# Gauss-Hermite points for the mean over a standard normal offset.
OFFSETS, _weights = np.polynomial.hermite_e.hermegauss(9)
OFFSET_WEIGHTS = _weights / _weights.sum()


def calibrated_logits(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate, draw]`."""
    shift = calibration.intercept + calibration.proposal_weight * logit(candidates.scores)
    shift = shift + calibration.solitude_weight * candidates.solitude
    return np.asarray(calibration.slope * logit(candidates.score_draws) + shift[:, None])


def chances_by_offset(calibration: Calibration, candidates: Candidates) -> Iterator[np.ndarray]:
    """`[candidate, draw]`: the probability under each of `OFFSETS` in turn."""
    logits = calibrated_logits(calibration, candidates)
    for offset in OFFSETS:
        yield expit(logits + calibration.offset_spread * offset)


def cell_probabilities(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate]`: the mean over draws and offsets."""
    by_offset = [chance.mean(1) for chance in chances_by_offset(calibration, candidates)]
    return np.asarray(OFFSET_WEIGHTS @ by_offset)
