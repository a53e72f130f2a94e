"""Open a model's folder, and check it for damage."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eosin_tf.errors import UserError, reading
from eosin_tf.limits import MAX_LEVELS, MAX_WIDTH
from eosin_tf.model.description import (
    DESCRIPTION,
    MODEL_FORMAT,
    SECOND_LOOK,
    SEGMENTER,
    TISSUE,
    Description,
    weights_file,
)
from eosin_tf.model.migration import migrated
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.storage import PathLike, file_hash, from_json, json_hash, read_versioned

if TYPE_CHECKING:
    import keras

SHIPPED = Path(__file__).parent.parent / "models"
# All that bears on a result. The hash takes these as they are stored, so new code changes none,
# unless a migration changes what the model counts.
_HASHED = ("architecture", "mpp", "threshold", "calibration", "familiar", "weights_hash")
_HASHED_IF_STORED = (SECOND_LOOK, TISSUE)
_RESTORE = "Restore the model from a copy, or train it again."


@dataclass(frozen=True, kw_only=True)
class Model(Description):
    """A stored model. `inference.networks` keeps its networks in `loaded`, by runtime."""

    folder: Path
    hash: str
    loaded: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def base_hash(self) -> str:
        """That of the model before any lab's calibration."""
        return self.calibration.lab.base_hash if self.calibration.lab else self.hash

    def keras_network(self, name: str = SEGMENTER) -> "keras.Model":
        """A new copy of one network, as a Keras model."""
        load_tensorflow()
        from eosin_tf.network.builder import build_network

        path = weights_file(self.folder, name)
        with reading(path, "Keras weights", _RESTORE):
            network = build_network(self.parts[name].architecture)
            network.load_weights(path)
        return network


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
    """Cached until a file changes."""
    content = migrated(read_versioned(folder / DESCRIPTION, MODEL_FORMAT))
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
