"""Unmodified PyTorch modules and functions as pure JAX functions. Only this part of jaxstride imports PyTorch."""

from jaxstride._dispatch.registry import publish_module as _publish_module
from jaxstride.bridge import _higher_order, _precision, serialization
from jaxstride.bridge._functions import function as function
from jaxstride.bridge._generation import generate as generate
from jaxstride.bridge._jax_calls import call_jax as call_jax, to_torch as to_torch
from jaxstride.bridge._modules import Attributes as Attributes, load as load, module as module
from jaxstride.bridge._trees import tensors as tensors

__all__ = _publish_module(__name__, submodules=(serialization,))
_higher_order.install_handlers()
_precision.install_hooks()
