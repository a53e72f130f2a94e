"""From the candidates' scores to the probability that each is an eosinophil."""

from collections.abc import Iterator

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.inference.logistic import expit, logit, normal_quantiles
from eosin_tf.model.calibration import Calibration

# Gauss-Hermite points for the mean over a standard normal offset.
OFFSETS, _weights = np.polynomial.hermite_e.hermegauss(9)
OFFSET_WEIGHTS = _weights / _weights.sum()
_CROWDING_DOUBT = 0.5  # The standard deviation of a crowd's effect, as a share of that effect.


def calibrated_logits(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate, draw]`.

    Dropout alone does not know what the model has never seen. So the draws also disagree about
    how much a crowd of look-alikes means, and by the novelty of the tissue. Each draw leans the
    same way for all candidates, so that this doubt reaches the interval of their count.
    """
    own = calibration.slope * logit(candidates.score_draws)
    proposal = calibration.proposal_weight * logit(candidates.scores)
    crowd = calibration.crowding_weight * candidates.crowding
    shift = calibration.intercept + proposal + crowd
    spread = np.hypot(_CROWDING_DOUBT * crowd, candidates.novelty)
    leanings = normal_quantiles(own.shape[1])
    return np.asarray(own + shift[:, None] + spread[:, None] * leanings)


def epistemic_uncertainty(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate]`, in nats: the entropy of the mean draw, less the draws' mean entropy."""
    chances = expit(calibrated_logits(calibration, candidates))
    return np.asarray(np.maximum(entropy(chances.mean(1)) - entropy(chances).mean(1), 0))


def entropy(probability: np.ndarray) -> np.ndarray:
    """Of a yes or no, in nats."""
    kept = np.clip(probability, 1e-7, 1 - 1e-7)
    return np.asarray(-kept * np.log(kept) - (1 - kept) * np.log(1 - kept))


def chances_by_offset(calibration: Calibration, candidates: Candidates) -> Iterator[np.ndarray]:
    """`[candidate, draw]`: the probability under each of `OFFSETS` in turn."""
    logits = calibrated_logits(calibration, candidates)
    for offset in OFFSETS:
        yield expit(logits + calibration.offset_spread * offset)


def cell_probabilities(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate]`: the mean over draws and offsets."""
    by_offset = [chance.mean(1) for chance in chances_by_offset(calibration, candidates)]
    return np.asarray(OFFSET_WEIGHTS @ by_offset)
