"""A run folder: its record, its training and the model that it ends with."""

import platform
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import printable
from eosin_tf.labels.datasets import Example
from eosin_tf.model.description import SeenImage
from eosin_tf.model.loading import Model, load_model
from eosin_tf.network.architecture import Architecture
from eosin_tf.network.presets import Design, Preset
from eosin_tf.network.recipe import Recipe
from eosin_tf.network.startup import load_tensorflow_for_training
from eosin_tf.storage import file_hash, from_json, read_versioned, write_json
from eosin_tf.training.data import TrainingData, prepare_data
from eosin_tf.training.plan import Plan
from eosin_tf.version import __version__

RUN_FORMAT = 2
RUN_FILE = "run.json"
_LIBRARIES = ("tensorflow", "keras", "tensorflow-probability", "numpy")


@dataclass(frozen=True)
class RunImage:
    """Where it lay and what it was used for do not make a run another one."""

    name: str
    group: str
    source: str
    split: str
    mpp: float
    label: str | int | None
    complete: bool
    hash: str
    labels_hash: str
    role: str = field(default="", compare=False)
    image: str = field(default="", compare=False)
    labels: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class Run:
    """`run.json`. `architecture` and `recipe` are the UNet's."""

    format_version: int = RUN_FORMAT
    preset: str
    architecture: Architecture
    recipe: Recipe
    second_look: Design | None = None
    tissue: Design | None = None
    init: str | None
    minutes: float | None
    versions: dict[str, str] = field(compare=False)
    data: list[RunImage]


def run_training(examples: Sequence[Example], plan: Plan, folder: Path) -> Model:
    """Start the run in `folder`, resume it, or return its model if it has finished."""
    run = _describe(examples, plan)
    if (folder / RUN_FILE).exists():
        run = _continued(run, plan, folder)
        plan = replace(
            plan, preset=Preset(Design(run.architecture, run.recipe), run.second_look, run.tissue)
        )
    elif any(not path.name.startswith(".") for path in folder.iterdir()):
        raise UserError(f"{folder}: holds other files. Choose a new or empty folder as --out.")
    if (folder / "model").exists():
        return load_model(folder)
    try:
        with FileLock(folder / ".lock", blocking=False):
            try:
                _train(run, prepare_data(examples, plan, folder / ".patches"), plan, folder)
            finally:
                shutil.rmtree(folder / ".patches", ignore_errors=True)
    except Timeout:
        raise UserError(f"{folder}: another training is running there. Wait for it.") from None
    return load_model(folder)


def _describe(examples: Sequence[Example], plan: Plan) -> Run:
    versions = {name: version(name) for name in _LIBRARIES}
    images = [
        RunImage(
            name=example.name,
            group=example.group,
            source=example.metadata.get("source", ""),
            split=example.metadata.get("split", ""),
            mpp=example.mpp,
            label=example.reading.label,
            complete=example.complete,
            hash=example.image_hash,
            labels_hash=" ".join(map(file_hash, example.label_files)),
            image=printable(example.image.resolve()),
            labels=printable(example.labels.resolve()),
        )
        for example in examples
    ]
    return Run(
        preset=plan.preset_name,
        architecture=plan.preset.segmenter.architecture,
        recipe=plan.preset.segmenter.recipe,
        second_look=plan.preset.second_look,
        tissue=plan.preset.tissue,
        init=plan.initial.hash if plan.initial else None,
        minutes=plan.minutes,
        versions=versions | {"eosin_tf": __version__, "python": platform.python_version()},
        data=images,
    )


def _continued(asked: Run, plan: Plan, folder: Path) -> Run:
    """The stored run, if it is what was asked for.

    Presets change between releases, so a run from another one goes on with its own.
    """
    with reading(folder / RUN_FILE, "a run", "Restore it, or choose another --out."):
        stored = from_json(Run, read_versioned(folder / RUN_FILE, RUN_FORMAT))
    if stored.versions["eosin_tf"] != __version__:
        recipe = replace(stored.recipe, **plan.changes)
        asked = replace(
            stored, preset=asked.preset, recipe=recipe, minutes=asked.minutes, data=asked.data
        )
    if asked != stored:
        raise UserError(f"{folder}: holds a run with other data or settings. Choose another --out.")
    return stored


def _train(run: Run, data: TrainingData, plan: Plan, folder: Path) -> None:
    held_out = data.held_out_hashes
    images = [replace(i, role="validation" if i.hash in held_out else "training") for i in run.data]
    write_json(folder / RUN_FILE, replace(run, format_version=RUN_FORMAT, data=images))

    load_tensorflow_for_training()
    from eosin_tf.training.fitting import fit_new_model
    from eosin_tf.training.loop import CHECKPOINT
    from eosin_tf.training.outcome import save_model
    from eosin_tf.training.tuning import fine_tune

    outcome = fine_tune(data, plan, folder) if plan.initial else fit_new_model(data, plan, folder)
    seen = [SeenImage(i.name, i.group, i.source, i.hash, i.role) for i in images]
    if plan.initial:
        seen += [replace(image, role="inherited") for image in plan.initial.data]
    save_model(outcome, plan, list(dict.fromkeys(seen)), folder / "model")
    for checkpoint in folder.rglob(CHECKPOINT):
        checkpoint.unlink()
