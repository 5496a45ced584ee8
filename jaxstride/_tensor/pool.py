"""Reuses the buffers of freed results, because page faults are most of a large CPU op's time.

A buffer is reused only if nothing else can reach it: its storage has been freed, nothing refers to its array, and no
other array shares its memory. It is then donated to the next kernel with a result of that shape. XLA waits for pending
readers before it writes, and copies a buffer of which NumPy or DLPack still has a view.
"""

from __future__ import annotations

import sys
import threading
import types
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Sharding

from jaxstride._tensor.sharding import get_committed_sharding, is_sharded
from jaxstride.layout.core import Shape

MIN_BYTES = 2**20  # The allocator reuses smaller blocks without page faults.
MAX_BYTES = 2**29
_PAGE_BYTES = 2**12  # Checking one entry of `jax.live_arrays()` costs less than one page fault.


class BufferSpec(NamedTuple):
    shape: Shape
    dtype: np.dtype


type _PoolKey = tuple[Shape, np.dtype, Sharding | None]


def _count_references(owner: Any) -> int:
    return sys.getrefcount(owner.data)


_REFCOUNT_OVERHEAD = _count_references(types.SimpleNamespace(data=object())) - 1


class PooledBuffer:
    """Held by the storage of a kernel's result. When it is freed, `data` goes to the pool."""

    __slots__ = ("data", "has_escaped")

    def __init__(self, array: Array | None, has_escaped: bool = False) -> None:
        self.data, self.has_escaped = array, has_escaped  # Whether code outside the library has seen `data`.

    def cancel(self) -> None:
        self.data = None

    def is_exclusive_to(self, owner: object) -> bool:
        """Whether only `owner` and this object refer to `owner.data`."""
        owner_count = 1 if owner is self or self is UNPOOLED else 2
        return _count_references(owner) - _REFCOUNT_OVERHEAD <= owner_count

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if self.data is not None and not is_exiting():  # At exit, any module's globals may be gone.
            _pool.add_buffer(self, self.data)


UNPOOLED = PooledBuffer(None)  # Marks a kernel's result that has not escaped, but is too small for the pool.


class _Pool:
    def __init__(self) -> None:
        self._entries: list[tuple[_PoolKey, int, PooledBuffer]] = []  # Oldest first, each with its byte count.
        self._byte_count = 0
        self._scan_cost = 0  # The length of the last scan, minus the pages requested since. The next scan waits for 0.
        self._lock = threading.Lock()  # Acquired without blocking: a finalizer can run while its own thread holds it.

    def add_buffer(self, buffer: PooledBuffer, array: Array) -> None:
        if not array.is_deleted() and array.nbytes <= MAX_BYTES and self._lock.acquire(blocking=False):
            try:
                self._entries.append(((array.shape, array.dtype, get_committed_sharding(array)), array.nbytes, buffer))
                self._byte_count += array.nbytes
                while self._byte_count > MAX_BYTES:
                    self._byte_count -= self._entries.pop(0)[1]
            finally:
                self._lock.release()

    def pop_buffer(self, key: _PoolKey) -> PooledBuffer | None:
        if self._lock.acquire(blocking=False):
            try:
                for i in reversed(range(len(self._entries))):
                    entry_key, byte_count, buffer = self._entries[i]
                    # The user or a trace may hold its array, or a finalizer may have revived its tensor.
                    if entry_key == key and buffer.is_exclusive_to(buffer):
                        self._byte_count -= byte_count
                        return self._entries.pop(i)[2]
            finally:
                self._lock.release()
        return None

    def find_unshared(self, arrays: list[Array]) -> set[int]:
        """The ids of the arrays that share memory with no other. `jax.device_put` shares memory without a reference."""
        sizes = {array.nbytes for array in arrays}
        self._scan_cost = max(self._scan_cost - sum(array.nbytes for array in arrays) // _PAGE_BYTES, 0)
        if self._scan_cost:
            return set()
        live, unshared = jax.live_arrays("cpu"), {array.unsafe_buffer_pointer(): array for array in arrays}
        self._scan_cost = len(live)
        for other in live:
            size = other.on_device_size_in_bytes()
            if size >= MIN_BYTES and is_sharded(other):
                shard_shape = other.sharding.shard_shape(other.shape)
                unshared = {address: x for address, x in unshared.items() if x.shape != shard_shape}
            elif size in sizes and unshared.get(address := other.unsafe_buffer_pointer(), other) is not other:
                del unshared[address]
        return set(map(id, unshared.values()))

    def clear(self) -> None:
        with self._lock:
            self._entries, self._byte_count = [], 0


_pool = _Pool()


def acquire_cached_buffers(specs: Collection[BufferSpec], sharding: Sharding | None) -> list[Array | None]:
    """For each spec, the newest matching buffer in the pool, or None."""
    buffers = [_pool.pop_buffer((*spec, sharding)) or UNPOOLED for spec in specs]
    try:
        arrays = [None if x.data is None or x.data.is_deleted() else x.data.block_until_ready() for x in buffers]
        escaped = [x for x, buffer in zip(arrays, buffers, strict=True) if buffer.has_escaped and x is not None]
        shared_ids = set(map(id, escaped)) - _pool.find_unshared(escaped) if escaped else ()
    except RuntimeError:  # The kernel that wrote the buffer failed, or another thread deleted an array.
        return [None] * len(specs)
    return [None if id(array) in shared_ids else array for array in arrays]


def acquire_buffers(specs: Collection[BufferSpec], sharding: Sharding | None) -> list[Array]:
    """A buffer for each spec. Allocating the missing ones saves compiling the program for a second signature."""
    pairs = zip(acquire_cached_buffers(specs, sharding), specs, strict=True)
    with jax.enable_x64(True):
        return [jnp.empty(*spec, device=sharding) if buffer is None else buffer for buffer, spec in pairs]


def release_buffers(arrays: Iterable[Array]) -> None:
    for array in arrays:
        PooledBuffer(array)


def empty_cache() -> None:
    """Free the buffers of deleted CPU tensors that are cached for reuse (512 MiB at most)."""
    _pool.clear()
