"""What happens in a lab that training never saw, and after its calibration.

These are steps of `tools.figures`. Most use the first fold of `tools.rebuild`, which has learnt
nothing from the validation patients or from one of Lizard's sources.
"""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from eosin_tf.counting.image_count import ImageCount, count_image
from eosin_tf.detection.sampling import Sampling
from eosin_tf.detection.scan import scan_array
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.datasets import Example, load_patches
from eosin_tf.metrics.comparison import Comparison, compare
from eosin_tf.metrics.scores import auroc
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.loading import Model, load_model
from eosin_tf.training.augment import retint, weaken_a_dye
from tools.cross_calibration import PATIENTS_FILE
from tools.rebuild import FINISHED
from tools.simulated_labs import Lab, Reader, simulate_lab
from tools.tables import PAGE, publish, table
from tools.training_data import LEFT_OUT_SOURCE, examples_in

_ATLAS, _SHIFTED, _LIZARD = "Atlas patients", "The same, stain shifted", "Lizard's other sources"
_GLAS, _APPENDICITIS = "GlaS", "Appendicitis"
_INFLAMED_PATIENT = "appendicitis"
Counted = list[tuple[Comparison, ImageCount]]


def _count(examples: Sequence[Example], model: Model, is_shifted: bool = False) -> Counted:
    def each() -> Iterator[tuple[Comparison, ImageCount]]:
        for patch in (one for example in examples for one in load_patches(example, model.mpp)):
            image = patch.image
            if is_shifted:
                image = retint(weaken_a_dye(image, np.array([1.2, 0.45])), 0.3, 0.7)
            scan = scan_array(image, patch.mpp, load_networks(model), Sampling())
            yield compare(scan, patch), count_image(scan, model, 0)

    return list(each())


@cache
def _held_out(work: Path) -> dict[str, Counted]:
    model = load_model(work / "default")
    held_out = [e for e in examples_in(work / "cells") if e.metadata["split"] == "validation"]
    atlas = [example for example in held_out if example.metadata["source"] == "atlas"]
    usual = [example for example in atlas if example.group != _INFLAMED_PATIENT]
    lizard = [example for example in held_out if example.name.startswith("lizard")]
    return {
        _ATLAS: _count(usual, model),
        _SHIFTED: _count(usual, model, is_shifted=True),
        _LIZARD: _count([e for e in lizard if e.metadata["source"] != LEFT_OUT_SOURCE], model),
        _GLAS: _count([e for e in lizard if e.metadata["source"] == LEFT_OUT_SOURCE], model),
        _APPENDICITIS: _count([e for e in atlas if e.group == _INFLAMED_PATIENT], model),
    }


def folds(data: Path, work: Path) -> None:
    """Each patient's count by the second look that left them out."""
    with (work / FINISHED / PATIENTS_FILE).open(newline="") as file:
        patients = list(csv.DictReader(file))
    labelled, counts = (
        np.array([float(one[column]) for one in patients]) for column in ("labelled", "count")
    )
    rows = []
    for title, chosen in (("10 or more", labelled >= 10), ("Fewer", labelled < 10)):
        sums = (f"{values[chosen].sum():.0f}" for values in (labelled, counts))
        rows.append([title, chosen.sum(), *sums])
    ratios = np.quantile(counts[labelled >= 10] / labelled[labelled >= 10], np.linspace(0, 1, 5))
    quartiles = ", ".join(f"{ratio:.2f}" for ratio in ratios)
    inflamed = next(one["count"] for one in patients if one["patient"] == _INFLAMED_PATIENT)
    text = table(["Labelled cells", "Patients", "Labelled count", "Count"], rows)
    text += f"\n\nCount over labels in the first row, from least to most by quartile: {quartiles}."
    publish(
        PAGE, "folds", f"{text}\nThe appendicitis, which has no labelled cell, counts {inflamed}."
    )


def left_out(data: Path, work: Path) -> None:
    sets = _held_out(work)
    doubts = {name: [counted.doubt() or 0 for _, counted in one] for name, one in sets.items()}
    rows = []
    for name, images in sets.items():
        labelled = sum(found.marks.weights.sum() for found, _ in images)
        count = sum(counted.total().count or 0 for _, counted in images)
        cells = sum(len(found.marks.cells) for found, _ in images)
        proposed = sum(found.is_true.sum() for found, _ in images)
        warned = sum(bool(counted.warnings) for _, counted in images)
        is_own = np.repeat([True, False], [len(images), len(doubts[_ATLAS])])
        against_atlas = auroc(np.array(doubts[name] + doubts[_ATLAS]), is_own)
        recall = f"{proposed / cells:.0%}" if cells else ""
        doubt = [f"{np.median(doubts[name]):.3f}", "" if name == _ATLAS else f"{against_atlas:.2f}"]
        rows.append([name, len(images), f"{labelled:g}", count, recall, warned, *doubt])
    header = ["Held out", "Fields", "Labelled count", "Count", "Cells proposed", "Untrusted"]
    publish(PAGE, "left_out", table([*header, "Median doubt", "Its AUROC against the first"], rows))


def _as_lab(images: Counted, base: Calibration) -> Lab:
    """The novelty is that of its trusted images. Under a warning, it outlasts the calibration."""
    trusted = [counted.candidates.novelty for _, counted in images if not counted.warnings]
    novelty = float(np.median(np.concatenate(trusted)))
    return replace(Lab.of([found for found, _ in images], base), novelty=novelty)


def labs(data: Path, work: Path) -> None:
    sets, base = _held_out(work), load_model(work / "default").calibration
    by_name = {name: _as_lab(sets[name], base) for name in (_ATLAS, _SHIFTED, _LIZARD, _GLAS)}
    cases = {
        "Atlas patients, read right": (by_name[_ATLAS].where_the_model_is_right(base), Reader()),
        _SHIFTED: (by_name[_SHIFTED], Reader()),
        "… with 10% of verdicts wrong": (by_name[_SHIFTED], Reader(slip_rate=0.1)),
        _LIZARD: (by_name[_LIZARD], Reader()),
        _GLAS: (by_name[_GLAS], Reader()),
        "… with windows typed, not clicked": (by_name[_GLAS], Reader(clicks=False)),
    }
    rows = []
    for title, (lab, reader) in cases.items():
        found = simulate_lab(lab, base, reader)
        after = "{:.2f} ({:.2f} to {:.2f})".format(found.median_ratio, *found.ratio_range)
        shares = f"{found.coverage:.0%}", f"{found.width:.2f}", f"{found.variance:.2f}"
        rows.append([title, found.labelled, f"{found.ratio_before:.2f}", after, *shares])
    header = ["Lab", "Cells", "Count over labels, before", "After", "Coverage", "Width", "Variance"]
    publish("calibration.md", "labs", table(header, rows))
