"""Runs an ATen op that jaxstride lacks as other ATen ops."""

from __future__ import annotations

from collections.abc import Callable

import torch

from jaxstride._dispatch.call import op as declare_op
from jaxstride._dispatch.out import OutMode, OutTarget
from jaxstride._dispatch.registry import CASTS
from jaxstride._dispatch.scopes import set_view_metadata
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args, Kwargs, PyTree
from jaxstride.bridge import _internals
from jaxstride.bridge._aten import Rule, find_functional_variant, get_out_names
from jaxstride.bridge._tensor import list_tensors

_MAX_DEPTH = 40  # Some decompositions form a cycle.


@declare_op(name="_copy_", out=CASTS)
def _store_result(target: Tensor | None, new: Tensor) -> Tensor:
    """Copy a result into `target`. The target of an in-place op is also an input, and cannot be resized."""
    layout = new._layout.with_offset(0) if new._layout.is_non_overlapping_and_dense else None
    return result(values(new), new.dtype, layout)


def _write_in_place(pair: Args, _: Kwargs) -> Tensor:
    return _store_result(*pair, out=OutTarget(pair[0], OutMode.WRITE))


def _write_out(pair: Args, _: Kwargs) -> Tensor:
    return _store_result(None, pair[1], out=OutTarget(pair[0], OutMode.WRITE))


def _set_view(pair: Args, _: Kwargs) -> Tensor:
    return set_view_metadata(*pair)


def decompose_op(
    op: _internals.OpOverload, args: Args, kwargs: Kwargs, depth: int, run_rule: Callable[[Rule, Args], object]
) -> PyTree:
    """A mutating op is its functional variant, then a copy by `run_rule`. Any other uses PyTorch's decomposition."""
    schema, out_names = _internals.get_schema(op), get_out_names(op)
    functional = schema.is_mutable and find_functional_variant(op)
    if functional and (out_names or len(_internals.get_schema(functional).returns) == 1):
        new = functional(*args, **{name: value for name, value in kwargs.items() if name not in out_names})
        targets = [kwargs[name] for name in out_names] or args[:1]
        write = _set_view if torch.Tag.inplace_view in op.tags else _write_out if out_names else _write_in_place
        for pair in zip(list_tensors(targets), list_tensors(new), strict=True):
            run_rule(write, pair)
        return (targets[0] if len(targets) == 1 else tuple(targets)) if schema.returns else None
    decomposition = _internals.find_decomposition(op) if depth < _MAX_DEPTH else None
    output = decomposition(*args, **kwargs) if decomposition else NotImplemented
    if output is NotImplemented:
        raise NotImplementedError(
            f"jaxstride has no implementation of {op}. Run it outside the bridged call, or write it with other ops."
        )
    return output
