"""Each view as a function from a Layout and integers to a Layout over the same storage."""

from __future__ import annotations

import math
from typing import NamedTuple

from jaxstride.layout import formats
from jaxstride.layout.core import MAX_EXTENT, Layout, Shape, validate_shape, wrap_dim, wrap_dims


def permute(layout: Layout, *order: int) -> Layout:
    if len(order) != layout.ndim:
        raise RuntimeError(f"{order} must list each dimension of shape {layout.shape} once.")
    dims = layout.dims
    return layout.with_dims([dims[dim] for dim in wrap_dims(order, layout.ndim)])


def transpose(layout: Layout, dim0: int, dim1: int) -> Layout:
    a, b = wrap_dim(dim0, layout.ndim), wrap_dim(dim1, layout.ndim)
    return permute(layout, *({a: b, b: a}.get(dim, dim) for dim in range(layout.ndim)))


def movedim(layout: Layout, *ends: int) -> Layout:
    """`ends` holds the sources, then as many destinations."""
    half = len(ends) // 2
    sources, targets = wrap_dims(ends[:half], layout.ndim), wrap_dims(ends[half:], layout.ndim)
    moved = dict(zip(targets, sources, strict=True))
    others = (dim for dim in range(layout.ndim) if dim not in sources)
    return permute(layout, *(moved[d] if d in moved else next(others) for d in range(layout.ndim)))


def squeeze(layout: Layout, *dims: int) -> Layout:
    selected = wrap_dims(dims, layout.ndim)
    return layout.with_dims([d for i, d in enumerate(layout.dims) if d[0] != 1 or i not in selected])


def unsqueeze(layout: Layout, dim: int) -> Layout:
    dim, dims = wrap_dim(dim, layout.ndim + 1), layout.dims
    dims.insert(dim, (1, math.prod(dims[dim]) if dim < len(dims) else 1))
    return layout.with_dims(dims)


def expand(layout: Layout, *sizes: int) -> Layout:
    added = len(sizes) - layout.ndim
    if added < 0 or -1 in sizes[:added]:
        raise RuntimeError(
            f"shape {layout.shape} cannot become {sizes}. "
            "Give a size for every dimension, and -1 only for those that exist."
        )
    dims = [(1, 0)] * added + layout.dims
    for dim in reversed(range(len(sizes))):
        size, stride = dims[dim]
        if dim < added and layout.ndim:
            stride = math.prod(dims[dim + 1])
        if sizes[dim] not in (-1, size):
            if size != 1:
                raise RuntimeError(
                    f"shape {layout.shape} cannot become {sizes}: only a size of 1 can grow, "
                    f"and dimension {dim - added} has {size}. Use repeat() to copy."
                )
            size, stride = sizes[dim], 0
        dims[dim] = (size, stride)
    validate_shape(size for size, _ in dims)
    return layout.with_dims(dims)


def _wrap_existing_dim(layout: Layout, dim: int, error: type[Exception]) -> int:
    if not layout.ndim:
        raise error("a 0-dim tensor has no dimension to index. Use unsqueeze(0) first.")
    return wrap_dim(dim, layout.ndim)


def narrow(layout: Layout, dim: int, start: int, length: int) -> Layout:
    if length < 0:
        raise RuntimeError(f"length must not be negative, got {length}.")
    dim, dims = _wrap_existing_dim(layout, dim, RuntimeError), layout.dims
    size, stride = dims[dim]
    if not -size <= start <= size:
        raise IndexError(f"start {start} is out of range. Use one from {-size} to {size}.")
    start += size if start < 0 else 0
    if length > size - start:
        raise RuntimeError(
            f"length {length} from {start} does not fit dimension {dim} of shape {layout.shape}. "
            f"Use a length from 0 to {size - start}."
        )
    dims[dim] = (length, stride)
    return layout.with_dims(dims, start * stride)


def wrap_index(index: int, size: int, dim: int) -> int:
    if not -size <= index < size:
        raise IndexError(
            f"index {index} is out of range for dimension {dim}, which has size {size}. "
            f"It must satisfy {-size} <= index < {size}."
        )
    return index % size


def select(layout: Layout, dim: int, index: int) -> Layout:
    dim, dims = _wrap_existing_dim(layout, dim, IndexError), layout.dims
    size, stride = dims.pop(dim)
    return layout.with_dims(dims, wrap_index(index, size, dim) * stride)


def apply_subscript(layout: Layout, items: tuple[object, ...]) -> Layout | None:
    """Index with ints, slices, None and one Ellipsis. None if `items` holds anything else."""
    old_shape, old_strides, offset = layout
    shape: list[int] = []
    strides: list[int] = []
    dim, ndim = 0, len(old_shape)
    for item in items:
        if item is None:
            shape.append(1)
            strides.append(old_shape[dim] * old_strides[dim] if dim < ndim else 1)
        elif item is ...:
            later = items[[other is ... for other in items].index(True) + 1 :]
            end = max(dim, ndim - sum(other is not None and other is not ... for other in later))
            shape += old_shape[dim:end]
            strides += old_strides[dim:end]
            dim = end
        elif type(item) is slice and dim < ndim:
            start, stop, step = item.indices(old_shape[dim])
            if step < 0:
                raise ValueError(f"a slice's step must be positive, got {step}. Use flip().")
            shape.append((stop - start + step - 1) // step if stop > start else 0)
            strides.append(old_strides[dim] * step)
            offset += old_strides[dim] * start
            dim += 1
        elif type(item) is int and dim < ndim:
            offset += old_strides[dim] * wrap_index(item, old_shape[dim], dim)
            dim += 1
        else:
            return None
    fields = (*shape, *old_shape[dim:]), (*strides, *old_strides[dim:]), offset
    return tuple.__new__(Layout, fields)  # A third of the cost of calling Layout.


def unfold(layout: Layout, dim: int, size: int, step: int) -> Layout:
    dim, dims = wrap_dim(dim, layout.ndim), layout.dims
    length, stride = dims[dim] if dims else (1, 1)
    if not 0 <= size <= length or step <= 0:
        raise RuntimeError(
            f"got size {size} and step {step} for a dimension of {length}. "
            f"Use a size from 0 to {length} and a positive step."
        )
    if dims:
        dims[dim] = ((length - size) // step + 1, stride * step)
    return layout.with_dims([*dims, (size, stride)])


def diagonal(layout: Layout, offset: int, dim1: int, dim2: int) -> Layout:
    pair, dims = wrap_dims((dim1, dim2), layout.ndim), layout.dims
    (rows, row_stride), (columns, column_stride) = dims[pair[0]], dims[pair[1]]
    row, column = max(-offset, 0), max(offset, 0)
    size = max(min(rows - row, columns - column), 0)
    kept = [d for i, d in enumerate(dims) if i not in pair]
    shift = row * row_stride + column * column_stride if size else 0
    return layout.with_dims([*kept, (size, row_stride + column_stride)], shift)


def make_strided_layout(shape: Shape, strides: Shape, offset: int) -> Layout:
    layout = Layout(validate_shape(shape), strides, offset)
    if len(shape) != len(strides):
        raise RuntimeError(f"shape {shape} needs one stride for each dimension, got {strides}.")
    if offset < 0 or any(stride < 0 for stride in strides):
        raise RuntimeError(f"strides {strides} and offset {offset} must not be negative. Use flip() to reverse.")
    if layout.storage_length > MAX_EXTENT:
        raise RuntimeError(f"shape {shape} with strides {strides} overflows. Use smaller strides.")
    return layout


def infer_shape(sizes: Shape, numel: int) -> Shape:
    """`sizes` with its -1, if any, resolved so that it holds `numel` elements."""
    known = math.prod(size for size in sizes if size != -1)
    shape = sizes
    if sizes.count(-1) == 1 and known > 0:
        shape = tuple(numel // known if size == -1 else size for size in sizes)
    if math.prod(shape) != numel or min(shape, default=0) < 0:
        raise RuntimeError(
            f"shape {sizes} does not hold exactly {numel} elements. The sizes must multiply to "
            "that, and one of them may be -1 if no other is 0."
        )
    return validate_shape(shape)


def reshape(layout: Layout, *sizes: int) -> Layout | None:
    """The same elements in another shape, or None if no strides can describe that."""
    shape = infer_shape(sizes, layout.numel)
    if 0 in shape or not layout.ndim:
        return layout if shape == layout.shape else Layout.contiguous(shape).with_offset(layout.offset)
    # Runs of dimensions that merge in memory, innermost first, as [elements, innermost stride].
    runs = [[1, layout.strides[-1]]]
    for size, stride in reversed(layout.dims):
        if size != 1 and stride != math.prod(runs[-1]):
            runs.append([1, stride])
        runs[-1][0] *= size
    strides, dim = [0] * len(shape), len(shape) - 1
    for count, stride in runs:
        covered = 1
        while dim >= 0 and (covered < count or shape[dim] == 1):
            strides[dim] = covered * stride
            covered *= shape[dim]
            dim -= 1
        if covered != count:
            return None
    return Layout(shape, tuple(strides), layout.offset)


def view(layout: Layout, *sizes: int) -> Layout:
    viewed = reshape(layout, *sizes)
    if viewed is None:
        raise RuntimeError(
            f"shape {layout.shape} with strides {layout.strides} has no view of shape {sizes}, "
            f"because its dimensions do not merge in memory. Use .reshape({sizes}), which copies."
        )
    return viewed


def drop_expansion(layout: Layout) -> Layout:
    """`layout` with size 1 in each dimension of stride 0."""
    return layout.with_dims([(size if stride else min(size, 1), stride) for size, stride in layout.dims])


def make_owning_layout(layout: Layout) -> Layout:
    """The same strides for a new storage, or dense strides if elements would overlap."""
    return formats.make_layout_like(layout) if layout.may_overlap else layout.with_offset(0)


class Window(NamedTuple):
    """A `number` of windows along `axis` that start `step` apart, each of `size` elements `dilation` apart."""

    axis: int
    window_count: int
    size: int
    step: int
    dilation: int


def invert_unfold(layout: Layout, inner: Shape) -> tuple[Layout, dict[int, Window]] | None:
    """Undo `unfold` for those `inner` dimensions that overlap another, if that halves the elements.

    Returns a layout in which they have size 1, and the windows that each of them stood for.
    """
    dims, output = layout.dims, dict[int, Window]()
    for dim in sorted(inner, reverse=True) if layout.may_overlap else ():
        (size, stride), gathered = dims[dim], [window.axis for window in output.values()]
        choices = []
        for axis, (count, pitch) in enumerate(dims):
            if pitch and stride and (axis < dim or axis not in inner) and axis not in gathered and dim not in gathered:
                unit = math.gcd(pitch, stride)
                length = ((count - 1) * pitch + (size - 1) * stride) // unit + 1
                choices.append((length / (count * size), length, unit, axis, count, pitch))
        if choices and min(choices)[0] < 1:
            _, length, unit, axis, count, pitch = min(choices)
            output[dim] = Window(axis, count, size, pitch // unit, stride // unit)
            dims[axis], dims[dim] = (length, unit), (1, stride)
    base_layout = layout.with_dims(dims)
    return (base_layout, output) if output and 2 * base_layout.numel <= layout.numel else None
