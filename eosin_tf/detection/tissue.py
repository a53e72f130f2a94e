"""Where the tissue is, judged by colour on an overview."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage import morphology

from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.pictures import not_brightfield
from eosin_tf.images.view import View
from eosin_tf.limits import MAX_SLIDE_MM2

SPOT = 16  # The side of an overview pixel, in the model's pixels: 8 µm.
_MIN_TINT = 0.022  # The least difference between channels, relative to glass, that is a stain.
_SMALLEST_FRAGMENT_MM2 = 0.004


@dataclass(frozen=True)
class Tissue:
    """Arrays with one element a spot.

    Attributes:
        overview: RGB.
        mask: Tissue.
        searched: Tissue with its gaps and a rim: where cells are kept.
        fragments: The number of the piece of tissue that a searched spot belongs to, from 1.
        shadowed: Tissue beside darkened glass.
        inked: Pen or dirt with tissue around it.
    """

    overview: np.ndarray
    mask: np.ndarray
    searched: np.ndarray
    fragments: np.ndarray
    fragment_boxes: list[Box]
    shadowed: np.ndarray
    inked: np.ndarray
    spot_mm2: float

    def touches(self, box: Box) -> bool:
        return bool(self.searched[box.scaled(1 / SPOT).clipped(bounds_of(self.mask)).slices].any())

    def spots(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns for points in the model's pixels."""
        columns, rows = (
            np.clip(points // SPOT, 0, np.array(self.mask.shape[::-1]) - 1).astype(int).T
        )
        return rows, columns


def find_tissue(view: View) -> Tissue:
    path = view.source.path
    if np.prod(view.bounds.size, dtype=float) * (view.mpp / 1000) ** 2 > MAX_SLIDE_MM2:
        raise UserError(f"{path}: covers over {MAX_SLIDE_MM2:,} mm². Check its pixel size.")
    coarse = View(view.source, view.source_mpp, view.mpp * SPOT, coarse=True)
    overview = coarse.read(coarse.bounds)
    spot_mm2 = (coarse.mpp / 1000) ** 2 * np.prod(
        np.array(view.bounds.size) / SPOT / coarse.bounds.size
    )
    sample = overview.reshape(-1, 3)[:: max(overview.size // 900_000, 1)]
    _check_brightfield(view, sample)
    glass = _glass_colour(sample)
    stained, ink, darkened, clear = _classify(overview, glass)
    ink = _reshape(_reshape(ink, cv2.MORPH_OPEN, 2), cv2.MORPH_DILATE, 2)
    smallest = min(_SMALLEST_FRAGMENT_MM2 / spot_mm2, 0.02 * stained.size)
    # Opening drops the coloured fringes of bubbles and coverslip edges, but would drop all
    # of a tiny picture.
    mask = stained & ~ink
    bodies = _reshape(_reshape(mask, cv2.MORPH_CLOSE, 1), cv2.MORPH_OPEN, 1)
    bodies = morphology.remove_small_objects(bodies, max_size=int(smallest), connectivity=2)
    searched = _reshape(bodies, cv2.MORPH_DILATE, 3)
    mask &= searched
    shade = _reshape(darkened, cv2.MORPH_OPEN, 4)
    inked = (ink | shade) & _reshape(mask, cv2.MORPH_CLOSE, 60) if (ink | shade).any() else ink
    searched |= inked & ink  # Densely packed eosinophils can look like red pen.
    _, fragments, statistics, _ = cv2.connectedComponentsWithStats(searched.view(np.uint8))
    boxes = [Box(x, y, x + w, y + h) for x, y, w, h, _ in statistics.tolist()]
    shadowed = mask & _reshape(shade, cv2.MORPH_DILATE, 25) & ~_reshape(clear, cv2.MORPH_DILATE, 6)
    return Tissue(overview, mask, searched, fragments, boxes, shadowed, inked, float(spot_mm2))


def _reshape(mask: np.ndarray, operation: int, radius: int) -> np.ndarray:
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), operation, square).view(bool)


def _check_brightfield(view: View, sample: np.ndarray) -> None:
    lit = sample[sample.max(1) > 8]  # Pure black may be unscanned.
    darkest = lit.min(1)
    if len(lit) and np.median(darkest) < 25 and np.percentile(darkest, 99) < 110:
        raise not_brightfield(view.source.path, "fluorescence or dark-field")
    if len(lit) and np.ptp(lit, axis=1).max() <= 1 and np.ptp(np.percentile(lit, [5, 95])) > 15:
        raise not_brightfield(view.source.path, "greyscale")


def _glass_colour(sample: np.ndarray) -> np.ndarray:
    """The colour of the bright, nearly neutral spots, unless they could be pale tissue."""
    bright = sample[(sample.min(1) > 170) & (np.ptp(sample, axis=1) < 35) & (sample.min(1) < 255)]
    if len(bright) < 0.02 * len(sample):
        return np.full(3, 245.0, np.float32)
    brightness = bright.sum(1)
    colour = np.median(bright[brightness >= np.median(brightness)], axis=0).astype(np.float32)
    is_pink = colour[1] < colour[0] - 2 and colour[1] <= colour[2] + 1
    return np.full(3, max(colour.max(), 235), np.float32) if is_pink else colour


def _classify(overview: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Stained, ink-coloured, darkened and clear spots. Shadows, bubbles and dust have no tint."""
    classes = np.empty((4, *overview.shape[:2]), bool)
    for top in range(0, len(overview), 128):
        red, green, blue = (overview[top : top + 128, :, n] / glass[n] for n in range(3))
        high, low = (
            np.maximum(np.maximum(red, green), blue),
            np.minimum(np.minimum(red, green), blue),
        )
        # Pink is what H&E looks like, so far less of it is needed than of any other tint.
        pink = (red - green > _MIN_TINT) & (blue - green > -0.01) & (high - low > 0.1 * (1 - low))
        stained = pink | (high - low > 0.07 + 0.1 * (1 - high))
        blue_or_green = (red < 0.75 * high) & (red < 0.95 * green) | (green > 1.25 * red)
        red_ink = (green < 0.35 * red) & (blue < 1.15 * green + 0.02) & (red > 0.6)
        ink = stained & (blue_or_green | red_ink | (red < 0.4 * blue) & (blue > 0.5))
        darkened = ~stained & (high < 0.75) & (high > 0.03)
        classes[:, top : top + 128] = stained, ink, darkened, ~stained & (low > 0.9)
    return classes
