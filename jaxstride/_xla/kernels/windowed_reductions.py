"""Reductions over sliding windows, in time and memory that do not grow with their overlap."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._xla.kernels.sorting import gather_along_axis
from jaxstride._xla.numerics import is_inexact
from jaxstride._xla.variants import Formula
from jaxstride.layout.core import splice_tuple
from jaxstride.layout.views import Window

State = Any  # The partial reduction of a run of elements: an array, or a tuple of arrays of one shape.
Merge = Callable[[State, State, int, int], State]  # Takes the states of two adjacent runs, and their lengths.

_MAX_FUSED_SIZE = 32  # Up to this size, shifted slices fuse into one loop.
# Up to this size, `reduce_window` is accurate enough with its serial sum, and needs no temporary.
_MAX_SERIAL_SIZE = 128
_MAX_SEARCH_ELEMENTS = 2**22  # The number of elements that `search_windows` materializes at once.


def _slice_state(state: State, axis: int, start: int, count: int, step: int) -> State:
    return jax.tree.map(lambda x: lax.slice_in_dim(x, start, start + (count - 1) * step + 1, step, axis), state)


def _get_length(state: State, axis: int) -> int:
    return jax.tree.leaves(state)[0].shape[axis]


def merge_windows(state: State, merge: Merge, window: Window, unit: int = 1) -> State:
    """Merge each window from runs whose lengths double. Each entry of `state` stands for `unit` elements."""
    axis, count, size, step, dilation = window
    width, pitch, total = 1, 1, None  # Entry `i` covers `width` elements from position `i * pitch`.
    while True:
        if size & width:
            before = size & -(2 * width)
            run = _slice_state(state, axis, before * dilation // pitch, count, max(step // pitch, 1))
            total = run if total is None else merge(run, total, width * unit, size % width * unit)
        if 2 * width > size:
            return total
        subsampling = 2 if count == 1 or step % (2 * pitch) == 0 else 1
        shift = width * dilation // pitch
        pairs = (_get_length(state, axis) - shift - 1) // subsampling + 1
        earlier, later = (_slice_state(state, axis, i, pairs, subsampling) for i in (0, shift))
        state = merge(earlier, later, width * unit, width * unit)
        width, pitch = 2 * width, pitch * subsampling


def reduce_windows(x: Array, reducer: Formula, combine: Formula, window: Window) -> Array:
    """`merge_windows` for a reduction such as a sum, with a `reducer` over an axis and a pairwise `combine`."""
    axis, count, size, step, dilation = window
    block = (size if count == 1 else math.gcd(size, step)) if dilation == 1 else 1
    if block >= 8:  # Every window consists of whole blocks.
        blocks = ((count - 1) * step + size) // block
        if reducer is jnp.sum and block <= _MAX_SERIAL_SIZE and is_inexact(x):
            sizes = splice_tuple((1,) * x.ndim, axis, block)
            x = lax.reduce_window(x, np.zeros((), x.dtype), lax.add, sizes, sizes, "VALID")
        else:
            x = reducer(
                _slice_state(x, axis, 0, blocks * block, 1).reshape(splice_tuple(x.shape, axis, blocks, block)),
                axis + 1,
            )
        size, step = size // block, max(step // block, 1)
    if size <= _MAX_FUSED_SIZE:
        return functools.reduce(combine, (_slice_state(x, axis, i * dilation, count, step) for i in range(size)))
    return merge_windows(x, lambda a, b, *_: combine(a, b), Window(axis, count, size, step, dilation))


def search_windows(x: Array, find: Callable[[Array, int], Array], window: Window, dim: int) -> tuple[Array, Array]:
    """The element that `find(row, axis)` selects in each window along `dim`, which has size 1, and its index.

    A median cannot be merged from partial results, so this materializes a bounded number of windows at a time.
    """
    axis, count, size, step, dilation = window
    rows = jnp.moveaxis(x, (dim, axis), (-2, -1))[..., 0, :]
    starts = lax.iota(np.int32, count) * np.int32(step)

    def search_window(start: Array) -> Array:
        reached = lax.dynamic_slice_in_dim(lax.stop_gradient(rows), start, (size - 1) * dilation + 1, -1)
        return find(reached[..., ::dilation], rows.ndim - 1).astype(np.int32)

    batch = max(_MAX_SEARCH_ELEMENTS // (size * math.prod(rows.shape[:-1])), 1)
    index = jnp.moveaxis(lax.map(search_window, starts, batch_size=batch), 0, -2)
    positions = lax.collapse(starts[:, None] + index * np.int32(dilation), index.ndim - 2)
    selected = gather_along_axis(rows, positions, -1).reshape(index.shape)
    return jnp.moveaxis(selected, (-2, -1), (axis, dim)), jnp.moveaxis(index, (-2, -1), (axis, dim))
