"""Grouped k-fold training and evaluation."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eosin_tf.detection.scan import Sampling
from eosin_tf.errors import UserError
from eosin_tf.evaluation.assessment import METRICS, METRICS_FORMAT, assess
from eosin_tf.evaluation.figures import plain
from eosin_tf.labels.datasets import Example
from eosin_tf.storage import Json, json_hash, read_versioned, writable_folder, write_json
from eosin_tf.training.run import Plan, run_training
from eosin_tf.training.split import group_keys


def assign_folds(examples: Sequence[Example], folds: int, seed: int) -> list[int]:
    """Deal whole groups out in turn, those with cells first. -1 is for training only."""
    keys = group_keys(examples)
    groups = [keys[example.image_hash] for example in examples]
    pairs = list(zip(groups, examples, strict=True))
    fixed = {group for group, e in pairs if e.metadata.get("split") == "train" or not e.complete}
    with_cells = Counter(
        group for group, example in pairs if example.has_cells and group not in fixed
    )
    if len(with_cells) < max(folds, 3 + (folds == 2)):
        raise UserError(
            f"{examples[0].image.parent}: {len(with_cells)} groups with eosinophils are too few "
            f"for {folds} folds. Add groups, or lower --folds."
        )
    order = sorted(
        set(groups) - fixed, key=lambda group: (group not in with_cells, json_hash([seed, group]))
    )
    fold_of = {group: number % folds for number, group in enumerate(order)}
    return [fold_of.get(group, -1) for group in groups]


def cross_validate(examples: Sequence[Example], plan: Plan, folds: int, folder: Path) -> Json:
    """Each fold calibrates on groups from its own training part, never on the fold itself."""
    assigned = list(zip(examples, assign_folds(examples, folds, plan.recipe.seed), strict=True))
    results = []
    for fold in range(folds):
        print(f"Fold {fold + 1} of {folds}")
        run = writable_folder(folder / f"fold_{fold + 1}")
        model = run_training([example for example, n in assigned if n != fold], plan, run)
        test = writable_folder(run / "evaluation")
        if not (test / METRICS).exists():
            assess(
                [example for example, n in assigned if n == fold], model, Sampling(), test, run.name
            )
        results.append(read_versioned(test / METRICS, METRICS_FORMAT))
    spread = {}
    for name in results[0]["overall"]["figures"]:
        values = [result["overall"]["figures"][name] for result in results]
        known = [value for value in values if value is not None] or [np.nan]
        low, median, high = map(plain, np.percentile(known, [0, 50, 100]))
        spread[name] = {"minimum": low, "median": median, "maximum": high, "folds": values}
    warnings = [warning for result in results for warning in result["warnings"]]
    content = {
        "format_version": METRICS_FORMAT,
        "folds": folds,
        "warnings": warnings,
        "figures": spread,
    }
    write_json(folder / "crossval.json", content)
    return content
