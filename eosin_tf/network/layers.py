"""The few layers that Keras lacks."""

import keras
import tensorflow as tf

register = keras.saving.register_keras_serializable("eosin_tf")
Shape = tuple[int | None, ...]


@register
class MonteCarloDropout(keras.layers.SpatialDropout2D):
    """Channel dropout that is always called with `training=True`.

    Passing that in the functional graph would not do: Keras hands it on to the batch norm layers
    that follow, which must stay in inference mode while sampling.
    """

    def call(self, inputs: tf.Tensor, training: bool = True) -> tf.Tensor:
        # Keras selects element by element, which takes far longer than a product.
        factors = super().call(tf.ones_like(inputs[:, :1, :1]), training=True)
        return inputs * factors


@register
class BatchNormalization(keras.layers.BatchNormalization):
    """Keras's layer, trained through TensorFlow's fused kernel: four times as fast on a CPU.

    Weight files name a layer by its class, so the name must stay.
    """

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not (training and self.trainable):
            return super().call(inputs, training=False)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        for moving, current in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving + (1 - self.momentum) * current)
        return outputs


@register
class Conv2D(keras.layers.Conv2D):
    """Keras's layer, with a 1 × 1 kernel as a product of matrices, whose gradient is far quicker.

    Its name must stay too.
    """

    def convolution_op(self, inputs: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        if self.kernel_size != (1, 1) or self.strides != (1, 1):
            return super().convolution_op(inputs, kernel)
        products = tf.reshape(inputs, [-1, inputs.shape[-1]]) @ tf.reshape(kernel, kernel.shape[2:])
        return tf.reshape(products, [*tf.unstack(tf.shape(inputs))[:3], self.filters])


@register
class PadToStride(keras.layers.Layer):
    """Repeat the last row and column up to a multiple of `stride`."""

    def __init__(self, stride: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.stride = stride

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        def padded() -> tf.Tensor:
            result = inputs
            for axis in (1, 2):
                side = tf.shape(inputs)[axis]
                indices = tf.minimum(tf.range(side + -side % self.stride), side - 1)
                result = tf.gather(result, indices, axis=axis)
            return result

        fits = tf.reduce_all(tf.shape(inputs)[1:3] % self.stride == 0)
        return tf.cond(fits, lambda: inputs, padded)

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and side + -side % self.stride for side in shape[1:3])
        return (shape[0], height, width, shape[3])


@register
class Upsample(keras.layers.Layer):
    """Nearest-neighbour doubling by two copies, which on a CPU beats repeat and resize."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        batch, height, width, _ = tf.unstack(tf.shape(inputs))
        channels = inputs.shape[-1]
        rows = tf.reshape(tf.concat([inputs, inputs], -1), [batch, height, 2 * width * channels])
        return tf.reshape(tf.concat([rows, rows], -1), [batch, 2 * height, 2 * width, channels])

    def compute_output_shape(self, shape: Shape) -> Shape:
        height, width = (side and 2 * side for side in shape[1:3])
        return (shape[0], height, width, shape[3])


@register
class ToPixels(keras.layers.Layer):
    """Spread a position's `block`² channels over its pixels, and crop to the image."""

    def __init__(self, block: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.block = block

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        values, image = inputs
        if self.block > 1:
            values = tf.nn.depth_to_space(values, self.block)
        return tf.slice(tf.squeeze(values, -1), [0, 0, 0], tf.shape(image)[:3])

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return tuple(shapes[1][:3])
