"""`maps.ome.tif`: a result's probability and uncertainty maps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from eosin_tf.errors import reading
from eosin_tf.images.grid import Box
from eosin_tf.result.data import ResultData
from eosin_tf.result.maps import CHANNELS, MapPyramid
from eosin_tf.threads import in_parallel

_TILE, _LEVEL_STEP = 512, 4
_SMALLEST_LEVEL = {"slide": 1024, "picture": 4096}  # Its longer side at most, in pixels.
MAPS_FILE = "maps.ome.tif"


@dataclass(frozen=True)
class StoredMaps:
    path: Path

    def read(self, channel: str, box: Box) -> np.ndarray:
        import tifffile

        from eosin_tf.images.segments import Segments

        with (
            reading(self.path, "maps", "Restore it, or run predict again."),
            tifffile.TiffFile(self.path) as file,
        ):
            return Segments(file.pages[CHANNELS.index(channel)]).read(box, missing=0)[..., 0]


def write_maps(result: ResultData, maps: MapPyramid, path: Path) -> None:
    """A tiled float32 OME-TIFF, with smaller levels down to one that fits a screen."""
    import imagecodecs
    import tifffile

    findings, bounds = result.findings, result.bounds
    longer_side = max(bounds.size)
    downsamples = [1]
    while longer_side / downsamples[-1] > _SMALLEST_LEVEL[findings.kind]:
        downsamples.append(downsamples[-1] * _LEVEL_STEP)
    side = min(_TILE, 16 * math.ceil(longer_side / 16))  # TIFF tiles are multiples of 16.

    def deflate(values: np.ndarray) -> bytes:
        return bytes(imagecodecs.zlibng_encode(values.tobytes(), level=2))

    empty = deflate(np.zeros((side, side), np.float32))

    def encode(channel: str, downsample: int, tile: Box) -> bytes:
        return deflate(maps.resample(channel, tile, downsample))

    def tiles(level: Box, downsample: int) -> Iterator[bytes]:
        boxes = list(level.blocks(side))
        filled = dict.fromkeys(box for box in boxes if maps.covers(box, downsample))
        for channel in CHANNELS:
            encoded = in_parallel(partial(encode, channel, downsample), list(filled))
            yield from (next(encoded) if box in filled else empty for box in boxes)

    metadata = {
        "axes": "CYX",
        "Channel": {"Name": list(CHANNELS)},
        "PhysicalSizeX": findings.mpp,
        "PhysicalSizeY": findings.mpp,
    }
    with tifffile.TiffWriter(path, bigtiff=findings.kind == "slide", ome=True) as file:
        for downsample in downsamples:
            level, is_first = bounds.scaled(1 / downsample), downsample == 1
            file.write(
                tiles(level, downsample),
                shape=(len(CHANNELS), *level.shape),
                dtype=np.float32,
                tile=(side, side),
                compression="zlib",
                photometric="minisblack",
                subifds=len(downsamples) - 1 if is_first else None,
                subfiletype=0 if is_first else 1,
                metadata=metadata if is_first else None,
            )
