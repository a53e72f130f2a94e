"""How well two counts of the same slides agree.

`patients` is `[slide]` throughout: a number from 0 for each patient. Where an interval assumes
normal errors, it is widened to hold the jackknife's, which does not.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from eosin_tf.studies.statistics.intervals import TAIL, Interval, Z, effective_size, jackknife
from eosin_tf.studies.statistics.proportions import proportion

_FEWEST_PATIENTS = 3  # For an interval: the jackknife needs two to be left.


@dataclass(frozen=True)
class Limits:
    """Bland and Altman's mean difference, and the limits that hold 95% of differences."""

    bias: Interval = Interval()
    lower: Interval = Interval()
    upper: Interval = Interval()


def _mean_squares(ratings: np.ndarray) -> tuple[float, float, float]:
    """Between subjects, between raters, and of the error."""
    subjects, raters = ratings.shape
    centred = ratings - ratings.mean()
    by_subject, by_rater = centred.mean(1, keepdims=True), centred.mean(0, keepdims=True)
    return (
        raters * (by_subject**2).sum() / (subjects - 1),
        subjects * (by_rater**2).sum() / (raters - 1),
        ((centred - by_subject - by_rater) ** 2).sum() / ((subjects - 1) * (raters - 1)),
    )


def _icc_of(squares: tuple[float, float, float], subjects: int, raters: int) -> float:
    between_subjects, between_raters, error = squares
    total = between_subjects + (raters - 1) * error + raters * (between_raters - error) / subjects
    return float((between_subjects - error) / total) if total > 0 else math.nan


def icc(ratings: np.ndarray) -> float:
    """Two-way, absolute agreement, single measure: Shrout and Fleiss's ICC(2, 1).

    Args:
        ratings: `[subject, rater]`.
    """
    return _icc_of(_mean_squares(ratings), *ratings.shape) if len(ratings) > 1 else math.nan


def icc_by_f(ratings: np.ndarray) -> Interval:
    """With Shrout and Fleiss's interval for independent subjects. No error gives no interval."""
    subjects, raters = ratings.shape
    value = icc(ratings)
    between_subjects, between_raters, error = _mean_squares(ratings)
    if not -1 < value < 1 or np.isclose(error, 0):
        return Interval(value)
    of_raters = raters * value / (subjects * (1 - value))
    rater_part = of_raters * between_raters
    error_part = (1 + of_raters * (subjects - 1)) * error
    freedom = (raters - 1) * (rater_part + error_part) ** 2  # Satterthwaite's.
    freedom /= rater_part**2 + error_part**2 / (subjects - 1)
    low, high = (
        _icc_of((between_subjects / ratio, between_raters, error), subjects, raters)
        for ratio in stats.f.isf([TAIL, 1 - TAIL], subjects - 1, freedom)
    )
    return Interval(value, max(low, -1), high)


def icc_interval(ratings: np.ndarray, patients: np.ndarray) -> Interval:
    """The ICC of `[slide, rater]`, with an interval over patients."""
    if len(np.unique(patients)) < _FEWEST_PATIENTS:
        return Interval(icc(ratings))
    with np.errstate(all="ignore"):
        on_fishers_scale = jackknife(lambda rows: np.arctanh(icc(rows)), ratings, patients)
        return icc_by_f(ratings).spanning(on_fishers_scale.mapped(np.tanh))


def limits_by_t(differences: np.ndarray, size: float) -> Limits:
    """With exact intervals for `size` independent, normal differences (Carkeet 2015)."""
    bias, spread = differences.mean(), differences.std(ddof=1)
    error = spread / np.sqrt(size)
    margin = error * stats.t.isf(TAIL, size - 1)
    near, far = error * stats.nct.ppf([TAIL, 1 - TAIL], size - 1, Z * np.sqrt(size))
    return Limits(
        Interval(bias, bias - margin, bias + margin),
        Interval(bias - Z * spread, bias - far, bias - near),
        Interval(bias + Z * spread, bias + near, bias + far),
    )


def limits_of_agreement(differences: np.ndarray, patients: np.ndarray) -> Limits:
    """With intervals over patients. Differences that do not vary give none."""
    if len(differences) < 2:
        return Limits(Interval(*differences))

    def line(spreads: float, rows: np.ndarray) -> float:
        return float(rows.mean() + spreads * rows.std(ddof=1))

    if len(np.unique(patients)) < _FEWEST_PATIENTS or np.allclose(differences, differences[0]):
        return Limits(*(Interval(line(spreads, differences)) for spreads in (0, -Z, Z)))
    exact = limits_by_t(differences, effective_size(differences, patients))
    return Limits(
        exact.bias.spanning(jackknife(lambda rows: line(0, rows), differences, patients)),
        exact.lower.spanning(jackknife(lambda rows: line(-Z, rows), differences, patients)),
        exact.upper.spanning(jackknife(lambda rows: line(Z, rows), differences, patients)),
    )


def kappa(first: np.ndarray, second: np.ndarray, patients: np.ndarray) -> Interval:
    """Cohen's, of two boolean arrays.

    It is 1 less the share that disagree over the share that chance would give. The interval is the
    exact one of the first share, so it stays wide where a few slides all agree.
    """
    if len(np.unique([first, second])) < 2:
        return Interval()
    by_chance = first.mean() * (1 - second.mean()) + second.mean() * (1 - first.mean())
    disagreeing = proportion(first != second, patients)
    shares = disagreeing.value, disagreeing.high, disagreeing.low
    return Interval(*(max(1 - share / by_chance, -1) for share in shares))
