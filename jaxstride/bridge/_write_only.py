"""A placeholder for Python state that no call is expected to read. Any read raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Args, Function, Kwargs

_READS = """bool int float complex index hash len iter contains eq ne lt le gt ge mul rmul truediv rtruediv floordiv
    rfloordiv mod rmod pow rpow and or xor neg abs round str repr format call array setitem delitem""".split()  # noqa: SIM905


class WriteOnly:
    """Replaces the value of the attribute `name`. A number can still count, and a list can still be appended to."""

    def __init__(self, name: str, value_type: type) -> None:
        self.attribute_name, self.value_type, self._appended = name, value_type, list[Any]()

    __class__ = property(lambda self: self.value_type)

    def raise_read_error(self, *args: object, **kwargs: object) -> NoReturn:
        error = RuntimeError(
            f"this call reads the attribute {self.attribute_name!r}, which an earlier call set and did not read, so "
            "its value was not kept. Keep it in a tensor, with register_buffer()."
        )
        if context.bridge_mode:  # The caller may catch it.
            context.bridge_mode.defer_error(error)
        raise error

    def __getattr__(self, name: str) -> NoReturn:
        self.raise_read_error()

    @classmethod
    def __torch_function__(
        cls, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> NoReturn:
        operands = [
            x for arg in (*args, *(kwargs or {}).values()) for x in (arg if type(arg) in (list, tuple) else [arg])
        ]
        next((x for x in operands if type(x) is cls), cls("...", object)).raise_read_error()

    def __add__(self, other: object) -> WriteOnly:
        return self if self.value_type in (int, float) and type(other) in (int, float) else self.raise_read_error()

    __radd__ = __sub__ = __add__

    def append(self, item: object) -> None:
        self._appended.append(item)

    def extend(self, items: Iterable[object]) -> None:
        self._appended.extend(items)

    def __getitem__(self, index: int) -> object:
        is_own_write = type(index) is int and -len(self._appended) <= index < 0
        return self._appended[index] if is_own_write else self.raise_read_error()


for _name in _READS:
    setattr(WriteOnly, f"__{_name}__", WriteOnly.raise_read_error)
