"""A `Runner` on ONNX Runtime, which starts at once."""

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from eosin_tf.inference.runner import Arrays
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.startup import load_onnx_runtime

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_ERRORS_ONLY = 3


def converted_steps(architecture: Architecture) -> tuple[str, ...]:
    """None for a UNet whose every draw is a whole pass: starting TensorFlow is its least cost."""
    if architecture.samples_by_position:
        return ("prepare", "find_doubt", "sample_sites")
    return () if "foreground" in architecture.outputs else ("prepare", "trunk", "draw")


class OnnxRunner:
    """`files` has the content of each converted step. A run uses only its caller's thread."""

    def __init__(self, architecture: Architecture, files: Mapping[str, bytes]) -> None:
        self.architecture = architecture
        self._files = files
        self._sessions: dict[str, InferenceSession] = {}
        self._opening = threading.Lock()
        sampling = self._session(converted_steps(architecture)[-1])
        shapes = {one.name: one.shape for one in sampling.get_inputs()}
        self.mask_width: int = shapes["kept"][-1]

    def run(self, step: str, **inputs: np.ndarray) -> Arrays:
        session = self._session(step)
        names = [one.name for one in session.get_outputs()]
        return dict(zip(names, session.run(names, inputs), strict=True))

    def free_memory(self) -> None:
        with self._opening:
            self._sessions.clear()

    def _session(self, step: str) -> "InferenceSession":
        with self._opening:
            if step not in self._sessions:
                self._sessions[step] = open_session(self._files[step])
            return self._sessions[step]


def open_session(content: bytes) -> "InferenceSession":
    runtime = load_onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It plans anew for each shape, and tiles have many.
    options.log_severity_level = _ERRORS_ONLY
    return runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
