"""Copies with elements or slices written at an index. One out of range raises, and is never clamped."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import cast_array, is_number, result, result_like, values
from jaxstride._kernel.checks import check_choice, check_same_dtype, check_shape, checked_index, fill
from jaxstride._kernel.effects import warn
from jaxstride._kernel.elementwise import is_literal
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand, Scalar
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels.scatter import IndexTuple, mark_out_of_range, scatter_into
from jaxstride.layout.core import splice_tuple, wrap_dim
from jaxstride.ops.indexing.gathers import make_coordinates, make_slice_indices, read_at_least_1d


def _read_source(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Array:
    check_same_dtype(input, source)
    shape = splice_tuple(tuple(input.shape) or (1,), wrap_dim(dim, input.ndim), index.numel())
    check_shape(source if source.ndim else source[None], shape, "source")
    return read_at_least_1d(source)


@op(method=True)
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
    """A copy with `alpha * source` added to the slices at `index`."""
    index_tuple, new = make_slice_indices(input, dim, index), _read_source(input, dim, index, source)
    new = new if is_literal(alpha, 1) else new * fill(alpha, input.dtype)
    return result(scatter_into(read_at_least_1d(input), index_tuple, new, "add").reshape(input.shape), input.dtype)


@op(method=True)
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy with the slices at `index` replaced by `source`."""
    index_tuple, new = make_slice_indices(input, dim, index), _read_source(input, dim, index, source)
    return result(scatter_into(read_at_least_1d(input), index_tuple, new, "set").reshape(input.shape))


@op(method=True)
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """A copy with the slices at `index` filled with `value`."""
    index_tuple, new = make_slice_indices(input, dim, index, wraps=True), fill(value, input.dtype)
    return result_like(scatter_into(read_at_least_1d(input), index_tuple, new, "set").reshape(input.shape), input)


_REDUCTIONS = {"sum": "add", "prod": "multiply", "mean": "mean", "amax": "max", "amin": "min"}


def _scatter(input: Tensor, dim: int, index: Tensor, src: Any, reduce: str, include_self: bool = True) -> Tensor:
    wrap_dim(dim, input.ndim)
    check_same_dtype(input, None if is_number(src) else src)
    if not index.numel():
        return result(values(input))
    index_tuple, x = make_coordinates(input, dim, index), read_at_least_1d(input)
    sizes = tuple(index.shape) or (1,)
    if is_number(src):
        new = fill(src, input.dtype)
    else:
        new = read_at_least_1d(src)
        if new.ndim != len(sizes) or any(map(int.__lt__, new.shape, sizes)):
            raise RuntimeError(f"src has shape {new.shape}. It must be at least {sizes}.")
        new = lax.slice(new, (0,) * new.ndim, sizes)
    return _scatter_and_reduce(input, x, index_tuple, new, reduce, include_self)


def _scatter_and_reduce(
    input: Tensor, x: Array, slots: IndexTuple, new: Array, reduce: str, include_self: bool
) -> Tensor:
    if not include_self:
        x = scatter_into(x, slots, _get_identity(reduce, input.dtype), "set", marks=False)
    combined = scatter_into(x, slots, new, "add" if reduce == "mean" else reduce, marks=reduce != "mean")
    if reduce in ("max", "min") and not include_self and input.is_floating_point():
        infinite = jnp.any(new == _get_identity(reduce, input.dtype))
        combined = lax.cond(
            infinite, functools.partial(_fix_infinite_gradient, reduce, slots), lambda x, _: x, combined, new
        )
    if reduce == "mean":
        counts = scatter_into(jnp.full(x.shape, int(include_self), np.int32), slots, 1, "add", marks=False)
        counts, is_integer = jnp.maximum(counts, 1), input.dtype.category <= dtypes.Kind.INT
        combined = mark_out_of_range(
            cast_array(combined // counts if is_integer else numerics.divide(combined, counts), input.dtype), slots
        )
    return result(combined.reshape(input.shape), input.dtype)


def _fix_infinite_gradient(reduce: str, slots: IndexTuple, combined: Array, new: Array) -> Array:
    """Recompute infinite extrema as means. Otherwise the identity element would tie and share their gradient."""
    identity, zeros = _get_identity(reduce, dtypes.resolve_dtype(combined.dtype)), jnp.zeros_like(combined)
    total, count = (scatter_into(zeros, slots, x, "add", marks=False) for x in (new, 1))
    mean = (total / jnp.maximum(count, 1)).astype(combined.dtype)
    return jnp.where((combined == identity) & (count > 0), mean, combined)


def _get_identity(reduce: str, dtype: dtypes.DType) -> np.ndarray:
    low, high = (False, True) if dtype is dtypes.bool_ else (-math.inf, math.inf)
    if dtype.category is dtypes.Kind.INT:
        low, high = dtypes.iinfo(dtype).min, dtypes.iinfo(dtype).max
    return np.array({"multiply": 1, "max": low, "min": high}.get(reduce, 0), dtype.dtype)


@op(method=True)
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Scalar | None = None,
    reduce: str | None = None,
) -> Tensor:
    """A copy with `src`, or one `value`, written where `gather` would read."""
    check_choice("reduce", reduce, (None, "add", "multiply"), RuntimeError)
    if (src is None) == (value is None):
        raise TypeError("pass exactly one of src and value.")
    if reduce and not is_number(src):
        warn("reduce= with a tensor src is deprecated. Use scatter_reduce().")
    return _scatter(input, dim, index, value if src is None else src, reduce or "set")


@op(method=True)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter` that adds."""
    return _scatter(input, dim, index, src, "add")


@op(method=True)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter` that combines by "sum", "prod", "mean", "amax" or "amin"."""
    check_choice("reduce", reduce, _REDUCTIONS, RuntimeError)
    return _scatter(input, dim, index, src, _REDUCTIONS[reduce], include_self)


@op(method=True)
def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`index_add` that combines by "prod", "mean", "amax" or "amin"."""
    check_choice("reduce", reduce, list(_REDUCTIONS)[1:], RuntimeError)
    index_tuple, new = make_slice_indices(input, dim, index), _read_source(input, dim, index, source)
    return _scatter_and_reduce(input, read_at_least_1d(input), index_tuple, new, _REDUCTIONS[reduce], include_self)


@op(method=True)
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `source` written, or added, at these row-major positions."""
    check_same_dtype(input, source)
    if index.numel() != source.numel():
        raise IndexError(f"got {index.numel()} indices for {source.numel()} values. Give one for each.")
    index_tuple = (checked_index(index, input.numel(), 0, wraps=True).ravel(),)
    flat = scatter_into(values(input).ravel(), index_tuple, values(source).ravel(), "add" if accumulate else "set")
    return result_like(flat.reshape(input.shape), input)
