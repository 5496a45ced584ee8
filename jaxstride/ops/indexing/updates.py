"""Writing at an index: `t.at[index]` and `index_put`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import restride_result, to_device_array
from jaxstride._dispatch.out import OutMode, OutTarget
from jaxstride._dispatch.scopes import require_scope
from jaxstride._dispatch.unused_result import is_result_discarded
from jaxstride._dispatch.views import assign
from jaxstride._kernel.arrays import dtype_of, promote, result, values
from jaxstride._kernel.checks import check_choice, check_representable
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand, Out, Tensors
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, is_tensor, make_tensor
from jaxstride._xla import numerics
from jaxstride._xla.variants import Formula
from jaxstride.layout import formats, views
from jaxstride.layout.core import Shape, broadcast_shapes, splice_tuple
from jaxstride.ops.creation.lists import from_sequence
from jaxstride.ops.indexing.subscripts import (
    FULL_SLICE,
    AdvancedIndex,
    DynamicSlice,
    assign_item_dims,
    compute_slice_length,
    convert_masks_to_indices,
    parse_index,
)
from jaxstride.ops.views.slices import narrow, narrow_scatter

_COMBINE: dict[str, Formula] = {
    "set": lambda old, new: new,
    "add": jnp.add,
    "multiply": jnp.multiply,
    "min": numerics.minimum,
    "max": numerics.maximum,
}


def _broadcast_update(input: Tensor, value: Operand, how: str, shape: Shape) -> Array:
    if how == "set":
        check_representable(value, input.dtype)
    elif not dtypes.can_cast(promote(input, value), input.dtype):
        raise RuntimeError(f"a {dtype_of(value).name} value cannot update {input.dtype.name}. Cast the tensor first.")
    array = values(value, input.dtype)
    while array.ndim > len(shape) and array.shape[0] == 1:
        array = array[0]
    if broadcast_shapes(array.shape, shape) != shape:
        raise RuntimeError(f"the value has shape {array.shape}. It must broadcast to {shape}.")
    return numerics.read_with_opmath_gradient(lambda x: jnp.broadcast_to(x, shape), array)


@op
def _update(input: Tensor, dims: Shape, indices: Tensors, value: Operand, how: str, drops: bool) -> Tensor:
    old = values(input)
    if not indices or indices[0].dtype is dtypes.bool_:
        new = _COMBINE[how](old, _broadcast_update(input, value, how, old.shape))
        for dim, mask in zip(dims, indices, strict=True):
            trailing = range(mask.ndim, input.ndim - dim)
            new = jnp.where(jnp.expand_dims(values(mask), tuple(trailing)), new, old)
        return result(new, input.dtype, formats.make_layout_like(input._layout))
    gather = AdvancedIndex(input, dims, indices, drops)
    new = _broadcast_update(input, value, how, gather.source.shape)
    return result(gather.scatter(old, new, how, marks=not drops), input.dtype, formats.make_layout_like(input._layout))


def _write_at_index(tensor: Tensor, index: object, value: Any, how: str, mode: OutMode, drops: bool = False) -> Tensor:
    """Update the view that `index` selects, through `out=`, and return that view."""
    value = from_sequence(value, tensor.dtype) if isinstance(value, list | tuple) else value
    view, dims, indices, is_inside = parse_index(tensor, index, keeps_ints=drops)
    is_number = not getattr(value, "ndim", 0)
    if how == "set" and not indices and mode is OutMode.WRITE:
        if is_tensor(value) and (value._storage, value._layout) == (view._storage, view._layout):
            return view  # The second half of `t[i] += v`.
        view = make_tensor(view._storage, views.drop_expansion(view._layout)) if is_number else view
    # Assigning one value through one mask is a `where`, which needs no indices and so works under a trace.
    is_uniform = len(indices) == 1 and getattr(value, "ndim", 0) <= view.ndim - dims[0] - indices[0].ndim
    is_kept = is_uniform or (len(indices) == 1 and is_number)
    axes, indices = (tuple(dims), indices) if is_kept else convert_masks_to_indices(dims, indices)
    return _update(view, axes, indices, value, how, drops or is_inside, out=OutTarget(view, mode))


def _update_dynamic_slice(tensor: Tensor, index: object, value: Any, how: str, mode: str | None) -> Tensor:
    """Update at an index with a `jax.ds`, whose start may be traced. A slice that is out of range is not written."""
    dims, _, items = zip(*assign_item_dims(tensor, index), strict=True)
    at = [type(item) for item in items].index(DynamicSlice)
    start, span, size = from_sequence(items[at].start), compute_slice_length(items[at]), tensor.shape[dims[at]]
    if mode == "drop":
        fits = (start >= -size) & (start + (start < 0) * size <= size - span)
        start = start.where(fits, 0)
    old = narrow(tensor, dims[at], start, span)
    new = _update_copy(old, splice_tuple(items, at, slice(None, None, items[at].stride)), value, how, mode)
    return narrow_scatter(tensor, dims[at], start, new.where(fits, old) if mode == "drop" else new)


def _update_copy(tensor: Tensor, index: object, value: Any, how: str, mode: str | None = None) -> Tensor:
    check_choice("mode", mode, (None, "drop"), ValueError)
    if DynamicSlice in map(type, index if isinstance(index, tuple | list) else [index]):
        return restride_result(
            _update_dynamic_slice(tensor, index, value, how, mode), views.make_owning_layout(tensor._layout), tensor
        )
    # Write into a view of the logical values, whose start is a run-time argument.
    is_base = tensor._layout == tensor._storage.array_layout
    whole = make_tensor(Storage(tensor._storage.read_data() if is_base else to_device_array(tensor)))
    written = _write_at_index(whole, index, value, how, OutMode.COPY, mode == "drop")
    updated = make_tensor(written._storage, whole._layout) if written.numel() else whole.clone()
    return restride_result(updated, views.make_owning_layout(tensor._layout), tensor)


_AT = {how: op(_update_copy, kind="composite", name=f"_at[...].{how}") for how in _COMBINE}


class Updater:
    """`t.at[index]`. Each method returns a copy of `t`, with its strides, changed at `index`.

    An index out of range raises. Under `jax.jit` it leaves NaN at the nearest position instead.
    `mode="drop"` skips such a write, as JAX does.
    """

    def __init__(self, tensor: Tensor, index: object = ...) -> None:
        self._tensor, self._index = tensor, index

    def __getitem__(self, index: object) -> Updater:
        return Updater(self._tensor, index)

    def _apply_update(self, how: str, value: Any, mode: str | None) -> Tensor:
        updated = _AT[how](self._tensor, self._index, value, how, mode)
        if is_result_discarded(sys._getframe(2)):
            raise TypeError(
                f"at[...].{how}: it returns an updated copy, which this statement drops. "
                f"Write t = t.at[index].{how}(value)."
            )
        return updated

    def get(self) -> Tensor:
        """`t[index]`."""
        return self._tensor[self._index]

    def set(self, value: Operand, *, mode: str | None = None) -> Tensor:
        """A copy with the effect of PyTorch's `t[index] = value`."""
        return self._apply_update("set", value, mode)

    def add(self, value: Operand, *, mode: str | None = None) -> Tensor:
        """Add `value`. An index that repeats adds each time."""
        return self._apply_update("add", value, mode)

    def multiply(self, value: Operand, *, mode: str | None = None) -> Tensor:
        """Multiply by `value`. An index that repeats multiplies each time."""
        return self._apply_update("multiply", value, mode)

    def min(self, value: Operand, *, mode: str | None = None) -> Tensor:
        """Keep the smaller of each element and `value`."""
        return self._apply_update("min", value, mode)

    def max(self, value: Operand, *, mode: str | None = None) -> Tensor:
        """Keep the larger of each element and `value`."""
        return self._apply_update("max", value, mode)


@op(kind="composite", is_property=True)
def at(self: Tensor) -> Updater:
    """Updates without mutation: `t.at[index].set(value)`, `.add`, `.multiply`, `.min`, `.max`."""
    return Updater(self)


@op(kind="composite", method=True)
def __setitem__(self: Tensor, index: object, value: Operand | Array | Sequence[object]) -> None:
    require_scope("Write t = t.at[index].set(value)")
    _write_at_index(self, index, value, "set", OutMode.WRITE)


@op(kind="composite", method=True)
def index_put(
    input: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False, *, out: Out = None
) -> Tensor:
    """A copy with `values` written, or added, at the index tensors."""
    if values.dtype is not input.dtype:
        raise RuntimeError(f"values are {values.dtype.name}. Cast them to {input.dtype.name}.")
    index, how = tuple(FULL_SLICE if index is None else index for index in indices), "add" if accumulate else "set"
    if isinstance(out, OutTarget):  # In place, so only the indexed elements are written.
        _write_at_index(input, index, values, how, out.mode)
        return input
    updated = restride_result(_update_copy(input, index, values, how), formats.make_layout_like(input._layout), input)
    return updated if out is None else assign(updated, input.dtype, out=out)
