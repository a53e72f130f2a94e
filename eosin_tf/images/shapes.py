"""Between outlines and pixels. A pixel's centre lies at 0.5."""

from collections.abc import Iterable
from functools import singledispatch

import cv2
import numpy as np
import shapely

from eosin_tf.images.grid import Box


def pixels_inside(geometry: shapely.Geometry, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns, counted within the box, of the pixels whose centres the shape holds."""
    part = Box.around(*geometry.bounds).clipped(box)
    rows, columns = np.ogrid[part.slices]
    shapely.prepare(geometry)
    rows, columns = np.nonzero(shapely.contains_xy(geometry, columns + 0.5, rows + 0.5))
    return rows + part.top - box.top, columns + part.left - box.left


def fill(shapes: Iterable[shapely.Geometry], box: Box) -> np.ndarray:
    """`[rows, columns]`, boolean: the pixels of the box that any of the shapes holds."""
    mask = np.zeros(box.shape, bool)
    for shape in shapes:
        if not shape.is_empty:
            mask[pixels_inside(shape, box)] = True
    return mask


def areas_of(geometry: shapely.Geometry) -> shapely.MultiPolygon:
    """The geometry without the lines and points that cutting shapes can leave."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon([part for part in parts if part.area])


def trace(mask: np.ndarray, scale: float = 1.0) -> shapely.MultiPolygon:
    """The outlines of a boolean mask, with their holes, at `scale` units a pixel."""
    contours, hierarchy = cv2.findContours(
        mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    if not contours:
        return shapely.MultiPolygon()
    # Contours run through the centres of the border pixels; repeating points closes short ones.
    rings = [np.resize(contour[:, 0], (max(len(contour), 4), 2)) + 0.5 for contour in contours]
    parents = hierarchy[0, :, 3]
    pieces = []
    for number in np.flatnonzero(parents < 0):
        holes = [rings[child] for child in np.flatnonzero(parents == number)]
        through_centres = shapely.make_valid(
            shapely.Polygon(rings[number], holes), method="structure"
        )
        pieces.append(through_centres.buffer(0.5, cap_style="square", join_style="mitre"))
    outline = shapely.union_all(pieces).simplify(0.6)
    return areas_of(shapely.transform(outline, lambda xy: xy * scale))


@singledispatch
def close_pairs(points: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices of each two different points within the distance, in both orders."""
    shapes = shapely.points(points)
    first, second = shapely.STRtree(shapes).query(shapes, "dwithin", distance)
    return first[first != second], second[first != second]
