"""How each architecture is wired, stage by stage.

The wiring takes its convolution as an argument, so the Keras model, the SavedModel and the
converted form are the same network by construction.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import keras
import tensorflow as tf
from keras import layers

from eosin_tf.network.architecture import CROP, STAGES, UNET_STRIDE, Architecture, Stage
from eosin_tf.network.density import NormalisedDensity
from eosin_tf.network.layers import Upsample


@dataclass(frozen=True)
class Conv:
    """A convolution, then batch norm and ReLU if wanted. Its stage decides about dropout."""

    name: str
    width: int
    kernel: int = 3
    stride: int = 1
    padding: str = "same"
    norm: bool = True
    relu: bool = True
    repeats: str = ""  # The unit whose kernel and dropout a recurrent step uses again.

    @property
    def owner(self) -> str:
        return self.repeats or self.name


Apply = Callable[[Conv, tf.Tensor], tf.Tensor]
Levels = list[tf.Tensor]  # Feature maps, finest first. Only an encoder returns more than one.


def run_stages(
    architecture: Architecture, stages: tuple[Stage, ...], conv: Apply, levels: Levels
) -> Levels:
    """The input stage takes the network's image, padded to the stride. The head gives logits."""
    wiring = dict(zip(STAGES, (_input, _stem, _encoder, _decoder, _head), strict=True))
    for stage in stages:
        levels = wiring[stage](architecture, conv, levels)
    return levels


def _input(architecture: Architecture, conv: Apply, levels: Levels) -> Levels:
    (image,) = levels
    if architecture.takes_whitened_crops:
        return levels
    if not architecture.normalised:
        return [layers.Rescaling(1 / 64, -2.5)(image)]  # Centred near the colour of tissue.
    whole = CROP if architecture.block == "crop" else 0
    return [NormalisedDensity(whole, name="density")(image)]


def _stem(architecture: Architecture, conv: Apply, levels: Levels) -> Levels:
    unit = Conv("stem", architecture.widths[0])
    if architecture.block == "resnet":
        x = conv(replace(unit, kernel=7, stride=2), levels[0])
        return [layers.MaxPooling2D(3, 2, "same")(x)]
    if architecture.block == "strided" and not architecture.normalised:
        unit = replace(
            unit, kernel=2 * UNET_STRIDE, stride=UNET_STRIDE
        )  # Density comes on positions already.
    x = conv(unit, levels[0])
    return [layers.MaxPooling2D()(x) if architecture.block == "crop" else x]


def _encoder(architecture: Architecture, conv: Apply, levels: Levels) -> Levels:
    (x,) = levels
    first, *deeper = architecture.widths
    if architecture.block == "resnet":
        return [_resnet_features(architecture, conv, x)]
    if architecture.block == "crop":
        for number, width in enumerate(deeper):
            x = conv(Conv(f"look{number}", width, padding="valid"), x)
        return [layers.Reshape((1, 1, -1))(layers.MaxPooling2D()(x))]
    if architecture.block in ("strided", "tissue"):
        levels = [x]
        for level, width in enumerate(deeper, 1):
            x = layers.MaxPooling2D()(x)
            for step in range(3 if level == len(deeper) else 2):
                x = conv(Conv(f"down{level}_{step}", width), x)
            levels.append(x)
        return levels if architecture.block == "strided" else [x]
    if architecture.block == "plain":
        levels = [conv(Conv("down0", first), x)]  # The stem is this block's first half.
    else:
        levels = [_block(architecture, conv, "down0", x, first)]
    for level, width in enumerate(deeper, 1):
        x = layers.MaxPooling2D()(levels[-1])
        levels.append(_block(architecture, conv, f"down{level}", x, width))
    return levels


def _resnet_features(architecture: Architecture, conv: Apply, x: tf.Tensor) -> tf.Tensor:
    """The first block of a ResNet-18's stages, then the means over all and over the middle."""
    for stage, width in enumerate(architecture.widths, 1):
        x = _resnet_block(conv, f"layer{stage}_0", x, width, halves=stage > 1)
    middle = layers.Cropping2D(1)(x)
    means = [layers.GlobalAveragePooling2D(keepdims=True)(part) for part in (x, middle)]
    return layers.Concatenate()(means)


def _resnet_block(conv: Apply, name: str, x: tf.Tensor, width: int, halves: bool) -> tf.Tensor:
    shortcut, first = x, Conv(f"{name}_conv1", width)
    if halves:
        shortcut = conv(Conv(f"{name}_downsample", width, 1, 2, "valid", relu=False), x)
        # Padded on both sides, as in pretraining, so that both paths sample the same positions.
        x = layers.ZeroPadding2D(1)(x)
        first = replace(first, stride=2, padding="valid")
    x = conv(Conv(f"{name}_conv2", width, relu=False), conv(first, x))
    return layers.ReLU()(layers.Add()([x, shortcut]))


def _decoder(architecture: Architecture, conv: Apply, levels: Levels) -> Levels:
    *skips, x = levels
    for level in reversed(range(len(skips))):
        skip, width = skips[level], architecture.widths[level]
        if architecture.block == "strided":
            x = conv(Conv(f"narrow{level}", width, kernel=1, relu=False), x)
            x = layers.Add()([Upsample()(x), skip])
            x = conv(Conv(f"up{level}", width), x)
            continue
        x = Upsample()(x)
        if architecture.attention:
            skip = _attend(conv, f"gate{level}", skip, x)
        x = _block(architecture, conv, f"up{level}", layers.Concatenate()([x, skip]), width)
    return [x]


def _head(architecture: Architecture, conv: Apply, levels: Levels) -> Levels:
    (x,) = levels
    if architecture.head_width:
        x = conv(Conv("hidden", architecture.head_width, kernel=1), x)
    logits = Conv("head", len(architecture.outputs), kernel=1, norm=False, relu=False)
    return [conv(logits, x)]


def _block(
    architecture: Architecture, conv: Apply, name: str, x: tf.Tensor, width: int
) -> tf.Tensor:
    if architecture.block == "plain":
        return conv(Conv(f"{name}_1", width), conv(Conv(f"{name}_0", width), x))
    shortcut = conv(Conv(f"{name}_shortcut", width, kernel=1, relu=False), x)
    if architecture.block == "residual":
        x = conv(Conv(f"{name}_1", width, relu=False), conv(Conv(f"{name}_0", width), x))
        return layers.ReLU()(layers.Add()([x, shortcut]))
    x = shortcut
    for unit in (f"{name}_0", f"{name}_1"):
        state = layers.Add()([x, conv(Conv(unit, width), x)])
        x = conv(Conv(f"{unit}_again", width, repeats=unit), state)
    return layers.Add()([x, shortcut])


def _attend(conv: Apply, name: str, skip: tf.Tensor, coarse: tf.Tensor) -> tf.Tensor:
    both = layers.Concatenate()([skip, coarse])
    hidden = conv(Conv(f"{name}_mix", skip.shape[-1] // 2, kernel=1), both)
    logit = conv(Conv(f"{name}_logit", 1, kernel=1, relu=False), hidden)
    return layers.Multiply()([skip, keras.ops.sigmoid(logit)])
