"""Every private PyTorch name that the bridge uses."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.utils.checkpoint
from torch._decomp import decomposition_table
from torch._ops import OpOverload as OpOverload
from torch.utils import _device
from torch.utils._python_dispatch import TorchDispatchMode as TorchDispatchMode

from jaxstride._tensor.thread_local_state import context, get_bridge_mode
from jaxstride._typing import Args, Function, Kwargs

_C: Any = torch._C

no_torch_function = _C._disabled_torch_function_impl
make_wrapper: Function = torch.Tensor._make_wrapper_subclass
is_being_differentiated = _C._functorch.is_gradtrackingtensor
get_device_constructors = _device._device_constructors
parse_to_arguments = _C._nn._parse_to
make_dual = torch._make_dual
BackwardHookFunction = torch.nn.modules._functions.BackwardHookFunction
TENSOR_REGISTRIES = ("_parameters", "_buffers")
MODULE_REGISTRIES = (*TENSOR_REGISTRIES, "_modules")
BUFFER_FLAGS = "_non_persistent_buffers_set"


def get_schema(op: OpOverload) -> torch.FunctionSchema:
    return op._schema


def _find_kernel(op: OpOverload, key: torch.DispatchKey) -> Function | None:
    has_kernel = _C._dispatch_has_kernel(op.name()) and _C._dispatch_has_kernel_for_dispatch_key(op.name(), key)
    return functools.partial(op._op_dk, key) if has_kernel else None


def find_cuda_autocast_kernel(op: OpOverload) -> Function | None:
    """The kernel that casts the operands of `op` by PyTorch's policy, and calls it again. It needs no driver."""
    return _find_kernel(op, _C.DispatchKey.AutocastCUDA)


def find_composite_kernel(op: OpOverload) -> Function | None:
    """The calls to other ops by which eager PyTorch runs `op`, if it has no kernel of its own."""
    return _find_kernel(op, _C.DispatchKey.CompositeImplicitAutograd)


def find_decomposition(op: OpOverload) -> Function | None:
    """PyTorch's decomposition of `op` into other ops."""
    if op.namespace == "prims":
        return getattr(op, "impl_aten", None)
    return find_composite_kernel(op) or decomposition_table.get(op)


@contextlib.contextmanager
def disable_dispatch_modes() -> Iterator[None]:
    """A context in which ops run on real PyTorch tensors, inside a bridged call."""
    with _C._DisableTorchDispatch(), _C.DisableTorchFunction(), _C._DisableAutocast(), _C._DisableFuncTorch():
        yield


def call_intercepted[R](
    function: Callable[[], R],
    dispatch_mode: contextlib.AbstractContextManager,
    function_mode: contextlib.AbstractContextManager,
) -> R:
    """Call `function` in both modes, below autograd.

    There `linear`, `conv2d` and attention arrive undecomposed, and the grad mode only reflects `no_grad`.
    """
    depths = _C._len_torch_dispatch_stack(), _C._len_torch_function_stack()
    was_grad_enabled = torch.is_grad_enabled()
    try:
        with _C._InferenceMode(False), _C._AutoDispatchBelowADInplaceOrView():
            _C._set_grad_enabled(True)
            with dispatch_mode, function_mode:
                return function()
    finally:  # Also if an interrupt came inside a mode's `__enter__` or `__exit__`.
        while _C._len_torch_function_stack() > depths[1]:
            _C._pop_torch_function_stack()
        while _C._len_torch_dispatch_stack() > depths[0]:
            _C._pop_torch_dispatch_stack(None)
        _C._set_grad_enabled(was_grad_enabled)


def is_in_unpatched_function() -> bool:
    """Whether PyTorch's own `Function.apply` is running a `forward`. Only that and inference mode stop forward AD."""
    return not (_C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def copy_metadata(tensor: torch.Tensor, source: torch.Tensor) -> None:
    with disable_dispatch_modes():
        _C.TensorBase.data.__set__(tensor, source)


def mark_as_parameter(tensor: Any) -> Any:
    tensor._is_param = True
    return tensor


def get_registries(module: torch.nn.Module) -> tuple[Kwargs, Kwargs]:
    return module._parameters, module._buffers


def get_version(tensor: torch.Tensor) -> int:
    """The number of writes to `tensor`. One that was made in inference mode does not count them."""
    return 0 if tensor.is_inference() else tensor._version


def describe_module(module: torch.nn.Module) -> object:
    """A value that changes when a module is replaced, or gets another hook, `forward` or scalar attribute."""
    scalars = {name: x for name, x in vars(module).items() if isinstance(x, int | float | str | None)}
    return id(module), id(vars(module).get("forward")), [*module._forward_pre_hooks, *module._forward_hooks], scalars


def has_backward_hooks(target: torch.nn.Module | torch.Tensor) -> bool:
    return bool(target._backward_hooks or getattr(target, "_backward_pre_hooks", None))


def get_default_device() -> torch.device | None:
    """The device that `torch.set_default_device` or `with torch.device(...)` selected."""
    return _device.CURRENT_DEVICE


def observe_tf32_setters(callback: Callable[[], None]) -> None:
    """Call `callback` after each change to a TF32 setting."""

    def wrap_setter(setter: Function) -> Function:
        def set_and_notify(*args: object, **kwargs: object) -> None:
            setter(*args, **kwargs)
            callback()

        return set_and_notify

    for name in ("cublas_allow_tf32", "cudnn_allow_tf32", "float32_matmul_precision", "fp32_precision_setter"):
        setattr(_C, f"_set_{name}", wrap_setter(getattr(_C, f"_set_{name}")))
    vars(type(torch.backends.cudnn))["allow_tf32"].setter = _C._set_cudnn_allow_tf32


def _patch_function(function: Any, bridged: Function) -> None:
    """Replace the function's code object, so that modules that have already imported the function see the patch."""
    original = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__

    def forward_call(*args: object, _select: Any = None, **kwargs: object) -> object:
        return _select()(*args, **kwargs)

    function.__code__, function.__wrapped__ = forward_call.__code__, original
    function.__defaults__ = None
    function.__kwdefaults__ = {"_select": lambda: bridged if context.bridge_mode else original}


def _patch_apply(owner: Any, bridged: Function) -> None:
    original = inspect.getattr_static(owner, "apply")

    def apply(cls: type, *args: object, **kwargs: object) -> object:
        if context.bridge_mode and not _C._are_functorch_transforms_active():
            return bridged(cls, *args, **kwargs)
        return original.__get__(None, cls)(*args, **kwargs)

    owner.apply = classmethod(apply)


def _rebind_applies() -> None:
    """Rebind names such as `gelu = Gelu.apply` in imported modules, which still refer to the unpatched method."""
    for module in list(sys.modules.values()):
        variables = object.__getattribute__(module, "__dict__") if issubclass(type(module), types.ModuleType) else {}
        for name, value in list(variables.items()):
            is_apply = type(value) is types.BuiltinMethodType and value.__name__ == "apply"
            if is_apply and isinstance(value.__self__, torch.autograd.function.FunctionMeta):
                variables[name] = value.__self__.apply  # type: ignore[attr-defined]


class PatchHandlers(NamedTuple):
    """The replacements, inside a bridged call, for the PyTorch functions that bypass both modes."""

    apply: Function
    checkpoint: Function  # Takes a function, its arguments and its keywords.
    manual_seed: Function
    get_rng_state: Function
    set_rng_state: Function


def patch_torch() -> None:
    """Route those functions to the mode's `patch_handlers`. Outside a bridged call they run PyTorch's own code."""

    def get_handler(name: str) -> Function:
        return lambda *args, **kwargs: getattr(get_bridge_mode().patch_handlers, name)(*args, **kwargs)

    for owner in (torch.autograd.function._SingleLevelFunction, torch.autograd.Function):
        _patch_apply(owner, get_handler("apply"))
    _rebind_applies()
    checkpoint, checkpoints = get_handler("checkpoint"), torch.utils.checkpoint
    if hasattr(checkpoints, "_checkpoint_impl"):
        _patch_function(
            checkpoints._checkpoint_impl, lambda function, args, kwargs, **_: checkpoint(function, args, kwargs)
        )
    else:  # PyTorch 2.11.
        body = inspect.unwrap(checkpoints.checkpoint)
        options = {*body.__kwdefaults__, "preserve_rng_state"}
        _patch_function(
            body,
            lambda function, *args, **kwargs: checkpoint(
                function, args, {k: x for k, x in kwargs.items() if k not in options}
            ),
        )
    _patch_function(torch.random._manual_seed_impl, get_handler("manual_seed"))
    for name in ("get_rng_state", "set_rng_state"):
        _patch_function(getattr(torch.random, name), get_handler(name))
    _patch_function(torch.nn.RNNBase.flatten_parameters, lambda module: None)  # It would pack them for cuDNN.


@functools.cache
def verify_interception() -> None:
    """Make one tiny call through each private interface, so that a PyTorch that bypasses one cannot go unnoticed."""
    reached: set[str] = set()

    class Probe(torch.autograd.Function):
        @staticmethod
        def forward(ctx: object) -> None:
            reached.update(["forward AD"] * is_in_unpatched_function())

    class DispatchProbe(TorchDispatchMode):
        def __torch_dispatch__(
            self, op: OpOverload, types: object, args: Args = (), kwargs: Kwargs | None = None
        ) -> object:
            reached.add(op.overloadpacket.__name__)
            return args[0]

    def make_recorder(name: str) -> Callable[..., None]:
        return lambda *_, **__: reached.add(name)

    def call_all() -> None:
        Probe.apply()
        torch.utils.checkpoint.checkpoint(int, use_reentrant=False)
        torch.manual_seed(torch.initial_seed()), torch.get_rng_state()
        torch.set_rng_state(state)
        call_intercepted(lambda: torch.nn.functional.linear(matrix, matrix), DispatchProbe(), contextlib.nullcontext())

    with disable_dispatch_modes():
        state, matrix = torch.default_generator.get_state(), torch.ones(1, 1, device="cpu")
    context.call_with(
        call_all,
        bridge_mode=types.SimpleNamespace(patch_handlers=PatchHandlers(*map(make_recorder, PatchHandlers._fields))),
    )
    context.call_with(Probe.apply, bridge_mode=None)
    if missing := {*PatchHandlers._fields, "forward AD", "linear"} - reached:
        raise RuntimeError(
            f"bridge: in PyTorch {torch.__version__} it cannot intercept {sorted(missing)}, so results could be wrong. "
            "Install a version that jaxstride[bridge] accepts."
        )
