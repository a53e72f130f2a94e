"""Which peaks an image has, and where there is too little to give one."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from eosin_tf.counting.criterion import judge_fields
from eosin_tf.counting.fields import FieldSearch, FieldSize
from eosin_tf.counting.fragments import Piece, find_pieces
from eosin_tf.counting.image_count import ImageCount
from eosin_tf.labels.regions import Roi
from eosin_tf.pipeline.jobs import Job
from eosin_tf.pipeline.roi import mask_pixels_inside
from eosin_tf.result.counts import (
    Caution,
    Criterion,
    Field,
    Fragment,
    ImagePeak,
    NamedRegion,
    Peak,
    Rule,
)
from eosin_tf.result.replicates import ChosenFields, Peaks

_LEAST_FIELD_SHARE = 0.2  # With less of a field in tissue, a low count shows nothing.
_FIELD_SHARE_FOR_ROOM = 0.5  # The same for each of several, which must also fit side by side.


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
    criterion: Criterion | None = None
    criterion_fields: ChosenFields | None = None


def find_image_peaks(counted: ImageCount, size: FieldSize | None, job: Job) -> FoundPeaks:
    """Search the region, any tissue, each fragment and each named region.

    Args:
        counted: The candidates with their replicates.
        size: Of one field; None for an image that is smaller.
        job: Has the marked regions.
    """
    tissue = counted.scan.tissue
    if size is None or not tissue.mask.any():
        return FoundPeaks()
    anywhere = FieldSearch(counted, size, any_tissue=True)
    is_limited = counted.region is not tissue.mask
    in_region = FieldSearch(counted, size, any_tissue=False) if is_limited else anywhere
    peak, any_tissue = in_region.peak(), anywhere.peak()
    region_mm2 = counted.area_mm2(counted.region)
    has_peak = _stands(peak, region_mm2, size)
    has_any_peak = _stands(any_tissue, tissue.area_mm2, size)
    warnings = []
    if not has_any_peak:
        message = f"Only {tissue.area_mm2:.2g} mm² of tissue was counted."
        warnings.append(Caution("too_little_tissue", round(tissue.area_mm2, 4), message))
    pieces = find_pieces(counted)
    shown = in_region if has_peak else anywhere
    found = FoundPeaks(
        peak=peak if has_peak else None,
        any_tissue=any_tissue if has_any_peak else None,
        replicate_peaks=in_region.replicate_peaks if has_peak else None,
        fields=shown.highest_fields(),
        density=shown.density,
        fragments=[_fragment(piece, in_region) for piece in pieces],
        outlines={piece.id: piece.outline for piece in pieces},
        named=_named_regions(job.roi, counted, in_region) if job.roi else [],
        warnings=warnings,
    )
    rule = job.settings.rule
    return _with_criterion(found, rule, in_region, region_mm2) if rule and has_peak else found


def _with_criterion(
    found: FoundPeaks, rule: Rule, search: FieldSearch, region_mm2: float
) -> FoundPeaks:
    """The fields shown are then the criterion's."""
    fields, chosen = search.fields_for(rule)
    criterion, warnings = judge_fields(chosen, rule), list(found.warnings)
    has_room = region_mm2 >= rule.fields * _FIELD_SHARE_FOR_ROOM * search.size.area_mm2
    if rule.fields > 1 and not has_room and criterion.probability < 0.5:
        message = f"Only {region_mm2:.2g} mm² was counted, too little for {rule.fields} fields."
        warnings.append(Caution("too_little_tissue", round(region_mm2, 4), message))
    return replace(
        found, fields=fields, criterion=criterion, criterion_fields=chosen, warnings=warnings
    )


def _stands(peak: Peak, area_mm2: float, size: FieldSize) -> bool:
    """A count that reaches the threshold does so however little tissue holds it."""
    is_enough = area_mm2 >= _LEAST_FIELD_SHARE * size.area_mm2
    is_high = area_mm2 > 0 and peak.p_at_least_15 > 0.5
    return is_enough or is_high


def _fragment(piece: Piece, search: FieldSearch) -> Fragment:
    peak = search.peak_among(piece.points) if piece.region_mm2 else None
    return Fragment(piece.id, piece.bounds, piece.tissue_mm2, peak)


def _named_regions(roi: Roi, counted: ImageCount, search: FieldSearch) -> list[NamedRegion]:
    view, tissue = counted.scan.view, counted.scan.tissue.mask
    points = counted.replicates.points / view.source_mpp
    regions = []
    for name, outline in roi.named.items():
        mask_pixels = mask_pixels_inside(outline, view, tissue)
        area_mm2 = counted.area_mm2(mask_pixels & tissue)
        inside = shapely.contains_xy(outline, *points.T)
        peak = search.peak_among(np.flatnonzero(inside))
        stands = _stands(peak, area_mm2, search.size)
        regions.append(NamedRegion(name, area_mm2, peak if stands else None))
    return regions
