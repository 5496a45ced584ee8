"""A tensor's values outside a kernel: as a `jax.Array`, or on the host."""

from __future__ import annotations

import jax
import numpy as np
from jax import Array
from jax.core import Tracer

from jaxstride._dispatch.call import op
from jaxstride._dispatch.operands import read_traced_view
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor.host import make_strided_view
from jaxstride._tensor.sharding import is_concrete, is_on_host
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import context
from jaxstride.layout.core import Layout


@op
def _read(input: Tensor) -> Tensor:
    return result(values(input))


def is_traced(value: object) -> bool:
    if not isinstance(value, Tensor):
        return isinstance(value, Tracer)
    return isinstance(value._storage.read() if value._storage.view_meta else value._storage.data, Tracer)


def to_device_array(input: Tensor) -> jax.Array:
    """The values as a `jax.Array` of the same shape. Only a view needs a kernel for this."""
    if input._layout == input._storage.array_layout:
        return input._storage.export_array()
    return read_traced_view(input._storage, input._layout) if is_traced(input) else _read(input)._storage.export_array()


def restride_result(new_result: Tensor, layout: Layout, model: Tensor) -> Tensor:
    """`new_result`, which nothing else refers to, with the strides of `layout`. Its array is not copied."""
    array = (new_result if new_result._layout == new_result._storage.array_layout else _read(new_result))._storage
    array.replace_array(array, layout)
    tensor = make_tensor(array)
    if layout.strides == model._layout.strides:  # It can then replace `model` in a scan's carry.
        tensor._aux_data = model._aux_data
    return tensor


def _wait_and_fetch(array: Array) -> np.ndarray:
    """Wait first, which raises the error of a failed kernel. Reading such a kernel's buffer aborts the process."""
    host = np.asarray(array.block_until_ready() if is_concrete(array) else array)
    if host.dtype == object:
        raise TypeError(f"this tensor holds {array!r} instead of an array. Use a tensor that has values.")
    return host


def to_host_array(self: Tensor) -> np.ndarray:
    """The values, read-only. For data on the CPU this usually copies nothing."""
    storage, layout = self._storage, self._layout
    if storage.is_numpy and not storage.view_meta and type(array := storage.data) is np.ndarray:
        array.setflags(write=False)  # No view of it can then be made writable.
        if layout == storage.array_layout:
            return array.view() if array.base is None else make_strided_view(array, Layout.contiguous(layout.shape))
        if (start := storage.find_buffer_offset(layout)) is not None:
            return make_strided_view(array.reshape(-1)[start:], layout)
    array = storage.read() if storage.view_meta else storage.data
    start = storage.find_buffer_offset(layout)
    # While NumPy has a view of a buffer, each write to that buffer copies all of it.
    is_being_written = context.scope and storage.is_private and 2 * layout.numel < storage.array_layout.numel
    if start is not None and is_on_host(array) and not is_being_written:
        return make_strided_view(_wait_and_fetch(storage.export_array()).reshape(-1)[start:], layout)
    if isinstance(array, jax.core.Tracer):
        return np.asarray(array)  # Raises JAX's error for a tracer.
    with jax.core.eval_context():  # A concrete tensor stays readable under a trace.
        return _wait_and_fetch(to_device_array(self)) if layout == storage.array_layout else to_host_array(_read(self))


def get_concrete_values(tensor: Tensor, keyword: str = "size") -> np.ndarray:
    """The values of `tensor` on the host, for an op whose result size depends on them."""
    tensor = tensor.detach() if is_traced(tensor) else tensor  # Under `grad` without `jit`, this is concrete.
    if is_traced(tensor):
        raise TypeError(
            f"the result's size depends on traced values. Fix it with {keyword}=. For a boolean "
            "mask, use nonzero(mask, size=n), or keep the shape with where()."
        )
    return to_host_array(tensor)
