"""Replicated counts as figures: a median, an interval and the probability of each endpoint."""

import numpy as np

from eosin_tf.clinical import COMPLETE_REMISSION, DEEP_REMISSION, DIAGNOSTIC
from eosin_tf.result.counts import Estimate, PeakEstimate

_PERCENTS = np.array([5, 50, 95])


def percentiles(values: np.ndarray) -> np.ndarray:
    """The 5th, 50th and 95th over the replicates. Each is a value that occurred."""
    ranks = np.ceil(_PERCENTS * values.shape[0] / 100).astype(int)
    # A study needs thousands, and np.quantile is slow to start.
    return np.take(np.sort(values), ranks - 1, axis=0)


def estimate(totals: np.ndarray) -> Estimate:
    """From one whole number for each replicate."""
    low, median, high = percentiles(totals)
    return Estimate(count=int(median), interval=(int(low), int(high)))


def chance(outcomes: np.ndarray) -> float:
    """The share of replicates, with half of one added each way: they cannot show 0 or 1."""
    return round((int(np.count_nonzero(outcomes)) + 0.5) / (len(outcomes) + 1), 4)


def estimate_peak(totals: np.ndarray) -> PeakEstimate:
    """The estimate, with the probability of each endpoint.

    Args:
        totals: `[replicate]`: the cells in its fullest field.
    """
    return PeakEstimate(
        **vars(estimate(totals)),
        p_at_least_15=chance(totals >= DIAGNOSTIC),
        p_at_most_6=chance(totals <= DEEP_REMISSION),
        p_at_most_1=chance(totals <= COMPLETE_REMISSION),
    )
