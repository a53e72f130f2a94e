"""`sample`."""

from pathlib import Path

from eosin_tf.errors import check_range
from eosin_tf.limits import MAX_SAMPLED_CELLS, MAX_SEED
from eosin_tf.progress import log
from eosin_tf.storage import PathLike, writable_folder


def sample(results: PathLike, *, cells: int = 144, seed: int = 0) -> Path:
    """Draw candidates and a few windows for a pathologist to read. Repeating it adds more.

    Args:
        results: The --out folder of predict. It gets sample.csv.
        cells: How many candidates to draw. One window comes with each 18.
        seed: Fixes the draw.

    Returns:
        The path of sample.csv.

    Example:
        eosin sample results
        eosin sample results --cells 72
    """
    from eosin_tf.images.files import existing
    from eosin_tf.lab.crops import cut_crops
    from eosin_tf.lab.drawing import add_to_sample
    from eosin_tf.lab.population import read_population
    from eosin_tf.origins import SAMPLE

    check_range("cells", cells, 0, MAX_SAMPLED_CELLS, whole=True)
    check_range("seed", seed, 0, MAX_SEED, whole=True)
    population = read_population(existing(results))
    folder = writable_folder(results)
    rows = add_to_sample(folder, population, cells, seed)
    cut_crops(folder, rows, population)
    unread = sum(not row.verdict for row in rows)
    log.info("%s has %d rows, and %d are unread.", folder / SAMPLE, len(rows), unread)
    log.info("Read them with eosin review, and then run eosin calibrate.")
    return folder / SAMPLE
