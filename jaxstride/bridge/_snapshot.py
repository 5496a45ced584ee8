"""A snapshot of the Python state that is reachable from some objects, to detect and undo a call's changes."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import dis
import enum
import functools
import gc
import operator
import pickle
import random
import sys
import types
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import torch

from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Function, Kwargs
from jaxstride.bridge import _internals
from jaxstride.bridge._write_only import WriteOnly


class Marker(enum.Enum):
    """A sentinel for the new value of a change."""

    DELETED = enum.auto()
    OPAQUE = enum.auto()  # The contents of an array or the position of an iterator changed.
    RANDOM_STATE = enum.auto()


Changes = dict[str, Any]  # From a name such as "block.step" or "block.history[:]" to its new value.

CONTENTS, DUPLICATE_SUFFIX = "[:]", "\0"
CALLABLES = (types.FunctionType, types.MethodType, functools.partial)
_C_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)
RANDOM_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_SCALAR_TYPES = frozenset({bool, int, float, complex, str, bytes, types.NoneType, torch.dtype, torch.device})
_CONTAINER_TYPES = frozenset({dict, collections.OrderedDict, list, set})
_LEAVES = (Tensor, jax.Array, np.generic, enum.Enum, WriteOnly, types.ModuleType)
# Other threads change the objects of these packages, and no result depends on them.
_SERVICE_PACKAGES = frozenset(
    "_io _thread asyncio concurrent ipykernel jax jaxlib jaxstride logging multiprocessing queue threading tqdm".split()  # noqa: SIM905
)


@functools.cache
def _is_library(module_name: str) -> bool:
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return module_name.partition(".")[0] in (*sys.stdlib_module_names, "jaxstride") or "-packages" in path


@functools.lru_cache(maxsize=4096)
def _get_instructions(code: types.CodeType) -> list[tuple[str, str, str]]:
    """The opname, name and source line of each use of a variable or attribute, also in nested functions."""
    nested = (x for constant in code.co_consts if type(constant) is types.CodeType for x in _get_instructions(constant))
    own = (x for x in dis.get_instructions(code) if x.opname.endswith(("GLOBAL", "ATTR", "DEREF")) and x.positions)
    return [*((x.opname, x.argval, f"{code.co_filename}:{x.positions and x.positions.lineno}") for x in own), *nested]


def _hash_iterator(iterator: object) -> object:
    """An iterator has no interface to its position, so this reads the C structure after the object's header."""
    frame = getattr(iterator, "gi_frame", None)
    if frame:
        return frame.f_lasti, [*map(id, frame.f_locals.values())]
    return ctypes.string_at(id(iterator) + object.__basicsize__, type(iterator).__basicsize__ - object.__basicsize__)


def is_same_value(old: Any, new: Any) -> bool:
    """Identity, or equality for scalars and for containers of those."""
    kind = type(old)
    if old is new or kind is not type(new):
        return old is new
    if kind in (list, tuple, torch.Size):
        return len(old) == len(new) and all(map(is_same_value, old, new))
    if kind is dict:
        return is_same_value([*old.items()], [*new.items()])
    return (kind in _SCALAR_TYPES or issubclass(kind, np.generic)) and repr(old) == repr(new)


def _read_contents(container: Any) -> Any:
    return dict(dict.items(container)) if isinstance(container, dict) else list(container)


def _write_contents(container: Any, contents: Any) -> None:
    base: Any = next(
        x for x in (collections.OrderedDict, dict, list, set, collections.deque) if isinstance(container, x)
    )
    base.clear(container)
    if isinstance(container, dict):
        for key, value in contents.items():
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, contents)


class _Namespace(NamedTuple):
    """Named variables: an object's attributes, a function's globals, or one closure cell."""

    owner: object
    read: Callable[[], dict[str, object]]
    write: Callable[[str, object], None]
    saved: Kwargs


def _write_item(mapping: Kwargs, key: str, value: object) -> None:
    if value is Marker.DELETED:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def _write_attribute(owner: object, name: str, value: object) -> None:
    base: Any = type if isinstance(owner, type) else object
    if value is Marker.DELETED:
        base.__delattr__(owner, name or "cell_contents")
    else:
        base.__setattr__(owner, name or "cell_contents", value)


def read_cell(cell: types.CellType) -> dict[str, object]:
    with contextlib.suppress(ValueError):
        return {"": cell.cell_contents}
    return {}


def _read_slots(instance: object) -> dict[str, object]:
    state: Any = object.__getstate__(instance)
    return state[1] if type(state) is tuple else {}


def _join_name(path: str, key: str) -> str:
    return f"{path}.{key}" if path and key else path or key


class Snapshot:
    """The state of each object that `roots` reach and `can_enter` accepts.

    With `follows_code` it also covers closures, and the globals and class attributes of code outside installed
    packages. Without, it ends at functions, hooks, iterators and random generators, and lists those in `boundary`.
    """

    def __init__(
        self, roots: Kwargs, follows_code: bool = False, can_enter: Callable[[object], bool] | None = None
    ) -> None:
        self.objects: dict[int, Any] = {}
        self.boundary: list[object] = []
        self.tensors: dict[str, torch.Tensor] = {}
        self._follows_code = follows_code
        self._namespaces: dict[str, _Namespace] = {}
        self._containers: dict[str, tuple[Any, Any]] = {}
        # Empty containers. A module has a dozen, so they get a faster path.
        self._empty: list[tuple[str, str, Any]] = []
        self._opaque: dict[str, tuple[Function, Function | None, object]] = {}
        self._pending = collections.deque(roots.items())
        while self._pending:
            name, value = self._pending.popleft()
            is_new = type(value) not in _SCALAR_TYPES and id(value) not in self.objects
            if is_new and (can_enter is None or can_enter(value)):
                self._visit(name, value)
        if follows_code:
            self._add_opaque("random", random.getstate, random.setstate)
            self._add_opaque("numpy.random", np.random.get_state, np.random.set_state)

    def _visit(self, name: str, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, torch.Tensor):
            self.tensors[name] = value
            return
        if issubclass(kind, _LEAVES):
            return
        is_service = str(kind.__module__).partition(".")[0] in _SERVICE_PACKAGES and not issubclass(
            kind, torch.nn.Module
        )
        is_code = issubclass(kind, (*CALLABLES, *_C_METHODS, *RANDOM_GENERATORS, type)) or hasattr(kind, "__next__")
        if is_service or (is_code and not self._follows_code):
            self.boundary.append(value)
            return
        self.objects[id(value)] = value
        while name in self._containers or name in self._opaque:
            name += DUPLICATE_SUFFIX
        if isinstance(value, dict | list | set | collections.deque):
            self._containers[name] = value, (contents := _read_contents(value))
            self._add_items(name, contents)
        elif isinstance(value, tuple | frozenset):
            self._add_items(name, list(value))
        elif is_code:
            self._visit_code(name, value)
        elif kind is np.ndarray and value.flags.writeable and not value.dtype.hasobject:
            self._add_opaque(name, lambda: zlib.crc32(value.tobytes()), None)
        if kind in _CONTAINER_TYPES or isinstance(value, (type, types.MethodType)):
            return
        if isinstance(value, torch.nn.Module):
            self._visit_module(name, value)
        elif kind.__dictoffset__:
            self._add_dict(name, value, object.__getattribute__(value, "__dict__"))
        if hasattr(kind, "__slots__") and not isinstance(value, tuple):
            slots = functools.partial(_read_slots, value), functools.partial(_write_attribute, value)
            self._add_namespace(_join_name(name, "__slots__"), value, *slots)
        if self._follows_code:
            self._pending.append((kind.__name__, kind))

    def _visit_module(self, path: str, module: torch.nn.Module) -> None:
        attributes, pending, empty = vars(module), self._pending, self._empty
        self._namespaces[path] = _Namespace(
            module, attributes.copy, functools.partial(_write_item, attributes), attributes.copy()
        )
        for key, value in attributes.items():
            kind = type(value)
            if kind in _SCALAR_TYPES:
                continue
            if key in _internals.MODULE_REGISTRIES and kind is dict:
                self._add_dict(_join_name(path, key), module, value, children_path=path)
            elif kind in _CONTAINER_TYPES and not value and id(value) not in self.objects:
                self.objects[id(value)] = value
                empty.append((path, key, value))
            elif key.endswith("_hooks") and isinstance(value, dict) and not self._follows_code:
                self.objects[id(value)], self._containers[_join_name(path, key)] = value, (value, dict(value))
                self.boundary += value.values()
            else:
                pending.append((_join_name(path, key), value))

    def _visit_code(self, name: str, value: Any) -> None:
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._pending += (type(value.__self__).__name__, value.__self__), (name, value.__func__)
        elif isinstance(value, _C_METHODS):
            self._pending.append((name, value.__self__))
        elif isinstance(value, functools.partial):
            self._pending += (name, value.func), (f"{name}.args", value.args), (f"{name}.keywords", value.keywords)
        elif isinstance(value, type):
            self._visit_class(value.__name__, value)
        elif isinstance(value, np.random.Generator):
            source = value.bit_generator
            self._add_opaque(name, lambda: source.state, functools.partial(setattr, source, "state"))
        elif isinstance(value, np.random.RandomState):
            self._add_opaque(name, value.get_state, value.set_state)
        elif isinstance(value, random.Random):
            if not isinstance(value, random.SystemRandom):
                self._add_opaque(name, value.getstate, value.setstate)
        elif not type(value).__dictoffset__:
            self._add_opaque(name, functools.partial(_hash_iterator, value), None)
            if not isinstance(value, types.GeneratorType):  # `cycle`, `zip` and `map` advance other iterators.
                self._pending += ((name, x) for x in gc.get_referents(value) if hasattr(type(x), "__next__"))

    def _visit_class(self, name: str, cls: type) -> None:
        def read_attributes() -> dict[str, object]:
            return {key: x for key, x in vars(cls).items() if not key.startswith("__") or callable(x)}

        if not _is_library(cls.__module__):
            self._add_namespace(name, cls, read_attributes, functools.partial(_write_attribute, cls))
            self._pending += ((base.__name__, base) for base in cls.__bases__)
            for key, value in vars(cls).items():
                if isinstance(value, staticmethod | classmethod | property):
                    self._pending.append((key, value.fget if isinstance(value, property) else value.__func__))

    def _visit_function(self, function: types.FunctionType) -> None:
        name = function.__name__
        self._pending += (
            (f"{name}.__defaults__", function.__defaults__),
            (f"{name}.__kwdefaults__", function.__kwdefaults__),
        )
        for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if self.objects.setdefault(id(cell), None) is None:
                self.objects[id(cell)] = cell
                self._add_namespace(
                    variable, cell, functools.partial(read_cell, cell), functools.partial(_write_attribute, cell)
                )
        if _is_library(function.__globals__.get("__name__") or "__main__"):
            return
        instructions, variables = _get_instructions(function.__code__), function.__globals__
        for variable in dict.fromkeys(variable for opname, variable, _ in instructions if opname.endswith("GLOBAL")):
            self._add_global(variables, variable)
            if isinstance(module := variables.get(variable), types.ModuleType) and not _is_library(module.__name__):
                for attribute in vars(module).keys() & {attribute for _, attribute, _ in instructions}:
                    self._add_global(vars(module), attribute)

    def _add_global(self, variables: Kwargs, key: str) -> None:
        if (name := f"{variables.get('__name__', '__main__')}.{key}") not in self._namespaces:
            self._add_namespace(
                name,
                None,
                lambda: {"": variables[key]} if key in variables else {},
                lambda _, value: _write_item(variables, key, value),
            )

    def _add_items(self, name: str, contents: Any) -> None:
        is_dict = type(contents) is dict
        if not _SCALAR_TYPES.issuperset(map(type, contents.values() if is_dict else contents)):
            items = contents.items() if is_dict else enumerate(contents)
            self._pending += (
                (f"{name}[{key!r}]" if type(key) in _SCALAR_TYPES else f"{name}[#{i}]", x)
                for i, (key, x) in enumerate(items)
            )

    def _add_dict(self, path: str, owner: object, mapping: Kwargs, children_path: str | None = None) -> None:
        self._add_namespace(path, owner, mapping.copy, functools.partial(_write_item, mapping), children_path)

    def _add_namespace(
        self, path: str, owner: object, read: Function, write: Function, children_path: str | None = None
    ) -> None:
        while path in self._namespaces:  # Two functions may each have a variable of this name.
            path += DUPLICATE_SUFFIX
        self._namespaces[path] = _Namespace(owner, read, write, saved := read())
        prefix = path if children_path is None else children_path
        self._pending += [(_join_name(prefix, key), x) for key, x in saved.items() if type(x) not in _SCALAR_TYPES]

    def _add_opaque(self, name: str, read: Callable[[], object], write: Function | None) -> None:
        self._opaque[name] = read, write, read()

    def _iterate_changes(self) -> Iterator[tuple[str, object, object, object]]:
        """Yield the name, the owner, the old value and the new value of each change."""
        for path, (owner, read, _, saved) in self._namespaces.items():
            current = read()
            if current.keys() != saved.keys() or not all(map(operator.is_, current.values(), saved.values())):
                for key in saved | current:
                    old, new = saved.get(key, Marker.DELETED), current.get(key, Marker.DELETED)
                    if not is_same_value(old, new):
                        yield _join_name(path, key), owner, old, new
        for path, key, container in [entry for entry in self._empty if entry[2]]:
            yield (
                _join_name(path, key) + CONTENTS,
                container,
                _read_contents(type(container)()),
                _read_contents(container),
            )
        for name, (container, saved) in self._containers.items():
            if not is_same_value(saved, current := _read_contents(container)):
                yield name + CONTENTS, container, saved, current
        for name, (read, write, state) in self._opaque.items():
            if pickle.dumps(read()) != pickle.dumps(state):
                yield name, None, state, Marker.RANDOM_STATE if write else Marker.OPAQUE

    def find_changes(self, can_ignore: Callable[..., bool] | None = None) -> Changes:
        """The changes since the snapshot. `can_ignore` takes a change's owner, old value and new value."""
        changes = self._iterate_changes()
        return {name: new for name, owner, old, new in changes if not (can_ignore and can_ignore(owner, old, new))}

    def _get_container(self, name: str) -> Any:
        if name in self._containers:
            return self._containers[name][0]
        return next(container for path, key, container in self._empty if _join_name(path, key) == name)

    def _replace_container(self, container: object, replacement: object) -> None:
        for namespace in self._namespaces.values():
            for key in [key for key, value in namespace.read().items() if value is container]:
                namespace.write(key, replacement)
        for parent, _ in self._containers.values():
            contents = _read_contents(parent)
            for index, value in contents.items() if type(contents) is dict else enumerate(contents):
                if value is container:
                    parent[index] = replacement

    def _find_variable(self, name: str) -> tuple[_Namespace, str]:
        namespace = self._namespaces.get(name)
        if namespace and (namespace.owner is None or type(namespace.owner) is types.CellType):
            return namespace, ""
        path, _, key = name.rpartition(".")
        return self._namespaces[path], key

    def get_value(self, name: str) -> object:
        if name.endswith(CONTENTS):
            return _read_contents(self._get_container(name.removesuffix(CONTENTS)))
        namespace, key = self._find_variable(name)
        return namespace.read().get(key, Marker.DELETED)

    def assign(self, changes: Changes) -> None:
        for name, value in changes.items():
            if name.endswith(CONTENTS):
                container = self._get_container(name.removesuffix(CONTENTS))
                (self._replace_container if type(value) is WriteOnly else _write_contents)(container, value)
            elif name not in self._opaque:
                namespace, key = self._find_variable(name)
                namespace.write(key, value)

    def restore(self) -> None:
        """Undo every change, except inside arrays and iterators."""
        old_values = {name: old for name, _, old, _ in self._iterate_changes()}
        self.assign(old_values)
        for name, (_, write, saved) in self._opaque.items():
            if write and name in old_values:
                write(saved)

    def find_source_line(self, name: str) -> str | None:
        """Where the user's code stores a variable or attribute of this name, or else uses it."""
        key = name.removesuffix(CONTENTS).rstrip(DUPLICATE_SUFFIX).rpartition(".")[2]
        functions = (
            x for x in self.objects.values() if type(x) is types.FunctionType and not _is_library(x.__module__ or "")
        )
        uses = [use for function in functions for use in _get_instructions(function.__code__) if use[1] == key]
        return max(uses, key=lambda use: use[0].startswith("STORE"))[2] if uses else None
