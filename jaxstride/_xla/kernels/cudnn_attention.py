"""cuDNN's fused attention, forward and backward.

`attend` brings the operands into one form: q is (batch, groups, heads per group, queries, size), and k and v are
(batch, groups, 1, keys, size). Whether the device has the kernel is known only at lowering, so the forward and backward
passes are deferred formulations, whose default is attention in blocks.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from jaxstride import _jax_internals
from jaxstride._typing import Function, PyTree
from jaxstride._xla.kernels.blocked_attention import GPU_BLOCK_SIZES, attend_in_blocks, to_additive_bias
from jaxstride._xla.numerics import is_half
from jaxstride._xla.primitives.custom_vjp import CustomVJP, with_custom_vjp
from jaxstride._xla.primitives.deferred import DeferredFormulation, make_reduced_aval
from jaxstride._xla.variants import Target
from jaxstride.layout.core import Shape, broadcast_shapes

_MAX_HEAD_SIZE, _MAX_HOPPER_HEAD_SIZE = 128, 256
# cuDNN mishandles an infinite or huge bias, so masked scores get these, as in `jax.nn.dot_product_attention`.
_MASKED_BIAS = {"bfloat16": -(2.0**41), "float16": -(2.0**15)}


class _Settings(NamedTuple):
    scale: float
    is_causal: bool
    is_token_major: bool


def _attend_reference(*operands: Array, settings: _Settings) -> Array:
    return attend_in_blocks(*operands, sizes=GPU_BLOCK_SIZES, scale=settings.scale, is_causal=settings.is_causal)


def _get_forward_types(q: ShapedArray, *_: ShapedArray, is_training: bool, **__: object) -> list[ShapedArray]:
    return [q, make_reduced_aval(q, [-1], np.float32)] if is_training else [q]


@functools.partial(DeferredFormulation, needs_device=True, get_result_types=_get_forward_types)
def _attention_forward(*operands: Array, settings: _Settings, is_training: bool) -> list[Array]:
    """From (q, k, v[, bias]): the output and, in training, each row's logsumexp, which only cuDNN's backward reads."""
    output = _attend_reference(*operands, settings=settings)
    return [output, jnp.zeros_like(output[..., :1], np.float32)] if is_training else [output]


@functools.partial(DeferredFormulation, needs_device=True, get_result_types=lambda *avals, **_: list(avals[3:6]))
def _attention_backward(
    cotangent: Array, output: Array, logsumexp: Array, q: Array, k: Array, v: Array, *bias: Array, settings: _Settings
) -> list[Array]:
    """The cotangents of q, k and v."""
    return list(jax.vjp(lambda *qkv: _attend_reference(*qkv, *bias, settings=settings), q, k, v)[1](cotangent))


def _has_cudnn_kernel(target: Target, first: Array, *_: Array, **__: object) -> bool:
    major = int(float(getattr(target.device, "compute_capability", 0)))
    max_size = _MAX_HOPPER_HEAD_SIZE if major == 9 else _MAX_HEAD_SIZE
    return target.can_partition and major >= 8 and first.shape[-1] <= max_size


def _run_cudnn(
    kernel: Function, results: Sequence[int], settings: _Settings, arrays: Sequence[Array], bias: Array | None
) -> list[Array]:
    """Call `kernel` on 4-D arrays in cuDNN's layout. Result `i` has the leading dimensions of `arrays[results[i]]`."""

    def swap_axes(x: Array) -> Array:
        return x.swapaxes(1, 2) if settings.is_token_major and x.dtype != np.float32 else x

    operands = [swap_axes(lax.collapse(x, 1, 3)) for x in arrays]
    outputs = kernel(*operands, None if bias is None else lax.collapse(bias, 1, 3), **settings._asdict())
    pairs = zip(map(swap_axes, outputs), results, strict=True)
    return [output.reshape(*arrays[i].shape[:-1], output.shape[-1]) for output, i in pairs]


def _partition_by_batch_and_group(function: Function, *arrays: Array) -> list[Array]:
    """`function(*arrays)`, run on each device's shard. Only the first two dimensions stay sharded."""
    sizes = arrays[0].shape[:2]

    def run_shard(*shards: Array) -> list[Array]:
        with jax.sharding.use_abstract_mesh(AbstractMesh((), ())):  # An Explicit mesh would add constraints.
            return function(*shards)

    def partition(mesh: Mesh, operands: Sequence[jax.ShapeDtypeStruct], results: PyTree) -> tuple[PyTree, ...]:
        axes = (*results[0].sharding.spec, None, None)[:2]

        def get_sharding(x: jax.ShapeDtypeStruct) -> NamedSharding:
            return NamedSharding(mesh, PartitionSpec(*(axes[d] if x.shape[d] == sizes[d] else None for d in (0, 1))))

        return mesh, run_shard, list(map(get_sharding, results)), tuple(map(get_sharding, operands))

    def make_sharding_rule(mesh: Mesh, operands: Sequence[Any], results: Sequence[Any]) -> tuple[str, dict[str, Any]]:
        factors = [
            [f"shared{d}" if d < 2 and size == sizes[d] else f"local{i}_{d}" for d, size in enumerate(x.shape)]
            for i, x in enumerate((*operands, *results))
        ]
        terms = [" ".join(names) for names in factors]
        replicated = tuple(name for names in factors for name in names if name.startswith("local"))
        rule = f"{', '.join(terms[: len(operands)])} -> {', '.join(terms[len(operands) :])}"
        return rule, {"need_replication_factors": replicated}

    partitioned = custom_partitioning(lambda *shards: function(*shards))
    partitioned.def_partition(partition, sharding_rule=make_sharding_rule)
    return partitioned(*arrays)


def _pad_to(x: Array, shape: Shape, value: float = 0) -> Array:
    """Pad or crop the end of the last dimensions of `x`."""
    widths = [(0, new - old, 0) for old, new in zip(x.shape[-len(shape) :], shape, strict=True)]
    return lax.pad(x, x.dtype.type(value), [(0, 0, 0)] * (x.ndim - len(shape)) + widths)


def _call_cudnn(
    kernel: Function, results: Sequence[int], settings: _Settings, is_training: bool, count: int, *operands: Array
) -> list[Array]:
    """The first `count` operands end in k and v, and the others among those have one row for each query."""
    (*rows, k, v), bias, batch = operands[:count], list(operands[count:]), operands[0].shape[:-4]
    length, keys = rows[0].shape[-2], k.shape[-2]
    if is_training and (bias or length == 1):  # Then the backward kernel needs even lengths.
        length, keys = length + length % 2, keys + keys % 2 * bool(bias)
    if bias:
        # cuDNN broadcasts only over the whole batch, or over all heads.
        heads = rows[0].shape[-4:-2] if max(bias[0].shape[-4:-2]) > 1 else (1, 1)
        leading = batch if max(bias[0].shape[:-4]) > 1 else bias[0].shape[:-4]
        full = jnp.broadcast_to(bias[0], (*leading, *heads, rows[0].shape[-2], k.shape[-2]))
        bias = [_pad_to(_pad_to(full, (length, k.shape[-2])), (keys,), _MASKED_BIAS[k.dtype.name])]
    padded = [*(_pad_to(x, (length, x.shape[-1])) for x in rows), *(_pad_to(x, (keys, x.shape[-1])) for x in (k, v))]
    outputs = _partition_by_batch_and_group(
        lambda *arrays: _run_cudnn(kernel, results, settings, arrays[:count], arrays[count] if bias else None),
        *(lax.collapse(x, 0, -4) for x in (*padded, *bias)),
    )
    pairs = zip(outputs, results, strict=True)
    return [output[..., : operands[i].shape[-2], :].reshape(*operands[i].shape[:-1], -1) for output, i in pairs]


@_attention_forward.on("cuda", when=_has_cudnn_kernel)
def _cudnn_forward(*operands: Array, settings: _Settings, is_training: bool) -> list[Array]:
    kernel = functools.partial(_jax_internals.call_cudnn_attention, is_training=is_training)
    return _call_cudnn(kernel, [0, 0] if is_training else [0], settings, is_training, 3, *operands)


@_attention_backward.on("cuda", when=_has_cudnn_kernel)
def _cudnn_backward(*operands: Array, settings: _Settings) -> list[Array]:
    return _call_cudnn(_jax_internals.call_cudnn_attention_backward, [3, 4, 5], settings, True, 6, *operands)


def _attend_fused(operands: Sequence[Array], settings: _Settings) -> Array:
    def run_forward(*operands: Array) -> tuple[Array, tuple[Array]]:
        output, logsumexp = _attention_forward(*operands, settings=settings, is_training=True)
        return output, (logsumexp,)

    def run_backward(cotangent: Array, output: Array, residuals: tuple[Array], *operands: Array) -> list[Array]:
        return _attention_backward(cotangent, output, *residuals, *operands, settings=settings)

    return with_custom_vjp(
        lambda *operands: _attention_forward(*operands, settings=settings, is_training=False)[0],
        CustomVJP(run_forward, run_backward, (0, 1, 2)),
        functools.partial(_attend_reference, settings=settings),
    )(*operands)


def _attend_masked(q: Array, k: Array, v: Array, mask: Array, settings: _Settings) -> Array:
    """Give cuDNN a finite bias in which each row has a maximum near 0, and restore PyTorch's result for other rows."""
    bias = jnp.asarray(to_additive_bias(mask, np.float32))
    row_max = lax.stop_gradient(bias).max(-1, keepdims=True)
    is_empty = row_max == -np.inf
    bias = jnp.where(is_empty, 0, bias - jnp.where(row_max < -(2.0**10), row_max, 0))
    if mask.dtype == jnp.bfloat16:  # Beside a bias such as finfo.min, float32 loses the scores, so weights are equal.
        q = jnp.where(row_max < -(2.0**27), q - lax.stop_gradient(q), q)
    bias = jnp.maximum(bias, _MASKED_BIAS[q.dtype.name]).astype(q.dtype)
    return jnp.where(is_empty, 0, _attend_fused((q, k, v, bias), settings))


def can_use_cudnn(
    target: Target,
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    philox_state: Array | None,
    *,
    scale: float,
    **_: object,
) -> bool:
    """cuDNN's dropout takes no key, and its bias has the dtype of `q`."""
    has_valid_sizes = q.size and v.size and k.shape[-2] > 1 and max(q.shape[-1], v.shape[-1]) <= _MAX_HOPPER_HEAD_SIZE
    has_valid_mask = mask is None or mask.dtype in (bool, q.dtype)
    varying_axes = [jax.typeof(x).mat.varying for x in (q, k, v, q if mask is None else mask)]  # Inside `shard_map`.
    varies_equally = varying_axes[0] == varying_axes[1] == varying_axes[2] >= varying_axes[3]
    is_supported = is_half(q) and philox_state is None and 0 < scale < np.inf
    return bool(is_supported and has_valid_sizes and has_valid_mask and varies_equally)


def attend(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    philox_state: None,
    *,
    scale: float,
    dropout_p: float,
    is_causal: bool,
    is_token_major: bool,
) -> Array:
    batch, length, keys = broadcast_shapes(*(x.shape[:-2] for x in (q, k, v))), q.shape[-2], k.shape[-2]
    is_grouped = bool(batch) and batch[-1] > 1 and all(x.shape[-3:-2] in ((), (1,)) for x in (k, v))
    *outer, groups, group_size = (1, 1, *batch) if is_grouped else (1, 1, *batch, 1)
    size = -(-max(q.shape[-1], v.shape[-1]) // 8) * 8  # cuDNN needs a multiple of 8.

    def expand_operand(x: Array, heads: int) -> Array:
        x = _pad_to(x if is_grouped else x[..., None, :, :], (size,))
        return lax.collapse(jnp.broadcast_to(x, (*outer, groups, heads, *x.shape[-2:])), 0, -4)

    operands = expand_operand(q, group_size), expand_operand(k, 1), expand_operand(v, 1)
    if is_causal and length != keys:
        mask = jnp.tri(length, keys, dtype=bool)
    settings = _Settings(scale, is_causal and mask is None, is_token_major)
    if mask is None:
        output = _attend_fused(operands, settings)
    else:
        mask = mask if is_grouped else mask[..., None, :, :]
        mask = mask.reshape((1,) * (len(outer) + 4 - mask.ndim) + mask.shape)
        mask = jnp.broadcast_to(mask, (*outer, *mask.shape[-4:])) if max(mask.shape[:-4]) > 1 else mask
        output = _attend_masked(*operands, lax.collapse(mask, 0, -4), settings)
    return output[..., : v.shape[-1]].reshape(*batch, length, v.shape[-1])
