"""Autocast and the TF32 settings: their effect on a bridged op, and their place in `jit`'s cache key."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import torch

from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _internals
from jaxstride.bridge._aten import find_rule
from jaxstride.bridge._internals import OpOverload
from jaxstride.bridge._tensor import BridgeTensor, get_reported_device, list_tensors, tree_map_tensors

if TYPE_CHECKING:
    from jaxstride.bridge._dispatch_mode import BridgeDispatchMode

type _AutocastDtypes = tuple[torch.dtype | None, torch.dtype | None]  # For the CPU and for CUDA. None is disabled.

_MATMULS = """addbmm addmm baddbmm bilinear bmm cdist chain_matmul einsum inner linalg_matmul linalg_matrix_power
    linalg_multi_dot linear matmul matrix_power mm tensordot _cdist_forward _grouped_mm"""
_CONVOLUTIONS = "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution"
_RECURRENT = "gru lstm rnn_relu rnn_tanh"
# Composite ops that have a rule here, that autocast does not list, and that PyTorch builds from an op that it lists.
_COMPOSITES = """cross_entropy_loss ctc_loss cumulative_trapezoid einsum inner linalg_matmul linalg_matrix_norm
    linalg_matrix_power linalg_norm matrix_power nanmean nll_loss_nd pad square tensordot trapezoid trapz"""


class _AutocastState(threading.local):
    def __init__(self) -> None:
        self.is_cuda_requested = False  # True also where PyTorch disabled CUDA autocast for lack of a driver.
        self.exit_stacks: list[contextlib.ExitStack] = []


@functools.cache
def _list_tf32_ops(*precisions: str) -> frozenset[str]:
    groups = zip((_MATMULS, _CONVOLUTIONS, _RECURRENT), precisions, strict=True)
    return frozenset(name for names, precision in groups if precision == "tf32" for name in names.split())


def _read_tf32_ops() -> frozenset[str]:
    backends: Any = torch.backends
    return _list_tf32_ops(*(x.fp32_precision for x in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)))


_state = _AutocastState()
_autocast_key, _tf32_key = jax.make_user_context((None, None)), jax.make_user_context(_read_tf32_ops())


def _update_tf32_key() -> None:
    _tf32_key.set_global(_read_tf32_ops())


def apply_tf32_setting(name: str, rule: Function) -> Function:
    """`rule`, in TF32 if PyTorch allows that for the op `name`. JAX's own setting takes precedence."""
    is_allowed = name in _tf32_key.value and not jax.default_matmul_precision.value
    return jax.default_matmul_precision("tensorfloat32")(rule) if is_allowed else rule


def _get_autocast_dtypes() -> _AutocastDtypes:
    is_cuda_enabled = _state.is_cuda_requested or torch.is_autocast_enabled("cuda")
    cpu_dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
    return cpu_dtype, torch.get_autocast_dtype("cuda") if is_cuda_enabled else None


def is_autocast_in_cache_key() -> bool:
    return _autocast_key.value == _get_autocast_dtypes()


def call_with_settings[R](function: Callable[[], R]) -> R:
    """Call bridged code with the ambient settings. Its kernels are compiled once for all autocast settings."""
    was_cached, was_enabled = torch.is_autocast_cache_enabled(), torch.is_autocast_enabled("cuda")
    was_requested = _state.is_cuda_requested
    _update_tf32_key()
    try:
        torch.set_autocast_cache_enabled(False)  # It would carry a cast out of an inner trace.
        torch.set_autocast_enabled("cuda", was_enabled or was_requested)
        _state.is_cuda_requested = False
        with _autocast_key((None, None)):
            return function()
    finally:
        _state.is_cuda_requested = was_requested
        torch.set_autocast_enabled("cuda", was_enabled)
        torch.set_autocast_cache_enabled(was_cached)


def _is_on_cuda(args: Args, kwargs: Kwargs | None) -> bool:
    return any(get_reported_device(x).type == "cuda" for x in list_tensors((args, kwargs)))


def call_without_cpu_autocast(function: Function, args: Args, kwargs: Kwargs) -> PyTree:
    """Call `function` while CPU autocast is enabled, which must not affect the tensors that report CUDA."""
    torch.set_autocast_enabled("cpu", not _is_on_cuda(args, kwargs))
    try:
        return function(*args, **kwargs)
    finally:
        torch.set_autocast_enabled("cpu", True)


def _run_cuda_kernel(mode: BridgeDispatchMode, kernel: Function, args: Args, kwargs: Kwargs) -> PyTree:
    """Run one of PyTorch's CUDA autocast kernels, which casts only the tensors that its C++ sees on a GPU."""
    originals: dict[int, torch.Tensor] = {}

    def make_alias(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_floating_point():
            return tensor
        source = mode.lift_tensor(tensor)
        alias = BridgeTensor(source.elem, source.constants, source.requires_grad, "cuda:0")
        vars(alias).update(vars(source))
        originals[id(alias)] = tensor
        return alias

    args, kwargs = tree_map_tensors(make_alias, (args, kwargs))
    return tree_map_tensors(lambda x: originals.get(id(x), x), kernel(*args, **kwargs))


def find_autocast_kernels(op: OpOverload) -> tuple[Function | None, Function | None]:
    """The CUDA autocast kernel of `op`, and its decomposition if autocast could apply inside that."""

    def cast_all(*args: object) -> PyTree:
        dtype = torch.get_autocast_dtype("cuda")
        with torch.autocast("cuda", enabled=False):
            return op(*tree_map_tensors(lambda x: x.to(dtype) if x.is_floating_point() and x.itemsize < 8 else x, args))

    name = op.overloadpacket.__name__
    is_decomposed = (name in _COMPOSITES.split() or not find_rule(op)) and not _internals.get_schema(op).is_mutable
    return (
        cast_all if name in _RECURRENT.split() else _internals.find_cuda_autocast_kernel(op),  # cuDNN's path casts.
        _internals.find_composite_kernel(op) if is_decomposed else None,
    )


def run_with_autocast(
    mode: BridgeDispatchMode, cuda_kernel: Function | None, decomposition: Function | None, args: Args, kwargs: Kwargs
) -> PyTree:
    """The part of autocast that PyTorch has not applied before an op reached `mode`, or NotImplemented for none."""
    device_type = "cuda" if _is_on_cuda(args, kwargs) else "cpu"
    with torch.overrides.enable_reentrant_dispatch():  # Restores the caller's autocast state.
        if not torch.is_autocast_enabled(device_type):
            return NotImplemented
        with mode:
            if cuda_kernel and device_type == "cuda":
                return _run_cuda_kernel(mode, cuda_kernel, args, kwargs)
            return decomposition(*args, **kwargs) if decomposition else NotImplemented


def install_hooks() -> None:
    """Make `jit` trace again when a setting changes, and keep CUDA autocast usable without PyTorch's driver."""
    autocast: Any = torch.autocast
    initialize, enter, leave = autocast.__init__, autocast.__enter__, autocast.__exit__

    @functools.wraps(initialize)
    def initialize_autocast(
        self: Any, device_type: str, dtype: object = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        self.is_requested = enabled
        skips_driver = device_type == "cuda" and context.bridge_mode is not None
        initialize(self, device_type, dtype, enabled and not skips_driver, cache_enabled)

    @functools.wraps(enter)
    def enter_autocast(self: Any) -> object:
        entered, stack = enter(self), contextlib.ExitStack()
        is_requested = getattr(self, "is_requested", False) or torch.is_autocast_enabled("cuda")
        if self.device == "cuda" and context.bridge_mode:
            torch.set_autocast_enabled("cuda", is_requested)
        elif self.device == "cuda":
            stack.callback(setattr, _state, "is_cuda_requested", _state.is_cuda_requested)
            _state.is_cuda_requested = is_requested
        stack.enter_context(_autocast_key((None, None) if context.bridge_mode else _get_autocast_dtypes()))
        _state.exit_stacks.append(stack)
        return entered

    @functools.wraps(leave)
    def exit_autocast(self: torch.autocast, *error: Any) -> Any:
        if _state.exit_stacks:
            _state.exit_stacks.pop().close()
        return leave(self, *error)

    autocast.__init__, autocast.__enter__, autocast.__exit__ = initialize_autocast, enter_autocast, exit_autocast
    _internals.observe_tf32_setters(_update_tf32_key)
