"""How the epithelium's measures change from baseline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eosin_tf.result.histology import TITLES
from eosin_tf.studies.changes import Change, Counted
from eosin_tf.studies.slides import OK, UNTRUSTED
from eosin_tf.studies.statistics.intervals import Interval
from eosin_tf.studies.statistics.ranks import median
from eosin_tf.studies.trial import Outcome, Trial


@dataclass(frozen=True)
class MeasureChange:
    """One measure in one patient, from baseline to a follow-up."""

    outcome: Outcome
    name: str
    before: Counted
    after: Counted

    @property
    def change(self) -> Counted:
        return Change.between(self.before, self.after).absolute


@dataclass(frozen=True)
class ArmChange:
    """The median change of one measure, over an arm's patients who are trusted at both visits."""

    name: str
    visit: str
    arm: str
    patients: int
    median: Interval


def measure_changes(trial: Trial) -> Iterator[MeasureChange]:
    """Wherever the peak has a change, and both visits have the measure."""
    for outcome in trial.follow_up_outcomes:
        for name in TITLES if outcome.change_status in (OK, UNTRUSTED) else ():
            before, after = outcome.baseline.measure(name), outcome.group.measure(name)
            if before and after:
                yield MeasureChange(outcome, name, before, after)


def summarise_changes(trial: Trial) -> list[ArmChange]:
    changes: dict[tuple[str, str, str], list[float]] = {
        (name, visit, arm): []
        for name in TITLES
        for visit in trial.follow_ups
        for arm in trial.arms
    }
    for one in measure_changes(trial):
        if one.outcome.change_status == OK:
            key = (one.name, one.outcome.visit, one.outcome.patient.arm)
            changes[key].append(one.after.value - one.before.value)
    return [
        ArmChange(*key, len(values), median(np.array(values)))
        for key, values in changes.items()
        if values
    ]
