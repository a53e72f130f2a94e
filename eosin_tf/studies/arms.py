"""Each arm's responders and change at a visit, and their differences from the control's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eosin_tf.result.replicates import REPLICATES
from eosin_tf.rows import Rows
from eosin_tf.studies.changes import Counted
from eosin_tf.studies.slides import MISSING, OK, UNTRUSTED
from eosin_tf.studies.statistics.intervals import Comparison, Interval, Strata, comparable
from eosin_tf.studies.statistics.proportions import compare_shares, difference_in_shares, proportion
from eosin_tf.studies.statistics.ranks import compare_ranks, median, replicated_shift
from eosin_tf.studies.trial import Outcome, Trial


@dataclass(frozen=True)
class Analysis:
    """An arm's figure over some of its patients, and its difference from the control's."""

    patients: int
    figure: Interval
    comparison: Comparison

    @property
    def responders(self) -> int:
        """Where the figure is a share."""
        return round(self.figure.value * self.patients) if self.patients else 0


@dataclass(frozen=True)
class Measure:
    """One endpoint or change of an arm.

    Attributes:
        main: Over every patient. One who is not observed has not responded, nor changed.
        observed: Over the observed patients.
        counting: How far the counting's uncertainty could move the main figure.
        counting_difference: The same for its difference from the control's.
    """

    main: Analysis
    observed: Analysis
    counting: tuple[float, float]
    counting_difference: tuple[float, float] | None


@dataclass(frozen=True)
class ArmVisit:
    """`percent_change` is None without a baseline, and before the follow-ups."""

    visit: str
    arm: str
    patients: int
    missing: int
    untrusted: int
    endpoints: dict[str, Measure]
    percent_change: Measure | None

    @property
    def observed(self) -> int:
        return self.patients - self.missing - self.untrusted


@dataclass(frozen=True)
class _Method:
    """The statistics of one kind of value. `centre` and `contrast` also take replicates."""

    dtype: type
    summarise: Callable[[np.ndarray], Interval]
    compare: Callable[[Strata], Comparison]
    centre: Callable[..., np.ndarray]
    contrast: Callable[[Strata], np.ndarray]


_SHARE = _Method(bool, proportion, compare_shares, np.mean, difference_in_shares)
_MEDIAN = _Method(float, median, compare_ranks, np.median, replicated_shift)


@dataclass(frozen=True)
class _Values(Rows):
    """A row for each patient. `arm` and `stratum` are numbers."""

    value: np.ndarray
    replicates: np.ndarray
    is_observed: np.ndarray
    arm: np.ndarray
    stratum: np.ndarray


def analyse_visit(trial: Trial, visit: str) -> list[ArmVisit]:
    """One for each arm. Arms are compared only at a follow-up."""
    outcomes, is_follow_up = trial.outcomes[visit], visit in trial.follow_ups
    control = trial.control if is_follow_up else None
    endpoints = {
        name: _measure(trial, control, _SHARE, [_response(outcome, name) for outcome in outcomes])
        for name in trial.endpoints
    }
    changes = {}
    if is_follow_up and trial.baseline:
        percents = [outcome.percent_change for outcome in outcomes]
        changes = _measure(trial, control, _MEDIAN, percents)
    rows = []
    for arm in trial.arms:
        statuses = [outcome.status for outcome in outcomes if outcome.patient.arm == arm]
        rows.append(
            ArmVisit(
                visit,
                arm,
                patients=len(statuses),
                missing=statuses.count(MISSING),
                untrusted=statuses.count(UNTRUSTED),
                endpoints={name: by_arm[arm] for name, by_arm in endpoints.items()},
                percent_change=changes.get(arm),
            )
        )
    return rows


def _response(outcome: Outcome, endpoint: str) -> Counted | None:
    if outcome.status != OK:
        return None
    return Counted(outcome.responds(endpoint), outcome.group.meets(endpoint))


def _measure(
    trial: Trial, control: str | None, method: _Method, figures: Sequence[Counted | None]
) -> dict[str, Measure]:
    """By arm. `figures` has one for each patient, and None where it is not observed."""
    strata = dict.fromkeys(patient.stratum for patient in trial.patients if patient.arm)
    numbers = {stratum: number for number, stratum in enumerate(strata)}
    nothing = Counted(0, np.zeros(REPLICATES, bool))
    values = _Values(
        value=np.array([(figure or nothing).value for figure in figures], method.dtype),
        replicates=np.array([(figure or nothing).replicates for figure in figures], method.dtype),
        is_observed=np.array([figure is not None for figure in figures]),
        arm=np.array([trial.arms.index(patient.arm) for patient in trial.patients]),
        stratum=np.array([numbers.get(patient.stratum, -1) for patient in trial.patients]),
    )
    by_arm = {arm: values[values.arm == number] for number, arm in enumerate(trial.arms)}
    measures = {}
    for arm, own in by_arm.items():
        pairs = []
        if control and arm and arm != control:
            rest = by_arm[control]
            pairs = [(own[own.stratum == n], rest[rest.stratum == n]) for n in numbers.values()]
        measures[arm] = _measure_arm(method, own, pairs)
    return measures


def _measure_arm(method: _Method, own: _Values, strata: list[tuple[_Values, _Values]]) -> Measure:
    """`strata` has the arm's patients and the control's in each, and is empty without a control."""

    def analysis(chosen: Callable[[_Values], np.ndarray]) -> Analysis:
        comparison = method.compare([(chosen(arm), chosen(control)) for arm, control in strata])
        return Analysis(len(chosen(own)), method.summarise(chosen(own)), comparison)

    main = analysis(lambda values: values.value)
    observed = analysis(lambda values: values.value[values.is_observed])
    figure = Counted(main.figure.value, method.centre(own.replicates, axis=0))
    replicated = comparable([(arm.replicates.T, control.replicates.T) for arm, control in strata])
    if not replicated:
        return Measure(main, observed, figure.counting_range, None)
    difference = Counted(main.comparison.difference.value, method.contrast(replicated))
    return Measure(main, observed, figure.counting_range, difference.counting_range)
