"""From the colours of an embedded ICC profile to sRGB, which is what the models have learnt."""

import io
from functools import lru_cache
from itertools import product

import cv2
import numpy as np
from PIL import Image, ImageCms

_COLOUR_SPACE = slice(16, 20)  # In a profile's header.
_TRIAL_COLOURS = np.array(list(product(range(0, 256, 51), repeat=3)), np.uint8)
_ROUNDING = 1  # Two makers' sRGB profiles differ by this many levels.
_STEPS = 128  # Of each channel in the table, which has the even values.
_SEVEN_BITS, _LOWEST_BITS = 0x7F7F7F, 0x010101
_PIXELS_AT_ONCE = 32_768  # Keeps the intermediate arrays in the processor's cache.


class ToSrgb:
    """Converts RGB through a table that LittleCMS fills once.

    Its own conversion of every pixel would add a fifth to a slide's time. The table has each
    channel's top seven bits, and the lowest bit passes unchanged.
    """

    def __init__(self, transform: ImageCms.ImageCmsTransform) -> None:
        blue, green, red = 2 * np.indices((_STEPS,) * 3, np.uint8)
        colours = np.stack([red, green, blue], -1)
        converted = _convert(transform, colours.reshape(_STEPS, -1, 3))
        self._table = np.zeros((_STEPS, 256, 256), "<u4")  # A packed colour is a place in it.
        self._table[:, :_STEPS, :_STEPS] = _packed(converted).reshape((_STEPS,) * 3)
        self._table.flat[_SEVEN_BITS] = 0xFEFEFE  # Pure white stands for unscanned, and stays.

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """`[rows, columns, 3]`, uint8."""
        converted = np.empty(pixels.shape, np.uint8)
        rows = max(_PIXELS_AT_ONCE // pixels.shape[1], 1)
        for top in range(0, len(pixels), rows):
            converted[top : top + rows] = self._look_up(pixels[top : top + rows])
        return converted

    def _look_up(self, pixels: np.ndarray) -> np.ndarray:
        packed = _packed(pixels)
        converted = self._table.take((packed >> 1) & _SEVEN_BITS, mode="wrap")
        packed &= _LOWEST_BITS
        rgba = cv2.add(converted.view(np.uint8), packed.view(np.uint8))
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


@lru_cache(2)  # A scanner gives all its slides one profile.
def srgb_converter(profile: bytes | None) -> ToSrgb | None:
    """None where RGB pixels stay as they are: the profile is absent, sRGB, or not one for RGB."""
    if not profile or profile[_COLOUR_SPACE] in (b"GRAY", b"CMYK", b"Lab "):
        return None
    transform = _transform(profile, "RGB")
    change = _convert(transform, _TRIAL_COLOURS[None]).astype(int) - _TRIAL_COLOURS
    return ToSrgb(transform) if np.abs(change).max() > _ROUNDING else None


def cmyk_to_srgb(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile") or b""
    if profile[_COLOUR_SPACE] != b"CMYK":
        return picture.convert("RGB")
    return _transform(profile, "CMYK").apply(picture)


def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError as error:
        raise ValueError("its ICC colour profile is damaged") from error


def _convert(transform: ImageCms.ImageCmsTransform, pixels: np.ndarray) -> np.ndarray:
    return np.asarray(transform.apply(Image.fromarray(pixels)))


def _packed(pixels: np.ndarray) -> np.ndarray:
    """`[rows, columns, 1]`: each pixel as one number, with red in its lowest byte."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view("<u4")
