"""The yardsticks and the inputs of the benchmark."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from eosin_tf.result.replicates import REPLICATES

JPEG, JPEG_2000 = tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.APERIO_JP2000_RGB
_JPEG_2000_DECIBELS = 38  # It would be lossless otherwise, which no scanner writes.
_WIDTHS = (8, 16, 32, 64, 128)
_CHANCE = 0.6  # That one of the dense points is a cell.


def _plain_network() -> Any:
    """The paper's UNet, built the ordinary way."""
    import keras
    import tensorflow as tf
    from keras import layers

    def block(x: tf.Tensor, width: int) -> tf.Tensor:
        for _ in range(2):
            x = x if x is image else layers.Dropout(0.1)(x, training=True)
            x = layers.Conv2D(width, 3, padding="same")(x)
            x = layers.ReLU()(layers.BatchNormalization()(x, training=False))
        return x

    image = keras.Input((None, None, 3))
    skips = [block(image, _WIDTHS[0])]
    for width in _WIDTHS[1:]:
        skips.append(block(layers.MaxPooling2D()(skips[-1]), width))
    x = skips.pop()
    for skip in reversed(skips):
        x = block(layers.Concatenate()([layers.UpSampling2D()(x), skip]), skip.shape[-1])
    return keras.Model(
        image, layers.Conv2D(1, 1, activation="sigmoid")(layers.Dropout(0.1)(x, training=True))
    )


def plain_pass() -> Callable[[], object]:
    """One pass of that network over a 512 × 512 tile."""
    import tensorflow as tf

    forward, tile = tf.function(_plain_network()), tf.random.uniform((1, 512, 512, 3))
    return lambda: forward(tile)


def peer_pass() -> Callable[[], object] | None:
    """The same for the small UNet of MONAI's tutorials, where that is installed."""
    if find_spec("monai") is None:
        return None
    import torch
    from monai.networks.nets import UNet

    network = UNet(2, 3, 1, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2).eval()
    return partial(torch.inference_mode()(network), torch.rand(1, 3, 512, 512))


def repeated_slide(slide: Path, out: Path, copies: int) -> Path:
    """Stack copies of a three-level Aperio slide with 512-pixel JPEG tiles, without decoding."""
    glass = bytes(imagecodecs.jpeg8_encode(np.full((512, 512, 3), 243, np.uint8)))
    with tifffile.TiffFile(slide) as source, tifffile.TiffWriter(out, bigtiff=True) as target:
        pages = [page.aspage() for page in source.pages if page.aspage().is_tiled]
        height = -(-pages[0].imagelength // 8192) * 8192  # Whole tiles on every level.

        def tiles(page: tifffile.TiffPage, rows: int) -> Iterator[bytes]:
            segments: list[Any] = sorted(
                source.filehandle.read_segments(page.dataoffsets, page.databytecounts),
                key=lambda s: s[1],
            )
            one = [bytes(segment[0] or glass) for segment in segments]
            yield from (one + [glass] * (rows * page.chunked[1] - len(one))) * copies

        for number, page in enumerate(pages):
            rows = height // 4**number // 512
            target.write(
                tiles(page, rows),
                shape=(rows * 512 * copies, page.imagewidth, 3),
                dtype=np.uint8,
                tile=(512, 512),
                compression="jpeg",
                photometric=page.photometric,
                description=pages[0].description,
                metadata=None,
            )
    return out


def small_slides(slide: Path, out: Path, number: int) -> Path:
    """Different windows of 0.26 mm² from a slide at 0.5 µm, as tiled pyramids."""
    pixels, random = tifffile.imread(slide, key=0), np.random.default_rng(0)
    out.mkdir(parents=True)
    for n in range(number):
        top, left = (random.integers(side - 1024) for side in pixels.shape[:2])
        write_slide(out / f"{n}.svs", pixels[top : top + 1024, left : left + 1024])
    return out


def mosaic_slide(slide: Path, out: Path, copies_a_side: int) -> Path:
    """From a small slide at 0.5 µm, which it holds in memory that many times over."""
    pixels = tifffile.imread(slide, key=0)
    return write_slide(out, np.tile(pixels, (copies_a_side, copies_a_side, 1)))


def rescanned_slide(slide: Path, out: Path, mpp: float, compression: int) -> Path:
    """A slide at 0.5 µm as another scanner might save it, with tiles of 240 pixels."""
    pixels = cv2.resize(tifffile.imread(slide, key=0), None, fx=0.5 / mpp, fy=0.5 / mpp)
    return write_slide(out, pixels, mpp, 240, compression)


def write_slide(
    path: Path, pixels: np.ndarray, mpp: float = 0.5, tile: int = 256, compression: int = JPEG
) -> Path:
    quality = {"level": _JPEG_2000_DECIBELS} if compression == JPEG_2000 else None
    with tifffile.TiffWriter(path) as file:
        for level in (pixels, _quartered(pixels), _quartered(_quartered(pixels))):
            file.write(
                level,
                tile=(tile, tile),
                compression=compression,
                compressionargs=quality,
                description=f"Aperio Image Library\n|MPP = {mpp}",
                metadata=None,
            )
    return path


def _quartered(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def dense_cells(per_field: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Points in µm over 1 mm², and whether each is a cell in each replicate."""
    random = np.random.default_rng(0)
    count = round(per_field / _CHANCE * 1000**2 / (np.pi * radius**2))
    cells = random.random((count, REPLICATES)) < _CHANCE
    return random.uniform(0, 1000, (count, 2)), cells.astype(np.uint8)


def repeated_results(result: Path, out: Path, number: int) -> tuple[Path, Path]:
    """A results folder of linked copies, four to a patient, and the study's spreadsheet."""
    summary = json.loads((result / "summary.json").read_text(encoding="utf-8"))
    rows = ["name,patient,visit,arm,manual_peak"]
    for n in range(number):
        copy = out / "results" / str(n)
        copy.mkdir(parents=True)
        for file in result.iterdir():
            if file.name != "summary.json" and not file.name.startswith("."):
                os.link(file, copy / file.name)
        summary["input"] |= {"name": f"{n}.png", "path": f"{n}.png"}
        summary["input_hash"] = str(n)  # A study counts copies of one file once.
        (copy / "summary.json").write_text(json.dumps(summary))
        rows.append(f"{n}.png,P{n // 4},week {12 * (n % 2)},arm {n // 4 % 3},{n % 60}")
    (out / "study.csv").write_text("\n".join(rows))
    return out / "results", out / "study.csv"


def small_pictures(images: Path, out: Path, number: int) -> Path:
    """Crops of 128 to 500 pixels a side, nearly all of different sizes."""
    random, sources = np.random.default_rng(0), sorted(images.iterdir())
    out.mkdir(parents=True, exist_ok=True)
    for n in range(number):
        Image.open(sources[n % len(sources)]).crop(
            (0, 0, int(random.integers(128, 496)), int(random.integers(128, 496)))
        ).save(out / f"{n}.jpg", quality=90)
    return out
