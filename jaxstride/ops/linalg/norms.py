"""Norms of vectors and matrices."""

from __future__ import annotations

import math

import jax.numpy as jnp

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import ROW_MAJOR
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim
from jaxstride._kernel.reductions import (
    check_not_empty,
    compute_p_norm,
    count_reduced_elements,
    get_reduction_axes,
    prepare_reduction,
)
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import DType, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import reductions
from jaxstride.ops.linalg.decompositions import svdvals


def _resolve_norm_dtype(input: Tensor, dtype: DType | None) -> DType:
    check_dtype(input.dtype, "fc")
    dtype = requested(dtype, input.dtype)
    if dtype.category is not input.dtype.category or dtype.itemsize < input.itemsize:
        raise RuntimeError(f"dtype={dtype} must be a wider type of the same kind as {input.dtype}. Drop it.")
    return dtype


@op
def vector_norm(
    x: Tensor, ord: float = 2, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The `ord`-norm of the elements along `dim`, or of all of them."""
    axes, dtype = get_reduction_axes(x, dim), _resolve_norm_dtype(x, dtype)
    if not count_reduced_elements(x, axes) and (ord < 0 or math.isinf(ord)):
        raise RuntimeError(f"the {ord}-norm needs elements, and shape {tuple(x.shape)} has none along dim={dim}.")
    source, over = prepare_reduction(x, axes)
    return over.make_result(compute_p_norm(wide(source, dtype), ord, over), keepdim, dtypes.to_real(dtype))


@op(out=ROW_MAJOR)
def matrix_norm(
    A: Tensor, ord: float | str = "fro", dim: Dims = (-2, -1), keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The norm of the matrices in the two dimensions `dim`."""
    check_ndim(A, 2, name="A")
    check_choice("ord", ord, ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf), RuntimeError)
    axes, dtype = get_reduction_axes(A, dim), _resolve_norm_dtype(A, dtype)
    if len(axes) != 2:
        raise RuntimeError(f"a matrix norm needs two dimensions, got dim={dim}.")
    if ord == "fro":
        return vector_norm(A, 2, axes, keepdim, dtype=dtype)
    matrices = jnp.moveaxis(wide(A, dtype), axes, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = values(svdvals(result(matrices)))
    else:
        sizes = numerics.magnitude(matrices).sum(-2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or ord > 0:
        norms = sizes.sum(-1) if ord == "nuc" or not sizes.shape[-1] else reductions.largest(sizes, -1)
    else:
        check_not_empty(result(sizes), -1)
        norms = reductions.smallest(sizes, -1)
    output = result(norms, dtypes.to_real(dtype))
    if keepdim and ord in ("nuc", 2, -2):  # PyTorch restores the dimensions as a view.
        return output[..., None, None].movedim((-2, -1), axes)
    return result(jnp.expand_dims(values(output), axes)) if keepdim else output


@op(name="norm", doc="A vector norm over one dimension, a matrix's over two.", out=ROW_MAJOR)
def linalg_norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    axes = get_reduction_axes(input, dim)
    if (ord is not None or dim is not None) and input.ndim and len(axes) not in (1, 2):
        raise RuntimeError(f"reduces one or two dimensions, got {axes}. Use linalg.vector_norm.")
    if isinstance(ord, str) or (ord is not None and len(axes) == 2):
        return matrix_norm(input, ord, axes, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


@op(method=True)
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The p-norm of the elements along `dim`, or the nuclear norm for "nuc"."""
    if p == "nuc":
        return matrix_norm(input, p, get_reduction_axes(input, dim), keepdim, dtype=dtype)
    if isinstance(p, str):
        check_choice("p", p, ("fro", "nuc"), RuntimeError)
    order = 2 if p is None or isinstance(p, str) else p
    return vector_norm(input, order, dim, keepdim, dtype=dtype)
