"""Type aliases that several layers share."""

from collections.abc import Callable
from typing import Any

import jax

type PyTree = Any  # Nested containers, with any leaves.
type Args = tuple[Any, ...]
type Kwargs = dict[str, Any]
type Function = Callable[..., Any]  # A function whose parameters and result depend on the caller.
type DeviceOrSharding = jax.Device | jax.sharding.Sharding
type BatchDims = tuple[int | None, ...]  # In a batching rule: the mapped dimension of each operand.
type KernelArguments = list[Any]  # Arrays, tracers and Python numbers.
