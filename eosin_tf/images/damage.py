"""Damage that decoders pass over, and that would read as tissue without cells."""

import re

import numpy as np
import simplejpeg

_HARMLESS_PADDING = 64  # Some cameras put up to this many stray bytes before a JPEG marker.
_LEAST_ZEROED_SHARE = 0.02
_MOST_BLACK_BESIDE = 0.2  # Of a row next to the zeros. A round mask comes on gradually.


def check_jpeg(data: bytes) -> None:
    """Pillow fills a broken stretch with grey; libjpeg's warnings tell of it."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        stray = re.search(r"(\d+) extraneous bytes", str(error))
        is_padding = stray is not None and int(stray[1]) < _HARMLESS_PADDING
        if re.search("corrupt|premature", str(error), re.IGNORECASE) and not is_padding:
            raise ValueError("its JPEG data is damaged or cut short") from error


def check_not_zeroed(pixels: np.ndarray) -> None:
    """Uncompressed pixels have no checksum, but a failed copy leaves rows of zeros.

    Black above and below alike is a frame.
    """
    rows = pixels.reshape(len(pixels), -1)
    is_black = np.count_nonzero(rows, axis=1) == 0
    if is_black.mean() < _LEAST_ZEROED_SHARE or (is_black[0] and is_black[-1]):
        return
    # The row in which the zeros begin is partly black, so the one before that is looked at.
    last_lit = np.flatnonzero(~is_black[:-1] & is_black[1:]).tolist()
    if any(np.mean(rows[max(row - 1, 0)] == 0) < _MOST_BLACK_BESIDE for row in last_lit):
        raise ValueError(
            f"{is_black.mean():.0%} of its rows are all zeros, as after a failed copy; if that "
            "is a black border, crop it"
        )
