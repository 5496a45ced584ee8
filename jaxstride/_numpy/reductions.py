"""NumPy rules for reductions, scans, sorting and sliding windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxstride._numpy.elementwise import to_total_order
from jaxstride._numpy.movement import build_pad
from jaxstride._numpy.registry import (
    ROW_COST,
    Aval,
    Values,
    compute_in_dtype,
    is_float,
    is_half,
    register_rule,
    require_support,
)
from jaxstride._typing import Function
from jaxstride.layout.core import Shape

_MAX_SERIAL_TERMS = 32  # NumPy adds serially along all axes but the innermost, so longer sums are made in float64.
_UFUNCS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def _choose_accumulator(ufunc: np.ufunc, dtype: np.dtype, count: int) -> np.dtype:
    if ufunc is np.add and count > _MAX_SERIAL_TERMS and dtype.kind in "fVc":
        return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)
    return np.dtype(np.float32) if is_half(dtype) else dtype


def _get_identity(ufunc: np.ufunc, dtype: np.dtype) -> Values:
    if ufunc not in (np.maximum, np.minimum):
        return np.array(ufunc.identity).astype(dtype)[()]
    require_support(dtype.kind != "c")
    limits = (
        (-np.inf, np.inf)
        if is_float(dtype)
        else (0, 1)
        if dtype.kind == "b"
        else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return dtype.type(limits[ufunc is np.minimum])


def _estimate_reduction_cost(out: Aval, x: Aval, **_: object) -> float:
    return 2 * x.size + ROW_COST * math.prod(x.shape[:-1])


def _build_reduction(ufunc: np.ufunc, out: Aval, x: Aval, axes: Shape, **_: object) -> Function:
    dtype, accumulator = out.dtype, _choose_accumulator(ufunc, out.dtype, x.size // max(out.size, 1))
    reduce: Function = ufunc.reduce
    axes, identity = tuple(axes), _get_identity(ufunc, accumulator)
    if accumulator == dtype:
        return lambda x: reduce(x, axes, dtype, None, False, identity)
    return lambda x: reduce(x, axes, accumulator, None, False, identity).astype(dtype)


def _build_scan(ufunc: np.ufunc, out: Aval, x: Aval, axis: int, reverse: bool) -> Function:
    accumulator = _choose_accumulator(ufunc, out.dtype, x.shape[axis])
    order = (*[slice(None)] * axis, slice(None, None, -1 if reverse else 1))
    return lambda x: ufunc.accumulate(x[order], axis, accumulator)[order].astype(out.dtype, copy=False)


def build_window_view(
    x: Aval, sizes: Shape, strides: Shape, padding: Sequence[Shape], base_dilation: Shape, dilation: Shape
) -> Function:
    """From an array and its padding value to a view with an axis for each position, then one for each window size."""
    config = [(low, high, step - 1) for (low, high), step in zip(padding, base_dilation, strict=True)]
    shape = tuple(low + high + n + (n - 1) * gap for n, (low, high, gap) in zip(x.shape, config, strict=True))
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilation, strict=True)]
    counts = [(n - span) // stride + 1 for n, span, stride in zip(shape, spans, strides, strict=True)]
    require_support(x.size and min(counts) > 0)
    pad = build_pad(x.update(shape=shape), x, padding_config=config)
    steps = [math.prod(shape[axis + 1 :]) * x.dtype.itemsize for axis in range(x.ndim)]
    byte_strides = [step * factor for step, factor in zip(steps * 2, (*strides, *dilation), strict=True)]
    return lambda x, value: np.ndarray((*counts, *sizes), x.dtype, np.ascontiguousarray(pad(x, value)), 0, byte_strides)


def _estimate_window_cost(out: Aval, x: Aval, window_dimensions: Shape, **_: object) -> float:
    return 4 * out.size * math.prod(window_dimensions) + 2 * x.size


def _build_window_reduction(ufunc: np.ufunc, out: Aval, x: Aval, window_dimensions: Shape, **params: Any) -> Function:
    geometry = (params[name] for name in ("window_strides", "padding", "base_dilation", "window_dilation"))
    make_windows, identity = build_window_view(x, window_dimensions, *geometry), _get_identity(ufunc, x.dtype)
    order, count = (*range(x.ndim, 2 * x.ndim), *range(x.ndim)), math.prod(window_dimensions)
    reduce = _build_reduction(ufunc, out, x.update(shape=(count, *out.shape)), (0,))
    return lambda x: reduce(make_windows(x, identity).transpose(order).reshape(count, *out.shape))


for _name, _ufunc in (_UFUNCS | {"and": np.bitwise_and, "or": np.bitwise_or}).items():
    register_rule(f"reduce_{_name}", _estimate_reduction_cost)(functools.partial(_build_reduction, _ufunc))
for _name, _ufunc in _UFUNCS.items():
    register_rule(f"cum{_name}", 8)(functools.partial(_build_scan, _ufunc))
    register_rule(f"reduce_window_{_name}", _estimate_window_cost)(functools.partial(_build_window_reduction, _ufunc))


def _build_arg_reduction(find: Function, out: Aval, x: Aval, axes: Shape, **_: object) -> Function:
    require_support(x.dtype.kind != "c")
    if is_half(x.dtype):
        return compute_in_dtype(lambda x: find(x, axes[0]), np.float32, out)
    return lambda x: find(x, axes[0]).astype(out.dtype)


register_rule("argmax", _estimate_reduction_cost)(functools.partial(_build_arg_reduction, np.ndarray.argmax))
register_rule("argmin", _estimate_reduction_cost)(functools.partial(_build_arg_reduction, np.ndarray.argmin))


@register_rule("sort", 64)
def _build_sort(out: Aval, *operands: Aval, dimension: int, num_keys: int, **_: object) -> Function:
    require_support(all(x.dtype.kind != "c" for x in operands[:num_keys]))
    index = list(np.indices(out.shape, sparse=True))

    def sort_arrays(*operands: Values) -> list[Values]:
        keys = [x.astype(np.float32) if is_half(x.dtype) else x for x in operands[:num_keys]]
        order = keys[0].argsort(dimension, stable=True) if num_keys == 1 else np.lexsort(keys[::-1], dimension)
        return [x[(*index[:dimension], order, *index[dimension + 1 :])] for x in operands]

    return sort_arrays


@register_rule("top_k", 64)
def _build_top_k(out: Aval, x: Aval, k: int, axis: int = -1, **_: object) -> Function:
    require_support(axis in (-1, x.ndim - 1))

    def select_largest(x: Values) -> list[Values]:
        order = (~(to_total_order(x) if is_float(x.dtype) else x)).argsort(stable=True)[..., :k]
        return [np.take_along_axis(x, order, -1), order.astype(np.int32)]

    return select_largest
