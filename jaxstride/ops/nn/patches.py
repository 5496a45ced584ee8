"""Moving an image's elements between its channels and its positions."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, result_in_format, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim, check_shape
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import to_inexact
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import windows
from jaxstride._xla.kernels.windows import WindowAxis
from jaxstride.layout.core import computable_shape
from jaxstride.ops.nn.window_geometry import add_batch_dim, expand_per_axis, make_window_axes


def _extract_patches(images: Array, axes: list[WindowAxis]) -> Array:
    """(N, C, H, W) -> (N, C * kernel elements, windows)."""
    count, kernel = math.prod(a.output_size for a in axes), math.prod(a.kernel for a in axes)
    shape = computable_shape((len(images), images.shape[1] * kernel, count))
    # One axis at a time, so that the number of slices is the kernel's sum and not its product.
    rows = jnp.stack(list(windows.slice_windows(images, [axes[0], WindowAxis(images.shape[3], 1, 1, 0)], 0)), 2)
    return jnp.stack(list(windows.slice_windows(rows, axes[1:], 0)), 3).reshape(shape)


@op
def unfold(input: Tensor, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1) -> Tensor:
    """Each sliding patch of (N, C, H, W) as a column of (N, C * patch size, patches)."""
    images = add_batch_dim(input, 2)
    axes = make_window_axes(images.shape[2:], kernel_size, stride, padding, dilation)
    columns = numerics.read_with_opmath_gradient(lambda x: _extract_patches(x, axes), values(images))
    return result(columns if input.ndim == 4 else columns[0])


@op
def fold(
    input: Tensor, output_size: Dims, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1
) -> Tensor:
    """The transpose of `unfold`: put each column back, and add where patches overlap."""
    check_dtype(input.dtype, "bfc")
    columns, size = add_batch_dim(input, 1), expand_per_axis("output_size", output_size, 2, 1)
    axes = make_window_axes(size, kernel_size, stride, padding, dilation)
    kernel, x = math.prod(axis.kernel for axis in axes), wide(columns, to_inexact(input.dtype))
    shape = computable_shape((len(x), x.shape[1] // kernel, *size))
    check_shape(columns, (len(x), shape[1] * kernel, math.prod(a.output_size for a in axes)), "input")
    scale = jax.linear_transpose(lambda y: _extract_patches(y, axes), jax.ShapeDtypeStruct(shape, x.dtype))
    (images,) = scale(x)
    return result(images if input.ndim == 3 else images[0], input.dtype)


def _divide_exactly(size: int, divisor: int, name: str) -> int:
    if divisor < 1 or size % divisor:
        raise RuntimeError(f"the {name} is {size}. It must be a multiple of a positive factor, got {divisor}.")
    return size // divisor


def _shuffle_pixels(input: Tensor, parts: tuple[int, ...], order: tuple[int, ...], merged: tuple[int, ...]) -> Tensor:
    leading_count = input.shape[:-3]
    x = values(input).reshape(math.prod(leading_count), *parts)
    return result_in_format(x.transpose(0, *order).reshape(*leading_count, *merged), input)


@op
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """(..., C * r * r, H, W) -> (..., C, H * r, W * r)."""
    check_ndim(input, 3)
    (c, h, w), r = input.shape[-3:], upscale_factor
    c = _divide_exactly(c, r * abs(r), "number of channels")
    return _shuffle_pixels(input, (c, r, r, h, w), (1, 4, 2, 5, 3), (c, h * r, w * r))


@op
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """(..., C, H * r, W * r) -> (..., C * r * r, H, W)."""
    check_ndim(input, 3)
    (c, h, w), r = input.shape[-3:], downscale_factor
    h, w = _divide_exactly(h, r, "height"), _divide_exactly(w, r, "width")
    if r == 1 and not input.numel():
        return input.clone()
    return _shuffle_pixels(input, (c, h, r, w, r), (1, 3, 5, 2, 4), (c * r * r, h, w))


@op
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the channels of `groups` groups."""
    check_ndim(input, 3)
    n, c, *rest = input.shape
    x = values(input).reshape(n, groups, _divide_exactly(c, groups, "number of channels"), *rest)
    return result_in_format(x.swapaxes(1, 2).reshape(input.shape), input)
