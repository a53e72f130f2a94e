"""The epithelium's measures in each replicate, under a reader's decisions if there are any."""

from dataclasses import replace

import numpy as np
import shapely

from eosin_tf.clinical import ABSCESS_CELLS, DIAGNOSTIC
from eosin_tf.counting.clusters import find_clusters, largest_cluster
from eosin_tf.counting.decided import DecidedPoints, decide_points, field_geometry
from eosin_tf.counting.eoehss import score_features
from eosin_tf.counting.estimates import percentiles
from eosin_tf.counting.reviewed import recount
from eosin_tf.counting.search import totals_in_fields
from eosin_tf.counting.simulation import circumstances
from eosin_tf.images.grid import Box
from eosin_tf.result.data import ResultData
from eosin_tf.result.decisions import AreaVerdict, Review
from eosin_tf.result.histology import (
    SHARES,
    Abscess,
    Histology,
    HistologyReplicates,
    Measure,
    TissueSamples,
)
from eosin_tf.result.replicates import REPLICATES

_FIELD_SAMPLES = 800
_SURELY = 20.0  # The logit of what a person has drawn.
_HARDLY_EPITHELIUM = -4.0
_MOST_ABSCESSES, _ABSCESS_MARGIN_UM = 10, 8.0


def with_histology(result: ResultData, review: Review) -> ResultData:
    """The result with its histology, EoEHSS scores and abscesses as they are under a review."""
    peak_totals = result.replicate_peaks.totals if result.replicate_peaks else None
    if review.standing:
        tally = recount(result, review)
        points, peak_totals = tally.points, tally.totals
    else:
        points = decide_points(result, review)
    measured = measure_histology(result, points, review.areas)
    findings = replace(
        result.findings,
        histology=summarise_histology(measured),
        eoehss=score_features(None if _counts_any_tissue(result) else peak_totals, measured),
        abscesses=_find_abscesses(result, points, review.areas) if measured else [],
    )
    return replace(result, findings=findings, histology_replicates=measured)


def measure_histology(
    result: ResultData, points: DecidedPoints, areas: list[AreaVerdict]
) -> HistologyReplicates:
    """Empty where there is no epithelium.

    Args:
        result: Has the tissue and the candidates.
        points: The cells in each replicate.
        areas: What a reader has drawn or excluded.
    """
    samples = _possible_epithelium(result, areas)
    if samples is None:
        return {}
    mpp = result.findings.mpp
    positions, radius = points.positions * mpp, field_geometry(result)[1] * mpp
    weights = _in_epithelium(result, points, areas)
    is_cell = weights > 0
    is_cell[len(result.cells) : len(result.replicates.points)] = False  # Where cells may hide.
    measured = {"largest_abscess": largest_cluster(positions, is_cell)}
    if result.findings.fields:
        measured["share_at_least_15"] = share_at_least_15(positions, weights, radius, samples)
    return measured


def share_at_least_15(
    positions: np.ndarray, weights: np.ndarray, radius: float, samples: TissueSamples
) -> np.ndarray:
    """`[replicate]`: the share of the epithelium on which such a field is centred. All in µm."""
    centres = _thinned(samples)
    counts = totals_in_fields(positions, weights, radius, centres.points)
    return _share(counts >= DIAGNOSTIC, centres)


def summarise_histology(measured: HistologyReplicates) -> Histology | None:
    entries = {}
    for name, values in measured.items():
        figures = percentiles(values).astype(float).round(3)
        low, value, high = (figures if name in SHARES else figures.astype(int)).tolist()
        entries[name] = Measure(value, (low, high))
    return Histology(**entries) if entries else None


def _find_abscesses(
    result: ResultData, points: DecidedPoints, areas: list[AreaVerdict]
) -> list[Abscess]:
    """The clusters of points that are cells in most replicates, the largest first."""
    is_likely = 2 * np.count_nonzero(_in_epithelium(result, points, areas), axis=1) >= REPLICATES
    is_likely[len(result.cells) : len(result.replicates.points)] = False
    positions, mpp = points.positions[is_likely], result.findings.mpp
    abscesses = []
    for rows in find_clusters(positions * mpp)[:_MOST_ABSCESSES]:
        if len(rows) >= ABSCESS_CELLS:
            box = Box.around(*positions[rows].min(0), *positions[rows].max(0))
            bounds = box.grown(round(_ABSCESS_MARGIN_UM / mpp)).clipped(result.bounds)
            abscesses.append(Abscess(len(rows), bounds))
    return abscesses


def _possible_epithelium(result: ResultData, areas: list[AreaVerdict]) -> TissueSamples | None:
    """None unless some is likely. A marked region is taken whole, if it holds any."""
    samples = result.tissue_samples
    if samples is None:
        return None
    squamous = samples.squamous.astype(np.float32)
    if result.findings.region == "roi" and (squamous > 0).any():
        squamous[:] = _SURELY
    x, y = samples.points.T / result.findings.mpp
    for area in areas:
        if area.verdict != "confirmed":
            sign = 1 if area.verdict == "included" else -1
            squamous[shapely.contains_xy(area.geometry, x, y)] = sign * _SURELY
    if not (squamous > 0).any():
        return None
    return TissueSamples(samples.points, squamous)[squamous > _HARDLY_EPITHELIUM]


def _counts_any_tissue(result: ResultData) -> bool:
    return result.findings.region == "all_tissue" or not result.findings.fields


def _in_epithelium(
    result: ResultData, points: DecidedPoints, areas: list[AreaVerdict]
) -> np.ndarray:
    """`[point, replicate]`: the weights, also where the peak is searched in any tissue."""
    if not _counts_any_tissue(result):
        return points.weights
    return np.asarray(points.weights * _counts_here(result, points, areas)[:, None])


def _counts_here(result: ResultData, points: DecidedPoints, areas: list[AreaVerdict]) -> np.ndarray:
    """`[point]`: whether it lies in the epithelium, as far as anyone can say."""
    is_inside = points.counts.copy()
    if _counts_any_tissue(result):
        chances = np.array([cell.p_epithelium or 0 for cell in result.cells])
        drawn = shapely.union_all([area.geometry for area in areas if area.verdict == "included"])
        is_drawn_in = shapely.contains_xy(drawn, *points.positions[: len(chances)].T)
        is_inside[: len(chances)] &= (chances >= 0.5) | is_drawn_in
    return is_inside


def _thinned(samples: TissueSamples) -> TissueSamples:
    if len(samples) <= _FIELD_SAMPLES:
        return samples
    return samples[np.linspace(0, len(samples) - 1, _FIELD_SAMPLES).astype(int)]


def _share(is_so: np.ndarray, samples: TissueSamples) -> np.ndarray:
    """From `[sample, replicate]` to the share of each replicate's epithelium."""
    # A replicate that has none is measured where it comes nearest to having some.
    borders = np.minimum(circumstances().tissue_offset, samples.squamous.max())
    is_epithelium = samples.squamous[:, None] >= borders
    return np.asarray((is_so & is_epithelium).sum(0) / is_epithelium.sum(0))
