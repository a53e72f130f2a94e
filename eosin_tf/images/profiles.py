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
_WHITE = 0xFFFFFF


class ToSrgb:
    """Converts RGB through a profile.

    LittleCMS would add a fifth to a slide's time. Stained tissue has few colours, so each is
    converted once, when it first appears, and is looked up from then on.
    """

    def __init__(self, transform: ImageCms.ImageCmsTransform) -> None:
        self._transform = transform
        # Packed RGBA by packed RGB. Threads that fill in the same colour write the same value.
        self._known = np.zeros(_WHITE + 1, "<u4")
        self._known[_WHITE] = 0xFFFFFFFF  # Pure white stands for what was not scanned.

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """`[rows, columns, 3]`, uint8."""
        colours = _packed(pixels) & _WHITE
        converted = self._known.take(colours)
        if not converted.all():
            new = np.flatnonzero(converted == 0)
            found = _packed(_convert(self._transform, _unpacked(colours[None, new])))
            converted[new] = self._known[colours[new]] = found
        return _unpacked(converted.reshape(pixels.shape[:2]))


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
    """One number for each pixel, which its opaque alpha keeps from being 0."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view("<u4").ravel()


def _unpacked(colours: np.ndarray) -> np.ndarray:
    rgba = np.ascontiguousarray(colours).view(np.uint8).reshape(*colours.shape, 4)
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
