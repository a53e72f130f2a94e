"""Rebuild a shipped model from the data, and put it and its SavedModel in place.

    python -m tools.rebuild default DATA WORK
    python -m tools.rebuild paper DATA WORK

Repeating a command resumes it. `python -m tools.figures` then renews the figures and the card.
"""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import fire
import numpy as np

import eosin_tf
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.datasets import load_patches
from eosin_tf.model.loading import SHIPPED, load_model
from eosin_tf.network.presets import MODEL_MPP, PRESETS
from eosin_tf.network.startup import load_tensorflow
from eosin_tf.storage import writable_folder
from tools import training_data as folders
from tools.training_data import Entry, as_entry, examples_in, write_folder
from tools.whole_cells import whole_cells

ROOT = Path(__file__).parent.parent
SAVED_MODELS = {"default": ROOT / "saved_models/eosin", "paper": ROOT / "saved_models/paper"}
LICENCE = "CC-BY-NC-SA-4.0"
_PROPOSER_STEPS = 800
# Lizard stands in the data twice, with its own labels and with the teacher's.
_LIZARD_WEIGHT, _GRADED_LIZARD_WEIGHT, _SLIDE_WEIGHT = "0.6", "0.35", "0.7"


def lizard_whole_cells(data: Path, work: Path) -> Path:
    if not (work / "lizard_whole_cells/metadata.csv").exists():
        whole_cells(str(data / "lizard/train"), str(work / "lizard_whole_cells"))
    return work / "lizard_whole_cells"


def default_data(data: Path, work: Path) -> list[Path]:
    """The given labels with fixed splits, the teacher's grades, and the kinds of tissue."""

    def with_splits(name: str, origin: Path, **columns: str) -> Path:
        return write_folder(
            work / name, lambda: (as_entry(e, **columns) for e in examples_in(origin))
        )

    cells = with_splits("cells", data / "cells/train", source="atlas")
    lizard = with_splits("lizard", lizard_whole_cells(data, work), training_weight=_LIZARD_WEIGHT)
    negatives = with_splits("negatives", data / "negatives")
    healthy = write_folder(work / "healthy", partial(folders.healthy_tiles, data))
    graded = write_folder(work / "graded", partial(_graded, data, work, cells, lizard, negatives))
    tissue = with_splits("tissue", data / "tissue/train", source="atlas tissue")
    more_tissue = write_folder(work / "more_tissue", partial(folders.more_tissue, data))
    return [cells, lizard, negatives, healthy, graded, tissue, more_tissue]


def _graded(data: Path, work: Path, cells: Path, lizard: Path, negatives: Path) -> Iterator[Entry]:
    """A briefly trained UNet proposes, and the teacher grades. Neither sees validation labels."""
    load_tensorflow()
    from eosin_tf.training.second_look_task import SecondLookTask
    from eosin_tf.training.split import Split
    from eosin_tf.training.store import store_patches
    from tools import teacher

    run = eosin_tf.train(cells, lizard, negatives, out=work / "proposer", steps=_PROPOSER_STEPS)
    networks, design = load_networks(load_model(run)), PRESETS["default"].second_look
    assert design is not None
    examples = [
        e for e in examples_in(cells) + examples_in(negatives) if not folders.is_validation(e)
    ]
    patches = store_patches(examples, load_patches, MODEL_MPP, writable_folder(work / "teacher"))
    design = replace(design, recipe=replace(design.recipe, batch=teacher.BATCH))
    task = SecondLookTask(design, Split(patches, [], "group"), networks.segmenter)
    judge = partial(teacher.grade, teacher.train_teacher(task, work / "teacher/teacher.weights.h5"))

    def graded(pixels: np.ndarray) -> list[dict[str, object]]:
        return folders.graded_points(pixels, networks, judge)

    for example in examples_in(lizard):
        if not folders.is_validation(example):
            row = example.metadata | {"source": "Lizard, model-graded", "label_origin": "teacher"}
            row["training_weight"] = _GRADED_LIZARD_WEIGHT
            yield Entry(example.name, example.image, graded(folders.pixels_of(example)), row)
    row = {"mpp": str(MODEL_MPP), "split": "train", "training_weight": _SLIDE_WEIGHT}
    for name, pixels in folders.slide_tiles(
        data / "slides/eoe-biopsy.svs", folders.LEFT_SECTION_ENDS
    ):
        yield Entry(
            name, pixels, graded(pixels), row | {"group": "eoe", "source": "EoE, model-graded"}
        )


def rebuild(preset: str, data: str, work: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    source, scratch = Path(data), Path(work)
    if preset == "default":
        labelled = default_data(source, scratch)
    else:
        labelled = [lizard_whole_cells(source, scratch), source / "negatives"]
    run = eosin_tf.train(*labelled, out=scratch / preset, preset=preset, licence=LICENCE)
    about = (SHIPPED / preset / "about.json").read_bytes()
    shutil.rmtree(SHIPPED / preset)
    shutil.copytree(run / "model", SHIPPED / preset)
    (SHIPPED / preset / "about.json").write_bytes(about)
    eosin_tf.export(preset, out=SAVED_MODELS[preset])


if __name__ == "__main__":
    fire.Fire(rebuild)
