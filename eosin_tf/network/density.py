"""Normalised optical density: an input in which light and the strength of the stain cancel.

Exposure and white balance add a constant to a density, and fading multiplies it. Less its local
mean and over its local spread, it keeps neither. Colour is taken at half resolution, as JPEG keeps
it, and less what the local shade explains, which leaves what is redder or bluer than its setting.

In between, channels come first: the runtimes are quick only along a long last axis.
"""

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import LIGHT_BLOCK, UNET_STRIDE
from eosin_tf.network.layers import Shape, Upsample, register

CHANNELS = 6  # For each position: its shade, three details of shade within it, and two of colour.
_LUMA = np.array([0.299, 0.587, 0.114])  # JPEG's weights.
_WHITE = 256
_STRAY_LIGHT = 4.0  # Keeps the logarithm of black finite.
# Floors on the variances, so that the noise of empty glass is not blown up.
_SHADE_FLOOR, _COLOUR_FLOOR, _COLOUR_FLOOR_PER_SHADE = 2e-5, 1e-6, 0.002
_LIMIT = 4.5  # Standard deviations, approached smoothly: rare extremes would coarsen int8's steps.
_LUMAS = UNET_STRIDE**2


@register
class NormalisedDensity(keras.layers.Layer):
    """From `[batch, height, width, 3]` in 0 to 255 to `[batch, height / 2, width / 2, 6]`.

    Blocks are measured, and each quarter of a block is normalised alike. The positions are
    held as `[channel, strip, row, column]`, with strips as high as a quarter, so that one row of
    factors serves a whole strip.

    Args:
        whole: The side of a small input to measure as one, or 0 to measure around each position.
    """

    def __init__(self, whole: int = 0, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.whole = whole
        self._block = (whole or LIGHT_BLOCK) // UNET_STRIDE
        self._strip = self._block if whole else self._block // 2

    def get_config(self) -> dict[str, object]:
        return {"name": self.name, "whole": self.whole}

    def call(self, image: tf.Tensor) -> tf.Tensor:
        batch, height, width, _ = tf.unstack(tf.shape(image))
        rows, columns = height // UNET_STRIDE, width // UNET_STRIDE
        grid = [batch, rows // self._block, columns // self._block]
        lumas, colours = (
            tf.reshape(x, [x.shape[0], -1, self._strip, columns]) for x in _densities(image)
        )
        shade = lumas[:1]
        terms = (lumas, lumas * lumas, colours, colours * colours, colours * shade)
        means = self._around(tf.concat([self._block_means(x, columns) for x in terms], 0), grid)
        fit = _fit(*_split_like(means, terms))
        spread = self._along_strips(tf.concat(fit, 0), grid, columns)
        luma_offset, luma_gain, colour_offset, colour_gain, slope = _split_like(spread, fit)

        lumas = (lumas - luma_offset) * luma_gain
        colours = (colours - colour_offset - slope * shade) * colour_gain
        limited = _LIMIT * tf.tanh(tf.concat([lumas, colours], 0))
        by_position = tf.transpose(tf.reshape(limited, [CHANNELS, -1]))
        return tf.reshape(by_position, [batch, rows, columns, CHANNELS])

    def _block_means(self, x: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
        """`[channel, block]`."""
        down = tf.reduce_mean(tf.reshape(x, [-1, self._block, columns]), 1)
        across = np.full((self._block, 1), 1 / self._block, np.float32)
        return tf.reshape(tf.reshape(down, [-1, self._block]) @ across, [x.shape[0], -1])

    def _around(self, blocks: tf.Tensor, grid: list[tf.Tensor]) -> tf.Tensor:
        """The mean over each block and its neighbours."""
        return blocks if self.whole else _blurred(_on_grid(blocks, grid))

    def _along_strips(
        self, blocks: tf.Tensor, grid: list[tf.Tensor], columns: tf.Tensor
    ) -> tf.Tensor:
        """From blocks to `[channel, strip, 1, column]`, smoothed so that no seams show."""
        if self.whole:
            return blocks[..., None, None]
        quarters = _blurred(Upsample()(_on_grid(blocks, grid)))
        # A product repeats values fastest, and more so four at a time.
        repeating = np.repeat(np.eye(4, dtype=np.float32), self._strip, 1)
        repeated = tf.reshape(quarters, [-1, 4]) @ repeating
        return tf.reshape(repeated, [blocks.shape[0], -1, 1, columns])

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and side // UNET_STRIDE for side in shape[1:3])
        return (shape[0], height, width, CHANNELS)


def _densities(image: tf.Tensor) -> list[tf.Tensor]:
    """Shade with its three details, and the two colours, each as `[channel, position]`."""
    columns, values = tf.shape(image)[2] // UNET_STRIDE, _LUMAS * 3
    by_row = tf.transpose(tf.reshape(image, [-1, columns, UNET_STRIDE * 3]), [0, 2, 1])
    by_value = tf.transpose(tf.reshape(by_row, [-1, values, columns]), [1, 0, 2])
    rgb = tf.cast(tf.reshape(by_value, [values, -1]), tf.float32)

    pixel_lumas = np.kron(np.eye(_LUMAS), _LUMA)
    mean_rgb = np.tile(np.eye(3), _LUMAS) / _LUMAS
    light = np.float32(np.vstack([pixel_lumas, mean_rgb]) / _WHITE) @ rgb
    logarithms = tf.math.log(light + _STRAY_LIGHT / _WHITE)

    mixing = np.zeros((CHANNELS, _LUMAS + 3), np.float32)
    differences = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])
    mixing[:_LUMAS, :_LUMAS] = differences * [[0.25], [0.5], [0.5], [0.5]]
    mixing[_LUMAS:, _LUMAS:] = np.array([[-1, 1, 0], [-1, -1, 2]]) / np.sqrt([[2], [6]])
    return [-part @ logarithms for part in np.split(mixing, [_LUMAS])]


def _fit(
    luma: tf.Tensor,
    luma_square: tf.Tensor,
    colour: tf.Tensor,
    colour_square: tf.Tensor,
    colour_by_shade: tf.Tensor,
) -> tuple[tf.Tensor, ...]:
    """From a block's means: offset and gain of luma and of colour, and colour's slope on shade."""
    luma_variance = tf.nn.relu(luma_square - luma * luma)
    shade, shade_variance = luma[:1], luma_variance[:1]
    detail_variance = tf.reduce_sum(luma_variance[1:], 0, keepdims=True) / _LUMAS
    luma_gain = _gain(shade_variance + detail_variance + _SHADE_FLOOR)

    covariance = colour_by_shade - colour * shade
    slope = covariance / (shade_variance + _SHADE_FLOOR)
    unexplained = tf.nn.relu(colour_square - colour * colour - slope * covariance)
    floor = _COLOUR_FLOOR + _COLOUR_FLOOR_PER_SHADE * shade_variance
    colour_gain = _gain(tf.reduce_mean(unexplained, 0, keepdims=True) + floor)
    return luma, luma_gain, colour - slope * shade, colour_gain, slope


def _gain(variance: tf.Tensor) -> tf.Tensor:
    return tf.math.rsqrt(variance) / _LIMIT


def _split_like(joined: tf.Tensor, parts: tuple[tf.Tensor, ...]) -> list[tf.Tensor]:
    return list(tf.split(joined, [part.shape[0] for part in parts]))


def _on_grid(blocks: tf.Tensor, grid: list[tf.Tensor]) -> tf.Tensor:
    """From `[channel, block]` to `[batch, rows, columns, channel]`."""
    return tf.reshape(tf.transpose(blocks), [*grid, blocks.shape[0]])


def _blurred(on_grid: tf.Tensor) -> tf.Tensor:
    """The mean of each 3 × 3, as `[channel, position]`."""
    means = tf.nn.avg_pool2d(on_grid, 3, 1, "SAME")
    return tf.transpose(tf.reshape(means, [-1, on_grid.shape[-1]]))
