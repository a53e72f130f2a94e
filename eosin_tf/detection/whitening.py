"""Colours relative to the surrounding tissue, which is how the second look sees a crop.

A pathologist judges a cell against its neighbours. Whitening optical density by the mean and the
covariance of the tissue around a cell does the same, and cancels most of a lab's stain and light.
"""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.filters import looked_up, square, sum_within
from eosin_tf.images.grid import grid_indices

COLOUR_BLOCK = 64  # Colours are summed in squares of this many pixels.
_BLOCKS_AROUND = 3
COLOUR_REACH = _BLOCKS_AROUND * COLOUR_BLOCK  # The surroundings are 224 µm across.
_STEP = 4  # Every fourth pixel is plenty for a covariance.
_STRAY_LIGHT = 16  # Without it, a few black pixels would make up most of the variance.
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + _STRAY_LIGHT) / (255 + _STRAY_LIGHT))
_GLASS_WEIGHT = 0.01
# Added to each variance, so that the noise in a colour that the tissue lacks is not blown up.
_LEAST_VARIANCE, _SHARE_OF_LARGEST_VARIANCE = 2e-5, 0.002
_LIMIT = 4.0  # Standard deviations, approached smoothly: rare extremes would coarsen int8's steps.


@dataclass(frozen=True)
class Surroundings:
    """The colours of the tissue around each block of an image.

    Attributes:
        moments: `[rows, columns, 4, 4]`: sums of the products of three densities and a 1.
    """

    moments: np.ndarray

    @classmethod
    def measure(cls, image: np.ndarray, is_tissue: np.ndarray) -> "Surroundings":
        """From uint8 RGB, and the tissue mask from the same corner on."""
        sampled = image[::_STEP, ::_STEP].copy()
        height, width = sampled.shape[:2]
        rows, columns = (
            np.minimum(np.arange(samples, like=image) * _STEP // MASK_DOWNSAMPLE, mask_pixels - 1)
            for samples, mask_pixels in zip((height, width), is_tissue.shape, strict=True)
        )
        on_tissue = is_tissue[rows[:, None], columns][..., None]
        root_weights = np.where(on_tissue, 1, np.sqrt(_GLASS_WEIGHT)).astype(np.float32)
        weighted = np.concatenate([looked_up(sampled, _DENSITY) * root_weights, root_weights], -1)

        side = COLOUR_BLOCK // _STEP
        padded = np.pad(weighted, ((0, -height % side), (0, -width % side), (0, 0)))
        down, across = (samples // side for samples in padded.shape[:2])
        by_block = padded.reshape(down, side, across, side, 4).swapaxes(1, 2)
        samples = by_block.reshape(down, across, side**2, 4).astype(np.float64)
        own = (samples.swapaxes(2, 3) @ samples).reshape(down, across, 16)
        return cls(sum_within(own, square(_BLOCKS_AROUND)).reshape(down, across, 4, 4))

    def whiten(self, crops: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Crops in standard deviations of their surroundings; brighter is higher.

        Args:
            crops: `[crop, rows, columns, 3]`, uint8 RGB.
            centres: `[crop, 2]`: x and y in the measured image.

        Returns:
            float32, of the same shape.
        """
        sums = self.moments[grid_indices(centres, COLOUR_BLOCK, self.moments[..., 0, 0])]
        moments = sums / sums[:, 3:, 3:]
        mean = moments[:, 3:, :3]
        covariance = moments[:, :3, :3] - mean.swapaxes(1, 2) * mean
        variances, axes = principal_axes(covariance)
        floor = _LEAST_VARIANCE + _SHARE_OF_LARGEST_VARIANCE * variances[:, -1:]
        gains = 1 / (_LIMIT * np.sqrt(variances + floor))
        whitening = (axes * gains[:, None]) @ axes.swapaxes(1, 2)

        _, rows, columns, _ = crops.shape
        density = looked_up(crops, _DENSITY).reshape(-1, rows * columns, 3)
        whitened = (mean.astype(np.float32) - density) @ whitening.astype(np.float32)
        return (_LIMIT * np.tanh(whitened)).reshape(-1, rows, columns, 3)


@singledispatch
def principal_axes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances along them, rising, and the axes as columns."""
    return np.linalg.eigh(covariance)
