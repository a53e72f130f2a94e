"""The one path from pixels to counts."""

from eosin_tf.counting.histology import with_histology
from eosin_tf.counting.image_count import count_image
from eosin_tf.detection.packing import scan_packer, unpack_scan
from eosin_tf.detection.scan import Scan, scan
from eosin_tf.detection.tissue_mask import find_tissue
from eosin_tf.images.pyramid import with_sound_levels
from eosin_tf.images.view import View
from eosin_tf.inference.networks import load_networks
from eosin_tf.pipeline.assembling import list_cells, outline_regions, sample_tissue, summarise
from eosin_tf.pipeline.gaps import check_no_gaps
from eosin_tf.pipeline.jobs import Job
from eosin_tf.pipeline.maps import ScannedMaps
from eosin_tf.pipeline.peaks import find_image_peaks
from eosin_tf.pipeline.pictures import take_pictures
from eosin_tf.pipeline.roi import cells_in, tissue_in
from eosin_tf.result.data import ResultData
from eosin_tf.threads import in_background
from eosin_tf.timing import timed


def run_job(job: Job, earlier_scan: bytes | None = None) -> ResultData:
    """Find the tissue, scan it, count, search for the peak and take pictures.

    Args:
        job: An open image with its model and settings, from `open_job`.
        earlier_scan: From a result with the same `scan_id`. No network runs then.
    """
    model, roi = job.model, job.roi
    hashing = in_background(lambda: job.provenance)  # A large slide takes seconds to hash.
    seconds: dict[str, float] = {}
    scanned = _scan(job, earlier_scan, seconds)
    with timed(seconds, "count"):
        in_epithelium, seed = job.region == "epithelium", job.settings.sampling.seed
        provenance = hashing.result()
        chosen = cells_in(roi, scanned) if roi else scanned
        counted = count_image(chosen, model, seed, in_epithelium, provenance.input_hash)
        peaks = find_image_peaks(counted, job.field, job)
    with timed(seconds, "pictures"):
        pictures = take_pictures(counted.scan, peaks.fields, peaks.density)
    result = ResultData(
        findings=summarise(job, counted, peaks, seconds),
        cells=list_cells(counted, provenance.result_id),
        regions=outline_regions(job, counted, peaks),
        replicates=counted.replicates,
        replicate_peaks=peaks.replicate_peaks,
        pictures=pictures,
        map_reader=ScannedMaps(counted.scan.maps, scanned.view.scale),
        raw_scores=counted.scores,
        tissue_samples=sample_tissue(counted),
        criterion_fields=peaks.criterion_fields,
        packed_scan=scan_packer(scanned),
    )
    with timed(seconds, "histology"):
        return with_histology(result, result.review_of([]))


def _scan(job: Job, earlier_scan: bytes | None, seconds: dict[str, float]) -> Scan:
    with timed(seconds, "find_tissue"):
        view = View(with_sound_levels(job.source, job.mpp), job.mpp, job.model.mpp)
        tissue = find_tissue(view)
        if job.roi:
            tissue = tissue_in(job.roi, tissue, view)
    if earlier_scan and (stored := unpack_scan(earlier_scan, view, tissue)):
        return stored
    with timed(seconds, "load_model"):
        networks = load_networks(job.model, job.settings.runtime)
    with timed(seconds, "scan"):
        scanned = scan(view, tissue, networks, job.settings.sampling)
        check_no_gaps(scanned)
    return scanned
