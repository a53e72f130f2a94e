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

import eosin_tf
from eosin_tf.labels.datasets import Example, load_patches
from eosin_tf.model.loading import SHIPPED, Model, load_model
from eosin_tf.network.presets import MODEL_MPP
from tools import training_data as folders
from tools.training_data import Entry, as_entry, examples_in, write_folder
from tools.whole_cells import whole_cells

ROOT = Path(__file__).parent.parent
SAVED_MODELS = {"default": ROOT / "saved_models/eosin", "paper": ROOT / "saved_models/paper"}
LICENCE = "CC-BY-NC-SA-4.0"
# The teacher sees neither, so it also shows what happens on a new patient and in a new lab.
LEFT_OUT_PATIENT, LEFT_OUT_SOURCE = "appendicitis", "glas"
_TEACHER_STEPS = 4500
# Lizard stands in the data twice, with its own labels and with the teacher's.
_LIZARD_WEIGHT, _GRADED_LIZARD_WEIGHT, _SLIDE_WEIGHT = "0.6", "0.35", "0.5"
# The teacher's grades would only teach the second look its teacher's mistakes.
_FOR_THE_UNET_ONLY = {"second_look_weight": "0", "split": "train"}


def lizard_whole_cells(data: Path, work: Path) -> Path:
    if not (work / "lizard_whole_cells/metadata.csv").exists():
        whole_cells(str(data / "lizard/train"), str(work / "lizard_whole_cells"))
    return work / "lizard_whole_cells"


def is_left_out(example: Example) -> bool:
    return example.group == LEFT_OUT_PATIENT or example.metadata.get("source") == LEFT_OUT_SOURCE


def labelled_cells(data: Path, work: Path, left_out: bool) -> Path:
    """The given labels of cells with fixed splits: those that the teacher sees, or the others."""

    def entries() -> Iterator[Entry]:
        origins = {
            data / "cells/train": {"source": "atlas"},
            data / "cells/more": {"source": "atlas"},
            lizard_whole_cells(data, work): {"training_weight": _LIZARD_WEIGHT},
            data / "negatives": {},
        }
        for origin, columns in origins.items():
            for example in examples_in(origin):
                if is_left_out(example) == left_out:
                    # Two folders may use one name.
                    name = f"{origin.name}_{example.name}"
                    yield replace(as_entry(example, **columns), name=name)
        if not left_out:
            yield from folders.healthy_tiles(data)

    return write_folder(work / ("left_out" if left_out else "cells"), entries)


def train_teacher(data: Path, work: Path) -> Path:
    """The `default` preset's networks for cells, trained half as long."""
    cells = labelled_cells(data, work, left_out=False)
    return eosin_tf.train(cells, out=work / "teacher", steps=_TEACHER_STEPS)


def default_data(data: Path, work: Path) -> list[Path]:
    """All given labels, the teacher's grades, and the kinds of tissue."""
    teacher = load_model(train_teacher(data, work))
    cells = [labelled_cells(data, work, left_out) for left_out in (False, True)]
    graded = write_folder(work / "graded", partial(_graded, data, teacher))
    tissue = write_folder(work / "tissue", partial(folders.tissue_tiles, data))
    more_tissue = write_folder(work / "more_tissue", partial(folders.more_tissue, data))
    return [*cells, graded, tissue, more_tissue]


def _graded(data: Path, teacher: Model) -> Iterator[Entry]:
    """Tissue that has no graded labels, with the teacher's. None of it validates."""
    for example in examples_in(data / "lizard/train"):
        if not folders.is_validation(example):
            (patch,) = load_patches(example, MODEL_MPP)
            row = example.metadata | {"source": "Lizard, model-graded", "label_origin": "teacher"}
            row |= {"training_weight": _GRADED_LIZARD_WEIGHT} | _FOR_THE_UNET_ONLY
            points = folders.graded_points(patch.image, teacher, patch.marks.cells)
            yield Entry(example.name, example.image, points, row)
    row = {"mpp": str(MODEL_MPP), "training_weight": _SLIDE_WEIGHT} | _FOR_THE_UNET_ONLY
    row |= {"group": "eoe", "source": "EoE, model-graded"}
    slide = data / "slides/eoe-biopsy.svs"
    for name, pixels in folders.slide_tiles(slide, folders.LEFT_SECTION_ENDS):
        yield Entry(name, pixels, folders.graded_points(pixels, teacher), row)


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
