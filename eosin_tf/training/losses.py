"""What training minimises."""

import keras
import tensorflow as tf

from eosin_tf.network.layers import MonteCarloDropout
from eosin_tf.network.presets import SITE
from eosin_tf.network.recipe import Recipe

Tensors = dict[str, tf.Tensor]
_CROSS_ENTROPY_SCALE = 10.0  # Cells are 1% of a batch's pixels; this lifts it to Dice's size.


def data_loss(logits: Tensors, batch: Tensors, recipe: Recipe) -> tf.Tensor:
    """Cross-entropy on each output, and soft Dice on the foreground, over known pixels."""
    loss = 0.0
    for name, logit in logits.items():
        target, probability = batch[name], tf.sigmoid(logit)
        weight = batch["known"] if name == "foreground" else batch["known"][:, ::SITE, ::SITE]
        if recipe.tolerance:
            # A confident cell without a label, in an image that has others, may be a real one.
            suspect = tf.stop_gradient(probability) * tf.cast(target < 0.01, tf.float32)
            weight *= 1 - recipe.tolerance * batch["may_lack_labels"] * tf.minimum(2 * suspect, 1)
        loss += tf.reduce_mean(weight * tf.nn.sigmoid_cross_entropy_with_logits(target, logit))
        if recipe.dice and name == "foreground":
            weight *= tf.cast(target == tf.round(target), tf.float32)  # Outliers have no outline.
            overlap = 2 * tf.reduce_sum(weight * probability * target)
            dice = (overlap + 1) / (tf.reduce_sum(weight * (probability + target)) + 1)
            loss += recipe.dice / _CROSS_ENTROPY_SCALE * (1 - dice)
    return loss


def prior_loss(network: keras.Model, length_scale: float, pixels: float) -> tf.Tensor:
    """Gal and Ghahramani's KL term: l² (keep ‖W‖² + ‖b‖²) / 2N, summed over the convolutions."""
    keep = {
        layer.name.removesuffix("_dropout"): 1 - layer.rate
        for layer in network.layers
        if isinstance(layer, MonteCarloDropout)
    }
    squares = [
        keep.get(layer.name, 1.0) * tf.reduce_sum(layer.kernel**2) + tf.reduce_sum(layer.bias**2)
        for layer in network.layers
        if isinstance(layer, keras.layers.Conv2D)
    ]
    return length_scale**2 / (2 * pixels) * tf.add_n(squares)
