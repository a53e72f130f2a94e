"""A study's tables and its page."""

import os
from pathlib import Path
from urllib.parse import quote

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting.estimates import estimate_peak
from eosin_tf.errors import UserError
from eosin_tf.labels.tables import write_table
from eosin_tf.report.pages import render
from eosin_tf.result_files.loading import REPORT_FILE
from eosin_tf.storage import Json, read_versioned, write_json, write_text
from eosin_tf.studies import plots
from eosin_tf.studies.groups import GROUP_COLUMNS
from eosin_tf.studies.methods import methods_paragraph
from eosin_tf.studies.response import CHANGE_COLUMNS, PATIENT, RESPONDER_COLUMNS
from eosin_tf.studies.slides import Slide
from eosin_tf.studies.study import Study

STUDY_FORMAT = 1
PAGE, _RECORD, _AGREEMENT = "study.html", "study.json", "agreement.json"
_TABLES = ("groups.csv", "slides.csv", "unmatched.csv", "changes.csv", "responders.csv")
_FILES = (*_TABLES, PAGE, _AGREEMENT)
_SLIDE_COLUMNS = (
    "peak_count",
    "peak_low",
    "peak_high",
    "p_at_least_15",
    "p_at_most_6",
    "p_at_most_1",
    "is_reviewed",
    "status",
)
_MOST_APART = 10


def check_replaceable(out: Path, spreadsheet: Path) -> None:
    """Only an earlier study's own files may be replaced."""
    ours = read_versioned(out / _RECORD, STUDY_FORMAT)["files"] if (out / _RECORD).exists() else []
    for path in (out / name for name in _FILES):
        if path.exists() and (path.name not in ours or path.samefile(spreadsheet)):
            raise UserError(f"{path}: is not this study's to replace. Choose another --out.")


def write_study(study: Study, out: Path) -> Json:
    """Return the content of `study.json`."""
    group_rows, course = [group.row() for group in study.groups], study.course
    unmatched = [
        {"name": s.name, "lacks": "a result"} for s in study.slides.listed if s.entry is None
    ]
    unmatched += [{"name": entry.path, "lacks": "a row"} for entry in study.slides.unlisted]
    typed = [f"metadata_{c}" if c in _SLIDE_COLUMNS else c for c in study.slides.table.titles]
    tables = {
        "groups.csv": ([*study.by, *GROUP_COLUMNS], group_rows),
        "slides.csv": (
            [*typed, *_SLIDE_COLUMNS],
            [_slide_row(slide, typed) for slide in study.slides.listed],
        ),
        "unmatched.csv": (["name", "lacks"], unmatched),
    }
    if course:
        columns = list(course.groups[0].values)
        tables["responders.csv"] = (
            [*(c for c in columns if c != PATIENT), *RESPONDER_COLUMNS],
            course.responders,
        )
        if course.baseline:
            tables["changes.csv"] = ([*columns, *CHANGE_COLUMNS], course.changes)
    methods = methods_paragraph(study.slides.listed, study.by, study.agreement is not None)
    page = _page(study, out, group_rows, unmatched, methods)

    record = {
        "format_version": STUDY_FORMAT,
        "by": study.by,
        "notes": study.notes,
        "methods": methods,
    }
    write_json(out / _RECORD, record | {"files": _FILES})  # A kill leaves them ours.
    for name in (*_TABLES, _AGREEMENT):
        (out / name).unlink(missing_ok=True)
    for name, (columns, rows) in tables.items():
        write_table(out / name, columns, rows)
    if study.agreement:
        write_json(out / _AGREEMENT, study.agreement)
    write_text(out / PAGE, page)
    record["files"] = [name for name in _FILES if (out / name).exists()]
    write_json(out / _RECORD, record)
    return record | {"groups": group_rows, "agreement": study.agreement}


def _slide_row(slide: Slide, typed: list[str]) -> Json:
    row: Json = dict(zip(typed, slide.columns.values(), strict=True)) | {"name": slide.name}
    row |= {
        "is_reviewed": slide.is_reviewed,
        "status": slide.problem or ("untrusted" if slide.is_untrusted else "ok"),
    }
    if slide.totals is None:
        return row
    peak = estimate_peak(slide.totals)
    low, high = peak.interval
    return row | vars(peak) | {"peak_count": peak.count, "peak_low": low, "peak_high": high}


def _page(
    study: Study, out: Path, group_rows: list[Json], unmatched: list[Json], methods: str
) -> str:
    def link(slide: Slide) -> str:
        assert slide.entry is not None
        report = slide.entry.folder / REPORT_FILE
        relative = Path(os.path.relpath(report.resolve(), out.resolve()))
        return "./" + quote(os.fsencode(relative.as_posix()))

    pairs, course = study.pairs, study.course
    overview = [plots.plot_peaks(study.groups)]
    if course and len(course.visits) > 1:
        overview.append(plots.plot_courses(course.groups, course.visits))
    apart = [
        (pairs.slides[row], link(pairs.slides[row]), int(pairs.tool[row]))
        for row in pairs.most_apart(_MOST_APART)
    ]
    return render(
        "studies/study.html",
        study=study,
        groups=group_rows,
        unmatched=unmatched,
        overview=overview,
        agreement_plots=plots.plot_agreement(pairs, study.agreement) if study.agreement else [],
        thresholds=THRESHOLDS,
        apart=apart,
        methods=methods,
    )
