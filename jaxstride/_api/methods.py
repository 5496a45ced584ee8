"""The only module that sets attributes on Tensor."""

from __future__ import annotations

import functools
import inspect

from jaxstride._api.operators import OPERATORS
from jaxstride._api.unsupported import UNSUPPORTED_PROPERTIES
from jaxstride._dispatch.registry import OpFunction, add_op_listener
from jaxstride._interop.array_methods import NUMPY_EXTENSIONS, CountOrMethod
from jaxstride._tensor.tensor import Tensor

UNSUPPORTED_NAMES: set[str] = set()  # Attributes that only raise an error that names the alternative.


def _attach_method(function: OpFunction) -> None:
    for name in function.op.methods:
        setter = (lambda self, value: function(self).copy_(value)) if name in ("real", "imag") else None
        setattr(Tensor, name, property(function, setter) if function.op.is_property else function)
        # The function has no public name of its own.
        if function.__module__.startswith("jaxstride.") and not function.op.is_property:
            function.__module__, function.__qualname__ = "jaxstride", f"Tensor.{name}"


def install_methods() -> None:
    """Unsupported names are properties too, because a `__getattr__` would slow down every attribute lookup."""
    for own in filter(inspect.isfunction, vars(Tensor).values()):
        own.__module__ = "jaxstride"  # The name that pickles store.
    add_op_listener(_attach_method)
    for name, extend_method in NUMPY_EXTENSIONS.items():
        method = functools.wraps(getattr(Tensor, name))(extend_method(name, getattr(Tensor, name)))
        method.__module__, method.__qualname__ = "jaxstride", f"Tensor.{name}"
        setattr(Tensor, name, method)
    UNSUPPORTED_NAMES.update(UNSUPPORTED_PROPERTIES)
    visible = {"__dir__": lambda self: [name for name in object.__dir__(self) if name not in UNSUPPORTED_NAMES]}
    for name, value in (OPERATORS | UNSUPPORTED_PROPERTIES | visible | {"size": CountOrMethod(Tensor.size)}).items():
        setattr(Tensor, name, value)
