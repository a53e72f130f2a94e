"""Where the cores of tiles go, so that they cover what is wanted and little else."""

from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.images.grid import Box, block_sums, bounds_of

BLOCK = 128  # Cores are made of whole squares of this many pixels.
_LANE = 3072  # Cores are taken down lanes this wide, so that their neighbours' pixels are cached.
_OVERHEAD = 1.5  # In blocks: a core costs about as much as if it were this much wider and higher.


@dataclass(frozen=True)
class Wanted:
    """Which parts of an image are of interest: a boolean grid of squares of `side` pixels."""

    squares: np.ndarray
    side: int

    @classmethod
    def all_of(cls, bounds: Box) -> "Wanted":
        return cls(np.ones(bounds.scaled(1 / BLOCK).shape, bool), BLOCK)

    def touches(self, box: Box) -> bool:
        inside = box.scaled(1 / self.side).clipped(bounds_of(self.squares))
        return bool(self.squares[inside.slices].any())


def box_around(wanted: np.ndarray, box: Box, step: int) -> Box:
    """The part of a box that holds all that is `wanted`, a grid of squares of `step` pixels."""
    left, top, width, height = cv2.boundingRect(wanted.astype(np.uint8))
    return Box(left, top, left + width, top + height).scaled(step).moved(*box[:2])


def lay_out_cores(bounds: Box, side: int, wanted: Wanted) -> list[Box]:
    """Boxes of at most `side` that do not overlap, in the order in which to read them.

    The box around all wanted blocks is cut in two where that saves most, and so are its parts.
    """
    blocks = block_sums(wanted.squares, BLOCK // wanted.side) > 0
    cores, waiting = [], [bounds_of(blocks)] if blocks.any() else []
    while waiting:
        part = waiting.pop()
        box = box_around(blocks[part.slices], part, 1)
        halves = _halves(blocks[box.slices], box, side // BLOCK)
        waiting += halves
        if not halves:
            cores.append(box.scaled(BLOCK).clipped(bounds))
    return sorted(cores, key=lambda core: (core.left // _LANE, core.top))


def _halves(blocks: np.ndarray, box: Box, longest: int) -> list[Box]:
    """The two sides of the best straight cut, or none if the box does better as one core."""
    fits = max(blocks.shape) <= longest
    if fits and blocks.all():
        return []
    costs = np.concatenate([_cut_costs(blocks, longest), _cut_costs(blocks.T, longest)])
    best, (rows, columns) = int(costs.argmin()), blocks.shape
    if fits and (rows + _OVERHEAD) * (columns + _OVERHEAD) <= costs[best]:
        return []
    if best < rows - 1:
        line = box.top + best + 1
        return [box._replace(bottom=line), box._replace(top=line)]
    line = box.left + best - (rows - 1) + 1
    return [box._replace(right=line), box._replace(left=line)]


def _cut_costs(blocks: np.ndarray, longest: int) -> np.ndarray:
    """For a cut below each row but the last. Of equal cuts, the most even costs a trifle less."""
    above = _costs_down_to(blocks, longest)[:-1]
    below = _costs_down_to(blocks[::-1], longest)[:-1][::-1]
    off_centre = np.abs(np.arange(1, len(blocks)) / len(blocks) - 0.5)
    return np.asarray(above + below + off_centre / 100)


def _costs_down_to(blocks: np.ndarray, longest: int) -> np.ndarray:
    """For each row, the cost of cores that fill the box around all wanted blocks down to there."""
    rows, columns = blocks.shape
    has_any = blocks.any(1)
    lefts = np.where(has_any, blocks.argmax(1), columns)
    rights = np.where(has_any, columns - blocks[:, ::-1].argmax(1), 0)
    widths = np.maximum.accumulate(rights) - np.minimum.accumulate(lefts)
    heights = np.maximum.accumulate(np.arange(1, rows + 1) * has_any)
    across, down = (side + _OVERHEAD * np.ceil(side / longest) for side in (widths, heights))
    return np.asarray(across * down)
