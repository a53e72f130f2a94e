"""An image that is open and checked, and the identity of the result that it will have."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from eosin_tf.counting.fields import FieldSize
from eosin_tf.errors import UserError
from eosin_tf.images.arrays import ImageLike, open_image
from eosin_tf.images.files import input_hash
from eosin_tf.images.source import Source
from eosin_tf.labels.regions import GivenRoi, Roi, read_roi
from eosin_tf.model.loading import Model, load_model
from eosin_tf.pipeline.scale import field_size, find_mpp, with_cut_out_field
from eosin_tf.pipeline.settings import Settings
from eosin_tf.result.summary import Provenance, Region
from eosin_tf.storage import json_hash
from eosin_tf.version import __version__


@dataclass(frozen=True)
class Job:
    """What `run_job` needs.

    Attributes:
        mpp: The source's pixel size. `mpp_source` says how that is known.
        field: None for an image that is smaller than one.
    """

    source: Source
    settings: Settings
    model: Model
    roi: Roi | None
    mpp: float
    mpp_source: str
    field: FieldSize | None

    @property
    def region(self) -> Region:
        """Where the peak is searched."""
        if self.roi:
            return "roi"
        if self.settings.tissue == "epithelium" and self.model.tissue:
            return "epithelium"
        return "all_tissue"

    @cached_property
    def provenance(self) -> Provenance:
        """The first use reads the whole file."""
        source, settings, roi = self.source, self.settings, self.roi
        sampling = settings.sampling
        content_hash = input_hash(source.path) if source.is_file else _pixel_hash(source)
        outlines = None
        if roi:
            named = {name: part.wkt for name, part in roi.named.items()}
            outlines = [roi.outline.wkt, named]
        scanned = [__version__, self.model.base_hash, content_hash, outlines, self.mpp]
        scanned_how = [sampling.samples, sampling.seed, settings.runtime]
        framed = [self.mpp_source, settings.one_field]
        scan_id = json_hash([scanned, scanned_how, framed])[:24]
        field_mm2 = self.field.area_mm2 if self.field else None
        counted_how = [self.model.hash, settings.tissue, field_mm2, repr(settings.rule)]
        return Provenance(
            eosin_tf=__version__,
            model_hash=self.model.hash,
            samples=sampling.samples,
            seed=sampling.seed,
            mpp=self.mpp,
            mpp_source=self.mpp_source,
            input_hash=content_hash,
            result_id=json_hash([scan_id, counted_how, settings.synthetic])[:24],
            scan_id=scan_id,
            base_model_hash=self.model.base_hash,
        )


@contextmanager
def open_job(image: ImageLike, settings: Settings, given_roi: GivenRoi) -> Iterator[Job]:
    """Do all that can refuse an image before a network runs.

    Args:
        image: A path, a PIL image, or an RGB array of `[height, width, 3]`.
        settings: The options of `predict`.
        given_roi: This image's entry from `assign_rois`.
    """
    if isinstance(given_roi, UserError):
        raise given_roi
    model = load_model(settings.model)
    with open_image(image) as opened:
        source = with_cut_out_field(opened, settings)
        mpp, mpp_source = find_mpp(source, settings)
        field = field_size(source, settings, mpp, mpp_source)
        roi = read_roi(given_roi, source, mpp) if given_roi is not None else None
        yield Job(source, settings, model, roi, mpp, mpp_source, field)


def _pixel_hash(source: Source) -> str:
    pixels = source.levels[0].read(source.bounds)
    return json_hash([pixels.shape, hashlib.sha256(pixels.tobytes()).hexdigest()])
