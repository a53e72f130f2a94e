"""Masks in their many forms, as one label image: 0 is background and each cell has a number."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageOps
from scipy import ndimage
from skimage import measure, morphology, segmentation

from eosin_tf.errors import UserError, reading
from eosin_tf.images.pictures import open_picture

UNKNOWN = -1  # In a label image: a pixel about which nobody has said anything.
_LARGEST_SINGLE_CELL_UM2 = 70
_WIDEST_CELL_UM = 16
_NECK_DEPTH_UM = 0.5


def read_mask(path: Path, label: str | None, mpp: float) -> np.ndarray:
    """Return cell numbers (int32) or, where the mask does not tell cells apart, booleans."""
    with reading(path, "a mask"), open_picture(path) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        codes, is_colour = _codes(picture, by_index=str(label).isdecimal())
        is_deep = picture.mode.startswith(("I", "F"))
    values = np.unique(codes[codes != 0])
    if len(values) > 1 and label != "instances":
        areas = np.bincount(measure.label(codes, connectivity=2).ravel())[1:]
        if len(areas) >= 8 and np.median(areas) < 5:
            raise UserError(
                f"{path}: has blurred greys ({len(values)} values), as after JPEG or smooth "
                "resizing. Export it again as PNG, or threshold it."
            )
    if label not in (None, "instances"):
        return np.asarray(codes == _code_of(path, str(label), is_colour))
    if np.count_nonzero(codes) > 0.6 * codes.size:
        raise UserError(
            f"{path}: is mostly foreground. Name the eosinophils' value with --label "
            "(0 if they are black on white)."
        )
    if len(values) <= 1:
        return np.asarray(codes != 0)
    cells = _number_cells(codes, values, mpp)
    numbered = is_deep or len(values) >= 5 or values[-1] == len(values)
    # A class has many cells to a value. Real instance masks reuse a number only now and then.
    if label is None and not (numbered and cells.max() <= 1.25 * len(values) + is_deep):
        shown = (f"#{value:06x}" if is_colour else str(value) for value in values[:8])
        raise UserError(
            f"{path}: holds several classes ({', '.join(shown)}). Name the eosinophils' "
            "with --label, or pass --label instances if each value is one cell."
        )
    return cells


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


def _codes(picture: Image.Image, by_index: bool) -> tuple[np.ndarray, bool]:
    """One integer per pixel, 0 for background, and whether the integers are colours."""
    if picture.mode == "P":
        indices = np.asarray(picture).astype(np.int64)
        black = np.asarray(picture.convert("RGB")).max(-1) == 0
        if by_index or not (black.any() and indices[black].min() > 0):
            return indices, False
    elif len(picture.getbands()) == 1:
        values = np.asarray(picture)
        if values.dtype.kind == "f":  # Keeps fractions apart, so that they show as blurred greys.
            values = values if (values == np.rint(values)).all() else np.ceil(values * 255)
        return values.astype(np.int64), False
    red, green, blue, alpha = np.moveaxis(
        np.asarray(picture.convert("RGBA")).astype(np.int64), -1, 0
    )
    is_colour = bool(((red != green) | (red != blue)).any())
    codes = red << 16 | green << 8 | blue if is_colour else red
    if alpha.min() < 255 and not codes[alpha > 0].any():
        return alpha, False
    return np.where(alpha > 0, codes, 0), is_colour


def _code_of(path: Path, label: str, is_colour: bool) -> int:
    if label.isdecimal() and not is_colour:
        return int(label)
    try:
        red, green, blue = ImageColor.getrgb(label)[:3]
    except ValueError:
        raise UserError(
            f"{path}: --label {label} names nothing in this mask. Give a pixel value such as 2 "
            "for a grey or palette mask, and a colour such as '#ff0000' for an RGB one."
        ) from None
    return red if not is_colour and red == green == blue else red << 16 | green << 8 | blue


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


def cell_centres(labels: np.ndarray) -> np.ndarray:
    """x and y of each labelled cell, in order of their numbers; a pixel's centre is at 0.5."""
    rows, columns = np.nonzero(labels > 0)
    _, cell, areas = np.unique(labels[rows, columns], return_inverse=True, return_counts=True)
    return np.stack([np.bincount(cell, columns), np.bincount(cell, rows)], 1) / areas[:, None] + 0.5
