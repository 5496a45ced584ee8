"""The rules of `out=` for every op: keep its layout, restride it on a resize, donate it, or write to it in place."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, NamedTuple

from jax import Array
from jax.sharding import Sharding

from jaxstride._dispatch.operands import Arguments, TensorSpec, flatten_tensor, get_base_spec, unflatten_array
from jaxstride._dispatch.registry import OutRule
from jaxstride._dispatch.scopes import check_writable, is_immutable, set_view_metadata, write_storage
from jaxstride._dispatch.unused_result import find_discarding_frame
from jaxstride._kernel.arrays import values
from jaxstride._kernel.effects import warn
from jaxstride._tensor import addressing
from jaxstride._tensor.annotations import Donation
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.sharding import get_committed_sharding, is_concrete
from jaxstride._tensor.storage import EXPORTED_ARRAYS, INCOMPLETE, StorageState
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import is_eager
from jaxstride._typing import Args, KernelArguments, Kwargs
from jaxstride.layout import lowering, views
from jaxstride.layout.core import Layout

_new_tuple = tuple.__new__  # Three times as fast as a named tuple's constructor.
_BASE_STATES = (StorageState.COMPLETE, StorageState.UNALLOCATED)
_MIN_REUSED_BYTES = 2**16  # Below this size, writing to a copy is as fast as writing in place.


def donate(tensor: Tensor) -> Donation:
    """Mark an `out=` whose buffer XLA may reuse. It and its views are unusable afterwards.

    Under a JAX transformation and inside `functionalize`, `out=donate(o)` means `out=o`.
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"donate: expected a Tensor, got {type(tensor).__name__}. Convert it with js.asarray().")
    return Donation(tensor)


class OutMode(enum.Enum):
    COPY = enum.auto()  # The result has a new storage, inside a scope too.
    WRITE = enum.auto()  # In place: the write is visible through every alias.
    WRITE_BACK = enum.auto()  # Like WRITE, for the write from a storage with a `ViewMeta` to its base.


@dataclass(frozen=True)
class OutTarget:
    """An `out=` tensor with an explicit mode, which only the library passes."""

    tensor: Tensor
    mode: OutMode


class OutSpec(NamedTuple):
    spec: TensorSpec
    has_array: bool  # False if the result replaces the whole storage, which is then not read.
    is_input: bool


def is_input(tensor: Tensor, values: Args) -> bool:
    """Whether `tensor` is one of the argument `values`, or is in a list among them."""
    for value in values:  # noqa: SIM110  A generator costs three times as much.
        if value is tensor or (type(value) in (list, tuple) and id(tensor) in map(id, value)):
            return True
    return False


def get_base_out_key(args: Args, kwargs: Kwargs) -> tuple[OutSpec, ...]:
    """The key of `out=` if it is the only keyword and contributes only its strides and dtype, and else `()`."""
    out = kwargs.get("out")
    if type(out) is Tensor and len(kwargs) == 1 and not (out._aux_data and out._aux_data.shape):
        storage, layout = out._storage, out._layout
        is_base = layout is storage.array_layout and storage.state in _BASE_STATES and not layout.offset
        if is_base and not (storage.view_meta or storage.committed_sharding or find_discarding_frame()):
            spec = storage.spec or get_base_spec(layout, storage.dtype)
            return (_new_tuple(OutSpec, (spec, False, is_input(out, args))),)
    return ()


def _covers_storage(layout: Layout, array_layout: Layout) -> bool:
    """Whether a write to the view overwrites every element of its storage."""
    return (
        layout.numel == array_layout.numel
        and layout.is_non_overlapping_and_dense
        and array_layout.is_non_overlapping_and_dense
        and layout.offset == array_layout.offset
    )


class Destination:
    """One `out=` tensor during one call."""

    def __init__(self, out: Any) -> None:
        kind = type(out)
        provided = out.tensor if kind is Donation or kind is OutTarget else out
        self.tensor = tensor = provided if type(provided) is Tensor else as_operand(provided)
        storage = tensor._storage
        if storage.state is StorageState.DONATED:
            storage.read()
        if kind is OutTarget:
            self.is_write, self.is_write_back = out.mode is not OutMode.COPY, out.mode is OutMode.WRITE_BACK
        else:
            self.is_write, self.is_write_back = tensor is provided and not is_immutable(tensor), False
        self.is_returned = kind is not OutTarget and not self.is_write  # If so, discarding the result loses the write.
        self._is_donated = self.is_returned and kind is Donation and is_eager()
        if self.is_write:
            check_writable(tensor)
            self._version = storage.root.version
            reuses = is_eager() and storage.is_uniquely_referenced and storage.data.nbytes >= _MIN_REUSED_BYTES
        else:
            reuses = self._is_donated and id(storage.data) not in EXPORTED_ARRAYS and not storage.view_meta
        self.donated_buffer = storage.data if reuses and is_concrete(storage.data) else None  # XLA may overwrite it.

    def flatten(self, values: Args, arrays: KernelArguments) -> OutSpec:
        """Return this tensor's part of the cache key, and append to `arrays` those needed to write it."""
        storage, layout = self.tensor._storage, self.tensor._layout
        has_array = layout != storage.array_layout and 0 not in layout.shape
        # XLA reuses a buffer only for a result of the same shape.
        if has_array and (self.donated_buffer is None or layout.shape == storage.array_layout.shape):
            has_array = not _covers_storage(layout, storage.array_layout)
        if has_array:
            spec = flatten_tensor(self.tensor, arrays, writes=True)
        else:
            spec = (layout is storage.array_layout and storage.spec) or get_base_spec(layout, storage.dtype)
        self._key = OutSpec(spec, has_array, is_input(self.tensor, values))
        return self._key

    def get_required_device(self, arrays: KernelArguments) -> Sharding | None:
        """The device for the result, or None if the kernel's arguments already determine it."""
        device = self.tensor._storage.committed_sharding
        if device is None:
            return None
        others = [other.device_set for other in map(get_committed_sharding, arrays) if other]
        for other in others:
            if other != device.device_set:
                raise RuntimeError(
                    f"out= is on {device.device_set} but an input is on {other}. Move one of them with .to(device)."
                )
        return None if others or (arrays and device.num_devices > 1) else device

    def commit(self, new_result: Tensor, is_kept: bool) -> Tensor:
        """Return the op's result: a new tensor, or `out` itself after a write in place."""
        tensor, spec = self.tensor, self._key.spec
        old, array_layout = tensor._storage, tensor._layout
        if self._key.has_array:
            array_layout = (
                lowering.make_flat_layout(old.array_layout)
                if spec.slice_plan and spec.slice_plan.needs_flat_storage
                else old.array_layout
            )
        if self.is_write:
            if not is_kept:
                return _resize_out(tensor, new_result)
            if old.root.version != self._version:  # Another out= of this call has written to the storage.
                return tensor.copy_(
                    make_tensor(old.derive_storage(new_result._storage.data, array_layout), tensor._layout)
                )
            if tensor._layout.numel:
                write_storage(tensor, new_result._storage, array_layout, self.is_write_back)
            return tensor
        if is_kept:
            if tensor._layout != new_result._layout or self._key.has_array or old.state in INCOMPLETE:
                storage = old.derive_storage(new_result._storage.data, array_layout)
                storage.replace_array(new_result._storage, array_layout)
                new_result = make_tensor(storage, tensor._layout)
            new_result._aux_data = tensor._aux_data
        if self._is_donated:
            old.mark_donated()
        return new_result


def _resize_out(out: Tensor, new_result: Tensor) -> Tensor:
    """Inside a scope, resize `out` itself over its own storage."""
    if not out._storage.size and not out._storage.view_meta:
        write_storage(out, new_result._storage, new_result._layout)
        return set_view_metadata(out, make_tensor(out._storage))
    return (
        out.resize_(new_result._layout.storage_length)
        .as_strided_(new_result.shape, new_result.stride())
        .copy_(new_result)
    )


def store_result(
    produced: Tensor, out: OutSpec, arguments: Arguments, rule: OutRule, row_major: bool
) -> tuple[Array, TensorSpec, bool]:
    """Inside the kernel: the array to return for `out`, its spec, and whether it keeps the layout of `out`."""
    spec, shape = out.spec, produced._layout.shape
    array, starts = unflatten_array(spec, arguments) if out.has_array else (None, ())
    target = "the destination" if out.is_input else "out="
    if not rule.takes(produced.dtype, spec.dtype):
        raise rule.error(
            f"the result is {produced.dtype.name}, which {target} cannot take as {spec.dtype.name}. "
            f"Cast it with .to(js.{produced.dtype.name})."
        )
    new = values(produced, spec.dtype)
    if shape != spec.layout.shape:
        mismatch = f"{target} has shape {spec.layout.shape} but the result has shape {shape}"
        if out.is_input:
            raise RuntimeError(f"{mismatch}, and an input cannot be resized. Use the op's result instead.")
        if spec.layout.numel:
            warn(f"{mismatch}, so it was resized and restrided. Pass that shape, or empty(0).")
        layout = Layout.contiguous(shape) if row_major else views.make_owning_layout(produced._layout)
        return new, get_base_spec(layout, spec.dtype), False
    if addressing.has_internal_overlap(spec.layout):
        raise RuntimeError(
            f"{target} overlaps itself: shape {shape} with strides {spec.layout.strides} maps "
            "several elements to one storage position. Write to its clone() instead."
        )
    if array is None or spec.slice_plan is None or spec.array_layout is None:
        return new, spec, True
    sliced = addressing.read_slice(array, spec.array_layout, spec.slice_plan, starts)
    sliced = addressing.write_view(sliced, spec.slice_plan.slice_layout, spec.layout, new)
    return addressing.write_slice(array, spec.array_layout, spec.slice_plan, starts, sliced), spec, True
