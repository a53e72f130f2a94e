"""What annotated shapes say about squamous epithelium."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import fill
from eosin_tf.labels.patches import EPITHELIUM, OTHER_TISSUE, UNKNOWN, Marks
from eosin_tf.labels.shapes import SQUAMOUS, Annotations, Shape

_EPITHELIUM = (SQUAMOUS, "Basal zone", "Above the basal zone")
_OTHER_TISSUE = ("Not squamous", "Connective tissue", "Glandular epithelium", "Exudate")
_POINT_RADIUS_UM = 28.0  # A point speaks for the tissue this far around it.
_SAMPLE_SPACING_UM = 85.0  # Outlines are scored at points this far apart.
_SURROUNDINGS_UM = 1000.0


@dataclass(frozen=True)
class TissueMarkup:
    """Geometries in the source's pixels.

    Attributes:
        squamous: The epithelium, with points as discs.
        other: Tissue that is said to be something else.
        implied: What lies around outlines in a file that has nothing but them.
        points: The points among the shapes, with weight 1 for epithelium.
    """

    squamous: shapely.Geometry
    other: shapely.Geometry
    implied: shapely.Geometry
    points: Marks


def _is_epithelium(shape: Shape) -> bool:
    return any(map(shape.has_class, _EPITHELIUM))


def _is_tissue(shape: Shape) -> bool:
    return _is_epithelium(shape) or any(map(shape.has_class, _OTHER_TISSUE))


def marks_tissue(annotations: Annotations) -> bool:
    return any(map(_is_tissue, annotations.shapes))


def marks_only_tissue(annotations: Annotations, mpp: float) -> bool:
    """Such a file says nothing about cells, least of all that its regions have none."""
    rest = [s for s in annotations.shapes if not _is_tissue(s) and not s.is_ignored]
    has_objects = any(not shape.is_region(mpp) for shape in rest)
    has_checked_region = any(not shape.label or shape.has_class("Reviewed") for shape in rest)
    return marks_tissue(annotations) and not has_objects and not has_checked_region


def interpret_tissue(annotations: Annotations, bounds: Box, mpp: float) -> TissueMarkup:
    annotations.check_inside(bounds)
    shapes = [shape for shape in annotations.shapes if _is_tissue(shape)]
    ignored = shapely.union_all([s.geometry for s in annotations.shapes if s.is_ignored])

    def covered(chosen: list[Shape]) -> shapely.Geometry:
        radius = _POINT_RADIUS_UM / mpp
        areas = [s.geometry.buffer(radius, 4) if s.is_point else s.geometry for s in chosen]
        return shapely.union_all(areas) - ignored

    other = covered([shape for shape in shapes if not _is_epithelium(shape)])
    squamous = covered([shape for shape in shapes if _is_epithelium(shape)]) - other
    points = [shape for shape in shapes if shape.is_point]
    implied = shapely.Polygon()
    if other.is_empty and not points and marks_only_tissue(annotations, mpp):
        implied = squamous.buffer(_SURROUNDINGS_UM / mpp, 2) - squamous - ignored
    weights = np.array([_is_epithelium(shape) for shape in points], float)
    centres = shapely.get_coordinates([shape.geometry for shape in points])
    return TissueMarkup(squamous, other, implied, Marks.ungraded(centres, weights))


def rasterise_tissue(
    markup: TissueMarkup, bounds: Box, scale: float, mpp: float, side: int
) -> Iterator[tuple[Box, np.ndarray, Marks]]:
    """Label images at `scale` source pixels and `mpp` µm a pixel, with the points to score."""
    in_order = (markup.other | markup.implied, markup.squamous)
    areas = [shapely.transform(area, lambda xy: xy / scale) for area in in_order]
    centres = markup.points.centres / scale
    for box in bounds.pieces(side):
        frame = shapely.box(*box)
        if not shapely.intersects(frame, areas).any():
            continue
        labels = np.full(box.shape, UNKNOWN, np.int32)
        for value, area in enumerate(areas, OTHER_TISSUE):
            labels[fill(shapely.get_parts(area & frame), box)] = value
        if len(centres):
            inside = box.holds(centres)
            yield box, labels, markup.points[inside].at(centres[inside] - box[:2])
        else:
            yield box, labels, _sample(labels, math.ceil(_SAMPLE_SPACING_UM / mpp))


def _sample(labels: np.ndarray, spacing: int) -> Marks:
    sampled = labels[spacing // 2 :: spacing, spacing // 2 :: spacing]
    rows, columns = np.nonzero(sampled != UNKNOWN)
    centres = np.column_stack([columns, rows]) * spacing + spacing // 2 + 0.5
    return Marks.ungraded(centres, (sampled[rows, columns] == EPITHELIUM).astype(float))
