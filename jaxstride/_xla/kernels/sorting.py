"""Sorting and selection by rank. NaN counts as the largest value."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._xla.callbacks import call_numpy, can_call_numpy, run_rows_in_threads
from jaxstride._xla.variants import Formulation, Target


def to_sort_key(x: Array) -> Array:
    """Integers that sort as `x` does, with -0.0 equal to 0.0 and NaN last. Integer comparisons are the fastest."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    bits = lax.bitcast_convert_type(lax.stop_gradient(x), np.dtype(f"i{x.dtype.itemsize}"))
    largest = np.iinfo(bits.dtype).max
    return jnp.where(x != x, largest, jnp.where(bits < 0, -(bits & largest), bits))


def _is_packable(target: Target, keys: Array, **_: int) -> bool:
    return can_call_numpy(target, keys) and keys.dtype.itemsize <= 4


def _pack_keys(keys: Array, axis: int) -> Array:
    """Rows of int64, each with a key in its upper bits and an index in its lower. Without ties, any sort is stable."""
    keys = jnp.moveaxis(keys, axis, -1)
    keys = (keys ^ np.uint32(2**31)).view(np.int32) if keys.dtype == np.uint32 else keys
    packed = keys.astype(np.int64) << 32 | lax.broadcasted_iota(np.int64, keys.shape, keys.ndim - 1)
    return packed.reshape(-1, keys.shape[-1])


def _unpack_indices(packed: Array, like: Array, axis: int) -> Array:
    return jnp.moveaxis(packed.astype(np.int32).reshape(*jnp.moveaxis(like, axis, -1).shape[:-1], -1), -1, axis)


@Formulation
def _select_kth(keys: Array, *, k: int, axis: int) -> Array:
    """The `k`-th smallest key. Sorting keys without indices is much faster."""
    kth = lax.slice_in_dim(lax.sort(keys, axis, is_stable=False), k, k + 1, axis=axis)
    earlier_ties = k - (keys < kth).sum(axis, keepdims=True, dtype=np.int32)
    ties = jnp.cumsum(keys == kth, axis, dtype=np.int32)
    return (ties <= earlier_ties).sum(axis, keepdims=True, dtype=np.int32)


@_select_kth.on("cpu", when=_is_packable)
def _select_kth_by_partition(keys: Array, *, k: int, axis: int) -> Array:
    rows = _pack_keys(keys, axis)
    rows = call_numpy(partial(run_rows_in_threads, lambda part: part.partition(k)), rows, rows, overwrites=True)
    return _unpack_indices(rows[:, k], keys, axis)


def find_kth_index(x: Array, k: int | Array, axis: int) -> Array:
    """The index of the element that a stable sort puts at position `k`."""
    if isinstance(k, int):
        return _select_kth(to_sort_key(x), k=k, axis=axis)
    return gather_along_axis(stable_argsort(to_sort_key(x), axis=axis), k, axis)


@Formulation
def stable_argsort(keys: Array, *, axis: int) -> Array:
    return lax.sort((keys, lax.broadcasted_iota(np.int32, keys.shape, axis)), axis, is_stable=True)[1]


@stable_argsort.on("cpu", when=_is_packable)
def _argsort_packed_keys(keys: Array, *, axis: int) -> Array:
    rows = _pack_keys(keys, axis)
    return _unpack_indices(
        call_numpy(partial(run_rows_in_threads, np.ndarray.sort), rows, rows, overwrites=True), keys, axis
    )


@stable_argsort.on("cpu", when=can_call_numpy)
def _argsort_by_range(keys: Array, *, axis: int) -> Array:
    """Most 64-bit keys span a range small enough to be packed with their index."""

    def order_rows(order: np.ndarray, rows: np.ndarray) -> None:
        bits, low = rows.shape[1].bit_length(), rows.min()
        if int(rows.max()) - int(low) >> 63 - bits:
            order[...] = rows.argsort(stable=True)
        else:
            packed = rows - low
            packed <<= bits
            packed |= np.arange(rows.shape[1], dtype=rows.dtype)
            packed.sort()
            np.bitwise_and(packed, 2**bits - 1, out=order, casting="unsafe")

    rows = jnp.moveaxis(keys, axis, -1).reshape(-1, keys.shape[axis])
    return _unpack_indices(
        call_numpy(partial(run_rows_in_threads, order_rows), jnp.empty(rows.shape, np.int32), rows), keys, axis
    )


@stable_argsort.on("cpu", when=lambda target, keys, axis: keys.dtype.itemsize <= 4 and keys.shape[axis] <= 2**16)
def _argsort_by_radix(keys: Array, *, axis: int) -> Array:
    """A radix sort on 16-bit digits, each packed with its index. XLA sorts one array five times as fast as a pair."""
    positions = lax.broadcasted_iota(np.uint32, keys.shape, axis)
    lowest = np.iinfo(keys.dtype).min if keys.dtype != bool else 0
    digits = keys.astype(np.uint32) - np.array(lowest).astype(np.uint32)
    order = lax.sort(digits << 16 | positions, axis, is_stable=False) & 0xFFFF
    if keys.dtype.itemsize == 4:
        high = gather_along_axis(digits, order, axis) >> 16 << 16
        order = gather_along_axis(order, lax.sort(high | positions, axis, is_stable=False) & 0xFFFF, axis)
    return order.astype(np.int32)


def gather_along_axis(x: Array, order: Array, axis: int) -> Array:
    return jnp.take_along_axis(x, order, axis, mode="promise_in_bounds")
