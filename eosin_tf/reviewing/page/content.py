"""The data that the review page's scripts start from. Positions are in the input's pixels."""

import base64
from collections.abc import Callable

import numpy as np

from eosin_tf.clinical import THRESHOLDS
from eosin_tf.counting import decided, reviewed
from eosin_tf.counting.criterion import LEAST_GAP_RADII
from eosin_tf.counting.lattice import LATTICE_STEPS
from eosin_tf.counting.search import distances
from eosin_tf.counting.verdict import Verdict, judge_review, sides_of, sides_of_rule
from eosin_tf.labels.qupath import COLOURS
from eosin_tf.labels.reviews import AREA_CLASSES, CELL_CLASSES
from eosin_tf.report.pages import data_url
from eosin_tf.result.audit import ACTION_WORDS
from eosin_tf.result.counts import Rule
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import SAME_PLACE_UM, Review, polygons_of
from eosin_tf.result.pictures import Pane, Picture
from eosin_tf.result.replicates import REPLICATES, deflated
from eosin_tf.reviewing.page.mailing import file_name, fit_panes
from eosin_tf.reviewing.page.setting import Setting
from eosin_tf.storage import Json, json_bytes

_FAINT = 0.1  # The page draws no undecided candidate below this, so offline it has no outline.
_MOST_OFFLINE_POINTS = 4000  # Their replicates take over 1 MB. Past this, the densest are kept.


def page_data(result: ResultData, setting: Setting) -> Json:
    """What a central reader must not know is left out here, not hidden by the page."""
    summary, pictures, regions, app = result.findings, result.pictures, result.regions, setting.app
    centres, radius = decided.field_geometry(result)
    points = decided.page_points(result)
    is_shown = distances(points, centres).min(1) <= 1.5 * radius
    rows = np.arange(len(points)) if app else _rows_to_mail(result, points, radius, is_shown)
    is_partial = len(rows) < len(points)
    # Offline, the page tries no other fields for a criterion than those that it has.
    has_several_fields = summary.criterion is not None and summary.criterion.fields > 1
    can_search = not is_partial and (app is not None or not has_several_fields)
    is_faint = np.array([cell.probability < _FAINT for cell in result.cells], bool)
    has_outline = (is_shown[: len(is_faint)] & ~is_faint) | bool(app)
    backdrops = [pictures.overview, None if setting.hides_model else pictures.density]
    review = result.review or result.review_of([])
    data = {
        "app": app,
        "model": summary.model_hash,
        "size": result.bounds.size,
        "mpp": summary.mpp,
        "actions": setting.shown_part(review).actions,
        "whyClosed": setting.why_closed(review),
        "notes": setting.notes,
        "hidesModel": setting.hides_model,
        "showsOwnCount": setting.hides_model or bool(review.blind_readers),
        "rules": _rules(summary.criterion),
        "hasFields": bool(summary.fields),
        "hasPeak": summary.peak is not None,
        "canBeLow": reviewed.can_be_low(summary) and can_search,
        "warnings": [warning.places for warning in summary.warnings],
        "radius": radius,
        "points": points[rows],
        "cells": _cells(result, rows, has_outline, setting.hides_model),
        "replicates": None if app else _replicates(result, rows),
        "backdrops": [{"image": data_url(one), "box": one.box} for one in backdrops if one],
        "epithelium": polygons_of(regions.epithelium) if regions.epithelium else [],
        "epitheliumMm2": summary.epithelium_mm2,
        "roi": polygons_of(regions.roi) if regions.roi else None,
        "fragments": [polygons_of(outline) for outline in regions.fragments.values()],
    }
    panes = pictures.panes if app else fit_panes(pictures.panes, len(json_bytes(data)))
    data["fields"] = [
        {"centre": centre, "pane": _stored_pane_data(pane, stored, setting)}
        for centre, pane, stored in zip(centres, panes, pictures.panes, strict=True)
    ]
    if setting.reading == "open":
        data |= _for_files(result)
    if setting.reading != "blind" and review.blind_readers:
        data |= _central_reading(review, judge_review(result, review), setting)
    return data


def pane_data(pane: Pane, hides_model: bool, address_of: Callable[[Picture], str]) -> Json:
    layers = {} if hides_model else pane.layers
    return {
        "image": address_of(pane.tissue),
        "box": pane.tissue.box,
        "layers": {name: address_of(layer) for name, layer in layers.items()},
        "layerBox": layers["entropy"].box if layers else pane.tissue.box,
    }


def _stored_pane_data(shown: Pane, stored: Pane, setting: Setting) -> Json:
    """Where the page carries a lighter picture than the stored one, it also names that file."""
    content = pane_data(shown, setting.hides_model, _address_in_app if setting.app else data_url)
    if shown.tissue is not stored.tissue:
        content["finer"] = file_name(stored.tissue)
    return content


def _address_in_app(picture: Picture) -> str:
    return f"picture/{picture.digest}"


def _cells(
    result: ResultData, rows: np.ndarray, has_outline: np.ndarray, hides_model: bool
) -> list[Json]:
    """`rank` puts the likeliest first."""
    probabilities = np.array([cell.probability for cell in result.cells])
    ranks = np.argsort(np.argsort(-probabilities, kind="stable")).tolist()
    cells = []
    for row in rows[rows < len(result.cells)].tolist():
        cell = result.cells[row]
        opinion = {} if hides_model else {"p": cell.probability, "detected": cell.detected}
        outline = cell.outline.round(1) if has_outline[row] else None
        cells.append({"rank": ranks[row], "outline": outline, **opinion})
    return cells


def _for_files(result: ResultData) -> Json:
    """What downloads need. It names the slide."""
    summary = result.findings
    return {
        "name": summary.input.file_stem,
        "resultId": summary.result_id,
        "blankReview": result.review_of([]),
        "hashes": [summary.input_hash, *summary.earlier_hashes],
    }


def _central_reading(review: Review, verdict: Verdict, setting: Setting) -> Json:
    if setting.reading == "final":
        readings = [
            vars(reading) | {"actions": review.only("blind", reading.reader).standing}
            for reading in verdict.readings
        ]
        return {"readings": readings, "blindActions": len(review.only("blind").actions)}
    counts = "; ".join(reading.in_words for reading in verdict.readings)
    shown = "the final one" if verdict.is_adjudicated else f"that of {review.blind_readers[0]}"
    outcome = f"{verdict.status.capitalize()}. {counts}. The reading shown is {shown}."
    return {"outcome": {"words": outcome, "isSettled": verdict.is_settled}}


def _replicates(result: ResultData, rows: np.ndarray) -> Json:
    """What the offline page counts from."""
    outcomes = deflated(result.replicates.packed[rows])
    peaks, chosen = result.replicate_peaks, result.criterion_fields
    return {
        "ownFields": (chosen.centres / result.findings.mpp).round(2) if chosen else None,
        "ownWeakest": chosen.totals[:, -1] if chosen else None,
        "outcomes": base64.b64encode(outcomes).decode(),
        "ownCentres": reviewed.own_centres(result),
        "ownTotals": peaks.totals if peaks else None,
    }


def _rules(rule: Rule | None) -> Json:
    """Python's constants, so that the page has none of its own."""
    thresholds: list[Json] = [
        {"least": least, "fields": 1, "isRemission": least != named, **sides_of(named)}
        for named, least in THRESHOLDS.items()
    ]
    if rule:
        question: Json = {"least": rule.threshold, "fields": rule.fields, "isRemission": False}
        thresholds = [question | sides_of_rule(rule)]
    return {
        "thresholds": thresholds,
        "leastGapRadii": LEAST_GAP_RADII,
        "replicates": REPLICATES,
        "samePlaceUm": SAME_PLACE_UM,
        "sameCellUm": decided.SAME_CELL_UM,
        "latticeSteps": LATTICE_STEPS,
        "latticeFields": reviewed.LATTICE_FIELDS,
        "roundingSlack": decided.ROUNDING_SLACK,
        "settledChance": reviewed.SETTLED_CHANCE,
        "mostUnreadShare": reviewed.MOST_UNREAD_SHARE,
        "classes": CELL_CLASSES | AREA_CLASSES,
        "colours": COLOURS,
        "words": ACTION_WORDS,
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
