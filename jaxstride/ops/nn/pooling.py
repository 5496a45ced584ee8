"""Pooling. The result is channels_last if the input is."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, result_in_format, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import DType, Number
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Function
from jaxstride._xla import barriers, numerics, variants
from jaxstride._xla.kernels import reductions, windowed_reductions, windows
from jaxstride._xla.kernels.windows import WindowAxis
from jaxstride._xla.variants import Formula, Formulation, Target
from jaxstride.layout.core import computable_shape, to_tuple
from jaxstride.layout.formats import contiguous_format
from jaxstride.layout.views import Window
from jaxstride.ops.nn.window_geometry import add_batch_dim, make_window_axes
from jaxstride.ops.views.dtype_views import replace_values

_PADDING_INDEX = np.int32(2**31 - 1)  # The index of a padding element.


def _make_pool_axes(input: Tensor, count: int, kernel: Dims, stride: Dims | None, *settings: Any) -> list[WindowAxis]:
    check_dtype(input.dtype, "if")
    if not add_batch_dim(input, count).shape[1]:
        raise RuntimeError(f"shape {tuple(input.shape)} has no channels. Only a batch may be empty.")
    axes = make_window_axes(input.shape[-count:], kernel, kernel if stride in (None, ()) else stride, *settings)
    if any(2 * axis.padding > axis.kernel for axis in axes):
        raise RuntimeError(f"padding={settings[0]} must be at most half of kernel_size={kernel}.")
    return axes


def _make_windows(x: Array, axes: list[WindowAxis]) -> list[Window]:
    """The windows over the padded input, from the last dimension to the first."""
    numbered = enumerate(axes, x.ndim - len(axes))
    return [Window(i, axis.output_size, axis.kernel, axis.stride, axis.dilation) for i, axis in numbered][::-1]


@Formulation
def _reduce_pool(
    x: Array,
    *,
    axes: list[WindowAxis],
    padding_value: ArrayLike,
    reducer: Formula,
    combine: Formula,
    is_channels_last: bool,
) -> Array:
    x = windows.pad_for_windows(x, axes, padding_value)
    for window in _make_windows(x, axes):
        x = windowed_reductions.reduce_windows(x, reducer, combine, window)
    return x


def _prefers_channels_last(
    target: Target, *_: Array, axes: list[WindowAxis], is_channels_last: bool, **__: object
) -> bool:
    """Inside a program, the adjacent ops of a channels_last tensor have the channels last in memory too."""
    return is_channels_last and not target.is_standalone and windows.can_unroll(axes)


@_reduce_pool.on("cpu", when=_prefers_channels_last)
def _pool_channels_last(
    x: Array, *, axes: list[WindowAxis], padding_value: ArrayLike, combine: Formula, **_: object
) -> Array:
    return windows.reduce_window_slices(partial(functools.reduce, combine), x, axes, padding_value, True)


@_reduce_pool.on("cpu", when=lambda target, x, axes, **_: windows.can_unroll(axes))
def _pool_unrolled(
    x: Array, *, axes: list[WindowAxis], padding_value: ArrayLike, combine: Formula, **_: object
) -> Array:
    return functools.reduce(combine, windows.slice_windows(x, axes, padding_value))


def _is_channels_last(input: Tensor) -> bool:
    return input.suggest_memory_format() is not contiguous_format


def _make_pool_result(
    array: Array, input: Tensor, count: int, dtype: DType | None = None, keeps_format: bool = True
) -> Tensor:
    if not keeps_format or input.ndim == count + 1:
        return result(array, dtype or input.dtype)
    if count == 1:  # PyTorch pools a 2-D image of one row.
        return result_in_format(array[:, :, None], input.unsqueeze(2), dtype).squeeze(2)
    return result_in_format(array, input, dtype)


def _select_first_maximum(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    """Of two (value, index) pairs: the first of the largest, or the last NaN."""
    (x, i), (y, j) = a, b
    keep = jnp.where(y != y, (x != x) & (i > j), (x != x) | (x > y) | ((x == y) & (i < j)))
    return jnp.where(keep, x, y), jnp.where(keep, i, j)


def _make_flat_indices(x: Array, count: int) -> Array:
    plane = x.shape[-count:]
    return jnp.broadcast_to(lax.iota(np.int32, math.prod(plane)).reshape(plane), x.shape)


def _gather_plane(x: Array, index: Array, count: int) -> Array:
    planes, flat = (lax.collapse(array, x.ndim - count) for array in (x, index))
    return numerics.read_with_opmath_gradient(partial(jnp.take_along_axis, axis=-1, mode="clip"), planes, flat).reshape(
        index.shape
    )


def _find_window_maxima(x: Array, axes: list[WindowAxis], lowest: Number) -> tuple[Array, Array]:
    """Each window's maximum, which gets the gradient, and its position in the plane."""
    pair = (
        windows.pad_for_windows(lax.stop_gradient(x), axes, lowest),
        windows.pad_for_windows(_make_flat_indices(x, len(axes)), axes, _PADDING_INDEX),
    )
    for window in _make_windows(x, axes):
        pair = windowed_reductions.merge_windows(pair, lambda a, b, *_: _select_first_maximum(a, b), window)
    return jnp.where(pair[1] == _PADDING_INDEX, lowest, _gather_plane(x, pair[1], len(axes))), pair[1]


@Formulation
def _compute_max_tangent(
    dx: Array, x: Array, *, axes: list[WindowAxis], lowest: Number, is_channels_last: bool
) -> Array:
    index = _find_window_maxima(x, axes, lowest)[1]
    return jnp.where(index == _PADDING_INDEX, 0, _gather_plane(numerics.upcast_to_opmath(dx), index, len(axes))).astype(
        x.dtype
    )


def _select_at_maxima(
    other: Array, padding_value: ArrayLike, x: Array, axes: list[WindowAxis], lowest: Number
) -> Array:
    """For each window, the element of `other` that lies where `x` has its maximum."""
    plane = jnp.ones(x.shape[-len(axes) :], bool)
    window_slices = zip(
        windows.slice_windows(x, axes, lowest),
        windows.slice_windows(other, axes, padding_value),
        windows.slice_windows(plane, axes, False),
        strict=True,
    )
    best, selected, output = next(window_slices)
    for value, candidate, inside in window_slices:
        is_larger = (value > best) | (value != value) | (inside & ~output)
        best = jnp.where(is_larger, value, best)
        selected = jnp.where(is_larger, candidate, selected)
        output = output | inside
    return selected


def _can_gather_tangent(target: Target, dx: Array, x: Array, *, axes: list[WindowAxis], **_: object) -> bool:
    return windows.can_unroll(axes) and variants.is_unsharded(x)


@_compute_max_tangent.on(
    "cpu", when=lambda *args, **kwargs: _can_gather_tangent(*args, **kwargs) and _prefers_channels_last(*args, **kwargs)
)
def _gather_max_tangent_channels_last(
    dx: Array, x: Array, *, axes: list[WindowAxis], lowest: Number, **_: object
) -> Array:
    channel_axis = x.ndim - len(axes) - 1
    axes = [*axes, WindowAxis(x.shape[channel_axis], 1, 1, 0)]
    tangent = _gather_max_tangent(*(jnp.moveaxis(y, channel_axis, -1) for y in (dx, x)), axes=axes, lowest=lowest)
    return jnp.moveaxis(tangent, -1, channel_axis)


@_compute_max_tangent.on("cpu", when=_can_gather_tangent)
def _gather_max_tangent(dx: Array, x: Array, *, axes: list[WindowAxis], lowest: Number, **_: object) -> Array:
    """Its transpose is XLA's fastest scatter, which has one coordinate."""
    index = _select_at_maxima(_make_flat_indices(x, x.ndim), -1, numerics.upcast_to_opmath(x), axes, lowest)
    indexer = numerics.upcast_to_opmath(dx).ravel().at[barriers.apply_fusion_barrier(index).ravel()]
    return indexer.get(mode="fill", fill_value=0, wrap_negative_indices=False).reshape(index.shape).astype(x.dtype)


@_compute_max_tangent.on(None, when=lambda target, dx, x, axes, **_: windows.can_unroll(axes))
def _select_max_tangent(
    dx: Array, x: Array, *, axes: list[WindowAxis], lowest: Number, is_channels_last: bool
) -> Array:
    return _select_at_maxima(numerics.upcast_to_opmath(dx), 0, x, axes, lowest).astype(x.dtype)


def _make_max_pool(count: int) -> Function:
    def run_op(
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        dilation: Dims = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        axes = _make_pool_axes(input, count, kernel_size, stride, padding, dilation, ceil_mode)
        x = values(input)
        lowest = x.dtype.type(-np.inf if input.is_floating_point() else np.iinfo(x.dtype).min)
        keeps_format = count > 1 or return_indices
        pooled = partial(_make_pool_result, input=input, count=count, keeps_format=keeps_format)
        if return_indices:
            maxima, index = _find_window_maxima(x, axes, lowest)
            return pooled(maxima), pooled(index, dtype=dtypes.int64)
        value = partial(
            _reduce_pool,
            axes=axes,
            padding_value=lowest,
            reducer=reductions.largest,
            combine=numerics.maximum,
            is_channels_last=_is_channels_last(input),
        )
        tangent = partial(_compute_max_tangent, axes=axes, lowest=lowest, is_channels_last=_is_channels_last(input))
        return pooled(numerics.differentiated(lambda x: value(x), lambda dx, _, x: tangent(dx, x))(x))

    return op(run_op, name=f"max_pool{count}d", doc=f"The maximum of each {count}-D window.")


def _divide_total(total: Array, divisor: ArrayLike) -> Array:
    if jnp.issubdtype(total.dtype, jnp.integer):
        return lax.div(*jnp.broadcast_arrays(total, jnp.asarray(divisor, total.dtype)))
    return numerics.divide(total, divisor)


def _make_avg_pool(count: int) -> Callable[..., Tensor]:
    def run_op(
        input: Tensor,
        kernel_size: Dims,
        stride: Dims | None = None,
        padding: Dims = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        axes = _make_pool_axes(input, count, kernel_size, stride, padding, 1, ceil_mode)
        if divisor_override == 0:
            raise RuntimeError("divisor_override must not be 0. Pass None for the window's size.")
        x, sizes = wide(input), []
        for axis in axes:
            margin = axis.padding * count_include_pad
            starts = lax.iota(np.int32, axis.output_size) * np.int32(axis.stride) - axis.padding
            sizes.append(jnp.minimum(starts + axis.kernel, axis.size + margin) - jnp.maximum(starts, -margin))
        divisor = divisor_override or math.prod(jnp.ix_(*sizes))
        total = _reduce_pool(
            x, axes=axes, padding_value=0, reducer=jnp.sum, combine=jnp.add, is_channels_last=_is_channels_last(input)
        )
        return _make_pool_result(_divide_total(total, divisor), input, count, keeps_format=count < 3)

    return op(run_op, name=f"avg_pool{count}d", doc=f"The average of each {count}-D window.")


def _compute_bins(
    input: Tensor, count: int, output_size: Any, size_error: type[Exception] = RuntimeError
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each spatial dimension, where each bin starts and ends."""
    check_dtype(input.dtype, "f")
    if count > 1 and isinstance(output_size, tuple):
        check_ndim(input, len(output_size) + 1, error=ValueError)
    if count == 1:
        check_ndim(input, 2, 3, error=size_error)
    sizes = add_batch_dim(input, count).shape[2:]
    output_sizes = to_tuple(output_size) * (count if isinstance(output_size, int) else 1)
    if len(output_sizes) != count or any(size is not None and size < 0 for size in output_sizes):
        raise size_error(f"output_size={output_size} must have {count} sizes, none of them negative.")
    if 0 in sizes:
        raise RuntimeError(f"cannot pool the empty spatial shape {tuple(sizes)}. Only the batch may be empty.")
    counts = computable_shape(n if m is None else m for n, m in zip(sizes, output_sizes, strict=True))
    computable_shape((*input.shape[:-count], *counts))
    steps = [(np.arange(m), n, max(m, 1)) for n, m in zip(sizes, counts, strict=True)]
    return [(i * n // m, -(-(i + 1) * n // m)) for i, n, m in steps]


def _gather_bins(x: Array, axis: int, starts: np.ndarray, ends: np.ndarray, padding_value: ArrayLike) -> Array:
    """Split `axis` into (bin, element), and pad the shorter bins."""
    width = int((ends - starts).max(initial=1))
    if len(starts) * width == x.shape[axis]:
        return x.reshape(*x.shape[:axis], len(starts), width, *x.shape[axis + 1 :])
    positions = starts[:, None] + np.arange(width)
    inside = np.expand_dims(positions < ends[:, None], tuple(range(2, x.ndim - axis + 1)))
    return jnp.where(inside, jnp.take(x, positions, axis, mode="clip"), padding_value)


def _reduce_bins(
    x: Array, bins: list[tuple[np.ndarray, np.ndarray]], reducer: Formula, padding_value: ArrayLike
) -> Array:
    for axis, (starts, ends) in enumerate(bins, x.ndim - len(bins)):
        if 0 < len(starts) <= 8 and x.shape[axis] % len(starts):  # A few slices are faster than a gather.
            parts = (lax.slice_in_dim(x, start, end, axis=axis) for start, end in zip(starts, ends, strict=True))
            x = jnp.stack([reducer(part, axis) for part in parts], axis)
        else:
            x = reducer(_gather_bins(x, axis, starts, ends, padding_value), axis + 1)
    return x


def _make_adaptive_avg_pool(count: int) -> Callable[..., Tensor]:
    def run_op(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
        x, bins = wide(input), _compute_bins(input, count, output_size, ValueError)
        is_global = all(len(starts) == 1 for starts, _ in bins)
        x = x.sum(tuple(range(-count, 0)), keepdims=True) if is_global else _reduce_bins(x, bins, jnp.sum, 0)
        sizes = np.ix_(*(ends - starts for starts, ends in bins))
        means = numerics.divide(x, math.prod(map(jnp.asarray, sizes)))
        return _make_pool_result(means, input, count, keeps_format=count < 3 or is_global)

    return op(run_op, name=f"adaptive_avg_pool{count}d", doc="Averages over a grid of `output_size` bins.")


def _make_adaptive_max_pool(count: int) -> Function:
    def run_op(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
        x, bins = values(input), _compute_bins(input, count, output_size)
        pair, initial = ((lax.stop_gradient(x), _make_flat_indices(x, count)), (x.dtype.type(-np.inf), _PADDING_INDEX))
        for axis, bounds in enumerate(bins, x.ndim - count):
            binned = tuple(_gather_bins(a, axis, *bounds, fill) for a, fill in zip(pair, initial, strict=True))
            pair = lax.reduce(binned, initial, _select_first_maximum, [axis + 1])
        pooled = partial(_make_pool_result, input=input, count=count, keeps_format=count < 3)
        selected = _gather_plane(x, pair[1], count)
        if return_indices:
            return pooled(selected), pooled(pair[1], dtype=dtypes.int64)
        # The positions are then computed only for a gradient.
        return pooled(
            numerics.attach_gradient(
                _reduce_bins(numerics.upcast_to_opmath(lax.stop_gradient(x)), bins, reductions.largest, -np.inf).astype(
                    x.dtype
                ),
                selected,
            )
        )

    return op(run_op, name=f"adaptive_max_pool{count}d", doc="Maxima over a grid of `output_size` bins.")


def max_unpool(
    self: Tensor, indices: Tensor, output_size: Sequence[int], stride: Dims = (), padding: Dims = ()
) -> Tensor:
    """`output_size` already accounts for `stride` and `padding`. Each of two equal indices gets a gradient."""
    first = -len(output_size)
    zeros = self.new_zeros(*self.shape[:first], math.prod(output_size))
    arguments = -1, indices.flatten(first), self.flatten(first)
    planes = replace_values(zeros.scatter_add(*arguments), zeros.scatter(*arguments)).unflatten(-1, output_size)
    return planes.contiguous(self.suggest_memory_format() if first == -2 else contiguous_format)


max_pool1d, max_pool2d, max_pool3d = map(_make_max_pool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_make_avg_pool, (1, 2, 3))
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = map(_make_adaptive_avg_pool, (1, 2, 3))
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_make_adaptive_max_pool, (1, 2, 3))
