"""The JPEG tiles of a TIFF page, decoded directly.

JPEG decodes at half size for far less work, which gives a 40× scan the 20× level that it lacks.
Decoding is strict, so a damaged tile is an error and not a grey square.
"""

from collections.abc import Callable

import numpy as np
import simplejpeg
import tifffile

from eosin_tf.images.grid import Box, assemble, white

_START = b"\xff\xd8"
# Aperio's tiles can hold RGB without saying so. This Adobe segment says it.
_NO_COLOUR_TRANSFORM = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


def has_jpeg_tiles(page: tifffile.TiffPage) -> bool:
    return (
        page.compression == tifffile.COMPRESSION.JPEG
        and page.is_tiled
        and page.tilewidth == page.tilelength
        and page.shape[2:] == (3,)
        and page.dtype == np.uint8
    )


def tile_reader(page: tifffile.TiffPage, shrink: int) -> Callable[[Box], np.ndarray]:
    """Read boxes of the page at 1 / `shrink` of its size. Unscanned tiles are white."""
    file, side = page.parent.filehandle, page.tilewidth // shrink
    file.set_lock(True)
    rows, columns = page.chunked[:2]
    is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
    head = _START + _NO_COLOUR_TRANSFORM * is_rgb + (page.jpegtables or b"")[2:-2]

    def tile(block: Box) -> np.ndarray | None:
        index = block.top // side * columns + block.left // side
        if not page.databytecounts[index]:
            return None
        with file.lock:
            file.seek(page.dataoffsets[index])
            data = file.read(page.databytecounts[index])
        return np.asarray(
            simplejpeg.decode_jpeg(
                head + data[2:], min_height=side, min_width=side, min_factor=shrink
            )
        )

    grid = Box(0, 0, columns * side, rows * side)
    return lambda box: assemble(white(box), box, grid, side, tile)
