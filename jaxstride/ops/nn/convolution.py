"""Convolutions. The result is channels_last if the input or the weight is."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, values, wide
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_same_dtype, check_shape
from jaxstride._kernel.elementwise import apply_in_stride_order
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import float32
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Kwargs
from jaxstride._xla.kernels import convolution
from jaxstride._xla.kernels.convolution import ConvolutionParameters
from jaxstride.layout import formats, views
from jaxstride.layout.core import Layout, Shape, computable_shape
from jaxstride.ops.nn.window_geometry import add_batch_dim, expand_per_axis, remove_batch_dim


def _check_operands(input: Tensor, weight: Tensor, count: int, groups: int) -> tuple[Tensor, Array, Array]:
    images = add_batch_dim(input, count)
    check_ndim(weight, count + 2, count + 2, "weight")
    check_dtype(check_same_dtype(input, weight), "ifc")
    if groups < 1 or len(weight) % groups or not weight.numel():
        raise RuntimeError(
            f"a weight of shape {tuple(weight.shape)} does not divide into groups={groups}. "
            "Its first size must be a positive multiple of that."
        )
    return images, values(images), values(weight)


def _compute_output_layout(images: Tensor, weight: Tensor, shape: Shape, window: Kwargs) -> Layout:
    if images.ndim == 3:  # PyTorch runs a 2-D convolution, on a contiguous input.
        lifted = _compute_output_layout(
            images.contiguous()[:, :, None], weight[:, :, None], (*shape[:2], 1, shape[2]), window
        )
        return views.squeeze(lifted, 2)
    suggested = {images.suggest_memory_format(), weight.suggest_memory_format()}
    # In 3-D only oneDNN keeps the format, and these are the conditions under which PyTorch calls it.
    is_large = len(images) > 1 or math.prod(images.shape[:4]) > 20480 or min(weight.shape[3:]) > 3
    gaps = zip(window["padding"], window.get("lhs_dilation", ()), strict=False)
    is_simple = images.dtype is float32 and all(high - low < gap for (low, high), gap in gaps)
    if images.ndim == 5 and not (is_simple and (is_large or window["feature_group_count"] > 1)):
        suggested = set()
    return formats.make_layout(shape, next(iter(suggested - {formats.contiguous_format}), None))


def _convolve(images: Tensor, weight: Tensor, bias: Tensor | None, x: Array, kernel: Array, **window: Any) -> Tensor:
    """`kernel` is (out, in / groups, ...), and `window` holds JAX's keywords."""
    channels = kernel.shape[1] * window["feature_group_count"]
    if x.shape[1] != channels:
        raise RuntimeError(
            f"the input has {x.shape[1]} channels, but a weight of shape {tuple(weight.shape)} "
            f"takes {channels}. The input must be (batch, channels, ...)."
        )
    gaps = window.get("lhs_dilation", (1,) * (x.ndim - 2))
    axes = zip(x.shape[2:], gaps, window["padding"], kernel.shape[2:], window["rhs_dilation"], strict=True)
    if any((n - 1) * gap + sum(pad) < (k - 1) * step or not n for n, gap, pad, k, step in axes):
        raise RuntimeError(
            f"a kernel of {kernel.shape[2:]} leaves no output from {x.shape[2:]}. "
            "Use a larger input, or change the padding."
        )
    y = convolution.convolve(x, kernel, window=ConvolutionParameters(**window))
    layout = _compute_output_layout(images, weight, computable_shape(y.shape), window)
    if bias is not None:
        check_same_dtype(images, bias)
        check_shape(bias, y.shape[1:2], "bias")
        y = apply_in_stride_order(jnp.add, layout, y, wide(bias).reshape(-1, *[1] * (y.ndim - 2)))
    return result(y, images.dtype, layout)


def _make_convolution(count: int) -> Callable[..., Tensor]:
    def run_op(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Dims | str = 0,
        dilation: Dims = 1,
        groups: int = 1,
    ) -> Tensor:
        images, x, kernel = _check_operands(input, weight, count, groups)
        strides, gaps = (expand_per_axis("stride", stride, count, 1), expand_per_axis("dilation", dilation, count, 1))
        if isinstance(padding, str):
            choices = ("valid", "same") if max(strides) == 1 else ("valid",)
            check_choice(f"with stride={stride}, padding", padding, choices, RuntimeError)
            spans = [(k - 1) * gap * (padding == "same") for k, gap in zip(kernel.shape[2:], gaps, strict=True)]
        else:
            spans = [2 * width for width in expand_per_axis("padding", padding, count, 0)]
        output = _convolve(
            images,
            weight,
            bias,
            x,
            kernel,
            window_strides=strides,
            padding=[(span // 2, span - span // 2) for span in spans],
            rhs_dilation=gaps,
            feature_group_count=groups,
        )
        return remove_batch_dim(output, input)

    return op(run_op, name=f"conv{count}d", doc=f"A {count}-D convolution of (batch, channels, ...).")


def _make_transposed_convolution(count: int) -> Callable[..., Tensor]:
    def run_op(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Dims = 0,
        output_padding: Dims = 0,
        groups: int = 1,
        dilation: Dims = 1,
    ) -> Tensor:
        images, x, kernel = _check_operands(input, weight, count, groups)
        strides, gaps = (expand_per_axis("stride", stride, count, 1), expand_per_axis("dilation", dilation, count, 1))
        extras = expand_per_axis("output_padding", output_padding, count, 0)
        if any(extra >= max(pair) for extra, *pair in zip(extras, strides, gaps, strict=True)):
            raise RuntimeError(f"output_padding={extras} must be below the stride or the dilation.")
        axes = zip(kernel.shape[2:], gaps, expand_per_axis("padding", padding, count, 0), extras, strict=True)
        edges = [((k - 1) * gap - pad, (k - 1) * gap - pad + extra) for k, gap, pad, extra in axes]
        output = _convolve(
            images,
            weight,
            bias,
            x,
            convolution.transpose_kernel(kernel, groups),
            window_strides=(1,) * count,
            padding=edges,
            lhs_dilation=strides,
            rhs_dilation=gaps,
            feature_group_count=groups,
        )
        return remove_batch_dim(output, input)

    return op(run_op, name=f"conv_transpose{count}d", doc=f"The transpose of `conv{count}d`.")


conv1d, conv2d, conv3d = map(_make_convolution, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_make_transposed_convolution, (1, 2, 3))
