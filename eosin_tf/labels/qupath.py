"""QuPath's GeoJSON, read and written."""

import ast
from pathlib import Path
from typing import Any

import shapely

from eosin_tf.labels.shapes import SQUAMOUS, Annotations, Shape, gather
from eosin_tf.storage import Json

# QuPath throws on a class without a colour.
COLOURS = {
    "Eosinophil": [0, 200, 83],
    "Not eosinophil": [255, 82, 82],
    "Doubtful": [255, 193, 7],
    "Undecided": [255, 193, 7],
    "Field": [33, 150, 243],
    "Reviewed": [33, 150, 243],
    "Excluded": [120, 120, 120],
    "Included": [0, 188, 212],
    SQUAMOUS: [0, 188, 212],
}


def feature(
    identity: str, geometry: Json, label: str, kind: str = "annotation", **properties: object
) -> Json:
    classification = {"name": label, "color": COLOURS[label]}
    return {
        "type": "Feature",
        "id": identity,
        "geometry": geometry,
        "properties": {"objectType": kind, "classification": classification, **properties},
    }


def read_geojson(path: Path, content: Any) -> Annotations:
    features = content
    if isinstance(content, dict):
        features = content.get("features", [content])
    if not isinstance(features, list) or not all(
        isinstance(f, dict) and "type" in f for f in features
    ):
        raise ValueError("it is JSON, but not GeoJSON")
    drawn = []
    for entry in features:
        properties, stored = entry.get("properties") or {}, entry.get("geometry", entry)
        if stored:
            label, name = _class_of(properties.get("classification")), properties.get("name") or ""
            drawn.append(
                Shape(shapely.geometry.shape(stored), label, str(name), _score(properties))
            )
    return gather(path, drawn)


def _class_of(classification: Any) -> str:
    """A derived class has its names joined, the most general first."""
    if isinstance(classification, str) and classification.lstrip().startswith("{"):
        classification = ast.literal_eval(classification.strip())  # GeoPandas saves it as text.
    if not isinstance(classification, dict):
        return str(classification or "")
    names = classification.get("names") or [
        _class_of(classification.get("parentClass")),
        classification.get("name"),
    ]
    return ": ".join(filter(None, names))


def _score(properties: Json) -> float | None:
    measurements = properties.get("measurements")
    score = measurements.get("score") if isinstance(measurements, dict) else None
    return float(score) if isinstance(score, int | float) and 0 <= score <= 1 else None
