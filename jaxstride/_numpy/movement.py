"""NumPy rules for primitives that reshape, slice, join and pad."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence

import numpy as np

from jaxstride._numpy.registry import Aval, Values, register_rule, return_operand
from jaxstride._typing import Function
from jaxstride.layout.core import Shape

register_view = functools.partial(register_rule, cost=0, is_view=True)


@register_view("reshape")
def _build_reshape(out: Aval, x: Aval, dimensions: Shape | None = None, **_: object) -> Function:
    shape = out.shape
    if dimensions is not None:
        return lambda x: x.transpose(dimensions).reshape(shape)
    return return_operand if shape == x.shape else operator.methodcaller("reshape", shape)


@register_view("bitcast_convert_type")
def _build_bitcast(out: Aval, x: Aval, **_: object) -> Function:
    dtype, shape = out.dtype, out.shape
    return operator.methodcaller("view", dtype) if shape == x.shape else lambda x: x.ravel().view(dtype).reshape(shape)


def align_shape(out: Aval, x: Aval, broadcast_dimensions: Shape) -> Shape:
    """The shape of `x` with the rank of `out`, from which NumPy broadcasts it."""
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return tuple([sizes.get(axis, 1) for axis in range(out.ndim)])


@register_view("broadcast_in_dim")
def _build_broadcast(out: Aval, x: Aval, broadcast_dimensions: Shape, **_: object) -> Function:
    aligned, shape, dtype = align_shape(out, x, broadcast_dimensions), out.shape, out.dtype

    def broadcast_array(x: Values) -> Values:  # `np.broadcast_to` takes several microseconds.
        result = np.empty(shape, dtype)
        result[...] = x.reshape(aligned)
        return result

    return _build_reshape(out, x) if aligned == shape else broadcast_array


@register_rule("iota")
def _build_iota(out: Aval, dimension: int, **_: object) -> Function:
    line = out.update(shape=(out.shape[dimension],))
    broadcast = _build_broadcast(out, line, (dimension,))
    return lambda: broadcast(np.arange(line.size).astype(line.dtype))


@register_view("slice")
def _build_slice(out: Aval, x: Aval, start_indices: Shape, limit_indices: Shape, strides: Shape | None) -> Function:
    return operator.itemgetter(tuple(map(slice, start_indices, limit_indices, strides or [None] * x.ndim)))


def _clamp_window(starts: Sequence[Values], sizes: Shape, shape: Shape) -> tuple[slice, ...]:
    window = []
    for start, size, limit in zip(starts, sizes, shape, strict=True):
        start = max(min(int(start), limit - size), 0)
        window.append(slice(start, start + size))
    return tuple(window)


@register_view("dynamic_slice")
def _build_dynamic_slice(out: Aval, *_: Aval, slice_sizes: Shape) -> Function:
    return lambda x, *starts: x[_clamp_window(starts, slice_sizes, x.shape)]


@register_rule("dynamic_update_slice", 8)  # It copies the whole operand, which XLA would write in place.
def _build_dynamic_update_slice(out: Aval, *_: Aval) -> Function:
    def update_slice(x: Values, update: Values, *starts: Values) -> Values:
        result = np.array(x)
        result[_clamp_window(starts, update.shape, x.shape)] = update
        return result

    return update_slice


@register_rule("pad", 2)
def build_pad(out: Aval, x: Aval, *_: Aval, padding_config: Sequence[tuple[int, int, int]]) -> Function:
    shape, targets, crops = [], [], []
    for size, result_size, (low, high, interior) in zip(x.shape, out.shape, padding_config, strict=True):
        start, crop = max(low, 0), max(-low, 0)
        shape.append(result_size + crop + max(-high, 0))
        targets.append(slice(start, start + max(size * (interior + 1) - interior, 0), interior + 1))
        crops.append(slice(crop, crop + result_size))
    target, kept, dtype = tuple(targets), tuple(crops), x.dtype

    def pad_array(x: Values, value: Values) -> Values:
        result = np.full(shape, value, dtype)
        result[target] = x
        return result[kept]

    return pad_array


@register_view("split")
def _build_split(out: Aval, x: Aval, sizes: Shape, axis: int) -> Function:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    windows = [(*[slice(None)] * axis, slice(*pair)) for pair in bounds]
    return lambda x: [x[window] for window in windows]


register_view("squeeze")(lambda out, x, dimensions: _build_reshape(out, x))
register_view("transpose")(lambda out, x, permutation: operator.methodcaller("transpose", permutation))
register_view("rev")(lambda out, x, dimensions: lambda x: np.flip(x, dimensions))
register_view("unstack")(lambda out, x, axis: lambda x: np.unstack(x, axis=axis))
register_rule("tile")(lambda out, x, reps: lambda x: np.tile(x, reps))
register_rule("concatenate")(lambda out, *_, dimension: lambda *parts: np.concatenate(parts, dimension))
register_rule("stack")(lambda out, *_, axis: lambda *parts: np.stack(parts, axis))
