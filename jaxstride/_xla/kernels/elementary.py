"""Elementary functions for which XLA's CPU code calls the C library on one element at a time.

Large float32 arrays get polynomials that vectorize, and are within three units in the last place for any argument.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._typing import Function
from jaxstride._xla.primitives.x64 import call_with_x64
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formula, Formulation, Target, run_with_fallback

_INVERSE_TAU = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410  # 2**192 / tau.
# Split into 29-bit parts, whose products with a float32 are exact in float64.
_PIECES = [math.ldexp(_INVERSE_TAU >> shift & 2**29 - 1, shift - 192) for shift in range(161, 0, -29)]


def _should_vectorize(target: Target, x: Array, *_: Array) -> bool:
    return x.dtype == np.float32 and x.size >= MIN_VARIANT_NUMEL


def with_vectorized_variant(default: Formula) -> Callable[[Formula], Formula]:
    """Decorates the function that replaces `default` on large float32 arrays. It may use 64-bit types."""

    def register_variant(implementation: Formula) -> Formula:
        formulation, name = Formulation(default), f"vectorized_{default.__name__.lstrip('_')}"
        register = formulation.on("cpu", _should_vectorize, gradient="default", name=name)
        register(functools.partial(call_with_x64, implementation))
        return lambda *arrays: formulation(*arrays)

    return register_variant


@functools.cache
def _fit_coefficients(function: Function, degree: int, domain: tuple[float, float]) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, domain)
    return series.convert(kind=np.polynomial.Polynomial).coef.tolist()[::-1]


def fit_polynomial(function: Callable[[float], float], degree: int, *domain: float) -> Formula:
    """The polynomial that interpolates `function` at the Chebyshev nodes."""
    return lambda x: jnp.asarray(functools.reduce(lambda y, c: y * x + c, _fit_coefficients(function, degree, domain)))


def _subtract_nearest_integer(x: Array) -> Array:
    return x - jnp.round(x)


def _to_turns(x: Array) -> Array:
    """x / tau minus the nearest integer, in float64 (Payne and Hanek, 1983)."""
    x = x.astype(np.float64)
    return _subtract_nearest_integer(
        functools.reduce(jnp.add, (_subtract_nearest_integer(x * piece) for piece in _PIECES))
    )


_sine_ratio = fit_polynomial(lambda z: math.sin(math.tau * z**0.5) / z**0.5, 4, 0, 1 / 16)


def _compute_sine(t: Array) -> Array:
    """The sine for `t` in [-1/2, 1/2]."""
    t = jnp.where(jnp.abs(t) > 0.25, jnp.copysign(0.5, t) - t, t)
    return t * _sine_ratio(t * t)


def _compute_cosine(t: Array) -> Array:
    t = 0.25 - jnp.abs(t)
    return t * _sine_ratio(t * t)


@with_vectorized_variant(lax.sin)
def sin(x: Array) -> Array:
    return jnp.where(x == 0, x, _compute_sine(_to_turns(x)).astype(x.dtype))


@with_vectorized_variant(lax.cos)
def cos(x: Array) -> Array:
    return _compute_cosine(_to_turns(x)).astype(x.dtype)


@with_vectorized_variant(lax.tan)
def tan(x: Array) -> Array:
    t = _to_turns(x)
    return jnp.where(x == 0, x, (_compute_sine(t) / _compute_cosine(t)).astype(x.dtype))


_arctangent_correction = fit_polynomial(lambda z: (math.atan(z**0.5) / z**0.5 - 1) / z, 8, 0, 1)


def _compute_angle(y: Array, x: Array) -> Array:
    is_steep = jnp.abs(y) > jnp.abs(x)
    smaller, larger = jnp.abs(jnp.where(is_steep, x, y)), jnp.abs(jnp.where(is_steep, y, x))
    t = jnp.where(smaller == larger, jnp.sign(larger), smaller / larger)
    angle = t + t * (t * t) * _arctangent_correction(t * t)
    angle = jnp.where(is_steep, math.pi / 2 - angle, angle)
    return jnp.copysign(jnp.where(jnp.signbit(x), math.pi - angle, angle), y)


def _compute_complement(x: Array) -> Array:
    return lax.sqrt((1 - x) * (1 + x))


atan2 = with_vectorized_variant(lax.atan2)(_compute_angle)
atan = with_vectorized_variant(jnp.arctan)(lambda x: _compute_angle(x, jnp.ones_like(x)))
asin = with_vectorized_variant(jnp.arcsin)(lambda x: _compute_angle(x, _compute_complement(x)))
acos = with_vectorized_variant(jnp.arccos)(lambda x: _compute_angle(_compute_complement(x), x))

_exp2_correction = fit_polynomial(lambda t: math.expm1(t * math.log(2)) / t, 5, -0.5, 0.5)
_log2_ratio = fit_polynomial(lambda z: 2 * math.atanh(z**0.5) / z**0.5 / math.log(2), 4, 0, 0.03)


def _exp2(t: Array) -> Array:
    """2**x, from a float64 argument to a float32 result."""
    t = t.clip(-200, 200)
    whole = jnp.round(t)
    scale = ((whole + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
    return (scale * (1 + (t - whole) * _exp2_correction(t - whole))).astype(np.float32)


def _pow2(x: Array) -> Array:
    return lax.pow(x.dtype.type(2), x)


exp2 = with_vectorized_variant(_pow2)(lambda x: _exp2(x.astype(np.float64)))


@with_vectorized_variant(lax.pow)
def power(x: Array, y: Array) -> Array:
    size = jnp.abs(x)
    is_subnormal = size < 2.0**-126
    bits = jnp.where(is_subnormal, size * 2.0**32, size).view(np.int32)
    exponent = bits - np.float32(0.5**0.5).view(np.int32) >> 23
    m = (bits - (exponent << 23)).view(np.float32).astype(np.float64)
    exponent = jnp.where(is_subnormal, exponent - 32, exponent)
    s = (m - 1) / (m + 1)
    log2 = jnp.where(size == 0, -np.inf, jnp.where(size < np.inf, exponent + s * _log2_ratio(s * s), size))
    output = jnp.where((y == 0) | ((size == 1) & ((x == 1) | (y == y))), 1, _exp2(y * log2))
    is_integer = y == jnp.floor(y)
    output = jnp.where(jnp.signbit(x) & is_integer & (y / 2 != jnp.floor(y / 2)), -output, output)
    return jnp.where((x < 0) & (size < np.inf) & ~is_integer, np.nan, output)


rsqrt = with_vectorized_variant(lax.rsqrt)(lambda x: jnp.where(x != x, x, 1) / lax.sqrt(x))  # XLA would fold a plain 1.


@with_vectorized_variant(lax.rem)
def rem(x: Array, y: Array) -> Array:
    def subtract_quotient(x: Array, y: Array) -> Array:
        a, b = (jnp.abs(z).astype(np.float64) for z in (x, y))
        rest = a - jnp.floor(a / b) * b  # A broadcast divisor becomes a reciprocal, so the quotient may be off by one.
        rest = jnp.where(a < b, a, jnp.where(rest < 0, rest + b, jnp.where(rest >= b, rest - b, rest)))
        return jnp.copysign(rest.astype(x.dtype), x)

    # The product is exact if the quotient has at most 29 bits.
    return run_with_fallback((jnp.abs(x) - jnp.abs(y) * 2.0**28).max() <= 0, subtract_quotient, lax.rem, x, y)
