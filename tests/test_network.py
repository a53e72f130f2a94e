import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from scipy.special import entr, expit

from eosin_tf.detection.candidates import find_candidates
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.sources import open_source
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.images.view import View
from eosin_tf.network.audit import audit
from eosin_tf.network.folding import dropout_mask
from eosin_tf.network.layers import MonteCarloDropout
from eosin_tf.network.presets import PRESETS, preset_architecture
from eosin_tf.network.unet import build_unet
from eosin_tf.predictive.distribution import KEPT_DRAWS, entropy, mix
from eosin_tf.predictive.sampler import Sampler


def plain_monte_carlo(network, image, draws, seed):
    """Whole passes of the Keras layers with the seed's dropout masks, summed up in NumPy."""
    outputs = []
    with pytest.MonkeyPatch.context() as patch:
        for draw in range(draws):

            def call(self, x, training=True, draw=draw):
                name = self.name.removesuffix("_dropout")
                return x * dropout_mask(name, x.shape[-1], self.rate, seed, draw)

            patch.setattr(MonteCarloDropout, "call", call)
            outputs.append({k: expit(np.float64(v)) for k, v in network(np.float32(image)).items()})
    p = np.array([output["foreground"] for output in outputs])
    mean = p.mean(0)
    maps = {
        "mean_probability": mean,
        "entropy": entr(mean) + entr(1 - mean),
        "aleatoric": (entr(p) + entr(1 - p)).mean(0),
    }
    if "centre" in outputs[0]:
        centre = np.array([output["centre"] for output in outputs])
        flat = centre.reshape(draws, -1)
        maps |= {
            "score": centre.mean(0).astype("f4"),
            "score_draws": flat,
            "sampled_sites": np.arange(flat.shape[1]),
        }
    return maps


def test_paper_preset_is_as_described():
    network = build_unet(PRESETS["paper"])
    convolutions = [layer for layer in network.layers if isinstance(layer, keras.layers.Conv2D)]
    after_dropout = [
        isinstance(c.input._keras_history.operation, MonteCarloDropout) for c in convolutions
    ]
    assert network.count_params() == 494_081
    assert after_dropout == [False] + [True] * 18


def test_audit():
    paper = audit(PRESETS["paper"])
    assert (paper["trainable"], paper["non_trainable"]) == (492_609, 1472)
    assert paper["adorno_ratio"] == [6.3, 22.1]
    assert audit(PRESETS["default"])["parameters"] <= 494_081
    tiny = type(PRESETS["paper"])((2,))
    assert audit(tiny)["multiply_adds"] == 512**2 * (27 * 2 + 18 * 2 + 2)


def test_keras_file_keeps_sampling_and_leaves_batch_norm_alone(tmp_path):
    build_unet(PRESETS["paper"]).save(tmp_path / "net.keras")
    network = keras.saving.load_model(tmp_path / "net.keras")
    image, before = np.float32(synthetic_tissue(64, 2)[0][None, :37, :51]), network.get_weights()
    first, second = (network(image, training=False)["foreground"] for _ in range(2))
    assert first.shape == (1, 37, 51)
    assert not np.allclose(first, second)
    assert all(map(np.array_equal, before, network.get_weights()))


@pytest.mark.parametrize("preset", ["paper", "residual_unet", "r2unet", "attention_unet"])
def test_folding_changes_nothing(preset):
    architecture = preset_architecture(preset, 4)
    architecture = type(architecture)(
        architecture.widths[:3], architecture.block, 0.2, architecture.attention
    )
    network, random = build_unet(architecture), np.random.default_rng(0)
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.set_weights(
                list(random.uniform(0.5, 1.5, (4, layer.gamma.shape[0])) - [[0], [0.7], [1], [0]])
            )
    network.get_layer("head").bias.assign([0.0])
    image = synthetic_tissue(64, 2)[0][None, :45, :61]
    fast = Sampler(architecture, network).run(image, 3, 7)
    for name, values in plain_monte_carlo(network, image, 3, 7).items():
        assert values.std() > 1e-4
        np.testing.assert_allclose(fast[name], values, atol=2e-5)


def assert_fast_path_agrees(model, image):
    fast = {name: np.asarray(v) for name, v in model.sampler.run(image[None], 20, 0).items()}
    plain = plain_monte_carlo(model.network, image[None], 20, 0)
    assert len(fast["sampled_sites"]) < 0.5 * fast["score"].size
    for name in ("mean_probability", "entropy", "aleatoric"):
        assert np.mean(np.abs(fast[name] - plain[name]) <= 0.02) >= 0.999
    ours, theirs = (
        find_candidates(maps, bounds_of(image), bounds_of(image), True) for maps in (fast, plain)
    )
    assert len(ours) == len(theirs) >= 5
    np.testing.assert_allclose(ours.centres, theirs.centres, atol=0.5)
    np.testing.assert_allclose(ours.score_draws, theirs.score_draws, atol=1e-4)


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
    np.testing.assert_allclose(mixture.probability, reference.mean(), atol=1e-6)
    np.testing.assert_allclose(mixture.aleatoric, np.mean(draws.entropy(), 1), atol=1e-6)
    assert entropy(mixture.probability).numpy()[4:].tolist() == [0, 0]
    assert mixture.score_draws.shape[0] == KEPT_DRAWS
