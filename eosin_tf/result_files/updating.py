"""Bring a result's folder in step with its review files. Tables list thousands, so it is cached."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from filelock import FileLock

from eosin_tf.counting.verdict import ANOTHER_SCAN, NOT_REVIEWED, UNREADABLE, Verdict, judge_review
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable
from eosin_tf.labels.reviews import review_files
from eosin_tf.origins import TABLE, cohort_folder, index_link
from eosin_tf.result.audit import AuditLine, audit_lines
from eosin_tf.result.data import ResultData
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.loading import FIRST_REPORT, REPORT_FILE, read_result, read_summary
from eosin_tf.result_files.reviews import LOCK, REVIEWS_LOCK, add_actions, find_reviews, is_locked
from eosin_tf.reviewing.page.rendering import report_html
from eosin_tf.reviewing.page.setting import Setting
from eosin_tf.storage import file_hash, json_hash, staged, write_json, write_text
from eosin_tf.version import __version__

_CACHE, _CACHE_FORMAT = ".reviewed.json", 3


@dataclass(frozen=True)
class ReviewRecord:
    """What tables say of one result's review. `notes` name the files that do not count."""

    verdict: Verdict
    notes: list[str] = field(default_factory=list)
    audit: list[AuditLine] = field(default_factory=list)


@dataclass(frozen=True)
class _Cached:
    """It holds while the files' dates are the same or, after a copy, their bytes."""

    format_version: int
    setting: str
    dates: str
    contents: str
    record: ReviewRecord


def review_dates(folder: Path) -> list[tuple[str, int, int]]:
    """Changes with any of a result's review files, and reads none."""
    stats = [(path.name, path.stat()) for path in review_files(folder)]
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]


def update_result(folder: Path, summary: Summary) -> ReviewRecord:
    """Take in downloads and show the review in `report.html`, where the folder can be written."""
    dates = review_dates(folder)
    if not dates and not (folder / _CACHE).exists():
        return ReviewRecord(Verdict(NOT_REVIEWED))
    cached = _read_cache(folder)
    if cached and cached.setting == _setting(folder, summary):
        if cached.dates == json_hash(dates):
            return cached.record
        if cached.contents == _contents(folder):
            with suppress(OSError):
                write_json(folder / _CACHE, replace(cached, dates=json_hash(dates)), None)
            return cached.record
    try:
        return _update(folder, read_result(folder))
    except UserError as error:
        return ReviewRecord(Verdict(UNREADABLE), [printable(error)])


def _update(folder: Path, result: ResultData) -> ReviewRecord:
    with suppress(OSError):
        add_actions(folder, result, [])
    # Taken before the files are read, so that a change meanwhile outdates the cache.
    dates, contents = json_hash(review_dates(folder)), _contents(folder)
    found = find_reviews(folder, result)
    result.review = found.review
    if found.review:
        verdict = judge_review(result, found.review)
    elif found.foreign:
        verdict = Verdict(ANOTHER_SCAN)
    else:
        verdict = Verdict(UNREADABLE if found.notes and not is_locked(folder) else NOT_REVIEWED)
    reviews = [*found.foreign, *filter(None, [found.review])]
    record = ReviewRecord(verdict, found.notes, audit_lines(reviews))
    with suppress(OSError):
        _write_report(folder, result, found.notes)
        cached = _Cached(_CACHE_FORMAT, _setting(folder, result.findings), dates, contents, record)
        write_json(folder / _CACHE, cached, None)
    return record


def _write_report(folder: Path, result: ResultData, notes: list[str]) -> None:
    if result.findings.format_version == 1 and not (folder / FIRST_REPORT).exists():
        with staged(folder / FIRST_REPORT) as draft:
            shutil.copyfile(folder / REPORT_FILE, draft)
    has_index = (cohort_folder(folder) / TABLE).exists()
    setting = Setting(index_link(folder) if has_index else "", notes, is_locked(folder))
    page = report_html(result, setting)
    with FileLock(folder / LOCK):
        stored = read_summary(folder)
        if stored and stored.result_id == result.findings.result_id:  # A rerun may have come first.
            write_text(folder / REPORT_FILE, page)


def _read_cache(folder: Path) -> _Cached | None:
    with suppress(OSError, msgspec.MsgspecError):
        cached = msgspec.json.decode((folder / _CACHE).read_bytes(), type=_Cached)
        return cached if cached.format_version == _CACHE_FORMAT else None
    return None


def _setting(folder: Path, summary: Summary) -> str:
    """All else that the record and the report depend on. A rerun replaces the report."""
    report, out = folder / REPORT_FILE, cohort_folder(folder)
    report_size = report.stat().st_size if report.exists() else None
    around = [(out / name).exists() for name in (REVIEWS_LOCK, TABLE)]
    return json_hash([__version__, summary.result_id, summary.input.path, report_size, around])


def _contents(folder: Path) -> str:
    with suppress(OSError):
        return json_hash([(path.name, file_hash(path)) for path in review_files(folder)])
    return json_hash(review_dates(folder))
