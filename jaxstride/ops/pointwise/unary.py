"""Pointwise functions of one tensor."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._dispatch.views import make_write_back_view
from jaxstride._kernel.arrays import result, result_like, values
from jaxstride._kernel.checks import check_dtype
from jaxstride._kernel.elementwise import Rule, pointwise
from jaxstride._tensor.dtypes import to_inexact, to_real
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import elementary
from jaxstride.layout.views import make_owning_layout
from jaxstride.ops.pointwise.op_factories import make_unary_op


def _sign(x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return x / jnp.where(x == 0, 1, numerics.magnitude(x))
    return x if x.dtype == bool else (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)


def _angle(x: Array) -> Array:
    real = not jnp.iscomplexobj(x)
    return (
        jnp.where(x != x, jnp.nan, jnp.signbit(x) * x.dtype.type(math.pi)) if real else numerics.atan2(x.imag, x.real)
    )


@jax.custom_jvp
def _log2(x: Array) -> Array:
    """Exact at powers of two, so that `log2(n).floor()` is right."""
    quotient = numerics.divide(numerics.log(x), math.log(2))
    if jnp.iscomplexobj(x):
        return quotient
    mantissa = x.view(f"u{x.dtype.itemsize}") & (2 ** jnp.finfo(x.dtype).nmant - 1)
    return jnp.where(mantissa == 0, jnp.round(quotient), quotient)


_log2.defjvps(lambda dx, _, x: dx / (x * math.log(2)))


def _compute_acosh_derivative(x: Array) -> Array:
    x = x if jnp.iscomplexobj(x) else jnp.abs(x)  # Finite below -1, so that masking such a value out works.
    return lax.rsqrt(x - 1) * lax.rsqrt(x + 1)


def _sinc(x: Array) -> Array:
    t = jnp.where(x == 0, 1, x * math.pi)
    return jnp.where(x == 0, 1, numerics.divide(numerics.sin(t), t))


def _compute_sinc_derivative(x: Array) -> Array:
    """Near 0 the two terms of the closed form cancel, so a Taylor series is used there."""
    t = x * math.pi
    is_small = jnp.abs(t) < jnp.finfo(x.dtype).eps ** (1 / 8)
    small, large = jnp.where(is_small, t, 0), jnp.where(is_small, 1, t)
    series = small * (-1 / 3 + small**2 * (1 / 30 - small**2 / 840))
    return math.pi * jnp.where(is_small, series, (numerics.cos(large) - numerics.sin(large) / large) / large)


# JAX's rule squares `x`, which overflows.
_reciprocal = numerics.differentiated(
    lambda x: numerics.divide(jnp.ones_like(x), x), lambda dx, inverse, x: -dx * inverse * inverse
)


_exp2 = numerics.differentiated(elementary.exp2, lambda dx, power, _: dx * (power * math.log(2)))


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + jnp.exp(-x)) if jnp.iscomplexobj(x) else lax.logistic(x)


SAME, KEEPS_INTS = Rule.SAME, Rule.KEEPS_INTS

acos = make_unary_op("acos", elementary.acos, "The inverse cosine.")
acosh = make_unary_op(
    "acosh", numerics.with_derivative(jnp.arccosh, _compute_acosh_derivative), "The inverse hyperbolic cosine."
)
asin = make_unary_op("asin", elementary.asin, "The inverse sine.")
asinh = make_unary_op("asinh", jnp.arcsinh, "The inverse hyperbolic sine.")
atan = make_unary_op("atan", elementary.atan, "The inverse tangent.")
atanh = make_unary_op("atanh", jnp.arctanh, "The inverse hyperbolic tangent.")
cos = make_unary_op("cos", numerics.cos, "The cosine.")
cosh = make_unary_op("cosh", lax.cosh, "The hyperbolic cosine.")
sin = make_unary_op("sin", numerics.sin, "The sine.")
sinh = make_unary_op("sinh", lax.sinh, "The hyperbolic sine.")
sinc = make_unary_op(
    "sinc", numerics.with_derivative(_sinc, _compute_sinc_derivative), "sin(pi x) / (pi x), and 1 at 0."
)
tan = make_unary_op("tan", numerics.differentiated(elementary.tan, lambda dx, y, _: dx * (1 + y * y)), "The tangent.")
tanh = make_unary_op("tanh", lax.tanh, "The hyperbolic tangent.")
exp = make_unary_op("exp", numerics.exp, "e to the power of each element.")
exp2 = make_unary_op("exp2", _exp2, "2 to the power of each element.")
expm1 = make_unary_op("expm1", numerics.with_derivative(lax.expm1, lax.exp), "exp(x) - 1, accurate near 0.")
log = make_unary_op("log", numerics.log, "The natural logarithm.")
log2 = make_unary_op("log2", _log2, "The logarithm to base 2.")
log10 = make_unary_op("log10", lambda x: numerics.divide(numerics.log(x), math.log(10)), "The logarithm to base 10.")
log1p = make_unary_op("log1p", lax.log1p, "log(1 + x), accurate near 0.")
sigmoid = make_unary_op("sigmoid", _sigmoid, "1 / (1 + exp(-x)).")
erf = make_unary_op("erf", lax.erf, "The error function.", "f")
erfc = make_unary_op("erfc", lax.erfc, "1 - erf(x), accurate for large x.", "f")
erfinv = make_unary_op("erfinv", lax.erf_inv, "The inverse error function.", "f")
sqrt = make_unary_op("sqrt", numerics.sqrt, "The square root.")
rsqrt = make_unary_op("rsqrt", numerics.rsqrt, "1 / sqrt(x).")
reciprocal = make_unary_op("reciprocal", _reciprocal, "1 / x.")
angle = make_unary_op("angle", _angle, "The argument of each element, in radians.")
deg2rad = make_unary_op("deg2rad", jnp.deg2rad, "Degrees to radians.", "f")
rad2deg = make_unary_op("rad2deg", jnp.rad2deg, "Radians to degrees.", "f")
abs = make_unary_op("abs", numerics.magnitude, "The absolute value.", "ifc", SAME)
neg = make_unary_op("neg", lax.neg, "The negative.", "ifc", SAME)
sign = make_unary_op("sign", _sign, "-1, 0 or 1. NaN gives 0.", "bif", SAME)
sgn = make_unary_op("sgn", _sign, "`sign`, and x / |x| for complex numbers.", "bifc", SAME)
signbit = make_unary_op("signbit", jnp.signbit, "Whether the sign bit is set.", "bif", SAME)
ceil = make_unary_op("ceil", lax.ceil, "Round up.", "if", KEEPS_INTS)
floor = make_unary_op("floor", lax.floor, "Round down.", "if", KEEPS_INTS)
trunc = make_unary_op("trunc", jnp.trunc, "Round toward zero.", "if", KEEPS_INTS)
frac = make_unary_op("frac", lambda x: x - jnp.trunc(x), "The fractional part, with its sign.", "f", SAME)
isnan = make_unary_op("isnan", jnp.isnan, "Whether each element is NaN.", "bifc", SAME)
isinf = make_unary_op("isinf", jnp.isinf, "Whether each element is infinite.", "bifc", SAME)
isfinite = make_unary_op("isfinite", jnp.isfinite, "Neither infinite nor NaN.", "bifc", SAME)
bitwise_not = make_unary_op("bitwise_not", lax.bitwise_not, "Flip every bit.", "bi", SAME)
logical_not = make_unary_op("logical_not", lambda x: x == 0, "Whether x is 0.", "bifc", Rule.ANY_OUT)


@op(method=True, is_pointwise=True)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. Halves go to the even neighbour."""
    scale = 10.0 ** max(decimals, -decimals)

    def compute_values(x: Array) -> Array:
        if decimals > 0:
            return numerics.divide(jnp.round(x * scale), scale)
        return jnp.round(numerics.divide(x, scale)) * scale if decimals else jnp.round(x)

    return pointwise(compute_values, input, kinds="f" if decimals else "if", rule=KEEPS_INTS)


@op(method=True, out=CASTS, is_pointwise=True)
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """log(x / (1 - x)), with x first clamped to [eps, 1 - eps] if `eps` is given."""

    def compute_values(x: Array) -> Array:
        if eps is not None and eps >= 0:
            x = jnp.where(x < eps, eps, jnp.where(x > 1 - eps, 1 - eps, x))
        return special.logit(x)

    return pointwise(compute_values, input, kinds="f", rule=Rule.TO_FLOAT)


@op(method=True, is_pointwise=True)
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's extremes."""
    fills = (0.0 if nan is None else nan, posinf, neginf)
    part = to_real(to_inexact(input.dtype))
    typed: list[Any] = [None if fill is None else values(fill, part) for fill in fills]
    replaced = pointwise(lambda x: jnp.nan_to_num(x.astype(input.dtype.dtype), True, *typed).astype(x.dtype), input)
    return result_like(values(replaced), input)


@op
def _conj(input: Tensor) -> Tensor:
    return result(lax.conj(values(input)), None, make_owning_layout(input._layout))


@op(kind="composite", method=True)
def conj(input: Tensor) -> Tensor:
    """The complex conjugate, with `input`'s strides. A real tensor is returned as it is."""
    return (
        make_write_back_view(input, _conj, lambda _, new, out: _conj(new, out=out)) if input.dtype.is_complex else input
    )


@op(kind="composite", method=True)
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    check_dtype(input.dtype, "ifc")
    return input
