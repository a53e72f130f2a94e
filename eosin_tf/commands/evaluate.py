"""`evaluate`."""

from pathlib import Path

from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, to_json, writable_folder


def evaluate(
    *data: PathLike,
    out: PathLike,
    model: PathLike = "default",
    mpp: float | None = None,
    force_mpp: bool = False,
    label: str | None = None,
    complete: bool = False,
    by: str | None = None,
    samples: int = 20,
    seed: int = 0,
) -> Json:
    """Score a model on labelled images, with bootstrap intervals over groups.

    Args:
        data: Folders of images with masks or annotations.
        out: Gets metrics.json, plots and a gallery of the worst errors.
        model: default, paper, a run or a model folder.
        mpp: Microns per pixel, for images that do not state it.
        force_mpp: Use --mpp even where a file states another size.
        label: The eosinophils' mask value, colour or annotation class.
        complete: Annotation files without regions mark every eosinophil in their image.
        by: Columns of metadata.csv to slice by, with commas. Without it, all that have few values.
        samples: Monte Carlo draws.
        seed: Fixes the draws and the bootstrap.

    Returns:
        The content of metrics.json.

    Example:
        eosin evaluate my_test_data --model runs/mine --out scores
    """
    from eosin_tf.cohort.index import update_any_results
    from eosin_tf.detection.sampling import Sampling
    from eosin_tf.evaluation.assessment import assess, headline
    from eosin_tf.evaluation.metrics_file import METRICS
    from eosin_tf.labels.datasets import Reading, find_examples
    from eosin_tf.model.loading import load_model

    loaded, sampling, folder = load_model(model), Sampling(samples, seed), writable_folder(out)
    update_any_results(data)
    examples = find_examples(data, Reading(mpp, force_mpp, label, complete))
    name = " + ".join(Path(path).resolve().name for path in data)
    metrics = assess(examples, loaded, sampling, folder, name, by)
    log.info("\n".join([*headline(metrics), f"All figures: {folder / METRICS}"]))
    return dict(to_json(metrics))
