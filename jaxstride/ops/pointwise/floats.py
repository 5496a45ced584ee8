"""Ops on the floating-point representation."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._kernel.arrays import promote, result, result_like, values, wide
from jaxstride._kernel.checks import check_dtype
from jaxstride._kernel.elementwise import layout_for
from jaxstride._tensor import dtypes
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.return_types import MantissaAndExponent

_nextafter = numerics.differentiated(
    lax.nextafter, lambda dx, _, x, y: dx * (x != y), lambda dy, *_: jnp.zeros_like(dy)
)


@op(method=True, out=CASTS)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The neighbour of each element in the direction of `other`."""
    dtype = promote(input, other)
    check_dtype(dtype, "f")
    layout = layout_for((input, other), dtype)
    return result(_nextafter(*jnp.broadcast_arrays(values(input, dtype), values(other, dtype))), dtype, layout)


def _split_float(x: Array) -> tuple[Array, Array]:
    """From the bits, because arithmetic would flush a subnormal to 0."""
    info, integer = jnp.finfo(x.dtype), np.dtype(f"i{x.dtype.itemsize}")
    bits = lax.bitcast_convert_type(x, integer) & np.iinfo(integer).max
    is_subnormal = (bits != 0) & (bits >> info.nmant == 0)
    mantissa, exponent = jnp.frexp(jnp.where(is_subnormal, jnp.copysign(bits.astype(x.dtype), x), x))
    return mantissa, exponent + is_subnormal * (info.minexp - info.nmant)


_mantissa = numerics.differentiated(
    lambda x: _split_float(x)[0],
    lambda dx, _, x: dx * jnp.ldexp(jnp.ones_like(x), -_split_float(lax.stop_gradient(x))[1]),
)


@op(method=True)
def frexp(input: Tensor) -> MantissaAndExponent:
    """A mantissa with a magnitude in [0.5, 1), and the power of 2 that it is multiplied by."""
    check_dtype(input.dtype, "f", RuntimeError)
    mantissa = result_like(_mantissa(wide(input)), input)
    return MantissaAndExponent(mantissa, result(_split_float(wide(input.detach()))[1], dtypes.int32, mantissa._layout))
