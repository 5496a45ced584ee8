"""Views of a part of a tensor, or of its storage."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import is_traced
from jaxstride._dispatch.out import OutTarget
from jaxstride._dispatch.views import make_alias, make_view, make_write_back_view, take_snapshot, to_index
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_dtype, check_ndim, refuse
from jaxstride._tensor import addressing, dtypes
from jaxstride._tensor.dtypes import get_fill_value
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.storage import StorageState
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.kernels import scatter
from jaxstride.layout import lowering, views
from jaxstride.layout.core import Layout, wrap_dim
from jaxstride.ops.views.shapes import squeeze


def make_checked_view(input: Tensor, layout: Layout) -> Tensor:
    """A view with any layout. It raises if the view reads outside the storage."""
    storage, array_layout = input._storage, input._storage.array_layout
    storage.check_complete()
    if layout.numel and layout.offset + layout.storage_length > storage.size:
        raise RuntimeError(
            f"shape {layout.shape} with strides {layout.strides} at offset {layout.offset} needs "
            f"{layout.offset + layout.storage_length} elements, but the storage has {storage.size}. "
            "Take the arguments from stride() and storage_offset()."
        )
    if (
        storage.has_missing_gaps
        and layout.numel
        and addressing.lower_view(array_layout, layout).slice_plan.needs_flat_storage
    ):
        reached = addressing.compute_storage_offsets(views.drop_expansion(layout))
        if not np.isin(reached, addressing.compute_storage_offsets(array_layout)).all():
            raise RuntimeError(
                f"the view reaches gaps between the elements of shape {array_layout.shape} with "
                f"strides {array_layout.strides}. The gaps were dropped when the tensor passed through a JAX "
                "transformation or was copied in. Pass the whole tensor, and slice it inside."
            )
    return make_alias(input, layout)


@op(kind="view", method=True)
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """A view of the storage with any shape and strides, at `input`'s offset by default."""
    offset = input._layout.offset if storage_offset is None else to_index(storage_offset)
    layout = views.make_strided_layout(tuple(map(to_index, size)), tuple(map(to_index, stride)), offset)
    storage = input._storage
    is_plain_int = storage_offset is not None and getattr(storage_offset, "origin", None) is not storage.origin
    if storage.state is StorageState.UNFLATTENED and is_plain_int and layout.numel:
        raise RuntimeError(
            f"this tensor passed through a JAX transformation, which reset its offset, so {offset} may name other "
            f"elements than it did before. Pass t.storage_offset() + {offset} to count from its first element."
        )
    return make_checked_view(input, layout)


@op(kind="view", method=True)
def storage(self: Tensor) -> Tensor:
    """The whole storage as a 1-D tensor, in memory order."""
    return make_checked_view(self, lowering.make_flat_layout(self._storage.array_layout))


@op
def _narrow(input: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    """`narrow` with a traced start. The result has the strides that the view would have."""
    layout, dim = views.narrow(input._layout, dim, 0, length), wrap_dim(dim, input.ndim)
    check_dtype(start.dtype, "i", TypeError)
    check_ndim(start, 0, 0, "start")
    size, first = input.shape[dim], values(start, dtypes.int64)
    first = jnp.where(first < 0, first + size, first)
    gathered = lax.dynamic_slice_in_dim(values(input), first.clip(0, size).astype(np.int32), length, dim)
    fits = (first >= 0) & (first <= size - length)
    message = f"a length of {length} from {{}} is out of range for dimension {dim}, which has size {size}."
    refuse(~fits, IndexError, message, values(start))
    return result(jnp.where(fits, gathered, get_fill_value(input.dtype)), None, views.make_owning_layout(layout))


@op(name="_narrow_scatter")
def narrow_scatter(input: Tensor, dim: int, start: Tensor, src: Tensor) -> Tensor:
    dim, first = wrap_dim(dim, input.ndim), values(start, dtypes.int64)
    size = input.shape[dim]
    positions = (jnp.where(first < 0, first + size, first) + lax.iota(np.int64, src.shape[dim])).clip(-1, size)
    return result(
        scatter.scatter_into(values(input), (*[slice(None)] * dim, positions.astype(np.int32)), values(src), "set")
    )


@op(kind="view", method=True)
def narrow(input: Tensor, dim: int, start: int | Tensor | jax.Array, length: int) -> Tensor:
    """`length` elements along `dim`. `start` may be a traced integer."""
    if isinstance(start, Tensor) and (start.ndim or start.dtype.category is not dtypes.Kind.INT):
        raise RuntimeError(f"start must be one integer, got {start}.")
    if type(start) is not int and is_traced(start):
        first = take_snapshot(as_operand(start))

        def write_back(base: Tensor, new: Tensor, out: OutTarget) -> Tensor:
            return narrow_scatter(base, dim, first, new, out=out)

        return make_write_back_view(input, lambda base: _narrow(base, dim, first, length), write_back)
    return make_view(views.narrow, input, dim, start, length)


@op(kind="view", method=True)
def select(input: Tensor, dim: int, index: int | Tensor | jax.Array) -> Tensor:
    """The slice at `index` along `dim`, without that dimension. `index` may be traced."""
    if type(index) is not int and is_traced(index):
        return squeeze(narrow(input, dim, index, 1), dim)
    return make_view(views.select, input, dim, index)


@op(kind="view", method=True)
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Sliding windows of `size`, `step` apart, in a new last dimension."""
    return make_view(views.unfold, self, dimension, size, step)


@op(kind="view", method=True)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of `dim1` and `dim2`, as the last dimension."""
    return make_view(views.diagonal, input, offset, dim1, dim2)
