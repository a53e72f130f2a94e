"""Check how often the intervals of `study` hold the truth, on simulated trials.

    python -m tools.study_coverage

It writes the table in docs/study.md, where the simulated patients are described.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import fire
import numpy as np

from eosin_tf.clinical import DEEP_REMISSION, DIAGNOSTIC
from eosin_tf.studies.agreement import concordance
from eosin_tf.studies.statistics.intervals import TAIL, Interval, Strata
from eosin_tf.studies.statistics.proportions import compare_shares, proportion
from eosin_tf.studies.statistics.ranks import compare_ranks, median
from tools.tables import publish, table

SIZES = (10, 30, 100)
_POPULATION = 300_000  # A trial this large gives the truth.
_STRATA = 2
_SLIDES = 3
Figures = Iterator[tuple[str, Interval]]


@dataclass(frozen=True)
class Arm:
    """`[patient]` each."""

    responds: np.ndarray
    percent_change: np.ndarray


def simulate_arm(patients: int, remitting: float, random: np.random.Generator) -> Arm:
    """The strata take turns, and the second starts twice as high."""
    severity = random.lognormal(np.log(45), 0.5, patients) * (1 + np.arange(patients) % _STRATA)
    kept = np.where(random.random(patients) < remitting, 0.04, 1)
    before = np.maximum(random.poisson(severity), DIAGNOSTIC)
    after = random.poisson(severity * kept * random.lognormal(0, 0.6, patients))
    return Arm(after <= DEEP_REMISSION, 100 * (after - before) / before)


def _by_stratum(arm: np.ndarray, control: np.ndarray) -> Strata:
    return [(arm[stratum::_STRATA], control[stratum::_STRATA]) for stratum in range(_STRATA)]


def arm_figures(patients: int, random: np.random.Generator) -> Figures:
    drug, placebo = (simulate_arm(patients, remitting, random) for remitting in (0.75, 0.05))
    yield "Responders, drug", proportion(drug.responds)
    yield "Responders, placebo", proportion(placebo.responds)
    responses = drug.responds, placebo.responds
    yield "Their difference", compare_shares([responses]).difference
    yield "… stratified", compare_shares(_by_stratum(*responses)).difference
    yield "Median percent change, drug", median(drug.percent_change)
    yield "Median percent change, placebo", median(placebo.percent_change)
    changes = drug.percent_change, placebo.percent_change
    yield "Their shift", compare_ranks([changes]).difference
    yield "… stratified ", compare_ranks(_by_stratum(*changes)).difference


def agreement_figures(patients: int, random: np.random.Generator) -> Figures:
    """Of both arms. A patient's slides share their level and half of the model's error."""
    owners = np.repeat(np.arange(2 * patients), _SLIDES)
    is_inflamed = random.random(2 * patients) < 0.55
    level = random.lognormal(np.log(np.where(is_inflamed, 45, 3)), 0.6)
    cells = level[owners] * random.lognormal(0, 0.3, len(owners))
    error = random.normal(0, 0.2, 2 * patients)[owners] + random.normal(0.1, 0.2, len(owners))
    model, manual = random.poisson(cells * np.exp(error)), random.poisson(cells)
    found = concordance(model, manual, manual, owners)
    yield "ICC", found.icc
    yield "Bias", found.limits.bias
    yield "Lower limit of agreement", found.limits.lower
    yield "Upper limit of agreement", found.limits.upper
    at_15 = found.thresholds[DIAGNOSTIC]
    yield "Sensitivity at 15", at_15.sensitivity
    yield "Specificity at 15", at_15.specificity
    yield "Kappa at 15", at_15.kappa


def p_values(patients: int, random: np.random.Generator) -> Iterator[tuple[str, float]]:
    """Where the arms do not differ."""
    first, second = (simulate_arm(patients, 0.4, random) for _ in range(2))
    responses = first.responds, second.responds
    changes = first.percent_change, second.percent_change
    yield "Fisher's test", compare_shares([responses]).p_value
    yield "Cochran-Mantel-Haenszel test", compare_shares(_by_stratum(*responses)).p_value
    yield "Wilcoxon's test", compare_ranks([changes]).p_value
    yield "Van Elteren's test", compare_ranks(_by_stratum(*changes)).p_value


def figures(patients: int, random: np.random.Generator) -> dict[str, Interval]:
    return dict([*arm_figures(patients, random), *agreement_figures(patients, random)])


def coverage(patients: int, trials: int, truth: dict[str, Interval]) -> dict[str, float]:
    """The share of trials that each interval or test gets right. No interval counts as wrong."""
    random = np.random.default_rng(patients)
    is_right = defaultdict(list)
    for _ in range(trials):
        for name, interval in figures(patients, random).items():
            is_right[name].append(interval.low <= truth[name].value <= interval.high)
        for name, p_value in p_values(patients, random):
            is_right[f"{name} finds no difference where there is none"].append(p_value > 2 * TAIL)
    return {name: float(np.mean(outcomes)) for name, outcomes in is_right.items()}


def main(trials: int = 1000) -> None:
    truth = figures(_POPULATION, np.random.default_rng(0))
    columns = [coverage(patients, trials, truth) for patients in SIZES]
    rows = [
        [
            name.strip(),
            f"{truth[name].value:.2f}" if name in truth else "",
            *(f"{column[name]:.1%}" for column in columns),
        ]
        for name in columns[0]
    ]
    header = ["Interval or test", "Truth", *(f"{size} an arm" for size in SIZES)]
    publish("study.md", "coverage", table(header, rows))


if __name__ == "__main__":
    fire.Fire(main)
