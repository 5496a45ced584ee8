"""Reads and writes views of an array, following the steps that `layout.lowering` plans."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride.layout import lowering
from jaxstride.layout.core import Layout, invert_permutation, splice_tuple
from jaxstride.layout.lowering import RowSplit, SlicePlan

type Starts = Sequence[Any]  # For each axis of a slice: an int, or a traced scalar.
lower_view = functools.lru_cache(maxsize=4096)(lowering.lower_view)

# Up to this many overlapping rows are read as stacked slices, and more as a gather of rows.
_MAX_STACKED_ROWS = 8


def compute_storage_offsets(layout: Layout) -> np.ndarray:
    """Every element's position in storage, on the host."""
    strided_dims = np.ix_(*(np.arange(size) * stride for size, stride in layout.dims))
    return np.asarray(sum(strided_dims, layout.offset))


def has_internal_overlap(layout: Layout) -> bool:
    """Whether two elements share a position."""
    if not layout.may_overlap:
        return False
    return layout.numel > layout.storage_length or np.unique(compute_storage_offsets(layout)).size < layout.numel


def scatter_to_storage(array: Array, array_layout: Layout) -> Array:
    """The flat storage, with zeros where the array holds nothing."""
    flat = lowering.make_flat_layout(array_layout)
    return write_view(jnp.zeros(flat.shape, array.dtype), flat, array_layout, array)


def _reshape_for_slice(array: Array, array_layout: Layout, slice_plan: SlicePlan) -> Array:
    source = scatter_to_storage(array, array_layout) if slice_plan.needs_flat_storage else array
    return lax.reshape(lax.transpose(source, slice_plan.order), slice_plan.reshaped_shape)


def read_slice(array: Array, array_layout: Layout, slice_plan: SlicePlan, starts: Starts) -> Array:
    framed = _reshape_for_slice(array, array_layout, slice_plan)
    if slice_plan.slice_layout.shape == slice_plan.reshaped_shape:
        return framed
    if all(isinstance(start, int) for start in starts):
        limits = [start + size for start, size in zip(starts, slice_plan.slice_layout.shape, strict=True)]
        return lax.slice(framed, starts, limits)
    return lax.dynamic_slice(framed, starts, slice_plan.slice_layout.shape, allow_negative_indices=False)


def write_slice(array: Array, array_layout: Layout, slice_plan: SlicePlan, starts: Starts, sliced: Array) -> Array:
    """The inverse of `read_slice`. The result is the flat storage if `slice_plan.needs_flat_storage`."""
    if slice_plan.slice_layout.shape != slice_plan.reshaped_shape:
        framed = _reshape_for_slice(array, array_layout, slice_plan)
        sliced = lax.dynamic_update_slice(framed, sliced, starts, allow_negative_indices=False)
    shape = (lowering.make_flat_layout(array_layout) if slice_plan.needs_flat_storage else array_layout).shape
    return lax.transpose(
        lax.reshape(sliced, [shape[dim] for dim in slice_plan.order]), invert_permutation(slice_plan.order)
    )


def _pad_rows(array: Array, step: RowSplit) -> Array:
    """Reshape into rows of length `pitch`, and pad the last row."""
    padding = [(0, 0, 0)] * array.ndim
    padding[step.axis] = (0, step.pitch - step.length, 0)
    if step.pitch > step.length:
        array = lax.pad(array, np.zeros((), array.dtype), padding)
    return lax.reshape(array, splice_tuple(array.shape, step.axis, step.rows, step.pitch))


def _read_rows(array: Array, step: RowSplit) -> Array:
    axis, rows, pitch, length = step
    if length == 1:
        return lax.expand_dims(lax.slice_in_dim(array, 0, None, pitch, axis), [axis + 1])
    if length <= pitch:
        return lax.slice_in_dim(_pad_rows(array, step), 0, length, axis=axis + 1)
    if rows <= _MAX_STACKED_ROWS:
        starts = range(0, rows * pitch, pitch)
        return jnp.stack([lax.slice_in_dim(array, i, i + length, axis=axis) for i in starts], axis)
    row = functools.partial(lax.dynamic_slice_in_dim, array, slice_size=length, axis=axis, allow_negative_indices=False)
    return jax.vmap(row, out_axes=axis)(lax.iota(np.int32, rows) * np.int32(pitch))


def _write_rows(array: Array, steps: Sequence[RowSplit], values: Array) -> Array:
    if array.size == values.size:
        return lax.reshape(values, array.shape)
    step = steps[0]
    rows = _write_rows(_read_rows(array, step), steps[1:], values)
    full = lax.dynamic_update_slice_in_dim(_pad_rows(array, step), rows, 0, step.axis + 1)
    joined = lax.collapse(full, step.axis, step.axis + 2)
    return lax.slice_in_dim(joined, 0, array.shape[step.axis], axis=step.axis)


def read_view(array: Array, array_layout: Layout, view: Layout) -> Array:
    """The logical values of `view`."""
    if view == array_layout:
        return array
    if 0 in view.shape:
        return jnp.zeros(view.shape, array.dtype)
    slice_plan, starts, steps, dims = lower_view(array_layout, view)
    array_view = functools.reduce(_read_rows, steps, read_slice(array, array_layout, slice_plan, starts))
    values = lax.transpose(lax.reshape(array_view, [view.shape[dim] for dim in dims]), invert_permutation(dims))
    if len(dims) == view.ndim:
        return values
    return lax.broadcast_in_dim(values, view.shape, sorted(dims))


def write_view(array: Array, array_layout: Layout, view: Layout, values: Array) -> Array:
    """`array` with the elements of `view` replaced. `array_layout` must cover all of them."""
    if 0 in view.shape:
        return array
    if view.may_overlap:
        flat = scatter_to_storage(array, array_layout).at[compute_storage_offsets(view)].set(values)
        return read_view(flat, lowering.make_flat_layout(array_layout), array_layout)
    slice_plan, starts, steps, dims = lower_view(array_layout, view)
    updates = lax.reshape(values, [view.shape[dim] for dim in sorted(dims)])
    ordered = lax.transpose(updates, invert_permutation(invert_permutation(dims)))
    sliced = _write_rows(read_slice(array, array_layout, slice_plan, starts), steps, ordered)
    written = write_slice(array, array_layout, slice_plan, starts, sliced)
    return (
        read_view(written, lowering.make_flat_layout(array_layout), array_layout)
        if slice_plan.needs_flat_storage
        else written
    )
