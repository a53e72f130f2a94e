"""An image that is open and checked, and the identity of the result that it will have."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import shapely

from eosin_tf import __version__
from eosin_tf.analysis.settings import Settings
from eosin_tf.analysis.summary import Provenance
from eosin_tf.images.arrays import ImageLike, open_image
from eosin_tf.images.files import companion_files
from eosin_tf.images.pixel_size import resolve_mpp
from eosin_tf.images.sources import Source
from eosin_tf.labels.regions import read_roi
from eosin_tf.model import Model, load_model
from eosin_tf.storage import file_hash, json_hash


@dataclass(frozen=True)
class Job:
    """`roi` is in the source's pixels."""

    source: Source
    settings: Settings
    model: Model
    roi: shapely.Geometry | None
    provenance: Provenance


@contextmanager
def open_job(image: ImageLike, settings: Settings) -> Iterator[Job]:
    """Do all that can refuse an image before a network runs."""
    model, sampling = load_model(settings.model), settings.sampling
    with open_image(image) as source:
        mpp, mpp_source = resolve_mpp(
            source.path, source.pixel_size, settings.mpp, settings.force_mpp
        )
        roi = read_roi(settings.roi, source, mpp) if settings.roi else None
        content_hash = input_hash(source.path) if source.is_file else _pixel_hash(source)
        made_from = [__version__, model.hash, sampling.samples, sampling.seed, mpp, content_hash]
        options = [mpp_source, settings.hpf_mm2, roi and roi.wkt, settings.synthetic]
        provenance = Provenance(
            eosin_tf=__version__,
            model_hash=model.hash,
            samples=sampling.samples,
            seed=sampling.seed,
            mpp=mpp,
            mpp_source=mpp_source,
            input_hash=content_hash,
            result_id=json_hash([made_from, options])[:24],
        )
        yield Job(source, settings, model, roi, provenance)


def input_hash(image: Path) -> str:
    """Of the file's bytes. Further files that hold its pixels are known by size and date."""
    companions = companion_files(image)
    if companions is None:
        return file_hash(image)
    stamps = sorted((path.name, path.stat().st_size, path.stat().st_mtime) for path in companions)
    return json_hash([file_hash(image), stamps])


def _pixel_hash(source: Source) -> str:
    pixels = source.levels[0].read(source.bounds)
    return json_hash([pixels.shape, hashlib.sha256(pixels.tobytes()).hexdigest()])
