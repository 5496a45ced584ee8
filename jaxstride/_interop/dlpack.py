"""DLPack with any strides. JAX exchanges only dense arrays, so this rewrites the capsule's header."""

from __future__ import annotations

import ctypes
from typing import Any

import jax
import jax.dlpack
import jax.numpy as jnp
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import to_device_array
from jaxstride._dispatch.views import make_alias
from jaxstride._interop.numpy import from_numpy
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor import devices, dtypes
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.host import ALIGNMENT, as_operand, from_host
from jaxstride._tensor.storage import EXPORTED_ARRAYS, Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride.layout.core import Layout, Shape, computable_shape, validate_shape

_CPU, _CUDA, _PINNED = 1, 2, (3, 11)  # DLDeviceType. Memory that CUDA or ROCm pinned is host memory.
_COPY_REQUIRED_MESSAGE = "putting this tensor in stride order copies. Pass copy=None."
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class _DLTensor(ctypes.Structure):
    """The struct of dlpack.h with which an unversioned DLManagedTensor starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
# A DLManagedTensorVersioned starts with its version, context and deleter, followed by these two fields.
_FLAGS_OFFSET, _TENSOR_OFFSET = 24, 32
_READ_ONLY, _IS_COPIED = 1, 2


def _get_header(capsule: object) -> _DLTensor:
    name = _capsule_name(capsule)
    return _DLTensor.from_address(_capsule_pointer(capsule, name) + _TENSOR_OFFSET * (name != b"dltensor"))


def _get_flags(capsule: object) -> ctypes.c_uint64:
    """The capsule's flags. An unversioned capsule has none, and gets a dummy value."""
    if (name := _capsule_name(capsule)) == b"dltensor":
        return ctypes.c_uint64()
    return ctypes.c_uint64.from_address(_capsule_pointer(capsule, name) + _FLAGS_OFFSET)


class _DenseProducer:
    """Exports another producer's memory to JAX as one dense, aligned array."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, index = self._source.__dlpack_device__()
        return (_CPU, 0) if kind in _PINNED else (kind, index)

    def __dlpack__(self, stream: int | None = None, max_version: tuple[int, int] | None = None) -> object:
        # JAX retries without `max_version` if the producer does not accept that keyword.
        capsule = self._source.__dlpack__(stream=stream, **{"max_version": max_version} if max_version else {})
        self._header = header = _get_header(capsule)
        self._original = bytes(header)
        kind = _TYPE_CODES.get(header.type_code, "unknown")
        self.dtype = dtypes.resolve_dtype(kind if kind == "bool" else f"{kind}{header.bits}")
        shape = validate_shape(header.shape[: header.ndim])
        self.layout = Layout.contiguous(shape)
        if header.strides:
            self.layout = Layout(shape, tuple(header.strides[: header.ndim]))
        address = (header.data or 0) + header.byte_offset
        # Start at the previous aligned address. It is in the same page, and no view reads the extra elements.
        leading_count, misaligned = divmod(address % ALIGNMENT, self.dtype.itemsize)
        if (
            misaligned
            or _get_flags(capsule).value & _READ_ONLY
            or not self.layout.numel
            or min(self.layout.strides, default=0) < 0
        ):
            raise _NeedsCopy
        self.array_layout = self.layout
        if leading_count or not self.layout.is_contiguous:
            self.array_layout = Layout((leading_count + self.layout.storage_length,), (1,), -leading_count)
        # The producer may still use its shape and strides arrays, so the header points to new ones.
        dense = Layout.contiguous(computable_shape(self.array_layout.shape))
        self._dense_metadata = [(ctypes.c_int64 * dense.ndim)(*entries) for entries in dense[:2]]
        header.ndim, (header.shape, header.strides) = dense.ndim, self._dense_metadata
        header.data, header.byte_offset = address - address % ALIGNMENT, 0
        header.device_type, header.device_id = self.__dlpack_device__()
        self._capsule = capsule
        return capsule

    def restore_header(self) -> None:
        """Restore the header, which the producer's deleter reads. The memory must still be alive."""
        ctypes.memmove(ctypes.addressof(self._header), self._original, len(self._original))


class _NeedsCopy(Exception):
    pass


@op(kind="composite")
def from_dlpack(ext_tensor: Any, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """Share the memory of a PyTorch, NumPy or other DLPack tensor, keeping its strides.

    Later writes by its owner show in the result. Data that JAX cannot share is copied: reversed, read-only and
    big-endian arrays, and PyTorch's lazily conjugated or negated views. `copy=True` always copies, and
    `copy=False` raises where a copy is needed, as it is for another `device`.
    """
    imported = _import_tensor(ext_tensor, can_copy=copy is not False)
    is_moved = device is not None and devices.device(device).type != imported.device.type
    is_moved = is_moved or (device is not None and (devices.device(device).index or 0) != (imported.device.index or 0))
    if is_moved and copy is False:
        raise BufferError(f"moving this tensor from {imported.device} to {device} copies. Pass copy=None.")
    if is_moved or copy:
        imported = imported.to(device=device, copy=True)
        imported.block_until_ready()  # Finish the copy before the producer can write to its memory.
    return imported


def _import_tensor(ext_tensor: Any, can_copy: bool) -> Tensor:
    unshareable = BufferError(f"JAX cannot share this {type(ext_tensor).__name__} as it is. Pass copy=None.")
    if isinstance(ext_tensor, Tensor | jax.Array):
        return as_operand(ext_tensor)
    if not hasattr(ext_tensor, "__dlpack__"):
        raise TypeError(f"{type(ext_tensor).__name__} has no __dlpack__. Use js.tensor() to copy.")
    # PyTorch does not export a conjugate view, and drops a negative view's sign.
    if hasattr(ext_tensor, "resolve_conj"):
        if not can_copy and (ext_tensor.is_conj() or ext_tensor.is_neg()):
            raise unshareable
        ext_tensor = ext_tensor.resolve_conj().resolve_neg()
    producer = _DenseProducer(ext_tensor)
    try:
        with jax.core.eval_context(), jax.enable_x64(True):
            array = jax.dlpack.from_dlpack(producer, copy=False)
    except (_NeedsCopy, BufferError) as reason:
        is_empty = isinstance(reason, _NeedsCopy) and not producer.layout.numel
        if not (can_copy or is_empty):
            raise unshareable from None
        if isinstance(ext_tensor, np.ndarray):
            return from_numpy(ext_tensor)
        if is_empty:
            return from_host(np.empty(producer.layout.shape), producer.layout, producer.dtype)
        # NumPy requests a versioned capsule, the only kind that can be read-only.
        kind, index = producer.__dlpack_device__()
        host = from_numpy(np.from_dlpack(ext_tensor, device=None if kind == _CPU else "cpu"))
        return host.to(index) if kind == _CUDA else host
    producer.restore_header()
    EXPORTED_ARRAYS[id(array)] = array
    storage = Storage(array, producer.array_layout, producer.dtype)
    storage.mark_read_only()
    return make_tensor(storage, producer.layout)


@op
def _reshape_for_export(input: Tensor, shape: Shape) -> Tensor:
    return result(jnp.reshape(values(input), shape))


def _prepare_export(tensor: Tensor, copy: bool) -> tuple[Any, int]:
    """An array whose buffer holds the tensor in stride order, and the tensor's offset in it."""
    storage, layout = tensor._storage, tensor._layout
    start = storage.find_buffer_offset(layout)
    if not copy:
        if start is None or storage.array_layout.ndim < layout.ndim:
            raise BufferError(_COPY_REQUIRED_MESSAGE)
        return storage.export_array(), start
    # The capsule's shape and strides are rewritten in place, so they need the tensor's rank.
    spanned = make_alias(tensor, Layout((layout.storage_length,), (1,), layout.offset))
    return to_device_array(_reshape_for_export(spanned, (*[1] * (layout.ndim - 1), layout.storage_length))), 0


@op(kind="composite", method=True)
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Export a copy, because the consumer may write to it. `copy=False` shares the buffer instead."""
    if copy is False and dl_device is not None and tuple(dl_device) != (own := __dlpack_device__(self)):
        raise BufferError(f"moving this tensor from DLPack device {tuple(map(int, own))} copies. Pass copy=None.")
    array, start = _prepare_export(self, copy is not False)
    array.block_until_ready()
    try:
        capsule = array.__dlpack__(
            stream=stream, max_version=max_version, dl_device=None if copy is False else dl_device
        )
    except RuntimeError as error:  # JAX has no backend for that device.
        raise BufferError(f"cannot export to DLPack device {dl_device}: {error}") from None
    _get_flags(capsule).value = 0 if copy is False else _IS_COPIED  # JAX marks its buffers read-only.
    header = _get_header(capsule)
    # The array was imported through DLPack.
    if not Layout(array.shape, tuple(header.strides[: header.ndim])).is_contiguous:
        raise BufferError(_COPY_REQUIRED_MESSAGE)
    EXPORTED_ARRAYS[id(array)] = array
    header.ndim = self.ndim
    for dim, (size, stride) in enumerate(self._layout.dims):
        header.shape[dim], header.strides[dim] = size, stride
    if self.numel():
        header.data += start * self.itemsize
    return capsule


@op(kind="composite", method=True)
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return tuple(self._storage.read().__dlpack_device__())  # type: ignore[attr-defined]
