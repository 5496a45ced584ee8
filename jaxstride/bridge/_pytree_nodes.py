"""Output classes and caches as pytrees. Each gets a subclass, so that the user's own class is not registered."""

from __future__ import annotations

import collections
import functools
import json
import operator
import sys
import types
from collections.abc import Iterable
from typing import Any

import jax
import jax.export
import numpy as np
import torch

from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge._libraries import drop_tokenizer_encodings

ORIGINAL_CLASSES: dict[type, type] = {}  # For each class that `get_node_class` made.
DICTS = (collections.defaultdict, collections.OrderedDict, dict)
BASES = (*DICTS, list, types.SimpleNamespace, object)  # The C types that a node's class may derive from.
Fields = tuple[dict[Any, Any], dict[str, Any]]


def is_tensor_like(value: object) -> bool:
    if isinstance(value, jax.Array | np.ndarray):  # Random keys and string arrays are not tensors.
        return jax.numpy.issubdtype(value.dtype, np.number) or value.dtype == bool
    return isinstance(value, Tensor | torch.Tensor)


def get_fields(instance: object) -> Fields:
    """An object's items and its attributes. An attribute that repeats an item is `...`."""
    state: Any = object.__getstate__(instance) or {}
    attributes = (state[0] or {}) | state[1] if isinstance(state, tuple) else state
    items = dict(enumerate(instance) if isinstance(instance, list) else instance if isinstance(instance, dict) else ())
    attributes = drop_tokenizer_encodings(instance, attributes)
    return items, {name: ... if name in items and items[name] is x else x for name, x in attributes.items()}


def make_instance(cls: type, items: dict[Any, Any], attributes: Kwargs) -> object:
    """The inverse of `get_fields`. It bypasses the class's constructor, which would check for PyTorch tensors."""
    base: Any = next(kind for kind in BASES if issubclass(cls, kind))
    instance = base.__new__(cls)
    for key, value in items.items():
        list.append(instance, value) if base is list else base.__setitem__(instance, key, value)
    for name, value in attributes.items():
        object.__setattr__(instance, name, items[name] if value is ... else value)
    return instance


def rebuild_object(cls: type, *fields: Any) -> object:
    """Load a pickled object. Pickles refer to this function by name."""
    return make_instance(get_node_class(cls), *fields)


class _Static(tuple[Any, ...]):
    """The non-tensor leaves, with None for each tensor. Some are unhashable, and 1 must not equal True."""

    def __eq__(self, other: Any) -> bool:
        return list(map(type, self)) == list(map(type, other)) and tuple.__eq__(self, other)

    def __hash__(self) -> int:
        return len(self)


def _is_child(value: object) -> bool:
    return (
        type(value) in ORIGINAL_CLASSES
        or is_tensor_like(value)
        or (isinstance(value, tuple) and hasattr(value, "_fields"))
    )


def _flatten_fields(fields: Fields) -> PyTree:
    leaves, tree = jax.tree.flatten_with_path(tuple(map(collections.OrderedDict, fields)), is_leaf=_is_child)
    named = [(jax.tree_util.keystr(path[1:], simple=True, separator="."), x) for path, x in leaves if _is_child(x)]
    static = _Static(None if _is_child(x) else x for _, x in leaves)
    return [(jax.tree_util.GetAttrKey(name), x) for name, x in named], (tree, static)


def _unflatten_fields(data: PyTree, children: Iterable[PyTree]) -> Fields:
    remaining = iter(children)
    return data[0].unflatten([next(remaining) if x is None else x for x in data[1]])


_PLACEHOLDER = np.zeros(())
_DECODERS: dict[str,Function] = {
    "list": list, "tuple": tuple, "dict": dict, "OrderedDict": collections.OrderedDict, "device": torch.device,
    "ndarray": lambda _: _PLACEHOLDER, "ellipsis": lambda _: ..., "dtype": lambda name: getattr(torch, name[6:]),
    "type": lambda path: operator.attrgetter(path[1])(sys.modules[path[0]]),
}  # fmt: skip


def _encode_aux_data(value: Any) -> object:
    """Serialize auxiliary data for `jax.export`. Pickle would run code when the file is opened."""
    kind = "type" if isinstance(value, type) else type(value).__name__
    if isinstance(value, list | tuple | dict) and kind in _DECODERS:
        return {kind: list(map(_encode_aux_data, value.items() if isinstance(value, dict) else value))}
    if kind == "type":
        return {kind: [value.__module__, value.__qualname__]}
    return {kind: str(value)} if kind in _DECODERS else value


def _decode_aux_data(tagged: Kwargs) -> object:
    ((kind, value),) = tagged.items()
    return _DECODERS[kind](value)


@functools.cache
def get_node_class(cls: type) -> type:
    def reduce_instance(instance: object, _: int) -> Args:
        return rebuild_object, (cls, *get_fields(instance))

    members = {"__slots__": (), "__module__": cls.__module__, "__reduce_ex__": reduce_instance}
    created = types.new_class(cls.__name__, (cls,), exec_body=lambda namespace: namespace.update(members))
    jax.tree_util.register_pytree_with_keys(
        created,
        lambda x: _flatten_fields(get_fields(x)),
        lambda data, children: rebuild_object(cls, *_unflatten_fields(data, children)),
    )
    name = f"jaxstride.bridge:{cls.__module__}.{cls.__qualname__}"
    # A notebook cell may redefine a class.
    is_redefined = any(repr(other) == repr(cls) for other in ORIGINAL_CLASSES.values())
    jax.export.register_pytree_node_serialization(
        created,
        serialized_name=f"{name}:{len(ORIGINAL_CLASSES)}" if is_redefined else name,
        serialize_auxdata=lambda data: json.dumps(
            _encode_aux_data(_unflatten_fields(data, [_PLACEHOLDER] * len(data[1])))
        ).encode(),
        deserialize_auxdata=lambda text: _flatten_fields(json.loads(text, object_hook=_decode_aux_data))[1],
    )
    ORIGINAL_CLASSES[created] = cls
    return created


@functools.cache
def _get_tuple_class(cls: Any) -> type:
    created: Any = collections.namedtuple(cls.__name__, cls.__match_args__)  # type: ignore[misc]
    created.__reduce__ = lambda values: (rebuild_named_tuple, (cls, tuple(values)))  # type: ignore
    return jax.export.register_namedtuple_serialization(created, serialized_name=f"jaxstride.bridge:{cls.__name__}")


def rebuild_named_tuple(cls: type, values: Iterable[object]) -> Args:
    """Load a pickled `torch.return_types` tuple, which JAX treats as a leaf. Pickles refer to this function by name."""
    return _get_tuple_class(cls)(*values)
