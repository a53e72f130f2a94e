"""The graph code of Monte Carlo inference. The SavedModel and both runtimes are made from it."""

from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from eosin_tf.inference.distribution import draw_terms, entropy, mix, mix_at_once
from eosin_tf.inference.runner import MAP_NAMES
from eosin_tf.network.architecture import UNET_STRIDE, Architecture
from eosin_tf.network.dropout import kept_channels
from eosin_tf.network.folding import FoldedNetwork
from eosin_tf.network.layers import PadToStride, ToPixels
from eosin_tf.network.topology import Levels

Tensors = dict[str, tf.Tensor]
Function: TypeAlias = tf.types.experimental.PolymorphicFunction
# Without a centre output, a cell's score is its mean probability in a square of this side.
_SCORE_WINDOW = 3 * UNET_STRIDE
# A position whose logits without dropout all lie below these is background in every likely draw.
# The centre logit needs less margin: it matters only from the least score of a candidate.
_DOUBT_LOGITS = [-6.0] * UNET_STRIDE**2 + [-4.0]


class Graphs:
    """The steps of inference with a snapshot of a network's weights.

    `inference.runner.Runner` gives the shapes of the steps that counting calls by name.
    """

    def __init__(
        self, architecture: Architecture, network: keras.Model, for_onnx: bool = False
    ) -> None:
        self.architecture = architecture
        self.folded = FoldedNetwork(architecture, network, for_onnx)
        self._side = network.input_shape[1]
        self._prepared = tf.TensorSpec(network.get_layer("stem").input.shape)
        self._functions: dict[str, Function] = {}

    def function(self, step: str) -> Function:
        """A step that is traced once, so that a graph stores its weights once for all calls."""
        if step not in self._functions:
            signature = list(self.specs(step).values())
            self._functions[step] = tf.function(getattr(self, step), signature, autograph=False)
        return self._functions[step]

    def specs(self, step: str) -> dict[str, tf.TensorSpec]:
        """The inputs of a step."""
        dtype = tf.float32 if self.architecture.takes_whitened_crops else tf.uint8
        image = tf.TensorSpec([None, self._side, self._side, 3], dtype)
        if step == "prepare":
            return {"image": image}
        prepared = self._prepared
        if step == "find_doubt":
            return {"prepared": prepared, "inner": tf.TensorSpec([4], tf.int32)}
        if step == "trunk":
            return {"prepared": prepared}
        masks = tf.TensorSpec([None, self.folded.mask_width])
        if step == "sample_everywhere":
            return {"image": image, "kept": masks}
        if step == "draw_everywhere":
            return {"image": image, "kept": tf.TensorSpec([self.folded.mask_width])}
        trunk = self.function("trunk").get_concrete_function()
        shape = trunk.structured_outputs["features"].shape
        if self.architecture.block != "crop":
            shape = [None, shape[-1]]
        return {"features": tf.TensorSpec(shape), "kept": masks}

    def prepare(self, image: tf.Tensor) -> Tensors:
        return {"prepared": self.folded.prepare(image)}

    def trunk(self, prepared: tf.Tensor) -> Tensors:
        return {"features": self.folded.shared(prepared)[0]}

    def find_doubt(self, prepared: tf.Tensor, inner: tf.Tensor) -> Tensors:
        """A UNet's trunk, and the choice of positions for its head."""
        (features,) = self.folded.shared_within(prepared, inner)
        return _doubtful(features, self.folded.logits([features], None))

    def draw(self, features: tf.Tensor, kept: tf.Tensor) -> Tensors:
        """A classifier's draws, for a few crops or positions."""
        if self.architecture.block == "crop":
            return {"logits": self.folded.crop_logits(features, kept)}
        return {"logits": self.folded.position_logits(features, kept)}

    def sample_sites(self, features: tf.Tensor, kept: tf.Tensor) -> Tensors:
        """All draws of a UNet's head for a few positions."""
        logits = self.folded.position_logits(features, kept)
        foreground, centre = tf.split(logits, [UNET_STRIDE**2, 1], axis=1)
        mixture = mix_at_once(foreground, tf.sigmoid(tf.squeeze(centre, 1)))._asdict()
        return mixture | {name: tf.transpose(mixture[name]) for name in MAP_NAMES}

    def sample_everywhere(self, image: tf.Tensor, kept: tf.Tensor) -> Tensors:
        """Whole draws: maps for each output position, and scores for each position."""
        features = self.folded.shared(self.folded.prepare(image))
        mixture = mix(lambda index: self._draw(features, kept[index]), tf.shape(kept)[0])._asdict()
        ranks = dict.fromkeys(mixture, 4) | {"score": 3}  # The loop over the draws loses them.
        return {name: tf.ensure_shape(mixture[name], [None] * ranks[name]) for name in mixture}

    def draw_everywhere(self, image: tf.Tensor, kept: tf.Tensor) -> Tensors:
        """One of those draws, from its mask. Its two maps come flat."""
        logits, score = self._draw(self.folded.shared(self.folded.prepare(image)), kept)
        # The converter can lose the shape of a single channel, but not that of a flat array.
        probability, aleatoric = draw_terms(tf.reshape(logits, [-1]))
        return {"mean_probability": probability, "aleatoric": aleatoric, "score": score}

    def _draw(self, features: Levels, mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A UNet's foreground logits, and its score for a cell at each position."""
        logits = self.folded.logits(features, mask)
        if self.architecture.has_centres:
            return logits[..., :-1], tf.sigmoid(logits[..., -1])
        nearby = tf.nn.avg_pool2d(tf.sigmoid(logits), _SCORE_WINDOW, UNET_STRIDE, "SAME")
        return logits, nearby[..., 0]

    def maps(self, image: tf.Tensor, draws: tf.Tensor, seed: tf.Tensor) -> Tensors:
        """From a uint8 batch of any size to `MAP_NAMES`, each `[batch, height, width]`."""
        architecture = self.architecture
        numbers = tf.range(tf.cast(draws, tf.int64))[:, None]
        width, rate = self.folded.mask_width, architecture.dropout
        kept = tf.cast(kept_channels(tf.cast(seed, tf.int64), numbers, width, rate), tf.float32)
        padded = PadToStride(architecture.stride, autocast=False)(image)
        if architecture.samples_by_position:
            sampled = self._sample_doubtful(padded, kept)
        else:
            sampled = self.sample_everywhere(padded, kept)
        side = UNET_STRIDE if architecture.has_centres else 1
        shape = [None, None, None, side**2]
        to_pixels = ToPixels(side, autocast=False)
        return {
            name: to_pixels([tf.ensure_shape(sampled[name], shape), image]) for name in MAP_NAMES
        }

    def _sample_doubtful(self, image: tf.Tensor, kept: tf.Tensor) -> Tensors:
        """The head sees one position at a time, so it is sampled only where that matters."""
        (shared,) = self.folded.shared(self.folded.prepare(image))
        logits = self.folded.logits([shared], None)
        steady = tf.reshape(logits, [-1, len(_DOUBT_LOGITS)])
        doubtful = _doubtful(shared, logits)
        positions = doubtful["sites"][:, None]
        # A spare position is added and dropped again, because a convolution refuses an empty input.
        chosen = tf.pad(doubtful["features"], [[0, 1], [0, 0]])[None, None]

        def draw(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return self.folded.logits([chosen], kept[index])[0, 0, :-1, :-1], tf.zeros([])

        sampled = mix(draw, tf.shape(kept)[0])._asdict()
        probability = tf.sigmoid(steady[:, :-1])
        steady_entropy = entropy(probability)
        background = dict(
            zip(MAP_NAMES, (probability, steady_entropy, steady_entropy), strict=True)
        )
        shape = tf.concat([tf.shape(logits)[:3], [UNET_STRIDE**2]], 0)
        return {
            name: tf.reshape(tf.tensor_scatter_nd_update(values, positions, sampled[name]), shape)
            for name, values in background.items()
        }


def _doubtful(features: tf.Tensor, steady: tf.Tensor) -> Tensors:
    """Flat indices and features of the positions that need draws, by their steady logits."""
    by_output = tf.reshape(tf.transpose(steady, [3, 0, 1, 2]), [len(_DOUBT_LOGITS), -1])
    excess = tf.nn.relu(by_output - tf.constant(_DOUBT_LOGITS)[:, None])
    total = np.ones((1, len(_DOUBT_LOGITS)), np.float32) @ excess  # Quicker than a reduction.
    positions = tf.where(total[0] > 0)[:, 0]
    by_position = tf.reshape(features, [-1, features.shape[-1]])
    return {"sites": positions, "features": tf.gather(by_position, positions)}
