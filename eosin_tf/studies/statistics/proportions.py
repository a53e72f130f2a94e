"""Shares of patients or slides, and the difference between two arms' shares."""

import numpy as np
from scipy import optimize, stats

from eosin_tf.studies.statistics.intervals import (
    TAIL,
    Comparison,
    Interval,
    Strata,
    Z,
    comparable,
    effective_size,
)

_EDGE = 1e-6  # A difference of 1, or the observed one, may have no variance.


def proportion(outcomes: np.ndarray, patients: np.ndarray | None = None) -> Interval:
    """The share that is true, with the exact interval of Clopper and Pearson.

    Args:
        outcomes: Boolean.
        patients: Whose each outcome is, where a patient may have several.
    """
    if not outcomes.size:
        return Interval()
    share = float(outcomes.mean())
    size = len(outcomes) if patients is None else effective_size(outcomes, patients)
    true, false = share * size, (1 - share) * size
    low = stats.beta.ppf(TAIL, true, false + 1) if true else 0
    high = stats.beta.isf(TAIL, true + 1, false) if false else 1
    return Interval(share, float(low), float(high))


def difference_in_shares(strata: Strata) -> np.ndarray:
    """The Mantel-Haenszel estimate, along the last axis of the outcomes."""
    differences = [arm.mean(-1) - control.mean(-1) for arm, control in strata]
    return np.asarray(np.average(differences, axis=0, weights=_weights(strata)))


def compare_shares(strata: Strata) -> Comparison:
    """The difference, with the score interval of Miettinen and Nurminen (1985).

    The test is Fisher's exact one, or Cochran-Mantel-Haenszel's where several strata are given.

    Args:
        strata: Of boolean outcomes.
    """
    is_stratified = len(strata) > 1
    strata = comparable(strata)
    if not strata:
        return Comparison()
    tables = np.array([[(sum(arm), sum(~arm)) for arm in stratum] for stratum in strata])
    weights, difference = _weights(strata), float(difference_in_shares(strata))

    def rejection(supposed: float) -> float:
        """Above 0 where the score test rejects this difference."""
        variances = [_variance_under(supposed, table) for table in tables]
        return abs(difference - supposed) - Z * np.sqrt(weights**2 @ variances)

    def bound(side: int) -> float:
        if difference * side > 1 - _EDGE:
            return side
        return optimize.brentq(rejection, difference + side * _EDGE, side * (1 - _EDGE), xtol=1e-6)

    p_value = _mantel_haenszel(tables) if is_stratified else stats.fisher_exact(tables[0]).pvalue
    return Comparison(Interval(difference, bound(-1), bound(1)), float(p_value))


def _weights(strata: Strata) -> np.ndarray:
    weights = np.array([1 / (1 / arm.shape[-1] + 1 / control.shape[-1]) for arm, control in strata])
    return weights / weights.sum()


def _mantel_haenszel(tables: np.ndarray) -> float:
    from statsmodels.stats.contingency_tables import StratifiedTable

    has_both_outcomes = tables.sum(1).all(1)
    if not has_both_outcomes.any():
        return 1.0
    return StratifiedTable(list(tables)).test_null_odds().pvalue


def _variance_under(difference: float, table: np.ndarray) -> float:
    """Of one stratum's difference, at the likeliest shares that differ by this much.

    The control's share is the middle root of a cubic. statsmodels has this too, but with a count in
    place of a size in the linear term, so its intervals miss the published ones.
    """
    responders, control_responders = table[:, 0].sum(), table[1, 0]
    arm_size, control_size = table.sum(1)
    size = arm_size + control_size
    cubic = [
        size,
        (size + control_size) * difference - size - responders,
        (control_size * difference - size - 2 * control_responders) * difference + responders,
        control_responders * difference * (1 - difference),
    ]
    control_share = np.sort(np.roots(cubic).real)[1]
    shares = np.clip([control_share + difference, control_share], 0, 1)
    return float(np.sum(shares * (1 - shares) / (arm_size, control_size)) * size / (size - 1))
