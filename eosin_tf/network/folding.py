"""The inference form of a network: constant weights, with batch norm folded into the kernels."""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.architecture import SITE, Architecture
from eosin_tf.network.bands import from_bands, to_bands, with_border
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
        is_banded: Whether `shared` works on `bands`, and so takes one image at a time.
    """

    def __init__(
        self, architecture: Architecture, network: keras.Model, for_conversion: bool = False
    ) -> None:
        self.architecture = architecture
        self._for_conversion = for_conversion
        self.is_banded = for_conversion and architecture.block != "crop"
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
        architecture, stages = self.architecture, self.architecture.shared_stages[1:]
        operations = self._operations(None, self.is_banded)
        if not self.is_banded:
            return run_stages(architecture, stages, operations, [prepared])
        rows = architecture.stride // (SITE if architecture.normalised else 1)
        levels = run_stages(architecture, stages, operations, [to_bands(prepared, rows)])
        return [from_bands(level) for level in levels]

    def logits(self, features: Levels, kept: tf.Tensor | None) -> tf.Tensor:
        """One draw, from a mask with 1 for kept channels; without a mask, no dropout.

        Masks of `[draw, 1, 1, channel]` give all their draws of one input, as a batch.
        """
        factors = None if kept is None else kept / (1 - self.architecture.dropout)
        stages = self.architecture.sampled_stages
        return run_stages(self.architecture, stages, self._operations(factors), features)[0]

    def _operations(self, factors: tf.Tensor | None, on_bands: bool = False) -> Operations:
        enlarge = _shapeless_upsample if self._for_conversion else upsample
        return Operations(partial(self._convolve, factors, on_bands), enlarge)

    def _convolve(
        self, factors: tf.Tensor | None, on_bands: bool, unit: Conv, x: tf.Tensor
    ) -> tf.Tensor:
        kernel, bias = self._fold(unit)
        if factors is not None:
            channels = factors[..., self.dropout_channels[unit.owner]]
            if self._for_conversion or channels.shape.rank > 1:
                x = x * channels
            else:
                # Dropping a channel equals zeroing its weights, and those are far fewer.
                kernel = kernel * channels[:, None]
        padding = unit.padding.upper()
        if on_bands and unit.kernel > 1:
            x, padding = with_border(x), "VALID"
        x = tf.nn.bias_add(tf.nn.conv2d(x, kernel, unit.stride, padding), bias)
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
    return tf.nn.depth_to_space(tf.concat([x] * factor**2, -1), factor)
