"""The Tensor: a storage and a layout. `_api` gives it its other methods."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn, overload

import jax
import numpy as np
from jax import Array

from jaxstride._tensor import devices, dtypes
from jaxstride._tensor.offsets import Offset
from jaxstride._tensor.pool import PooledBuffer
from jaxstride._tensor.storage import Owner, Storage, StorageState
from jaxstride._typing import Args
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, Shape, wrap_dim

if TYPE_CHECKING:
    from jaxstride._dispatch.operands import TensorSpec
    from jaxstride._tensor.methods import Methods
    from jaxstride._transforms.pytree import StrideAuxData
else:
    Methods = object

LEAF_KEY = jax.tree_util.GetAttrKey("array")  # Of a Tensor as a pytree. Checkpoints store it.


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of ints."""

    __slots__ = ()

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other: Args) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"jaxstride.Size({list(self)})"


class Tensor(Methods):
    """An immutable strided tensor over a JAX array. Make one with `js.tensor` or a factory."""

    __slots__ = ("__weakref__", "_aux_data", "_layout", "_storage")
    __array_priority__ = 1000  # NumPy arrays and scalars defer to our reflected operators.

    _storage: Storage
    _layout: Layout
    _aux_data: StrideAuxData | None  # The pytree auxiliary data that it was last flattened or unflattened with.

    def __init__(self, *args: object) -> None:
        raise TypeError("Tensor cannot be called. Use js.tensor(data) or js.empty(shape).")

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._layout.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._layout.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        """The element type."""
        return self._storage.dtype

    @property
    def __numpy_dtype__(self) -> np.dtype:
        return self._storage.dtype.dtype  # `jnp.zeros_like` asks NumPy for a tensor's dtype.

    @property
    def device(self) -> devices.device:
        """The device of the storage."""
        return devices.get_device(self._storage.array_or_device)

    @property
    def is_cuda(self) -> bool:
        """Whether the storage is on a GPU."""
        return self.device.type == "cuda"

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all elements."""
        return self.numel() * self.itemsize

    def _get_dim_entry(self, name: str, entries: Shape, dim: int | None, axis: int | None) -> int:
        if axis is not None and dim is not None:
            raise TypeError(f"{name}: dim= and axis= name the same argument. Pass one of them.")
        dim = axis or 0 if dim is None else dim
        if not -len(entries) <= dim < len(entries):
            raise IndexError(
                f"{name}: shape {self._layout.shape} has no dimension {dim}. Call {name}() for all of them."
            )
        return entries[wrap_dim(dim, len(entries))]

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None, *, axis: int | None = None) -> Size | int:
        """The shape, or the size of one dimension."""
        return (
            self.shape if dim is None and axis is None else self._get_dim_entry("size", self._layout.shape, dim, axis)
        )

    @overload
    def stride(self, dim: None = None) -> Shape: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None, *, axis: int | None = None) -> Shape | int:
        """The step in storage positions along each dimension, or along `dim`."""
        strides = self._layout.strides
        return strides if dim is None and axis is None else self._get_dim_entry("stride", strides, dim, axis)

    def storage_offset(self) -> int:
        """The storage position of the first element."""
        offset, storage = self._layout.offset, self._storage
        storage.check_complete()
        return Offset(offset, storage.origin) if storage.state is StorageState.UNFLATTENED else offset

    def dim(self) -> int:
        """The number of dimensions."""
        return len(self._layout.shape)

    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self._layout.shape)

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.itemsize

    ndimension, nelement = dim, numel

    def dim_order(self) -> Shape:
        """The dimensions from outermost to innermost in memory."""
        return formats.get_dim_order(self._layout)

    def is_contiguous(self, memory_format: formats.memory_format = formats.contiguous_format) -> bool:
        """Whether the elements are in the order of `memory_format`, without gaps."""
        return formats.has_format(self._layout, memory_format)

    def suggest_memory_format(self) -> formats.memory_format:
        """The format that the strides resemble, gaps allowed."""
        return formats.suggest_format(self._layout)

    def is_floating_point(self) -> bool:
        """Whether the dtype is a real floating-point type."""
        return self.dtype.is_floating_point

    def is_complex(self) -> bool:
        """Whether the dtype is complex."""
        return self.dtype.is_complex

    def __len__(self) -> int:
        if not self._layout.shape:
            raise TypeError("len: a 0-dim tensor has no length. Use numel().")
        return self._layout.shape[0]

    def __hash__(self) -> int:
        return id(self)


Size.__module__ = Tensor.__module__ = "jaxstride"


_new, _COMPLETE, _ndarray = object.__new__, StorageState.COMPLETE, np.ndarray


def make_tensor(storage: Storage, layout: Layout | None = None, cls: type[Tensor] = Tensor) -> Tensor:
    """A view of `storage`. The default layout is that of its array."""
    tensor: Tensor = _new(cls)
    tensor._storage, tensor._layout, tensor._aux_data = storage, layout or storage.array_layout, None
    return tensor


def wrap_kernel_output(
    array: Array | np.ndarray, spec: TensorSpec, pooled_buffer: PooledBuffer | None = None, owner: Owner | None = None
) -> Tensor:
    """`make_tensor(Storage(...))` for a kernel's result, inlined because every op calls it."""
    storage, tensor = _new(Storage), _new(Tensor)
    storage.data, storage.is_numpy = array, type(array) is _ndarray
    storage.dtype, storage.spec = spec.dtype, spec
    storage.state, storage.pooled_buffer, storage.owner = _COMPLETE, pooled_buffer, owner
    storage.array_layout = tensor._layout = spec.layout
    storage.view_meta = tensor._aux_data = None
    storage.version, tensor._storage = 0, storage
    return tensor


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def raise_invalid_operand(value: object) -> NoReturn:
    kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
    raise TypeError(f"expected a Tensor or an array, got {kind}. Convert it with js.tensor().")
