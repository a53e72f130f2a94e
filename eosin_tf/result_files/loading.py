"""From a result folder back to its values."""

from pathlib import Path

import numpy as np

from eosin_tf.errors import UserError, reading
from eosin_tf.result.cells import Cell, RawScores
from eosin_tf.result.data import ResultData
from eosin_tf.result.summary import RESULT_FORMAT, Summary
from eosin_tf.result_files.details import DETAILS, Totals, raw_scores_in, read_details, totals_in
from eosin_tf.result_files.maps import MAPS_FILE, StoredMaps
from eosin_tf.result_files.migration import details_from_report
from eosin_tf.result_files.reviews import find_reviews
from eosin_tf.storage import Json, from_json, read_versioned

SUMMARY, CELLS_FILE, REPORT_FILE = "summary.json", "cells.geojson", "report.html"
FIRST_REPORT = "report-0.1.0.html"  # That release's report, once a newer one has taken its place.
SCAN_FILE = "scan.zst"
GEOJSON_FORMAT = 1
_RESTORE = "Restore it, or run predict again."


def read_result(folder: Path) -> ResultData:
    """A result of any released format, with its review."""
    summary = read_summary(folder)
    if summary is None:
        raise UserError(f"{folder}: has no {SUMMARY}. Give the folder of one finished image.")
    with reading(folder, "a result", _RESTORE):
        if summary.format_version == 1:
            details = details_from_report(_first_report(folder), summary)
        else:
            details = read_details(folder / DETAILS)
        features = read_versioned(folder / CELLS_FILE, GEOJSON_FORMAT)["features"]
        centres_um = details.replicates.points[: len(features)]
        centres = (centres_um / summary.mpp).round(2).tolist()
        cells = [_cell(*pair) for pair in zip(features, centres, strict=True)]
    maps = StoredMaps(folder / MAPS_FILE) if MAPS_FILE in summary.files else None
    result = ResultData(summary, cells, **vars(details), map_reader=maps)
    if (folder / SCAN_FILE).exists():
        result.packed_scan = (folder / SCAN_FILE).read_bytes
    result.review = find_reviews(folder, result).review
    return result


def read_totals(folder: Path, summary: Summary) -> Totals:
    """Of a result that has a peak, without loading the rest."""
    with reading(folder, "a result", _RESTORE):
        if summary.format_version > 1:
            with np.load(folder / DETAILS) as stored:
                return totals_in(stored)
        peaks = details_from_report(_first_report(folder), summary).replicate_peaks
        assert peaks is not None
        return Totals(peaks.totals)


def read_raw_scores(folder: Path, summary: Summary) -> tuple[np.ndarray, RawScores]:
    """`[cell, 2]` of x and y in the input's pixels, and their scores. It needs format 3."""
    with reading(folder, "a result", _RESTORE), np.load(folder / DETAILS) as stored:
        scores = raw_scores_in(stored)
        assert scores is not None
        return stored["points"][: len(scores.logits)] / summary.mpp, scores


def read_summary(folder: Path) -> Summary | None:
    """A result is finished exactly when it has a summary."""
    if not (folder / SUMMARY).exists():
        return None
    with reading(folder / SUMMARY, "a summary", _RESTORE):
        return from_json(Summary, read_versioned(folder / SUMMARY, RESULT_FORMAT))


def _first_report(folder: Path) -> Path:
    return folder / (FIRST_REPORT if (folder / FIRST_REPORT).exists() else REPORT_FILE)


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
