"""A `Runner` on TensorFlow, which uses a GPU if there is one."""

import threading

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.inference.graphs import Graphs
from eosin_tf.inference.runner import Arrays
from eosin_tf.network.architecture import Architecture


class TensorFlowRunner:
    """It keeps the weights that the network had when it was made."""

    def __init__(self, architecture: Architecture, network: keras.Model) -> None:
        self.architecture = architecture
        self._graphs = Graphs(architecture, network)
        self.mask_width = self._graphs.folded.mask_width
        self._traced: dict[str, tf.types.experimental.ConcreteFunction] = {}
        self._tracing = threading.Lock()

    def run(self, step: str, **inputs: np.ndarray) -> Arrays:
        with self._tracing:
            if step not in self._traced:
                self._traced[step] = self._graphs.function(step).get_concrete_function()
        outputs = self._traced[step](**inputs)
        return {name: np.asarray(values) for name, values in outputs.items()}

    def free_memory(self) -> None:
        """TensorFlow holds none between runs."""
