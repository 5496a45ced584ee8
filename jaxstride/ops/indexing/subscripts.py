"""`t[index]`, by PyTorch's rules: integers select first, then tensors gather."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import is_traced
from jaxstride._dispatch.views import make_alias, make_write_back_view, take_snapshot, to_index
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import checked_index
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Tensors
from jaxstride._tensor.dtypes import Kind
from jaxstride._tensor.errors import warn_user
from jaxstride._tensor.host import ARRAY_TYPES, as_operand
from jaxstride._tensor.sharding import get_single_device
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import is_eager
from jaxstride._typing import DeviceOrSharding
from jaxstride._xla.kernels import scatter
from jaxstride.layout import formats, views
from jaxstride.layout.core import MAX_RANK, Layout, Shape, broadcast_shapes, check_rank
from jaxstride.ops.creation.lists import from_sequence
from jaxstride.ops.indexing.nonzero import find_coordinates
from jaxstride.ops.views.slices import narrow

FULL_SLICE = slice(None)
DynamicSlice: Any = type(jax.ds(0, 1))  # JAX does not export the class.


def _normalize_item(item: Any, device: DeviceOrSharding | None) -> Any:
    """An int, a bool, either kind of slice, None, Ellipsis, or a Tensor of integers or bools."""
    if isinstance(item, list | tuple | range):
        item = from_sequence(item, None if item else dtypes.int64, device)
    item = as_operand(item, device) if isinstance(item, ARRAY_TYPES) else item
    if not isinstance(item, Tensor):
        if item is None or item is ... or isinstance(item, slice | DynamicSlice):
            return item
        if not hasattr(item, "__index__") and not isinstance(item, np.bool_):
            raise IndexError(f"{item!r} is not a valid index. Use ints, slices, None, ... or tensors.")
        return bool(item) if isinstance(item, bool | np.bool_) else operator.index(item)
    if item.dtype.category > Kind.INT:
        raise IndexError(f"an index cannot be {item.dtype.name}. Cast it with .long() or .bool().")
    if item.dtype is dtypes.uint8:
        warn_user("index: a uint8 index acts as a mask, which is deprecated. Use .bool().")
        item = item.bool()
    return item if item.ndim or is_traced(item) else item.item()


def _count_indexed_dims(item: object) -> int:
    """How many dimensions an item indexes."""
    if isinstance(item, Tensor):
        return item.ndim if item.dtype is dtypes.bool_ else 1
    return 0 if item is None or item is ... or isinstance(item, bool) else 1


def _is_known_in_range(provided: object, size: int) -> bool:
    """Whether an index is known on the host to be in range. A check on the device would synchronize."""
    if isinstance(provided, list | tuple | range) and all(type(i) is int for i in provided):
        provided = np.array(provided)
    return (
        isinstance(provided, np.ndarray)
        and provided.size > 0
        and -size <= int(provided.min()) <= int(provided.max()) < size
    )


def assign_item_dims(input: Tensor, index: object) -> list[tuple[int, Any, Any]]:
    """For each item of an index: the first dimension that it applies to, itself, and its normal form."""
    nested = (list, tuple, slice, DynamicSlice, type(None), type(...), Tensor, *ARRAY_TYPES)
    if isinstance(index, list) and len(index) < 32 and any(isinstance(i, nested) for i in index):
        warn_user("index: a list that holds sequences acts as a tuple. Write the tuple.")
        index = tuple(index)
    device = get_single_device(input._storage.committed_sharding) if is_eager() else None
    pairs = [(item, _normalize_item(item, device)) for item in (index if isinstance(index, tuple) else (index,))]
    skipped = input.ndim - sum(_count_indexed_dims(item) for _, item in pairs)
    if skipped < 0:
        raise IndexError(
            f"got {input.ndim - skipped} indices for shape {tuple(input.shape)}. Pass at most {input.ndim}."
        )
    assigned, dim = [], 0
    for provided, item in pairs:
        expanded = [(FULL_SLICE, FULL_SLICE)] * skipped if item is ... else [(provided, item)]
        skipped *= item is not ...
        for raw, normal in expanded:
            assigned.append((dim, raw, normal))
            dim += _count_indexed_dims(normal)
    return assigned


def compute_slice_length(window: Any) -> int:
    return (to_index(window.size) - 1) * window.stride + 1 if window.size else 0


class ParsedIndex(NamedTuple):
    view: Tensor  # After the basic part of the index.
    dims: list[int]
    indices: list[Tensor]  # For those dimensions of the view.
    is_inside: bool  # Whether all of them are known to be in range.


def parse_index(input: Tensor, index: object, keeps_ints: bool = False) -> ParsedIndex:
    """Split an index into a view and index tensors.

    `keeps_ints` converts integers to tensors, which may be out of range.
    """
    basic: list[object] = []
    dims, indices, is_inside = [], [], True
    for dim, provided, item in assign_item_dims(input, index):
        if keeps_ints and type(item) is int:
            item = from_sequence(item)
        if isinstance(item, DynamicSlice):
            input = narrow(input, dim, item.start, compute_slice_length(item))
            basic.append(slice(None, None, item.stride))
        elif isinstance(item, Tensor | bool):
            dims.append(sum(type(earlier) is not int for earlier in basic))
            indices.append(from_sequence([item]) if isinstance(item, bool) else item)
            is_inside &= indices[-1].dtype is dtypes.bool_ or _is_known_in_range(provided, input.shape[dim])
            basic += [FULL_SLICE] * _count_indexed_dims(item) or (None,)
        else:
            basic.append(item)
    layout = views.apply_subscript(input._layout, tuple(basic))
    assert layout is not None
    check_rank(layout.ndim)
    for dim, mask in zip(dims, indices, strict=True):
        covered = layout.shape[dim : dim + mask.ndim]
        if mask.dtype is dtypes.bool_ and mask.shape != covered:
            raise IndexError(f"a mask has shape {tuple(mask.shape)}. It must have shape {covered}.")
    return ParsedIndex(make_alias(input, layout), dims, indices, is_inside)


def convert_masks_to_indices(dims: list[int], indices: list[Tensor]) -> tuple[Shape, list[Tensor]]:
    pairs: list[tuple[int, Tensor]] = []
    for dim, index in zip(dims, indices, strict=True):
        is_mask = index.dtype is dtypes.bool_
        pairs += enumerate(find_coordinates(index) if is_mask else [index], dim)
    return tuple(dim for dim, _ in pairs), [index for _, index in pairs]


class AdvancedIndex:
    """Index tensors as a NumPy index, and where PyTorch puts the dimensions that they make."""

    def __init__(self, input: Tensor, dims: Shape, indices: Tensors, drops: bool = False) -> None:
        try:
            self.block = broadcast_shapes(*(index.shape for index in indices))
        except RuntimeError as error:
            raise IndexError(f"index {error}") from None
        index: list[Array | slice] = [FULL_SLICE] * input.ndim
        for dim, tensor in zip(dims, indices, strict=True):
            index[dim] = checked_index(tensor, input.shape[dim], dim, True, None if drops else IndexError)
        self.index = tuple(index)
        self.rest = [d for i, d in enumerate(input._layout.dims) if i not in dims]
        # A traced integer selects first, so unlike in NumPy it does not separate the index tensors around it.
        array_dims = [dim for dim, tensor in zip(dims, indices, strict=True) if tensor.ndim]
        free_before = {sum(i not in dims for i in range(dim)) for dim in array_dims}
        self.position = min(free_before) if len(free_before) == 1 else 0
        numpy = dims[0] if dims and dims[-1] - dims[0] == len(dims) - 1 else 0
        self.in_numpy = range(numpy, numpy + len(self.block))
        self.in_torch = range(self.position, self.position + len(self.block))
        before, after = self.rest[: self.position], self.rest[self.position :]
        self.source = Layout((), ()).with_dims([*before, *((n, 0) for n in self.block), *after])

    def scatter(self, old: Array, new: Array, how: str, marks: bool = True) -> Array:
        return scatter.scatter_into(old, self.index, jnp.moveaxis(new, self.in_torch, self.in_numpy), how, marks)

    def compute_layout(self, indices: Tensors) -> Layout:
        if not self.block:
            return views.make_owning_layout(self.source)
        ones = (1,) * (len(self.rest) - self.position)
        operand_layouts = [views.expand(index._layout, *self.block) for index in indices if index.ndim]
        lifted = [views.view(v, *(1,) * self.position, *self.block, *ones) for v in operand_layouts]
        return formats.make_elementwise_layout([self.source, *lifted])


@op
def _index(input: Tensor, dims: Shape, indices: Tensors, is_inside: bool = False) -> Tensor:
    gather = AdvancedIndex(input, dims, indices, drops=is_inside)
    layout = gather.compute_layout(indices)
    if not layout.numel:
        return result(jnp.zeros(layout.shape, bool), input.dtype, layout)
    gathered = scatter.gather_from(values(input), gather.index)
    return result(jnp.moveaxis(gathered, gather.in_numpy, gather.in_torch), None, layout)


@op
def _put(input: Tensor, dims: Shape, indices: Tensors, new: Tensor) -> Tensor:
    return result(AdvancedIndex(input, dims, indices).scatter(values(input), values(new), "set"))


@op(kind="view", method=True)
def __getitem__(self: Tensor, index: object) -> Tensor:
    try:
        layout = views.apply_subscript(self._layout, index if type(index) is tuple else (index,))
    except jax.errors.JAXTypeError as error:
        error.add_note("A slice needs concrete bounds. For a traced start, use jax.ds(start, size).")
        raise
    if layout is not None and len(layout[0]) <= MAX_RANK:
        return make_alias(self, layout)
    view, dims, indices, is_inside = parse_index(self, index)
    if not indices:
        return view
    axes, indices = convert_masks_to_indices(dims, indices)
    if any(index.ndim for index in indices):
        return _index(view, axes, indices, is_inside)
    indices = list(map(take_snapshot, indices))  # Traced integers select, which gives a view.
    return make_write_back_view(
        view, lambda x: _index(x, axes, indices), lambda x, new, out: _put(x, axes, indices, new, out=out)
    )
