"""Reasons not to trust a count, with the tissue that they concern."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from eosin_tf.clinical import DIAGNOSTIC, STANDARD_FIELD_MM2, field_radius
from eosin_tf.counting.flaws import COVERED, FLAWS, SHADOWED, flawed_blocks
from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.grid import Box, block_sums, grid_indices, padded_to
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import Familiarity
from eosin_tf.result.counts import Caution

# Less than this, and less than this share of the tissue, cannot hide a diagnosis.
_NOTABLE_MM2, _NOTABLE_SHARE = 0.05, 0.25
_MOST_PLACES = 10
_LEAST_FILLED = 2 / 3  # A field with little tissue needs fewer look-alikes, down to this share.
_PLAUSIBLE_DIAMETER_UM = (5.0, 12.0)
_LEAST_SIZED_CELLS = 5
_LEAST_SIZED_POSITIONS = 36  # A smaller picture shows too few nuclei to tell their size.
_WRONG_SCALE = 0.35  # Of the tissue network's mean probability. Right scales stay under 0.2.


@dataclass(frozen=True)
class Trust:
    """The warnings about an image's tissue, and the blocks that they concern.

    Attributes:
        unreadable_mm2: `[rows, columns]` of blocks: the tissue under a warning.
        is_alien: The same shape: where the networks' answers mean nothing.
    """

    warnings: list[Caution]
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


def judge_tissue(scan: Scan, familiar: list[Familiarity]) -> Trust:
    """Warn of each flaw that concerns a notable area."""
    tissue = scan.tissue
    tissue_mm2 = _area_by_block(tissue.mask, scan)
    flawed = flawed_blocks(scan, familiar, tissue_mm2)
    areas = {flaw: tissue_mm2 * blocks for flaw, blocks in flawed.items()}
    areas[COVERED] = _area_by_block(tissue.inked, scan)
    if not scan.is_normalised:
        areas[SHADOWED] = _area_by_block(tissue.shadowed, scan)

    notable = min(_NOTABLE_MM2, _NOTABLE_SHARE * tissue_mm2.sum())
    unreadable, is_alien = np.zeros(tissue_mm2.shape), np.zeros(tissue_mm2.shape, bool)
    warnings = []
    for flaw in FLAWS:
        affected = np.where(unreadable > 0, 0, areas.get(flaw, 0))
        if affected.sum() <= notable:
            continue
        unreadable += affected
        is_alien |= flaw.is_alien & (affected > 0)
        message = (
            f"{affected.sum():.2g} mm² of tissue is {flaw.words}; cells there may be missed or "
            f"false. {flaw.advice}"
        )
        warnings.append(_caution(flaw.reason, affected, message, scan))
    return Trust(warnings, unreadable, is_alien)


def judge_crowds(scan: Scan, calibration: Calibration) -> list[Caution]:
    """Whether the discount for crowds of look-alikes would alone make a diagnosis in a field."""
    candidates = scan.candidates[scan.candidates.crowding > 0]
    undiscounted = cell_probabilities(replace(calibration, crowding_weight=0), candidates)
    discount = undiscounted - cell_probabilities(calibration, candidates)
    by_block = np.zeros(scan.appearance.spread.shape, np.float32)
    np.add.at(by_block, grid_indices(candidates.centres, BLOCK, by_block), discount)
    reach = round(field_radius(STANDARD_FIELD_MM2) / scan.view.mpp / BLOCK)
    field = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    tissue_mm2 = _area_by_block(scan.tissue.mask, scan)
    by_field, field_mm2 = (
        cv2.filter2D(blocks, -1, field.astype(np.float32), borderType=cv2.BORDER_CONSTANT)
        for blocks in (by_block, tissue_mm2)
    )
    filled = np.clip(field_mm2 / STANDARD_FIELD_MM2, _LEAST_FILLED, 1)
    is_crowded = (by_field > DIAGNOSTIC * filled) & (by_block > 0)
    if not is_crowded.any():
        return []
    affected = tissue_mm2 * is_crowded
    message = (
        f"{affected.sum():.2g} mm² of tissue is crowded with look-alikes, such as neutrophils or "
        f"red cells. Up to {by_field.max():.0f} in one field were discounted, and the interval "
        "allows for only some of them. Review those places."
    )
    return [_caution("look_alikes", affected, message, scan)]


def judge_scale(scan: Scan, diameters_um: np.ndarray) -> list[Caution]:
    """Whether the pixel size fits the tissue's look, and the sizes of the detected cells."""
    kinds, finding = scan.kinds, ""
    if kinds and len(kinds.too_large) >= _LEAST_SIZED_POSITIONS:
        if kinds.too_large.mean() > _WRONG_SCALE:
            finding = "The tissue looks twice as large as it should: try half the pixel size."
        elif kinds.too_small.mean() > _WRONG_SCALE:
            finding = "The tissue looks half as large as it should: try twice the pixel size."
    if not finding and len(diameters_um) >= _LEAST_SIZED_CELLS:
        low, high = _PLAUSIBLE_DIAMETER_UM
        usual = np.median(diameters_um)
        if not low <= usual <= high:
            finding = (
                f"The cells are about {usual:.1f} µm wide, and eosinophils 6 to 11. "
                "Check the pixel size."
            )
    return [Caution("implausible_size", None, finding)] if finding else []


def _area_by_block(mask_pixels: np.ndarray, scan: Scan) -> np.ndarray:
    """In mm². Rounding can leave an overview's grid of blocks one short of the scan's."""
    sums = padded_to(
        block_sums(mask_pixels, BLOCK // MASK_DOWNSAMPLE), scan.appearance.spread.shape
    )
    return sums * scan.tissue.mask_pixel_mm2


def _caution(reason: str, affected_mm2: np.ndarray, message: str, scan: Scan) -> Caution:
    """With the bounds of the largest affected pieces, in the input's pixels."""
    _, _, statistics, _ = cv2.connectedComponentsWithStats((affected_mm2 > 0).view(np.uint8))
    pieces = sorted(statistics[1:].tolist(), key=lambda piece: -piece[cv2.CC_STAT_AREA])
    boxes = [Box(x, y, x + width, y + height) for x, y, width, height, _ in pieces[:_MOST_PLACES]]
    view = scan.view
    places = [box.scaled(BLOCK * view.scale).clipped(view.source.bounds) for box in boxes]
    return Caution(reason, round(float(affected_mm2.sum()), 4), message, tuple(places))
