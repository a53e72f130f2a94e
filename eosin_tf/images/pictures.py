"""Decode a picture to plain 8-bit RGB, however it was saved."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from eosin_tf.errors import UserError
from eosin_tf.images.damage import check_jpeg, check_not_zeroed
from eosin_tf.images.pixel_size import PixelSize, in_microns
from eosin_tf.images.profiles import cmyk_to_srgb, srgb_converter
from eosin_tf.images.source import Source
from eosin_tf.images.ycbcr import in_rgb
from eosin_tf.limits import MAX_PICTURE_PIXELS

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000", "AVIF")
_PNG_DEPTH_BYTE = 24
_JP2_PROFILE_BOX = re.compile(rb"(.{4})colr[\x02\x03]..", re.DOTALL)  # Starts with its length.
WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)  # Cameras store 10, 12 or 14 bits in 16.
_BRIGHTEST_FRACTION = 1.5  # Floats up to this run from 0 to 1, with some overshoot.


def not_brightfield(path: Path, kind: str) -> UserError:
    return UserError(f"{path}: is a {kind} image. Give a colour brightfield image of an H&E stain.")


def stack_of_images(path: Path) -> UserError:
    return UserError(f"{path}: holds a stack of images. Export the plane to count in.")


def check_picture_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PICTURE_PIXELS:
        raise UserError(
            f"{path}: {width:,} × {height:,} pixels is past the limit of {MAX_PICTURE_PIXELS:,} "
            "for an untiled picture. Save it as a tiled OME-TIFF."
        )


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open with Pillow, under this package's size limit."""
    Image.preinit()  # Without PNG's and JPEG's plugins, it would import those of all formats.
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        Image.open(path, formats=_FORMATS) as picture,
    ):
        check_picture_size(path, *picture.size)
        yield picture


def white_level(pixels: np.ndarray) -> int:
    """The value of white: the lowest that fits, since a brightfield image is never dark."""
    if pixels.dtype == np.uint8:
        return 255
    brightest = pixels[..., :3].max()
    if pixels.dtype.kind == "f" and brightest <= _BRIGHTEST_FRACTION:
        return 1
    return next((level for level in WHITE_LEVELS if brightest <= level), WHITE_LEVELS[-1])


def to_rgb(pixels: np.ndarray, white: int = 255) -> np.ndarray:
    """Scale RGB or RGBA to 8 bits, and lay what is transparent over white."""
    if pixels.dtype != np.uint8:
        # Whole numbers keep their top eight bits, which undoes both ways of widening them.
        scaled = np.rint(pixels * 255) if white == 1 else pixels // ((white + 1) // 256)
        pixels = np.clip(scaled, 0, 255).astype(np.uint8)
    if pixels.shape[-1] == 3:
        return pixels
    if pixels[..., 3].min() == 255:
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    layer = Image.fromarray(pixels)
    canvas = Image.new("RGB", layer.size, "white")
    canvas.paste(layer, mask=layer)
    return np.asarray(canvas)


def _stated_pixel_size(picture: Image.Image) -> PixelSize | None:
    across, down = (float(dpi) for dpi in picture.info.get("dpi", (0, 0)))
    if across > 0 and down > 0:
        return in_microns(1 / across, 1 / down, "inch")
    return None


def picture_as_source(picture: Image.Image, path: Path) -> Source:
    """The picture is turned upright in place."""
    if picture.mode.split(";")[0] in ("1", "L", "LA", "I", "F"):
        raise not_brightfield(path, "greyscale")
    is_turned = picture.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode == "CMYK":
        converted = cmyk_to_srgb(picture)
    else:
        converted = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    return replace(_source(to_rgb(np.asarray(converted)), picture, path), is_turned=is_turned)


def _source(rgb: np.ndarray, picture: Image.Image, path: Path) -> Source:
    source = Source.from_array(rgb, path, _stated_pixel_size(picture))
    return replace(source, to_srgb=srgb_converter(picture.info.get("icc_profile")))


def read_picture(path: Path) -> Source:
    with open_picture(path) as picture:
        kind = picture.format
        # A camera's further frames in a JPEG are its previews.
        if getattr(picture, "n_frames", 1) > 1 and kind != "MPO":
            raise stack_of_images(path)
        if kind in ("JPEG", "MPO"):
            check_jpeg(path.read_bytes())
        if kind == "JPEG2000":
            picture.info["icc_profile"] = _jp2_profile(path.read_bytes())
        if kind == "PNG":
            data = path.read_bytes()
            if data[_PNG_DEPTH_BYTE] == 16:
                return _source(_deep_png(data, path), picture, path)
        source = picture_as_source(picture, path)
    if kind == "BMP":
        check_not_zeroed(source.levels[0].read(source.bounds)[::-1])  # Stored from the bottom up.
    return in_rgb(source) if kind == "JPEG2000" else source


def _jp2_profile(data: bytes) -> bytes | None:
    """Pillow passes over it."""
    box = _JP2_PROFILE_BOX.search(data, 0, data.find(b"jp2c"))
    return data[box.end() : box.start() + int.from_bytes(box[1])] if box else None


def _deep_png(data: bytes, path: Path) -> np.ndarray:
    """Pillow would keep only the high bytes, which leaves 12 bits nearly black."""
    import imagecodecs

    deep = imagecodecs.png_decode(data)
    if deep.ndim < 3 or deep.shape[-1] < 3:
        raise not_brightfield(path, "greyscale")
    return to_rgb(deep, white_level(deep))
