"""Reductions and scans of arrays, with their CPU variants."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._xla.barriers import apply_fusion_barrier, prevent_fma_contraction
from jaxstride._xla.numerics import differentiated, is_inexact, upcast_to_opmath
from jaxstride._xla.primitives.multilinear import apply_multilinear
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formula, Formulation, is_unsharded
from jaxstride.layout.core import Shape, wrap_dims

_COMBINERS: dict[Formula, Formula] = {jnp.sum: jnp.add, jnp.max: lax.max, jnp.min: lax.min}


@Formulation
def _reduce(x: Array, *, axes: Shape, reducer: Formula) -> Array:
    start = {jnp.max: {"initial": -np.inf}, jnp.min: {"initial": np.inf}}.get(reducer, {}) if is_inexact(x) else {}
    return reducer(x, axes, keepdims=True, **start)


def _has_long_rows(x: Array, axes: Shape) -> bool:
    """Whether the rows are so long that XLA's CPU reduction across them is slow once fused, as in softmax."""
    return math.prod(x.shape[max(axes, default=0) + 1 :]) > 2**14


def _should_reduce_slices(x: Array, axes: Shape) -> bool:
    return (
        bool(axes and x.size) and _has_long_rows(x, axes) and jnp.issubdtype(x.dtype, jnp.floating) and is_unsharded(x)
    )


@_reduce.on("cpu", when=lambda target, x, axes, reducer: _should_reduce_slices(x, axes), gradient="default")
def _reduce_slices(x: Array, *, axes: Shape, reducer: Formula) -> Array:
    combine, dtype, x = _COMBINERS[reducer], x.dtype, upcast_to_opmath(x)  # XLA would round each partial result.
    for axis in axes:
        while (size := x.shape[axis]) > 1:
            count = size if size <= 48 else 16
            *parts, rest = lax.split(x, [size // count] * count + [size % count], axis)
            x = jnp.concatenate([functools.reduce(combine, parts), rest], axis)
    return apply_fusion_barrier(x.astype(dtype))  # Otherwise each consumer would recompute the sums.


@_reduce.on(
    "cpu", when=lambda target, x, axes, reducer: x.dtype == bool and x.size >= 2**16 and not _has_long_rows(x, axes)
)
def _reduce_bytes(x: Array, *, axes: Shape, reducer: Formula) -> Array:
    """Reduce as uint8, because XLA has no fast reduction of bools."""
    return _reduce.default(x.astype(np.uint8), axes=axes, reducer=reducer).astype(bool)


def _normalize_axes(axes: int | Sequence[int] | None, x: Array) -> Shape:
    return tuple(range(x.ndim)) if axes is None else wrap_dims(axes, x.ndim)


def _make_reduction(reducer: Formula) -> Formula:
    def reduce_axes(x: Array, axes: int | Sequence[int] | None) -> Array:
        return _reduce(x, axes=_normalize_axes(axes, x), reducer=reducer)

    return reduce_axes


# These keep the reduced axes, with size 1.
reduce_sum, reduce_max, reduce_min = map(_make_reduction, _COMBINERS)


def _broadcast_reduced(reduced: Array, x: Array, axis: int) -> Array:
    """`reduced`, broadcastable to `x`. If `x` has long rows, the gradient is `reduce_sum` and not JAX's sum."""
    if not _should_reduce_slices(x, _normalize_axes(axis, x)):
        return reduced
    forward = functools.partial(jnp.broadcast_to, shape=x.shape)
    return apply_multilinear(forward, [functools.partial(reduce_sum, axes=axis)], x.shape, reduced)


def softmax(x: Array, axis: int) -> Array:
    max_value = reduce_max(lax.stop_gradient(x), axis)
    powers = jnp.exp(prevent_fma_contraction(x, max_value) - max_value)
    return powers * _broadcast_reduced(1 / reduce_sum(powers, axis), x, axis)


def log_softmax(x: Array, axis: int, is_sampled: bool = False) -> Array:
    """If `is_sampled`, a fusion barrier lets XLA compute only the elements that are read."""
    max_value = reduce_max(lax.stop_gradient(x), axis)
    scale = jnp.log(reduce_sum(jnp.exp(prevent_fma_contraction(x, max_value) - max_value), axis))
    max_value, scale = (
        (apply_fusion_barrier(max_value), apply_fusion_barrier(scale)) if is_sampled else (max_value, scale)
    )
    return prevent_fma_contraction(x, max_value) - max_value - _broadcast_reduced(scale, x, axis)


def with_chooser_jvp(choose: Formula, axes: int | Sequence[int] | None) -> Formula:
    """Give `choose`, a max or min over `axes` that propagates NaN, a gradient that ties share equally."""

    def compute_tangent(dx: Array, output: Array, x: Array) -> Array:
        ties = (x == output) | ((x != x) & (output != output))
        count = ties.sum(axes, keepdims=True, dtype=np.int32)
        return (jnp.where(ties, upcast_to_opmath(dx), 0).sum(axes, keepdims=True) / count).astype(x.dtype)

    return differentiated(choose, compute_tangent)


def _make_extremum_reduction(reducer: Formula, name: str) -> Formula:
    def reduce_axes(x: Array, axes: int | Sequence[int] | None = None, keepdims: bool = False) -> Array:
        output = with_chooser_jvp(lambda x: reducer(x, axes), axes)(x)
        return output if keepdims else output.squeeze(_normalize_axes(axes, x))

    reduce_axes.__name__ = reduce_axes.__qualname__ = name
    return reduce_axes


largest, smallest = _make_extremum_reduction(reduce_max, "largest"), _make_extremum_reduction(reduce_min, "smallest")


@Formulation
def find_extremum_index(x: Array, *, axis: int, is_max: bool) -> Array:
    """The index of the first extremum or NaN. The axis is kept, with size 1."""
    return jnp.expand_dims((lax.argmax if is_max else lax.argmin)(x, axis, np.int32), axis)


@find_extremum_index.on(
    "cpu", when=lambda target, x, axis, **_: is_inexact(x) and x.size >= MIN_VARIANT_NUMEL and x.shape[axis] <= 2**24
)
def _find_first_match(x: Array, *, axis: int, is_max: bool) -> Array:
    """Two reductions of one float array. Unlike a variadic reduction, those vectorize."""
    x = upcast_to_opmath(lax.stop_gradient(x))
    matches = (x == (largest if is_max else smallest)(x, axis, True)) | (x != x)
    positions = lax.broadcasted_iota(np.int32, x.shape, axis).astype(np.float32)
    return reduce_min(jnp.where(matches, positions, x.shape[axis] - 1), axis).astype(np.int32)


@Formulation
def cumulative_reduce(x: Array, *, axis: int, combine: Formula) -> Array:
    return {lax.add: lax.cumsum, lax.mul: lax.cumprod, lax.max: lax.cummax}[combine](x, axis)


@cumulative_reduce.on("cpu", when=lambda target, x, **_: x.size >= 2**18)
def _scan_associatively(x: Array, *, axis: int, combine: Formula) -> Array:
    """Slower to compile, and two to four times as fast to run."""
    return lax.associative_scan(combine, x, axis=axis)


def count_preceding_true(selected: Array) -> Array:
    """For each true element of a vector, the number of true elements before it."""
    return cumulative_reduce(selected.astype(np.int32), axis=0, combine=lax.add) - 1
