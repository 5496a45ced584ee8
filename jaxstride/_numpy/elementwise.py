"""NumPy rules for elementwise primitives. Each gives XLA's result wherever C leaves the result undefined."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import scipy
from jax import lax

from jaxstride._numpy.registry import (
    Aval,
    Values,
    compute_in_dtype,
    is_float,
    is_half,
    register_rule,
    require_support,
    return_operand,
)
from jaxstride._typing import Function

register_elementwise = functools.partial(register_rule, is_elementwise=True)

_EXACT: dict[str, Function] = {
    "add add_any": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative, "abs": np.abs,
    "max": np.maximum, "min": np.minimum, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "not": np.invert, "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal, "floor": np.floor, "ceil": np.ceil, "is_finite": np.isfinite, "square": np.square,
    "shift_left": np.left_shift, "nextafter": np.nextafter, "conj": np.conj,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
}  # fmt: skip
_TOTAL_ORDER: dict[str, Function] = {"eq_to": np.equal, "lt_to": np.less, "le_to": np.less_equal}
_VECTORIZED: dict[str, Function] = {
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "tanh": np.tanh,
    "rsqrt": lambda x: 1 / np.sqrt(x), "logistic": lambda x: 1 / (1 + np.exp(-x)),
}  # fmt: skip
# These call the C library for each element. SciPy imports `special` at the first use.
_SCALAR: dict[str, Function] = {
    "log1p": np.log1p, "expm1": np.expm1, "exp2": np.exp2, "tan": np.tan, "sinh": np.sinh, "cosh": np.cosh,
    "asin": np.asin, "acos": np.acos, "atan": np.atan, "asinh": np.asinh, "acosh": np.acosh, "atanh": np.atanh,
    "atan2": np.atan2, "pow": np.power, "erf": lambda x: scipy.special.erf(x), "erfc": lambda x: scipy.special.erfc(x),
    "erf_inv": lambda x: scipy.special.erfinv(x), "bessel_i0e": lambda x: scipy.special.i0e(x),
    "bessel_i1e": lambda x: scipy.special.i1e(x), "zeta": lambda s, q: scipy.special.zeta(s, q),
    "igamma": lambda a, x: scipy.special.gammainc(a, x), "igammac": lambda a, x: scipy.special.gammaincc(a, x),
    "digamma": lambda x: scipy.special.digamma(x),
    "lgamma": lambda x: np.where(np.isinf(x), np.inf, scipy.special.gammaln(x)),
}  # fmt: skip


def _build_exact(function: Function, out: Aval, *_: Aval, out_dtype: object = None, **__: object) -> Function:
    require_support(out_dtype is None)
    return function


def _build_rounded(function: Function, out: Aval, *operands: Aval, accuracy: object = None) -> Function:
    """A half type computes in float32, because SciPy has no loops for it."""
    require_support(all(x.dtype == out.dtype for x in operands))
    return compute_in_dtype(function, np.float32, out) if is_half(out.dtype) else function


for _table, _build, _cost in (
    (_EXACT, _build_exact, 1),
    (_VECTORIZED, _build_rounded, 6),
    (_SCALAR, _build_rounded, 40),
):
    for _names, _function in _table.items():
        register_elementwise(_names, _cost)(functools.partial(_build, _function))

register_elementwise("real", is_view=True)(lambda *_: np.real)
register_elementwise("imag", is_view=True)(lambda *_: np.imag)
register_rule("stop_gradient copy")(lambda *_, **__: return_operand)


@register_rule("device_put", is_view=True)
def _build_device_put(*_: Aval, devices: Sequence[object], **__: object) -> Function:
    require_support(list(devices) == [None])
    return return_operand


def to_total_order(x: Values) -> Values:
    """Integers that compare as XLA's total order does on the floats `x`: -NaN, -inf, ..., -0, 0, ..., inf, NaN."""
    bits = x.view(f"i{x.dtype.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _build_total_order(compare: Function, out: Aval, x: Aval, y: Aval) -> Function:
    return (lambda x, y: compare(to_total_order(x), to_total_order(y))) if is_float(x.dtype) else compare


for _name, _compare in _TOTAL_ORDER.items():
    register_elementwise(_name, 8)(functools.partial(_build_total_order, _compare))


@register_elementwise("sign", 4)
def _build_sign(out: Aval, x: Aval) -> Function:
    return np.sign if out.dtype.kind in "iu" else lambda x: np.where(x == 0, x, np.sign(x))


@register_elementwise("div", lambda out, *_: out.size * (40 if out.dtype.kind in "iuc" else 1))
def _build_div(out: Aval, x: Aval, y: Aval) -> Function:
    if out.dtype.kind not in "iu":
        return np.divide
    all_ones = ~out.dtype.type(0)
    return lambda x, y: np.where(y == 0, all_ones, (x - np.fmod(x, y)) // y)


@register_elementwise("rem", 40)
def _build_rem(out: Aval, x: Aval, y: Aval) -> Function:
    return (lambda x, y: np.where(y == 0, x, np.fmod(x, y))) if out.dtype.kind in "iu" else np.fmod


@register_elementwise("integer_pow", 3, is_view=True)
def _build_integer_pow(out: Aval, x: Aval, y: int) -> Function:
    def raise_to_power(x: Values, exponent: int = abs(y)) -> Values:
        if exponent < 2:
            return x if exponent else np.ones_like(x)
        square = np.square(raise_to_power(x, exponent // 2))
        return square * x if exponent % 2 else square

    return np.square if y == 2 else raise_to_power if y >= 0 else lambda x: out.dtype.type(1) / raise_to_power(x)


@register_elementwise("round", 2)
def _build_round(out: Aval, x: Aval, rounding_method: lax.RoundingMethod) -> Function:
    def round_away(x: Values) -> Values:
        whole = np.trunc(x)
        return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)

    return np.rint if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN else round_away


def _build_right_shift(kind: str, out: Aval, x: Aval, y: Aval) -> Function:
    dtype = np.dtype(f"{kind}{out.dtype.itemsize}")
    return np.right_shift if dtype == out.dtype else compute_in_dtype(np.right_shift, dtype, out)


register_elementwise("shift_right_logical")(functools.partial(_build_right_shift, "u"))
register_elementwise("shift_right_arithmetic")(functools.partial(_build_right_shift, "i"))


@register_elementwise("mulhi", lambda out, *_: out.size * (8 if out.dtype.itemsize < 8 else 400))
def _build_mulhi(out: Aval, x: Aval, y: Aval) -> Function:
    bits, dtype = 8 * out.dtype.itemsize, out.dtype
    wide = object if bits == 64 else np.dtype(f"{dtype.kind}8")
    return lambda x, y: np.array(np.asarray(x).astype(wide) * np.asarray(y).astype(wide) >> bits, dtype)


@register_elementwise("select_n", 4)
def _build_select(out: Aval, predicate: Aval, *cases: Aval) -> Function:
    if predicate.dtype == bool and len(cases) == 2:
        return lambda predicate, on_false, on_true: np.where(predicate, on_true, on_false)
    return lambda index, *cases: np.choose(index, cases, mode="clip")


@register_elementwise("convert_element_type", 2)
def _build_convert(out: Aval, x: Aval, **_: object) -> Function:
    dtype = out.dtype
    if x.dtype == dtype:
        return return_operand
    if x.dtype.kind == "c" and dtype.kind not in "bc":
        convert = _build_convert(out, x.update(dtype=np.finfo(x.dtype).dtype))
        return lambda x: convert(x.real.copy())
    if x.dtype != np.float32 and (is_half(dtype) or is_half(x.dtype)) and dtype.kind not in "iu":
        return lambda x: x.astype(np.float32).astype(dtype, copy=False)  # As PyTorch does.
    if dtype.kind not in "iu" or not is_float(x.dtype):
        return lambda x: x.astype(dtype)
    low, high = dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)

    def cast_saturating(x: Values) -> Values:
        """XLA saturates, and maps NaN to 0. NumPy's result depends on the processor."""
        x = x.astype(np.float64)
        if ((x > low) & (x < high)).all():
            return x.astype(dtype)
        return np.where(x >= high, high, np.where(x > low, x, np.where(x == x, low, 0)).astype(dtype))

    return cast_saturating


@register_elementwise("complex", 4)
def _build_complex(out: Aval, *_: Aval) -> Function:
    def join_parts(real: Values, imaginary: Values) -> Values:
        result = np.empty(np.broadcast(real, imaginary).shape, out.dtype)
        result.real, result.imag = real, imaginary
        return result

    return join_parts
