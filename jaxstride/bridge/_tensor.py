"""The tensor subclass that bridged code gets, and copies between `torch.Tensor` and jaxstride's Tensor."""

from __future__ import annotations

import operator
from functools import partialmethod
from typing import TYPE_CHECKING, Any, NoReturn

import jax
import jax.dlpack
import numpy as np
import torch
from jax import Array

from jaxstride import _jax_internals
from jaxstride._dispatch.materialization import is_traced, to_device_array, to_host_array
from jaxstride._tensor import dtypes
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.host import from_host, get_array_layout, wrap_copy
from jaxstride._tensor.sharding import get_default_device
from jaxstride._tensor.storage import StorageState
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _internals
from jaxstride.bridge._internals import OpOverload
from jaxstride.layout.core import Layout
from jaxstride.ops.views.dtype_views import replace_values

if TYPE_CHECKING:
    from jaxstride.bridge._constants import ConstantFolder


CPU = torch.device("cpu")
_DEVICE_ALIGNMENT = 256  # In bytes. XLA's GPU kernels assume at most this of a buffer.


def to_torch_dtype(dtype: DType) -> torch.dtype:
    return getattr(torch, dtype.name)


def get_torch_device(tensor: Tensor) -> torch.device:
    """Where JAX holds `tensor`. For a traced one that is its default device."""
    device = tensor.device
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else CPU


def get_reported_device(tensor: torch.Tensor) -> torch.device:
    if isinstance(tensor, BridgeTensor):
        return tensor.reported_device
    with _internals.disable_dispatch_modes():
        return CPU if tensor.is_cpu else tensor.device


def _is_on_shared_gpu(tensor: torch.Tensor) -> bool:
    """Whether `tensor` is on a GPU that JAX can use, so that a copy need not pass through the host."""
    return tensor.is_cuda and jax.default_backend() == "gpu"


def _copy_on_device(tensor: torch.Tensor) -> Array:
    """A copy in JAX's own memory. It is uncommitted if it is on the default device, as one from the host would be."""
    is_aligned = tensor.is_contiguous() and tensor.data_ptr() % _DEVICE_ALIGNMENT == 0
    with jax.core.eval_context(), jax.enable_x64(True):
        shared = jax.dlpack.from_dlpack(tensor if is_aligned else tensor.clone(memory_format=torch.contiguous_format))
        array = jax.device_put(shared, may_alias=False).block_until_ready()
    return _jax_internals.make_uncommitted(array) if array.device == get_default_device() else array


def from_torch(tensor: torch.Tensor) -> Tensor:
    """A copy of the tensor's elements, with its strides. The offset becomes 0, as in a JAX transformation."""
    dtype = dtypes.resolve_dtype(tensor.dtype)
    with _internals.disable_dispatch_modes():
        if tensor.layout is not torch.strided or tensor.is_meta:
            raise TypeError(f"bridge: got a {tensor.layout} tensor on {tensor.device}. Pass a dense one with values.")
        layout = Layout(tuple(tensor.shape), tensor.stride())
        is_part = tensor.untyped_storage().nbytes() > layout.storage_length * dtype.itemsize and layout.numel
        state, tensor = StorageState.UNFLATTENED if is_part else None, tensor.detach().resolve_conj().resolve_neg()
        if layout.numel and _is_on_shared_gpu(tensor):
            array_layout = get_array_layout(layout)
            return wrap_copy(_copy_on_device(tensor.as_strided(*array_layout[:2])), array_layout, layout, state)
        tensor = (
            tensor if tensor.is_cpu else tensor.as_strided((layout.storage_length,), (1,)).cpu().as_strided(*layout[:2])
        )
        data = (tensor.view(torch.int16) if dtype is dtypes.bfloat16 else tensor).numpy().view(dtype.dtype)
    return from_host(data, layout, dtype, state=state)


def to_cpu_tensor(tensor: Tensor) -> torch.Tensor:
    """A contiguous copy on the CPU."""
    data = np.array(to_host_array(tensor), order="C")
    with _internals.disable_dispatch_modes():
        is_bfloat = tensor.dtype is dtypes.bfloat16
        return torch.from_numpy(data.view(np.int16)).view(torch.bfloat16) if is_bfloat else torch.from_numpy(data)


def copy_into_tensor(target: torch.Tensor, source: Tensor) -> None:
    if not (target.numel() and _is_on_shared_gpu(target)):
        target.copy_(to_cpu_tensor(source))
        return
    with jax.enable_x64(True):  # This also gathers the shards.
        device = jax.local_devices(backend=target.device.type)[target.device.index or 0]
        array = jax.device_put(to_device_array(source), device).block_until_ready()
    target.copy_(torch.from_dlpack(array))
    torch.get_device_module(target.device).synchronize(target.device)  # JAX may reuse the buffer after this returns.


def tree_map_tensors(function: Function, value: PyTree) -> PyTree:
    """Apply `function` to the tensors in an op's arguments or results."""
    kind = type(value)
    if kind is BridgeTensor or kind is Tensor:
        return function(value)
    if kind is int or value is None:
        return value
    if kind is dict:
        return {name: tree_map_tensors(function, item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [function(x) if type(x) is BridgeTensor else tree_map_tensors(function, x) for x in value]
        return items if kind is list else tuple(items)
    return function(value) if isinstance(value, (Tensor, torch.Tensor)) else value


def list_tensors(value: PyTree) -> list[Any]:
    tensors: list[PyTree] = []
    tree_map_tensors(tensors.append, value)
    return tensors


class BridgeTensor(torch.Tensor):
    """A wrapper subclass with metadata and no memory. Its values, aliases and writes are those of `elem`."""

    __torch_function__ = _internals.no_torch_function
    elem: Tensor
    constants: ConstantFolder  # That of the bridged call that created it.
    reported_device = CPU
    is_frozen = False  # Set by `requires_grad_(False)`.

    def __new__(
        cls, inner: Tensor, constants: ConstantFolder | None, requires_grad: bool = False, device: str = "cpu"
    ) -> BridgeTensor:
        (shape, strides, offset), dtype = inner._layout, inner._storage.dtype
        requires_grad = requires_grad and dtype.category >= dtypes.Kind.FLOAT
        self = _internals.make_wrapper(
            cls, shape, strides, offset, dtype=to_torch_dtype(dtype), device=device, requires_grad=requires_grad
        )
        self.elem, self.constants = inner, constants
        return self

    def set_elem(self, inner: Tensor) -> None:
        self.elem = inner
        _internals.copy_metadata(self, BridgeTensor(inner, None))

    def to_real_tensor(self) -> torch.Tensor:
        """A copy of its values. It raises if they depend on a traced input."""
        return self.constants.evaluate_tensor(self.elem)

    def jax(self) -> Array | None:
        """The values as a JAX array. transformers skips its value-dependent shortcuts if this returns a tracer."""
        return to_device_array(self.elem) if is_traced(self.elem) else None

    def numpy(self, *, force: bool = False) -> np.ndarray:
        array = self._convert_values(torch.Tensor.numpy, force=force)
        array.flags.writeable = False  # A write to this copy would be lost.
        return array

    def tolist(self) -> Any:
        return self._convert_values(torch.Tensor.tolist)

    def _convert_values(self, kind: Function, **options: object) -> PyTree:
        """These conversions bypass the dispatcher, and `torch.Tensor([a, b])` disables it."""
        with _internals.disable_dispatch_modes():
            try:
                return kind(self.to_real_tensor(), **options)
            except TypeError as error:
                if context.bridge_mode:
                    context.bridge_mode.locator.prefix_error_message(kind.__name__, error)
                raise

    __float__, __index__ = partialmethod(_convert_values, float), partialmethod(_convert_values, operator.index)

    @property
    def data(self) -> torch.Tensor:
        return self.detach()

    @data.setter
    def data(self, new: torch.Tensor) -> None:
        wrapper: Any = new.detach()
        has_same_type = (wrapper.shape, wrapper.dtype) == (self.shape, self.dtype)
        self.set_elem(replace_values(self.elem, wrapper.elem) if has_same_type else wrapper.elem)
        self.reported_device = wrapper.reported_device

    def storage_offset(self) -> int:
        return self.elem.storage_offset()

    def data_ptr(self) -> int:
        """A value that identifies aliases. It is not a valid address."""
        return (id(self.elem._storage.root) << 40) + self.elem._layout.offset * self.elem.itemsize

    def _raise_no_storage(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(
            "bridge: this method needs a data pointer, and a bridged tensor has no storage. Use tensor ops instead."
        )

    untyped_storage = __dlpack__ = apply_ = map_ = map2_ = _raise_no_storage

    def __deepcopy__(self, memo: object) -> torch.Tensor:
        return self.detach().clone()

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.elem)

    @classmethod
    def __torch_dispatch__(cls, op: OpOverload, types: object, args: Args = (), kwargs: Kwargs | None = None) -> PyTree:  # type: ignore[override]
        """Outside the bridged call, as in a library's cache or a hook's list, it behaves as a read-only real tensor."""
        schema = _internals.get_schema(op)
        provided = dict(zip((a.name for a in schema.arguments), args, strict=False)) | (kwargs or {})
        if any(
            a.alias_info and a.alias_info.is_write and isinstance(provided.get(a.name), BridgeTensor)
            for a in schema.arguments
        ):
            raise RuntimeError(f"{op}: this tensor outlived the bridged call that made it. Write to its clone().")
        args, kwargs = tree_map_tensors(
            lambda x: x.to_real_tensor() if isinstance(x, BridgeTensor) else x, (args, kwargs or {})
        )
        return op(*args, **kwargs)
