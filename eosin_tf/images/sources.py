"""One interface over pictures, OpenSlide slides and TIFF pyramids."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import openslide
import tifffile
from defusedxml import ElementTree

from eosin_tf.errors import UserError, reading
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.jpeg_tiles import has_jpeg_tiles, tile_reader
from eosin_tf.images.pictures import (
    check_picture_size,
    not_brightfield,
    read_picture,
    to_rgb,
    white_level,
)
from eosin_tf.images.pixel_size import PixelSize, in_microns
from eosin_tf.limits import MAX_SLIDE_PIXELS

_LARGEST_TILED_PICTURE = 4096 * 4096  # A tiled TIFF past this is treated as a slide.
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@dataclass(frozen=True)
class Level:
    """One resolution. `read` gives RGB for a box inside `bounds`."""

    bounds: Box
    downsample: float
    read: Callable[[Box], np.ndarray]


@dataclass(frozen=True)
class Source:
    """An image's pixels, finest level first. Label and macro images are never opened."""

    path: Path
    levels: list[Level]
    pixel_size: PixelSize | None = None
    is_slide: bool = False
    origin: tuple[int, int] = (0, 0)  # The corner of the scanned area, from which QuPath counts.
    is_file: bool = True

    @classmethod
    def from_array(
        cls, rgb: np.ndarray, path: Path = Path("image"), pixel_size: PixelSize | None = None
    ) -> "Source":
        return cls(path, [Level(bounds_of(rgb), 1.0, lambda box: rgb[box.slices])], pixel_size)

    @property
    def bounds(self) -> Box:
        return self.levels[0].bounds


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open an image by its content, whatever its name says."""
    with ExitStack() as open_files:
        with reading(path, "an image"):
            source = _open(path, open_files)
        if source.bounds.right * source.bounds.bottom > MAX_SLIDE_PIXELS:
            raise UserError(f"{path}: is past the limit of {MAX_SLIDE_PIXELS:,} pixels. Crop it.")
        yield source


def _open(path: Path, open_files: ExitStack) -> Source:
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise ValueError("the file is empty")
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor not in (None, "generic-tiff"):
        source = _from_openslide(path, open_files.enter_context(openslide.OpenSlide(path)))
        if vendor == "aperio":
            return _with_jpeg_tiles(source, open_files.enter_context(tifffile.TiffFile(path)))
        return source
    pixel_size = None
    if signature in _TIFF_SIGNATURES:
        tiff = open_files.enter_context(tifffile.TiffFile(path))
        page, pixel_size = tiff.pages.first, _tiff_pixel_size(tiff)
        upright = page.tags.valueof("Orientation", 1) == 1
        if upright and page.photometric in (0, 1, 2, 6):  # Pillow reads palette, CMYK and turned.
            return _with_jpeg_tiles(_from_tiff(path, tiff, pixel_size), tiff)
    rgb, stated = read_picture(path)
    return Source.from_array(rgb, path, pixel_size or stated)


def _with_jpeg_tiles(source: Source, tiff: tifffile.TiffFile) -> Source:
    """Read the finest level straight from its tiles, and add one of half its size if need be."""
    page, (finest, *others) = tiff.pages.first, source.levels
    if not has_jpeg_tiles(page) or page.shape[1::-1] != finest.bounds.size:
        return source
    shrinks = (1,) if others and others[0].downsample < 3 else (1, 2)
    direct = [Level(finest.bounds.scaled(1 / n), n, tile_reader(page, n)) for n in shrinks]
    return replace(source, levels=direct + others)


def _from_openslide(path: Path, slide: openslide.OpenSlide) -> Source:
    properties = slide.properties
    x, y, width, height = (
        int(properties.get(f"openslide.bounds-{name}", default))
        for name, default in zip(
            ("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True
        )
    )

    def level(index: int, downsample: float) -> Level:
        def read(box: Box) -> np.ndarray:
            corner = (x + round(box.left * downsample), y + round(box.top * downsample))
            return to_rgb(np.asarray(slide.read_region(corner, index, box.size)))

        return Level(Box(0, 0, width, height).scaled(1 / downsample), downsample, read)

    mpp_x, mpp_y = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    levels = [level(*entry) for entry in enumerate(slide.level_downsamples)]
    return Source(path, levels, in_microns(mpp_x, mpp_y or mpp_x, "µm"), True, (x, y))


def _tiff_pixel_size(tiff: tifffile.TiffFile) -> PixelSize | None:
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels").attrib
        if "PhysicalSizeX" in pixels:
            width = float(pixels["PhysicalSizeX"])
            height = float(pixels.get("PhysicalSizeY", width))
            return in_microns(width, height, pixels.get("PhysicalSizeXUnit", "µm"))
    page = tiff.pages.first
    across, down = page.resolution
    unit = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}.get(page.resolutionunit, "")
    unit = (tiff.imagej_metadata or {}).get("unit", unit)
    return in_microns(1 / across, 1 / down, unit) if across and down else None


def _from_tiff(path: Path, tiff: tifffile.TiffFile, pixel_size: PixelSize | None) -> Source:
    series = tiff.series[0]
    sizes = dict(zip(series.axes, series.shape, strict=True))
    width, height = sizes.pop("X"), sizes.pop("Y")
    colour_axis = "S" if "S" in sizes else "C"
    channels = sizes.pop(colour_axis, 1)
    if channels != 3 and (colour_axis, channels) != ("S", 4):
        raise not_brightfield(path, "greyscale" if channels == 1 else "fluorescence")
    if sizes:
        raise UserError(f"{path}: holds a stack of images. Export the plane to count in.")
    order = [series.axes.index(axis) for axis in ("Y", "X", colour_axis)]
    is_slide = len(series.levels) > 1 or width * height > _LARGEST_TILED_PICTURE
    if not series.keyframe.is_tiled:
        check_picture_size(path, width, height)
        pixels = series.asarray().transpose(order)
        return Source.from_array(to_rgb(pixels, white_level(pixels)), path, pixel_size)

    import zarr  # Slow to import, and only tiled TIFF needs it.

    def raw(array: Any, box: Box) -> np.ndarray:
        window = dict(zip("YX", box.slices, strict=True))
        pixels = array[tuple(window.get(axis, slice(None)) for axis in series.axes)]
        return np.asarray(pixels).transpose(order)

    def arrays(fill: float) -> list[Any]:
        stores = (series.aszarr(level=n, fillvalue=fill) for n in range(len(series.levels)))
        return [zarr.open(store, mode="r") for store in stores]

    def level(array: Any) -> Level:
        bounds = Box(0, 0, array.shape[order[1]], array.shape[order[0]])
        return Level(bounds, width / bounds.right, lambda box: to_rgb(raw(array, box), white))

    white = 255.0
    if series.dtype != np.uint8:
        coarsest = arrays(0)[-1]
        white = max(white_level(raw(coarsest, box)) for box in level(coarsest).bounds.blocks(2048))
    return Source(path, [level(array) for array in arrays(white)], pixel_size, is_slide)
