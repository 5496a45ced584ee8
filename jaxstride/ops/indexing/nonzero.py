"""The elements or indices that a mask selects. Under a trace, `size=` gives their number."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import get_concrete_values
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_dtype
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.dtypes import get_fill_value
from jaxstride._tensor.host import copy_host_data
from jaxstride._tensor.sharding import is_on_host
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import reductions
from jaxstride.layout.core import Layout, Shape, broadcast_shapes, computable_shape


def _compute_true_indices(mask: Array, size: int) -> Array:
    """The flat positions of the first `size` true elements, then `mask.size`."""
    flat, (size,) = mask.ravel(), computable_shape([size])
    slots = jnp.where(flat, reductions.count_preceding_true(flat), size)
    return jnp.full(size, flat.size, np.int32).at[slots].set(lax.iota(np.int32, flat.size), mode="drop")


def take_or_fill(x: Array, positions: Array, axis: int = 0) -> Array:
    """Gather at flat indices. Those past the end give the fill value."""
    if not x.shape[axis]:
        shape = (*x.shape[:axis], positions.size, *x.shape[axis + 1 :])
        return jnp.full(shape, get_fill_value(dtypes.resolve_dtype(x.dtype)))
    return jnp.take(x, positions, axis, mode="fill")


@op
def _find_indices(mask: Tensor, shape: Shape, size: int) -> Tensor:
    return result(_compute_true_indices(jnp.broadcast_to(values(mask) != 0, shape), size))


def find_nonzero_indices(mask: Tensor, shape: Shape, size: int | None) -> Tensor:
    """The flat positions at which `mask`, broadcast to `shape`, is not zero."""
    if size is None:
        known = np.broadcast_to(get_concrete_values(mask), computable_shape(shape))
        if is_on_host(mask._storage.data):  # Counting needs a pass over the mask on the host anyway.
            return make_tensor(
                Storage(copy_host_data(np.flatnonzero(known), dtypes.int32, mask._storage.committed_sharding))
            )
        size = int(np.count_nonzero(known))
    return _find_indices(mask, shape, size)


@op
def _nonzero(input: Tensor, positions: Tensor) -> Tensor:
    flat, size, long = values(positions), len(positions), dtypes.int64
    dims = Layout.contiguous(tuple(max(n, 1) for n in input.shape)).dims
    columns = [lax.rem(lax.div(flat, np.int32(stride)), np.int32(length)) for length, stride in dims]
    rows = jnp.stack(columns, 1) if columns else jnp.zeros((size, 0), np.int32)
    rows = jnp.where(flat[:, None] < input.numel(), rows, get_fill_value(long))
    return result(rows, long, Layout(rows.shape, (1, size)))


@op(kind="composite", method=True)
def nonzero(
    input: Tensor, *, out: Out = None, as_tuple: bool = False, size: int | None = None
) -> Tensor | tuple[Tensor, ...]:
    """The coordinates of the non-zero elements, as one row for each, or as one tensor for each dimension.

    `size` fixes the number of rows. Padding rows hold an index that is out of range.
    """
    positions = find_nonzero_indices(input, input._layout.shape, size)
    if as_tuple and out is not None:
        raise TypeError("as_tuple=True gives several tensors. Drop out=.")
    if as_tuple:
        return _nonzero(input if input.ndim else input[None], positions).unbind(1)
    return _nonzero(input, positions, out=out)


def find_coordinates(mask: Tensor) -> Sequence[Tensor]:
    """`nonzero(mask, as_tuple=True)`, for use as an index. A small mask needs no kernel."""
    if not mask._storage.is_numpy:
        return tuple(nonzero(mask, as_tuple=True))
    return [make_tensor(Storage(copy_host_data(x, dtypes.int32))) for x in get_concrete_values(mask).nonzero()]


@op
def _masked_select(input: Tensor, shape: Shape, positions: Tensor) -> Tensor:
    return result(
        numerics.read_with_opmath_gradient(
            lambda x, i: take_or_fill(jnp.broadcast_to(x, shape).ravel(), i), values(input), values(positions)
        )
    )


@op(kind="composite", method=True)
def masked_select(input: Tensor, mask: Tensor, *, out: Out = None, size: int | None = None) -> Tensor:
    """The elements where the mask is true. `size` fixes their number, and pads with NaN."""
    check_dtype(mask.dtype, "b", RuntimeError)
    shape = broadcast_shapes(input.shape, mask.shape)
    return _masked_select(input, shape, find_nonzero_indices(mask, shape, size), out=out)
