"""Conversion of a Tensor to a `jax.Array`, explicitly and in JAX's functions."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from jaxstride import _jax_internals
from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import to_device_array
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_range, refuse
from jaxstride._tensor.dtypes import NARROWED_DTYPES, Kind, get_fill_value, iinfo
from jaxstride._tensor.tensor import Tensor


@op
def _jax(input: Tensor) -> Tensor:
    array, dtype = values(input), NARROWED_DTYPES[input.dtype]
    if dtype.category is not Kind.INT:
        overflows = jnp.isfinite(array) & ~jnp.isfinite(array.astype(dtype.dtype))
        message = f"a finite value does not fit {dtype.name}, JAX's dtype. Keep it a Tensor, or turn on jax_enable_x64."
        refuse(overflows, OverflowError, message)
        return result(array, dtype)
    limits = iinfo(dtype)
    message = f"{{}} does not fit {dtype.name}, JAX's dtype. Keep it a Tensor, or turn on jax_enable_x64."
    check_range(array, limits.min, limits.max, OverflowError, message)
    narrow = array.astype(dtype.dtype)
    return result(jnp.where(narrow == array, narrow, get_fill_value(dtype)))


@op(kind="composite", name="jax", method="jax __jax_array__")
def as_jax(input: Tensor) -> jax.Array:
    """The values as a `jax.Array`. 64-bit types become 32-bit unless `jax_enable_x64` is on."""
    return to_device_array(_jax(input) if input.dtype in NARROWED_DTYPES and not jax.enable_x64.value else input)


def _get_abstract_value(tensor: Tensor) -> jax.core.AbstractValue:
    return jax.typeof(as_jax(tensor))


# `jax.lax` ignores `__jax_array__`.
_jax_internals.register_aval_rule(Tensor, _get_abstract_value)
_jax_internals.register_array_conversion(Tensor, as_jax)
