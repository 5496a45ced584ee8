"""Linear layers and embeddings."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import get_concrete_values
from jaxstride._dispatch.scopes import is_immutable
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import (
    check_choice,
    check_dtype,
    check_ndim,
    check_range,
    check_same_dtype,
    check_shape,
    checked_index,
)
from jaxstride._kernel.reductions import AxisReducer, compute_p_norm
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import scatter, sorting
from jaxstride.layout.core import computable_shape
from jaxstride.ops.linalg.products import compute_matmul


@op
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""
    check_ndim(weight, 1, 2, "weight")
    return result(compute_matmul(input, weight.t(), bias), check_same_dtype(input, weight, bias))


@op
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input1 @ weight[k] @ input2 + bias[k], for each output feature k."""
    dtype = check_same_dtype(input1, input2, weight, bias)
    check_ndim(weight, 3, 3, "weight")
    check_shape(input1, (*input1.shape[:-1], weight.shape[1]), "input1")
    check_shape(input2, (*input1.shape[:-1], weight.shape[2]), "input2")
    rows = jnp.tensordot(wide(input1), wide(weight), (-1, 1), precision=numerics.get_precision())
    y = (rows * wide(input2)[..., None, :]).sum(-1)
    if bias is not None:
        check_shape(bias, weight.shape[:1], "bias")
    return result(y if bias is None else y + wide(bias), dtype)


@op
def _embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
) -> Tensor:
    check_ndim(weight, 2, 2, "weight")
    count, index = len(weight), checked_index(input, len(weight), 0, wraps=False)
    computable_shape((*input.shape, weight.shape[1]))
    rows = scatter.gather_from(values(weight), (index,))
    if max_norm is not None:
        norms = compute_p_norm(numerics.upcast_to_opmath(lax.stop_gradient(rows)), norm_type, AxisReducer((-1,)))
        clamped = jnp.where(norms > max_norm, (rows * (max_norm / (norms + 1e-7))).astype(rows.dtype), rows)
        rows = numerics.attach_gradient(clamped, rows)
    if scale_grad_by_freq:
        uses = jnp.zeros(count, np.int32).at[index].add(1)[index]
        rows = numerics.attach_gradient(rows, (numerics.upcast_to_opmath(rows) / uses[..., None]).astype(rows.dtype))
    if padding_idx is not None:
        if not -count <= padding_idx < count:
            raise AssertionError(f"embedding: padding_idx={padding_idx} is out of range for {count} rows.")
        rows = jnp.where(index[..., None] == padding_idx % count, lax.stop_gradient(rows), rows)
    return result(rows)


def renormalize_rows(weight: Tensor, input: Tensor, max_norm: float, norm_type: float) -> None:
    """Limit the norms of the rows of `weight` at the indices `input` in place, without changing its gradient."""
    detached = weight.detach()
    detached.index_put_((input,), _embedding(input, detached, None, max_norm, norm_type, False))


def _apply_max_norm(weight: Tensor, input: Tensor, max_norm: float | None, norm_type: float) -> float | None:
    """Inside a scope this writes `weight`. Returns the `max_norm` that the kernel still has to apply."""
    if max_norm is None or is_immutable(weight):
        return max_norm
    renormalize_rows(weight, input, max_norm, norm_type)
    return None


@op(kind="composite")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,  # The gradient has the same values either way, and is held densely.
    *,
    out: Out = None,
) -> Tensor:
    """The rows of `weight` at the indices `input`. The row `padding_idx` gets no gradient.

    `max_norm` limits the rows that are returned. Inside `js.functionalize` it also writes them to `weight`.
    """
    max_norm = _apply_max_norm(weight, input, max_norm, norm_type)
    return _embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, out=out)


def _compute_bag_indices(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Array, int]:
    """The bag of each index, and how many there are."""
    check_ndim(input, 1, 2, error=ValueError)
    if (input.ndim == 2) != (offsets is None):
        raise ValueError("the bags are the rows of a matrix, or start at offsets= in a vector. Pass one of the two.")
    if offsets is None:
        return lax.broadcasted_iota(np.int32, input.shape, 0).ravel(), len(input)
    check_ndim(offsets, 1, 1, "offsets", ValueError)
    check_dtype(offsets.dtype, "i", RuntimeError)
    starts, count = values(offsets), computable_shape([len(offsets) - include_last_offset])[0]
    check_range(starts[:1], 0, 0, RuntimeError, "the first offset is {}. It must be 0.")
    check_range(
        jnp.diff(starts, append=len(input)),
        0,
        np.inf,
        RuntimeError,
        f"offsets must be non-decreasing and at most {len(input)}.",
    )
    return jnp.zeros(len(input), np.int32).at[starts.astype(np.int32)].add(1, mode="drop").cumsum() - 1, count


@op
def _embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
    mode: str,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Tensor:
    check_ndim(weight, 2, 2, "weight", ValueError)
    check_dtype(weight.dtype, "ifc")
    bags, count = _compute_bag_indices(input, offsets, include_last_offset)
    rows = wide(embedding(input.flatten(), weight, padding_idx, max_norm, norm_type, scale_grad_by_freq))
    if per_sample_weights is not None:
        check_choice("with per_sample_weights, mode", mode, ("sum",), NotImplementedError)
        if per_sample_weights.shape != input.shape:
            raise ValueError(f"per_sample_weights must have shape {tuple(input.shape)}.")
        check_same_dtype(weight, per_sample_weights)
        rows = rows * wide(per_sample_weights).reshape(-1, 1)
    if padding_idx is not None:
        bags = jnp.where(values(input).ravel() == padding_idx % len(weight), count, bags)
    sizes = jax.ops.segment_sum(jnp.ones_like(bags), bags, count)[:, None]
    if mode == "max" and rows.size:  # The first of the largest gets the gradient.
        ranks = sorting.to_sort_key(rows)
        is_best = ranks == jax.ops.segment_max(ranks, bags, count + 1)[bags]
        first = jax.ops.segment_min(jnp.where(is_best, lax.iota(np.int32, len(rows))[:, None], len(rows)), bags, count)
        return result(jnp.take_along_axis(rows, first, 0, mode="fill", fill_value=0), weight.dtype)
    totals = jax.ops.segment_sum(rows, bags, count)
    return result(numerics.divide(totals, jnp.maximum(sizes, 1)) if mode == "mean" else totals, weight.dtype)


@op(kind="composite")
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    *,
    out: Out = None,
) -> Tensor:
    """The "sum", "mean" or "max" of each bag of `embedding`'s rows. `padding_idx` does not count."""
    check_choice("mode", mode, ("sum", "mean") if scale_grad_by_freq or sparse else ("sum", "mean", "max"), ValueError)
    options = _apply_max_norm(weight, input, max_norm, norm_type), norm_type, scale_grad_by_freq, mode
    return _embedding_bag(
        input, weight, offsets, *options, per_sample_weights, include_last_offset, padding_idx, out=out
    )


@op
def _one_hot(tensor: Tensor, count: int) -> Tensor:
    computable_shape((*tensor.shape, count))
    index = checked_index(tensor, count, tensor.ndim, wraps=False, error=RuntimeError)
    rows = index[..., None] == lax.iota(index.dtype, count)
    inside = (index >= 0) & (index < count)
    return result(jnp.where(inside[..., None], rows, dtypes.get_fill_value(dtypes.int64)))


@op(kind="composite")
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Each index as a row with a single 1. Under a trace, `num_classes` is required."""
    if num_classes == -1:
        if not tensor.numel():
            raise RuntimeError("cannot infer the number of classes from an empty tensor. Pass num_classes=.")
        num_classes = max(int(get_concrete_values(tensor, "num_classes").max()), 0) + 1
    return _one_hot(tensor, num_classes)
