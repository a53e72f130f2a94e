"""A study's figures, from its slides."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from eosin_tf.errors import UserError
from eosin_tf.labels.tables import column_key
from eosin_tf.storage import Json
from eosin_tf.studies.agreement import Pairs, agreement
from eosin_tf.studies.groups import GROUP_COLUMNS, Group, make_groups, natural_order, value_key
from eosin_tf.studies.response import ARM, PATIENT, VISIT, changes, choose_baseline, responders
from eosin_tf.studies.slides import Slides


@dataclass(frozen=True)
class Course:
    """What a study with patients and visits has besides.

    Attributes:
        groups: One for each patient and visit, with the arm if there is one.
        visits: Baseline first.
    """

    groups: list[Group]
    visits: list[str]
    baseline: str | None
    changes: list[Json]
    responders: list[Json]


@dataclass(frozen=True)
class Study:
    slides: Slides
    by: list[str]
    groups: list[Group]
    pairs: Pairs
    agreement: Json | None
    course: Course | None = None
    notes: list[str] = field(default_factory=list)


def make_study(slides: Slides, by: str | Sequence[str] | None, baseline: str | None) -> Study:
    columns = _grouping(slides, by)
    has_course = {PATIENT, VISIT} <= slides.table.titles.keys()
    _check_filled(slides, [*columns, PATIENT, VISIT] if has_course else columns)
    pairs = Pairs.of(slides.listed)
    study = Study(
        slides,
        columns,
        make_groups(slides.listed, columns),
        pairs,
        agreement(pairs) if pairs.slides else None,
    )
    if has_course:
        study = replace(study, course=_course(slides, baseline))
    return replace(study, notes=_notes(study))


def _grouping(slides: Slides, by: str | Sequence[str] | None) -> list[str]:
    table = slides.table
    if by is None:
        return [column for column in (PATIENT, VISIT) if column in table.titles] or ["name"]
    columns = list(dict.fromkeys(map(column_key, by.split(",") if isinstance(by, str) else by)))
    for column in columns:
        if column not in table.titles:
            raise UserError(
                f"--by {column}: {table.path} has no such column, only: {', '.join(table.titles)}."
            )
        if column in GROUP_COLUMNS:
            raise UserError(
                f"--by {column}: groups.csv has a column of that name. Rename it in {table.path}."
            )
    return columns


def _check_filled(slides: Slides, columns: Sequence[str]) -> None:
    for line in slides.table.lines:
        for column in columns:
            if not line.values[column]:
                raise UserError(
                    f"{slides.table.place(line)}: has no {column}. Fill it in on every row."
                )


def _course(slides: Slides, given_baseline: str | None) -> Course:
    columns = [PATIENT, VISIT]
    listed = slides.listed
    if ARM in slides.table.titles:
        columns.append(ARM)
        arms = _arms(slides)
        listed = [
            replace(s, columns=s.columns | {ARM: arms.get(value_key(s.columns[PATIENT]), "")})
            for s in listed
        ]
    groups = make_groups(listed, columns)
    visits = sorted({group.values[VISIT] for group in groups}, key=natural_order)
    baseline = choose_baseline(visits, given_baseline)
    visits.sort(key=lambda visit: visit != baseline)
    groups.sort(key=lambda group: visits.index(group.values[VISIT]))
    changed = changes(groups, baseline) if baseline else []
    return Course(groups, visits, baseline, changed, responders(groups, columns[1:]))


def _arms(slides: Slides) -> dict[str, str]:
    """Each patient's arm, which need stand on only one of the rows."""
    arms: dict[str, str] = {}
    for line in slides.table.lines:
        patient, arm = line.values[PATIENT], line.values[ARM]
        if arm and value_key(arms.setdefault(value_key(patient), arm)) != value_key(arm):
            raise UserError(
                f"{slides.table.place(line)}: patient '{patient}' is in two arms. Give each one "
                "arm, or name the column otherwise and group by it."
            )
    return arms


def _notes(study: Study) -> list[str]:
    slides = study.slides
    summaries = [s.entry.summary for s in slides.listed if s.entry and s.entry.summary]
    missing = sum(slide.entry is None for slide in slides.listed)
    notes = []
    if missing:
        notes.append(f"Rows without a result: {missing}. They are listed in unmatched.csv.")
    if slides.unlisted:
        notes.append(
            f"Results without a row: {len(slides.unlisted)}. They are listed in unmatched.csv."
        )
    if incomplete := sum(not group.is_complete for group in study.groups):
        notes.append(f"Incomplete groups: {incomplete}. Their true peaks may be higher.")
    mixtures: dict[str, set[object]] = {
        "models": {summary.model_hash for summary in summaries},
        "field areas": {summary.peak.hpf_mm2 for summary in summaries if summary.peak},
        "kinds of region": {summary.region for summary in summaries},
    }
    notes += [
        f"The results mix {len(found)} {what}."
        for what, found in mixtures.items()
        if len(found) > 1
    ]
    if study.course and study.course.baseline is None:
        notes.append(
            "No visit is plainly the baseline. Name it with --baseline to get the changes."
        )
    return notes
