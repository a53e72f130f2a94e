"""What the training loop needs to know about one network's job."""

from dataclasses import dataclass
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

Tensors = dict[str, tf.Tensor]
Batch = dict[str, np.ndarray]


@dataclass(frozen=True)
class Ranking:
    """How well scores rank the validation labels, whatever the threshold."""

    average_precision: float
    best_f1: float


class Task(Protocol):
    """A source of batches, a loss, and a score on validation images.

    Attributes:
        rounds: How often training stops to validate.
        keeps_best: Whether the best round is kept, or the last.
        mistakes: Whatever the task learns between rounds. Checkpoints save it.
    """

    rounds: int
    keeps_best: bool
    mistakes: np.ndarray

    def batch(self, step: int) -> Batch:
        """Float32 arrays, with `image` among them. It depends on the seed, step and mistakes."""

    def loss(self, logits: Tensors, batch: Tensors, network: keras.Model) -> tf.Tensor: ...

    def validate(self, network: keras.Model) -> Ranking: ...

    def after_round(self, number: int, network: keras.Model) -> None: ...


def dataset(task: Task, start: int, stop: int) -> tf.data.Dataset:
    """The task's batches, made ahead of their use."""
    shapes = {name: values.shape for name, values in task.batch(start).items()}

    def make(step: int) -> list[np.ndarray]:
        return list(task.batch(int(step)).values())

    def load(step: tf.Tensor) -> Tensors:
        arrays = tf.numpy_function(make, [step], [tf.float32] * len(shapes))
        return dict(zip(shapes, map(tf.ensure_shape, arrays, shapes.values()), strict=True))

    steps = tf.data.Dataset.range(start, stop)
    return steps.map(tf.autograph.experimental.do_not_convert(load)).prefetch(4)


def stack(examples: list[Batch]) -> Batch:
    return {name: np.array([one[name] for one in examples], np.float32) for name in examples[0]}
