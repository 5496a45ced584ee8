"""Splitting a tensor into several views."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from jaxstride._dispatch.call import op
from jaxstride._dispatch.views import make_alias, to_index
from jaxstride._kernel.checks import check_dtype, check_ndim
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout import views
from jaxstride.layout.core import wrap_dim

Pieces = tuple[Tensor, ...]


def _resolve_split_dim(input: Tensor, dim: int) -> tuple[Tensor, int, int]:
    check_ndim(input, 1)
    dim = wrap_dim(dim, input.ndim)
    return input, dim, input._layout.shape[dim]


def _split_at_bounds(input: Tensor, dim: int, bounds: Sequence[int]) -> Pieces:
    before: tuple[slice, ...] = (slice(None),) * dim
    sections = (views.apply_subscript(input._layout, (*before, slice(*p))) for p in itertools.pairwise(bounds))
    return tuple(make_alias(input, layout) for layout in sections if layout)


@op(kind="view", method=True)
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> Pieces:
    """Pieces of the given sizes along `dim`."""
    (input, dim, length), sizes = _resolve_split_dim(input, dim), list(map(to_index, split_sizes))
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise RuntimeError(f"sizes {sizes} must not be negative, and must add up to {length}.")
    return _split_at_bounds(input, dim, [0, *itertools.accumulate(sizes)])


@op(kind="view")
def split(tensor: Tensor, split_size_or_sections: Dims, dim: int = 0) -> Pieces:
    """Pieces of one size along `dim`, the last maybe shorter, or pieces of the given sizes."""
    if isinstance(split_size_or_sections, Sequence) or getattr(split_size_or_sections, "ndim", 0) > 0:
        return split_with_sizes(tensor, list(split_size_or_sections), dim)  # type: ignore[arg-type]
    (tensor, dim, length), size = _resolve_split_dim(tensor, dim), to_index(split_size_or_sections)
    if size < 0 or (size == 0 and length):
        raise RuntimeError(f"cannot split {length} elements with split_size={size}. Use 1 or more.")
    return _split_at_bounds(tensor, dim, [*range(0, max(length, 1), max(size, 1)), length])


@op(kind="view", name="split", method=True)
def _split_method(self: Tensor, split_size: Dims, dim: int = 0) -> Pieces:
    """Pieces of one size along `dim`, the last maybe shorter, or pieces of the given sizes."""
    return split(self, split_size, dim)


def _check_count(count: int) -> int:
    if to_index(count) <= 0:
        raise RuntimeError(f"cannot split into {count} chunks. Use 1 or more.")
    return to_index(count)


@op(kind="view", method=True)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> Pieces:
    """At most `chunks` pieces of one size along `dim`, the last maybe shorter."""
    (input, dim, length), chunks = _resolve_split_dim(input, dim), _check_count(chunks)
    return split(input, -(-length // chunks) if length else [0] * chunks, dim)


@op(kind="view", method=True)
def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> Pieces:
    """A number of nearly equal pieces along `dim`, or the pieces between the given indices."""
    (input, dim, length), sections = _resolve_split_dim(input, dim), indices_or_sections
    if isinstance(sections, Tensor):
        check_dtype(sections.dtype, "i", RuntimeError)
        check_ndim(sections, 0, 1, "indices_or_sections")
    sections = sections.tolist() if hasattr(sections, "tolist") else sections
    if isinstance(sections, Sequence):
        return _split_at_bounds(input, dim, [0, *sections, length])
    size, remainder = divmod(length, _check_count(sections))
    return _split_at_bounds(input, dim, [i * size + min(i, remainder) for i in range(sections + 1)])


def _split_evenly(input: Tensor, sections: Dims, dim: int, ndim: int) -> Pieces:
    check_ndim(input, ndim)
    if isinstance(sections, int) and input.shape[dim] % _check_count(sections):
        raise RuntimeError(f"{sections} does not divide size {input.shape[dim]}. Use tensor_split().")
    return tensor_split(input, sections, dim)


@op(kind="view", method=True)
def hsplit(input: Tensor, indices_or_sections: Dims) -> Pieces:
    """`tensor_split` along the columns. A number of pieces must divide the size."""
    return _split_evenly(input, indices_or_sections, int(input.ndim > 1), 1)


@op(kind="view", method=True)
def vsplit(input: Tensor, indices_or_sections: Dims) -> Pieces:
    """`tensor_split` along the rows. A number of pieces must divide the size."""
    return _split_evenly(input, indices_or_sections, 0, 2)


@op(kind="view", method=True)
def dsplit(input: Tensor, indices_or_sections: Dims) -> Pieces:
    """`tensor_split` along the third dimension. A number of pieces must divide the size."""
    return _split_evenly(input, indices_or_sections, 2, 3)


def _iterate_slices(input: Tensor, dim: int) -> Iterator[Tensor]:
    layout = input._layout
    return (make_alias(input, views.select(layout, dim, i)) for i in range(input.size(dim)))


@op(kind="view", method=True)
def unbind(input: Tensor, dim: int = 0) -> Pieces:
    """Every slice along `dim`, without that dimension."""
    return tuple(_iterate_slices(input, dim))


@op(kind="view", method=True)
def __iter__(self: Tensor) -> Iterator[Tensor]:
    len(self)  # A 0-dim tensor raises here, and not at the first element.
    return _iterate_slices(self, 0)
