"""Where the cores of tiles go, so that they cover what is wanted and little else."""

import math
from collections.abc import Callable, Iterator

from eosin_tf.images.grid import Box

BLOCK = 128  # Cores are made of whole squares of this many pixels.
_LANE = 3072  # Cores are taken down lanes this wide, so that their neighbours' pixels are cached.
_SIZES = 3  # Along each side of a core. More would save less than their new shapes cost.


def lay_out_cores(bounds: Box, side: int, wanted: Callable[[Box], bool]) -> list[Box]:
    """Boxes of at most `side` that do not overlap, in the order in which to read them."""
    side -= side % BLOCK
    step = BLOCK * math.ceil(side / _SIZES / BLOCK)
    cores = [_trimmed(square, step, wanted) for square in _squares(bounds, side, wanted)]
    return sorted(cores, key=lambda core: core.left // _LANE)


def _squares(bounds: Box, side: int, wanted: Callable[[Box], bool]) -> Iterator[Box]:
    """Squares that cover all that is wanted, each as far right in its row as it can stand."""
    for top in range(0, bounds.bottom, side):
        left = 0
        while left < bounds.right:
            core = Box(left, top, left + side, top + side).clipped(bounds)
            if not wanted(core):
                left += side
            elif not wanted(core._replace(right=left + BLOCK)):
                left += BLOCK
            else:
                yield core
                left += side


def _trimmed(square: Box, step: int, wanted: Callable[[Box], bool]) -> Box:
    """The part of a square that holds all that is wanted in it, with sides of whole steps."""
    left, right = _span(
        square.left, square.right, step, lambda x: wanted(square._replace(left=x, right=x + BLOCK))
    )
    top, bottom = _span(
        square.top, square.bottom, step, lambda y: wanted(square._replace(top=y, bottom=y + BLOCK))
    )
    return Box(left, top, right, bottom)


def _span(start: int, stop: int, step: int, is_wanted: Callable[[int], bool]) -> tuple[int, int]:
    """Along one side. `is_wanted` judges the line of blocks that starts at a position."""
    lines = range(start, stop, BLOCK)
    first, last = next(filter(is_wanted, lines)), next(filter(is_wanted, reversed(lines)))
    length = step * math.ceil((last + BLOCK - first) / step)
    first = max(min(first, lines[-1] + BLOCK - length), start)
    return first, min(first + length, stop)
