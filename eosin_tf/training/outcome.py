"""What a training ends with, and its storage as a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import keras
import numpy as np

from eosin_tf.detection.appearance import describe
from eosin_tf.detection.familiarity import fit_familiarity
from eosin_tf.images.synthetic import synthetic_tissue
from eosin_tf.inference.conversion import convert
from eosin_tf.inference.networks import Networks, converted_form
from eosin_tf.inference.tensorflow_runner import TensorFlowRunner
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import (
    DESCRIPTION,
    SECOND_LOOK,
    SEGMENTER,
    TISSUE,
    Description,
    Familiarity,
    Part,
    SeenImage,
    converted_name,
    memory_file,
    weights_file,
)
from eosin_tf.model.loading import Model
from eosin_tf.model.run_record import RunRecord
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.builder import build_network
from eosin_tf.storage import file_hash, staged, write_json
from eosin_tf.training.heads import Samples
from eosin_tf.training.plan import Plan
from eosin_tf.training.store import StoredPatch
from eosin_tf.training.task import Task

_TYPICAL_BATCHES = 12


@dataclass(frozen=True)
class Fitted:
    """One network.

    Attributes:
        memory: For a classifier; see `heads`.
        typical: Batches of input, which set the ranges of its int8 form.
        converted: The steps of that form that it has already, since their layers are unchanged.
    """

    architecture: Architecture
    network: keras.Model
    memory: Samples | None = None
    typical: list[np.ndarray] = field(default_factory=list)
    converted: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def stored(cls, model: Model, name: str) -> "Fitted":
        """One of a saved model's networks."""
        architecture, network = model.parts[name].architecture, model.keras_network(name)
        memory = None if name == SEGMENTER else Samples.load(memory_file(model.folder, name))
        return cls(architecture, network, memory, converted=converted_form(model, name))

    def copy_of_network(self) -> keras.Model:
        network = build_network(self.architecture)
        network.set_weights(self.network.get_weights())
        return network

    @cached_property
    def runner(self) -> TensorFlowRunner:
        """With the weights as they are at its first use."""
        return TensorFlowRunner(self.architecture, self.network)


@dataclass(frozen=True)
class CellFinder:
    """The networks that find cells, with what turns their scores into a mask and counts."""

    segmenter: Fitted
    second_look: Fitted | None
    threshold: float
    calibration: Calibration

    def networks(self) -> Networks:
        return Networks(
            self.segmenter.runner, self.second_look.runner if self.second_look else None
        )


@dataclass(frozen=True)
class Outcome:
    cells: CellFinder
    tissue: Fitted | None
    familiar: list[Familiarity]
    record: RunRecord


def typical_input(task: Task, architecture: Architecture) -> list[np.ndarray]:
    dtype = np.float32 if architecture.takes_whitened_crops else np.uint8
    batches = [task.batch(step)["image"].astype(dtype) for step in range(_TYPICAL_BATCHES)]
    if architecture.is_second_look:
        return batches
    side = batches[0].shape[1] // architecture.stride * architecture.stride
    if not side:
        return []
    batches = [batch[:, :side, :side] for batch in batches]
    return [*batches, _plain_cells()] if architecture.samples_by_position else batches


def _plain_cells() -> np.ndarray:
    """A few batches lack the plainest cells, whose values int8 would then clip."""
    return np.stack([synthetic_tissue(96, 4, seed)[0] for seed in range(1000, 1012)])


def familiarity(patches: Sequence[StoredPatch]) -> list[Familiarity]:
    fitted = fit_familiarity([describe(patch.image) for patch in patches])
    return [fitted] if fitted else []


def save_model(outcome: Outcome, plan: Plan, data: list[SeenImage], folder: Path) -> None:
    """Write the new folder whole."""
    cells = outcome.cells
    networks = {SEGMENTER: cells.segmenter, SECOND_LOOK: cells.second_look, TISSUE: outcome.tissue}
    with staged(folder) as draft:
        draft.mkdir()
        parts = {
            name: _save_network(fitted, name, draft) for name, fitted in networks.items() if fitted
        }
        description = Description(
            preset=plan.preset_name,
            architecture=parts[SEGMENTER].architecture,
            weights_hash=parts[SEGMENTER].weights_hash,
            second_look=parts.get(SECOND_LOOK),
            tissue=parts.get(TISSUE),
            mpp=plan.mpp,
            threshold=cells.threshold,
            calibration=cells.calibration,
            familiar=outcome.familiar,
            licence=plan.licence,
            converted={path.name: file_hash(path) for path in sorted(draft.glob("*.onnx"))},
            run=outcome.record,
            data=data,
        )
        write_json(draft / DESCRIPTION, description, indent=1)


def _save_network(fitted: Fitted, name: str, folder: Path) -> Part:
    fitted.network.save_weights(weights_file(folder, name))
    if fitted.memory:
        fitted.memory.save(memory_file(folder, name))
    converted = convert(fitted.architecture, fitted.network, fitted.typical, fitted.converted)
    for step, content in converted.items():
        (folder / converted_name(name, step)).write_bytes(content)
    return Part(fitted.architecture, file_hash(weights_file(folder, name)))
