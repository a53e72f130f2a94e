"""`details.npz`: the parts of a result that its other files do not hold."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import shapely

from eosin_tf.result.cells import RawScores
from eosin_tf.result.data import Regions, ResultData
from eosin_tf.result.histology import TITLES, HistologyReplicates, TissueSamples
from eosin_tf.result.pictures import Pictures
from eosin_tf.result.replicates import REPLICATES, ChosenFields, Peaks, Replicates, deflated

DETAILS = "details.npz"
_SCORES, _TISSUE, _CRITERION = "scores_", "tissue_", "criterion_"
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Details:
    regions: Regions
    replicates: Replicates
    replicate_peaks: Peaks | None
    pictures: Pictures
    raw_scores: RawScores | None = None
    tissue_samples: TissueSamples | None = None
    histology_replicates: HistologyReplicates = field(default_factory=dict)
    criterion_fields: ChosenFields | None = None


@dataclass(frozen=True)
class Totals:
    """`[replicate]` each: what a study needs of a result, which is far less than all of it."""

    peak: np.ndarray
    weakest_field: np.ndarray | None = None
    histology: HistologyReplicates = field(default_factory=dict)


@dataclass(frozen=True)
class _Outlines:
    """`Regions`, as well-known binary."""

    roi: bytes | None
    fragments: dict[int, bytes]
    epithelium: bytes | None


def write_details(result: ResultData, path: Path) -> None:
    regions = result.regions
    outlines = _Outlines(
        roi=shapely.to_wkb(regions.roi),
        fragments={number: shape.wkb for number, shape in regions.fragments.items()},
        epithelium=shapely.to_wkb(regions.epithelium),
    )
    encoded = {
        "outcomes": deflated(result.replicates.packed),
        "outlines": msgspec.msgpack.encode(outlines),
        "pictures": msgspec.msgpack.encode(result.pictures),
    }
    arrays = {name: np.frombuffer(data, np.uint8) for name, data in encoded.items()}
    arrays["points"] = result.replicates.points
    if result.replicate_peaks is not None:
        arrays["peak_totals"] = result.replicate_peaks.totals
        arrays["peak_centres"] = result.replicate_peaks.centres
    if result.raw_scores is not None:
        arrays |= _prefixed(_SCORES, vars(result.raw_scores))
    if result.tissue_samples is not None:
        arrays |= _prefixed(_TISSUE, vars(result.tissue_samples))
    if result.criterion_fields is not None:
        arrays |= _prefixed(_CRITERION, vars(result.criterion_fields))
    if measured := result.histology_replicates:
        # One array, since a study reads it for thousands of results.
        unknown = np.full(REPLICATES, np.nan)
        arrays["histology"] = np.array([measured.get(name, unknown) for name in TITLES], "f4")
    np.savez(path, allow_pickle=False, **arrays)


def read_details(path: Path) -> Details:
    with np.load(path) as stored:
        points = stored["points"]
        packed = np.frombuffer(zlib.decompress(stored["outcomes"]), np.uint8)
        outlines = msgspec.msgpack.decode(stored["outlines"], type=_Outlines)
        pictures = msgspec.msgpack.decode(stored["pictures"], type=Pictures)
        peaks = None
        if "peak_totals" in stored:
            peaks = Peaks(stored["peak_totals"], stored["peak_centres"])
        raw_scores, histology = raw_scores_in(stored), _histology_in(stored)
        tissue = _with_prefix(_TISSUE, stored)
        criterion = _with_prefix(_CRITERION, stored)
    regions = Regions(
        roi=shapely.from_wkb(outlines.roi),
        fragments={number: shapely.from_wkb(data) for number, data in outlines.fragments.items()},
        epithelium=shapely.from_wkb(outlines.epithelium),
    )
    replicates = Replicates(points, packed.reshape(len(points), -1))
    samples = TissueSamples(**tissue) if tissue else None
    chosen = ChosenFields(**criterion) if criterion else None
    return Details(regions, replicates, peaks, pictures, raw_scores, samples, histology, chosen)


def raw_scores_in(stored: Arrays) -> RawScores | None:
    """From the open file, which reads only what is asked for."""
    scores = _with_prefix(_SCORES, stored)
    if not scores:
        return None
    return RawScores(scores["logits"], scores["spreads"], scores["crowds"], scores["look"].tolist())


def totals_in(stored: Arrays) -> Totals:
    """The same, of a result that has a peak."""
    has_criterion = f"{_CRITERION}totals" in stored
    weakest = stored[f"{_CRITERION}totals"][:, -1] if has_criterion else None
    return Totals(stored["peak_totals"], weakest, _histology_in(stored))


def _histology_in(stored: Arrays) -> HistologyReplicates:
    rows = zip(TITLES, stored["histology"], strict=True) if "histology" in stored else ()
    return {name: values for name, values in rows if not np.isnan(values[0])}


def _prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: values for name, values in arrays.items()}


def _with_prefix(prefix: str, stored: Arrays) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)}
