"""`predict`."""

from eosin_tf.errors import batch_error
from eosin_tf.progress import log
from eosin_tf.storage import Json, PathLike, to_json, writable_folder


def predict(
    *inputs: PathLike | list[PathLike],
    out: PathLike,
    model: PathLike = "default",
    mpp: float | None = None,
    force_mpp: bool = False,
    tissue: str = "epithelium",
    roi: PathLike | None = None,
    hpf_mm2: float | None = None,
    one_field: bool = False,
    threshold: int | None = None,
    fields: int = 1,
    samples: int = 20,
    seed: int = 0,
    maps: bool = False,
    tile: int | None = None,
    runtime: str = "onnx",
    scheduler: str | None = None,
) -> list[Json]:
    """Count eosinophils in pictures, slides or folders of them. Finished images are skipped.

    Args:
        inputs: Image files, or folders to search.
        out: Gets a folder for each image and, for several, cohort.csv and index.html.
        model: default, paper, a run or a model folder.
        mpp: Microns per pixel, for images that do not state it.
        force_mpp: Use --mpp even where a file states another size.
        tissue: Where the peak is searched: epithelium, or any.
        roi: Outlines to count in instead: a file, or a folder of them named as the images.
        hpf_mm2: The area of one high-power field; by default 0.25. Given for a photo of an
            eyepiece's round field, it stands in for --mpp.
        one_field: Take each picture as one field, as a microscope's photo is.
        threshold: Ask whether fields hold this many cells or more, in place of 15.
        fields: Ask that of so many fields that do not overlap.
        samples: Monte Carlo draws.
        seed: Fixes the draws and the replicates.
        maps: Write maps.ome.tif for slides too.
        tile: Pixels a side that the network sees at once; by default 1536, or 1024 for paper.
            It changes memory use, not results.
        runtime: onnx, or tensorflow, which starts slowly but can use a GPU.
        scheduler: The address of a Dask scheduler whose workers share these paths.

    Returns:
        The content of each image's summary.json.

    Raises:
        BatchError: If any image has failed. Its `results` are the summaries of the others.

    Example:
        eosin predict biopsy.svs --out results
        eosin predict photo.jpg --mpp 0.5 --out results
        eosin predict eyepiece.jpg --hpf_mm2 0.238 --out results
        eosin predict stomach.svs --tissue any --threshold 30 --fields 5 --out results
        eosin predict slides/ --roi epithelium/ --out results
    """
    from eosin_tf.cohort.folders import INDEX, TABLE, assign_folders
    from eosin_tf.cohort.index import check_replaceable, write_cohort
    from eosin_tf.cohort.inputs import list_tasks
    from eosin_tf.cohort.workers import run_all
    from eosin_tf.detection.sampling import Sampling
    from eosin_tf.images.files import existing_paths
    from eosin_tf.pipeline.settings import Settings, model_folder
    from eosin_tf.result_files.loading import REPORT_FILE

    settings = Settings(
        model=model_folder(model),
        sampling=Sampling(samples, seed, tile),
        mpp=mpp,
        force_mpp=force_mpp,
        hpf_mm2=hpf_mm2,
        maps=maps,
        tissue=tissue,
        one_field=one_field,
        threshold=threshold,
        fields=fields,
        runtime=runtime,
    )
    paths = existing_paths(inputs)
    tasks, folder = list_tasks(paths, roi), writable_folder(out)
    is_cohort = len(paths) > 1 or paths[0].is_dir() or (folder / TABLE).exists()
    if is_cohort:
        check_replaceable(folder)
    try:
        outcomes = run_all(assign_folders(tasks, folder), settings, scheduler, is_cohort)
    finally:
        if is_cohort:
            write_cohort(folder)
    summaries = [to_json(outcome.summary) for outcome in outcomes if outcome.summary]
    failures = {str(outcome.task.image): outcome.error for outcome in outcomes if outcome.error}
    if failures:
        raise batch_error(summaries, failures, f"see {folder / TABLE}")
    log.info("Open %s", folder / INDEX if is_cohort else outcomes[0].task.folder / REPORT_FILE)
    return summaries
