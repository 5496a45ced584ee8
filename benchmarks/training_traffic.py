"""The memory traffic and peak temporaries of bridged training steps as compiled for an H100, beside eager PyTorch's.

PyTorch runs on meta tensors, and each of its ops is charged its operands and results. Both libraries get a stand-in
for fused attention that reads and writes what that kernel does, because compiling cuDNN's needs the device.
"""

from __future__ import annotations

import re
import weakref
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import jaxstride as js
from benchmarks.h100 import H100
from benchmarks.kernel_traffic import Traffic, measure_traffic
from benchmarks.models import GPU_MODELS, get_output
from jaxstride import _jax_internals, bridge


def _mix_arrays(arrays: Any, results: Any) -> list[jax.Array]:
    """Arrays like `results`, from kernels that read each of `arrays` once."""
    arrays = jax.lax.optimization_barrier([x for x in arrays if x is not None])
    total = sum(x.sum(dtype=jnp.float32) for x in arrays)
    return jax.lax.optimization_barrier([jnp.full_like(x, total + i) for i, x in enumerate(results)])


def _attend(q: Any, k: Any, v: Any, bias: Any, *, is_token_major: bool, is_training: bool, **_: Any) -> list[jax.Array]:
    logsumexp = (q.swapaxes(1, 2) if is_token_major else q)[..., :1].astype(jnp.float32)
    return _mix_arrays((q, k, v, bias), [q, logsumexp][: 1 + is_training])


def measure_jaxstride(h100: H100, model: torch.nn.Module, x: torch.Tensor) -> Traffic:
    apply, params, state = bridge.module(model)

    def compute_loss(params: Any, state: Any, x: Any) -> Any:
        output, state = apply(params, state, x, key=jax.random.key(0))
        return get_output(output).float().tanh().mean(), state

    with (
        mock.patch.object(_jax_internals, "call_cudnn_attention", _attend),
        mock.patch.object(_jax_internals, "call_cudnn_attention_backward", lambda *xs, **_: _mix_arrays(xs, xs[3:6])),
    ):
        return measure_traffic(h100, js.grad(compute_loss, has_aux=True), params, state, bridge.tensors(x))


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, counter: _TrafficCounter, *qkv: torch.Tensor) -> torch.Tensor:
        output, ctx.counter = torch.empty_like(qkv[0]), counter
        counter.record_kernel([*qkv, output])
        ctx.save_for_backward(*qkv, output)
        return output

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor) -> Any:
        gradients = [torch.empty_like(x) for x in ctx.saved_tensors[:3]]
        ctx.counter.record_kernel([cotangent, *ctx.saved_tensors, *gradients])
        return None, *gradients


class _TrafficCounter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.byte_count = self.launch_count = self.peak_byte_count = 0
        self._storages: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def record_kernel(self, tensors: list[torch.Tensor]) -> None:
        self.byte_count += sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)
        self.launch_count += 1

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.aten._local_scalar_dense.default:  # transformers asks whether each row is one sequence.
            return True
        output = op(*args, **kwargs or {})
        operands, results = (list(filter(torch.is_tensor, jax.tree.leaves(tree))) for tree in ((args, kwargs), output))
        if not (op.is_view or re.match("_unsafe_view|empty", op.__name__)):
            self.record_kernel(results * 2 if op is torch.ops.aten.embedding.default else operands + results)
        self._storages.update({x.untyped_storage() for x in results} - {x.untyped_storage() for x in operands})
        self.peak_byte_count = max(self.peak_byte_count, sum(storage.nbytes() for storage in self._storages))
        return output


def measure_pytorch(model: torch.nn.Module, x: torch.Tensor) -> _TrafficCounter:
    model, x, counter = model.to("meta"), x.to("meta"), _TrafficCounter()

    def attend(*qkv: Any, **_: Any) -> Any:
        return _FusedAttention.apply(counter, *qkv[:3])

    with mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", attend), counter:
        get_output(model(x)).float().tanh().mean().backward()
    return counter


def print_table(h100: H100, pattern: str) -> None:
    print("| bfloat16 | GB | Launches | Peak GB | PyTorch: GB | Ops | Peak GB |\n" + "| --- " * 7 + "|")
    for name, (_, build) in GPU_MODELS.items():
        if re.search(pattern, name):
            model, x = build()
            model, x = model.bfloat16().train("ResNet" in name), x.bfloat16() if x.is_floating_point() else x
            traffic, gradient_bytes = measure_jaxstride(h100, model, x), sum(x.nbytes for x in model.parameters())
            counter = measure_pytorch(model, x)
            rows = [
                (traffic.byte_count, traffic.launch_count, traffic.temporary_byte_count + gradient_bytes),
                (counter.byte_count, counter.launch_count, counter.peak_byte_count),
            ]
            cells = (f"{total / 1e9:.1f} | {count} | {peak / 1e9:.2f}" for total, count, peak in rows)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
