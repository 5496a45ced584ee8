"""Convolution kernels. On CPU, most convolutions are faster as matrix products or as simpler convolutions."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._typing import Function
from jaxstride._xla import variants
from jaxstride._xla.kernels.windows import MAX_UNROLLED, WindowAxis, reduce_window_slices, slice_windows
from jaxstride._xla.numerics import get_precision, has_finite_squared_norm, is_half, is_inexact, upcast_to_opmath
from jaxstride._xla.primitives.custom_vjp import with_reference_jvp
from jaxstride._xla.primitives.multilinear import apply_multilinear
from jaxstride._xla.variants import Formula, Formulation, Target
from jaxstride.layout.core import Shape

_MIN_REWRITE_FLOPS = 2**20  # With fewer multiplications, a rewrite only compiles longer.


class ConvolutionParameters(NamedTuple):
    """JAX's keywords. Only a transposed convolution has `lhs_dilation`."""

    window_strides: Shape
    padding: Sequence[tuple[int, int]]
    rhs_dilation: Shape
    feature_group_count: int
    lhs_dilation: Shape | None = None

    @property
    def has_input_dilation(self) -> bool:
        return max(self.lhs_dilation or (1,)) > 1


@Formulation
def convolve(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    """The default convolution. A GPU accumulates half types in float32 without a cast, which is much faster."""
    return upcast_to_opmath(lax.conv_general_dilated(x, kernel, **window._asdict(), precision=get_precision()))


def _should_rewrite(x: Array, kernel: Array, window: ConvolutionParameters) -> bool:
    is_dense = window.feature_group_count == 1 and not window.has_input_dilation
    return is_dense and x.dtype == np.float32 and x.size // x.shape[1] * kernel.size >= _MIN_REWRITE_FLOPS


def _pad_spatial(x: Array, padding: Sequence[tuple[int, int]], first: int = 2) -> Array:
    widths = [(0, 0)] * first + [*padding] + [(0, 0)] * (x.ndim - first - len(padding))
    return lax.pad(x, x.dtype.type(0), [(*width, 0) for width in widths])


def _slice_strided(x: Array, start: Array, shape: Shape, steps: Shape) -> Array:
    spans = [max((n - 1) * step + 1, 0) for n, step in zip(shape, steps, strict=True)]
    return lax.slice(lax.dynamic_slice(x, list(start), spans), [0] * x.ndim, spans, steps)


@convolve.on("cpu", when=lambda target, x, kernel, window: is_half(x))
def _conv_upcast(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    return convolve(upcast_to_opmath(x), upcast_to_opmath(kernel), window=window)


def transpose_kernel(kernel: Array, groups: int) -> Array:
    """The kernel of the transposed convolution."""
    grouped = kernel.reshape(groups, -1, *kernel.shape[1:]).swapaxes(1, 2)
    return jnp.flip(lax.collapse(grouped, 0, 2), range(2, kernel.ndim))


def _with_conv_transposes(
    forward: Formula, for_kernel: Formula, x: Array, kernel: Array, window: ConvolutionParameters
) -> Array:
    """Give a convolution explicit transposes. Its input gradient is a convolution too, and so uses the variants."""
    if not (variants.is_unsharded(x) and variants.is_unsharded(kernel) and is_inexact(x)):
        return forward(x, kernel)
    sizes, shape = x.shape[2:], jax.eval_shape(functools.partial(convolve.default, window=window), x, kernel).shape

    def compute_input_cotangent(kernel: Array, cotangent: Array) -> Array:
        steps, gaps, groups = window.window_strides, window.rhs_dilation, window.feature_group_count
        scale = lax.pad(cotangent, cotangent.dtype.type(0), [(0, 0, step - 1) for step in (1, 1, *steps)])
        axes = zip(sizes, scale.shape[2:], kernel.shape[2:], gaps, window.padding, strict=True)
        edges = [((k - 1) * gap - low, n + low - m) for n, m, k, gap, (low, _) in axes]
        return convolve(
            scale,
            transpose_kernel(kernel, groups),
            window=ConvolutionParameters((1,) * len(steps), edges, gaps, groups),
        )

    return apply_multilinear(forward, [compute_input_cotangent, for_kernel], shape, x, kernel)


def _is_depthwise(x: Array, kernel: Array, window: ConvolutionParameters) -> bool:
    is_inside = all(0 <= low <= high for low, high in window.padding)
    is_small = math.prod(kernel.shape[2:]) <= 2 * MAX_UNROLLED
    return 1 < window.feature_group_count == x.shape[1] and not window.has_input_dilation and is_small and is_inside


@convolve.on(
    "cpu", when=lambda target, x, kernel, window: not target.is_standalone and _is_depthwise(x, kernel, window)
)
def _conv_depthwise_channels_last(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    """Inside a program the adjacent ops are other convolutions, which XLA runs with the channels last."""
    return _conv_depthwise(x, kernel, window=window, is_channels_last=True)


@convolve.on("cpu", when=lambda target, x, kernel, window: _is_depthwise(x, kernel, window))
def _conv_depthwise(x: Array, kernel: Array, *, window: ConvolutionParameters, is_channels_last: bool = False) -> Array:
    """XLA's grouped convolution is ten to thirty times slower than this sum over the kernel's offsets."""
    shape = kernel.shape

    def convolve_forward(x: Array, kernel: Array) -> Array:
        lows, weights = [low for low, _ in window.padding], kernel.reshape(len(kernel), -1).T
        weights = weights if is_channels_last else jnp.expand_dims(weights, range(2, x.ndim))
        x = _pad_spatial(x, [(0, high - low) for low, high in window.padding])
        axes = list(map(WindowAxis, x.shape[2:], shape[2:], window.window_strides, lows, window.rhs_dilation))
        return reduce_window_slices(
            lambda window_slices: functools.reduce(jnp.add, map(jnp.multiply, window_slices, weights)),
            x,
            axes,
            0,
            is_channels_last,
        )

    def compute_kernel_cotangent(x: Array, cotangent: Array) -> Array:
        """Loop over the kernel's offsets, because XLA would keep all the unrolled products live at once."""
        x, cotangent = _pad_spatial(jnp.moveaxis(x, 1, -1), window.padding, 1), jnp.moveaxis(cotangent, 1, -1)

        def compute_offset_cotangent(start: Array) -> Array:
            window_slices = _slice_strided(x, start, cotangent.shape, (1, *window.window_strides, 1))
            return (window_slices * cotangent).sum(range(x.ndim - 1))

        starts = np.argwhere(np.ones((1, *shape[2:], 1))) * (0, *window.rhs_dilation, 0)
        return lax.map(compute_offset_cotangent, starts.astype(np.int32)).T.reshape(shape)

    x = jnp.repeat(x, len(kernel) // x.shape[1], 1)
    return _with_conv_transposes(
        convolve_forward, compute_kernel_cotangent, x, kernel, window._replace(feature_group_count=len(kernel))
    )


@convolve.on("cpu", when=lambda target, x, kernel, window: 1 < window.feature_group_count <= MAX_UNROLLED)
def _conv_per_group(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    groups = window.feature_group_count
    convolve_group = functools.partial(convolve.default, window=window._replace(feature_group_count=1))
    return jnp.concatenate(list(map(convolve_group, jnp.split(x, groups, 1), jnp.split(kernel, groups))), 1)


def _multiply_weights(x: Array, weights: Array) -> Array:
    """Multiply by weights of shape (out, in). Transposing them first would take longer than the product."""
    return jnp.inner(x, weights, precision=get_precision())


def _is_pointwise(target: Target, x: Array, kernel: Array, window: ConvolutionParameters) -> bool:
    return _should_rewrite(x, kernel, window) and max(kernel.shape[2:]) == 1


def _has_large_planes(target: Target, x: Array, kernel: Array, window: ConvolutionParameters) -> bool:
    is_large = math.prod(x.shape[2:]) >= 128 * math.prod(window.window_strides)
    return target.is_standalone and is_large and _is_pointwise(target, x, kernel, window)


def _subsample(x: Array, window: ConvolutionParameters) -> Array:
    return _pad_spatial(x, window.padding)[(..., *(slice(None, None, step) for step in window.window_strides))]


@convolve.on("cpu", when=_has_large_planes)
def _conv_pointwise_channels_first(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    x = _subsample(x, window)
    weights = jnp.broadcast_to(kernel.reshape(kernel.shape[:2]), (len(x), *kernel.shape[:2]))
    return jnp.matmul(weights, lax.collapse(x, 2), precision=get_precision()).reshape(len(x), -1, *x.shape[2:])


@convolve.on("cpu", when=_is_pointwise)
def _conv_pointwise(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    rows = jnp.moveaxis(_subsample(x, window), 1, -1)
    return jnp.moveaxis(_multiply_weights(rows, kernel.reshape(kernel.shape[:2])), -1, 1)


def _is_large_conv3d(target: Target, x: Array, kernel: Array, window: ConvolutionParameters) -> bool:
    return x.ndim == 5 and _should_rewrite(x, kernel, window._replace(lhs_dilation=None))


@convolve.on("cpu", when=_is_large_conv3d)
def _conv3d_as_conv2d(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    """XLA's 3-D convolution is several times slower than its 2-D one, with the depth of the kernel as channels."""
    gap, *gaps = window.lhs_dilation or (1, 1, 1)
    x = lax.pad(x, x.dtype.type(0), [(0, 0, 0)] * 2 + [(*window.padding[0], gap - 1)] + [(0, 0, 0)] * 2)
    depth = WindowAxis(x.shape[2], kernel.shape[2], window.window_strides[0], 0, window.rhs_dilation[0])
    planes = jnp.stack(list(slice_windows(jnp.moveaxis(x, 2, -1), [depth], 0)), 2)
    planes = lax.collapse(lax.collapse(jnp.moveaxis(planes, -1, 1), 2, 4), 0, 2)
    flat = ConvolutionParameters(window.window_strides[1:], window.padding[1:], window.rhs_dilation[1:], 1, tuple(gaps))
    y = convolve(planes, lax.collapse(kernel, 1, 3), window=flat)
    return y.reshape(len(x), -1, *y.shape[1:]).swapaxes(1, 2)


def _transform_tile(transform: Function, tile: Iterable[Iterable[Array]]) -> list[tuple[Array, ...]]:
    return list(
        zip(*(transform(*column) for column in zip(*(transform(*row) for row in tile), strict=True)), strict=True)
    )


def _apply_winograd(x: Array, kernel: Array, padding: Sequence[tuple[int, int]]) -> Array:
    """2x2 outputs from 16 products instead of 36 (Lavin and Gray, 2016). Each reads only its own window."""
    sizes = [n + sum(pad) - 2 for n, pad in zip(x.shape[1:3], padding, strict=True)]
    rows, columns = (-(-size // 2) for size in sizes)
    x = _pad_spatial(x, [(low, high + size % 2) for (low, high), size in zip(padding, sizes, strict=True)], 1)
    x = x.reshape(len(x), rows + 1, 2, columns + 1, 2, -1)
    tile = [[x[:, i // 2 : i // 2 + rows, i % 2, j // 2 : j // 2 + columns, j % 2] for j in range(4)] for i in range(4)]
    inputs = _transform_tile(lambda a, b, c, d: (a - c, b + c, c - b, b - d), tile)
    weights = _transform_tile(lambda a, b, c: (a, (a + b + c) * 0.5, (a - b + c) * 0.5, c), kernel)
    products = map(functools.partial(map, _multiply_weights), inputs, weights)
    outputs = _transform_tile(lambda a, b, c, d: (a + b + c, b - c - d), products)
    y = jnp.stack([jnp.stack(row, 3) for row in outputs], 2)
    return y.reshape(len(y), 2 * rows, 2 * columns, -1)[:, : sizes[0], : sizes[1]]


def _can_use_winograd(target: Target, x: Array, kernel: Array, window: ConvolutionParameters) -> bool:
    is_simple = _should_rewrite(x, kernel, window) and max(*window.window_strides, *window.rhs_dilation) == 1
    return is_simple and kernel.shape[2:] == (3, 3) and min(kernel.shape[:2]) >= 64 and x.size >= 384 * x.shape[1]


def _has_balanced_weights(kernel: Array) -> Array:
    """Winograd's transforms mix the nine offsets, so a pixel's rounding error would pass through a masked weight."""
    offset_norms = jnp.abs(kernel).sum(3)
    return (kernel != 0).all() & (offset_norms * 64 >= offset_norms.max((0, 1))).all()


@convolve.on("cpu", when=_can_use_winograd)
def _conv_winograd(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    default_fn = functools.partial(convolve.default, window=window)

    def convolve_directly(x: Array, kernel: Array) -> Array:
        return default_fn(x.transpose(0, 3, 1, 2), kernel.transpose(2, 3, 0, 1)).transpose(0, 2, 3, 1)

    def compute_values(x: Array, kernel: Array) -> Array:
        x, kernel = x.transpose(0, 2, 3, 1), kernel.transpose(2, 3, 0, 1)
        # Winograd's differences would turn an infinity into NaN.
        y = variants.run_with_fallback(
            has_finite_squared_norm(x, kernel) & _has_balanced_weights(kernel),
            functools.partial(_apply_winograd, padding=window.padding),
            convolve_directly,
            x,
            kernel,
        )
        return y.transpose(0, 3, 1, 2)

    def compute_kernel_cotangent(x: Array, cotangent: Array) -> Array:
        return jax.linear_transpose(functools.partial(default_fn, x), like)(cotangent)[0]

    like = jax.ShapeDtypeStruct(kernel.shape, kernel.dtype)
    return _with_conv_transposes(
        with_reference_jvp(compute_values, default_fn), compute_kernel_cotangent, x, kernel, window
    )


@convolve.on("cuda", when=lambda target, x, kernel, window: not is_inexact(x))
def _conv_integer(x: Array, kernel: Array, *, window: ConvolutionParameters) -> Array:
    """cuDNN has no such convolution, so this adds one product for each element of the kernel."""
    shape = jax.eval_shape(functools.partial(convolve.default, window=window), x, kernel).shape
    gaps = zip(window.padding, window.lhs_dilation or itertools.repeat(1), strict=False)
    x = lax.pad(x, x.dtype.type(0), [(0, 0, 0)] * 2 + [(*pad, gap - 1) for pad, gap in gaps])
    groups, steps = window.feature_group_count, (1, 1, *window.window_strides)
    starts = np.argwhere(np.ones((1, 1, *kernel.shape[2:]))) * (0, 0, *window.rhs_dilation)
    weights = jnp.moveaxis(kernel.reshape(groups, -1, kernel.shape[1], len(starts)), -1, 0)

    def accumulate_offset(total: Array, offset: tuple[Array, Array]) -> tuple[Array, None]:
        window_slices = _slice_strided(x, offset[0], (*x.shape[:2], *shape[2:]), steps)
        window_slices = window_slices.reshape(len(x), groups, kernel.shape[1], math.prod(shape[2:]))
        return total + jnp.einsum("goc,ngcp->ngop", offset[1], window_slices).reshape(shape), None

    return lax.scan(accumulate_offset, jnp.zeros_like(x, shape=shape), (jnp.asarray(starts, np.int32), weights))[0]
