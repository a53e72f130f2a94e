"""A network with its optimiser and its averaged copy, on however many devices there are."""

from collections.abc import Mapping
from functools import cache

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.network.builder import build_network
from eosin_tf.network.presets import Design
from eosin_tf.network.pretrained import load_imagenet_weights
from eosin_tf.training.task import Task, Tensors

_AVERAGE_STEPS = 600  # About how many steps the averaged weights remember, at most.
_REMEMBERED_SHARE = 0.1  # Early on they remember only this share of the steps so far.
_BLEND_EVERY = 10  # Steps. Blending after each would cost time and change nothing.


@cache
def _mirrored() -> tf.distribute.Strategy:
    """One for all networks: the collectives of two strategies would clash."""
    return tf.distribute.MirroredStrategy()


def default_strategy() -> tf.distribute.Strategy:
    """The strategy in scope, or one that mirrors over the GPUs if there are several."""
    if not tf.distribute.has_strategy() and len(tf.config.list_logical_devices("GPU")) > 1:
        return _mirrored()
    return tf.distribute.get_strategy()


class Learner:
    """`average` is the network that gets validated and shipped.

    Args:
        design: The network to build, and its optimiser's settings.
        task: Gives the loss.
        initial: Weights to start from. Their batch norm statistics then stay as they are, since
            a few images from one lab would estimate them badly.
    """

    def __init__(self, design: Design, task: Task, initial: keras.Model | None = None) -> None:
        self.strategy = default_strategy()
        self._task, self._adapts_norm = task, initial is None
        recipe = design.recipe
        keras.utils.set_random_seed(recipe.seed)
        self.average = build_network(design.architecture)
        if initial is not None:
            self.average.set_weights(initial.get_weights())
        elif design.architecture.block == "resnet":
            load_imagenet_weights(self.average)
        with self.strategy.scope():
            self.network = build_network(design.architecture)
            self.network.set_weights(self.average.get_weights())
            self.optimizer = keras.optimizers.AdamW(
                recipe.learning_rate, recipe.weight_decay, beta_2=0.99
            )
            self.optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
            self.optimizer.build(self.network.trainable_variables)
        self._step = tf.function(self._distributed_step, autograph=False)
        self._blend = tf.function(self._blend_average, autograph=False)

    def step(self, batch: Tensors, number: int, learning_rate: float) -> float:
        """Learn from one batch, and return its loss."""
        self.optimizer.learning_rate = learning_rate
        loss = float(self._step(batch))
        remembered = min(_REMEMBERED_SHARE * number + 1, _AVERAGE_STEPS)
        if remembered <= _BLEND_EVERY:
            self._blend(tf.constant(1.0))
        elif number % _BLEND_EVERY == 0:
            self._blend(tf.constant(_BLEND_EVERY / remembered))
        return loss

    def _distributed_step(self, batch: Tensors) -> tf.Tensor:
        return self.strategy.reduce("SUM", self.strategy.run(self._replica_step, (batch,)), None)

    def _replica_step(self, batch: Tensors) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = self.network(batch["image"], training=self._adapts_norm)
            loss = self._task.loss(logits, batch, self.network) / self.strategy.num_replicas_in_sync
        variables = self.network.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    def _blend_average(self, share: tf.Tensor) -> None:
        for average, current in zip(self.average.weights, self.network.weights, strict=True):
            average.assign(average + share * (current - average))

    @property
    def _state(self) -> list[keras.Variable]:
        return [*self.network.variables, *self.average.weights, *self.optimizer.variables]

    def state(self) -> dict[str, np.ndarray]:
        return {f"state_{number}": variable.numpy() for number, variable in enumerate(self._state)}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for number, variable in enumerate(self._state):
            variable.assign(saved[f"state_{number}"])
