"""`cohort.csv` and `index.html`."""

import csv
import io
import re
from contextlib import suppress
from pathlib import Path

from eosin_tf.analysis.loading import read_summary
from eosin_tf.analysis.wording import PLACES
from eosin_tf.batches.runner import Outcome
from eosin_tf.batches.slots import INDEX, TABLE, Slot, result_folders
from eosin_tf.errors import UserError
from eosin_tf.outputs.pages import render
from eosin_tf.storage import Json, write_text

_COLUMNS = (
    "slide",
    "folder",
    "status",
    "region",
    "peak_count",
    "peak_low",
    "peak_high",
    "peak_detected",
    "p_at_least_15",
    "p_at_most_6",
    "hpf_mm2",
    "peak_per_mm2",
    "tissue_mm2",
    "cells_count",
    "cells_detected",
    "warnings",
    "error",
    "model_hash",
    "format_version",
)
_COHORT_FORMAT = 1


def check_replaceable(out: Path) -> None:
    for name, sign in ((TABLE, b"p_at_least_15"), (INDEX, b'content="eosin_tf"')):
        if (out / name).exists() and sign not in (out / name).read_bytes()[:2000]:
            raise UserError(
                f"{out / name}: is not this tool's and would be replaced. Choose another --out."
            )


def write_cohort(out: Path, outcomes: list[Outcome]) -> None:
    """List this run's results, and the finished ones that `out` held already."""
    listed = {outcome.slot.folder: outcome for outcome in outcomes}
    for folder in result_folders(out):
        with suppress(UserError):
            if folder not in listed and (summary := read_summary(folder)):
                listed[folder] = Outcome(Slot(Path(summary.input.name), folder), summary)
    rows = [_row(outcome) for outcome in listed.values()]
    text = io.StringIO()
    table = csv.DictWriter(text, _COLUMNS)
    table.writeheader()
    table.writerows({column: _as_text(value) for column, value in row.items()} for row in rows)
    write_text(out / TABLE, "\ufeff" + text.getvalue())  # The mark makes Excel read UTF-8.
    rows.sort(key=lambda row: abs(row.get("p_at_least_15", 2) - 0.5))
    write_text(out / INDEX, render("index.html", rows=rows))


def _row(outcome: Outcome) -> Json:
    row: Json = {"slide": outcome.slot.image.name, "format_version": _COHORT_FORMAT}
    summary = outcome.summary
    if summary is None:
        return row | {"status": "failed", "error": " ".join(outcome.error.split())}
    status = "ok" if summary.trusted else "untrusted"
    row |= {
        "folder": outcome.slot.folder.name,
        "status": status if summary.tissue_mm2 else "no tissue",
        "region": PLACES[summary.region],
        "tissue_mm2": summary.tissue_mm2,
        "cells_count": summary.cells.count,
        "cells_detected": summary.cells.detected if summary.tissue_mm2 else None,
        "warnings": " ".join(warning.message for warning in summary.warnings),
        "model_hash": "sha256:" + summary.model_hash[:12],
    }
    if peak := summary.peak:
        row |= {f"peak_{key}": getattr(peak, key) for key in ("count", "detected", "per_mm2")}
        row |= {key: getattr(peak, key) for key in ("p_at_least_15", "p_at_most_6", "hpf_mm2")}
        row["peak_low"], row["peak_high"] = peak.interval
    return row


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a name as a formula, whichever separator it splits on."""
    if not isinstance(value, str):
        return value
    return re.sub(r"(^|[;\t\r\n])(?=\s*[=+\-@])", r"\1'", value)
