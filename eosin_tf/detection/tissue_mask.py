"""Where the tissue is, judged by colour on an overview."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from eosin_tf.detection.colours import (
    PixelClasses,
    check_brightfield,
    classify_overview,
    glass_colour,
)
from eosin_tf.detection.layout import Wanted
from eosin_tf.errors import UserError
from eosin_tf.images.filters import closed, grown, opened, without_specks
from eosin_tf.images.grid import Box, block_sums, bounds_of, grid_indices, white
from eosin_tf.images.view import View
from eosin_tf.limits import MAX_SLIDE_MM2
from eosin_tf.threads import in_parallel
from eosin_tf.traceable import either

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
class TissuePixels:
    """Boolean arrays with one element a mask pixel.

    Attributes:
        stained: All tissue, whatever region is counted.
        mask: The tissue that is counted.
        searched: Tissue with its gaps and a rim: where cells are kept.
        shadowed: Tissue beside darkened glass.
        inked: Pen or dirt with tissue around it.
    """

    stained: np.ndarray
    mask: np.ndarray
    searched: np.ndarray
    shadowed: np.ndarray
    inked: np.ndarray
    mask_pixel_mm2: float

    def mask_pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns for points in the scanned pixels."""
        return grid_indices(points, MASK_DOWNSAMPLE, self.mask)

    def searched_grid(self, side: int) -> np.ndarray:
        """Which squares of `side` scanned pixels hold any searched mask pixel."""
        return block_sums(self.searched, side // MASK_DOWNSAMPLE) > 0


@dataclass(frozen=True)
class TissueMask(TissuePixels):
    """The same for a whole image, with its pieces.

    Attributes:
        overview: RGB.
        fragments: The label of the piece of tissue that a searched mask pixel belongs to, from 1.
        fragment_boxes: The mask pixels that each label spans.
    """

    overview: np.ndarray
    fragments: np.ndarray
    fragment_boxes: list[Box]

    @property
    def area_mm2(self) -> float:
        return float(np.count_nonzero(self.mask) * self.mask_pixel_mm2)

    def wanted_in(self, view: View, shrink: int = 1) -> Wanted:
        """What is searched of a slide, or all of a picture, in a view `shrink` times as coarse."""
        if view.source.is_slide:
            return Wanted(self.searched, MASK_DOWNSAMPLE // shrink)
        return Wanted.all_of(view.bounds)

    def within(self, region: np.ndarray) -> "TissueMask":
        """Only the tissue in these mask pixels."""
        return replace(
            self,
            mask=self.mask & region,
            searched=self.searched & grown(region, 1),
            shadowed=self.shadowed & region,
            inked=self.inked & region,
        )

    def searched_in(self, box: Box, side: int) -> np.ndarray:
        """For each square of `side` pixels in a box of scanned pixels, whether it is searched."""
        mask_pixels = box.scaled(1 / MASK_DOWNSAMPLE).clipped(bounds_of(self.searched))
        y, x = (np.arange(part.start, part.stop, side) // MASK_DOWNSAMPLE for part in box.slices)
        by_row = self.searched[mask_pixels.slices].take(y - mask_pixels.top, axis=0, mode="clip")
        return by_row.take(x - mask_pixels.left, axis=1, mode="clip")


def find_tissue(view: View) -> TissueMask:
    if view.area_mm2 > MAX_SLIDE_MM2:
        raise UserError(
            f"{view.source.path}: covers over {MAX_SLIDE_MM2:,} mm². Check its pixel size."
        )
    overview = _read_overview(view)
    pixels = mark_tissue(_classify(view, overview), view.area_mm2 / bounds_of(overview).area)
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(pixels.searched.view(np.uint8))
    fragments = labels.astype(np.min_scalar_type(count))
    boxes = [Box(x, y, x + width, y + height) for x, y, width, height, _ in statistics.tolist()]
    return TissueMask(**vars(pixels), overview=overview, fragments=fragments, fragment_boxes=boxes)


def mark_tissue(classes: PixelClasses, mask_pixel_mm2: float) -> TissuePixels:
    """From the colours of an overview's pixels, and the area of each."""
    ink = grown(opened(classes.ink, 2), 2)
    stained = classes.stained & ~ink
    largest_speck = np.minimum(
        _SMALLEST_FRAGMENT_MM2 / mask_pixel_mm2, _SMALLEST_FRAGMENT_SHARE * stained.size
    )
    # Opening drops the coloured fringes of bubbles and coverslip edges.
    searched = grown(without_specks(opened(closed(stained, 1), 1), largest_speck), _RIM)
    mask = stained & searched

    shade = opened(classes.darkened, 4)
    shadowed = mask & grown(shade, _SHADOW_REACH) & ~grown(classes.clear, _CLEAR_REACH)
    marks = ink | shade
    inked = either(marks.any(), lambda: marks & _between(mask), lambda: marks)
    searched |= inked & ink  # Densely packed eosinophils can look like red pen.
    return TissuePixels(mask, mask, searched, shadowed, inked, mask_pixel_mm2)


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
        mask_pixels = overview[~grown(frame, 1)]
    sample = mask_pixels[:: max(len(mask_pixels) // _SAMPLED_PIXELS, 1)]
    check_brightfield(view.source.path, sample)
    classes = classify_overview(overview, glass_colour(sample))
    return classes if frame is None else classes.without(frame)


def _between(mask: np.ndarray) -> np.ndarray:
    """Where tissue may lie under a stroke. It goes on past the edge only if that cuts it."""
    is_cut = mask[0].any() | mask[-1].any() | mask[:, 0].any() | mask[:, -1].any()

    def on_glass() -> np.ndarray:
        padded = np.pad(mask, [(_WIDEST_PEN, _WIDEST_PEN)] * 2)
        return closed(padded, _WIDEST_PEN)[_WIDEST_PEN:-_WIDEST_PEN, _WIDEST_PEN:-_WIDEST_PEN]

    return either(is_cut, lambda: closed(mask, _WIDEST_PEN), on_glass)
