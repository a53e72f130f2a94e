"""The review page: `report.html` offline, and the same page in the review app."""

import base64
import zlib
from functools import cache
from pathlib import Path

import numpy as np

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting import reviewed
from eosin_tf.counting.search import distances
from eosin_tf.labels.qupath import COLOURS
from eosin_tf.labels.reviews import AREA_CLASSES, CELL_CLASSES
from eosin_tf.report.pages import data_url, render
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import SAME_PLACE_UM, polygons_of
from eosin_tf.result.pictures import Pane
from eosin_tf.result.replicates import REPLICATES
from eosin_tf.result.wording import lack_of_peak, place_of_fields
from eosin_tf.storage import Json, json_bytes

_MOST_OFFLINE_POINTS = 4000  # Their replicates take over 1 MB. Past this, the densest are kept.


def report_html(result: ResultData, has_index: bool = False, app: Json | None = None) -> str:
    """`app` has what only the review app can offer, where it serves the page."""
    summary = result.findings
    data = page_data(result, app) if result.pictures.panes else None
    return render(
        "reviewing/page/report.html",
        summary=summary,
        where=place_of_fields(summary),
        lack_of_peak=None if summary.peak else lack_of_peak(summary),
        has_index=has_index,
        modules=_modules(),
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


def page_data(result: ResultData, app: Json | None) -> Json:
    """Positions are in the input's pixels."""
    summary, pictures, regions = result.findings, result.pictures, result.regions
    centres, radius = reviewed.field_geometry(result)
    points = reviewed.page_points(result)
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
    return {
        "name": summary.input.file_stem,
        "resultId": summary.result_id,
        "app": app,
        "size": result.bounds.size,
        "review": result.review or result.review_of([]),
        "blankReview": result.review_of([]),
        "rules": _rules(),
        "hasFields": bool(summary.fields),
        "hasPeak": summary.peak is not None,
        "isWarned": bool(summary.warnings),
        "isPartial": len(rows) < len(points),
        "radius": radius,
        "points": points[rows],
        "cells": cells,
        "replicates": None if app else _replicates(result, rows),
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


def _replicates(result: ResultData, rows: np.ndarray) -> Json:
    """What the offline page counts from."""
    outcomes = zlib.compress(result.replicates.packed[rows].tobytes(), 1)
    peaks = result.replicate_peaks
    return {
        "outcomes": base64.b64encode(outcomes).decode(),
        "ownCentres": reviewed.own_centres(result),
        "ownTotals": peaks.totals if peaks else None,
    }


@cache
def _modules() -> dict[str, str]:
    """The page's import map. It holds the scripts themselves, so the page is one file."""
    modules = {}
    for path in sorted(Path(__file__).with_name("scripts").glob("*.js")):
        # A module in a data URL has no folder for "./" to start from.
        source = path.read_bytes().replace(b'"./', b'"scripts/')
        encoded = base64.b64encode(source).decode()
        modules[f"scripts/{path.name}"] = f"data:text/javascript;base64,{encoded}"
    return modules


def _rules() -> Json:
    """Python's constants, so that the page has none of its own."""
    return {
        "thresholds": list(THRESHOLDS.values()),
        "replicates": REPLICATES,
        "samePlaceUm": SAME_PLACE_UM,
        "sameCellUm": reviewed.SAME_CELL_UM,
        "latticeSteps": reviewed.LATTICE_STEPS,
        "latticeFields": reviewed.LATTICE_FIELDS,
        "roundingSlack": reviewed.ROUNDING_SLACK,
        "settledChance": reviewed.SETTLED_CHANCE,
        "classes": CELL_CLASSES | AREA_CLASSES,
        "colours": COLOURS,
    }


def _rows_to_mail(
    result: ResultData, points: np.ndarray, radius: float, is_shown: np.ndarray
) -> np.ndarray:
    if len(points) <= _MOST_OFFLINE_POINTS:
        return np.arange(len(points))
    _, square = np.unique(points // radius, axis=0, return_inverse=True)
    crowding = np.bincount(square, result.replicates.counted.mean(1))[square]
    kept = max(_MOST_OFFLINE_POINTS, np.count_nonzero(is_shown))
    return np.sort(np.lexsort((-crowding, ~is_shown))[:kept])
