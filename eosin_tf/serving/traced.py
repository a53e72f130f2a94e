"""Arrays on which NumPy code builds a TensorFlow graph.

The `cells` signatures run the very functions that `predict` runs, on these in place of NumPy's
arrays. They support what those functions use, through NumPy's protocols for other array types.
Every float is float32 and every integer int32. A side that is not known yet is itself an array.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partialmethod, reduce
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.lib.mixins import NDArrayOperatorsMixin

from eosin_tf.traceable import either, in_batches

Axis = int | tuple[int, ...] | None
_TYPES = {"b": tf.bool, "u": tf.int32, "i": tf.int32, "f": tf.float32}
_WIDENING = (tf.bool, tf.int32, tf.float32)
_Operators: Any = NDArrayOperatorsMixin  # As Any, it lets a `Traced` pass for an array.


class Traced(_Operators):
    """Assigning to a part replaces its tensor, so no slice of it sees the change."""

    def __init__(self, value: Any) -> None:
        self.tensor = tensor_of(value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        if method == "at":
            return inputs[0]._scatter(_SCATTERS[ufunc], *inputs[1:])
        operation, least_type = _UFUNCS[ufunc]
        outcome = Traced(operation(*_of_one_type(inputs, least_type)))
        if out:
            out[0].tensor = outcome.tensor
        return out[0] if out else outcome

    def __array_function__(self, function: Callable, _: Any, arguments: Any, options: Any) -> Any:
        return Traced(_FUNCTIONS[function](*arguments, **options))

    def __bool__(self) -> bool:
        raise TypeError("A graph cannot branch on a value: use np.where or traceable.either.")

    def __iter__(self) -> Iterator["Traced"]:
        return map(Traced, tf.unstack(self.tensor))

    def __getitem__(self, key: Any) -> "Traced":
        parts = key if isinstance(key, tuple) else (key,)
        if not isinstance(parts[0], Traced):
            return Traced(self.tensor[tuple(map(_slice_of_tensors, parts))])
        if parts[0].tensor.dtype == tf.bool:
            return Traced(tf.boolean_mask(self.tensor, parts[0].tensor))
        return Traced(tf.gather_nd(self.tensor, _indices(parts)))

    def __setitem__(self, key: Any, values: Any) -> None:
        self._scatter(tf.tensor_scatter_nd_update, key, values)

    def _scatter(self, operation: Callable, key: Any, values: Any) -> None:
        indices = _indices(key if isinstance(key, tuple) else (key,))
        shape = tf.concat([tf.shape(indices)[:-1], tf.shape(self.tensor)[indices.shape[-1] :]], 0)
        updates = tf.broadcast_to(tf.cast(tensor_of(values), self.tensor.dtype), shape)
        self.tensor = operation(self.tensor, indices, updates)

    @property
    def shape(self) -> tuple[Any, ...]:
        sides, known = tf.shape(self.tensor), enumerate(self.tensor.shape)
        return tuple(Traced(sides[axis]) if side is None else side for axis, side in known)

    @property
    def size(self) -> "Traced":
        return Traced(tf.size(self.tensor))

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.tensor.dtype.as_numpy_dtype)

    @property
    def T(self) -> "Traced":
        return Traced(tf.transpose(self.tensor))

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        return Traced(tf.cast(self.tensor, _type_of(dtype)))

    def copy(self) -> "Traced":
        return Traced(self.tensor)

    def reshape(self, *shape: Any) -> "Traced":
        return Traced(tf.reshape(self.tensor, _sides(shape)))

    def swapaxes(self, first: int, second: int) -> "Traced":
        order = list(range(self.tensor.shape.rank))
        order[first], order[second] = order[second], order[first]
        return Traced(tf.transpose(self.tensor, order))

    def clip(self, low: Any, high: Any) -> "Traced":
        return np.minimum(np.maximum(self, low), high)

    def round(self, decimals: int = 0) -> "Traced":
        return np.rint(self * 10**decimals) / 10**decimals

    def argmax(self, axis: int) -> "Traced":
        return Traced(tf.argmax(*_of_one_type([self], tf.int32), axis))

    def _reduce(
        self,
        operation: Callable,
        least_type: tf.DType,
        axis: Axis = None,
        dtype: Any = None,
        keepdims: bool = False,
    ) -> "Traced":
        return Traced(operation(*_of_one_type([self], least_type), axis, keepdims))

    sum = partialmethod(_reduce, tf.reduce_sum, tf.int32)
    mean = partialmethod(_reduce, tf.reduce_mean, tf.float32)
    min = partialmethod(_reduce, tf.reduce_min, tf.int32)
    max = partialmethod(_reduce, tf.reduce_max, tf.int32)
    any = partialmethod(_reduce, tf.reduce_any, tf.bool)


def tensor_of(value: Any) -> tf.Tensor:
    if isinstance(value, Traced):
        return value.tensor
    if tf.is_tensor(value):
        return tf.cast(value, _type_of(value.dtype.as_numpy_dtype))
    array = np.asarray(value)
    return tf.constant(array.astype(_type_of(array.dtype).as_numpy_dtype))


def _type_of(dtype: Any) -> tf.DType:
    return _TYPES[np.dtype(dtype).kind]


def _of_one_type(values: Sequence[Any], least: tf.DType = tf.bool) -> list[tf.Tensor]:
    tensors = [tensor_of(value) for value in values]
    widest = max(least, *(tensor.dtype for tensor in tensors), key=_WIDENING.index)
    return [tf.cast(tensor, widest) for tensor in tensors]


def _plain(value: Any) -> Any:
    return value.tensor if isinstance(value, Traced) else value


def _sides(shape: Any) -> list[Any]:
    return [_plain(side) for side in (shape if isinstance(shape, tuple) else (shape,))]


def _slice_of_tensors(part: Any) -> Any:
    if isinstance(part, slice):
        return slice(_plain(part.start), _plain(part.stop), part.step)
    return part


def _indices(parts: Sequence[Any]) -> tf.Tensor:
    """Arrays of indices, one for each leading axis, as `gather_nd` takes them."""
    tensors = _of_one_type(parts, tf.int32)
    zeros = reduce(operator.add, map(tf.zeros_like, tensors))
    return tf.stack([tensor + zeros for tensor in tensors], -1)


def _percentile(values: Traced, percent: float, axis: int = 0) -> Traced:
    """Along the first axis."""
    ranked, place = Traced(tf.sort(values.tensor, axis)), (values.shape[0] - 1) * percent / 100
    below = Traced(place).astype(int)
    above = np.minimum(below + 1, values.shape[0] - 1)
    return ranked[below] + (ranked[above] - ranked[below]) * (place - below)


def _ramp(values: Traced, ends: Sequence[float], heights: Sequence[float]) -> Traced:
    """`np.interp` between two points."""
    (start, stop), (low, high) = ends, heights
    return low + (high - low) * np.clip((values - start) / (stop - start), 0, 1)


def _full(shape: Any, value: Any, dtype: Any = None, **_: Any) -> tf.Tensor:
    filled = tf.fill(_sides(shape), tensor_of(value))
    return filled if dtype is None else tf.cast(filled, _type_of(dtype))


def _pad(values: Traced, widths: Sequence[Any]) -> tf.Tensor:
    return tf.pad(values.tensor, [_sides(pair) for pair in widths])


def _stack(parts: Sequence[Any], axis: int = 0) -> tf.Tensor:
    return tf.stack(_of_one_type(parts), axis)


def _take_along_last_axis(values: Traced, indices: Traced, axis: int) -> tf.Tensor:
    return tf.gather(values.tensor, indices.tensor, batch_dims=values.tensor.shape.rank + axis)


_SCATTERS: dict[np.ufunc, Callable] = {
    np.add: tf.tensor_scatter_nd_add,
    np.minimum: tf.tensor_scatter_nd_min,
}
# Each with the narrowest type that it works in.
_UFUNCS: dict[np.ufunc, tuple[Callable, tf.DType]] = {
    np.bitwise_and: (tf.logical_and, tf.bool),
    np.bitwise_or: (tf.logical_or, tf.bool),
    np.invert: (tf.logical_not, tf.bool),
    np.equal: (tf.equal, tf.bool),
    np.less: (tf.less, tf.int32),
    np.less_equal: (tf.less_equal, tf.int32),
    np.greater: (tf.greater, tf.int32),
    np.greater_equal: (tf.greater_equal, tf.int32),
    np.add: (tf.add, tf.int32),
    np.subtract: (tf.subtract, tf.int32),
    np.multiply: (tf.multiply, tf.int32),
    np.floor_divide: (tf.math.floordiv, tf.int32),
    np.remainder: (tf.math.floormod, tf.int32),
    np.negative: (tf.negative, tf.int32),
    np.absolute: (tf.abs, tf.int32),
    np.square: (tf.square, tf.int32),
    np.power: (tf.pow, tf.int32),
    np.minimum: (tf.minimum, tf.int32),
    np.maximum: (tf.maximum, tf.int32),
    np.true_divide: (tf.divide, tf.float32),
    np.matmul: (tf.matmul, tf.float32),
    np.sqrt: (tf.sqrt, tf.float32),
    np.hypot: (lambda x, y: tf.sqrt(x * x + y * y), tf.float32),
    np.log: (tf.math.log, tf.float32),
    np.tanh: (tf.tanh, tf.float32),
    np.cos: (tf.cos, tf.float32),
    np.sin: (tf.sin, tf.float32),
    np.rint: (tf.round, tf.float32),
    np.isfinite: (tf.math.is_finite, tf.float32),
    np.isnan: (tf.math.is_nan, tf.float32),
}
_FUNCTIONS: dict[Callable, Callable] = {
    np.arange: lambda stop: tf.range(_plain(stop)),
    np.full: _full,
    np.zeros_like: lambda like: tf.zeros_like(like.tensor),
    np.where: lambda is_first, *both: tf.where(tensor_of(is_first), *_of_one_type(both)),
    np.flatnonzero: lambda values: tf.where(tf.reshape(values.tensor, [-1]))[:, 0],
    np.searchsorted: lambda rising, values: tf.searchsorted(rising.tensor, values.tensor),
    np.take_along_axis: _take_along_last_axis,
    np.stack: _stack,
    np.concatenate: lambda parts, axis=0: tf.concat(_of_one_type(parts), axis),
    np.pad: _pad,
    np.take: lambda values, at, axis: tf.gather(values.tensor, tensor_of(at), axis=axis),
    np.clip: Traced.clip,
    np.roll: lambda values, shift, axis: tf.roll(values.tensor, shift, axis),
    np.sort: lambda values: tf.sort(values.tensor),
    np.percentile: _percentile,
    np.median: lambda values, axis=0: _percentile(values, 50, axis),
    np.interp: _ramp,
}


@either.register(Traced)
def _either(condition: Traced, if_true: Callable, if_false: Callable) -> Traced:
    return Traced(
        tf.cond(condition.tensor, lambda: tensor_of(if_true()), lambda: tensor_of(if_false()))
    )


@in_batches.register(Traced)
def _in_batches(rows: Traced, size: int, work: Callable, width: int) -> Traced:
    def add_batch(start: tf.Tensor, outcomes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        outcome = tensor_of(work(Traced(rows.tensor[start : start + size])))
        return start + size, tf.concat([outcomes, tf.ensure_shape(outcome, [None, width])], 0)

    _, outcomes = tf.while_loop(
        lambda start, _: start < tf.shape(rows.tensor)[0],
        add_batch,
        (0, tf.zeros([0, width])),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, width])),
        parallel_iterations=2,
    )
    return Traced(outcomes)
