"""Reasons not to trust a count, with the tissue that they concern."""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.appearance import distance_from, feature
from eosin_tf.detection.epithelium import PLACE, TissueKinds
from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import SPOT
from eosin_tf.images.grid import block_sums
from eosin_tf.model.description import Familiarity
from eosin_tf.result.counts import Caution

_WORDS = {
    "not_h_and_e": "not stained like H&E",
    "shadowed": "in a shadow",
    "covered": "under pen or dirt",
    "poor_light": "too dark, too bright or too faint",
    "blurred": "blurred",
    "unfamiliar": "unlike the model's training images",
}
# Less than this, and less than this share of the tissue, cannot hide a diagnosis.
_NOTABLE_MM2, _NOTABLE_SHARE = 0.05, 0.25
_PLAUSIBLE_DIAMETER_UM = (5.0, 12.0)
_LEAST_SIZED_CELLS = 5
_LEAST_SIZED_PLACES = 36  # A smaller picture shows too few nuclei to tell their size.
_WRONG_SCALE = 0.35  # Of the tissue network's mean probability. Right scales stay under 0.2.
# Both dyes absorb green most; brown, blue and green stains do not.
_MOST_RED_SLOPE, _MOST_BLUE_SLOPE = 1.3, 1.0


@dataclass(frozen=True)
class _Light:
    """The limits within which counts hold, on the block features of the same names."""

    least_brightness: float
    least_spread: float
    most_clipped: float


_NORMALISED_LIGHT = _Light(least_brightness=50, least_spread=0.03, most_clipped=0.15)
_RGB_LIGHT = _Light(least_brightness=120, least_spread=0.06, most_clipped=0.5)


@dataclass(frozen=True)
class Trust:
    """The warnings about an image's tissue, and the blocks that they concern.

    Attributes:
        centres: `[block, 2]`: x and y of the unreadable blocks, in the scanned pixels.
        areas_mm2: `[block]`: the tissue in each.
    """

    warnings: list[Caution]
    centres: np.ndarray
    areas_mm2: np.ndarray


def judge_tissue(scan: Scan, familiar: list[Familiarity]) -> Trust:
    """Each block counts under its first fault only."""
    tissue, shape = scan.tissue, scan.appearance.shape[:2]

    def area(spots: np.ndarray) -> np.ndarray:
        return _fit(block_sums(spots, BLOCK // SPOT), shape) * tissue.spot_mm2

    tissue_area = area(tissue.mask)
    faults = _faulty_blocks(scan, familiar, tissue_area)
    areas = {name: tissue_area * has for name, has in faults.items()}
    areas["covered"] = area(tissue.inked)
    if not scan.is_normalised:
        areas["shadowed"] = area(tissue.shadowed)
    notable = min(_NOTABLE_MM2, _NOTABLE_SHARE * tissue_area.sum())
    unreadable, warnings = np.zeros(shape), []
    for reason, words in _WORDS.items():
        affected = np.where(unreadable > 0, 0, areas.get(reason, 0))
        mm2 = float(affected.sum())
        if mm2 > notable:
            unreadable += affected
            message = f"{mm2:.2g} mm² of tissue is {words}; cells there may be missed or false."
            warnings.append(Caution(reason, round(mm2, 4), message))
    rows, columns = np.nonzero(unreadable)
    return Trust(
        warnings, (np.column_stack([columns, rows]) + 0.5) * BLOCK, unreadable[rows, columns]
    )


def _faulty_blocks(
    scan: Scan, familiar: list[Familiarity], tissue_area: np.ndarray
) -> dict[str, np.ndarray]:
    """`familiar` has one entry for each training that the model went through."""
    looks = scan.appearance
    light = _NORMALISED_LIGHT if scan.is_normalised else _RGB_LIGHT
    spread = feature(looks, "spread")
    is_flat = spread < light.least_spread
    # In a well-stained section, a flat block is mucus or a smear on the glass.
    is_faint = is_flat & (
        tissue_area[spread < 2 * light.least_spread].sum() > tissue_area.sum() / 2
    )
    is_dark = feature(looks, "brightness") < light.least_brightness
    is_off_colour = feature(looks, "red_slope") > _MOST_RED_SLOPE
    is_off_colour |= feature(looks, "blue_slope") > _MOST_BLUE_SLOPE
    least_sharpness = min((known.min_log_sharpness for known in familiar), default=-np.inf)
    if scan.kinds:
        is_unfamiliar = _foreign_blocks(scan.kinds, looks.shape[:2])
    else:
        is_unfamiliar = np.isfinite(feature(looks, "log_density"))
        for known in familiar:
            is_unfamiliar &= distance_from(known, looks) > known.max_distance
    return {
        "not_h_and_e": is_off_colour & ~is_flat,
        "poor_light": is_faint | is_dark | (feature(looks, "clipped") > light.most_clipped),
        "blurred": feature(looks, "log_sharpness") < least_sharpness,
        "unfamiliar": is_unfamiliar & ~is_flat,
    }


def _foreign_blocks(kinds: TissueKinds, shape: tuple[int, ...]) -> np.ndarray:
    foreign = block_sums(kinds.as_map(kinds.foreign), BLOCK // PLACE)
    places = block_sums(kinds.index >= 0, BLOCK // PLACE)
    return _fit(foreign > 0.5 * places, shape)


def _fit(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Rounding can leave an overview's grid of blocks one short of the scan's."""
    return np.pad(blocks, [(0, missing) for missing in np.subtract(shape, blocks.shape)])


def judge_scale(scan: Scan, diameters_um: np.ndarray) -> list[Caution]:
    """Whether the pixel size fits the tissue's look, and the sizes of the detected cells."""
    kinds, finding = scan.kinds, ""
    if kinds and len(kinds.too_large) >= _LEAST_SIZED_PLACES:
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
