"""`x[mask]` under a trace, where its size is unknown. It keeps the shape of `x`, which suffices for `x[mask] += 1`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NoReturn, cast

import torch

import jaxstride as js
from jaxstride._dispatch.views import take_snapshot
from jaxstride._tensor.dtypes import get_fill_value
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args, Kwargs, PyTree
from jaxstride.bridge._aten import Rule, find_rule
from jaxstride.bridge._internals import OpOverload
from jaxstride.bridge._tensor import BridgeTensor, tree_map_tensors

if TYPE_CHECKING:
    from jaxstride.bridge._dispatch_mode import BridgeDispatchMode

aten = torch.ops.aten
_ELEMENTWISE = {"to", "_to_copy", "detach", "clone", "zeros_like", "ones_like", "full_like", "square", "rsub", "where"}


def _raise_unknown_size(*_: object) -> NoReturn:
    raise NotImplementedError(
        "the size of x[mask] depends on traced values. Under jit it allows only elementwise ops, sum(), mean() "
        "and assignment through a mask. Keep the shape with torch.where()."
    )


class MaskedSelection(BridgeTensor):
    mask: Tensor  # In the shape of `elem`.
    source: Args  # Equal for two selections with the same mask and dimensions.
    trailing: int  # The number of dimensions after those of the mask.

    shape = ndim = property(_raise_unknown_size)
    size = numel = nelement = dim = stride = __len__ = __getitem__ = __setitem__ = to_real_tensor = _raise_unknown_size  # type: ignore


def make_selection(mode: BridgeDispatchMode, view: Tensor, dim: int, mask: Tensor) -> MaskedSelection:
    trailing = view.ndim - dim - mask.ndim
    selection = cast(MaskedSelection, mode.wrap_tensor(view.clone(), cls=MaskedSelection))
    selection.mask = take_snapshot(mask)[(..., *[None] * trailing)].expand(view.shape)
    selection.source = mask._storage.addressed_storage, mask._storage.root.version, mask._layout, view.shape, dim
    selection.trailing = trailing
    return selection


def expand_operand(wrapper: BridgeTensor, like: MaskedSelection) -> Tensor:
    """An operand in the shape of `like`. It is 1 where the mask is False, which keeps NaN out of the gradient."""
    tensor = wrapper.elem
    if isinstance(wrapper, MaskedSelection) and wrapper.source != like.source:
        if (
            wrapper.elem.shape[wrapper.elem.ndim - wrapper.trailing :]
            != like.elem.shape[like.elem.ndim - like.trailing :]
        ):
            _raise_unknown_size()
        selected = tensor.masked_select(wrapper.mask, size=max(tensor.numel(), like.mask.numel()))
        tensor = js.ones_like(like.mask, dtype=tensor.dtype).masked_scatter(like.mask, selected)
        tensor = js.where(wrapper.mask.sum() == like.mask.sum(), tensor, js.tensor(get_fill_value(tensor.dtype)))
    elif not isinstance(wrapper, MaskedSelection) and tensor.ndim > like.trailing:
        _raise_unknown_size()
    elif not tensor.ndim:  # If it were broadcast, it would promote like a tensor with dimensions.
        tensor = tensor.to(js.result_type(like.elem, tensor))
    return js.where(like.mask, tensor, js.ones((), dtype=tensor.dtype))


def run_masked_op(
    mode: BridgeDispatchMode, op: OpOverload, rule: Rule, args: Args, kwargs: Kwargs, operands: list[BridgeTensor]
) -> PyTree:
    first = next(x for x in operands if isinstance(x, MaskedSelection))
    name = op.overloadpacket.__name__ if hasattr(op, "tags") else ""
    if op in (aten.sum.default, aten.mean.default):
        selected = js.where(first.mask, first.elem, js.zeros((), dtype=first.elem.dtype))
        total = mode.run_rule(
            aten.sum.default, cast(Rule, find_rule(aten.sum.default)), (mode.wrap_tensor(selected),), kwargs
        )
        return total if name == "sum" else mode.wrap_tensor(total.elem / first.mask.sum())
    is_in_place = name.endswith("_") and not name.endswith("__")
    if not (name in _ELEMENTWISE or (name and torch.Tag.pointwise in op.tags)) or (
        is_in_place and args[0] is not first
    ):
        _raise_unknown_size()
    args, kwargs = tree_map_tensors(lambda x: mode.wrap_tensor(expand_operand(x, first)), (args, kwargs))
    output = mode.run_rule(op, rule, args, kwargs)
    if output is NotImplemented:
        return output
    if is_in_place:
        first.elem = output.elem
        return first
    return tree_map_tensors(functools.partial(_make_selection_like, mode, first), output)


def _make_selection_like(mode: BridgeDispatchMode, model: MaskedSelection, wrapper: BridgeTensor) -> MaskedSelection:
    selection = cast(MaskedSelection, mode.wrap_tensor(wrapper.elem, cls=MaskedSelection))
    vars(selection).update(vars(model), elem=wrapper.elem, mask=model.mask.expand(wrapper.elem.shape))
    return selection
