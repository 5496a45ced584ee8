"""The mean and variance of an array, without overflow or cancellation, and standardization by them."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray

from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._typing import Args
from jaxstride._xla import barriers, numerics, variants
from jaxstride._xla.kernels import reductions
from jaxstride._xla.primitives.deferred import DeferredFormulation, make_reduced_aval
from jaxstride._xla.variants import Target
from jaxstride.layout.core import Shape


class Moments(NamedTuple):
    """`mean` and `variance` are those of `(x - origin) * unit`, none of whose squares overflows."""

    origin: Array
    unit: Array
    mean: Array
    variance: Array

    def center(self, x: Array) -> Array:
        shifted = barriers.prevent_fma_contraction(numerics.upcast_to_opmath(x), self.origin) - self.origin
        return shifted * self.unit - self.mean


def compute_origin_and_radius(x: Array, axes: Shape) -> tuple[Array, Array]:
    """The point of the data's range that is nearest to 0, and the largest distance from that point.

    Subtracting it maps equal values to exactly 0, loses no digits and cannot overflow.
    """
    if jnp.iscomplexobj(x):
        (real, real_radius), (imag, imag_radius) = (compute_origin_and_radius(part, axes) for part in (x.real, x.imag))
        return lax.complex(real, imag), jnp.maximum(real_radius, imag_radius)
    low, high = reductions.reduce_min(lax.stop_gradient(x), axes), reductions.reduce_max(lax.stop_gradient(x), axes)
    origin = jnp.minimum(jnp.maximum(low, 0), high)
    return origin, jnp.maximum(high - origin, origin - low)


def _reduce_mean(x: Array, axes: Shape) -> Array:
    return reductions.reduce_sum(x, axes) / float(math.prod(x.shape[axis] for axis in axes))


def _get_moment_types(x: ShapedArray, *, axes: Shape, **_: object) -> list[ShapedArray]:
    return [make_reduced_aval(x, axes, np.float32 if x.dtype.itemsize < 4 else x.dtype)] * 4


@functools.partial(DeferredFormulation, get_result_types=_get_moment_types)
def _compute_moments(x: Array, *, axes: Shape, min_scale: float, is_centred: bool, **_: bool) -> list[Array]:
    """Three passes: for the range, the mean and the variance. `axes` are negative."""
    x = numerics.upcast_to_opmath(x)
    if is_centred:
        origin, radius = compute_origin_and_radius(x, axes)
    else:
        radius = reductions.reduce_max(jnp.abs(x), axes)
        origin = jnp.zeros_like(radius, x.dtype)
    tiny = float(jnp.finfo(x.dtype).tiny)
    unit = (1 / jnp.minimum(jnp.maximum(radius, max(min_scale, tiny)), 1 / tiny)).astype(x.dtype)
    x = (barriers.prevent_fma_contraction(x, origin) - origin) * unit
    mean = _reduce_mean(x, axes) if is_centred else origin
    return [origin, unit, mean, _reduce_mean((x - mean) ** 2, axes)]


@_compute_moments.on("cpu", when=lambda target, x, **_: x.size >= 2**17 and not jnp.iscomplexobj(x))
def _moments_single_pass(x: Array, *, axes: Shape, min_scale: float, is_centred: bool, **_: bool) -> list[Array]:
    """One pass, if the mean is too small to cancel digits of the variance."""
    squares = _reduce_mean(numerics.upcast_to_opmath(x) * numerics.upcast_to_opmath(x), axes)
    zeros = jnp.zeros_like(squares)
    mean = _reduce_mean(numerics.upcast_to_opmath(x), axes) if is_centred else zeros
    variance = squares - mean * mean
    is_accurate = (variance + min_scale**2 > jnp.maximum(squares / 16, 1e-30)) & (squares < math.inf)
    default_fn = functools.partial(_compute_moments.default, axes=axes, min_scale=min_scale, is_centred=is_centred)
    return variants.run_with_fallback(is_accurate, lambda _: [zeros, zeros + 1, mean, variance], default_fn, x)


def is_narrow_float(x: Array) -> bool:
    return bool(x.size) and x.dtype.itemsize <= 4 and jnp.issubdtype(x.dtype, jnp.floating)


def _should_use_float64(target: Target, x: Array, *, axes: Shape, is_fusible: bool, **_: object) -> bool:
    """XLA fuses the three passes over a short row and their consumer into one kernel, but not float64 sums."""
    return is_narrow_float(x) and not (is_fusible and axes == (-1,) and x.shape[-1] <= 1024)


@_compute_moments.on("cuda", when=_should_use_float64)
def _moments_in_float64(x: Array, *, axes: Shape, min_scale: float, is_centred: bool, **_: bool) -> list[Array]:
    """One pass. In float64 no square overflows, and sums relative to the first element keep float32's digits."""
    x = numerics.upcast_to_opmath(x)
    first = x[tuple(slice(1 if dim in axes else None) for dim in range(-x.ndim, 0))].astype(np.float64)
    first = first if is_centred else jnp.zeros_like(first)
    shifted = x.astype(np.float64) - first
    # XLA merges most such pairs of sums. For a variadic reduction over columns it would store the float64 operands.
    offset = shifted.mean(axes, keepdims=True) if is_centred else first
    variance = jnp.maximum((shifted * shifted).mean(axes, keepdims=True) - offset * offset, 0)
    scale = jnp.maximum(lax.sqrt(variance), min_scale).astype(np.float32)
    unit = 1 / numerics.round_down_to_power_of_two(scale)
    # With a larger scale, `x - origin` might overflow.
    origin = jnp.where(scale < 2.0**112, first + offset, 0).astype(np.float32)
    mean = (first - origin + offset) * unit
    return [origin, unit, mean.astype(np.float32), (variance * unit * unit).astype(np.float32)]


def compute_moments(
    x: Array, axes: Shape, min_scale: float = 0, is_centred: bool = True, is_fusible: bool = False
) -> Moments:
    """They have no gradient. `1 / unit` is about `min_scale` or more. Without `is_centred`, the mean counts as 0.

    `is_fusible` says that their only consumer is a pointwise function of `x`.
    """
    negative_axes = tuple(axis - x.ndim for axis in axes)
    settings = {"axes": negative_axes, "min_scale": min_scale, "is_centred": is_centred, "is_fusible": is_fusible}
    return Moments(*_compute_moments(lax.stop_gradient(x), **settings))


def compute_float64_deviations(x: Array, axes: Shape) -> Array:
    """For a narrower float. These need no scaling, which saves most of the steps of a NumPy kernel."""
    x = x.astype(np.float64)
    return x - _reduce_mean(x, axes)


def standardize(x: Array, axes: Shape, eps: float, is_centred: bool = True) -> Array:
    """(x - mean) / sqrt(variance + eps), in float32 for a half type."""
    if is_numpy_trace() and is_narrow_float(x):
        deviations = compute_float64_deviations(x, axes) if is_centred else x.astype(np.float64)
        return (deviations * lax.rsqrt(_reduce_mean(deviations * deviations, axes) + eps)).astype(np.float32)
    min_scale = math.sqrt(abs(eps))

    @functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
    def compute_values(is_fusible: bool, x: Array) -> tuple[Array, Array, Array]:
        moments = compute_moments(x, axes, min_scale, is_centred, is_fusible)
        factor = lax.rsqrt(moments.variance + math.copysign(1, eps) * (min_scale * moments.unit) ** 2)
        return moments.center(x) * factor, factor, moments.unit

    @compute_values.defjvp
    def compute_jvp(_: bool, primals: Args, tangents: Args) -> tuple[Args, Args]:
        y, factor, unit = compute_values(False, *primals)
        dx = numerics.upcast_to_opmath(*tangents)
        projection = _reduce_mean(y * dx, axes)
        dy = (dx - (_reduce_mean(dx, axes) if is_centred else 0) - y * projection) * factor * unit
        return (y, factor, unit), (dy, -projection * factor * factor * unit, jnp.zeros_like(unit))

    return compute_values(True, x)[0]
