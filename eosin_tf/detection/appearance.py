"""How tissue looks, block by block: its stain, light, focus and compression."""

from dataclasses import dataclass, fields
from functools import reduce

import numpy as np

from eosin_tf.detection.layout import BLOCK
from eosin_tf.images import filters
from eosin_tf.images.grid import Box, bounds_of

DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)  # Of each 8-bit value.
_GLASS = 245.0
_STAINED = 0.93 * _GLASS
_NOT_DARK = 20
_LEAST_STAINED_SHARE = 0.4
_STEP = 4  # Every fourth pixel is plenty for a mean.
_JPEG_SQUARE, _HARMONICS = 16, 4
_BLUR_REACH = 32


@dataclass(frozen=True)
class Appearance:
    """Each attribute is `[rows, columns]` of blocks.

    Those up to `magenta` are taken over the stained pixels, and are NaN where those are few.

    Attributes:
        log_density: Of green, which both dyes absorb.
        red_share: The density of red over that of green, as `blue_share` is for blue.
        log_contrast: Of structures about 2 µm across.
        log_sharpness: Contrast between neighbouring pixels, over that.
        detail: Contrast at 1 µm over that at 4 µm. Noise and compression hardly raise it.
        blockiness: How far edges of colour keep to the grid of JPEG's squares.
        magenta: The density of green less the mean of red and blue.
        red_slope: Of red density on green, in which the light's colour cancels; so `blue_slope`.
        spread: The standard deviation of green density.
        second_dye: That of the red density which green does not explain, over `spread`.
        hue_slope: Of the blue density which green does not explain, on that red.
        hue_correlation: Between those two. It nears 1 where there is no third colour.
        brightness: The mean of each pixel's brightest channel.
        clipped: The share of pixels that are stained, and yet at 255 in some channel.
        crushed: The share that are at 0 in some channel, and yet not dark in all.
    """

    log_density: np.ndarray
    red_share: np.ndarray
    blue_share: np.ndarray
    log_contrast: np.ndarray
    log_sharpness: np.ndarray
    detail: np.ndarray
    blockiness: np.ndarray
    magenta: np.ndarray
    red_slope: np.ndarray
    blue_slope: np.ndarray
    spread: np.ndarray
    second_dye: np.ndarray
    hue_slope: np.ndarray
    hue_correlation: np.ndarray
    brightness: np.ndarray
    clipped: np.ndarray
    crushed: np.ndarray

    @classmethod
    def unseen(cls, bounds: Box) -> "Appearance":
        """NaN for each block of an image."""
        shape = (len(fields(cls)), *bounds.scaled(1 / BLOCK).shape)
        return cls(*np.full(shape, np.nan, np.float32))

    def paste(self, part: "Appearance", box: Box) -> None:
        """Fill in the blocks of a box of pixels."""
        for name, values in vars(part).items():
            getattr(self, name)[box.scaled(1 / BLOCK).slices] = values

    @property
    def is_stained(self) -> np.ndarray:
        return np.isfinite(self.log_density)


def describe(image: np.ndarray, step: float = 1.0) -> Appearance:
    """Measure each block of an image.

    Args:
        image: uint8 RGB, at the model's pixel size.
        step: The number of the file's pixels along one of the image's.
    """
    blocks = filters.mirrored_out(image, *(-side % BLOCK for side in image.shape[:2]))
    return _describe_blocks(blocks, _contrasts(blocks), step)


def describe_core(image: np.ndarray, core: Box, step: float) -> Appearance:
    """The same for a part. Blurs reach past it, so that the tiling changes nothing."""
    around = core.grown(_BLUR_REACH).clipped(bounds_of(image))
    below, beside = (-side % BLOCK for side in core.shape)
    context = filters.mirrored_out(image[around.slices], below, beside)
    left, top, right, bottom = core.within(around)
    blocks = Box(left, top, right + beside, bottom + below)
    contrasts = [plane[blocks.scaled(1 / _STEP).slices] for plane in _contrasts(context)]
    return _describe_blocks(context[blocks.slices], contrasts, step)


def _describe_blocks(image: np.ndarray, contrasts: list[np.ndarray], step: float) -> Appearance:
    sampled = [image[::_STEP, ::_STEP, channel].copy() for channel in range(3)]
    darkest, brightest = reduce(np.minimum, sampled), reduce(np.maximum, sampled)
    stained = darkest < _STAINED
    share = _block_means(stained)
    share = np.where(share > _LEAST_STAINED_SHARE, share, np.nan)

    def stained_mean(values: np.ndarray) -> np.ndarray:
        return _block_means(values * stained) / share

    mean_colours = (stained_mean(plane) for plane in sampled)
    red, green, blue = (np.maximum(-np.log((mean + 1) / _GLASS), 0.01) for mean in mean_colours)
    between_pixels, at_2_um, at_1_um, at_4_um = map(stained_mean, contrasts)
    contrast = at_2_um + 0.1
    return Appearance(
        log_density=np.log(green),
        red_share=red / green,
        blue_share=blue / green,
        log_contrast=np.log(contrast),
        log_sharpness=np.log((between_pixels + 0.01) / contrast),
        detail=at_1_um / (at_4_um + 0.01),
        blockiness=np.where(np.isnan(share), np.nan, _blockiness(image, step)),
        magenta=green - (red + blue) / 2,
        **_regress_on_green(sampled),
        brightness=_block_means(brightest),
        clipped=_block_means((brightest == 255) & (sampled[1] < _STAINED)),
        crushed=_block_means((darkest == 0) & (brightest > _NOT_DARK)),
    )


def _block_means(samples: np.ndarray) -> np.ndarray:
    return filters.block_means(samples, BLOCK // _STEP)


def _contrasts(image: np.ndarray) -> list[np.ndarray]:
    """Differences between two blurs of green: at one pixel, and at about 2, 1 and 4 µm."""
    green = filters.channel_of(image, 1)
    box_3, box_9 = (filters.box_blur(green, side)[::_STEP, ::_STEP] for side in (3, 9))
    between_pixels = filters.difference(green[::_STEP, ::_STEP], box_3)

    # Each halving blurs twice as widely as the one before.
    half = filters.halved(green).astype(np.float32)
    quarter = filters.halved(half)
    at_1_um = filters.difference(half[::2, ::2], filters.gaussian_blur(half, 3, 0)[::2, ::2])
    at_4_um = filters.difference(quarter, filters.gaussian_blur(quarter, 13, 1.5))
    return [between_pixels, filters.difference(box_3, box_9), at_1_um, at_4_um]


def _blockiness(image: np.ndarray, step: float) -> np.ndarray:
    """The share of the steps in colour along rows that recurs with the period of JPEG's squares."""
    rows = filters.to_ycrcb(image[::_STEP])
    steps = filters.difference(rows, np.roll(rows, 1, axis=1))
    down, across = (side // BLOCK for side in image.shape[:2])
    by_channel = steps.reshape(down, BLOCK // _STEP, -1).sum(1, np.float32)
    by_column = by_channel.reshape(down, across, BLOCK, 3)[..., 1:].sum(-1)
    profiles = by_column[..., 1:]  # A block's first step would depend on the tiling.
    profiles = (profiles + 1) / (profiles + 1).mean(-1, keepdims=True) - 1

    def amplitudes(frequencies: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * np.arange(BLOCK - 1)[:, None] * frequencies
        return 2 * np.hypot(profiles @ np.cos(angles), profiles @ np.sin(angles)) / BLOCK

    # One straight edge has as much between the harmonics as on them.
    base = step / _JPEG_SQUARE
    harmonics = np.arange(1, _HARMONICS + 1) * base
    excess = amplitudes(harmonics) - amplitudes(harmonics - base / 4)
    return (excess * (harmonics < 0.5)).sum(-1)


def _regress_on_green(sampled: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The attributes from `red_slope` to `hue_correlation`."""
    red, green, blue = (filters.looked_up(plane, DENSITY) for plane in sampled)

    def covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _block_means(first * second) - _block_means(first) * _block_means(second)

    variance = np.maximum(covariance(green, green), 1e-6)
    red_slope, blue_slope = covariance(red, green) / variance, covariance(blue, green) / variance
    other_red = np.maximum(covariance(red, red) / variance - red_slope**2, 1e-6)
    other_blue = np.maximum(covariance(blue, blue) / variance - blue_slope**2, 1e-6)
    shared = covariance(red, blue) / variance - red_slope * blue_slope
    return {
        "red_slope": red_slope,
        "blue_slope": blue_slope,
        "spread": np.sqrt(variance),
        "second_dye": np.sqrt(other_red),
        "hue_slope": shared / other_red,
        "hue_correlation": shared / np.sqrt(other_red * other_blue),
    }
