"""How tissue looks, block by block."""

from dataclasses import replace

import cv2
import numpy as np

from eosin_tf.detection.layout import BLOCK
from eosin_tf.model.description import Familiarity

# A model stores its training images' statistics of these, which are taken over stained pixels.
FAMILIAR_FEATURES = ("log_density", "red_share", "blue_share", "log_contrast", "log_sharpness")
# The slopes are those of red and blue density on green, in which the light's colour cancels.
FEATURES = (*FAMILIAR_FEATURES, "red_slope", "blue_slope", "spread", "brightness", "clipped")
_GLASS = 245.0
_STAINED = 0.93 * _GLASS
_LEAST_STAINED_SHARE = 0.4
_STEP = 4  # Every fourth pixel is plenty for a mean.
DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)  # Of each 8-bit value.
_BLUR_MARGIN, _NOVELTY_MARGIN = 0.7, 1.5
# A floor on each feature's spread: training alters stain and focus by more than this.
_SPREAD_FLOOR = np.array([0.2, 0.08, 0.08, 0.25, 0.15])


def feature(appearance: np.ndarray, name: str) -> np.ndarray:
    return appearance[..., FEATURES.index(name)]


def describe(image: np.ndarray) -> np.ndarray:
    """`[rows, columns, feature]` of blocks. The familiar ones are NaN where little is stained."""
    height, width = image.shape[:2]
    if height % BLOCK or width % BLOCK:
        image = cv2.copyMakeBorder(image, 0, -height % BLOCK, 0, -width % BLOCK, cv2.BORDER_REFLECT)
    sampled = [np.ascontiguousarray(image[::_STEP, ::_STEP, channel]) for channel in range(3)]
    return np.dstack([*_stain_and_focus(image, sampled), *_light(sampled)])


def _block_means(values: np.ndarray) -> np.ndarray:
    shrink = _STEP / BLOCK
    floats = values.astype(np.float32, copy=False)
    return cv2.resize(floats, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)


def _stain_and_focus(image: np.ndarray, sampled: list[np.ndarray]) -> list[np.ndarray]:
    green = cv2.extractChannel(image, 1)
    smooth = cv2.blur(green, (3, 3))[::_STEP, ::_STEP]
    fine = cv2.absdiff(sampled[1], smooth)
    coarse = cv2.absdiff(smooth, cv2.blur(green, (9, 9))[::_STEP, ::_STEP])
    stained = np.minimum.reduce(sampled) < _STAINED
    share = _block_means(stained)
    share[share <= _LEAST_STAINED_SHARE] = np.nan

    def mean(values: np.ndarray) -> np.ndarray:
        return np.asarray(_block_means(values * stained) / share)

    red, green, blue = (np.maximum(-np.log((mean(plane) + 1) / _GLASS), 0.01) for plane in sampled)
    contrast = mean(coarse) + 0.1
    sharpness = (mean(fine) + 0.01) / contrast
    return [np.log(green), red / green, blue / green, np.log(contrast), np.log(sharpness)]


def _light(sampled: list[np.ndarray]) -> list[np.ndarray]:
    red, green, blue = (cv2.LUT(plane, DENSITY) for plane in sampled)
    mean_green = _block_means(green)

    def covariance(density: np.ndarray) -> np.ndarray:
        return np.asarray(_block_means(density * green) - _block_means(density) * mean_green)

    variance = np.maximum(covariance(green), 1e-6)
    slopes = [covariance(red) / variance, covariance(blue) / variance]
    brightest = np.maximum.reduce(sampled)
    is_clipped = (brightest == 255) & (sampled[1] < _STAINED)
    return [*slopes, np.sqrt(variance), _block_means(brightest), _block_means(is_clipped)]


def fit_familiarity(appearance: np.ndarray) -> Familiarity | None:
    """From `[block, feature]`; None if no block has tissue."""
    appearance = appearance[np.isfinite(appearance).all(1)]
    if not len(appearance):
        return None
    features = appearance[:, : len(FAMILIAR_FEATURES)]
    covariance = np.cov(features.T, bias=True) + np.diag(_SPREAD_FLOOR**2)
    softest = np.percentile(feature(appearance, "log_sharpness"), 2)
    sharpness = float(softest + np.log(_BLUR_MARGIN))
    draft = Familiarity(features.mean(0).tolist(), covariance.tolist(), 0.0, sharpness)
    farthest = np.percentile(distance_from(draft, appearance), 99.5)
    return replace(draft, max_distance=float(_NOVELTY_MARGIN * max(farthest, 3.0)))


def distance_from(familiar: Familiarity, appearance: np.ndarray) -> np.ndarray:
    """Mahalanobis's, for each block."""
    offsets = appearance[..., : len(FAMILIAR_FEATURES)] - np.array(familiar.mean)
    scaled = offsets @ np.linalg.inv(familiar.covariance)
    return np.asarray(np.sqrt((scaled * offsets).sum(-1)))
