"""PyTorch's device names, mapped to JAX's devices and shardings."""

from __future__ import annotations

import functools
import re
from typing import Any

import jax

from jaxstride._tensor.sharding import get_default_device, is_concrete, is_sharded
from jaxstride._tensor.thread_local_state import is_eager
from jaxstride._typing import DeviceOrSharding


class device:
    """A device, spelled as in PyTorch ("cpu", "cuda:1") or given as a JAX device."""

    type: str
    index: int | None
    is_uncommitted = False  # True for the device of a traced or sharded array. A new tensor on it stays uncommitted.

    def __init__(self, type: Any, index: int | None = None) -> None:
        if isinstance(type, device):
            type, index = type.type, type.index
        elif isinstance(type, int):
            type, index = "cuda", type
        elif isinstance(type, jax.Device):
            type, index = _get_device_type(type), _get_devices(_get_device_type(type)).index(type)
            index = None if (type, index) == ("cpu", 0) else index
        match = re.fullmatch(r"(cpu|cuda|gpu|tpu)(?::(\d+))?", str(type))
        if match is None or (index or 0) < 0:
            raise RuntimeError(f'device {type!r} is unknown. Use "cpu", "cuda:0" or a JAX device.')
        self.type, self.index = _to_device_type(match[1]), int(match[2]) if match[2] else index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device | jax.Device) and str(self) == str(device(other))

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


device.__module__ = "jaxstride"
type DeviceLike = device | str | int | jax.Device | jax.sharding.Sharding | None  # An int is a GPU's number.


_parse_device = functools.lru_cache(maxsize=256)(device)


def _to_device_type(platform: str) -> str:
    return "cuda" if platform == "gpu" else platform


def _get_device_type(jax_device: jax.Device) -> str:
    return _to_device_type(jax_device.platform)


def _get_devices(type: str) -> list[jax.Device]:
    return jax.local_devices(backend=type)


@functools.cache
def _make_unpinned_device(type: str) -> device:
    output = device(type)
    output.is_uncommitted = True
    return output


def get_device(array: jax.Array | jax.Device) -> device:
    """The device of an array or a `jax.Device`. That of a traced or sharded array has a type but no index."""
    if not is_concrete(array):
        return (
            _parse_device(array)
            if isinstance(array, jax.Device)
            else _make_unpinned_device(_get_device_type(get_default_device()))
        )
    first = next(iter(array.devices()))
    return _make_unpinned_device(_get_device_type(first)) if is_sharded(array) else _parse_device(first)


def resolve_device(value: DeviceLike, array: jax.Array | jax.Device | None = None) -> DeviceOrSharding | None:
    """The JAX device or sharding to move `array`, or a new array, to. None if no transfer is needed."""
    if value is None or isinstance(value, jax.Device | jax.sharding.Sharding):
        return value
    requested_device = value if isinstance(value, device) else _parse_device(value)
    current = get_default_device()
    if requested_device.index is None and array is not None and requested_device.type == get_device(array).type:
        return None
    if requested_device.index is None and requested_device.type == _get_device_type(current):
        # With only CPU devices, "cpu" leaves the array uncommitted, so that it can join a sharded operand.
        is_free = (
            requested_device.is_uncommitted
            or not is_eager()
            or requested_device.type == _get_device_type(jax.local_devices()[0]) == "cpu"
        )
        return None if is_free and array is None else current
    try:
        return _get_devices(requested_device.type)[requested_device.index or 0]
    except (RuntimeError, IndexError):
        raise RuntimeError(
            f'device "{requested_device}" is not available: JAX sees {jax.local_devices()}. '
            "A GPU needs its driver and jaxstride's cuda extra."
        ) from None
