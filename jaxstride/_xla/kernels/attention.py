"""Selects an attention kernel."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxstride._typing import PyTree
from jaxstride._xla.kernels import cudnn_attention
from jaxstride._xla.kernels.blocked_attention import (
    CPU_BLOCK_SIZES,
    GPU_BLOCK_SIZES,
    attend_in_blocks,
    to_additive_bias,
)
from jaxstride._xla.numerics import has_finite_squared_norm, upcast_to_opmath
from jaxstride._xla.variants import Formulation, Target, run_with_fallback


@Formulation
def compute_attention(*operands: PyTree, is_token_major: bool, **settings: Any) -> Array:
    """`attend_in_blocks`. `is_token_major` says that the heads of one query are adjacent in memory."""
    return attend_in_blocks(*operands, sizes=CPU_BLOCK_SIZES, **settings)


def _may_be_causal(
    target: Target,
    q: Array,
    k: Array,
    v: Array,
    bias: Array | None,
    philox_state: Array | None,
    *,
    is_causal: bool,
    **_: object,
) -> bool:
    is_square = bias is not None and bias.shape[-2] == bias.shape[-1] >= 4 * CPU_BLOCK_SIZES.min_queries
    return is_square and not is_causal and philox_state is None


@compute_attention.on("cpu", when=_may_be_causal)
def _attend_skipping_masked(q: Array, k: Array, v: Array, bias: Array, philox_state: None, **settings: object) -> Array:
    """Language models pass their causal mask explicitly, combined with their padding mask."""
    default_fn = functools.partial(compute_attention.default, **settings)

    @jax.custom_jvp
    def compute_values(q: Array, k: Array, v: Array, bias: Array) -> Array:
        is_hidden = (bias == -np.inf) | jnp.tri(bias.shape[-1], dtype=bool)
        is_finite = has_finite_squared_norm(q, k, v)  # A mask does not hide NaN.
        return run_with_fallback(
            is_hidden.all() & is_finite, functools.partial(default_fn, has_causal_bias=True), default_fn, q, k, v, bias
        )

    compute_values.defjvp(functools.partial(jax.jvp, default_fn))
    return compute_values(q, k, v, to_additive_bias(bias, upcast_to_opmath(q).dtype))


compute_attention.on("cuda", when=cudnn_attention.can_use_cudnn, name="attend_cudnn")(cudnn_attention.attend)


@compute_attention.on("cuda")
def _attend_in_large_blocks(*operands: PyTree, is_token_major: bool, **settings: Any) -> Array:
    return attend_in_blocks(*operands, sizes=GPU_BLOCK_SIZES, **settings)
