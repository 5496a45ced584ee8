"""Checks on an op's static arguments, and on values that exist only when its kernel runs."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._kernel.arrays import TracedNumber, dtype_of, is_number, values
from jaxstride._kernel.effects import Check, get_effects
from jaxstride._numpy.tracing import emit_check, is_numpy_trace
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.dtypes import DType, Kind
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics, variants
from jaxstride._xla.kernels import reductions
from jaxstride._xla.primitives import runtime_checks
from jaxstride._xla.primitives.runtime_checks import ValueCheck


def check_number(number: object, check: Check) -> None:
    """Call `check` with a Python number argument, before the kernel runs."""
    if isinstance(number, TracedNumber):
        get_effects().number_checks.append((number.position, check))
    elif not isinstance(number, Tensor):
        check(number)


def refuse(failed: Array, error: type[Exception], message: str, value: Array | None = None) -> None:
    """Raise if any of `failed` is true, eagerly or under checkify. `{}` in the message shows `value`."""
    value = cast(Array, np.uint32(0)) if value is None else value
    if is_numpy_trace():

        def check_values(failed: np.ndarray, value: np.ndarray) -> None:
            if failed.any():
                raise error(message.replace("{}", str(value.item())))

        return emit_check(check_values, failed, value)
    if value.dtype.itemsize < 4:
        value = value.astype(np.float32 if jnp.issubdtype(value.dtype, jnp.floating) else np.int32)
    get_effects().error_states.append(
        runtime_checks.pack_error_state(
            reductions.reduce_max(failed, None).any() if failed.size else failed.any(), value
        )
    )
    get_effects().value_checks.append(ValueCheck(error, message, value.dtype))


def check_range(array: Array, low: float, high: float, error: type[Exception], message: str) -> None:
    """Raise `error` for a value outside [low, high], or NaN. It calls `refuse`."""
    if array.size and is_numpy_trace():

        def check_values(array: np.ndarray) -> None:
            smallest, largest = array.min().item(), array.max().item()
            if not low <= smallest <= largest <= high:
                raise error(message.replace("{}", str(smallest if smallest < low else largest)))

        emit_check(check_values, array)
    elif array.size:
        array = lax.stop_gradient(array)
        if jnp.issubdtype(array.dtype, jnp.integer):
            low, high = max(low, np.iinfo(array.dtype).min), min(high, np.iinfo(array.dtype).max)

        def find_invalid_value(array: Array) -> Array:
            value = reductions.smallest(array)
            return jnp.where(value < low, value, reductions.largest(array)) if high < np.inf else value

        if array.size < 2**16 or numerics.is_inexact(array):
            value = find_invalid_value(array)
        else:  # A min and a max of integers are slower than this comparison.
            is_inside = ~reductions.reduce_max((array < low) | (array > high), None)
            value = variants.run_with_fallback(
                is_inside, lambda array: jnp.full_like(array.ravel()[0], math.ceil(low)), find_invalid_value, array
            )
        refuse(~((value >= low) & (value <= high)), error, message, value)


def check_representable(number: object, dtype: DType) -> None:
    """Raise if `number` would overflow `dtype`. Unsigned types wrap small negative ints."""

    def check_value(value: dtypes.Number) -> None:
        size = abs(value.real)
        if dtype.category is Kind.INT:
            limits = np.iinfo(dtype.dtype)
            low = limits.min or (-limits.max if isinstance(value, int) else 0)
            fits = low <= value.real <= limits.max
        else:
            fits = not float(jnp.finfo(dtype.dtype).max) < size < float("inf")
        if not fits or (value.imag and not dtype.is_complex):
            raise RuntimeError(f"{value} does not fit {dtype.name}. Use a dtype that holds it.")

    if dtype.category is not Kind.BOOL:
        check_number(number, check_value)


_KIND_NAMES = {"b": "bool", "i": "integer", "f": "floating-point", "c": "complex"}


def check_dtype(dtype: DType, kinds: str, error: type[Exception] = NotImplementedError) -> None:
    """Raise unless `kinds` has the first letter of the dtype's category: bool, integer, float or complex."""
    if "bifc"[dtype.category] not in kinds:
        accepted = " or ".join(_KIND_NAMES[kind] for kind in kinds)
        raise error(f"needs {accepted} values, got {dtype.name}. Cast with .to(dtype).")


def check_real_dtype(dtype: DType, kinds: str = "bif") -> None:
    """For an op that is undefined on complex numbers, where PyTorch raises TypeError."""
    check_dtype(dtype, kinds, TypeError if dtype.is_complex else NotImplementedError)


def check_same_dtype(*tensors: Tensor | None) -> DType:
    first, *others = (tensor.dtype for tensor in tensors if tensor is not None)
    for other in others:
        if other is not first:
            raise RuntimeError(f"got both {first.name} and {other.name} operands. Cast one with .to(dtype).")
    return first


def check_ndim(
    tensor: Tensor, low: int, high: int | None = None, name: str = "input", error: type[Exception] = RuntimeError
) -> None:
    """Raise unless the rank is in [low, high]. `high=None` is no upper bound."""
    if tensor.ndim < low or (high is not None and tensor.ndim > high):
        count = f"at least {low}" if high is None else low if low == high else f"{low} to {high}"
        raise error(f"{name} needs {count} dimensions, got shape {tensor._layout.shape}. Reshape or unsqueeze it.")


def check_shape(tensor: Tensor, shape: tuple[int, ...], name: str) -> None:
    if tensor._layout.shape != tuple(shape):
        raise RuntimeError(f"{name} has shape {tensor._layout.shape}. It must have shape {tuple(shape)}.")


def check_choice(name: str, value: object, choices: Collection[object], error: type[Exception]) -> None:
    if value not in choices:
        raise error(f"{name}={value!r} is not supported. Use one of {list(choices)}.")


def fill(value: Operand, dtype: DType) -> Array:
    """A number or 0-dim tensor as a scalar array, checked to fit `dtype`."""
    if getattr(value, "ndim", 0):
        raise RuntimeError(f"the value has shape {tuple(np.shape(value))}. Pass a single number.")
    check_representable(value, dtype)
    if dtype_of(value).is_complex and not is_number(value) and dtype.category is not Kind.BOOL:
        check_dtype(dtype, "c", RuntimeError)
    return values(value, dtype)


def check_mask(mask: Tensor) -> Array:
    if mask.dtype is not dtypes.bool_:
        raise RuntimeError(f"the mask must be bool, got {mask.dtype.name}. Use .bool().")
    return values(mask)


def checked_index(index: Tensor, size: int, dim: int, wraps: bool, error: type[Exception] | None = IndexError) -> Array:
    """An index tensor as non-negative int32 values. `wraps` allows negative indices.

    An index out of range raises `error`, if that is given, and becomes -1 or `size`.
    """
    if index.dtype.category is not Kind.INT:
        raise RuntimeError(f"an index must hold integers, got {index.dtype.name}. Use .long().")
    array = values(index, dtypes.int32 if index.itemsize < 4 else None if index.dtype.is_signed else dtypes.int64)
    low = -size if wraps else 0
    if error and index.numel() and not size:
        raise error(f"dimension {dim} has size 0, so no index is in range. Pass an empty index.")
    if error:
        message = f"index {{}} is out of range for dimension {dim}, which has size {size}. "
        check_range(array, low, size - 1, error, message + f"It must satisfy {low} <= index < {size}.")
    array = jnp.where(array < 0, array + size, array) if wraps else array
    return (array if error and is_numpy_trace() else jnp.clip(array, -1, size)).astype(np.int32)
