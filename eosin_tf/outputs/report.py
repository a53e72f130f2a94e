"""`report.html`: one offline page to read the answer and to review its cells."""

import base64
import math
import zlib

import numpy as np
import shapely
from scipy.spatial import KDTree

from eosin_tf.analysis.result import Result
from eosin_tf.analysis.wording import PLACES
from eosin_tf.clinical import DIAGNOSTIC, field_radius
from eosin_tf.counting.replicates import REPLICATES
from eosin_tf.labels.annotations import REVIEW_FORMAT
from eosin_tf.outputs.pages import data_url, render
from eosin_tf.storage import Json

_LATTICE_STEPS = 6  # Between a field's centre and its edge.


def report_html(result: Result) -> str:
    summary = result.findings
    data = _page_data(result) if summary.tissue_mm2 else None
    return render(
        "report.html",
        summary=summary,
        where=PLACES[summary.region],
        data=data,
        pictures=result.pictures,
    )


def _page_data(result: Result) -> Json:
    """Positions are in the input's pixels."""
    summary, replicates, roi = result.findings, result.replicates, result.regions.roi
    frame = shapely.box(*result.bounds)
    points = replicates.points / summary.mpp
    if summary.peak and result.replicate_peaks:
        radius = field_radius(summary.peak.hpf_mm2) / summary.mpp
        centres = np.array([(field.x, field.y) for field in summary.fields])
        peaks = result.replicate_peaks.centres / summary.mpp
    else:  # The whole picture is the one field.
        radius = math.hypot(*result.bounds.size)
        centres = peaks = np.array([result.bounds.size]) / 2
    circles = shapely.buffer(shapely.points(centres), radius, quad_segs=32)
    areas = shapely.intersection(circles, frame if roi is None else frame & roi)
    members = KDTree(points[: len(result.cells)]).query_ball_point(centres, radius)
    spacing = radius / _LATTICE_STEPS
    fragments = result.regions.fragments or {1: frame}
    fragment_of = np.zeros(len(points), int)
    for number, outline in fragments.items():
        fragment_of[shapely.contains_xy(outline, *points.T)] = number
    outcomes = replicates.real | replicates.missed << 1
    return {
        "id": summary.result_id,
        "format": REVIEW_FORMAT,
        "name": summary.input.stem,
        "mpp": summary.mpp,
        "diagnostic": DIAGNOSTIC,
        "hasPeak": summary.peak is not None,
        "warned": bool(summary.warnings),
        "radius": radius,
        "points": points.tolist(),
        "candidates": len(result.cells),
        "fragmentOf": fragment_of.tolist(),
        "fragments": {number: outline.bounds for number, outline in fragments.items()},
        "replicates": REPLICATES,
        "outcomes": base64.b64encode(zlib.compress(outcomes.tobytes(), 1)).decode(),
        "peakCentres": peaks.tolist(),
        "lattice": (_lattice(points, spacing) if summary.peak else centres).round(1).tolist(),
        "slack": spacing / math.sqrt(2) + 0.1,
        "fields": [
            {
                "centre": centre.tolist(),
                "area": area.__geo_interface__,
                "image": data_url(pane.tissue),
                "box": pane.tissue.box,
                "layers": {name: data_url(layer) for name, layer in pane.layers.items()},
                "layerBox": pane.layers["entropy"].box,
            }
            for centre, area, pane in zip(centres, areas, result.pictures.panes, strict=True)
        ],
        "cells": [
            {
                "point": row,
                "field": field,
                "ring": result.cells[row].outline,
                "p": result.cells[row].probability,
                "detected": result.cells[row].detected,
            }
            for field, rows in enumerate(members)
            for row in sorted(rows)
        ],
    }


def _lattice(points: np.ndarray, spacing: float) -> np.ndarray:
    """Field positions near the points, among which the page looks for a new peak."""
    side = _LATTICE_STEPS
    squares = np.unique(np.floor(points / (side * spacing)), axis=0)
    squares = np.unique(
        (squares[:, None] + np.mgrid[-1:2, -1:2].reshape(2, -1).T).reshape(-1, 2), axis=0
    )
    nodes = (squares[:, None] * side + np.mgrid[:side, :side].reshape(2, -1).T + 0.5).reshape(
        -1, 2
    ) * spacing
    return np.asarray(nodes[KDTree(points).query(nodes)[0] <= (side + 1) * spacing])
