"""NumPy rules for products, convolutions, Fourier transforms and factorizations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from jax import lax

from jaxstride._numpy.reductions import build_window_view
from jaxstride._numpy.registry import ROW_COST, Aval, Values, is_half, register_rule, require_support
from jaxstride._typing import Function
from jaxstride.layout.core import Shape, invert_permutation

type _DotAxes = tuple[tuple[Shape, Shape], tuple[Shape, Shape]]  # Each operand's summed axes, then its batch axes.

_MAX_SERIAL_TERMS = 2**12  # BLAS adds in a few serial lanes, so a longer product is made in double precision.


def _build_matmul(out: Aval, term_count: int) -> Function:
    dtype = out.dtype
    accumulator = np.dtype(np.float32) if is_half(dtype) else dtype
    if term_count > _MAX_SERIAL_TERMS and accumulator.kind in "fc":
        accumulator = np.promote_types(accumulator, np.float64)
    return lambda x, y: np.matmul(x, y, dtype=accumulator).astype(dtype, copy=False)


def _estimate_dot_cost(out: Aval, x: Aval, y: Aval, dimension_numbers: _DotAxes, **_: object) -> float:
    term_count, batch_size = (math.prod(x.shape[axis] for axis in axes) for axes, _ in dimension_numbers)
    multiply_cost = 4 if out.dtype.kind in "biu" else 1 / 16  # Only BLAS vectorizes.
    return out.size * term_count * multiply_cost + x.size + y.size + 8 * ROW_COST * batch_size


@register_rule("dot_general", _estimate_dot_cost)
def _build_dot_general(out: Aval, x: Aval, y: Aval, dimension_numbers: _DotAxes, **_: object) -> Function:
    def build_arrangement(x: Aval, batch: Shape, summed: Shape, is_left: bool) -> tuple[Shape, Shape]:
        free = [axis for axis in range(x.ndim) if axis not in (*batch, *summed)]
        groups = (batch, free, summed) if is_left else (batch, summed, free)
        sizes = tuple(math.prod(x.shape[axis] for axis in group) for group in groups)
        return tuple(axis for group in groups for axis in group), sizes if batch else sizes[1:]

    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_order, x_shape = build_arrangement(x, x_batch, x_summed, True)
    y_order, y_shape = build_arrangement(y, y_batch, y_summed, False)
    multiply, shape = _build_matmul(out, x_shape[-1]), out.shape
    return lambda x, y: multiply(x.transpose(x_order).reshape(x_shape), y.transpose(y_order).reshape(y_shape)).reshape(
        shape
    )


def _estimate_convolution_cost(
    out: Aval, x: Aval, kernel: Aval, dimension_numbers: lax.ConvDimensionNumbers, **params: Any
) -> float:
    feature_count = max(kernel.shape[dimension_numbers.rhs_spec[0]], 1)
    patch_size = out.size * kernel.size / feature_count**2 * params["feature_group_count"]
    return patch_size * (4 + feature_count / 16) + 2 * x.size


@register_rule("conv_general_dilated", _estimate_convolution_cost)
def _build_convolution(
    out: Aval, x: Aval, kernel: Aval, dimension_numbers: lax.ConvDimensionNumbers, **params: Any
) -> Function:
    """A product of the kernel with the patches of each image and group."""
    require_support(params["batch_group_count"] == 1 and out.size and kernel.size)
    x_order, kernel_order, out_order = dimension_numbers
    x, window = x.update(shape=tuple(x.shape[axis] for axis in x_order)), [kernel.shape[i] for i in kernel_order[2:]]
    make_windows = build_window_view(
        x,
        (1, 1, *window),
        (1, 1, *params["window_strides"]),
        ((0, 0), (0, 0), *params["padding"]),
        (1, 1, *params["lhs_dilation"]),
        (1, 1, *params["rhs_dilation"]),
    )
    groups, term_count = params["feature_group_count"], kernel.size // kernel.shape[kernel_order[0]]
    patch_order, zero = (0, 1, *range(x.ndim, 2 * x.ndim), *range(2, x.ndim)), x.dtype.type(0)
    multiply, shape = _build_matmul(out, term_count), [out.shape[axis] for axis in out_order]

    def convolve_images(x: Values, kernel: Values) -> Values:
        patches = (
            make_windows(x.transpose(x_order), zero).transpose(patch_order).reshape(shape[0], groups, term_count, -1)
        )
        product = multiply(kernel.transpose(kernel_order).reshape(groups, -1, term_count), patches)
        return product.reshape(shape).transpose(invert_permutation(tuple(out_order)))

    return convolve_images


@register_rule("fft", 16)
def _build_fft(out: Aval, x: Aval, fft_type: lax.FftType, fft_lengths: Sequence[int]) -> Function:
    require_support(x.size and out.size)
    transform = getattr(scipy.fft, f"{fft_type.name.lower()}n")
    return lambda x: transform(x, fft_lengths).astype(out.dtype, copy=False)
