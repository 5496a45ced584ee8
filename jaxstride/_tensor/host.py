"""Converts JAX arrays and host data to Tensors."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from jaxstride._tensor import dtypes, numpy_data
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.forking import check_not_forked
from jaxstride._tensor.sharding import get_single_device
from jaxstride._tensor.storage import Storage, StorageState
from jaxstride._tensor.tensor import Tensor, make_tensor, raise_invalid_operand
from jaxstride._typing import DeviceOrSharding
from jaxstride.layout import formats, views
from jaxstride.layout.core import Layout, computable_shape

ARRAY_TYPES = (jax.Array, np.ndarray)
ALIGNMENT = 64  # XLA's buffer alignment on CPU, in bytes.


def _copy_misaligned(data: np.ndarray) -> np.ndarray:
    block = np.empty(data.nbytes + 1, np.uint8)
    copy = block[1:].view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy


def upload_array(data: np.ndarray, dtype: DType, device: DeviceOrSharding | None = None) -> jax.Array:
    """A copy of `data` in XLA's own memory."""
    check_not_forked()
    computable_shape(data.shape)
    with np.errstate(over="ignore", invalid="ignore"), jax.core.eval_context(), jax.enable_x64(True):
        data = np.asarray(data, dtype.dtype)
        # XLA adopts aligned host memory: a later write would show, and donation could not reuse it.
        # Any shard of it may be aligned.
        if data.ctypes.data % ALIGNMENT == 0 or (device is not None and get_single_device(device) is None):
            data = _copy_misaligned(data)
        return jax.device_put(data, device).block_until_ready()


def copy_host_data(data: np.ndarray, dtype: DType, device: DeviceOrSharding | None = None) -> Any:
    """A copy of `data` for a storage. A small one stays in NumPy."""
    if device is not None or not numpy_data.can_hold(data.size):
        return upload_array(data, dtype, device)
    check_not_forked()
    computable_shape(data.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(data, dtype.dtype, order="C")


def get_host_layout(data: np.ndarray) -> Layout:
    """The layout of `data`, in elements. It is dense if a Tensor cannot have those strides."""
    strides = tuple(abs(stride) // data.itemsize for stride in data.strides)
    layout = Layout(data.shape, strides)
    if any(stride < 0 or stride % data.itemsize for stride in data.strides):
        return formats.make_layout_like(layout)
    return layout


def as_operand(value: object, device: DeviceOrSharding | None = None) -> Tensor:
    """An op's argument as a Tensor. Host data goes to `device`."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, jax.Array):
        return make_tensor(Storage(value))
    if isinstance(value, np.ndarray):
        return make_tensor(
            Storage(
                copy_host_data(value, dtypes.resolve_dtype(value.dtype), device),
                formats.make_layout_like(get_host_layout(value)),
            )
        )
    raise_invalid_operand(value)


def make_strided_view(flat: np.ndarray, layout: Layout) -> np.ndarray:
    """The view `layout` of the memory at which `flat` starts."""
    strides = [stride * flat.itemsize for stride in layout.strides]
    raw = flat.view(f"V{flat.itemsize}")  # as_strided cannot carry bfloat16.
    return np.lib.stride_tricks.as_strided(raw, layout.shape, strides).view(flat.dtype)


def get_array_layout(layout: Layout) -> Layout:
    """The layout of the array that holds a copy of the view `layout`. It is flat if the view's elements overlap."""
    return Layout((layout.storage_length,), (1,), layout.offset) if layout.may_overlap else layout


def wrap_copy(array: jax.Array, array_layout: Layout, layout: Layout, state: StorageState | None) -> Tensor:
    has_gaps = array_layout.numel < array_layout.offset + array_layout.storage_length
    state = state or (StorageState.ELEMENTS_ONLY if has_gaps else StorageState.COMPLETE)
    return make_tensor(Storage(array, array_layout, state=state), layout)


def from_host(
    data: np.ndarray,
    layout: Layout,
    dtype: DType,
    device: DeviceOrSharding | None = None,
    state: StorageState | None = None,
) -> Tensor:
    """A copy of `data` with `layout`, which may overlap only if it is `data`'s own."""
    array_layout = get_array_layout(layout)
    data = data if array_layout is layout else make_strided_view(data, array_layout)
    return wrap_copy(copy_host_data(data, dtype, device), array_layout, layout, state)


def have_common_elements(a: Layout, b: Layout) -> bool:
    """Whether two views of one storage share an element."""
    start, end = min(a.offset, b.offset), max(a.offset + a.storage_length, b.offset + b.storage_length)
    if end - start >= a.storage_length + b.storage_length or not (a.numel and b.numel):
        return False
    is_covered = np.zeros(end - start, bool)
    make_strided_view(is_covered[a.offset - start :], views.drop_expansion(a))[...] = True
    return bool(make_strided_view(is_covered[b.offset - start :], views.drop_expansion(b)).any())
