"""Where the tissue is, judged by colour on an overview."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from eosin_tf.detection.colours import (
    PixelClasses,
    check_brightfield,
    classify_pixels,
    glass_colour,
)
from eosin_tf.detection.layout import Wanted
from eosin_tf.errors import UserError
from eosin_tf.images.grid import Box, block_sums, bounds_of, grid_indices, white
from eosin_tf.images.view import View
from eosin_tf.limits import MAX_SLIDE_MM2
from eosin_tf.threads import in_parallel

MASK_DOWNSAMPLE = 16  # The side of an overview pixel, in the scanned pixels: 8 µm.
_SMALLEST_FRAGMENT_MM2 = 0.004
_SMALLEST_FRAGMENT_SHARE = 0.02  # Of a tiny picture, where the limit above would drop everything.
_SAMPLED_PIXELS = 100_000
# In mask pixels:
_READ_AT_ONCE = 1024
_RIM = 3  # Cells are kept this far around tissue.
_SHADOW_REACH, _CLEAR_REACH = 25, 6  # A shadow counts this far, unless clear glass is this near.
_WIDEST_PEN = 60  # Half of the widest stroke that tissue can be seen to continue under.


@dataclass(frozen=True)
class TissueMask:
    """Arrays with one element a mask pixel.

    Attributes:
        overview: RGB.
        stained: All tissue, whatever region is counted.
        mask: The tissue that is counted.
        searched: Tissue with its gaps and a rim: where cells are kept.
        fragments: The label of the piece of tissue that a searched mask pixel belongs to, from 1.
        fragment_boxes: The mask pixels that each label spans.
        shadowed: Tissue beside darkened glass.
        inked: Pen or dirt with tissue around it.
    """

    overview: np.ndarray
    stained: np.ndarray
    mask: np.ndarray
    searched: np.ndarray
    fragments: np.ndarray
    fragment_boxes: list[Box]
    shadowed: np.ndarray
    inked: np.ndarray
    mask_pixel_mm2: float

    @property
    def area_mm2(self) -> float:
        return float(np.count_nonzero(self.mask) * self.mask_pixel_mm2)

    def wanted_in(self, view: View, shrink: int = 1) -> Wanted:
        """What is searched of a slide, or all of a picture, in a view `shrink` times as coarse."""
        if view.source.is_slide:
            return Wanted(self.searched, MASK_DOWNSAMPLE // shrink)
        return Wanted.all_of(view.bounds)

    def mask_pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns for points in the scanned pixels."""
        return grid_indices(points, MASK_DOWNSAMPLE, self.mask)

    def within(self, region: np.ndarray) -> "TissueMask":
        """Only the tissue in these mask pixels."""
        return replace(
            self,
            mask=self.mask & region,
            searched=self.searched & _grow(region, 1),
            shadowed=self.shadowed & region,
            inked=self.inked & region,
        )

    def searched_in(self, box: Box, side: int) -> np.ndarray:
        """For each square of `side` pixels in a box of scanned pixels, whether it is searched."""
        mask_pixels = box.scaled(1 / MASK_DOWNSAMPLE).clipped(bounds_of(self.searched))
        y, x = (np.arange(part.start, part.stop, side) // MASK_DOWNSAMPLE for part in box.slices)
        by_row = self.searched[mask_pixels.slices].take(y - mask_pixels.top, axis=0, mode="clip")
        return by_row.take(x - mask_pixels.left, axis=1, mode="clip")

    def searched_grid(self, side: int) -> np.ndarray:
        """Which squares of `side` scanned pixels hold any searched mask pixel."""
        return np.asarray(block_sums(self.searched, side // MASK_DOWNSAMPLE) > 0)


def find_tissue(view: View) -> TissueMask:
    if view.area_mm2 > MAX_SLIDE_MM2:
        raise UserError(
            f"{view.source.path}: covers over {MAX_SLIDE_MM2:,} mm². Check its pixel size."
        )
    overview = _read_overview(view)
    mask_pixels = overview.reshape(-1, 3)
    mask_pixel_mm2 = view.area_mm2 / len(mask_pixels)
    classes = _classify(view, overview)

    ink = _grow(_open(classes.ink, 2), 2)
    smallest = min(
        _SMALLEST_FRAGMENT_MM2 / mask_pixel_mm2, _SMALLEST_FRAGMENT_SHARE * len(mask_pixels)
    )
    mask, searched = _stained_pieces(classes.stained & ~ink, smallest)
    inked, shadowed = _obscured(mask, ink, classes)
    searched |= inked & ink  # Densely packed eosinophils can look like red pen.
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(searched.view(np.uint8))
    fragments = labels.astype(np.min_scalar_type(count))
    boxes = [Box(x, y, x + width, y + height) for x, y, width, height, _ in statistics.tolist()]
    return TissueMask(
        overview, mask, mask, searched, fragments, boxes, shadowed, inked, mask_pixel_mm2
    )


def _read_overview(view: View) -> np.ndarray:
    coarse = view.coarser(MASK_DOWNSAMPLE)
    overview, boxes = white(coarse.bounds), list(coarse.bounds.pieces(_READ_AT_ONCE))
    for box, pixels in zip(boxes, in_parallel(coarse.read, boxes), strict=True):
        overview[box.slices] = pixels
    return overview


def _classify(view: View, overview: np.ndarray) -> PixelClasses:
    """A photo's frame is in no class, and tells nothing of the light."""
    aperture, mask_pixels, frame = view.source.aperture, overview.reshape(-1, 3), None
    if aperture:
        frame = aperture.is_frame(bounds_of(overview), view.scale * MASK_DOWNSAMPLE)
        mask_pixels = overview[~_grow(frame, 1)]
    sample = mask_pixels[:: max(len(mask_pixels) // _SAMPLED_PIXELS, 1)]
    check_brightfield(view.source.path, sample)
    classes = classify_pixels(overview, glass_colour(sample))
    return classes if frame is None else classes.without(frame)


def _stained_pieces(stained: np.ndarray, largest_speck: float) -> tuple[np.ndarray, np.ndarray]:
    """The tissue, and the same with its gaps and a rim."""
    # Opening drops the coloured fringes of bubbles and coverslip edges.
    searched = _grow(_without_specks(_open(_close(stained, 1), 1), largest_speck), _RIM)
    return stained & searched, searched


def _obscured(
    mask: np.ndarray, ink: np.ndarray, classes: PixelClasses
) -> tuple[np.ndarray, np.ndarray]:
    """A `TissueMask`'s `inked` and `shadowed`."""
    shade = _open(classes.darkened, 4)
    inked = ink | shade
    if inked.any():
        inked &= _close(mask, _WIDEST_PEN)
    shadowed = mask & _grow(shade, _SHADOW_REACH)
    shadowed &= ~_grow(classes.clear, _CLEAR_REACH)
    return inked, shadowed


def _morph(mask: np.ndarray, operation: int, radius: int) -> np.ndarray:
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), operation, square).view(bool)


def _grow(mask: np.ndarray, radius: int) -> np.ndarray:
    return _morph(mask, cv2.MORPH_DILATE, radius)


def _open(mask: np.ndarray, radius: int) -> np.ndarray:
    return _morph(mask, cv2.MORPH_OPEN, radius)


def _close(mask: np.ndarray, radius: int) -> np.ndarray:
    return _morph(mask, cv2.MORPH_CLOSE, radius)


def _without_specks(mask: np.ndarray, largest_speck: float) -> np.ndarray:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    is_kept = statistics[:, cv2.CC_STAT_AREA] > largest_speck
    kept = mask.copy()
    kept[mask] = is_kept[np.asarray(labels)[mask]]
    return kept
