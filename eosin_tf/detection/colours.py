"""What the colour of an overview's mask pixel says: stain, pen, shadow or glass."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eosin_tf.images.grid import bounds_of
from eosin_tf.images.pictures import not_brightfield
from eosin_tf.threads import in_parallel
from eosin_tf.traceable import either

_USUAL_GLASS = 245.0
_LEAST_PINK = 0.018  # How much more red than green, relative to glass, makes a stain.
_LEAST_GLASS_SHARE = 0.02
_SIDE_AT_ONCE = 512  # Keeps the intermediate arrays in the processor's cache.


@dataclass(frozen=True)
class PixelClasses:
    """Boolean `[rows, columns]`. Shadows, bubbles and dust have no tint: they are `darkened`."""

    stained: np.ndarray
    ink: np.ndarray
    darkened: np.ndarray
    clear: np.ndarray

    def without(self, mask_pixels: np.ndarray) -> "PixelClasses":
        return PixelClasses(*(members & ~mask_pixels for members in vars(self).values()))


def check_brightfield(path: Path, sample: np.ndarray) -> None:
    """Refuse other kinds of image that were saved as RGB. `sample` is `[mask pixel, 3]`."""
    red, green, blue = sample.T
    brightest = np.maximum(np.maximum(red, green), blue)
    is_lit = brightest > 8  # Pure black may be unscanned.
    if not is_lit.any():
        return
    darkest = np.minimum(np.minimum(red, green), blue)[is_lit]
    low, median, high, top = np.percentile(darkest, [5, 50, 95, 99])
    if median < 25 and top < 110:
        raise not_brightfield(path, "fluorescence or dark-field")
    if (brightest[is_lit] - darkest).max() <= 1 and high - low > 15:
        raise not_brightfield(path, "greyscale")


def glass_colour(sample: np.ndarray) -> np.ndarray:
    """The colour of the light, from the brightest mask pixels, however dim or yellow it is."""
    scanned = sample[sample.sum(1) < 3 * 255].astype(np.float32)  # Pure white may be unscanned.
    shows_light = (scanned > 0).any() & (scanned.shape[0] >= _LEAST_GLASS_SHARE * sample.shape[0])
    usual = np.full(3, _USUAL_GLASS, np.float32)
    return either(shows_light, lambda: _light_in(scanned), lambda: usual)


def _light_in(mask_pixels: np.ndarray) -> np.ndarray:
    green = mask_pixels[:, 1]
    bright = mask_pixels[green >= 0.94 * np.percentile(green, 100 * (1 - _LEAST_GLASS_SHARE))]
    colour = np.maximum(np.median(bright, axis=0), 1)
    red, green, blue = colour
    # Any lamp's green lies between its red and its blue. Both dyes take green away.
    is_tissue = (green < (red + blue) / 2 - 3) | (colour.min() < 0.55 * colour.max())
    return np.where(is_tissue, np.minimum(1.1 * colour.max(), _USUAL_GLASS), colour)


def classify_overview(overview: np.ndarray, glass: np.ndarray) -> PixelClasses:
    """`classify_pixels`, piece by piece on every core."""
    classes = np.empty((4, *overview.shape[:2]), bool)
    boxes = list(bounds_of(overview).pieces(_SIDE_AT_ONCE))
    pieces = in_parallel(lambda box: classify_pixels(overview[box.slices], glass), boxes)
    for box, piece in zip(boxes, pieces, strict=True):
        classes[:, *box.slices] = list(vars(piece).values())
    return PixelClasses(*classes)


def classify_pixels(pixels: np.ndarray, glass: np.ndarray) -> PixelClasses:
    """By their colours relative to that of the glass."""
    red, green, blue = (pixels[..., channel] / glass[channel] for channel in range(3))
    high = np.maximum(np.maximum(red, green), blue)
    low = np.minimum(np.minimum(red, green), blue)
    tint = high - low
    # Pink is what H&E looks like, so far less of it is needed than of any other tint.
    is_pink = (red - green > _LEAST_PINK) & (blue - green > -0.01) & (tint > 0.1 * (1 - low))
    stained = is_pink | (tint > 0.07 + 0.1 * (1 - high))
    cyan_ink = (red < 0.75 * high) & (red < 0.95 * green)
    green_ink = green > 1.25 * red
    blue_ink = (red < 0.4 * blue) & (blue > 0.5)
    red_ink = (green < 0.35 * red) & (blue < 1.15 * green + 0.02) & (red > 0.6)
    ink = stained & (cyan_ink | green_ink | blue_ink | red_ink)
    darkened = ~stained & (high < 0.75) & (high > 0.03)
    return PixelClasses(stained, ink, darkened, clear=~stained & (low > 0.9))
