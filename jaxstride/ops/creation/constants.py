"""Tensors filled with a constant."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
from jax import lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import OpFunction
from jaxstride._dispatch.views import to_index, unpack_sizes
from jaxstride._kernel.arrays import dtype_of, result, values
from jaxstride._kernel.checks import fill
from jaxstride._kernel.coalescing import compute_flattened
from jaxstride._tensor.annotations import Dims, Scalar
from jaxstride._tensor.dtypes import DType, float32, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args
from jaxstride.layout import formats
from jaxstride.layout.core import Shape, computable_shape
from jaxstride.layout.formats import memory_format as Format


def parse_shape(sizes: Args, size: Dims | None = None) -> Shape:
    if not sizes and size is None:
        raise TypeError("needs a size. Pass () for a 0-dim tensor.")
    return computable_shape(map(to_index, unpack_sizes(sizes, size)))


@op(creates=True)
def full(size: Sequence[int], fill_value: Scalar, *, dtype: DType | None = None) -> Tensor:
    """A tensor filled with one number."""
    dtype = requested(dtype, dtype_of(fill_value))
    return result(compute_flattened(partial(lax.broadcast, fill(fill_value, dtype)), parse_shape((), size)))


@op(creates=True)
def full_like(
    input: Tensor, fill_value: Scalar, *, dtype: DType | None = None, memory_format: Format = formats.preserve_format
) -> Tensor:
    """A tensor filled with one number, with the shape and dimension order of `input`."""
    dtype = requested(dtype, input.dtype)
    x, value = values(input), fill(fill_value, dtype)
    filled = compute_flattened(lambda shape: lax.full_like(x.reshape(shape), value, dtype.dtype), x.shape)
    return result(filled, dtype, formats.make_layout_like(input._layout, memory_format))


@op(method=True, creates=True)
def new_full(self: Tensor, size: Sequence[int], fill_value: Scalar, *, dtype: DType | None = None) -> Tensor:
    """`full`, with this tensor's dtype and device by default."""
    return full(size, fill_value, dtype=dtype or self.dtype)


def _make_constant_ops(name: str, value: int) -> tuple[OpFunction[..., Tensor], ...]:
    """`zeros`, `zeros_like` and `new_zeros`, or the same for ones."""

    def fill_shape(*sizes: Dims, size: Dims | None = None, dtype: DType | None = None) -> Tensor:
        return full(parse_shape(sizes, size), value, dtype=requested(dtype, float32))

    def fill_like(
        input: Tensor, *, dtype: DType | None = None, memory_format: Format = formats.preserve_format
    ) -> Tensor:
        return full_like(input, value, dtype=dtype, memory_format=memory_format)

    def fill_new(self: Tensor, *sizes: Dims, size: Dims | None = None, dtype: DType | None = None) -> Tensor:
        return new_full(self, parse_shape(sizes, size), value, dtype=dtype)

    return (
        op(fill_shape, name=name, doc=f"A tensor of {name}.", creates=True),
        op(fill_like, name=f"{name}_like", doc=f"{name.title()} in the shape and order of `input`.", creates=True),
        op(
            fill_new,
            name=f"new_{name}",
            doc=f"`{name}`, with this tensor's dtype and device by default.",
            creates=True,
            method=True,
        ),
    )


zeros, zeros_like, new_zeros = _make_constant_ops("zeros", 0)
ones, ones_like, new_ones = _make_constant_ops("ones", 1)


@op(creates=True)
def eye(n: int, m: int | None = None, *, dtype: DType | None = None) -> Tensor:
    """An n x m matrix with ones on its diagonal."""
    rows, columns = parse_shape((n, n if m is None else m))
    return result(jnp.eye(rows, columns, dtype=requested(dtype, float32).dtype))
