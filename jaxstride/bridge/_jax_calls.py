"""JAX functions inside PyTorch code, whether that code is bridged or runs in PyTorch itself."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import Array

import jaxstride as js
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.thread_local_state import context, is_eager
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _trees
from jaxstride.bridge._dispatch_mode import BridgeDispatchMode


def _share_with_jax(tensor: torch.Tensor) -> Array:
    """A contiguous tensor is not copied. The array has the dtype that JAX gives it, so 32 bits by default."""
    return js.from_dlpack(tensor.detach()).jax()


def _copy_to_torch(array: Array) -> torch.Tensor:
    """PyTorch may write to its result, and JAX may still read `array`. The copy stays on the device."""
    return torch.from_dlpack(js.asarray(jax.device_put(array, min(array.devices(), key=lambda device: device.id))))


class _JaxFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Function, is_differentiated: list[bool], *tensors: torch.Tensor) -> Args:
        """`function` takes and returns a list of arrays."""
        arrays, ctx.positions = list(map(_share_with_jax, tensors)), [i for i, x in enumerate(is_differentiated) if x]

        def call_function(*varied: Array) -> tuple[dict[int, Array], list[Array]]:
            outputs = function(list((dict(enumerate(arrays)) | dict(zip(ctx.positions, varied, strict=True))).values()))
            return {i: x for i, x in enumerate(outputs) if jnp.issubdtype(x.dtype, jnp.inexact)}, outputs

        if ctx.positions:
            inexact, ctx.pull_back, outputs = jax.vjp(call_function, *(arrays[i] for i in ctx.positions), has_aux=True)
            jax.block_until_ready(ctx.pull_back)
            ctx.save_for_backward(*tensors)  # JAX may have kept their memory, so a write before `backward` must raise.
        else:
            inexact, outputs = call_function()
        ctx.output_dtypes = {i: x.dtype for i, x in inexact.items()}
        return tuple(map(_copy_to_torch, outputs))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: torch.Tensor) -> Args:
        tensors = ctx.saved_tensors
        with jax.enable_x64(True):  # JAX's cotangents are the conjugates of PyTorch's.
            shared = {i: js.from_dlpack(gradients[i].conj()).jax() for i in ctx.output_dtypes}
        cotangents = dict(zip(ctx.positions, ctx.pull_back(shared), strict=True))
        converted = (
            _copy_to_torch(cotangents[i]).conj().to(x) if i in cotangents else None for i, x in enumerate(tensors)
        )
        return None, None, *converted


def _call_with_autograd(fn: Function, args: Args, kwargs: Kwargs) -> PyTree:
    leaves, structure = jax.tree.flatten((args, kwargs))
    positions, results = [i for i, x in enumerate(leaves) if isinstance(x, torch.Tensor)], []

    def call_flat(arrays: list[Array]) -> list[Array]:
        args, kwargs = jax.tree.unflatten(
            structure, (dict(enumerate(leaves)) | dict(zip(positions, arrays, strict=True))).values()
        )
        results.append(fn(*args, **kwargs))
        outputs: list[Array] = []
        _trees.map_tensors(lambda x: outputs.extend(jax.tree.leaves(as_operand(x))), results[0])
        return outputs

    tensors = [leaves[i] for i in positions]
    outputs = iter(
        _JaxFunction.apply(call_flat, [x.requires_grad and torch.is_grad_enabled() for x in tensors], *tensors)
    )
    return _trees.map_tensors(lambda _: next(outputs), results[0])


def _call_in_bridge(mode: BridgeDispatchMode, fn: Function, args: Args, kwargs: Kwargs) -> PyTree:
    leaves, structure = jax.tree.flatten((args, kwargs))
    wrappers = {i: mode.lift_tensor(x) for i, x in enumerate(leaves) if isinstance(x, torch.Tensor)}
    if mode.log:
        mode.log.append(getattr(fn, "__code__", type(fn)), [x for x in leaves if _trees.is_plain_data(x)])
    arrays = {i: _trees.unwrap_tree(x.detach() if x.is_frozen else x, mode).jax() for i, x in wrappers.items()}
    args, kwargs = jax.tree.unflatten(structure, (dict(enumerate(leaves)) | arrays).values())
    result = context.call_with(lambda: fn(*args, **kwargs), scope=None)
    # The copy belongs to this call, which may write to it.
    result = _trees.wrap_tree(result, lambda x: mode.wrap_tensor(x.clone(), not is_eager() and torch.is_grad_enabled()))
    return result if torch.is_grad_enabled() else _trees.map_tensors(torch.Tensor.detach, result)


def call_jax(fn: Function, /, *args: PyTree, **kwargs: PyTree) -> PyTree:
    """Call `fn` from PyTorch code. It gets each tensor as a `jax.Array`, and its arrays and Tensors become tensors.

    In a bridged call, `fn` joins the JAX program. Anywhere else, it is a step of PyTorch's autograd.
    """
    mode = context.bridge_mode
    return _call_in_bridge(mode, fn, args, kwargs) if mode else _call_with_autograd(fn, args, kwargs)


def to_torch(fn: Function) -> Function:
    """`fn`, a JAX function, as a function of PyTorch tensors that supports `backward()`. See `call_jax`."""

    @functools.wraps(fn, updated=())
    def call_function(*args: PyTree, **kwargs: PyTree) -> PyTree:
        return call_jax(fn, *args, **kwargs)

    return call_function
