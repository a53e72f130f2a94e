"""The ImageNet weights that a new second look starts from. They ship with the package."""

from pathlib import Path

import keras
import numpy as np

IMAGENET_WEIGHTS = Path(__file__).parent.parent / "models" / "resnet18_imagenet.npz"


def load_imagenet_weights(network: keras.Model) -> None:
    """Into a `resnet` network, in place. A narrower one takes the first channels of each layer."""
    with np.load(IMAGENET_WEIGHTS) as stored:
        for key, values in stored.items():
            layer, name = key.split(".")
            variable = getattr(network.get_layer(layer), name)
            fitting = tuple(slice(size) for size in variable.shape)
            variable.assign(values[fitting].astype(np.float32))
