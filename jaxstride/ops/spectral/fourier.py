"""Discrete Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import OutRule
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_real_dtype
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.dtypes import DType, can_cast, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, Shape, computable_shape, splice_tuple, to_tuple, wrap_dims
from jaxstride.ops.movement.rearranging import roll

_MAX_AXES = 3  # XLA transforms at most this many axes at once.


def _resize_layout(layout: Layout, axes: Shape, sizes: Shape) -> Layout:
    """The input's layout once it is cut or zero-padded to `sizes`."""
    shape = layout.shape
    for axis, size in zip(axes, sizes, strict=True):
        shape = splice_tuple(shape, axis, size)
    if any(map(int.__gt__, computable_shape(shape), layout.shape)):
        return formats.make_layout(shape, formats.suggest_format(layout))
    return Layout.contiguous(shape) if 0 in layout.strides else Layout(shape, layout.strides)


def _compute_output_layout(layout: Layout, axes: Shape, shape: Shape, keeps_last: bool) -> Layout:
    """MKL's order: the batch dimensions in the input's stride order, then the transformed ones."""

    def sort_by_stride(dims: Sequence[int]) -> list[int]:
        return sorted(dims, key=lambda dim: -layout.strides[dim])

    inner = [*sort_by_stride(axes[:-1]), axes[-1]] if keeps_last else sort_by_stride(axes)
    batch = _order_batch_dims(layout.ndim, axes)
    return Layout.dense(shape, sort_by_stride(batch) + inner)


def _order_batch_dims(ndim: int, axes: Shape) -> list[int]:
    """The batch dimensions, with trailing ones swapped into the positions of the transformed ones."""
    count = ndim - len(axes)
    trailing = (dim for dim in reversed(range(count, ndim)) if dim not in axes)
    return [next(trailing) if dim in axes else dim for dim in range(count)]


def _resolve_axes(input: Tensor, s: Dims | None, dim: Dims | None) -> Shape:
    if dim is None:
        count = input.ndim if s is None else len(to_tuple(s))
        check_ndim(input, count)
        dim = range(input.ndim - count, input.ndim)
    return wrap_dims(dim, input.ndim)


def _apply_transform(input: Tensor, s: Dims | None, dim: Dims | None, norm: str | None, name: str) -> Tensor:
    """`name` is "fft", "ifft", "rfft" or "irfft"."""
    check_choice("norm", norm, (None, "backward", "forward", "ortho"), RuntimeError)
    if name == "rfft":
        check_real_dtype(input.dtype)
    dtype = dtypes.to_inexact(input.dtype)
    if dtype.itemsize < 4:
        raise NotImplementedError(f"{dtype.name} is not supported. Cast with .float().")
    provided, axes = None if s is None else to_tuple(s), _resolve_axes(input, s, dim)
    if provided is not None and len(provided) != len(axes):
        raise RuntimeError(f"got sizes {provided} for dimensions {axes}. Give one for each.")
    if not axes and "r" in name:
        raise RuntimeError("got no dimension to transform. Pass at least one.")
    if not axes:
        return result(values(input), dtypes.to_complex(dtype), formats.make_layout_like(input._layout))
    own = [input.size(axis) for axis in axes]
    own[-1] = 2 * (own[-1] - 1) if name == "irfft" else own[-1]
    sizes = tuple(m if n == -1 else n for n, m in zip(provided or own, own, strict=True))
    if min(sizes) < 1:
        raise RuntimeError(f"cannot transform {sizes} points. Every size must be positive.")
    read = (*sizes[:-1], sizes[-1] // 2 + 1) if name == "irfft" else sizes
    layout = _resize_layout(input._layout, axes, read)
    # The real transform runs along the last axis: first going forward, and last going back.
    groups = [slice(max(i - _MAX_AXES, 0), i) for i in range(len(axes), 0, -_MAX_AXES)]
    names = [name] + [name.replace("r", "")] * (len(groups) - 1)
    x = values(input, dtype)
    for kind, group in list(zip(names, groups, strict=True))[:: -1 if name == "irfft" else 1]:
        x = getattr(jnp.fft, f"{kind}n")(x, sizes[group], axes[group], norm)
    if name == "irfft" and len(axes) > 1:
        layout = _compute_output_layout(layout, axes[:-1], layout.shape, keeps_last=False)
        axes = axes[-1:]
    layout = _compute_output_layout(layout, axes, x.shape, keeps_last="r" in name)
    return result(x, None, layout)


def _apply_any_transform(input: Tensor, s: Dims | None, dim: Dims | None, norm: str | None, name: str) -> Tensor:
    """A Hermitian signal's transform is the real one in the other direction, conjugated."""
    if "h" not in name:
        return _apply_transform(input, s, dim, norm, name)
    reverse = {None: "forward", "backward": "forward", "forward": "backward"}.get(norm, norm)
    if name == "hfft":
        return _apply_transform(input.conj(), s, dim, reverse, "irfft")
    whole = _apply_transform(input, s, dim, reverse, "rfft").conj()
    axes = _resolve_axes(input, s, dim)
    if len(axes) == 1:
        return whole
    # The conjugate determines the result's strides.
    last = _apply_transform(input, None if s is None else to_tuple(s)[-1], axes[-1], reverse, "rfft")
    layout = _resize_layout(last._layout, axes, tuple(whole.shape[axis] for axis in axes))
    return result(values(whole), None, _compute_output_layout(layout, axes[:-1], layout.shape, keeps_last=False))


def _make_out_rule(name: str) -> OutRule:
    """A resized `out=` is row-major, except where PyTorch conjugates the result of a real transform."""
    return OutRule(can_cast, row_major=lambda input, *_, **__: name not in ("ifft", "ihfft") or input.is_complex())


def _make_transform_ops(name: str, summary: str) -> tuple[Callable[..., Tensor], ...]:
    def transform_1d(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        if n is not None and n < 1:
            raise RuntimeError(f"cannot transform {n} points. n must be positive.")
        return _apply_any_transform(input, n, dim, norm, name)

    def transform_2d(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None) -> Tensor:
        return _apply_any_transform(input, s, dim, norm, name)

    def transform_nd(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None) -> Tensor:
        return _apply_any_transform(input, s, dim, norm, name)

    members = (
        (transform_1d, "", "one dimension"),
        (transform_2d, "2", "two dimensions"),
        (transform_nd, "n", "any dimensions"),
    )
    return tuple(
        op(f, name=name + end, doc=f"{summary} over {over}.", out=_make_out_rule(name + end))
        for f, end, over in members
    )


fft, fft2, fftn = _make_transform_ops("fft", "The Fourier transform")
ifft, ifft2, ifftn = _make_transform_ops("ifft", "The inverse Fourier transform")
rfft, rfft2, rfftn = _make_transform_ops("rfft", "The non-negative frequencies of a real signal")
irfft, irfft2, irfftn = _make_transform_ops("irfft", "The real signal with these non-negative frequencies")
hfft, hfft2, hfftn = _make_transform_ops("hfft", "The real spectrum of the Hermitian signal with this first half")
ihfft, ihfft2, ihfftn = _make_transform_ops("ihfft", "The first half of the Hermitian signal with this real spectrum")


def _make_frequency_op(name: str, is_real: bool, doc: str) -> Callable[..., Tensor]:
    def run_op(n: int, d: float = 1.0, *, dtype: DType | None = None) -> Tensor:
        dtype = requested(dtype, dtypes.float32)
        check_dtype(dtype, "fc", RuntimeError)
        steps = lax.iota(np.int32, computable_shape([n // 2 + 1 if is_real and n >= 0 else n])[0])
        steps = steps if is_real else jnp.where(2 * steps < n, steps, steps - n)
        return result(steps.astype(dtypes.to_opmath(dtype).dtype) * (1 / (n * d) if n * d else math.inf), dtype)

    return op(run_op, name=name, doc=doc, creates=True)


fftfreq = _make_frequency_op("fftfreq", False, "The frequencies of `fft` over `n` points that lie `d` apart.")
rfftfreq = _make_frequency_op("rfftfreq", True, "The frequencies of `rfft` over `n` points that lie `d` apart.")


def _shift_frequencies(input: Tensor, dim: Dims | None, sign: int) -> Tensor:
    axes = tuple(range(input.ndim)) if dim is None else to_tuple(dim)
    return roll(input, tuple(sign * (input.size(axis) // 2) for axis in axes), axes)


@op
def fftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """Move the zero frequency to the centre."""
    return _shift_frequencies(input, dim, 1)


@op
def ifftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shift_frequencies(input, dim, -1)
