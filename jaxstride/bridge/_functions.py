"""A function of PyTorch tensors as a pure function of jaxstride Tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
import torch

from jaxstride._tensor.annotations import Key
from jaxstride._tensor.thread_local_state import context, get_scope, is_eager, is_staging
from jaxstride._transforms.functionalize import (
    append_mutated_arguments,
    bind_arguments,
    get_signature_or_variadic,
    make_lost_argument_error,
    with_scope,
)
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _internals, _precision, _trees
from jaxstride.bridge._dispatch_mode import BridgeDispatchMode
from jaxstride.bridge._function_mode import call_in_mode
from jaxstride.bridge._side_effects import OpLog, analyze_changes
from jaxstride.bridge._snapshot import CONTENTS, DUPLICATE_SUFFIX, Changes, Marker, Snapshot
from jaxstride.bridge._tensor import BridgeTensor
from jaxstride.bridge._write_only import WriteOnly


def _is_key(value: PyTree) -> bool:
    """Whether `value` is a JAX key. Attention layers also have a parameter named `key`."""
    is_array = isinstance(value, jax.Array | np.ndarray)
    return is_array and (value.dtype == np.uint32 or jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def split_key(kwargs: Kwargs) -> Key:
    return kwargs.pop("key") if "key" in kwargs and (kwargs["key"] is None or _is_key(kwargs["key"])) else None


def _name_arguments(args: Args, kwargs: Kwargs) -> Kwargs:
    return {str(position): value for position, value in enumerate(args)} | kwargs


def _only_removes_keys(owner: object, old: PyTree, new: PyTree) -> bool:
    """Whether a change only removes keys, as `batch.pop("labels")` does.

    As under `jax.jit`, the call has its own dict.
    """
    return type(owner) is dict and all(key in old and old[key] is value for key, value in new.items())


def _make_lost_argument_error(fn: Function, path: str, args: Args, kwargs: Kwargs) -> RuntimeError:
    root = path.partition(".")[0].partition("[")[0]
    argument = args[int(root)] if root.isdigit() else kwargs[root]
    named = bind_arguments(get_signature_or_variadic(fn), args, kwargs).items()
    name = next(name for name, x in named if x is argument or (type(x) is tuple and id(argument) in map(id, x)))
    return make_lost_argument_error("bridge", name, name + path.removeprefix(root).removesuffix(CONTENTS))


def _find_lost_changes(fn: Function, arguments: Snapshot, result: PyTree, args: Args, kwargs: Kwargs) -> Changes:
    """The changes to the arguments' containers and objects that `result` does not return.

    Only an eager call can apply them.
    """
    if not arguments.find_changes():
        return {}
    returned = Snapshot({"": result}).objects
    changes = arguments.find_changes(lambda owner, *values: id(owner) in returned or _only_removes_keys(owner, *values))
    can_write_back = is_eager() and get_scope().parent is None
    for path, value in changes.items():
        if not (can_write_back and _trees.is_plain_data(value)) or _trees.get_tensors(value):
            raise _make_lost_argument_error(fn, path, args, kwargs)
    return changes


def run_in_mode(fn: Function, mode: BridgeDispatchMode, args: Args, kwargs: Kwargs) -> tuple[PyTree, Changes]:
    """The result, and the changes that must still be applied to the caller's arguments."""
    lost_changes: Changes = {}

    @functools.wraps(fn, updated=())
    def run_in_scope(*args: object, **kwargs: object) -> PyTree:
        copy_ids = set[int]()
        args, kwargs = _trees.wrap_tree((args, kwargs), mode.wrap_argument, copy_ids)
        arguments = Snapshot(_name_arguments(args, kwargs), can_enter=lambda value: id(value) in copy_ids)

        storages = {path: (x, x.elem._storage) for path, x in arguments.tensors.items() if isinstance(x, BridgeTensor)}

        def run_function() -> PyTree:
            result = fn(*args, **kwargs)
            if mode.log:
                leaves = _trees.get_leaves(result, {})
                mode.log.append("return", [x for x in leaves if _trees.is_plain_data(x) and type(x) is not WriteOnly])
            lost_changes.update(_find_lost_changes(fn, arguments, result, args, kwargs))
            if rebound := [
                path for path, (wrapper, storage) in storages.items() if wrapper.elem._storage is not storage
            ]:
                returned = set(map(id, _trees.get_tensors(result)))  # `x.data = y` gave these another storage.
                for path in (path for path in rebound if id(storages[path][0]) not in returned):
                    raise _make_lost_argument_error(fn, path, args, kwargs)
            return _trees.unwrap_tree(result, mode)

        result = call_in_mode(mode, run_function)
        mode.raise_deferred_error()
        return result

    seed = torch.default_generator.initial_seed()
    args, kwargs = _trees.tensors((args, kwargs))
    scoped = with_scope(run_in_scope, (), lambda storage: mode.mutations.get_last_writer(storage) or "bridge")
    result = scoped(*args, **kwargs)
    if torch.default_generator.initial_seed() != seed:
        raise RuntimeError(
            "bridge: torch.default_generator was seeded, which bridged random ops do not use. Call torch.manual_seed()."
        )
    return result, lost_changes


def make_trace_key(key: Key) -> Key:
    return jax.random.key(0) if key is None else key


def call_abstractly[R](function: Callable[..., R], *arguments: object) -> R:
    """Call `function` with traced arguments, and discard the trace."""
    results = []
    trace = functools.partial(jax.eval_shape, lambda *traced: results.append(function(*traced)), *arguments)
    context.call_with(trace, observer=None, written_storages=None)
    return results[0]


def format_name(name: str) -> str:
    return ".".join(
        part
        for part in name.removesuffix(CONTENTS).replace(DUPLICATE_SUFFIX, "").split(".")
        if part not in _internals.MODULE_REGISTRIES
    )


def _check_outside_changes(
    snapshot: Snapshot, run: Callable[[BridgeDispatchMode], object], key: Key, freeze_host_rng: bool
) -> None:
    """Raise if a trace changed Python state on which later calls depend. Those calls are cached, and run no Python."""
    changes = snapshot.find_changes()
    generators = [name for name, value in changes.items() if value is Marker.RANDOM_STATE]
    if generators and not freeze_host_rng:
        snapshot.restore()
        raise RuntimeError(
            f"bridge: the code sampled from the host's random generator {format_name(generators[0])!r} under jit, so "
            "every call would repeat that sample. Use torch.rand() and key=, or accept it with freeze_host_rng=True."
        )
    if len(changes) == len(generators):
        return

    def trace_call(start: Changes) -> tuple[OpLog, Changes]:
        snapshot.restore()
        snapshot.assign(start)
        run(BridgeDispatchMode(make_trace_key(key), log := OpLog()))
        return log, snapshot.find_changes()

    is_opaque = any(value is Marker.OPAQUE for value in changes.values())
    try:
        is_harmless = not is_opaque and call_abstractly(lambda: analyze_changes(trace_call, False))
    finally:
        snapshot.restore()
    if not is_harmless:
        names = [name for name in changes if name not in generators]
        listed = ", ".join(repr(format_name(name)) for name in names[:5])
        line = next(filter(None, map(snapshot.find_source_line, names)), None)
        raise RuntimeError(
            f"bridge{f' at {line}' if line else ''}: the call changes {listed}, "
            "and a later call depends on that, but under jit Python runs only once. Pass that state as an argument "
            "with mutates=, keep it in a module given to bridge.module, or call this without jit."
        )
    snapshot.assign(changes)


def check_backward_hooks(named_holders: Iterable[tuple[str, torch.nn.Module | torch.Tensor]]) -> None:
    for name, container in named_holders:
        if _internals.has_backward_hooks(container):
            raise NotImplementedError(f"bridge: JAX would not call the backward hook of {name!r}. Remove it.")


def call_bridged(fn: Function, roots: Kwargs, key: Key, args: Args, kwargs: Kwargs, freeze_host_rng: bool) -> PyTree:
    """Make one bridged call. The Python state outside it is whatever `roots` refer to."""
    if context.bridge_mode is None:
        _internals.verify_interception()
    run = functools.partial(run_in_mode, fn, args=args, kwargs=kwargs)
    if is_eager():
        result, lost_changes = run(BridgeDispatchMode(key))
        if lost_changes:
            Snapshot(_name_arguments(args, kwargs)).assign(lost_changes)
        return result
    snapshot = Snapshot(
        roots | {f"argument {name}": x for name, x in _name_arguments(args, kwargs).items()}, follows_code=True
    )
    check_backward_hooks((type(x).__name__, x) for x in snapshot.objects.values() if isinstance(x, torch.nn.Module))
    is_staged = is_staging()
    if is_staged and context.bridge_mode is None and not _precision.is_autocast_in_cache_key():
        raise RuntimeError(
            "bridge: jit cannot see this autocast setting. Enter torch.autocast after importing the bridge."
        )
    result, _ = run(BridgeDispatchMode(key))
    if is_staged:
        _check_outside_changes(snapshot, run, key, freeze_host_rng)
    return result


def function(
    fn: Function | None = None, mutates: str | Sequence[str] = (), *, freeze_host_rng: bool = False
) -> Function:
    """Convert `fn`, which is written for PyTorch, to a pure function of Tensors that also takes `key=` for random ops.

    As in `js.functionalize`, an argument that it writes must be part of its result or named in `mutates`. With
    `freeze_host_rng`, `jit` may keep the values that `random` and NumPy generated during tracing.
    """
    if fn is None:
        return functools.partial(function, mutates=mutates, freeze_host_rng=freeze_host_rng)
    body, roots = append_mutated_arguments(fn, mutates), {getattr(fn, "__name__", type(fn).__name__): fn}

    @functools.wraps(fn, updated=())
    def call_function(*args: object, **kwargs: object) -> Any:
        return call_bridged(body, roots, split_key(kwargs), args, kwargs, freeze_host_rng)

    return call_function
