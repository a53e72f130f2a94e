import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from networks import random_network

from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.inference.conversion import convert
from eosin_tf.inference.graphs import Graphs
from eosin_tf.inference.int8 import round_filters
from eosin_tf.inference.networks import converted_form
from eosin_tf.inference.onnx_runner import OnnxRunner, converted_steps
from eosin_tf.inference.runner import draw_masks
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.presets import PRESETS

DEFAULT = PRESETS["default"]
ODD_WIDTHS = replace(DEFAULT.segmenter.architecture, widths=(3, 6, 15))
ARCHITECTURES = {
    "odd widths": ODD_WIDTHS,
    "from RGB": replace(ODD_WIDTHS, normalised=False),
    "second look": DEFAULT.second_look.architecture.scaled(0.25),
    "second look on RGB": Architecture((8, 16, 16), "crop", 0.1, head_width=8, normalised=True),
    "tissue": DEFAULT.tissue.architecture,
}
CROPS = np.stack([synthetic_tissue(40, 1, seed)[0] for seed in range(3)])


def crops_for(architecture):
    return np.float32(CROPS) / 64 - 2 if architecture.takes_whitened_crops else CROPS


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_converted_steps_give_what_tensorflow_gives(name, capfd):
    architecture = ARCHITECTURES[name]
    network = random_network(architecture)
    exact = TensorFlowRunner(architecture, network)
    converted = OnnxRunner(architecture, convert(architecture, network, []))
    assert capfd.readouterr() == ("", "")

    def both(step, **inputs):
        expected, found = exact.run(step, **inputs), converted.run(step, **inputs)
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            assert values.std() > 0
            np.testing.assert_allclose(found[key], values, atol=2e-3, strict=True)
        return expected

    tissue = synthetic_tissue(96, 2)[0][None, :48]
    image = crops_for(architecture) if architecture.is_second_look else tissue
    inner = {"inner": np.int32([4, 8, 40, 24])} if architecture.samples_by_position else {}
    _, shared_step, sampling_step = converted_steps(architecture)
    features = both(shared_step, **both("prepare", image=image), **inner)["features"]
    if architecture.block != "crop":
        features = features.reshape(-1, features.shape[-1])
    both(sampling_step, features=features, kept=draw_masks(exact, 5, 0))


@pytest.mark.parametrize("preset", ["paper", "r2unet", "attention_unet"])
def test_converted_whole_draws_mix_as_tensorflows_do(preset):
    architecture = replace(PRESETS[preset].segmenter.architecture, widths=(4, 8))
    network, image = random_network(architecture), synthetic_tissue(48, 2)[0][None]
    exact = TensorFlowRunner(architecture, network)
    converted = OnnxRunner(architecture, convert(architecture, network, []))
    inputs = {"image": image, "kept": draw_masks(exact, 35, 0)}
    found = converted.run("sample_everywhere", **inputs)
    for name, values in exact.run("sample_everywhere", **inputs).items():
        assert values.std() > 0
        np.testing.assert_allclose(found[name], values, atol=1e-3, strict=True)


@pytest.mark.parametrize("name", ["odd widths", "from RGB"])
def test_int8_follows_float32_and_a_box_changes_nothing_inside_it(name):
    architecture, image = ARCHITECTURES[name], synthetic_tissue(96, 4)[0][None]
    network = random_network(architecture)
    exact = TensorFlowRunner(architecture, network)
    rounded = OnnxRunner(architecture, convert(architecture, network, [image]))
    prepared = exact.run("prepare", image=image)

    def features(runner, start, stop):
        inner = np.int32([start, start, stop, stop])
        found = runner.run("find_doubt", **prepared, inner=inner)["features"]
        return found.reshape(stop - start, stop - start, -1)  # Random weights doubt every position.

    expected, whole = features(exact, 0, 48), features(rounded, 0, 48)
    assert 0 < (whole - expected).std() < 0.05 * expected.std()
    np.testing.assert_array_equal(features(rounded, 8, 40)[4:-4, 4:-4], whole[12:36, 12:36])


@pytest.mark.parametrize("name", ["second look", "second look on RGB", "tissue"])
def test_draws_in_one_batch_are_those_made_one_by_one(name):
    architecture = ARCHITECTURES[name]
    graphs = Graphs(architecture, random_network(architecture))
    tissue = synthetic_tissue(48, 2)[0][None]
    image = crops_for(architecture) if architecture.is_second_look else tissue
    features = graphs.trunk(**graphs.prepare(image))["features"].numpy()
    masks = np.float32(np.random.default_rng(0).random((4, graphs.folded.mask_width)) > 0.2)
    singly = np.array([graphs.folded.logits([features], mask) for mask in masks])
    items = features if architecture.block == "crop" else features.reshape(-1, features.shape[-1])
    expected = singly.reshape(len(masks), len(items), -1).swapaxes(1, 2)
    assert expected.std(0).min() > 1e-3
    np.testing.assert_allclose(graphs.draw(items, masks)["logits"], expected, atol=1e-4)


def test_rounded_filters_lie_on_their_grid_and_err_less_than_the_nearest_weights():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 4)) @ random.normal(size=(4, 36))
    inputs += random.normal(0, 0.1, inputs.shape)
    filters = random.normal(size=(8, 36)).astype(np.float32)
    rounded = round_filters(filters, inputs.T @ inputs)
    step = np.abs(rounded).max(1, keepdims=True) / 64
    np.testing.assert_allclose(rounded / step, np.round(rounded / step), atol=1e-4)
    nearest = np.round(filters / step) * step
    ours, plain = ((inputs @ (weights - filters).T).std() for weights in (rounded, nearest))
    assert ours < 0.7 * plain
    assert not round_filters(np.zeros((2, 4), np.float32), np.zeros((4, 4))).any()


def test_no_processor_overflows_on_the_int8_weights(model):
    largest = []
    for name in model.parts:
        for content in converted_form(model, name).values():
            graph = onnx.load_from_string(content).graph
            kernels = {node.input[3] for node in graph.node if node.op_type == "QLinearConv"}
            weights = [one for one in graph.initializer if one.name in kernels]
            largest += [np.abs(np.int32(onnx.numpy_helper.to_array(one))).max() for one in weights]
    assert len(largest) > 20 and 2 * 255 * max(largest) < 2**15


@pytest.mark.parametrize(
    "use",
    [
        "import eosin_tf; eosin_tf.analyse(numpy.full((64, 64, 3), 200, 'u1'), 0.5)",
        "from eosin_tf.inference.int8 import to_int8; import eosin_tf.inference.conversion\n"
        "to_int8(None, [])",
    ],
)
def test_telemetry_is_off_before_the_runtime_loads(use):
    program = f"""
import os, sys, numpy
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watch())
{use}
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert done.stdout.split() == [b"1"]
