"""Sums, products and logic over dimensions. Their results are contiguous."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS, SETS_DTYPE, OutRule
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim
from jaxstride._kernel.reductions import count_reduced_elements, get_reduction_axes, prepare_reduction
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import DType, Kind, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.layout.core import MAX_ELEMENTS


def get_accumulator_dtype(input: Tensor, dtype: DType | None) -> DType:
    """The dtype of a sum or product: integers and bools become `long`."""
    default = input.dtype if input.dtype.category > Kind.INT else dtypes.int64
    return requested(dtype, default)


@op(method=True, out=SETS_DTYPE)
def sum(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The sum over `dim`, or of everything."""
    dtype = get_accumulator_dtype(input, dtype)
    source, over = prepare_reduction(input, get_reduction_axes(input, dim), is_sum=True)
    return over.make_result(over.sum(wide(source, dtype)), keepdim, dtype)


@op(method=True, out=SETS_DTYPE)
def mean(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The average over `dim`, or of everything."""
    axes, dtype = get_reduction_axes(input, dim), get_accumulator_dtype(input, dtype)
    check_dtype(dtype, "fc")
    source, over = prepare_reduction(input, axes, is_sum=True)
    total = over.sum(values(source, dtypes.to_opmath(dtype)))
    return over.make_result(numerics.divide(total, float(count_reduced_elements(input, axes))), keepdim, dtype)


@op(method=True, out=SETS_DTYPE)
def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The product over `dim`, or of everything."""
    dtype = get_accumulator_dtype(input, dtype)
    source, over = prepare_reduction(input, get_reduction_axes(input, dim))
    return over.make_result(over.prod(wide(source, dtype)), keepdim, dtype)


def _get_count_dtype(input: Tensor) -> DTypeLike:
    """A float dtype if it is exact, because those sums are fastest. Only overlapping windows can overflow int32."""
    return np.float32 if input.numel() <= 2**24 else np.int32 if input.numel() <= MAX_ELEMENTS else np.int64


def _replace_nan_with_zero(input: Tensor) -> Tensor:
    array = values(input)
    return result(jnp.where(array != array, jnp.zeros_like(array), array))


@op(method=True, out=SETS_DTYPE)
def nansum(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """`sum` that counts NaN as 0."""
    dtype = get_accumulator_dtype(input, dtype)
    source, over = prepare_reduction(input, get_reduction_axes(input, dim))
    return over.make_result(over.sum(wide(_replace_nan_with_zero(source), dtype)), keepdim, dtype)


@op(method=True, out=CASTS)
def nanmean(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """`mean` that leaves out NaN."""
    check_dtype(input.dtype, "fc")
    dtype = get_accumulator_dtype(input, dtype)
    source, over = prepare_reduction(input, get_reduction_axes(input, dim))
    check_dtype(dtype, "fc")
    count = over.sum((~jnp.isnan(values(source))).astype(_get_count_dtype(input)))
    return over.make_result(
        numerics.divide(over.sum(wide(_replace_nan_with_zero(source), dtype)), count), keepdim, dtype
    )


@op(method=True)
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    check_ndim(input, 2, 2)
    return sum(input.diagonal())


@op(method=True)
def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    """How many elements are not 0."""
    source, over = prepare_reduction(input, get_reduction_axes(input, dim))
    return over.make_result(over.sum(values(source, dtypes.bool_).astype(_get_count_dtype(input))), False, dtypes.int64)


@op(method=True, out=CASTS)
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    dtype, (source, over) = dtypes.to_inexact(input.dtype), prepare_reduction(input, get_reduction_axes(input, dim))
    return over.make_result(over.logsumexp(wide(source, dtype)), keepdim, dtype)


def _make_logical_reduction(name: str, doc: str) -> Callable[..., Tensor]:
    def run_op(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
        axes = () if dim == () else get_reduction_axes(input, dim)  # Here () means no dimension.
        dtype = dtypes.uint8 if input.dtype is dtypes.uint8 else None
        source, over = prepare_reduction(input, axes)
        return over.make_result(getattr(over, name)(values(source, dtypes.bool_)), keepdim, dtype)

    return op(run_op, name=name, doc=doc, method=True, out=OutRule(lambda _, out: out in (dtypes.bool_, dtypes.uint8)))


all = _make_logical_reduction("all", "Whether every element is non-zero.")
any = _make_logical_reduction("any", "Whether some element is non-zero.")
