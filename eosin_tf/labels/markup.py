"""What annotated shapes say about cells: eosinophils, look-alikes, checked regions and the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box
from eosin_tf.images.shapes import pixels_inside
from eosin_tf.labels.patches import UNKNOWN, UNOUTLINED, Marks
from eosin_tf.labels.shapes import Annotations, Shape

POINT_RADIUS_UM, POINT_RIM_UM = 3.0, 6.5
_EOSINOPHIL = re.compile(r"eos?|eosinophile?s?(\W.*)?", re.IGNORECASE)
_LOOK_ALIKE = re.compile(
    r"no[nt]?[ -]eos.*|granules?|neutro.*|lympho.*|plasma.*|mast.*|red.*cell.*|erythro.*|rbc",
    re.IGNORECASE,
)
# Scores are 0.33 to 0.6 for doubtful cells, of which people take half for eosinophils. This ramp
# gives those about 0.5.
_SCORE_OF_NONE, _SCORE_OF_CERTAIN = 0.2, 0.75


@dataclass(frozen=True)
class Markup:
    """Shapes in the source's pixels.

    Attributes:
        cells: Eosinophils. A point has become a small disc.
        marks: Each judged object. The first are `cells`, in their order.
        known: Where all that is no cell is background: regions, and objects of other classes.
        unoutlined: Around the points that are, or may be, eosinophils.
        unknown: What is left out even inside a region.
        complete: Whether there are regions, without which false cells cannot be told.
    """

    cells: list[shapely.Geometry]
    marks: Marks
    known: list[shapely.Geometry]
    unoutlined: list[shapely.Geometry]
    unknown: list[shapely.Geometry]
    complete: bool


def interpret(
    annotations: Annotations, bounds: Box, mpp: float, label: str | None, complete: bool
) -> Markup:
    """Sort shapes by size and class. `complete` makes the whole image a region if none is drawn."""
    path = annotations.path
    annotations.check_inside(bounds)
    if annotations.is_review:
        label, complete = None, False
    doubtful = [shape for shape in annotations.shapes if shape.is_doubtful_point]
    ignored = [s for s in annotations.shapes if s.is_ignored and not s.is_doubtful_point]
    judged = [shape for shape in annotations.shapes if not shape.is_ignored]
    large = [shape for shape in judged if shape.is_region(mpp)]
    small = [one for shape in judged if not shape.is_region(mpp) for one in shape.objects(mpp)]
    classes = {shape.label for shape in small}

    def is_cell(shape: Shape) -> bool:
        if label is not None:
            return shape.has_class(str(label))
        return classes == {""} or _says_eosinophil(shape)

    cells = [shape for shape in small if is_cell(shape)]
    others = [shape for shape in small if not is_cell(shape) and shape.label]
    unnamed = [shape for shape in small if not is_cell(shape) and not shape.label]
    if label is None and not cells and not all(map(_LOOK_ALIKE.fullmatch, classes)):
        names = ", ".join(sorted(classes - {""}))
        raise UserError(f"{path}: has the classes {names}. Name the eosinophils' with --label.")
    all_cells = shapely.GeometryCollection([shape.geometry for shape in cells])
    for region in large:
        if region.label and is_cell(region) and not region.geometry.intersects(all_cells):
            raise UserError(
                f"{path}: a shape of class {region.label} is too large for one cell. "
                "Outline each cell, or give the shape the class Ignore*."
            )
    regions = [shape.geometry for shape in large]
    if complete and not regions:
        regions = [shapely.box(*bounds)]
    if not regions and not small:
        raise UserError(f"{path}: marks no cell and no region. Annotate it or remove it.")

    def discs(shapes: list[Shape], radius_um: float) -> list[shapely.Geometry]:
        return [s.geometry.buffer(radius_um / mpp, 4) if s.is_point else s.geometry for s in shapes]

    return Markup(
        cells=discs(cells, POINT_RADIUS_UM),
        marks=_marks({1.0: cells, 0.5: doubtful, 0.0: others}),
        known=regions + discs(others, POINT_RADIUS_UM),
        unoutlined=discs([shape for shape in cells if shape.is_point] + doubtful, POINT_RIM_UM),
        unknown=discs(ignored + unnamed, POINT_RIM_UM),
        complete=bool(regions),
    )


def _says_eosinophil(shape: Shape) -> bool:
    """Of a derived class, the most specific name that is a kind of cell decides."""
    for name in reversed(shape.classes):
        if _LOOK_ALIKE.fullmatch(name):
            return False
        if _EOSINOPHIL.fullmatch(name):
            return True
    return False


def _marks(by_weight: dict[float, list[Shape]]) -> Marks:
    rows = []
    for weight, shapes in by_weight.items():
        for shape in shapes:
            target = weight
            if shape.score is not None:
                target = (shape.score - _SCORE_OF_NONE) / (_SCORE_OF_CERTAIN - _SCORE_OF_NONE)
            rows.append((*shape.geometry.centroid.coords[0], weight, target))
    table = np.reshape(rows, (-1, 4))
    return Marks(table[:, :2], table[:, 2], table[:, 3].clip(0, 1))


def rasterise(
    markup: Markup, bounds: Box, scale: float, side: int, margin: int
) -> Iterator[tuple[Box, np.ndarray, Marks]]:
    """Yield label images that cover the markup, at `scale` source pixels per pixel.

    Each has a margin of unknown context, and a mark counts in the one that holds its centre.
    """
    cells, known, unoutlined, unknown = (
        shapely.STRtree(shapely.transform(np.array(shapes, object), lambda xy: xy / scale))
        for shapes in (markup.cells, markup.known, markup.unoutlined, markup.unknown)
    )
    centres = np.clip(markup.marks.centres / scale, 0, np.array(bounds.size) - 0.5)
    marked = shapely.union_all([*cells.geometries, *known.geometries]).buffer(margin, 2)
    for island in shapely.get_parts(marked):
        on_island = shapely.contains_xy(island, *centres.T)
        for core in Box.around(*island.bounds).clipped(bounds).pieces(side):
            box, mine = core.grown(margin).clipped(bounds), island & shapely.box(*core)
            labels = np.full(box.shape, UNKNOWN, np.int32)
            core_labels = labels[core.within(box).slices]
            for shape in known.geometries[known.query(mine, "intersects")]:
                core_labels[pixels_inside(shape, core)] = 0
            for shape in unoutlined.geometries[unoutlined.query(mine, "intersects")]:
                core_labels[pixels_inside(shape, core)] = UNOUTLINED
            for shape in unknown.geometries[unknown.query(shapely.box(*box))]:
                labels[pixels_inside(shape, box)] = UNKNOWN
            is_mine = on_island & core.holds(centres)
            for number in sorted(cells.query(mine, "intersects")):
                value = number + 1 if is_mine[number] else UNKNOWN
                labels[pixels_inside(cells.geometries[number], box)] = value
            if (labels != UNKNOWN).any():
                yield box, labels, markup.marks[is_mine].at(centres[is_mine] - box[:2])
