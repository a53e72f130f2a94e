"""Train every part of a new model, one after the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import keras

from eosin_tf.detection.sampling import Sampling
from eosin_tf.metrics.tissue import score_tissue, tissue_verdicts
from eosin_tf.model.calibration import Calibration
from eosin_tf.model.description import SECOND_LOOK, SEGMENTER, TISSUE
from eosin_tf.model.run_record import CellScores, RunRecord, TissueScores
from eosin_tf.network.presets import Design
from eosin_tf.progress import log
from eosin_tf.training.calibrate import calibrate_pixels, fit_calibration, standard_images
from eosin_tf.training.data import TrainingData
from eosin_tf.training.heads import remember
from eosin_tf.training.loop import Trained, train_network
from eosin_tf.training.outcome import CellFinder, Fitted, Outcome, familiarity, typical_input
from eosin_tf.training.plan import Plan
from eosin_tf.training.second_look_task import SecondLookTask
from eosin_tf.training.split import positives
from eosin_tf.training.store import StoredPatch
from eosin_tf.training.task import Task
from eosin_tf.training.tissue_task import TissueTask
from eosin_tf.training.unet_task import UNetTask
from eosin_tf.training.validation import compare_patches, score_cells

_TITLES = {SEGMENTER: "the UNet", SECOND_LOOK: "the second look", TISSUE: "the tissue network"}
_TIME_SHARES = {SEGMENTER: 3, SECOND_LOOK: 5, TISSUE: 2}
# Where calibration starts when a second look gives the draws. The UNet weighs about as much: it
# tells look-alikes less well, but its scores differ far less between patients.
_SECOND_LOOK_PRIOR = Calibration(
    slope=0.7, offset_spread=0.3, missed_per_cell=0.03, proposal_weight=0.65, crowding_weight=-5.0
)


@dataclass
class Trainer:
    """Trains networks in a run's folder, sharing its minutes among those named in `names`."""

    plan: Plan
    folder: Path
    names: Sequence[str]
    finished: list[Trained] = field(default_factory=list)

    def train(
        self, name: str, design: Design, task: Task, initial: keras.Model | None = None
    ) -> Fitted:
        log.info("Training %s.", _TITLES[name])
        share = _TIME_SHARES[name] / sum(_TIME_SHARES[other] for other in self.names)
        minutes = self.plan.minutes * share if self.plan.minutes else None
        folder = self.folder if name == SEGMENTER else self.folder / name
        trained = train_network(design, task, minutes, folder, initial)
        self.finished.append(trained)
        keras.utils.set_random_seed(design.recipe.seed)
        memory = None if name == SEGMENTER else remember(trained.network, task)
        return Fitted(
            design.architecture, trained.network, memory, typical_input(task, design.architecture)
        )

    def record(self, data: TrainingData, validation: CellScores | None) -> RunRecord:
        split = data.cells if data.cells.training else data.tissue
        return RunRecord(
            init=self.plan.initial.hash if self.plan.initial else None,
            steps_run=self.finished[0].progress.step if self.finished else 0,
            minutes_run=round(sum(one.progress.seconds for one in self.finished) / 60, 2),
            devices=self.finished[0].devices if self.finished else 1,
            split_by=split.kind,
            optimistic=split.kind != "group",
            training_cells=positives(data.cells.training),
            validation=validation,
        )


def fit_new_model(data: TrainingData, plan: Plan, folder: Path) -> Outcome:
    preset = plan.preset
    tissue_design = preset.tissue if can_learn_tissue(data) else None
    designs = {SEGMENTER: preset.segmenter, SECOND_LOOK: preset.second_look, TISSUE: tissue_design}
    trainer = Trainer(plan, folder, [name for name, design in designs.items() if design])

    segmenter = trainer.train(SEGMENTER, preset.segmenter, UNetTask(preset.segmenter, data.cells))
    threshold, dice = calibrate_pixels(
        segmenter.architecture, segmenter.network, data.cells.validation
    )
    cells = CellFinder(segmenter, None, threshold, Calibration())
    if preset.second_look:
        task = SecondLookTask(preset.second_look, data.cells, segmenter.runner)
        second_look = trainer.train(SECOND_LOOK, preset.second_look, task)
        cells = CellFinder(segmenter, second_look, threshold, _SECOND_LOOK_PRIOR)
    cells, scores = calibrated(cells, data.cells.validation)

    tissue = None
    if tissue_design:
        tissue_task = TissueTask(tissue_design, data.tissue, data.cells.training)
        tissue = trainer.train(TISSUE, tissue_design, tissue_task)
    record = trainer.record(data, replace(scores, dice=dice))
    record = replace(record, tissue=tissue_scores(tissue, data.tissue.validation))
    return Outcome(cells, tissue, familiarity(data.cells.training), record)


def can_learn_tissue(data: TrainingData) -> bool:
    """From nothing, that takes both kinds of tissue."""
    patches = data.tissue.training
    return 0 < positives(patches) < sum(len(patch.marks) for patch in patches)


def calibrated(cells: CellFinder, patches: Sequence[StoredPatch]) -> tuple[CellFinder, CellScores]:
    """Refit the calibration, starting from the finder's own, and score the standard images."""
    comparisons = compare_patches(patches, cells.networks(), Sampling())
    examples = [patch.example for patch in patches]
    calibration = fit_calibration(comparisons, examples, cells.calibration)
    is_standard = standard_images(comparisons, examples)
    standard = [found for found, kept in zip(comparisons, is_standard, strict=True) if kept]
    return replace(cells, calibration=calibration), score_cells(standard, calibration)


def tissue_scores(tissue: Fitted | None, patches: Sequence[StoredPatch]) -> TissueScores | None:
    if tissue is None or not patches:
        return None
    return score_tissue(*tissue_verdicts(patches, tissue.runner, Sampling()))
