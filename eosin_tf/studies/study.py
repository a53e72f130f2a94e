"""A study's figures, from its results and its spreadsheet."""

from dataclasses import dataclass
from pathlib import Path

from eosin_tf.cohort.index import update_results
from eosin_tf.cohort.locking import changes_since_lock
from eosin_tf.errors import UserError
from eosin_tf.origins import MIRROR_MARK, cohort_folder
from eosin_tf.studies.agreement import (
    Agreement,
    Disagreement,
    disagreements,
    model_agreement,
    reader_agreements,
    reviewed_agreement,
)
from eosin_tf.studies.arms import ArmVisit, analyse_visit
from eosin_tf.studies.doubt import Doubt, slides_to_review
from eosin_tf.studies.groups import GROUP_COLUMNS, Group, make_groups
from eosin_tf.studies.sheet.reading import Sheet
from eosin_tf.studies.slides import Slides, join_slides
from eosin_tf.studies.trial import Trial, make_trial


@dataclass(frozen=True)
class Study:
    """All that is reported.

    Attributes:
        results: The folder of the slides' results.
        trial: None unless the spreadsheet has patients and visits.
        arms: Each arm at each visit.
        to_review: The slides that leave most doubt about who responds.
        model: The model's agreement with the manual counts. It has no pairs if there are none.
        reviewed: The same for the counts as reviewed, if any are.
        readers: The agreement of each two readers.
        changes_since_lock: None if the reviews were never locked.
    """

    results: Path
    sheet: Sheet
    slides: Slides
    groups: list[Group]
    trial: Trial | None
    arms: list[ArmVisit]
    to_review: list[Doubt]
    model: Agreement
    reviewed: Agreement | None
    disagreements: list[Disagreement]
    readers: dict[tuple[str, str], Agreement]
    changes_since_lock: list[str] | None

    @property
    def follow_up_arms(self) -> list[ArmVisit]:
        return [arm for arm in self.arms if self.trial and arm.visit in self.trial.follow_ups]


def make_study(results: Path, sheet: Sheet, baseline: str | None, control: str | None) -> Study:
    """`baseline` and `control` are the options of those names."""
    _check_options(sheet, control)
    entries = update_results(results) if results.is_dir() else []
    if not entries:
        raise UserError(f"{results}: holds no results. Give the --out folder of predict.")
    slides = join_slides(results, entries, sheet.table)
    trial, arms = None, []
    if sheet.patients:
        trial = make_trial(sheet, slides.listed, baseline, control)
        arms = [arm for visit in trial.outcomes for arm in analyse_visit(trial, visit)]
    model = model_agreement(slides.listed)
    return Study(
        results=results,
        sheet=sheet,
        slides=slides,
        groups=list(make_groups(slides.listed, sheet.by).values()),
        trial=trial,
        arms=arms,
        to_review=slides_to_review(trial) if trial else [],
        model=model,
        reviewed=reviewed_agreement(slides.listed),
        disagreements=disagreements(slides.listed, model),
        readers=reader_agreements(slides.listed),
        changes_since_lock=changes_since_lock(_whole(results)),
    )


def _whole(results: Path) -> Path:
    """The `--out` of `predict`, of which the results may be one mirrored folder."""
    return cohort_folder(results) if (results / MIRROR_MARK).exists() else results


def _check_options(sheet: Sheet, control: str | None) -> None:
    path = sheet.table.path
    for column in sheet.by:
        if column in GROUP_COLUMNS:
            raise UserError(
                f"--by {column}: groups.csv has a column of that name. Rename it in {path}."
            )
    if control is not None and not sheet.patients:
        raise UserError(
            f"--control: {path} lacks the column patient or visit. Add it, or name yours with "
            "--columns patient=COLUMN,visit=COLUMN."
        )
    if sheet.strata and control is None:
        raise UserError("--strata: applies to the difference between arms. Add --control ARM.")
