"""Queries on tensors and dtypes."""

from __future__ import annotations

import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import promote
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.tensor import Tensor


@op(kind="composite")
def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real floating-point type."""
    return input.is_floating_point()


@op(kind="composite")
def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""
    return input.is_complex()


@op(kind="composite")
def numel(input: Tensor) -> int:
    """The number of elements."""
    return input.numel()


def get_default_dtype() -> dtypes.dtype:
    """The dtype of Python floats and of factories: always float32."""
    return dtypes.float32


@op(kind="composite")
def result_type(tensor1: Operand, tensor2: Operand) -> dtypes.dtype:
    """The dtype of arithmetic on two tensors or numbers."""
    operands = (x.item() if isinstance(x, np.generic) else x for x in (tensor1, tensor2))
    return promote(*(x if isinstance(x, dtypes.Number) else as_operand(x) for x in operands))
