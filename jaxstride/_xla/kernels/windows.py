"""Sliding windows as strided slices, one for each kernel offset. Convolution, pooling and `unfold` share them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxstride._xla.barriers import materialize_array

MAX_UNROLLED = 64  # More kernel offsets or groups than this would take too long to compile.


class WindowAxis(NamedTuple):
    """Sliding windows along one spatial dimension."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int = 1
    ceil_mode: bool = False

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def output_size(self) -> int:
        padded_layout = self.size + 2 * self.padding - self.extent
        count = (padded_layout + (self.stride - 1) * self.ceil_mode) // self.stride + 1
        # A window that `ceil_mode` adds must not start in the padding.
        return count - (self.ceil_mode and (count - 1) * self.stride >= self.size + self.padding)

    @property
    def exact_padding(self) -> tuple[int, int]:
        """The (before, after) padding with which the windows fit exactly. `after` may be negative."""
        return self.padding, (self.output_size - 1) * self.stride + self.extent - self.size - self.padding


def pad_for_windows(x: Array, axes: list[WindowAxis], padding_value: ArrayLike) -> Array:
    """Pad the last dimensions of `x` for the windows along them."""
    return lax.pad(
        x, x.dtype.type(padding_value), [(0, 0, 0)] * (x.ndim - len(axes)) + [(*axis.exact_padding, 0) for axis in axes]
    )


def slice_windows(x: Array, axes: list[WindowAxis], padding_value: ArrayLike) -> Iterator[Array]:
    """For each kernel offset, the strided slice of `x` that holds that element of every window."""
    leading_count, x = x.ndim - len(axes), pad_for_windows(x, axes, padding_value)
    strides = [1] * leading_count + [axis.stride for axis in axes]
    for starts in itertools.product(*(range(0, axis.extent, axis.dilation) for axis in axes)):
        ends = [i + (a.output_size - 1) * a.stride + 1 for i, a in zip(starts, axes, strict=True)]
        yield lax.slice(x, (*[0] * leading_count, *starts), (*x.shape[:leading_count], *ends), strides)


def reduce_window_slices(
    reduce_slices: Callable[[Iterator[Array]], Array],
    x: Array,
    axes: list[WindowAxis],
    padding_value: ArrayLike,
    is_channels_last: bool,
) -> Array:
    """`reduce_slices` of `slice_windows`. With `is_channels_last`, the loop vectorizes along the channels."""
    if not is_channels_last:
        return reduce_slices(slice_windows(x, axes, padding_value))
    channels = x.ndim - len(axes) - 1
    axes = [*axes, WindowAxis(x.shape[channels], 1, 1, 0)]
    return jnp.moveaxis(
        materialize_array(
            lambda x: reduce_slices(slice_windows(x, axes, padding_value)), jnp.moveaxis(x, channels, -1)
        ),
        -1,
        channels,
    )


def can_unroll(axes: list[WindowAxis]) -> bool:
    """On CPU, a few window slices fuse into one loop that is many times faster than `reduce_window`."""
    return math.prod(axis.kernel for axis in axes) <= MAX_UNROLLED
