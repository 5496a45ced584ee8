"""The device that a bridged tensor reports to Python. To PyTorch's C++ it is on the CPU, so no driver is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import torch

from jaxstride._tensor.thread_local_state import is_eager
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _internals
from jaxstride.bridge._tensor import CPU, BridgeTensor, get_reported_device, list_tensors

if TYPE_CHECKING:
    from jaxstride.bridge._dispatch_mode import BridgeDispatchMode

T: Any = torch.Tensor


def _resolve_device(device: torch.device | str | int) -> torch.device:
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else CPU


def _move_tensor(mode: BridgeDispatchMode, x: torch.Tensor, device: torch.device, **options: PyTree) -> torch.Tensor:
    """`x.to(device, **options)`, which copies if the device differs."""
    is_moved = device != get_reported_device(x)
    moved = T.to(x, **options | {"copy": True}) if is_moved else T.to(x, **options)
    if is_moved:
        if device.type == "cuda" and is_eager() and jax.default_backend() == "gpu":
            moved.set_elem(moved.elem.cuda(device.index or None))
        mode.set_device(moved, device)
    return moved


def _handle_to(
    mode: BridgeDispatchMode, function: Function, x: torch.Tensor, *args: PyTree, **kwargs: PyTree
) -> PyTree:
    if other := list_tensors([*args[:1], kwargs.pop("other", None)]):
        args = get_reported_device(other[0]), other[0].dtype, *args[1:]
    if not (args and isinstance(args[0], torch.device | str | int)) and kwargs.get("device") is None:
        return function(x, *args, **kwargs)
    options = dict(zip(("device", "dtype", "non_blocking", "copy"), args, strict=False)) | kwargs
    return _move_tensor(mode, x, _resolve_device(options.pop("device")), **options)


def _handle_cuda(
    mode: BridgeDispatchMode,
    _: Function,
    x: torch.Tensor,
    device: torch.device | str | int | None = None,
    non_blocking: bool = False,
    **options: PyTree,
) -> torch.Tensor:
    target = _resolve_device("cuda" if device is None else device)
    if target.type != "cuda":
        raise RuntimeError(f"{device!r} is not a CUDA device. Use .to({device!r}).")
    return _move_tensor(mode, x, target, non_blocking=non_blocking, **options)


def _handle_type(
    mode: BridgeDispatchMode, function: Function, x: torch.Tensor, dtype: PyTree = None, *args: PyTree, **kwargs: PyTree
) -> PyTree:
    """A legacy type such as `torch.cuda.FloatTensor` names a device too."""
    if dtype is None:
        return function(x).replace("torch.", "torch.cuda.") if x.is_cpu != _is_cpu(x) else function(x)
    if isinstance(dtype, torch.dtype):
        return function(x, dtype, *args, **kwargs)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    cast = function(x, name.replace(".cuda.", "."), *args, **kwargs)
    return _move_tensor(mode, cast, _resolve_device("cuda" if ".cuda." in name else "cpu"))


def _is_cpu(x: torch.Tensor) -> bool:
    return get_reported_device(x).type == "cpu"


def call_on_device(mode: BridgeDispatchMode, function: Function, args: Args, kwargs: Kwargs) -> PyTree:
    """Call a function that takes `device=`, or that takes its device from its first argument or from the default."""
    device = kwargs.get("device")
    if device is None and function in _internals.get_device_constructors():
        device = _internals.get_default_device()
    if device is None:
        device = get_reported_device(args[0]) if function in NEW_METHODS else None
    if device is None or (device := _resolve_device(device)) == CPU == mode.device:
        return function(*args, **kwargs)
    output = function(*args, **kwargs | {"device": CPU})
    if args and output is args[0]:  # `as_tensor` returns its argument.
        return _move_tensor(mode, output, device)
    for tensor in list_tensors(output):
        if isinstance(tensor, BridgeTensor):
            mode.set_device(tensor, device)
    return output


NEW_METHODS = (T.new_tensor, T.new)  # These take their device from `self` without passing it to the dispatcher.
HANDLERS: dict[object, Function] = {
    _internals.parse_to_arguments: lambda mode, function, *args, **kwargs: function(*args, **kwargs),  # Keeps device=.
    T.to: _handle_to,
    T.cuda: _handle_cuda,
    T.type: _handle_type,
    T.cpu: lambda mode, _, x, **options: _move_tensor(mode, x, CPU, **options),
    T.type_as: lambda mode, _, x, other: _move_tensor(mode, x, get_reported_device(other), dtype=other.dtype),
    T.device.__get__: lambda mode, _, x: get_reported_device(x),
    T.is_cpu.__get__: lambda mode, _, x: _is_cpu(x),
    T.is_cuda.__get__: lambda mode, _, x: get_reported_device(x).type == "cuda",
    **dict.fromkeys(
        (T.get_device, torch.get_device), lambda mode, _, x: -1 if _is_cpu(x) else get_reported_device(x).index
    ),
}
