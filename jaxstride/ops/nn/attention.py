"""Scaled dot-product attention."""

from __future__ import annotations

import functools
import math

import jax
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.generator import resolve_key, stream_of
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_dtype, check_ndim, check_same_dtype
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._xla.kernels import attention
from jaxstride.layout import formats, views
from jaxstride.layout.core import Shape, broadcast_shapes, computable_shape


def _would_torch_fuse(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> bool:
    """Whether PyTorch would take its fused kernel, whose result has the query's strides."""
    tensors = query, key, value
    return (
        all(t.ndim == 4 and t.stride(-1) == 1 and t.shape[-2] for t in tensors)
        and len({(t.shape[0], t.shape[1], t.shape[3]) for t in tensors}) == 1
        and (mask is None or mask.ndim in (2, 4))
    )


def _compute_scores_shape(query: Tensor, key: Tensor, value: Tensor) -> Shape:
    if query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise RuntimeError(
            f"query {tuple(query.shape)}, key {tuple(key.shape)} and value {tuple(value.shape)} are incompatible. "
            "Give them the shapes (..., L, E), (..., S, E) and (..., S, V)."
        )
    batch = broadcast_shapes(query.shape[:-2], key.shape[:-2])
    computable_shape((*broadcast_shapes(batch, value.shape[:-2]), query.shape[-2], value.shape[-1]))
    return (*batch, query.shape[-2], key.shape[-2])


def _read_mask(mask: Tensor, dtype: dtypes.DType, scores: Shape) -> Array:
    if mask.dtype not in (dtypes.bool_, dtypes.float32, dtype):
        raise RuntimeError(f"attn_mask is {mask.dtype.name}. Make it bool or the query's dtype.")
    views.expand(mask._layout, *scores)
    array = values(make_tensor(mask._storage, views.drop_expansion(mask._layout)))
    return array.reshape((1,) * (len(scores) - array.ndim) + array.shape)


def _group_heads(groups: int, x: Array) -> Array:
    """Reshape the head dimension of `x` to (groups, heads per group)."""
    count = min(groups, x.shape[-3])
    return x.reshape(*x.shape[:-3], count, x.shape[-3] // count, *x.shape[-2:])


@op
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    dropout_p: float,
    dropout_key: Key,
) -> Tensor:
    dtype = check_same_dtype(query, key, value)
    check_dtype(dtype, "f")
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        check_ndim(tensor, 3 if enable_gqa else 2, name=name)
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout_p must lie in [0, 1], got {dropout_p}.")
    shared, is_grouped = (key, value), enable_gqa and 0 < key.shape[-3] == value.shape[-3] < query.shape[-3]
    if enable_gqa:
        heads = query.shape[-3]
        if heads % key.shape[-3] or heads % value.shape[-3]:
            raise RuntimeError(f"the key's and value's heads must divide the query's {heads}.")
        if (key.shape[-3], value.shape[-3]) != (heads, heads):
            key, value = (t.repeat_interleave(heads // t.shape[-3], -3) for t in (key, value))
    fused = not dropout_p and _would_torch_fuse(query, key, value, mask)
    if is_causal and mask is not None:
        raise RuntimeError(
            "got both attn_mask and is_causal=True. Put the causal mask in attn_mask, and pass is_causal=False."
        )
    scores = _compute_scores_shape(query, key, value)
    scale = 1 / math.sqrt(max(query.shape[-1], 1)) if scale is None else scale
    q, k, v = map(values, (query, *(shared if is_grouped else (key, value))))
    bias = None if mask is None else _read_mask(mask, dtype, scores)
    if is_grouped:  # The heads of a group read the same keys, which are then not repeated.
        q, k, v, bias = jax.tree.map(functools.partial(_group_heads, shared[0].shape[-3]), (q, k, v, bias))
    philox_state = stream_of(dropout_key) if dropout_p else None
    is_token_major = query.ndim >= 3 and query.stride(-3) < query.stride(-2)
    output = attention.compute_attention(
        q,
        k,
        v,
        bias,
        philox_state,
        scale=scale,
        dropout_p=dropout_p,
        is_causal=is_causal,
        is_token_major=is_token_major,
    )
    output = lax.collapse(output, output.ndim - 4, output.ndim - 2) if is_grouped else output
    return result(output, dtype, formats.make_layout_like(query._layout) if fused else None)


@op(kind="composite")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    dropout_key: Key = None,
) -> Tensor:
    """softmax(query @ key.mT * scale + mask) @ value. `dropout_key` is the JAX key for dropout."""
    philox_state = resolve_key(dropout_key, None) if dropout_p else None
    return _attention(query, key, value, attn_mask, is_causal, scale, enable_gqa, dropout_p, philox_state)
