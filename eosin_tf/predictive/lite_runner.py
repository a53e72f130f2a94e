"""A `Runner` on LiteRT, TensorFlow's small runtime, which starts at once."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from queue import Empty, SimpleQueue

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from eosin_tf.network.architecture import Architecture
from eosin_tf.network.startup import quietly
from eosin_tf.predictive.runner import Arrays

_announcement_due = threading.Lock()  # LiteRT prints a notice for the first model of a process.


def converted_steps(architecture: Architecture) -> tuple[str, ...]:
    """None for a UNet whose every draw is a whole pass: starting TensorFlow is its least cost."""
    if architecture.samples_by_site:
        return ("prepare", "trunk", "sample_sites")
    return () if "foreground" in architecture.outputs else ("prepare", "trunk", "draw")


class _Session:
    """One step's interpreter. It runs on one core, for one caller at a time."""

    def __init__(self, content: bytes) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        signature = self._interpreter.get_signature_runner()
        self.inputs = signature.get_input_details()
        self.outputs = signature.get_output_details()
        self._shapes: dict[str, tuple[int, ...]] = {}

    def run(self, inputs: Arrays) -> Arrays:
        interpreter = self._interpreter
        shapes = {name: values.shape for name, values in inputs.items()}
        if shapes != self._shapes:
            for name, shape in shapes.items():
                interpreter.resize_tensor_input(self.inputs[name]["index"], shape, strict=True)
            interpreter.allocate_tensors()
            self._shapes = shapes
        for name, values in inputs.items():
            interpreter.tensor(self.inputs[name]["index"])()[...] = values
        interpreter.invoke()
        return {name: interpreter.get_tensor(one["index"]) for name, one in self.outputs.items()}

    def warm_up(self) -> None:
        self._interpreter.allocate_tensors()


class LiteRunner:
    """`files` has the content of each converted step."""

    def __init__(self, architecture: Architecture, files: Mapping[str, bytes]) -> None:
        self.architecture = architecture
        self._files = files
        self._idle: dict[str, SimpleQueue[_Session]] = {step: SimpleQueue() for step in files}
        sampling_step = converted_steps(architecture)[-1]
        first = _Session(files[sampling_step])
        is_first_model = _announcement_due.acquire(blocking=False)
        silence: AbstractContextManager[None] = quietly() if is_first_model else nullcontext()
        with silence:
            first.warm_up()
        self.mask_width = int(first.inputs["kept"]["shape"][-1])
        self._idle[sampling_step].put(first)
        trunk = _Session(files["trunk"])
        self._trunk_outputs = trunk.outputs
        self._idle["trunk"].put(trunk)

    def run(self, step: str, **inputs: np.ndarray) -> Arrays:
        try:
            session = self._idle[step].get_nowait()
        except Empty:
            session = _Session(self._files[step])
        if step == "sample_sites":
            inputs["features"] = self._as_float("features", inputs["features"])
        outputs = session.run(inputs)
        self._idle[step].put(session)
        if "doubt" in outputs:
            outputs["doubt"] = self._as_float("doubt", outputs["doubt"])
        return outputs

    def _as_float(self, name: str, values: np.ndarray) -> np.ndarray:
        """One of the trunk's outputs. A UNet's leave it in int8, since few features are needed."""
        scale, zero = self._trunk_outputs[name]["quantization"]
        return np.asarray((values - np.float32(zero)) * np.float32(scale or 1))

    def free_memory(self) -> None:
        self._idle = {step: SimpleQueue() for step in self._files}
