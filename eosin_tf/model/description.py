"""`model.json` as a typed value, and the names of the files beside it."""

from dataclasses import dataclass, field
from pathlib import Path

from eosin_tf.model.calibration import Calibration
from eosin_tf.model.run_record import RunRecord
from eosin_tf.network.architecture import Architecture

MODEL_FORMAT = 3
DESCRIPTION = "model.json"
# How each network's files are named.
SEGMENTER, SECOND_LOOK, TISSUE = "model", "second_look", "tissue"


@dataclass(frozen=True)
class Familiarity:
    """The statistics of a model's training images, for `detection.familiarity`.

    Attributes:
        looks: Those of the images, without near twins. Formats 1 and 2 lack them.
    """

    mean: list[float]
    covariance: list[list[float]]
    max_distance: float
    min_log_sharpness: float
    looks: list[list[float]] = field(default_factory=list)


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


def weights_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.weights.h5"


def memory_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.memory.npz"


def converted_name(name: str, step: str) -> str:
    return f"{name}.{step}.onnx"
