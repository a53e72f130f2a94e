"""A study's CSV files. docs/study.md explains their columns."""

import math
from dataclasses import dataclass

from eosin_tf.counting.estimates import chance, percentiles
from eosin_tf.result.histology import TITLES
from eosin_tf.storage import Json
from eosin_tf.studies.arms import Analysis, ArmVisit, Measure
from eosin_tf.studies.changes import Counted
from eosin_tf.studies.flow import LISTED, slide_flow
from eosin_tf.studies.groups import GROUP_COLUMNS
from eosin_tf.studies.histology import MeasureChange, measure_changes
from eosin_tf.studies.sheet.columns import ARM, MANUAL, NAME, PATIENT, VISIT
from eosin_tf.studies.slides import ENDPOINTS, MISSING, UNTRUSTED, Slide, endpoints_of
from eosin_tf.studies.study import Study
from eosin_tf.studies.trial import Outcome

TABLE_NAMES = (
    *("patients", "arms", "to_review", "changes", "histology", "responders"),
    *("groups", "slides", "unmatched", "flow", "disagreements"),
)
_SHARE_DIGITS, _PERCENT_DIGITS = 4, 1
_SLIDE_COLUMNS = (
    *("peak_count", "peak_low", "peak_high", "p_at_least_15", "p_at_most_6", "p_at_most_1"),
    *(
        "is_reviewed",
        "status",
        "model_peak",
        "review_status",
        "decided_share",
        "untrusted_because",
        "copy_of",
    ),
    *("p_criterion", *TITLES),
)
_PATIENT_COLUMNS = (
    *(PATIENT, ARM, VISIT, "baseline_peak", "peak", "status", *ENDPOINTS),
    *("peak_low", "peak_high", "percent_change", "stratum", "slides", "notes"),
)
_CHANGE_COLUMNS = (
    *("baseline_peak", "peak_count", "change", "change_low", "change_high"),
    *("percent_change", "percent_low", "percent_high", "p_decrease", "status"),
)
_RESPONDER_COLUMNS = (
    *("endpoint", "patients", "incomplete", "responders", "responders_low", "responders_high"),
    "share",
)


@dataclass(frozen=True)
class Csv:
    """A row's keys that are no column are not written."""

    columns: list[str]
    rows: list[Json]


def study_tables(study: Study) -> dict[str, Csv]:
    """By name, without `.csv`."""
    unmatched = [{NAME: s.name, "lacks": "a result"} for s in study.slides.listed if not s.entry]
    unmatched += [{NAME: entry.path, "lacks": "a row"} for entry in study.slides.unlisted]
    endpoints = endpoints_of(study.slides.listed)
    further = [name for name in endpoints if name not in ENDPOINTS]
    group_columns = [*study.sheet.by, *GROUP_COLUMNS, *(f"p_{name}" for name in further)]
    tables = {
        "groups": Csv(group_columns, [group.row() for group in study.groups]),
        "slides": _slides(study),
        "unmatched": Csv([NAME, "lacks"], unmatched),
        "flow": _flow(study),
    }
    if study.model.pairs or study.disagreements:
        tables["disagreements"] = _disagreements(study)
    if trial := study.trial:
        outcomes = trial.follow_up_outcomes
        arm = [ARM] if ARM in study.sheet.table.titles else []
        responders = [_responder_row(one, name) for one in study.arms for name in endpoints]
        patients = [_patient_row(outcome, endpoints) for outcome in outcomes]
        tables |= {
            "patients": Csv([*_PATIENT_COLUMNS, *further], patients),
            "arms": _arms(study),
            "to_review": _to_review(study),
            "responders": Csv([VISIT, *arm, *_RESPONDER_COLUMNS], responders),
        }
        if trial.baseline:
            columns = [PATIENT, VISIT, *arm, *_CHANGE_COLUMNS]
            tables["changes"] = Csv(columns, list(map(_change_row, outcomes)))
        if measured := list(map(_measure_row, measure_changes(trial))):
            tables["histology"] = Csv(list(measured[0]), measured)
    return tables


def rounded(number: float, digits: int) -> float | None:
    """None where it is undefined, and never a negative zero."""
    return round(float(number), digits) + 0.0 if math.isfinite(number) else None


def _slides(study: Study) -> Csv:
    own = {
        key: f"metadata_{key}" if key in _SLIDE_COLUMNS else key for key in study.sheet.table.titles
    }
    rows = [
        {own[key]: value for key, value in slide.columns.items()} | _slide_row(slide)
        for slide in study.slides.listed
    ]
    return Csv([*own.values(), *_SLIDE_COLUMNS], rows)


def _slide_row(slide: Slide) -> Json:
    row: Json = {
        NAME: slide.name,
        "is_reviewed": slide.is_reviewed,
        "status": slide.status,
        "model_peak": slide.model_peak,
        "review_status": slide.entry.review.status if slide.entry and slide.summary else "",
        "decided_share": slide.entry.review.decided_share if slide.entry else None,
        "untrusted_because": slide.doubt,
        "copy_of": slide.copy_of,
    }
    if peak := slide.peak:
        low, high = peak.interval
        row |= {"peak_count": peak.count, "peak_low": low, "peak_high": high}
        row |= {key: value for key, value in vars(peak).items() if key in _SLIDE_COLUMNS}
    if slide.meets_criterion is not None:
        row["p_criterion"] = chance(slide.meets_criterion)
    for name, values in slide.histology.items():
        row[name] = rounded(percentiles(values)[1], 3)
    return row


def _who(outcome: Outcome) -> Json:
    return {PATIENT: outcome.patient.name, ARM: outcome.patient.arm, VISIT: outcome.visit}


def _patient_row(outcome: Outcome, endpoints: list[str]) -> Json:
    group, percent = outcome.group, outcome.percent_change
    row = _who(outcome) | {name: int(outcome.responds(name)) for name in endpoints}
    row |= {
        "baseline_peak": outcome.baseline_peak,
        "peak": outcome.peak,
        "status": outcome.status,
        "percent_change": rounded(percent.value, _PERCENT_DIGITS) if percent else None,
        "stratum": ", ".join(outcome.patient.stratum),
        "slides": "; ".join(slide.name for slide in group.slides),
        "notes": outcome.notes,
    }
    if group.peak and group.is_complete:
        row |= {"peak_low": group.peak.interval[0], "peak_high": group.peak.interval[1]}
    return row


def _change_row(outcome: Outcome) -> Json:
    row, change = _who(outcome) | {"status": outcome.change_status}, outcome.change
    if change is None:
        return row
    row |= {"baseline_peak": outcome.baseline_peak, "peak_count": outcome.peak}
    row["p_decrease"] = chance(change.absolute.replicates < 0)
    row |= zip(("change", "change_low", "change_high"), _with_range(change.absolute), strict=True)
    if change.percent:
        percents = [rounded(number, _PERCENT_DIGITS) for number in _with_range(change.percent)]
        row |= zip(("percent_change", "percent_low", "percent_high"), percents, strict=True)
    return row


def _measure_row(measured: MeasureChange) -> Json:
    numbers = (measured.before.value, measured.after.value, *_with_range(measured.change))
    names = ("baseline", "value", "change", "change_low", "change_high")
    row = _who(measured.outcome) | {"measure": measured.name}
    row |= {name: rounded(number, 3) for name, number in zip(names, numbers, strict=True)}
    return row | {"status": measured.outcome.change_status}


def _with_range(figure: Counted) -> tuple[float, float, float]:
    return figure.value, *figure.counting_range


def _responder_row(arm: ArmVisit, endpoint: str) -> Json:
    measure = arm.endpoints[endpoint]
    low, high = (round(share * arm.patients) for share in measure.counting)
    return {
        VISIT: arm.visit,
        ARM: arm.arm,
        "endpoint": endpoint,
        "patients": arm.patients,
        "incomplete": arm.missing + arm.untrusted,
        "responders": measure.main.responders,
        "responders_low": low,
        "responders_high": high,
        "share": round(measure.main.figure.value, 3),
    }


def _arms(study: Study) -> Csv:
    rows = [_arm_row(arm, name) for arm in study.follow_up_arms for name in arm.endpoints]
    without_rows = [VISIT, "endpoint", ARM, "responders", "patients", "share", "low", "high"]
    return Csv(list(rows[0]) if rows else without_rows, rows)


def _arm_row(arm: ArmVisit, endpoint: str) -> Json:
    """The percent change is the arm's at that visit, and so the same for each endpoint."""
    response, change = arm.endpoints[endpoint], arm.percent_change
    row: Json = {VISIT: arm.visit, "endpoint": endpoint, ARM: arm.arm}
    row |= _responses(response.main) | {MISSING: arm.missing, UNTRUSTED: arm.untrusted}
    row |= _prefixed("observed", _responses(response.observed))
    row |= _counting(response, _SHARE_DIGITS)
    if change:
        row |= _percent_changes(change.main)
        row |= _prefixed("observed", _percent_changes(change.observed))
        row["observed_percent_change_patients"] = change.observed.patients
        row |= _prefixed("percent_change", _counting(change, _PERCENT_DIGITS))
    return row


def _prefixed(prefix: str, columns: Json) -> Json:
    return {f"{prefix}_{key}": value for key, value in columns.items()}


def _responses(analysis: Analysis) -> Json:
    share = rounded(analysis.figure.value, _SHARE_DIGITS)
    counts = {"responders": analysis.responders, "patients": analysis.patients, "share": share}
    return counts | _inference(analysis, _SHARE_DIGITS)


def _percent_changes(analysis: Analysis) -> Json:
    median = {"percent_change": rounded(analysis.figure.value, _PERCENT_DIGITS)}
    return median | _prefixed("percent_change", _inference(analysis, _PERCENT_DIGITS))


def _inference(analysis: Analysis, digits: int) -> Json:
    difference, p_value = analysis.comparison.difference, analysis.comparison.p_value
    numbers = {
        "low": analysis.figure.low,
        "high": analysis.figure.high,
        "difference": difference.value,
        "difference_low": difference.low,
        "difference_high": difference.high,
    }
    row = {key: rounded(number, digits) for key, number in numbers.items()}
    return row | {"p_value": None if math.isnan(p_value) else float(f"{p_value:.4g}")}


def _counting(measure: Measure, digits: int) -> Json:
    keys = ("low", "high", "difference_low", "difference_high")
    numbers = (*measure.counting, *(measure.counting_difference or (math.nan, math.nan)))
    pairs = zip(keys, numbers, strict=True)
    return _prefixed("counting", {key: rounded(number, digits) for key, number in pairs})


def _to_review(study: Study) -> Csv:
    rows = [
        _slide_row(doubt.slide)
        | _who(doubt.outcome)
        | {"endpoint": doubt.endpoint, "share_of_doubt": rounded(doubt.share, _SHARE_DIGITS)}
        for doubt in study.to_review
    ]
    slide = ["peak_count", "peak_low", "peak_high", "review_status"]
    return Csv([NAME, PATIENT, ARM, VISIT, *slide, "endpoint", "share_of_doubt"], rows)


def _disagreements(study: Study) -> Csv:
    rows = [
        _slide_row(one.slide) | {MANUAL: one.slide.columns[MANUAL], "reason": one.reason}
        for one in study.disagreements
    ]
    return Csv([NAME, "model_peak", MANUAL, "peak_count", "status", "reason"], rows)


def _flow(study: Study) -> Csv:
    rows: list[Json] = [
        {"unit": "slides", "step": step, "number": number}
        for step, number in slide_flow(study.slides.listed).items()
    ]
    for arm in study.follow_up_arms:
        steps = {LISTED: arm.patients, MISSING: arm.missing, UNTRUSTED: arm.untrusted}
        steps |= {"observed": arm.observed, "analysed": arm.patients}
        rows += [
            {"unit": "patients", VISIT: arm.visit, ARM: arm.arm, "step": step, "number": number}
            for step, number in steps.items()
        ]
    return Csv(["unit", VISIT, ARM, "step", "number"], rows)
