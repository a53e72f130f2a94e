"""Networks with random weights, for tests."""

import keras
import numpy as np

from eosin_tf.network.builder import build_network


def random_network(architecture):
    keras.utils.set_random_seed(0)
    network, random = build_network(architecture), np.random.default_rng(0)
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            values = random.uniform(0.5, 1.5, (4, layer.gamma.shape[0]))
            layer.set_weights(list(values - [[0], [0.7], [1], [0]]))
    head = network.get_layer("head")
    head.bias.assign(np.zeros(head.bias.shape))
    return network
