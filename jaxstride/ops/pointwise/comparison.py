"""Pointwise comparisons, logic and bounds."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._kernel.arrays import is_number, promote, result, values, wide
from jaxstride._kernel.checks import check_dtype, check_number, check_representable, check_same_dtype
from jaxstride._kernel.elementwise import Rule, apply_elementwise, layout_for
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.variants import Formula
from jaxstride.ops.pointwise.op_factories import make_binary_op


def _make_nan_skipping(compare: Formula) -> Formula:
    """A maximum or minimum that ignores NaN. Equal operands share the gradient."""

    def is_first_selected(x: Array, y: Array) -> Array:
        return compare(x, y) | (x == y) | (y != y)

    return numerics.differentiated(
        lambda x, y: jnp.where(is_first_selected(x, y), x, y),
        lambda dx, _, x, y: jnp.where(x == y, dx / 2, jnp.where(is_first_selected(x, y), dx, 0)),
        lambda dy, _, x, y: jnp.where(x == y, dy / 2, jnp.where(is_first_selected(x, y), 0, dy)),
    )


eq = make_binary_op("eq", jnp.equal, "input == other.", rule=Rule.NUMBER_SECOND)
ne = make_binary_op("ne", jnp.not_equal, "input != other.", rule=Rule.NUMBER_SECOND)
lt = make_binary_op("lt", jnp.less, "input < other.", "bif", Rule.NUMBER_SECOND)
le = make_binary_op("le", jnp.less_equal, "input <= other.", "bif", Rule.NUMBER_SECOND)
gt = make_binary_op("gt", jnp.greater, "input > other.", "bif", Rule.NUMBER_SECOND)
ge = make_binary_op("ge", jnp.greater_equal, "input >= other.", "bif", Rule.NUMBER_SECOND)
logical_and = make_binary_op("logical_and", jnp.logical_and, "Whether both are non-zero.")
logical_or = make_binary_op("logical_or", jnp.logical_or, "Whether either is non-zero.")
logical_xor = make_binary_op("logical_xor", jnp.logical_xor, "Whether exactly one is non-zero.")
maximum = make_binary_op("maximum", numerics.maximum, "The larger of each pair. NaN propagates.", "bif", Rule.ORDERS)
minimum = make_binary_op("minimum", numerics.minimum, "The smaller of each pair. NaN propagates.", "bif", Rule.ORDERS)
fmax = make_binary_op(
    "fmax", _make_nan_skipping(jnp.greater), "The larger of each pair. NaN loses.", "bif", Rule.ORDERS
)
fmin = make_binary_op("fmin", _make_nan_skipping(jnp.less), "The smaller of each pair. NaN loses.", "bif", Rule.ORDERS)


@op(method=True)
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Whether |input - other| <= atol + rtol * |other|."""
    is_exact = check_same_dtype(input, other).category <= dtypes.Kind.INT
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"rtol={rtol} and atol={atol} must not be negative.")
    layout = layout_for((input, other))
    if not is_exact:
        close = apply_elementwise(
            lambda x, y: jnp.isclose(x, y, rtol, atol, equal_nan), layout, wide(input), wide(other)
        )
        return result(close, None, layout)
    x, y = values(input, dtypes.int64), values(other, dtypes.int64)
    gap = (jnp.maximum(x, y) - jnp.minimum(x, y)).astype(np.uint64)
    return result(gap <= atol + rtol * jnp.abs(y.astype(np.float64)), None, layout)


@op
def _all_close(input: Tensor, other: Tensor, *tolerances: Any) -> Tensor:
    return result(values((isclose(input, other, *tolerances) if tolerances else eq(input, other)).all()))


@op(kind="composite", method=True)
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere, as a Python bool."""
    return bool(_all_close(input, other, rtol, atol, equal_nan))


@op(kind="composite", method=True)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all values are equal, as a Python bool."""
    return input.shape == other.shape and bool(_all_close(input, other))


def _clamp_values(x: Array, low: Array, high: Array) -> Array:
    return numerics.minimum(numerics.maximum(x, low), high)


def _make_number_clamp(formula: Formula, is_inside: Formula, bound_count: int) -> Formula:
    """With Python numbers as bounds, only elements strictly inside them get a gradient."""
    bound_rules = [lambda tangent, *_: jnp.zeros_like(tangent)] * bound_count
    return numerics.differentiated(
        formula, lambda dx, _, *operands: jnp.where(is_inside(*operands), dx, 0), *bound_rules
    )


_clamp_above_number = _make_number_clamp(numerics.maximum, jnp.greater, 1)
_clamp_below_number = _make_number_clamp(numerics.minimum, jnp.less, 1)
_clamp_to_numbers = _make_number_clamp(_clamp_values, lambda x, low, high: (x > low) & (x < high), 2)


def _split_at_bound(tangent: Array, is_selected: Array, is_at_bound: Array, low: Array, high: Array) -> Array:
    return jnp.where(is_at_bound & (low < high), tangent / 2, jnp.where(is_selected, tangent, 0))


_clamp_to_tensors = numerics.differentiated(
    _clamp_values,
    lambda dx, _, x, low, high: _split_at_bound(dx, ~((x < low) | (x > high)), (x == low) | (x == high), low, high),
    lambda dlow, _, x, low, high: _split_at_bound(dlow, (x < low) & (low <= high), x == low, low, high),
    lambda dhigh, _, x, low, high: _split_at_bound(
        dhigh, (x > high) & (low <= high) | (high < low), x == high, low, high
    ),
)


def _saturate_bound(bound: Operand | None, dtype: DType, is_upper: int) -> Operand | None:
    """A bound outside an integer dtype's range is accepted if it cannot affect any element."""
    if bound is None or not is_number(bound) or dtype.category is not dtypes.Kind.INT:
        check_representable(bound, dtype) if bound is not None else None
        return bound
    limits = dtypes.iinfo(dtype)

    def check_value(value: int) -> None:
        if value < limits.min if is_upper else value > limits.max:
            raise RuntimeError(f"{'max' if is_upper else 'min'}={value} does not fit {dtype.name}. Use a wider dtype.")

    check_number(bound, check_value)
    if not isinstance(bound, Tensor):
        return int(np.clip(bound, limits.min, limits.max, dtype=object))
    return result(values(bound).clip(limits.min, np.minimum(limits.max, 2**63 - 1, dtype=object)), dtype)


@op(method="clamp clip", out=CASTS, is_pointwise=True)
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit each element to [min, max]. If min > max, every element becomes max."""
    bounds = [bound for bound in (min, max) if bound is not None]
    if not bounds:
        raise RuntimeError("min and max are both None. Pass at least one.")
    dtype = promote(input, *bounds)
    check_dtype(dtype, "if" if len(bounds) == 2 else "bif")
    layout = layout_for((input, *(bound for bound in bounds if not is_number(bound))), dtype)
    min, max = (_saturate_bound(bound, dtype, is_upper) for is_upper, bound in enumerate((min, max)))
    bounds = [bound for bound in (min, max) if bound is not None]
    if all(map(is_number, bounds)):
        limit = _clamp_above_number if max is None else _clamp_below_number if min is None else _clamp_to_numbers
    else:
        limit = numerics.maximum if max is None else numerics.minimum if min is None else _clamp_to_tensors
    return result(apply_elementwise(limit, layout, *(wide(x, dtype) for x in (input, *bounds))), dtype, layout)


clip = clamp


@op(method=True, out=CASTS, is_pointwise=True)
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """`clamp` with a lower bound only."""
    return clamp(input, min)


@op(method=True, out=CASTS, is_pointwise=True)
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """`clamp` with an upper bound only."""
    return clamp(input, None, max)
