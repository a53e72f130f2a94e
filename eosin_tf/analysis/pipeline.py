"""The one path from pixels to counts: tissue, scan, count, peaks, `Result`."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import shapely

from eosin_tf.analysis.cells import list_cells
from eosin_tf.analysis.jobs import Job
from eosin_tf.analysis.maps import ScannedMaps
from eosin_tf.analysis.peaks import FoundPeaks, field_size, find_image_peaks, spots_inside
from eosin_tf.analysis.pictures import take_pictures
from eosin_tf.analysis.result import Regions, Result
from eosin_tf.analysis.summary import Input, Provenance, Region, Summary
from eosin_tf.analysis.wording import conclusion
from eosin_tf.counting.image_count import ImageCount, count_image
from eosin_tf.detection.scan import Scan, scan
from eosin_tf.detection.tissue_mask import SPOT, TissueMask, find_tissue
from eosin_tf.errors import UserError
from eosin_tf.images.files import printable, stem
from eosin_tf.images.shapes import areas_of, trace
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.labels.regions import Roi
from eosin_tf.storage import to_json

# An outline is on glass if less of it than this is tissue, unless it takes in most of a fragment.
_LEAST_TISSUE_IN_ROI = 0.25


def run_job(job: Job) -> Result:
    with ThreadPoolExecutor(1) as pool:
        # Hashing a large slide takes seconds, which need not delay the scan.
        return _run(job, pool.submit(lambda: job.provenance))


def _run(job: Job, hashing: Future[Provenance]) -> Result:
    model, settings, roi = job.model, job.settings, job.roi
    view = View(job.source, job.mpp, model.mpp)
    size = field_size(job, view)
    seconds: dict[str, float] = {}
    with timed(seconds, "load_model"):
        networks = load_networks(model, settings.runtime)
    with timed(seconds, "scan"):
        tissue = find_tissue(view)
        if roi:
            tissue = _tissue_in(roi, tissue, view)
        scanned = scan(view, tissue, networks, settings.sampling)
    with timed(seconds, "count"):
        if roi:
            scanned = _cells_in(roi, scanned)
        in_epithelium = _region(job) == "epithelium"
        seed = settings.sampling.seed
        counted_image = count_image(scanned, model.calibration, model.familiar, seed, in_epithelium)
        peaks = find_image_peaks(counted_image, size, job)
    with timed(seconds, "pictures"):
        pictures = take_pictures(scanned, peaks.fields, peaks.density)
    result_id = hashing.result().result_id
    return Result(
        summary=to_json(_summarise(job, counted_image, peaks, seconds)),
        cells=list_cells(counted_image, result_id),
        regions=Regions(roi.outline if roi else None, peaks.outlines, _epithelium(counted_image)),
        replicates=counted_image.replicates,
        replicate_peaks=peaks.replicate_peaks,
        pictures=pictures,
        map_reader=ScannedMaps(scanned.maps, view.scale),
        saves_slide_maps=settings.maps,
    )


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 3)


def _region(job: Job) -> Region:
    if job.roi:
        return "roi"
    return (
        "epithelium" if job.settings.tissue == "epithelium" and job.model.tissue else "all_tissue"
    )


def _tissue_in(roi: Roi, tissue: TissueMask, view: View) -> TissueMask:
    spots = spots_inside(roi.outline, view, tissue.mask)
    within = tissue.within(spots)
    sizes = np.bincount(tissue.fragments[tissue.mask], minlength=1)
    taken = np.bincount(tissue.fragments[within.mask], minlength=len(sizes))
    takes_a_fragment = 2 * taken.sum() > sizes[taken > 0].sum()
    if taken.sum() <= _LEAST_TISSUE_IN_ROI * np.count_nonzero(spots) and not takes_a_fragment:
        raise UserError(
            f"{roi.path}: lies mostly on glass in {view.source.path.name}. Check that it was drawn "
            "on that image."
        )
    return within


def _cells_in(roi: Roi, scanned: Scan) -> Scan:
    centres = scanned.candidates.centres * scanned.view.scale
    return replace(
        scanned, candidates=scanned.candidates[shapely.contains_xy(roi.outline, *centres.T)]
    )


def _epithelium(counted_image: ImageCount) -> shapely.Geometry | None:
    if counted_image.epithelium is None:
        return None
    view = counted_image.scan.view
    outline = trace(counted_image.epithelium.extent, SPOT * view.scale)
    return areas_of(shapely.set_precision(outline & shapely.box(*view.source.bounds), 0.25))


def _summarise(
    job: Job, counted_image: ImageCount, peaks: FoundPeaks, seconds: dict[str, float]
) -> Summary:
    source, warnings = job.source, counted_image.warnings + peaks.warnings
    tissue_mm2 = counted_image.area_mm2(counted_image.scan.tissue.mask)
    name = printable(source.path.name)
    summary = Summary(
        **vars(job.provenance),
        input=Input(
            name, printable(stem(source.path)), *source.bounds.size, name, list(source.scenes)
        ),
        kind="slide" if source.is_slide else "picture",
        synthetic=job.settings.synthetic,
        region=_region(job),
        tissue_mm2=tissue_mm2,
        epithelium_mm2=counted_image.area_mm2(counted_image.epithelium.mask)
        if counted_image.epithelium
        else None,
        cells=counted_image.total(),
        peak=peaks.peak,
        peak_any_tissue=peaks.any_tissue,
        regions=peaks.named,
        fields=peaks.fields,
        fragments=peaks.fragments,
        trusted=tissue_mm2 > 0 and not warnings,
        warnings=warnings,
        seconds=seconds,
    )
    return replace(summary, conclusion=conclusion(summary))
