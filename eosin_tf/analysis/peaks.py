"""Which peaks an image has, and where there is too little to give one."""

import math
from dataclasses import dataclass, field

import numpy as np
import shapely

from eosin_tf.analysis.jobs import Job
from eosin_tf.counting.fields import (
    Field,
    FieldSize,
    Fragment,
    ImagePeak,
    NamedRegion,
    Peak,
    Survey,
)
from eosin_tf.counting.fragments import find_pieces
from eosin_tf.counting.image_count import ImageCount
from eosin_tf.counting.search import Peaks
from eosin_tf.counting.trust import Caution
from eosin_tf.detection.tissue_mask import SPOT
from eosin_tf.errors import UserError
from eosin_tf.images.grid import bounds_of
from eosin_tf.images.shapes import fill
from eosin_tf.images.view import View
from eosin_tf.limits import MAX_FIELD_MM2

_LEAST_FIELD_SHARE = 0.2  # With less of a field in tissue, a low count shows nothing.


@dataclass(frozen=True)
class FoundPeaks:
    """`fields` and `density` are of the region or, if it has no peak, of any tissue."""

    peak: ImagePeak | None = None
    any_tissue: ImagePeak | None = None
    replicate_peaks: Peaks | None = None
    fields: list[Field] = field(default_factory=list)
    density: np.ndarray | None = None
    fragments: list[Fragment] = field(default_factory=list)
    outlines: dict[int, shapely.Geometry] = field(default_factory=dict)
    named: list[NamedRegion] = field(default_factory=list)
    warnings: list[Caution] = field(default_factory=list)


def field_size(job: Job, view: View) -> FieldSize | None:
    """None for an image that is smaller than one field."""
    if not job.settings.one_field:
        area = job.settings.hpf_mm2
        return FieldSize.circle(area) if view.area_mm2 >= area else None
    if view.area_mm2 > MAX_FIELD_MM2:
        raise UserError(
            f"{job.source.path}: covers {view.area_mm2:.3g} mm², too much for one field. Check "
            "its pixel size, or leave out --one_field."
        )
    diagonal = math.hypot(*view.bounds.size) * view.mpp  # From anywhere, this takes in all of it.
    return FieldSize(float(f"{view.area_mm2:.3g}"), diagonal)


def spots_inside(outline: shapely.Geometry, view: View, shape: np.ndarray) -> np.ndarray:
    """A boolean array like `shape`: the spots in an outline that is in the source's pixels."""
    in_spots = shapely.transform(outline, lambda xy: xy / (view.scale * SPOT))
    return fill(shapely.get_parts(in_spots), bounds_of(shape))


def find_image_peaks(counted_image: ImageCount, size: FieldSize | None, job: Job) -> FoundPeaks:
    tissue = counted_image.scan.tissue
    if size is None or not tissue.mask.any():
        return FoundPeaks()

    def stands(peak: Peak, area_mm2: float) -> bool:
        """A count that reaches the threshold does so however little tissue holds it."""
        is_enough = area_mm2 >= _LEAST_FIELD_SHARE * size.area_mm2
        return is_enough or (area_mm2 > 0 and peak.p_at_least_15 > 0.5)

    anywhere = Survey(counted_image, size, any_tissue=True)
    is_limited = counted_image.region is not tissue.mask
    in_region = Survey(counted_image, size, any_tissue=False) if is_limited else anywhere
    peak, any_tissue = in_region.peak(), anywhere.peak()
    has_peak = stands(peak, counted_image.area_mm2(counted_image.region))
    has_any_peak = stands(any_tissue, tissue.area_mm2)
    warnings = []
    if not has_any_peak:
        message = f"Only {tissue.area_mm2:.2g} mm² of tissue was counted."
        warnings.append(Caution("too_little_tissue", round(tissue.area_mm2, 4), message))

    def peak_of(rows: np.ndarray, area_mm2: float) -> Peak | None:
        found = in_region.peak_among(rows)
        return found if stands(found, area_mm2) else None

    pieces, named = find_pieces(counted_image), []
    view = counted_image.scan.view
    points = counted_image.replicates.points / view.source_mpp
    for name, outline in job.roi.named.items() if job.roi else []:
        area = counted_image.area_mm2(spots_inside(outline, view, tissue.mask) & tissue.mask)
        rows = np.flatnonzero(shapely.contains_xy(outline, *points.T))
        named.append(NamedRegion(name, area, peak_of(rows, area)))
    shown = in_region if has_peak else anywhere
    return FoundPeaks(
        peak=peak if has_peak else None,
        any_tissue=any_tissue if has_any_peak else None,
        replicate_peaks=in_region.replicate_peaks if has_peak else None,
        fields=shown.highest_fields(),
        density=shown.density,
        fragments=[
            Fragment(
                p.id,
                p.bounds,
                p.tissue_mm2,
                in_region.peak_among(p.points) if p.region_mm2 else None,
            )
            for p in pieces
        ],
        outlines={piece.id: piece.outline for piece in pieces},
        named=named,
        warnings=warnings,
    )
