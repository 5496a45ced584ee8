"""Every private JAX name that jaxstride uses. JAX has no public equivalent of any of them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax._src import checkify, config, core, dispatch, dtypes
from jax._src.array import ArrayImpl
from jax._src.core import OpaqueTraceState as OpaqueTraceState
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax._src.interpreters import pxla
from jax._src.interpreters.batching import AxisData as AxisData
from jax._src.xla_bridge import backends_are_initialized as backends_are_initialized
from jax.extend.core import Primitive

from jaxstride._typing import Function

checkify_jaxpr: Function = checkify.checkify_jaxpr
_current_trace, _eval_trace = core.trace_state_strong_ref, core.eval_trace
_default_device, _debug_nans, _debug_infs, _get_mesh = (
    jax.default_device,
    jax.debug_nans,
    jax.debug_infs,
    jax.sharding.get_abstract_mesh,
)
make_single_device_sharding = functools.cache(jax.sharding.make_single_device_sharding)


def is_eager() -> bool:
    """Whether no JAX transformation is running on this thread. Comparing trace states costs ten times as much."""
    return _current_trace.value is _eval_trace


def get_current_trace() -> jax.core.Trace:
    return _current_trace.value


def has_ambient_settings() -> bool:
    """Whether a default device, a mesh or a check for NaN applies to the next eager call."""
    return bool(_default_device.value or _get_mesh().axis_names or _debug_nans.value or _debug_infs.value)


def adopt_host_array(data: np.ndarray, device: jax.Device, is_committed: bool) -> Array:
    """`data` with its own dtype, on a CPU device that may share its memory. `jax.device_put` is ten times slower."""
    aval, sharding = core.ShapedArray(data.shape, data.dtype), make_single_device_sharding(device)
    with config.explicit_device_put_scope():  # `jax.transfer_guard` must not count it.
        return pxla.batched_device_put(aval, sharding, [data], [device], is_committed, enable_x64=True)


def make_uncommitted(array: Array) -> Array:
    """The same buffer, as an array that JAX may move to the device of another operand."""
    return ArrayImpl(jax.typeof(array), array.sharding, [array], committed=False)  # type: ignore[list-item]


def get_tracer_trace(tracer: jax.core.Tracer) -> jax.core.Trace:
    return tracer._trace


def register_aval_rule[T](cls: type[T], rule: Callable[[T], jax.core.AbstractValue]) -> None:
    """Make `jax.typeof` accept instances of `cls`."""
    core.pytype_aval_mappings[cls] = rule


def get_aval_rule(cls: type) -> Function:
    return core.pytype_aval_mappings[cls]


def register_array_conversion[T](cls: type[T], convert: Callable[[T], jax.Array]) -> None:
    """Make primitives accept instances of `cls` as operands."""
    dtypes.register_canonicalize_value_handler(cls, convert)


def register_checkify_rule(primitive: Primitive, rule: Function) -> None:
    checkify.error_checks[primitive] = rule


def request_devices_for_lowering(primitive: Primitive) -> None:
    """Make the device assignment visible to the lowering rule of `primitive`."""
    dispatch.prim_requires_devices_during_lowering.add(primitive)


def _bind_cudnn_attention(
    primitive: Primitive,
    qkv: tuple[Array, Array, Array],
    bias: Array | None,
    *saved: Array,
    scale: float,
    is_causal: bool,
    is_token_major: bool,
    **params: object,
) -> list[Array]:
    """`jax.nn.dot_product_attention` rounds the logsumexp, has no separate backward pass, and differentiates `bias`."""
    unused = jnp.zeros(0, qkv[0].dtype)  # For sequence lengths, offsets and page tables.
    if "score_mod" in inspect.signature(cudnn.dot_product_attention).parameters:  # JAX 0.11 lacks it.
        params["score_mod"] = None
    return primitive.bind(
        *qkv,
        unused if bias is None else bias,
        *[unused] * 6,
        *saved,
        scale=scale,
        seed=0,
        dropout_rate=0.0,
        variadic_args=(bias is not None, False),  # Whether there is a bias, and whether it gets a gradient.
        mask_type=cudnn.MaskType.CAUSAL if is_causal else cudnn.MaskType.NO_MASK,
        layout=(cudnn.AttentionLayout.BTNH if is_token_major else cudnn.AttentionLayout.BNTH).value,
        sliding_window_length=None,
        **params,
    )


def call_cudnn_attention(q: Array, k: Array, v: Array, bias: Array | None, **settings: Any) -> list[Array]:
    """The output and, if `is_training`, the logsumexp, with shape (batch, heads, queries, 1)."""
    output, *rest = _bind_cudnn_attention(cudnn._dot_product_attention_fwd_p_wrapper, (q, k, v), bias, **settings)
    return [output, *(logsumexp[..., None] for logsumexp in rest)]


def call_cudnn_attention_backward(
    cotangent: Array, output: Array, logsumexp: Array, q: Array, k: Array, v: Array, bias: Array | None, **settings: Any
) -> list[Array]:
    """The cotangents of `q`, `k` and `v`."""
    saved = logsumexp[..., 0], output, cotangent
    return _bind_cudnn_attention(cudnn._dot_product_attention_bwd_p_wrapper, (q, k, v), bias, *saved, **settings)
