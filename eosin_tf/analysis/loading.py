"""From a result folder back to its `Result`."""

from pathlib import Path

import numpy as np

from eosin_tf.analysis.cells import Cell
from eosin_tf.analysis.details import DETAILS, read_details
from eosin_tf.analysis.maps import MAPS_FILE, StoredMaps
from eosin_tf.analysis.migration import details_from_report
from eosin_tf.analysis.result import Result
from eosin_tf.analysis.summary import RESULT_FORMAT, SUMMARY, Summary
from eosin_tf.errors import UserError, reading
from eosin_tf.reviewing.files import find_reviews
from eosin_tf.storage import Json, PathLike, from_json, read_versioned

CELLS_FILE, REPORT_FILE = "cells.geojson", "report.html"
GEOJSON_FORMAT = 1
_RESTORE = "Restore it, or run predict again."


def load_result(folder: PathLike) -> Result:
    """Open a result of any released format, with its review. It needs no slide and no model.

    Args:
        folder: What `predict` wrote for one image, or `Result.save`.

    Example:
        >>> result = eosin_tf.load_result("results/biopsy")
    """
    path = Path(folder).expanduser()
    if not (path / SUMMARY).exists():
        raise UserError(f"{path}: has no {SUMMARY}. Give the folder of one finished image.")
    content = read_versioned(path / SUMMARY, RESULT_FORMAT)
    with reading(path, "a result", _RESTORE):
        summary = from_json(Summary, content)
        if summary.format_version == 1:
            details = details_from_report(path / REPORT_FILE, summary)
        else:
            details = read_details(path / DETAILS)
        features = read_versioned(path / CELLS_FILE, GEOJSON_FORMAT)["features"]
        centres = (details.replicates.points[: len(features)] / summary.mpp).round(2).tolist()
        cells = [_cell(*pair) for pair in zip(features, centres, strict=True)]
    return Result(
        summary=content,
        cells=cells,
        regions=details.regions,
        replicates=details.replicates,
        replicate_peaks=details.replicate_peaks,
        pictures=details.pictures,
        map_reader=StoredMaps(path / MAPS_FILE) if MAPS_FILE in summary.files else None,
        review=find_reviews(path, summary).review,
    )


def read_peak_totals(folder: Path, summary: Summary) -> np.ndarray:
    """`[replicate]`: the peak of a result that has one, without loading the rest."""
    with reading(folder, "a result", _RESTORE):
        if summary.format_version > 1:
            with np.load(folder / DETAILS) as stored:
                return np.asarray(stored["peak_totals"])
        peaks = details_from_report(folder / REPORT_FILE, summary).replicate_peaks
        assert peaks is not None
        return peaks.totals


def read_summary(folder: Path) -> Summary | None:
    """A result is finished exactly when it has a summary."""
    if not (folder / SUMMARY).exists():
        return None
    with reading(folder / SUMMARY, "a summary", _RESTORE):
        return from_json(Summary, read_versioned(folder / SUMMARY, RESULT_FORMAT))


def _cell(feature: Json, centre: list[float]) -> Cell:
    properties = feature["properties"]
    return Cell(
        id=feature["id"],
        x=centre[0],
        y=centre[1],
        detected=properties["classification"]["name"] == "Eosinophil",
        outline=np.array(feature["geometry"]["coordinates"][0]),
        **properties["measurements"],
    )
