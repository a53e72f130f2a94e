"""Reasons not to trust a count, with the tissue that they concern. `warnings` words them."""

from dataclasses import dataclass, replace

import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, STANDARD_FIELD_MM2, field_radius
from eosin_tf.counting.flaws import COVERED, FLAWS, SHADOWED, Flaw, flawed_blocks
from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Observations
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.filters import disc, sum_within
from eosin_tf.images.grid import block_sums, grid_indices, padded_to
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import Familiarity
from eosin_tf.traceable import either

# Less than this, and less than this share of the tissue, cannot hide a diagnosis.
_NOTABLE_MM2, _NOTABLE_SHARE = 0.05, 0.25
_LEAST_FILLED = 2 / 3  # A field with little tissue needs fewer look-alikes, down to this share.
_PLAUSIBLE_DIAMETER_UM = (5.0, 12.0)
_LEAST_SIZED_CELLS = 5
_LEAST_SIZED_POSITIONS = 36  # A smaller picture shows too few nuclei to tell their size.
_WRONG_SCALE = 0.35  # Of the tissue network's mean probability. Right scales stay under 0.2.


@dataclass(frozen=True)
class Trust:
    """Where an image's tissue has flaws, as `[rows, columns]` of blocks.

    Attributes:
        flawed_mm2: The tissue under each flaw. All of it is 0 unless its area is notable.
        unreadable_mm2: Their sum.
        is_alien: Where the networks' answers mean nothing.
    """

    flawed_mm2: dict[Flaw, np.ndarray]
    unreadable_mm2: np.ndarray
    is_alien: np.ndarray

    @property
    def centres(self) -> np.ndarray:
        """`[block, 2]`: x and y of the unreadable blocks, in the scanned pixels."""
        rows, columns = np.nonzero(self.unreadable_mm2)
        return (np.column_stack([columns, rows]) + 0.5) * BLOCK

    @property
    def areas_mm2(self) -> np.ndarray:
        """`[block]`: the tissue in each of those."""
        return np.asarray(self.unreadable_mm2[self.unreadable_mm2 > 0])


@dataclass(frozen=True)
class Crowds:
    """`[rows, columns]` of blocks.

    Attributes:
        is_crowded: Where the discount for look-alikes would alone make a diagnosis.
        tissue_mm2: The tissue there.
        discounted: The cells that it takes from the field around each block.
    """

    is_crowded: np.ndarray
    tissue_mm2: np.ndarray
    discounted: np.ndarray


@dataclass(frozen=True)
class Scale:
    """Signs that the pixel size is wrong.

    Attributes:
        looks_large: Whether the tissue looks twice its size, as `looks_small` is for half.
        diameter_um: The median of the detected cells; NaN if they are few.
    """

    looks_large: np.bool
    looks_small: np.bool
    diameter_um: np.ndarray

    @property
    def is_implausible(self) -> np.ndarray:
        low, high = _PLAUSIBLE_DIAMETER_UM
        has_odd_cells = (self.diameter_um < low) | (self.diameter_um > high)
        return self.looks_large | self.looks_small | has_odd_cells


def judge_tissue(seen: Observations, familiar: list[Familiarity]) -> Trust:
    """Find each flaw that concerns a notable area."""
    tissue = seen.tissue
    tissue_mm2 = _area_by_block(tissue.mask, seen)
    flawed = flawed_blocks(seen, familiar, tissue_mm2)
    areas = {flaw: tissue_mm2 * blocks for flaw, blocks in flawed.items()}
    areas[COVERED] = _area_by_block(tissue.inked, seen)
    areas[SHADOWED] = _area_by_block(tissue.shadowed, seen) * (not seen.is_normalised)

    notable = np.minimum(_NOTABLE_MM2, _NOTABLE_SHARE * tissue_mm2.sum())
    unreadable, alien = np.zeros_like(tissue_mm2), np.zeros_like(tissue_mm2)
    flawed_mm2 = {}
    for flaw in FLAWS:
        affected = np.where(unreadable > 0, 0, areas[flaw])
        flawed_mm2[flaw] = np.where(affected.sum() > notable, affected, 0)
        unreadable += flawed_mm2[flaw]
        if flaw.is_alien:
            alien += flawed_mm2[flaw]
    return Trust(flawed_mm2, unreadable, alien > 0)


def judge_crowds(seen: Observations, calibration: Calibration) -> Crowds:
    """Find the fields in which many look-alikes were discounted."""
    candidates = seen.candidates[seen.candidates.crowding > 0]
    undiscounted = cell_probabilities(replace(calibration, crowding_weight=0), candidates)
    discount = undiscounted - cell_probabilities(calibration, candidates)
    tissue_mm2 = _area_by_block(seen.tissue.mask, seen)
    by_block = np.zeros_like(tissue_mm2)
    np.add.at(by_block, grid_indices(candidates.centres, BLOCK, by_block), discount)
    field = disc(round(field_radius(STANDARD_FIELD_MM2) / seen.mpp / BLOCK))
    by_field = sum_within(by_block, field)
    filled = np.clip(sum_within(tissue_mm2, field) / STANDARD_FIELD_MM2, _LEAST_FILLED, 1)
    is_crowded = (by_field > DIAGNOSTIC * filled) & (by_block > 0)
    return Crowds(is_crowded, tissue_mm2 * is_crowded, by_field)


def judge_scale(seen: Observations, is_detected: np.ndarray) -> Scale:
    """Whether the pixel size fits the tissue's look, and the sizes of the detected cells."""
    diameters = 2 * seen.mpp * np.sqrt(seen.candidates.areas[is_detected] / np.pi)
    are_enough = is_detected.sum() >= _LEAST_SIZED_CELLS
    diameter = either(are_enough, lambda: np.median(diameters), lambda: np.full((), np.nan))
    if seen.kinds is None:
        return Scale(np.False_, np.False_, diameter)
    positions = seen.kinds.rows.size
    looks_large, looks_small = (
        (chances.sum() > _WRONG_SCALE * positions) & (positions >= _LEAST_SIZED_POSITIONS)
        for chances in (seen.kinds.too_large, seen.kinds.too_small)
    )
    return Scale(looks_large, looks_small, diameter)


def _area_by_block(mask_pixels: np.ndarray, seen: Observations) -> np.ndarray:
    """In mm². Rounding can leave an overview's grid of blocks one short of the scan's."""
    sums = block_sums(mask_pixels, BLOCK // MASK_DOWNSAMPLE)
    return padded_to(sums, seen.appearance.spread.shape) * seen.tissue.mask_pixel_mm2
