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
from tempfile import TemporaryDirectory

import fire

import eosin_tf
from eosin_tf.labels.datasets import Reading, find_examples
from eosin_tf.model.description import SECOND_LOOK, SEGMENTER, TISSUE
from eosin_tf.model.loading import SHIPPED, load_model
from eosin_tf.network.startup import load_tensorflow_for_training
from eosin_tf.training.data import prepare_data
from eosin_tf.training.plan import make_plan
from tools import training_data as folders
from tools.training_data import Entry, as_entry, examples_in, write_folder
from tools.whole_cells import whole_cells

ROOT = Path(__file__).parent.parent
SAVED_MODELS = {"default": ROOT / "saved_models/eosin", "paper": ROOT / "saved_models/paper"}
LICENCE = "CC-BY-NC-SA-4.0"
# In WORK, beside the run of `train`, which holds its validation patients out.
FINISHED = "finished"


def lizard_whole_cells(data: Path, work: Path) -> Path:
    if not (work / "lizard_whole_cells/metadata.csv").exists():
        whole_cells(str(data / "lizard/train"), str(work / "lizard_whole_cells"))
    return work / "lizard_whole_cells"


def labelled_cells(data: Path, work: Path) -> Path:
    """The given labels of cells, with fixed splits."""

    def entries() -> Iterator[Entry]:
        origins = {
            data / "cells/train": {"source": "atlas"},
            data / "cells/more": {"source": "atlas"},
            lizard_whole_cells(data, work): {},
            data / "negatives": {},
        }
        for origin, columns in origins.items():
            for example in examples_in(origin):
                name = f"{origin.name}_{example.name}"  # Two folders may use one name.
                yield replace(as_entry(example, **columns), name=name)
        yield from folders.healthy_tiles(data)

    return write_folder(work / "cells", entries)


def default_data(data: Path, work: Path) -> list[Path]:
    """All given labels of cells, and the kinds of tissue."""
    tissue = write_folder(work / "tissue", partial(folders.tissue_tiles, data))
    more_tissue = write_folder(work / "more_tissue", partial(folders.more_tissue, data))
    return [labelled_cells(data, work), tissue, more_tissue]


def finish_default(run: Path, labelled: list[Path], folder: Path) -> Path:
    """The run's model, with a second look from all patients."""
    load_tensorflow_for_training()
    from eosin_tf.training.outcome import CellFinder, Fitted, Outcome, save_model
    from tools.cross_calibration import cross_calibrate, is_of_the_atlas

    if (folder / "model").exists():
        return folder
    first, plan = load_model(run), make_plan(licence=LICENCE)
    with TemporaryDirectory(dir=run.parent) as patches:
        with_cells = [one for one in find_examples(labelled, Reading()) if one.marks_cells]
        split = prepare_data(with_cells, plan, Path(patches)).cells
        segmenter, second_look = (Fitted.stored(first, name) for name in (SEGMENTER, SECOND_LOOK))
        start = CellFinder(segmenter, second_look, first.threshold, first.calibration)
        finished = cross_calibrate(start, split, plan, folder)
    learnt = {patch.example.image_hash for patch in split.validation if is_of_the_atlas(patch)}
    seen = [replace(one, role="training") if one.hash in learnt else one for one in first.data]
    record = replace(first.run, validation=finished.scores)
    outcome = Outcome(finished.cells, Fitted.stored(first, TISSUE), first.familiar, record)
    save_model(outcome, plan, seen, folder / "model")
    return folder


def rebuild(preset: str, data: str, work: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    source, scratch = Path(data), Path(work)
    if preset == "default":
        labelled = default_data(source, scratch)
    else:
        labelled = [lizard_whole_cells(source, scratch), source / "negatives"]
    run = eosin_tf.train(*labelled, out=scratch / preset, preset=preset, licence=LICENCE)
    if preset == "default":
        run = finish_default(run, labelled, scratch / FINISHED)
    about = (SHIPPED / preset / "about.json").read_bytes()
    shutil.rmtree(SHIPPED / preset)
    shutil.copytree(run / "model", SHIPPED / preset)
    (SHIPPED / preset / "about.json").write_bytes(about)
    eosin_tf.export(preset, out=SAVED_MODELS[preset])


if __name__ == "__main__":
    fire.Fire(rebuild)
