"""Open an image file with the library that suits it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import openslide

from eosin_tf.errors import UserError, reading
from eosin_tf.images.czi import open_czi
from eosin_tf.images.files import is_part_of_vms
from eosin_tf.images.formats import CONVERT, check_format_is_read
from eosin_tf.images.halving import with_half_level
from eosin_tf.images.pictures import read_picture
from eosin_tf.images.slides import open_slide
from eosin_tf.images.source import Source
from eosin_tf.images.ycbcr import in_rgb
from eosin_tf.limits import MAX_SLIDE_PIXELS

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_CZI_SIGNATURE = b"ZISR"
_DAMAGED = (
    f"is damaged, cut short, or of a kind that OpenSlide does not read. Copy it again. {CONVERT}"
)
# Where OpenSlide does not know such a file, what else could be read in it is a preview or a label.
_SLIDES_ONLY = {
    ".mrxs": "is only a preview. Put the folder of the same name, with Slidedat.ini, beside it.",
    ".bif": f"is a Ventana BIF slide, but {_DAMAGED}",
} | dict.fromkeys((".ndpi", ".scn", ".vms", ".vmu", ".svslide", ".czi", ".avs", ".dcm"), _DAMAGED)


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    check_format_is_read(path)
    with ExitStack() as open_files:
        with reading(path, "an image"):
            source = _open(path, open_files).with_aperture()
        if source.bounds.right * source.bounds.bottom > MAX_SLIDE_PIXELS:
            raise UserError(f"{path}: is past the limit of {MAX_SLIDE_PIXELS:,} pixels. Crop it.")
        yield with_half_level(source)


def _open(path: Path, open_files: ExitStack) -> Source:
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise ValueError("the file is empty")
    if signature == _CZI_SIGNATURE:
        with suppress(openslide.OpenSlideError, UserError):
            return in_rgb(open_slide(path, "zeiss", open_files))
        return open_czi(path, open_files)
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor == "generic-tiff":
        vendor = None
    if vendor is None and path.suffix.lower() in _SLIDES_ONLY:
        raise UserError(f"{path}: {_SLIDES_ONLY[path.suffix.lower()]}")
    if is_part_of_vms(path):
        raise UserError(f"{path}: is part of a VMS slide, and no picture. Give the .vms file.")
    if vendor in (None, "aperio") and signature in _TIFF_SIGNATURES:
        from eosin_tf.images.tiff_files import open_tiff

        return open_tiff(path, open_files)
    return in_rgb(open_slide(path, vendor, open_files)) if vendor else read_picture(path)
