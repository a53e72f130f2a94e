"""The app's first page: the cohort's index, a blind reader's list, or the adjudicator's."""

from dataclasses import dataclass

import flask

from eosin_tf.cohort.entries import Entry, read_entry
from eosin_tf.cohort.index import index_html
from eosin_tf.cohort.table import make_row
from eosin_tf.counting.reviewed import can_be_low
from eosin_tf.counting.verdict import DISAGREE, IN_PROGRESS, NOT_REVIEWED
from eosin_tf.images.files import name_key
from eosin_tf.origins import SAMPLE
from eosin_tf.report.pages import render
from eosin_tf.result_files.reviews import REVIEWS_LOCK
from eosin_tf.reviewing.app.desk import Desk


@dataclass(frozen=True)
class _Line:
    """All that a central reader's list says of a slide."""

    link: str
    title: str
    status: str
    peak: int | None
    is_done: bool
    others: str = ""


def list_pages(desk: Desk) -> flask.Blueprint:
    pages = flask.Blueprint("lists", __name__)

    @pages.get("/")
    @pages.get("/index.html")
    def index() -> str:
        entries = [read_entry(folder) for folder in sorted(desk.folders(), key=desk.rank_of)]
        if desk.role.reading == "open":
            entries.sort(key=lambda entry: entry.path)
            rows = [make_row(entry, desk.out) for entry in entries]
            return index_html(desk.out, entries, rows, in_app=True)
        if desk.role.adjudicates:
            lines = [_disputed(desk, entry) for entry in entries if _is_disputed(entry)]
        else:
            lines = [_blind(desk, entry) for entry in entries if _has_tissue(entry)]
        return render(
            "reviewing/app/list.html",
            lines=lines,
            role=desk.role,
            is_locked=(desk.out / REVIEWS_LOCK).exists(),
            has_sample=(desk.out / SAMPLE).exists(),
        )

    return pages


def _has_tissue(entry: Entry) -> bool:
    return entry.summary is not None and entry.summary.tissue_mm2 > 0


def _is_disputed(entry: Entry) -> bool:
    return entry.review.status == DISAGREE or entry.review.is_adjudicated


def _blind(desk: Desk, entry: Entry) -> _Line:
    code = desk.name_of(entry.folder)
    for reading in entry.review.readings:
        if reading.kind == "blind" and name_key(reading.reader) == name_key(desk.role.reader):
            cannot_settle = entry.summary is not None and not can_be_low(entry.summary)
            is_read = cannot_settle and reading.peak is not None
            is_done = is_read or reading.status != IN_PROGRESS
            return _Line(code, code, reading.status, reading.peak, is_done)
    return _Line(code, code, NOT_REVIEWED, None, False)


def _disputed(desk: Desk, entry: Entry) -> _Line:
    link, review = desk.name_of(entry.folder), entry.review
    return _Line(
        link=link,
        title=link if desk.role.is_blind else entry.path,
        status=review.status,
        peak=review.peak.count if review.peak else None,
        is_done=review.is_adjudicated,
        others="; ".join(reading.in_words for reading in review.readings),
    )
