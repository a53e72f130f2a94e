"""The serving signatures, around the same graph that `predict` runs."""

import tensorflow as tf

from eosin_tf.images.view import SAME_SIZE
from eosin_tf.limits import MAX_DRAWS, MAX_MPP, MAX_REQUEST_PIXELS, MIN_MPP
from eosin_tf.model import Model
from eosin_tf.predictive.sampler import MAP_NAMES, Tensors
from eosin_tf.serving.decoding import decode, require

_DRAWS, _SEED = 20, 0
_IMAGE = tf.TensorSpec([None, None, None, 3], tf.uint8, "image")
_PNG_SCALES = {
    "mask": 255.0,
    "mean_probability": 255.0,
    "entropy": 255 / 0.693148,
    "aleatoric": 255 / 0.693148,
}


def build_signatures(model: Model) -> dict[str, tf.types.experimental.ConcreteFunction]:
    """Weights enter as constants, so there is no variable for a Session to miss."""
    sampler = model.sampler  # It must be built outside the graph.

    @tf.function(input_signature=[_IMAGE, *[tf.TensorSpec([], tf.int32)] * 2], autograph=False)
    def maps(image: tf.Tensor, draws: tf.Tensor, seed: tf.Tensor) -> Tensors:
        pixels = tf.reduce_prod(tf.shape(image, tf.int64)[:3])
        checks = [
            require(
                (pixels > 0) & (pixels <= MAX_REQUEST_PIXELS),
                f"send 1 to {MAX_REQUEST_PIXELS} pixels",
            ),
            require((draws >= 1) & (draws <= MAX_DRAWS), f"samples must be from 1 to {MAX_DRAWS}"),
        ]
        with tf.control_dependencies(checks):
            image, draws = tf.identity(image), tf.identity(draws)
        sampled = sampler.graph(image, draws, seed)
        mask = tf.cast(sampled["mean_probability"] >= model.threshold, tf.uint8)
        return {"mask": mask} | {name: sampled[name] for name in MAP_NAMES}

    def serving_default(image: tf.Tensor) -> Tensors:
        return dict(maps(image, _DRAWS, _SEED))

    def with_draws(image: tf.Tensor, samples: tf.Tensor, seed: tf.Tensor) -> Tensors:
        """One setting for each image, so that a server may batch different requests."""
        inputs = _equally_long(image, samples, seed)
        result = tf.map_fn(
            lambda row: {name: value[0] for name, value in maps(row[0][None], *row[1:]).items()},
            inputs,
            fn_output_signature={"mask": tf.uint8} | dict.fromkeys(MAP_NAMES, tf.float32),
            parallel_iterations=1,
        )
        return dict(result, epistemic=result["entropy"] - result["aleatoric"])

    def encode_one(row: tuple[tf.Tensor, tf.Tensor]) -> Tensors:
        data, mpp = row
        in_range = require(
            (mpp >= MIN_MPP) & (mpp <= MAX_MPP), f"mpp must be from {MIN_MPP} to {MAX_MPP}"
        )
        with tf.control_dependencies([in_range]):
            image = decode(tf.identity(data))
        size = tf.shape(image)[:2]
        factor = tf.where(tf.abs(model.mpp / mpp - 1) <= SAME_SIZE, 1.0, mpp / model.mpp)
        model_size = tf.maximum(tf.cast(tf.round(tf.cast(size, tf.float32) * factor), tf.int32), 1)
        resized = _resize(tf.cast(image, tf.float32), model_size, "bicubic")
        sampled = maps(tf.saturate_cast(tf.round(resized), tf.uint8)[None], _DRAWS, _SEED)
        planes = {
            name: _resize(sampled[name][0, ..., None], size, "bilinear") for name in MAP_NAMES
        }
        planes["mask"] = tf.cast(planes["mean_probability"] >= model.threshold, tf.float32)
        return {
            f"{name}_png_bytes": tf.io.encode_png(
                tf.saturate_cast(tf.round(planes[name] * scale), tf.uint8), 3
            )
            for name, scale in _PNG_SCALES.items()
        }

    def from_bytes(image_bytes: tf.Tensor, mpp: tf.Tensor) -> Tensors:
        outputs = {f"{name}_png_bytes": tf.string for name in _PNG_SCALES}
        return dict(
            tf.map_fn(
                encode_one,
                _equally_long(image_bytes, mpp),
                fn_output_signature=outputs,
                parallel_iterations=1,
            )
        )

    def rows(name: str, dtype: tf.DType) -> tf.TensorSpec:
        return tf.TensorSpec([None], dtype, name)

    inputs = {
        serving_default: [_IMAGE],
        with_draws: [_IMAGE, rows("samples", tf.int32), rows("seed", tf.int32)],
        from_bytes: [rows("image_bytes", tf.string), rows("mpp", tf.float32)],
    }
    return {
        function.__name__: tf.function(function, autograph=False).get_concrete_function(*specs)
        for function, specs in inputs.items()
    }


def _resize(image: tf.Tensor, size: tf.Tensor, method: str) -> tf.Tensor:
    same = tf.reduce_all(tf.shape(image)[:2] == size)
    return tf.cond(
        same,
        lambda: image,
        lambda: tf.image.resize(image, size, method, antialias=method == "bicubic"),
    )


def _equally_long(*inputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
    lengths = tf.stack([tf.shape(tensor)[0] for tensor in inputs])
    check = require(
        tf.reduce_all(lengths == lengths[0]), "every input needs one entry for each image"
    )
    with tf.control_dependencies([check]):
        return tuple(map(tf.identity, inputs))
