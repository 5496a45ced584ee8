"""Caches on the device the numbers and slice starts that kernels get repeatedly, to save a transfer on each call."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import jax
import numpy as np

from jaxstride._tensor.sharding import find_committed_sharding, get_single_device
from jaxstride._typing import DeviceOrSharding, KernelArguments
from jaxstride.layout.core import MAX_RANK

_MAX_ENTRIES = 1024
_SEEN_ONCE = object()
_entries: dict[Hashable, object] = {}  # A device array, None if the value must stay on the host, or `_SEEN_ONCE`.


def is_cacheable_scalar(argument: object) -> bool:
    """Whether `value` may repeat between calls. A Philox state never does."""
    if type(argument) is np.ndarray:
        return argument.dtype == np.int32 and argument.ndim == 1 and argument.size <= MAX_RANK
    return type(argument) in (bool, int, float)


def _upload_scalar(value: object, sharding: DeviceOrSharding | None) -> jax.Array | None:
    if sharding is not None and get_single_device(sharding) is None:
        return None
    with jax.default_device(get_single_device(sharding)):
        array = jax.device_put(value.copy() if type(value) is np.ndarray else value)
    # Inside a mesh the array is committed, and would decide where later kernels run.
    return None if array.committed else array


def substitute_cached_scalars(arguments: Sequence[object], positions: Sequence[int]) -> KernelArguments:
    """Replace the values at `positions`. One is uploaded at its second use, because a separate upload costs more."""
    substituted, sharding = list(arguments), find_committed_sharding(arguments) or jax.default_device.value
    for i in positions:
        if is_cacheable_scalar(value := arguments[i]):
            identity = value.tobytes() if type(value) is np.ndarray else value or repr(value)  # -0.0 equals 0.0.
            key = type(value), identity, sharding, jax.enable_x64.value
            if key not in _entries:
                if len(_entries) >= _MAX_ENTRIES:
                    _entries.clear()
                _entries[key] = _SEEN_ONCE
                continue
            if (array := _entries.get(key)) is _SEEN_ONCE:
                array = _entries[key] = _upload_scalar(value, sharding)
            if array is not None and not array.is_deleted():  # type: ignore[attr-defined]
                substituted[i] = array
    return substituted
