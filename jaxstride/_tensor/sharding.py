"""Queries on the device and the sharding of a JAX array."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import Any, TypeGuard

import jax
import numpy as np

from jaxstride._typing import DeviceOrSharding, Function, PyTree


@functools.cache
def _is_concrete_type(kind: type) -> bool:
    return issubclass(kind, jax.Array) and not issubclass(kind, jax.core.Tracer)


def is_concrete(array: object) -> TypeGuard[jax.Array]:
    return _is_concrete_type(array.__class__)  # type: ignore[arg-type]


def is_sharded(array: object) -> bool:
    return is_concrete(array) and array.sharding.num_devices > 1


def get_committed_sharding(array: object) -> jax.sharding.Sharding | None:
    """The sharding to which `array` is committed, or None if JAX may move it."""
    return array.sharding if is_concrete(array) and array.committed else None


def is_on_host(array: object) -> bool:
    """Whether the array is in host memory, where NumPy can read it without a copy."""
    if type(array) is np.ndarray:
        return True
    return is_concrete(array) and not is_sharded(array) and next(iter(array.devices())).platform == "cpu"


def is_single_cpu(where: jax.sharding.Sharding | None) -> bool:
    """Whether a program whose arguments are committed to `sharding` runs on one CPU device."""
    if where is None:
        return get_default_device().platform == "cpu" and jax.sharding.get_abstract_mesh().empty
    return getattr(get_single_device(where), "platform", None) == "cpu"


def get_default_device() -> jax.Device:
    selected: Any = jax.default_device.value
    return selected if isinstance(selected, jax.Device) else jax.local_devices(backend=selected)[0]


def get_single_device(where: DeviceOrSharding | None) -> jax.Device | None:
    """The device itself, the only device of a sharding, or else None."""
    if isinstance(where, jax.sharding.Sharding):
        return next(iter(where.device_set)) if where.num_devices == 1 else None
    return where


def find_committed_sharding(arrays: Iterable[object]) -> jax.sharding.Sharding | None:
    return next(filter(None, map(get_committed_sharding, arrays)), None)


def _infer_partition_spec(shape: tuple[int, ...], operands: list[jax.core.ShapedArray]) -> jax.sharding.PartitionSpec:
    """The sharding of the leading dimensions that a result has in common with an operand, such as a batch."""

    def get_shared_axes(operand: jax.core.ShapedArray) -> list[object]:
        dims = zip(operand.sharding.spec, operand.shape, shape, strict=False)
        return [axes for axes, *_ in itertools.takewhile(lambda dim: dim[1] == dim[2], dims)]

    return jax.sharding.PartitionSpec(*max(map(get_shared_axes, operands), key=lambda axes: sum(map(bool, axes))))


def call_with_auto_axes(function: Function, *arrays: PyTree) -> PyTree:
    """Call `function`. On an Explicit mesh, only its results get a stated sharding, and XLA places the rest.

    JAX would require one for many intermediate values, also in gradient rules, which run later.
    """
    operands = [jax.typeof(array) for array in arrays if array is not None]
    mesh = next((x.sharding.mesh for x in operands if any(x.sharding.spec)), None)
    if mesh is None:
        return function(*arrays)
    with jax.sharding.use_abstract_mesh(mesh):
        try:
            specs = jax.tree.map(lambda x: x.sharding.spec, jax.eval_shape(function, *arrays))
        except Exception as error:
            if type(error).__name__ != "ShardingTypeError":  # JAX does not export the class.
                raise
            replicated = jax.sharding.auto_axes(function, out_sharding=jax.sharding.PartitionSpec())
            specs = jax.tree.map(
                lambda x: _infer_partition_spec(x.shape, operands), jax.eval_shape(replicated, *arrays)
            )
        return jax.sharding.auto_axes(function, out_sharding=specs)(*arrays)


def get_platform(arrays: Iterable[object]) -> str:
    """The platform on which a kernel with these arguments runs, such as "cpu" or "cuda"."""
    sharding = find_committed_sharding(arrays)
    platform = (get_default_device() if sharding is None else next(iter(sharding.device_set))).platform
    return "cuda" if platform == "gpu" else platform
