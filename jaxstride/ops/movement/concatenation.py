"""Concatenation. The result is channels_last only if every input is."""

from __future__ import annotations

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import to_host_array
from jaxstride._dispatch.registry import OutRule
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Out, Tensors
from jaxstride._tensor.dtypes import DType, can_cast
from jaxstride._tensor.host import as_operand, from_host
from jaxstride._tensor.sharding import find_committed_sharding, is_on_host
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import is_eager
from jaxstride._xla import numerics
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formulation, Target
from jaxstride.layout import formats, views
from jaxstride.layout.core import Layout, Shape, invert_permutation, splice_tuple, wrap_dim
from jaxstride.ops.views.shapes import atleast_1d, atleast_2d, atleast_3d, reshape, unsqueeze

# XLA's compile time grows faster than the number of inputs, so more are joined as a tree.
_MAX_INPUTS = 64

ConcatenationPlan = tuple[list[Tensor], int, Layout, DType]  # The parts, their axis, and the result.


def _plan_cat(tensors: Tensors, dim: int) -> ConcatenationPlan:
    if not tensors:
        raise ValueError("got no tensors. Pass at least one.")
    for i, tensor in enumerate(tensors):
        if not tensor.ndim:
            raise RuntimeError(f"tensor {i} is 0-dim and has no dimension to concatenate along. Use stack().")
    dtype = functools.reduce(dtypes.promote_types, (tensor.dtype for tensor in tensors))
    joined = [tensor for tensor in tensors if tensor._layout.shape != (0,)]  # PyTorch skips these.
    if not joined:
        return [tensors[0]], 0, Layout.contiguous((0,)), dtype
    first, dim = joined[0]._layout.shape, wrap_dim(dim, joined[0].ndim)
    for tensor in joined:
        shape = tensor._layout.shape
        if len(shape) != len(first) or splice_tuple(shape, dim) != splice_tuple(first, dim):
            raise RuntimeError(
                f"shapes {first} and {shape} cannot be joined along dimension {dim}. All their other sizes must match."
            )
    shape = splice_tuple(first, dim, sum(tensor._layout.shape[dim] for tensor in joined))
    format = formats.find_common_format([tensor._layout for tensor in tensors])
    return joined, dim, formats.make_layout(shape, format), dtype


_OUT = OutRule(can_cast, TypeError)  # PyTorch raises that type only here.


@Formulation
def _concatenate_arrays(*parts: Array, dim: int, orders: list[Shape]) -> Array:
    """`orders` has the dimension order of each input in memory."""
    return lax.concatenate(parts, dim)


def _can_concatenate_bits(target: Target, first: Array, *_: Array, **__: object) -> bool:
    return target.is_standalone and numerics.is_half(first) and first.size >= MIN_VARIANT_NUMEL


@_concatenate_arrays.on("cpu", when=_can_concatenate_bits, gradient="default")
def _concatenate_bits(*parts: Array, dim: int, orders: list[Shape]) -> Array:
    """Concatenate the bit patterns, because XLA would upcast and round each half element."""
    return lax.concatenate([part.view(np.uint16) for part in parts], dim).view(parts[0].dtype)


def _has_one_transposed_part(target: Target, *parts: Array, dim: int, orders: list[Shape]) -> bool:
    """XLA fuses only one transpose into a kernel."""
    inner = ([d for d in order if x.shape[d] > 1] for x, order in zip(parts, orders, strict=True) if x.size >= 2**16)
    return len(parts) <= 8 and sum(dims[-1] != max(dims) for dims in inner) == 1


@_concatenate_arrays.on("cuda", when=_has_one_transposed_part)
def _concatenate_by_padding(*parts: Array, dim: int, orders: list[Shape]) -> Array:
    """XLA would store the transposed part. Padded to the result's size first, it fuses with the rest."""
    start, size, joined = 0, sum(part.shape[dim] for part in parts), parts[0]
    for part, order in zip(parts, orders, strict=True):
        widths = [(start, size - start - part.shape[dim], 0) if d == dim else (0, 0, 0) for d in order]
        padded = lax.pad(part.transpose(order), part.dtype.type(0), widths).transpose(invert_permutation(order))
        is_earlier = lax.broadcasted_iota(np.int32, padded.shape, dim) < start
        joined, start = jnp.where(is_earlier, joined, padded) if start else padded, start + part.shape[dim]
    return joined


@op(out=_OUT)
def _concatenate_as(tensors: Tensors, dim: int, dtype: DType, strides: tuple[int, ...] | None) -> Tensor:
    orders = [formats.get_dim_order(tensor._layout) for tensor in tensors]
    array = _concatenate_arrays(*(values(tensor, dtype) for tensor in tensors), dim=dim, orders=orders)
    return result(array, dtype, Layout(array.shape, strides) if strides else None)


def _concatenate_many(parts: list[Tensor], dim: int, layout: Layout, dtype: DType, out: Out) -> Tensor:
    ragged = len({part._layout.shape for part in parts}) > 2
    arrays = [part._storage.data for part in parts]
    if ragged and is_eager() and all(map(is_on_host, arrays)):
        # Every group of ragged inputs would need a kernel of its own.
        host = np.concatenate([to_host_array(part).astype(dtype.dtype) for part in parts], dim)
        parts = [from_host(host, Layout.contiguous(host.shape), dtype, find_committed_sharding(arrays))]
    while len(parts) > _MAX_INPUTS:
        groups = (parts[i : i + _MAX_INPUTS] for i in range(0, len(parts), _MAX_INPUTS))
        parts = [_concatenate_as(group, dim, dtype, None) for group in groups]
    return _concatenate_as(parts, dim, dtype, layout.strides, out=out)


def _make_concatenation(
    plan: Callable[[Tensors, int], ConcatenationPlan], rule: OutRule = _OUT
) -> Callable[[Tensors, int, Out], Tensor]:
    def concatenate_few(tensors: Tensors, dim: int) -> Tensor:
        parts, dim, layout, dtype = plan(tensors, dim)
        return _concatenate_as(parts, dim, dtype, layout.strides)

    kernel = op(concatenate_few, name="_join", out=rule)

    def concatenate_any(tensors: Tensors, dim: int, out: Out) -> Tensor:
        if not isinstance(tensors, list | tuple) or len(tensors) <= _MAX_INPUTS:
            return kernel(tensors, dim) if out is None else kernel(tensors, dim, out=out)
        parts, dim, layout, dtype = plan([as_operand(tensor) for tensor in tensors], dim)
        return _concatenate_many(
            parts, dim, Layout.contiguous(layout.shape) if out is not None and rule.row_major else layout, dtype, out
        )

    return concatenate_any


def _check_not_empty(tensors: Tensors) -> Tensors:
    if not tensors:
        raise RuntimeError("got no tensors. Pass at least one.")
    return tensors


def _plan_stack(tensors: Tensors, dim: int) -> ConcatenationPlan:
    shapes = list(dict.fromkeys(tensor._layout.shape for tensor in _check_not_empty(tensors)))
    if len(shapes) > 1:
        raise RuntimeError(f"needs equal shapes, got {shapes[0]} and {shapes[1]}. Use cat().")
    parts, dim, layout, dtype = _plan_cat([unsqueeze(tensor, dim) for tensor in tensors], dim)
    if dim < len(shapes[0]) and layout.numel:  # PyTorch joins along `dim`, then splits it.
        layout = views.view(_plan_cat(tensors, dim)[2], *layout.shape)
    return parts, dim, layout, dtype


def _plan_hstack(tensors: Tensors, dim: int) -> ConcatenationPlan:
    lifted = atleast_1d(_check_not_empty(tensors))
    return _plan_cat(lifted, min(dim, lifted[0].ndim - 1))


def _plan_column_stack(tensors: Tensors, dim: int) -> ConcatenationPlan:
    return _plan_cat([t if t.ndim > 1 else reshape(t, t.numel(), 1) for t in _check_not_empty(tensors)], dim)


_cat = _make_concatenation(_plan_cat)
_stack = _make_concatenation(_plan_stack, OutRule(can_cast, TypeError, row_major=lambda *_: True))
_hstack = _make_concatenation(_plan_hstack)
_vstack = _make_concatenation(lambda tensors, dim: _plan_cat(atleast_2d(_check_not_empty(tensors)), dim))
_dstack = _make_concatenation(lambda tensors, dim: _plan_cat(atleast_3d(_check_not_empty(tensors)), dim))
_column_stack = _make_concatenation(_plan_column_stack)


@op(kind="composite")
def cat(tensors: Tensors, dim: int = 0, *, out: Out = None) -> Tensor:
    """Join tensors along an existing dimension."""
    return _cat(tensors, dim, out)


@op(kind="composite")
def stack(tensors: Tensors, dim: int = 0, *, out: Out = None) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    return _stack(tensors, dim, out)


@op(kind="composite")
def hstack(tensors: Tensors, *, out: Out = None) -> Tensor:
    """Join along the columns, or end to end for vectors."""
    return _hstack(tensors, 1, out)


@op(kind="composite")
def vstack(tensors: Tensors, *, out: Out = None) -> Tensor:
    """Join along the rows. A vector counts as one row."""
    return _vstack(tensors, 0, out)


@op(kind="composite")
def dstack(tensors: Tensors, *, out: Out = None) -> Tensor:
    """Join along the third dimension."""
    return _dstack(tensors, 2, out)


@op(kind="composite")
def column_stack(tensors: Tensors, *, out: Out = None) -> Tensor:
    """Join along the columns. A vector counts as one column."""
    return _column_stack(tensors, 1, out)


concat = concatenate = cat
row_stack = vstack
