"""`readers.csv` and `audit.csv`: each reader's count of each slide, and every action."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path

from eosin_tf.cohort.codes import Codes
from eosin_tf.cohort.entries import Entry, folder_name
from eosin_tf.cohort.folders import AUDIT, READERS
from eosin_tf.labels.tables import write_table
from eosin_tf.progress import log
from eosin_tf.result.audit import AuditLine
from eosin_tf.storage import Json

_FORMAT = 1
_READER_COLUMNS = [
    "path",
    "reader",
    "peak",
    "settled",
    "status",
    "reading",
    "decided_share",
    "code",
]
_AUDIT_COLUMNS = ["path", *(column.name for column in fields(AuditLine)), "model_recorded"]


def write_reader_tables(out: Path, entries: list[Entry]) -> None:
    """A folder in which nothing was ever reviewed has neither."""
    _write(out / READERS, _READER_COLUMNS, list(_reader_rows(out, entries)))
    _write(out / AUDIT, _AUDIT_COLUMNS, list(_audit_rows(entries)))


def _write(path: Path, columns: list[str], rows: list[Json]) -> None:
    if not path.exists() and not rows:
        return
    if path.exists() and not _has_columns(path, columns):
        log.warning("Warning: %s is not this tool's, so it is not written. Rename it.", path)
        return
    versioned = (row | {"format_version": _FORMAT} for row in rows)
    write_table(path, [*columns, "format_version"], versioned)


def _has_columns(path: Path, columns: list[str]) -> bool:
    with path.open("rb") as file:
        heading = file.readline()
    return all(column.encode() in heading for column in columns)


def _reader_rows(out: Path, entries: list[Entry]) -> Iterator[Json]:
    codes = cache(lambda: Codes(out))
    for entry in entries:
        for reading in entry.review.readings:
            is_blind = reading.kind == "blind"
            yield vars(reading) | {
                "path": entry.path,
                "settled": _yes_or_no(reading.is_settled),
                "reading": reading.kind,
                "code": codes().of(folder_name(entry.folder, out)) if is_blind else "",
            }


def _audit_rows(entries: list[Entry]) -> Iterator[Json]:
    """An action that did not record its model gets that of the result."""
    for entry in entries:
        summary = entry.summary or entry.earlier
        present_model = summary.model_hash if summary else ""
        for line in entry.audit:
            yield vars(line) | {
                "path": entry.path,
                "model_hash": line.model_hash or present_model,
                "model_recorded": _yes_or_no(bool(line.model_hash)),
            }


def _yes_or_no(is_true: bool) -> str:
    return "yes" if is_true else "no"
