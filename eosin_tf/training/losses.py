"""What training minimises."""

import keras
import tensorflow as tf

from eosin_tf.network.layers import MonteCarloDropout
from eosin_tf.network.recipe import Recipe
from eosin_tf.training.task import Tensors

_DICE_SCALE = 0.1  # Cells are 1% of a batch's pixels; this brings Dice to cross-entropy's size.
_FOREIGN_GAP = 2.5  # By this many logits, two draws are taught to differ on a foreign picture.
_FOREIGN_GAP_WEIGHT = 0.01
# A cell that the UNet does not propose is lost, and a false one only costs a second look.
_CENTRE_WEIGHT = 4.0


def segmenter_loss(logits: Tensors, batch: Tensors, recipe: Recipe) -> tf.Tensor:
    """Cross-entropy on each output, and soft Dice on the foreground, over known pixels."""
    loss = 0.0
    for name, logit in logits.items():
        target, probability = batch[name], tf.sigmoid(logit)
        weight = batch[f"{name}_known"]
        if recipe.tolerance:
            # A confident cell without a label, in an image that has others, may be a real one.
            suspect = tf.where(target < 0.01, tf.stop_gradient(probability), 0.0)
            weight *= 1 - recipe.tolerance * batch["may_lack_labels"] * tf.minimum(2 * suspect, 1)
        cell_weight = batch["cell_weight"] * (_CENTRE_WEIGHT if name == "centre" else 1)
        errors = tf.nn.weighted_cross_entropy_with_logits(target, logit, cell_weight)
        loss += tf.reduce_mean(weight * errors)
        if recipe.dice and name == "foreground":
            weight = tf.where(target == tf.round(target), weight, 0.0)  # Foreign has no outline.
            overlap = 2 * tf.reduce_sum(weight * probability * target)
            soft_dice = (overlap + 1) / (tf.reduce_sum(weight * (probability + target)) + 1)
            loss += _DICE_SCALE * recipe.dice * (1 - soft_dice)
    return loss


def disagreement_loss(logits: Tensors, batch: Tensors) -> tf.Tensor:
    """Teach the draws to disagree on foreign pictures, which is what raises the epistemic map.

    Such a picture stands twice in a row in the batch, and so meets two dropout masks.
    """
    foreground = logits["foreground"]
    gap = tf.abs(foreground - tf.roll(foreground, 1, axis=0))
    weight = batch["repeats_foreign"] * batch["foreground_known"]
    shortfall = tf.reduce_sum(weight * tf.nn.relu(_FOREIGN_GAP - gap))
    return _FOREIGN_GAP_WEIGHT * shortfall / (tf.reduce_sum(weight) + 1)


def classifier_loss(logits: Tensors, batch: Tensors) -> tf.Tensor:
    """Cross-entropy of each output against `target`, where its `weight` is not 0."""
    errors = tf.nn.sigmoid_cross_entropy_with_logits(batch["target"], logits["classes"])
    return tf.reduce_mean(tf.reduce_sum(batch["weight"] * errors, -1))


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
