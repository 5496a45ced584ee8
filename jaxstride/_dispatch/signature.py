"""Parses an op's annotations into parameter kinds, and adds the keywords that the dispatcher implements."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import sys
import types
import typing
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import jax
import numpy as np

from jaxstride._tensor.annotations import RUN_TIME, Key
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args, Function, Kwargs

strided = "strided"  # The only supported value of `layout=`.

_KEYWORD_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}
# PyTorch's keywords for a new tensor of which only the default is supported: (annotation, default, advice).
_DEFAULTS = {
    "layout": ("str | None", None, "Tensors are always strided."),
    "requires_grad": ("bool", False, "Differentiate a function with js.grad instead."),
    "pin_memory": ("bool", False, "JAX manages host memory itself."),
}


@dataclass(frozen=True, slots=True)
class ParameterKind:
    """The types that a parameter accepts as run-time arguments. A value of any other type is part of the cache key."""

    tensor: bool = False
    tensors: bool = False
    number: bool = False
    raw: bool = False  # Any array, passed through unchanged.
    none: bool = False
    static: bool = False
    storage: bool = False  # Whether a tensor is passed with its entire storage.


STATIC, TENSOR = ParameterKind(static=True), ParameterKind(tensor=True)
_UNANNOTATED = ParameterKind(tensor=True, tensors=True, none=True, static=True)


# From Python 3.14 on, an annotation may name something that is imported only for type checkers.
_SIGNATURE_OPTIONS: Kwargs = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _SIGNATURE_OPTIONS["annotation_format"] = annotationlib.Format.FORWARDREF


def get_signature(function: Function) -> inspect.Signature:
    return inspect.signature(function, **_SIGNATURE_OPTIONS)


def set_signature(
    function: Function, parameters: Iterable[inspect.Parameter], return_annotation: object = inspect.Signature.empty
) -> None:
    """Make `inspect.signature(function)` report these, which `help`, `jax.jit` and `mutates=` read."""
    ordered = sorted(parameters, key=lambda parameter: parameter.kind)
    vars(function)["__signature__"] = inspect.Signature(ordered, return_annotation=return_annotation)


def _get_union_members(hint: Any) -> list[Any]:
    """The members of a union, through type aliases and type parameters."""
    if isinstance(typing.get_origin(hint) or hint, typing.TypeAliasType):
        return _get_union_members(hint.__value__)
    if isinstance(hint, typing.TypeVar):
        return [
            choice for bound in hint.__constraints__ or [hint.__bound__] for choice in _get_union_members(bound or Any)
        ]
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return [choice for part in typing.get_args(hint) for choice in _get_union_members(part)] if is_union else [hint]


def _classify_hint(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return "number" if RUN_TIME in arguments else _classify_hint(_get_union_members(arguments[0])[0])
    if origin in (Sequence, list, tuple) and any(Tensor in _get_union_members(argument) for argument in arguments):
        return "tensors"
    return {Tensor: "tensor", jax.Array: "raw", np.ndarray: "raw", type(None): "none"}.get(hint, "static")


def _classify_parameter(hint: object, default: object) -> ParameterKind:
    kinds = {_classify_hint(choice) for choice in _get_union_members(hint)}
    if kinds <= {"static", "none"}:
        return STATIC
    if kinds & {"number", "tensor"}:  # A traced number arrives as a 0-dim array.
        kinds = kinds - {"raw"} | {"tensor"}
    return ParameterKind(**dict.fromkeys(kinds | ({"none"} if default is None else set()), True))


class Signature:
    def __init__(self, body: Function, is_kernel: bool, creates: bool, inplace: bool) -> None:
        self._declared, hints = inspect.signature(body), typing.get_type_hints(body, include_extras=True)
        parameters, self.return_annotation = self._declared.parameters, self._declared.return_annotation
        self._set_kinds(
            {n: _classify_parameter(hints[n], p.default) if n in hints else _UNANNOTATED for n, p in parameters.items()}
        )
        self.keyword_aliases = {
            a: name for a, name in _KEYWORD_ALIASES.items() if name in parameters and a not in parameters
        }
        self.is_kernel, self.creates, self.inplace = is_kernel, creates, inplace
        self.is_random = is_kernel and set(_get_union_members(hints.get("key"))) == set(_get_union_members(Key))

    def _set_kinds(self, kinds: dict[str, ParameterKind]) -> None:
        parameters = self._declared.parameters.values()
        self.kinds = kinds
        self.positional = [kinds[p.name] for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.variadic = next((kinds[p.name] for p in parameters if p.kind is p.VAR_POSITIONAL), STATIC)

    def with_storages(self) -> Signature:
        """A copy of this signature that passes each tensor with its entire storage."""
        copied = copy.copy(self)
        kinds = self.kinds.items()
        copied._set_kinds({name: x if x is STATIC else dataclasses.replace(x, storage=True) for name, x in kinds})
        return copied

    def get_kinds(self, arg_count: int, keywords: Iterable[str]) -> list[ParameterKind]:
        """The kind of each positional argument of a call, then of each keyword."""
        positional = self.positional[:arg_count] + [self.variadic] * (arg_count - len(self.positional))
        return positional + [self.kinds.get(name, STATIC) for name in keywords]

    def normalize_arguments(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs, bool]:
        """The arguments under the body's parameter names, and whether the call is in place."""
        if not self.keyword_aliases.keys().isdisjoint(kwargs):
            provided, names = kwargs, [self.keyword_aliases.get(keyword, keyword) for keyword in kwargs]
            kwargs = dict(zip(names, provided.values(), strict=True))
            if len(kwargs) < len(provided):
                duplicates = [
                    f"{keyword}=" for keyword, name in zip(provided, names, strict=True) if names.count(name) > 1
                ]
                raise TypeError(f"{' and '.join(duplicates)} name the same argument. Pass one of them.")
        for name in _DEFAULTS.keys() & kwargs.keys() if self.creates and kwargs else ():
            value = kwargs.pop(name, None)
            if value and value != strided:
                raise NotImplementedError(f"{name}={value!r} is not supported. {_DEFAULTS[name][2]}")
        if self.inplace and len(args) == len(self.positional) + 1:
            return args[:-1], kwargs, args[-1]
        return args, kwargs, self.inplace and kwargs.pop("inplace", False)

    def get_public_parameters(self) -> list[inspect.Parameter]:
        """The parameters that `help` and the stubs show."""
        added: dict[str, Args] = {"inplace": ("bool", False)} if self.inplace else {}
        added |= {"out": ("Out", None)} if self.is_kernel else {}
        added |= {"generator": ("Generator | None", None)} if self.is_random else {}
        added |= {"device": ("DeviceLike", None), **_DEFAULTS} if self.creates else {}
        parameters = list(self._declared.parameters.values())
        for name, (annotation, default, *_) in added.items():
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if name == "inplace" else inspect.Parameter.KEYWORD_ONLY
            if name not in self.kinds:
                parameters.append(inspect.Parameter(name, kind, annotation=annotation, default=default))
        return parameters
