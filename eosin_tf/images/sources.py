"""Open an image file with the library that suits it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import openslide

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import is_part_of_vms
from eosin_tf.images.halving import with_half_level
from eosin_tf.images.pictures import read_picture
from eosin_tf.images.slides import open_slide
from eosin_tf.images.source import Source
from eosin_tf.images.ycbcr import in_rgb
from eosin_tf.limits import MAX_SLIDE_PIXELS

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_EXPORT = "Export it as OME-TIFF, with QuPath or Bio-Formats."
_DAMAGED = (
    f"is damaged, cut short, or of a kind that OpenSlide does not read. Copy it again. {_EXPORT}"
)
# Where OpenSlide does not know such a file, what else could be read in it is a preview or a label.
_SLIDES_ONLY = {
    ".vsi": f"is an Olympus slide, which OpenSlide does not read. {_EXPORT}",
    ".isyntax": f"is a Philips iSyntax slide, which OpenSlide does not read. {_EXPORT}",
    ".mrxs": "is only a preview. Put the folder of the same name, with Slidedat.ini, beside it.",
} | dict.fromkeys(
    (".ndpi", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi", ".avs", ".dcm"), _DAMAGED
)


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    with ExitStack() as open_files:
        with reading(path, "an image"):
            source = _open(path, open_files)
        if source.bounds.right * source.bounds.bottom > MAX_SLIDE_PIXELS:
            raise UserError(f"{path}: is past the limit of {MAX_SLIDE_PIXELS:,} pixels. Crop it.")
        yield with_half_level(source)


def _open(path: Path, open_files: ExitStack) -> Source:
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise ValueError("the file is empty")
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
    if vendor:
        return in_rgb(open_slide(path, vendor, open_files))
    rgb, pixel_size = read_picture(path)
    source = Source.from_array(rgb, path, pixel_size)
    return in_rgb(source) if path.suffix.lower() == ".jp2" else source
