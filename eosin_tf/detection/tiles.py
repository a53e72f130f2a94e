"""The one tiler: it runs any work over an image in pieces that overlap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eosin_tf.detection.layout import Wanted, lay_out_cores
from eosin_tf.images.grid import Box
from eosin_tf.images.view import View
from eosin_tf.progress import progress_bar
from eosin_tf.threads import in_parallel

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
    wanted: Wanted,
) -> Iterator[Outcome]:
    """Read each tile and do its work, on a thread for each core.

    Args:
        view: The image.
        work: What to do with a tile.
        side: Of the largest cores, in the view's pixels.
        halo: The context around them. It must be a multiple of the network's stride.
        wanted: Where to work. Pixels far from there read as white.
    """
    cores = lay_out_cores(view.bounds, side, wanted)

    def visit(core: Box) -> Outcome:
        box = core.grown(halo).clipped(view.bounds)
        pixels = view.read(box, lambda block: wanted.touches(block.grown(halo)))
        return work(Tile(core, box, pixels))

    outcomes = in_parallel(visit, cores)
    yield from progress_bar(outcomes, view.source.path.name, "tile", total=len(cores))
