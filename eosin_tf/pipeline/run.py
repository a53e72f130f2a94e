"""The one path from pixels to counts."""

from eosin_tf.counting.image_count import count_image
from eosin_tf.detection.scan import scan
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.pyramid import with_sound_levels
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.pipeline.assembling import list_cells, outline_regions, summarise
from eosin_tf.pipeline.gaps import check_no_gaps
from eosin_tf.pipeline.jobs import Job
from eosin_tf.pipeline.maps import ScannedMaps
from eosin_tf.pipeline.peaks import find_image_peaks
from eosin_tf.pipeline.pictures import take_pictures
from eosin_tf.pipeline.roi import cells_in, tissue_in
from eosin_tf.result.data import ResultData
from eosin_tf.threads import in_background
from eosin_tf.timing import timed


def run_job(job: Job) -> ResultData:
    """Find the tissue, scan it, count, search for the peak and take pictures.

    Args:
        job: An open image with its model and settings, from `open_job`.
    """
    model, settings, roi = job.model, job.settings, job.roi
    hashing = in_background(lambda: job.provenance)  # A large slide takes seconds to hash.
    seconds: dict[str, float] = {}
    with timed(seconds, "load_model"):
        networks = load_networks(model, settings.runtime)
    with timed(seconds, "scan"):
        view = View(with_sound_levels(job.source, job.mpp), job.mpp, model.mpp)
        tissue = find_tissue(view)
        if roi:
            tissue = tissue_in(roi, tissue, view)
        scanned = scan(view, tissue, networks, settings.sampling)
        check_no_gaps(scanned)
    with timed(seconds, "count"):
        if roi:
            scanned = cells_in(roi, scanned)
        in_epithelium = job.region == "epithelium"
        seed = settings.sampling.seed
        counted = count_image(scanned, model.calibration, model.familiar, seed, in_epithelium)
        peaks = find_image_peaks(counted, job.field, job)
    with timed(seconds, "pictures"):
        pictures = take_pictures(counted.scan, peaks.fields, peaks.density)
    result_id = hashing.result().result_id
    return ResultData(
        findings=summarise(job, counted, peaks, seconds),
        cells=list_cells(counted, result_id),
        regions=outline_regions(job, counted, peaks),
        replicates=counted.replicates,
        replicate_peaks=peaks.replicate_peaks,
        pictures=pictures,
        map_reader=ScannedMaps(counted.scan.maps, view.scale),
    )
