"""What every statistic returns, and how it allows for several slides of one patient."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
Z = float(stats.norm.isf(TAIL))
_MOST_JACKKNIFE_GROUPS = 100  # More patients are left out several at a time.

# For each stratum, the values of an arm's patients and those of the control's.
Strata = Sequence[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval. Whatever the data leave undefined is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def has_bounds(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def mapped(self, rising: Callable[[float], float]) -> "Interval":
        return Interval(*(float(rising(number)) for number in (self.value, self.low, self.high)))

    def spanning(self, other: "Interval") -> "Interval":
        """Widened to hold the other too, where both have bounds."""
        if not (self.has_bounds and other.has_bounds):
            return self
        return Interval(self.value, min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True)
class Comparison:
    """An arm less the control, with a two-sided test."""

    difference: Interval = Interval()
    p_value: float = math.nan


def comparable(strata: Strata) -> Strata:
    """A stratum says nothing about a difference unless it has patients of both arms."""
    return [(arm, control) for arm, control in strata if arm.size and control.size]


def effective_size(values: np.ndarray, patients: np.ndarray) -> float:
    """How many independent slides the mean of these is worth.

    It is their number over the design effect (Korn and Graubard 1998). It is never less than if a
    patient's slides always agreed, and is just that where the values do not vary.

    Args:
        values: `[slide]`.
        patients: `[slide]`: a number from 0 for each patient.
    """
    slides, sizes = len(values), np.bincount(patients)
    people = np.count_nonzero(sizes)
    least = slides**2 / np.sum(sizes**2)
    deviations = values - values.mean()
    if people < 2 or np.allclose(deviations, 0):
        return float(least)
    between_patients = np.sum(np.bincount(patients, deviations) ** 2) * people / (people - 1)
    between_slides = np.sum(deviations**2) * slides / (slides - 1)
    design_effect = max(between_patients / between_slides, 1)
    few_patients = (stats.t.isf(TAIL, people - 1) / stats.t.isf(TAIL, slides - 1)) ** 2
    return float(max(slides / (design_effect * few_patients), least))


def jackknife(
    statistic: Callable[[np.ndarray], float], values: np.ndarray, patients: np.ndarray
) -> Interval:
    """Tukey's interval, from leaving out each patient in turn.

    Args:
        statistic: Of some rows of `values`.
        values: A row for each slide.
        patients: `[slide]`: a number from 0 for each patient.
    """
    groups = patients % _MOST_JACKKNIFE_GROUPS
    left_out = np.array([statistic(values[groups != group]) for group in np.unique(groups)])
    squares = (left_out - left_out.mean()) ** 2
    # Satterthwaite's degrees of freedom are fewer where a few patients make most of the variance.
    with np.errstate(all="ignore"):
        freedom = np.fmin(2 * squares.sum() ** 2 / np.sum(squares**2), len(squares) - 1)
    margin = stats.t.isf(TAIL, freedom) * np.sqrt((len(squares) - 1) * squares.mean())
    value = statistic(values)
    return Interval(value, value - margin, value + margin)
