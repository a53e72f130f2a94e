"""A second look that has learnt from every patient, calibrated by cross-validation.

Patients differ by over two logits, so the few that one training can hold out set the count by
their luck. Here each patient is judged by a second look that never saw them. The UNet has seen all
but the first fold, so only that fold can say how much its score should weigh.
"""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.sampling import Sampling
from eosin_tf.metrics.comparison import Comparison
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import SECOND_LOOK
from eosin_tf.model.run_record import CellScores
from eosin_tf.training.calibrate import refit_to_patients
from eosin_tf.training.fitting import Trainer
from eosin_tf.training.outcome import CellFinder
from eosin_tf.training.plan import Plan
from eosin_tf.training.second_look_task import SecondLookTask
from eosin_tf.training.split import Split
from eosin_tf.training.store import StoredPatch
from eosin_tf.training.validation import compare_patches, score_cells

PATIENTS_FILE = "patients.csv"
_FURTHER_FOLDS = 2  # Beside the patients that `train` has held out.
_HEALTHY_PATIENT = "gct"  # The only healthy epithelium. Every second look needs it.


@dataclass(frozen=True)
class CrossCalibrated:
    """`scores` are those of the folds, each on the patients that it left out."""

    cells: CellFinder
    scores: CellScores


def is_of_the_atlas(patch: StoredPatch) -> bool:
    return patch.example.metadata.get("label_origin") == "model-labelled"


def further_folds(training: Sequence[StoredPatch]) -> list[Split]:
    """The patients are dealt out by their number of cells, so that the folds are alike."""
    cells = Counter[str]()
    for patch in training:
        if patch.example.metadata.get("source") == "atlas":
            cells[patch.example.group] += len(patch.marks.cells)
    patients = [patient for patient, _ in cells.most_common() if patient != _HEALTHY_PATIENT]
    folds = []
    for number in range(_FURTHER_FOLDS):
        left_out = patients[number::_FURTHER_FOLDS]
        kept = [patch for patch in training if patch.example.group not in left_out]
        held_out = [patch for patch in training if patch.example.group in left_out]
        folds.append(Split(kept, held_out, "group"))
    return folds


def cross_calibrate(start: CellFinder, split: Split, plan: Plan, folder: Path) -> CrossCalibrated:
    """Train the other folds' second looks, and then the one that ships.

    Args:
        start: What `train` made of the split. It is the first fold, and lends its UNet to all.
        split: The patches that it trained and validated on.
        plan: Its plan.
        folder: Keeps the checkpoints, and each patient's count.
    """
    spare = [patch for patch in split.validation if is_of_the_atlas(patch)]
    patches, comparisons = list(spare), compare_patches(spare, start.networks(), Sampling())
    for number, fold in enumerate(further_folds(split.training), 2):
        with_spare = replace(fold, training=fold.training + spare)
        cells = _with_new_second_look(start, with_spare, plan, folder / f"fold_{number}")
        patches += fold.validation
        comparisons += compare_patches(fold.validation, cells.networks(), Sampling())
    examples = [patch.example for patch in patches]
    calibration = refit_to_patients(start.calibration, comparisons, examples)
    _write_patients(patches, comparisons, calibration, folder / PATIENTS_FILE)

    # Its validation only shows progress: the last round is kept whatever it scores.
    everyone = Split(split.training + spare, spare, "none")
    cells = _with_new_second_look(start, everyone, plan, folder / "all_patients")
    return CrossCalibrated(
        replace(cells, calibration=calibration), score_cells(comparisons, calibration)
    )


def _with_new_second_look(start: CellFinder, split: Split, plan: Plan, folder: Path) -> CellFinder:
    design = plan.preset.second_look
    assert design is not None
    folder.mkdir(parents=True, exist_ok=True)
    task = SecondLookTask(design, split, start.segmenter.runner)
    task.rounds = 1
    second_look = Trainer(plan, folder, [SECOND_LOOK]).train(SECOND_LOOK, design, task)
    return replace(start, second_look=second_look)


def _write_patients(
    patches: Sequence[StoredPatch],
    comparisons: Sequence[Comparison],
    calibration: Calibration,
    path: Path,
) -> None:
    typical = replace(calibration, offset_spread=0)  # As in the median replicate.
    labelled, counted = dict[str, float](), dict[str, float]()
    for patch, found in zip(patches, comparisons, strict=True):
        patient = patch.example.group
        count = cell_probabilities(typical, found.candidates).sum()
        labelled[patient] = labelled.get(patient, 0) + found.marks.weights.sum()
        counted[patient] = counted.get(patient, 0) + count
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["patient", "labelled", "count"])
        table.writerows([name, labelled[name], round(counted[name], 1)] for name in labelled)
