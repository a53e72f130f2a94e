"""Cut areas out of the shapes around them, and keep the islands that were drawn inside."""

from collections.abc import Sequence
from dataclasses import replace

import shapely

from eosin_tf.labels.shapes import Shape

_MOSTLY = 0.5


def lies_in(inner: Shape, outer: Shape) -> bool:
    """Whether it is the smaller one, and mostly within the other."""
    small, large = inner.geometry, outer.geometry
    return bool(small.area < large.area and (small & large).area >= _MOSTLY * small.area)


class Cutting:
    """Shapes from which holes are cut. `shapes` stay as they were drawn, to judge holes by."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes
        self._index = shapely.STRtree([shape.geometry for shape in shapes])
        self._holes: list[list[shapely.Geometry]] = [[] for _ in shapes]

    def touched_by(self, hole: Shape) -> list[int]:
        """Numbers among `shapes`."""
        return [int(number) for number in self._index.query(hole.geometry, "intersects")]

    def cut(self, hole: Shape, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._holes[number].append(hole.geometry)

    def remains(self) -> list[Shape]:
        cut = [
            replace(shape, geometry=shape.geometry - shapely.union_all(holes)) if holes else shape
            for shape, holes in zip(self.shapes, self._holes, strict=True)
        ]
        return [shape for shape in cut if not shape.geometry.is_empty]
