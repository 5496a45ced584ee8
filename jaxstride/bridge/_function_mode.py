"""Intercepts, before the dispatcher, the Python calls that would read a tensor's memory or use autograd."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn, cast

import torch

import jaxstride as js
from jaxstride._dispatch.materialization import is_traced
from jaxstride._tensor.thread_local_state import context, get_bridge_mode
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _boolean_indexing, _devices, _internals, _precision
from jaxstride.bridge._dispatch_mode import BridgeDispatchMode
from jaxstride.bridge._internals import OpOverload
from jaxstride.bridge._tensor import BridgeTensor, get_reported_device, tree_map_tensors
from jaxstride.ops.indexing.subscripts import parse_index

T: Any = torch.Tensor


def _handle_index(
    mode: BridgeDispatchMode, function: Function, x: torch.Tensor, index: PyTree, *value: PyTree
) -> PyTree:
    """PyTorch's indexing would read the value of a traced integer, and count the elements of a traced mask."""
    items = index if type(index) is tuple else (index,)
    traced = [
        i for i in items if isinstance(i, BridgeTensor) and is_traced(i.elem) and not mode.constants.is_constant(i.elem)
    ]
    if not traced:
        return function(x, index, *value)
    if any(not i.elem.ndim for i in traced):
        rule = js.Tensor.__setitem__ if value else js.Tensor.__getitem__
        return mode.run_rule(cast(OpOverload, function), lambda args, _: rule(*args), (x, index, *value), {})
    is_masked = traced[0].dtype is torch.bool and (not value or isinstance(value[0], _boolean_indexing.MaskedSelection))
    if not is_masked:
        return function(x, index, *value)
    source = mode.lift_tensor(x if value or torch.is_grad_enabled() else x.detach())
    view, dims, masks, _ = parse_index(source.elem, tree_map_tensors(lambda i: mode.lift_tensor(i).elem, index))
    if len(masks) > 1:
        return function(x, index, *value)
    selection = _boolean_indexing.make_selection(mode, view, dims[0], masks[0])
    if not value:
        return selection
    new = js.where(selection.mask, _boolean_indexing.expand_operand(value[0], selection), view)
    mode.wrap_tensor(view).copy_(mode.wrap_tensor(new))
    return None


def _stack_nested(data: PyTree) -> torch.Tensor:
    return (
        torch.stack([_stack_nested(item) for item in data]) if isinstance(data, list | tuple) else torch.as_tensor(data)
    )


def _handle_tensor_list(mode: BridgeDispatchMode, function: Function, *args: PyTree, **kwargs: PyTree) -> torch.Tensor:
    """`torch.tensor([a, b])` would read each tensor as a number."""
    wrapper: list[torch.Tensor] = []
    if args and isinstance(args[-1], list | tuple):
        tree_map_tensors(wrapper.append, args[-1])
    if not wrapper:
        return _devices.call_on_device(mode, function, args, kwargs)
    if any(tensor.numel() != 1 for tensor in wrapper):
        raise ValueError("only tensors of one element can be listed. Use torch.stack().")
    dtype = kwargs.get("dtype") or (args[0].dtype if function is T.new_tensor else None)
    device = kwargs.get("device") or (get_reported_device(args[0]) if function is T.new_tensor else "cpu")
    stacked = _stack_nested(tree_map_tensors(lambda x: x.detach().reshape(()), args[-1]))
    return _HANDLERS[T.to](mode, T.to, stacked, device, dtype)


def _handle_as_strided(mode: BridgeDispatchMode, function: Function, *args: PyTree, **kwargs: PyTree) -> torch.Tensor:
    """Check the offset here, because the dispatcher converts an `Offset` to a plain int."""
    context.call_with(
        lambda: js.as_strided(*tree_map_tensors(lambda x: mode.lift_tensor(x).elem, args), **kwargs), observer=None
    )
    return function(*args, **kwargs)


def _set_requires_grad(
    mode: BridgeDispatchMode, function: Function, x: torch.Tensor, requires_grad: bool = True
) -> torch.Tensor:
    if _internals.is_being_differentiated(x):
        _raise_autograd_unsupported()
    wrapper = mode.lift_tensor(x)
    wrapper.is_frozen = not requires_grad and (wrapper.requires_grad or wrapper.is_frozen)
    return function(wrapper, requires_grad)


def _raise_autograd_unsupported(*args: object, **kwargs: object) -> NoReturn:
    raise NotImplementedError(
        "PyTorch's autograd does not run inside a bridged call. Differentiate the call with js.grad or jax.vjp, "
        "and change a gradient with an autograd.Function."
    )


_HANDLERS: dict[object, Any] = {
    **_devices.HANDLERS,
    T.new: lambda mode, function, *args, **kwargs: _devices.call_on_device(mode, function, args, kwargs),
    torch.numel: lambda mode, function, input: input.numel(),  # This raises for a masked selection.
    **dict.fromkeys((T.__getitem__, T.__setitem__), _handle_index),
    **dict.fromkeys((torch.tensor, torch.as_tensor, torch.asarray, T.new_tensor), _handle_tensor_list),
    **dict.fromkeys((torch.as_strided, T.as_strided, T.as_strided_), _handle_as_strided),
    **dict.fromkeys((T.requires_grad_, T.requires_grad.__set__), _set_requires_grad),
    **dict.fromkeys((torch.autograd.grad, torch.autograd.backward, _internals.make_dual), _raise_autograd_unsupported),
    **dict.fromkeys((T.backward, T.register_hook, T.register_post_accumulate_grad_hook), _raise_autograd_unsupported),
}


class BridgeFunctionMode(torch.overrides.TorchFunctionMode):
    """While a mode is active, attention layers also leave their fast path, which would bypass the dispatcher."""

    def __torch_function__(
        self, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> PyTree:
        handler, kwargs = _HANDLERS.get(function), kwargs or {}
        if handler is None:
            if "device" in kwargs or _internals.get_default_device():
                return _devices.call_on_device(get_bridge_mode(), function, args, kwargs)
            if torch.is_autocast_enabled("cpu") and get_bridge_mode().device.type == "cuda":
                return _precision.call_without_cpu_autocast(function, args, kwargs)
            return function(*args, **kwargs)
        try:
            return handler(get_bridge_mode(), function, *args, **kwargs)
        except Exception as error:
            get_bridge_mode().locator.prefix_error_message(function.__name__, error)
            raise


def call_in_mode[R](mode: BridgeDispatchMode, function: Callable[[], R]) -> R:
    call = functools.partial(_internals.call_intercepted, function, mode, BridgeFunctionMode())
    return context.call_with(lambda: _precision.call_with_settings(call), bridge_mode=mode)
