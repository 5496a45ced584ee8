"""Coalesces the dimensions of an eager pointwise kernel into one.

XLA's CPU loop vectorizes only the last dimension, and leaves a scalar remainder in each row. So the kernel tracks the
arrays that it can flatten at no cost: arguments that are not views, and their pointwise results.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from jax import Array

from jaxstride._kernel.effects import get_effects
from jaxstride._tensor.thread_local_state import context
from jaxstride._xla import barriers, variants
from jaxstride._xla.variants import MIN_VARIANT_NUMEL
from jaxstride.layout.core import Shape


def _should_flatten(shape: Shape) -> bool:
    return variants.is_standalone_kernel() and len(shape) > 1 and math.prod(shape) >= MIN_VARIANT_NUMEL


def _register_flat_array(array: Array, row: Callable[[], Array]) -> Array:
    get_effects().flat_arrays[id(array)] = array, row
    return array


def has_flat_array(array: Array) -> bool:
    return context.effects is not None and id(array) in context.effects.flat_arrays


def get_flat_array(array: Array) -> Array:
    return get_effects().flat_arrays[id(array)][1]()


def register_argument(array: Array) -> Array:
    return (
        _register_flat_array(array, functools.cache(lambda: barriers.apply_fusion_barrier(array.ravel())))
        if _should_flatten(array.shape)
        else array
    )


def compute_flattened(make: Callable[[Shape], Array], shape: Shape) -> Array:
    """`make(shape)`, for values that depend only on their row-major position."""
    if not _should_flatten(shape):
        return make(shape)
    row = make((math.prod(shape),))
    return _register_flat_array(row.reshape(shape), lambda: row)


def finalize_output(array: Array, arguments: tuple[Array, ...]) -> Array:
    """A kernel's output. Without the fusion barrier, XLA would fuse the reshape and loop over the final shape."""
    is_computed = has_flat_array(array) and not any(array is argument for argument in arguments)
    return barriers.apply_fusion_barrier(get_flat_array(array)).reshape(array.shape) if is_computed else array
