"""Where the cores of tiles go, so that they cover what is wanted and little else."""

from collections.abc import Callable, Iterator

from eosin_tf.images.grid import Box

BLOCK = 128  # Cores are made of whole squares of this many pixels.
_LANE = 3072  # Cores are taken down lanes this wide, so that their neighbours' pixels are cached.
_MARGIN = 64  # A core costs about as much as its area with this margin.


def lay_out_cores(bounds: Box, side: int, wanted: Callable[[Box], bool]) -> list[Box]:
    """Boxes of at most `side` that do not overlap, in the order in which to read them."""
    cores = []
    for square in _squares(bounds, side - side % BLOCK, wanted):
        cores += _cover(list(filter(wanted, square.pieces(BLOCK))))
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


def _cover(blocks: list[Box]) -> list[Box]:
    """One box around the blocks, or several where that leaves out enough."""
    whole = Box.enclosing(blocks)
    if whole.area == sum(block.area for block in blocks):
        return [whole]
    parts = min([[blocks], *_cuts(blocks, whole)], key=_cost)
    return [whole] if len(parts) == 1 else [core for part in parts for core in _cover(part)]


def _cuts(blocks: list[Box], whole: Box) -> Iterator[list[list[Box]]]:
    """Each way to part the blocks along a straight line."""
    for axis in (0, 1):
        for line in range(whole[axis] + BLOCK, whole[axis + 2], BLOCK):
            before = [block for block in blocks if block[axis] < line]
            after = [block for block in blocks if block[axis] >= line]
            yield [before, after]


def _cost(parts: list[list[Box]]) -> int:
    return sum(Box.enclosing(part).grown(_MARGIN).area for part in parts)
