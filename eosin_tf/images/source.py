"""An open image: the one interface over pictures, slides and arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eosin_tf.images.aperture import Aperture, find_dark_frame
from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.pixel_size import PixelSize
from eosin_tf.images.profiles import ToSrgb


@dataclass(frozen=True)
class Tiles:
    """How a level of these `bounds` is stored.

    Attributes:
        size: A tile's width and height.
        stored_bytes: `[rows, columns]`: each tile's length in the file.
    """

    bounds: Box
    size: tuple[int, int]
    stored_bytes: np.ndarray


@dataclass(frozen=True)
class Level:
    """One resolution.

    Attributes:
        read: Gives uint8 RGB for a box inside `bounds`.
        chunk: The side of the squares in which it is best read.
        is_stored: False if it is computed from the finest level.
        tiles: Where the format tells.
    """

    bounds: Box
    downsample: float
    read: Callable[[Box], np.ndarray]
    chunk: int = 512
    is_stored: bool = True
    tiles: Tiles | None = None


@dataclass(frozen=True)
class Source:
    """An image's pixels, finest level first. Label and macro images are never among them.

    Attributes:
        origin: The corner of the scanned area in the file, from which QuPath counts.
        vendor: OpenSlide's name for the format, if it knows it.
        scenes: For a file of several images, where each lies; they stand side by side.
        centre_nm: Where the image's centre lies from the glass slide's, from which NDP.view counts.
        is_turned: Whether it was turned upright, as its EXIF data asks.
        to_srgb: For an image whose colour profile is not sRGB.
        aperture: For a picture in a frame.
    """

    path: Path
    levels: list[Level]
    pixel_size: PixelSize | None = None
    is_slide: bool = False
    is_file: bool = True
    origin: tuple[int, int] = (0, 0)
    vendor: str | None = None
    scenes: tuple[Box, ...] = ()
    centre_nm: tuple[float, float] = (0, 0)
    is_turned: bool = False
    to_srgb: ToSrgb | None = None
    aperture: Aperture | None = None

    @classmethod
    def from_array(
        cls, rgb: np.ndarray, path: Path = Path("image"), pixel_size: PixelSize | None = None
    ) -> "Source":
        return cls(path, [Level(bounds_of(rgb), 1.0, lambda box: rgb[box.slices])], pixel_size)

    @property
    def bounds(self) -> Box:
        return self.levels[0].bounds

    def with_aperture(self) -> "Source":
        """The same, with the aperture of a picture that has a dark frame."""
        if self.is_slide:
            return self
        return replace(self, aperture=find_dark_frame(self.levels[0].read, self.bounds))


def downsample_between(finest: Box, level: Box) -> float:
    """A whole number where the sizes allow it, since a level's size is rounded."""
    ratio = max(finest.size) / max(level.size)
    whole = round(ratio)
    return float(whole) if abs(max(finest.size) / whole - max(level.size)) <= 1 else ratio
