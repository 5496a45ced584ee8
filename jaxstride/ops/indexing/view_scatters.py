"""Copies in which one view is replaced. They keep the input's strides, offset and storage."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import is_traced
from jaxstride._dispatch.out import OutMode, OutTarget
from jaxstride._dispatch.views import assign, make_alias
from jaxstride._kernel.checks import check_ndim, check_shape
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout.core import wrap_dim
from jaxstride.ops.views.slices import as_strided, diagonal, select


def _replace_view(input: Tensor, src: Tensor, view_of: Callable[[Tensor], Tensor]) -> Tensor:
    input = input.clone() if input._layout.may_overlap else input
    view = view_of(input)
    check_shape(src, view._layout.shape, "src")
    src, view = (src, view) if view.numel() else (input, input)
    return make_alias(assign(src, input.dtype, out=OutTarget(view, OutMode.COPY)), input._layout)


@op(kind="composite", method=True)
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
    *,
    out: Out = None,
) -> Tensor:
    """A copy with `src` in the place of the slice `start:end:step` along `dim`."""
    check_ndim(input, 1, error=IndexError)
    if step <= 0:
        raise RuntimeError(f"step must be positive, got {step}.")
    index = (*[slice(None)] * wrap_dim(dim, input.ndim), slice(start, end, step))
    replaced = _replace_view(input, src, lambda tensor: tensor[index])
    return replaced if out is None else assign(replaced, input.dtype, out=out)


@op(kind="composite", method=True)
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in the place of `select(dim, index)`."""
    if is_traced(index):
        return input.at[(*[slice(None)] * wrap_dim(dim, input.ndim), index)].set(src)
    return _replace_view(input, src, lambda tensor: select(tensor, dim, index))


@op(kind="composite", method=True)
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy with `src` in the place of `diagonal(offset, dim1, dim2)`."""
    return _replace_view(input, src, lambda tensor: diagonal(tensor, offset, dim1, dim2))


@op(kind="composite", method=True)
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A copy with `src` in the place of `as_strided(size, stride, storage_offset)`."""
    return _replace_view(input, src, lambda tensor: as_strided(tensor, size, stride, storage_offset))
