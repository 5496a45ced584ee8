"""The layout of the same bytes as elements of another size."""

from __future__ import annotations

from jaxstride.layout.core import Layout


def split_elements(layout: Layout, ratio: int) -> Layout:
    """Each element as `ratio` parts, along a new last dimension."""
    return Layout((*layout.shape, ratio), (*(stride * ratio for stride in layout.strides), 1), layout.offset * ratio)


def merge_elements(layout: Layout, ratio: int, dim: int) -> Layout | None:
    """The layout of groups of `ratio` adjacent elements along `dim`, if they are aligned."""
    others = [stride for i, (size, stride) in enumerate(layout.dims) if i != dim and size != 1]
    if layout.strides[dim] != 1 or any(n % ratio for n in (layout.shape[dim], layout.offset, *others)):
        return None
    dims = [(size, stride // ratio) for size, stride in layout.dims]
    dims[dim] = (layout.shape[dim] // ratio, 1)
    return layout.with_dims(dims).with_offset(layout.offset // ratio)
