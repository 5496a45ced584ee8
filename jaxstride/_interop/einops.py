"""An einops backend. einops finds it among the subclasses of its base class."""

from __future__ import annotations

import numpy as np
from einops._backends import AbstractBackend

from jaxstride._tensor.tensor import Tensor
from jaxstride.ops.creation.ranges import arange
from jaxstride.ops.linalg.einsum import einsum
from jaxstride.ops.movement.concatenation import cat, stack


class JaxstrideBackend(AbstractBackend):
    framework_name = "jaxstride"

    def is_appropriate_type(self, tensor: object) -> bool:
        return isinstance(tensor, Tensor)

    def is_float_type(self, x: Tensor) -> bool:
        return x.is_floating_point()

    def to_numpy(self, x: Tensor) -> np.ndarray:
        return x.numpy()

    def arange(self, start: int, stop: int) -> Tensor:
        return arange(start, stop)

    def reduce(self, x: Tensor, operation: str, axes: tuple[int, ...]) -> Tensor:
        if operation != "prod":
            return getattr(x, {"min": "amin", "max": "amax"}.get(operation, operation))(axes)
        for axis in sorted(axes, reverse=True):
            x = x.prod(axis)
        return x

    def transpose(self, x: Tensor, axes: tuple[int, ...]) -> Tensor:
        return x.permute(axes)

    def add_axis(self, x: Tensor, new_position: int) -> Tensor:
        return x.unsqueeze(new_position)

    def add_axes(self, x: Tensor, n_axes: int, pos2len: dict[int, int]) -> Tensor:
        for position in pos2len:
            x = x.unsqueeze(position)
        return x.expand([pos2len.get(axis, -1) for axis in range(n_axes)])

    def stack_on_zeroth_dimension(self, tensors: list[Tensor]) -> Tensor:
        return stack(tensors)

    def concat(self, tensors: list[Tensor], axis: int) -> Tensor:
        return cat(tensors, axis)

    def einsum(self, pattern: str, *x: Tensor) -> Tensor:
        return einsum(pattern, *x)
