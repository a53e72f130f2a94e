"""The table and the index page of a results folder."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from eosin_tf.cohort.entries import Entry, list_entries
from eosin_tf.cohort.folders import INDEX, TABLE
from eosin_tf.cohort.table import Row, make_row, write_cohort_table
from eosin_tf.counting.reviewed import SETTLED_CHANCE
from eosin_tf.counting.verdict import ANOTHER_SCAN, UNREADABLE
from eosin_tf.errors import UserError
from eosin_tf.report.pages import render
from eosin_tf.result.wording import lack_of_peak
from eosin_tf.result_files.reviews import LOCK
from eosin_tf.storage import write_text

_SIGNS = {TABLE: b"p_at_least_15", INDEX: b'content="eosin_tf"'}
_NEEDS = ("failed", "untrusted", "no peak", "unsettled", "")  # The most pressing first.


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


def write_cohort(out: Path) -> None:
    with FileLock(out / LOCK):
        entries = list_entries(out)
        rows = [make_row(entry) for entry in entries]
        write_cohort_table(out, entries, rows)
        write_text(out / INDEX, index_html(entries, rows))


def index_html(entries: list[Entry], rows: list[Row]) -> str:
    listed = sorted(
        map(_listed, entries, rows), key=lambda one: (_NEEDS.index(one.need), _certainty(one.row))
    )
    return render(
        "cohort/index.html",
        listed=listed,
        needs={need: sum(one.need == need for one in listed) for need in _NEEDS if need},
        models=sorted({one.row.model_hash for one in listed if one.row.model_hash}),
        field_areas=sorted({one.row.hpf_mm2 for one in listed if one.row.hpf_mm2}),
        columns=list(dict.fromkeys(column for entry in entries for column in entry.metadata)),
    )


def _certainty(row: Row) -> float:
    """From 0, where the threshold is as likely reached as not, to 0.5."""
    chance = row.reviewed_p_at_least_15 or row.p_at_least_15
    return 0.5 if chance is None else abs(chance - 0.5)


def _listed(entry: Entry, row: Row) -> _Listed:
    summary = entry.summary
    if summary is None:
        return _Listed(entry, row, "failed", row.error)
    note = row.warnings
    if not summary.peak:
        note = f"{lack_of_peak(summary) if summary.tissue_mm2 else 'No tissue'}. {note}"
    is_unusable = entry.review.status in (ANOTHER_SCAN, UNREADABLE)
    is_in_doubt = _certainty(row) < 0.5 - SETTLED_CHANCE or is_unusable
    needs = {"untrusted": "untrusted", "ok": "unsettled" if is_in_doubt else ""}
    need = "" if entry.review.is_settled else needs.get(entry.status, "no peak")
    return _Listed(entry, row, need, note)
