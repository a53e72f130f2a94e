from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from networks import random_network
from scipy.special import entr, expit

import eosin_tf
from eosin_tf.images.grid import Box
from eosin_tf.images.sources import open_source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.inference.distribution import entropy, mix
from eosin_tf.inference.graphs import Graphs
from eosin_tf.limits import KEPT_DRAWS
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.audit import audit
from eosin_tf.network.builder import build_network
from eosin_tf.network.density import NormalisedDensity
from eosin_tf.network.dropout import kept_channels
from eosin_tf.network.layers import MonteCarloDropout
from eosin_tf.network.presets import PRESETS, named_preset

PAPER = PRESETS["paper"].segmenter.architecture
SMALL = {
    name: replace(named_preset(name, 4).segmenter.architecture, widths=(4, 8, 8), dropout=0.2)
    for name in ("default", "paper", "residual_unet", "r2unet", "attention_unet")
}
SMALL["dropout in the trunk"] = replace(SMALL["default"], dropout_from="encoder")


def plain_monte_carlo(architecture, network, image, draws, seed):
    """Whole passes of the Keras layers with the seed's dropout masks, summed up in NumPy."""
    folded, rate = Graphs(architecture, network).folded, architecture.dropout
    masks = kept_channels(np.int64(seed), np.arange(draws)[:, None], folded.mask_width, rate)
    passes = []
    with pytest.MonkeyPatch.context() as patch:
        for mask in masks:

            def call(self, x, training=True, mask=mask):
                channels = folded.dropout_channels[self.name.removesuffix("_dropout")]
                return x * np.float32(mask[channels] / (1 - rate))

            patch.setattr(MonteCarloDropout, "call", call)
            passes.append(expit(np.float64(network(np.float32(image))["foreground"])))
    p = np.array(passes)
    mean = p.mean(0)
    return {
        "mean_probability": mean,
        "entropy": entr(mean) + entr(1 - mean),
        "aleatoric": (entr(p) + entr(1 - p)).mean(0),
    }


def test_paper_preset_is_as_described():
    network = build_network(PAPER)
    convolutions = [layer for layer in network.layers if isinstance(layer, keras.layers.Conv2D)]
    after_dropout = [
        isinstance(c.input._keras_history.operation, MonteCarloDropout) for c in convolutions
    ]
    assert network.count_params() == 494_081
    assert after_dropout == [False] + [True] * 18


def test_audit():
    assert audit(PAPER).trainable == 492_609
    assert audit(PRESETS["default"].segmenter.architecture).parameters <= 494_081
    assert audit(Architecture((2,))).multiply_adds == 512**2 * (27 * 2 + 18 * 2 + 2)


def test_keras_file_keeps_sampling_and_leaves_batch_norm_alone(tmp_path):
    build_network(PAPER).save(tmp_path / "net.keras")
    network = keras.saving.load_model(tmp_path / "net.keras")
    image, before = np.float32(synthetic_tissue(64, 2)[0][None, :37, :51]), network.get_weights()
    first, second = (network(image, training=False)["foreground"] for _ in range(2))
    assert first.shape == (1, 37, 51)
    assert not np.allclose(first, second)
    assert all(map(np.array_equal, before, network.get_weights()))


@pytest.mark.parametrize("name", SMALL)
def test_folding_changes_nothing(name):
    network, image = random_network(SMALL[name]), synthetic_tissue(64, 2)[0][None, :45, :61]
    maps = tf.function(Graphs(SMALL[name], network).maps, autograph=False)
    fast = maps(tf.constant(image), tf.constant(3), tf.constant(7))
    for key, values in plain_monte_carlo(SMALL[name], network, image, 3, 7).items():
        assert values.std() > 1e-4
        np.testing.assert_allclose(fast[key], values, atol=1e-4)


@pytest.mark.parametrize("name", SMALL)
def test_no_pixel_reaches_further_than_stated(name):
    architecture, image = SMALL[name], synthetic_tissue(256, 2)[0][None]
    folded = Graphs(architecture, random_network(architecture)).folded

    def logits(pixels):
        return folded.logits(folded.shared(folded.prepare(pixels)), None).numpy()[0]

    changed = image.copy()
    changed[0, 128:144, 128:144] = 0
    differs = np.abs(logits(changed) - logits(image)).max((0, 2)) > 1e-6
    columns = np.flatnonzero(differs) * 256 // len(differs)
    farthest = max(128 - columns.min(), columns.max() - 143)
    assert 4 < farthest <= architecture.reach + architecture.light_reach


def test_density_keeps_only_the_colour_that_shade_does_not_explain():
    crops = np.float32([synthetic_tissue(40, 1, seed)[0] for seed in range(3)])
    normalised = 4.5 * np.arctanh(NormalisedDensity(40)(crops).numpy() / 4.5)
    for crop, positions in zip(crops, normalised.reshape(3, -1, 6), strict=True):
        shade = -np.log(crop @ [0.299, 0.587, 0.114] + 4).reshape(20, 2, 20, 2).mean((1, 3)).ravel()
        red, green, _ = -np.log(crop.reshape(20, 2, 20, 2, 3).mean((1, 3)) + 4).reshape(-1, 3).T
        unexplained = green - red - np.polyval(np.polyfit(shade, green - red, 1), shade)
        assert np.abs(positions.mean(0)).max() < 0.01
        assert np.corrcoef(positions[:, 0], shade)[0, 1] > 0.9999
        assert np.corrcoef(positions[:, 4], unexplained)[0, 1] > 0.9999


def test_each_channel_is_dropped_equally_often():
    kept = kept_channels(np.int64(3), np.arange(20)[:, None], 64, 0.1)
    assert (kept.sum(0) == 18).all()
    assert len(np.unique(kept, axis=0)) == 20


def assert_fast_path_agrees(model, image):
    fast, exact = (eosin_tf.analyse(image, 0.5, runtime=r) for r in ("onnx", "tensorflow"))
    plain = plain_monte_carlo(model.architecture, model.keras_network(), image[None], 20, 0)
    for name, values in plain.items():
        assert np.mean(np.abs(exact.maps[name] - values[0]) <= 0.02) >= 0.999
        assert np.mean(np.abs(fast.maps[name] - values[0]) <= 0.03) >= 0.999
    ours, theirs = (sum(cell.probability for cell in result.cells) for result in (fast, exact))
    assert theirs > 5 and ours == pytest.approx(theirs, rel=0.02)


def test_fast_path_agrees_with_plain_sampling(model):
    assert_fast_path_agrees(model, synthetic_tissue(256, 8)[0][:251])


def test_fast_path_agrees_on_real_tissue(model, real_data):
    with open_source(real_data / "slides/eoe-biopsy.svs") as source:
        assert_fast_path_agrees(model, View(source, 0.2528, 0.5).read(Box(9800, 4400, 10312, 4912)))


def test_mixture_is_tfps_and_finite_when_saturated():
    logits = tf.constant(
        np.random.default_rng(0).normal(0, 3, (50, 6)) + [0, 0, 0, 0, 1e4, -1e4], tf.float32
    )
    mixture = tf.function(
        lambda: mix(lambda n: (logits[n], logits[n]), tf.constant(50)), autograph=False
    )()
    tfd = tfp.distributions
    draws = tfd.Bernoulli(logits=tf.transpose(logits), dtype=tf.float32)
    reference = tfd.MixtureSameFamily(tfd.Categorical(logits=tf.zeros(50)), draws)
    np.testing.assert_allclose(mixture.mean_probability, reference.mean(), atol=1e-6)
    np.testing.assert_allclose(mixture.aleatoric, np.mean(draws.entropy(), 1), atol=1e-6)
    assert entropy(mixture.mean_probability).numpy()[4:].tolist() == [0, 0]
    assert mixture.score_draws.shape[0] == KEPT_DRAWS
