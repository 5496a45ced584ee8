"""Views that read a storage in another way: as another dtype, or without its gradient."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import is_traced, to_device_array
from jaxstride._dispatch.out import OutTarget
from jaxstride._dispatch.views import assign, make_alias, make_write_back_view
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_dtype, check_real_dtype
from jaxstride._tensor import dtypes
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import context, is_eager
from jaxstride._xla import numerics
from jaxstride.layout import views
from jaxstride.layout.core import Layout
from jaxstride.layout.dtype_views import merge_elements, split_elements


@op
def _bitcast(input: Tensor, dtype: DType, dim: int | None) -> Tensor:
    """The same bytes. Narrower parts get a new last axis, and wider ones shorten `dim`."""
    array = values(input)
    if dim is None:
        parts = (*array.shape, input.itemsize // dtype.itemsize)
        if input.dtype.is_complex and dtype is dtypes.to_real(input.dtype):
            return result(jnp.stack([lax.real(array), lax.imag(array)], -1))  # Differentiable.
        return result(array[..., None].view(dtype.dtype).reshape(parts))
    last = jnp.moveaxis(array, dim, -1)
    if dtype.is_complex and input.dtype is dtypes.to_real(dtype):
        pairs = last.reshape(*last.shape[:-1], last.shape[-1] // 2, 2)
        return result(jnp.moveaxis(lax.complex(pairs[..., 0], pairs[..., 1]), -1, dim))
    return result(jnp.moveaxis(last.view(dtype.dtype), -1, dim))


@op(name="_revalued")
def replace_values(old: Tensor, new: Tensor) -> Tensor:
    """The values of `new` with the gradient of `old`: what a write leaves in an alias that is detached from it."""
    return result(numerics.attach_gradient(values(new), values(old)))


def _make_bitcast_view(base: Tensor, dtype: DType, dim: int | None, array_layout: Layout, layout: Layout) -> Tensor:
    """The view `layout` of the bytes of `base`, which `_bitcast` stores at `array_layout`."""

    def write_back(base: Tensor, new: Tensor, out: OutTarget) -> Tensor:
        if dim is None:
            old = _bitcast(new, base.dtype, -1)[..., 0]
        else:
            old = _bitcast(new, base.dtype, None).movedim(-1, dim + 1).flatten(dim, dim + 1)
        has_parts = dtype is not base.dtype and dtypes.to_real(dtype) is dtypes.to_real(base.dtype)
        return assign(old, base.dtype, out=out) if has_parts else replace_values(base, old, out=out)

    return make_alias(make_write_back_view(base, lambda x: _bitcast(x, dtype, dim), write_back, array_layout), layout)


def _split_elements(input: Tensor, dtype: DType) -> Tensor:
    """Each element as its parts of a narrower dtype, along a new last dimension."""
    ratio, array_layout = input.itemsize // dtype.itemsize, input._storage.array_layout
    return _make_bitcast_view(
        make_tensor(input._storage),
        dtype,
        None,
        split_elements(array_layout, ratio),
        split_elements(input._layout, ratio),
    )


def _merge_elements(input: Tensor, dtype: DType) -> Tensor:
    """Adjacent elements along the last dimension as one element of a wider dtype."""
    ratio, storage = dtype.itemsize // input.itemsize, input._storage
    layout = merge_elements(input._layout, ratio, input.ndim - 1) if input.ndim else None
    if layout is None:
        raise RuntimeError(
            f"shape {tuple(input.shape)} with strides {input.stride()} at offset "
            f"{input._layout.offset} does not form aligned groups of {ratio} along its last "
            "dimension. Call clone(memory_format=js.contiguous_format) first."
        )
    # Use the storage's array if its elements can be merged, and else the flat storage.
    sources = [storage.array_layout, Layout((storage.size // ratio * ratio,), (1,))]
    if storage.has_missing_gaps and not input._layout.may_overlap:
        sources.insert(1, input._layout)
    source, dim, array_layout = next(
        (source, dim, array_layout)
        for source in sources
        for dim in range(source.ndim)
        if (array_layout := merge_elements(source, ratio, dim))
    )
    return _make_bitcast_view(make_tensor(storage, source), dtype, dim, array_layout, layout)


def view_as_dtype(input: Tensor, value: object) -> Tensor:
    dtype = dtypes.resolve_dtype(value)
    if dtype is input.dtype:
        return make_alias(input, input._layout)
    if dtype.itemsize > input.itemsize:
        return _merge_elements(input, dtype)
    if dtype.itemsize < input.itemsize and input.stride()[-1:] != (1,):
        raise RuntimeError(f"the last stride must be 1, got {input.stride()}. Call contiguous() first.")
    parts = _split_elements(input, dtype)
    *dims, (ratio, _) = parts._layout.dims
    if ratio > 1:
        dims[-1] = (dims[-1][0] * ratio, 1)
    return make_alias(parts, parts._layout.with_dims(dims))


@op(kind="view")
def view_as_real(input: Tensor) -> Tensor:
    """A complex tensor as (real, imaginary) pairs along a new last dimension."""
    check_dtype(input.dtype, "c", TypeError)
    return _split_elements(input, dtypes.to_real(input.dtype))


@op(kind="view")
def view_as_complex(input: Tensor) -> Tensor:
    """(real, imaginary) pairs along the last dimension as complex numbers."""
    check_real_dtype(input.dtype, "f")
    if input.shape[-1:] != (2,) or input.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(
            f"got {input.dtype.name} of shape {tuple(input.shape)}. Pass float32 or float64 with a last dimension of 2."
        )
    grouped = _merge_elements(input, dtypes.to_complex(input.dtype))
    return make_alias(grouped, views.squeeze(grouped._layout, -1))


def _select_complex_part(input: Tensor, index: int) -> Tensor:
    pairs = view_as_real(input)
    return make_alias(pairs, views.select(pairs._layout, -1, index))


@op(kind="view", is_property=True)
def real(input: Tensor) -> Tensor:
    """The real parts, as a view."""
    return _select_complex_part(input, 0) if input.dtype.is_complex else input


@op(kind="view", is_property=True)
def imag(input: Tensor) -> Tensor:
    """The imaginary parts of a complex tensor, as a view."""
    return _select_complex_part(input, 1)


def _stop_gradient(input: Tensor) -> Tensor:
    return make_tensor(Storage(lax.stop_gradient(to_device_array(input)), input._layout, input.dtype))


@op(kind="view", method=True)
def detach(input: Tensor) -> Tensor:
    """The same view, through which no gradient flows."""
    # In a scope, a later write may bring a gradient.
    if is_eager() or not (is_traced(input) or context.scope):
        return make_alias(input, input._layout)
    base = make_tensor(input._storage.addressed_storage)
    stopped = make_write_back_view(
        base, _stop_gradient, lambda old, new, out: replace_values(old, new, out=out), refresh=replace_values
    )
    return make_alias(stopped, input._layout)
