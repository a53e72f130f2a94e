"""`crossval`."""

from eosin_tf.errors import check_range
from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, to_json, writable_folder


def crossval(
    *data: PathLike,
    out: PathLike,
    folds: int = 5,
    preset: str | None = None,
    init: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    mpp: float | None = None,
    force_mpp: bool = False,
    label: str | None = None,
    complete: bool = False,
    width: int | None = None,
    seed: int = 0,
) -> Json:
    """Train and score over folds of whole groups. Repeat the command to resume it.

    Args:
        data: Folders of images with masks or annotations.
        out: Gets a run and an evaluation for each fold, and crossval.json.
        folds: How many.
        preset: default, paper, unet, residual_unet, r2unet or attention_unet.
        init: A model to fine-tune in each fold.
        minutes: A time budget for the training of each fold.
        steps: The number of batches in each fold.
        mpp: Microns per pixel, for images that do not state it.
        force_mpp: Use --mpp even where a file states another size.
        label: The eosinophils' mask value, colour or annotation class.
        complete: Annotation files without regions mark every eosinophil in their image.
        width: Channels of the first level; the others scale with it.
        seed: Fixes the folds and each training.

    Example:
        eosin crossval my_data --folds 5 --minutes 10 --out runs/folds
    """
    from eosin_tf.cohort.index import update_any_results
    from eosin_tf.evaluation.folds import cross_validate
    from eosin_tf.evaluation.metrics_file import TITLES
    from eosin_tf.labels.datasets import Reading, find_examples
    from eosin_tf.training.plan import make_plan

    check_range("folds", folds, 2, 100, whole=True)
    plan = make_plan(preset, width, init, minutes, steps=steps, seed=seed)
    folder = writable_folder(out)
    update_any_results(data)
    examples = find_examples(data, Reading(mpp, force_mpp, label, complete))
    result = cross_validate(examples, plan, folds, folder)
    for warning in result.warnings:
        log.info("Warning: %s", warning)
    for name in ("count_over_labelled", "cell_f1", "dice"):
        spread = result.figures[name]
        log.info(
            f"{TITLES[name]}: median {spread.median}, from {spread.minimum} to {spread.maximum}"
        )
    return dict(to_json(result))
