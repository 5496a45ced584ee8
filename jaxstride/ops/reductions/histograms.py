"""Counting equal values. A size that depends on the data needs `size=` under a trace."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import get_concrete_values
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim, check_range, check_same_dtype, check_shape
from jaxstride._tensor import dtypes
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import reductions, sorting
from jaxstride.layout.core import computable_shape, wrap_dim
from jaxstride.ops.creation.ranges import linspace
from jaxstride.ops.indexing.nonzero import find_nonzero_indices, take_or_fill
from jaxstride.ops.reductions.sorting import searchsorted
from jaxstride.return_types import Histogram


def _argsort_rows(rows: Array) -> Array:
    """The lexicographic order, by a loop over the columns. One sort with as many keys is slow to compile."""
    columns = sorting.to_sort_key(rows).T

    def sort_by_column(order: Array, column: Array) -> tuple[Array, None]:
        return order[sorting.stable_argsort(column[order], axis=0)], None

    order = sorting.stable_argsort(columns[-1], axis=0).astype(np.int32)
    return lax.scan(sort_by_column, order, columns[:-1], reverse=True)[0] if rows.shape[1] > 1 else order


@op
def _find_runs(input: Tensor, dim: int | None, sorts: bool) -> tuple[Tensor, Tensor]:
    """The order in which to read the slices, and which of them then start a run of equals."""
    check_dtype(input.dtype, "bif")
    x = values(input).ravel() if dim is None else jnp.moveaxis(values(input), dim, 0)
    rows = lax.stop_gradient(x).reshape(len(x), math.prod(x.shape[1:]))
    order = _argsort_rows(rows) if sorts and rows.size else lax.iota(np.int32, len(rows))
    ordered = sorting.gather_along_axis(rows, order[:, None], 0) if sorts and rows.size else rows
    differs = (ordered[1:] != ordered[:-1]).any(1)
    return result(order), result(jnp.ones(len(rows), bool).at[1:].set(differs))


@op
def _select_distinct(
    input: Tensor, dim: int | None, order: Tensor, bounds: Tensor, size: int | None
) -> tuple[Tensor, Tensor]:
    """The first slice of each run, and the run's length. `bounds` are where the runs start."""
    x, count = values(input), order.numel()
    edges = jnp.append(values(bounds), np.int32(count)) if size is None else values(bounds)
    firsts = jnp.take(values(order), edges[:-1], mode="fill", fill_value=count) if count else edges[:-1]
    if dim is None:
        distinct = result(take_or_fill(x.ravel(), firsts))
    else:
        distinct = result(take_or_fill(jnp.moveaxis(x, dim, 0), firsts)).movedim(0, dim)
        distinct = distinct if x.size else result(values(distinct))
    return distinct, result(jnp.diff(edges), dtypes.int64)


@op
def _compute_inverse(order: Tensor, starts: Tensor, shape: Sequence[int]) -> Tensor:
    runs = jnp.zeros(order.shape, np.int32).at[values(order)].set(reductions.count_preceding_true(values(starts)))
    return result(runs.reshape(shape), dtypes.int64)


def _unique(input: Tensor, sorts: bool, inverse: bool, counts: bool, dim: int | None, size: int | None) -> Any:
    if dim is not None:
        check_ndim(input, 1, error=IndexError)
        dim = wrap_dim(dim, input.ndim)
        if not input.numel() and input.shape.count(0) > (input.shape[dim] == 0):
            raise RuntimeError(f"the slices of shape {tuple(input.shape)} are empty. Drop dim=.")
    order, starts = _find_runs(input, dim, sorts)
    computable_shape([size or 0])
    bounds = find_nonzero_indices(starts, starts.shape, None if size is None else size + 1)
    distinct, lengths = _select_distinct(input, dim, order, bounds, size)
    requested_values = [_compute_inverse(order, starts, input.shape if dim is None else order.shape)] if inverse else []
    requested_values += [lengths] if counts else []
    return (distinct, *requested_values) if requested_values else distinct


@op(kind="composite", method=True)
def unique(
    input: Tensor,
    sorted: bool = True,  # False allows any order, including sorted.
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    size: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, in order. `size` fixes their number."""
    return _unique(input, True, return_inverse, return_counts, dim, size)


@op(kind="composite", method=True)
def unique_consecutive(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    size: int | None = None,
) -> Any:
    """The first of each run of equal elements, or slices. `size` fixes their number."""
    return _unique(input, False, return_inverse, return_counts, dim, size)


@op
def _bincount(input: Tensor, weights: Tensor | None, size: int) -> Tensor:
    check_ndim(input, 1, 1)
    dtype, bins = dtypes.int64, values(input, dtypes.int64)
    check_range(bins, 0, math.inf, RuntimeError, "input holds {}. Its values must not be negative.")
    if weights is not None and input.numel():
        check_shape(weights, input.shape, "weights")
        exact = weights.dtype is dtypes.float32
        dtype = weights.dtype if exact else dtypes.float64
    amounts = 1 if dtype is dtypes.int64 or weights is None else values(weights, dtype)
    totals = jnp.zeros(computable_shape([size]), dtype.dtype)
    bins = jnp.clip(bins, -1, size).astype(np.int32)  # JAX would wrap an index past 32 bits.
    return result(totals.at[bins].add(amounts, mode="drop", wrap_negative_indices=False))


@op(kind="composite", method=True)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0, *, size: int | None = None) -> Tensor:
    """How often each integer from 0 up occurs. `size` fixes the number of bins."""
    check_dtype(input.dtype, "i")
    if minlength < 0:
        raise RuntimeError(f"minlength must not be negative, got {minlength}.")
    if size is None:
        size = int(get_concrete_values(input).max()) + 1 if input.numel() else 0
    return _bincount(input, weights, max(size, minlength))


def _compute_range(input: Tensor, provided: Sequence[float] | None, bins: int, margin: float) -> tuple[Array, Array]:
    """The given range, or else the data's. One that is a single point gets a margin."""
    check_dtype(input.dtype, "f")
    if bins < 1 or (provided and not (len(provided) == 2 and -math.inf < provided[0] <= provided[1] < math.inf)):
        raise RuntimeError(f"got {bins} bins over {provided}. Pass at least 1 bin, and a finite, ascending range.")
    x, limit = lax.stop_gradient(wide(input)), dtypes.finfo(input.dtype).max
    if provided or not x.size:
        low, high = jnp.array(provided or (0, margin < 1), x.dtype)
    else:
        low, high = reductions.smallest(x), reductions.largest(x)
        check_range(jnp.stack([low, high]), -limit, limit, RuntimeError, "the data's range includes {}. Pass a range.")
    return low - (low == high) * margin, high + (low == high) * margin


@op(method=True)
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in `bins` equal bins over [min, max], or over the data's range if those are equal."""
    is_given = min != max or not (input.numel() and math.isfinite(min))
    low, high = _compute_range(input, (min, max) if is_given else None, bins, 1)
    x = lax.stop_gradient(wide(input)).ravel()
    bin = jnp.minimum(numerics.divide((x - low) * bins, high - low).astype(np.int32), bins - 1)
    bin = jnp.where(low == high, bins // 2, bin)  # The margin is below the spacing of such large values.
    bin = jnp.where((x >= low) & (x <= high), bin, bins)
    counts = jnp.zeros(computable_shape([bins]), np.int32).at[bin].add(1, mode="drop")
    return result(counts, input.dtype)


@op(method=True)
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Counts, or sums of `weight`, between the edges `bins`, or in that many equal bins over `range`."""
    if isinstance(bins, Tensor):
        if range is not None:
            raise TypeError("got both edges and range=. Pass one of them.")
        check_ndim(bins, 1, 1, "bins")
        _compute_range(input, (0, 1), len(bins) - 1, 0)
    else:
        low, high = map(result, _compute_range(input, range, bins, 0.5))
        bins = linspace(low, high, bins + 1, dtype=input.dtype)
    check_same_dtype(input, bins, weight)
    if weight is not None:
        check_shape(weight, input.shape, "weight")
    x, edges = lax.stop_gradient((values(input).ravel(), values(bins)))
    bin = jnp.minimum(values(searchsorted(bins, result(x), right=True, out_int32=True)), len(edges) - 1) - 1
    bin = jnp.where((x >= edges[0]) & (x <= edges[-1]), bin, len(edges))
    amounts = np.int32(1) if weight is None else wide(weight).ravel()
    totals = jnp.zeros(len(edges) - 1, amounts.dtype).at[bin].add(amounts, mode="drop").astype(wide(input).dtype)
    totals = numerics.divide(numerics.divide(totals, totals.sum()), jnp.diff(edges)) if density else totals
    return Histogram(result(totals, input.dtype), result(edges))
