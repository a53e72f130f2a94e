"""`details.npz`: the parts of a result that its other files do not hold."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import shapely

from eosin_tf.result.data import Regions, ResultData
from eosin_tf.result.pictures import Pictures
from eosin_tf.result.replicates import Peaks, Replicates

DETAILS = "details.npz"


@dataclass(frozen=True)
class Details:
    regions: Regions
    replicates: Replicates
    replicate_peaks: Peaks | None
    pictures: Pictures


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
        "outcomes": zlib.compress(result.replicates.packed.tobytes(), 1),
        "outlines": msgspec.msgpack.encode(outlines),
        "pictures": msgspec.msgpack.encode(result.pictures),
    }
    arrays = {name: np.frombuffer(data, np.uint8) for name, data in encoded.items()}
    arrays["points"] = result.replicates.points
    if result.replicate_peaks is not None:
        arrays["peak_totals"] = result.replicate_peaks.totals
        arrays["peak_centres"] = result.replicate_peaks.centres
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
    regions = Regions(
        roi=shapely.from_wkb(outlines.roi),
        fragments={number: shapely.from_wkb(data) for number, data in outlines.fragments.items()},
        epithelium=shapely.from_wkb(outlines.epithelium),
    )
    replicates = Replicates(points, packed.reshape(len(points), -1))
    return Details(regions, replicates, peaks, pictures)
