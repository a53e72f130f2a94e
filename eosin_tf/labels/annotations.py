"""QuPath GeoJSON, ImageScope XML and ASAP XML, as shapes with class names."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from defusedxml import ElementTree
from scipy.interpolate import CubicSpline
from shapely import affinity

from eosin_tf.errors import UserError, reading
from eosin_tf.limits import MAX_ANNOTATION_BYTES
from eosin_tf.storage import Json

REVIEW_FORMAT = 1


@dataclass(frozen=True)
class Shape:
    """A valid area or a point, in full-resolution pixels."""

    geometry: shapely.Geometry
    label: str = ""

    @property
    def ignored(self) -> bool:
        return self.label.casefold().rstrip("*") in ("ignore", "doubtful", "undecided", "excluded")


@dataclass(frozen=True)
class Annotations:
    path: Path
    shapes: list[Shape]
    mpp: float | None = None
    is_review: bool = False  # Downloaded from report.html.


def read_annotations(path: Path, origin: tuple[int, int] = (0, 0)) -> Annotations:
    """Read a file. Lines are passed over, and XML entities are refused.

    Args:
        path: The file.
        origin: The corner of the slide's scanned area. QuPath counts from it; XML does not.
    """
    with reading(path, "annotations", "Export it again from QuPath, ImageScope or ASAP."):
        if path.stat().st_size > MAX_ANNOTATION_BYTES:
            raise UserError(
                f"{path}: is past the limit of {MAX_ANNOTATION_BYTES:,} bytes. Split it."
            )
        if path.suffix.lower() != ".xml":
            return _geojson(path, json.loads(path.read_bytes()))
        root = ElementTree.fromstring(path.read_bytes().lstrip())
        shapes = {"Annotations": _imagescope, "ASAP_Annotations": _asap}.get(root.tag)
        if shapes is None:
            raise ValueError(f"<{root.tag}> is neither ImageScope's root nor ASAP's")
        moved = [
            Shape(affinity.translate(shape.geometry, -origin[0], -origin[1]), shape.label)
            for shape in shapes(root)
        ]
        return Annotations(path, moved, _number(root.get("MicronsPerPixel") or "0") or None)


def _parts(geometry: shapely.Geometry, label: str) -> Iterator[Shape]:
    if not np.isfinite(shapely.get_coordinates(geometry)).all():
        raise ValueError("a coordinate is not a number")
    for part in shapely.get_parts(shapely.get_parts(geometry)):
        # A hand-drawn outline may cross itself. Its loops stay one shape.
        valid = shapely.make_valid(part, method="structure", keep_collapsed=False)
        if valid.area or valid.geom_type == "Point" and not valid.is_empty:
            yield Shape(valid, label.strip())


def _geojson(path: Path, content: Any) -> Annotations:
    review: Json = content.get("eosin_tf", {}) if isinstance(content, dict) else {}
    if review.get("format_version", 0) > REVIEW_FORMAT:
        raise UserError(f"{path}: comes from a later release. Upgrade eosin_tf.")
    features = content if isinstance(content, list) else content.get("features", [content])
    shapes: list[Shape] = []
    for feature in features:
        named = (feature.get("properties") or {}).get("classification") or ""
        if isinstance(named, dict):
            named = named.get("name") or ": ".join(named.get("names", []))
        if geometry := feature.get("geometry", feature):
            shapes += _parts(shapely.geometry.shape(geometry), named)
    return Annotations(path, shapes, review.get("mpp"), bool(review))


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # Both XML writers follow the system's locale.


def _vertices(element: Element, tag: str) -> np.ndarray:
    points = [
        (_number(vertex.attrib["X"]), _number(vertex.attrib["Y"])) for vertex in element.iter(tag)
    ]
    return np.reshape(points, (-1, 2))


def _outline(points: np.ndarray) -> shapely.Geometry:
    return shapely.Polygon(points) if len(points) >= 3 else shapely.MultiPoint(points[:1])


def _imagescope(root: Element) -> Iterator[Shape]:
    for layer in root.iter("Annotation"):
        shapes: list[Shape] = []
        holes: list[Shape] = []
        for region in layer.iter("Region"):
            points, kind = _vertices(region, "Vertex"), region.get("Type", "0")
            if kind in ("3", "4") or not len(points):  # Arrows and rulers.
                continue
            geometry = _outline(points)
            if kind == "1" and len(points) == 2:
                geometry = shapely.box(*points[0], *points[1])
            elif kind == "2":
                circle = shapely.Point((points.min(0) + points.max(0)) / 2).buffer(1)
                geometry = affinity.scale(circle, *np.ptp(points, axis=0) / 2)
            target = holes if region.get("NegativeROA") == "1" else shapes
            target += _parts(geometry, layer.get("Name") or region.get("Text", ""))
        cut = shapely.union_all([hole.geometry for hole in holes])
        for shape in shapes:
            if not (left := shape.geometry - cut if holes else shape.geometry).is_empty:
                yield Shape(left, shape.label)


def _asap(root: Element) -> Iterator[Shape]:
    for annotation in root.iter("Annotation"):
        points, kind = _vertices(annotation, "Coordinate"), annotation.get("Type")
        group = annotation.get("PartOfGroup", "None")
        if kind == "Spline" and len(points) >= 3:
            curve = CubicSpline(range(len(points) + 1), [*points, points[0]], bc_type="periodic")
            points = curve(np.arange(0, len(points), 1 / 8))
        if kind != "Measurement":
            geometry = (
                shapely.MultiPoint(points) if kind in ("Dot", "PointSet") else _outline(points)
            )
            yield from _parts(geometry, "" if group == "None" else group)
