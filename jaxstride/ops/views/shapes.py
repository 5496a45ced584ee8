"""Views of all of a tensor in another shape. They take constant time and run no kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax import lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.views import apply_view_rule, make_alias, make_view, to_index, unpack_sizes, unpack_tensors
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_ndim
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.errors import warn_user
from jaxstride._tensor.tensor import Size, Tensor
from jaxstride._typing import Args
from jaxstride.layout import core, views
from jaxstride.layout.core import Shape, splice_tuple, to_tuple, wrap_dim
from jaxstride.ops.views.dtype_views import view_as_dtype


@op(kind="view", method=True)
def view(self: Tensor, *shape: Any, size: Dims | None = None, dtype: DType | None = None) -> Tensor:
    """The same elements in another shape, or their bytes as another dtype. Never a copy."""
    if dtype is None and len(shape) == 1 and type(shape[0]) not in (int, tuple) and dtypes.is_dtype(shape[0]):
        dtype, shape = shape[0], shape[1:]
    if dtype is not None:
        if shape or size is not None:
            raise TypeError("got both a shape and a dtype. Call view() once for each.")
        return view_as_dtype(self, dtype)
    return make_view(views.view, self, *unpack_sizes(shape, size))


@op
def _reshape(input: Tensor, shape: Shape) -> Tensor:
    return result(lax.reshape(values(input), views.infer_shape(shape, input.numel())))


@op(kind="view", method=True)
def reshape(input: Tensor, *sizes: Dims, shape: Dims | None = None, order: str = "C") -> Tensor:
    """The same elements in another shape: a view if the strides allow, and else a copy."""
    if order != "C":  # jnp.reshape and np.reshape pass this to the method.
        raise NotImplementedError(f'order="{order}" is not supported. Permute first.')
    sizes = unpack_sizes(sizes, shape)
    layout = apply_view_rule(views.reshape, input._layout, sizes)
    return _reshape(input, sizes) if layout is None else make_alias(input, layout)


@op(kind="view", method=True)
def view_as(self: Tensor, other: Tensor) -> Tensor:
    """`view(other.shape)`."""
    return make_view(views.view, self, *other.shape)


@op(kind="view", method=True)
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    """`reshape(other.shape)`."""
    return reshape(self, other.shape)


@op(kind="view", method=True)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, copying if they do not merge."""
    shape = input._layout.shape
    first, last = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if first > last:
        raise RuntimeError(f"start_dim {start_dim} comes after end_dim {end_dim}. Swap them.")
    if first == last and shape:
        return input
    return reshape(input, (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]))


@op(kind="view", method=True)
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into `sizes`, of which one may be -1."""
    shape, dim = input._layout.shape, wrap_dim(dim, input.ndim)
    if not shape or not len(sizes):
        raise RuntimeError(f"cannot split shape {shape} into {sizes}. Neither may be empty.")
    parts = views.infer_shape(tuple(map(to_index, sizes)), shape[dim])
    return view(input, splice_tuple(shape, dim, *parts))


@op(kind="view", method=True)
def ravel(input: Tensor) -> Tensor:
    """The elements in row-major order as a contiguous 1-D tensor."""
    return view(input, -1) if input._layout.is_contiguous else _reshape(input, (-1,))


@op(kind="view", method=True)
def permute(input: Tensor, *order: Dims, dims: Dims | None = None) -> Tensor:
    """Reorder the dimensions."""
    return make_view(views.permute, input, *unpack_sizes(order, dims))


@op(kind="view", method="transpose swapdims")
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
    return make_view(views.transpose, input, dim0, dim1)


@op(kind="view", method=True)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose`, under NumPy's name."""
    return make_view(views.transpose, input, axis0, axis1)


swapdims = transpose


@op(kind="view", method=True)
def t(input: Tensor) -> Tensor:
    """Transpose a matrix. Tensors with fewer dimensions stay as they are."""
    check_ndim(input, 0, 2)
    return transpose(input, 0, -1)


@op(kind="view", is_property=True)
def T(self: Tensor) -> Tensor:
    """The dimensions in reverse order."""
    if self.ndim not in (1, 2):
        warn_user(f"T: reversing {self.ndim} dimensions is deprecated. Use .mT or permute().")
    return permute(self, tuple(reversed(range(self.ndim))))


@op(kind="view", is_property=True)
def mT(self: Tensor) -> Tensor:
    """The last two dimensions swapped."""
    if self.ndim == 1:
        raise RuntimeError(f"shape {self._layout.shape} has only one dimension. Use unsqueeze(-1).")
    return transpose(self, -2, -1) if self.ndim else T(self)


@op(kind="view", method="movedim moveaxis")
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """Move dimensions to new positions. The others keep their order."""
    sources, targets = to_tuple(source), to_tuple(destination)
    if len(sources) != len(targets):
        raise RuntimeError(f"give one destination for each of {source}, got {destination}.")
    return make_view(views.movedim, input, *sources, *targets)


moveaxis = movedim


@op(kind="view", method=True)
def squeeze(input: Tensor, *dims: Dims, dim: Dims | None = None) -> Tensor:
    """Drop the dimensions of size 1, or only those among the given ones."""
    selected = unpack_sizes(dims, dim) if dims or dim is not None else range(input.ndim)
    return make_view(views.squeeze, input, *selected)


@op(kind="view", method=True)
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
    return make_view(views.unsqueeze, input, dim)


@op(kind="view", method=True)
def expand(self: Tensor, *sizes: Dims, size: Dims | None = None) -> Tensor:
    """Repeat dimensions of size 1, and add leading ones, with stride 0. -1 keeps a size."""
    return make_view(views.expand, self, *unpack_sizes(sizes, size))


@op(kind="view", method=True)
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """`expand(other.shape)`."""
    return make_view(views.expand, self, *other.shape)


@op(kind="view", method=True)
def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`expand`, under NumPy's name."""
    return make_view(views.expand, input, *to_tuple(size))


@op(kind="view")
def broadcast_shapes(*shapes: Dims) -> Size:
    """The shape that these shapes broadcast to."""
    return Size(core.broadcast_shapes(*map(to_tuple, shapes)))


@op(kind="view")
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Expand the tensors to their common shape."""
    inputs = unpack_tensors(tensors)
    shape = core.broadcast_shapes(*(tensor.shape for tensor in inputs))
    return tuple(expand(tensor, shape) for tensor in inputs)


def _expand_to_rank(ndim: int, tensors: Args) -> Any:
    lifted = []
    for tensor in unpack_tensors(tensors):
        while tensor.ndim < ndim:
            tensor = unsqueeze(tensor, -1 if tensor.ndim == 2 else 0)
        lifted.append(tensor)
    single = len(tensors) == 1 and not isinstance(tensors[0], list | tuple)
    return lifted[0] if single else tuple(lifted)


@op(kind="view")
def atleast_1d(*tensors: Any) -> Any:
    """Give each tensor at least one dimension."""
    return _expand_to_rank(1, tensors)


@op(kind="view")
def atleast_2d(*tensors: Any) -> Any:
    """Give each tensor at least two dimensions. A vector becomes a row."""
    return _expand_to_rank(2, tensors)


@op(kind="view")
def atleast_3d(*tensors: Any) -> Any:
    """Give each tensor at least three dimensions. A matrix gains a last one."""
    return _expand_to_rank(3, tensors)
