"""Weighted sums along one axis at static indices, for resizing and padding."""

from __future__ import annotations

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._xla.barriers import apply_fusion_barrier
from jaxstride._xla.numerics import is_inexact
from jaxstride._xla.primitives.multilinear import apply_multilinear
from jaxstride._xla.variants import is_unsharded
from jaxstride.layout.core import splice_tuple

_MAX_FUSED_READS = 8  # Up to this many reads for each element are one loop.


def _read_positions(x: Array, positions: np.ndarray, axis: int) -> Array:
    times = positions.size // x.shape[axis]
    if times and np.array_equal(positions, np.arange(x.shape[axis]).repeat(times)):
        return jnp.repeat(x, times, axis)  # A broadcast, which is faster than the gather below.
    output = jnp.take(x, positions.astype(np.int32), axis, mode="clip")
    return output if positions.min() >= 0 else jnp.where(_expand_table(positions >= 0, x, axis), output, 0)


def _expand_table(table: np.ndarray, x: Array, axis: int) -> np.ndarray:
    return table.reshape(*table.shape, *[1] * (x.ndim - axis - 1))


def _sum_weighted_reads(x: Array, axis: int, positions: np.ndarray, weights: np.ndarray | None) -> Array:
    def compute_term(entries: int | slice) -> Array:
        output = _read_positions(x, positions[:, entries], axis)
        return output if weights is None else output * _expand_table(weights[:, entries].astype(x.dtype), x, axis)

    if positions.shape[1] > _MAX_FUSED_READS:
        return compute_term(slice(None)).sum(axis + 1)
    return functools.reduce(jnp.add, map(compute_term, range(positions.shape[1])))


def _transpose_stencil(
    size: int, positions: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """For each of `size` inputs: the outputs that read it, then -1, and their weights."""
    order, counts = positions.ravel().argsort(stable=True), np.bincount(positions.ravel(), minlength=size)
    ranks = np.arange(counts.max())
    entries = order.take((counts.cumsum() - counts)[:, None] + ranks, mode="clip")
    readers = np.where(ranks < counts[:, None], entries // positions.shape[1], -1)
    return readers, None if weights is None else weights.ravel()[entries]


def _materialize_rows(x: Array) -> Array:
    """Otherwise the next axis would recompute the sums, or XLA would store them with the gathered axis outermost."""
    return apply_fusion_barrier(lax.collapse(x, 0, -1)).reshape(x.shape)


def apply_stencil(x: Array, axis: int, positions: np.ndarray, weights: np.ndarray | None = None) -> Array:
    """Output `i` along `axis` sums `x[positions[i]] * weights[i]`. Its gradient is such a sum, and no scatter."""
    size = x.shape[axis]
    is_even = size * np.bincount(positions.ravel()).max() <= 4 * max(positions.size, size)
    if not (is_even and is_inexact(x) and is_unsharded(x)):
        return _sum_weighted_reads(x, axis, positions, weights)

    def apply_forward(x: Array) -> Array:
        output = _sum_weighted_reads(x, axis, positions, weights)
        return output if weights is None else _materialize_rows(output)

    def apply_transpose(cotangent: Array) -> Array:
        return _materialize_rows(_sum_weighted_reads(cotangent, axis, *_transpose_stencil(size, positions, weights)))

    return apply_multilinear(apply_forward, [apply_transpose], splice_tuple(x.shape, axis, len(positions)), x)
