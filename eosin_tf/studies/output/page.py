"""`study.html`.

Each row of its tables of patients and slides has tags. A figure links to the rows that have its
tags, and `drill.js` hides the others.
"""

import base64
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.report.pages import render
from eosin_tf.result.histology import SHARES, TITLES
from eosin_tf.result_files.loading import REPORT_FILE
from eosin_tf.storage import Json
from eosin_tf.studies.agreement import ADDED_CELLS, Agreement, count_at
from eosin_tf.studies.flow import slide_flow, slide_steps
from eosin_tf.studies.histology import summarise_changes
from eosin_tf.studies.output.methods import names_of_tests
from eosin_tf.studies.slides import Slide, endpoints_of
from eosin_tf.studies.study import Study
from eosin_tf.studies.trial import Outcome, Trial

_EXAMPLE_COUNTS = (2, 15, 60, 200)  # At which the limits of agreement are given in cells.
_MOST_OF_THE_DOUBT = 0.8


@dataclass(frozen=True)
class _Compared:
    """One agreement. `tag` marks its slides."""

    tag: str
    title: str
    agreement: Agreement
    has_truth: bool = True


def study_page(
    study: Study, record: Json, groups: list[Json], figures: dict[str, dict[str, bytes]], out: Path
) -> str:
    """The page, for the folder `out`.

    Args:
        study: What it shows.
        record: The content of `study.json`.
        groups: The rows of `groups.csv`.
        figures: Each one's files, by its name and then its format.
        out: Links lead from here to the slides' reports.
    """
    compared = list(_compared(study))
    return render(
        "studies/output/study.html",
        study=study,
        record=record,
        groups=groups,
        figures={name: base64.b64encode(files["svg"]).decode() for name, files in figures.items()},
        links=_report_links(study, out),
        slide_tags=_slide_tags(study, compared),
        patient_tags=partial(_patient_tags, study.trial),
        slide_flow=slide_flow(study.slides.listed),
        compared=compared,
        most_useful=study.to_review[: _enough_to_review(study)],
        tests=names_of_tests(study),
        endpoints=endpoints_of(study.slides.listed),
        measure_changes=summarise_changes(study.trial) if study.trial else [],
        measure_titles=TITLES,
        shares=SHARES,
        thresholds=THRESHOLDS,
        added_cells=ADDED_CELLS,
        example_counts=_EXAMPLE_COUNTS,
        count_at=count_at,
        is_number=math.isfinite,
    )


def _compared(study: Study) -> Iterator[_Compared]:
    if study.model.pairs:
        yield _Compared("model", "The model alone against the manual peak", study.model)
    if study.reviewed:
        yield _Compared(
            "reviewed", "The count after review against the manual peak", study.reviewed
        )
    for number, ((first, second), agreement) in enumerate(study.readers.items()):
        yield _Compared(f"readers{number}", f"Reader {first} against {second}", agreement, False)


def _report_links(study: Study, out: Path) -> dict[Slide, str]:
    results = Path(os.path.relpath(study.results.resolve(), out.resolve())).as_posix()
    links = {}
    for slide in study.slides.listed:
        if slide.entry and slide.summary:
            within = slide.entry.folder.relative_to(study.results).as_posix()
            links[slide] = "./" + quote(os.fsencode(f"{results}/{within}/{REPORT_FILE}"))
    return links


def _patient_tags(trial: Trial | None, outcome: Outcome) -> Iterator[str]:
    assert trial
    arm = trial.arms.index(outcome.patient.arm)
    yield from (f"visit{trial.follow_ups.index(outcome.visit)}", f"arm{arm}", outcome.status)
    yield from filter(outcome.responds, trial.endpoints)
    if outcome.percent_change:
        yield "changed"
    # The control's patients stand behind every arm's difference.
    is_control = outcome.patient.arm == trial.control
    yield from (f"versus{other}" for other in (range(len(trial.arms)) if is_control else [arm]))


def _slide_tags(study: Study, compared: list[_Compared]) -> dict[Slide, list[str]]:
    tags = {
        slide: [step.replace(" ", "_") for step in slide_steps(slide)]
        for slide in study.slides.listed
    }
    for number, group in enumerate(study.groups):
        for slide in group.slides:
            tags[slide].append(f"group{number}")
    for one in compared:
        for pair in one.agreement.pairs:
            tags[pair.slide].append(one.tag)
            for name, lowest in THRESHOLDS.items() if one.has_truth else ():
                if pair.reference.low >= lowest:
                    tags[pair.slide].append(f"positive{name}")
                elif pair.reference.high < lowest:
                    tags[pair.slide].append(f"negative{name}")
    return tags


def _enough_to_review(study: Study) -> int:
    """How many slides from the start of the list hold most of the doubt."""
    covered = 0.0
    for number, doubt in enumerate(study.to_review, 1):
        covered += doubt.share
        if covered >= _MOST_OF_THE_DOUBT:
            return number
    return len(study.to_review)
