"""Helpers for ops that return views."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import to_device_array
from jaxstride._dispatch.out import OutMode, OutTarget
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.storage import Storage, ViewMeta
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import context, get_trace_state
from jaxstride._typing import Args, Function
from jaxstride.layout.core import Layout, Shape

_new = object.__new__
_INTS = frozenset({int})


def make_alias(input: Tensor, layout: Layout) -> Tensor:
    """A view of `input`'s storage. This runs no kernel."""
    view = _new(Tensor)  # `make_tensor`, inlined: this is most of the cost of a view.
    view._storage, view._layout, view._aux_data = input._storage, layout, None
    if context.observer is not None:
        context.observer.record_view(input, view)
    return view


def make_write_back_view(
    base: Tensor,
    read: Callable[[Tensor], Tensor],
    write: Callable[[Tensor, Tensor, OutTarget], object],
    array_layout: Layout | None = None,
    refresh: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """Return `read(base)` as an alias of `base`.

    `write(base, new, out)` is its inverse, and must pass `out` to an op. After a write to `base`, a detached alias is
    updated by `refresh(old, base)`.
    """
    base, first = make_tensor(base._storage, base._layout), read(base)
    layout = array_layout or first._layout

    def refresh_array(base: Tensor, old: Array) -> Array:
        return to_device_array(refresh(make_tensor(Storage(old, layout)), base) if refresh else read(base))

    def write_back(base: Tensor, new: Tensor) -> Array:
        write(base, new, OutTarget(base, OutMode.WRITE_BACK))
        return to_device_array(new)

    view_meta = ViewMeta(base, layout, refresh_array, write_back, refresh is not None, get_trace_state())
    return make_tensor(base._storage.derive_storage(to_device_array(first), layout, view_meta))


def take_snapshot(tensor: Tensor) -> Tensor:
    """A tensor with the current values, which later writes do not change."""
    return make_tensor(tensor._storage.derive_storage(tensor._storage.export_data()), tensor._layout)


@op
def assign(src: Tensor, dtype: DType) -> Tensor:
    """The identity op, called for its `out=`."""
    return result(values(src), dtype)


def to_index(value: SupportsIndex) -> int:
    if isinstance(value, bool):
        raise TypeError(f"expected an int, got {value}.")
    return operator.index(value)


@functools.lru_cache(maxsize=4096, typed=True)
def _apply_cached_rule(rule: Function, layout: Layout, *args: int) -> Any:
    if not _INTS.issuperset(map(type, args)):
        raise TypeError  # Keeps tensors out of the cache.
    return rule(layout, *args)


def apply_view_rule(rule: Function, layout: Layout, args: Args) -> Any:
    """Apply a rule of `layout.views` to arguments that are, or convert to, ints."""
    try:
        return _apply_cached_rule(rule, layout, *args)
    except TypeError:
        pass
    return _apply_cached_rule(rule, layout, *map(to_index, args))


def make_view(rule: Callable[..., Layout], input: Tensor, *args: object) -> Tensor:
    return make_alias(input, apply_view_rule(rule, input._layout, args))


def unpack_sizes(sizes: Args, keyword: object = None) -> Shape:
    """The ints of `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    if keyword is not None:
        if sizes:
            raise TypeError(f"got both {sizes} and {keyword}. Pass one of them.")
        sizes = (keyword,)
    if len(sizes) == 1 and type(sizes[0]) is not int:
        only = sizes[0]
        if isinstance(only, tuple | list | range) or getattr(only, "ndim", 0) > 0:
            return tuple(only)
    return sizes


def unpack_tensors(tensors: Args) -> list[Tensor]:
    """The tensors of `f(a, b)` or `f([a, b])`."""
    single = len(tensors) == 1 and isinstance(tensors[0], list | tuple)
    return [as_operand(tensor) for tensor in (tensors[0] if single else tensors)]
