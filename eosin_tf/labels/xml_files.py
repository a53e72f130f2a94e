"""The XML of ImageScope, HALO and ASAP."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from eosin_tf.labels.holes import Cutting, lies_in
from eosin_tf.labels.outlines import closed_spline, ellipse_in, outline_through
from eosin_tf.labels.shapes import Annotations, Shape, valid_shapes

# ImageScope numbers the types of region, and HALO names them.
_POLYGON, _RECTANGLE, _ELLIPSE, _ARROW, _RULER = "Polygon", "Rectangle", "Ellipse", "Arrow", "Ruler"
_NUMBERED = {"0": _POLYGON, "1": _RECTANGLE, "2": _ELLIPSE, "3": _ARROW, "4": _RULER}
_JOIN_SHARE = 0.15  # Strokes meet if their ends are this near, of the gap that each leaves open.
_LEAST_OPEN_GAP = 4.0  # In pixels: a stroke whose own ends are nearer is closed.


@dataclass(frozen=True)
class _Region:
    points: np.ndarray
    kind: str
    label: str
    is_hole: bool


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # The writers follow the system's locale.


def _vertices(element: Element, *tags: str) -> np.ndarray:
    vertices = [vertex for tag in tags for vertex in element.iter(tag)]
    points = [(_number(vertex.attrib["X"]), _number(vertex.attrib["Y"])) for vertex in vertices]
    return np.reshape(points, (-1, 2))


def read_asap(path: Path, root: Element) -> Annotations:
    shapes: list[Shape] = []
    rulers = 0
    for annotation in root.iter("Annotation"):
        points, kind = _vertices(annotation, "Coordinate"), annotation.get("Type")
        group = annotation.get("PartOfGroup", "None")
        if kind == "Measurement":
            rulers += 1
            continue
        if kind == "Spline" and len(points) >= 3:
            points = closed_spline(points)
        are_dots = kind in ("Dot", "PointSet")
        geometry = shapely.MultiPoint(points) if are_dots else outline_through(points)
        shapes += valid_shapes(geometry, "" if group == "None" else group)
    return Annotations(path, shapes, rulers=rulers)


def read_layers(path: Path, root: Element) -> Annotations:
    """ImageScope's and HALO's layers of regions."""
    layers = []
    rulers = 0
    for layer in root.iter("Annotation"):
        layer_names = [layer.get("Name", ""), *_attribute_names(layer)]
        regions = []
        for element in layer.iter("Region"):
            points, kind = _vertices(element, "Vertex", "V"), element.get("Type", _POLYGON)
            kind = _NUMBERED.get(kind, kind)
            if kind in (_ARROW, _RULER):
                rulers += 1
            elif len(points):
                names = [*layer_names, *_attribute_names(element), element.get("Text", "")]
                label = ": ".join(dict.fromkeys(filter(None, map(str.strip, names))))
                is_hole = element.get("NegativeROA", "").lower() in ("1", "true")
                regions.append(_Region(points, kind, label, is_hole))
        layers.append(_join_strokes(regions))
    mpp = _number(root.get("MicronsPerPixel") or "0") or None
    return Annotations(path, _with_holes(layers), mpp, rulers=rulers)


def _attribute_names(element: Element) -> list[str]:
    """A class stands as an attribute's name or, under a name such as Description, as its value."""
    names = []
    for attribute in element.findall("Attributes/Attribute"):
        name, value = attribute.get("Name", ""), attribute.get("Value", "")
        names.append(value if value or name == "Description" else name)
    return [name for name in names if any(map(str.isalpha, name))]


def _geometry(region: _Region) -> shapely.Geometry:
    points = region.points
    if region.kind == _RECTANGLE and len(points) == 2:
        return shapely.box(*points[0], *points[1])
    if region.kind == _ELLIPSE:
        return ellipse_in(*points.min(0), *points.max(0))
    return outline_through(points)


def _join_strokes(regions: list[_Region]) -> list[_Region]:
    """Open strokes that meet end to end, all the way round, become one outline."""
    ends = np.reshape([region.points[[0, -1]] for region in regions], (-1, 2, 2))
    gaps = np.hypot(*(ends[:, 0] - ends[:, 1]).T)
    is_hole = np.array([region.is_hole for region in regions], bool)
    is_free = (gaps > _LEAST_OPEN_GAP) & np.array([r.kind == _POLYGON for r in regions], bool)
    index = shapely.STRtree(shapely.points(ends.reshape(-1, 2)))
    joined, used = [], set[int]()
    for first, region in enumerate(regions):
        if first in used:
            continue
        chain, points = [first], region.points
        while is_free[first]:
            reach = _JOIN_SHARE * gaps[chain[-1]]
            if len(chain) > 1 and np.hypot(*(points[-1] - points[0])) <= reach:
                names = max((regions[number].label for number in chain), key=len)
                region = replace(region, points=points, label=names)
                used.update(chain)
                break
            near = [
                divmod(int(end), 2)
                for end in index.query(shapely.Point(points[-1]), "dwithin", reach)
            ]
            near = [
                (number, end)
                for number, end in near
                if number > first
                and number not in used
                and number not in chain
                and is_free[number]
                and is_hole[number] == region.is_hole
            ]
            if not near:
                break
            number, end = min(near, key=lambda pair: np.hypot(*(ends[pair] - points[-1])))
            chain.append(number)
            points = np.vstack([points, regions[number].points[:: -1 if end else 1]])
        joined.append(region)
    return joined


def _with_holes(layers: Sequence[list[_Region]]) -> list[Shape]:
    """A hole cuts shapes of its own layer or else of any, but not the islands that lie in it.

    One that cuts nothing is an area to ignore.
    """
    shapes, layer_of, holes = [], [], []
    for layer, regions in enumerate(layers):
        for region in regions:
            for shape in valid_shapes(_geometry(region), region.label):
                if region.is_hole:
                    holes.append((layer, shape))
                else:
                    shapes.append(shape)
                    layer_of.append(layer)
    cutting, ignored = Cutting(shapes), []
    for layer, hole in holes:
        around = [n for n in cutting.touched_by(hole) if not lies_in(shapes[n], hole)]
        if own := [n for n in around if layer_of[n] == layer]:
            cutting.cut(hole, own)
        elif any(lies_in(hole, shapes[n]) for n in around):
            cutting.cut(hole, around)
        else:
            ignored.append(Shape(hole.geometry, "Ignore*"))
    return cutting.remains() + ignored
