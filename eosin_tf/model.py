"""A model: `model.json` and the weights of its networks in one folder. None of it holds code."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from eosin_tf.counting.calibration import Calibration
from eosin_tf.detection.appearance import Familiarity
from eosin_tf.detection.scan import Networks
from eosin_tf.errors import UserError, reading
from eosin_tf.limits import MAX_LEVELS, MAX_WIDTH
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.predictive.onnx_runner import OnnxRunner, converted_steps
from eosin_tf.predictive.runner import Runner
from eosin_tf.run_record import RunRecord
from eosin_tf.storage import PathLike, file_hash, from_json, json_hash, read_versioned

if TYPE_CHECKING:
    import keras

MODEL_FORMAT = 2
SHIPPED = Path(__file__).parent / "models"
RUNTIMES = ("onnx", "tensorflow")
DESCRIPTION = "model.json"
# How each network's files are named.
SEGMENTER, SECOND_LOOK, TISSUE = "model", "second_look", "tissue"
# All that bears on a result. The hash takes these as they are stored, so new code changes none.
_HASHED = ("architecture", "mpp", "threshold", "calibration", "familiar", "weights_hash")
_HASHED_IF_STORED = (SECOND_LOOK, TISSUE)
_RESTORE = "Restore the model from a copy, or train it again."


@dataclass(frozen=True)
class Part:
    """One of a model's networks."""

    architecture: Architecture
    weights_hash: str


@dataclass(frozen=True)
class SeenImage:
    """An image that a model has seen. `role` is `training`, `validation` or `inherited`."""

    name: str
    group: str
    source: str
    hash: str
    role: str


@dataclass(frozen=True, kw_only=True)
class Description:
    """`model.json`.

    Attributes:
        architecture: Of the segmenter, as is `weights_hash`.
        threshold: The mean probability from which a pixel is in the served mask.
        familiar: Statistics of the training images, one entry for each training.
        converted: The hash of each file of the converted form, by its name.
        run: The record of its training.
    """

    format_version: int = MODEL_FORMAT
    preset: str
    architecture: Architecture
    weights_hash: str
    second_look: Part | None = None
    tissue: Part | None = None
    mpp: float
    threshold: float
    calibration: Calibration
    familiar: list[Familiarity]
    licence: str
    converted: dict[str, str] = field(default_factory=dict)
    run: RunRecord
    data: list[SeenImage]

    @property
    def parts(self) -> dict[str, Part]:
        segmenter = Part(self.architecture, self.weights_hash)
        parts = {SEGMENTER: segmenter, SECOND_LOOK: self.second_look, TISSUE: self.tissue}
        return {name: part for name, part in parts.items() if part}


@dataclass(frozen=True, kw_only=True)
class Model(Description):
    """A stored model. Its networks load on first use."""

    folder: Path
    hash: str
    _loaded: dict[str, Networks] = field(default_factory=dict, repr=False, compare=False)

    def keras_network(self, name: str = SEGMENTER) -> "keras.Model":
        """A new copy of one network, as a Keras model."""
        load_tensorflow()
        from eosin_tf.network.builder import build_network

        path = weights_file(self.folder, name)
        with reading(path, "Keras weights", _RESTORE):
            network = build_network(self.parts[name].architecture)
            network.load_weights(path)
        return network

    def networks(self, runtime: str = "onnx") -> Networks:
        """Ready to run. A network that has no converted form runs on TensorFlow in any case."""
        if runtime not in self._loaded:
            runners = {name: self._runner(name, runtime) for name in self.parts}
            self._loaded[runtime] = Networks(
                runners[SEGMENTER], runners.get(SECOND_LOOK), runners.get(TISSUE)
            )
        return self._loaded[runtime]

    def converted_form(self, name: str) -> dict[str, bytes]:
        """The ONNX file of each of a network's steps; none unless it has them all."""
        steps = converted_steps(self.parts[name].architecture)
        files = {step: converted_name(name, step) for step in steps}
        if not set(files.values()) <= set(self.converted):
            return {}
        return {step: (self.folder / file).read_bytes() for step, file in files.items()}

    def _runner(self, name: str, runtime: str) -> Runner:
        architecture = self.parts[name].architecture
        if runtime == "onnx" and (converted := self.converted_form(name)):
            return OnnxRunner(architecture, converted)
        network = self.keras_network(name)
        from eosin_tf.predictive.tensorflow_runner import TensorFlowRunner

        return TensorFlowRunner(architecture, network)


def weights_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.weights.h5"


def memory_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.memory.npz"


def converted_name(name: str, step: str) -> str:
    return f"{name}.{step}.onnx"


def load_model(name: PathLike) -> Model:
    """Open `default`, `paper`, a model folder or a run, and check it for damage."""
    path = SHIPPED / name if name in ("default", "paper") else Path(name).expanduser()
    folder = path if (path / DESCRIPTION).exists() else path / "model"
    if not (folder / DESCRIPTION).exists():
        if (path / "run.json").exists():
            raise UserError(f"{path}: this run is unfinished. Repeat its train command to resume.")
        raise UserError(f"{name}: is no model. Give default, paper, a run or a model folder.")
    with reading(folder, "a model", _RESTORE):
        files = [(path.name, path.stat()) for path in sorted(folder.iterdir())]
        stamps = tuple(
            (file, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns) for file, stat in files
        )
        return _load(folder.resolve(), stamps)


@lru_cache(4)
def _load(folder: Path, _stamps: object) -> Model:
    """Cached until a file changes, so that repeated calls reuse the loaded networks."""
    content = read_versioned(folder / DESCRIPTION, MODEL_FORMAT)
    description = from_json(Description, content)
    hashes = {folder / name: stored for name, stored in description.converted.items()}
    for name, part in description.parts.items():
        architecture = part.architecture
        widest = max(*architecture.widths, architecture.head_width)
        if len(architecture.widths) > MAX_LEVELS or widest > MAX_WIDTH:
            raise ValueError("its architecture is too large")
        hashes[weights_file(folder, name)] = part.weights_hash
    for path, stored in hashes.items():
        if file_hash(path) != stored:
            raise UserError(f"{path}: is damaged or belongs to another model. {_RESTORE}")
    hashed = [*_HASHED, *(key for key in _HASHED_IF_STORED if content.get(key))]
    model_hash = json_hash({key: content[key] for key in hashed})
    return Model(**vars(description), folder=folder, hash=model_hash)
