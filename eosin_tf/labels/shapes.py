"""Annotated shapes, whichever tool wrote them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box
from eosin_tf.labels.outlines import repaired
from eosin_tf.limits import MAX_ANNOTATION_BYTES
from eosin_tf.progress import log

LARGEST_CELL_UM2 = 1000  # A larger shape is a region.
SQUAMOUS = "Squamous epithelium"
_WIDEST_CELL_UM, _LARGEST_SPECK_UM2 = 14, 6
_IGNORED = ("Ignore", "Doubtful", "Undecided", "Excluded")
_SAYS_LEAVE_OUT = re.compile(
    r"(ignore|exclu(de|sion)|do not count|(not |un)(evaluable|readable|usable)|out of focus"
    r"|art[ei]fact|(tissue )?fold|(air )?bubble|blur|blurr(ed|y)|pen|ink)(s|d|ed)?(?![a-z]).*"
)
_MOST_OPEN_SHARE = 0.1  # A line whose ends are nearer than this share of its length is an outline.


@dataclass(frozen=True)
class Shape:
    """A valid area or a point, in full-resolution pixels.

    Attributes:
        label: Its class. QuPath joins the names of a derived class with ": ".
        name: What the user has called this one shape.
        score: A graded judgement from 0 to 1, if it has one.
    """

    geometry: shapely.Geometry
    label: str = ""
    name: str = ""
    score: float | None = None

    @property
    def classes(self) -> list[str]:
        """The label, and each part of a derived one."""
        return [self.label, *(part.strip() for part in self.label.split(":"))]

    def has_class(self, name: str) -> bool:
        wanted = name.strip().casefold().rstrip("*")
        return any(own.casefold().rstrip("*") == wanted for own in self.classes)

    @property
    def is_point(self) -> bool:
        return bool(self.geometry.geom_type == "Point")

    @property
    def is_ignored(self) -> bool:
        """QuPath leaves out every class with a star. Its `Region*` is for areas to work in."""
        is_starred = any(name.endswith("*") for name in self.classes) and not self.has_class(
            "Region"
        )
        return is_starred or any(map(self.has_class, _IGNORED)) or self.is_called(_SAYS_LEAVE_OUT)

    def is_called(self, pattern: re.Pattern[str]) -> bool:
        """Whether a class or, without one, the name fits, in lower case and with plain spaces."""
        names = self.classes if self.label else [self.name]
        return any(pattern.fullmatch(re.sub(r"[\s_-]+", " ", name.casefold())) for name in names)

    @property
    def is_doubtful_point(self) -> bool:
        return self.is_point and self.has_class("Doubtful")

    def is_region(self, mpp: float) -> bool:
        """Whether any part of it is too large for a cell."""
        return bool(
            shapely.area(shapely.get_parts(self.geometry)).max() * mpp**2 > LARGEST_CELL_UM2
        )

    def objects(self, mpp: float) -> list["Shape"]:
        """A shape in several small pieces may be one cell, or many."""
        parts = list(shapely.get_parts(self.geometry))
        if len(parts) == 1:
            return [self]
        return [replace(self, geometry=cell) for cell in _as_cells(parts, mpp)]


@dataclass(frozen=True)
class Annotations:
    """One file's shapes.

    Attributes:
        mpp: The pixel size, if the file states one.
        is_review: Whether it holds decisions from a review page.
        rulers: How many straight lines and arrows it has, which are not among `shapes`.
        open_lines: The same for bent lines, which may be outlines left unfinished.
    """

    path: Path
    shapes: list[Shape]
    mpp: float | None = None
    is_review: bool = False
    rulers: int = 0
    open_lines: int = 0

    def mention_lines(self) -> None:
        if self.rulers + self.open_lines:
            log.warning(
                "%s: %d lines mark no area, and are passed over.",
                self.path,
                self.rulers + self.open_lines,
            )

    def check_inside(self, bounds: Box) -> None:
        geometries = [shape.geometry for shape in self.shapes]
        outside = np.count_nonzero(~shapely.intersects(geometries, shapely.box(*bounds)))
        if outside:
            raise UserError(
                f"{self.path}: {outside} shapes lie outside the image ({bounds.right} × "
                f"{bounds.bottom} pixels). Check that they were drawn on it, at full resolution."
            )


def check_annotation_size(path: Path, size: int) -> None:
    if size > MAX_ANNOTATION_BYTES:
        raise UserError(f"{path}: is past the limit of {MAX_ANNOTATION_BYTES:,} bytes. Split it.")


def gather(path: Path, drawn: Iterable[Shape]) -> Annotations:
    """A file's shapes as they were drawn, made valid. Lines that nearly close become outlines."""
    shapes: list[Shape] = []
    lines = []
    for shape in drawn:
        parts = list(shapely.get_parts(shapely.get_parts(shape.geometry)))
        strokes = [part for part in parts if part.geom_type == "LineString"]
        for stroke in shapely.get_parts(shapely.line_merge(shapely.MultiLineString(strokes))):
            parts.append(shapely.Polygon(stroke.coords) if _is_outline(stroke) else stroke)
            if not parts[-1].area:
                lines.append(stroke)
        geometry = shapely.GeometryCollection(parts)
        shapes += valid_shapes(geometry, shape.label, shape.name, shape.score)
    rulers = sum(len(line.coords) == 2 for line in lines)
    return Annotations(path, shapes, rulers=rulers, open_lines=len(lines) - rulers)


def _is_outline(line: shapely.LineString) -> bool:
    gap = shapely.Point(line.coords[0]).distance(shapely.Point(line.coords[-1]))
    return len(line.coords) > 3 and gap <= _MOST_OPEN_SHARE * line.length


def valid_shapes(
    geometry: shapely.Geometry, label: str, name: str = "", score: float | None = None
) -> list[Shape]:
    """A shape for each point, and one for all the areas, with any crossing of theirs undone."""
    if not np.isfinite(shapely.get_coordinates(geometry)).all():
        raise ValueError("a coordinate is not a number")
    parts = shapely.get_parts(shapely.get_parts(geometry))
    geometries = [part for part in parts if part.geom_type == "Point" and not part.is_empty]
    areas = [repaired(part) for part in parts if part.geom_type == "Polygon"]
    pieces = [piece for piece in shapely.get_parts(areas) if piece.area]
    if len(pieces) == 1:
        geometries += pieces
    elif pieces:
        together = shapely.MultiPolygon(pieces)
        geometries.append(together if together.is_valid else shapely.union_all(pieces))
    return [Shape(one, label.strip(), name.strip(), score) for one in geometries]


def _as_cells(parts: list[shapely.Geometry], mpp: float) -> list[shapely.Geometry]:
    """Pieces are one cell if they fit into one. A speck belongs to the nearest."""
    cells: list[shapely.Geometry] = []
    for part in sorted(parts, key=lambda piece: -piece.area):
        if cells:
            nearest = int(np.argmin(shapely.distance(cells, part)))
            joined = cells[nearest] | part
            width_um = 2 * shapely.minimum_bounding_radius(joined) * mpp
            if width_um <= _WIDEST_CELL_UM or part.area * mpp**2 < _LARGEST_SPECK_UM2:
                cells[nearest] = joined
                continue
        cells.append(part)
    return cells
