"""Adapt a model as far as the data can support, and hand over nothing worse than it was."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import keras
import numpy as np

from eosin_tf.counting.probabilities import cell_probabilities
from eosin_tf.detection.sampling import Sampling
from eosin_tf.labels.markup import POINT_RIM_UM
from eosin_tf.labels.patches import UNKNOWN
from eosin_tf.model.description import SECOND_LOOK, SEGMENTER, TISSUE
from eosin_tf.model.run_record import CellScores, TissueScores
from eosin_tf.training.calibrate import calibrate_pixels
from eosin_tf.training.data import TrainingData
from eosin_tf.training.fitting import (
    Trainer,
    calibrated,
    can_learn_tissue,
    tissue_scores,
)
from eosin_tf.training.guards import cell_objection, tissue_objection
from eosin_tf.training.heads import tune_head
from eosin_tf.training.outcome import CellFinder, Fitted, Outcome, familiarity, typical_input
from eosin_tf.training.plan import Plan
from eosin_tf.training.second_look_task import SecondLookTask
from eosin_tf.training.split import Split, positives
from eosin_tf.training.store import StoredPatch
from eosin_tf.training.tissue_task import TissueTask
from eosin_tf.training.unet_task import UNetTask
from eosin_tf.training.validation import compare_patches, score_cells

# With fewer labelled cells on either side of the split, the UNet and the calibration stay.
ENOUGH_TO_TRAIN, ENOUGH_TO_VALIDATE = 20, 8
_SURE, _POSSIBLE = 0.8, 0.1  # Probabilities under the starting model.
_LEAST_LABELLED_SHARE = 0.5  # Of its sure cells. With fewer, the labels cannot be complete.


def fine_tune(data: TrainingData, plan: Plan, folder: Path) -> Outcome:
    initial = plan.initial
    assert initial is not None
    trainer, notes = Trainer(plan, folder, [SEGMENTER]), list[str]()
    second_look = Fitted.stored(initial, SECOND_LOOK) if initial.second_look else None
    calibration = replace(initial.calibration, lab=None)
    if initial.calibration.lab:
        notes.append("Your lab's calibration does not carry over. Run predict and calibrate again.")
    start = CellFinder(
        Fitted.stored(initial, SEGMENTER), second_look, initial.threshold, calibration
    )
    cells, before, after = start, None, None
    if data.cells.training:
        cells, before, after = _tune_cells(start, data.cells, trainer, notes)

    tissue = Fitted.stored(initial, TISSUE) if initial.tissue else None
    tissue_before, tissue_after = None, None
    if data.tissue.training:
        tissue_trainer = replace(trainer, names=[TISSUE])
        tissue, tissue_before, tissue_after = _tune_tissue(tissue, data, tissue_trainer, notes)
    seen = {image.hash for image in initial.data}
    record = trainer.record(data, after)
    record = replace(
        record,
        validation_before=before,
        tissue=tissue_after,
        tissue_before=tissue_before,
        optimistic=record.optimistic or bool(seen & data.held_out_hashes),
        notes=notes,
    )
    learned = familiarity(data.cells.training) if cells.segmenter is not start.segmenter else []
    return Outcome(cells, tissue, initial.familiar + learned, record)


def _tune_cells(
    start: CellFinder, split: Split, trainer: Trainer, notes: list[str]
) -> tuple[CellFinder, CellScores, CellScores]:
    """The first attempt that the guards pass, else the start; and the scores before and after."""
    is_ample = positives(split.training) >= ENOUGH_TO_TRAIN
    is_ample &= positives(split.validation) >= ENOUGH_TO_VALIDATE
    everything = split.training + split.validation
    if trainer.plan.changes.get("tolerance") != 0:
        unlabelled = _likely_but_unlabelled(start, everything)
        labelled = positives(everything)
        sure = sum(np.count_nonzero(probability >= _SURE) for _, probability in unlabelled)
        lacks_labels = labelled < _LEAST_LABELLED_SHARE * (labelled + sure)
        if lacks_labels:
            is_ample = False
            notes.append(
                f"The starting model is sure of {sure} cells that have no label, beside {labelled} "
                "that have one. They were left out, not taught as background. If they are false, "
                "mark them as Not eosinophil, or pass --tolerance 0."
            )
        if not is_ample:
            for patch, (centres, _) in zip(everything, unlabelled, strict=True):
                _forget(patch, centres)
    if not is_ample:
        notes.append(
            f"The UNet and the calibration were kept: changing them takes {ENOUGH_TO_TRAIN} cells "
            f"to train on and {ENOUGH_TO_VALIDATE} to hold out, in wholly labelled regions."
        )
    checked = split.validation or split.training

    def score(cells: CellFinder) -> CellScores:
        return score_cells(
            compare_patches(checked, cells.networks(), Sampling()), cells.calibration
        )

    before = score(start)
    for name, attempt in _attempts(start, split, trainer, is_ample):
        after = score(attempt)
        objection = cell_objection(start, attempt, before, after, is_ample)
        if objection is None:
            return attempt, before, after
        notes.append(f"The fine-tuned {name} was set aside: it {objection}.")
    return start, before, before


def _attempts(
    start: CellFinder, split: Split, trainer: Trainer, is_ample: bool
) -> Iterator[tuple[str, CellFinder]]:
    """From the boldest to the most careful."""
    preset = trainer.plan.preset
    # The few images that a lab can hold out would set the count by their own luck.
    whole = [patch for patch in split.training + split.validation if patch.example.complete]

    def with_tuned_head(cells: CellFinder) -> CellFinder:
        if preset.second_look and start.second_look:
            task = SecondLookTask(preset.second_look, split, cells.segmenter.runner)
            steps = preset.second_look.recipe.steps
            cells = replace(cells, second_look=_tuned_copy(start.second_look, task, steps))
        return calibrated(cells, whole)[0] if is_ample else cells

    if is_ample:
        task = UNetTask(preset.segmenter, split)
        segmenter = trainer.train(SEGMENTER, preset.segmenter, task, start.segmenter.network)
        threshold, _ = calibrate_pixels(segmenter.architecture, segmenter.network, split.validation)
        yield "UNet", with_tuned_head(replace(start, segmenter=segmenter, threshold=threshold))
    if start.second_look:
        yield "second look", with_tuned_head(start)
    if is_ample:
        yield "calibration", calibrated(start, whole)[0]


def _tuned_copy(start: Fitted, task: SecondLookTask | TissueTask, steps: int) -> Fitted:
    assert start.memory is not None
    if not task.objects:
        return start
    keras.utils.set_random_seed(0)
    network = start.copy_of_network()
    memory = tune_head(network, task, task.objects, start.memory, steps)
    below_the_head = {step: file for step, file in start.converted.items() if step != "draw"}
    typical = typical_input(task, start.architecture)
    return Fitted(start.architecture, network, memory, typical, below_the_head)


def _likely_but_unlabelled(
    start: CellFinder, patches: Sequence[StoredPatch]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each patch, the centres and probabilities of candidates that nobody has marked.

    An image without any eosinophil is taken at its word.
    """
    found = []
    for patch, comparison in zip(
        patches, compare_patches(patches, start.networks(), Sampling()), strict=True
    ):
        probability = cell_probabilities(start.calibration, comparison.candidates)
        chosen = (comparison.partner < 0) & (probability >= _POSSIBLE) & patch.example.has_cells
        found.append((comparison.candidates.centres[chosen], probability[chosen]))
    return found


def _forget(patch: StoredPatch, centres: np.ndarray) -> None:
    """Make the background around these places unknown."""
    around = np.zeros(patch.labels.shape, np.uint8)
    for x, y in centres.astype(int).tolist():
        cv2.circle(around, (x, y), round(POINT_RIM_UM / patch.mpp), (1,), cv2.FILLED)
    patch.labels[(around > 0) & (patch.labels <= 0)] = UNKNOWN


def _tune_tissue(
    start: Fitted | None, data: TrainingData, trainer: Trainer, notes: list[str]
) -> tuple[Fitted | None, TissueScores | None, TissueScores | None]:
    """The network to keep, and the scores before and after."""
    design = trainer.plan.preset.tissue
    assert design is not None
    task = TissueTask(design, data.tissue, data.cells.training)
    checked = data.tissue.validation or data.tissue.training
    if start is None:
        if data.tissue.validation and can_learn_tissue(data):
            trained = trainer.train(TISSUE, design, task)
            return trained, None, tissue_scores(trained, checked)
        notes.append("No tissue network was made: that takes both kinds of tissue, in two groups.")
        return None, None, None
    attempt = _tuned_copy(start, task, design.recipe.steps)
    before, after = tissue_scores(start, checked), tissue_scores(attempt, checked)
    objection = tissue_objection(start, attempt, before, after)
    if objection is None:
        return attempt, before, after
    notes.append(f"The fine-tuned tissue network was set aside: it {objection}.")
    return start, before, before
