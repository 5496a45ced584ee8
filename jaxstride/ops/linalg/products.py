"""Matrix and vector products, and pairwise distances."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._kernel.arrays import dtype_of, promote, result, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_same_dtype
from jaxstride._kernel.effects import warn
from jaxstride._kernel.elementwise import is_literal, layout_for
from jaxstride._kernel.reductions import AxisReducer, compute_p_norm, compute_root
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Scalar
from jaxstride._tensor.dtypes import Kind
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels.matmul import multiply_matrices
from jaxstride._xla.variants import Formula
from jaxstride.layout import views
from jaxstride.layout.core import broadcast_shapes, computable_shape, wrap_dim, wrap_dims
from jaxstride.ops.pointwise.arithmetic import mul


def contract_tensors(formula: Formula, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Array:
    """A JAX product of their values, plus `bias`, rounded once."""
    check_dtype(check_same_dtype(a, b, bias), "ifc")
    return numerics.contract_and_round(values(a), values(b), None if bias is None else values(bias), product=formula)


def compute_matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Array:
    """`a @ b + bias`."""
    for factor in (a, b):
        check_ndim(factor, 1, name="each factor")
    if a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise RuntimeError(
            f"shapes {tuple(a.shape)} and {tuple(b.shape)} cannot be multiplied. "
            "The first one's columns must match the second one's rows."
        )
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = computable_shape((*batch, *a.shape[-2:-1], *b.shape[1:][-1:]))
    if bias is not None:
        views.expand(bias._layout, *shape)
    check_dtype(check_same_dtype(a, b, bias), "ifc")
    is_transposed = b.ndim == 2 and b.stride(0) == 1
    return multiply_matrices(values(a), values(b), None if bias is None else values(bias), is_transposed=is_transposed)


@op(method=True)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product, with vectors promoted and batch dimensions broadcast."""
    return result(compute_matmul(input, other), input.dtype)


def _compute_fixed_rank_matmul(a: Tensor, b: Tensor, ranks: tuple[int, int], bias: Tensor | None = None) -> Array:
    check_ndim(a, ranks[0], ranks[0], "the first factor")
    check_ndim(b, ranks[1], ranks[1], "the second factor")
    if a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError(f"batch sizes {len(a)} and {len(b)} differ. matmul() broadcasts them.")
    return compute_matmul(a, b, bias)


@op(method=True)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    return result(_compute_fixed_rank_matmul(input, mat2, (2, 2)), input.dtype)


@op(method=True)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""
    return result(_compute_fixed_rank_matmul(input, mat2, (3, 3)), input.dtype)


@op(method=True)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    return result(_compute_fixed_rank_matmul(input, vec, (2, 1)), input.dtype)


@op(method=True)
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors, without conjugation."""
    return result(_compute_fixed_rank_matmul(input, tensor, (1, 1)), input.dtype)


def _add_scaled_product(input: Tensor, beta: Scalar, alpha: Scalar, term: Array) -> Tensor:
    views.expand(input._layout, *term.shape)
    dtype, base = dtypes.to_opmath(input.dtype), wide(input)
    if not is_literal(beta, 1):  # A beta of 0 drops even NaN.
        base = jnp.where(values(beta, dtype) == 0, 0, values(beta, dtype) * base)
    return result(base + (term if is_literal(alpha, 1) else values(alpha, dtype) * term), input.dtype)


def _compute_wide_matmul(a: Tensor, b: Tensor, ranks: tuple[int, int]) -> Array:
    """The product before it is rounded to a half type."""
    _compute_fixed_rank_matmul(a, b, ranks)  # For its checks.
    return numerics.contract_with_opmath(jnp.matmul, values(a), values(b))


def _add_matmul(input: Tensor, a: Tensor, b: Tensor, beta: Scalar, alpha: Scalar, ranks: tuple[int, int]) -> Tensor:
    check_same_dtype(input, a)
    if is_literal(beta, 1) and is_literal(alpha, 1):
        return result(_compute_fixed_rank_matmul(a, b, ranks, input))
    return _add_scaled_product(input, beta, alpha, _compute_wide_matmul(a, b, ranks))


@op(method=True)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    """beta * input + alpha * mm(mat1, mat2)."""
    return _add_matmul(input, mat1, mat2, beta, alpha, (2, 2))


@op(method=True)
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    """beta * input + alpha * bmm(batch1, batch2)."""
    return _add_matmul(input, batch1, batch2, beta, alpha, (3, 3))


@op(method=True)
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    """beta * input + alpha * bmm(batch1, batch2).sum(0)."""
    check_same_dtype(input, batch1)
    return _add_scaled_product(input, beta, alpha, _compute_wide_matmul(batch1, batch2, (3, 3)).sum(0))


@op(method=True)
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    """beta * input + alpha * mv(mat, vec)."""
    return _add_matmul(input, mat, vec, beta, alpha, (2, 1))


@op(method=True, out=CASTS)
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of all products of two vectors' elements."""
    for vector in (input, vec2):
        check_ndim(vector, 1, 1, "each factor")
    return mul(input.reshape(len(input), 1), vec2)


@op(method=True, out=CASTS)
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    """beta * input + alpha * outer(vec1, vec2)."""
    for vector in (vec1, vec2):
        check_ndim(vector, 1, 1, "each factor")
    operands = input.expand(len(vec1), len(vec2)), vec1[:, None], vec2
    dtype = promote(*operands)
    for name, number in (("beta", beta), ("alpha", alpha)):
        kind = dtype_of(number).category
        if (kind is Kind.BOOL and dtype.category > kind) or dtype.category <= Kind.INT < kind:
            raise RuntimeError(f"{name} is {dtype_of(number).name}, which cannot scale {dtype.name}. Convert it.")
    base, column, row, base_scale, scale = (wide(operand, dtype) for operand in (*operands, beta, alpha))
    total = jnp.where(base_scale == 0, jnp.zeros_like(base), base_scale * base) + scale * column * row
    return result(total, dtype, layout_for(operands, dtype))


@op
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Contract the last `dims` dimensions of `a` with the first of `b`, or two lists of them."""
    dims = dims[0] if isinstance(dims, tuple) and len(dims) == 1 else dims
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise RuntimeError(f"dims={dims} must lie from 0 to {min(a.ndim, b.ndim)}.")
        dims = range(-dims, 0), range(dims)
    left, right = wrap_dims(dims[0], a.ndim), wrap_dims(dims[1], b.ndim)
    if len(left) != len(right):
        raise RuntimeError(f"dims={dims} must list equally many dimensions of both tensors.")
    x, y = values(a), values(b)
    for i, j in zip(left, right, strict=True):
        (size,) = broadcast_shapes([x.shape[i]], [y.shape[j]])
        x, y = (jnp.repeat(z, size, k) if z.shape[k] != size else z for z, k in ((x, i), (y, j)))
    return result(contract_tensors(partial(jnp.tensordot, axes=(left, right)), result(x), result(y)), a.dtype)


@op(method=True)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Contract the last dimensions. With a 0-dim tensor, multiply."""
    if not input.ndim or not other.ndim:
        return mul(input, other)
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(f"last sizes {input.shape[-1]} and {other.shape[-1]} must be equal.")
    return tensordot(input, other, ((-1,), (-1,)))


@op(method=True)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`, by default the first dimension of size 3."""
    dtype = check_same_dtype(input, other)
    check_dtype(dtype, "ifc")
    check_ndim(other, input.ndim, input.ndim, "other")
    if dim is None and 3 in input.shape:
        dim = input.shape.index(3)
        warn(f"leaving out dim is deprecated. Pass dim={dim}.")
    if dim is None or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"shapes {tuple(input.shape)} and {tuple(other.shape)} must both have size 3 along dim={dim}."
        )
    broadcast_shapes(input.shape, other.shape)
    return result(jnp.cross(wide(input), wide(other), axis=wrap_dim(dim, input.ndim)), dtype)


@op(name="cross")
def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product along `dim`."""
    return cross(input, other, dim)


# Unlike in a norm, each of several equal largest differences gets the whole gradient.
_compute_chebyshev_norm = numerics.differentiated(
    lambda x: jnp.abs(x).max(-1),
    lambda dx, norm, x: jnp.where(jnp.abs(x) == norm[..., None], dx * jnp.sign(x), 0).sum(-1),
)

_DISTANCE_MODES = {
    "use_mm_for_euclid_dist_if_necessary": 25,  # With more rows than this.
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}


@op
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The p-norm distance between each row of `x1` and each row of `x2`."""
    check_choice("compute_mode", compute_mode, _DISTANCE_MODES, ValueError)
    check_dtype(check_same_dtype(x1, x2), "f", RuntimeError)
    for points in (x1, x2):
        check_ndim(points, 2, name="each tensor")
    if p < 0 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError(
            f"got p={p} and rows of {x1.shape[-1]} and {x2.shape[-1]} elements. Pass p >= 0 and rows of one length."
        )
    batch = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    shape = computable_shape((*batch, x1.shape[-2], x2.shape[-2]))
    a, b = wide(x1), wide(x2)
    if not x1.shape[-1]:
        return result(jnp.zeros(shape), x1.dtype)
    if p == 2 and max(shape[-2:]) > _DISTANCE_MODES[compute_mode]:
        lengths = (a * a).sum(-1)[..., :, None] + (b * b).sum(-1)[..., None, :]
        squares = lengths - 2 * jnp.matmul(a, b.mT, precision=numerics.get_precision())
        return result(compute_root(jnp.where(squares < 0, 0, squares)), x1.dtype)
    differences = a[..., :, None, :] - b[..., None, :, :]
    distances = (
        _compute_chebyshev_norm(differences)
        if p == math.inf
        else compute_p_norm(differences, p, AxisReducer((-1,)))[..., 0]
    )
    return result(distances if p else jnp.where(jnp.isnan(differences).any(-1), jnp.nan, distances), x1.dtype)


@op
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The p-norm distance between each row and each later row."""
    check_ndim(input, 2, 2)
    distances = values(cdist(input, input, p, "donot_use_mm_for_euclid_dist"))
    return result(distances[jnp.triu_indices(len(input), 1)])


@op(name="_grouped_mm")
def grouped_mm(self: Tensor, mat2: Tensor, offs: Tensor) -> Tensor:
    """Multiply each group of rows, which ends at its entry of `offs`, by its own matrix of `mat2`."""
    if (self.ndim, mat2.ndim) != (2, 3):
        raise NotImplementedError(f"got {self.ndim} and {mat2.ndim} dimensions. Pass rows and a batch of matrices.")
    sizes = jnp.diff(values(offs), prepend=0).astype("int32")
    return result(lax.ragged_dot(values(self), values(mat2), sizes, numerics.get_precision()))
