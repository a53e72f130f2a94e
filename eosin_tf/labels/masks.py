"""Masks in their many forms, as one label image: 0 is background and each cell has a number."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import ImageColor, ImageOps
from scipy import ndimage
from skimage import measure, morphology, segmentation

from eosin_tf.errors import UserError, reading
from eosin_tf.images.pictures import check_picture_size, open_picture

_LARGEST_SINGLE_CELL_UM2 = 70
_WIDEST_CELL_UM = 16
_NECK_DEPTH_UM = 0.5
_MOST_FOREGROUND = 0.6


@dataclass(frozen=True)
class _Codes:
    """One integer a pixel, with 0 for background.

    Attributes:
        are_colours: Whether they are 24-bit RGB.
        is_deep: Whether the file has over 8 bits a pixel, which only numbered cells need.
    """

    values: np.ndarray
    are_colours: bool = False
    is_deep: bool = False


def read_mask(path: Path, label: str | None, mpp: float) -> np.ndarray:
    """Return cell numbers (int32) or, where the mask does not tell cells apart, booleans."""
    with reading(path, "a mask"):
        codes = _tiff_codes(path) or _picture_codes(path, by_index=str(label).isdecimal())
    pixels = codes.values
    values = np.unique(pixels[pixels != 0])
    if len(values) > 1 and label != "instances" and _is_blurred(pixels):
        raise UserError(
            f"{path}: has blurred greys ({len(values)} values), as after JPEG or smooth "
            "resizing. Export it again as PNG, or threshold it."
        )
    if label not in (None, "instances"):
        return np.asarray(pixels == _code_of(path, str(label), codes.are_colours))
    if np.count_nonzero(pixels) > _MOST_FOREGROUND * pixels.size:
        raise UserError(
            f"{path}: is mostly foreground. Name the eosinophils' value with --label "
            "(0 if they are black on white)."
        )
    if len(values) <= 1:
        return np.asarray(pixels != 0)
    cells = _number_cells(pixels, values, mpp)
    if label is None and not _is_numbered(codes, values, int(cells.max())):
        shown = (f"#{value:06x}" if codes.are_colours else str(value) for value in values[:8])
        raise UserError(
            f"{path}: holds several classes ({', '.join(shown)}). Name the eosinophils' "
            "with --label, or pass --label instances if each value is one cell."
        )
    return cells


def _is_blurred(pixels: np.ndarray) -> bool:
    """Blur leaves many patches of a few pixels each."""
    areas = np.bincount(measure.label(pixels, connectivity=2).ravel())[1:]
    return len(areas) >= 8 and bool(np.median(areas) < 5)


def _is_numbered(codes: _Codes, values: np.ndarray, cells: int) -> bool:
    """A class has many cells to a value. Real instance masks reuse a number only now and then."""
    looks_like_numbers = codes.is_deep or len(values) >= 5 or values[-1] == len(values)
    spare = 1 if codes.is_deep else 0
    return bool(looks_like_numbers and cells <= 1.25 * len(values) + spare)


def _number_cells(codes: np.ndarray, values: np.ndarray, mpp: float) -> np.ndarray:
    """Pieces of one value are one cell only if they lie as close as the lobes of a nucleus."""
    cells = np.where(codes != 0, np.searchsorted(values, codes) + 1, 0).astype(np.int32)
    last = len(values)
    for number, box in enumerate(ndimage.find_objects(cells), 1):
        if max(cells[box].shape) * mpp > _WIDEST_CELL_UM:
            pieces, count = measure.label(cells[box] == number, return_num=True)
            cells[box][pieces > 1] = last + pieces[pieces > 1] - 1
            last += count - 1
    return cells


def _tiff_codes(path: Path) -> _Codes | None:
    """The stored values, whatever lookup table shows them. None where Pillow is to read it."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        planes = max(len(tiff.pages), tiff.series[0].size // page.size)
        has_alpha = any(
            kind.name.endswith("ALPHA") for kind in map(tifffile.EXTRASAMPLE, page.extrasamples)
        )
        photometric = tifffile.PHOTOMETRIC(page.photometric).name
        if planes == 1 and photometric.startswith("MINIS") and not has_alpha:
            planes = page.samplesperpixel
        if planes > 1:
            raise _several_planes(path, planes)
        is_turned = page.tags.valueof("Orientation", 1) != 1
        has_palette = photometric == "PALETTE" and not tiff.is_imagej
        if page.samplesperpixel > 1 or is_turned or has_palette:
            return None
        check_picture_size(path, page.imagewidth, page.imagelength)
        return _grey_codes(page.asarray())


def _several_planes(path: Path, planes: int) -> UserError:
    return UserError(
        f"{path}: has {planes} planes. Export the one with the eosinophils on its own."
    )


def _grey_codes(values: np.ndarray) -> _Codes:
    is_deep = values.dtype.itemsize > 1
    if values.dtype.kind == "f" and (values != np.rint(values)).any():
        values = np.ceil(values * 255)  # Keeps fractions apart, so that they show as blurred greys.
    return _Codes(values.astype(np.int64), is_deep=is_deep)


def _picture_codes(path: Path, by_index: bool) -> _Codes:
    with open_picture(path) as picture:
        if (planes := getattr(picture, "n_frames", 1)) > 1:
            raise _several_planes(path, planes)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode == "P":
            indices = np.asarray(picture)
            if by_index or np.bincount(indices.ravel()).argmax() == 0:
                return _grey_codes(indices)
        elif len(picture.getbands()) == 1:
            return _grey_codes(np.asarray(picture))
        red, green, blue, alpha = np.moveaxis(
            np.asarray(picture.convert("RGBA")).astype(np.int64), -1, 0
        )
    are_colours = bool(((red != green) | (red != blue)).any())
    codes = _rgb_code(red, green, blue) if are_colours else red
    is_drawn_in_alpha = alpha.min() < 255 and not codes[alpha > 0].any()
    return (
        _Codes(alpha) if is_drawn_in_alpha else _Codes(np.where(alpha > 0, codes, 0), are_colours)
    )


def _rgb_code(red: Any, green: Any, blue: Any) -> Any:
    return red << 16 | green << 8 | blue


def _code_of(path: Path, label: str, are_colours: bool) -> int:
    if label.isdecimal() and not are_colours:
        return int(label)
    try:
        red, green, blue = ImageColor.getrgb(label)[:3]
    except ValueError:
        raise UserError(
            f"{path}: --label {label} names nothing in this mask. Give a pixel value such as 2 "
            "for a grey or palette mask, and a colour such as '#ff0000' for an RGB one."
        ) from None
    is_grey = red == green == blue
    return red if is_grey and not are_colours else int(_rgb_code(red, green, blue))


def split_cells(foreground: np.ndarray, mpp: float) -> np.ndarray:
    """Number the blobs of a binary mask, cutting large ones at their necks."""
    labels = measure.label(foreground, connectivity=2).astype(np.int32)
    last = int(labels.max())
    for blob in measure.regionprops(labels.copy()):
        if blob.area * mpp**2 <= _LARGEST_SINGLE_CELL_UM2:
            continue
        depth = ndimage.distance_transform_edt(np.pad(blob.image, 1)) * mpp
        domes = morphology.reconstruction(depth - _NECK_DEPTH_UM, depth)
        seeds, count = measure.label(morphology.local_maxima(domes), return_num=True)
        if count > 1:
            parts = segmentation.watershed(-depth, seeds, connectivity=2, mask=depth > 0)[
                1:-1, 1:-1
            ]
            labels[blob.slice][blob.image] = last + parts[blob.image]
            last += count
    return np.asarray(segmentation.relabel_sequential(labels)[0], np.int32)
