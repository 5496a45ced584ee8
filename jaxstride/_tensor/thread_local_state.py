"""Per-thread state: the op body, scope, `explain` call, bridged call or JAX trace that is running."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax.extend.core

from jaxstride._jax_internals import is_eager as is_eager

if TYPE_CHECKING:  # Higher layers own these objects. This one only stores them.
    from jaxstride._dispatch.scopes import Scope
    from jaxstride._kernel.effects import Effects
    from jaxstride._tensor.storage import Storage
    from jaxstride._transforms.explain import Observer
    from jaxstride.bridge._dispatch_mode import BridgeDispatchMode

get_trace_state = jax.extend.core.get_opaque_trace_state


def is_staging() -> bool:
    """Whether ops are being recorded to run later, as under `jit` or `scan`, and not under `grad` or `vmap` alone."""
    return not is_eager() and isinstance(jax.lax.iota("int32", 1), jax.core.Tracer)


def is_jit_disabled() -> bool:
    return jax.config.jax_disable_jit


class _ThreadLocalState(threading.local):
    def __init__(self) -> None:
        self.effects: Effects | None = None  # Set while an op's body is traced.
        self.observer: Observer | None = None  # Set while `explain` runs.
        self.scope: Scope | None = None  # Set while a function that `functionalize` wrapped runs.
        self.is_busy = False  # Whether any of those three is set.
        self.bridge_mode: BridgeDispatchMode | None = None  # Set while bridged PyTorch code runs.
        # While `js.jit` traces: the argument storages that scopes wrote.
        self.written_storages: set[Storage] | None = None

    def call_with[R](self, function: Callable[[], R], **fields: object) -> R:
        """Return `function()`, with `fields` set. An interrupt could skip the `__exit__` of a context manager."""
        attributes = vars(self)
        previous = attributes.copy()
        try:
            attributes |= fields
            self.is_busy = any((self.effects, self.observer, self.scope))
            return function()
        finally:
            attributes |= previous


context = _ThreadLocalState()


def get_scope() -> Scope:
    assert context.scope is not None, "no functionalize scope is open"
    return context.scope


def get_bridge_mode() -> BridgeDispatchMode:
    assert context.bridge_mode is not None, "no bridged call is running"
    return context.bridge_mode
