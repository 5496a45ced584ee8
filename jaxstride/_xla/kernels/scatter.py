"""Gathers and scatters at indices that may repeat or be out of range."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._tensor.dtypes import get_fill_value, resolve_dtype
from jaxstride._typing import Args
from jaxstride._xla import variants
from jaxstride._xla.barriers import apply_fusion_barrier
from jaxstride._xla.numerics import is_half, is_inexact, maximum, minimum, read_with_opmath_gradient, upcast_to_opmath
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formula, Formulation, Target
from jaxstride.layout.core import Layout, splice_tuple

IndexTuple = tuple[Any, ...]  # Index arrays and whole slices, as in `x.at[indices]`.

_COMBINERS: dict[str, Formula] = {"add": jnp.add, "multiply": jnp.multiply, "max": maximum, "min": minimum}
_MAX_UNCONDITIONAL_MARKS = 2**12  # Above this many indices, a `cond` first tests whether any is out of range.


def _normalize_indices(indices: IndexTuple) -> IndexTuple:
    """Drop trailing slices and replace the others by None, because JAX does not accept a slice as an argument."""
    while len(indices) > 1 and isinstance(indices[-1], slice):
        indices = indices[:-1]
    return tuple(None if isinstance(index, slice) else index for index in indices)


def _make_indexer(x: Array, indices: IndexTuple) -> Any:
    return x.at[tuple(slice(None) if index is None else index for index in indices)]


def gather_from(x: Array, indices: IndexTuple) -> Array:
    """`x[indices]`. Indices are non-negative, and one out of range gives the fill value."""
    return read_with_opmath_gradient(
        lambda x, indices: _make_indexer(x, indices).get(mode="fill", wrap_negative_indices=False),
        x,
        _normalize_indices(indices),
    )


@Formulation
def _scatter_combine(x: Array, indices: IndexTuple, new: Array, *, how: str) -> Array:
    return getattr(_make_indexer(x, indices), how)(new, mode="drop", wrap_negative_indices=False)


@_scatter_combine.on(
    "cpu", when=lambda target, x, indices, new, how: 1 < x.ndim == sum(index is not None for index in indices)
)
def _scatter_flat(x: Array, indices: IndexTuple, new: Array, *, how: str) -> Array:
    """Scatter into the flattened array. XLA's scatter is several times as fast with one coordinate as with many."""
    flat = sum(map(jnp.multiply, indices, Layout.contiguous(x.shape).strides))
    position = jnp.where(_is_out_of_range(x, indices), x.size, flat)
    new = jnp.broadcast_to(new, position.shape).ravel()
    return _scatter_combine(x.ravel(), (position.ravel(),), new, how=how).reshape(x.shape)


def _can_scatter_by_gather(target: Target, x: Array, indices: IndexTuple, new: Array, how: str) -> bool:
    *leading, index = indices
    is_along = index is not None and index.ndim == 1 and all(other is None for other in leading)
    if not (is_along and index.size and x.size >= max(16 * MIN_VARIANT_NUMEL, 8 * x.shape[len(leading)])):
        return False
    # In a standalone kernel, a scatter along a later axis transposes all of `x`. In a larger program it may not.
    return (bool(leading) and target.is_standalone) or x.shape[len(leading)] <= 4 * index.size


@_scatter_combine.on("cpu", when=_can_scatter_by_gather, gradient="default")
def _scatter_by_gather(x: Array, indices: IndexTuple, new: Array, *, how: str) -> Array:
    """XLA's scatter of slices is slow, so each slice of `x` gathers its update."""
    axis, index = len(indices) - 1, indices[-1]
    combine = _COMBINERS.get(how)
    no_source = jnp.full(x.shape[axis], -1, np.int32)
    source = _scatter_combine.default(no_source, (index,), lax.iota(np.int32, index.size), how="max")

    def gather_updates(x: Array, _: IndexTuple, new: Array) -> Array:
        new = jnp.take(jnp.broadcast_to(new, splice_tuple(x.shape, axis, index.size)), source, axis, mode="clip")
        return jnp.where(jnp.expand_dims(source >= 0, range(1, x.ndim - axis)), combine(x, new) if combine else new, x)

    if not combine:  # Of repeated indices, the last one wins.
        return gather_updates(x, indices, new)
    default = functools.partial(_scatter_combine.default, how=how)
    return variants.run_with_fallback((source >= 0).sum() == index.size, gather_updates, default, x, indices, new)


def _can_scatter_bits(target: Target, x: Array, indices: IndexTuple, new: Array, how: str) -> bool:
    return how == "set" and is_half(x) and x.size >= MIN_VARIANT_NUMEL


@_scatter_combine.on("cpu", when=_can_scatter_bits, gradient="default")
def _scatter_bits(x: Array, indices: IndexTuple, new: Array, *, how: str) -> Array:
    """Scatter the bit patterns, because XLA would scatter a half type in a float32 copy."""
    return _scatter_combine.default(x.view(np.uint16), indices, new.view(np.uint16), how=how).view(x.dtype)


def _scatter_cast(x: Array, indices: IndexTuple, new: ArrayLike, how: str) -> Array:
    return _scatter_combine(x, indices, jnp.asarray(new, x.dtype), how=how)


@jax.custom_jvp
def _scatter_multiply(x: Array, indices: IndexTuple, new: Array) -> Array:
    """A multiplying scatter with a gradient. JAX differentiates one only if no index repeats."""
    return _scatter_cast(x, indices, new, "multiply")


@_scatter_multiply.defjvp
def _compute_multiply_jvp(primals: Args, tangents: Args) -> tuple[Array, Array]:
    (x, indices, new), (dx, _, dnew) = primals, tangents
    ones, zeros, safe = jnp.ones_like(x), jnp.zeros_like(x), jnp.where(new == 0, 1, new)
    others = _scatter_multiply(ones, indices, safe)  # The product of the factors that are not 0.
    zero_counts = _scatter_cast(zeros, indices, (new == 0).astype(x.dtype), "add")
    regular = dx + x * _scatter_cast(zeros, indices, dnew / safe, "add")
    singular = x * _scatter_cast(zeros, indices, dnew * (new == 0), "add")
    tangent = jnp.where(zero_counts == 0, regular, jnp.where(zero_counts == 1, singular, 0))
    return _scatter_multiply(x, indices, new), others * tangent


def _scatter_with_opmath(x: Array, indices: IndexTuple, new: ArrayLike, how: str) -> Array:
    if x.dtype == bool:
        how = {"add": "max", "multiply": "min"}.get(how, how)
    if how in ("add", "multiply"):  # Half types accumulate in float32.
        x, new = upcast_to_opmath(x), upcast_to_opmath(jnp.asarray(new, x.dtype))
    return _scatter_multiply(x, indices, new) if how == "multiply" else _scatter_cast(x, indices, new, how)


def _is_out_of_range(x: Array, indices: IndexTuple) -> Array:
    checks = ((index < 0) | (index >= size) for index, size in zip(indices, x.shape, strict=False) if index is not None)
    return functools.reduce(jnp.logical_or, checks)


def _clamp_indices(x: Array, indices: IndexTuple) -> IndexTuple:
    return tuple(
        None if index is None else index.clip(0, size - 1) for index, size in zip(indices, x.shape, strict=False)
    )


def mark_out_of_range(x: Array, indices: IndexTuple) -> Array:
    """Write the fill value at the valid index nearest to each index that is out of range."""

    def write_fill_values(x: Array, indices: IndexTuple) -> Array:
        nearest_indices = jax.tree.map(
            lambda index: jnp.where(_is_out_of_range(x, indices), index, -1), _clamp_indices(x, indices)
        )
        return _scatter_with_opmath(x, nearest_indices, get_fill_value(resolve_dtype(x.dtype)), "set")

    indices = _normalize_indices(indices)
    outside = _is_out_of_range(x, indices)
    if outside.size <= _MAX_UNCONDITIONAL_MARKS:
        return write_fill_values(x, indices)
    return lax.cond(outside.any(), write_fill_values, lambda x, _: x, x, indices)


def scatter_into(x: Array, indices: IndexTuple, new: ArrayLike, how: str, marks: bool = True) -> Array:
    """`x.at[indices].<how>(new)`. Indices are non-negative. One out of range is marked if `marks`, and else dropped."""
    indices = _normalize_indices(indices)
    marks &= not is_numpy_trace()  # There the check on the indices has already raised.
    if not x.size:
        return x
    is_single_write = how == "set" and all(index is None or index.size == 1 for index in indices)
    if (
        marks and (how != "set" or is_single_write) and is_inexact(x)
    ):  # Nothing overwrites NaN, so one scatter does both.
        dims = [dim for dim, index in enumerate(indices) if index is not None]
        # NumPy's rule for the position of the indexed dimensions.
        later = x.ndim - len(dims) - (dims[0] if dims[-1] - dims[0] < len(dims) else 0)
        outside = _is_out_of_range(x, indices)[(..., *[None] * later)]
        indices, new = _clamp_indices(x, indices), jnp.where(outside, np.nan, new)
        if is_single_write:  # If XLA repeated the write in each consumer, it would copy a loop's cache for that.
            written = _make_indexer(x, indices).set(new.astype(x.dtype), mode="clip", wrap_negative_indices=False)
            return apply_fusion_barrier(written)
        return _scatter_with_opmath(x, indices, new, how)
    written = _scatter_with_opmath(x, indices, new, how)
    return mark_out_of_range(written, indices) if marks else written
