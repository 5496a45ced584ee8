"""Orthogonal factorizations and eigenvalues, and what follows from singular values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_choice, check_ndim, check_same_dtype
from jaxstride._kernel.reductions import compute_scale
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args, Kwargs, PyTree
from jaxstride._xla import numerics
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, broadcast_shapes, splice_tuple
from jaxstride.ops.linalg.matrices import (
    check_matrices,
    conjugate_transpose,
    make_column_major,
    make_hermitian,
    make_identity_like,
    multiply_matrices,
    read_matrices,
)
from jaxstride.return_types import QR, SVD, USV, Eigen, LeastSquares, Polar

_NOT_FINITE = "holds NaN or an infinity. Use nan_to_num()."


def _factor_scaled(factor: Callable[[Array], PyTree], a: Array) -> PyTree:
    """`factor(a)` on a rescaled matrix, because JAX's values or gradients overflow for extreme magnitudes.

    LAPACK may hang on an infinity, so such a matrix gives NaN without calling it.
    """
    is_finite, scale = jnp.isfinite(a).all((-2, -1), keepdims=True), compute_scale(a, (-2, -1))

    def restore_scale(x: Array) -> Array:
        return jnp.where(is_finite, x, np.nan) if x.ndim == a.ndim else jnp.where(is_finite, scale, np.nan)[..., 0] * x

    return jax.tree.map(restore_scale, factor(jnp.where(is_finite, a * (1 / scale), 0)))


def _compute_svd(a: Array, full_matrices: bool = False, compute_uv: bool = True) -> PyTree:
    return _factor_scaled(partial(lax.linalg.svd, full_matrices=full_matrices, compute_uv=compute_uv), a)


def _read_without_nan(A: Tensor) -> Array:
    a = read_matrices(A)
    check_matrices(jnp.isnan(a).any((-2, -1)), "holds NaN, so it has no singular values. Use nan_to_num().")
    return a


@jax.custom_jvp
def _compute_full_svd(a: Array) -> PyTree:
    return tuple(_compute_svd(a, full_matrices=True))


@_compute_full_svd.defjvp
def _compute_full_svd_jvp(primals: Args, tangents: Args) -> PyTree:
    """The vectors that complete a basis are arbitrary, and get no gradient."""
    reduced, derivatives = jax.jvp(_compute_svd, primals, tangents)
    full = _compute_full_svd(lax.stop_gradient(primals[0]))

    def overwrite_corner(base: Array, part: Array) -> Array:
        return base.at[tuple(map(slice, part.shape))].set(part)

    return tuple(map(overwrite_corner, full, reduced)), tuple(
        map(overwrite_corner, map(jnp.zeros_like, full), derivatives)
    )


@op
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> SVD:
    """U, S and Vh such that A = U @ diag(S) @ Vh, with S descending."""
    check_choice("driver", driver, (None,), RuntimeError)
    u, s, vh = (_compute_full_svd if full_matrices else _compute_svd)(_read_without_nan(A))
    return SVD(make_column_major(u), result(s), make_column_major(vh))


@op
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, in descending order."""
    check_choice("driver", driver, (None,), RuntimeError)
    return result(_compute_svd(_read_without_nan(A), compute_uv=False))


@op(name="svd", method=True)
def legacy_svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> USV:
    """`linalg.svd` that returns V instead of Vh. Without `compute_uv`, U and V are zeros."""
    if not compute_uv:
        s, (*batch, rows, columns) = svdvals(input), input.shape
        return USV(input.new_zeros(*batch, rows, rows), s, input.new_zeros(*batch, columns, columns))
    u, s, vh = svd(input, not some)
    return USV(u, s, vh.mT.conj())


@op
def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Orthonormal columns Q and an upper triangle R, whose product is A. For mode "r", Q is empty."""
    check_choice("mode", mode, ("reduced", "complete", "r"), RuntimeError)
    q, r = lax.linalg.qr(read_matrices(A), full_matrices=mode == "complete")
    return QR(A.new_zeros(0) if mode == "r" else make_column_major(q), make_column_major(r))


@op
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections that the lower triangle and `tau` describe."""
    check_same_dtype(input, tau)
    a = read_matrices(input)
    if tau.shape[:-1] != a.shape[:-2] or not (tau.ndim and tau.shape[-1] <= a.shape[-1] <= a.shape[-2]):
        raise RuntimeError(f"shapes {a.shape} and {tuple(tau.shape)} must be (..., m, n) and (..., k), m >= n >= k.")

    def apply_reflection(q: Array, pair: tuple[Array, Array]) -> tuple[Array, None]:
        v, scale = pair[0][..., None], pair[1][..., None, None]
        return q - scale * v * multiply_matrices(conjugate_transpose(v), q), None

    vectors = (jnp.tril(a, -1) + make_identity_like(a))[..., : tau.shape[-1]]
    pairs = jnp.moveaxis(vectors, -1, 0), jnp.moveaxis(values(tau), -1, 0)
    # JAX's `householder_product` has no gradient.
    slow = lax.scan(apply_reflection, make_identity_like(a), pairs, reverse=True)[0]
    return make_column_major(
        numerics.attach_gradient(lax.linalg.householder_product(*lax.stop_gradient((a, values(tau)))), slow)
    )


@op
def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """The ascending eigenvalues, and the eigenvectors, of the Hermitian matrix with this triangle."""
    check_choice("UPLO", UPLO.upper(), ("L", "U"), RuntimeError)
    a = make_hermitian(read_matrices(A, is_square=True), UPLO.upper() == "U")
    check_matrices(~jnp.isfinite(a).all((-2, -1)), _NOT_FINITE)
    vectors, sizes = _factor_scaled(partial(lax.linalg.eigh, symmetrize_input=False), a)
    return Eigen(result(sizes), make_column_major(vectors))


@op
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh`."""
    return eigh(A, UPLO).eigenvalues


def _compose_hermitian(vectors: Array, sizes: Array) -> Array:
    product = multiply_matrices(vectors * sizes[..., None, :], conjugate_transpose(vectors))
    return (product + conjugate_transpose(product)) / 2


def _solve_sylvester(vectors: Array, sizes: Array, b: Array) -> Array:
    """X such that H @ X + X @ H = b, for the H with this eigendecomposition. Eigenvalues may repeat."""
    return multiply_matrices(
        vectors,
        multiply_matrices(conjugate_transpose(vectors), b, vectors) / (sizes[..., :, None] + sizes[..., None, :]),
        conjugate_transpose(vectors),
    )


def _compute_root_tangent(root: Array, square_tangent: Array) -> Array:
    """The tangent of a Hermitian `root`, from that of its square. No derivative of the eigenvectors is needed."""
    vectors, sizes = _factor_scaled(lax.linalg.eigh, lax.stop_gradient(root))
    return lax.custom_linear_solve(
        lambda x: multiply_matrices(root, x) + multiply_matrices(x, root),
        square_tangent,
        lambda _, b: _solve_sylvester(vectors, sizes, b),
        lambda _, b: _solve_sylvester(vectors.conj(), sizes, b),
    )


def _compute_hermitian_root(a: Array) -> Array:
    vectors, sizes = _factor_scaled(partial(lax.linalg.eigh, symmetrize_input=False), a)
    return _compose_hermitian(vectors, jnp.sqrt(jnp.maximum(sizes, 0)))


_hermitian_root = numerics.differentiated(_compute_hermitian_root, lambda da, root, _: _compute_root_tangent(root, da))


@op
def matrix_sqrth(A: Tensor) -> Tensor:
    """The positive semi-definite square root of the Hermitian matrix with this lower triangle."""
    a = make_hermitian(read_matrices(A, is_square=True))
    check_matrices(~jnp.isfinite(a).all((-2, -1)), _NOT_FINITE)
    return result(_hermitian_root(a) if a.size else a)


@jax.custom_jvp
def _compute_polar(a: Array) -> tuple[Array, Array]:
    u, sizes, vh = _compute_svd(a)
    return multiply_matrices(u, vh), _compose_hermitian(conjugate_transpose(vh), sizes)


@_compute_polar.defjvp
def _compute_polar_jvp(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    (a,), (da,), (u, h) = primals, tangents, _compute_polar(*primals)
    dh = _compute_root_tangent(
        h, multiply_matrices(conjugate_transpose(a), da) + multiply_matrices(conjugate_transpose(da), a)
    )
    return (u, h), (multiply_matrices(da - multiply_matrices(u, dh), jnp.linalg.inv(h)), dh)


@op
def polar(A: Tensor) -> Polar:
    """Orthonormal columns U and a positive semi-definite H, whose product is A."""
    a = _read_without_nan(A)
    if a.shape[-2] < a.shape[-1]:
        raise RuntimeError(f"A has shape {a.shape}. It needs at least as many rows as columns, so pass its transpose.")
    return Polar(*map(result, _compute_polar(a) if a.size else (a, multiply_matrices(conjugate_transpose(a), a))))


def _compute_eig(A: Tensor, has_vectors: bool) -> list[Array]:
    a = read_matrices(A, is_square=True)
    check_matrices(~jnp.isfinite(a).all((-2, -1)), _NOT_FINITE)
    options: Kwargs = {"compute_left_eigenvectors": False, "compute_right_eigenvectors": has_vectors}
    return _factor_scaled(lambda a: lax.linalg.eig(a, **options, enable_eigvec_derivs=True), a)


@op
def eig(A: Tensor) -> Eigen:
    """The complex eigenvalues and unit eigenvectors of any square matrix."""
    sizes, vectors = _compute_eig(A, True)
    return Eigen(result(sizes), make_column_major(vectors))


@op
def eigvals(A: Tensor) -> Tensor:
    """The eigenvalues of `eig`."""
    return result(_compute_eig(A, False)[0])


def _is_above_tolerance(sizes: Array, A: Tensor, atol: Operand | None, rtol: Operand | None) -> Array:
    """Which singular values are above both tolerances."""
    real, sizes = dtypes.to_real(A.dtype), jnp.abs(lax.stop_gradient(sizes))
    absolute = values(0 if atol is None else atol, real)
    default = jnp.where(absolute > 0, 0, dtypes.finfo(real).eps * max(A.shape[-2:])).astype(real.dtype)
    relative = default if rtol is None else values(rtol, real)
    broadcast_shapes(absolute.shape, relative.shape, A.shape[:-2])
    return sizes > jnp.maximum(absolute, relative * sizes.max(-1, initial=0))[..., None]


@op
def matrix_rank(
    A: Tensor,
    tol: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """How many singular values are above max(atol, rtol * the largest). `tol` is an `atol` with no `rtol`."""
    if tol is not None and not (atol is None and rtol is None):
        raise TypeError("got tol with atol= or rtol=. Drop tol.")
    sizes = values((eigvalsh if hermitian else svdvals)(A.detach()))
    return result(_is_above_tolerance(sizes, A, *((atol, rtol) if tol is None else (tol, 0))).sum(-1), dtypes.int64)


def _compute_pinv_tangent(da: Array, inverse: Array, a: Array, rank: Array) -> Array:
    """The tangent at constant rank (Golub and Pereyra, 1973).

    The SVD's tangent is undefined for equal singular values.
    """
    left = multiply_matrices(inverse, conjugate_transpose(inverse), conjugate_transpose(da))
    right = multiply_matrices(conjugate_transpose(da), conjugate_transpose(inverse), inverse)
    # At full rank these vanish, but their rounding errors would not.
    rows, columns = left - multiply_matrices(left, a, inverse), right - multiply_matrices(inverse, a, right)
    return (
        jnp.where(rank < a.shape[-2], rows, 0)
        + jnp.where(rank < a.shape[-1], columns, 0)
        - multiply_matrices(inverse, da, inverse)
    )


@jax.custom_jvp
def _attach_pinv_jvp(a: Array, inverse: Array, rank: Array) -> Array:
    return inverse


_attach_pinv_jvp.defjvps(lambda da, inverse, a, _, rank: _compute_pinv_tangent(da, inverse, a, rank), None, None)


def _compute_pinv(A: Tensor, atol: Operand | None, rtol: Operand | None, hermitian: bool) -> tuple[Array, Array]:
    if hermitian:
        sizes, u = map(values, eigh(A.detach()))
    u, sizes, vh = (u, sizes, conjugate_transpose(u)) if hermitian else _compute_svd(_read_without_nan(A.detach()))
    counted = _is_above_tolerance(sizes, A, atol, rtol)
    inverse = multiply_matrices(
        conjugate_transpose(vh) * jnp.where(counted, 1 / sizes, 0)[..., None, :], conjugate_transpose(u)
    )
    rank = counted.sum(-1, dtype=np.int32)
    return _attach_pinv_jvp(values(A), inverse, rank[..., None, None]), rank


@op
def pinv(
    A: Tensor,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """The pseudo-inverse, from the singular values that `matrix_rank` counts. `rcond` is `rtol`."""
    if rcond is not None and not (atol is None and rtol is None):
        raise TypeError("got rcond with atol= or rtol=. Drop rcond.")
    return result(_compute_pinv(A, atol, rtol if rcond is None else rcond, hermitian)[0])


@op(method=True)
def pinverse(input: Tensor, rcond: Operand = 1e-15) -> Tensor:
    """`linalg.pinv`, with a smaller default."""
    return pinv(input, rcond)


@op
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> LeastSquares:
    """The shortest X that minimizes |input @ X - b|. The driver decides which other results are not empty."""
    driver = (driver or "gelsy").lower()
    check_choice("driver", driver, ("gels", "gelsy", "gelsd", "gelss"), RuntimeError)
    check_same_dtype(input, b)
    a, is_vectors = read_matrices(input), b.ndim == 1 or b.shape == input.shape[:-1]
    targets = b.unsqueeze(-1) if is_vectors else b
    check_ndim(targets, input.ndim, input.ndim, "b")
    if targets.shape[-2] != a.shape[-2]:
        raise RuntimeError(f"shapes {a.shape} and {tuple(b.shape)} must have equally many rows.")
    A = input.expand(*broadcast_shapes(a.shape[:-2], targets.shape[:-2]), -1, -1)
    inverse, rank = _compute_pinv(A, None, 0 if driver == "gels" else rcond, False)
    x, empty_values = multiply_matrices(inverse, values(targets)), input.new_zeros(0, dtype=dtypes.to_real(input.dtype))
    # LAPACK overwrites `b` with the solution, so its columns are long enough for both.
    padded_layout = formats.make_column_major_layout(splice_tuple(x.shape, x.ndim - 2, max(a.shape[-2:])))
    solution = result(x, None, Layout(x.shape, padded_layout.strides))
    residuals = empty_values
    if a.shape[-2] > a.shape[-1] and driver != "gelsy":
        squares = (jnp.abs(multiply_matrices(a, x) - values(targets)) ** 2).sum(-2)
        residuals = result(jnp.where(rank[..., None] == a.shape[-1], squares, np.nan))
    ranks = empty_values.long() if driver == "gels" else result(rank, dtypes.int64)
    sizes = svdvals(A.detach()) if driver in ("gelsd", "gelss") else empty_values
    return LeastSquares(solution[..., 0] if is_vectors else solution, residuals, ranks, sizes)
