"""Read a file of annotations, whichever tool wrote it."""

import gzip
import json
from dataclasses import replace
from pathlib import Path

from defusedxml import ElementTree
from shapely import affinity

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import suffix
from eosin_tf.images.source import Source
from eosin_tf.labels.qupath import read_geojson
from eosin_tf.labels.reviews import parse_review, review_annotations
from eosin_tf.labels.shapes import Annotations
from eosin_tf.labels.xml_files import read_asap, read_imagescope
from eosin_tf.limits import MAX_ANNOTATION_BYTES

_FORMATS = "The formats read are QuPath GeoJSON, ImageScope XML and ASAP XML: export one of those."


def read_annotations(path: Path, source: Source | None = None) -> Annotations:
    """Shapes in the pixels of `source`, the image that they were drawn on. Entities are refused."""
    if source and source.scenes:
        raise UserError(
            f"{path}: does not say to which of the {len(source.scenes)} scenes of "
            f"{source.path.name} it belongs. Export each scene as a file of its own."
        )
    with reading(path, "annotations", _FORMATS):
        with gzip.open(path) if suffix(path).endswith(".gz") else path.open("rb") as file:
            data = file.read(MAX_ANNOTATION_BYTES + 1)
        if len(data) > MAX_ANNOTATION_BYTES:
            raise UserError(
                f"{path}: is past the limit of {MAX_ANNOTATION_BYTES:,} bytes. Split it."
            )
        if suffix(path) == ".xml":
            return _from_xml(path, data, source)
        content = json.loads(data)
        if isinstance(content, dict) and "eosin_tf" in content:
            return review_annotations(path, parse_review(path, content))
        return read_geojson(path, content)


def _from_xml(path: Path, data: bytes, source: Source | None) -> Annotations:
    root = ElementTree.fromstring(data.lstrip())
    if root.tag == "ASAP_Annotations":
        annotations = read_asap(path, root)
    elif root.tag != "Annotations":
        raise ValueError(f"<{root.tag}> is neither ImageScope's root nor ASAP's")
    elif source and source.vendor == "leica":
        raise UserError(
            f"{path}: ImageScope may turn and shift its coordinates on a Leica SCN slide, so they "
            "cannot be placed. Draw the shapes in QuPath."
        )
    else:
        annotations = read_imagescope(path, root)
    # XML counts from the corner of the file, and QuPath from that of the scanned area.
    x, y = source.origin if source else (0, 0)
    moved = [
        replace(s, geometry=affinity.translate(s.geometry, -x, -y)) for s in annotations.shapes
    ]
    return replace(annotations, shapes=moved)
