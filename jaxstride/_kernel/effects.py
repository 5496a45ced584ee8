"""The side effects of an op's body: warnings, checks and host callbacks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jax import Array

from jaxstride._tensor.thread_local_state import context
from jaxstride._xla.primitives.runtime_checks import ValueCheck

Check = Callable[[Any], None]


@dataclass
class Effects:
    """The side effects that tracing recorded. The dispatcher repeats them on every call."""

    is_standalone: bool = (
        False  # Whether the kernel is a whole program on one device, not a part of the caller's trace.
    )
    warnings: list[str] = field(default_factory=list)
    number_checks: list[tuple[int, Check]] = field(default_factory=list)
    value_checks: list[ValueCheck] = field(default_factory=list)
    error_states: list[Array] = field(default_factory=list)  # One for each value check.
    # By id: an array, and a function that returns it flattened.
    flat_arrays: dict[int, tuple[Array, Callable[[], Array]]] = field(default_factory=dict)
    has_host_callback: bool = False  # Whether the kernel calls NumPy.
    needs_64_bit_numbers: bool = False  # Whether a Python float argument must be passed as float64.

    @property
    def has_per_call_work(self) -> bool:
        return bool(self.warnings or self.number_checks or self.value_checks or self.has_host_callback)


def get_effects() -> Effects:
    if context.effects is None:
        raise RuntimeError("checks and warnings work only in the body of an op. Declare it with @extend.op.")
    return context.effects


def warn(message: str) -> None:
    get_effects().warnings.append(message)
