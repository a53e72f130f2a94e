"""A network with its optimiser and its averaged copy, on however many devices there are."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.errors import reading
from eosin_tf.network.presets import Architecture
from eosin_tf.network.recipe import Recipe
from eosin_tf.network.unet import build_unet
from eosin_tf.training.losses import Tensors, data_loss, prior_loss

_AVERAGE_STEPS = 600  # About how many steps the averaged weights remember.


def default_strategy() -> tf.distribute.Strategy:
    """The strategy in scope, or one that mirrors over the GPUs if there are several."""
    if not tf.distribute.has_strategy() and len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Learner:
    """`average` is the network that gets validated and shipped.

    Args:
        architecture: The network to build.
        recipe: Optimiser and loss settings.
        pixels: The size of the training data, which weighs the prior.
        initial: Weights to start from. Their batch norm statistics then stay as they are, since
            a few images from one lab would estimate them badly.
    """

    def __init__(
        self, architecture: Architecture, recipe: Recipe, pixels: float, initial: keras.Model | None
    ) -> None:
        self.strategy = default_strategy()
        self._recipe, self._pixels, self._adapt_norm = recipe, pixels, initial is None
        keras.utils.set_random_seed(recipe.seed)
        self.average = build_unet(architecture)
        if initial is not None:
            self.average.set_weights(initial.get_weights())
        with self.strategy.scope():
            self.network = build_unet(architecture)
            self.network.set_weights(self.average.get_weights())
            self.optimizer = keras.optimizers.AdamW(
                recipe.learning_rate, recipe.weight_decay, beta_2=0.99
            )
            self.optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
            self.optimizer.build(self.network.trainable_variables)
        self._step = tf.function(self._distributed_step, autograph=False)
        self._blend = tf.function(self._blend_average, autograph=False)

    def step(self, batch: Tensors, number: int, learning_rate: float) -> float:
        self.optimizer.learning_rate = learning_rate
        loss = float(self._step(batch))
        if number % 10 == 0 or number < 50:
            self._blend(tf.constant(min(10 / min(0.1 * number + 1, _AVERAGE_STEPS), 1.0)))
        return loss

    def _distributed_step(self, batch: Tensors) -> tf.Tensor:
        return self.strategy.reduce("SUM", self.strategy.run(self._replica_step, (batch,)), None)

    def _replica_step(self, batch: Tensors) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = self.network(batch["image"], training=self._adapt_norm)
            loss = data_loss(logits, batch, self._recipe)
            if self._recipe.length_scale:
                loss += prior_loss(self.network, self._recipe.length_scale, self._pixels)
            loss /= self.strategy.num_replicas_in_sync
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
        return {f"state_{n}": variable.numpy() for n, variable in enumerate(self._state)}

    def restore(self, path: Path) -> None:
        with reading(path, "a checkpoint", "Delete it to start anew."), np.load(path) as saved:
            for n, variable in enumerate(self._state):
                variable.assign(saved[f"state_{n}"])
