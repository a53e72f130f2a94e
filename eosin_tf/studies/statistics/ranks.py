"""Medians and shifts between arms, for values as skewed as a percent change."""

import numpy as np
from scipy import stats

from eosin_tf.studies.statistics.intervals import (
    CONFIDENCE,
    Comparison,
    Interval,
    Strata,
    Z,
    comparable,
)

_PRECISION, _ROUGH_PRECISION = 1e-4, 0.1
_BESIDE = 1e-9  # A median lies midway between the shares of pairs just under and over a half.


def median(values: np.ndarray) -> Interval:
    """With the exact interval between two order statistics, which takes six values or more."""
    if not values.size:
        return Interval()
    low, high = stats.quantile_test(values).confidence_interval(CONFIDENCE)
    return Interval(float(np.median(values)), float(low), float(high))


def shift(strata: Strata) -> float:
    """Hodges and Lehmann's estimate: the median difference over pairs of patients in a stratum."""
    return float(np.mean([_pair_quantile(strata, 0.5 + side * _BESIDE) for side in (-1, 1)]))


def replicated_shift(strata: Strata) -> np.ndarray:
    """`[replicate]`: the same to one decimal, from values of `[replicate, patient]`."""
    return _pair_quantile(strata, 0.5, _ROUGH_PRECISION)


def compare_ranks(strata: Strata) -> Comparison:
    """The shift with its interval, and van Elteren's test, which is Wilcoxon's for one stratum.

    Args:
        strata: Of one value for each patient.
    """
    strata = comparable(strata)
    if not strata:
        return Comparison()
    weights, estimate = _weights(strata), shift(strata)
    variances = [_cautious_variance(arm - estimate, control) for arm, control in strata]
    margin = Z * np.sqrt(weights**2 @ variances)
    if margin >= 0.5:  # Too few patients to rule out any shift.
        return Comparison(Interval(estimate), _van_elteren(strata))
    low, high = (_pair_quantile(strata, 0.5 + side * margin).item() for side in (-1, 1))
    return Comparison(Interval(estimate, low, high), _van_elteren(strata))


def _weights(strata: Strata) -> np.ndarray:
    sizes = np.array([(arm.shape[-1], control.shape[-1]) for arm, control in strata])
    weights = sizes.prod(1) / (sizes.sum(1) + 1)
    return weights / weights.sum()


def _null_variance(arm: np.ndarray, control: np.ndarray) -> float:
    """Of the share of pairs in which the arm's patient is higher, without ties."""
    return (arm.size + control.size + 1) / (12 * arm.size * control.size)


def _cautious_variance(arm: np.ndarray, control: np.ndarray) -> float:
    """Or Brunner and Munzel's where that is larger: a drug also narrows its arm's spread."""
    from statsmodels.stats.nonparametric import rank_compare_2indep

    with np.errstate(all="ignore"):  # It is NaN for one patient.
        observed = rank_compare_2indep(arm, control, use_t=False).var_prob
    return float(np.fmax(observed, _null_variance(arm, control)))


def _van_elteren(strata: Strata) -> float:
    excesses, variances = [], []
    for arm, control in strata:
        higher = stats.mannwhitneyu(arm, control, method="asymptotic").statistic
        ties = stats.tiecorrect(stats.rankdata(np.concatenate([arm, control])))
        excesses.append(higher / (arm.size * control.size) - 0.5)
        variances.append(ties * _null_variance(arm, control))
    weights = _weights(strata)
    spread = np.sqrt(weights**2 @ variances)
    return float(2 * stats.norm.sf(abs(weights @ excesses) / spread)) if spread else 1.0


def _pair_quantile(strata: Strata, share: float, precision: float = _PRECISION) -> np.ndarray:
    """`[replicate]`: the difference that this share of the weighted pairs does not exceed.

    Bisection finds it without listing the pairs, whose number grows with the square of the trial.
    """
    strata = [(np.sort(np.atleast_2d(arm)), np.sort(np.atleast_2d(rest))) for arm, rest in strata]
    weights, replicates = _weights(strata), len(strata[0][0])
    reach = 1 + max(np.ptp(np.hstack(stratum)) for stratum in strata)
    # Set far apart, all replicates are searched as one sorted array.
    apart = 4 * reach * np.arange(replicates)[:, None]
    searched = [((arm + apart).ravel(), control + apart) for arm, control in strata]

    def share_up_to(differences: np.ndarray) -> np.ndarray:
        shares = []
        for arm, control in searched:
            places = np.searchsorted(arm, control + differences[:, None], side="right")
            shares.append(places.mean(1) * replicates / len(arm) - np.arange(replicates))
        return np.asarray(weights @ shares)

    low, high = np.full(replicates, -reach), np.full(replicates, reach)
    while high[0] - low[0] > precision:
        middle = (low + high) / 2
        is_enough = share_up_to(middle) >= share
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return (low + high) / 2
