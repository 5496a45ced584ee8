"""Storage: PyTorch's flat sequence of elements, represented as one array and its `array_layout`."""

from __future__ import annotations

import enum
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Sharding

from jaxstride._jax_internals import OpaqueTraceState
from jaxstride._tensor import numpy_data
from jaxstride._tensor.dtypes import DType, resolve_dtype
from jaxstride._tensor.forking import check_not_forked
from jaxstride._tensor.pool import UNPOOLED, PooledBuffer
from jaxstride._tensor.sharding import get_committed_sharding, get_default_device
from jaxstride._tensor.thread_local_state import context, get_trace_state, is_eager
from jaxstride.layout.core import Layout

if TYPE_CHECKING:
    from jaxstride._dispatch.operands import TensorSpec
    from jaxstride._dispatch.scopes import Scope
    from jaxstride._tensor.tensor import Tensor


type Owner = tuple[Scope, OpaqueTraceState]  # The scope that may write to a storage, and the trace that created it.


def get_owner() -> Owner | None:
    """The owner of a storage that is created now."""
    return (context.scope, get_trace_state()) if context.scope else None


class StorageState(enum.Enum):
    COMPLETE = enum.auto()
    UNALLOCATED = enum.auto()  # Zeros that are allocated at the first read, so that `out=empty(...)` costs nothing.
    ELEMENTS_ONLY = enum.auto()  # A copy of one tensor's elements, without the rest of its storage.
    UNFLATTENED = enum.auto()  # ELEMENTS_ONLY, rebuilt from a pytree leaf: its storage offsets restart at 0.
    SLICED = enum.auto()  # Inside a kernel: only the part of a storage that an operand reads.
    DONATED = enum.auto()


INCOMPLETE = (StorageState.ELEMENTS_ONLY, StorageState.UNFLATTENED, StorageState.SLICED)
NO_ARRAY = (StorageState.UNALLOCATED, StorageState.DONATED)


class StorageRequired(Exception):
    """An op's body read outside its operands' elements. The dispatcher traces it again with whole storages."""


class ViewMeta(NamedTuple):
    """Makes a storage an alias of `base` where a layout cannot: with another dtype, or at a traced offset."""

    base: Tensor
    array_layout: Layout
    read: Callable[[Tensor, Array], Array]  # From `base` and this storage's previous array to its current array.
    # Writes a tensor of this storage's new elements to `base`, and returns that tensor's array.
    write: Callable[[Tensor, Tensor], Array]
    is_detached: bool  # Whether it has the positions and values of `base`, and a gradient of its own.
    trace: OpaqueTraceState  # The trace that created the alias. Only that trace may cache what `read` returns.


# By id: arrays whose memory DLPack shares with another library. Their buffers are never reused.
EXPORTED_ARRAYS: weakref.WeakValueDictionary[int, jax.Array] = weakref.WeakValueDictionary()


class Storage:
    """`array[index]` is at the storage offset that `array_layout` gives `index`. Other offsets hold zeros.

    `data` is that array, or a row-major NumPy array that nothing writes to, which `array` converts on demand. Read
    either directly only for its device, or where `spec` is set. Only these methods mutate a storage.
    """

    __slots__ = (
        "_origin",
        "array_layout",
        "data",
        "dtype",
        "is_numpy",
        "owner",
        "pending_device",
        "pooled_buffer",
        "spec",
        "state",
        "version",
        "view_meta",
    )
    _origin: object
    pending_device: tuple[jax.Device, bool]  # While unallocated: its JAX device, and whether it is committed to that.

    def __init__(
        self,
        array: Any,
        array_layout: Layout | None = None,
        dtype: DType | None = None,
        state: StorageState = StorageState.COMPLETE,
    ) -> None:
        self.data, self.state, self.version = array, state, 0
        self.is_numpy = type(array) is np.ndarray
        self.array_layout = array_layout or Layout.contiguous(array.shape)
        self.dtype = dtype or resolve_dtype(array.dtype)
        self.spec: TensorSpec | None = (
            None  # Its key in the plan cache, once `array` is known to be all that a kernel needs.
        )
        self.pooled_buffer: PooledBuffer | None = None
        self.view_meta: ViewMeta | None = None
        self.owner = get_owner()

    @classmethod
    def make_unallocated(cls, array_layout: Layout, dtype: DType, device: jax.Device | None) -> Storage:
        storage = cls(None, array_layout, dtype, StorageState.UNALLOCATED)
        storage.pending_device = device or get_default_device(), device is not None
        return storage

    @property
    def array(self) -> Any:
        if self.is_numpy and type(data := self.data) is np.ndarray:  # Another thread may have just converted it.
            self.data, self.is_numpy = numpy_data.convert_to_jax(data), False
        return self.data

    @property
    def array_or_device(self) -> Array | jax.Device:
        """An object for `get_device`: the array, or the device while unallocated."""
        if self.state is StorageState.UNALLOCATED:
            return self.pending_device[0]
        return numpy_data.get_first_device() if self.is_numpy else self.data

    @property
    def committed_sharding(self) -> Sharding | None:
        if self.state is StorageState.UNALLOCATED:
            return jax.sharding.make_single_device_sharding(self.pending_device[0]) if self.pending_device[1] else None
        return get_committed_sharding(self.data)

    @property
    def size(self) -> int:
        return self.array_layout.offset + self.array_layout.storage_length

    @property
    def root(self) -> Storage:
        return self.view_meta.base._storage.root if self.view_meta else self

    @property
    def addressed_storage(self) -> Storage:
        """The storage whose positions and values this one shares."""
        return self.view_meta.base._storage.addressed_storage if self.view_meta and self.view_meta.is_detached else self

    @property
    def has_missing_gaps(self) -> bool:
        return (
            self.state in (StorageState.ELEMENTS_ONLY, StorageState.UNFLATTENED) and self.array_layout.numel < self.size
        )

    @property
    def origin(self) -> object:
        """An identity that an unflattened storage shares with those derived from it. It is created on demand."""
        if not hasattr(self, "_origin"):
            self._origin = object()
        return self._origin

    def read(self) -> Array:
        """The array, for JAX."""
        if self.spec is not None:
            return self.array
        if self.state is StorageState.DONATED:
            raise RuntimeError(
                "this tensor's storage was given away with out=js.donate(...). "
                "Use the tensor that call returned, or pass out= without donate."
            )
        if self.state is StorageState.UNALLOCATED:
            check_not_forked()
            # The first read may be under a trace.
            with jax.core.eval_context(), jax.enable_x64(True), jax.default_device(self.pending_device[0]):
                zeros = jnp.zeros(self.array_layout.shape, self.dtype.dtype, device=self.committed_sharding)
            self.data, self.state = zeros, StorageState.COMPLETE
        if self.view_meta and self.version != self.root.version:
            array = self.view_meta.read(self.view_meta.base, self.array)
            if get_trace_state() != self.view_meta.trace:
                return array
            self.set_array(array)
            self.version = self.root.version
        return self.array

    def read_data(self) -> Any:
        """`read` for a kernel, which in an eager call also takes NumPy data."""
        if self.state is StorageState.UNALLOCATED and not self.pending_device[1]:
            is_first_device = self.pending_device[0] is numpy_data.get_first_device()
            if is_first_device and numpy_data.can_hold(self.array_layout.numel):
                self.data = np.zeros(self.array_layout.shape, self.dtype.dtype)
                self.is_numpy, self.state = True, StorageState.COMPLETE
        if self.is_numpy and not self.view_meta and is_eager():
            return self.data
        array = self.read()
        if type(array) is not np.ndarray:
            return array
        is_tangent_of_integer = array.dtype == jax.dtypes.float0  # `array` is the user's pytree leaf.
        return np.zeros(array.shape, bool) if is_tangent_of_integer else np.array(array, self.dtype.dtype, order="C")

    def export_data(self) -> Any:
        """`export_array`, for another storage."""
        return self.read_data() if self.is_numpy or type(self.data) is np.ndarray else self.export_array()

    def export_array(self) -> Array:
        """The array, for code that may keep it."""
        if self.pooled_buffer is UNPOOLED:
            self.pooled_buffer = None
        elif self.pooled_buffer:
            self.pooled_buffer.has_escaped = True
        return self.read()

    @property
    def is_private(self) -> bool:
        """Whether the array is a kernel's result that has never left the library."""
        return self.pooled_buffer is not None and not self.pooled_buffer.has_escaped

    def attach_to_pool(self) -> None:
        """Return `array`, an output of `js.jit`, to the buffer pool when this storage is freed."""
        self.pooled_buffer = PooledBuffer(self.array, has_escaped=True)

    @property
    def is_uniquely_referenced(self) -> bool:
        """Whether nothing else can reach `array`, so that a kernel may overwrite it."""
        buffer = self.pooled_buffer
        return buffer is not None and not buffer.has_escaped and buffer.is_exclusive_to(self)

    def find_buffer_offset(self, layout: Layout) -> int | None:
        """The offset of the view `layout` in the array's buffer, or None if its strides do not apply to that buffer."""
        start = layout.offset - self.array_layout.offset
        inside = 0 <= start <= self.array_layout.numel - layout.storage_length
        return start if inside and self.array_layout.is_contiguous else None

    def check_complete(self) -> None:
        if self.state is StorageState.SLICED:
            raise StorageRequired

    def cache_spec[S: TensorSpec | None](self, spec: S) -> S:
        is_users_array = type(self.data) is np.ndarray and not self.is_numpy
        if not (self.view_meta or is_users_array or self.state is StorageState.UNALLOCATED):
            self.spec = spec
        return spec

    def derive_storage(self, array: Array, array_layout: Layout | None = None, link: ViewMeta | None = None) -> Storage:
        """A new storage for `array`, which is incomplete in the same way as this one."""
        state = StorageState.COMPLETE if self.state in NO_ARRAY else self.state
        storage = Storage(
            array, array_layout or self.array_layout, None if hasattr(array, "dtype") else self.dtype, state
        )
        if state is StorageState.UNFLATTENED:
            storage._origin = self.origin
        storage.view_meta, storage.version = link, link.base._storage.root.version if link else 0
        return storage

    def replace_array(self, new_result: Storage, array_layout: Layout) -> None:
        """Move the array of `new_result`, to which nothing else refers, into this storage."""
        self.spec = new_result.spec if array_layout == new_result.array_layout else None
        self.data, self.is_numpy, self.pooled_buffer = new_result.data, new_result.is_numpy, new_result.pooled_buffer
        self.array_layout = array_layout
        self.state = StorageState.COMPLETE if self.state is StorageState.UNALLOCATED else self.state
        self.version += 1

    def set_array(self, array: Array) -> None:
        """Replace the array by one with the same values. This does not count as a write."""
        self.data, self.is_numpy = array, False

    def mark_read_only(self) -> None:
        """Make writes raise. The storage is a copy or view of another library's array, which they would not change."""
        self.owner = None

    def mark_donated(self) -> None:
        if self.pooled_buffer:
            self.pooled_buffer.cancel()
        self.data = self.spec = self.pooled_buffer = None
        self.is_numpy = False
        self.state, self.version = StorageState.DONATED, self.version + 1
