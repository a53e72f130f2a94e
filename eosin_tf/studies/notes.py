"""What a user should know before reading a study's figures."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from eosin_tf.clinical import DIAGNOSTIC
from eosin_tf.studies.sheet.spelling import value_key
from eosin_tf.studies.slides import (
    MISSING,
    OK,
    OTHER_AREA,
    READERS_DISAGREE,
    SHARED_FILE,
    Slide,
    Slides,
)
from eosin_tf.studies.study import Study
from eosin_tf.studies.trial import Trial

_MOST_NAMED = 10
_DOUBTFUL_COUNTS = (88, 99)  # Real counts, but also codes for a missing one.


def study_notes(study: Study) -> list[str]:
    notes = [*study.sheet.notes, *_slide_notes(study.slides), *_mixture_notes(study.slides.listed)]
    if incomplete := sum(not group.is_complete for group in study.groups):
        notes.append(f"Incomplete groups: {incomplete}. Their true peaks may be higher.")
    if study.trial:
        notes += [
            *_visit_notes(study.trial),
            *_patient_notes(study.trial),
            *_arm_notes(study.trial),
        ]
    if study.changes_since_lock:
        notes.append(f"Changed since the reviews were locked: {_some(study.changes_since_lock)}")
    return notes


def _some(names: Iterable[str]) -> str:
    """The end of a sentence."""
    listed = [name.removesuffix(".") for name in names]
    more = len(listed) - _MOST_NAMED
    return "; ".join(listed[:_MOST_NAMED]) + (f"; and {more:,} more." if more > 0 else ".")


def _slide_notes(slides: Slides) -> Iterator[str]:
    listed = slides.listed
    if missing := sum(slide.entry is None for slide in listed):
        yield f"Rows without a result: {missing}. They are listed in unmatched.csv."
    if slides.unlisted:
        yield f"Results without a row: {len(slides.unlisted)}. They are listed in unmatched.csv."
    copies = {slide: f"{slide.name} is {slide.copy_of}" for slide in listed if slide.copy_of}
    if harmless := [words for slide, words in copies.items() if slide.doubt != SHARED_FILE]:
        yield f"The same file under two names counts once: {_some(harmless)}"
    if shared := [words for slide, words in copies.items() if slide.doubt == SHARED_FILE]:
        yield (
            "The same file is listed for two patients or visits, so both are untrusted until the "
            f"wrong row is corrected: {_some(shared)}"
        )
    if disputed := [slide.name for slide in listed if slide.doubt == READERS_DISAGREE]:
        yield f"Untrusted until review --adjudicate, as their readers disagree: {_some(disputed)}"
    if coded := [slide.name for slide in listed if _may_be_a_code(slide)]:
        yield f"A manual_peak of 88 or 99 is a count. Empty it if it is a code: {_some(coded)}"


def _may_be_a_code(slide: Slide) -> bool:
    manual, model = slide.manual, slide.model_peak
    is_doubtful = manual and manual.low == manual.high and manual.low in _DOUBTFUL_COUNTS
    return bool(is_doubtful) and (model is None or model < DIAGNOSTIC)


def _mixture_notes(slides: list[Slide]) -> Iterator[str]:
    summaries = [slide.summary for slide in slides if slide.summary]
    mixtures: dict[str, set[object]] = {
        "models": {summary.model_hash for summary in summaries},
        "field areas": {summary.peak.hpf_mm2 for summary in summaries if summary.peak},
        "kinds of region": {summary.region for summary in summaries},
    }
    for what, found in mixtures.items():
        if len(found) > 1:
            yield f"The results mix {len(found)} {what}."
    if odd := [slide.name for slide in slides if slide.doubt == OTHER_AREA]:
        yield f"Untrusted until predict counts them with the others' --hpf_mm2: {_some(odd)}"


def _visit_notes(trial: Trial) -> Iterator[str]:
    if trial.baseline is None:
        yield "No visit is plainly the baseline. Name it with --baseline to get the changes."
    attending = {
        visit: {outcome.patient for outcome in outcomes if outcome.group.slides}
        for visit, outcomes in trial.outcomes.items()
    }
    for first, second in combinations(attending, 2):
        has_same_numbers = value_key(first)[1::2] == value_key(second)[1::2]
        if has_same_numbers and not attending[first] & attending[second]:
            yield (
                f"No patient has both the visits '{first}' and '{second}'. If they are one, spell "
                "them alike: each patient now counts as missing at one of them."
            )


def _patient_notes(trial: Trial) -> Iterator[str]:
    for visit in trial.follow_ups:
        statuses = [outcome.status for outcome in trial.outcomes[visit]]
        if unobserved := len(statuses) - statuses.count(OK):
            missing = statuses.count(MISSING)
            yield (
                f"At {visit}, {unobserved} of {len(statuses)} patients count as non-responders for "
                f"lack of a trusted peak: {missing} missing, and {unobserved - missing} untrusted."
            )
    starts = trial.outcomes[trial.baseline] if trial.baseline else []
    if lacking := [start.patient.name for start in starts if not start.group.slides]:
        yield f"Patients without a baseline: {_some(lacking)}"
    if low := [start.patient.name for start in starts if start.responds("under_15")]:
        yield f"Patients already under {DIAGNOSTIC} at {trial.baseline}: {_some(low)}"


def _arm_notes(trial: Trial) -> Iterator[str]:
    arms = [arm for arm in trial.arms if arm]
    if arms and (lacking := [patient.name for patient in trial.patients if not patient.arm]):
        yield f"Patients without an arm are compared with none: {_some(lacking)}"
    if trial.control is None:
        if len(arms) > 1:
            yield "Name the control arm with --control to get the differences between arms."
        return
    strata: dict[str, set[tuple[str, ...]]] = {arm: set() for arm in trial.arms}
    for patient in trial.patients:
        strata[patient.arm].add(patient.stratum)
    for arm in arms[1:]:
        if one_sided := sorted(strata[arm] ^ strata[trial.control]):
            yield (
                f"Strata that lack either {arm} or {trial.control} are left out of their "
                f"difference: {_some(map(', '.join, one_sided))}"
            )
