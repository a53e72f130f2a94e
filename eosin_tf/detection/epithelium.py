"""What kind of tissue lies where: squamous epithelium, or something that cannot be counted in."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.layout import BLOCK, box_around
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tiles import Tile, over_tiles
from eosin_tf.detection.tissue_mask import SPOT, TissueMask
from eosin_tf.detection.trunk import prepare_window
from eosin_tf.images.grid import block_sums, grid_indices, padded_to
from eosin_tf.images.view import View
from eosin_tf.inference.logistic import expit
from eosin_tf.inference.runner import Runner, draw_masks
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.presets import TISSUE_SHRINK
from eosin_tf.rows import Rows

PLACE = 2 * SPOT  # The tissue network gives one answer for this many scanned pixels a side: 16 µm.
_STEP = PLACE // TISSUE_SHRINK
_CHUNK = 256  # Places that the head takes at once: their draws stay in the processor's cache.
_FAULTS = ("too_large", "too_small", "foreign", "swapped")
_LOGIT_STEP = 1 / 16  # Finer than int8 is exact. Rounded values take little room in a result.
_HALO = 48  # Less than the network's reach, to save time. It moves 0.2% of the epithelium.
_TILE = 8 * BLOCK  # Therefore fixed, so that the user's tile size changes nothing.


@dataclass(frozen=True)
class TissueKinds:
    """The tissue network's answers at the places that have tissue.

    Attributes:
        index: `[rows, columns]` of places: the row in the arrays below, or -1.
        rows: `[place]`: its row in that grid, as `columns` has its column.
        squamous: `[place, draw]`: logits of squamous epithelium.
        basal: `[place]`: the mean logit of the basal zone; None if the network cannot tell.
        too_large: `[place]`: the probability that everything looks twice its size.
        too_small: The same for half its size.
        foreign: The probability that it is no H&E section of tissue.
        swapped: The probability that red and blue are swapped; 0 if the network cannot tell.
    """

    index: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    squamous: np.ndarray
    basal: np.ndarray | None
    too_large: np.ndarray
    too_small: np.ndarray
    foreign: np.ndarray
    swapped: np.ndarray

    def as_map(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        """`[rows, columns]` of places, from `[place]`; `outside` where there is no tissue."""
        spread = np.full(self.index.shape, outside, values.dtype)
        spread[self.rows, self.columns] = values
        return spread

    def by_block(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The mean of `[place]` in each of a scan's blocks; 0 where there is no tissue."""
        sums = block_sums(self.as_map(values), BLOCK // PLACE)
        places = block_sums(self.index >= 0, BLOCK // PLACE)
        return padded_to(sums / np.maximum(places, 1), shape)

    def from_map(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values[self.rows, self.columns])

    def places(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns for points in the scanned pixels."""
        return grid_indices(points, PLACE, self.index)


@dataclass(frozen=True)
class _Places(Rows):
    """As in `TissueKinds`. `faults` is `[place, fault]`."""

    rows: np.ndarray
    columns: np.ndarray
    squamous: np.ndarray
    basal: np.ndarray
    faults: np.ndarray


def classify_tissue(
    scanned: View, tissue: TissueMask, runner: Runner, sampling: Sampling
) -> TissueKinds:
    view = scanned.coarser(TISSUE_SHRINK)
    masks = draw_masks(runner, min(sampling.samples, KEPT_DRAWS), sampling.seed)
    has_tissue = tissue.searched_grid(PLACE)
    outputs = runner.architecture.outputs

    def classify(tile: Tile) -> _Places:
        core = tile.core.scaled(1 / _STEP)
        window = box_around(has_tissue[core.slices], tile.core, _STEP).grown(_HALO)
        prepared, seen = prepare_window(runner, tile, window)
        trunk = runner.run("trunk", prepared=prepared)
        rows, columns = np.nonzero(has_tissue[core.slices])
        rows, columns = rows + core.top, columns + core.left
        chosen = trunk["features"][0, rows - seen.top // _STEP, columns - seen.left // _STEP]
        logits = np.empty((len(outputs), len(rows), len(masks)), np.float32)
        for start in range(0, len(rows), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            drawn = runner.run("draw", features=chosen[chunk], kept=masks)
            logits[:, chunk] = np.moveaxis(drawn["logits"], 0, -1)
        logits = np.rint(logits / _LOGIT_STEP) * _LOGIT_STEP
        squamous = logits[0].copy()  # A view would keep the other outputs' draws in memory.
        draws = dict(zip(outputs, logits, strict=True))
        never = np.full_like(squamous, -np.inf)
        faults = [expit(draws.get(name, never)).mean(1) for name in _FAULTS]
        basal = draws.get("basal", never).mean(1)
        return _Places(rows, columns, squamous, basal, np.column_stack(faults))

    wanted = tissue.wanted_in(view, TISSUE_SHRINK)
    none = np.empty(0, int)
    no_draws, no_faults = (np.empty((0, size), np.float32) for size in (len(masks), len(_FAULTS)))
    empty = _Places(none, none, no_draws, np.empty(0, np.float32), no_faults)
    places = _Places.concatenate([empty, *over_tiles(view, classify, _TILE, _HALO, wanted)])
    index = np.full(has_tissue.shape, -1, np.int32)
    index[places.rows, places.columns] = np.arange(len(places))
    basal = places.basal if runner.architecture.tells_basal else None
    return TissueKinds(index, places.rows, places.columns, places.squamous, basal, *places.faults.T)
