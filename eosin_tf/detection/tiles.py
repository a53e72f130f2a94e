"""The one tiler: it runs any work over an image in pieces that overlap."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eosin_tf.images.grid import Box
from eosin_tf.images.view import View
from eosin_tf.progress import progress_bar

BLOCK = 128  # Cores are made of whole squares of this many pixels.
_LANE = 3072  # Tiles are taken down lanes this wide, so that their neighbours' pixels are cached.
_MOST_THREADS = 8  # More would only wait for the interpreter.
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Tile:
    """`pixels` show `box`: the `core` that this tile answers for, and its halo of context."""

    core: Box
    box: Box
    pixels: np.ndarray


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def over_tiles(
    view: View,
    work: Callable[[Tile], Outcome],
    side: int,
    halo: int,
    wanted: Callable[[Box], bool],
) -> Iterator[Outcome]:
    """Read each tile and do its work, on a thread for each core. Outcomes come in order.

    Args:
        view: The image.
        work: What to do with a tile.
        side: Of a core, in the view's pixels.
        halo: The context around it. It must be a multiple of the network's stride.
        wanted: Whether a box holds anything of interest. Pixels far from such boxes read as white.
    """
    cores = _cores(view.bounds, side - side % BLOCK, wanted)
    in_order = sorted(cores, key=lambda core: core.left // _LANE)

    def process(core: Box) -> Outcome:
        box = core.grown(halo).clipped(view.bounds)
        pixels = view.read(box, lambda block: wanted(block.grown(halo)))
        return work(Tile(core, box, pixels))

    outcomes = map(process, in_order) if len(in_order) == 1 else _in_parallel(process, in_order)
    yield from progress_bar(outcomes, view.source.path.name, "tile", total=len(in_order))


def _cores(bounds: Box, side: int, wanted: Callable[[Box], bool]) -> Iterator[Box]:
    """Squares that cover all that is wanted, each as far right in its row as it can stand.

    They keep their size however little they hold: a network takes twice as long on a new shape.
    """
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


def _in_parallel(process: Callable[[Box], Outcome], cores: list[Box]) -> Iterator[Outcome]:
    """`map`, with few tiles under way at once, so that a stop or an error ends it soon."""
    threads = min(usable_cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Outcome]] = deque()
        for core in cores:
            pending.append(pool.submit(process, core))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
