"""Evenly spaced numbers."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import dtype_of, result, values, wide
from jaxstride._kernel.checks import check_dtype, fill
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand, Out, Scalar
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType, Kind, Number, float32, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import barriers, numerics
from jaxstride.layout.core import computable_shape
from jaxstride.ops.creation.constants import parse_shape


def _compute_progression(count: int, start: Number, step: Number, dtype: DType) -> Array:
    """`start + i * step`, rounded once, as if computed in float64."""
    if dtype is dtypes.float64:
        return start + lax.iota(dtype.dtype, count) * step
    if count <= 2**16 or dtype.is_complex:
        return jnp.asarray((start + np.arange(count) * step).astype(dtype.dtype))
    # Two short float64 tables, each split into a float32 and its rounding error.
    rows = start + np.arange(0, count, 2**12)[:, None] * step
    columns = np.arange(2**12) * step
    (a, a_error), (b, b_error) = (
        (jnp.asarray(t.astype(np.float32)), (t - t.astype(np.float32)).astype(np.float32)) for t in (rows, columns)
    )
    total = a + b
    rounding_error = (a - (total - (total - a))) + (b - (total - a))  # Knuth's two-sum.
    return (total + (rounding_error + a_error + b_error)).reshape(-1)[:count]


@op(creates=True)
def _arange(start: Scalar, count: int, bounds: tuple[Number, Number], *, dtype: DType) -> Tensor:
    """An integer start is a run-time argument, so a loop over starts compiles once."""
    shift, step = bounds
    check_dtype(dtype, "ifc")
    computable_shape([count])
    if isinstance(step, int) and isinstance(shift, int) and dtype.category is Kind.INT:
        stride = np.array(step).astype(dtype.dtype)
        return result(values(start, dtype) + lax.iota(dtype.dtype, count) * stride)
    return result(_compute_progression(count, shift, step, dtype), dtype)


@op(kind="composite", creates=True)
def arange(
    start: Any = None,
    end: Any = None,
    step: Any = 1,
    *,
    out: Out = None,
    dtype: DType | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """The numbers from `start` (default 0) up to but excluding `end`, `step` apart."""
    if start is None and end is None:
        raise TypeError("needs an end. Pass arange(end) or arange(start, end).")
    bounds = (0, start, step) if end is None else (start or 0, end, step)
    start, end, step = (x.item() if hasattr(x, "item") else x for x in bounds)
    if not step or not math.isfinite(start) or not math.isfinite(end) or (end - start) * step < 0:
        raise RuntimeError(
            f"cannot step from {start} to {end} by {step}. "
            "The bounds must be finite, and the step must lead from one to the other."
        )
    whole = all(isinstance(x, int) for x in (start, end, step))
    default = dtypes.int64 if whole else float32
    final = requested(dtype, default)
    count = -((start - end) // step) if whole else math.ceil((end - start) / step)
    if final.category is Kind.INT:
        if whole and not all(-(2**63) <= bound < 2**63 for bound in (start, end, step)):
            raise RuntimeError(f"the range from {start} to {end} does not fit int64. Use a floating-point dtype.")
        start, step = int(start), int(step)  # The length follows from the bounds before they are truncated.
    first, shift = (start, 0) if final.category is Kind.INT else (0, start)
    return _arange(first, count, (shift, step), dtype=final, out=out, device=device)


@op(creates=True)
def linspace(start: Operand, end: Operand, steps: int, *, dtype: DType | None = None) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    is_complex = dtype_of(start).is_complex or dtype_of(end).is_complex
    dtype = requested(dtype, dtypes.complex64 if is_complex else float32)
    check_dtype(dtype, "c" if is_complex else "ifc", RuntimeError)
    (steps,) = parse_shape((steps,))
    first, last = (fill(bound, dtype) for bound in (start, end))
    inexact = dtypes.float64 if dtype.category is Kind.INT else dtype
    first, last = (wide(result(bound), inexact) for bound in (first, last))
    index = lax.iota(np.int32, steps)
    # Each half counts from its own end, which makes both ends exact.
    is_first_half = index < max(steps // 2, 1)
    count, gaps = jnp.where(is_first_half, index, index - (steps - 1)), max(steps - 1, 1)
    distance = numerics.divide(last - first, gaps) * count
    # PyTorch rounds the product before it adds, and truncation shows that. XLA would fuse the two.
    distance = barriers.prevent_fma_contraction(distance, first) if dtype.category is Kind.INT else distance
    ramp = jnp.where(is_first_half, first, last) + distance
    return result(ramp, dtype)
