"""Linear systems, by LU and Cholesky factors. An `_ex` form returns LAPACK's `info` where the plain one raises."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import ROW_MAJOR
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_choice, check_ndim, check_range, check_same_dtype, check_shape
from jaxstride._kernel.effects import warn
from jaxstride._tensor import dtypes
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.layout.core import broadcast_shapes
from jaxstride.layout.formats import contiguous_format
from jaxstride.ops.linalg.matrices import (
    check_matrices,
    conjugate_transpose,
    make_column_major,
    make_hermitian,
    make_identity_like,
    multiply_matrices,
    read_matrices,
)
from jaxstride.return_types import PLU, Cholesky, Inverse, PackedLU, PackedLUInfo, Solution

_SINGULAR = "is singular. Regularize it first."


def _broadcast_system(A: Tensor, B: Tensor, left: bool) -> tuple[Array, Array]:
    check_same_dtype(A, B)
    check_ndim(B, 2, name="B")
    a, b = read_matrices(A, is_square=True), values(B)
    if a.shape[-1] != b.shape[-2 if left else -1]:
        equation = "A @ X = B" if left else "X @ A = B"
        raise RuntimeError(f"shapes {a.shape} and {b.shape} do not fit {equation}.")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return jnp.broadcast_to(a, batch + a.shape[-2:]), jnp.broadcast_to(b, batch + b.shape[-2:])


def _compute_info(packed: Array, check_errors: bool) -> Tensor:
    """LAPACK's `info`: the 1-based index of the first zero pivot, or 0."""
    is_zero = jnp.diagonal(packed, axis1=-2, axis2=-1) == 0
    info = jnp.concatenate([~is_zero.any(-1, keepdims=True), is_zero], -1).argmax(-1)
    if check_errors:
        check_matrices(info != 0, _SINGULAR)
    return result(info, dtypes.int32)


@op
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Solution:
    """`solve`, and which pivot of each matrix is 0."""
    is_vectors = left and (B.ndim == 1 or B.shape == A.shape[:-1])
    a, b = _broadcast_system(A, B.unsqueeze(-1) if is_vectors else B, left)
    info = _compute_info(lax.linalg.lu(lax.stop_gradient(values(A) if left else values(A).mT))[0], check_errors)
    if not left:
        return Solution(result(jnp.linalg.solve(a.mT, b.mT).mT if b.size else b), info)
    x = jnp.linalg.solve(a, b) if b.size else b
    return Solution(make_column_major(x[..., 0] if is_vectors else x), info)


@op
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """X such that A @ X = B, or X @ A = B if `left` is false. B may hold vectors."""
    return solve_ex(A, B, left=left, check_errors=True).result


@op
def solve_triangular(A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    """`solve` that reads only the upper or the lower triangle of A."""
    a, b = _broadcast_system(A, B, left)
    options = {"left_side": left, "lower": not upper, "unit_diagonal": unitriangular}
    return make_column_major(lax.linalg.triangular_solve(a, b, **options))


@op
def inv_ex(A: Tensor, *, check_errors: bool = False) -> Inverse:
    """`inv`, and which pivot of each matrix is 0."""
    return Inverse(
        *solve_ex(A, result(make_identity_like(read_matrices(A, is_square=True))), check_errors=check_errors)
    )


@op(method="inverse")
def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return inv_ex(A, check_errors=True).inverse


@op
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> PackedLUInfo:
    """`lu_factor`, and which pivot of each matrix is 0."""
    check_choice("pivot", pivot, (True,), RuntimeError)
    packed, swaps, _ = lax.linalg.lu(read_matrices(A))
    return PackedLUInfo(make_column_major(packed), result(swaps + 1, dtypes.int32), _compute_info(packed, check_errors))


@op
def lu_factor(A: Tensor, *, pivot: bool = True) -> PackedLU:
    """L and U in one matrix, and the row swaps, counted from 1."""
    return PackedLU(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


def _compute_permutation(packed: Tensor, pivots: Tensor) -> Array:
    rows = packed.shape[-2]
    check_shape(pivots, (*packed.shape[:-2], min(packed.shape[-2:])), "pivots")
    check_range(values(pivots), 1, rows, RuntimeError, f"pivot {{}} is not one of the rows 1 to {rows}.")
    return lax.linalg.lu_pivots_to_permutation(values(pivots, dtypes.int32).clip(1, rows) - 1, rows)


@op
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> PLU:
    """P, L and U from the results of `lu_factor`. Those that are not asked for are empty."""
    check_ndim(LU_data, 2, name="LU_data")
    packed, (rows, columns) = values(LU_data), LU_data.shape[-2:]
    P = L = U = jnp.zeros(0, packed.dtype)
    if unpack_pivots:
        P = _compute_permutation(LU_data, LU_pivots)[..., None, :] == lax.iota(np.int32, rows)[:, None]
    if unpack_data:
        L, U = (jnp.tril(packed, -1) + make_identity_like(packed))[..., :rows], jnp.triu(packed)[..., :columns, :]
    return PLU(*(result(part, LU_data.dtype) for part in (P, L, U)))


@op
def lu(A: Tensor, *, pivot: bool = True) -> PLU:
    """A permutation, a unit lower triangle and an upper one, whose product is A."""
    return lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2])


_adjoint = conjugate_transpose  # `lu_solve` has a parameter of that name.


@op
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    """`solve`, from the results of `lu_factor`. With `adjoint`, for the conjugate transpose of the matrix."""
    packed, b = _broadcast_system(LU, B, left)
    order = jnp.broadcast_to(_compute_permutation(LU, pivots), packed.shape[:-1])[..., None]
    b = b if left else _adjoint(b)
    is_flipped = adjoint == left
    x = b if is_flipped else jnp.take_along_axis(b, order, -2)
    for lower in (not is_flipped, is_flipped):
        options = {"transpose_a": is_flipped, "conjugate_a": is_flipped, "unit_diagonal": lower}
        x = lax.linalg.triangular_solve(packed, x, left_side=True, lower=lower, **options)
    x = jnp.take_along_axis(x, order.argsort(-2), -2) if is_flipped else x
    return make_column_major(x) if left else result(_adjoint(x))


def _find_first_invalid_minor(a: Array) -> Array:
    """The order of the smallest leading block that is not positive-definite. JAX only tells whether there is one."""
    size = a.shape[-1]
    extent = jnp.maximum(*jnp.indices((size, size), np.int32))

    def bisect_order(_: object, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (bounds[0] + bounds[1]) // 2
        block = jnp.where(extent < middle[..., None, None], a, make_identity_like(a))
        fails = jnp.isnan(lax.linalg.cholesky(block, symmetrize_input=False)).any((-2, -1))
        return jnp.where(fails, bounds[0], middle), jnp.where(fails, middle, bounds[1])

    start = jnp.zeros(a.shape[:-2], np.int32)
    return lax.fori_loop(0, size.bit_length(), bisect_order, (start, start + size))[1]


@op
def cholesky_ex(A: Tensor, *, upper: bool = False, check_errors: bool = False) -> Cholesky:
    """`cholesky`, and the order of the first leading block that is not positive-definite. Then L is NaN."""
    a = make_hermitian(read_matrices(A, is_square=True), upper)
    lower = lax.linalg.cholesky(a, symmetrize_input=False)
    failed = jnp.isnan(lower).any((-2, -1))
    if check_errors:
        check_matrices(failed, "is not positive-definite. Add a small multiple of the identity.")
    order = lax.cond(
        failed.any(), _find_first_invalid_minor, lambda a: jnp.zeros(failed.shape, np.int32), lax.stop_gradient(a)
    )
    return Cholesky(make_column_major(conjugate_transpose(lower) if upper else lower), result(order * failed))


@op
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The triangular L with L @ L.mH = A, read from A's lower triangle; or the same for upper."""
    return cholesky_ex(A, upper=upper, check_errors=True).L


@op(name="cholesky", method=True, out=ROW_MAJOR)
def legacy_cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`linalg.cholesky`, under its deprecated name."""
    warn("this name is deprecated. Use linalg.cholesky.")
    return cholesky(input, upper=upper) if input.numel() else input.clone(memory_format=contiguous_format)


def _solve_with_cholesky(b: Array, lower: Array) -> Array:
    x = lax.linalg.triangular_solve(lower, b, left_side=True, lower=True)
    return lax.linalg.triangular_solve(lower, x, left_side=True, lower=True, transpose_a=True, conjugate_a=True)


@op(method=True, out=ROW_MAJOR)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """X such that A @ X = input, where `input2` is the Cholesky factor of A."""
    factor, b = _broadcast_system(input2, input, left=True)
    return make_column_major(_solve_with_cholesky(b, conjugate_transpose(factor) if upper else factor))


# PyTorch gives the triangle that is not read a gradient too.
_cholesky_inverse = numerics.differentiated(
    lambda lower: _solve_with_cholesky(make_identity_like(lower), lower),
    lambda dL, inverse, L: (
        -multiply_matrices(
            inverse,
            multiply_matrices(dL, conjugate_transpose(L)) + multiply_matrices(L, conjugate_transpose(dL)),
            inverse,
        )
    ),
)


@op(method=True)
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor this is."""
    factor = read_matrices(input, is_square=True)
    _compute_info(factor, check_errors=True)
    lower = conjugate_transpose(factor) if upper else factor
    return make_column_major(_cholesky_inverse(lower))
