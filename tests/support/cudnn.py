"""Runs JAX's cuDNN attention primitives on a CPU, by the formulas of flash attention and with cuDNN's restrictions."""

import jax
import jax.numpy as jnp
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax.interpreters import mlir

calls = []  # For each kernel that was lowered: "forward" or "backward", and the shape of q as (B, N, T, H).


def _swap_axes(x, layout):
    return x.swapaxes(1, 2) if layout == cudnn.AttentionLayout.BTNH.value else x


def _compute_scores(q, k, bias, *, scale, mask_type, variadic_args, **_):
    scores = q @ jnp.repeat(k, q.shape[1] // k.shape[1], 1).mT * scale
    if variadic_args[0]:
        assert bias.shape[0] in (1, q.shape[0]) and bias.shape[1] in (1, q.shape[1])
        scores += jnp.where(bias.astype("f") < -(2.0**42), jnp.nan, bias.astype("f"))
    return jnp.where(jnp.tri(*scores.shape[-2:]), scores, -jnp.inf) if mask_type is cudnn.MaskType.CAUSAL else scores


def _read_operands(name, q, k, v, bias, *, layout, variadic_args, is_training=True, **_):
    cudnn.check_layout(q, k, v, bias if variadic_args[0] else None, *[None] * 6, cudnn.AttentionLayout(layout))
    q, k, v = (_swap_axes(x, layout).astype("f") for x in (q, k, v))
    assert q.shape[-1] % 8 == 0 and q.shape[-1] == v.shape[-1] and not variadic_args[1]
    assert not (is_training and variadic_args[0] and (q.shape[2] % 2 or k.shape[2] % 2))
    assert k.shape[2] > 1 and (q.shape[2] > 1 or not is_training)
    calls.append((name, q.shape))
    return q, k, v


def _run_forward(*operands, **params):
    q, k, v = _read_operands("forward", *operands[:4], **params)
    scores = _compute_scores(q, k, operands[3], **params)
    output = jax.nn.softmax(scores) @ jnp.repeat(v, q.shape[1] // v.shape[1], 1)
    output = _swap_axes(output, params["layout"]).astype(operands[0].dtype)
    return [output, jax.nn.logsumexp(scores, -1)] if params["is_training"] else [output]


def _run_backward(*operands, **params):
    q, k, v = _read_operands("backward", *operands[:4], **params)
    output, cotangent = (_swap_axes(x, params["layout"]).astype("f") for x in operands[11:13])
    weights = jnp.exp(_compute_scores(q, k, operands[3], **params) - operands[10][..., None])
    keys, values = (jnp.repeat(x, q.shape[1] // k.shape[1], 1) for x in (k, v))
    d_scores = weights * (cotangent @ values.mT - (cotangent * output).sum(-1, keepdims=True)) * params["scale"]
    dk, dv = (x.reshape(*k.shape[:2], -1, *k.shape[2:]).sum(2) for x in (d_scores.mT @ q, weights.mT @ cotangent))
    return [_swap_axes(x, params["layout"]).astype(operands[0].dtype) for x in (d_scores @ keys, dk, dv)]


mlir.register_lowering(cudnn._dot_product_attention_fwd_p, mlir.lower_fun(_run_forward), "cpu")
mlir.register_lowering(cudnn._dot_product_attention_bwd_p, mlir.lower_fun(_run_backward), "cpu")
