"""NumPy rules for factorizations. They call the LAPACK routines that XLA calls, and give NaN where one fails."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from jaxstride._numpy.registry import Aval, Values, is_half, register_rule, require_support
from jaxstride._typing import Function

_CALL_COST = 2**14  # Of calling LAPACK for one matrix.


def _estimate_cost(out: Aval, a: Aval, *others: Aval, **_: object) -> float:
    return math.prod(a.shape[:-2]) * _CALL_COST + sum(x.size for x in (a, *others)) * max(a.shape[-2:])


register_lapack = functools.partial(register_rule, cost=_estimate_cost)


def _get_routine(name: str, a: Aval) -> Function:
    require_support(a.size and not is_half(a.dtype))
    return scipy.linalg.get_lapack_funcs(name, dtype=a.dtype)


def _map_matrices(function: Function, a: Aval) -> Function:
    """`function`, which returns a sequence of arrays, over the batch dimensions of its operands."""
    batch_shape = a.shape[:-2]

    def apply_to_batch(*operands: Values) -> list[Values]:
        results = zip(*[function(*[x[index] for x in operands]) for index in np.ndindex(batch_shape)], strict=True)
        return [np.array(parts).reshape(batch_shape + parts[0].shape) for parts in results]

    return apply_to_batch if batch_shape else function


def _map_to_one_result(function: Function, a: Aval) -> Function:
    mapped = _map_matrices(lambda *operands: [function(*operands)], a)
    return lambda *operands: mapped(*operands)[0]


def _fill_if_failed(results: Sequence[Values], has_failed: object) -> Sequence[Values]:
    return [x * np.nan for x in results] if has_failed else results


def _guard_non_finite(function: Function) -> Function:
    """`function` returns its results, then LAPACK's status. An iterative routine must not get NaN or infinity."""

    def factor_matrix(a: Values) -> Sequence[Values]:
        is_finite = np.isfinite(a).all()
        *results, info = function(a if is_finite else np.zeros_like(a))
        return _fill_if_failed(results, info or not is_finite)

    return factor_matrix


def _apply_swaps(pivots: Values, size: int) -> Values:
    order = list(range(size))
    for row, other in enumerate(pivots.tolist()):
        order[row], order[other] = order[other], order[row]
    return np.array(order, np.int32)


@register_lapack("lu")
def _build_lu(out: Aval, a: Aval) -> Function:
    getrf = _get_routine("getrf", a)

    def factor_matrix(a: Values) -> Sequence[Values]:
        packed, pivots, _ = getrf(a)
        return packed, pivots, _apply_swaps(pivots, len(a))

    return _map_matrices(factor_matrix, a)


@register_rule("lu_pivots_to_permutation", 512)
def _build_permutation(out: Aval, pivots: Aval, permutation_size: int) -> Function:
    require_support(pivots.size)
    return lambda pivots: np.apply_along_axis(_apply_swaps, -1, pivots, permutation_size)


@register_lapack("cholesky")
def _build_cholesky(out: Aval, a: Aval) -> Function:
    potrf = _get_routine("potrf", a)

    def factor_matrix(a: Values) -> Values:
        lower, info = potrf(a, lower=True)
        return np.tril(lower * np.nan) if info else lower

    return _map_to_one_result(factor_matrix, a)


@register_lapack("triangular_solve")
def _build_triangular_solve(
    out: Aval, a: Aval, b: Aval, transpose_a: bool, conjugate_a: bool, **params: Any
) -> Function:
    require_support(b.size and not is_half(a.dtype))
    # In single precision, one element that overflows would turn all later ones into NaN.
    trsm = scipy.linalg.get_blas_funcs("trsm", dtype=np.promote_types(a.dtype, np.float64))
    options = not params["left_side"], params["lower"], transpose_a, params["unit_diagonal"]
    return _map_to_one_result(lambda a, b: trsm(1, a.conj() if conjugate_a else a, b, *options).astype(out.dtype), a)


@register_lapack("svd")
def _build_svd(out: Aval, a: Aval, full_matrices: bool, compute_uv: bool, **options: object) -> Function:
    require_support(not any(options.values()))
    gesdd = _get_routine("gesdd", a)

    def factor_matrix(a: Values) -> Sequence[Values]:
        u, sizes, vh, info = gesdd(a, compute_uv, full_matrices)
        return (sizes, u, vh, info) if compute_uv else (sizes, info)

    return _map_matrices(_guard_non_finite(factor_matrix), a)


@register_lapack("eigh")
def _build_eigh(out: Aval, a: Aval, lower: bool, sort_eigenvalues: bool, **options: object) -> Function:
    require_support(not any(options.values()))
    evd = _get_routine("heevd" if a.dtype.kind == "c" else "syevd", a)

    def factor_matrix(a: Values) -> Sequence[Values]:
        eigenvalues, vectors, info = evd(a, lower=lower)
        return vectors, eigenvalues, info

    factor = _guard_non_finite(factor_matrix)
    return _map_matrices(lambda a: factor(np.tril(a) if lower else np.triu(a)), a)


def _build_reflector_product(a: Aval) -> Function:
    product = _get_routine("ungqr" if a.dtype.kind == "c" else "orgqr", a)
    return lambda reflectors, scales: product(reflectors, scales)[0]


@register_lapack("householder_product")
def _build_householder_product(out: Aval, a: Aval, scales: Aval) -> Function:
    require_support(scales.size)
    return _map_to_one_result(_build_reflector_product(a), a)


@register_lapack("qr")
def _build_qr(out: Aval, a: Aval, pivoting: bool, **_: object) -> Function:
    require_support(not pivoting)
    geqrf, multiply_reflectors, rank = _get_routine("geqrf", a), _build_reflector_product(a), out.shape[-1]

    def factor_matrix(a: Values) -> Sequence[Values]:
        packed, scales, *_ = geqrf(a)
        reflectors = np.zeros(out.shape[-2:], a.dtype)
        reflectors[:, : a.shape[1]] = packed[:, :rank]
        return multiply_reflectors(reflectors, scales), np.triu(packed[:rank])

    return _map_matrices(factor_matrix, a)
