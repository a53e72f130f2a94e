"""The mask, the paper's panel and the maps, in the input's pixels."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from eosin_tf.analysis.maps import ScannedMaps
from eosin_tf.analysis.result import Result
from eosin_tf.detection.maps import CHANNELS
from eosin_tf.images.grid import Box
from eosin_tf.threads import in_parallel

_PANEL_SIDE, _CAPTION_HEIGHT, _GAP = 1024, 22, 6
_TILE, _LEVEL_STEP = 512, 4
_SMALLEST_LEVEL = {"slide": 1024, "picture": 4096}  # Its longer side at most, in pixels.
_BILINEAR = Image.Resampling.BILINEAR


def write_mask_and_panel(result: Result, folder: Path) -> None:
    """For a picture: its mask, and input, mask and entropy side by side."""
    mask = Image.fromarray(result.mask * np.uint8(255))
    mask.save(folder / "mask.png", compress_level=1)
    whole = result.pictures.whole
    if whole is None or result.map_reader is None:
        return
    entropy = result.read_map("entropy", result.bounds)
    input_caption = "Synthetic input" if result.findings.synthetic else "Input"
    parts = {
        input_caption: whole.decode(),
        "Eosinophils": mask,
        "Uncertainty (white)": Image.fromarray((entropy * (255 / math.log(2))).astype(np.uint8)),
    }
    shrink = min(_PANEL_SIDE / max(mask.size), 1)
    width, height = (max(round(side * shrink), 1) for side in mask.size)
    panel = Image.new("RGB", (3 * width + 2 * _GAP, height + _CAPTION_HEIGHT), "white")
    for number, (caption, part) in enumerate(parts.items()):
        left = number * (width + _GAP)
        panel.paste(part.resize((width, height), _BILINEAR), (left, _CAPTION_HEIGHT))
        ImageDraw.Draw(panel).text((left + 2, 3), caption, "black", font_size=14)
    panel.save(folder / "panel.png", compress_level=1)


def write_maps(result: Result, maps: ScannedMaps, path: Path) -> None:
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
