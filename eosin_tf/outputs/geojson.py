"""Cells and fields as QuPath objects."""

import shapely

from eosin_tf.analysis.cells import Cell, stable_id
from eosin_tf.analysis.loading import GEOJSON_FORMAT
from eosin_tf.analysis.summary import Summary
from eosin_tf.analysis.wording import PLACES
from eosin_tf.labels.qupath import feature
from eosin_tf.storage import Json


def cells_geojson(cells: list[Cell]) -> Json:
    features = []
    for cell in cells:
        geometry = {"type": "Polygon", "coordinates": [cell.outline]}
        label = "Eosinophil" if cell.detected else "Doubtful"
        measurements = {
            "probability": cell.probability,
            "area_um2": cell.area_um2,
            "score_spread": cell.score_spread,
        }
        features.append(feature(cell.id, geometry, label, "detection", measurements=measurements))
    return _collection(features)


def fields_geojson(summary: Summary) -> Json:
    features = []
    for number, field in enumerate(summary.fields):
        circle = shapely.Point(field.x, field.y).buffer(field.radius)
        low, high = field.interval
        measurements = {"detected": field.detected, "count": field.count, "low": low, "high": high}
        features.append(
            feature(
                stable_id(summary.result_id, "field", number),
                circle.__geo_interface__,
                "Field",
                measurements=measurements,
                name=f"Field {number + 1} {PLACES[summary.region]}",
            )
        )
    return _collection(features)


def _collection(features: list[Json]) -> Json:
    return {"type": "FeatureCollection", "features": features, "format_version": GEOJSON_FORMAT}
