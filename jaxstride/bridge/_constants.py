"""Constant folding for values that depend only on shapes. They are traced, and PyTorch computes them on demand."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable

import torch

from jaxstride._dispatch.materialization import is_traced
from jaxstride._dispatch.views import take_snapshot
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._typing import Function, PyTree
from jaxstride.bridge import _internals
from jaxstride.bridge._tensor import to_cpu_tensor, to_torch_dtype, tree_map_tensors

_MAX_CONCRETE = 2**20  # A larger tensor that `jit` closed over is treated as a weight, not as a constant.


class ConstantFolder:
    def __init__(self) -> None:
        self._versions: dict[Storage, int] = {}  # A storage stops being a constant after a write that was not recorded.
        self._flat: dict[Storage, torch.Tensor] = {}
        self._pending: collections.deque[Callable[[], object]] = collections.deque()

    def is_constant(self, tensor: Tensor) -> bool:
        storage = tensor._storage.addressed_storage
        if storage.view_meta or self._versions.get(storage) == storage.version:
            return not storage.view_meta
        return not is_traced(make_tensor(storage)) and storage.size <= _MAX_CONCRETE

    def _get_view(self, tensor: Tensor) -> torch.Tensor:
        if tensor._storage not in self._flat:  # Only its shape is read.
            return torch.zeros((), dtype=to_torch_dtype(tensor.dtype)).expand(tensor.shape)
        return self._flat[tensor._storage].as_strided(*tensor._layout)

    def _store_values(self, tensor: Tensor, size: int, values: torch.Tensor) -> None:
        self._flat[tensor._storage] = torch.zeros(size, dtype=to_torch_dtype(tensor.dtype))
        self._get_view(tensor).copy_(values)

    def capture_operand(self, tensor: Tensor) -> Tensor:
        """The state of an operand before the op runs."""
        storage = tensor._storage.addressed_storage
        if self._versions.get(storage) != storage.version and self.is_constant(tensor):
            self.declare_constant(storage)
        return make_tensor(storage, tensor._layout)

    def declare_constant(self, storage: Storage) -> None:
        """Treat a concrete storage as a constant, whatever its size."""
        whole, size = make_tensor(storage), storage.size
        values = take_snapshot(whole)
        self._versions[storage] = storage.version
        self._pending.append(lambda: self._store_values(whole, size, to_cpu_tensor(values)))

    def record_op(self, function: Function, arguments: PyTree, known: list[Storage], results: PyTree) -> None:
        """Record that `function` returned `results`, and may have written the operands in `known`."""
        created: list[Tensor] = []
        tree_map_tensors(lambda x: created.append(make_tensor(x._storage, x._layout)), results)
        is_new = [not x._storage.view_meta and x._storage not in self._versions for x in created]
        if not any(is_new) and all(self._versions[storage] == storage.version for storage in known):
            return  # The op only created views.

        def replay_op(sizes: list[int]) -> None:
            (args, kwargs), output = tree_map_tensors(self._get_view, arguments), list[torch.Tensor]()
            tree_map_tensors(output.append, function(*args, **kwargs))
            for tensor, size, values, stores in zip(created, sizes, output, is_new, strict=True):
                self._store_values(tensor, size, values) if stores else None

        self._pending.append(functools.partial(replay_op, [x._storage.size for x in created]))
        self._versions.update((storage, storage.version) for storage in (*known, *(x._storage for x in created)))

    def evaluate_tensor(self, tensor: Tensor) -> torch.Tensor:
        """The values of a constant, as a real tensor."""
        if not is_traced(tensor):
            return to_cpu_tensor(tensor)
        if not self.is_constant(tensor):
            if not is_traced(stopped := tensor.detach()):  # Under `grad` without `jit`, this is concrete.
                return to_cpu_tensor(stopped)
            raise TypeError(
                f"Python needs the values of a traced tensor of shape {tuple(tensor.shape)}. Call the function "
                "outside jit and vmap, or write this with torch.where() or torch.cond()."
            )
        with _internals.disable_dispatch_modes():
            while self._pending:
                self._pending.popleft()()
            return self._get_view(make_tensor(tensor._storage.addressed_storage, tensor._layout)).clone()
