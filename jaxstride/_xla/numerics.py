"""Functions of arrays whose value or gradient in JAX is inaccurate, or differs from PyTorch's, on special values."""

from __future__ import annotations

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._typing import Args, PyTree
from jaxstride._xla.barriers import prevent_reciprocal_rewrite
from jaxstride._xla.kernels import elementary
from jaxstride._xla.kernels.matvec import multiply_accurately
from jaxstride._xla.primitives.deferred import DeferredFormulation
from jaxstride._xla.variants import Formula, Formulation, Target


def differentiated(formula: Formula, *rules: Formula) -> Formula:
    """`formula`, with a rule `(tangent, result, *operands) -> the result's tangent` for each operand.

    A constant operand's rule does not run, so its infinite derivative cannot turn into NaN.
    """
    function = jax.custom_jvp(formula)

    def compute_jvp(operands: Args, tangents: Args) -> tuple[Array, Array]:
        value, pairs = function(*operands), zip(rules, tangents, strict=True)
        terms = [rule(d, value, *operands) for rule, d in pairs if type(d) is not SymbolicZero]
        return value, functools.reduce(jnp.add, terms) if terms else jnp.zeros_like(value)

    function.defjvp(compute_jvp, symbolic_zeros=True)
    return lambda *operands: (formula if is_numpy_trace() or not is_inexact(operands[0]) else function)(*operands)


def with_derivative(formula: Formula, derivative: Formula) -> Formula:
    """A function of one array, whose derivative is `derivative(x)`."""
    return differentiated(lambda x: formula(x), lambda dx, _, x: dx * derivative(x))


sin: Formula = with_derivative(elementary.sin, lambda x: cos(x))
cos: Formula = with_derivative(elementary.cos, lambda x: -sin(x))


def is_inexact(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)


_SUBNORMAL_SCALE = 2.0**64  # Makes any subnormal float32 or float64 normal.


def is_subnormal_or_zero(x: Array) -> Array:
    return jnp.abs(x) < jnp.finfo(x.dtype).tiny


def _with_subnormals(formula: Formula, unscale: Formula) -> Formula:
    """XLA's `formula` flushes a subnormal operand, so scale it up first, and correct the result with `unscale`."""

    def compute_scaled(x: Array) -> Array:
        if is_numpy_trace() or jnp.iscomplexobj(x):
            return formula(x)
        is_scaled = is_subnormal_or_zero(x)
        value = formula(jnp.where(is_scaled, x * _SUBNORMAL_SCALE, x))
        return jnp.where(is_scaled, unscale(value), value)

    return compute_scaled


def _exp(x: Array) -> Array:
    """exp(x). XLA's returns 0 instead of a subnormal."""
    if is_numpy_trace() or jnp.iscomplexobj(x):
        return lax.exp(x)
    is_shifted = x < math.log(jnp.finfo(x.dtype).tiny) + 1
    return lax.exp(jnp.where(is_shifted, x + 64, x)) * jnp.where(is_shifted, x.dtype.type(math.exp(-64)), 1)


exp = differentiated(_exp, lambda dx, power, _: dx * power)
log = differentiated(_with_subnormals(lax.log, lambda y: y - math.log(_SUBNORMAL_SCALE)), lambda dx, _, x: dx / x)
rsqrt = differentiated(
    _with_subnormals(elementary.rsqrt, lambda y: y * _SUBNORMAL_SCALE**0.5), lambda dx, y, x: dx * (-0.5 * (y / x))
)


def _is_float32(target: Target, x: Array, *_: Array) -> bool:
    """On a GPU, float32 quotients and roots may be off by two ULPs, and float64 ones are correctly rounded."""
    return x.dtype == np.float32


@DeferredFormulation
def _divide_exactly(x: Array, y: Array) -> Array:
    return lax.div(x, y)


@_divide_exactly.on("cuda", when=_is_float32)
def _divide_in_float64(x: Array, y: Array) -> Array:
    # Without the factor, LLVM narrows it to float32.
    return lax.div(*(z.astype(np.float64) * 3 for z in (x, y))).astype(x.dtype)


@DeferredFormulation
def _compute_exact_sqrt(x: Array) -> Array:
    return lax.sqrt(x)


@_compute_exact_sqrt.on("cuda", when=_is_float32)
def _sqrt_in_float64(x: Array) -> Array:
    return lax.sqrt(x.astype(np.float64)).astype(x.dtype)


sqrt = differentiated(lambda x: _compute_exact_sqrt(x), lambda dx, root, _: dx * (0.5 / root))


_quotient: Formula = differentiated(
    lambda x, y: _divide_exactly(*prevent_reciprocal_rewrite(x != x, x, y)),
    lambda dx, _, x, y: lax.div(*prevent_reciprocal_rewrite(x != x, dx, y)),
    lambda dy, quotient, x, y: -dy * _quotient(quotient, y),  # JAX's rule squares `y`, which overflows.
)


def divide(x: Array, y: ArrayLike) -> Array:
    """`x / y`, correctly rounded."""
    return _quotient(*jnp.broadcast_arrays(x, jnp.asarray(y, x.dtype)))


# JAX's gradient at 0 is 1.
magnitude = differentiated(jnp.abs, lambda dx, _, x: jnp.real(dx * jnp.conj(jnp.where(x != x, 0, jnp.sign(x)))))


def _divide_by_length(side: Array, length: Array) -> Array:
    return divide(side, jnp.where(length == 0, 1, length))


hypot = differentiated(
    jnp.hypot, lambda dx, h, x, y: dx * _divide_by_length(x, h), lambda dy, h, x, y: dy * _divide_by_length(y, h)
)


def _compute_angle_tangent(d: Array, side: Array, x: Array, y: Array) -> Array:
    length = hypot(x, y)
    return d * jnp.where(jnp.isinf(length), 0, _divide_by_length(_divide_by_length(side, length), length))


def _atan2(y: Array, x: Array) -> Array:
    scale = jnp.where(is_subnormal_or_zero(x) & is_subnormal_or_zero(y), x.dtype.type(_SUBNORMAL_SCALE), 1)
    return elementary.atan2(y * scale, x * scale)


atan2 = differentiated(
    _atan2,
    lambda dy, _, y, x: _compute_angle_tangent(dy, x, x, y),
    lambda dx, _, y, x: _compute_angle_tangent(dx, -y, x, y),
)


def _logaddexp(x: Array, y: Array) -> Array:
    high, low = jnp.where(x.real < y.real, y, x), jnp.where(x.real < y.real, x, y)
    return high + jnp.log1p(jnp.exp(jnp.where(low == high, 0, low - high)))


def _compute_softmax_weight(x: Array, y: Array) -> Array:
    return 1 / (1 + jnp.exp(jnp.where(x == y, 0, y - x)))


logaddexp = differentiated(
    _logaddexp,
    lambda dx, _, x, y: dx * _compute_softmax_weight(x, y),
    lambda dy, _, x, y: dy * _compute_softmax_weight(y, x),
)


def _make_pairwise_extremum(select: Formula, is_preferred: Formula) -> Formula:
    """A maximum or minimum in which equal operands share the gradient, and a NaN operand gets all of it."""

    def split_tangent(d: Array, x: Array, y: Array) -> Array:
        return jnp.where(is_preferred(y, x), 0, jnp.where(x == y, d / 2, d))

    return differentiated(
        lambda x, y: select(x, y),
        lambda dx, _, x, y: split_tangent(dx, x, y),
        lambda dy, _, x, y: split_tangent(dy, y, x),
    )


maximum, minimum = _make_pairwise_extremum(jnp.maximum, jnp.greater), _make_pairwise_extremum(jnp.minimum, jnp.less)


def is_half(x: Array) -> bool:
    return x.dtype.itemsize < 4 and is_inexact(x)


@functools.partial(DeferredFormulation, is_identity=True)
def force_rounding(x: Array) -> Array:
    """`x`, rounded to its half dtype even if it was just cast from float32."""
    return x


@force_rounding.on("cuda")
def _reduce_precision(x: Array) -> Array:
    """Round explicitly, because XLA would remove a cast to a half type that is followed by the cast back."""
    info = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, info.nexp, info.nmant)


def upcast_to_opmath(x: Array) -> Array:
    return force_rounding(x).astype(np.float32) if is_half(x) else x


def read_with_opmath_gradient(read: Formula, x: Array, *indices: PyTree) -> Array:
    """`read(x, *indices)`, which may read an element many times. A half type's gradient adds up in float32."""
    if is_numpy_trace() or not is_half(x):
        return read(x, *indices)
    function = jax.custom_jvp(lambda *operands: read(*operands))

    @function.defjvp
    def compute_jvp(primals: Args, tangents: Args) -> tuple[Array, Array]:
        x, *indices = primals
        _, derivative = jax.jvp(lambda y: read(y, *indices), [upcast_to_opmath(x)], [upcast_to_opmath(tangents[0])])
        return function(*primals), derivative.astype(x.dtype)

    return function(x, *indices)


def round_down_to_power_of_two(x: Array) -> Array:
    """A scale for magnitudes up to `x`. It and its reciprocal are normal numbers, so scaling is exact."""
    info = jnp.finfo(x.dtype)
    bits = lax.bitcast_convert_type(lax.stop_gradient(x), np.dtype(f"i{x.dtype.itemsize}"))
    exponent = jnp.clip(bits >> info.nmant, 1, 2 * info.maxexp - 3)
    return lax.bitcast_convert_type(exponent << info.nmant, x.dtype)


def get_precision() -> lax.Precision | None:
    """Full float32 precision instead of a GPU's TF32, unless the user set `jax_default_matmul_precision`."""
    return None if jax.default_matmul_precision.value else lax.Precision.HIGHEST


def contract_with_opmath(product: Formula, a: Array, b: Array) -> Array:
    """Call `product` with JAX's keywords. Half operands give float32, and their gradients are half products too."""
    if not is_half(a):
        return multiply_accurately(
            functools.partial(product, precision=get_precision(), preferred_element_type=a.dtype), a, b
        )
    return differentiated(
        functools.partial(multiply_accurately, functools.partial(product, preferred_element_type=np.float32)),
        lambda da, _, a, b: upcast_to_opmath(product(da, b)),
        lambda db, _, a, b: upcast_to_opmath(product(a, db)),
    )(a, b)


@Formulation
def contract_and_round(a: Array, b: Array, bias: Array | None = None, *, product: Formula) -> Array:
    """`product(a, b) + bias` in the dtype of the operands."""
    output = contract_with_opmath(product, a, b)
    return (output if bias is None else output + upcast_to_opmath(bias)).astype(a.dtype)


@contract_and_round.on("cuda", when=lambda target, a, *_, **__: is_half(a))
def _contract_to_half(a: Array, b: Array, bias: Array | None = None, *, product: Formula) -> Array:
    """cuBLAS accumulates in float32, and adds the bias before it writes the half result."""
    output = product(a, b)
    broadcast = functools.partial(jnp.broadcast_to, shape=output.shape)
    return output if bias is None else output + read_with_opmath_gradient(broadcast, bias)


attach_gradient = differentiated(lambda x, y: x, lambda dx, _, x, y: jnp.zeros_like(x), lambda dy, _, x, y: dy)


def has_finite_squared_norm(*arrays: Array) -> Array:
    """Whether the arrays hold no NaN, no infinity, and no value whose square overflows."""
    return jnp.isfinite(sum(jnp.square(upcast_to_opmath(x)).sum() for x in arrays))
