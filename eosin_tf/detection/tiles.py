"""The one tiler: it runs any work over an image in pieces that overlap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eosin_tf.detection.layout import lay_out_cores
from eosin_tf.images.grid import Box
from eosin_tf.images.view import View
from eosin_tf.progress import progress_bar
from eosin_tf.threads import in_parallel

_MOST_WAITING_PIXELS = 12_000_000  # In the cores of tiles that are read but not yet worked on.
_FEW_TILES = 8  # So few all wait, which lets the threads share their work evenly.
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Tile:
    """`pixels` show `box`: the `core` that this tile answers for, and its halo of context."""

    core: Box
    box: Box
    pixels: np.ndarray


def over_tiles(
    view: View,
    work: Callable[[Tile], Outcome],
    side: int,
    halo: int,
    wanted: Callable[[Box], bool],
) -> Iterator[Outcome]:
    """Read each tile and do its work, on a thread for each core.

    Args:
        view: The image.
        work: What to do with a tile.
        side: Of the largest cores, in the view's pixels.
        halo: The context around them. It must be a multiple of the network's stride.
        wanted: Whether a box holds anything of interest. Pixels far from such boxes read as white.
    """
    cores = lay_out_cores(view.bounds, side, wanted)

    def read(core: Box) -> Tile:
        box = core.grown(halo).clipped(view.bounds)
        return Tile(core, box, view.read(box, lambda block: wanted(block.grown(halo))))

    outcomes = _in_turns(read, work, cores)
    yield from progress_bar(outcomes, view.source.path.name, "tile", total=len(cores))


def _in_turns(
    read: Callable[[Box], Tile], work: Callable[[Tile], Outcome], cores: list[Box]
) -> Iterator[Outcome]:
    """Reading is quickest beside the last tile, and a network on the same shape as the last.

    So all tiles are read in order, and the smaller ones wait to be worked on shape by shape.
    """
    largest = max((core.area for core in cores), default=0)
    are_few = len(cores) <= _FEW_TILES

    def visit(core: Box) -> Tile | Outcome:
        tile = read(core)
        return work(tile) if core.area == largest and not are_few else tile

    for turn in _turns(cores, largest):
        waiting = []
        for visited in in_parallel(visit, turn):
            if isinstance(visited, Tile):
                waiting.append(visited)
            else:
                yield visited
        waiting.sort(key=lambda tile: (tile.box.area, tile.box.size), reverse=True)
        yield from in_parallel(work, waiting)


def _turns(cores: list[Box], largest: int) -> Iterator[list[Box]]:
    turn, waiting_pixels = [], 0
    for core in cores:
        turn.append(core)
        if core.area < largest:
            waiting_pixels += core.area
        if waiting_pixels >= _MOST_WAITING_PIXELS:
            yield turn
            turn, waiting_pixels = [], 0
    yield turn
