"""A network's steps as ONNX files, converted from the same graph code as the SavedModel."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from eosin_tf.images.grid import bounds_of
from eosin_tf.inference.graphs import Graphs
from eosin_tf.inference.int8 import to_int8
from eosin_tf.inference.onnx_runner import converted_steps, open_session
from eosin_tf.inference.runner import Arrays, draw_masks
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.network.architecture import UNET_STRIDE, Architecture
from eosin_tf.network.startup import quietly

_OPSET = 18
_TYPICAL_DRAWS = 2  # For each batch of typical input.


def convert(
    architecture: Architecture,
    network: keras.Model,
    images: Sequence[np.ndarray],
    unchanged: Mapping[str, bytes] | None = None,
) -> dict[str, bytes]:
    """The file of each step, by its name.

    Args:
        architecture: The network's.
        network: The Keras model.
        images: Batches of typical input. They set the ranges of the steps that run in int8;
            without any, all steps stay in float32.
        unchanged: The files of steps that need no new conversion.
    """
    graphs, runner = Graphs(architecture, network, True), TensorFlowRunner(architecture, network)

    def typical_inputs(step: str) -> Iterator[Arrays]:
        for number, batch in enumerate(images):
            inputs = runner.run("prepare", image=batch)
            if step == "find_doubt":
                inputs["inner"] = np.array(bounds_of(batch[0]).scaled(1 / UNET_STRIDE), np.int32)
            if step == "draw":
                inputs = runner.run("trunk", **inputs) | {
                    "kept": draw_masks(runner, _TYPICAL_DRAWS, number)
                }
            yield inputs

    # Logarithms and the small heads need float32; the convolutions are where the time goes.
    in_int8 = ("trunk", "draw") if architecture.block == "crop" else ("trunk", "find_doubt")
    files = dict(unchanged or {})
    for step in converted_steps(architecture):
        if step in files:
            continue
        with quietly(), _without_advice():
            model = _to_onnx(graphs, step)
            if images and step in in_int8:
                model = to_int8(model, list(typical_inputs(step)))
        files[step] = model.SerializeToString()
        open_session(files[step])  # The converter passes over what it cannot convert.
    return files


@contextmanager
def _without_advice() -> Iterator[None]:
    """The converters warn on the root logger, and would give it a handler if it has none."""
    silence, disabled = logging.NullHandler(), logging.root.manager.disable
    logging.root.addHandler(silence)
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(disabled)
        logging.root.removeHandler(silence)


def _to_onnx(graphs: Graphs, step: str) -> onnx.ModelProto:
    function = tf.function(getattr(graphs, step), autograph=False)
    specs = [tf.TensorSpec.from_spec(spec, name) for name, spec in graphs.specs(step).items()]
    handlers: dict[str, object] = {"MulNoNan": (_multiply_no_nan, []), "Log1p": (_log1p, [])}
    model, _ = tf2onnx.convert.from_function(function, specs, _OPSET, custom_op_handlers=handlers)
    return model


def _multiply_no_nan(graph: tf2onnx.graph.Graph, node: tf2onnx.graph.Node, *_: object) -> None:
    """TFP's entropy needs log(0) × 0 = 0, which ONNX lacks. A finite logarithm gives the same."""
    least = graph.make_const(f"{node.name}/least", np.array(np.finfo(np.float32).min))
    finite = graph.make_node("Clip", [node.input[0], least.output[0]])
    graph.replace_input(node, node.input[0], finite.output[0], 0)
    node.type = "Mul"


def _log1p(graph: tf2onnx.graph.Graph, node: tf2onnx.graph.Node, *_: object) -> None:
    one = graph.make_const(f"{node.name}/one", np.array(1, np.float32))
    total = graph.make_node("Add", [node.input[0], one.output[0]])
    graph.replace_input(node, node.input[0], total.output[0], 0)
    node.type = "Log"
