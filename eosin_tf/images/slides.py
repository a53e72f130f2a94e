"""Scanners' own formats, through OpenSlide."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import openslide

from eosin_tf.errors import UserError
from eosin_tf.images.formats import CONVERT
from eosin_tf.images.grid import Box
from eosin_tf.images.pictures import to_rgb
from eosin_tf.images.pixel_size import in_microns
from eosin_tf.images.profiles import srgb_converter
from eosin_tf.images.source import Level, Source


def open_slide(path: Path, vendor: str, open_files: ExitStack) -> Source:
    try:
        slide = open_files.enter_context(openslide.OpenSlide(path))
    except openslide.OpenSlideError as error:
        if vendor == "ventana":
            raise UserError(
                f"{path}: is a Ventana BIF slide that OpenSlide does not read ({error}), as those "
                f"from DP 200 and DP 600 scanners often are. {CONVERT} Or have the scanner save "
                "TIFF or DICOM."
            ) from error
        if "unsupported" not in str(error).lower():
            raise
        raise UserError(
            f"{path}: is encoded in a way that OpenSlide does not read ({error}). {CONVERT}"
        ) from error

    def stated(name: str, default: float) -> float:
        return float(slide.properties.get(f"openslide.{name}", default))

    origin = (int(stated("bounds-x", 0)), int(stated("bounds-y", 0)))
    width, height = slide.dimensions
    bounds = Box(0, 0, int(stated("bounds-width", width)), int(stated("bounds-height", height)))
    levels = [
        Level(bounds.scaled(1 / downsample), downsample, partial(_read, slide, index, origin))
        for index, downsample in enumerate(slide.level_downsamples)
    ]
    across = stated("mpp-x", 0)
    pixel_size = in_microns(across, stated("mpp-y", across), "µm")
    centre_x, centre_y = (
        float(slide.properties.get(f"hamamatsu.{axis}OffsetFromSlideCentre", 0)) for axis in "XY"
    )
    profile = slide.color_profile
    return Source(
        path,
        levels,
        pixel_size,
        is_slide=True,
        origin=origin,
        vendor=vendor,
        centre_nm=(centre_x, centre_y),
        to_srgb=srgb_converter(profile.tobytes() if profile else None),
    )


def _read(slide: openslide.OpenSlide, level: int, origin: tuple[int, int], box: Box) -> np.ndarray:
    # OpenSlide would interpolate, and so blur, from a corner between the level's own pixels.
    downsample = slide.level_downsamples[level]
    left, top = (round(start / downsample) for start in origin)
    corner = (round((left + box.left) * downsample), round((top + box.top) * downsample))
    return to_rgb(np.asarray(slide.read_region(corner, level, box.size)))
