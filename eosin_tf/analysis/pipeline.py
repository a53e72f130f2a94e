"""The one path from pixels to counts: scan, census, fields, `Result`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from eosin_tf.analysis.cells import list_cells
from eosin_tf.analysis.jobs import Job
from eosin_tf.analysis.maps import ScannedMaps
from eosin_tf.analysis.pictures import take_pictures
from eosin_tf.analysis.result import Regions, Result
from eosin_tf.analysis.summary import Input, Summary
from eosin_tf.analysis.wording import conclusion
from eosin_tf.counting.census import Census, take_census
from eosin_tf.counting.fields import Survey, survey_fields
from eosin_tf.detection.scan import scan
from eosin_tf.images.files import stem
from eosin_tf.images.view import View
from eosin_tf.storage import to_json


def run_job(job: Job) -> Result:
    model, settings = job.model, job.settings
    seconds: dict[str, float] = {}
    with timed(seconds, "load_model"):
        sampler = model.sampler
    with timed(seconds, "scan"):
        view = View(job.source, job.provenance.mpp, model.mpp)
        scanned = scan(view, sampler, settings.sampling)
    with timed(seconds, "count"):
        seed = settings.sampling.seed
        census = take_census(scanned, model.calibration, model.familiar, seed, job.roi)
        survey = None
        if census.tissue_mm2 and view.area_mm2 >= settings.hpf_mm2:
            survey = survey_fields(census, settings.hpf_mm2)
    with timed(seconds, "pictures"):
        pictures = take_pictures(scanned, survey, census.tissue_mm2 > 0)
    outlines = {piece.id: piece.outline for piece in survey.pieces} if survey else {}
    return Result(
        summary=to_json(_summarise(job, census, survey, seconds)),
        cells=list_cells(census, job.provenance.result_id),
        regions=Regions(job.roi, outlines),
        replicates=census.replicates,
        replicate_peaks=survey.replicate_peaks if survey else None,
        pictures=pictures,
        map_reader=ScannedMaps(scanned.maps, view.scale),
        saves_slide_maps=settings.maps,
    )


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[stage] = round(time.perf_counter() - start, 3)


def _summarise(
    job: Job, census: Census, survey: Survey | None, seconds: dict[str, float]
) -> Summary:
    source = job.source
    summary = Summary(
        **vars(job.provenance),
        input=Input(source.path.name, stem(source.path), *source.bounds.size),
        kind="slide" if source.is_slide else "picture",
        synthetic=job.settings.synthetic,
        region="all_tissue" if job.roi is None else "roi",
        tissue_mm2=float(f"{census.tissue_mm2:.5g}"),
        cells=census.total(),
        peak=survey.peak if survey else None,
        fields=survey.fields if survey else [],
        fragments=survey.fragments if survey else [],
        trusted=census.tissue_mm2 > 0 and not census.warnings,
        warnings=census.warnings,
        seconds=seconds,
    )
    return replace(summary, conclusion=conclusion(summary))
