"""An `nn.Module` as a pure function of its parameters and its state. Each call runs on a copy of it."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import torch

from jaxstride._dispatch.signature import set_signature
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.errors import warn_user
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.tensor import Tensor, is_tensor
from jaxstride._tensor.thread_local_state import get_bridge_mode, is_staging
from jaxstride._transforms.functionalize import append_mutated_arguments, get_signature_or_variadic
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _internals, _trees
from jaxstride.bridge._aliases import AliasTable
from jaxstride.bridge._copying import ModuleCopier
from jaxstride.bridge._dispatch_mode import BridgeDispatchMode
from jaxstride.bridge._functions import (
    call_abstractly,
    call_bridged,
    check_backward_hooks,
    format_name,
    make_trace_key,
    run_in_mode,
    split_key,
)
from jaxstride.bridge._side_effects import HarmlessChanges, OpLog, analyze_changes, copy_changes, matches_masked
from jaxstride.bridge._snapshot import Changes, Marker, Snapshot
from jaxstride.bridge._tensor import BridgeTensor, copy_into_tensor, to_cpu_tensor
from jaxstride.bridge._write_only import WriteOnly

Named = dict[str, Any]
ATTRIBUTES_KEY = "_attributes"


class Attributes:
    """The entry `state["_attributes"]`: the plain attributes that calls have changed, by name, in `values`."""

    def __init__(self, values: Changes) -> None:
        self.values = values

    def __repr__(self) -> str:
        return f"Attributes({self.values!r})"


def _get_named_tensors(model: torch.nn.Module, remove_duplicate: bool = True) -> dict[str, torch.Tensor]:
    return dict(
        (
            *model.named_parameters(remove_duplicate=remove_duplicate),
            *model.named_buffers(remove_duplicate=remove_duplicate),
        )
    )


def _is_registered_tensor(name: str) -> bool:
    """Whether `name` is a parameter or a buffer, which is returned under its own name."""
    *_, parent, last = f".{name}".split(".")
    return parent in _internals.TENSOR_REGISTRIES or last.startswith(_internals.BUFFER_FLAGS)


def _can_carry(value: object) -> bool:
    return value is not Marker.OPAQUE and _trees.is_plain_data(value)


class _BridgedModule:
    def __init__(
        self, model: torch.nn.Module, method: str | None, mutates: str | Sequence[str], freeze_host_rng: bool
    ) -> None:
        registered, copier = _get_named_tensors(model), ModuleCopier(model)
        check_backward_hooks((*model.named_modules(), *registered.items()))
        self.aliases, self._method = AliasTable(registered), method or "__call__"
        self._mutates, self._freeze_host_rng = mutates, freeze_host_rng
        self._parameters = _make_apply_parameters(getattr(model, method or "forward"))
        base_ids = set(map(id, self.aliases.bases.values()))
        others = {name: x for name, x in copier.tensors.items() if id(x) not in base_ids}
        self._views = [x for name, x in others.items() if self.aliases.find_base(name, x)]
        view_ids = set(map(id, self._views))
        self._copier = ModuleCopier(
            copier.copy_module({id(x): x.detach().clone() for x in others.values() if id(x) not in view_ids})
        )
        if any(x is not registered[name] for name, x in _get_named_tensors(self._copier.model).items()):
            raise TypeError(f"bridge.module: a {type(model).__name__} copies its own tensors. Pass the Python module.")
        self._roots = {type(model).__name__: self._copier.model}
        reached = Snapshot(self._roots, follows_code=True).objects
        self._reached_originals = weakref.WeakSet(module for module in model.modules() if id(module) in reached)
        self._harmless: Changes = {}  # Applied before each call: cached constants and placeholders.
        self._recomputed: set[str] = set()  # Harmless changes that are not data, such as a new hook.
        self._has_been_staged = False

    def _copy_module(self, provided: dict[str, BridgeTensor]) -> torch.nn.Module:
        bases, mode = self.aliases.bases, get_bridge_mode()
        if missing := [name for name in bases if name not in provided]:
            raise KeyError(f"apply: params and state lack {missing}. Pass the dicts that bridge.module gave.")
        for name, original in bases.items():
            if isinstance(original, torch.nn.Parameter):
                torch.Tensor.requires_grad_(_internals.mark_as_parameter(provided[name]), original.requires_grad)
                provided[name].is_frozen = False
        find_alias = functools.partial(self.aliases.make_view, provided)
        mode.bind_module_tensors(((x, provided[name]) for name, x in bases.items()), find_alias)
        replacements = {id(x): find_alias(x) for x in self._views}
        module = self._copier.copy_module(replacements | {id(x): provided[name] for name, x in bases.items()})
        for name in provided.keys() - bases.keys() - self.aliases.view_names:  # An earlier call made this buffer.
            owner, _, last = name.rpartition(".")
            _internals.get_registries(module.get_submodule(owner))[1][last] = provided[name]
        return module

    def _run_copy(
        self, start: Changes, params: Named, state: Named, args: Args, kwargs: Kwargs
    ) -> tuple[PyTree, Named, Changes]:
        """The output, the new state, and the changes to attributes that `start` and `state` do not already cover."""
        provided, mode = {**params, **state}, get_bridge_mode()
        carried = provided.pop(ATTRIBUTES_KEY, Attributes({})).values
        module = self._copy_module(provided)
        snapshot = Snapshot({"": module}, can_enter=lambda value: id(value) not in self._copier.shared)
        snapshot.assign(copy_changes(self._harmless | start | carried))
        output = getattr(module, self._method)(*args, **kwargs)
        for name in self.aliases.overlapping_buffers:
            if location := mode.mutations.get_last_writer(provided[name].elem._storage.root):
                raise RuntimeError(f"{location}: {name!r} shares its memory with another tensor. Register its clone().")
        all_tensors = _get_named_tensors(module, remove_duplicate=False)
        params.update({name: all_tensors[name] for name in params})
        new = {
            name: x
            for name, x in _get_named_tensors(module).items()
            if name not in params and name not in self.aliases.view_names
        }
        state = {name: all_tensors[name] for name in state if name in all_tensors} | new
        current = snapshot.find_changes()
        current |= {name: snapshot.get_value(name) for name in carried.keys() | self._harmless.keys()}
        if carried:
            state[ATTRIBUTES_KEY] = _pack_attributes({name: current.pop(name) for name in carried})
        changes = {
            name: x for name, x in current.items() if not (_is_registered_tensor(name) or self._is_known(name, x))
        }
        return output, state, changes

    def _is_known(self, name: str, value: object) -> bool:
        if type(value) is WriteOnly and value.value_type is list:  # It replaced a container.
            return True
        return name in self._recomputed or (name in self._harmless and matches_masked(self._harmless[name], value))

    def _make_body(self, run: Function) -> Function:
        def run_module(params: Named, state: Named, /, *args: object, **kwargs: object) -> PyTree:
            return run(params, state, args, kwargs)

        set_signature(run_module, self._parameters)
        return append_mutated_arguments(run_module, self._mutates)

    def _analyze_changes(self, key: Key, args: Args, kwargs: Kwargs) -> HarmlessChanges | None:
        outside = Snapshot(self._roots | {"arguments": (args, kwargs)}, follows_code=True)
        leaves, structure = jax.tree.flatten(_trees.tensors((args, kwargs)), is_leaf=is_tensor)

        def trace_call(tensors: list[Tensor], start: Changes) -> tuple[OpLog, Changes]:
            remaining, changes = iter(tensors), Changes()

            def run_copy(*arguments: PyTree) -> PyTree:
                output, state, own_changes = self._run_copy(start, *arguments)
                changes.update(own_changes)
                return output, state

            arguments = jax.tree.unflatten(structure, [next(remaining) if is_tensor(x) else x for x in leaves])
            try:
                run_in_mode(
                    self._make_body(run_copy), BridgeDispatchMode(make_trace_key(key), log := OpLog()), *arguments
                )
            finally:
                outside.restore()  # Hooks have already run in the real call.
            return log, changes

        return call_abstractly(
            lambda tensors: analyze_changes(functools.partial(trace_call, tensors), True),
            list(filter(is_tensor, leaves)),
        )

    def _keep_changes(self, changes: Changes, names: list[str], state: Named, harmless: HarmlessChanges | None) -> None:
        """Store harmless changes on this object, and add the others to `state`.

        `changes` omits those that are not data.
        """
        if harmless and not all(map(_can_carry, harmless.values.values())):
            self._recomputed.update(names)
        elif harmless and (harmless.is_unbounded or not self._has_been_staged):
            # Otherwise a cached trace would miss them.
            self._harmless = self._harmless | harmless.values
        elif lost := [name for name in names if name not in changes]:
            raise RuntimeError(
                f"apply: the call changes the attribute {format_name(lost[0])!r}, which holds more than "
                "tensors and scalars, so it would be lost between calls. Make it in __init__, or keep it with "
                "register_buffer()."
            )
        else:
            carried = state[ATTRIBUTES_KEY].values if ATTRIBUTES_KEY in state else {}
            state[ATTRIBUTES_KEY] = _trees.tensors(Attributes(carried | changes))

    def apply(self, params: Named, state: Named, args: Args, kwargs: Kwargs) -> PyTree:
        key, args, names = split_key(kwargs), (dict(params), dict(state), *args), list[str]()

        def run_copy(*arguments: PyTree) -> PyTree:
            output, state, changes = self._run_copy({}, *arguments)
            names[:] = changes
            return output, state, {name: value for name, value in changes.items() if _can_carry(value)}

        originals = Snapshot(
            dict(zip(map(str, range(len(self._reached_originals))), self._reached_originals, strict=False))
        )
        result = call_bridged(self._make_body(run_copy), self._roots, key, args, kwargs, self._freeze_host_rng)
        if changed := originals.find_changes():
            originals.restore()
            raise RuntimeError(
                f"apply: a global or a hook's object reaches the original module, and the call changed its attribute "
                f"{format_name(next(iter(changed))).partition('.')[2]!r}. "
                "Reach the module through self, or through the hook's first argument."
            )
        (output, new_state, changes), *written = result if self._mutates else (result,)
        if names:
            self._keep_changes(changes, names, new_state, self._analyze_changes(key, args, kwargs))
        if is_staging():
            self._has_been_staged = True
            if (
                ATTRIBUTES_KEY in state
                and len({*map(jax.tree.structure, (state[ATTRIBUTES_KEY], new_state[ATTRIBUTES_KEY]))}) > 1
            ):
                warn_user(
                    f"apply: the plain attributes {list(state[ATTRIBUTES_KEY].values)} changed again, and jit compiles "
                    "for each new value. Keep them in tensors, with register_buffer()."
                )
        return output, new_state, *written


def _pack_attributes(values: Changes) -> Attributes:
    if lost := [name for name, value in values.items() if not _can_carry(value)]:
        raise RuntimeError(
            f"apply: the attribute {format_name(lost[0])!r} holds more than tensors and scalars, and would be lost."
        )
    return Attributes(values)


def _make_apply_parameters(forward: Function) -> list[inspect.Parameter]:
    own = get_signature_or_variadic(forward).parameters
    names = [name + "_" * (name in own) for name in ("params", "state")]
    return [*(inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names), *own.values()]


def module(
    model: torch.nn.Module,
    method: str | None = None,
    mutates: str | Sequence[str] = (),
    *,
    freeze_host_rng: bool = False,
) -> tuple[Function, Named, Named]:
    """`(apply, params, state)`, where `apply(params, state, *args, key=None, **kwargs)` gives `(output, state)`.

    `state` has the buffers and frozen parameters. `apply` calls the module as it is now, or its `method`.
    The final values of the arguments that `mutates` names follow the state. `freeze_host_rng` is as in `function`.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"bridge.module: got a {type(model).__name__}. Use bridge.function for a function.")
    bridged = _BridgedModule(model, method, mutates, freeze_host_rng)

    def apply(params: Named, state: Named, /, *args: object, **kwargs: object) -> PyTree:
        return bridged.apply(params, state, args, kwargs)

    params, state = Named(), Named()
    for name, x in bridged.aliases.bases.items():
        (params if x.requires_grad and isinstance(x, torch.nn.Parameter) else state)[name] = _trees.tensors(x)
    return apply, params, state


def _is_unfilled_buffer(model: torch.nn.Module, name: str) -> bool:
    owner, _, last = name.rpartition(".")
    module = dict(model.named_modules(remove_duplicate=False)).get(owner)
    return module is not None and _internals.get_registries(module)[1].get(last, ...) is None


def load(model: torch.nn.Module, *values: Mapping[str, PyTree]) -> None:
    """Copy `params`, `state` or both into the module's own tensors. If any does not fit, nothing is copied."""
    targets, merged = (
        _get_named_tensors(model, remove_duplicate=False),
        {name: x for named in values for name, x in named.items()},
    )
    attributes = _trees.map_tensors(to_cpu_tensor, merged.pop(ATTRIBUTES_KEY, Attributes({})).values)
    sources = {name: as_operand(x) for name, x in merged.items()}
    for name, source in sources.items():
        if targets[name].shape != source.shape if name in targets else not _is_unfilled_buffer(model, name):
            output = f"shape {tuple(targets[name].shape)}" if name in targets else "no such tensor"
            raise ValueError(
                f"bridge.load: {name!r} has shape {tuple(source.shape)}, and the module has {output}. "
                "Pass the dicts of this module."
            )
    if attributes:
        Snapshot({"": model}).assign(attributes)
    with torch.no_grad():
        for name, source in sources.items():
            if name in targets:
                copy_into_tensor(targets[name], source)
            else:
                owner, _, last = name.rpartition(".")
                setattr(model.get_submodule(owner), last, to_cpu_tensor(source))
