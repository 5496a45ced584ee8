"""Reducers: over an array's axes, or over the windows of a view with internal overlap."""

from __future__ import annotations

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._kernel.arrays import result
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._xla import barriers, numerics
from jaxstride._xla.kernels import moments, reductions, sorting, windowed_reductions
from jaxstride._xla.variants import Formula, Formulation
from jaxstride.layout import views
from jaxstride.layout.core import MAX_ELEMENTS, Layout, Shape, wrap_dims
from jaxstride.layout.views import Window


def get_reduction_axes(input: Tensor, dim: Dims | None) -> Shape:
    """The axes to reduce. None and () both mean all."""
    axes = wrap_dims(() if dim is None else dim, input.ndim)
    return axes if axes and input.ndim else tuple(range(input.ndim))


def compute_root(x: Array, degree: float = 2) -> Array:
    """A root whose gradient at 0 is 0, not infinite."""
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, lax.sqrt(safe) if degree == 2 else safe ** (1 / degree))


def square_magnitude(x: Array) -> Array:
    return x.real**2 + x.imag**2 if jnp.iscomplexobj(x) else x * x


def compute_scale(x: Array, axes: Shape) -> Array:
    """A power of two near the largest magnitude. After division by it, no square overflows or underflows."""
    max_value = reductions.reduce_max(jnp.abs(lax.stop_gradient(x)), axes)
    # A tiny scale would flush gradients.
    return numerics.round_down_to_power_of_two(jnp.where(max_value > 0, max_value, 1))


@Formulation
def _compute_deviations(x: Array, *, axes: Shape) -> tuple[Array, Array, Array]:
    """The deviations from the mean in units of a scale, the sum of their squares, and that scale."""
    if not x.size:
        return x, x.real.sum(axes, keepdims=True), compute_scale(x, axes)
    origin, radius = moments.compute_origin_and_radius(x, axes)
    scale = numerics.round_down_to_power_of_two(jnp.where(radius == 0, 1, radius))  # XLA may scale a constant first.
    shifted = (barriers.prevent_fma_contraction(x, origin) - origin) * (1 / scale)
    count = float(math.prod(x.shape[axis] for axis in axes))
    deviations = shifted - numerics.divide(reductions.reduce_sum(shifted, axes), count)
    return deviations, reductions.reduce_sum(square_magnitude(deviations), axes), scale


@_compute_deviations.on("cuda", when=lambda target, x, axes: moments.is_narrow_float(x))
def _deviations_from_moments(x: Array, *, axes: Shape) -> tuple[Array, Array, Array]:
    statistics = moments.compute_moments(x, axes, min_scale=2.0**-100)
    count = float(math.prod(x.shape[axis] for axis in axes))
    centred = (x - reductions.reduce_sum(x, axes) / count) * statistics.unit  # Only for second derivatives.
    deviations = numerics.attach_gradient(statistics.center(x), centred)
    return deviations, statistics.variance * count, 1 / statistics.unit


@_compute_deviations.on("numpy", when=lambda target, x, axes: moments.is_narrow_float(x))
def _deviations_in_float64(x: Array, *, axes: Shape) -> tuple[Array, Array, Array]:
    deviations = moments.compute_float64_deviations(x, axes)
    return deviations, reductions.reduce_sum(deviations * deviations, axes), jnp.ones((), np.float64)


class AxisReducer:
    """Reduces arrays over some axes, and keeps those with size 1."""

    def __init__(self, axes: Shape) -> None:
        self.axes = axes

    def make_result(self, array: Array, keepdim: bool, dtype: DType | None = None) -> Tensor:
        return result(array if keepdim else array.squeeze(self.axes), dtype)

    def _reduce_axes(self, x: Array, reducer: Formula, combine: Formula) -> Array:
        kernel = {jnp.sum: reductions.reduce_sum, jnp.any: reductions.reduce_max, jnp.all: reductions.reduce_min}.get(
            reducer
        )
        return kernel(x, self.axes) if kernel and x.size else reducer(x, self.axes, keepdims=True)

    def sum(self, x: Array) -> Array:
        return self._reduce_axes(x, jnp.sum, jnp.add).astype(x.dtype)

    def prod(self, x: Array) -> Array:
        return self._reduce_axes(x, jnp.prod, jnp.multiply).astype(x.dtype)

    def any(self, x: Array) -> Array:
        return self._reduce_axes(x, jnp.any, jnp.logical_or)

    def all(self, x: Array) -> Array:
        return self._reduce_axes(x, jnp.all, jnp.logical_and)

    def reduce_extremum(self, x: Array, is_max: bool) -> Array:
        """The maximum or minimum. NaN propagates, and ties share the gradient."""
        return (reductions.largest if is_max else reductions.smallest)(x, self.axes, True)

    def find_first_extremum(self, x: Array, is_max: bool) -> tuple[Array, Array]:
        """The first extremum or NaN, which gets the gradient, and its index.

        With several axes, they must be all axes.
        """
        if len(self.axes) == 1:
            return self.select_elements(
                x, lambda row, axis: reductions.find_extremum_index(row, axis=axis, is_max=is_max)
            )
        index = reductions.find_extremum_index(x.ravel(), axis=0, is_max=is_max).reshape((1,) * x.ndim)
        return x.ravel()[index], index

    def select_elements(self, x: Array, find: Callable[[Array, int], Array]) -> tuple[Array, Array]:
        """The elements at the indices that `find(x, axis)` gives along the only axis, and those indices."""
        index = find(x, self.axes[0])
        return sorting.gather_along_axis(x, index, self.axes[0]), index

    def logsumexp(self, x: Array) -> Array:
        max_value = reductions.reduce_max(lax.stop_gradient(x.real), self.axes)
        max_value = jnp.nan_to_num(max_value, neginf=0)
        return jnp.log(self.sum(jnp.exp(barriers.prevent_fma_contraction(x, max_value) - max_value))) + max_value

    def compute_variance(self, x: Array, degrees_of_freedom: float, returns_std: bool) -> tuple[Array, Array]:
        """The variance or its root, with this many degrees of freedom, and the mean."""

        def compute_value(x: Array) -> Array:
            _, total, scale = _compute_deviations(x, axes=self.axes)
            unscaled = numerics.divide(total, degrees_of_freedom)
            return (compute_root(unscaled) if returns_std else jnp.where(unscaled == 0, 0, unscaled * scale)) * scale

        def compute_tangent(dx: Array, variance: Array, x: Array) -> Array:
            deviations, _, factor = _compute_deviations(x, axes=self.axes)
            if returns_std:
                factor = jnp.where(variance == 0, 0, numerics.divide(factor, jnp.where(variance == 0, 1, variance)))
            factor = numerics.divide(factor, degrees_of_freedom if returns_std else degrees_of_freedom / 2)
            return self.sum((dx * (deviations.conj() * factor)).real)

        count = float(math.prod(x.shape[axis] for axis in self.axes))
        return numerics.differentiated(compute_value, compute_tangent)(x), numerics.divide(self.sum(x), count)


class WindowReducer(AxisReducer):
    """A reducer for overlapping windows, over an array that holds each storage element once."""

    def __init__(self, axes: Shape, shape: Shape, output: dict[int, Window]) -> None:
        super().__init__(axes)
        # From the last axis back, so that runs of elements merge in row-major order.
        self._windows = [output.get(axis) or Window(axis, 1, shape[axis], 1, 1) for axis in sorted(axes, reverse=True)]

    def _reduce_axes(self, x: Array, reducer: Formula, combine: Formula) -> Array:
        for window in self._windows:
            x = windowed_reductions.reduce_windows(x, reducer, combine, window)
        return x

    def _merge_windows(
        self, state: windowed_reductions.State, merge: windowed_reductions.Merge
    ) -> windowed_reductions.State:
        unit = 1
        for window in self._windows:
            state, unit = windowed_reductions.merge_windows(state, merge, window, unit), unit * window.size
        return state

    def reduce_extremum(self, x: Array, is_max: bool) -> Array:
        reducer, combine = (reductions.largest, numerics.maximum) if is_max else (reductions.smallest, numerics.minimum)

        def merge_ties(a: tuple[Array, ...], b: tuple[Array, ...], *counts: int) -> tuple[Array, ...]:
            best = combine(a[0], b[0])
            kept = [(run[0] == best) | (run[0] != run[0]) for run in (a, b)]
            return best, *(jnp.where(kept[0], a[i], 0) + jnp.where(kept[1], b[i], 0) for i in (1, 2))

        def compute_tangent(dx: Array, _: Array, x: Array) -> Array:
            _, total, ties = self._merge_windows(
                (x, numerics.upcast_to_opmath(dx), jnp.ones(x.shape, np.float32)), merge_ties
            )
            return (total / ties).astype(x.dtype)

        return numerics.differentiated(lambda x: self._reduce_axes(x, reducer, combine), compute_tangent)(x)

    def find_first_extremum(self, x: Array, is_max: bool) -> tuple[Array, Array]:
        def merge_runs(a: tuple[Array, ...], b: tuple[Array, ...], before: int, _: int) -> tuple[Array, ...]:
            later = (b[0] > a[0] if is_max else b[0] < a[0]) | ((b[0] != b[0]) & (a[0] == a[0]))
            return jnp.where(later, b[0], a[0]), jnp.where(later, b[1] + before, a[1])

        count = math.prod(window.size for window in self._windows)
        index = jnp.zeros(x.shape, np.int32 if count <= MAX_ELEMENTS else np.int64)
        value, index = self._merge_windows((numerics.upcast_to_opmath(x), index), merge_runs)
        return value.astype(x.dtype), index

    def select_elements(self, x: Array, find: Callable[[Array, int], Array]) -> tuple[Array, Array]:
        return windowed_reductions.search_windows(x, find, self._windows[0], self.axes[0])

    def logsumexp(self, x: Array) -> Array:
        return self._merge_windows(x, lambda a, b, *_: numerics.logaddexp(a, b))

    def compute_variance(self, x: Array, degrees_of_freedom: float, returns_std: bool) -> tuple[Array, Array]:
        def merge_runs(a: tuple[Array, ...], b: tuple[Array, ...], m: int, n: int) -> tuple[Array, ...]:
            """Merge two (mean, sum of squared deviations) pairs (Chan, Golub and LeVeque, 1979)."""
            gap = b[0] - a[0]
            return a[0] + gap * (n / (m + n)), a[1] + b[1] + square_magnitude(gap) * (m * n / (m + n))

        exact = x.astype(np.promote_types(x.dtype, np.float64))  # No square of a float32 overflows there.
        mean, squares = self._merge_windows((exact, jnp.zeros_like(exact.real)), merge_runs)
        return compute_root(squares / degrees_of_freedom) if returns_std else squares / degrees_of_freedom, mean


def _extend_to_tails(layout: Layout, output: dict[int, Window], storage: Storage) -> Layout:
    """Include trailing elements that fill no window, because slicing them off would copy the rest."""
    dims, whole = layout.dims, {stride: size for size, stride in storage.array_layout.dims}
    for window in output.values():
        size, stride = dims[window.axis]
        dims[window.axis] = whole[stride] if 0 < whole.get(stride, 0) - size < window.step else size, stride
    extended = layout.with_dims(dims)
    return extended if extended.offset + extended.storage_length <= storage.size else layout


def prepare_reduction(input: Tensor, axes: Shape, is_sum: bool = False) -> tuple[Tensor, AxisReducer]:
    """The tensor to read, and the reducer for its values or for any pointwise function of them."""
    inverted = views.invert_unfold(input._layout, axes)
    if inverted is None:
        return input, AxisReducer(axes)
    layout, output = inverted
    layout = _extend_to_tails(layout, output, input._storage) if is_sum else layout
    return make_tensor(input._storage, layout), WindowReducer(axes, input._layout.shape, output)


def count_reduced_elements(input: Tensor, axes: Shape) -> int:
    return math.prod(input.shape[axis] for axis in axes)


def check_not_empty(input: Tensor, dim: Dims | None, error: type[Exception] = RuntimeError) -> None:
    """Raise if a reduced dimension is empty. `error` is the exception type for a reduction over all dimensions."""
    if not count_reduced_elements(input, get_reduction_axes(input, dim)):
        raise (error if dim in (None, ()) else IndexError)(
            f"shape {tuple(input.shape)} has no elements along dim={dim}. Reduce over dimensions that are not empty."
        )


def compute_p_norm(x: Array, p: float, over: AxisReducer) -> Array:
    if p == 2:
        return compute_root(over.sum(square_magnitude(x)))
    size = numerics.magnitude(x)
    if math.isinf(p):
        return over.reduce_extremum(size, p > 0)
    if p in (0, 1):
        return over.sum(size if p else (size != 0).astype(size.dtype))
    if p < 0:
        powers = jnp.where(size == 0, 1, size) ** p  # A zero makes the norm 0, with no gradient.
        norms = over.sum(powers) ** (1 / p)
        return jnp.where(over.any(size == 0) & (norms == norms), 0, norms)
    return compute_root(over.sum(compute_root(size, 1 / p)), p)
