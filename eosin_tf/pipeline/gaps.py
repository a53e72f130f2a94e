"""Refuse a slide whose fine pixels are missing where its overview shows tissue."""

import numpy as np

from eosin_tf.detection.layout import BLOCK
from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.errors import UserError
from eosin_tf.images.grid import block_sums, bounds_of

_MASK_PIXELS_A_SIDE = BLOCK // MASK_DOWNSAMPLE
_PALEST_GREEN, _DARKEST_RED = 215, 40  # Of tissue in the overview that cannot scan as blank.
_BLANK_SPREAD, _BLACK = 0.002, 8  # Of a scanned block.
_HARMLESS_BLOCKS = 2


def check_no_gaps(scanned: Scan) -> None:
    """Empty tiles read as white, and would count as tissue without cells."""
    tissue, looks = scanned.tissue, scanned.appearance
    red, green = tissue.overview[..., 0], tissue.overview[..., 1]
    is_plain_tissue = tissue.mask & (green < _PALEST_GREEN) & (red > _DARKEST_RED)
    is_tissue = block_sums(is_plain_tissue, _MASK_PIXELS_A_SIDE) > _MASK_PIXELS_A_SIDE**2 / 2
    is_blank = (~looks.is_stained & (looks.spread < _BLANK_SPREAD)) | (looks.brightness < _BLACK)
    shared = bounds_of(is_tissue).clipped(bounds_of(is_blank)).slices
    gaps = np.count_nonzero(is_tissue[shared] & is_blank[shared])
    if gaps > _HARMLESS_BLOCKS:
        mm2 = gaps * _MASK_PIXELS_A_SIDE**2 * tissue.mask_pixel_mm2
        raise UserError(
            f"{scanned.view.source.path}: has empty tiles over {mm2:.2g} mm² in which its overview "
            "shows tissue. Copy, export or scan it again."
        )
