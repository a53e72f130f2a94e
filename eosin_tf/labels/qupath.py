"""QuPath's GeoJSON objects."""

from eosin_tf.storage import Json

# QuPath throws on a class without a colour.
COLOURS = {"Eosinophil": [0, 200, 83], "Doubtful": [255, 193, 7], "Field": [33, 150, 243]}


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
