"""Padding, and cropping by negative amounts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, result_in_format, values
from jaxstride._kernel.checks import check_choice, check_range, fill
from jaxstride._tensor.annotations import Scalar
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import stencils
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formulation
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, computable_shape

type _NumpyMode = Literal["reflect", "edge", "wrap"]
_NUMPY_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _crop_negative_widths(x: Array, widths: list[tuple[int, int]]) -> Array:
    return lax.pad(x, x.dtype.type(0), [(min(low, 0), min(high, 0), 0) for low, high in widths])


@Formulation
def _extend_edges(x: Array, *, widths: Sequence[tuple[int, int]], mode: _NumpyMode) -> Array:
    return jnp.pad(x, widths, mode)


@_extend_edges.on("cpu", when=lambda target, x, **_: x.size >= MIN_VARIANT_NUMEL * max(x.shape) // 16)
def _extend_edges_by_gather(x: Array, *, widths: Sequence[tuple[int, int]], mode: _NumpyMode) -> Array:
    """One gather, where `jnp.pad` concatenates once for each dimension."""
    for axis, width in enumerate(widths):
        if any(width):
            x = stencils.apply_stencil(x, axis, np.pad(np.arange(x.shape[axis]), width, mode)[:, None])
    return x


@op
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: Scalar | None = None) -> Tensor:
    """Pad by (before, after) pairs, from the last dimension backward. Negative amounts crop."""
    check_choice("mode", mode, _NUMPY_MODES, NotImplementedError)
    count, shape = len(pad) // 2, input._layout.shape
    if len(pad) % 2 or count > input.ndim:
        raise RuntimeError(f"pad={pad} must hold (before, after) pairs, at most {len(shape)} for shape {shape}.")
    widths = [(0, 0)] * (input.ndim - count) + list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    sides = list(zip(shape, widths, strict=True))
    padded = computable_shape(size + low + high for size, (low, high) in sides)
    x = values(input)
    if mode == "constant":
        computable_shape(size + min(low, 0) + min(high, 0) for size, (low, high) in sides)
        filler = fill(0 if value is None else value, input.dtype)
        array = lax.pad(x, filler, [(low, high, 0) for low, high in widths])
        if max(pad, default=0) > 0:
            return result_in_format(array, input)
        return result(array, None, formats.make_layout_like(Layout(padded, input.stride())))
    if value is not None:
        message = f'mode="{mode}" takes no value. Drop it, or use mode="constant".'
        check_range(values(value), 0, 0, RuntimeError, message)
    if not 1 <= count <= 3 or input.ndim - count not in (1, 2):
        raise NotImplementedError(
            f'mode="{mode}" pads 1 to 3 dimensions that follow 1 or 2 others, '
            f"got {count} of shape {shape}. Unsqueeze or flatten the leading ones."
        )
    for size, width in sides[-count:]:
        limit = {"reflect": size - 1, "circular": size}.get(mode, max(width) if size else -1)
        if max(width) > limit or size + sum(width) < 1:
            raise RuntimeError(f'mode="{mode}" cannot pad a size of {size} by {width}. Use a smaller pad.')
    grown = [(max(low, 0), max(high, 0)) for low, high in widths]
    if mode == "circular":
        return result(
            numerics.read_with_opmath_gradient(
                lambda x: _extend_edges(_crop_negative_widths(x, widths), widths=grown, mode="wrap"), x
            )
        )
    array = numerics.read_with_opmath_gradient(
        lambda x: _crop_negative_widths(_extend_edges(x, widths=grown, mode=_NUMPY_MODES[mode]), widths), x
    )
    return result_in_format(array, input)
