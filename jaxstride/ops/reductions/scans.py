"""Operations that run along one dimension and keep it."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import SETS_DTYPE, OutRule
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Scalar
from jaxstride._tensor.dtypes import DType, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import reductions, sorting
from jaxstride._xla.variants import Formula
from jaxstride.layout.core import splice_tuple, wrap_dim
from jaxstride.ops.movement.concatenation import cat
from jaxstride.ops.reductions.sums import get_accumulator_dtype
from jaxstride.return_types import ValuesAndIndices


def apply_along_dim(function: Callable[[Array, int], Array], x: Array, dim: int) -> Array:
    """Apply `function` along `dim`, where a 0-dim array counts as one element."""
    axis = wrap_dim(dim, x.ndim)
    return function(jnp.atleast_1d(x), axis).reshape(x.shape) if x.size else x


def _make_cumulative_op(name: str, combine: Formula, doc: str) -> Callable[..., Tensor]:
    def run_op(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
        dtype = get_accumulator_dtype(input, dtype)
        check_dtype(dtype, "ifc")
        return result(
            apply_along_dim(
                lambda x, axis: reductions.cumulative_reduce(x, axis=axis, combine=combine), wide(input, dtype), dim
            ),
            dtype,
        )

    return op(run_op, name=name, doc=doc, method=True, out=SETS_DTYPE)


cumsum = _make_cumulative_op("cumsum", lax.add, "The running sum along `dim`.")
cumprod = _make_cumulative_op("cumprod", lax.mul, "The running product along `dim`.")


@op(method=True)
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """log(cumsum(exp(x))) along `dim`, without overflow."""
    check_dtype(input.dtype, "fc")
    totals = apply_along_dim(lambda x, axis: lax.associative_scan(numerics.logaddexp, x, axis=axis), wide(input), dim)
    return result(totals, input.dtype)


def _make_cumulative_extremum(name: str, sign: Formula, doc: str) -> Callable[..., ValuesAndIndices]:
    def find_last_extremum(x: Array, axis: int) -> Array:
        x = x.astype(np.int8) if x.dtype == bool else x
        ranks = sign(sorting.to_sort_key(x))
        ranks = jnp.where(x != x, ranks.dtype.type(np.iinfo(ranks.dtype).max), ranks)  # NaN ranks above every value.
        positions = lax.broadcasted_iota(np.int32, x.shape, axis)
        records = ranks == reductions.cumulative_reduce(ranks, axis=axis, combine=lax.max)
        return reductions.cumulative_reduce(jnp.where(records, positions, 0), axis=axis, combine=lax.max)

    def run_op(input: Tensor, dim: int) -> ValuesAndIndices:
        check_dtype(input.dtype, "bif")
        x = values(input)
        index = apply_along_dim(find_last_extremum, x, dim)
        selected = apply_along_dim(lambda y, axis: jnp.take_along_axis(y, index.reshape(y.shape), axis), x, dim)
        return ValuesAndIndices(result(selected), result(index, dtypes.int64))

    return op(run_op, name=name, doc=doc, method=True)


cummax = _make_cumulative_extremum("cummax", jnp.positive, "The running maximum, and where it last occurred.")
cummin = _make_cumulative_extremum("cummin", jnp.invert, "The running minimum, and where it last occurred.")


@op(method=True, out=OutRule(row_major=lambda input, n=1, *_, **__: not n))
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """The differences of neighbours along `dim`, taken `n` times."""
    check_ndim(input, 1)
    if n < 0:
        raise RuntimeError(f"n must not be negative, got {n}.")
    if n and (prepend is not None or append is not None):
        input = cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(min(n, input.size(dim))):
        length = input.size(dim) - 1
        later, earlier = input.narrow(dim, 1, length), input.narrow(dim, 0, length)
        input = later ^ earlier if input.dtype is dtypes.bool_ else later - earlier
    return input if n else input.clone()


def _compute_doubled_areas(y: Tensor, x: Tensor, dim: int) -> Tensor:
    if x.ndim == 1 and len(x) != y.size(dim):
        raise RuntimeError(f"got {len(x)} points for {y.size(dim)} values. Give one for each.")
    ones = [1] * y.ndim
    x = x.view(splice_tuple(tuple(ones), dim, len(x)) if x.ndim == 1 else (*ones[x.ndim :], *x.shape))
    return _sum_neighbours(y, dim) * diff(x, dim=dim)


def _sum_neighbours(y: Tensor, dim: int) -> Tensor:
    before = [slice(None)] * dim
    return y[(*before, slice(-1))] + y[(*before, slice(1, None))]


def _check_curve(y: Tensor, x: Tensor | None, dx: Scalar | None, dim: int) -> int:
    check_ndim(y, 1, name="y", error=IndexError)
    check_dtype(y.dtype, "ifc")
    if x is not None and dx is not None:
        raise TypeError("got both x and dx. Pass one of them.")
    return wrap_dim(dim, y.ndim)


@op
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: int = -1) -> Tensor:
    """The area under `y` along `dim`, at the points `x` or at points `dx` apart, by default 1."""
    dim = _check_curve(y, x, dx, dim)
    if not y.size(dim):
        return y.sum(dim).to(y.dtype)
    if x is not None:
        return _compute_doubled_areas(y, x, dim).sum(dim) / 2
    return (y.sum(dim) - (y.select(dim, 0) + y.select(dim, -1)) * 0.5) * (1 if dx is None else dx)


@op
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: int = -1) -> Tensor:
    """`trapezoid` up to each point after the first."""
    dim = _check_curve(y, x, dx, dim)
    areas = _sum_neighbours(y, dim) * (1.0 if dx is None else dx) if x is None else _compute_doubled_areas(y, x, dim)
    return cumsum(areas, dim) / 2


def _make_softmax_op(name: str, formula: Formula, doc: str) -> Callable[..., Tensor]:
    def run_op(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
        dtype = requested(dtype, input.dtype)
        check_dtype(dtype, "f")
        return result(apply_along_dim(formula, wide(input, dtype), dim), dtype)

    return op(run_op, name=name, doc=doc, method=True)


softmax = _make_softmax_op("softmax", reductions.softmax, "exp(x), scaled to add up to 1 along `dim`.")
log_softmax = _make_softmax_op("log_softmax", reductions.log_softmax, "The logarithm of `softmax`.")
