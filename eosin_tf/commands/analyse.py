"""`analyse`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, overload

import shapely

from eosin_tf.api import Result
from eosin_tf.detection.sampling import Sampling
from eosin_tf.errors import batch_error, describe_failure
from eosin_tf.images.arrays import ImageLike
from eosin_tf.labels.regions import assign_rois
from eosin_tf.pipeline.jobs import open_job
from eosin_tf.pipeline.run import run_job
from eosin_tf.pipeline.settings import Settings, model_folder
from eosin_tf.storage import PathLike, to_json


@overload
def analyse(image: list[Any], mpp: float | None = None, **settings: Any) -> list[Result]: ...
@overload
def analyse(image: ImageLike, mpp: float | None = None, **settings: Any) -> Result: ...
def analyse(  # type: ignore[misc]
    image: ImageLike | list[Any],
    mpp: float | None = None,
    *,
    model: PathLike = "default",
    force_mpp: bool = False,
    tissue: str = "epithelium",
    roi: PathLike | shapely.Geometry | None = None,
    hpf_mm2: float | None = None,
    one_field: bool = False,
    threshold: int | None = None,
    fields: int = 1,
    samples: int = Sampling.samples,
    seed: int = Sampling.seed,
    maps: bool = False,
    tile: int | None = None,
    runtime: str = "onnx",
) -> Result | list[Result]:
    """Count eosinophils in an image. It writes and prints nothing.

    The settings are those of `predict`.

    Args:
        image: A path, a PIL image, or an RGB array of `[height, width, 3]`; or a list of them.
        mpp: Microns per pixel, for images that do not state it.
        roi: As for `predict`, or a Shapely geometry in the image's pixels.
        maps: Have `Result.save` write the maps of a slide too.

    Raises:
        UserError: If the image or a setting cannot be used.
        BatchError: If some of a list have failed. Its `results` are those of the others.

    Example:
        >>> result = eosin_tf.analyse(pixels, mpp=0.5)
        >>> result.summary["cells"]["count"], result.mask, result.maps["entropy"]
    """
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
    is_list = isinstance(image, list | tuple | Iterator)
    images: list[Any] = list(image) if isinstance(image, list | tuple | Iterator) else [image]
    names = [
        Path(one) if isinstance(one, str | os.PathLike) else Path(f"image {number}")
        for number, one in enumerate(images)
    ]
    results, failures = [], {}
    for one, name, given_roi in zip(images, names, assign_rois(roi, names), strict=True):
        try:
            with open_job(one, settings, given_roi) as job:
                data = run_job(job)
            summary = to_json(data.findings)
            results.append(Result(**vars(data), summary=summary, saves_slide_maps=maps))
        except Exception as error:
            if not is_list:
                raise
            failures[str(name)] = describe_failure(name, error)
    if failures:
        raise batch_error(results, failures, "the others are in this error's `results`")
    return results if is_list else results[0]
