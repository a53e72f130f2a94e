"""What annotated shapes mean for training: cells, checked regions and everything unknown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import pixels_inside
from eosin_tf.labels.annotations import Annotations, Shape
from eosin_tf.labels.masks import UNKNOWN

LARGEST_CELL_UM2 = 1000  # A larger shape is a region.
POINT_RADIUS_UM, POINT_RIM_UM = 3.0, 6.5
_EOSINOPHIL = re.compile(r"eos?|eosinophile?s?(\W.*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Markup:
    """Shapes in the source's pixels.

    Attributes:
        cells: Eosinophils.
        known: Where all that is no cell is background: regions, and objects of other classes.
        unknown: What is left out even inside a region.
        complete: Whether there are regions, without which false cells cannot be told.
    """

    cells: list[shapely.Geometry]
    known: list[shapely.Geometry]
    unknown: list[shapely.Geometry]
    complete: bool


def interpret(
    annotations: Annotations, bounds: Box, mpp: float, label: str | None, complete: bool
) -> Markup:
    """Sort shapes by size and class. `complete` makes the whole image a region if none is drawn."""
    path, frame = annotations.path, shapely.box(*bounds)
    if outside := sum(not shape.geometry.intersects(frame) for shape in annotations.shapes):
        raise UserError(
            f"{path}: {outside} shapes lie outside the image ({bounds.right} × {bounds.bottom} "
            "pixels). Check that they were drawn on this image, at full resolution."
        )
    shapes = [shape for shape in annotations.shapes if not shape.ignored]
    large = [shape for shape in shapes if shape.geometry.area * mpp**2 > LARGEST_CELL_UM2]
    small = [shape for shape in shapes if shape.geometry.area * mpp**2 <= LARGEST_CELL_UM2]
    classes = {shape.label for shape in small}

    def is_cell(shape: Shape) -> bool:
        if label is not None and not annotations.is_review:
            return shape.label.casefold() == str(label).casefold()
        return classes == {""} or bool(_EOSINOPHIL.fullmatch(shape.label))

    def disc(shape: Shape, radius: float) -> shapely.Geometry:
        return shape.geometry if shape.geometry.area else shape.geometry.buffer(radius / mpp)

    cells = [shape for shape in small if is_cell(shape)]
    if small and not cells and label is None and not annotations.is_review:
        names = ", ".join(sorted(classes - {""}))
        raise UserError(f"{path}: has the classes {names}. Name the eosinophils' with --label.")
    for region in large:
        if region.label and is_cell(region) and not region.geometry.intersects(_all(cells)):
            raise UserError(
                f"{path}: a shape of class {region.label} is too large for one cell. "
                "Outline each cell, or give the shape the class Ignore*."
            )
    regions = [shape.geometry for shape in large] or ([frame] if complete else [])
    others = [shape for shape in small if not is_cell(shape)]
    unknown = [shape for shape in annotations.shapes if shape.ignored]
    unknown += [shape for shape in others if not shape.label]
    unknown += [shape for shape in cells if not shape.geometry.area]
    if not regions and not small:
        raise UserError(f"{path}: marks no cell and no region. Annotate it or remove it.")
    return Markup(
        [disc(shape, POINT_RADIUS_UM) for shape in cells],
        regions + [disc(shape, POINT_RADIUS_UM) for shape in others if shape.label],
        [disc(shape, POINT_RIM_UM) for shape in unknown],
        bool(regions),
    )


def _all(shapes: list[Shape]) -> shapely.Geometry:
    return shapely.GeometryCollection([shape.geometry for shape in shapes])


def rasterise(
    markup: Markup, bounds: Box, scale: float, side: int, margin: int
) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield label images that cover the markup, at `scale` source pixels per pixel.

    Each has a margin of unknown context, and a cell counts in the one that holds its centre.
    """
    cells, known, unknown = (
        shapely.STRtree(shapely.transform(np.array(shapes, object), lambda xy: xy / scale))
        for shapes in (markup.cells, markup.known, markup.unknown)
    )
    marked = shapely.union_all([*cells.geometries, *known.geometries]).buffer(margin)
    for island in shapely.get_parts(marked):
        extent = Box.around(*island.bounds).clipped(bounds)
        for square in Box(0, 0, *extent.size).blocks(side):
            core = square.within(Box(-extent.left, -extent.top, 0, 0)).clipped(extent)
            box, mine = core.grown(margin).clipped(bounds), island & shapely.box(*core)
            inside = np.zeros(box.shape, bool)
            inside[core.within(box).slices] = True
            labels = np.full(inside.shape, UNKNOWN, np.int32)
            for shape in known.geometries[known.query(mine, "intersects")]:
                labels[pixels_inside(shape, box)] = 0
            labels[~inside] = UNKNOWN
            for shape in unknown.geometries[unknown.query(shapely.box(*box))]:
                labels[pixels_inside(shape, box)] = UNKNOWN
            for number in sorted(cells.query(mine, "intersects")):
                centre = cells.geometries[number].centroid
                x, y = np.clip((centre.x, centre.y), 0, np.array(bounds.size) - 0.5)
                is_mine = core.left <= x < core.right and core.top <= y < core.bottom
                labels[pixels_inside(cells.geometries[number], box)] = (
                    number + 1 if is_mine else UNKNOWN
                )
            if (labels != UNKNOWN).any():
                yield box, labels
