"""The Keras functional model of an architecture."""

from functools import partial

import keras
import tensorflow as tf
from keras import layers

from eosin_tf.network.architecture import CROP, UNET_STRIDE, Architecture
from eosin_tf.network.layers import (
    BatchNormalization,
    Conv2D,
    MonteCarloDropout,
    PadToStride,
    ToPixels,
)
from eosin_tf.network.topology import Conv, run_stages

_RARE_LOGIT = -4.5  # Cells are rare among pixels: starting at even odds wastes the first steps.


def build_network(architecture: Architecture, size: int | None = None) -> keras.Model:
    """Build the network. Each call of it is one Monte Carlo draw.

    Args:
        architecture: See `eosin_tf.network.presets`.
        size: A fixed input side, for a summary with shapes. By default any size goes.

    Returns:
        A model from `[batch, height, width, 3]`, to a dict of logits. The input is RGB in 0 to
        255 or, for a ResNet, whitened crops. A UNet gives `foreground` for each pixel and may give
        `centre` for each position. A classifier gives `classes`, `[batch, rows, columns, output]`.

    Example:
        >>> unet = build_network(PRESETS["paper"].segmenter.architecture)
        >>> logits = unet(images)["foreground"]
    """
    is_unet = "foreground" in architecture.outputs
    dropouts: dict[str, layers.Layer] = {}
    convolutions: dict[str, layers.Layer] = {}

    def conv(sampled: bool, unit: Conv, x: tf.Tensor) -> tf.Tensor:
        if unit.owner not in convolutions:
            bias = _RARE_LOGIT if is_unet and not unit.norm else 0
            dropouts[unit.name] = MonteCarloDropout(
                architecture.dropout, name=f"{unit.name}_dropout"
            )
            convolutions[unit.name] = Conv2D(
                unit.width,
                unit.kernel,
                unit.stride,
                unit.padding,
                bias_initializer=keras.initializers.Constant(bias),
                name=unit.name,
            )
        if sampled:
            x = dropouts[unit.owner](x)
        x = convolutions[unit.owner](x)
        if unit.norm:
            x = BatchNormalization(momentum=0.95, name=f"{unit.name}_norm")(x)
        return layers.ReLU(name=f"{unit.name}_relu")(x) if unit.relu else x

    if architecture.is_second_look:
        image = padded = keras.Input((CROP, CROP, 3), name="image")
    else:
        image = keras.Input((size, size, 3), name="image")
        padded = PadToStride(architecture.stride)(image)
    shared, sampled = partial(conv, False), partial(conv, True)
    features = run_stages(architecture, architecture.shared_stages, shared, [padded])
    (logits,) = run_stages(architecture, architecture.sampled_stages, sampled, features)
    if not is_unet:
        return keras.Model(image, {"classes": logits}, name=f"dropout_{architecture.block}")
    if architecture.has_centres:
        # A split's gradient is far quicker than those of two slices.
        by_position, centre = keras.ops.split(logits, [UNET_STRIDE**2], axis=-1)
        foreground = ToPixels(UNET_STRIDE, name="foreground")([by_position, image])
        outputs = {"foreground": foreground, "centre": keras.ops.squeeze(centre, -1)}
    else:
        outputs = {"foreground": ToPixels(1, name="foreground")([logits, image])}
    return keras.Model(image, outputs, name="dropout_unet")
