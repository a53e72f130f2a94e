"""A model's networks, made ready to run."""

from collections.abc import Mapping
from dataclasses import dataclass

from eosin_tf.inference.onnx_runner import OnnxRunner, converted_steps
from eosin_tf.inference.runner import Runner
from eosin_tf.model.description import SECOND_LOOK, SEGMENTER, TISSUE, converted_name
from eosin_tf.model.loading import Model
from eosin_tf.threads import release_thread_memory

RUNTIMES = ("onnx", "tensorflow")


@dataclass(frozen=True)
class Networks:
    """A model's networks, ready to run. `network.presets.Preset` says what each is for."""

    segmenter: Runner
    second_look: Runner | None = None
    tissue: Runner | None = None

    @classmethod
    def named(cls, runners: Mapping[str, Runner]) -> "Networks":
        """From the names that a model gives its parts."""
        return cls(runners[SEGMENTER], runners.get(SECOND_LOOK), runners.get(TISSUE))

    def free_memory(self) -> None:
        for runner in filter(None, (self.segmenter, self.second_look, self.tissue)):
            runner.free_memory()
        release_thread_memory()


def load_networks(model: Model, runtime: str = "onnx") -> Networks:
    """Load them once, and keep them with the model.

    Args:
        model: The stored model.
        runtime: One of `RUNTIMES`. A network without a converted form runs on TensorFlow anyway.
    """
    if runtime not in model.loaded:
        runners = {name: _runner(model, name, runtime) for name in model.parts}
        model.loaded[runtime] = Networks.named(runners)
    return model.loaded[runtime]


def converted_form(model: Model, name: str) -> dict[str, bytes]:
    """The ONNX file of each of a network's steps; none unless it has them all."""
    steps = converted_steps(model.parts[name].architecture)
    files = {step: converted_name(name, step) for step in steps}
    if not set(files.values()) <= set(model.converted):
        return {}
    return {step: (model.folder / file).read_bytes() for step, file in files.items()}


def _runner(model: Model, name: str, runtime: str) -> Runner:
    architecture = model.parts[name].architecture
    converted = converted_form(model, name) if runtime == "onnx" else {}
    if converted:
        return OnnxRunner(architecture, converted)
    network = model.keras_network(name)
    from eosin_tf.inference.tensorflow_runner import TensorFlowRunner

    return TensorFlowRunner(architecture, network)
