"""A run folder: its record, its training and the model that it ends with."""

import csv
import platform
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from eosin_tf import __version__
from eosin_tf.counting.calibration import Calibration
from eosin_tf.detection.appearance import Familiarity
from eosin_tf.errors import UserError, check_range
from eosin_tf.labels.datasets import Example
from eosin_tf.model import Model, load_model
from eosin_tf.network.presets import MODEL_MPP, Architecture, preset_architecture
from eosin_tf.network.recipe import Recipe, recipe_for
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.storage import Json, PathLike, file_hash, json_hash, read_versioned, write_json
from eosin_tf.training.split import Split, split_patches
from eosin_tf.training.store import store_patches

RUN_FORMAT = 1
_LIBRARIES = ("tensorflow", "keras", "tensorflow-probability", "numpy")


@dataclass(frozen=True)
class Plan:
    """What to train, apart from the data."""

    preset: str
    architecture: Architecture
    recipe: Recipe
    initial: Model | None
    minutes: float | None
    licence: str

    @property
    def mpp(self) -> float:
        return self.initial.mpp if self.initial else MODEL_MPP

    @classmethod
    def of(
        cls,
        preset: str | None,
        width: int | None,
        init: PathLike | None,
        minutes: float | None,
        licence: str | None,
        **recipe_changes: object,
    ) -> "Plan":
        if minutes is not None:
            check_range("minutes", minutes, 0.001, 100_000)
        initial = None if init is None else load_model(init)
        if initial and (preset not in (None, initial.preset) or width is not None):
            raise UserError(f"--init {init} fixes the network. Leave out --preset and --width.")
        preset = initial.preset if initial else preset or "default"
        architecture = initial.architecture if initial else preset_architecture(preset, width)
        if initial and initial.licence != "unspecified":
            licence = initial.licence  # Share-alike terms follow the weights.
        recipe = recipe_for(preset, initial is not None, **recipe_changes)
        return cls(preset, architecture, recipe, initial, minutes, licence or "unspecified")


def run_training(examples: Sequence[Example], plan: Plan, folder: Path) -> Model:
    """Start the run in `folder`, resume it, or return its model if it has finished."""
    settings = {
        "preset": plan.preset,
        "architecture": asdict(plan.architecture),
        "recipe": asdict(plan.recipe),
        "init": plan.initial and plan.initial.hash,
        "minutes": plan.minutes,
    }
    data = [_describe(example) for example in examples]
    fingerprint = json_hash([settings, data])
    record_file = folder / "run.json"
    if record_file.exists():
        if read_versioned(record_file, RUN_FORMAT)["fingerprint"] != fingerprint:
            raise UserError(
                f"{folder}: holds a run with other data or settings. Choose another --out."
            )
    elif any(not path.name.startswith(".") for path in folder.iterdir()):
        raise UserError(f"{folder}: holds other files. Choose a new or empty folder as --out.")
    if (folder / "model").exists():
        return load_model(folder)
    record: Json = {"format_version": RUN_FORMAT, "fingerprint": fingerprint, **settings}
    record["versions"] = {name: version(name) for name in _LIBRARIES}
    record["versions"] |= {"eosin_tf": __version__, "python": platform.python_version()}
    cache = folder / ".patches"
    try:
        with FileLock(folder / ".lock", blocking=False):
            try:
                cache.mkdir(exist_ok=True)
                patches = store_patches(examples, plan.mpp, cache)
                split = split_patches(patches, plan.recipe.validation, plan.recipe.seed)
                held_out = {patch.example.image_hash for patch in split.validation}
                for entry in data:
                    entry["role"] = "validation" if entry["hash"] in held_out else "training"
                files = [
                    entry
                    | {
                        "image": str(example.image.resolve()),
                        "labels": str(example.labels.resolve()),
                    }
                    for entry, example in zip(data, examples, strict=True)
                ]
                write_json(record_file, record | {"data": files})
                return _fit(split, plan, folder, record, data)
            finally:
                shutil.rmtree(cache, ignore_errors=True)
    except Timeout:
        raise UserError(f"{folder}: another training is running there. Wait for it.") from None


def _describe(example: Example) -> Json:
    return {
        "name": example.name,
        "group": example.group,
        "source": example.metadata.get("source", ""),
        "split": example.metadata.get("split", ""),
        "mpp": example.mpp,
        "label": example.reading.label,
        "complete": example.complete,
        "hash": example.image_hash,
        "labels_hash": file_hash(example.labels),
    }


def _fit(split: Split, plan: Plan, folder: Path, record: Json, data: list[Json]) -> Model:
    load_tensorflow()
    from eosin_tf.training.calibrate import calibrate
    from eosin_tf.training.curves import plot_curves
    from eosin_tf.training.learner import Learner
    from eosin_tf.training.loop import CHECKPOINT, Loop
    from eosin_tf.training.validation import compare_patches, held_out_scores

    initial, architecture = plan.initial, plan.architecture
    pixels = float(sum(np.prod(patch.bounds.size) for patch in split.training))
    learner = Learner(architecture, plan.recipe, pixels, initial and initial.network)
    progress = Loop(learner, architecture, split, plan.recipe, plan.minutes, folder).run()
    with (folder / "history.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(progress.history[0]))
        table.writeheader()
        table.writerows(progress.history)
    plot_curves(progress.history, folder / "curves.png")
    prior = initial.calibration if initial else Calibration()
    threshold, calibration, figures = calibrate(
        architecture, learner.average, split.validation, prior
    )
    record = record | {
        "steps_run": progress.step,
        "minutes_run": round(progress.seconds / 60, 2),
        "devices": learner.strategy.num_replicas_in_sync,
        "split_by": split.kind,
        "optimistic": split.kind != "group",
        "training_cells": sum(len(patch.cells) for patch in split.training),
        "validation": figures,
    }
    if initial:
        before = compare_patches(split.validation, initial.sampler)
        record["validation_before"] = held_out_scores(before, initial.calibration)
        seen = {entry["hash"] for entry in initial.data}
        record["optimistic"] |= any(patch.example.image_hash in seen for patch in split.validation)
        data = data + [entry | {"role": "inherited"} for entry in initial.data]
    familiar = Familiarity.fit(np.vstack([patch.appearance for patch in split.training]))
    Model(
        folder / "model",
        plan.preset,
        architecture,
        plan.mpp,
        threshold,
        calibration,
        [*(initial.familiar if initial else []), *filter(None, [familiar])],
        plan.licence,
        data,
        record,
    ).save(learner.average)
    (folder / CHECKPOINT).unlink()
    return load_model(folder)
