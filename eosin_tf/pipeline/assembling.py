"""From what was counted to a result's values."""

from dataclasses import replace

import numpy as np
import shapely

from eosin_tf.counting.image_count import ImageCount
from eosin_tf.detection.epithelium import TISSUE_STRIDE
from eosin_tf.detection.tissue_mask import MASK_DOWNSAMPLE
from eosin_tf.images.files import printable, stem
from eosin_tf.images.grid import block_sums
from eosin_tf.images.shapes import areas_of, trace
from eosin_tf.pipeline.jobs import Job
from eosin_tf.pipeline.peaks import FoundPeaks
from eosin_tf.result.cells import Cell
from eosin_tf.result.data import Regions
from eosin_tf.result.histology import TissueSamples
from eosin_tf.result.summary import Input, Summary
from eosin_tf.result.wording import conclusion
from eosin_tf.storage import stable_id

_MOST_TISSUE_SAMPLES = 50_000


def summarise(
    job: Job, counted: ImageCount, peaks: FoundPeaks, seconds: dict[str, float]
) -> Summary:
    """`seconds` is the time of each stage."""
    source, epithelium = job.source, counted.epithelium
    name = printable(source.path.name)
    short_name = printable(stem(source.path))
    width, height = source.bounds.size
    warnings = counted.warnings + peaks.warnings
    tissue_mm2 = counted.area_mm2(counted.scan.tissue.mask)
    summary = Summary(
        **vars(job.provenance),
        input=Input(name, short_name, width, height, name, list(source.scenes)),
        kind="slide" if source.is_slide else "picture",
        synthetic=job.settings.synthetic,
        region=job.region,
        tissue_mm2=tissue_mm2,
        epithelium_mm2=counted.area_mm2(epithelium.mask) if epithelium else None,
        cells=counted.total(),
        doubt=counted.doubt(),
        peak=peaks.peak,
        peak_any_tissue=peaks.any_tissue,
        criterion=peaks.criterion,
        regions=peaks.named,
        fields=peaks.fields,
        fragments=peaks.fragments,
        trusted=tissue_mm2 > 0 and not warnings,
        warnings=warnings,
        seconds=seconds,
    )
    return replace(summary, conclusion=conclusion(summary))


def outline_regions(job: Job, counted: ImageCount, peaks: FoundPeaks) -> Regions:
    roi = job.roi.outline if job.roi else None
    if counted.epithelium is None:
        return Regions(roi, peaks.outlines)
    view = counted.scan.view
    traced = trace(counted.epithelium.extent, MASK_DOWNSAMPLE * view.scale)
    inside = shapely.set_precision(traced & shapely.box(*view.source.bounds), 0.25)
    return Regions(roi, peaks.outlines, areas_of(inside))


def sample_tissue(counted: ImageCount) -> TissueSamples | None:
    """The tissue network's answers where tissue fills most of their square, or some of those."""
    if counted.epithelium is None:
        return None
    kinds, mask_pixels_a_side = counted.epithelium.kinds, TISSUE_STRIDE // MASK_DOWNSAMPLE
    tissue_mask_pixels = kinds.from_map(block_sums(counted.scan.tissue.mask, mask_pixels_a_side))
    rows = np.flatnonzero(tissue_mask_pixels >= mask_pixels_a_side**2 / 2)
    rows = rows[:: len(rows) // _MOST_TISSUE_SAMPLES + 1]
    centres = (np.column_stack([kinds.columns[rows], kinds.rows[rows]]) + 0.5) * TISSUE_STRIDE
    squamous = kinds.squamous[rows].mean(1) + counted.epithelium.shifts[rows]
    columns = (centres * counted.scan.view.mpp, squamous)
    return TissueSamples(*(column.astype(np.float32) for column in columns))


def list_cells(counted: ImageCount, result_id: str) -> list[Cell]:
    """In the order of the replicates' points."""
    candidates, view = counted.candidates, counted.scan.view
    centres = (candidates.centres * view.scale).round(2).tolist()
    probabilities = counted.probability.astype(float).round(4).tolist()
    epistemic = counted.epistemic.astype(float).round(4).tolist()
    areas = (candidates.areas * view.mpp**2).round(1).tolist()
    spreads = candidates.score_draws.std(1, dtype=float).round(4).tolist()
    outlines = (candidates.outlines * view.scale).clip(0, view.source.bounds.size).round(2)
    in_epithelium = [None] * len(candidates)
    if counted.epithelium:
        chances = counted.epithelium.probability(candidates.centres)
        in_epithelium = chances.astype(float).round(4).tolist()
    return [
        Cell(
            id=stable_id(result_id, "cell", row),
            x=x,
            y=y,
            probability=probabilities[row],
            detected=bool(counted.detected[row]),
            area_um2=areas[row],
            score_spread=spreads[row],
            outline=outlines[row],
            p_epithelium=in_epithelium[row],
            epistemic=epistemic[row],
        )
        for row, (x, y) in enumerate(centres)
    ]
