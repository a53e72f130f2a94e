"""A patch's maps set against its labels, as sums that add up over images."""

from dataclasses import dataclass

import cv2
import numpy as np

from eosin_tf.images.shapes import close_pairs
from eosin_tf.labels.patches import UNKNOWN, Patch, cell_centres
from eosin_tf.metrics.pixels import Confusion, histogram
from eosin_tf.result.maps import CHANNELS

UNCERTAINTIES = CHANNELS[1:]
ENTROPY_PLACES = ("border", "inside", "outside", "around_clusters", "around_single")
_NEAR_UM, _BORDER_UM, _CLUSTER_UM = 6.0, 1.0, 15.0


@dataclass(frozen=True)
class PixelSums:
    """A name with `near` covers only the pixels near a labelled or detected cell.

    Attributes:
        confusion: The fields of a `Confusion`.
        probability: A `histogram` of the mean probability, by label.
        errors: `[map, outcome, level]`: histograms of `UNCERTAINTIES` near cells, by whether the
            pixel is wrong.
        entropy: `[place, 2]`: for `ENTROPY_PLACES`, the sum and the number of pixels. The last
            three fields are such pairs too.
    """

    area_mm2: float
    confusion: np.ndarray
    confusion_near: np.ndarray
    probability: np.ndarray
    probability_near: np.ndarray
    errors: np.ndarray
    entropy: np.ndarray
    aleatoric_everywhere: np.ndarray
    aleatoric_in_cells: np.ndarray
    epistemic_everywhere: np.ndarray


def sum_pixels(patch: Patch, maps: dict[str, np.ndarray], mask: np.ndarray) -> PixelSums:
    """`mask` has the detected cells."""

    def distance_to(pixels: np.ndarray) -> np.ndarray:
        distances = cv2.distanceTransform((~pixels).view(np.uint8), cv2.DIST_L2, 5)
        return np.asarray(distances * np.float32(patch.mpp))

    def total(name: str, where: np.ndarray) -> np.ndarray:
        return np.array([maps[name][where].sum(dtype=float), np.count_nonzero(where)])

    judged, outlined, truth = patch.labels != UNKNOWN, patch.labels >= 0, patch.labels > 0
    from_cell = distance_to(truth)
    near = outlined & ((from_cell <= _NEAR_UM) | (distance_to(mask) <= _NEAR_UM))
    border = np.maximum(from_cell, distance_to(~truth)) <= _BORDER_UM
    crowded, _ = close_pairs(cell_centres(patch.labels), _CLUSTER_UM / patch.mpp)
    clustered = np.isin(patch.labels, np.unique(patch.labels[truth])[crowded])
    around = outlined & ~truth & (from_cell <= _NEAR_UM)
    around_cluster = around & (distance_to(clustered) <= _NEAR_UM)
    places = (
        outlined & border,
        truth & ~border,
        around & ~border,
        around_cluster,
        around & ~around_cluster,
    )
    return PixelSums(
        area_mm2=float(np.count_nonzero(judged) * (patch.mpp / 1000) ** 2),
        confusion=np.array(Confusion.of(truth[outlined], mask[outlined])),
        confusion_near=np.array(Confusion.of(truth[near], mask[near])),
        probability=histogram(maps["mean_probability"], truth, outlined),
        probability_near=histogram(maps["mean_probability"], truth, near),
        errors=np.array([histogram(maps[name], mask != truth, near) for name in UNCERTAINTIES]),
        entropy=np.array([total("entropy", place) for place in places]),
        aleatoric_everywhere=total("aleatoric", judged),
        aleatoric_in_cells=total("aleatoric", judged & mask),
        epistemic_everywhere=total("epistemic", judged),
    )
