"""An image that is open and checked, and the identity of the result that it will have."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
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
from eosin_tf.model.loading import Model, load_model
from eosin_tf.storage import json_hash


@dataclass(frozen=True)
class Job:
    """`mpp` is the source's pixel size, and `mpp_source` says how that is known."""

    source: Source
    settings: Settings
    model: Model
    roi: Roi | None
    mpp: float
    mpp_source: str

    @cached_property
    def provenance(self) -> Provenance:
        """The first use reads the whole file."""
        source, settings, sampling, roi = (
            self.source,
            self.settings,
            self.settings.sampling,
            self.roi,
        )
        content_hash = input_hash(source.path) if source.is_file else _pixel_hash(source)
        model_hash = self.model.hash
        made_from = [
            __version__,
            model_hash,
            sampling.samples,
            sampling.seed,
            self.mpp,
            content_hash,
        ]
        options = [
            self.mpp_source,
            settings.tissue,
            settings.hpf_mm2,
            settings.one_field,
            settings.runtime,
        ]
        outlines = (
            [roi.outline.wkt, {name: part.wkt for name, part in roi.named.items()}] if roi else None
        )
        return Provenance(
            eosin_tf=__version__,
            model_hash=model_hash,
            samples=sampling.samples,
            seed=sampling.seed,
            mpp=self.mpp,
            mpp_source=self.mpp_source,
            input_hash=content_hash,
            result_id=json_hash([made_from, options, outlines, settings.synthetic])[:24],
        )


@contextmanager
def open_job(
    image: ImageLike, settings: Settings, roi_file: Path | UserError | None
) -> Iterator[Job]:
    """Do all that can refuse an image before a network runs."""
    if isinstance(roi_file, UserError):
        raise roi_file
    model = load_model(settings.model)
    with open_image(image) as source:
        mpp, mpp_source = resolve_mpp(
            source.path, source.pixel_size, settings.mpp, settings.force_mpp
        )
        roi = read_roi(roi_file, source, mpp) if roi_file else None
        yield Job(source, settings, model, roi, mpp, mpp_source)


def _pixel_hash(source: Source) -> str:
    pixels = source.levels[0].read(source.bounds)
    return json_hash([pixels.shape, hashlib.sha256(pixels.tobytes()).hexdigest()])
