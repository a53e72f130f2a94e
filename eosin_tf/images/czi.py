"""Zeiss CZI files that OpenSlide declines, through Zeiss's own library.

A CZI keeps its label and preview as attachments, which are never opened here.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

from eosin_tf.errors import UserError
from eosin_tf.images.formats import CONVERT
from eosin_tf.images.grid import Box
from eosin_tf.images.pictures import not_brightfield, stack_of_images, to_rgb, white_level
from eosin_tf.images.pixel_size import PixelSize, in_microns
from eosin_tf.images.scenes import side_by_side
from eosin_tf.images.source import Level, Source

_CACHED_BYTES = 256_000_000  # Decoded camera frames, each of which serves many reads.
_LEAST_DOWNSAMPLE = 4  # libCZI shrinks by dropping pixels, which suits only an overview.
_LARGEST_PICTURE = 4096 * 4096
_WHITE = (1.0, 1.0, 1.0)


def open_czi(path: Path, open_files: ExitStack) -> Source:
    try:
        from pylibCZIrw import czi
    except ImportError:
        raise UserError(
            f"{path}: is a Zeiss CZI file that OpenSlide does not read. In the clone, run "
            f'pip install ".[czi]". Or: {CONVERT}'
        ) from None
    cache = czi.CacheOptions(max_memory_usage=_CACHED_BYTES)
    file = open_files.enter_context(czi.open_czi(str(path), cache_options=cache))
    _check_is_one_colour_plane(path, file)
    metadata = ElementTree.fromstring(file.raw_metadata)
    pixel_size, downsamples = _pixel_size(metadata), _stored_downsamples(file)
    areas = file.scenes_bounding_rectangle_no_pyramid or {
        None: file.total_bounding_rectangle_no_pyramid
    }
    if len(areas) > 1 and pixel_size is None:
        raise UserError(f"{path}: holds {len(areas)} scenes without a pixel size. Export each.")
    white = _white_level(file, metadata)
    scenes = []
    for scene, area in areas.items():
        bounds = Box(0, 0, area.w, area.h)
        read = partial(_read, file, scene, (area.x, area.y), white)
        levels = [Level(bounds.scaled(1 / step), step, partial(read, step)) for step in downsamples]
        is_slide = len(levels) > 1 or bounds.area > _LARGEST_PICTURE
        scenes.append(Source(path, levels, pixel_size, is_slide, vendor="zeiss"))
    return scenes[0] if len(scenes) == 1 else side_by_side(scenes)


def _check_is_one_colour_plane(path: Path, file: Any) -> None:
    kinds = list(file.pixel_types.values())
    if not all(kind.startswith("Bgr") for kind in kinds):
        raise not_brightfield(path, "greyscale" if len(kinds) == 1 else "fluorescence")
    ranges = file.total_bounding_box_no_pyramid
    if any(stop - start > 1 for axis, (start, stop) in ranges.items() if axis not in "XY"):
        raise stack_of_images(path)


def _pixel_size(metadata: Any) -> PixelSize | None:
    across, down = (
        float(metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") or 0)
        for axis in "XY"
    )
    return in_microns(across, down, "m")


def _stored_downsamples(file: Any) -> list[int]:
    found = set()

    def note(_: int, block: Any) -> bool:
        stored, shown = block.physicalSize, block.logicalRect
        if min(stored.w, stored.h) >= 64:  # The ratio of a sliver is too coarsely rounded.
            found.add(round(shown.w / stored.w))
        return True

    file.enumerate_subblocks(note)
    return [1, *sorted(step for step in found if step >= _LEAST_DOWNSAMPLE)]


def _white_level(file: Any, metadata: Any) -> int:
    """Cameras store 12 or 14 bits in 16, and the file says how many."""
    kind = file.pixel_types[0]
    if kind != "Bgr48":
        return 255 if kind == "Bgr24" else 1
    area = file.total_bounding_rectangle_no_pyramid
    seen = white_level(file.read(area, zoom=min(1024 / max(area.w, area.h), 1)))
    bits = int(metadata.findtext("Metadata/Information/Image/ComponentBitCount") or 16)
    return max(seen, 2**bits - 1) if bits < 16 else seen


def _read(
    file: Any, scene: int | None, corner: tuple[int, int], white: int, downsample: int, box: Box
) -> np.ndarray:
    # One pixel more, since libCZI may round the size down.
    area = Box(box.left, box.top, box.right + 1, box.bottom + 1).scaled(downsample).moved(*corner)
    bgr = file.read(
        (area.left, area.top, *area.size), scene=scene, zoom=1 / downsample, background_pixel=_WHITE
    )
    return to_rgb(np.ascontiguousarray(bgr[box.within(box).slices][..., ::-1]), white)
