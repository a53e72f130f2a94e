"""Normalised optical density: an input in which light and the strength of the stain cancel.

Exposure and white balance add a constant to a density, and fading multiplies it. Less its local
mean and over its local spread, it keeps neither. Colour is taken at half resolution, as JPEG keeps
it, and less what the local shade explains, which leaves what is redder or bluer than its setting.
"""

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import LIGHT_BLOCK, SITE
from eosin_tf.network.layers import Shape, Upsampling, register, upsample

CHANNELS = 6  # For each site: its shade, three details of shade within it, and two of colour.
_LUMA = np.array([0.299, 0.587, 0.114])  # JPEG's weights.
_STRAY_LIGHT = 4.0  # Of 255: keeps the logarithm of black finite.
# Floors on the variances, so that the noise of empty glass is not blown up.
_SHADE_FLOOR, _COLOUR_FLOOR, _COLOUR_FLOOR_PER_SHADE = 2e-5, 1e-6, 0.002
_LIMIT = 4.5  # Standard deviations, approached smoothly: rare extremes would coarsen int8's steps.
_SHADE, _DETAILS, _COLOURS = slice(0, 1), slice(1, 4), slice(4, 6)


def _light_kernel() -> np.ndarray:
    """From a site's RGB pixels to their four lumas and their mean red, green and blue."""
    kernel = np.zeros((SITE, SITE, 3, 7), np.float32)
    for number, (row, column) in enumerate(np.ndindex(SITE, SITE)):
        kernel[row, column, :, number] = _LUMA
        kernel[row, column, :, 4:] = np.eye(3) / SITE**2
    return kernel


def _density_kernel() -> np.ndarray:
    """From the logarithms of those seven to `CHANNELS`."""
    kernel = np.zeros((7, CHANNELS))
    kernel[:4, :4] = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) * [0.25, 0.5, 0.5, 0.5]
    kernel[4:, 4] = np.array([-1, 1, 0]) / np.sqrt(2)
    kernel[4:, 5] = np.array([-1, -1, 2]) / np.sqrt(6)
    return -kernel[None, None].astype(np.float32)


def _sharing(sources: slice, targets: slice, weight: float = 1.0) -> np.ndarray:
    """A 1 × 1 kernel that gives each target channel `weight` times the sum of the sources."""
    kernel = np.zeros((1, 1, CHANNELS, CHANNELS), np.float32)
    kernel[..., sources, targets] = weight
    return kernel


def _mix(x: tf.Tensor, kernel: np.ndarray) -> tf.Tensor:
    return tf.nn.conv2d(x, kernel, 1, "VALID")


@register
class NormalisedDensity(keras.layers.Layer):
    """From `[batch, height, width, 3]` in 0 to 255 to `[batch, height / 2, width / 2, 6]`.

    Args:
        whole: The side of a small input to measure as one, or 0 to measure around each place.
        enlarge: Repeats each element of a map.
    """

    def __init__(
        self,
        whole: int = 0,
        enlarge: Upsampling = upsample,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.whole = whole
        self._enlarge = enlarge

    def get_config(self) -> dict[str, object]:
        return {"name": self.name, "whole": self.whole}

    def call(self, image: tf.Tensor) -> tf.Tensor:
        light = tf.nn.conv2d(image, _light_kernel(), SITE, "VALID") + _STRAY_LIGHT
        density = _mix(tf.math.log(light / 256), _density_kernel())
        shade = _mix(density, _sharing(_SHADE, slice(None)))

        mean = self._average(density)
        mean_shade = _mix(mean, _sharing(_SHADE, slice(None)))
        variance = tf.nn.relu(self._average(density * density) - mean * mean)
        covariance = self._average(density * shade) - mean * mean_shade
        shade_variance = _mix(variance, _sharing(_SHADE, slice(None))) + _SHADE_FLOOR
        is_colour = np.float32(np.arange(CHANNELS) >= _COLOURS.start)
        slope = covariance / shade_variance * is_colour
        unexplained = tf.nn.relu(variance - slope * covariance)

        pooling = (
            _sharing(_SHADE, slice(0, 4))
            + _sharing(_DETAILS, slice(0, 4), 0.25)
            + _sharing(_COLOURS, _COLOURS, 0.5)
            + _sharing(_SHADE, _COLOURS, _COLOUR_FLOOR_PER_SHADE)
        )
        floor = np.where(is_colour, _COLOUR_FLOOR, _SHADE_FLOOR).astype(np.float32)
        gain = tf.math.rsqrt(_mix(unexplained, pooling) + floor)
        offset = mean - slope * mean_shade
        residual = density - shade * self._spread(slope) - self._spread(offset)
        return _LIMIT * tf.tanh(residual * self._spread(gain / _LIMIT))

    def _average(self, x: tf.Tensor) -> tf.Tensor:
        if self.whole:
            return tf.nn.avg_pool2d(x, self.whole // SITE, self.whole // SITE, "VALID")
        blocks = tf.nn.avg_pool2d(x, LIGHT_BLOCK // SITE, LIGHT_BLOCK // SITE, "VALID")
        return tf.nn.avg_pool2d(blocks, 3, 1, "SAME")

    def _spread(self, blocks: tf.Tensor) -> tf.Tensor:
        """Back from blocks to sites, smoothed on the way so that their seams do not show."""
        if self.whole:
            return blocks
        smooth = tf.nn.avg_pool2d(self._enlarge(blocks, 2), 3, 1, "SAME")
        return self._enlarge(smooth, LIGHT_BLOCK // SITE // 2)

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and side // SITE for side in shape[1:3])
        return (shape[0], height, width, CHANNELS)
