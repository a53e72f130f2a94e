"""`train`."""

from pathlib import Path

from eosin_tf.progress import log
from eosin_tf.storage import PathLike, writable_folder


def train(
    *data: PathLike,
    out: PathLike,
    preset: str | None = None,
    init: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    mpp: float | None = None,
    force_mpp: bool = False,
    label: str | None = None,
    complete: bool = False,
    width: int | None = None,
    augment: str | None = None,
    dice: float | None = None,
    paste: float | None = None,
    mine: float | None = None,
    tolerance: float | None = None,
    outliers: float | None = None,
    learning_rate: float | None = None,
    batch: int | None = None,
    crop: int | None = None,
    patience: int | None = None,
    validation: float | None = None,
    seed: int = 0,
    licence: str | None = None,
) -> Path:
    """Train and calibrate a model on labelled images. Repeat the command to resume it.

    Args:
        data: Folders of images with masks or annotations.
        out: The run folder, which --model then accepts.
        preset: default, paper, unet, residual_unet, r2unet or attention_unet.
        init: A model to fine-tune, such as default.
        minutes: A time budget for training. Calibration follows it.
        steps: The number of batches, if the time budget lasts.
        mpp: Microns per pixel, for images that do not state it.
        force_mpp: Use --mpp even where a file states another size.
        label: The eosinophils' mask value, colour or annotation class.
        complete: Annotation files without regions mark every eosinophil in their image.
        width: Channels of the first level; the others scale with it.
        augment: paper or strong.
        dice: The weight of the Dice term.
        paste: The share of cell-free crops that get cells pasted in.
        mine: The share of crops that are taken around false cells.
        tolerance: How far a confident cell without a label is forgiven, from 0 to 1.
        outliers: The share of crops that are made unreadable, to teach uncertainty.
        learning_rate: The peak of the cosine schedule.
        batch: Crops in a batch.
        crop: The side of a crop, in pixels.
        patience: Rounds without a better validation score, of ten, before training stops.
        validation: The share of cells to hold out.
        seed: Fixes the split, the initial weights and the crops.
        licence: The terms of the weights, for the model card.

    Example:
        eosin train my_data --out runs/mine --init default --minutes 5
    """
    from eosin_tf.cohort.index import update_any_results
    from eosin_tf.labels.datasets import Reading, find_examples
    from eosin_tf.training.plan import make_plan
    from eosin_tf.training.reporting import describe_run
    from eosin_tf.training.run import run_training

    plan = make_plan(
        preset,
        width,
        init,
        minutes,
        licence,
        steps=steps,
        augment=augment,
        dice=dice,
        paste=paste,
        mine=mine,
        tolerance=tolerance,
        outliers=outliers,
        learning_rate=learning_rate,
        batch=batch,
        crop=crop,
        patience=patience,
        validation=validation,
        seed=seed,
    )
    folder = writable_folder(out)
    update_any_results(data)
    examples = find_examples(data, Reading(mpp, force_mpp, label, complete))
    model = run_training(examples, plan, folder)
    for line in describe_run(model.run):
        log.info(line)
    log.info("The model is in %s. Give that as --model.", folder)
    return folder
