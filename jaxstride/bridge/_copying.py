"""Copies a module for one call. Its closures refer to the copy, and its hooks still refer to the user's objects."""

from __future__ import annotations

import collections
import copy
import functools
import types
from typing import Any

import torch

from jaxstride._typing import Args, Function, Kwargs
from jaxstride.bridge._snapshot import CALLABLES, Snapshot, read_cell


class _SharingTensors(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> object:
        return args[0] if function is torch.Tensor.__deepcopy__ else function(*args, **(kwargs or {}))


def _get_references(value: Any) -> list[object]:
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values(), *vars(value).values()]
    cells = [x for cell in value.__closure__ or () for x in read_cell(cell).values()]
    return [*cells, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *vars(value).values()]


def _get_entries(container: object) -> list[tuple[Any, Any]]:
    """The keys and values of a list, a dict or an object's attributes."""
    mapping = container if isinstance(container, list | dict) else getattr(container, "__dict__", {})
    return list(enumerate(mapping) if isinstance(mapping, list) else mapping.items())


class ModuleCopier:
    """Objects reachable from a module's attributes are copied.

    Those reachable only from its functions and hooks are shared.
    """

    def __init__(self, model: torch.nn.Module) -> None:
        self.model, snapshot = model, Snapshot({"": model})
        self.tensors = snapshot.tensors
        self.shared = {id(value): value for value in snapshot.boundary if id(value) not in snapshot.objects}
        self._owned = snapshot.objects | {id(tensor): tensor for tensor in self.tensors.values()}
        self._empty = [x for x in self._owned.values() if type(x) in (dict, collections.OrderedDict, set) and not x]
        self._is_bound: dict[int, bool] = {}  # By id: whether a callable refers to something that the module owns.
        self._bound_entries = [
            (container, key, value)
            for container in snapshot.objects.values()
            for key, value in _get_entries(container)
            if isinstance(value, CALLABLES) and self._refers_to_owned(value)
        ]

    def _refers_to_owned(self, value: object) -> bool:
        if isinstance(value, CALLABLES) and id(value) not in self._is_bound:
            self._is_bound[id(value)] = False  # Ends the recursion if `value` refers to itself.
            self._is_bound[id(value)] = any([*map(self._refers_to_owned, _get_references(value))])
        return id(value) in self._owned or self._is_bound.get(id(value), False)

    def copy_module(self, replacements: dict[int, object]) -> torch.nn.Module:
        """Copy the module with `replacements`, by id. Other tensors are shared, and a write to one of those raises."""
        memo = {id(x): type(x)() for x in self._empty} | self.shared | {id(x): x for x in self.tensors.values()}
        memo |= replacements
        with _SharingTensors():
            copied = copy.deepcopy(self.model, memo)
        rebound: dict[int, object] = {}
        for container, key, value in self._bound_entries:
            target = memo.get(id(container), container)
            if target is not container and not isinstance(target, tuple):
                (target if isinstance(target, list | dict) else vars(target))[key] = self._rebind(value, memo, rebound)
        return copied

    def _rebind(self, value: Any, memo: dict[int, object], rebound: dict[int, object]) -> Any:
        """`value`, with its references redirected to the copy. `deepcopy` would share a function and its closure."""
        if not self._is_bound.get(id(value)):
            return memo.get(id(value), value) if id(value) in self._owned else value
        if id(value) in rebound:
            return rebound[id(value)]
        rebind = functools.partial(self._rebind, memo=memo, rebound=rebound)
        if isinstance(value, types.MethodType):
            return types.MethodType(rebind(value.__func__), rebind(value.__self__))
        if isinstance(value, functools.partial):
            keywords = {name: rebind(x) for name, x in value.keywords.items()}
            copied: Any = type(value)(rebind(value.func), *map(rebind, value.args), **keywords)
        else:
            old_cells = value.__closure__ or ()
            cells = [
                types.CellType() if any(map(self._refers_to_owned, read_cell(x).values())) else x for x in old_cells
            ]
            copied = rebound[id(value)] = types.FunctionType(value.__code__, value.__globals__, closure=tuple(cells))
            copied.__defaults__ = value.__defaults__ and tuple(map(rebind, value.__defaults__))
            copied.__kwdefaults__ = {name: rebind(x) for name, x in (value.__kwdefaults__ or {}).items()}
            for old, new in zip(old_cells, cells, strict=True):
                if new is not old:
                    new.cell_contents = rebind(old.cell_contents)
        vars(copied).update({name: rebind(x) for name, x in vars(value).items()})
        return copied
