"""Decides whether a call's changes to Python state can alter a later call.

The call is traced again from the state before it and from the state after it. The changes are harmless if both traces
run the same ops on the same operands, and if whatever keeps changing is never read.
"""

from __future__ import annotations

import enum
import zlib
from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch

from jaxstride._tensor.storage import Storage
from jaxstride._typing import PyTree
from jaxstride.bridge import _internals, _trees
from jaxstride.bridge._snapshot import CONTENTS, Changes, Marker, is_same_value
from jaxstride.bridge._tensor import BridgeTensor, tree_map_tensors
from jaxstride.bridge._write_only import WriteOnly


def is_constant(tensor: torch.Tensor) -> bool:
    return not isinstance(tensor, BridgeTensor) or tensor.constants.is_constant(tensor.elem)


def copy_constant(tensor: torch.Tensor) -> torch.Tensor:
    """A real tensor with the same values and order of dimensions."""
    if not isinstance(tensor, BridgeTensor):
        return tensor
    values = tensor.to_real_tensor()
    with _internals.disable_dispatch_modes():
        return torch.empty_like(torch.empty_strided(tensor.shape, tensor.stride()), dtype=values.dtype).copy_(values)


def _hash_constant(tensor: torch.Tensor) -> Hashable:
    values = tensor.to_real_tensor() if isinstance(tensor, BridgeTensor) else tensor
    with _internals.disable_dispatch_modes():
        data = values.detach().cpu().resolve_conj().flatten().clone(memory_format=torch.contiguous_format)
        return tuple(values.shape), values.dtype, zlib.crc32(data.view(torch.uint8).numpy())


class OpLog:
    """The ops of one trace that depend on its inputs, in a form that compares with another trace's."""

    def __init__(self) -> None:
        self.entries: list[object] = []
        self._identities: dict[Storage, Hashable] = {}

    def register(self, tensor: BridgeTensor, identity: Hashable = None) -> None:
        """Identify a tensor that the trace created by its creation order, and any other by `identity`."""
        if identity is not None or not is_constant(tensor):
            self._identities.setdefault(tensor.elem._storage.addressed_storage, identity or len(self.entries))
            self.entries += [None] * (identity is None)

    def _describe(self, tensor: BridgeTensor) -> Hashable:
        if is_constant(tensor):
            return _hash_constant(tensor)
        return self._identities.get(tensor.elem._storage.addressed_storage), tuple(tensor.elem._layout), tensor.dtype

    def append(self, op: object, arguments: PyTree) -> None:
        self.entries.append((op, torch.is_grad_enabled(), tree_map_tensors(self._describe, arguments)))


class _AffectsLaterCalls(Exception):
    pass


def copy_changes(changes: Changes) -> Changes:
    """A copy that a call may change in place."""

    def copy_value(value: PyTree) -> PyTree:
        if type(value) is WriteOnly:
            return WriteOnly(value.attribute_name, value.value_type)
        parts = _trees.get_parts(value)
        return parts[1](list(map(copy_value, parts[0])), False) if parts and _trees.is_plain_data(value) else value

    return {name: copy_value(value) for name, value in changes.items()}


def matches_masked(masked: PyTree, value: PyTree) -> bool:
    """Whether `value` equals `masked` wherever that has no placeholder."""
    if type(masked) is WriteOnly or is_same_value(masked, value):
        return True
    expected, actual = _trees.get_parts(masked), _trees.get_parts(value)
    if not (expected and actual) or type(masked) is not type(value) or len(expected[0]) != len(actual[0]):
        return False
    return (type(value) is not dict or list(value) == list(masked)) and all(map(matches_masked, expected[0], actual[0]))


class _Masker:
    """Replaces by a placeholder each value that differs between the first and the second call."""

    def __init__(self, masks_constants: bool) -> None:
        self.masks_constants, self.mask_count, self.is_unbounded = masks_constants, 0, False

    def _make_placeholder(self, name: str, value: object) -> WriteOnly:
        self.mask_count += 1
        return WriteOnly(name, torch.Tensor if isinstance(value, torch.Tensor) else type(value))

    def mask(self, name: str, first: PyTree, second: PyTree) -> PyTree:
        if isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor):
            is_fixed = is_constant(first) and (
                first is second or (is_constant(second) and _hash_constant(first) == _hash_constant(second))
            )
            return (
                copy_constant(first) if is_fixed and not self.masks_constants else self._make_placeholder(name, first)
            )
        if type(first) is not type(second):
            raise _AffectsLaterCalls
        if type(first) is list and len(first) < len(second):
            self.is_unbounded = True
            return self._make_placeholder(name, first)
        parts, other_parts = _trees.get_parts(first), _trees.get_parts(second)
        if parts and other_parts and _trees.is_plain_data(first):
            if len(parts[0]) != len(other_parts[0]) or (isinstance(first, dict) and list(first) != list(second)):
                raise _AffectsLaterCalls
            return parts[1]([self.mask(name, *pair) for pair in zip(parts[0], other_parts[0], strict=True)], False)
        if is_same_value(first, second):
            return (
                self._make_placeholder(name, first) if self.masks_constants and type(first) in (int, float) else first
            )
        if isinstance(first, bool | enum.Enum):  # A placeholder could not detect a comparison by `is`.
            raise _AffectsLaterCalls
        self.is_unbounded = True
        return self._make_placeholder(name, first)


class HarmlessChanges(NamedTuple):
    values: Changes  # With real tensors for constants, and placeholders for what is never read.
    is_unbounded: bool  # Whether a number or a list among them changes on every call.


def analyze_changes(
    trace_call: Callable[[Changes], tuple[OpLog, Changes]], masks_constants: bool
) -> HarmlessChanges | None:
    """None if the changes may alter a later call. `trace_call` starts from the old state, with the given changes.

    With `masks_constants`, values that are the same after each call get placeholders too if none of them is read.
    """
    try:
        expected_log, first = trace_call({})
        log, second = trace_call(copy_changes(first))
        if (
            log.entries != expected_log.entries
            or first.keys() != second.keys()
            or any(x is Marker.OPAQUE for x in first.values())
        ):
            return None
    except Exception:  # The call needs concrete values, or fails when run from the state that it left.
        return None
    for masker in map(_Masker, (True, False) if masks_constants else (False,)):
        try:
            masked = {name: masker.mask(name, first[name], second[name]) for name in first}
            log, third = trace_call(copy_changes(masked)) if masker.mask_count else (expected_log, {})
        except Exception:  # The call read a placeholder.
            continue
        # A list's placeholder shows as a change to each attribute that held the list.
        is_confined = all(name in first or (type(x) is WriteOnly and x.value_type is list) for name, x in third.items())
        is_bypassed = any(name.endswith(CONTENTS) and type(masked.get(name)) is WriteOnly for name in third)
        if is_confined and not is_bypassed and log.entries == expected_log.entries:
            return HarmlessChanges(masked, masker.is_unbounded)
    return None
