"""The filters that finding and judging cells need beyond NumPy, on OpenCV.

Arrays are `[rows, columns]`. `serving/traced_filters` has each of them for a TensorFlow graph.
"""

from functools import singledispatch

import cv2
import numpy as np


def disc(radius: int) -> np.ndarray:
    """A footprint for the filters that take one."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


@singledispatch
def box_blur(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(values, (side, side))


@singledispatch
def gaussian_blur(values: np.ndarray, side: int, sigma: float) -> np.ndarray:
    """With a `sigma` of 0, the kernel is binomial."""
    return cv2.GaussianBlur(values, (side, side), sigma)


@singledispatch
def halved(values: np.ndarray) -> np.ndarray:
    """The next level of a Gaussian pyramid."""
    return cv2.pyrDown(values)


@singledispatch
def sum_within(values: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    """Of floats, which may have channels. Outside the array are zeros."""
    return cv2.filter2D(values, -1, footprint.astype(np.float32), borderType=cv2.BORDER_CONSTANT)


@singledispatch
def highest_within(values: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    return cv2.dilate(values, footprint)


@singledispatch
def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """Dilated by a square."""
    return cv2.dilate(mask.view(np.uint8), square(radius)).view(bool)


def shrunk(mask: np.ndarray, radius: int) -> np.ndarray:
    return ~grown(~mask, radius)


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    return grown(shrunk(mask, radius), radius)


def closed(mask: np.ndarray, radius: int) -> np.ndarray:
    return shrunk(grown(mask, radius), radius)


@singledispatch
def without_specks(mask: np.ndarray, largest_speck: float) -> np.ndarray:
    """Only the connected pieces of more pixels than that."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    is_kept = statistics[:, cv2.CC_STAT_AREA] > largest_speck
    kept = mask.copy()
    kept[mask] = is_kept[np.asarray(labels)[mask]]
    return kept


@singledispatch
def depth_in(mask: np.ndarray, most: int) -> np.ndarray:
    """Each pixel's distance to the outside of the mask, up to `most`."""
    return np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5), most)


@singledispatch
def block_means(values: np.ndarray, side: int) -> np.ndarray:
    """As float32, over squares that fill the array exactly."""
    floats = values.astype(np.float32, copy=False)
    return cv2.resize(floats, None, fx=1 / side, fy=1 / side, interpolation=cv2.INTER_AREA)


@singledispatch
def mirrored_out(image: np.ndarray, below: int, beside: int) -> np.ndarray:
    """Extended at the bottom and right by its mirror image."""
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REFLECT)


@singledispatch
def looked_up(levels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The table's entry for each uint8 level, in an array of any shape."""
    return table[levels] if levels.ndim > 3 else cv2.LUT(levels, table)


@singledispatch
def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Absolute, also of unsigned integers."""
    return cv2.absdiff(first, second)


@singledispatch
def channel_of(image: np.ndarray, channel: int) -> np.ndarray:
    return cv2.extractChannel(image, channel)


@singledispatch
def to_ycrcb(image: np.ndarray) -> np.ndarray:
    """From uint8 RGB."""
    return cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2YCrCb)
