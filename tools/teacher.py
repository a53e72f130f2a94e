"""A slow, pretrained judge of candidates, which grades unlabelled tissue for the small networks.

It is the first three stages of an ImageNet ResNet-18, fine-tuned on graded points. Only a rebuild
needs it, and downloads it from huggingface.co.
"""

from collections.abc import Mapping
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from keras import layers
from safetensors.numpy import load_file

from eosin_tf.inference.logistic import expit
from eosin_tf.network.architecture import CROP
from eosin_tf.training.second_look_task import SecondLookTask
from eosin_tf.training.task import dataset

PRETRAINED = "timm/resnet18.a1_in1k"
STEPS, BATCH = 1600, 48
_SIDE = 2 * CROP  # ImageNet's filters suit larger objects than a cell is at 20×.
_LEARNING_RATE = 1e-3


def _standardise(image: tf.Tensor) -> tf.Tensor:
    """Optical density, less each channel's mean, over the crop's standard deviation."""
    density = -tf.math.log(image + 4)
    density -= tf.reduce_mean(density, (1, 2), keepdims=True)
    spread = tf.sqrt(tf.reduce_mean(density**2, (1, 2, 3), keepdims=True) + 1e-4)
    return tf.image.resize(density / spread, (_SIDE, _SIDE))


def _build(weights: Mapping[str, np.ndarray]) -> keras.Model:
    def convolve(x: tf.Tensor, name: str, norm_name: str, stride: int) -> tf.Tensor:
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        convolution = layers.Conv2D(kernel.shape[3], kernel.shape[0], stride, use_bias=False)
        norm = layers.BatchNormalization(momentum=0.9, epsilon=1e-5)
        x = norm(convolution(layers.ZeroPadding2D(kernel.shape[0] // 2)(x)))
        convolution.set_weights([kernel])
        parts = ("weight", "bias", "running_mean", "running_var")
        norm.set_weights([weights[f"{norm_name}.{part}"] for part in parts])
        return x

    image = keras.Input((CROP, CROP, 3))
    x = layers.Lambda(_standardise, (_SIDE, _SIDE, 3))(image)
    x = layers.ReLU()(convolve(x, "conv1", "bn1", 2))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3) for number in (0, 1)):
        shortcut, stride = x, 1
        if f"{block}.downsample.0.weight" in weights:
            stride = 2
            shortcut = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = layers.ReLU()(convolve(x, f"{block}.conv1", f"{block}.bn1", stride))
        x = layers.ReLU()(convolve(x, f"{block}.conv2", f"{block}.bn2", 1) + shortcut)
    middle = x.shape[1] // 2
    x = layers.Concatenate()([layers.GlobalAveragePooling2D()(x), x[:, middle, middle]])
    return keras.Model(image, layers.Dense(1, kernel_initializer="zeros")(layers.Dropout(0.2)(x)))


def train_teacher(task: SecondLookTask, file: Path) -> keras.Model:
    """Fine-tune on the task's crops, unless `file` has the weights of an earlier run."""
    keras.utils.set_random_seed(0)
    teacher = _build(load_file(hf_hub_download(PRETRAINED, "model.safetensors")))
    if file.exists():
        teacher.load_weights(file)
        return teacher
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, int(0.9 * STEPS), warmup_target=_LEARNING_RATE, warmup_steps=STEPS // 10
    )
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    teacher.compile(keras.optimizers.AdamW(schedule, 0.05), loss, jit_compile=False)
    batches = dataset(task, 0, STEPS).map(
        lambda batch: (batch["image"], batch["target"][:, 0, 0], batch["weight"][:, 0, 0, 0])
    )
    teacher.fit(batches, shuffle=False, verbose=2)
    teacher.save_weights(file)
    return teacher


def grade(teacher: keras.Model, crops: np.ndarray) -> np.ndarray:
    """The probability for each uint8 crop, over two orientations."""
    turned = (crops, crops[:, ::-1, ::-1])
    logits = [teacher.predict(np.float32(view), 128, verbose=0)[:, 0] for view in turned]
    return expit(np.mean(logits, 0))
