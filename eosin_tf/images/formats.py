"""The image formats that a lab may have, by suffix, and what to say of those that are not read."""

from pathlib import Path

from eosin_tf.errors import UserError

_PICTURES = ".png .jpg .jpeg .jpe .jfif .bmp .webp .gif .jp2 .j2k .jpf .jpx .avif"
_TIFFS = ".tif .tiff .btf .tf2 .tf8"
_SLIDES = ".svs .avs .ndpi .mrxs .scn .bif .vms .vmu .svslide .dcm .qptiff .czi"
PICTURE_SUFFIXES = frozenset(f"{_PICTURES} {_TIFFS}".split())
FOLDER_SUFFIXES = frozenset((".zarr", ".n5"))  # Each such folder is one image.

CONVERT = "Convert it to OME-TIFF, with QuPath or Bio-Formats."
_EXPORT = "Export it as SVS or TIFF with its maker's software."
_SAVE = "Save it as JPEG, PNG or TIFF."
# Many of these start like a TIFF or a JPEG, in which only a preview or a label could be read.
_UNREAD_KINDS = (
    (".vsi .oir .oib .oif", "an Olympus image", CONVERT),
    (".nd2", "a Nikon image", CONVERT),
    (".lif .lof .xlef", "a Leica LAS X image", CONVERT),
    (".zvi .lsm", "a Zeiss ZVI or LSM image", CONVERT),
    (".ims", "an Imaris image", CONVERT),
    (".afi .ndpis", "an index of fluorescence channels", "Give a brightfield scan."),
    (".zarr .n5", "a Zarr or N5 image", "Convert it to OME-TIFF."),
    (".isyntax .i2syntax", "a Philips iSyntax slide", _EXPORT),
    (".kfb .kfbf", "a KFBIO slide", _EXPORT),
    (".sdpc .dyqx", "a Sqray slide", _EXPORT),
    (".tmap", "a UNIC slide", _EXPORT),
    (".mds .mdsx", "a Motic slide", _EXPORT),
    (".tron .zyp .ibl .csp .rts .sws", "a slide in a scanner's own format", _EXPORT),
    (".heic .heif .hif", "a HEIC photo", _SAVE),
    (".dng .cr2 .cr3 .nef .arw .orf .raf .rw2", "a camera's raw photo", _SAVE),
    (".jxl .jxr .wdp", "a JPEG XL or JPEG XR picture", _SAVE),
    (".psd .psb .xcf", "a drawing program's document", _SAVE),
    (".ppm .pnm .tga", "a PPM or TGA picture", _SAVE),
)
_UNREAD = {
    suffix: f"is {kind}, which is not read. {way_out}"
    for suffixes, kind, way_out in _UNREAD_KINDS
    for suffix in suffixes.split()
}
# Those that are not read are found too, so that they fail aloud.
IMAGE_SUFFIXES = PICTURE_SUFFIXES | {*_SLIDES.split(), *_UNREAD}


def is_unread(path: Path) -> bool:
    return path.suffix.lower() in _UNREAD


def check_format_is_read(path: Path) -> None:
    if is_unread(path):
        raise UserError(f"{path}: {_UNREAD[path.suffix.lower()]}")
