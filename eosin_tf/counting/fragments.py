"""The separate pieces of tissue in an image."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely import affinity

from eosin_tf.counting.image_count import ImageCount
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.shapes import trace

_LISTED_MM2 = 0.02  # Smaller pieces count toward the peak, but get no entry.


@dataclass(frozen=True)
class Piece:
    """`bounds` and `outline` are in the input's pixels; `points` indexes the replicates' points."""

    id: int
    bounds: tuple[int, int, int, int]
    outline: shapely.Geometry
    tissue_mm2: float
    region_mm2: float
    points: np.ndarray


def find_pieces(counted: ImageCount) -> list[Piece]:
    """From left to right. The largest is listed however small it is."""
    tissue, view = counted.scan.tissue, counted.scan.view
    areas = np.bincount(tissue.fragments[tissue.mask], minlength=1) * tissue.mask_pixel_mm2
    region_mask_pixels = np.bincount(tissue.fragments[counted.region], minlength=len(areas))
    in_region = region_mask_pixels * tissue.mask_pixel_mm2
    listed = np.flatnonzero(areas >= min(_LISTED_MM2, areas.max())).tolist()
    listed.sort(key=lambda label: tissue.fragment_boxes[label].left)
    points = counted.replicates.points / view.mpp
    label_of_point = tissue.fragments[tissue.mask_pixels(points)]
    mask_pixel = MASK_DOWNSAMPLE * view.scale
    pieces = []
    for number, label in enumerate(listed, 1):
        box = tissue.fragment_boxes[label]
        left, top, right, bottom = (round(side * mask_pixel) for side in box)
        outline = trace(tissue.fragments[box.slices] == label, mask_pixel)
        pieces.append(
            Piece(
                id=number,
                bounds=(left, top, right, bottom),
                outline=affinity.translate(outline, left, top),
                tissue_mm2=round(float(areas[label]), 4),
                region_mm2=float(in_region[label]),
                points=np.flatnonzero(label_of_point == label),
            )
        )
    return pieces
