"""Normalization layers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.out import OutMode, OutTarget
from jaxstride._dispatch.registry import CASTS
from jaxstride._dispatch.scopes import require_scope
from jaxstride._kernel.arrays import result, result_in_format, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim, check_shape
from jaxstride._kernel.elementwise import apply_in_stride_order, layout_for
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims, Scalar
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.kernels.moments import standardize
from jaxstride.layout import formats
from jaxstride.layout.core import Shape, to_tuple
from jaxstride.ops.linalg.norms import vector_norm

Pair = Sequence[Tensor | None]


def _read_parameter(tensor: Tensor, name: str, shape: Shape, x: Array, trailing: int) -> Array:
    check_shape(tensor, shape, name)
    if dtypes.to_opmath(tensor.dtype).dtype != x.dtype:
        raise RuntimeError(f"{name} is {tensor.dtype.name}. Cast it to the input's dtype.")
    return wide(tensor).reshape(shape + (1,) * trailing)


def _apply_affine(x: Array, weight: Tensor | None, bias: Tensor | None, shape: Shape, trailing: int = 0) -> Array:
    x = x if weight is None else x * _read_parameter(weight, "weight", shape, x, trailing)
    return x if bias is None else x + _read_parameter(bias, "bias", shape, x, trailing)


def _get_trailing_axes(input: Tensor, normalized_shape: Dims) -> tuple[Shape, Shape]:
    shape = to_tuple(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(f"normalized_shape={shape} must be the last sizes of {tuple(input.shape)}.")
    return shape, tuple(range(input.ndim - len(shape), input.ndim))


@op
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """Standardize over the trailing dimensions, then scale and shift."""
    check_dtype(input.dtype, "f")
    shape, axes = _get_trailing_axes(input, normalized_shape)
    return result(_apply_affine(standardize(values(input), axes, eps), weight, bias, shape), input.dtype)


@op
def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divide by the root mean square over the trailing dimensions, then scale."""
    check_dtype(input.dtype, "fc")
    (shape, axes), x = _get_trailing_axes(input, normalized_shape), wide(input)
    eps = float(jnp.finfo(x.dtype).eps) if eps is None else eps
    means = result(jnp.zeros(x.shape[: axes[0]] + (1,) * len(axes), x.dtype))  # Only its strides are used.
    scaled = result(
        standardize(values(input), axes, eps, is_centred=False), None, layout_for((input.to(x.dtype), means))
    )
    if weight is not None:
        check_shape(weight, shape, "weight")
        scaled = scaled * weight
    return scaled.to(input.dtype).contiguous(input.suggest_memory_format())


def _normalize_channels(input: Tensor, running: Pair, affine: Pair, axes: Shape | None, eps: float) -> Array:
    """Standardize over `axes`, or with the running statistics if that is None."""
    check_dtype(input.dtype, "f")
    if not input.numel():
        return values(input)
    check_ndim(input, 2)
    x, channels, trailing = wide(input), (input.shape[1],), input.ndim - 2
    if axes is None:
        if running[0] is None or running[1] is None:
            raise RuntimeError("outside training, running_mean and running_var are both needed.")
        mean, variance = (
            _read_parameter(statistic, name, channels, x, trailing)
            for statistic, name in ((running[0], "running_mean"), (running[1], "running_var"))
        )
        factor, shift = lax.rsqrt(variance + eps), jnp.zeros_like(mean)
        factor = _apply_affine(factor, affine[0], None, channels, trailing)
        shift = _apply_affine(shift, None, affine[1], channels, trailing)
        return apply_in_stride_order(lambda x, m, a, b: (x - m) * a + b, input._layout, x, mean, factor, shift)
    if math.prod(x.shape[axis] for axis in axes) == 1:
        raise ValueError(f"shape {x.shape} has only one value for each channel. Train on a larger batch.")
    return _apply_affine(standardize(values(input), axes, eps), affine[0], affine[1], channels, trailing)


@op
def _update_statistic(statistic: Tensor, input: Tensor, axes: Shape, is_variance: bool, momentum: Scalar) -> Tensor:
    check_shape(statistic, input.shape[1:2], "each running statistic")
    x = input.detach().to(dtypes.to_opmath(input.dtype))
    batch_statistic = (x.var if is_variance else x.mean)(axes).view(-1, input.shape[1]).mean(0)
    return (statistic.to(x.dtype) * (1 - momentum) + batch_statistic * momentum).to(statistic.dtype)


def _update_running_statistics(running: Pair, input: Tensor, axes: Shape, momentum: float) -> None:
    for statistic, is_variance in zip(running, (False, True), strict=True):
        if statistic is not None and momentum and input.numel():
            require_scope(
                "Training updates running_mean and running_var in place. Pass None for both", NotImplementedError
            )
            _update_statistic(statistic, input, axes, is_variance, momentum, out=OutTarget(statistic, OutMode.WRITE))


@op
def _apply_channel_norm(
    input: Tensor, *parameters: Tensor | None, axes: Shape | None, eps: float, keeps_format: bool
) -> Tensor:
    y = _normalize_channels(input, parameters[:2], parameters[2:], axes, eps)
    if not keeps_format:
        return result(y, input.dtype)
    dense = (formats.contiguous_format, formats.channels_last, formats.channels_last_3d)
    format = next(filter(input.is_contiguous, dense), input.suggest_memory_format())
    return result(y, input.dtype, formats.make_layout(y.shape, format)) if y.size else input.clone()


@op(kind="composite")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-05,
) -> Tensor:
    """Standardize each channel by the batch's statistics in training, else the running ones."""
    running, axes = (running_mean, running_var), (0, *range(2, input.ndim))
    if eps < 0 or (training and not eps):
        raise ValueError(f"eps must be positive, got {eps}.")
    output = _apply_channel_norm(
        input, *running, weight, bias, axes=axes if training else None, eps=eps, keeps_format=True
    )
    _update_running_statistics(running, input, axes, momentum if training else 0)
    return output


@op(kind="composite")
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-05,
) -> Tensor:
    """Standardize each channel of each sample."""
    running, axes = (running_mean, running_var), tuple(range(2, input.ndim))
    output = _apply_channel_norm(
        input, *running, weight, bias, axes=axes if use_input_stats else None, eps=eps, keeps_format=False
    )
    _update_running_statistics(running, input, axes, momentum if use_input_stats else 0)
    return output


@op
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05
) -> Tensor:
    """Standardize each group of channels of each sample."""
    check_dtype(input.dtype, "f")
    check_ndim(input, 2)
    n, channels, *rest = input.shape
    if num_groups < 1 or channels % num_groups:
        raise RuntimeError(f"num_groups={num_groups} must divide the {channels} channels.")
    if 0 in rest or not channels:
        raise RuntimeError(
            f"shape {tuple(input.shape)} has no channels or no spatial elements. Only the batch may be empty."
        )
    if input.numel() == num_groups:
        raise ValueError(f"shape {tuple(input.shape)} has only one value in each group. Use fewer groups.")
    groups = values(input).reshape(n, num_groups, channels // num_groups * math.prod(rest))
    y = standardize(groups, (2,), eps).reshape(input.shape)
    return result_in_format(_apply_affine(y, weight, bias, (channels,), len(rest)), input)


@op(out=CASTS)
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Divide by the p-norm along `dim`, or by `eps` if that is larger."""
    return input / vector_norm(input, p, dim, keepdim=True).clamp_min(eps).expand_as(input)
