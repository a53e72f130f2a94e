"""PNG and JPEG bytes inside the graph, refused by their header if they are too large."""

import tensorflow as tf

from eosin_tf.images.pictures import WHITE_LEVELS
from eosin_tf.limits import MAX_REQUEST_PIXELS

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_SIZE_AT, _PNG_DEPTH_AT = 16, 24  # Bytes into the file.
_DARKEST_GLASS = 200  # A blank picture has no colour either, and is no error.


def require(condition: tf.Tensor, message: str) -> tf.Operation:
    return tf.debugging.Assert(condition, [f"eosin_tf: {message}"])


def checked(tensor: tf.Tensor, *requirements: tf.Operation) -> tf.Tensor:
    """The tensor, available only once the requirements are met."""
    with tf.control_dependencies(requirements):
        return tf.identity(tensor)


def decode(data: tf.Tensor) -> tf.Tensor:
    """uint8 RGB, with what is transparent laid over white."""
    is_png = tf.strings.substr(data, 0, len(_PNG_SIGNATURE)) == _PNG_SIGNATURE
    is_png = checked(is_png, require(is_png | tf.io.is_jpeg(data), "send PNG or JPEG bytes"))
    image = tf.cond(is_png, lambda: _png(data), lambda: _jpeg(data))
    has_colour = tf.reduce_any(image[..., 1:] != image[..., :1])
    is_blank = tf.reduce_min(image) >= _DARKEST_GLASS
    return checked(
        image, require(has_colour | is_blank, "the image is greyscale; send H&E in colour")
    )


def _within_limit(data: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    pixels = tf.reduce_prod(tf.abs(tf.cast(size, tf.int64)))
    return checked(
        data, require(pixels <= MAX_REQUEST_PIXELS, f"send at most {MAX_REQUEST_PIXELS} pixels")
    )


def _png(data: tf.Tensor) -> tf.Tensor:
    size = tf.io.decode_raw(tf.strings.substr(data, _PNG_SIZE_AT, 8), tf.int32, little_endian=False)
    data = _within_limit(data, size)
    is_deep = tf.strings.substr(data, _PNG_DEPTH_AT, 1) == bytes([16])
    rgba = tf.cond(
        is_deep, lambda: _deep_png(data), lambda: tf.cast(tf.io.decode_png(data, 4), tf.float32)
    )
    return tf.cast(tf.round(255 - (255 - rgba[..., :3]) * rgba[..., 3:] / 255), tf.uint8)


def _deep_png(data: tf.Tensor) -> tf.Tensor:
    """In 0 to 255. As for files, white is the lowest of `WHITE_LEVELS` that no value passes."""
    rgba = tf.cast(tf.io.decode_png(data, 4, tf.uint16), tf.float32)
    levels = tf.constant(WHITE_LEVELS, tf.float32)

    def top_bits(values: tf.Tensor) -> tf.Tensor:
        white = tf.reduce_min(tf.where(levels >= tf.reduce_max(values), levels, levels[-1]))
        return tf.floor(values * 256 / (white + 1))

    return tf.concat([top_bits(rgba[..., :3]), top_bits(rgba[..., 3:])], -1)


def _jpeg(data: tf.Tensor) -> tf.Tensor:
    size = tf.image.extract_jpeg_shape(data)[:2]
    return tf.io.decode_jpeg(_within_limit(data, size), 3, dct_method="INTEGER_ACCURATE")
