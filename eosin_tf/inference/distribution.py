"""The predictive distribution: an equal mixture of the draws' Bernoullis."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
import tensorflow_probability as tfp

from eosin_tf.limits import KEPT_DRAWS

tfd = tfp.distributions
_MOST_ENTROPY = math.log(2) - 1e-7  # Stays under ln 2 when rounded to float32.


class Mixture(NamedTuple):
    """Means over the draws, and the cell scores of the first `KEPT_DRAWS` along a first axis."""

    mean_probability: tf.Tensor
    entropy: tf.Tensor
    aleatoric: tf.Tensor
    score: tf.Tensor
    score_draws: tf.Tensor


def entropy(probability: tf.Tensor) -> tf.Tensor:
    """In nats. A mixture of Bernoullis is the Bernoulli of its mean, so this is exact."""
    return tf.clip_by_value(tfd.Bernoulli(probs=probability).entropy(), 0.0, _MOST_ENTROPY)


def mix(draw: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]], draws: tf.Tensor) -> Mixture:
    """Accumulate draws one at a time; TFP's own mixture would hold them all.

    Args:
        draw: From a draw's index to its foreground logits and its cell scores (0 to 1).
        draws: How many.
    """

    def add(index: tf.Tensor, sums: list[tf.Tensor], kept: tf.TensorArray) -> tuple[object, ...]:
        logits, score = draw(index)
        terms = (*draw_terms(logits), score)
        sums = [total + term for total, term in zip(sums, terms, strict=True)]
        kept = tf.cond(index < KEPT_DRAWS, lambda: kept.write(index, score), lambda: kept)
        return index + 1, sums, kept

    any_shape = tf.TensorShape(None)
    no_scores = tf.TensorArray(tf.float32, tf.minimum(draws, KEPT_DRAWS), infer_shape=False)
    _, sums, kept = tf.while_loop(
        lambda index, *_: index < draws,
        add,
        (0, [0.0] * 3, no_scores),
        shape_invariants=(tf.TensorShape([]), [any_shape] * 3, any_shape),
        parallel_iterations=2,
    )
    probability, aleatoric, score = (total / tf.cast(draws, tf.float32) for total in sums)
    return Mixture(probability, *_uncertainties(probability, aleatoric), score, kept.stack())


def mix_at_once(logits: tf.Tensor, scores: tf.Tensor) -> Mixture:
    """The same for draws that are few or small enough to hold, along a first axis. All are kept."""
    probability, aleatoric = (tf.reduce_mean(term, 0) for term in draw_terms(logits))
    maps = (probability, *_uncertainties(probability, aleatoric))
    return Mixture(*maps, tf.reduce_mean(scores, 0), scores)


def draw_terms(logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """One draw's probability and its entropy, whose means make the maps."""
    probability = tfd.Bernoulli(logits=logits).mean()
    return probability, tfd.Bernoulli(probs=probability).entropy()


def _uncertainties(probability: tf.Tensor, aleatoric: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Entropy and aleatoric uncertainty, from those means.

    Jensen's inequality puts the second below the first; rounding alone could break that.
    """
    total = entropy(probability)
    return total, tf.minimum(tf.nn.relu(aleatoric), total)
