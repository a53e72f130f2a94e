"""Scores of predictions against outcomes. Each is NaN where it is undefined."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

_MISS_PENALTY = 20  # 2 / α, for a 90% interval.


@dataclass(frozen=True)
class Bin:
    """A point of a reliability curve."""

    predicted: float
    observed: float
    items: int


def ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else float("nan")


def mean(values: np.ndarray) -> float:
    return ratio(np.sum(values), np.size(values))


def dice(shared: Any, first: Any, second: Any) -> Any:
    """The overlap of two sets, from their sizes: Dice for pixels, and F1 for cells."""
    with np.errstate(invalid="ignore"):
        return np.divide(2 * shared, first + second)


def f1_curve(
    confidence: np.ndarray, is_true: np.ndarray, labelled: int
) -> tuple[np.ndarray, np.ndarray]:
    """Confidences in falling order, and the F1 of keeping everything down to each."""
    order = np.argsort(-confidence, kind="stable")
    found, kept = np.cumsum(is_true[order]), np.arange(1, len(order) + 1)
    return confidence[order], dice(found, kept, labelled)


def average_precision(confidence: np.ndarray, is_true: np.ndarray, labelled: int) -> float:
    hits = is_true[np.argsort(-confidence, kind="stable")]
    return ratio((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].sum(), labelled)


def auroc(score: np.ndarray, is_positive: np.ndarray) -> float:
    positives = int(is_positive.sum())
    wins = stats.rankdata(score)[is_positive].sum() - positives * (positives + 1) / 2
    return ratio(wins, positives * (len(score) - positives))


def binned_auroc(negatives: np.ndarray, positives: np.ndarray) -> float:
    """AUROC from two histograms over the same rising bins."""
    wins = positives @ (np.cumsum(negatives) - negatives / 2)
    return ratio(wins, float(positives.sum()) * float(negatives.sum()))


def log_loss(probability: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Per item, for outcomes from 0 to 1, with probabilities kept half a map step from 0 and 1."""
    kept = np.clip(probability, 5e-4, 1 - 5e-4)
    return np.asarray(-outcome * np.log(kept) - (1 - outcome) * np.log(1 - kept))


def reliability(probability: np.ndarray, outcome: np.ndarray, bins: int = 5) -> list[Bin]:
    """Predicted and observed rates in bins of equal count."""
    parts = np.array_split(np.argsort(probability, kind="stable"), bins)
    return [
        Bin(mean(probability[part]), mean(outcome[part]), len(part)) for part in parts if len(part)
    ]


def calibration_error(bins: list[Bin]) -> float:
    gaps = sum(part.items * abs(part.predicted - part.observed) for part in bins)
    return ratio(gaps, sum(part.items for part in bins))


def interval_score(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Gneiting and Raftery's score of a 90% interval: its width, plus 20 a cell outside it."""
    outside = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return np.asarray(high - low + _MISS_PENALTY * outside)


def concordance(first: np.ndarray, second: np.ndarray) -> float:
    """Lin's concordance correlation: 1 only where the two agree, not merely correlate."""
    if not len(first):
        return float("nan")
    covariance = mean((first - first.mean()) * (second - second.mean()))
    return ratio(2 * covariance, first.var() + second.var() + (first.mean() - second.mean()) ** 2)


def risk_coverage(uncertainty: np.ndarray, is_wrong: np.ndarray) -> np.ndarray:
    """The error rate among the 1, 2, ... most certain items."""
    wrong = np.cumsum(is_wrong[np.argsort(uncertainty, kind="stable")])
    return np.asarray(wrong / np.arange(1, len(wrong) + 1))
