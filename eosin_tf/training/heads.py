"""Fine-tune a classifier's head without forgetting.

A model keeps a memory: what a sample of its training crops looked like to the head, and how it
judged them. New labels are mixed with that memory, each by its weight of evidence, so that a few
labels move the head a little and many move it far. The layers below stay as they are.
"""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.errors import reading
from eosin_tf.inference.logistic import expit
from eosin_tf.rows import Rows
from eosin_tf.training.losses import classifier_loss
from eosin_tf.training.task import Task

MEMORY_SIZE = 2000
_MEMORY_OBJECTS = 400  # The memory weighs as much as this many newly judged objects.
_POSITIONS_A_BATCH = 96  # Neighbouring positions of one crop say nearly the same.
_MOST_BATCHES, _MOST_STEPS = 200, 800
_BATCH, _LEARNING_RATE, _DRAWS = 256, 1e-3, 10


@dataclass(frozen=True)
class Samples(Rows):
    """`features` is `[sample, channel]`; `targets` and `weights` are `[sample, output]`."""

    features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def save(self, path: Path) -> None:
        arrays = {name: values.astype(np.float16) for name, values in vars(self).items()}
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Samples":
        with reading(path, "a model's memory", "Restore it from a copy."), np.load(path) as stored:
            return cls(**{name: values.astype(np.float32) for name, values in stored.items()})


def _split(network: keras.Model) -> tuple[keras.Model, keras.Model]:
    """The layers below the head, and the head."""
    features = network.get_layer("hidden_dropout").input
    return keras.Model(network.input, features), keras.Model(features, network.output)


def observe(network: keras.Model, task: Task, batches: int) -> Samples:
    """What the head sees at the labelled positions of some of the task's batches."""
    body = tf.function(_split(network)[0], autograph=False)
    random, parts = np.random.default_rng(0), []
    for step in range(batches):
        batch = task.batch(step)
        arrays = (body(batch["image"]).numpy(), batch["target"], batch["weight"])
        samples = Samples(*(values.reshape(-1, values.shape[-1]) for values in arrays))
        labelled = np.flatnonzero(samples.weights.any(1))
        parts.append(samples[random.permutation(labelled)[:_POSITIONS_A_BATCH]])
    return Samples.concatenate(parts)


def judge(network: keras.Model, samples: Samples) -> np.ndarray:
    """`[sample, draw, output]`: the head's probabilities."""
    head, features = _split(network)[1], samples.features[:, None, None]
    return np.stack([expit(head(features)["classes"].numpy()[:, 0, 0]) for _ in range(_DRAWS)], 1)


def remember(network: keras.Model, task: Task) -> Samples:
    samples = observe(network, task, MEMORY_SIZE // _POSITIONS_A_BATCH + 1)[:MEMORY_SIZE]
    return _as_judged(network, samples)


def _as_judged(network: keras.Model, samples: Samples) -> Samples:
    judged = judge(network, samples).mean(1)
    return Samples(samples.features, judged, np.ones_like(judged))


def tune_head(
    network: keras.Model, task: Task, objects: int, memory: Samples, steps: int
) -> Samples:
    """Train the head in place on the task's `objects` and the memory, and return a new memory."""
    steps = min(steps, _MOST_STEPS)
    fresh = observe(network, task, min(steps, _MOST_BATCHES, 10 + objects // 4))
    share = objects / (objects + _MEMORY_OBJECTS)
    head = _split(network)[1]
    optimizer = keras.optimizers.Adam(
        keras.optimizers.schedules.CosineDecay(_LEARNING_RATE * share, steps)
    )

    @tf.function(autograph=False)
    def learn(features: tf.Tensor, target: tf.Tensor, weight: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = classifier_loss(head(features), {"target": target, "weight": weight})
        gradients = tape.gradient(loss, head.trainable_variables)
        optimizer.apply_gradients(zip(gradients, head.trainable_variables, strict=True))

    random = np.random.default_rng(0)

    def mixture(size: int) -> Samples:
        new = random.binomial(size, share)
        drawn = fresh[random.integers(len(fresh), size=new)]
        recalled = memory[random.permutation(len(memory))[: size - new]]
        return Samples.concatenate([drawn, recalled])

    for _ in range(steps):
        learn(*(values[:, None, None] for values in vars(mixture(_BATCH)).values()))
    return _as_judged(network, mixture(len(memory)))
