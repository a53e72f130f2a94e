"""One image as a batch of horizontal bands, which LiteRT convolves at any size without delay.

For each new height and width, LiteRT lists where every input of every output lies. That adds a
sixth or more to the convolution's time, but it is done once for a whole batch.
"""

import tensorflow as tf


def to_bands(image: tf.Tensor, rows: int) -> tf.Tensor:
    """From `[1, height, width, channel]` to `[band, rows, width, channel]`."""
    return tf.reshape(image, [-1, rows, tf.shape(image)[2], image.shape[-1]])


def from_bands(bands: tf.Tensor) -> tf.Tensor:
    return tf.reshape(bands, [1, -1, tf.shape(bands)[2], bands.shape[-1]])


def with_border(bands: tf.Tensor) -> tf.Tensor:
    """Each band with the pixels around it, which are zero outside the image."""
    untouched = [[0, 0]] * 3
    above = tf.pad(bands[:, -1:], [[1, 0], *untouched])[:-1]
    below = tf.pad(bands[:, :1], [[0, 1], *untouched])[1:]
    return tf.pad(tf.concat([above, bands, below], 1), [[0, 0], [0, 0], [1, 1], [0, 0]])
