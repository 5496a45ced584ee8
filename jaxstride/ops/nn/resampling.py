"""Image interpolation and grid sampling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, result_in_format, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_same_dtype, check_shape
from jaxstride._kernel.effects import warn
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import stencils
from jaxstride.layout import formats
from jaxstride.layout.core import Shape, computable_shape
from jaxstride.layout.formats import CHANNELS_LAST_OF_RANK
from jaxstride.ops.nn import pooling

# The number of spatial dimensions of each mode that supports only one.
_MODES = {
    "nearest": None, "nearest-exact": None, "area": None,
    "linear": 1, "bilinear": 2, "bicubic": 2, "inter-area": 2, "trilinear": 3,
}  # fmt: skip

Stencil = tuple[np.ndarray, np.ndarray]  # Arrays of shape (output, neighbour): the pixel index and its weight.


def _compute_triangle_weight(distance: Any) -> Any:
    return (1 - distance) * (distance < 1)


def _compute_cubic_weight(distance: Any, a: float = -0.75) -> Any:
    """Keys' kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return near * (distance <= 1) + far * ((distance > 1) & (distance < 2))


def _find_nearest_pixels(size: int, count: int, step: float, exact: bool, rounds_scale: bool) -> np.ndarray:
    outputs = np.arange(count, dtype=np.float32)
    if rounds_scale and not exact and count in (size, 2 * size):
        return np.arange(count) // (count // size)
    return np.minimum(((outputs + 0.5 * exact) * np.float32(step)).astype(int), size - 1)


def _does_torch_round_scale(input: Tensor, counts: Shape) -> bool:
    """Whether PyTorch takes its kernel that rounds a scale such as 1.05 or 2.01 by the sizes."""
    format = CHANNELS_LAST_OF_RANK.get(input.ndim)
    is_packed = format is not None and input.is_contiguous(format) and input.shape[1] > 3
    return is_packed or (input.ndim == 4 and sum(counts) <= 128)


def _compute_point_stencil(size: int, count: int, step: np.floating, cubic: bool, align_corners: bool) -> Stencil:
    outputs = np.arange(count, dtype=step.dtype)
    centres = outputs * step if align_corners else (outputs + 0.5) * step - 0.5
    centres = (outputs if count == size and not cubic else centres)[:, None]
    pixels = np.floor(centres) + (np.arange(-1, 3) if cubic else np.arange(2))
    weights = (_compute_cubic_weight if cubic else _compute_triangle_weight)(np.abs(pixels - centres))
    return pixels.clip(0, size - 1).astype(int), weights


def _compute_antialiased_stencil(size: int, count: int, step: np.floating, cubic: bool) -> Stencil:
    """The kernel widened to the output's pixels, cut off at the edges and normalized."""
    centres, width = (np.arange(count)[:, None] + 0.5) * step, np.maximum(step, 1)
    radius = width * (2 if cubic else 1)
    pixels = np.floor(centres - radius + 0.5) + np.arange(2 * math.ceil(radius) + 1)
    distance = np.abs(pixels + 0.5 - centres) / width
    weights = (
        (_compute_cubic_weight(distance, -0.5) if cubic else _compute_triangle_weight(distance))
        * (pixels >= 0)
        * (pixels < size)
    )
    return pixels.clip(0, size - 1).astype(int), weights / weights.sum(1, keepdims=True)


def _compute_area_stencil(size: int, count: int, step: float, is_shrinking: bool) -> Stencil:
    """Each input pixel is weighted by its overlap with the output pixel.

    If either axis grows, only two pixels are read.
    """
    starts = np.arange(count)[:, None] * step
    pixels = np.floor(starts) + np.arange(math.ceil(step) + 1 if is_shrinking else 2)
    if is_shrinking:
        weights = (np.minimum(np.minimum(starts + step, size), pixels + 1) - np.maximum(starts, pixels)).clip(0)
    else:
        fraction = (np.arange(count)[:, None] + 1 - pixels[:, 1:] / step).clip(0) % 1
        weights = np.concatenate([1 - fraction, fraction], 1)
    # A weight of 0 would turn an infinity into NaN, so unused entries share the weight of the first pixel.
    is_shared = (weights == 0) | (pixels == pixels[:, :1])
    weights = np.where(is_shared, weights[:, :1] / is_shared.sum(1, keepdims=True), weights)
    pixels = np.where(is_shared, pixels[:, :1], pixels)
    return pixels.clip(0, size - 1).astype(int), weights / weights.sum(1, keepdims=True)


def _to_fixed_point(stencil: Stencil) -> Stencil:
    """For uint8, PyTorch merges the entries for one pixel and rounds their weights to 15 bits."""
    pixels, weights = stencil
    merged = np.zeros(weights.shape)
    np.add.at(merged, (np.arange(len(pixels))[:, None], pixels - pixels[:, :1]), weights)
    unit = 2.0 ** min(math.ceil(math.log2((2**14 - 0.25) / merged.max())), 22)
    neighbours = np.minimum(pixels[:, :1] + np.arange(pixels.shape[1]), pixels.max())
    return neighbours, np.trunc(merged * unit + np.copysign(0.5, merged)) / unit


def _compute_output_sizes(
    sizes: Shape, size: Dims | None, scale_factor: float | Sequence[float] | None
) -> tuple[Shape, Sequence[float | None]]:
    if (size is None) == (scale_factor is None):
        raise ValueError("pass exactly one of size and scale_factor.")
    provided: Any = scale_factor if size is None else size
    provided = provided if isinstance(provided, tuple) else (provided,) * len(sizes)
    if len(provided) != len(sizes):
        raise ValueError(f"got {provided} for the spatial sizes {sizes}. Give one value for each.")
    if size is not None:
        return computable_shape(provided), (None,) * len(sizes)
    return computable_shape(math.floor(n * s) for n, s in zip(sizes, provided, strict=True)), provided


@op
def interpolate(
    input: Tensor,
    size: Dims | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the spatial dimensions of (batch, channels, ...)."""
    check_ndim(input, 3, 5, error=NotImplementedError)
    sizes = input._layout.shape[2:]
    modes = [name for name, count in _MODES.items() if count in (None, len(sizes))]
    check_choice(f"for {len(sizes)} spatial dimensions, mode", mode, modes, NotImplementedError)
    is_interpolating = _MODES[mode] and mode != "inter-area"
    if (align_corners is not None and not is_interpolating) or (antialias and mode not in ("bilinear", "bicubic")):
        raise ValueError(f'mode="{mode}" does not take align_corners= or antialias=. Drop it.')
    if recompute_scale_factor and size is not None:
        raise ValueError("recompute_scale_factor=True needs scale_factor, not size.")
    counts, scales = _compute_output_sizes(sizes, size, scale_factor)
    return resize_images(
        input, counts, (None,) * len(sizes) if recompute_scale_factor else scales, mode, align_corners, antialias
    )


@op(name="_interpolate")
def resize_images(
    input: Tensor, counts: Shape, scales: Sequence[float | None], mode: str, align_corners: bool | None, antialias: bool
) -> Tensor:
    """An explicit scale determines the sample positions, instead of the ratio of the sizes."""
    sizes = input._layout.shape[2:]
    computable_shape((*input.shape[:2], *counts))
    if 0 in counts + sizes or not input.shape[1]:
        raise RuntimeError(f"cannot resize {tuple(input.shape)} to {counts}. Only a batch may be empty.")
    if mode == "area":
        return getattr(pooling, f"adaptive_avg_pool{len(sizes)}d")(input, counts)
    is_pixels = input.dtype is dtypes.uint8 and _MODES[mode] in (None, 2)
    check_dtype(input.dtype, "i" if is_pixels else "f")
    x = wide(input, dtypes.to_inexact(input.dtype)) if _MODES[mode] else values(input)
    if mode == "inter-area":
        steps = [1 / (scale or m / n) for n, m, scale in zip(sizes, counts, scales, strict=True)]
        for axis in (1, 0):
            stencil = _compute_area_stencil(sizes[axis], counts[axis], steps[axis], min(steps) >= 1)
            x = stencils.apply_stencil(x, axis + 2, *(_to_fixed_point(stencil) if is_pixels else stencil))
            x = jnp.floor(x + 0.5) if is_pixels else x
        return result_in_format(x, input)
    for axis, n, m, scale in reversed(list(zip(itertools.count(2), sizes, counts, scales))):
        step = 1 / scale if scale else n / m
        if not _MODES[mode]:
            pixels = _find_nearest_pixels(n, m, step, mode == "nearest-exact", _does_torch_round_scale(input, counts))
            x = numerics.read_with_opmath_gradient(
                functools.partial(stencils.apply_stencil, axis=axis, positions=pixels[:, None]), x
            )
            continue
        if align_corners:
            step = (n - 1) / (m - 1) if m > 1 else 0
        step, cubic = (np.float64 if is_pixels else x.dtype.type)(step), mode == "bicubic"
        if antialias:
            stencil = _compute_antialiased_stencil(n, m, step, cubic)
        else:
            stencil = _compute_point_stencil(n, m, step, cubic, bool(align_corners))
        x = stencils.apply_stencil(x, axis, *(_to_fixed_point(stencil) if is_pixels else stencil))
        x = jnp.floor(x + 0.5).clip(0, 255) if is_pixels else x
    if is_pixels and _MODES[mode] and input.shape[1] > 1 and input.is_contiguous(formats.channels_last):
        return result(x, input.dtype, formats.make_layout(x.shape, formats.channels_last))
    return result_in_format(x, input)


def _apply_padding_mode(position: Array, size: int, padding_mode: str, align_corners: bool) -> Array:
    """Map a position outside the image into it, according to `padding_mode`."""
    if padding_mode == "zeros":
        return position
    if padding_mode == "reflection":
        low, span = (0.0, size - 1) if align_corners else (-0.5, size)
        reflected = jnp.abs(position - low) % (2 * max(span, 1))
        position = low + jnp.where(reflected < span, reflected, 2 * span - reflected)
    return jnp.where(position > 0, jnp.where(position >= size - 1, size - 1, position), 0)


@op
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Read `input` at the points of `grid`, whose (x, y[, z]) run from -1 to 1."""
    check_choice("mode", mode, ("bilinear", "nearest", "bicubic"), ValueError)
    check_choice("padding_mode", padding_mode, ("zeros", "border", "reflection"), ValueError)
    check_dtype(check_same_dtype(input, grid), "f")
    check_ndim(input, 4, 5)
    sizes = input.shape[2:]
    if (grid.ndim, len(grid), grid.shape[-1]) != (input.ndim, len(input), len(sizes)) or 0 in sizes:
        raise RuntimeError(
            f"a grid of shape {tuple(grid.shape)} does not fit an input of {tuple(input.shape)}. "
            f"It must be ({len(input)}, ..., {len(sizes)}), and the image must not be empty."
        )
    if align_corners is None:
        warn("align_corners defaults to False. Pass it explicitly.")

    def compute_neighbours(unit: Array, size: int) -> list[tuple[Array, ArrayLike]]:
        inside = functools.partial(
            _apply_padding_mode, size=size, padding_mode=padding_mode, align_corners=bool(align_corners)
        )
        position = (unit + 1) * ((size - 1) / 2) if align_corners else ((unit + 1) * size - 1) / 2
        if mode == "nearest":
            return [(jnp.round(inside(position)), 1)]
        if mode == "bicubic":
            low = jnp.floor(position)
            part = position - low  # NaN where the position is not finite.
            return [
                (
                    inside(low + k),
                    jnp.where(part == part, _compute_cubic_weight((part - k) * (1 if k <= 0 else -1)), part),
                )
                for k in range(-1, 3)
            ]
        position = inside(position)
        low = jnp.floor(position)
        return [(low, low + 1 - position), (low + 1, position - low)]

    def sample_image(image: Array, points: Array) -> Array:
        total = jnp.zeros((), image.dtype)
        for corner in itertools.product(*(compute_neighbours(points[..., -1 - d], n) for d, n in enumerate(sizes))):
            index = (slice(None), *(jnp.where(pixel == pixel, pixel, -1).astype(np.int32) for pixel, _ in corner))
            read = image.at[index].get(mode="fill", fill_value=0, wrap_negative_indices=False)
            total += read * math.prod(weight for _, weight in corner)
        return total

    return result(jax.vmap(sample_image)(wide(input), wide(grid)), input.dtype)


@op
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid for `grid_sample` that maps the pixels of an image of `size` by a batch of affine matrices."""
    check_dtype(theta.dtype, "f", ValueError)
    count = len(size) - 2
    if count not in (2, 3):
        raise NotImplementedError(f"size={size} must be (N, C, H, W) or (N, C, D, H, W).")
    if theta.shape[1:] != (count, count + 1) or min(size) <= 0:
        raise ValueError(
            f"theta of shape {tuple(theta.shape)} must be (N, {count}, {count + 1}), and size={size} positive."
        )
    check_shape(theta, (size[0], count, count + 1), "theta")
    computable_shape((size[0], *size[2:], count))
    if align_corners is None:
        warn("align_corners defaults to False. Pass it explicitly.")
    if align_corners and 1 in size[2:]:
        warn(f"size={size} has a side of one pixel, which has no corners to align. Pass align_corners=False.")
    matrices = wide(theta).reshape(size[0], *[1] * count, count, count + 1)
    grid = matrices[..., -1]
    for axis, n in enumerate(size[2:]):
        centres = numerics.divide(2 * lax.iota(grid.dtype, n) - (n - 1), max(n - bool(align_corners), 1))
        grid = grid + centres.reshape(n, *[1] * (count - axis)) * matrices[..., count - 1 - axis]
    return result(grid, theta.dtype)
