"""Review files: reading each format, writing them, and what training may learn from one."""

import json
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.shapes import areas_of
from eosin_tf.labels.qupath import feature, read_geojson
from eosin_tf.labels.shapes import Annotations, Shape
from eosin_tf.result.decisions import (
    REVIEW_FORMAT,
    Action,
    AreaVerdict,
    Review,
    polygons_of,
)
from eosin_tf.storage import Json, from_json, json_hash, stable_id

# Copies end in " (1)", " 2", " - Copy" and the like. A hidden file is one of macOS's own.
_REVIEW_NAME = re.compile(r"[^.].*\.review([^a-z].*)?\.geojson", re.IGNORECASE)
_WRITTEN_BY_PREDICT = ("cells.geojson", "fields.geojson", "tissue.geojson")
CELL_CLASSES = {
    "accepted": "Eosinophil",
    "rejected": "Not eosinophil",
    "skipped": "Undecided",
    "unseen": "Undecided",
}
AREA_CLASSES = {"confirmed": "Reviewed", "excluded": "Excluded", "included": "Included"}


class DamagedReview(UserError):
    """A review file that cannot be read. Its `cause` completes a sentence on the file."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}. Copy or download it again, or remove it.")
        self.cause = cause


def is_review_file(path: Path) -> bool:
    return bool(_REVIEW_NAME.fullmatch(path.name))


def review_files(folder: Path) -> list[Path]:
    """Those in a result's folder, whatever they have been renamed to."""
    names = [name for name in os.listdir(folder) if name.lower().endswith(".geojson")]
    others = [folder / name for name in sorted(names) if name not in _WRITTEN_BY_PREDICT]
    return [path for path in others if is_review_file(path) or _has_decisions(path)]


def _has_decisions(path: Path) -> bool:
    with suppress(OSError):
        return not path.name.startswith(".") and b'"eosin_tf":' in path.read_bytes()
    return False


def read_review(path: Path) -> Review:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise DamagedReview(path, f"cannot be opened ({error.strerror})") from error
    except ValueError as error:
        raise DamagedReview(path, "is cut short or damaged") from error
    if not isinstance(content, dict) or "eosin_tf" not in content:
        raise DamagedReview(path, "holds no decisions, as when another program has saved it")
    try:
        review = parse_review(path, content)
        check_shapes(review.actions)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise DamagedReview(path, "holds damaged decisions") from error
    return review


def check_shapes(actions: list[Action]) -> None:
    """Raise ValueError where an outline has too few corners to be one."""
    for action in actions:
        polygons = [rings for area in action.areas for rings in area.polygons]
        polygons += [[cell.outline] for cell in action.cells if cell.outline]
        if not all(rings and min(map(len, rings)) >= 3 for rings in polygons):
            raise ValueError("an outline has under three corners")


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
    identity = "format-1-" + json_hash(content["features"])[:16]
    time = saved.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return from_json(Action, {"id": identity, "time": time, "cells": cells, "areas": areas})


def review_geojson(review: Review) -> Json:
    """The file's content. The features show the present state in QuPath, and are not read back."""
    shapes = [(cell.geometry, CELL_CLASSES[cell.verdict]) for cell in review.cells]
    shapes += [(a.geometry, AREA_CLASSES[a.verdict]) for a in review.areas if a.polygons]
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
