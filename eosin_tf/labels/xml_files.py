"""ImageScope and ASAP XML."""

from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely import affinity

from eosin_tf.labels.shapes import Annotations, Shape, valid_shapes

_POLYGON, _RECTANGLE, _ELLIPSE, _ARROW, _RULER = "01234"  # ImageScope's region types.
_JOIN_SHARE = 0.15  # Strokes meet if their ends are this near, of the gap that each leaves open.
_LEAST_OPEN_GAP = 4.0  # In pixels: a stroke whose own ends are nearer is closed.
_INSIDE_HOLE = 0.9  # A shape with this share of it in a hole was drawn there on purpose.


@dataclass(frozen=True)
class _Region:
    points: np.ndarray
    kind: str
    label: str
    is_hole: bool


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # Both writers follow the system's locale.


def _vertices(element: Element, tag: str) -> np.ndarray:
    points = [
        (_number(vertex.attrib["X"]), _number(vertex.attrib["Y"])) for vertex in element.iter(tag)
    ]
    return np.reshape(points, (-1, 2))


def _outline(points: np.ndarray) -> shapely.Geometry:
    return shapely.Polygon(points) if len(points) >= 3 else shapely.MultiPoint(points[:1])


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
            points = _closed_spline(points)
        geometry = shapely.MultiPoint(points) if kind in ("Dot", "PointSet") else _outline(points)
        shapes += valid_shapes(geometry, "" if group == "None" else group)
    return Annotations(path, shapes, rulers=rulers)


def _closed_spline(points: np.ndarray) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    curve = CubicSpline(range(len(points) + 1), [*points, points[0]], bc_type="periodic")
    return np.asarray(curve(np.arange(0, len(points), 1 / 8)))


def read_imagescope(path: Path, root: Element) -> Annotations:
    shapes: list[Shape] = []
    rulers = 0
    for layer in root.iter("Annotation"):
        layer_names = [layer.get("Name", ""), *_attribute_names(layer)]
        regions = []
        for element in layer.iter("Region"):
            points, kind = _vertices(element, "Vertex"), element.get("Type", _POLYGON)
            if kind in (_ARROW, _RULER):
                rulers += 1
            elif len(points):
                names = [*layer_names, *_attribute_names(element), element.get("Text", "")]
                label = ": ".join(dict.fromkeys(filter(None, map(str.strip, names))))
                regions.append(_Region(points, kind, label, element.get("NegativeROA") == "1"))
        shapes += _with_holes(_join_strokes(regions))
    mpp = _number(root.get("MicronsPerPixel") or "0") or None
    return Annotations(path, shapes, mpp, rulers=rulers)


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
        circle = shapely.Point((points.min(0) + points.max(0)) / 2).buffer(1)
        return affinity.scale(circle, *np.ptp(points, axis=0) / 2)
    return _outline(points)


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


def _with_holes(regions: list[_Region]) -> list[Shape]:
    """A hole cuts the shapes of its layer, but not those drawn inside it. One that cuts none is
    an area to ignore."""
    shapes, holes = (
        [
            shape
            for region in regions
            if region.is_hole == side
            for shape in valid_shapes(_geometry(region), region.label)
        ]
        for side in (False, True)
    )
    index = shapely.STRtree([shape.geometry for shape in shapes])
    unused = []
    for hole in holes:
        cut = [
            number
            for number in index.query(hole.geometry, "intersects")
            if (shapes[number].geometry & hole.geometry).area
            < _INSIDE_HOLE * shapes[number].geometry.area
        ]
        for number in cut:
            shapes[number] = replace(
                shapes[number], geometry=shapes[number].geometry - hole.geometry
            )
        if not cut:
            unused.append(Shape(hole.geometry, "Ignore*"))
    return shapes + unused
