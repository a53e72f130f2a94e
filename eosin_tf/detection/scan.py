"""The one function that runs a network over an image, for `predict`, validation and `evaluate`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from eosin_tf.detection.appearance import FEATURES, describe
from eosin_tf.detection.candidates import CONTEXT, Candidates, find_candidates
from eosin_tf.detection.maps import BLOCK, Maps
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tissue import Tissue, find_tissue
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import Source
from eosin_tf.images.view import View
from eosin_tf.progress import progress_bar

if TYPE_CHECKING:
    from eosin_tf.predictive.sampler import Sampler

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Scan:
    """What a network saw in an image. `appearance` has the `FEATURES` of each block."""

    view: View
    tissue: Tissue
    candidates: Candidates
    maps: Maps
    appearance: np.ndarray


def scan(view: View, sampler: "Sampler", sampling: Sampling) -> Scan:
    """Sample all of a picture, or the tissue of a slide, and find the candidates on tissue."""
    tissue = find_tissue(view)
    is_slide, architecture = view.source.is_slide, sampler.architecture
    halo = architecture.reach + CONTEXT
    halo += -halo % architecture.stride
    cores = list(_cores(view.bounds, sampling.tile, tissue.touches if is_slide else lambda _: True))
    maps = Maps(view.bounds)
    appearance = np.full((*view.bounds.scaled(1 / BLOCK).shape, len(FEATURES)), np.nan, np.float32)

    def read(core: Box) -> tuple[Box, Box, np.ndarray]:
        tile = core.grown(halo).clipped(view.bounds)
        return core, tile, view.read(tile, lambda b: not is_slide or tissue.touches(b.grown(halo)))

    def sample(
        core: Box, tile: Box, image: np.ndarray
    ) -> tuple[Box, Box, np.ndarray, dict[str, np.ndarray]]:
        sampled = sampler.run(image[None], np.int32(sampling.samples), np.int32(sampling.seed))
        return core, tile, image, {name: np.asarray(values) for name, values in sampled.items()}

    parts = []
    tiles = _ahead(lambda item: sample(*item), _ahead(read, cores))
    for core, tile, image, sampled in progress_bar(
        tiles, view.source.path.name, "tile", total=len(cores)
    ):
        maps.store(sampled, tile, core)
        appearance[core.scaled(1 / BLOCK).slices] = describe(image[core.within(tile).slices])
        parts.append(find_candidates(sampled, tile, core, architecture.strided))
    candidates = Candidates.join(parts)
    on_tissue = tissue.searched[tissue.spots(candidates.centres)]
    return Scan(view, tissue, candidates[on_tissue], maps, appearance)


def scan_array(image: np.ndarray, mpp: float, sampler: "Sampler", sampling: Sampling) -> Scan:
    """Scan pixels that are at the model's pixel size already."""
    return scan(View(Source.from_array(image), mpp, mpp), sampler, sampling)


def _cores(bounds: Box, side: int, wanted: Callable[[Box], bool]) -> Iterator[Box]:
    """Tiles without their halo, each shrunk to its wanted blocks."""
    for square in bounds.blocks(side - side % BLOCK):
        if wanted(square):
            blocks = np.array([b for b in square.clipped(bounds).blocks(BLOCK) if wanted(b)])
            if len(blocks):
                yield Box(*blocks.min(0)[:2].tolist(), *blocks.max(0)[2:].tolist()).clipped(bounds)


def _ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, on a thread that stays one item ahead."""
    with ThreadPoolExecutor(1) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
