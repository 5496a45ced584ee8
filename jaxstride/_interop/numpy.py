"""Copies to and from the host: NumPy arrays, lists and Python numbers."""

from __future__ import annotations

import inspect
import operator
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import is_traced, to_device_array, to_host_array
from jaxstride._tensor import dtypes
from jaxstride._tensor.host import from_host, get_host_layout, make_strided_view
from jaxstride._tensor.tensor import Tensor, is_tensor, make_tensor
from jaxstride._typing import Args, Function, Kwargs
from jaxstride.layout import views
from jaxstride.layout.core import computable_shape


@op(kind="composite")
def from_numpy(ndarray: np.ndarray) -> Tensor:
    """Copy a NumPy array, keeping its strides. A reversed array becomes dense."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected a NumPy array, got {type(ndarray).__name__}. Use js.tensor().")
    return from_host(ndarray, get_host_layout(ndarray), dtypes.resolve_dtype(ndarray.dtype))


@op(kind="composite", method=True)
def numpy(self: Tensor, *, force: bool = False) -> np.ndarray:
    """A copy as a NumPy array with the same strides, from any device, as `force=True` asks."""
    layout, unexpanded = self._layout, views.drop_expansion(self._layout)
    data = to_host_array(make_tensor(self._storage, unexpanded))
    flat = np.zeros(layout.storage_length, data.dtype)
    make_strided_view(flat, unexpanded)[...] = data
    return make_strided_view(flat, layout)


@op(kind="composite", method=True)
def __array__(self: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
    """A row-major array, as for a `jax.Array`. Code that serializes an array's buffer relies on that order."""
    computable_shape(self.shape)
    if copy is False and not (self._layout.is_contiguous or self._layout == self._storage.array_layout):
        raise ValueError(f"strides {self.stride()} need a copy to become row-major. Pass copy=None.")
    return np.array(to_host_array(self), dtype=dtype, copy=copy, order="C")


_METADATA_FUNCTIONS = (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj)


@op(kind="composite", name="numpy", method="__array_function__")
def _array_function(self: Tensor, function: Function, types: object, args: Args, kwargs: Kwargs) -> object:
    """Pass arrays to NumPy's functions, which would otherwise call Tensor methods with NumPy's arguments."""

    def convert_operand(x: object) -> object:
        if not isinstance(x, Tensor):
            return x
        if function in _METADATA_FUNCTIONS:
            return np.broadcast_to(np.zeros((), x.dtype.dtype), x.shape)
        # It is read-only, because a write to it would be lost.
        return x.jax() if is_traced(x) else np.broadcast_to(np.asarray(x), x.shape)

    args, kwargs = jax.tree.map(convert_operand, (args, kwargs), is_leaf=is_tensor)
    # Unwrapped, because a Tensor in a deque would dispatch to this function again.
    return inspect.unwrap(function)(*args, **kwargs)


@op(kind="composite", method=True)
def tolist(self: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    computable_shape(self.shape)
    return to_host_array(self).tolist()


def _get_single_element(tensor: Tensor, error: type[Exception]) -> Any:
    if tensor.numel() != 1:
        raise error(
            f"needs exactly one element, got shape {tensor._layout.shape}. "
            "Index it, or reduce it with any(), all() or sum()."
        )
    if is_traced(tensor):
        return to_device_array(tensor).item()  # Raises JAX's error for a tracer.
    return to_host_array(tensor).item()


@op(kind="composite", method=True)
def item(self: Tensor) -> Any:
    """The only element, as a Python number."""
    return _get_single_element(self, RuntimeError)


@op(kind="composite", method=True)
def __bool__(self: Tensor) -> bool:
    return bool(_get_single_element(self, RuntimeError))


@op(kind="composite", method=True)
def __int__(self: Tensor) -> int:
    return int(_get_single_element(self, ValueError))


@op(kind="composite", method=True)
def __float__(self: Tensor) -> float:
    return float(_get_single_element(self, ValueError))


@op(kind="composite", method=True)
def __complex__(self: Tensor) -> complex:
    return complex(_get_single_element(self, ValueError))


@op(kind="composite", method=True)
def __index__(self: Tensor) -> int:
    return int(operator.index(_get_single_element(self, TypeError)))


@op(kind="composite", method=True)
def __format__(self: Tensor, spec: str) -> str:
    concrete = not is_traced(self)
    return format(item(self), spec) if concrete and not self.ndim else object.__format__(self, spec)
