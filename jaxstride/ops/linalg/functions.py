"""Determinants, powers and exponentials of matrices."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import ROW_MAJOR
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_ndim
from jaxstride._tensor import dtypes
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics, variants
from jaxstride.ops.linalg.matrices import make_identity_like, multiply_matrices, read_matrices
from jaxstride.ops.linalg.solvers import inv
from jaxstride.return_types import LogDeterminant

_MAX_SQUARINGS = 64  # Past a norm of 2**64, an exponential has no correct digit.


def _compute_cofactors(a: Array) -> Array:
    """From the singular values, which unlike the inverse exist for a singular matrix."""
    u, sizes, vh = lax.linalg.svd(a)
    others = jnp.where(jnp.eye(a.shape[-1], dtype=bool), 1, sizes[..., None, :]).prod(-1)
    phase = jnp.linalg.det(u) * jnp.linalg.det(vh)
    return phase[..., None, None] * multiply_matrices(u * others[..., None, :], vh).conj()


def _compute_determinant_tangent(da: Array, determinant: Array, a: Array) -> Array:
    cofactors = determinant[..., None, None] * jnp.linalg.inv(a).mT
    is_finite = jnp.isfinite(a).all((-2, -1), keepdims=True)  # LAPACK's SVD may hang on an infinity.
    is_singular = is_finite & ~jnp.isfinite(cofactors).all((-2, -1), keepdims=True)

    def replace_singular(cofactors: Array) -> Array:
        repaired = _compute_cofactors(lax.stop_gradient(jnp.where(is_singular, a, 0)))
        return jnp.where(is_singular, repaired, cofactors)

    return (
        variants.run_with_fallback(~is_singular, lambda cofactors: cofactors, replace_singular, cofactors) * da
    ).sum((-2, -1))


_determinant = numerics.differentiated(jnp.linalg.det, _compute_determinant_tangent)


@op(method=True)
def det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    a = read_matrices(A, is_square=True)
    return result(
        (_determinant if a.shape[-1] > 2 else jnp.linalg.det)(a) if a.size else jnp.ones(a.shape[:-2]), A.dtype
    )


@op(method=True)
def slogdet(A: Tensor) -> LogDeterminant:
    """The determinant's sign, and the logarithm of its magnitude."""
    sign, size = jnp.linalg.slogdet(read_matrices(A, is_square=True))
    return LogDeterminant(result(jnp.where(size == size, sign, 0)), result(size))


@op(method=True)
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant. It is NaN if that is negative."""
    sign, size = map(values, slogdet(input))
    return result(size + lax.log(sign) if input.is_complex() else jnp.where(sign == -1, np.nan, size))


@op(method=True, out=ROW_MAJOR)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of each matrix, or of its inverse if `n` is negative."""
    check_ndim(input, 2)
    if input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"shape {tuple(input.shape)} must end in two equal sizes.")
    if n < 0:
        return matrix_power(inv(input), -n) if n < -1 else inv(input)
    if n < 2:
        return result(values(input) if n else make_identity_like(values(input)))
    half = matrix_power(input @ input, n // 2)
    return half @ input if n % 2 else half


def _compute_exp_series(a: Array) -> Array:
    """exp's Taylor series for a norm up to 1, in blocks of four terms (Paterson and Stockmeyer, 1973)."""
    powers = [make_identity_like(a), a, multiply_matrices(a, a)]
    powers, fourth = [*powers, multiply_matrices(powers[2], a)], multiply_matrices(powers[2], powers[2])
    starts = range(0, 12 if jnp.finfo(a.dtype).bits == 32 else 20, 4)
    blocks: Iterator[Any] = (
        sum(x * (1 / math.factorial(k + i)) for i, x in enumerate(powers)) for k in reversed(starts)
    )
    return functools.reduce(lambda total, block: block + multiply_matrices(total, fourth), blocks)


@op(method=True)
def matrix_exp(A: Tensor) -> Tensor:
    """The exponential of each matrix."""
    # `jax.scipy.linalg.expm` returns NaN from a norm of 3e5, and runs every branch for a batch.
    a = read_matrices(A.to(dtypes.to_opmath(A.dtype)), is_square=True)
    if a.shape[-1] <= 1:
        return result(jnp.exp(a), A.dtype)
    norm = jnp.abs(lax.stop_gradient(a)).sum(-2, keepdims=True).max(-1, keepdims=True)
    count = jnp.maximum(jnp.frexp(norm)[1], 0)

    def square_matrices(x: Array, step: Array) -> tuple[Array, None]:
        return lax.cond(
            (step < count).any(), lambda: jnp.where(step < count, multiply_matrices(x, x), x), lambda: x
        ), None

    start = _compute_exp_series(a * jnp.ldexp(jnp.ones_like(norm), -count))
    output = lax.scan(square_matrices, start, lax.iota(np.int32, _MAX_SQUARINGS))[0]
    return result(jnp.where(norm < 2.0**_MAX_SQUARINGS, output, np.nan), A.dtype)
