"""Finds the jaxstride function for an ATen overload by name, and binds its arguments by schema."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable
from typing import Any

import torch

import jaxstride as js
from jaxstride._tensor import dtypes
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge._adapters import ADAPTERS, get_next_key
from jaxstride.bridge._internals import OpOverload, get_schema

Rule = Callable[[Any, dict[str, Any]], Any]  # Returns NotImplemented for arguments that its function does not accept.

_NAMESPACES = (("linalg_", js.linalg), ("fft_", js.fft), ("special_", js.special), ("", js.nn.functional), ("", js))
_FACTORY_OPTIONS = ("layout", "device", "pin_memory")
# JAX decides where a tensor lives and which library computes it.
_HINTS = (*_FACTORY_OPTIONS, "non_blocking", "cudnn_enable", "cudnn_enabled", "implicit", "generator")
_CHOICES = {
    "reduction": ("none", "mean", "sum"),
    "mode": ("sum", "mean", "max"),
    "interpolation_mode": ("bilinear", "nearest", "bicubic"),
    "padding_mode": ("zeros", "border", "reflection"),
    "compute_mode": ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"),
}


def _find_function(op: OpOverload) -> Function | None:
    name = op.overloadpacket.__name__
    for key in (op.__name__, name):
        if key in ADAPTERS:
            return ADAPTERS[key]
    namespaces = (*_NAMESPACES, ("", js.Tensor))
    output = (
        vars(namespace).get(name.removeprefix(prefix)) for prefix, namespace in namespaces if name.startswith(prefix)
    )
    return next((function for function in output if hasattr(function, "op")), None)


def _convert_static_argument(name: str, value: object) -> object:
    if isinstance(value, torch.dtype):
        return dtypes.resolve_dtype(value)
    if isinstance(value, torch.memory_format):
        return js.memory_format[str(value).removeprefix("torch.")]
    return _CHOICES[name][value] if name in _CHOICES and type(value) is int else value


def _is_passed_as_is(argument: torch.Argument) -> bool:
    has_empty_default = argument.has_default_value() and argument.default_value in (None, [])
    is_enum = argument.name in _CHOICES or re.search("ScalarType|MemoryFormat", str(argument.real_type))
    return not (has_empty_default or is_enum)


def _bind_schema(function: Function, arguments: list[torch.Argument], outs: list[str]) -> Rule | None:
    parameters = inspect.signature(function).parameters
    if outs and "out" not in parameters:
        return None
    leading = [name for name, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    names = [argument.name for argument in arguments]
    # Parameters are matched by name first, and the rest by position.
    targets = {n: n for n, p in parameters.items() if n in names and n not in _HINTS and p.kind is not p.VAR_POSITIONAL}
    unpaired = (a.name for a in arguments if not (a.kwarg_only or a.name in targets or a.name in _HINTS))
    targets |= zip(unpaired, (name for name in leading if name not in (*names, "inplace")), strict=False)
    defaults = {a.name: a.default_value for a in arguments if a.has_default_value()}
    is_random = "key" in parameters and "key" not in names
    # The leading arguments that need no conversion and keep their positions.
    is_direct = (
        targets.get(a.name) == name and _is_passed_as_is(a) for a, name in zip(arguments, leading, strict=False)
    )
    direct_count = -1 if outs or is_random else len(list(itertools.takewhile(bool, is_direct)))

    def call_function(args: Args, kwargs: Kwargs) -> PyTree:
        if len(args) <= direct_count and not kwargs:
            return function(*args)
        bound = {}
        for name, value in (*zip(names, args, strict=False), *kwargs.items()):
            is_default = name in defaults and type(value) is type(defaults[name]) and value == defaults[name]
            if name in targets and not (is_default and value in (None, [])):
                bound[targets[name]] = _convert_static_argument(name, value)
            elif not (is_default or value is None or name in _HINTS or name in outs):
                return NotImplemented
        if outs:
            bound["out"] = kwargs[outs[0]] if len(outs) == 1 else tuple(map(kwargs.get, outs))
        if is_random:
            bound["key"] = get_next_key()
        first = []
        for name in leading:  # Calls without keywords take the fast paths.
            if name not in bound:
                break
            first.append(bound.pop(name))
        return function(*first, **bound)

    return call_function


def get_out_names(op: OpOverload) -> list[str]:
    return [argument.name for argument in get_schema(op).arguments if argument.is_out]


@functools.cache
def find_functional_variant(op: OpOverload) -> OpOverload | None:
    """The overload that returns what `op` writes, or None."""

    def get_input_types(overload: OpOverload) -> list[str]:
        provided = (a for a in get_schema(overload).arguments if not a.is_out)
        return [str(a.type) for a in provided if a.name not in ("dtype", *_FACTORY_OPTIONS)]

    name = op.overloadpacket.__name__
    base = name.replace("__i", "__", 1) if name.startswith("__") else name.removesuffix("_")
    packets = (getattr(torch.ops.aten, item, None) for item in (base, f"{base}_functional"))
    others = (getattr(packet, overload) for packet in packets if packet for overload in packet.overloads())
    return next(
        (x for x in others if x is not op and not get_out_names(x) and get_input_types(x) == get_input_types(op)), None
    )


@functools.cache
def find_rule(op: OpOverload) -> Rule | None:
    outs = get_out_names(op)
    source = find_functional_variant(op) if outs else op
    function = _find_function(source) if source and op.namespace == "aten" else None
    return function and _bind_schema(function, get_schema(op).arguments, outs)
