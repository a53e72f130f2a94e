"""A converted step in integers: 8 bits for values and 7 for weights.

Without instructions for int8, x86 adds two products in 16 bits. Weights of 7 bits cannot overflow
those, so every processor gets the same sums.
"""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from eosin_tf.inference.onnx_runner import open_session
from eosin_tf.inference.runner import Arrays
from eosin_tf.network.startup import load_onnx_runtime

_OPERATIONS = ["Conv", "Relu", "MaxPool", "Add", "Mul", "Concat", "Reshape", "Transpose", "Slice"]
_WEIGHT_STEPS = 64  # From 0 to a filter's largest weight, as ONNX Runtime has it for 7 bits.
_WINDOWS = 4096  # Taken from each batch, for the moments of a convolution's input.
_DAMPING = 0.01


def to_int8(model: onnx.ModelProto, typical: Sequence[Arrays]) -> onnx.ModelProto:
    """`typical` inputs set the range of each value, and decide how the weights are rounded."""
    load_onnx_runtime()
    from onnxruntime import quantization

    # The quantiser does not know that a slice, like a reshape, can pass integers on.
    handlers = quantization.registry.QLinearOpsRegistry
    handlers.setdefault("Slice", handlers["Reshape"])
    remaining = iter(typical)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return next(remaining, None)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "int8.onnx"
        quantization.quantize_static(
            _with_rounded_kernels(model, typical),
            path,
            Reader(),
            quantization.QuantFormat.QOperator,
            _OPERATIONS,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(path)


def round_filters(filters: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Round one weight after the other, and let the later ones make up for each error.

    This is GPTQ (Frantar et al. 2022). Weights that are each rounded on their own move the maps
    five times as far.

    Args:
        filters: `[filter, weight]`.
        moments: `[weight, weight]`: sums of products of the inputs that the weights meet.
    """
    damping = _DAMPING * (moments.diagonal().mean() or 1)
    inverse = np.linalg.inv(moments + damping * np.eye(len(moments)))
    spreading = np.linalg.cholesky(inverse, upper=True)
    largest = np.abs(filters).max(1)
    step = np.where(largest > 0, largest / _WEIGHT_STEPS, 1)
    wanted, rounded = filters.astype(np.float64), np.empty_like(filters)
    for number, shares in enumerate(spreading):
        nearest = np.clip(np.round(wanted[:, number] / step) * step, -largest, largest)
        # The largest weight stays, since the quantiser takes its step from it.
        given = filters[:, number]
        rounded[:, number] = np.where(np.abs(given) == largest, given, nearest)
        error = wanted[:, number] - rounded[:, number]
        wanted[:, number:] -= np.outer(error, shares[number:] / shares[number])
    return rounded


def _with_rounded_kernels(model: onnx.ModelProto, typical: Sequence[Arrays]) -> onnx.ModelProto:
    changed = onnx.load_from_string(model.SerializeToString())
    constants = {constant.name: constant for constant in changed.graph.initializer}
    convolutions = [node for node in changed.graph.node if node.op_type == "Conv"]
    kernels = [constants[node.input[1]] for node in convolutions]
    sources = [node.input[0] for node in convolutions]
    moments = _input_moments(model, sources, [kernel.dims[-1] for kernel in kernels], typical)
    for kernel, sums in zip(kernels, moments, strict=True):
        weights = numpy_helper.to_array(kernel)
        rounded = round_filters(weights.reshape(len(weights), -1), sums)
        kernel.CopyFrom(numpy_helper.from_array(rounded.reshape(weights.shape), kernel.name))
    return changed


def _input_moments(
    model: onnx.ModelProto, sources: list[str], sides: list[int], typical: Sequence[Arrays]
) -> list[np.ndarray]:
    """For each named value, the sums of products within its windows of that side."""
    probe = onnx.load_from_string(model.SerializeToString())
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(sources))
    session = open_session(probe.SerializeToString())
    sums = [np.zeros(())] * len(sources)
    for inputs in typical:
        moments = map(_window_moments, session.run(sources, inputs), sides)
        sums = [total + more for total, more in zip(sums, moments, strict=True)]
    return sums


def _window_moments(values: np.ndarray, side: int) -> np.ndarray:
    """From `[batch, channel, rows, columns]`, in the order of a filter's weights."""
    windows = sliding_window_view(values, (side, side), (2, 3)).transpose(0, 2, 3, 1, 4, 5)
    positions = windows.shape[:3]
    count = min(_WINDOWS, math.prod(positions))
    chosen = np.random.default_rng(0).integers(positions, size=(count, 3))
    inputs = windows[*chosen.T].reshape(count, -1).astype(np.float64)
    return np.asarray(inputs.T @ inputs)
