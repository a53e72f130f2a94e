"""Images that a Python caller holds in memory."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from eosin_tf.errors import UserError, reading
from eosin_tf.images.files import existing
from eosin_tf.images.formats import is_unread
from eosin_tf.images.pictures import (
    check_picture_size,
    not_brightfield,
    picture_as_source,
    to_rgb,
    white_level,
)
from eosin_tf.images.source import Source
from eosin_tf.images.sources import open_source
from eosin_tf.storage import PathLike

ImageLike = PathLike | np.ndarray | Image.Image
_NAME = Path("image")


def open_image(image: ImageLike) -> AbstractContextManager[Source]:
    if isinstance(image, str | os.PathLike):
        path = existing(image)
        if path.is_dir() and not is_unread(path):
            raise UserError(f"{path}: is a folder. Give a list of its images, or use predict.")
        return open_source(path)
    if isinstance(image, Image.Image):
        with reading(_NAME, "an image"):
            check_picture_size(_NAME, *image.size)
            source = picture_as_source(image.copy(), _NAME)
    elif hasattr(image, "__array__"):
        source = Source.from_array(_array_to_rgb(np.asarray(image)), _NAME)
    else:
        raise UserError(
            f"A {type(image).__name__} is no image. Give a path, a NumPy array or a PIL image."
        )
    return nullcontext(replace(source.with_aperture(), is_file=False))


def _array_to_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2 or pixels.shape[2:] == (1,):
        raise not_brightfield(_NAME, "greyscale")
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise UserError(
            f"{_NAME}: has the shape {pixels.shape}. Give [height, width, 3] in RGB order, or a "
            "list of such arrays."
        )
    if pixels.dtype.kind not in "uif" or not np.isfinite(pixels).all() or pixels.min() < 0:
        raise UserError(f"{_NAME}: holds values that are no colours. Give 0 to 255, or 0.0 to 1.0.")
    check_picture_size(_NAME, pixels.shape[1], pixels.shape[0])
    return to_rgb(np.ascontiguousarray(pixels), white_level(pixels))
