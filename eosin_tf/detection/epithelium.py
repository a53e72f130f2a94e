"""What kind of tissue lies where: squamous epithelium, or something that cannot be counted in."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.layout import BLOCK, box_around
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.tiles import Tile, over_tiles
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissueMask
from eosin_tf.detection.trunk import prepare_window
from eosin_tf.images.grid import block_sums, grid_indices, padded_to
from eosin_tf.images.view import View
from eosin_tf.inference.logistic import expit
from eosin_tf.inference.runner import Runner, draw_masks
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.presets import TISSUE_SHRINK
from eosin_tf.rows import Rows
from eosin_tf.traceable import in_batches

TISSUE_STRIDE = (
    2 * MASK_DOWNSAMPLE
)  # The tissue network gives one answer for this many scanned pixels a side: 16 µm.
_STEP = TISSUE_STRIDE // TISSUE_SHRINK
_CHUNK = 256  # Positions that the head takes at once: their draws stay in the processor's cache.
_FAULTS = ("too_large", "too_small", "foreign", "swapped")
_LOGIT_STEP = 1 / 16  # Finer than int8 is exact. Rounded values take little room in a result.
_HALO = 48  # Less than the network's reach, to save time. It moves 0.2% of the epithelium.
_TILE = 8 * BLOCK  # Therefore fixed, so that the user's tile size changes nothing.


@dataclass(frozen=True)
class TissueKinds:
    """The tissue network's answers at the positions that have tissue.

    Attributes:
        index: `[rows, columns]` of positions: the row in the arrays below, or -1.
        rows: `[position]`: its row in that grid, as `columns` has its column.
        squamous: `[position, draw]`: logits of squamous epithelium.
        too_large: `[position]`: the probability that everything looks twice its size.
        too_small: The same for half its size.
        foreign: The probability that it is no H&E section of tissue.
        swapped: The probability that red and blue are swapped; 0 if the network cannot tell.
    """

    index: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    squamous: np.ndarray
    too_large: np.ndarray
    too_small: np.ndarray
    foreign: np.ndarray
    swapped: np.ndarray

    def as_map(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        """`[rows, columns]` of positions, from `[position]`; `outside` where there is no tissue."""
        spread = np.full(self.index.shape, outside, values.dtype, like=values)
        spread[self.rows, self.columns] = values
        return spread

    def by_block(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The mean of `[position]` in each of a scan's blocks; 0 where there is no tissue."""
        sums = block_sums(self.as_map(values), BLOCK // TISSUE_STRIDE)
        positions = block_sums(self.index >= 0, BLOCK // TISSUE_STRIDE)
        return padded_to(sums / np.maximum(positions, 1), shape)

    def from_map(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values[self.rows, self.columns])

    def positions(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns for points in the scanned pixels."""
        return grid_indices(points, TISSUE_STRIDE, self.index)


@dataclass(frozen=True)
class Answers(Rows):
    """For some positions, as in `TissueKinds`. `faults` is `[position, fault]`."""

    rows: np.ndarray
    columns: np.ndarray
    squamous: np.ndarray
    faults: np.ndarray


def classify_tissue(
    scanned: View, tissue: TissueMask, runner: Runner, sampling: Sampling
) -> TissueKinds:
    view = scanned.coarser(TISSUE_SHRINK)
    masks = draw_masks(runner, min(sampling.samples, KEPT_DRAWS), sampling.seed)
    has_tissue = tissue.searched_grid(TISSUE_STRIDE)

    def classify(tile: Tile) -> Answers:
        core = tile.core.scaled(1 / _STEP)
        window = box_around(has_tissue[core.slices], tile.core, _STEP).grown(_HALO)
        prepared, seen = prepare_window(runner, tile, window)
        trunk = runner.run("trunk", prepared=prepared)
        rows, columns = np.nonzero(has_tissue[core.slices])
        rows, columns = rows + core.top, columns + core.left
        chosen = trunk["features"][0, rows - seen.top // _STEP, columns - seen.left // _STEP]
        return answer(runner, chosen, rows, columns, masks)

    wanted = tissue.wanted_in(view, TISSUE_SHRINK)
    none = np.empty(0, int)
    no_draws, no_faults = (np.empty((0, size), np.float32) for size in (len(masks), len(_FAULTS)))
    empty = Answers(none, none, no_draws, no_faults)
    positions = Answers.concatenate([empty, *over_tiles(view, classify, _TILE, _HALO, wanted)])
    return kinds_of(positions, has_tissue, runner)


def answer(
    runner: Runner, features: np.ndarray, rows: np.ndarray, columns: np.ndarray, masks: np.ndarray
) -> Answers:
    """The draws of the network's head, from the trunk's `features` at some positions."""
    outputs = runner.architecture.outputs
    width = len(outputs) * len(masks)

    def draw(chunk: np.ndarray) -> np.ndarray:
        return runner.run("draw", features=chunk, kept=masks)["logits"].T.reshape(-1, width)

    logits = in_batches(features, _CHUNK, draw, width).reshape(-1, len(outputs), len(masks))
    draws = {
        name: np.rint(logits[:, number] / _LOGIT_STEP) * _LOGIT_STEP
        for number, name in enumerate(outputs)
    }
    never = np.zeros_like(draws["squamous"]) - np.inf
    faults = [expit(draws.get(name, never)).mean(1) for name in _FAULTS]
    return Answers(rows, columns, draws["squamous"], np.stack(faults, axis=1))


def kinds_of(answers: Answers, has_tissue: np.ndarray, runner: Runner) -> TissueKinds:
    """From the answers at all positions that have tissue."""
    rows, columns = answers.rows, answers.columns
    index = np.full(has_tissue.shape, -1, np.int32, like=rows)
    index[rows, columns] = np.arange(rows.size, like=rows)
    return TissueKinds(index, rows, columns, answers.squamous, *answers.faults.T)
