"""Pointwise arithmetic on two or three operands."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._kernel.arrays import dtype_of, is_number, layout_of, promote, result, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_representable, check_same_dtype, refuse
from jaxstride._kernel.elementwise import Rule, apply_elementwise, is_literal, layout_for, pointwise
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand, Out, Scalar
from jaxstride._tensor.dtypes import DType, Kind, Number
from jaxstride._tensor.host import ARRAY_TYPES, as_operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import elementary
from jaxstride._xla.variants import Formula
from jaxstride.layout.core import Layout
from jaxstride.ops.pointwise.op_factories import EITHER_NUMBER, check_numbers, make_binary_op

TO_FLOAT, NUMBER_SECOND = Rule.TO_FLOAT, Rule.NUMBER_SECOND
SCALING = Rule.EXACT_NUMBERS | Rule.TWO_NUMBERS


def _make_scaler(alpha: Scalar, dtype: DType) -> Formula:
    """A function that scales by `alpha`, which must be of no higher kind than `dtype`."""
    if is_literal(alpha, 1):
        return lambda x: x
    kind = dtype_of(alpha).category
    if kind > max(dtype.category, Kind.INT) or (kind is Kind.BOOL and dtype.category is not kind):
        raise RuntimeError(f"a {kind.name.lower()} alpha cannot scale {dtype.name}. Pass an int, or cast the tensors.")
    check_representable(alpha, dtype)
    return lambda x: x * wide(alpha, dtype)


@op(method=True, out=CASTS, is_pointwise=True)
def add(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """input + alpha * other."""
    scaled = _make_scaler(alpha, promote(input, other))
    return pointwise(lambda x, y: x + scaled(y), input, other)


@op(method=True, out=CASTS, is_pointwise=True)
def sub(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """input - alpha * other."""
    if dtypes.bool_ in (dtype_of(input), dtype_of(other)):
        raise NotImplementedError("bools cannot be subtracted. Use ^ or ~, or cast with .int().")
    scaled = _make_scaler(alpha, promote(input, other))
    return pointwise(lambda x, y: x - scaled(y), input, other)


@op(out=CASTS, is_pointwise=True)
def rsub(input: Tensor, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    """other - alpha * input."""
    return sub(other, input, alpha=alpha)


def _make_division(of_integers: Formula, of_floats: Formula) -> Formula:
    def compute_values(x: Array, y: Array) -> Array:
        if numerics.is_inexact(x):
            return of_floats(x, y)
        refuse(y == 0, RuntimeError, "an integer was divided by zero. Cast to a float dtype to get inf.")
        return jnp.where(y == 0, dtypes.get_fill_value(dtypes.resolve_dtype(x.dtype)), of_integers(x, y))

    return compute_values


def _compute_floor_quotient(x: Array, y: Array) -> Array:
    x, y = lax.stop_gradient((x, y))
    rest = elementary.rem(x, y)
    exact = jnp.round(numerics.divide(x - rest, y)) - ((rest != 0) & ((y < 0) != (rest < 0)))
    return jnp.where(y == 0, x / y, jnp.where(exact == 0, jnp.copysign(exact, x / y), exact))


def _compute_floor_remainder(x: Array, y: Array) -> Array:
    rest = elementary.rem(x, y)
    return jnp.where((rest != 0) & ((y < 0) != (rest < 0)), rest + y, rest)


def _compute_truncated_quotient(x: Array, y: Array) -> Array:
    return jnp.trunc(numerics.divide(*lax.stop_gradient((x, y))))


def _pass_tangent(d: Array, *_: Array) -> Array:
    return d


_floor_divide = _make_division(jnp.floor_divide, _compute_floor_quotient)
_truncate_divide = _make_division(lax.div, _compute_truncated_quotient)
_remainder = _make_division(
    jnp.remainder,
    numerics.differentiated(
        _compute_floor_remainder, _pass_tangent, lambda dy, _, x, y: -dy * _compute_floor_quotient(x, y)
    ),
)
_fmod = _make_division(
    lax.rem,
    numerics.differentiated(elementary.rem, _pass_tangent, lambda dy, _, x, y: -dy * _compute_truncated_quotient(x, y)),
)

_copysign = numerics.differentiated(
    jnp.copysign, lambda dx, z, x, y: dx * (jnp.sign(x) * jnp.sign(z)), lambda dy, z, x, y: jnp.zeros_like(z)
)


mul = make_binary_op("mul", jnp.multiply, "input * other.", rule=SCALING)
true_divide = make_binary_op("true_divide", numerics.divide, "input / other.", rule=SCALING | TO_FLOAT)
floor_divide = make_binary_op("floor_divide", _floor_divide, "Divide and round down.", "if", SCALING)
remainder = make_binary_op("remainder", _remainder, "%, with the divisor's sign.", "if", EITHER_NUMBER)
fmod = make_binary_op("fmod", _fmod, "%, with the dividend's sign.", "if", NUMBER_SECOND)
atan2 = make_binary_op("atan2", numerics.atan2, "The angle of the point (other, input).", "f", TO_FLOAT)
copysign = make_binary_op("copysign", _copysign, "Take other's sign.", "f", TO_FLOAT | NUMBER_SECOND)
hypot = make_binary_op("hypot", numerics.hypot, "sqrt(input**2 + other**2), without overflow.", "f")
logaddexp = make_binary_op("logaddexp", numerics.logaddexp, "log(exp(input) + exp(other)).", "fc")
bitwise_and = make_binary_op("bitwise_and", lax.bitwise_and, "input & other.", "bi", EITHER_NUMBER)
bitwise_or = make_binary_op("bitwise_or", lax.bitwise_or, "input | other.", "bi", EITHER_NUMBER)
bitwise_xor = make_binary_op("bitwise_xor", lax.bitwise_xor, "input ^ other.", "bi", EITHER_NUMBER)
bitwise_left_shift = make_binary_op("bitwise_left_shift", lax.shift_left, "x << y.", "i", EITHER_NUMBER)
bitwise_right_shift = make_binary_op("bitwise_right_shift", jnp.right_shift, "x >> y.", "i", EITHER_NUMBER)


@op(method=True, out=CASTS, is_pointwise=True)
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, rounded toward zero for "trunc" and down for "floor"."""
    check_choice("rounding_mode", rounding_mode, (None, "trunc", "floor"), RuntimeError)
    if rounding_mode == "trunc":
        return pointwise(_truncate_divide, input, other, kinds="if", rule=SCALING)
    return floor_divide(input, other) if rounding_mode else true_divide(input, other)


def _compute_base_tangent(dx: Array, _: Array, x: Array, y: Array) -> Array:
    return jnp.where(y == 0, 0, dx * jnp.where(y == 0, 0, y * _inexact_power(x, y - 1)))


def _compute_exponent_tangent(dy: Array, power: Array, x: Array, y: Array) -> Array:
    flat = (x == 0) & (y.real >= 0) & (y.imag == 0)
    return dy * jnp.where(flat, 0, power * lax.log(jnp.where(flat, 1, x)))


_inexact_power = numerics.differentiated(
    lambda x, y: jnp.where(y == 0, 1, lax.pow(x, y)) if jnp.iscomplexobj(x) else elementary.power(x, y),
    _compute_base_tangent,
    _compute_exponent_tangent,
)


def _compute_power(x: Array, y: Array) -> Array:
    if numerics.is_inexact(x):
        return _inexact_power(x, y)
    product, base = jnp.ones_like(x), x
    for bit in range(x.dtype.itemsize * 8):  # `jnp.power` reads only six bits of the exponent.
        product, base = jnp.where((y >> bit) & 1, product * base, product), base * base
    return jnp.where((y < 0) & (jnp.abs(x) != 1), 0, product)


def _apply_with_number(formula: Formula, input: Operand, exponent: Operand) -> Tensor:
    """If the other operand is a number, the result's strides depend only on the tensor."""
    dtype = promote(input, exponent)
    layout = layout_for((input,), dtype) if is_number(exponent) else Layout.contiguous(layout_of(exponent).shape)
    arrays = wide(input, dtype), wide(exponent, dtype)
    return result(apply_elementwise(formula, layout, *arrays), dtype, layout)


@op(out=CASTS, is_pointwise=True)
def _pow(input: Operand, exponent: Operand) -> Tensor:
    check_numbers(input, exponent, EITHER_NUMBER)
    if is_number(input) or is_number(exponent):
        return _apply_with_number(_compute_power, input, exponent)
    return pointwise(_compute_power, input, exponent, kinds="ifc")


@op(out=CASTS, is_pointwise=True)
def _pow_static(input: Tensor, exponent: Number) -> Tensor:
    """A static exponent, which XLA turns into a few multiplications or a root."""
    roots: dict[Number, Formula] = {0.5: numerics.sqrt, -0.5: elementary.rsqrt}

    def compute_values(x: Array, _: Array) -> Array:
        if x.dtype == bool:
            return x | (not exponent)
        return roots[exponent](x) if exponent in roots else lax.integer_pow(x, int(exponent.real))

    return _apply_with_number(compute_values, input, exponent)


@op(kind="composite", method=True)
def pow(input: Operand, exponent: Operand, *, out: Out = None) -> Tensor:
    """input to the power of exponent."""
    exponent = exponent.item() if isinstance(exponent, np.generic) else exponent
    if isinstance(exponent, int | float) and isinstance(input, (Tensor, *ARRAY_TYPES)):
        input = as_operand(input)
        if input.dtype.category <= Kind.INT and isinstance(exponent, int) and exponent < 0:
            raise RuntimeError(f"integers cannot be raised to the negative power {exponent}. Cast with .float() first.")
        if exponent in (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4):
            return _pow_static(input, exponent, out=out)
    return _pow(input, exponent, out=out)


@op(method=True, out=CASTS, is_pointwise=True)
def square(input: Tensor) -> Tensor:
    """x * x."""
    return _pow_static(input, 2)


def _interpolate_linearly(x: Array, y: Array, w: Array) -> Array:
    """Starting from the nearer end makes both ends exact."""
    return jnp.where(jnp.abs(w) < 0.5, x + w * (y - x), y - (y - x) * (1 - w))


@op(method=True, out=CASTS, is_pointwise=True)
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """input + weight * (end - input)."""
    dtype = check_same_dtype(input, end, weight if isinstance(weight, Tensor) and weight.ndim else None)
    check_dtype(dtype, "fc")
    x, y, w = wide(input), wide(end), values(weight, dtypes.to_opmath(dtype))
    layout = layout_for((input, end) if is_number(weight) else (input, end, weight))
    return result(apply_elementwise(_interpolate_linearly, layout, x, y, w), dtype, layout)


def _add_scaled(combine: Formula, input: Tensor, a: Tensor, b: Tensor, value: Scalar) -> Tensor:
    computed = dtypes.to_opmath(promote(input, a, b))
    check_representable(value, computed)
    scale = values(value, computed)
    return pointwise(lambda x, y, z: x + combine(scale * y, z), input, a, b, kinds="ifc")


@op(method=True, out=CASTS, is_pointwise=True)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """input + value * tensor1 * tensor2."""
    return _add_scaled(jnp.multiply, input, tensor1, tensor2, value)


@op(method=True, out=CASTS, is_pointwise=True)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
    """input + value * tensor1 / tensor2."""
    check_dtype(promote(tensor1, tensor2), "fc", RuntimeError)
    return _add_scaled(numerics.divide, input, tensor1, tensor2, value)


def _make_complex(formula: Formula, first: Tensor, second: Tensor) -> Tensor:
    for part in (first, second):
        if part.dtype not in (dtypes.float32, dtypes.float64):
            raise NotImplementedError(f"needs float32 or float64, got {part.dtype.name}. Use .float().")
    check_same_dtype(first, second)
    return pointwise(formula, first, second)


@op
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """Complex numbers from their real and imaginary parts."""
    return _make_complex(lax.complex, real, imag)


@op
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Complex numbers from their magnitudes and angles."""
    return _make_complex(lambda r, a: lax.complex(r * numerics.cos(a), r * numerics.sin(a)), abs, angle)
