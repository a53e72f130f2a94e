"""An image that is open and checked, and the identity of the result that it will have."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from eosin_tf import __version__
from eosin_tf.analysis.settings import Settings
from eosin_tf.analysis.summary import Provenance
from eosin_tf.errors import UserError
from eosin_tf.images.arrays import ImageLike, open_image
from eosin_tf.images.files import input_hash
from eosin_tf.images.pixel_size import resolve_mpp
from eosin_tf.images.source import Source
from eosin_tf.labels.regions import Roi, read_roi
from eosin_tf.model import Model, load_model
from eosin_tf.storage import json_hash


@dataclass(frozen=True)
class Job:
    source: Source
    settings: Settings
    model: Model
    roi: Roi | None
    provenance: Provenance


@contextmanager
def open_job(
    image: ImageLike, settings: Settings, roi_file: Path | UserError | None
) -> Iterator[Job]:
    """Do all that can refuse an image before a network runs."""
    if isinstance(roi_file, UserError):
        raise roi_file
    model, sampling = load_model(settings.model), settings.sampling
    with open_image(image) as source:
        mpp, mpp_source = resolve_mpp(
            source.path, source.pixel_size, settings.mpp, settings.force_mpp
        )
        roi = read_roi(roi_file, source, mpp) if roi_file else None
        content_hash = input_hash(source.path) if source.is_file else _pixel_hash(source)
        made_from = [__version__, model.hash, sampling.samples, sampling.seed, mpp, content_hash]
        options = [
            mpp_source,
            settings.tissue,
            settings.hpf_mm2,
            settings.one_field,
            settings.runtime,
        ]
        outlines = (
            [roi.outline.wkt, {name: part.wkt for name, part in roi.named.items()}] if roi else None
        )
        provenance = Provenance(
            eosin_tf=__version__,
            model_hash=model.hash,
            samples=sampling.samples,
            seed=sampling.seed,
            mpp=mpp,
            mpp_source=mpp_source,
            input_hash=content_hash,
            result_id=json_hash([made_from, options, outlines, settings.synthetic])[:24],
        )
        yield Job(source, settings, model, roi, provenance)


def _pixel_hash(source: Source) -> str:
    pixels = source.levels[0].read(source.bounds)
    return json_hash([pixels.shape, hashlib.sha256(pixels.tobytes()).hexdigest()])
