"""The inference form of a network: constant weights, with batch norm folded into the kernels."""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import Architecture
from eosin_tf.network.layers import MonteCarloDropout, upsample
from eosin_tf.network.topology import Conv, Levels, Operations, run_stages


class FoldedNetwork:
    """A snapshot of a Keras network's weights, which enter a graph as constants.

    Args:
        architecture: The network's.
        network: The Keras model.
        for_conversion: Use only operations that LiteRT runs fast at any size.

    Attributes:
        dropout_channels: Where each dropout layer's channels lie in a draw's mask.
        mask_width: The length of that mask.
    """

    def __init__(
        self, architecture: Architecture, network: keras.Model, for_conversion: bool = False
    ) -> None:
        self.architecture = architecture
        self._for_conversion = for_conversion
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
        rgb = tf.cast(image, tf.float32)
        return run_stages(self.architecture, ("input",), self._operations(None), [rgb])[0]

    def shared(self, prepared: tf.Tensor) -> Levels:
        """The features that all draws start from."""
        stages = self.architecture.shared_stages[1:]
        return run_stages(self.architecture, stages, self._operations(None), [prepared])

    def logits(self, features: Levels, kept: tf.Tensor | None) -> tf.Tensor:
        """One draw, from a mask with 1 for kept channels; without a mask, no dropout.

        Masks of `[draw, 1, 1, channel]` give all their draws of one input, as a batch.
        """
        factors = None if kept is None else kept / (1 - self.architecture.dropout)
        stages = self.architecture.sampled_stages
        return run_stages(self.architecture, stages, self._operations(factors), features)[0]

    def _operations(self, factors: tf.Tensor | None) -> Operations:
        enlarge = _shapeless_upsample if self._for_conversion else upsample
        return Operations(partial(self._convolve, factors), enlarge)

    def _convolve(self, factors: tf.Tensor | None, unit: Conv, x: tf.Tensor) -> tf.Tensor:
        kernel, bias = self._fold(unit)
        if factors is not None:
            channels = factors[..., self.dropout_channels[unit.owner]]
            if self._for_conversion or channels.shape.rank > 1:
                x = x * channels
            else:
                # Dropping a channel equals zeroing its weights, and those are far fewer.
                kernel = kernel * channels[:, None]
        x = tf.nn.bias_add(tf.nn.conv2d(x, kernel, unit.stride, unit.padding.upper()), bias)
        return tf.nn.relu(x) if unit.relu else x

    def _fold(self, unit: Conv) -> tuple[tf.Tensor, tf.Tensor]:
        kernel, bias = self._weights[unit.owner]
        if unit.norm:
            gamma, beta, mean, variance = self._weights[f"{unit.name}_norm"]
            scale = gamma / np.sqrt(variance + self._epsilon)
            kernel, bias = kernel * scale, (bias - mean) * scale + beta
        return tf.constant(kernel), tf.constant(bias)


def _shapeless_upsample(x: tf.Tensor, factor: int) -> tf.Tensor:
    """`upsample` without reading the tensor's shape, which would keep LiteRT off its fast path."""
    copies = np.tile(np.eye(x.shape[-1], dtype=np.float32), factor**2)
    return tf.nn.depth_to_space(tf.nn.conv2d(x, copies[None, None], 1, "VALID"), factor)
