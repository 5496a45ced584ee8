"""Tensors from numbers and nested lists."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np

from jaxstride._tensor import dtypes
from jaxstride._tensor.dtypes import DType, Kind
from jaxstride._tensor.host import ARRAY_TYPES, as_operand, from_host
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import DeviceOrSharding, PyTree
from jaxstride.layout.core import Layout
from jaxstride.ops.movement.concatenation import stack
from jaxstride.ops.movement.copies import to


def _infer_dtype(leaves: list[Any]) -> DType:
    """Python floats are float32. NumPy scalars and tensors bring their own dtype."""
    output = set()
    for leaf in {(type(leaf), getattr(leaf, "dtype", None)): leaf for leaf in leaves}.values():
        if hasattr(leaf, "dtype"):
            output.add(dtypes.resolve_dtype(leaf.dtype))
        elif isinstance(leaf, dtypes.Number):
            output.add(dtypes.int64 if type(leaf) is int else dtypes.get_number_dtype(leaf))
        else:
            raise TypeError(f"cannot hold {leaf!r}, a {type(leaf).__name__}. Pass numbers.")
    return functools.reduce(dtypes.promote_types, output) if output else dtypes.float32


def from_sequence(data: PyTree, dtype: DType | None = None, device: DeviceOrSharding | None = None) -> Tensor:
    leaves = [data]
    while any(issubclass(kind, list | tuple | range) for kind in set(map(type, leaves))):
        leaves = [x for y in leaves for x in (y if isinstance(y, list | tuple | range) else [y])]
    inferred = _infer_dtype(leaves)
    dtype = dtype or inferred
    if any(issubclass(kind, Tensor | jax.Array | jax.core.Tracer) for kind in set(map(type, leaves))):
        stacked = _stack_nested(data, dtype)
        return stacked if device is None else to(stacked, device)
    host = np.array(data)
    if inferred.is_complex and dtype.category in (Kind.INT, Kind.FLOAT):
        raise TypeError(f"complex numbers do not fit {dtype.name}. Take their real parts.")
    if dtype.category is Kind.INT and host.size:
        if host.dtype.kind == "f" and np.abs(host).max() >= 2**53:  # It may have rounded an integer.
            host = np.array(data, object)
        limits, (low, high) = np.iinfo(dtype.dtype), np.array([host.min(), host.max()], host.dtype).tolist()
        if not (limits.min or -limits.max) <= low <= high <= limits.max:
            error = ValueError if isinstance(high, int) and dtype is dtypes.int64 else RuntimeError
            raise error(f"values from {low} to {high} do not fit {dtype.name}. Use a dtype that holds them.")
    return from_host(host, Layout.contiguous(host.shape), dtype, device)


def _stack_nested(data: PyTree, dtype: DType) -> Tensor:
    """Nested lists that hold tensors or JAX arrays, which may be traced."""
    if isinstance(data, (Tensor, *ARRAY_TYPES)):
        return to(as_operand(data), dtype)
    if not isinstance(data, list | tuple) or not data:
        return from_sequence(data, dtype)
    parts = [_stack_nested(item, dtype) for item in data]
    if len({part.shape for part in parts}) > 1:
        raise ValueError(f"a list holds items of the shapes {[tuple(part.shape) for part in parts]}. Make them equal.")
    return stack(parts).contiguous()
