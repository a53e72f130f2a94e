"""The inference form of a network: constant weights, with batch norm folded into the kernels."""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import Architecture
from eosin_tf.network.layers import MonteCarloDropout
from eosin_tf.network.topology import Apply, Conv, Levels, run_stages

_FAINTER = 0.98


class FoldedNetwork:
    """A snapshot of a Keras network's weights, which enter a graph as constants.

    Args:
        architecture: The network's.
        network: The Keras model.
        for_onnx: Take the forms that ONNX Runtime runs fast.

    Attributes:
        dropout_channels: Where each dropout layer's channels lie in a draw's mask.
        mask_width: The length of that mask.
    """

    def __init__(
        self, architecture: Architecture, network: keras.Model, for_onnx: bool = False
    ) -> None:
        self.architecture = architecture
        self._for_onnx = for_onnx
        self._weights = {layer.name: layer.get_weights() for layer in network.layers}
        self._epsilon = network.get_layer("stem_norm").epsilon
        self.dropout_channels: dict[str, slice] = {}
        self.mask_width = 0
        for layer in network.layers:
            if isinstance(layer, MonteCarloDropout):
                owner = layer.name.removesuffix("_dropout")
                start = self.mask_width
                self.mask_width += self._weights[owner][0].shape[2]
                self.dropout_channels[owner] = slice(start, self.mask_width)

    def prepare(self, image: tf.Tensor) -> tf.Tensor:
        """The input stage, on uint8 RGB that is padded to the stride."""
        return run_stages(self.architecture, ("input",), self._convolve, [image])[0]

    def shared(self, prepared: tf.Tensor) -> Levels:
        """The features that all draws start from."""
        stages = self.architecture.shared_stages[1:]
        return run_stages(self.architecture, stages, self._convolve, [prepared])

    def shared_within(self, prepared: tf.Tensor, inner: tf.Tensor) -> Levels:
        """The same for a UNet, decoded only in a box of positions on its coarsest grid."""
        levels = run_stages(self.architecture, ("stem", "encoder"), self._convolve, [prepared])
        for number, level in enumerate(levels):
            left, top, right, bottom = tf.unstack(inner // 2**number)
            levels[number] = level[:, top:bottom, left:right]
        return run_stages(self.architecture, ("decoder",), self._convolve, levels)

    def logits(self, features: Levels, kept: tf.Tensor | None) -> tf.Tensor:
        """One draw, from a mask with 1 for kept channels; without a mask, no dropout."""
        return self._sampled(partial(self._convolve, kept=kept), features)

    def crop_logits(self, features: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Several draws of a second look as one batch: `[draw, 1, crop]`."""
        crops = tf.shape(features)[0]

        def convolve(unit: Conv, x: tf.Tensor) -> tf.Tensor:
            # The channels themselves are dropped, since int8 needs constant weights.
            rows, columns, channels = x.shape[1:]
            factors = tf.tile(self._dropout(unit, masks), [1, rows * columns])
            by_draw = tf.reshape(x, [-1, crops, rows * columns * channels]) * factors[:, None]
            return self._convolve(unit, tf.reshape(by_draw, [-1, rows, columns, channels]))

        return tf.reshape(self._sampled(convolve, [features]), [-1, 1, crops])

    def position_logits(self, features: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Draws of 1 × 1 kernels, from `[position, channel]` to `[draw, output, position]`."""

        def multiply(unit: Conv, x: tf.Tensor) -> tf.Tensor:
            kernel, bias = self._fold(unit)
            by_draw = tf.transpose(kernel[0, 0]) * self._dropout(unit, masks)[:, None]
            x = by_draw @ x + bias[:, None]
            return tf.nn.relu(x) if unit.relu else x

        return self._sampled(multiply, [tf.transpose(features)])

    def _sampled(self, conv: Apply, features: Levels) -> tf.Tensor:
        return run_stages(self.architecture, self.architecture.sampled_stages, conv, features)[0]

    def _convolve(self, unit: Conv, x: tf.Tensor, kept: tf.Tensor | None = None) -> tf.Tensor:
        kernel, bias = self._fold(unit)
        if kept is not None and (unit.kernel > 1 or self._for_onnx):
            # With weights that are no constants, oneDNN on AVX2 is over 50 times as slow.
            x = x * self._dropout(unit, kept)
        elif kept is not None:
            # Dropping a channel equals zeroing its weights, and those are far fewer.
            kernel = kernel * self._dropout(unit, kept)[:, None]
        if self._for_onnx:
            x, kernel = _with_channels_in_fours(x, kernel)
        x = tf.nn.bias_add(tf.nn.conv2d(x, kernel, unit.stride, unit.padding.upper()), bias)
        return tf.nn.relu(x) if unit.relu else x

    def _dropout(self, unit: Conv, kept: tf.Tensor) -> tf.Tensor:
        """The factor of each of the unit's input channels, along the last axis."""
        return kept[..., self.dropout_channels[unit.owner]] / (1 - self.architecture.dropout)

    def _fold(self, unit: Conv) -> tuple[tf.Tensor, tf.Tensor]:
        kernel, bias = self._weights[unit.owner]
        if unit.norm:
            gamma, beta, mean, variance = self._weights[f"{unit.name}_norm"]
            scale = gamma / np.sqrt(variance + self._epsilon)
            kernel, bias = kernel * scale, (bias - mean) * scale + beta
        return tf.constant(kernel), tf.constant(bias)


def _with_channels_in_fours(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The same convolution on a multiple of four channels, without which int8 takes twice as long.

    The added ones are slightly fainter copies of the last, which for the stem are the colours.
    A copy is rounded differently, so some of the error cancels.
    """
    channels = x.shape[-1]
    spare = -channels % 4
    if not spare:
        return x, kernel
    identity = np.eye(channels, dtype=np.float32)
    widening = np.hstack([identity, _FAINTER * identity[:, -spare:]])
    return x @ widening, np.linalg.pinv(widening) @ kernel
