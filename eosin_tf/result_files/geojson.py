"""Cells and fields as QuPath objects."""

import shapely

from eosin_tf.labels.qupath import feature
from eosin_tf.labels.shapes import SQUAMOUS
from eosin_tf.result.cells import Cell
from eosin_tf.result.data import Regions
from eosin_tf.result.summary import Summary
from eosin_tf.result.wording import place_of_fields
from eosin_tf.result_files.loading import GEOJSON_FORMAT
from eosin_tf.storage import Json, stable_id


def cells_geojson(cells: list[Cell]) -> Json:
    features = []
    for cell in cells:
        geometry = {"type": "Polygon", "coordinates": [cell.outline]}
        label = "Eosinophil" if cell.detected else "Doubtful"
        measurements = {
            "probability": cell.probability,
            "area_um2": cell.area_um2,
            "score_spread": cell.score_spread,
            "p_epithelium": cell.p_epithelium,
            "epistemic": cell.epistemic,
        }
        known = {name: value for name, value in measurements.items() if value is not None}
        features.append(feature(cell.id, geometry, label, "detection", measurements=known))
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
                name=f"Field {number + 1} {place_of_fields(summary)}",
            )
        )
    return _collection(features)


def tissue_geojson(regions: Regions, result_id: str) -> Json:
    features = [
        feature(stable_id(result_id, "tissue", number), piece.__geo_interface__, SQUAMOUS)
        for number, piece in enumerate(shapely.get_parts(regions.epithelium))
    ]
    return _collection(features)


def _collection(features: list[Json]) -> Json:
    return {"type": "FeatureCollection", "features": features, "format_version": GEOJSON_FORMAT}
