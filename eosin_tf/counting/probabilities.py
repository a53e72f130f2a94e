"""From the candidates' scores to the probability that each is an eosinophil."""

from collections.abc import Iterator

import numpy as np

from eosin_tf.detection.candidates import Candidates
from eosin_tf.inference.logistic import entropy, expit, logit, normal_quantiles
from eosin_tf.model.calibration import Calibration

# Gauss-Hermite points for the mean over a standard normal offset.
OFFSETS, _weights = np.polynomial.hermite_e.hermegauss(9)
OFFSET_WEIGHTS = _weights / _weights.sum()
# The standard deviation of a crowd's discount, as a share of it. A tenth of the draws then have
# none, so that a 90% interval holds the count if the crowd is one of eosinophils.
_CROWDING_DOUBT = 0.7


def crowd_logits(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate]`: what the crowding around it adds to its logit."""
    return calibration.crowding_weight * candidates.crowding


def central_logits(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate, draw]`, which differ by dropout alone: those of an image's median replicate."""
    own = calibration.slope * logit(candidates.score_draws)
    proposal = calibration.proposal_weight * logit(candidates.scores)
    crowd = crowd_logits(calibration, candidates)
    return own + (calibration.intercept + proposal + crowd)[:, None]


def calibrated_logits(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate, draw]`, before any lab's calibration.

    Dropout alone does not know what the model has never seen. So the draws also disagree about
    how much a crowd of look-alikes means, and by the novelty of the tissue. Each draw leans the
    same way for all candidates, so that this doubt reaches the interval of their count.
    """
    central = central_logits(calibration, candidates)
    discount, novelty = -crowd_logits(calibration, candidates)[:, None], candidates.novelty[:, None]
    leanings = normal_quantiles(central.shape[1])
    doubt = np.hypot(_CROWDING_DOUBT * discount, novelty) * leanings
    return central + np.minimum(doubt, discount + novelty * abs(leanings))


def _typical_logits(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """The same under the lab's mean curve, if there is one."""
    logits, lab = calibrated_logits(calibration, candidates), calibration.lab
    return logits if lab is None else np.mean(lab.slopes) * logits + np.mean(lab.offsets)


def epistemic_uncertainty(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate]`, in nats: the entropy of the mean draw, less the draws' mean entropy."""
    chances = expit(_typical_logits(calibration, candidates))
    return np.maximum(entropy(chances.mean(1)) - entropy(chances).mean(1), 0)


def chances_by_offset(calibration: Calibration, candidates: Candidates) -> Iterator[np.ndarray]:
    """`[candidate, draw]`: the probability under each of `OFFSETS` in turn."""
    logits, spread = _typical_logits(calibration, candidates), calibration.offset_spread
    if calibration.lab:
        spread = float(np.hypot(spread, np.std(calibration.lab.offsets)))
    for offset in OFFSETS:
        yield expit(logits + spread * offset)


def cell_probabilities(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """`[candidate]`: the mean over draws and offsets."""
    by_offset = [chance.mean(1) for chance in chances_by_offset(calibration, candidates)]
    return (np.stack(by_offset, axis=1) * OFFSET_WEIGHTS).sum(1)
