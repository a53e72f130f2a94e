"""Limit a scan to the region that the user marked."""

from dataclasses import replace

import numpy as np
import shapely

from eosin_tf.detection.scan import Scan
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE, TissueMask
from eosin_tf.errors import UserError
from eosin_tf.images.grid import bounds_of
from eosin_tf.images.shapes import fill
from eosin_tf.images.view import View
from eosin_tf.labels.regions import Roi

# An outline is on glass if less of it than this is tissue, unless it takes in most of a fragment.
_LEAST_TISSUE_IN_ROI = 0.25


def mask_pixels_inside(outline: shapely.Geometry, view: View, shape: np.ndarray) -> np.ndarray:
    """A mask like `shape`, of an outline that is in the source's pixels."""
    in_mask_pixels = shapely.transform(outline, lambda xy: xy / (view.scale * MASK_DOWNSAMPLE))
    return fill(shapely.get_parts(in_mask_pixels), bounds_of(shape))


def tissue_in(roi: Roi, tissue: TissueMask, view: View) -> TissueMask:
    """The tissue within the region. A region that lies on glass is refused."""
    mask_pixels = mask_pixels_inside(roi.outline, view, tissue.mask)
    within = tissue.within(mask_pixels)
    sizes = np.bincount(tissue.fragments[tissue.mask], minlength=1)
    taken = np.bincount(tissue.fragments[within.mask], minlength=len(sizes))
    touched = sizes[taken > 0]
    takes_a_fragment = 2 * taken.sum() > touched.sum()
    is_on_tissue = taken.sum() > _LEAST_TISSUE_IN_ROI * np.count_nonzero(mask_pixels)
    if not is_on_tissue and not takes_a_fragment:
        raise UserError(
            f"{roi.path}: lies mostly on glass in {view.source.path.name}. Check that it was drawn "
            "on that image."
        )
    return within


def cells_in(roi: Roi, scanned: Scan) -> Scan:
    """The scan with only the candidates whose centres lie in the region."""
    candidates = scanned.candidates
    centres = candidates.centres * scanned.view.scale
    inside = shapely.contains_xy(roi.outline, *centres.T)
    return replace(scanned, candidates=candidates[inside])
