"""The tables and the index page of a results folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from eosin_tf.cohort.entries import Entry, list_entries
from eosin_tf.cohort.readers import write_reader_tables
from eosin_tf.cohort.table import Row, make_row, write_cohort_table
from eosin_tf.counting.reviewed import SETTLED_CHANCE
from eosin_tf.counting.verdict import ANOTHER_SCAN, DISAGREE, UNREADABLE
from eosin_tf.errors import UserError, describe_failure
from eosin_tf.images.files import existing
from eosin_tf.origins import INDEX, MIRROR_MARK, SAMPLE, TABLE, cohort_folder, result_folders
from eosin_tf.progress import log
from eosin_tf.report.pages import render
from eosin_tf.result.wording import lack_of_peak
from eosin_tf.result_files.reviews import LOCK, REVIEWS_LOCK
from eosin_tf.storage import PathLike, write_text

_SIGNS = {TABLE: b"p_at_least_15", INDEX: b'content="eosin_tf"'}
_NEEDS = ("failed", DISAGREE, "untrusted", "no peak", "unsettled", "")  # The most pressing first.


@dataclass(frozen=True)
class _Listed:
    """`need` is why it needs a person, if it does."""

    entry: Entry
    row: Row
    need: str
    note: str


def check_replaceable(out: Path) -> None:
    for name, sign in _SIGNS.items():
        if (out / name).exists() and sign not in (out / name).read_bytes()[:8000]:
            raise UserError(
                f"{out / name}: is not this tool's and would be replaced. Choose another --out."
            )


def update_results(results: Path) -> list[Entry]:
    """Bring the tables, the index and each report up to date, for a command that reads results.

    What cannot be written gets a warning, and stops nothing.

    Args:
        results: The `--out` folder of `predict`, or one of its mirrored folders.

    Returns:
        What `list_entries` gives for that folder.
    """
    is_part = (results / MIRROR_MARK).exists()
    entries = try_to_write(cohort_folder(results) if is_part else results)
    if entries is None or is_part:
        entries = list_entries(results)
    warn_of_unused_reviews(entries)
    return entries


def update_any_results(data: Iterable[PathLike]) -> None:
    """For a command that takes labelled folders, of which some may hold results."""
    for folder in map(existing, data):
        if (folder / TABLE).exists():
            update_results(folder)


def write_cohort(out: Path) -> None:
    """As `update_results`, for `predict`, whose work is not done until they are written."""
    warn_of_unused_reviews(_write(out))


def try_to_write(out: Path) -> list[Entry] | None:
    """Write a results folder's tables and index. None where that fails, or it has no results."""
    try:
        check_replaceable(out)
        return _write(out) if (out / TABLE).exists() or result_folders(out) else None
    except (OSError, UserError) as error:
        cause = describe_failure(out, error)
        log.warning("Warning: %s is not up to date. Is it open elsewhere? %s", out / TABLE, cause)
        return None


def warn_of_unused_reviews(entries: list[Entry]) -> None:
    for entry in entries:
        for note in entry.review_notes:
            log.warning("Warning: %s: %s", entry.folder, note)


def _write(out: Path) -> list[Entry]:
    with FileLock(out / LOCK):
        entries = list_entries(out)
        rows = [make_row(entry, out) for entry in entries]
        write_reader_tables(out, entries)
        write_text(out / INDEX, index_html(out, entries, rows))
        write_cohort_table(out, entries, rows)
    return entries


def index_html(out: Path, entries: list[Entry], rows: list[Row], in_app: bool = False) -> str:
    listed = sorted(
        map(_listed, entries, rows), key=lambda one: (_NEEDS.index(one.need), _certainty(one.row))
    )
    needs = {need: sum(one.need == need for one in listed) for need in _NEEDS}
    return render(
        "cohort/index.html",
        listed=listed,
        needs={need: n for need, n in needs.items() if need and (n or need != DISAGREE)},
        criteria=sorted({one.row.criterion for one in listed if one.row.criterion}),
        has_sample=in_app and (out / SAMPLE).exists(),
        is_locked=(out / REVIEWS_LOCK).exists(),
        models=sorted({one.row.model_hash for one in listed if one.row.model_hash}),
        field_areas=sorted({one.row.hpf_mm2 for one in listed if one.row.hpf_mm2}),
        columns=list(dict.fromkeys(column for entry in entries for column in entry.metadata)),
    )


def _certainty(row: Row) -> float:
    """From 0, where the threshold is as likely reached as not, to 0.5."""
    chance = row.reviewed_p_at_least_15 or row.p_at_least_15
    if row.criterion:
        chance = row.reviewed_p_criterion or row.p_criterion
    return 0.5 if chance is None else abs(chance - 0.5)


def _listed(entry: Entry, row: Row) -> _Listed:
    summary = entry.summary
    if summary is None:
        return _Listed(entry, row, "failed", row.error)
    review = entry.review
    note = f"{row.warnings} {row.review_notes}"
    if not summary.peak:
        note = f"{lack_of_peak(summary) if summary.tissue_mm2 else 'No tissue'}. {note}"
    if review.is_settled or review.status == DISAGREE:
        return _Listed(entry, row, "" if review.is_settled else DISAGREE, note)
    is_unusable = review.status in (ANOTHER_SCAN, UNREADABLE)
    is_begun = review.totals is not None
    is_in_doubt = _certainty(row) < 0.5 - SETTLED_CHANCE or is_unusable or is_begun
    needs = {"untrusted": "untrusted", "ok": "unsettled" if is_in_doubt else ""}
    return _Listed(entry, row, needs.get(entry.status, "no peak"), note)
