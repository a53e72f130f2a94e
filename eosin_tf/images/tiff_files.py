"""TIFF, OME-TIFF and Aperio SVS, through tifffile."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from defusedxml import ElementTree

from eosin_tf.errors import UserError
from eosin_tf.images import ycbcr
from eosin_tf.images.damage import check_not_zeroed
from eosin_tf.images.grid import Box
from eosin_tf.images.pictures import (
    check_picture_size,
    not_brightfield,
    read_picture,
    stack_of_images,
    to_rgb,
    white_level,
)
from eosin_tf.images.pixel_size import PixelSize, in_microns
from eosin_tf.images.profiles import srgb_converter
from eosin_tf.images.pyramid import lacks_tiles
from eosin_tf.images.scenes import side_by_side
from eosin_tf.images.segments import Segments
from eosin_tf.images.source import Level, Source, downsample_between
from eosin_tf.limits import MAX_TISSUE_MPP

_LARGEST_TILED_PICTURE = 4096 * 4096  # A tiled TIFF past this is treated as a slide.
_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}  # By the value of the ResolutionUnit tag.
_NOT_A_SCAN = re.compile(
    r"(^|[\s\[#_-])(label|macro|overview|thumbnail|preview)([ _]?image)?\]?$", re.I
)
_DESCRIBED_AS_NO_SCAN = re.compile(r"^(label|macro|overview|thumbnail|preview)\b", re.I | re.M)


@dataclass(frozen=True)
class _Image:
    """One of the images in a file."""

    series: tifffile.TiffPageSeries
    pixel_size: PixelSize | None

    @property
    def levels(self) -> list[list[Segments]]:
        """The planes of each level, finest first."""
        tiff = self.series.parent
        if tiff and tiff.is_svs and self.series.keyframe.is_tiled:
            # tifffile takes an SVS's second page for a thumbnail, even where it is a level.
            pages = [page.aspage() for page in tiff.pages]
            return [[Segments(page)] for page in pages if _is_svs_level(page)]
        return [[Segments(plane) for plane in level.pages] for level in self.series.levels]

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.series.keyframe.imagewidth, self.series.keyframe.imagelength)


def _is_svs_level(page: tifffile.TiffPage) -> bool:
    return page.is_tiled and not _DESCRIBED_AS_NO_SCAN.search(page.description)


def open_tiff(path: Path, open_files: ExitStack) -> Source:
    tiff = open_files.enter_context(tifffile.TiffFile(path))
    if not tiff.pages:
        raise ValueError("it is cut short")
    Segments(tiff.pages.first)  # Refuses a file that is cut short, before that looks like less.
    images = _scans(path, tiff)
    page = images[0].series.keyframe
    is_upright = page.tags.valueof("Orientation", 1) == 1
    photometric = tifffile.PHOTOMETRIC(page.photometric).name
    if not is_upright or photometric in ("PALETTE", "SEPARATED", "CIELAB"):
        source = read_picture(path)  # Pillow turns and converts these.
        return replace(source, pixel_size=images[0].pixel_size or source.pixel_size)
    to_srgb = srgb_converter(page.iccprofile)
    sources = [replace(_as_source(path, image), to_srgb=to_srgb) for image in images]
    if tiff.is_svs:
        return replace(sources[0], is_slide=True, vendor="aperio")
    return sources[0] if len(sources) == 1 else side_by_side(sources)


def _scans(path: Path, tiff: tifffile.TiffFile) -> list[_Image]:
    """The images that show tissue, without labels, macro photos and thumbnails."""
    if tiff.is_svs:
        stated = re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", tiff.pages.first.description)
        mpp = float(stated[1].replace(",", ".")) if stated else 0.0
        return [_Image(tiff.series[0], in_microns(mpp, mpp, "µm"))]
    sizes = _ome_pixel_sizes(tiff)
    images = []
    for number, series in enumerate(tiff.series):
        is_described = not tiff.is_ome and _DESCRIBED_AS_NO_SCAN.search(series.keyframe.description)
        if not _NOT_A_SCAN.search(series.name or "") and not (
            is_described and len(tiff.series) > 1
        ):
            images.append(
                _Image(series, sizes.get(number) or _tagged_pixel_size(tiff, series.keyframe))
            )
    if not images:
        raise UserError(
            f"{path}: holds only a label, macro or preview image. Export the scan itself."
        )
    # Beside a scan, unnamed extras are coarse or without a size, untiled, or marked as reduced.
    images = [i for i in images if i.pixel_size and i.pixel_size[0] <= MAX_TISSUE_MPP] or images
    images = [i for i in images if i.series.keyframe.is_tiled or sizes] or images
    images = [i for i in images if not i.series.keyframe.is_reduced] or images
    if len(images) > 1 and not all(image.pixel_size for image in images):
        raise UserError(
            f"{path}: holds {len(images)} images and does not say which are scans. Export each "
            "scan as a file of its own."
        )
    return images


def _ome_pixel_sizes(tiff: tifffile.TiffFile) -> dict[int, PixelSize | None]:
    if not tiff.ome_metadata:
        return {}
    sizes = {}
    for number, pixels in enumerate(
        ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")
    ):
        if "PhysicalSizeX" in pixels.attrib:
            across = (float(pixels.get("PhysicalSizeX")), pixels.get("PhysicalSizeXUnit", "µm"))
            down = across
            if "PhysicalSizeY" in pixels.attrib:
                down = (float(pixels.get("PhysicalSizeY")), pixels.get("PhysicalSizeYUnit", "µm"))
            sizes[number] = in_microns(across[0], down[0], across[1], down[1])
    return sizes


def _tagged_pixel_size(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> PixelSize | None:
    across, down = page.resolution
    unit = (tiff.imagej_metadata or {}).get("unit", _UNITS.get(page.resolutionunit, ""))
    return in_microns(1 / across, 1 / down, unit) if across and down else None


def _as_source(path: Path, image: _Image) -> Source:
    series, page = image.series, image.series.keyframe
    _check_is_one_colour_plane(path, series)
    width, height = image.bounds.size
    pyramid = image.levels
    if not page.is_tiled:
        check_picture_size(path, width, height)
        stored = _read_planes(pyramid[0], 0, image.bounds)
        if page.compression == tifffile.COMPRESSION.NONE:
            check_not_zeroed(stored)
        source = Source.from_array(to_rgb(stored, white_level(stored)), path, image.pixel_size)
    else:
        levels = _tiled_levels(pyramid, page)
        is_slide = len(series.levels) > 1 or width * height > _LARGEST_TILED_PICTURE
        source = Source(path, levels, image.pixel_size, is_slide)
    decoder_may_convert = "JP" in tifffile.COMPRESSION(page.compression).name  # JPEG or JPEG 2000.
    says_ycbcr = page.photometric == tifffile.PHOTOMETRIC.YCBCR and not decoder_may_convert
    return ycbcr.converted(source) if says_ycbcr else ycbcr.in_rgb(source)


def _tiled_levels(stored: list[list[Segments]], page: tifffile.TiffPage) -> list[Level]:
    """`stored` has the planes of each level, finest first."""
    finest = stored[0][0]
    coarser = [
        planes
        for planes in stored[1:]
        if not any(lacks_tiles(plane.tiles, finest.tiles) for plane in planes)
    ]
    next_downsample = finest.bounds.right / coarser[0][0].bounds.right if coarser else np.inf
    # A JPEG decoder gives the levels in between cheaply.
    shrinks = [shrink for shrink in (2, 4) if finest.can_shrink and 1.5 * shrink <= next_downsample]
    pyramid = [stored[0], *([Segments(page, shrink)] for shrink in shrinks), *coarser]
    white = _white_level(pyramid[-1], page)
    return [
        Level(
            planes[0].bounds,
            downsample_between(finest.bounds, planes[0].bounds),
            partial(_read_rgb, planes, white),
            planes[0].chunk,
            is_stored=planes[0].shrink == 1,
            tiles=planes[0].tiles,
        )
        for planes in pyramid
    ]


def _check_is_one_colour_plane(path: Path, series: tifffile.TiffPageSeries) -> None:
    sizes = {
        axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "XY"
    }
    colour_axis = "S" if "S" in sizes else "C"
    channels = sizes.pop(colour_axis, 1)
    if channels != 3 and (colour_axis, channels) != ("S", 4):
        raise not_brightfield(path, "greyscale" if channels == 1 else "fluorescence")
    if any(size > 1 for size in sizes.values()):
        raise stack_of_images(path)


def _white_level(coarsest: Sequence[Segments], page: tifffile.TiffPage) -> int:
    if page.dtype == np.uint8:
        return 255
    return max(
        white_level(_read_planes(coarsest, 0, box)) for box in coarsest[0].bounds.pieces(2048)
    )


def _read_planes(planes: Sequence[Segments], missing: int, box: Box) -> np.ndarray:
    if len(planes) == 1:
        return planes[0].read(box, missing)
    return np.concatenate([plane.read(box, missing) for plane in planes], axis=2)


def _read_rgb(planes: Sequence[Segments], white: int, box: Box) -> np.ndarray:
    return to_rgb(_read_planes(planes, white, box), white)
