"""The geometry of what annotation tools store: ellipses, splines, nested rings and runs."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely import affinity


def ellipse_in(left: float, top: float, right: float, bottom: float) -> shapely.Geometry:
    circle = shapely.Point((left + right) / 2, (top + bottom) / 2).buffer(1)
    return affinity.scale(circle, abs(right - left) / 2, abs(bottom - top) / 2)


def outline_through(points: np.ndarray) -> shapely.Geometry:
    """A polygon or, from too few points for one, a point."""
    return shapely.Polygon(points) if len(points) >= 3 else shapely.MultiPoint(points[:1])


def line_through(points: np.ndarray) -> shapely.Geometry:
    return shapely.LineString(points) if len(points) >= 2 else shapely.MultiPoint(points)


def closed_spline(points: np.ndarray) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    curve = CubicSpline(range(len(points) + 1), [*points, points[0]], bc_type="periodic")
    return np.asarray(curve(np.arange(0, len(points), 1 / 8)))


def repaired(polygon: shapely.Polygon) -> shapely.Geometry:
    """A valid area, with any crossing undone. A ring within a hole is an island."""
    if polygon.is_valid:
        return polygon
    solid = _solid(polygon.exterior)
    return solid - within_rings(list(polygon.interiors)) if polygon.interiors else solid


def within_rings(rings: Sequence[np.ndarray | shapely.LinearRing]) -> shapely.Geometry:
    """A ring within another is a hole, one within that an island, and so on."""
    areas = np.array([_solid(ring) for ring in rings], object)
    inner, _ = shapely.STRtree(areas).query(areas, "within")
    depths = np.bincount(inner, minlength=len(areas))  # Each lies within itself too.
    whole = shapely.Polygon()
    for depth in np.unique(depths):
        layer = shapely.union_all(areas[depths == depth])
        whole = whole | layer if depth % 2 else whole - layer
    return whole


def _solid(ring: np.ndarray | shapely.LinearRing) -> shapely.Geometry:
    return shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)


def area_of_runs(runs: Sequence[int], width: int) -> shapely.Geometry:
    """Of a mask that is stored row by row, as the lengths of its runs of 0, 1, 0 and so on."""
    if min(runs, default=0) < 0:
        raise ValueError("a mask has a run of negative length")
    ends = np.cumsum(runs).tolist()
    boxes = []
    for start, stop in zip(ends[::2], ends[1::2], strict=False):
        (top, left), (bottom, right) = divmod(start, width), divmod(stop, width)
        if top == bottom:
            boxes.append((left, top, right, top + 1))
        else:
            boxes.append((left, top, width, top + 1))
            boxes.append((0, top + 1, width, bottom))
            boxes.append((0, bottom, right, bottom + 1))
    areas = shapely.box(*np.reshape(boxes, (-1, 4)).T)
    return shapely.union_all(areas[shapely.area(areas) > 0]).simplify(0)
