"""How right a model is in a lab, before and after its calibration. `validation.json` holds this."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from eosin_tf.lab.fitting import Posterior, cell_chances, fit_lab
from eosin_tf.lab.population import Scored
from eosin_tf.lab.readings import Judged, Readings
from eosin_tf.model.calibration import Calibration

_FOLDS = 8
_TAILS, _NORMAL_TAIL = (0.05, 0.95), 1.645
_RELIABILITY_EDGES = (0, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0001)


@dataclass(frozen=True)
class Figure:
    """With its 90% interval."""

    value: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, value: float, low: float, high: float) -> "Figure":
        return cls(round(float(value), 3), (round(float(low), 3), round(float(high), 3)))

    @classmethod
    def of_draws(cls, draws: np.ndarray) -> "Figure":
        return cls.of(np.median(draws), *np.quantile(draws, _TAILS))


@dataclass(frozen=True)
class ReliabilityBin:
    """Candidates of about one probability, and the share of them that are eosinophils."""

    predicted: float
    observed: Figure
    verdicts: int


@dataclass(frozen=True)
class Scores:
    """Estimates for all candidates. A figure is None where no verdict bears on it."""

    precision: Figure | None
    recall: Figure | None
    count_over_truth: Figure | None
    reliability: list[ReliabilityBin]

    @property
    def f1(self) -> float | None:
        if self.precision is None or self.recall is None:
            return None
        both = self.precision.value + self.recall.value
        return 2 * self.precision.value * self.recall.value / both if both else 0.0


@dataclass(frozen=True)
class Opinion:
    """What a model says of a population.

    Attributes:
        chances: `[sampled candidate]`, from a fit that has not seen that candidate's verdict.
        found: The sum of the probabilities of all candidates.
        missed_per_cell: What it adds to that.
    """

    chances: np.ndarray
    found: float
    missed_per_cell: float


def opinion_before(candidates: Scored, readings: Readings, base: Calibration) -> Opinion:
    chances = cell_chances(candidates, 1.0, 0.0, base.offset_spread)
    return Opinion(chances[readings.judged.rows], float(chances.sum()), base.missed_per_cell)


def opinion_after(
    candidates: Scored, readings: Readings, base: Calibration, posterior: Posterior, spread: float
) -> Opinion:
    """By cross-validation. `spread` is that between the lab's slides."""
    rows = readings.judged.rows
    folds = np.random.default_rng(0).permutation(len(rows)) % _FOLDS
    chances = np.empty(len(rows))
    for fold in np.unique(folds):
        fitted = fit_lab(candidates, replace(readings, judged=readings.judged[folds != fold]), base)
        chances[folds == fold] = fitted.chances(candidates[rows[folds == fold]], spread)
    found = float(posterior.chances(candidates, spread).sum())
    return Opinion(chances, found, float(np.median(posterior.missed_per_cell)))


def countable_verdicts(candidates: Scored, readings: Readings, after: Opinion) -> np.ndarray:
    """`[sampled candidate]`: what each adds to the true count.

    Windows put the unexpected cells among faint candidates into the rate of missed ones. A yes
    there must not count them again, so the fitted probability stands in for it.
    """
    judged = readings.judged
    if not readings.windows:
        return judged.verdicts
    return np.where(candidates[judged.rows].is_faint, after.chances, judged.verdicts)


def score(
    opinion: Opinion, judged: Judged, countable: np.ndarray, missed: Figure, detection: float
) -> Scores:
    """Each verdict stands for as many candidates as it was unlikely to be drawn.

    Args:
        opinion: The model's.
        judged: The sampled verdicts.
        countable: From `countable_verdicts`.
        missed: The lab's rate of missed cells.
        detection: The probability from which a candidate is outlined.
    """
    weights, verdicts, chances = 1 / judged.chances, judged.verdicts, opinion.chances
    is_detected, is_clear = chances >= detection, verdicts != 0.5
    precision = _share(verdicts[is_detected & is_clear], weights[is_detected & is_clear])
    is_cell = is_clear & (countable > 0) & verdicts.any()
    recall = _share(is_detected[is_cell], (weights * countable)[is_cell])
    if recall:
        low, high = np.divide(recall.interval, np.add(missed.interval[::-1], 1))
        recall = Figure.of(recall.value / (1 + missed.value), low, high)
    reliability = []
    for low, high in zip(_RELIABILITY_EDGES, _RELIABILITY_EDGES[1:], strict=False):
        inside = (chances >= low) & (chances < high)
        if observed := _share(verdicts[inside], weights[inside]):
            predicted = round(float(np.average(chances[inside], weights=weights[inside])), 3)
            reliability.append(ReliabilityBin(predicted, observed, int(inside.sum())))
    ratio = _count_over_truth(opinion, replace(judged, verdicts=countable), missed)
    return Scores(precision, recall, ratio if verdicts.any() else None, reliability)


def _share(outcomes: np.ndarray, weights: np.ndarray) -> Figure | None:
    """With Jeffreys's interval, at Kish's effective size."""
    if not len(outcomes):
        return None
    share, size = np.average(outcomes, weights=weights), weights.sum() ** 2 / (weights**2).sum()
    low, high = betaincinv(size * share + 0.5, size * (1 - share) + 0.5, _TAILS)
    return Figure.of(share, min(low, share), max(high, share))


def _count_over_truth(opinion: Opinion, judged: Judged, missed: Figure) -> Figure:
    """The truth is the model's total plus its sampled errors, and the overlooked cells."""
    weights, errors = 1 / judged.chances, judged.verdicts - opinion.chances
    found = max(opinion.found + weights @ errors, judged.verdicts.sum(), 0.5)
    # A small sample may meet no surprise, so the errors that the model expects set a floor.
    squares = (errors**2, opinion.chances * (1 - opinion.chances))
    variance = max(weights * (weights - 1) @ one for one in squares)
    of_missed = np.diff(np.log1p(missed.interval))[0] / 2
    margin = np.exp(np.hypot(_NORMAL_TAIL * np.sqrt(variance) / found, of_missed))
    ratio = opinion.found * (1 + opinion.missed_per_cell) / (found * (1 + missed.value))
    return Figure.of(ratio, ratio / margin, ratio * margin)
