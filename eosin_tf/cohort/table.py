"""`cohort.csv`, which keeps what a user has added to it."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from eosin_tf.clinical import COMPLETE_REMISSION, DEEP_REMISSION
from eosin_tf.cohort.entries import Entry, folder_name
from eosin_tf.counting.histology import summarise_histology
from eosin_tf.counting.verdict import Verdict
from eosin_tf.errors import UserError
from eosin_tf.labels.tables import read_table, table_text
from eosin_tf.origins import TABLE
from eosin_tf.progress import log
from eosin_tf.result.histology import Histology
from eosin_tf.result.summary import Summary
from eosin_tf.result.wording import PLACES
from eosin_tf.storage import file_hash, first_free, write_text

_COHORT_FORMAT = 2
_LAST_WRITTEN = ".cohort-written"  # The table's hash and then its columns, to tell a user's edits.


class Row(Struct, frozen=True, kw_only=True):  # A dataclass this wide is slow to copy.
    """The table's own columns. Those of format 1 come first, in their order."""

    slide: str
    folder: str
    status: str
    region: str | None = None
    peak_count: int | None = None
    peak_low: int | None = None
    peak_high: int | None = None
    peak_detected: int | None = None
    p_at_least_15: float | None = None
    p_at_most_6: float | None = None
    hpf_mm2: float | None = None
    peak_per_mm2: float | None = None
    tissue_mm2: float | None = None
    cells_count: int | None = None
    cells_detected: int | None = None
    warnings: str = ""
    error: str = ""
    model_hash: str | None = None
    format_version: int = _COHORT_FORMAT
    path: str
    p_at_most_1: float | None = None
    peak_any_tissue: int | None = None
    epithelium_mm2: float | None = None
    reviewed_peak: int | None = None
    reviewed_low: int | None = None
    reviewed_high: int | None = None
    reviewed_p_at_least_15: float | None = None
    review_status: str = ""
    readers: str = ""
    review_status_6: str = ""
    review_status_1: str = ""
    reviewed_p_at_most_6: float | None = None
    reviewed_p_at_most_1: float | None = None
    reviewed_decided_share: float | None = None
    reviewed_epithelium_mm2: float | None = None
    review_notes: str = ""
    share_at_least_15: float | None = None
    largest_abscess: float | None = None
    reviewed_share_at_least_15: float | None = None
    reviewed_largest_abscess: float | None = None
    criterion: str = ""
    p_criterion: float | None = None
    criterion_mean: float | None = None
    criterion_low: float | None = None
    criterion_high: float | None = None
    reviewed_p_criterion: float | None = None
    reviewed_criterion_mean: float | None = None


OWN_COLUMNS = list(Row.__struct_fields__)


def make_row(entry: Entry, out: Path) -> Row:
    folder = folder_name(entry.folder, out)
    row = Row(slide=entry.name, folder=folder, status=entry.status, path=entry.path)
    summary, review = entry.summary, entry.review
    if summary is None:
        error = " ".join(entry.error.split())
        if entry.earlier:
            error += f" Its folder still has an earlier result: {entry.earlier.conclusion}"
        return replace(row, error=error)
    row = replace(
        row,
        region=PLACES[summary.region],
        tissue_mm2=summary.tissue_mm2,
        epithelium_mm2=summary.epithelium_mm2,
        cells_count=summary.cells.count,
        cells_detected=summary.cells.detected if summary.tissue_mm2 else None,
        peak_any_tissue=summary.peak_any_tissue.count if summary.peak_any_tissue else None,
        warnings=" ".join(warning.message for warning in summary.warnings),
        model_hash="sha256:" + summary.model_hash[:12],
        review_status=review.status,
        review_status_6=review.status_at(DEEP_REMISSION),
        review_status_1=review.status_at(COMPLETE_REMISSION),
        readers="; ".join(review.readers),
        review_notes=" ".join(entry.review_notes),
    )
    if peak := summary.peak:
        row = replace(
            row,
            peak_count=peak.count,
            peak_low=peak.interval[0],
            peak_high=peak.interval[1],
            peak_detected=peak.detected,
            peak_per_mm2=peak.per_mm2,
            p_at_least_15=peak.p_at_least_15,
            p_at_most_6=peak.p_at_most_6,
            p_at_most_1=peak.p_at_most_1,
            hpf_mm2=peak.hpf_mm2,
        )
    if reviewed := review.peak:
        row = replace(
            row,
            reviewed_peak=reviewed.count,
            reviewed_low=reviewed.interval[0],
            reviewed_high=reviewed.interval[1],
            reviewed_p_at_least_15=reviewed.p_at_least_15,
            reviewed_p_at_most_6=reviewed.p_at_most_6,
            reviewed_p_at_most_1=reviewed.p_at_most_1,
            reviewed_decided_share=review.decided_share,
            reviewed_epithelium_mm2=review.epithelium_mm2,
        )
    return _with_criterion(_with_histology(row, summary, review), summary, review)


def _with_histology(row: Row, summary: Summary, review: Verdict) -> Row:
    replicates = {name: np.array(values) for name, values in review.histology.items()}
    by_prefix = {"": summary.histology, "reviewed_": summarise_histology(replicates)}
    values = {
        prefix + name: measure.value
        for prefix, histology in by_prefix.items()
        for name, measure in vars(histology or Histology()).items()
        if measure
    }
    return replace(row, **values)


def _with_criterion(row: Row, summary: Summary, review: Verdict) -> Row:
    criterion, reviewed = summary.criterion, review.criterion
    if criterion is None:
        return row
    return replace(
        row,
        criterion=criterion.in_words,
        p_criterion=criterion.probability,
        criterion_mean=criterion.mean,
        criterion_low=criterion.interval[0],
        criterion_high=criterion.interval[1],
        reviewed_p_criterion=reviewed.probability if reviewed else None,
        reviewed_criterion_mean=reviewed.mean if reviewed else None,
    )


def write_cohort_table(out: Path, entries: list[Entry], own_rows: list[Row]) -> None:
    """A user's own columns are carried over, and a table that was edited is also kept as a copy."""
    path, stamp = out / TABLE, out / _LAST_WRITTEN
    last_written = stamp.read_text(encoding="utf-8") if stamp.exists() else ""
    last_hash, *from_metadata = last_written.split("\n")
    pairs = zip(own_rows, entries, strict=True)
    rows = [asdict(row) | _metadata_columns(entry) for row, entry in pairs]
    columns = list(dict.fromkeys([*OWN_COLUMNS, *(column for row in rows for column in row)]))
    added = _users_columns(path, {*columns, *from_metadata}) if path.exists() else {}
    is_edited = path.exists() and (file_hash(path) != last_hash if last_hash else bool(added))
    if is_edited:
        copy = first_free(lambda number: out / f"cohort.edited-{number}.csv")
        shutil.copyfile(path, copy)
        log.warning(
            "%s was edited. Added columns stay in it, and %s has it as it was.", path, copy.name
        )
    for row in rows:
        row |= {title: values.get(row["folder"], "") for title, values in added.items()}
    text = table_text([*columns, *added], rows)
    text_hash = hashlib.sha256(text.encode()).hexdigest()
    if text_hash == last_hash and path.exists() and not is_edited:
        return
    write_text(path, text)
    write_text(stamp, "\n".join([text_hash, *columns[len(OWN_COLUMNS) :]]))


def _metadata_columns(entry: Entry) -> dict[str, str]:
    return {
        f"metadata_{name}" if name in OWN_COLUMNS else name: value
        for name, value in entry.metadata.items()
    }


def _users_columns(path: Path, ours: set[str]) -> dict[str, dict[str, str]]:
    """Each one's values by result folder, under its heading."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if ours.issuperset(file.readline().rstrip("\n").split(",")):
            return {}
    with suppress(UserError):
        table = read_table(path, "folder")
        return {
            title: {line.values["folder"]: line.values[key] for line in table.lines}
            for key, title in table.titles.items()
            if key not in ours
        }
    return {}
