"""What a results folder holds: one entry for each image that it has been asked to count."""

from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from eosin_tf.cohort.failures import read_failure
from eosin_tf.counting.verdict import NOT_REVIEWED, Verdict
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable
from eosin_tf.labels.metadata import Row
from eosin_tf.origins import read_origin, result_folders
from eosin_tf.result.audit import AuditLine
from eosin_tf.result.summary import Summary
from eosin_tf.result_files.loading import read_summary
from eosin_tf.result_files.updating import update_result


@dataclass(frozen=True)
class Entry:
    """`summary` is None if the last attempt failed, whatever `earlier` one the folder has.

    `review_notes` name the review files that do not count.
    """

    folder: Path
    path: str
    metadata: Row = field(default_factory=dict)
    summary: Summary | None = None
    review: Verdict = Verdict(NOT_REVIEWED)
    error: str = ""
    earlier: Summary | None = None
    review_notes: list[str] = field(default_factory=list)
    audit: list[AuditLine] = field(default_factory=list)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def status(self) -> str:
        summary = self.summary
        if summary is None:
            return "failed"
        if not summary.tissue_mm2:
            return "no tissue"
        if not summary.trusted:
            return "untrusted"
        return "no epithelium" if summary.peak_any_tissue and not summary.peak else "ok"


def list_entries(out: Path) -> list[Entry]:
    return sorted(map(read_entry, result_folders(out)), key=lambda entry: entry.path)


def folder_name(folder: Path, out: Path) -> str:
    """How tables and links name a result: its path within `out`, with `/`."""
    return printable("/".join(folder.parts[len(out.parts) :]))


def read_entry(folder: Path) -> Entry:
    """Reading a result brings its report up to date with its review."""
    try:
        summary, failure = read_summary(folder), read_failure(folder)
        if failure:
            audit = update_result(folder, summary).audit if summary else []
            failed = Entry(folder, failure.path, failure.metadata, error=failure.error)
            return replace(failed, earlier=summary, audit=audit)
        if summary:
            path = summary.input.path or summary.input.name
            record = update_result(folder, summary)
            counted = Entry(folder, path, summary.metadata, summary, record.verdict)
            return replace(counted, review_notes=record.notes, audit=record.audit)
        origin = read_origin(folder)
        path, metadata = (origin.path, origin.metadata) if origin else ("", {})
        return Entry(
            folder,
            path or printable(folder.name),
            metadata,
            error="It is not finished. Run predict again.",
        )
    except UserError as error:
        return Entry(folder, printable(folder.name), error=printable(error))
