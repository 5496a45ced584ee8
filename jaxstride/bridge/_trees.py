"""Converts the arguments and results of a bridged call: tensors in containers, output classes and caches."""

from __future__ import annotations

import collections
import copy
import enum
import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import numpy as np
import torch

from jaxstride._tensor.host import as_operand
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._typing import Function, PyTree
from jaxstride.bridge import _internals
from jaxstride.bridge._pytree_nodes import (
    BASES,
    DICTS,
    ORIGINAL_CLASSES,
    get_fields,
    get_node_class,
    is_tensor_like,
    make_instance,
    rebuild_named_tuple,
)
from jaxstride.bridge._tensor import BridgeTensor, from_torch
from jaxstride.bridge._write_only import WriteOnly
from jaxstride.layout.core import Layout

if TYPE_CHECKING:
    from jaxstride.bridge._dispatch_mode import BridgeDispatchMode

type _StorageKey = tuple[int, torch.dtype, bool, bool]  # The address, the dtype, and the conjugate and negative bits.
_ATOMS = (int, float, complex, str, bytes, types.NoneType, type, enum.Enum, np.generic, torch.dtype, torch.device)
_OPAQUE = (
    WriteOnly,
    *_ATOMS,
    torch.nn.Module,
    types.FunctionType,
    types.MethodType,
    types.ModuleType,
    functools.partial,
)


def get_parts(value: PyTree) -> tuple[list[PyTree], Callable[[list[PyTree], bool], PyTree]] | None:
    """The children of a container or an object, and a function that rebuilds it for JAX or for PyTorch."""
    kind = type(value)
    if isinstance(value, _OPAQUE) or is_tensor_like(value):
        return None
    if kind in DICTS:
        return list(value.values()), lambda new, _: copy.copy(value) | dict(zip(value, new, strict=True))
    if isinstance(value, tuple) and kind.__module__ == "torch.return_types":
        return list(value), lambda new, _: rebuild_named_tuple(kind, new)
    if kind not in ORIGINAL_CLASSES and not jax.tree_util.all_leaves([value]):
        children, tree = jax.tree.flatten(value, is_leaf=lambda x: x is not value)
        return children, lambda new, _: jax.tree.unflatten(tree, new)
    if isinstance(value, tuple) or not (hasattr(value, "__dict__") or hasattr(kind, "__slots__")):
        return (list(value), lambda new, _: tuple(new)) if kind is torch.Size else None
    if getattr(kind.__new__, "__self__", object) not in BASES:  # A C type, whose state is inaccessible.
        return None
    cls, (items, attributes) = ORIGINAL_CLASSES.get(kind, kind), get_fields(value)

    def rebuild_object(new: list[PyTree], is_for_jax: bool) -> PyTree:
        fields = dict(zip(items, new, strict=False)), dict(zip(attributes, new[len(items) :], strict=True))
        return make_instance(get_node_class(cls) if is_for_jax else cls, *fields)

    return [*items.values(), *attributes.values()], rebuild_object


def get_leaves(tree: PyTree, batch_statistic: dict[int, PyTree]) -> list[PyTree]:
    parts = get_parts(tree)
    if parts is None or id(tree) in batch_statistic:
        return [tree] * (parts is None)
    batch_statistic[id(tree)] = tree
    return [leaf for part in parts[0] for leaf in get_leaves(part, batch_statistic)]


def get_tensors(tree: PyTree) -> list[PyTree]:
    return list(filter(is_tensor_like, get_leaves(tree, {})))


def _is_data(instance: object) -> bool:
    """Whether to copy an object. One that has no tensor and holds a resource, such as a queue, is passed as it is."""
    leaves = get_leaves(instance, {})
    return any(map(is_tensor_like, leaves)) or all(x is ... or isinstance(x, _ATOMS) for x in leaves)


def is_plain_data(tree: PyTree) -> bool:
    """Whether it holds only scalars and tensors, so that a pytree can carry all of it."""
    leaves = get_leaves(tree, {})
    return all(x is ... or isinstance(x, (WriteOnly, Tensor, torch.Tensor, *_ATOMS)) for x in leaves)


def map_tensors(function: Function, tree: PyTree, is_for_jax: bool = False, copy_ids: set[int] | None = None) -> PyTree:
    """A copy with `function` applied to each tensor.

    Shared objects stay shared. `copy_ids` collects the copies' ids.
    """
    done: dict[int, PyTree] = {}

    def visit_value(value: PyTree) -> PyTree:
        if type(value) is WriteOnly:
            value.raise_read_error()
        if id(value) in done and done[id(value)] is None:
            raise ValueError(
                f"bridge: a {type(value).__name__} contains itself, so it is not a pytree. Close over it instead."
            )
        if id(value) not in done:
            done[id(value)], parts = None, get_parts(value)
            if parts and (isinstance(value, (dict, list, tuple)) or type(value) in ORIGINAL_CLASSES or _is_data(value)):
                done[id(value)] = value, parts[1](list(map(visit_value, parts[0])), is_for_jax)
            else:
                done[id(value)] = value, function(value) if is_tensor_like(value) else value
        return done[id(value)][1]

    try:
        return visit_value(tree)
    finally:
        if copy_ids is not None:
            copy_ids.update(id(entry[1]) for entry in done.values() if entry and entry[0] is not entry[1])
        visit_value = None  # type: ignore[assignment]  # As a reference cycle it would keep the tensors.


def wrap_tree(tree: PyTree, wrap: Callable[[Tensor], BridgeTensor], copy_ids: set[int] | None = None) -> PyTree:
    return map_tensors(lambda x: wrap(as_operand(x)), tree, copy_ids=copy_ids)


def unwrap_tree(tree: PyTree, mode: BridgeDispatchMode) -> PyTree:
    def unwrap_tensor(value: PyTree) -> PyTree:
        if isinstance(value, BridgeTensor) and type(value) is not BridgeTensor:
            value.to_real_tensor()  # Raises, because a masked selection has no static size.
        return mode.lift_tensor(value).elem if isinstance(value, torch.Tensor) else value

    return map_tensors(unwrap_tensor, tree, is_for_jax=True)


def tensors(tree: PyTree) -> PyTree:
    """Copy each PyTorch tensor in `tree` to a Tensor, with its strides. Objects such as caches become pytrees."""

    def get_storage_key(x: torch.Tensor) -> _StorageKey:
        return x.untyped_storage().data_ptr(), x.dtype, x.is_conj(), x.is_neg()

    def is_real(x: object) -> bool:
        return isinstance(x, torch.Tensor) and not isinstance(x, BridgeTensor) and x.layout is torch.strided

    @functools.cache
    def copy_storage(key: _StorageKey) -> Tensor:
        x = groups[key][0]
        return from_torch(x.as_strided((x.untyped_storage().nbytes() // x.itemsize,), (1,), 0))

    def convert_tensor(x: PyTree) -> Tensor:
        if not is_real(x):
            return x.elem if isinstance(x, BridgeTensor) else from_torch(x) if torch.is_tensor(x) else as_operand(x)
        group, size = groups[get_storage_key(x)], x.untyped_storage().nbytes()
        layout, visible = Layout(tuple(x.shape), x.stride(), x.storage_offset()), sum(x.nbytes for x in group)
        owns_storage = len(group) == 1 and layout.is_non_overlapping_and_dense and size == visible
        # Views keep their offsets and aliasing, unless they cover a small part of a large storage.
        return (
            from_torch(x)
            if owns_storage or not x.numel() or size > 2 * visible + 2**20
            else make_tensor(copy_storage(get_storage_key(x))._storage, layout)
        )

    with _internals.disable_dispatch_modes():
        groups = collections.defaultdict(list)
        for x in {id(x): x for x in get_tensors(tree) if is_real(x)}.values():
            groups[get_storage_key(x)].append(x)
        return map_tensors(convert_tensor, tree, is_for_jax=True)
