"""NumPy rules for gather and scatter, which become advanced indexing of the operand's leading axes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax

from jaxstride._numpy.registry import Aval, Values, register_rule, require_support
from jaxstride._typing import Args, Function
from jaxstride.layout.core import Shape, invert_permutation

type _Axes = Sequence[int]


class _Indexer:
    """`arrange(x)[make_index(indices)]` has the batch axes of `indices`, then the axes of each window."""

    def __init__(self, x: Aval, indices: Aval, window: Shape, axes: _Axes, batching: tuple[_Axes, _Axes]) -> None:
        require_support(x.size and axes)
        self._window, self._count, self.batch_shape = window, len(axes), indices.shape[:-1]
        self._order = (*axes, *batching[0], *(i for i in range(x.ndim) if i not in (*axes, *batching[0])))
        self._limits = np.array([x.shape[axis] - window[axis] for axis in axes])
        self._positions = [np.indices(self.batch_shape, sparse=True)[axis] for axis in batching[1]]
        # NumPy would wrap a negative index. As an unsigned one it raises IndexError.
        self._unsigned = np.dtype(f"u{indices.dtype.itemsize}") if indices.dtype.itemsize == 4 else None
        self._strides_windows = any(window[axis] != 1 for axis in axes)
        self._kept = tuple(slice(window[axis]) for axis in self._order[len(axes) + len(batching[0]) :])
        self.window_order = range(x.ndim) if self._strides_windows else self._order[len(axes) + len(batching[0]) :]

    def arrange(self, x: Values) -> Values:
        if not self._strides_windows:
            return x.transpose(self._order)
        windows = np.lib.stride_tricks.sliding_window_view(x, self._window, writeable=x.flags.writeable)
        return windows.transpose(*self._order, *range(x.ndim, 2 * x.ndim))

    def _make_index(self, indices: Values) -> Args:
        columns = [indices[..., i] for i in range(self._count)]
        return (*columns, *self._positions, *((0,) * len(self._kept) if self._strides_windows else self._kept))

    def make_unchecked_index(self, indices: Values) -> Args:
        """An index that raises IndexError if a window is out of bounds."""
        if self._unsigned is None and (indices < 0).any():
            raise IndexError
        return self._make_index(indices if self._unsigned is None else indices.view(self._unsigned))

    def clip_index(self, indices: Values) -> tuple[Args, Values]:
        """The index of the nearest windows that are in bounds, and which of them were in bounds already."""
        clipped = np.where(indices > self._limits, self._limits, np.maximum(indices, 0).astype(np.intp))
        return self._make_index(clipped), (clipped == indices).all(-1)

    def get_block_layout(self, window_axes: _Axes, dropped: Shape, rank: int) -> tuple[Shape, Shape]:
        """The shape of the indexed block without its dropped axes, and where each of its axes is in XLA's order."""
        kept = [axis for axis in range(len(self._window)) if axis not in dropped]
        axes = [axis for axis in self.window_order if axis in kept]
        batch_axes = [axis for axis in range(rank) if axis not in window_axes]
        shape = (*self.batch_shape, *(self._window[axis] for axis in axes))
        return shape, (*batch_axes, *(window_axes[kept.index(axis)] for axis in axes))


@register_rule("gather", lambda out, x, indices, **_: out.size + 12 * indices.size)
def _build_gather(
    out: Aval,
    x: Aval,
    indices: Aval,
    dimension_numbers: lax.GatherDimensionNumbers,
    slice_sizes: Shape,
    mode: object,
    fill_value: object,
    **_: object,
) -> Function:
    if not out.size:
        return lambda *_: np.zeros(out.shape, out.dtype)
    numbers = dimension_numbers
    batching = numbers.operand_batching_dims, numbers.start_indices_batching_dims
    indexer = _Indexer(x, indices, slice_sizes, numbers.start_index_map, batching)
    shape, axes = indexer.get_block_layout(numbers.offset_dims, (*numbers.collapsed_slice_dims, *batching[0]), out.ndim)
    order, is_filled = invert_permutation(axes), mode == lax.GatherScatterMode.FILL_OR_DROP

    def gather_windows(x: Values, indices: Values) -> Values:
        try:
            block = indexer.arrange(x)[indexer.make_unchecked_index(indices)].reshape(shape)
        except IndexError:
            index, is_inside = indexer.clip_index(indices)
            block = np.array(indexer.arrange(x)[index]).reshape(shape)
            if is_filled:
                block[~is_inside] = np.array(fill_value).astype(out.dtype)
        return block.transpose(order)

    return gather_windows


def _build_scatter(
    ufunc: np.ufunc | None,
    out: Aval,
    x: Aval,
    indices: Aval,
    updates: Aval,
    dimension_numbers: lax.ScatterDimensionNumbers,
    **params: Any,
) -> Function:
    require_support(ufunc or params["update_jaxpr"] is None)
    if not updates.size:
        return lambda x, *_: x.copy()
    numbers, sizes = dimension_numbers, (updates.shape[axis] for axis in dimension_numbers.update_window_dims)
    batching = numbers.operand_batching_dims, numbers.scatter_indices_batching_dims
    dropped = (*numbers.inserted_window_dims, *batching[0])
    window = tuple(1 if axis in dropped else next(sizes) for axis in range(x.ndim))
    indexer = _Indexer(x, indices, window, numbers.scatter_dims_to_operand_dims, batching)
    _, axes = indexer.get_block_layout(numbers.update_window_dims, dropped, updates.ndim)
    shape = (*indexer.batch_shape, *(window[axis] for axis in indexer.window_order))
    write: Function = ufunc.at if ufunc else operator.setitem

    def scatter_windows(x: Values, indices: Values, updates: Values) -> Values:
        # With row-major operands, NumPy writes repeated indices in order.
        result, indices = np.array(x), np.asarray(indices, order="C")
        updates = np.asarray(updates.transpose(axes).reshape(shape), order="C")
        try:
            write(indexer.arrange(result), indexer.make_unchecked_index(indices), updates)
        except IndexError:
            result, (index, is_inside) = np.array(x), indexer.clip_index(indices)
            if params["mode"] != lax.GatherScatterMode.CLIP:
                index = tuple(
                    np.broadcast_to(i, is_inside.shape)[is_inside] if hasattr(i, "ndim") else i for i in index
                )
                updates = updates[is_inside]
            write(indexer.arrange(result), index, updates)
        return result

    return scatter_windows


def _estimate_scatter_cost(out: Aval, x: Aval, indices: Aval, updates: Aval, **_: object) -> float:
    return 4 * out.size + 32 * updates.size


for _name, _ufunc in {"": None, "-add": np.add, "-mul": np.multiply, "-max": np.maximum, "-min": np.minimum}.items():
    register_rule(f"scatter{_name}", _estimate_scatter_cost)(functools.partial(_build_scatter, _ufunc))
