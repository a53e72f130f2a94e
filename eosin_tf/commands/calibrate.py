"""`calibrate`."""

from eosin_tf.errors import UserError
from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, to_json, writable_folder


def calibrate(results: PathLike, *, out: PathLike, model: PathLike | None = None) -> Json:
    """Fit the model to your lab's verdicts on its sample, and report how right it is.

    Args:
        results: The --out folder of predict, with a sample that is read wholly or in part.
        out: Gets a model for predict --model, with validation.html and validation.json.
        model: The model that counted the results, if it has been moved since.

    Returns:
        The content of validation.json.

    Example:
        eosin calibrate results --out our_model
    """
    from eosin_tf.images.files import existing
    from eosin_tf.lab.calibrating import calibrate_lab, find_base_model
    from eosin_tf.lab.population import read_population
    from eosin_tf.lab.writing import PAGE, check_replaceable, write_calibrated
    from eosin_tf.labels.sample_file import read_sample
    from eosin_tf.origins import SAMPLE

    source = existing(results)
    population = read_population(source)
    if not (source / SAMPLE).exists():
        raise UserError(f"{source}: has no {SAMPLE}. Draw one with eosin sample, and read it.")
    base = find_base_model(population, model)
    calibration, report = calibrate_lab(source, read_sample(source / SAMPLE), population, base)
    folder = writable_folder(out)
    check_replaceable(folder, base)
    report = write_calibrated(base, calibration, report, source, folder)
    log.info("%s\nOpen %s", report.conclusion, folder / PAGE)
    log.info("To count with it, repeat predict with --model %s", folder)
    return to_json(report)
