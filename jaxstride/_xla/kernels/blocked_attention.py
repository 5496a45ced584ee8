"""Attention in blocks of queries, which bounds the memory for scores."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxstride._tensor import dtypes
from jaxstride._xla.barriers import apply_fusion_barrier, prevent_fma_contraction
from jaxstride._xla.kernels import philox
from jaxstride._xla.numerics import contract_with_opmath, upcast_to_opmath
from jaxstride._xla.variants import Formula, Formulation, Target, is_unsharded
from jaxstride.layout.core import Shape, broadcast_shapes, computable_shape


class BlockSizes(NamedTuple):
    max_scores: int  # About this many scores exist at once,
    min_queries: int  # but a block or a band has at least this many queries, so that its products are fast.


CPU_BLOCK_SIZES = BlockSizes(2**22, 128)  # The scores stay in the cache.
GPU_BLOCK_SIZES = BlockSizes(2**28, 1024)  # Each kernel launch fills the device.
_MAX_BANDS = 8  # Each is compiled separately.


@Formulation
def _multiply_rows(rows: Array, matrix: Array, *, is_transposed: bool) -> Array:
    """`rows @ matrix`, or `rows @ matrix.mT`."""
    pattern = "...le,...se->...ls" if is_transposed else "...ls,...sv->...lv"
    return contract_with_opmath(functools.partial(jnp.einsum, pattern), rows.astype(matrix.dtype), matrix)


def _has_few_rows(target: Target, rows: Array, matrix: Array, **_: bool) -> bool:
    return 0 < rows.shape[-2] <= 4 and matrix.size >= 2**14 and rows.ndim == matrix.ndim > 2 and is_unsharded(matrix)


@_multiply_rows.on("cpu", when=_has_few_rows, gradient="default")
def _multiply_few_queries(rows: Array, matrix: Array, *, is_transposed: bool) -> Array:
    """For one row XLA has only a serial loop, and for a few it would transpose the keys first."""
    shape = broadcast_shapes(rows.shape[:-2], matrix.shape[:-2]) + rows.shape[-2:-1]
    rows = rows.astype(matrix.dtype)
    if matrix.shape[-3] == 1:  # A group of heads shares it.
        rows = lax.collapse(rows, -3, -1)[..., None, :, :]
    count = rows.shape[-2]
    rows = jnp.repeat(rows, 2, -2) if count == 1 else rows
    if is_transposed:
        product = apply_fusion_barrier(contract_with_opmath(jnp.matmul, matrix, apply_fusion_barrier(rows.mT))).mT
    else:
        product = apply_fusion_barrier(contract_with_opmath(jnp.matmul, apply_fusion_barrier(rows), matrix))
    return product[..., :count, :].reshape(*shape, -1)


def _compute_weights(scores: Array, mask: Array | None, first_query: Array | int | None) -> tuple[Array, Array]:
    """The weights and their sums. `first_query` is the position of the first row, if attention is causal.

    On CPU, XLA fuses plain arithmetic with the products on both sides, but no selection.
    """
    scores = scores if mask is None else scores + mask
    if first_query is not None:
        rows, columns = (lax.broadcasted_iota(np.int32, scores.shape[-2:], axis) for axis in (0, 1))
        scores = jnp.where(columns <= rows + first_query, scores, -jnp.inf)
    # The bounds make a row that attends to nothing give zeros, not NaN.
    max_value = jnp.maximum(
        lax.stop_gradient(scores).max(-1, keepdims=True, initial=-jnp.inf), jnp.finfo(scores.dtype).min
    )
    weights = jnp.exp(prevent_fma_contraction(scores, max_value) - max_value)
    return weights, jnp.maximum(weights.sum(-1, keepdims=True), 0.5)


@jax.custom_jvp
def _average_values(weights: Array, totals: Array, v: Array) -> Array:
    return _multiply_rows(weights, v, is_transposed=False) / totals


# With the division first, the derivative of a saturated softmax cancels exactly.
_average_values.defjvp(
    functools.partial(jax.jvp, lambda w, totals, v: _multiply_rows(w * (1 / totals), v, is_transposed=False))
)


def _split_causal_bands(length: int, keys: int, sizes: BlockSizes) -> list[tuple[int, int]]:
    """Ranges of causal queries. Each band skips the keys after its last query."""
    count = max(min(min(length, keys) // sizes.min_queries, _MAX_BANDS), 1)
    return list(itertools.pairwise([*(min(length, keys) * i // count for i in range(count)), length]))


def _map_blocks(attend: Formula, query: Array, mask: Array | None, scores: Shape, sizes: BlockSizes) -> Array:
    """`attend(query, mask, first query)` on blocks of queries. The backward pass computes each one again."""
    length, per_query = scores[-2], math.prod(scores[:-2]) * scores[-1]
    count = -(-length // max(sizes.max_scores // max(per_query, 1), sizes.min_queries))
    size = -(-length // max(count, 1))
    computable_shape((*scores[:-2], size, scores[-1]))
    if count <= 1:
        return attend(query, mask, 0)

    def split_blocks(x: Array) -> Array:
        padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, count * size - length), (0, 0)])
        return jnp.moveaxis(padded.reshape(*x.shape[:-2], count, size, x.shape[-1]), -3, 0)

    def attend_block(block: tuple[Array, Array | None, Array]) -> Array:
        rows, own_mask, first = block
        return attend(rows, mask if own_mask is None else own_mask, first)

    masks = split_blocks(mask) if mask is not None and mask.shape[-2:-1] == (length,) else None
    firsts = lax.iota(np.int32, count) * np.int32(size)
    outputs = jnp.moveaxis(
        lax.map(jax.checkpoint(attend_block, prevent_cse=False), (split_blocks(query), masks, firsts)), 0, -3
    )
    return lax.collapse(outputs, outputs.ndim - 3, outputs.ndim - 1)[..., :length, :]


def to_additive_bias(bias: Array | None, dtype: DTypeLike) -> Array | None:
    return (
        None
        if bias is None
        else (jnp.where(bias, 0, -np.inf) if bias.dtype == bool else upcast_to_opmath(bias)).astype(dtype)
    )


def attend_in_blocks(
    q: Array,
    k: Array,
    v: Array,
    bias: Array | None = None,
    philox_state: Array | None = None,
    *,
    sizes: BlockSizes,
    scale: float,
    is_causal: bool,
    dropout_p: float = 0,
    has_causal_bias: bool = False,
) -> Array:
    """`bias` is additive or boolean. `has_causal_bias` says that it hides from each query all keys after its own."""
    bias = to_additive_bias(bias, upcast_to_opmath(q).dtype)
    length, keys, batch = q.shape[-2], k.shape[-2], broadcast_shapes(q.shape[:-2], k.shape[:-2])

    def attend_queries(start: int, end: int, rows: Array, bias: Array | None, first: Array | int) -> Array:
        products = _multiply_rows(rows, k[..., :end, :], is_transposed=True)
        weights, totals = _compute_weights(products * scale, bias, start + first if is_causal else None)
        if philox_state is not None:
            # Each query has its own Philox block, so the dropout mask does not depend on `sizes`.
            positions = lax.broadcasted_iota(np.int32, (*[1] * len(batch), rows.shape[-2], 1), len(batch))
            samples = philox.sample_uniform(philox_state, (*batch, 1, keys), dtypes.float32, positions + start + first)
            weights = weights * (samples[..., :end] >= dropout_p) * (1 / (1 - dropout_p) if dropout_p < 1 else 0)
        return _average_values(weights, totals, v[..., :end, :]).astype(q.dtype)

    def attend_band(start: int, stop: int) -> Array:
        end = min(stop, keys) if is_causal or has_causal_bias else keys
        band_bias = bias if bias is None or bias.shape[-2] == 1 else bias[..., start:stop, :]
        band_bias = None if band_bias is None else band_bias[..., :end]
        attend_rows = functools.partial(attend_queries, start, end)
        return _map_blocks(attend_rows, q[..., start:stop, :], band_bias, (*batch, stop - start, end), sizes)

    bands = _split_causal_bands(length, keys, sizes) if is_causal or has_causal_bias else [(0, length)]
    return jnp.concatenate(list(itertools.starmap(attend_band, bands)), -2)
