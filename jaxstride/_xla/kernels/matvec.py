"""Long matrix-vector products. XLA's CPU kernel adds their terms serially, which loses accuracy."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._xla.interpreter import bind_equation, evaluate_jaxpr
from jaxstride._xla.primitives.custom_vjp import with_reference_jvp
from jaxstride._xla.variants import Formula, Formulation, Target, is_unsharded

_MAX_SERIAL_TERMS = 2**14  # The relative error of a serial float32 sum reaches 6e-6 here.


@Formulation
def _dot_general(a: Array, b: Array, **parameters: object) -> Array:
    return lax.dot_general_p.bind(a, b, **parameters)


def _get_sizes(a: Array, b: Array, dimension_numbers: lax.DotDimensionNumbers) -> tuple[int, int, int]:
    """(M, K, N) of the product."""
    term_count, batch_size = (math.prod(a.shape[axis] for axis in axes) for axes, _ in dimension_numbers)
    return a.size // (term_count * batch_size), term_count, b.size // (term_count * batch_size)


def _is_long_matvec(
    target: Target, a: Array, b: Array, *, dimension_numbers: lax.DotDimensionNumbers, **_: object
) -> bool:
    """Whether the product, or one of the two in its gradient, is a long matrix-vector product."""
    sizes = _get_sizes(a, b, dimension_numbers)
    return min(sizes) == 1 and max(sizes) > _MAX_SERIAL_TERMS


@_dot_general.on("cpu", when=_is_long_matvec)
def _dot_by_reduction(a: Array, b: Array, **parameters: Any) -> Array:
    """Multiply and reduce, because XLA's reductions add pairwise."""
    (summed, _), (batch, _) = dimension_numbers = parameters["dimension_numbers"]

    def align_axes(x: Array, summed: Sequence[int], batch: Sequence[int]) -> Array:
        free = (axis for axis in range(x.ndim) if axis not in (*summed, *batch))
        return x.transpose(*batch, *free, *summed).astype(jnp.promote_types(x.dtype, jnp.float32))

    def sum_products(a: Array, b: Array) -> Array:
        a, b = map(align_axes, (a, b), *dimension_numbers)
        row_end, column_rank = a.ndim - len(summed), b.ndim - len(summed) - len(batch)
        terms = jnp.expand_dims(a, range(row_end, row_end + column_rank)) * jnp.expand_dims(
            b, range(len(batch), row_end)
        )
        return terms.sum(range(-len(summed), 0)).astype(parameters["preferred_element_type"])

    if _get_sizes(a, b, dimension_numbers)[1] > _MAX_SERIAL_TERMS:
        return sum_products(a, b)
    return with_reference_jvp(functools.partial(_dot_general.default, **parameters), sum_products)(a, b)


def _replace_dot(equation: core.JaxprEqn, operands: list[Array]) -> Sequence[Array]:
    if equation.primitive is lax.dot_general_p:
        return [_dot_general(*operands, **equation.params)]
    if equation.primitive is core.primitives.jit_p:
        return evaluate_jaxpr(equation.params["jaxpr"], operands, _replace_dot)
    return bind_equation(equation, operands)


def multiply_accurately(product: Formula, a: Array, b: Array) -> Array:
    """`product(a, b)`, for a function such as `jnp.matmul` that calls `lax.dot_general`."""
    is_single_precision = jnp.issubdtype(a.dtype, jnp.inexact) and jnp.finfo(a.dtype).bits <= 32
    is_long = a.size and b.size and max(a.size, b.size) > _MAX_SERIAL_TERMS
    if is_numpy_trace() or not (is_single_precision and is_long and is_unsharded(a) and is_unsharded(b)):
        return product(a, b)
    return evaluate_jaxpr(jax.make_jaxpr(product)(a, b), (a, b), _replace_dot)[0]
