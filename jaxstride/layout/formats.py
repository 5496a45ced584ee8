"""Memory formats, and the rules that choose a result's strides from its inputs'."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from jaxstride.layout.core import Layout, Shape, broadcast_shapes


class memory_format(enum.Enum):
    """A named order of dimensions in memory."""

    contiguous_format = 0
    preserve_format = 1
    channels_last = 2
    channels_last_3d = 3

    def __repr__(self) -> str:
        return f"jaxstride.{self.name}"

    __str__ = __repr__
    __hash__ = object.__hash__  # `Enum.__hash__` is Python code, which would run on every cache lookup.


contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d

_ORDERS = {channels_last: (0, 2, 3, 1), channels_last_3d: (0, 2, 3, 4, 1)}
CHANNELS_LAST_OF_RANK = {4: channels_last, 5: channels_last_3d}


def _make_packed_layout(shape: Shape, order: Sequence[int]) -> Layout:
    """Like Layout.dense, but an empty dimension zeroes the strides outside it."""
    strides, step = [0] * len(shape), 1
    for dim in reversed(order):
        strides[dim] = step
        step *= shape[dim]
    return Layout(shape, tuple(strides))


def _check_format(format: memory_format) -> None:
    if not isinstance(format, memory_format):
        raise TypeError(f"memory_format must be a format such as js.channels_last, got {format!r}.")


def make_layout(shape: Sequence[int], format: memory_format | None) -> Layout:
    """The layout of a new tensor."""
    if format is None or format is contiguous_format:
        return Layout.contiguous(shape)
    _check_format(format)
    if format is preserve_format:
        raise RuntimeError("preserve_format has no layout to preserve here. Name a format, or use clone().")
    order = _ORDERS[format]
    if len(shape) != len(order):
        raise RuntimeError(
            f"{format.name} needs {len(order)} dimensions, got shape {tuple(shape)}. "
            "Use contiguous_format, or unsqueeze the missing dimensions."
        )
    return _make_packed_layout(tuple(shape), order)


def has_format(layout: Layout, format: memory_format) -> bool:
    _check_format(format)
    order = _ORDERS.get(format)
    if order is None:
        return layout.is_contiguous
    return layout.ndim == len(order) and layout.is_dense_in(order)


def suggest_format(layout: Layout) -> memory_format:
    """The format that the strides resemble, gaps allowed. Ties go to contiguous_format."""
    format = CHANNELS_LAST_OF_RANK.get(layout.ndim)
    if format is None or 0 in layout.shape or layout.strides[1] == 0:
        return contiguous_format
    min_stride = 0
    for dim in reversed(_ORDERS[format]):
        if layout.strides[dim] < min_stride or (dim == 0 and min_stride == layout.strides[1]):
            return contiguous_format
        min_stride = layout.strides[dim] * layout.shape[dim]
    return format


def find_common_format(layouts: Sequence[Layout]) -> memory_format:
    """Channels-last only if every layout suggests it."""
    formats = set(map(suggest_format, layouts))
    return formats.pop() if len(formats) == 1 else contiguous_format


def _compute_dim_order(shape: Shape, operand_strides: Sequence[Sequence[int]]) -> Shape:
    """Sort dimensions, outermost first. The first operand whose strides order two dimensions decides."""

    def is_outer_dim(a: int, b: int) -> bool | None:
        for strides in operand_strides:
            if strides[a] and strides[b]:
                if strides[a] != strides[b]:
                    return strides[a] > strides[b]
                if shape[a] > shape[b]:
                    return True
        return None

    # The relation is partial, so the outcome depends on this being an insertion sort.
    order = list(reversed(range(len(shape))))
    for current in range(1, len(order)):
        for other in reversed(range(current)):
            is_outer = is_outer_dim(order[other], order[current])
            if is_outer:
                order[other], order[current] = order[current], order[other]
                current = other
            elif is_outer is False:
                break
    return tuple(reversed(order))


def get_dim_order(layout: Layout) -> Shape:
    """The dimensions from outermost to innermost in memory."""
    if layout.is_contiguous and not has_format(layout, channels_last):
        return tuple(range(layout.ndim))
    if has_format(layout, channels_last) and not layout.is_contiguous:
        return _ORDERS[channels_last]
    return _compute_dim_order(layout.shape, [layout.strides])


def make_layout_like(layout: Layout, format: memory_format | None = None) -> Layout:
    """The layout of a copy. By default it closes gaps and keeps the order of dimensions."""
    if format is not None and format is not preserve_format:
        return make_layout(layout.shape, format)
    if layout.is_non_overlapping_and_dense:
        return layout.with_offset(0)
    return Layout.dense(layout.shape, _compute_dim_order(layout.shape, [layout.strides]))


def make_elementwise_layout(layouts: Sequence[Layout]) -> Layout:
    """The layout of a pointwise result, as PyTorch's TensorIterator picks it."""
    shape = broadcast_shapes(*(layout.shape for layout in layouts))
    if all(layout.shape == shape for layout in layouts):
        for format in (contiguous_format, channels_last):
            if all(has_format(layout, format) for layout in layouts):
                return make_layout(shape, format)
        if all(layout.is_non_overlapping_and_dense and layout.strides == layouts[0].strides for layout in layouts):
            return layouts[0].with_offset(0)
    order = _compute_dim_order(shape, [_broadcast_strides(layout, shape) for layout in layouts])
    return Layout.contiguous(shape) if order == tuple(range(len(shape))) else _make_packed_layout(shape, order)


def _broadcast_strides(layout: Layout, shape: Shape) -> list[int]:
    added = len(shape) - layout.ndim
    kept = zip(layout.dims, shape[added:], strict=True)
    return [0] * added + [stride if size == target else 0 for (size, stride), target in kept]


def make_column_major_layout(shape: Sequence[int]) -> Layout:
    """The layout of a batch of matrices in LAPACK's order."""
    ndim = len(shape)
    return Layout.dense(shape, (*range(ndim - 2), ndim - 1, ndim - 2) if ndim > 1 else range(ndim))
