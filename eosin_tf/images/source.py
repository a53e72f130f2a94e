"""An open image: the one interface over pictures, slides and arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eosin_tf.images.grid import Box, bounds_of
from eosin_tf.images.pixel_size import PixelSize


@dataclass(frozen=True)
class Level:
    """One resolution.

    Attributes:
        read: Gives uint8 RGB for a box inside `bounds`.
        chunk: The side of the squares in which it is best read.
    """

    bounds: Box
    downsample: float
    read: Callable[[Box], np.ndarray]
    chunk: int = 512


@dataclass(frozen=True)
class Source:
    """An image's pixels, finest level first. Label and macro images are never among them.

    Attributes:
        origin: The corner of the scanned area in the file, from which QuPath counts.
        vendor: OpenSlide's name for the format, if it knows it.
        scenes: For a file of several images, where each lies; they stand side by side.
    """

    path: Path
    levels: list[Level]
    pixel_size: PixelSize | None = None
    is_slide: bool = False
    is_file: bool = True
    origin: tuple[int, int] = (0, 0)
    vendor: str | None = None
    scenes: tuple[Box, ...] = ()

    @classmethod
    def from_array(
        cls, rgb: np.ndarray, path: Path = Path("image"), pixel_size: PixelSize | None = None
    ) -> "Source":
        return cls(path, [Level(bounds_of(rgb), 1.0, lambda box: rgb[box.slices])], pixel_size)

    @property
    def bounds(self) -> Box:
        return self.levels[0].bounds


def downsample_between(finest: Box, level: Box) -> float:
    """A whole number where the sizes allow it, since a level's size is rounded."""
    ratio = max(finest.size) / max(level.size)
    whole = round(ratio)
    return float(whole) if abs(max(finest.size) / whole - max(level.size)) <= 1 else ratio
