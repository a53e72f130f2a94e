"""The tiles or strips of a TIFF page, decoded one at a time.

JPEG is decoded strictly, so a damaged tile is an error and not a grey square. It also decodes at
a half or a quarter of its size for far less work, which gives a 40× scan the levels that it lacks.
"""

import math
from functools import cached_property

import numpy as np
import simplejpeg
import tifffile

from eosin_tf.images.damage import check_not_zeroed
from eosin_tf.images.grid import Box
from eosin_tf.images.source import Tiles

_USUAL_CHUNK, _LARGEST_CHUNK = 256, 1024
_JPEG_START, _JFIF = b"\xff\xd8", b"\xff\xe0"
# Tiles can hold RGB without saying so. This Adobe segment says it, unless a JFIF one overrules it.
_NO_COLOUR_TRANSFORM = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


class Segments:
    """Reads boxes of a page as `[rows, columns, sample]`, at 1 / `shrink` of its size."""

    def __init__(
        self, page: tifffile.TiffPage | tifffile.TiffFrame | None, shrink: int = 1
    ) -> None:
        if page is None or page.keyframe is None:
            raise ValueError("one of its planes is missing")
        self._page, self._key, self.shrink = page, page.keyframe, shrink
        key = self._key
        self._file = page.parent.filehandle
        self._file.set_lock(True)
        self.bounds = Box(0, 0, key.imagewidth, key.imagelength).scaled(1 / shrink)
        width, height = key.imagewidth, min(key.rowsperstrip, key.imagelength)
        if key.is_tiled:
            width, height = key.tilewidth, key.tilelength
        self._columns, self._rows = -(-key.imagewidth // width), -(-key.imagelength // height)
        self._width, self._height = width // shrink, height // shrink
        self._planes = (
            key.samplesperpixel if key.planarconfig == tifffile.PLANARCONFIG.SEPARATE else 1
        )
        self._check()

    @property
    def chunk(self) -> int:
        """The side of small squares that hold whole tiles, if the tiles are of a usual size."""
        side = math.lcm(self._width, self._height)
        if not self._key.is_tiled or side > _LARGEST_CHUNK:
            return _LARGEST_CHUNK // 2
        return side * max(_USUAL_CHUNK // side, 1)

    @cached_property
    def tiles(self) -> Tiles:
        """Of a tile's planes, the shortest stands for all."""
        shape = (self._planes, self._rows, self._columns)
        counts = np.reshape(self._page.databytecounts[: math.prod(shape)], shape)
        return Tiles(self.bounds, (self._width, self._height), counts.min(0))

    @property
    def can_shrink(self) -> bool:
        return self._is_plain_jpeg and self._key.is_tiled

    @property
    def _is_plain_jpeg(self) -> bool:
        key = self._key
        is_jpeg = key.compression == tifffile.COMPRESSION.JPEG
        return is_jpeg and key.samplesperpixel == 3 and self._planes == 1 and key.dtype == np.uint8

    def read(self, box: Box, missing: float) -> np.ndarray:
        """Segments that were never written read as `missing`."""
        samples = self._key.samplesperpixel
        pixels = np.full((*box.shape, samples), missing, self._key.dtype)
        inside = box.clipped(self.bounds)
        for row in range(inside.top // self._height, -(-inside.bottom // self._height)):
            for column in range(inside.left // self._width, -(-inside.right // self._width)):
                left, top = column * self._width, row * self._height
                own = Box(left, top, left + self._width, top + self._height).clipped(self.bounds)
                shared = own.clipped(box)
                for plane in range(self._planes):
                    decoded = self._decode((plane * self._rows + row) * self._columns + column, own)
                    if decoded is not None:
                        channels = slice(plane, plane + samples // self._planes)
                        pixels[*shared.within(box).slices, channels] = decoded[
                            shared.within(own).slices
                        ]
        return pixels

    def _check(self) -> None:
        page = self._page
        offsets, counts = (
            np.array(page.dataoffsets, np.int64),
            np.array(page.databytecounts, np.int64),
        )
        expected = self._planes * self._rows * self._columns
        if min(len(offsets), len(counts)) < expected or not (counts * offsets).any():
            raise ValueError("it has a header but no pixels, as after a conversion that stopped")
        if (offsets + counts).max() > self._file.size:
            raise ValueError("it is cut short")
        if self._key.is_tiled and self._key.compression == tifffile.COMPRESSION.NONE:
            written = np.flatnonzero(counts)
            if any(self._data(written[0])) and not any(self._data(written[-1])):
                raise ValueError("it ends in zeros, as after a failed copy")

    def _data(self, index: int) -> bytes:
        with self._file.lock:
            self._file.seek(self._page.dataoffsets[index])
            return bytes(self._file.read(self._page.databytecounts[index]))

    def _decode(self, index: int, own: Box) -> np.ndarray | None:
        if not self._page.databytecounts[index]:
            return None
        data, key = self._data(index), self._key
        if self._is_plain_jpeg:
            return self._decode_jpeg(data)
        pixels = np.asarray(key.decode(data, index, jpegtables=self._page.jpegtables)[0])[0]
        if key.is_tiled and key.compression == tifffile.COMPRESSION.NONE:
            check_not_zeroed(pixels[own.within(own).slices])
        return np.asarray(pixels)

    def _decode_jpeg(self, data: bytes) -> np.ndarray:
        tables, body = (self._page.jpegtables or b"")[2:-2], data[len(_JPEG_START) :]
        if self._key.photometric == tifffile.PHOTOMETRIC.RGB:
            tables, body = _NO_COLOUR_TRANSFORM + _without_jfif(tables), _without_jfif(body)
        smallest = {"min_width": self._width, "min_height": self._height} if self.shrink > 1 else {}
        return np.asarray(simplejpeg.decode_jpeg(_JPEG_START + tables + body, **smallest))


def _without_jfif(segments: bytes) -> bytes:
    if not segments.startswith(_JFIF):
        return segments
    return segments[len(_JFIF) + int.from_bytes(segments[2:4]) :]
