"""New tensors from data."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._interop.dlpack import from_dlpack
from jaxstride._tensor import devices, dtypes
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.host import as_operand, from_host, get_host_layout
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout import formats
from jaxstride.ops.creation.lists import from_sequence
from jaxstride.ops.movement.copies import to


def _convert_data(data: Any, dtype: DType | None, device: DeviceLike, copy: bool) -> Tensor:
    if isinstance(data, Tensor | jax.Array):
        return to(as_operand(data), device=device, dtype=dtype, copy=copy)
    if hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
        shared = from_dlpack(data.detach() if getattr(data, "requires_grad", False) else data)
        owned = to(shared, device=device, dtype=dtype, copy=True)
        owned.block_until_ready()  # Finish the copy before the caller can write to `data`.
        return owned
    dtype, device = dtype and dtypes.resolve_dtype(dtype), devices.resolve_device(device)
    if not hasattr(data, "__array__"):
        return from_sequence(data, dtype, device)
    host = np.asarray(data)
    own, layout = dtypes.resolve_dtype(host.dtype), get_host_layout(host)
    layout = formats.make_layout_like(layout) if copy or dtype not in (None, own) else layout
    return from_host(host, layout, dtype or own, device)


@op(kind="composite", creates=True)
def tensor(data: object, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Copy a number, nested lists, an array or a tensor."""
    return _convert_data(data, dtype, device, copy=True)


@op(kind="composite")
def as_tensor(data: object, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Like `tensor`, but a Tensor or `jax.Array` is used as it is, and NumPy strides are kept."""
    return _convert_data(data, dtype, device, copy=False)


@op(kind="composite", creates=True)
def asarray(obj: object, *, dtype: DType | None = None, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """`as_tensor`, where `copy=True` forces a copy and `copy=False` refuses one."""
    converted = _convert_data(obj, dtype, device, bool(copy))
    if copy is False and converted is not obj and converted._storage.data is not obj:
        raise ValueError(f"this {type(obj).__name__} needs a copy. Use copy=None, or from_dlpack.")
    return converted


@op(kind="composite", method=True, creates=True)
def new_tensor(self: Tensor, data: object, *, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """`tensor`, with this tensor's dtype and device by default."""
    device = self.device if device is None else device
    return tensor(data, dtype=dtype or self.dtype, device=device)
