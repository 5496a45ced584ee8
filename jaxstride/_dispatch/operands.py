"""Splits an op's arguments into a hashable key and run-time arrays, and rebuilds them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.core import Tracer

from jaxstride._dispatch.signature import STATIC, TENSOR, ParameterKind
from jaxstride._kernel.arrays import TracedNumber, cast_array, read_layout
from jaxstride._kernel.coalescing import register_argument
from jaxstride._tensor import addressing, dtypes
from jaxstride._tensor.dtypes import NARROWED_DTYPES, DType, Number
from jaxstride._tensor.host import ARRAY_TYPES, as_operand
from jaxstride._tensor.sharding import call_with_auto_axes, find_committed_sharding, get_single_device, is_sharded
from jaxstride._tensor.storage import Storage, StorageState
from jaxstride._tensor.tensor import Tensor, is_tensor, make_tensor
from jaxstride._tensor.thread_local_state import is_eager
from jaxstride._typing import KernelArguments
from jaxstride._xla.primitives import x64
from jaxstride.layout.core import Layout, Shape, computable_shape
from jaxstride.layout.lowering import SlicePlan


@dataclass(frozen=True, eq=False, slots=True)
class TensorSpec:
    """The static metadata of a tensor argument. It is interned, so it hashes by identity."""

    layout: Layout  # At offset 0.
    dtype: DType
    array_layout: Layout | None = None  # For a view: of the array that is passed,
    slice_plan: SlicePlan | None = None  # how to slice the view out of that array,
    starts: Shape | None = None  # and the start of the slice, unless the next kernel argument holds it.


_intern_spec = functools.lru_cache(maxsize=16384, typed=True)(TensorSpec)


@functools.lru_cache(maxsize=4096)
def _get_view_spec(
    array_layout: Layout, layout: Layout, dtype: str, static: bool
) -> tuple[TensorSpec, np.ndarray | None]:
    element = dtypes.resolve_dtype(dtype)
    slice_plan, starts, _, _ = addressing.lower_view(array_layout, layout)
    if layout.may_overlap and not any(starts):  # A reduction over windows then reads the unsliced array.
        slice_plan = slice_plan._replace(
            slice_layout=Layout(slice_plan.reshaped_shape, slice_plan.slice_layout.strides)
        )
    # A static start compiles to a faster loop, and a large slice with few possible starts needs few kernels.
    start_count = math.prod(
        frame - sliced + 1
        for frame, sliced in zip(slice_plan.reshaped_shape, slice_plan.slice_layout.shape, strict=True)
    )
    if static or start_count == 1 or (start_count <= 16 and layout.numel >= 2**16):
        return _intern_spec(layout.with_offset(0), element, array_layout, slice_plan, starts), None
    return _intern_spec(layout.with_offset(0), element, array_layout, slice_plan), np.array(starts, np.int32)


def get_base_spec(layout: Layout, dtype: DType) -> TensorSpec:
    return _get_base_spec(layout.shape, layout.strides, dtype.name)


@functools.lru_cache(maxsize=16384)
def _get_base_spec(shape: Shape, strides: Shape, dtype: str) -> TensorSpec:
    # Keyed by name, which hashes faster than a dtype.
    return TensorSpec(Layout(computable_shape(shape), strides), dtypes.resolve_dtype(dtype))


class StorageSpec(NamedTuple):
    """A tensor argument with all of its storage, for a body that reads outside the tensor's elements."""

    layout: Layout
    array_layout: Layout
    dtype: DType
    state: StorageState


def read_traced_view(storage: Storage, layout: Layout) -> jax.Array:
    """Read a view of a tracer in the caller's trace. That needs no plan, whatever the view's offset."""
    computable_shape(layout.shape)
    reader = functools.partial(call_with_auto_axes, lambda x: read_layout(x, storage.array_layout, layout))
    return x64.call_with_x64(reader, storage.read()) if storage.dtype in NARROWED_DTYPES else reader(storage.read())


def flatten_tensor(tensor: Tensor, arrays: KernelArguments, writes: bool = False) -> TensorSpec:
    """Append to `arrays` those that a kernel needs to read `tensor`, and return its spec."""
    storage, layout = tensor._storage, tensor._layout
    if 0 in layout.shape and layout != storage.array_layout:
        arrays.append(np.zeros(layout.shape, storage.dtype.dtype))
        return get_base_spec(layout, storage.dtype)
    array = storage.read_data()
    if layout == storage.array_layout:
        arrays.append(array)
        return storage.spec or storage.cache_spec(get_base_spec(layout, storage.dtype))
    is_traced = not is_eager()
    if is_traced and not (writes or layout.may_overlap) and isinstance(array, Tracer):
        arrays.append(read_traced_view(storage, layout))
        return get_base_spec(layout, storage.dtype)
    # A run-time start on a sharded axis would gather the whole array.
    spec, starts = _get_view_spec(storage.array_layout, layout, storage.dtype.name, is_traced or is_sharded(array))
    arrays += (array,) if starts is None else (array, starts)
    return spec


_NUMBERS = (float, int, bool, complex)
_SEQUENCES = (tuple, list, range)
_LITERAL_TYPES = frozenset({int, bool, str, type(None)})
_LIMITS = {int: 2**31 - 1, float: float(np.finfo(np.float32).max)}
INT64_KEY = np.int64  # The cache key of a Python int that JAX accepts only with x64 enabled.


def _make_static_key(value: Any) -> object:
    """A cache key that distinguishes 1 from 1.0 and True, and 0.0 from -0.0."""
    kind = type(value)
    if kind in _LITERAL_TYPES:
        return kind, value
    if isinstance(value, _SEQUENCES):
        return list, tuple([(int, x) if type(x) is int else _make_static_key(x) for x in value])
    if kind is float or kind is DType:
        return kind, value.hex() if kind is float else value.name
    return _make_static_key(value.tolist()) if hasattr(value, "tolist") else (object, value)


def flatten_argument(value: Any, parameter_kind: ParameterKind, arrays: KernelArguments) -> object:
    """Append `value`'s run-time arrays, and return its part of the key."""
    kind = type(value)
    if kind is Tensor and parameter_kind.tensor and not parameter_kind.storage:
        storage = value._storage
        if value._layout is storage.array_layout and storage.spec:  # The most common argument: a kernel's result.
            arrays.append(storage.array if storage.is_numpy and not is_eager() else storage.data)
            return storage.spec
        return flatten_tensor(value, arrays)
    if parameter_kind is STATIC:
        return (kind, value) if kind in _LITERAL_TYPES else _make_static_key(value)
    if kind is Tensor and parameter_kind.tensor:
        arrays.append(value._storage.read_data())
        return StorageSpec(value._layout, value._storage.array_layout, value.dtype, value._storage.state)
    if parameter_kind.number and kind in _NUMBERS:
        if kind in _LIMITS and _LIMITS[kind] < abs(value) < math.inf:
            if kind is float or not -(2**63) <= value < 2**63:
                return _make_static_key(value)  # JAX would reject it or warn, so the kernel's body casts it.
            kind = INT64_KEY
        arrays.append(value)
        return kind
    if parameter_kind.raw:
        arrays.append(array := jax.tree.leaves(value)[0] if kind is Tensor else value)
        return ParameterKind, (getattr(array, "shape", None), getattr(array, "dtype", kind))
    if value is None and parameter_kind.none:
        return object, None
    if parameter_kind.tensors and _has_tensors(value, parameter_kind):
        return tuple, tuple(
            [
                flatten_argument(
                    item, ParameterKind(tensor=True, storage=True) if parameter_kind.storage else TENSOR, arrays
                )
                for item in value
            ]
        )
    if parameter_kind.number and isinstance(value, (np.generic, *_NUMBERS)):
        return flatten_argument(_to_python_number(value), parameter_kind, arrays)
    if parameter_kind.static and not isinstance(value, (Tensor, *ARRAY_TYPES)):
        return _make_static_key(value)
    if not parameter_kind.tensor:
        raise TypeError(f"expected a list of tensors, got {kind.__name__}. Pass [tensor, ...].")
    tensor = as_operand(value, get_single_device(find_committed_sharding(arrays)) if is_eager() else None)
    return flatten_argument(make_tensor(tensor._storage, tensor._layout), parameter_kind, arrays)


def _has_tensors(value: object, kind: ParameterKind) -> bool:
    return isinstance(value, _SEQUENCES) and (not kind.static or any(map(is_tensor, value)))


def _to_python_number(value: Any) -> Number:
    """A NumPy scalar, or a subclass such as an IntEnum, as a Python number."""
    return value.item() if isinstance(value, np.generic) else next(k for k in _NUMBERS if isinstance(value, k))(value)


def convert_argument(value: Any, kind: ParameterKind) -> Any:
    """For a nested call: the same as `unflatten_argument` of `flatten_argument`, without a kernel boundary."""
    if kind.raw:
        return value
    if kind.tensor and isinstance(value, (Tensor, *ARRAY_TYPES)):
        tensor = as_operand(value)
        if tensor is not value:
            tensor._storage.mark_read_only()
        return tensor
    if kind.number and isinstance(value, (np.generic, *_NUMBERS)):
        return _to_python_number(value)
    if kind.tensors and _has_tensors(value, kind):
        return tuple(map(as_operand, value))
    arrays: KernelArguments = []
    return unflatten_argument(flatten_argument(value, kind, arrays), enumerate(arrays))


Arguments = Iterator[tuple[int, Any]]  # The kernel's arguments, each with its position.


def unflatten_array(spec: TensorSpec, arguments: Arguments) -> tuple[Array, addressing.Starts]:
    """The array of `spec`, and the start of its slice."""
    array = cast_array(next(arguments)[1], spec.dtype)
    if spec.slice_plan is None or spec.starts is not None:
        return array, spec.starts or ()
    starts = next(arguments)[1]
    # Starts that can only be 0 stay constants, which lets XLA vectorize along those axes.
    sizes = enumerate(zip(spec.slice_plan.slice_layout.shape, spec.slice_plan.reshaped_shape, strict=True))
    return array, [np.int32(0) if sliced == frame else starts[i] for i, (sliced, frame) in sizes]


def unflatten_argument(entry: Any, arguments: Arguments) -> Any:
    """The inverse of `flatten_argument`, inside the kernel."""
    if isinstance(entry, TensorSpec):
        array, starts = unflatten_array(entry, arguments)
        if entry.slice_plan is None or entry.array_layout is None:
            return make_tensor(Storage(register_argument(array), entry.layout, entry.dtype, StorageState.SLICED))
        sliced = addressing.read_slice(array, entry.array_layout, entry.slice_plan, starts)
        return make_tensor(
            Storage(sliced, entry.slice_plan.slice_layout, entry.dtype, StorageState.SLICED), entry.layout
        )
    if isinstance(entry, StorageSpec):
        array = cast_array(next(arguments)[1], entry.dtype)
        return make_tensor(Storage(array, entry.array_layout, entry.dtype, entry.state), entry.layout)
    if entry in _NUMBERS or entry is INT64_KEY:
        position, array = next(arguments)
        layout = Layout((), ())
        storage = Storage(
            jax.numpy.asarray(array), layout, dtypes.get_number_dtype(0 if entry is INT64_KEY else entry())
        )
        number: Any = make_tensor(storage, cls=TracedNumber)
        number.position = position
        return number
    kind, value = entry
    if kind is ParameterKind:
        return next(arguments)[1]
    if kind in (tuple, list):
        return tuple(unflatten_argument(item, arguments) for item in value)
    if kind is DType:
        return dtypes.resolve_dtype(value)
    return float.fromhex(value) if kind is float else value
