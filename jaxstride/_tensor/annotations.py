"""The annotations that tell the dispatcher how to pass an op's arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import jax
import numpy as np

from jaxstride._tensor.dtypes import Number
from jaxstride._tensor.tensor import Tensor

RUN_TIME = "run time"


class Donation(NamedTuple):
    tensor: Tensor


Scalar = Annotated[Number, RUN_TIME]  # A run-time argument. A `float` or `int` compiles for each value.
Operand = Tensor | Scalar
Tensors = Sequence[Tensor]
Dims = int | Sequence[int]
Key = jax.Array | np.ndarray | None  # A JAX key, typed or raw.
Out = Tensor | Donation | Sequence[Tensor | Donation] | None
