"""Reading elements or slices at an index. One out of range raises, and is never clamped."""

from __future__ import annotations

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_choice, check_ndim, checked_index
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import scatter
from jaxstride._xla.kernels.scatter import IndexTuple
from jaxstride.layout.core import broadcast_shapes, computable_shape, splice_tuple, wrap_dim


def read_at_least_1d(tensor: Tensor) -> Array:
    """A 0-dim tensor is indexed as one element."""
    return jnp.atleast_1d(values(tensor))


def make_coordinates(input: Tensor, dim: int, index: Tensor) -> tuple[Array, ...]:
    """For each element of `index`, the coordinates of the element of `input` that it selects."""
    shape, axis = tuple(input.shape) or (1,), wrap_dim(dim, input.ndim)
    sizes = tuple(index.shape) or (1,)
    others = zip(splice_tuple(sizes, axis), splice_tuple(shape, axis), strict=False)
    if len(sizes) != len(shape) or any(size > limit for size, limit in others):
        raise RuntimeError(
            f"an index of shape {sizes} does not fit shape {shape}. It needs as many dimensions, "
            f"and must be no larger in any but dimension {axis}."
        )
    along = checked_index(index, shape[axis], axis, wraps=False, error=RuntimeError).reshape(sizes)
    return splice_tuple(jnp.indices(sizes, np.int32, sparse=True), axis, along)


def _gather_along_axis(x: Array, positions: Array, axis: int) -> Array:
    read = functools.partial(jnp.take_along_axis, axis=axis, mode="fill", wrap_negative_indices=False)
    return numerics.read_with_opmath_gradient(read, x, positions)


@op(method=True)
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """For each element of `index`, the element of `input` that it picks along `dim`."""
    check_choice("sparse_grad", sparse_grad, (False,), NotImplementedError)
    axis = wrap_dim(dim, input.ndim)
    if not index.numel():
        return result(jnp.zeros(index.shape, bool), input.dtype)
    along = make_coordinates(input, dim, index)[axis]
    x = read_at_least_1d(input)
    x = lax.slice(x, (0,) * x.ndim, splice_tuple(along.shape, axis, x.shape[axis]))
    return result(_gather_along_axis(x, along, axis).reshape(index.shape))


@op(method=True)
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at these row-major positions."""
    positions = checked_index(index, input.numel(), 0, wraps=True)
    return result(scatter.gather_from(values(input).ravel(), (positions,)))


@op(method=True)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with the other dimensions broadcast. Without `dim`, both are flattened."""
    if dim is None:
        return gather(input.flatten(), 0, indices.flatten())
    check_ndim(indices, input.ndim, input.ndim, "indices")
    axis = wrap_dim(dim, input.ndim)
    rest = broadcast_shapes(*(splice_tuple(t._layout.shape, axis, 1) for t in (input, indices)))
    computable_shape(splice_tuple(rest, axis, indices.shape[axis]))
    positions = checked_index(indices, input.shape[axis], axis, wraps=True, error=RuntimeError)
    return result(_gather_along_axis(values(input), positions, axis))


def make_slice_indices(input: Tensor, dim: int, index: Tensor, wraps: bool = False) -> IndexTuple:
    """An index that picks whole slices along `dim`."""
    axis = wrap_dim(dim, input.ndim)
    check_ndim(index, 0, 1, "index", IndexError)
    size = input.shape[axis] if input.ndim else 1
    return (*[slice(None)] * axis, checked_index(index, size, axis, wraps).reshape(-1))


@op(method=True)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` at the given indices."""
    gathered = scatter.gather_from(read_at_least_1d(input), make_slice_indices(input, dim, index))
    if not input.ndim and index.numel() != 1:
        raise RuntimeError(f"a 0-dim tensor takes one index, got {index.numel()}. Unsqueeze it.")
    return result(gathered if input.ndim else gathered[0])
