"""Hamamatsu NDP.view's annotations."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.source import Source
from eosin_tf.labels.outlines import line_through, outline_through
from eosin_tf.labels.shapes import Annotations, Shape, gather


def read_ndpa(path: Path, root: Element, source: Source | None) -> Annotations:
    """It counts in nm from the centre of the glass slide. A shape's title is its class."""
    if source is None or source.pixel_size is None:
        raise UserError(
            f"{path}: is from NDP.view, whose shapes can be placed only on an image that states "
            "its pixel size. Use the NDPI slide that they were drawn on."
        )
    nm_per_pixel = 1000 * np.array(source.pixel_size)
    centre = np.array(source.bounds.size) / 2

    def in_pixels(nanometres: np.ndarray) -> np.ndarray:
        return np.asarray((nanometres - source.centre_nm) / nm_per_pixel + centre)

    drawn = []
    for view in root.iter("ndpviewstate"):
        unit = view.findtext("coordformat", "nanometers")
        if unit != "nanometers":
            raise ValueError(f"NDP.view has saved it in {unit}, not in nanometers")
        for annotation in view.iter("annotation"):  # A saved view has none.
            geometry = shapely.transform(_geometry(annotation), in_pixels)
            drawn.append(Shape(geometry, view.findtext("title", "")))
    return gather(path, drawn)


def _geometry(annotation: Element) -> shapely.Geometry:
    kind = annotation.get("type", "").lower()
    if kind == "pin":
        return shapely.Point(_point(annotation))
    if kind == "circle":
        return shapely.Point(_point(annotation)).buffer(float(annotation.findtext("radius", "")))
    if annotation.find("x1") is not None:  # A ruler or an arrow.
        return shapely.LineString([_point(annotation, "1"), _point(annotation, "2")])
    points = np.array([_point(point) for point in annotation.iter("point")])
    if not len(points):
        raise ValueError(f"it has an NDP.view shape of the unknown type {kind!r}")
    is_closed = kind == "freehand" and annotation.findtext("closed") != "0"
    return outline_through(points) if is_closed else line_through(points)


def _point(element: Element, number: str = "") -> list[float]:
    return [float(element.findtext(axis + number, "")) for axis in "xy"]
