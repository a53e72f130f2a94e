"""The serving signatures, around the same graph code that counting runs."""

import math
from collections.abc import Callable, Mapping

import tensorflow as tf

from eosin_tf.detection.sampling import DEFAULT_DRAWS
from eosin_tf.images.view import SAME_SIZE
from eosin_tf.inference.graphs import Tensors
from eosin_tf.inference.networks import Networks
from eosin_tf.inference.runner import MAP_NAMES
from eosin_tf.limits import MAX_DRAWS, MAX_MPP, MAX_REQUEST_PIXELS, MIN_MPP
from eosin_tf.model.description import SEGMENTER
from eosin_tf.model.loading import Model
from eosin_tf.serving.counting import count_cells
from eosin_tf.serving.decoding import checked, decode, require
from eosin_tf.serving.scanning import GraphRunner, observe

_SEED = 0
_IMAGE = tf.TensorSpec([None, None, None, 3], tf.uint8, "image")
_PICTURE = tf.TensorSpec([None, None, 3], tf.uint8)
_CELL_LISTS, _LIST = ("points", "probability", "epistemic"), tf.RaggedTensorSpec([None], tf.float32)
_COUNT_TYPES = {"count": tf.int32, "interval": tf.TensorSpec([2], tf.int32), "trusted": tf.bool}
_INTEGER = tf.TensorSpec([], tf.int32)
_MAP_TYPES = {"mask": tf.uint8} | dict.fromkeys(MAP_NAMES, tf.float32)
# What 255 stands for in each PNG.
_FULL_SCALE = {
    "mask": 1.0,
    "mean_probability": 1.0,
    "entropy": math.log(2),
    "aleatoric": math.log(2),
}


def build_signatures(model: Model) -> dict[str, tf.types.experimental.ConcreteFunction]:
    """Weights enter as constants, so there is no variable for a Session to miss.

    A server may batch the requests of different callers, so every limit holds for each image.
    """
    runners = {name: GraphRunner(model, name) for name in model.parts}
    networks, graphs = Networks.named(runners), runners[SEGMENTER].graphs

    @tf.function(input_signature=[_IMAGE, _INTEGER, _INTEGER], autograph=False)
    def maps(images: tf.Tensor, draws: tf.Tensor, seed: tf.Tensor) -> Tensors:
        images = checked(
            images,
            _require_size(images),
            require((draws >= 1) & (draws <= MAX_DRAWS), f"samples must be from 1 to {MAX_DRAWS}"),
        )
        with tf.control_dependencies([images]):
            sampled = graphs.maps(images, tf.identity(draws), seed)
        return {"mask": tf.cast(sampled["mean_probability"] >= model.threshold, tf.uint8)} | sampled

    def maps_of_one(image: tf.Tensor, draws: tf.Tensor, seed: tf.Tensor) -> Tensors:
        return {name: values[0] for name, values in maps(image[None], draws, seed).items()}

    def serving_default(image: tf.Tensor) -> Tensors:
        def one_by_one() -> Tensors:
            return _each(lambda one: maps_of_one(one, DEFAULT_DRAWS, _SEED), [image], _MAP_TYPES)

        # Memory stays that of the largest image allowed, however many there are.
        fits_at_once = tf.reduce_prod(tf.shape(image, tf.int64)[:3]) <= MAX_REQUEST_PIXELS
        return dict(tf.cond(fits_at_once, lambda: maps(image, DEFAULT_DRAWS, _SEED), one_by_one))

    def with_draws(image: tf.Tensor, samples: tf.Tensor, seed: tf.Tensor) -> Tensors:
        result = _each(maps_of_one, [image, samples, seed], _MAP_TYPES)
        return result | {"epistemic": result["entropy"] - result["aleatoric"]}

    def encode_one(data: tf.Tensor, mpp: tf.Tensor) -> Tensors:
        resized, size, _ = _decode_for(model.mpp, data, mpp)
        sampled = maps_of_one(resized, DEFAULT_DRAWS, _SEED)
        planes = {name: _resize(sampled[name][..., None], size, "bilinear") for name in MAP_NAMES}
        planes["mask"] = tf.cast(planes["mean_probability"] >= model.threshold, tf.float32)
        return {
            f"{name}_png_bytes": tf.io.encode_png(_to_uint8(planes[name] * (255 / full_scale)), 3)
            for name, full_scale in _FULL_SCALE.items()
        }

    def from_bytes(image_bytes: tf.Tensor, mpp: tf.Tensor) -> Tensors:
        outputs = {f"{name}_png_bytes": tf.string for name in _FULL_SCALE}
        return _each(encode_one, [image_bytes, mpp], outputs)

    @tf.function(input_signature=[_PICTURE, tf.TensorSpec([])], autograph=False)
    def cells_of_one(image: tf.Tensor, step: tf.Tensor) -> Tensors:
        """`step` is the number of the caller's pixels along one of the image's."""
        image = checked(image, _require_size(image[None]))
        counted = count_cells(observe(image, step, model.mpp, networks), model)
        return counted | {"points": counted["points"] * step}

    def cells(image: tf.Tensor) -> Tensors:
        return _each_padded(lambda one: cells_of_one(one, 1.0), [image])

    def cells_in_file(data: tf.Tensor, mpp: tf.Tensor) -> Tensors:
        resized, _, step = _decode_for(model.mpp, data, mpp)
        return dict(cells_of_one(resized, step))

    def cells_from_bytes(image_bytes: tf.Tensor, mpp: tf.Tensor) -> Tensors:
        return _each_padded(cells_in_file, [image_bytes, mpp])

    def rows(name: str, dtype: tf.DType) -> tf.TensorSpec:
        return tf.TensorSpec([None], dtype, name)

    files = [rows("image_bytes", tf.string), rows("mpp", tf.float32)]
    inputs = {
        serving_default: [_IMAGE],
        with_draws: [_IMAGE, rows("samples", tf.int32), rows("seed", tf.int32)],
        from_bytes: files,
        cells: [_IMAGE],
        cells_from_bytes: files,
    }
    return {
        function.__name__: tf.function(function, autograph=False).get_concrete_function(*specs)
        for function, specs in inputs.items()
    }


def _decode_for(
    model_mpp: float, data: tf.Tensor, mpp: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The image at the model's pixel size, the file's size, and its pixels along one new pixel."""
    is_in_range = (mpp >= MIN_MPP) & (mpp <= MAX_MPP)
    image = decode(checked(data, require(is_in_range, f"mpp must be from {MIN_MPP} to {MAX_MPP}")))
    size = tf.shape(image)[:2]
    step = tf.where(tf.abs(model_mpp / mpp - 1) <= SAME_SIZE, 1.0, model_mpp / mpp)
    model_size = tf.maximum(tf.cast(tf.round(tf.cast(size, tf.float32) / step), tf.int32), 1)
    return _to_uint8(_resize(tf.cast(image, tf.float32), model_size, "bicubic")), size, step


def _require_size(images: tf.Tensor) -> tf.Operation:
    pixels = tf.reduce_prod(tf.shape(images, tf.int64)[:3])
    fits = (pixels > 0) & (pixels <= MAX_REQUEST_PIXELS)
    return require(fits, f"send images of 1 to {MAX_REQUEST_PIXELS} pixels")


def _each(
    work: Callable[..., Tensors], inputs: list[tf.Tensor], outputs: Mapping[str, object]
) -> Tensors:
    """Do the work for one row of the inputs at a time."""
    lengths = tf.stack([tf.shape(tensor)[0] for tensor in inputs])
    check = require(
        tf.reduce_all(lengths == lengths[0]), "every input needs one entry for each image"
    )
    rows = tuple(checked(tensor, check) for tensor in inputs)
    return dict(
        tf.map_fn(lambda row: work(*row), rows, fn_output_signature=outputs, parallel_iterations=1)
    )


def _each_padded(count: Callable[..., Tensors], inputs: list[tf.Tensor]) -> Tensors:
    """Count one image at a time, and pad their lists of cells with zeros to the longest."""

    def flat(*row: tf.Tensor) -> Tensors:
        counted = count(*row)
        return counted | {"points": tf.reshape(counted["points"], [-1])}

    counted = _each(flat, inputs, _COUNT_TYPES | dict.fromkeys(_CELL_LISTS, _LIST))
    padded = {name: counted[name].to_tensor() for name in _CELL_LISTS}
    images, cells = tf.unstack(tf.shape(padded["probability"]))
    return counted | padded | {"points": tf.reshape(padded["points"], [images, cells, 2])}


def _to_uint8(values: tf.Tensor) -> tf.Tensor:
    return tf.saturate_cast(tf.round(values), tf.uint8)


def _resize(image: tf.Tensor, size: tf.Tensor, method: str) -> tf.Tensor:
    def resized() -> tf.Tensor:
        return tf.image.resize(image, size, method, antialias=method == "bicubic")

    return tf.cond(tf.reduce_all(tf.shape(image)[:2] == size), lambda: image, resized)
