"""Whether a storage may hold NumPy data, and the conversion of that data to a JAX array."""

from __future__ import annotations

import functools

import jax
import numpy as np

from jaxstride import _jax_internals

MAX_ELEMENTS = 2**17  # In one array.
is_enabled = True  # `js.use_numpy_kernels` sets it.


@functools.cache
def get_first_device() -> jax.Device:
    """The device of every storage with NumPy data."""
    return jax.local_devices()[0]


def is_available() -> bool:
    return is_enabled and get_first_device().platform == "cpu"


def can_hold(element_count: int) -> bool:
    """Whether a new uncommitted array of this size may stay in NumPy."""
    is_plain_call = _jax_internals.is_eager() and not _jax_internals.has_ambient_settings()
    return element_count <= MAX_ELEMENTS and is_plain_call and is_available()


def convert_to_jax(data: np.ndarray, device: jax.Device | None = None, is_committed: bool = False) -> jax.Array:
    """A copy, because a consumer of DLPack or of a donation may write to it, and other storages may hold `data`."""
    return _jax_internals.adopt_host_array(data.copy(), device or get_first_device(), is_committed)
