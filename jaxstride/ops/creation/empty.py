"""Tensors that are allocated only if something reads them."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp

from jaxstride._dispatch.call import op
from jaxstride._dispatch.views import make_alias, to_index
from jaxstride._kernel.arrays import result
from jaxstride._tensor import devices
from jaxstride._tensor.annotations import Dims, Out
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType, float32, requested
from jaxstride._tensor.sharding import get_single_device
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import is_eager
from jaxstride.layout import formats, views
from jaxstride.layout.core import Layout, Shape, computable_shape
from jaxstride.layout.formats import memory_format as Format
from jaxstride.ops.creation.constants import parse_shape, zeros


@op(creates=True)
def _empty(device_source: Tensor | None, shape: Shape, strides: Shape, dtype: DType) -> Tensor:
    """Zeros on the device of `device_source`."""
    return result(jnp.zeros(shape, dtype.dtype), dtype, Layout(shape, strides))


def _make_unallocated(layout: Layout, dtype: DType, device: DeviceLike, device_source: Tensor | None = None) -> Tensor:
    array_layout = Layout((layout.storage_length,), (1,)) if layout.may_overlap else layout
    computable_shape([array_layout.storage_length])
    device_source = (
        device_source
        if device is None and device_source is not None and device_source._storage.committed_sharding
        else None
    )
    sharding = devices.resolve_device(device) if device_source is None else device_source._storage.committed_sharding
    if is_eager() and (sharding is None or get_single_device(sharding) is not None):
        return make_tensor(Storage.make_unallocated(array_layout, dtype, get_single_device(sharding)), layout)
    allocated = _empty(device_source, array_layout.shape, array_layout.strides, dtype, device=device)
    return allocated if array_layout is layout else make_alias(allocated, layout)


@op(kind="composite", creates=True)
def empty(
    *sizes: Dims,
    size: Dims | None = None,
    out: Out = None,
    dtype: DType | None = None,
    device: DeviceLike = None,
    memory_format: Format | None = None,
) -> Tensor:
    """A tensor to pass as `out=`. It reads as zeros, and is allocated only if it is read."""
    shape = parse_shape(sizes, size)
    if out is None:
        dtype = requested(dtype, float32)
        return _make_unallocated(formats.make_layout(shape, memory_format), dtype, device)
    if memory_format is not None:
        raise RuntimeError("out= has its own strides. Drop out= or memory_format=.")
    return zeros(shape, out=out, dtype=dtype, device=device)


@op(kind="composite", creates=True)
def empty_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    memory_format: Format = formats.preserve_format,
) -> Tensor:
    """`empty` with the shape and, by default, the dimension order of `input`."""
    dtype = requested(dtype, input.dtype)
    return _make_unallocated(formats.make_layout_like(input._layout, memory_format), dtype, device, input)


def _parse_strided_layout(size: Sequence[int], stride: Sequence[int]) -> Layout:
    return views.make_strided_layout(tuple(map(to_index, size)), tuple(map(to_index, stride)), 0)


@op(kind="composite", creates=True)
def empty_strided(
    size: Sequence[int], stride: Sequence[int], *, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """`empty` with these strides, over the least storage that holds them."""
    return _make_unallocated(_parse_strided_layout(size, stride), requested(dtype, float32), device)


@op(kind="composite", creates=True)
def empty_permuted(
    size: Sequence[int], physical_layout: Sequence[int], *, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """`empty` whose dimensions lie in memory in the order `physical_layout`, outermost first."""
    shape = parse_shape((), size)
    if sorted(physical_layout) != list(range(len(shape))):
        raise RuntimeError(f"{physical_layout} must list each of 0 to {len(shape) - 1} once.")
    dtype = requested(dtype, float32)
    return _make_unallocated(Layout.dense(shape, physical_layout), dtype, device)


@op(kind="composite", method=True, creates=True)
def new_empty(
    self: Tensor, *sizes: Dims, size: Dims | None = None, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """`empty`, with this tensor's dtype and device by default."""
    dtype = requested(dtype, self.dtype)
    return _make_unallocated(Layout.contiguous(parse_shape(sizes, size)), dtype, device, self)


@op(kind="composite", method=True, creates=True)
def new_empty_strided(
    self: Tensor, size: Sequence[int], stride: Sequence[int], *, dtype: DType | None = None, device: DeviceLike = None
) -> Tensor:
    """`empty_strided`, with this tensor's dtype and device by default."""
    dtype = requested(dtype, self.dtype)
    return _make_unallocated(_parse_strided_layout(size, stride), dtype, device, self)
