"""Copies that move, repeat or mask elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import get_concrete_values
from jaxstride._dispatch.views import to_index, unpack_sizes, unpack_tensors
from jaxstride._kernel.arrays import result, result_like, values
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_range, check_same_dtype
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import get_fill_value
from jaxstride._tensor.errors import warn_user
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.variants import Formula
from jaxstride.layout.core import computable_shape, splice_tuple, to_tuple, wrap_dim, wrap_dims
from jaxstride.ops.movement.concatenation import cat


@op(method=True)
def flip(input: Tensor, *axes: Dims, dims: Dims | None = None) -> Tensor:
    """Reverse along the given dimensions. It copies, as strides cannot be negative."""
    flipped = wrap_dims(unpack_sizes(axes, dims), input.ndim)
    return result_like(lax.rev(values(input), flipped if input.ndim else ()), input)


@op(method=True)
def fliplr(input: Tensor) -> Tensor:
    """Reverse the order of the columns."""
    check_ndim(input, 2)
    return flip(input, 1)


@op(method=True)
def flipud(input: Tensor) -> Tensor:
    """Reverse the order of the rows."""
    check_ndim(input, 1)
    return flip(input, 0)


@op(method=True)
def roll(input: Tensor, shifts: Dims, dims: Dims | None = None) -> Tensor:
    """Shift along `dims` and wrap around. Without `dims`, shift in row-major order."""
    steps, axes = to_tuple(shifts), to_tuple(() if dims is None else dims)
    if not steps or len(steps) != max(len(axes), 1):
        raise RuntimeError(f"got shifts={shifts} and dims={dims}. Give one shift for each dimension.")
    if not axes:
        return roll(input.ravel(), steps, 0).view(input.shape)
    if not input.numel():
        return input.clone()
    for step, axis in zip(steps, axes, strict=True):
        split_index = -step % input.size(axis)
        input = cat(input.split([split_index, input.size(axis) - split_index], axis)[::-1], axis)
    return input


@op(method=True)
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn `k` quarter turns, from the first of `dims` toward the second."""
    check_ndim(input, 2)
    if len(dims) != 2 or not all(-input.ndim <= dim < input.ndim for dim in dims):
        raise RuntimeError(f"dims={dims} must be two dimensions of shape {tuple(input.shape)}.")
    first, second = wrap_dims(dims, input.ndim)
    if k % 2:
        return flip(input, second if k % 4 == 1 else first).transpose(first, second)
    return flip(input, first, second) if k % 4 else result(values(input))


@op(method=True)
def repeat(self: Tensor, *counts: Dims, repeats: Dims | None = None) -> Tensor:
    """Tile the tensor, with one count for each dimension and any further leading ones."""
    times = unpack_sizes(counts, repeats)
    if len(times) < self.ndim:
        raise RuntimeError(f"shape {tuple(self.shape)} needs one count for each dimension, got {times}.")
    shape = (1,) * (len(times) - self.ndim) + self._layout.shape
    computable_shape(times)
    computable_shape(map(int.__mul__, shape, times))
    return result(numerics.read_with_opmath_gradient(lambda x: jnp.tile(x, times), values(self)))


@op(method=True)
def tile(input: Tensor, *counts: Dims, dims: Dims | None = None) -> Tensor:
    """`repeat`, where missing leading counts are 1."""
    times = unpack_sizes(counts, dims)
    return repeat(input, (1,) * (input.ndim - len(times)) + times)


@op
def _repeat_each(input: Tensor, count: int, dim: int) -> Tensor:
    shape = computable_shape(splice_tuple(input._layout.shape, dim, input.shape[dim], count))
    copies = numerics.read_with_opmath_gradient(
        lambda x: jnp.broadcast_to(jnp.expand_dims(x, dim + 1), shape), values(input)
    )
    return result(lax.collapse(copies, dim, dim + 2))


@op
def _repeat_by_counts(input: Tensor, repeats: Tensor, dim: int, total: int) -> Tensor:
    check_dtype(repeats.dtype, "i")
    check_ndim(repeats, 0, 1, "repeats")
    if repeats.numel() not in (1, input.shape[dim]):
        raise RuntimeError(f"got {repeats.numel()} counts. Pass one, or one for each of {input.shape[dim]} slices.")
    counts = jnp.broadcast_to(values(repeats), input.shape[dim])
    check_range(counts, 0, math.inf, RuntimeError, "count {} must not be negative.")
    message = "the counts add up to {}. Pass that as output_size."
    check_range(counts.sum(), total, total, RuntimeError, message)
    computable_shape(splice_tuple(input._layout.shape, dim, total))
    x = numerics.read_with_opmath_gradient(
        lambda x, n: jnp.repeat(x, n, dim, total_repeat_length=total), values(input), counts
    )
    return result(jnp.where((counts.sum() == total) & (counts >= 0).all(), x, get_fill_value(input.dtype)))


@op(kind="composite", method=True)
def repeat_interleave(
    input: Tensor, repeats: int | Tensor | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice along `dim`. A tensor of counts needs `output_size` under a trace."""
    if repeats is None:  # The overload that repeats each index.
        input, repeats = as_operand(np.arange(len(input)).astype(input.dtype)), input
    input, dim = (input.flatten(), 0) if dim is None else (input, dim)
    size, dim = input.size(dim), wrap_dim(dim, input.ndim)
    if isinstance(repeats, int | np.integer):
        if output_size not in (None, size * repeats):
            raise RuntimeError(f"output_size={output_size} differs from the result's {size * repeats}. Drop it.")
        return _repeat_each(input, to_index(repeats), dim)
    repeats = as_operand(repeats)
    if output_size is None:
        copies = size if repeats.numel() == 1 else 1
        output_size = max(int(get_concrete_values(repeats, "output_size").sum()) * copies, 0)
    return _repeat_by_counts(input, repeats, dim, output_size)


def _make_triangle_op(name: str, keep: Formula, doc: str) -> Callable[..., Tensor]:
    def run_op(input: Tensor, diagonal: int = 0) -> Tensor:
        check_ndim(input, 2)
        rows, columns = input.shape[-2:]
        return result(keep(values(input), max(-rows, min(diagonal, columns))))

    return op(run_op, name=name, doc=doc, method=True)


tril = _make_triangle_op("tril", jnp.tril, "Zero the elements above the given diagonal of each matrix.")
triu = _make_triangle_op("triu", jnp.triu, "Zero the elements below the given diagonal of each matrix.")


@op(method=True)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Matrices in `dim1` and `dim2` whose diagonals are the last dimension of `input`."""
    size, axes = input.size(-1) + abs(offset), wrap_dims((dim1, dim2), input.ndim + 1)
    computable_shape((*input.shape[:-1], size, size))
    x = values(input)
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(max(offset, 0), max(-offset, 0))])
    matrices = jnp.where(jnp.eye(size, k=offset, dtype=bool), padded[..., None, :], x.dtype.type(0))
    return result(jnp.moveaxis(matrices, (-2, -1), axes))


@op(method=True)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix with this vector on a diagonal, or a copy of this matrix's diagonal."""
    check_ndim(input, 1, 2)
    return diag_embed(input, diagonal) if input.ndim == 1 else result(values(input.diagonal(diagonal)))


@op(kind="composite")
def meshgrid(*tensors: Tensor, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Views that expand vectors to the grid that they span. "xy" swaps its first dimensions."""
    check_choice("indexing", indexing, (None, "ij", "xy"), RuntimeError)
    vectors = unpack_tensors(tensors)
    if not vectors:
        raise RuntimeError("got no tensors. Pass at least one.")
    check_same_dtype(*vectors)
    if indexing is None:
        warn_user('meshgrid: indexing= will be required. Pass indexing="ij" for this result.')
    axes = list(range(len(vectors)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    shape, grids = [vectors[axis].numel() for axis in axes], []
    for vector, axis in zip(vectors, axes, strict=True):
        check_ndim(vector, 0, 1, "each tensor")
        grids.append(vector.view(splice_tuple((1,) * len(shape), axis, shape[axis])).expand(shape))
    return tuple(grids)
