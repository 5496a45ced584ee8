"""Validates the window arguments of convolution, pooling and `unfold`."""

from __future__ import annotations

from jaxstride._kernel.checks import check_ndim
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.kernels.windows import WindowAxis
from jaxstride.layout.core import Shape, to_tuple


def expand_per_axis(name: str, value: Dims, count: int, minimum: int) -> Shape:
    """One int, or one for each of `count` spatial dimensions."""
    provided = to_tuple(value)
    if not all(type(entry) is int for entry in provided):
        raise TypeError(f"{name}={value} must hold ints.")
    if len(provided) not in (1, count) or min(provided) < minimum:
        raise RuntimeError(f"{name}={value} must be one int or {count} of them, each at least {minimum}.")
    return provided * (count // len(provided))


def add_batch_dim(input: Tensor, count: int) -> Tensor:
    """(N, C, ...) with `count` spatial dimensions, where N may have been left out."""
    check_ndim(input, count + 1, count + 2)
    return input if input.ndim == count + 2 else input.unsqueeze(0)


def remove_batch_dim(output: Tensor, input: Tensor) -> Tensor:
    return output if output.ndim == input.ndim else output.squeeze(0)


def make_window_axes(
    sizes: Shape, kernel: Dims, stride: Dims, padding: Dims, dilation: Dims, ceil_mode: bool = False
) -> list[WindowAxis]:
    count = len(sizes)
    settings = zip(
        sizes,
        expand_per_axis("kernel_size", kernel, count, 1),
        expand_per_axis("stride", stride, count, 1),
        expand_per_axis("padding", padding, count, 0),
        expand_per_axis("dilation", dilation, count, 1),
        strict=True,
    )
    axes = [WindowAxis(*setting, bool(ceil_mode)) for setting in settings]
    if any(axis.output_size < 1 or not axis.size for axis in axes):
        raise RuntimeError(
            f"kernel_size={kernel} with dilation={dilation} exceeds the input size {tuple(sizes)} with "
            f"padding={padding}. Increase padding, or decrease kernel_size."
        )
    return axes
