"""Rectangles, and windows assembled from a grid of blocks."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import singledispatch
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """Pixel bounds; `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, left: float, top: float, right: float, bottom: float) -> "Box":
        return cls(math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom))

    @classmethod
    def enclosing(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return max(self.right - self.left, 0), max(self.bottom - self.top, 0)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        width, height = self.size
        return height, width

    @property
    def area(self) -> int:
        return math.prod(self.size)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """For `[point, 2]` of x and y: which lie inside."""
        x, y = points.T
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def scaled(self, factor: float) -> "Box":
        return Box.around(*(side * factor for side in self))

    def clipped(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(right, left), max(bottom, top))

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def within(self, other: "Box") -> "Box":
        """The same box, counted from the corner of `other`."""
        return self.moved(-other.left, -other.top)

    def pieces(self, side: int) -> Iterator["Box"]:
        """This box cut into squares from its own corner; the last ones may be smaller."""
        for top in range(self.top, self.bottom, side):
            for left in range(self.left, self.right, side):
                yield Box(left, top, left + side, top + side).clipped(self)

    def blocks(self, side: int) -> Iterator["Box"]:
        """The squares of a grid anchored at the origin that this box touches, row by row."""
        for top in range(self.top // side * side, self.bottom, side):
            for left in range(self.left // side * side, self.right, side):
                yield Box(left, top, left + side, top + side)


def bounds_of(array: np.ndarray) -> Box:
    return Box(0, 0, array.shape[1], array.shape[0])


def white(box: Box) -> np.ndarray:
    return np.full((*box.shape, 3), 255, np.uint8)


def assemble(
    window: np.ndarray,
    box: Box,
    bounds: Box,
    side: int,
    block_at: Callable[[Box], np.ndarray | None],
    convert: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Fill `window`, which shows `box`, from the blocks that exist within `bounds`.

    `convert` is applied to the part of each that is used.
    """
    for square in box.clipped(bounds).blocks(side):
        block = square.clipped(bounds)
        shared = block.clipped(box)
        if min(shared.size) and (pixels := block_at(block)) is not None:
            used = pixels[shared.within(block).slices]
            window[shared.within(box).slices] = convert(used) if convert else used
    return window


@singledispatch
def block_sums(values: np.ndarray, side: int) -> np.ndarray:
    """Sum `[rows, columns]` over squares. Those at the bottom and right may be cut short."""
    sums = np.zeros(bounds_of(values).scaled(1 / side).shape, np.float32)
    for row, column in np.ndindex(side, side):  # NumPy's own sums would copy all of it as floats.
        part = values[row::side, column::side]
        sums[bounds_of(part).slices] += part
    return sums


def padded_to(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """With zeros added at the bottom and right."""
    return np.pad(
        grid, [(0, wanted - side) for wanted, side in zip(shape, grid.shape, strict=True)]
    )


def mirrored(indices: np.ndarray, length: int) -> np.ndarray:
    """Indices into an axis, with those past either end folded back into it."""
    within_period = indices % (2 * length)
    return np.minimum(within_period, 2 * length - 1 - within_period)


def grid_indices(points: np.ndarray, side: int, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each point in a grid of squares, or the nearest that it has."""
    x, y = points.astype(int).T
    return (y // side).clip(0, grid.shape[0] - 1), (x // side).clip(0, grid.shape[1] - 1)
