"""An image's pixel size, and the size of the field that is counted in it."""

import math
from dataclasses import replace

from eosin_tf.clinical import field_radius
from eosin_tf.counting.fields import FieldSize
from eosin_tf.errors import UserError
from eosin_tf.images.aperture import find_white_frame
from eosin_tf.images.pixel_size import resolve_mpp
from eosin_tf.images.source import Source
from eosin_tf.limits import MAX_FIELD_MM2, MAX_MPP
from eosin_tf.pipeline.settings import Settings

_FROM_FIELD = "field"  # As `mpp_source`.
_WHOLE = 0.97  # A photo that shows this much of a field is taken to show all of it.
_SAME_AREA = 0.1


def with_cut_out_field(source: Source, settings: Settings) -> Source:
    """A disc on white may as well be a core of tissue, so only `one_field` makes it the field."""
    if not settings.one_field or source.is_slide or source.aperture:
        return source
    return replace(source, aperture=find_white_frame(source.levels[0].read, source.bounds))


def find_mpp(source: Source, settings: Settings) -> tuple[float, str]:
    """µm per pixel, and how that is known: `file`, `given`, `forced` or `field`."""
    diameter = source.aperture.diameter if source.aperture else None
    if source.pixel_size or settings.mpp or not diameter:
        return resolve_mpp(source.path, source.pixel_size, settings.mpp, settings.force_mpp)
    if settings.hpf_mm2 is None:
        raise UserError(
            f"{source.path}: is a round field with no pixel size; give the field's area with "
            "--hpf_mm2, or the pixel size with --mpp.\nWith a 40× objective, eyepieces marked "
            "/18, /20, /22 and /25 show 0.159, 0.196, 0.238 and 0.307 mm²."
        )
    mpp = float(f"{2 * field_radius(settings.hpf_mm2) / diameter:.4g}")
    if mpp > MAX_MPP:
        raise UserError(
            f"{source.path}: its field is only {diameter:.0f} pixels wide, which makes a pixel "
            f"{mpp:.2g} µm. Use the photo at its full size, and check --hpf_mm2."
        )
    return mpp, _FROM_FIELD


def field_size(source: Source, settings: Settings, mpp: float, mpp_source: str) -> FieldSize | None:
    """None for an image that is smaller than one field. A photo's frame has no area."""
    pixels = source.aperture.area if source.aperture else source.bounds.area
    shown_mm2 = pixels * (mpp / 1000) ** 2
    if not settings.one_field and mpp_source != _FROM_FIELD:
        least_mm2 = settings.field_mm2 * (_WHOLE if source.aperture else 1)
        return FieldSize.circle(settings.field_mm2) if shown_mm2 >= least_mm2 else None
    area_mm2 = float(f"{shown_mm2:.3g}")
    if settings.hpf_mm2 and source.aperture and source.aperture.diameter:
        round_mm2 = math.pi * (source.aperture.diameter * mpp / 2000) ** 2
        if abs(round_mm2 / settings.hpf_mm2 - 1) > _SAME_AREA:
            raise UserError(
                f"{source.path}: its round field covers {round_mm2:.3g} mm² at {mpp:.4g} µm per "
                f"pixel, but --hpf_mm2 says {settings.hpf_mm2:g}. Give only the one that is right."
            )
        if shown_mm2 >= _WHOLE * round_mm2:
            area_mm2 = settings.hpf_mm2  # So that all photos from one microscope compare.
    if area_mm2 > MAX_FIELD_MM2:
        raise UserError(
            f"{source.path}: covers {area_mm2:.3g} mm², too much for one field. Check its pixel "
            "size, or leave out --one_field."
        )
    diagonal = math.hypot(*source.bounds.size) * mpp  # From anywhere, this takes in all of it.
    return FieldSize(area_mm2, diagonal)
