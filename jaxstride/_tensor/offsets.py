"""Storage offsets of a tensor that passed through a JAX transformation, which drops the storage before its elements."""

from __future__ import annotations

import numbers
import operator
from typing import SupportsIndex

from jaxstride._typing import Function


def _make_offset_operator(operation: Function) -> Function:
    def apply_operator(self: Offset, other: object) -> object:
        value = operation(int(self), int(other) if isinstance(other, Offset) else other)
        if isinstance(other, Offset) and other.origin is not self.origin:
            return value
        return Offset(value, self.origin) if isinstance(value, numbers.Integral) else value

    return apply_operator


class Offset(int):
    """The result of `storage_offset()` on such a tensor: an int that keeps its storage through arithmetic.

    A plain int might be an offset into either the original storage or the new one.
    """

    __array_priority__ = 1  # NumPy's integers defer to the reflected operators.
    origin: object

    def __new__(cls, position: SupportsIndex, origin: object) -> Offset:
        offset = super().__new__(cls, position)
        offset.origin = origin
        return offset

    __add__ = __radd__ = _make_offset_operator(operator.add)
    __mul__ = __rmul__ = _make_offset_operator(operator.mul)
    __sub__, __floordiv__ = _make_offset_operator(operator.sub), _make_offset_operator(operator.floordiv)

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)
