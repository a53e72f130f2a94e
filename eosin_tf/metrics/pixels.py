"""Pixel measures, from histograms that add up over images."""

from typing import NamedTuple

import numpy as np

from eosin_tf.detection.maps import STEPS
from eosin_tf.metrics.scores import Bin, dice, log_loss, ratio

LEVELS = np.arange(STEPS + 1) / STEPS  # Maps are stored in these steps, so bins lose nothing.
_OUTCOMES = np.array([[0.0], [1.0]])


class Confusion(NamedTuple):
    """Numbers of pixels."""

    background: int
    false: int
    missed: int
    found: int

    @classmethod
    def of(cls, truth: np.ndarray, mask: np.ndarray) -> "Confusion":
        found = np.count_nonzero(truth & mask)
        false, missed = np.count_nonzero(mask) - found, np.count_nonzero(truth) - found
        return cls(int(truth.size - found - false - missed), int(false), int(missed), int(found))

    @property
    def dice(self) -> float:
        return float(dice(self.found, self.found + self.false, self.found + self.missed))

    @property
    def iou(self) -> float:
        return ratio(self.found, self.found + self.false + self.missed)

    @property
    def accuracy(self) -> float:
        return ratio(self.background + self.found, sum(self))


def histogram(values: np.ndarray, outcome: np.ndarray, where: np.ndarray) -> np.ndarray:
    """`[outcome, level]`: how many pixels have each value, without and with the outcome."""
    levels = np.rint(values[where] * STEPS).astype(np.int32)
    happened = outcome[where]
    return np.array(
        [np.bincount(levels[side], minlength=len(LEVELS)) for side in (~happened, happened)]
    )


def mean_log_loss(counts: np.ndarray) -> float:
    return ratio((counts * log_loss(LEVELS, _OUTCOMES)).sum(), counts.sum())


def brier_score(counts: np.ndarray) -> float:
    return ratio((counts * (LEVELS - _OUTCOMES) ** 2).sum(), counts.sum())


def pixel_reliability(counts: np.ndarray) -> list[Bin]:
    """Predicted and observed rates in ten bins of equal width."""
    starts, total = np.arange(0, STEPS, STEPS // 10), counts.sum(0)
    columns = (np.add.reduceat(values, starts) for values in (total * LEVELS, counts[1], total))
    return [
        Bin(float(predicted / items), float(observed / items), int(items))
        for predicted, observed, items in zip(*columns, strict=True)
        if items
    ]
