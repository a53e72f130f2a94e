"""`images/filters`, and the like from beside it, in a TensorFlow graph. Importing adds them."""

import cv2
import numpy as np
import tensorflow as tf

from eosin_tf.detection.whitening import principal_axes
from eosin_tf.images import filters, grid, shapes
from eosin_tf.serving.traced import Traced, tensor_of

_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
_TO_YCRCB = np.array([[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]])


def _separable(values: Traced, kernel: np.ndarray, stride: int = 1) -> Traced:
    """Mirrored at the edges and rounded as OpenCV does. Shifted sums beat a thin convolution."""
    tensor, reach = values.astype(float).tensor, len(kernel) // 2
    for _ in range(2):
        rows = tf.shape(tensor)[0]
        period = tf.maximum(2 * rows - 2, 1)
        places = tf.range(-reach, rows + reach) % period
        padded = tf.gather(tensor, tf.minimum(places, period - places))
        terms = [
            weight * padded[shift : shift + rows : stride]
            for shift, weight in enumerate(kernel.ravel().tolist())
        ]
        tensor = tf.transpose(tf.add_n(terms))
    is_whole = values.tensor.dtype.is_integer
    return Traced(tensor + 0.5).astype(int) if is_whole else Traced(tensor)


def _as_batch(values: Traced) -> tf.Tensor:
    """`[1, rows, columns, 1]`, float32."""
    return values.astype(float).tensor[None, ..., None]


def _highest_in_square(batch: tf.Tensor, radius: int) -> tf.Tensor:
    side = 2 * radius + 1
    return tf.nn.max_pool2d(tf.nn.max_pool2d(batch, [side, 1], 1, "SAME"), [1, side], 1, "SAME")


def _dilated(batch: tf.Tensor, heights: np.ndarray) -> Traced:
    ones, kernel = [1] * 4, heights[..., None].astype(np.float32)
    return Traced(tf.nn.dilation2d(batch, kernel, ones, "SAME", "NHWC", ones)[0, ..., 0])


@filters.box_blur.register(Traced)
def _box_blur(values: Traced, side: int) -> Traced:
    return _separable(values, np.full(side, 1 / side))


@filters.gaussian_blur.register(Traced)
def _gaussian_blur(values: Traced, side: int, sigma: float) -> Traced:
    return _separable(values, cv2.getGaussianKernel(side, sigma))


@filters.halved.register(Traced)
def _halved(values: Traced) -> Traced:
    return _separable(values, _BINOMIAL, 2)


@filters.sum_within.register(Traced)
def _sum_within(values: Traced, footprint: np.ndarray) -> Traced:
    rows, columns, *channels = values.shape
    by_channel = tf.transpose(values.reshape(rows, columns, -1).tensor, [2, 0, 1])[..., None]
    sums = tf.nn.conv2d(by_channel, footprint[..., None, None].astype(np.float32), 1, "SAME")
    return Traced(tf.transpose(sums[..., 0], [1, 2, 0])).reshape(rows, columns, *channels)


@filters.highest_within.register(Traced)
def _highest_within(values: Traced, footprint: np.ndarray) -> Traced:
    return _dilated(_as_batch(values), np.where(footprint, 0, -np.inf))


@filters.grown.register(Traced)
def _grown(mask: Traced, radius: int) -> Traced:
    return Traced(_highest_in_square(_as_batch(mask), radius)[0, ..., 0] > 0)


@filters.without_specks.register(Traced)
def _without_specks(mask: Traced, largest_speck: float) -> Traced:
    """Each piece takes on the highest number of its pixels."""
    inside, pixels = _as_batch(mask), tf.size(mask.tensor)
    numbers = inside * tf.reshape(tf.range(1.0, tf.cast(pixels, tf.float32) + 1), tf.shape(inside))
    _, numbers = tf.while_loop(
        lambda before, now: tf.reduce_any(before != now),
        lambda _, now: (now, inside * _highest_in_square(now, 1)),
        (tf.zeros_like(numbers), numbers),
    )
    labels = tf.cast(numbers[0, ..., 0], tf.int32)
    areas = tf.math.unsorted_segment_sum(tf.ones_like(labels), labels, pixels + 1)
    return np.greater(Traced(tf.gather(areas, labels)), largest_speck) & mask


@filters.depth_in.register(Traced)
def _depth_in(mask: Traced, most: int) -> Traced:
    distances = np.hypot(*np.mgrid[-most : most + 1, -most : most + 1])
    return -_dilated(-most * _as_batch(mask), -distances)


@filters.block_means.register(Traced)
def _block_means(values: Traced, side: int) -> Traced:
    rows, columns = (length // side for length in values.shape)
    return values.reshape(rows, side, columns * side).mean(1).reshape(rows, columns, side).mean(2)


@filters.mirrored_out.register(Traced)
def _mirrored_out(image: Traced, below: Traced, beside: Traced) -> Traced:
    tensor = image.tensor
    for axis, (side, more) in enumerate(zip(image.shape, (below, beside), strict=False)):
        places = grid.mirrored(np.arange(side + more, like=image), side)
        tensor = tf.gather(tensor, tensor_of(places), axis=axis)
    return Traced(tensor)


@filters.looked_up.register(Traced)
def _looked_up(levels: Traced, table: np.ndarray) -> Traced:
    return Traced(tf.gather(table, levels.tensor))


@filters.difference.register(Traced)
def _difference(first: Traced, second: Traced) -> Traced:
    return abs(first - second)


@filters.channel_of.register(Traced)
def _channel_of(image: Traced, channel: int) -> Traced:
    return image[..., channel]


@filters.to_ycrcb.register(Traced)
def _to_ycrcb(image: Traced) -> Traced:
    mixed = image.reshape(-1, 3) @ _TO_YCRCB.T + [0, 128, 128]
    return np.rint(mixed).reshape(*image.shape)


@grid.block_sums.register(Traced)
def _block_sums(values: Traced, side: int) -> Traced:
    whole = np.pad(values, [(0, -length % side) for length in values.shape])
    return side**2 * filters.block_means(whole, side)


@shapes.close_pairs.register(Traced)
def _close_pairs(points: Traced, distance: float) -> tuple[Traced, Traced]:
    """The points must come row by row. Each is then compared only with those of nearby rows."""
    xy = points.astype(float).tensor
    starts = tf.searchsorted(xy[:, 1], xy[:, 1] - distance, "left")
    ends = tf.searchsorted(xy[:, 1], xy[:, 1] + distance, "right")
    nearby = tf.ragged.range(starts, ends)
    first, second = Traced(nearby.value_rowids()), Traced(nearby.values)
    is_close = np.square(points[first] - points[second]).sum(1) <= distance**2
    is_pair = is_close & ~(first == second)
    return first[is_pair], second[is_pair]


@principal_axes.register(Traced)
def _principal_axes(covariance: Traced) -> tuple[Traced, Traced]:
    variances, axes = tf.linalg.eigh(covariance.tensor)
    return Traced(variances), Traced(axes)
