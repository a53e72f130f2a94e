"""Agreement over slides: of the model with a pathologist, and of one reader with another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, THRESHOLDS
from eosin_tf.images.files import name_key
from eosin_tf.studies.sheet.columns import PATIENT
from eosin_tf.studies.sheet.counts import Manual
from eosin_tf.studies.slides import Slide
from eosin_tf.studies.statistics.concordance import Limits, icc_interval, kappa, limits_of_agreement
from eosin_tf.studies.statistics.intervals import Interval
from eosin_tf.studies.statistics.proportions import proportion

# Two counts differ by a few cells where they are low, and by a share where they are high. The
# logarithm of a count plus this many cells scatters about alike in both.
ADDED_CELLS = 3
_FURTHEST = 10  # So many disagreements are listed, however small they are.


@dataclass(frozen=True)
class AtThreshold:
    """`positive` and `negative` count the slides by the reference."""

    positive: int
    negative: int
    sensitivity: Interval
    specificity: Interval
    kappa: Interval


@dataclass(frozen=True)
class Concordance:
    """`limits` are ratios of a count to its reference, each plus `ADDED_CELLS`."""

    patients: int
    icc: Interval
    limits: Limits
    thresholds: dict[int, AtThreshold]


@dataclass(frozen=True)
class Pair:
    """A count of a slide, and the reference that it is compared with."""

    slide: Slide
    count: float
    reference: Manual

    @property
    def is_exact(self) -> bool:
        return self.reference.low == self.reference.high

    @property
    def nearest(self) -> float:
        """The reference or, of a bound, the count within it that is nearest."""
        return min(max(self.count, self.reference.low), self.reference.high)


@dataclass(frozen=True)
class Agreement:
    pairs: list[Pair]
    figures: Concordance


@dataclass(frozen=True)
class Disagreement:
    slide: Slide
    reason: str


def ratio(count: np.ndarray | float, reference: np.ndarray | float) -> np.ndarray:
    return np.asarray((count + ADDED_CELLS) / (reference + ADDED_CELLS))


def count_at(reference: float, at_ratio: float) -> float:
    """The count that has this ratio to the reference."""
    return float(np.maximum((reference + ADDED_CELLS) * at_ratio - ADDED_CELLS, 0))


def concordance(
    counts: np.ndarray, least: np.ndarray, most: np.ndarray, patients: np.ndarray
) -> Concordance:
    """All arguments are `[slide]`.

    Args:
        counts: What is judged.
        least: The least that the reference can be.
        most: The most. A bound is no count, but enters each threshold that it lies on one side of.
        patients: A number from 0 for each patient.
    """
    thresholds = {}
    for name, lowest in THRESHOLDS.items():
        says, positive, negative = counts >= lowest, least >= lowest, most < lowest
        known = positive | negative
        thresholds[name] = AtThreshold(
            positive=int(positive.sum()),
            negative=int(negative.sum()),
            sensitivity=proportion(says[positive], patients[positive]),
            specificity=proportion(~says[negative], patients[negative]),
            kappa=kappa(says[known], positive[known], patients[known]),
        )
    exact = least == most
    logs = limits_of_agreement(np.log(ratio(counts, least)[exact]), patients[exact])
    return Concordance(
        patients=len(np.unique(patients)),
        icc=icc_interval(np.column_stack([counts, least])[exact], patients[exact]),
        limits=Limits(*(line.mapped(np.exp) for line in (logs.bias, logs.lower, logs.upper))),
        thresholds=thresholds,
    )


def agreement_of(pairs: list[Pair]) -> Agreement:
    owners = [pair.slide.columns.get(PATIENT) or pair.slide.name for pair in pairs]
    _, patients = np.unique(owners, return_inverse=True)
    numbers = [(pair.count, pair.reference.low, pair.reference.high) for pair in pairs]
    counts, least, most = np.reshape(numbers, (-1, 3)).T
    return Agreement(pairs, concordance(counts, least, most, patients))


def with_manual_count(slides: Sequence[Slide]) -> list[tuple[Slide, Manual]]:
    """Each file once."""
    by_file: dict[str, tuple[Slide, Manual]] = {}
    for slide in sorted(slides, key=lambda slide: bool(slide.copy_of)):
        if slide.manual and slide.entry:
            by_file.setdefault(slide.copy_of or slide.name, (slide, slide.manual))
    return list(by_file.values())


def model_agreement(slides: Sequence[Slide]) -> Agreement:
    """Of the model alone, on every slide that it gave a peak: also those that it warned of."""
    return agreement_of(
        [
            Pair(slide, slide.model_peak, manual)
            for slide, manual in with_manual_count(slides)
            if slide.model_peak is not None
        ]
    )


def reviewed_agreement(slides: Sequence[Slide]) -> Agreement | None:
    """Of the counts that the study uses. None if no review enters them."""
    pairs = [
        Pair(slide, slide.peak.count, manual)
        for slide, manual in with_manual_count(slides)
        if slide.peak
    ]
    return agreement_of(pairs) if any(pair.slide.is_reviewed for pair in pairs) else None


def reader_agreements(slides: Sequence[Slide]) -> dict[tuple[str, str], Agreement]:
    """For each two readers who have slides in common. A name is the same in any letter case."""
    names: dict[str, str] = {}
    pairs: dict[tuple[str, str], list[Pair]] = {}
    for slide in (slide for slide in slides if not slide.copy_of):
        peaks = {
            names.setdefault(name_key(reader), reader): peak
            for reader, peak in slide.readings.items()
        }
        for first, second in combinations(sorted(peaks), 2):
            pair = Pair(slide, peaks[first], Manual(peaks[second], peaks[second]))
            pairs.setdefault((first, second), []).append(pair)
    return {readers: agreement_of(pairs[readers]) for readers in sorted(pairs)}


def disagreements(slides: Sequence[Slide], model: Agreement) -> list[Disagreement]:
    """The gravest first: all that change the diagnosis or lack a peak, then the furthest apart."""
    lower, upper = model.figures.limits.lower.value, model.figures.limits.upper.value
    ratios = [(float(ratio(pair.count, pair.nearest)), pair) for pair in model.pairs]
    ratios.sort(key=lambda one: -abs(math.log(one[0])))
    across, apart = [], []
    for rank, (own, pair) in enumerate(ratios):
        if (pair.count >= DIAGNOSTIC) != (pair.nearest >= DIAGNOSTIC):
            across.append(Disagreement(pair.slide, f"on the other side of {DIAGNOSTIC}"))
        elif own != 1 and (own < lower or own > upper):
            apart.append(Disagreement(pair.slide, "outside the limits of agreement"))
        elif own != 1 and rank < _FURTHEST:
            apart.append(Disagreement(pair.slide, f"among the {_FURTHEST} furthest apart"))
    uncounted = [
        Disagreement(slide, "the model gave no peak")
        for slide, _ in sorted(with_manual_count(slides), key=lambda one: -one[1].low)
        if slide.model_peak is None
    ]
    return across + uncounted + apart
