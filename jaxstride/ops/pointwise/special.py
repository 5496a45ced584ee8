"""Special functions: the gamma, Bessel and normal families."""

from __future__ import annotations

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import Array, lax
from jax.scipy import special

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.elementwise import Rule, pointwise
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import callbacks, numerics, variants
from jaxstride._xla.primitives import x64
from jaxstride._xla.variants import Formula, Formulation
from jaxstride.ops.pointwise.op_factories import EITHER_NUMBER, make_binary_op, make_unary_op


def _zeta(s: Array, q: Array) -> Array:
    """XLA's sum stops too early for a start below 0, so the negative terms are computed as a difference of two sums."""
    dtype, (s, q) = s.dtype, (x.astype(np.float64) for x in (s, q))
    above, below = q - jnp.floor(q), jnp.ceil(q) - q
    is_mirrored = (q < 0) & (s == jnp.floor(s)) & (s > 1)
    negative = variants.run_with_fallback(
        ~is_mirrored, lambda: jnp.zeros_like(s), lambda: (1 - 2 * (s % 2)) * (lax.zeta(s, below) - lax.zeta(s, 1 - q))
    )
    output = lax.zeta(s, jnp.where(is_mirrored, above, q)) + jnp.where(is_mirrored, negative, 0)
    nearest = jnp.where(q < 0, jnp.minimum(above, below), q) ** -s
    output = jnp.where((s > 1e9) | ((q == np.inf) & (s > 1)), nearest, output)
    return jnp.where(s < 1, np.nan, jnp.where((q <= 0) & (q == jnp.floor(q)), np.inf, output)).astype(dtype)


def _digamma(x: Array) -> Array:
    return jnp.where(x == 0, jnp.copysign(jnp.inf, -x), lax.digamma(x))


def _trigamma(x: Array) -> Array:
    """JAX's trigamma is wrong for huge arguments, and for negative ones, which use the reflection formula here."""
    y = jnp.where(x < 0, 1 - x, x)
    mirrored = jnp.where(y > 1e16, 1 / y, special.polygamma(1, jnp.minimum(y, 1e16)))
    return jnp.where(x < 0, (math.pi / jnp.sin(math.pi * x)) ** 2 - mirrored, mirrored)


def _make_polygamma(n: int) -> Formula:
    def compute_by_zeta(x: Array) -> Array:
        exact = x.astype(np.float64)
        return ((-1) ** (n + 1) * jnp.exp(math.lgamma(n + 1)) * _zeta(jnp.full_like(exact, n + 1), exact)).astype(
            x.dtype
        )

    return numerics.with_derivative(
        {0: _digamma, 1: _trigamma}.get(n, functools.partial(x64.call_with_x64, compute_by_zeta)),
        lambda x: _make_polygamma(n + 1)(x),
    )


def _compute_lgamma(x: Array) -> Array:
    value = jnp.where(numerics.is_subnormal_or_zero(x), -numerics.log(jnp.abs(x)), lax.lgamma(x))
    return jnp.where((x == 1) | (x == 2), 0, value)


_lgamma = numerics.with_derivative(_compute_lgamma, _make_polygamma(0))


def _undo_exp_scaling(scaled: Formula) -> Formula:
    """`scaled(x) * exp(|x|)`."""
    return lambda x: scaled(x) * jnp.exp(jnp.abs(x))


def _compute_i1_derivative(x: Array) -> Array:
    is_nonzero = jnp.abs(x) > jnp.finfo(x.dtype).eps
    return jnp.where(is_nonzero, _i0(x) - _i1(x) / jnp.where(is_nonzero, x, 1), 0.5)


def _with_asymptotic_derivative(scaled: Formula) -> Formula:
    """For a large `x` the terms of JAX's derivative cancel. There the function falls as 1 / sqrt(x)."""

    def compute_derivative(x: Array) -> Array:
        value, tangent = jax.jvp(scaled, (x,), (jnp.ones_like(x),))
        return jnp.where(jnp.abs(x) > 1e8, -value / x / 2, tangent)

    return numerics.with_derivative(scaled, compute_derivative)


_i0e, _i1e = _with_asymptotic_derivative(lax.bessel_i0e), _with_asymptotic_derivative(lax.bessel_i1e)
_i1: Formula = numerics.with_derivative(_undo_exp_scaling(lax.bessel_i1e), _compute_i1_derivative)
_i0: Formula = numerics.with_derivative(_undo_exp_scaling(lax.bessel_i0e), _i1)


def _compute_continued_fraction(x: Array) -> Array:
    """Laplace's t with erfcx(x) = 1 / sqrt(pi) / (x + t), from 5 up. JAX's own erfcx gives 0 near 9.3."""
    return functools.reduce(lambda tail, k: k / 2 / (x + tail), range(14, 0, -1), jnp.zeros_like(x))


_erfcx: Formula = numerics.differentiated(
    lambda x: jnp.where(
        x > 5, 1 / math.sqrt(math.pi) / (x + _compute_continued_fraction(x)), jnp.exp(x * x) * lax.erfc(x)
    ),
    lambda dx, y, x: dx * (2 * jnp.where(x > 5, -y * _compute_continued_fraction(x), x * y - 1 / math.sqrt(math.pi))),
)


def _log_ndtr(x: Array) -> Array:
    t = x * math.sqrt(0.5)
    return jnp.where(x < -1, numerics.log(_erfcx(-t) / 2) - t * t, jnp.log1p(-lax.erfc(t) / 2))


def _entr(x: Array) -> Array:
    return jnp.where(x == 0, 0, jnp.where(x < 0, -np.inf, -x * numerics.log(x)))


def _make_xlogy(log: Formula, root: float) -> Formula:
    """`x * log(y)`, and 0 where x is 0. `root` is the y at which `log` has its pole."""
    return numerics.differentiated(
        lambda x, y: jnp.where((x == 0) & (y == y), 0, x * log(y)),
        lambda dx, _, x, y: dx * jnp.where((x == 0) & (y <= root), 0, log(y)),
        lambda dy, _, x, y: dy * jnp.where((x == 0) & (y == root), 0, numerics.divide(x, y - root)),
    )


@Formulation
def _compute_igamma(a: Array, x: Array, *, is_upper: bool) -> Array:
    return (lax.igammac if is_upper else lax.igamma)(a, x)


@_compute_igamma.on("cpu", when=callbacks.can_call_numpy, gradient="default")
def _compute_igamma_scipy(a: Array, x: Array, *, is_upper: bool) -> Array:
    """Call SciPy, because XLA iterates on the whole array until its slowest element converges."""

    def fill_rows(out: np.ndarray, a: np.ndarray, x: np.ndarray) -> None:
        scipy.special.gammainc(a, x, out=out)
        if is_upper:  # SciPy's `gammaincc` is ten times slower, and is needed only where the difference cancels.
            is_tail = np.subtract(1, out, out=out) < 1e-3
            out[is_tail] = scipy.special.gammaincc(a[is_tail], x[is_tail])

    return callbacks.call_numpy(
        functools.partial(callbacks.run_rows_in_threads, fill_rows), x.ravel(), a.ravel(), x.ravel()
    ).reshape(x.shape)


def _make_igamma(is_upper: bool) -> Formula:
    """As `a` grows, XLA's igamma gets slower and less accurate.

    There this uses two terms of Temme's expansion (1979).
    """
    sign = 1 if is_upper else -1

    def compute_values(a: Array, x: Array) -> Array:
        dtype, (a, x) = a.dtype, (z.astype(np.float64) for z in (a, x))
        is_large, excess = a > 1e5, (x - a) / a
        eta = jnp.sign(excess) * jnp.sqrt(2 * (excess - jnp.log1p(excess)))
        tail = jnp.exp(-a * eta**2 / 2) / jnp.sqrt(math.tau * a) * (eta.clip(-1, 1) / 12 - 1 / 3)
        ratio = lax.erfc(sign * eta * jnp.sqrt(a / 2)) / 2 + sign * tail
        ratio = jnp.where(is_large, ratio, _compute_igamma(jnp.where(is_large, 1, a), x, is_upper=is_upper))
        if is_upper:  # For a tiny `a`, XLA's difference from 1 cancels. This is `a` times the exponential integral.
            series = sum((-x) ** k * (1 / k / math.factorial(k)) for k in range(1, 14))
            ratio = jnp.where((a < 1e-10) & (x <= 1), -a * (np.euler_gamma + numerics.log(x) + series), ratio)
        is_none, is_all = (x == 0) | (a == np.inf), (a == 0) | (x == np.inf)
        ratio = jnp.where(is_none, is_upper, jnp.where(is_all, not is_upper, ratio))
        return jnp.where((a < 0) | (x < 0) | ((a == x) & is_none) | ((a == 0) & (x != x)), np.nan, ratio).astype(dtype)

    def compute_x_tangent(dx: Array, _: Array, a: Array, x: Array) -> Array:
        a, x = (z.astype(np.float64) for z in (a, x))
        return dx * (-sign * jnp.exp(special.xlogy(a - 1, x) - x - lax.lgamma(a))).astype(dx.dtype)

    return numerics.differentiated(
        compute_values, lambda da, _, a, x: da * (-sign * lax.igamma_grad_a(a, x)), compute_x_tangent
    )


_ACCEPTS_NUMBERS = Rule.TO_FLOAT | EITHER_NUMBER

lgamma = make_unary_op("lgamma", _lgamma, "The logarithm of the gamma function's magnitude.", "f")
digamma = make_unary_op("digamma", _make_polygamma(0), "The derivative of `lgamma`.", "f")
i0 = make_unary_op("i0", _i0, "The modified Bessel function of the first kind, of order 0.", "f")
i1 = make_unary_op("i1", _i1, "The modified Bessel function of the first kind, of order 1.", "f", method=False)
i0e = make_unary_op("i0e", _i0e, "i0(x) * exp(-|x|).", "f", method=False)
i1e = make_unary_op("i1e", _i1e, "i1(x) * exp(-|x|).", "f", method=False)
erfcx = make_unary_op("erfcx", _erfcx, "erfc(x) * exp(x * x).", "f", method=False)
ndtr = make_unary_op(
    "ndtr", lambda x: lax.erfc(x * -math.sqrt(0.5)) / 2, "The normal distribution function.", "f", method=False
)
ndtri = make_unary_op(
    "ndtri",
    numerics.differentiated(special.ndtri, lambda dp, x, p: dp * (math.sqrt(math.tau) * jnp.exp(x * x / 2))),
    "The inverse of `ndtr`.",
    "f",
    method=False,
)
log_ndtr = make_unary_op(
    "log_ndtr",
    numerics.with_derivative(_log_ndtr, lambda x: math.sqrt(2 / math.pi) / _erfcx(x * -math.sqrt(0.5))),
    "log(ndtr(x)), without underflow.",
    "f",
    method=False,
)
entr = make_unary_op(
    "entr",
    numerics.with_derivative(_entr, lambda x: -1 - numerics.log(x)),
    "-x * log(x), and -inf below 0.",
    "f",
    method=False,
)
xlogy = make_binary_op("xlogy", _make_xlogy(numerics.log, 0), "x * log(y), and 0 where x is 0.", "f", _ACCEPTS_NUMBERS)
xlog1py = make_binary_op(
    "xlog1py", _make_xlogy(lax.log1p, -1), "x * log1p(y), and 0 where x is 0.", "f", _ACCEPTS_NUMBERS, False
)
igamma = make_binary_op("igamma", _make_igamma(False), "The regularized lower incomplete gamma function.", "f")
igammac = make_binary_op("igammac", _make_igamma(True), "1 - `igamma`, accurate where that is near 1.", "f")


def _compute_zeta_order_tangent(ds: Array, _: Array, s: Array, q: Array) -> Array:
    step = 1e-6 * (s.astype(np.float64) - 1).clip(max=1)  # A central difference in float64 has ten digits.
    above, below = (_zeta(s + h, q.astype(np.float64)) for h in (step, -step))
    return ds * ((above - below) / (2 * step)).astype(s.dtype)


_hurwitz: Formula = numerics.differentiated(
    lambda s, q: jnp.where((q == np.inf) & (s > 1), np.nan, _zeta(s, q)),
    _compute_zeta_order_tangent,
    lambda dq, _, s, q: dq * (-s * _hurwitz(s + 1, q)),
)
zeta = make_binary_op(
    "zeta", _hurwitz, "The Hurwitz zeta function: the sum of (other + k) ** -input.", "f", _ACCEPTS_NUMBERS, False
)


@op(out=CASTS)
def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    if n < 0:
        raise RuntimeError(f"n must not be negative, got {n}.")
    return pointwise(_make_polygamma(n), input, kinds="f", rule=Rule.TO_FLOAT)


@op(name="polygamma", method=True, out=CASTS)
def _polygamma_method(self: Tensor, n: int) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    return polygamma(n, self)


@op(method=True, out=CASTS)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the gamma function in `p` dimensions."""
    if p < 1:
        raise RuntimeError(f"p must be at least 1, got {p}.")

    def compute_values(x: Array) -> Array:
        return _lgamma(x[..., None] - lax.iota(x.dtype, p) / 2).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)

    return result(values(pointwise(compute_values, input, kinds="f", rule=Rule.TO_FLOAT)))
