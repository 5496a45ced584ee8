"""Tensors that share memory with a module's parameters and buffers, as views of the values that a call is given."""

from __future__ import annotations

import collections

import torch

from jaxstride._tensor.host import have_common_elements
from jaxstride._tensor.thread_local_state import get_bridge_mode
from jaxstride.bridge import _internals
from jaxstride.bridge._tensor import BridgeTensor
from jaxstride.layout import formats
from jaxstride.layout.core import Layout


def _get_byte_layout(tensor: torch.Tensor) -> Layout:
    strides = (stride * tensor.itemsize for stride in tensor.stride())
    return Layout((*tensor.shape, tensor.itemsize), (*strides, 1), int(tensor.storage_offset()) * tensor.itemsize)


def _get_address(tensor: torch.Tensor) -> int | None:
    has_memory = not isinstance(tensor, BridgeTensor) and tensor.layout is torch.strided and not tensor.is_meta
    return tensor.untyped_storage().data_ptr() if has_memory and tensor.numel() else None


class AliasTable:
    """Divides a module's registered tensors into `bases`, which are passed to each call, and views of those."""

    def __init__(self, registered: dict[str, torch.Tensor]) -> None:
        self._by_address: dict[int | None, list[str]] = collections.defaultdict(list)
        self._registered = registered
        self.overlapping_buffers: set[str] = set()  # Each is passed separately, so none may be written.
        self.view_names: set[str] = set()
        for name, tensor in sorted(registered.items(), key=lambda item: (-item[1].numel(), not item[1].requires_grad)):
            others = self._find_overlaps(tensor)
            if any(
                isinstance(x, torch.nn.Parameter) for x in (tensor, *map(registered.get, others))
            ) and self.find_base(name, tensor):
                self.view_names.add(name)
            else:
                self.overlapping_buffers.update([name, *others] if others else [])
                self._by_address[_get_address(tensor)].append(name)
        self.bases = {name: tensor for name, tensor in registered.items() if name not in self.view_names}

    def _find_overlaps(self, tensor: torch.Tensor) -> list[str]:
        names = self._by_address.get(address, ()) if (address := _get_address(tensor)) else ()
        return [
            name for name in names if have_common_elements(*map(_get_byte_layout, (tensor, self._registered[name])))
        ]

    def find_base(self, name: str, tensor: torch.Tensor) -> str | None:
        """The name of the base that holds all of `tensor`, or None if it shares no memory with any."""
        overlaps = self._find_overlaps(tensor)
        for base_name in overlaps:
            base = self._registered[base_name]
            outer, inner = _get_byte_layout(base), _get_byte_layout(tensor)
            is_inside = (
                outer.is_non_overlapping_and_dense
                and 0 <= inner.offset - outer.offset <= outer.storage_length - inner.storage_length
            )
            if is_inside and base.dtype == tensor.dtype and base.requires_grad >= tensor.requires_grad:
                return base_name
        if overlaps:
            raise ValueError(
                f"bridge.module: {name!r} and {overlaps[0]!r} share memory, and neither is a view of the other. "
                "Use clone()."
            )
        return None

    def make_view(self, provided: dict[str, BridgeTensor], tensor: torch.Tensor) -> BridgeTensor | None:
        """`tensor` as a view of the given value of its base, if it has one."""
        with _internals.disable_dispatch_modes():
            base_name = self.find_base("a tensor that it closes over", tensor)
        if base_name is None:
            return None
        base, values = self._registered[base_name], provided[base_name].elem
        flat = values.permute(formats.get_dim_order(Layout(tuple(base.shape), base.stride()))).reshape(-1)
        view = flat[tensor.storage_offset() - base.storage_offset() :].as_strided(tensor.shape, tensor.stride())
        wrapper = get_bridge_mode().wrap_tensor(view if tensor.requires_grad else view.detach(), tensor.requires_grad)
        return _internals.mark_as_parameter(wrapper) if isinstance(tensor, torch.nn.Parameter) else wrapper
