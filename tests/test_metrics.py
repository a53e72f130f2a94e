import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics as reference

from eosin_tf.metrics import pixels, scores
from eosin_tf.metrics.matching import match

RANDOM = np.random.default_rng(0)
PROBABILITY = RANDOM.permutation(np.arange(1, 1000))[:400] / 1000
OUTCOME = RANDOM.random(400) < PROBABILITY


@given(st.integers(0, 10**6), st.integers(0, 25), st.integers(0, 25))
def test_matching_is_one_to_one_and_maximal_at_every_threshold(seed, found, labelled):
    found, labelled = np.split(
        np.random.default_rng(seed).uniform(0, 5, (found + labelled, 2)), [found]
    )
    partner = match(found, labelled, 1.0)
    matched = np.flatnonzero(partner >= 0)
    near = cdist(found, labelled) <= 1
    assert len(set(partner[matched])) == len(matched)
    assert near[matched, partner[matched]].all()
    for kept in range(len(found) + 1):
        assert (partner[:kept] >= 0).sum() == near[linear_sum_assignment(near[:kept], True)].sum()


COUNTS = pixels.histogram(PROBABILITY, OUTCOME, np.ones(400, bool))
MASK, TIED = PROBABILITY > 0.5, PROBABILITY.round(1)
CONFUSION = pixels.Confusion.of(OUTCOME, MASK)


@pytest.mark.parametrize(
    ("ours", "theirs", "predicted"),
    [
        (scores.auroc(TIED, OUTCOME), reference.roc_auc_score, TIED),
        (scores.binned_auroc(*COUNTS), reference.roc_auc_score, PROBABILITY),
        (
            scores.average_precision(PROBABILITY, OUTCOME, OUTCOME.sum()),
            reference.average_precision_score,
            PROBABILITY,
        ),
        (pixels.mean_log_loss(COUNTS), reference.log_loss, PROBABILITY),
        (pixels.brier_score(COUNTS), reference.brier_score_loss, PROBABILITY),
        (CONFUSION.dice, reference.f1_score, MASK),
        (CONFUSION.iou, reference.jaccard_score, MASK),
        (CONFUSION.accuracy, reference.accuracy_score, MASK),
    ],
)
def test_scores_agree_with_scikit_learn(ours, theirs, predicted):
    assert ours == pytest.approx(theirs(OUTCOME, predicted))


@pytest.mark.parametrize(
    ("result", "by_hand"),
    [
        (
            scores.calibration_error(
                scores.reliability(np.array([0.1, 0.3, 0.7, 0.9]), np.array([0, 1, 1, 1]), 2)
            ),
            0.25,
        ),
        (scores.interval_score(np.array(2), np.array(6), np.array([4, 0, 7])), [4, 44, 24]),
        (scores.concordance(np.array([0, 2]), np.array([1, 3])), 2 / 3),
        (scores.risk_coverage(np.array([3, 1, 2, 4]), np.array([1, 0, 0, 1])), [0, 0, 1 / 3, 0.5]),
        (scores.auroc(PROBABILITY, np.ones(400, bool)), np.nan),
    ],
)
def test_cases_worked_by_hand(result, by_hand):
    assert result == pytest.approx(by_hand, nan_ok=True)
