"""Copies to another memory format, dtype or device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.views import make_alias
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor import devices, dtypes
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType, requested
from jaxstride._tensor.sharding import get_single_device, is_concrete
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._typing import Args
from jaxstride.layout import formats
from jaxstride.layout.formats import contiguous_format, memory_format as Format, preserve_format


@op
def _copy(input: Tensor, dtype: DType, format: Format | None) -> Tensor:
    return result(values(input, dtype), dtype, formats.make_layout_like(input._layout, format))


@op(method=True)
def clone(input: Tensor, *, memory_format: Format = preserve_format) -> Tensor:
    """A copy in fresh storage. By default it closes gaps and keeps the dimension order."""
    return _copy(input, input.dtype, memory_format)


@op(kind="composite", method=True)
def contiguous(self: Tensor, memory_format: Format = contiguous_format) -> Tensor:
    """This tensor if it already has the format, and a copy in that format otherwise."""
    if formats.has_format(self._layout, memory_format):
        # Auxiliary data from an earlier transformation would be flattened instead of these strides.
        inherited = self._aux_data and self._aux_data.shape not in ((), self._layout.shape)
        return make_alias(self, self._layout) if inherited else self
    if memory_format is preserve_format:
        raise RuntimeError("preserve_format names no layout to copy to. Use clone() instead.")
    return _copy(self, self.dtype, memory_format)


@op(kind="composite", method=True)
def to(
    self: Tensor,
    *targets: Any,
    device: DeviceLike = None,
    dtype: DType | None = None,
    non_blocking: bool = False,  # JAX never blocks on a transfer, and always orders it.
    copy: bool = False,
    memory_format: Format | None = None,
) -> Tensor:
    """Convert to a dtype, a device, a format, or another tensor's dtype and device.

    A device is anything PyTorch accepts, a `jax.Device` or a `jax.sharding.Sharding`.
    """
    flags = [target for target in targets if isinstance(target, bool)]
    copy = copy or any(flags[1:])
    for target in targets[: len(targets) - len(flags)]:
        provided: Args = (None, target) if dtypes.is_dtype(target) else (target, None)
        provided = (target.device, target.dtype) if isinstance(target, Tensor) else provided
        if any(new is not None and old is not None for new, old in zip(provided, (device, dtype), strict=True)):
            raise TypeError(f"got {target} after another device or dtype. Pass each once.")
        device, dtype = device if provided[0] is None else provided[0], dtype if provided[1] is None else provided[1]
    dtype, array = requested(dtype, self.dtype), self._storage.array_or_device
    destination = devices.resolve_device(device, array)
    if isinstance(destination, jax.Device) and destination is get_single_device(
        array.sharding if is_concrete(array) else array
    ):
        destination = None
    keeps_format = memory_format in (None, preserve_format, self.suggest_memory_format())
    converts = copy or dtype is not self.dtype or not keeps_format
    if converts or (destination is not None and self._layout != self._storage.array_layout):
        self = _copy(self, dtype, memory_format)
    if destination is None:
        return self
    layout = formats.make_layout_like(self._layout, memory_format)
    moved = jax.device_put(self._storage.export_array(), destination, may_alias=False)
    return make_tensor(Storage(moved, layout, dtype))


def _make_cast_method(name: str, dtype: DType) -> Callable[..., Tensor]:
    def cast_tensor(self: Tensor, memory_format: Format = preserve_format) -> Tensor:
        return to(self, dtype=dtype, memory_format=memory_format)

    return op(cast_tensor, kind="composite", name=name, doc=f"`to({dtype})`.", method=True)


# By the word in PyTorch's legacy type names, which also gives each method its name.
_CASTS = {
    "Float": dtypes.float32, "Double": dtypes.float64, "Half": dtypes.float16,
    "BFloat16": dtypes.bfloat16, "Int": dtypes.int32, "Long": dtypes.int64,
    "Short": dtypes.int16, "Char": dtypes.int8, "Byte": dtypes.uint8, "Bool": dtypes.bool_,
    "ComplexFloat": dtypes.complex64, "ComplexDouble": dtypes.complex128,
}  # fmt: skip
for _word, _dtype in _CASTS.items():
    _make_cast_method(_word.lower().replace("complex", "c"), _dtype)


@op(kind="composite", name="type", method=True)
def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """`to(dtype)`. Without a dtype, PyTorch's name of the type, such as "torch.FloatTensor"."""
    if dtype is None:
        word = next((w for w, known in _CASTS.items() if known is self.dtype), self.dtype.name)
        return f"torch.{'cuda.' * self.is_cuda}{word}Tensor"
    if not isinstance(dtype, str):
        return to(self, dtype=dtype, non_blocking=non_blocking)
    word = dtype.rpartition(".")[2].removesuffix("Tensor")
    if word not in _CASTS:
        raise ValueError(f"{dtype!r} is not a type name. Pass a dtype such as js.float32.")
    return to(self, "cuda" if ".cuda." in dtype else "cpu", _CASTS[word], non_blocking)


@op(kind="composite", method=True)
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """Convert to `other`'s dtype and device."""
    return to(self, other)


@op(kind="composite", method=True)
def cpu(self: Tensor, memory_format: Format = preserve_format) -> Tensor:
    """`to("cpu")`."""
    return to(self, "cpu", memory_format=memory_format)


@op(kind="composite", method=True)
def cuda(
    self: Tensor, device: DeviceLike = None, non_blocking: bool = False, memory_format: Format = preserve_format
) -> Tensor:
    """`to("cuda")`, or to the given GPU."""
    return to(self, "cuda" if device is None else device, non_blocking, memory_format=memory_format)


@op(kind="composite", method=True)
def block_until_ready(self: Tensor) -> Tensor:
    """Wait for the kernels that compute this tensor's storage, and return the tensor."""
    array = None if self._storage.is_numpy else self._storage.data
    if array is not None:
        array.block_until_ready()
    return self
