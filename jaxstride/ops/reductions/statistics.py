"""Variances, medians and quantiles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS, ROW_MAJOR
from jaxstride._kernel.arrays import is_number, layout_of, result, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_range, check_same_dtype
from jaxstride._kernel.effects import warn
from jaxstride._kernel.reductions import check_not_empty, count_reduced_elements, get_reduction_axes, prepare_reduction
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims, Operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Function
from jaxstride._xla.kernels import reductions, sorting
from jaxstride.layout.core import wrap_dim
from jaxstride.ops.reductions.min_max import make_values_and_indices
from jaxstride.return_types import ValuesAndIndices


def _make_variance_op(name: str, doc: str, rooted: bool, with_mean: bool) -> Function:
    def run_op(
        input: Tensor,
        dim: Dims | None = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        check_dtype(input.dtype, "fc")
        if isinstance(dim, bool):  # The overload (input, unbiased).
            if unbiased is not None:
                raise TypeError(f"dim must be an int, got {dim}.")
            dim, unbiased = None, dim
        if unbiased is not None and correction is not None:
            raise TypeError("got both unbiased= and correction=. Pass one of them.")
        correction = int(unbiased is not False) if correction is None else correction
        axes = get_reduction_axes(input, dim)
        if count_reduced_elements(input, axes) <= correction:
            warn(f"{count_reduced_elements(input, axes)} elements leave no degrees of freedom. Lower correction=.")
        source, over = prepare_reduction(input, axes)
        scale, mean = over.compute_variance(
            wide(source), float(max(count_reduced_elements(input, axes) - correction, 0)), rooted
        )
        output = over.make_result(scale, keepdim, dtypes.to_real(input.dtype))
        return (output, over.make_result(mean, keepdim, input.dtype)) if with_mean else output

    run_op.__annotations__["return"] = "tuple[Tensor, Tensor]" if with_mean else "Tensor"
    return op(run_op, name=name, doc=doc, method=not with_mean, out=CASTS)


var = _make_variance_op("var", "The variance, by default over n - 1.", False, False)
std = _make_variance_op("std", "The standard deviation, by default over n - 1.", True, False)
var_mean = _make_variance_op("var_mean", "`var` and `mean`.", False, True)
std_mean = _make_variance_op("std_mean", "`std` and `mean`.", True, True)


def _select_along_dim(input: Tensor, dim: int, keepdim: bool, find: Callable[[Array, int], Array]) -> ValuesAndIndices:
    check_not_empty(input, dim)
    source, over = prepare_reduction(input, get_reduction_axes(input, wrap_dim(dim, input.ndim)))
    x = values(source)
    return make_values_and_indices(over, over.select_elements(x, find) if x.ndim else (x, jnp.int32(0)), keepdim)


def _find_median_index(x: Array, axis: int) -> Array:
    """The index of the median, or of the first NaN."""
    index, unknown = sorting.find_kth_index(x, (x.shape[axis] - 1) // 2, axis), x != x
    return jnp.where(unknown.any(axis, keepdims=True), unknown.argmax(axis, keepdims=True), index)


def _find_nanmedian_index(x: Array, axis: int) -> Array:
    return sorting.find_kth_index(x, jnp.maximum((x == x).sum(axis, keepdims=True, dtype=np.int32) - 1, 0) // 2, axis)


def _make_median_op(name: str, find: Callable[[Array, int], Array], doc: str) -> Function:
    def run_op(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | ValuesAndIndices:
        check_dtype(input.dtype, "if")
        if dim is not None:
            return _select_along_dim(input, dim, keepdim, find)
        if keepdim:
            raise TypeError("keepdim=True needs a dim. Pass one, or reshape the result.")
        x = values(input).ravel()
        if not x.size:
            return result(jnp.asarray(jnp.nan), input.dtype)
        return result(reductions.with_chooser_jvp(lambda x: x[find(x, 0)], 0)(x)[0])

    return op(run_op, name=name, doc=doc, method=True)


median = _make_median_op(
    "median", _find_median_index, "The lower of the middle values, with its indices if `dim` is given. NaN propagates."
)
nanmedian = _make_median_op("nanmedian", _find_nanmedian_index, "`median` that leaves out NaN.")


@op(method=True)
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The `k`-th smallest value along `dim`, counting from 1, and its index."""
    check_dtype(input.dtype, "if")
    check_not_empty(input, dim)
    size = count_reduced_elements(input, get_reduction_axes(input, dim))
    if not 1 <= k <= size:
        raise RuntimeError(f"k={k} is out of range. Use one from 1 to {size}.")
    return _select_along_dim(input, dim, keepdim, lambda x, axis: sorting.find_kth_index(x, k - 1, axis))


def _find_mode_index(x: Array, axis: int) -> Array:
    """The last index of the smallest among the values that occur most often."""
    x = lax.stop_gradient(x)
    order = sorting.stable_argsort(sorting.to_sort_key(x), axis=axis)
    ordered, positions = sorting.gather_along_axis(x, order, axis), lax.broadcasted_iota(np.int32, x.shape, axis)
    starts = reductions.cumulative_reduce(
        jnp.where(ordered != jnp.roll(ordered, 1, axis), positions, 0), axis=axis, combine=lax.max
    )
    return sorting.gather_along_axis(order, (positions - starts).argmax(axis, keepdims=True), axis).astype(np.int32)


@op(method=True)
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    """The smallest of the most frequent values along `dim`, and the index of its last occurrence."""
    check_dtype(input.dtype, "bif")
    return _select_along_dim(input, dim, keepdim, _find_mode_index)


_ROUNDINGS = {"linear": jnp.floor, "midpoint": jnp.floor, "lower": jnp.floor, "higher": jnp.ceil, "nearest": jnp.round}


def _make_quantile_op(name: str, skips_nan: bool, doc: str) -> Callable[..., Tensor]:
    def run_op(
        input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
    ) -> Tensor:
        check_choice("interpolation", interpolation, _ROUNDINGS, RuntimeError)
        if not input.numel() or input.dtype not in (dtypes.float32, dtypes.float64) or layout_of(q).ndim > 1:
            raise RuntimeError(
                f"got {input.dtype.name} of shape {tuple(input.shape)}, and q of shape {layout_of(q).shape}. "
                "Pass float32 or float64 elements, and one q or a vector."
            )
        check_same_dtype(input, q if isinstance(q, Tensor) and not is_number(q) else None)
        quantiles, axes = values(q, input.dtype).reshape(-1), get_reduction_axes(input, dim)
        check_range(quantiles, 0, 1, RuntimeError, "q must lie in [0, 1], got {}.")
        x = jnp.moveaxis(values(input), axes, range(-len(axes), 0)).reshape(-1, count_reduced_elements(input, axes))
        known, last = (x == x).sum(1, keepdims=True, dtype=np.int32), x.shape[1] - 1
        # Past 2**24 elements, float32 would not tell their positions apart.
        quantiles = jnp.where((quantiles >= 0) & (quantiles <= 1), quantiles, np.nan).astype(
            x.dtype if last < 2**24 else float
        )
        fractional_index = (
            quantiles * jnp.maximum(known - 1, 0) if skips_nan else jnp.where(known > last, quantiles * last, last)
        )
        low = _ROUNDINGS[interpolation](lax.stop_gradient(fractional_index))
        order = sorting.stable_argsort(sorting.to_sort_key(x), axis=1)

        def gather_sorted(position: Array) -> Tensor:
            output = sorting.gather_along_axis(
                x, sorting.gather_along_axis(order, jnp.nan_to_num(position).astype(np.int32), 1), 1
            )
            return result(jnp.where(position == position, output, np.nan))

        output = gather_sorted(low)
        if interpolation in ("linear", "midpoint"):
            weight = result(fractional_index - low, input.dtype) if interpolation == "linear" else 0.5
            output = output.lerp(gather_sorted(jnp.ceil(lax.stop_gradient(fractional_index))), weight)
        shape = [1 if i in axes else n for i, n in enumerate(input.shape) if keepdim or i not in axes]
        output = result(values(output).reshape(*shape, len(quantiles)))
        return output.movedim(-1, 0) if layout_of(q).ndim else output[..., 0]

    return op(run_op, name=name, doc=doc, method=True, out=ROW_MAJOR)


quantile = _make_quantile_op(
    "quantile", False, "The values below which the fractions `q` of the elements lie. NaN propagates."
)
nanquantile = _make_quantile_op("nanquantile", True, "`quantile` that leaves out NaN.")
