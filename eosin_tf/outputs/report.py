"""The review page: `report.html` offline, and the same page in the review app."""

import base64
import zlib

import numpy as np

from eosin_tf.analysis.pictures import Pane
from eosin_tf.analysis.result import Result
from eosin_tf.analysis.wording import lack_of_peak, place_of_fields
from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting.replicates import REPLICATES
from eosin_tf.counting.search import distances
from eosin_tf.labels import decisions
from eosin_tf.labels.decisions import polygons_of
from eosin_tf.labels.qupath import COLOURS
from eosin_tf.outputs.pages import data_url, render
from eosin_tf.reviewing import tally
from eosin_tf.reviewing.files import file_stem
from eosin_tf.storage import Json, json_bytes

_MOST_OFFLINE_POINTS = 4000  # Their replicates take over 1 MB. Past this, the densest are kept.


def report_html(result: Result, has_index: bool = False, app: Json | None = None) -> str:
    """`app` has what only the review app can offer, where it serves the page."""
    summary = result.findings
    data = _page_data(result, app) if result.pictures.panes else None
    return render(
        "report.html",
        summary=summary,
        where=place_of_fields(summary),
        lack_of_peak=None if summary.peak else lack_of_peak(summary),
        has_index=has_index,
        is_served=app is not None,
        data=json_bytes(data).decode().replace("<", "\\u003c") if data else None,
    )


def pane_data(pane: Pane) -> Json:
    return {
        "image": data_url(pane.tissue),
        "box": pane.tissue.box,
        "layers": {name: data_url(layer) for name, layer in pane.layers.items()},
        "layerBox": pane.layers["entropy"].box if pane.layers else pane.tissue.box,
    }


def _page_data(result: Result, app: Json | None) -> Json:
    """Positions are in the input's pixels."""
    summary, pictures, regions = result.findings, result.pictures, result.regions
    centres, radius = tally.field_geometry(result)
    points = tally.page_points(result)
    is_shown = distances(points, centres).min(1) <= 1.5 * radius
    rows = np.arange(len(points)) if app else _rows_to_mail(result, points, radius, is_shown)
    cells = [
        {
            "p": cell.probability,
            "detected": cell.detected,
            "outline": cell.outline if app or is_shown[row] else None,
        }
        for row in rows[rows < len(result.cells)].tolist()
        for cell in [result.cells[row]]
    ]
    outcomes = zlib.compress(result.replicates.packed[rows].tobytes(), 1)
    return {
        "name": file_stem(summary),
        "resultId": summary.result_id,
        "app": app,
        "size": result.bounds.size,
        "review": result.review or tally.blank_review(result),
        "blankReview": tally.blank_review(result),
        "rules": _rules(),
        "hasFields": bool(summary.fields),
        "hasPeak": summary.peak is not None,
        "isWarned": bool(summary.warnings),
        "isPartial": len(rows) < len(points),
        "radius": radius,
        "points": points[rows],
        "cells": cells,
        "outcomes": base64.b64encode(outcomes).decode(),
        "ownCentres": tally.own_centres(result),
        "ownTotals": result.replicate_peaks.totals if result.replicate_peaks else None,
        "fields": [
            {"centre": centre, "pane": pane_data(pane)}
            for centre, pane in zip(centres, pictures.panes, strict=True)
        ],
        "backdrops": [
            {"image": data_url(picture), "box": picture.box}
            for picture in (pictures.overview, pictures.density)
            if picture
        ],
        "epithelium": polygons_of(regions.epithelium) if regions.epithelium else [],
        "fragments": [polygons_of(outline) for outline in regions.fragments.values()],
    }


def _rules() -> Json:
    """Python's constants, so that the page has none of its own."""
    return {
        "thresholds": list(THRESHOLDS.values()),
        "replicates": REPLICATES,
        "samePlaceUm": decisions.SAME_PLACE_UM,
        "sameCellUm": tally.SAME_CELL_UM,
        "latticeSteps": tally.LATTICE_STEPS,
        "latticeFields": tally.LATTICE_FIELDS,
        "roundingSlack": tally.ROUNDING_SLACK,
        "settledChance": tally.SETTLED_CHANCE,
        "classes": decisions.CELL_CLASSES | decisions.AREA_CLASSES,
        "colours": COLOURS,
    }


def _rows_to_mail(
    result: Result, points: np.ndarray, radius: float, is_shown: np.ndarray
) -> np.ndarray:
    if len(points) <= _MOST_OFFLINE_POINTS:
        return np.arange(len(points))
    _, square = np.unique(points // radius, axis=0, return_inverse=True)
    crowding = np.bincount(square, result.replicates.counted.mean(1))[square]
    kept = max(_MOST_OFFLINE_POINTS, np.count_nonzero(is_shown))
    return np.sort(np.lexsort((-crowding, ~is_shown))[:kept])
