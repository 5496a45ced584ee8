"""The registry of NumPy rules.

A rule takes the aval of the first result, the operands' avals and the primitive's parameters. It does all shape
arithmetic, and returns a function of the operands. That function must not write to an operand.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxstride._typing import Function

type Aval = jax.core.ShapedArray
type Values = Any  # A NumPy array, or the NumPy scalar that a ufunc returns for 0-dim operands.

ROW_COST = 32  # The cost of starting one of NumPy's inner loops.


class UnsupportedError(Exception):
    """The kernel has no NumPy form, or too much work for one, so XLA compiles it."""


class Rule(NamedTuple):
    build: Callable[..., Function]
    # For each element of the largest operand or result, or a function of what `build` takes that gives the total.
    # The unit is the time to add one float32 element.
    cost: float | Callable[..., float]
    is_view: bool  # Whether a result may share memory with an operand.
    is_elementwise: bool  # Whether the function broadcasts its operands.


RULES: dict[str, Rule] = {}  # By the name of the primitive.


def register_rule[F: Function](
    names: str, cost: float | Callable[..., float] = 1, is_view: bool = False, is_elementwise: bool = False
) -> Callable[[F], F]:
    def add_rule(build: F) -> F:
        RULES.update(dict.fromkeys(names.split(), Rule(build, cost, is_view, is_elementwise)))
        return build

    return add_rule


def require_support(is_supported: object) -> None:
    if not is_supported:
        raise UnsupportedError


def return_operand(x: Values, *_: Values) -> Values:
    """The function of a primitive that changes nothing. It emits no code."""
    return x


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind in "fV"  # NumPy gives bfloat16 the second kind.


def is_half(dtype: np.dtype) -> bool:
    return dtype.itemsize < 4 and is_float(dtype)


def compute_in_dtype(function: Function, dtype: type | np.dtype, out: Aval) -> Function:
    """`function` on operands that are cast to `dtype`, with its result rounded once."""
    result_dtype = out.dtype
    return lambda *operands: function(*[x.astype(dtype) for x in operands]).astype(result_dtype)
