"""PyTorch names that jaxstride does not support, each with its alternative."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from jaxstride._tensor.tensor import Tensor

_GRAD = "Differentiate a function instead: grads = js.grad(loss_fn)(params)."
_NO_TAPE = "Nothing is recorded outside js.grad, so drop it. detach() stops a gradient."
_MODULES = "Convert a PyTorch module with jaxstride.bridge, or write a function over js.nn.functional."
_SPARSE = "Tensors are always strided. See jax.experimental.sparse."

_TENSOR_ADVICE = {
    **dict.fromkeys(("backward", "grad", "grad_fn", "retain_grad", "register_hook"), _GRAD),
    **dict.fromkeys(("requires_grad", "requires_grad_", "is_leaf"), _GRAD),
    **dict.fromkeys(("untyped_storage", "data_ptr"), "Use storage() for the elements in order."),
    **dict.fromkeys(("to_sparse", "to_dense"), _SPARSE),
    **dict.fromkeys(("pin_memory", "share_memory_"), "JAX manages host memory, so drop it."),
    "data": "Use detach().",
    "new": "Use new_tensor(data) or new_empty(shape).",
    "mH": "Use mT.conj().",
    "set_": "Use source.as_strided(size, stride, offset).",
}

_MODULE_ADVICE = {
    **dict.fromkeys(("autograd", "backward"), _GRAD),
    **dict.fromkeys(("no_grad", "enable_grad", "inference_mode", "set_grad_enabled"), _NO_TAPE),
    **dict.fromkeys(("Module", "Parameter", "Sequential", "Linear", "Conv2d"), _MODULES),
    "compile": "Use js.jit.",
    **dict.fromkeys(("save", "load"), "Use pickle, which keeps strides."),
    **dict.fromkeys(("FloatTensor", "LongTensor"), "Use js.tensor(data, dtype=...)."),
    "bridge": "Write `from jaxstride import bridge`, which imports PyTorch.",
    "vmap": "Use jax.vmap.",
    "func": "Use jax.vmap, js.grad and JAX's other transformations.",
    "optim": "Use Optax, which takes Tensors as parameters.",
    "cuda": 'Use jax.devices() to list GPUs, and .to("cuda") to move to one.',
    "distributed": "Use jax.distributed and jax.sharding.",
    "sparse": _SPARSE,
    "set_default_dtype": "Pass dtype= to each factory.",
    "set_default_device": "Use jax.default_device.",
}


def make_module_getattr(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def __getattr__(name: str) -> NoReturn:
        advice = _MODULE_ADVICE.get(name, "")
        raise AttributeError(f"module {module!r} has no attribute {name!r}. {advice}".rstrip())

    return __getattr__


def _make_unsupported_property(name: str, advice: str) -> property:
    def raise_unsupported(self: Tensor) -> NoReturn:
        raise AttributeError(f"Tensor has no attribute {name!r}. {advice}")

    return property(raise_unsupported)


UNSUPPORTED_PROPERTIES = {name: _make_unsupported_property(name, advice) for name, advice in _TENSOR_ADVICE.items()}
