"""The registry of ops. Methods, in-place variants, stubs, the docs and `explain` are all derived from it."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Literal, Protocol, overload

from jaxstride._dispatch.signature import Signature
from jaxstride._tensor.dtypes import DType, can_cast
from jaxstride._typing import Function


@dataclass(frozen=True)
class OutRule:
    """How an op treats `out=`. By default `out` must have the result's dtype."""

    # Whether a result of the first dtype may be stored in an `out` of the second.
    takes: Callable[[DType, DType], bool] = operator.is_
    error: type[Exception] = RuntimeError  # Raised if `takes` is False.
    sets_dtype: bool = False  # Whether `out`'s dtype is the default of `dtype=`.
    row_major: Callable[..., bool] | None = None  # Given the op's arguments: whether a resized `out=` is contiguous.


SAME_DTYPE, CASTS, SETS_DTYPE = OutRule(), OutRule(can_cast), OutRule(sets_dtype=True)
ROW_MAJOR = OutRule(row_major=lambda *_, **__: True)


@dataclass(frozen=True, eq=False)
class Op:
    """An op's definition. The body of a kernel is traced into one XLA program, and any other runs as plain Python."""

    name: str
    body: Function
    kind: Literal["kernel", "view", "composite"]
    signature: Signature
    out: OutRule
    methods: tuple[str, ...]  # Its method names on Tensor.
    is_property: bool
    is_pointwise: bool


class OpFunction[**P, R](Protocol):
    """What `@op` returns: a function with its body's parameters, and the keywords that the dispatcher adds."""

    op: Op
    __name__: str
    __qualname__: str
    __doc__: str

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, *args: object, out: object, **kwargs: object) -> R: ...
    @overload
    def __call__(self, *args: object, device: object, **kwargs: object) -> R: ...


# Each function that `op` returned, by module and name. Its `Op` is its attribute `op`.
FUNCTIONS: dict[Hashable, OpFunction] = {}
_listeners: list[Callable[[OpFunction], None]] = []


def register_op(function: OpFunction) -> None:
    FUNCTIONS[function.__module__, function.__name__, function.op.methods] = function
    for listener in _listeners:
        listener(function)


def add_op_listener(listener: Callable[[OpFunction], None]) -> None:
    """Call `listener` with the function of each registered op, and of each op that is registered later."""
    _listeners.append(listener)
    for function in list(FUNCTIONS.values()):
        listener(function)


def publish_module(module_name: str, submodules: Sequence[ModuleType] = ()) -> list[str]:
    """Return a public module's `__all__`, and make it the `__module__` of its exports, which pickles store."""
    module = sys.modules[module_name]
    exports = {name: getattr(module, name) for name in sorted(vars(module)) if not name.startswith("_")}
    for name, value in exports.items():
        if isinstance(value, type | FunctionType) and value.__name__ == name:
            value.__module__ = module_name
    return [name for name, value in exports.items() if not isinstance(value, ModuleType) or value in submodules]
