"""Normalised optical density: an input in which light and the strength of the stain cancel.

Exposure and white balance add a constant to a density, and fading multiplies it. Less its local
mean and over its local spread, it keeps neither. Colour is taken at half resolution, as JPEG keeps
it, and less what the local shade explains, which leaves what is redder or bluer than its setting.
"""

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import LIGHT_BLOCK, SITE
from eosin_tf.network.layers import Shape, register

CHANNELS = 6  # For each site: its shade, three details of shade within it, and two of colour.
_LUMA = np.array([0.299, 0.587, 0.114])  # JPEG's weights.
_STRAY_LIGHT = 4.0  # Of 255: keeps the logarithm of black finite.
# Floors on the variances, so that the noise of empty glass is not blown up.
_SHADE_FLOOR, _COLOUR_FLOOR, _COLOUR_FLOOR_PER_SHADE = 2e-5, 1e-6, 0.002
_LIMIT = 4.5  # Standard deviations, approached smoothly: rare extremes would coarsen int8's steps.
# On the way there are two more channels: each colour plus a share of the shade. Their variances
# give the covariances, and they carry the shade to the colours, so channels need no other product.
_WORKING = CHANNELS + 2
_SHARE = 1 / 8  # About the size of colour beside shade, at which rounding costs least.
_SHADE, _DETAILS, _COLOURS, _SUMS = slice(0, 1), slice(1, 4), slice(4, 6), slice(6, 8)
_LUMAS, _RESULTS, _ALL = slice(0, 4), slice(0, CHANNELS), slice(None)
_PAIR = 2  # Sites side by side in the last axis: together they fill a processor's widest vector.


def _light_kernel() -> np.ndarray:
    """From a site's two rows of RGB to its four lumas and its mean red, green and blue."""
    kernel = np.zeros((SITE, SITE, 3, 7))
    for number, (row, column) in enumerate(np.ndindex(SITE, SITE)):
        kernel[row, column, :, number] = _LUMA
        kernel[row, column, :, 4:] = np.eye(3) / SITE**2
    return kernel.reshape(SITE, 1, SITE * 3, 7)


def _density_matrix() -> np.ndarray:
    """From the logarithms of those seven to the working channels."""
    matrix = np.zeros((7, _WORKING))
    matrix[:4, _LUMAS] = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) * [0.25, 0.5, 0.5, 0.5]
    matrix[4:, _COLOURS] = np.array([[-1, -1], [1, -1], [0, 2]]) / np.sqrt([2, 6])
    matrix[:, _SUMS] = matrix[:, _COLOURS] + _SHARE * matrix[:, _SHADE]
    return -matrix


def _sharing(sources: slice, targets: slice) -> np.ndarray:
    """A matrix that gives each target channel the sum of the sources."""
    matrix = np.zeros((_WORKING, _WORKING))
    matrix[sources, targets] = 1
    return matrix


def _copying(sources: slice, targets: slice) -> np.ndarray:
    """A matrix that gives each target channel its own source."""
    identity = np.eye(_WORKING)
    return np.asarray(identity[:, sources] @ identity[targets])


def _mix(x: tf.Tensor, matrix: np.ndarray) -> tf.Tensor:
    return tf.nn.conv2d(x, matrix[None, None].astype(np.float32), 1, "VALID")


def _repeat(x: tf.Tensor, times: int) -> tf.Tensor:
    return tf.tile(x, [1, 1, 1, times])


def _for_pairs(kernel: np.ndarray) -> np.ndarray:
    return np.kron(np.eye(_PAIR), kernel).astype(np.float32)


def _density(pixels: tf.Tensor) -> tf.Tensor:
    """From rows of pixels to rows of sites, both in pairs of sites."""
    rgb = tf.cast(pixels, tf.float32)
    light = tf.nn.conv2d(rgb, _for_pairs(_light_kernel()), (SITE, 1), "VALID") + _STRAY_LIGHT
    return _mix(tf.math.log(light / 256), _for_pairs(_density_matrix()))


def _fit(mean: tf.Tensor, variance: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The slope on shade, the offset and the gain that normalise each channel of a block."""
    own_variances = _copying(_COLOURS, _COLOURS) + _SHARE**2 * _sharing(_SHADE, _COLOURS)
    covariance = _mix(variance, (_copying(_SUMS, _COLOURS) - own_variances) / (2 * _SHARE))
    slope = covariance / (_mix(variance, _sharing(_SHADE, _ALL)) + _SHADE_FLOOR)
    offset = mean - slope * _mix(mean, _sharing(_SHADE, _ALL))
    unexplained = tf.nn.relu(variance - slope * covariance)

    pooling = (
        _sharing(_SHADE, _LUMAS)
        + _sharing(_DETAILS, _LUMAS) / 4
        + _sharing(_COLOURS, _COLOURS) / 2
        + _sharing(_SHADE, _COLOURS) * _COLOUR_FLOOR_PER_SHADE
    )
    floor = np.full(_WORKING, _SHADE_FLOOR, np.float32)
    floor[_COLOURS] = _COLOUR_FLOOR
    is_result = np.float32(np.arange(_WORKING) < CHANNELS)
    return slope, offset, is_result * tf.math.rsqrt(_mix(unexplained, pooling) + floor)


@register
class NormalisedDensity(keras.layers.Layer):
    """From `[batch, height, width, 3]` in 0 to 255 to `[batch, height / 2, width / 2, 6]`.

    Blocks of sites are measured, and each quarter of a block is normalised alike. The sites are
    held as `[strip, row, pair, channel]`, with strips as high as a quarter, so that one row of
    factors serves a whole strip.

    Args:
        whole: The side of a small input to measure as one, or 0 to measure around each place.
    """

    def __init__(self, whole: int = 0, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.whole = whole
        self._block = (whole or LIGHT_BLOCK) // SITE
        self._strip = self._block if whole else self._block // 2

    def get_config(self) -> dict[str, object]:
        return {"name": self.name, "whole": self.whole}

    def call(self, image: tf.Tensor) -> tf.Tensor:
        batch, height = tf.shape(image)[0], tf.shape(image)[1]
        # LiteRT plans its memory ahead only if no size is found by division.
        paired = tf.reshape(image, [batch, height, -1, _PAIR * SITE * 3])
        pairs = tf.shape(paired)[2]
        density = _density(tf.reshape(paired, [-1, self._strip * SITE, pairs, paired.shape[-1]]))

        mean = self._average(density, batch)
        variance = tf.nn.relu(self._average(density * density, batch) - mean * mean)
        slope, offset, gain = map(self._smooth, _fit(mean, variance))
        limited = _LIMIT * tf.tanh(self._normalise(density, pairs, slope, offset, gain / _LIMIT))
        return tf.reshape(limited, [batch, -1, pairs * _PAIR, CHANNELS])

    def _normalise(
        self,
        density: tf.Tensor,
        pairs: tf.Tensor,
        slope: tf.Tensor,
        offset: tf.Tensor,
        gain: tf.Tensor,
    ) -> tf.Tensor:
        """(density - slope × shade - offset) × gain, with shade as a sum less its colour."""

        def along_strips(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(_repeat(x, self._strip), [-1, 1, pairs, _PAIR * _WORKING])

        less_shade = (_copying(_COLOURS, _COLOURS) - _copying(_COLOURS, _SUMS)) / _SHARE
        factor = gain + _mix(slope * gain, less_shade)
        terms = density * along_strips(factor) - along_strips(offset * gain)
        adding = _copying(_RESULTS, _RESULTS) + _copying(_SUMS, _COLOURS)
        return _mix(terms, _for_pairs(adding[:, _RESULTS]))

    def _average(self, x: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
        """`[batch, rows, columns, channel]`: the mean over each block and those around it."""
        within_strip = (self._strip, self._block // _PAIR)
        parts = tf.nn.avg_pool2d(x, within_strip, within_strip, "VALID")
        parts = tf.reshape(parts, [batch, -1, tf.shape(parts)[2] * _PAIR, _WORKING])
        of_block = (self._block // self._strip, _PAIR)
        blocks = tf.nn.avg_pool2d(parts, of_block, of_block, "VALID")
        return blocks if self.whole else tf.nn.avg_pool2d(blocks, 3, 1, "SAME")

    def _smooth(self, blocks: tf.Tensor) -> tf.Tensor:
        """From blocks to their quarters, so that their seams do not show."""
        if self.whole:
            return blocks
        quarters = tf.nn.depth_to_space(_repeat(blocks, 4), 2)
        return tf.nn.avg_pool2d(quarters, 3, 1, "SAME")

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and side // SITE for side in shape[1:3])
        return (shape[0], height, width, CHANNELS)
