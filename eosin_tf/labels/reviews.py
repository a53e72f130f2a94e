"""Review files: reading each format, writing them, and what training may learn from one."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import shapely

from eosin_tf.errors import UserError, reading
from eosin_tf.images.shapes import areas_of
from eosin_tf.labels.qupath import feature, read_geojson
from eosin_tf.labels.shapes import Annotations, Shape
from eosin_tf.result.decisions import (
    FORMAT_1_ID,
    REVIEW_FORMAT,
    Action,
    AreaVerdict,
    Review,
    polygons_of,
)
from eosin_tf.storage import Json, from_json, json_hash, stable_id

_REVIEW_NAME = re.compile(r".*\.review( ?\(\d+\))?\.geojson", re.IGNORECASE)
CELL_CLASSES = {
    "accepted": "Eosinophil",
    "rejected": "Not eosinophil",
    "skipped": "Undecided",
    "unseen": "Undecided",
}
AREA_CLASSES = {"confirmed": "Reviewed", "excluded": "Excluded", "included": "Included"}


def is_review_file(path: Path) -> bool:
    return bool(_REVIEW_NAME.fullmatch(path.name))


def review_files(folder: Path) -> list[Path]:
    return sorted(filter(is_review_file, folder.iterdir()))


def read_review(path: Path) -> Review:
    with reading(path, "review decisions", "Download it again from the report."):
        return parse_review(path, json.loads(path.read_bytes()))


def parse_review(path: Path, content: Json) -> Review:
    header = content["eosin_tf"]
    if header["format_version"] > REVIEW_FORMAT:
        raise UserError(f"{path}: comes from a later release. Upgrade eosin_tf.")
    if header["format_version"] == 1:
        return Review(mpp=header["mpp"], actions=[_from_format_1(path, content)])
    return from_json(Review, header)


def _from_format_1(path: Path, content: Json) -> Action:
    """Such a file holds only the last state, as features."""
    cell_verdicts = {label: verdict for verdict, label in CELL_CLASSES.items()}
    area_verdicts = {label: verdict for verdict, label in AREA_CLASSES.items()}
    cells, areas = [], []
    for shape in read_geojson(path, content).shapes:
        at = shape.geometry.centroid.coords[0]
        polygons = polygons_of(shape.geometry)
        if shape.label in cell_verdicts:
            outline = polygons[0][0] if polygons else None
            cells.append({"at": at, "verdict": cell_verdicts[shape.label], "outline": outline})
        elif shape.label in area_verdicts:
            centre = at if shape.label == AREA_CLASSES["confirmed"] else None
            areas.append(
                {"verdict": area_verdicts[shape.label], "polygons": polygons, "centre": centre}
            )
    saved = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    identity = FORMAT_1_ID + json_hash(content["features"])[:16]
    time = saved.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return from_json(Action, {"id": identity, "time": time, "cells": cells, "areas": areas})


def review_geojson(review: Review) -> Json:
    """The file's content. The features show the present state in QuPath, and are not read back."""
    shapes = [(cell.geometry, CELL_CLASSES[cell.verdict]) for cell in review.cells]
    shapes += [(area.geometry, AREA_CLASSES[area.verdict]) for area in review.areas]
    features = [
        feature(stable_id(review.input_hash, "review", number), geometry.__geo_interface__, label)
        for number, (geometry, label) in enumerate(shapes)
    ]
    return {"type": "FeatureCollection", "features": features, "eosin_tf": review}


def review_annotations(path: Path, review: Review) -> Annotations:
    """What training may learn from it: nothing that is excluded."""
    excluded, confirmed = shapely.Polygon(), shapely.Polygon()
    for area in review.areas:
        if area.verdict == "confirmed":
            confirmed |= area.geometry
        elif area.verdict == "excluded":
            excluded |= area.geometry
        else:
            excluded -= area.geometry
    if review.within:
        confirmed &= AreaVerdict("included", review.within).geometry
    cells = [cell for cell in review.cells if not excluded.contains(shapely.Point(cell.at))]
    shapes = [Shape(cell.geometry, CELL_CLASSES[cell.verdict]) for cell in cells]
    checked = Shape(areas_of(confirmed - excluded), AREA_CLASSES["confirmed"])
    if not checked.geometry.is_empty and checked.is_region(review.mpp):
        shapes.append(checked)
    return Annotations(path, shapes, review.mpp, is_review=True)
