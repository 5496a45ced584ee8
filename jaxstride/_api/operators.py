"""Python's operators, defined by the corresponding ops."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import restride_result
from jaxstride._dispatch.scopes import is_immutable
from jaxstride._dispatch.unused_result import describe_assignment
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.errors import get_library_frames
from jaxstride._tensor.host import ARRAY_TYPES
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout import formats
from jaxstride.ops.linalg.products import matmul
from jaxstride.ops.movement.rearranging import flip
from jaxstride.ops.pointwise import arithmetic, comparison, unary

_OPERANDS = (Tensor, float, int, complex, np.number, np.bool_, *ARRAY_TYPES)

_ARITHMETIC: dict[str, Callable[..., Tensor]] = {
    "add": arithmetic.add,
    "sub": arithmetic.sub,
    "mul": arithmetic.mul,
    "truediv": arithmetic.div,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "pow": arithmetic.pow,
    "and": arithmetic.bitwise_and,
    "or": arithmetic.bitwise_or,
    "xor": arithmetic.bitwise_xor,
    "lshift": arithmetic.bitwise_left_shift,
    "rshift": arithmetic.bitwise_right_shift,
    "matmul": matmul,
}


def _make_operator(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply_operator(self: Tensor, other: Operand) -> Tensor:
        return function(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return apply_operator


@op
def _rdiv(self: Tensor, other: Operand) -> Tensor:
    """`other / self`, with the rounding and the strides of PyTorch's operator."""
    return unary.reciprocal(self) * other


def _make_reflected_operator(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call_swapped(self: Tensor, other: Operand) -> Tensor:
        return function(other, self)

    return _make_operator(call_swapped)


def _check_replacement(new: Tensor, old: Tensor) -> Tensor:
    if new.shape != old.shape or not dtypes.can_cast(new.dtype, old.dtype):
        raise RuntimeError(
            f"{new.dtype.name} of shape {tuple(new.shape)} cannot replace {old.dtype.name} of "
            f"shape {tuple(old.shape)}. Write the operator out, as in t = t + u."
        )
    return new


def _check_assignment(tensor: Tensor) -> None:
    """Raise for a `+=` that can only have been meant to mutate a loop variable or a parameter."""
    frame = get_library_frames()[-1].f_back
    assignment = frame and describe_assignment(frame.f_code, frame.f_lasti)
    if assignment:
        name, is_loop_variable, is_read = assignment
        if not is_read or (is_loop_variable and tensor._layout != tensor._storage.array_layout):
            raise TypeError(
                f"tensors are immutable, so this would only rebind {name!r}, and leave the tensor that it came from "
                f"unchanged. Compute a new tensor, as in {name} = {name} + u, or use js.functionalize(fn) instead."
            )


def _make_augmented_operator(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Outside a scope, `t += u` rebinds the name to a tensor with `t`'s shape, dtype and dimension order."""

    def assign_result(self: Tensor, other: Operand) -> Tensor:
        if not is_immutable(self):
            return function(self, other, out=self)
        new = _check_replacement(function(self, other), self).to(self.dtype)
        _check_assignment(self)
        return restride_result(new, formats.make_layout_like(self._layout), self)

    return _make_operator(op(assign_result, kind="composite", name=f"_{function.__name__}"))


OPERATORS: dict[str, Callable[..., Tensor]] = {
    **{f"__{name}__": _make_operator(function) for name, function in _ARITHMETIC.items()},
    **{f"__r{name}__": _make_reflected_operator(function) for name, function in _ARITHMETIC.items()},
    **{
        f"__i{name}__": _make_augmented_operator(function) for name, function in _ARITHMETIC.items() if name != "matmul"
    },
    # For a commutative op the tensor goes first, so that it determines the strides.
    **{f"__r{name}__": _make_operator(_ARITHMETIC[name]) for name in ("add", "mul", "and", "or", "xor")},
    **{f"__{name}__": _make_operator(getattr(comparison, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "__rtruediv__": _make_operator(_rdiv),
    "__neg__": unary.neg,
    "__pos__": unary.positive,
    "__abs__": unary.abs,
    "__invert__": unary.bitwise_not,
}


@op(kind="composite", method=True)
def __contains__(self: Tensor, element: Operand) -> bool:
    return bool(comparison.eq(self, element).any())


@op(kind="composite", method=True)
def __reversed__(self: Tensor) -> Tensor:
    return flip(self, 0) if self.ndim else self
