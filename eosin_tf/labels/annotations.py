"""Read a file of annotations, whichever tool wrote it."""

import gzip
import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from shapely import affinity

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import suffix
from eosin_tf.images.source import Source
from eosin_tf.labels.image_sets import ImageSet, read_coco, read_cvat
from eosin_tf.labels.imagej import read_imagej
from eosin_tf.labels.ndpa import read_ndpa
from eosin_tf.labels.qupath import read_geojson
from eosin_tf.labels.reviews import parse_review, review_annotations
from eosin_tf.labels.shapes import Annotations, check_annotation_size
from eosin_tf.labels.xml_files import read_asap, read_layers
from eosin_tf.limits import MAX_ANNOTATION_BYTES

_FORMATS = (
    "The formats read are QuPath GeoJSON, ImageScope XML, ASAP XML, HALO, NDP.view, ImageJ, CVAT "
    "XML and COCO JSON: export one of those."
)
_IMAGEJ_SUFFIXES, _XML_SUFFIXES = (".roi", ".zip"), (".xml", ".annotations", ".ndpa")


def read_annotations(path: Path, source: Source | None = None) -> Annotations:
    """Shapes in the pixels of `source`, the image that they were drawn on. Entities are refused."""
    if source and source.scenes:
        raise UserError(
            f"{path}: does not say to which of the {len(source.scenes)} scenes of "
            f"{source.path.name} it belongs. Export each scene as a file of its own."
        )
    with reading(path, "annotations", _FORMATS):
        if suffix(path) in _IMAGEJ_SUFFIXES:
            return read_imagej(path, source)
        content = _load(path)
        if isinstance(content, ImageSet):
            return content.annotations_of(source)
        if isinstance(content, Element):
            return _from_xml(path, content, source)
        if isinstance(content, dict) and "eosin_tf" in content:
            return review_annotations(path, parse_review(path, content))
        return read_geojson(path, content)


def listed_images(path: Path) -> list[Path]:
    """The images that a CVAT or COCO file names. Any other file names none."""
    if suffix(path) not in (".xml", ".json", ".json.gz"):
        return []
    with reading(path, "annotations", _FORMATS):
        content = _load(path)
    return [image.path for image in content.images] if isinstance(content, ImageSet) else []


def _load(path: Path) -> Any:
    """An `ImageSet`, other XML or other JSON."""
    stat = path.stat()
    version = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    content = _parse(path, version)
    if not isinstance(content, ImageSet):
        _parse.cache_clear()
    return content


@lru_cache(1)  # Each image of a set asks for the same file, and is spared parsing it again.
def _parse(path: Path, _version: tuple[int, ...]) -> Any:
    with gzip.open(path) if suffix(path).endswith(".gz") else path.open("rb") as file:
        data = file.read(MAX_ANNOTATION_BYTES + 1)
    check_annotation_size(path, len(data))
    if suffix(path) in _XML_SUFFIXES:
        root = ElementTree.fromstring(data.lstrip())
        is_cvat = root.tag == "annotations" and root.find("version") is not None
        return read_cvat(path, root) if is_cvat else root
    content = json.loads(data)
    is_coco = isinstance(content, dict) and {"images", "annotations"} <= content.keys()
    return read_coco(path, content) if is_coco else content


def _from_xml(path: Path, root: Element, source: Source | None) -> Annotations:
    if root.tag == "annotations" and all(child.tag == "ndpviewstate" for child in root):
        return read_ndpa(path, root, source)
    x, y = source.origin if source else (0, 0)
    if root.tag == "ASAP_Annotations":
        annotations = read_asap(path, root)
    elif root.tag != "Annotations":
        raise ValueError(f"its root, <{root.tag}>, is of no known tool")
    elif root.find(".//V") is not None and (x or y):
        raise UserError(
            f"{path}: HALO may count from the corner of this slide or of its scanned area, so the "
            "shapes cannot be placed. Draw them in QuPath."
        )
    elif source and source.vendor == "leica":
        raise UserError(
            f"{path}: ImageScope may turn and shift its coordinates on a Leica SCN slide, so they "
            "cannot be placed. Draw the shapes in QuPath."
        )
    else:
        annotations = read_layers(path, root)
    # XML counts from the corner of the file, and QuPath from that of the scanned area.
    moved = [
        replace(s, geometry=affinity.translate(s.geometry, -x, -y)) for s in annotations.shapes
    ]
    return replace(annotations, shapes=moved)
