"""The Layout, which maps a tensor's coordinates to positions in its storage."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Shape = tuple[int, ...]

MAX_RANK = 64
# Kernels index with int32. This limit applies to a view only when a kernel reads all of it.
MAX_ELEMENTS = 2**31 - 1
# XLA aborts the process if a byte count overflows int64, even that of an empty shape.
MAX_EXTENT = 2**63 // 16 - 1


class Layout(NamedTuple):
    """Element `index` sits at `offset + sum(index[d] * strides[d])`."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def dense(shape: Sequence[int], order: Iterable[int]) -> Layout:
        """The layout without gaps whose dimensions go from outermost to innermost in `order`."""
        strides, step = [0] * len(shape), 1
        for dim in reversed(tuple(order)):
            strides[dim] = step
            step *= max(shape[dim], 1)
        return Layout(tuple(shape), tuple(strides))

    @staticmethod
    def contiguous(shape: Sequence[int]) -> Layout:
        return Layout.dense(shape, range(len(shape)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def storage_length(self) -> int:
        """The number of storage positions from the first element to the last, inclusive."""
        if 0 in self.shape:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in self.dims)

    @property
    def dims(self) -> list[tuple[int, int]]:
        """Each dimension's size and stride."""
        return list(zip(self.shape, self.strides, strict=True))

    @property
    def dims_by_stride(self) -> list[int]:
        """The dimensions longer than 1, from the largest stride to the smallest."""
        nontrivial = (dim for dim, size in enumerate(self.shape) if size > 1)
        return sorted(nontrivial, key=lambda dim: -self.strides[dim])

    def with_dims(self, dims: Sequence[tuple[int, int]], shift: int = 0) -> Layout:
        """The layout with these sizes and strides that starts `shift` positions further on."""
        check_rank(len(dims))
        return Layout(tuple(d[0] for d in dims), tuple(d[1] for d in dims), self.offset + shift)

    def with_offset(self, offset: int) -> Layout:
        return Layout(self.shape, self.strides, offset)

    def is_dense_in(self, order: Iterable[int]) -> bool:
        step = 1
        for dim in reversed(tuple(order)):
            if self.shape[dim] != 1 and self.strides[dim] != step:
                return False
            step *= self.shape[dim]
        return True

    @property
    def is_contiguous(self) -> bool:
        return 0 in self.shape or self.is_dense_in(range(self.ndim))

    @property
    def is_non_overlapping_and_dense(self) -> bool:
        """Whether some order of the dimensions leaves neither gaps nor overlap."""
        return 0 in self.shape or self.is_dense_in(self.dims_by_stride)

    @property
    def may_overlap(self) -> bool:
        """False if each stride steps past all the smaller ones, which rules out overlap."""
        if 0 in self.shape:
            return False
        max_offset = 0
        for dim in reversed(self.dims_by_stride):
            if self.strides[dim] <= max_offset:
                return True
            max_offset += (self.shape[dim] - 1) * self.strides[dim]
        return False


def wrap_dim(dim: int, ndim: int) -> int:
    """Resolve a negative dimension. A 0-dim tensor accepts 0 and -1."""
    if isinstance(dim, bool):
        raise TypeError(f"a dimension must be an int, got {dim}.")
    dim, count = operator.index(dim), max(ndim, 1)
    if not -count <= dim < count:
        raise IndexError(f"dimension {dim} is out of range. Use one from {-count} to {count - 1}.")
    return dim % count


def wrap_dims(dims: int | Sequence[int], ndim: int) -> Shape:
    wrapped = tuple(wrap_dim(dim, ndim) for dim in to_tuple(dims))
    if len(set(wrapped)) < len(wrapped):
        raise RuntimeError(f"dimensions {dims} name one dimension twice. List each once.")
    return wrapped


def to_tuple(value: int | Sequence[int]) -> Shape:
    return tuple(value) if isinstance(value, Sequence) else (value,)


def invert_permutation(order: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def splice_tuple[T](shape: tuple[T, ...], dim: int, *sizes: T) -> tuple[T, ...]:
    """`shape` with element `dim` replaced by `sizes`."""
    return (*shape[:dim], *sizes, *shape[dim + 1 :])


def check_rank(ndim: int) -> None:
    if ndim > MAX_RANK:
        raise RuntimeError(f"{ndim} dimensions exceed the limit of {MAX_RANK}. Merge some of them.")


def validate_shape(sizes: Iterable[int]) -> Shape:
    """`sizes` as a shape. It raises if no view can have that shape."""
    shape = tuple(map(operator.index, sizes))
    check_rank(len(shape))
    if any(size < 0 for size in shape):
        raise RuntimeError(f"shape {shape} has a negative size. Sizes must be 0 or more.")
    if math.prod(size for size in shape if size) > MAX_EXTENT:
        raise RuntimeError(f"the sizes {shape} overflow: keep their product below 2**59.")
    return shape


def computable_shape(sizes: Iterable[int]) -> Shape:
    """`sizes` as a shape. It raises if a kernel cannot read or write that shape."""
    shape = validate_shape(sizes)
    if math.prod(shape) > MAX_ELEMENTS:
        raise RuntimeError(
            f"shape {shape} has {math.prod(shape)} elements, past the limit of 2**31 - 1. Work on it in slices."
        )
    return shape


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, size in enumerate(shape, len(result) - len(shape)):
            if result[dim] == 1:
                result[dim] = size
            elif size not in (1, result[dim]):
                raise RuntimeError(
                    f"shapes {' and '.join(str(tuple(s)) for s in shapes)} do not broadcast: "
                    f"dimension {dim} has sizes {result[dim]} and {size}. "
                    "Counted from the right, sizes must be equal or 1."
                )
    return validate_shape(result)
