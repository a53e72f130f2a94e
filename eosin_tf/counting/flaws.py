"""What can be wrong with the picture of tissue, and which blocks have it.

Each limit lies about where the `default` model's count leaves 15% of its usual value.
"""

from dataclasses import dataclass

import numpy as np

from eosin_tf.detection.appearance import Appearance
from eosin_tf.detection.familiarity import distance_from
from eosin_tf.detection.scan import Observations
from eosin_tf.images.filters import box_blur
from eosin_tf.model.description import Familiarity


@dataclass(frozen=True)
class Flaw:
    """One reason for a warning.

    Attributes:
        reason: Its name in `summary.json`.
        words: Complete "The tissue is".
        advice: What the user can do.
        is_alien: Whether the networks' answers mean nothing there, and are not merely shifted.
    """

    reason: str
    words: str
    advice: str
    is_alien: bool = False


_READ_IT = "Read those places yourself, or leave them out with --roi."
SWAPPED = Flaw(
    "channel_order",
    "coloured as if red and blue were swapped",
    "The order of the channels must be RGB; OpenCV gives BGR.",
    is_alien=True,
)
OTHER_STAIN = Flaw("not_h_and_e", "not stained like H&E", "Use an H&E section.", is_alien=True)
SHADOWED = Flaw("shadowed", "in a shadow", _READ_IT)
COVERED = Flaw("covered", "under pen or dirt", "Clean the slide and scan it again.")
POOR_LIGHT = Flaw("poor_light", "too dark, too bright or too faint", "Scan it in better light.")
BLURRED = Flaw("blurred", "blurred", "Scan it again in focus.")
SHARPENED = Flaw("sharpened", "heavily sharpened", "Export it without sharpening.")
COMPRESSED = Flaw("compressed", "heavily compressed", "Export it as TIFF, or JPEG 85 or better.")
ONE_DYE = Flaw("weak_stain", "nearly without one of the two dyes", "Stain it again.")
UNFAMILIAR = Flaw("unfamiliar", "unlike the model's training images", _READ_IT, is_alien=True)
# A block counts under the first that it has.
FLAWS = (
    *(SWAPPED, OTHER_STAIN, SHADOWED, COVERED, POOR_LIGHT),
    *(BLURRED, SHARPENED, COMPRESSED, ONE_DYE, UNFAMILIAR),
)

# Both dyes absorb green most; brown, blue and green stains do not.
_MOST_RED_SLOPE, _MOST_BLUE_SLOPE = 1.3, 1.0
# PAS absorbs little but green, and far more of it than the brightest eosin does.
_MOST_MAGENTA, _LEAST_RED_AND_BLUE = 0.55, 0.25
# From haematoxylin to PAS, blue falls about half as fast as red. Towards eosin it falls far less.
_PAS_HUE_SLOPE, _PAS_HUE_CORRELATION = 0.48, 0.74
_LEAST_DETAIL, _MOST_DETAIL = 0.26, 0.9
# Sharpening overshoots to black and to white. Each limit holds from the detail beside it.
_MOST_CRUSHED, _DETAIL_IF_CRUSHED = 0.005, 0.55
_MOST_CLIPPED, _DETAIL_IF_CLIPPED = 0.015, 0.72
_MOST_BLOCKINESS = 0.65
_LEAST_SECOND_DYE = 0.08
# Haematoxylin absorbs red more than blue, so in most tissue red has the steeper slope.
_USUAL_SLOPE_GAP = 0.08


@dataclass(frozen=True)
class _Light:
    """The limits within which counts hold, on the attributes of `Appearance`."""

    least_brightness: float
    least_spread: float
    most_clipped: float


_NORMALISED_LIGHT = _Light(least_brightness=50, least_spread=0.03, most_clipped=0.15)
_RGB_LIGHT = _Light(least_brightness=120, least_spread=0.06, most_clipped=0.5)


def flawed_blocks(
    seen: Observations, familiar: list[Familiarity], tissue_mm2: np.ndarray
) -> dict[Flaw, np.ndarray]:
    """Boolean `[rows, columns]` of blocks, for each flaw that shows in the tissue itself.

    Args:
        seen: In the image.
        familiar: One entry for each training that the model went through.
        tissue_mm2: The area of tissue in each block.
    """
    looks = seen.appearance
    light = _NORMALISED_LIGHT if seen.is_normalised else _RGB_LIGHT

    def in_most_tissue(blocks: np.ndarray) -> np.ndarray:
        """For what happens to a whole image or not at all."""
        return np.full(blocks.shape, tissue_mm2[blocks].sum() > tissue_mm2.sum() / 2, like=blocks)

    def in_most_stain(blocks: np.ndarray) -> np.ndarray:
        stained_mm2 = tissue_mm2 * looks.is_stained
        return np.full(blocks.shape, stained_mm2[blocks].sum() > stained_mm2.sum() / 2, like=blocks)

    # In a well-stained section, a flat block is mucus or a smear on the glass.
    is_flat = looks.spread < light.least_spread
    is_faint = is_flat & in_most_tissue(looks.spread < 2 * light.least_spread)
    is_dark = looks.brightness < light.least_brightness
    is_off_colour = (looks.red_slope > _MOST_RED_SLOPE) | (looks.blue_slope > _MOST_BLUE_SLOPE)
    is_pas = (looks.hue_slope > _PAS_HUE_SLOPE) & (looks.hue_correlation > _PAS_HUE_CORRELATION)
    is_magenta = _is_magenta(looks) | in_most_stain(is_pas)
    is_unfamiliar, is_swapped = _is_unfamiliar(seen, familiar), np.zeros_like(is_flat)
    if seen.kinds:
        is_swapped = seen.kinds.by_block(seen.kinds.swapped, is_flat.shape) > 0.5
        is_swapped &= (looks.red_slope - looks.blue_slope < _USUAL_SLOPE_GAP) & ~is_unfamiliar
    return {
        SWAPPED: in_most_stain(is_swapped),
        OTHER_STAIN: (is_off_colour | is_magenta) & ~is_flat,
        POOR_LIGHT: is_faint | is_dark | (looks.clipped > light.most_clipped),
        BLURRED: _is_blurred(looks, familiar),
        SHARPENED: in_most_stain(_is_sharpened(looks)),
        COMPRESSED: in_most_stain(looks.blockiness > _MOST_BLOCKINESS),
        ONE_DYE: in_most_stain(looks.second_dye < _LEAST_SECOND_DYE),
        UNFAMILIAR: is_unfamiliar & ~is_flat,
    }


def _with_neighbours(blocks: np.ndarray) -> np.ndarray:
    """The mean of each block and the eight around it, of those that are not NaN."""
    is_known = np.isfinite(blocks)
    sums = box_blur(np.where(is_known, blocks, 0).astype(np.float32), 3)
    shares = box_blur(is_known.astype(np.float32), 3)
    return sums / np.where(is_known, shares, np.nan)


def _is_magenta(looks: Appearance) -> np.ndarray:
    red_and_blue = _with_neighbours((looks.red_share + looks.blue_share) / 2)
    is_intense = _with_neighbours(looks.magenta) > _MOST_MAGENTA
    return is_intense & (red_and_blue < _LEAST_RED_AND_BLUE)


def _is_sharpened(looks: Appearance) -> np.ndarray:
    is_crushed = (looks.crushed > _MOST_CRUSHED) & (looks.detail > _DETAIL_IF_CRUSHED)
    is_clipped = (looks.clipped > _MOST_CLIPPED) & (looks.detail > _DETAIL_IF_CLIPPED)
    return is_crushed | is_clipped | (looks.detail > _MOST_DETAIL)


def _is_blurred(looks: Appearance, familiar: list[Familiarity]) -> np.ndarray:
    least_sharpness = min((known.min_log_sharpness for known in familiar), default=-np.inf)
    lacks_detail = _with_neighbours(looks.detail) < _LEAST_DETAIL
    return lacks_detail | (looks.log_sharpness < least_sharpness)


def _is_unfamiliar(seen: Observations, familiar: list[Familiarity]) -> np.ndarray:
    looks = seen.appearance
    if seen.kinds:
        return seen.kinds.by_block(seen.kinds.foreign, looks.spread.shape) > 0.5
    is_unfamiliar = looks.is_stained
    for known in familiar:
        is_unfamiliar &= distance_from(known, looks) > known.max_distance
    return is_unfamiliar
