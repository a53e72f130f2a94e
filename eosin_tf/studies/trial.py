"""Every patient at every visit, whether or not the spreadsheet has a slide for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eosin_tf.errors import UserError
from eosin_tf.studies.changes import Change, Counted
from eosin_tf.studies.groups import INCOMPLETE, Group, make_groups
from eosin_tf.studies.sheet.columns import ARM, PATIENT, VISIT
from eosin_tf.studies.sheet.reading import Patient, Sheet
from eosin_tf.studies.sheet.spelling import natural_order, value_key
from eosin_tf.studies.slides import MISSING, OK, UNTRUSTED, Slide, endpoints_of, is_one_area

_MOST_VISITS = _MOST_ARMS = 50
_BASELINE_NAMES = ("baseline", "bl", "pre", "before", "screening")
_BEFORE_TREATMENT = (*_BASELINE_NAMES, "enrolment", "enrollment", "runin")
_NO_SLIDES = Group({}, [])


@dataclass(frozen=True)
class Outcome:
    """One patient at one visit. Either group may have no slides."""

    patient: Patient
    visit: str
    group: Group
    baseline: Group

    @cached_property
    def status(self) -> str:
        slides = self.group.slides
        if not slides or any(slide.totals is None for slide in slides):
            return MISSING
        return OK if self.group.status == OK else UNTRUSTED

    @property
    def peak(self) -> int | None:
        """None where a slide lacks one, since that slide's might be the highest."""
        return self.group.peak.count if self.group.peak and self.status != MISSING else None

    @property
    def baseline_peak(self) -> int | None:
        peak = self.baseline.peak
        return peak.count if peak and self.baseline.is_complete else None

    @property
    def notes(self) -> str:
        """Why the visit, or a baseline that has slides, is not `ok`."""
        before = self.baseline.notes if self.baseline.slides else ""
        return "; ".join(filter(None, [self.group.notes, before and f"baseline: {before}"]))

    def responds(self, endpoint: str) -> bool:
        """A missing or untrusted visit never does."""
        if self.status != OK:
            return False
        meets = self.group.meets(endpoint)
        return bool(2 * np.count_nonzero(meets) >= len(meets))

    @cached_property
    def change_status(self) -> str:
        """There is a change only where this is `ok` or `untrusted`."""
        if not self.baseline.slides:
            return "no baseline"
        if not self.group.slides:
            return MISSING
        if not (self.baseline.is_complete and self.group.is_complete):
            return INCOMPLETE
        if not is_one_area([*self.baseline.slides, *self.group.slides]):
            return "field areas differ"
        return OK if self.baseline.status == self.group.status == OK else UNTRUSTED

    @cached_property
    def change(self) -> Change | None:
        if self.change_status not in (OK, UNTRUSTED):
            return None
        return Change.between(_counted(self.baseline), _counted(self.group))

    @property
    def percent_change(self) -> Counted | None:
        """Where both visits are trusted."""
        return self.change.percent if self.change and self.change_status == OK else None


def _counted(group: Group) -> Counted:
    assert group.peak and group.totals is not None
    return Counted(group.peak.count, group.totals.astype(int))


@dataclass(frozen=True)
class Trial:
    """What a study with patients and visits has besides its groups.

    Attributes:
        outcomes: For each visit in order, one for each of `patients`.
        follow_ups: The visits after the baseline; all of them if there is none.
        arms: The control first. The empty one holds the patients who have none.
    """

    patients: list[Patient]
    outcomes: dict[str, list[Outcome]]
    baseline: str | None
    follow_ups: list[str]
    arms: list[str]
    control: str | None
    endpoints: list[str]

    @property
    def follow_up_outcomes(self) -> list[Outcome]:
        return [outcome for visit in self.follow_ups for outcome in self.outcomes[visit]]

    def arm_title(self, arm: str) -> str:
        return arm or ("no arm" if len(self.arms) > 1 else "all patients")


def make_trial(
    sheet: Sheet, slides: Sequence[Slide], given_baseline: str | None, given_control: str | None
) -> Trial:
    """The last two arguments are the options `--baseline` and `--control`."""
    groups = make_groups(slides, [PATIENT, VISIT])
    visits = sorted(dict.fromkeys(visit for _, visit in groups), key=natural_order)
    arms = list(dict.fromkeys(patient.arm for patient in sheet.patients))
    for column, values, most in ((VISIT, visits, _MOST_VISITS), (ARM, arms, _MOST_ARMS)):
        if len(values) > most:
            raise UserError(
                f"{sheet.table.path}: has {len(values):,} kinds of {column}, past the limit of "
                f"{most}. Give each {column} the same name for all patients."
            )
    baseline = _choose_baseline(visits, given_baseline)
    control = None if given_control is None else _named("control", given_control, ARM, arms)
    earlier = [visit for visit in visits if baseline and _precedes(visit, baseline)]
    follow_ups = [visit for visit in visits if visit not in (*earlier, baseline)]
    outcomes = {
        visit: [
            Outcome(
                patient,
                visit,
                groups.get((patient.name, visit), _NO_SLIDES),
                groups.get((patient.name, baseline or ""), _NO_SLIDES),
            )
            for patient in sheet.patients
        ]
        for visit in filter(None, (*earlier, baseline, *follow_ups))
    }
    arms.sort(key=lambda arm: (arm != control, not arm))
    return Trial(
        sheet.patients, outcomes, baseline, follow_ups, arms, control, endpoints_of(slides)
    )


def _named(option: str, given: str, column: str, values: Sequence[str]) -> str:
    """The value that an option names, with or without the column's name: 2 fits "arm 2"."""
    by_key = {value_key(value): value for value in values if value}
    for spelling in (str(given), f"{column} {given}"):
        if value_key(spelling) in by_key:
            return by_key[value_key(spelling)]
    known = f"They are: {', '.join(by_key.values())}" if by_key else f"Add the column {column}"
    raise UserError(f"--{option} {given}: is no {column}. {known}.")


def _choose_baseline(visits: Sequence[str], given: str | None) -> str | None:
    """The visit that was named, one that is called so, or the lowest of a numbered series."""
    if given is not None:
        return _named("baseline", given, VISIT, visits)
    by_key = {value_key(visit): visit for visit in visits}
    for name in _BASELINE_NAMES:
        if (name,) in by_key:
            return by_key[name,]
    series = {_series(visit) for visit in visits}
    return visits[0] if len(visits) > 1 and len(series) == 1 and None not in series else None


def _series(visit: str) -> str | None:
    """The words before the number of a visit such as "week 12"."""
    words, *rest = value_key(visit)
    return words.removesuffix("-") if len(rest) == 2 and not rest[-1] else None


def _precedes(visit: str, baseline: str) -> bool:
    """Whether a visit's name puts it before treatment, so that it is no follow-up."""
    if visit == baseline:
        return False
    if _series(visit) is not None and _series(visit) == _series(baseline):
        return natural_order(visit) < natural_order(baseline)
    words = value_key(visit)[0]
    return words in _BEFORE_TREATMENT or (_series(visit) is not None and words.endswith("-"))
