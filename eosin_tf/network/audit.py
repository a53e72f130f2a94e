"""What a network costs."""

import math
from dataclasses import dataclass

import keras

from eosin_tf.network.architecture import Architecture
from eosin_tf.network.builder import build_network

TILE = 512


@dataclass(frozen=True)
class Audit:
    """`multiply_adds` is for one pass over a tile or, for a second look, over one crop."""

    parameters: int
    trainable: int
    multiply_adds: int


def audit(architecture: Architecture) -> Audit:
    network = build_network(architecture, TILE)
    multiply_adds = 0
    for layer in network.layers:
        if isinstance(layer, keras.layers.Conv2D):
            calls = len(layer._inbound_nodes)  # A recurrent block calls its convolution twice.
            positions = math.prod(layer.output.shape[1:3])
            multiply_adds += calls * positions * math.prod(layer.kernel.shape)
    trainable = sum(math.prod(weight.shape) for weight in network.trainable_weights)
    return Audit(network.count_params(), trainable, multiply_adds)
