"""Plans how to read a view out of the array that a storage holds.

A `SlicePlan` reshapes the array so that each dimension of the view advances along one axis, and takes
the slice that contains the view. Only the slice's start depends on the view's offset. `RowSplit`
steps then divide the slice into the view's dimensions.
"""

from __future__ import annotations

from typing import NamedTuple

from jaxstride.layout.core import Layout, Shape


class SlicePlan(NamedTuple):
    needs_flat_storage: bool  # Convert the array to flat storage first, because the view reads its gaps.
    order: Shape  # Transpose to this order,
    reshaped_shape: Shape  # reshape to this,
    slice_layout: Layout  # and slice out this shape, whose elements then sit at these strides.


class RowSplit(NamedTuple):
    """Replace `axis` by two: `rows` runs of `length` elements, which start `pitch` apart."""

    axis: int
    rows: int
    pitch: int
    length: int


class ViewLowering(NamedTuple):
    slice_plan: SlicePlan
    starts: Shape
    steps: tuple[RowSplit, ...]
    dims: Shape  # The view's dimension for each axis longer than 1 that the steps leave.


class _StridedDim(NamedTuple):
    """A dimension of the view, as steps along one axis."""

    dim: int
    size: int
    step: int


class _Axis(NamedTuple):
    size: int
    stride: int
    sources: Shape  # The array's dimensions that merge into it.
    start: int = 0
    strided_dims: tuple[_StridedDim, ...] = ()


def _compute_extent(strided_dims: tuple[_StridedDim, ...]) -> int:
    return 1 + sum((strided_dim.size - 1) * strided_dim.step for strided_dim in strided_dims)


def _compute_coordinates(position: int, axes: list[_Axis]) -> list[int] | None:
    coordinates = []
    for axis in axes:
        coordinate, position = divmod(position, axis.stride)
        coordinates.append(coordinate)
    return None if position or min(coordinates, default=0) < 0 else coordinates


def _assign_dims_to_axes(axes: list[_Axis], view: Layout) -> list[_Axis] | None:
    """Assign each dimension of the view to an axis. Axes are merged only if a dimension spans them."""
    dims = sorted(
        (dim for dim in view.dims_by_stride if view.strides[dim]), key=lambda dim: (-view.strides[dim], view.shape[dim])
    )
    starts, assignment = _compute_coordinates(view.offset, axes), []
    steps = {dim: output for dim in dims if (output := _compute_coordinates(view.strides[dim], axes))}
    if starts is None or len(steps) < len(dims):
        return None
    for i, axis in reversed(list(enumerate(axes))):
        strided_dims = tuple(_StridedDim(d, view.shape[d], steps[d][i]) for d in dims if steps[d][i])
        if starts[i] + _compute_extent(strided_dims) > axis.size or any(any(steps[w.dim][:i]) for w in strided_dims):
            outer = axes[i - 1]
            if i == 0 or outer.stride != axis.size * axis.stride:
                return None
            merged = _Axis(outer.size * axis.size, axis.stride, outer.sources + axis.sources)
            return _assign_dims_to_axes([*axes[: i - 1], merged, *axes[i + 1 :]], view)
        assignment.append(axis._replace(start=starts[i], strided_dims=strided_dims))
    return assignment


def _split_axis(axis: _Axis) -> list[_Axis]:
    """Divide an axis that several dimensions share, where a reshape can."""
    for pitch in (strided_dim.step for strided_dim in axis.strided_dims[:-1]):
        outer = tuple(w._replace(step=w.step // pitch) for w in axis.strided_dims if w.step % pitch == 0)
        inner = tuple(w for w in axis.strided_dims if w.step % pitch)
        row, column = divmod(axis.start, pitch)
        if inner and axis.size % pitch == 0 and column + _compute_extent(inner) <= pitch:
            return [
                *_split_axis(_Axis(axis.size // pitch, axis.stride * pitch, (), row, outer)),
                *_split_axis(_Axis(pitch, axis.stride, (), column, inner)),
            ]
    return [axis]


def make_flat_layout(array_layout: Layout) -> Layout:
    """The layout of the whole storage."""
    return Layout((array_layout.offset + array_layout.storage_length,), (1,))


def lower_view(array_layout: Layout, view: Layout) -> ViewLowering:
    """How to read a non-empty `view` from an array whose elements are stored at `array_layout`."""
    array_axes = [_Axis(*array_layout.dims[dim], (dim,)) for dim in array_layout.dims_by_stride]
    assignment = _assign_dims_to_axes(array_axes, view.with_offset(view.offset - array_layout.offset))
    if assignment is None:
        flat_lowering = lower_view(make_flat_layout(array_layout), view)
        return flat_lowering._replace(slice_plan=flat_lowering.slice_plan._replace(needs_flat_storage=True))
    assignment.sort(key=lambda axis: min(axis.sources))
    moved = (dim for axis in assignment for dim in axis.sources)
    order = tuple(dim if size == 1 else next(moved) for dim, size in enumerate(array_layout.shape))
    axes = [part for axis in assignment for part in _split_axis(axis)]
    sliced = Layout(tuple(_compute_extent(a.strided_dims) for a in axes), tuple(a.stride for a in axes))
    steps = tuple(
        RowSplit(i + j, strided_dim.size, strided_dim.step, _compute_extent(axis.strided_dims[j + 1 :]))
        for i, axis in reversed(list(enumerate(axes)))
        for j, strided_dim in enumerate(axis.strided_dims)
        if strided_dim.step > 1 or j + 1 < len(axis.strided_dims)
    )
    return ViewLowering(
        SlicePlan(False, order, tuple(axis.size for axis in axes), sliced),
        tuple(axis.start for axis in axes),
        steps,
        tuple(strided_dim.dim for axis in axes for strided_dim in axis.strided_dims),
    )
