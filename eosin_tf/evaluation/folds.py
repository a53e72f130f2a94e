"""Grouped k-fold training and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import UserError
from eosin_tf.evaluation.assessment import assess
from eosin_tf.evaluation.metrics_file import METRICS, METRICS_FORMAT, Figure, plain, read_metrics
from eosin_tf.labels.datasets import Example
from eosin_tf.labels.groups import group_keys
from eosin_tf.progress import log
from eosin_tf.storage import json_hash, writable_folder, write_json
from eosin_tf.training.plan import Plan
from eosin_tf.training.run import run_training

_ONLY_TRAINING = -1


@dataclass(frozen=True)
class Spread:
    minimum: Figure
    median: Figure
    maximum: Figure
    folds: list[Figure]


@dataclass(frozen=True)
class CrossValidation:
    """`crossval.json`."""

    format_version: int
    folds: int
    warnings: list[str]
    figures: dict[str, Spread]


def assign_folds(examples: Sequence[Example], folds: int, seed: int) -> list[int]:
    """Deal whole groups out in turn, those with cells first."""
    keys = group_keys(examples)
    groups = [keys[example.image_hash] for example in examples]
    pairs = list(zip(groups, examples, strict=True))
    testable = {group for group, example in pairs if example.marks_cells}
    for group, example in pairs:
        if example.metadata.get("split") == "train" or (
            example.marks_cells and not example.complete
        ):
            testable.discard(group)
    with_cells = {group for group, example in pairs if example.has_cells} & testable
    # Each fold's training part needs two groups of its own: one to learn from, one to calibrate.
    needed = 4 if folds == 2 else folds
    if len(with_cells) < needed:
        raise UserError(
            f"{examples[0].image.parent}: {len(with_cells)} groups with eosinophils are too few "
            f"for {folds} folds. Add groups, or lower --folds."
        )
    order = sorted(testable, key=lambda group: (group not in with_cells, json_hash([seed, group])))
    fold_of = {group: number % folds for number, group in enumerate(order)}
    return [fold_of.get(group, _ONLY_TRAINING) for group in groups]


def cross_validate(
    examples: Sequence[Example], plan: Plan, folds: int, folder: Path
) -> CrossValidation:
    """Each fold calibrates on groups from its own training part, never on the fold itself."""
    seed = plan.preset.segmenter.recipe.seed
    assigned = list(zip(examples, assign_folds(examples, folds, seed), strict=True))
    by_fold, warnings = [], []
    for fold in range(folds):
        log.info("Fold %d of %d", fold + 1, folds)
        run = writable_folder(folder / f"fold_{fold + 1}")
        model = run_training([example for example, own in assigned if own != fold], plan, run)
        scores = writable_folder(run / "evaluation")
        if not (scores / METRICS).exists():
            held_out = [example for example, own in assigned if own == fold]
            assess(held_out, model, Sampling(), scores, run.name)
        metrics = read_metrics(scores / METRICS)
        assert metrics.overall is not None
        by_fold.append(metrics.overall.figures)
        warnings += metrics.warnings
    spreads = {name: _spread([figures.get(name) for figures in by_fold]) for name in by_fold[0]}
    result = CrossValidation(METRICS_FORMAT, folds, warnings, spreads)
    write_json(folder / "crossval.json", result)
    return result


def _spread(values: list[Figure]) -> Spread:
    known = [value for value in values if value is not None] or [np.nan]
    minimum, median, maximum = map(plain, np.percentile(known, [0, 50, 100]))
    return Spread(minimum, median, maximum, values)
