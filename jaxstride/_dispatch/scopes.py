"""Write permissions and writes to a storage. A scope is one call of a functionalized function."""

from __future__ import annotations

from jaxstride._jax_internals import OpaqueTraceState
from jaxstride._tensor.storage import Storage, StorageState
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import context, get_scope, get_trace_state
from jaxstride.layout.core import Layout


class Scope:
    def __init__(self) -> None:
        self.parent: Scope | None = context.scope
        self.trace, self.is_open = get_trace_state(), True
        # For each storage of an argument: the layouts that were written. None is a write through a `ViewMeta`.
        self.writes: dict[Storage, set[Layout | None]] = {}
        # Inner traces that return all their writes, as a checkpoint does, each paired with its outer trace.
        self.transparent_traces: list[tuple[OpaqueTraceState, OpaqueTraceState]] = []

    def resolve_trace(self, trace: OpaqueTraceState) -> OpaqueTraceState:
        return next((outer for inner, outer in self.transparent_traces if inner == trace), trace)


def require_scope(rewrite: str, error: type[Exception] = TypeError) -> None:
    if context.scope is None:
        raise error(f"tensors are immutable. {rewrite}, or use js.functionalize(fn) instead.")


def is_immutable(tensor: Tensor) -> bool:
    """Whether `out=` and `+=` return a new tensor instead of writing.

    That holds for the arguments of a `scan` body too.
    """
    scope, storage = context.scope, tensor._storage
    if scope is None or not storage.owner:
        return scope is None
    return (
        storage.state is StorageState.UNFLATTENED
        and scope.trace != storage.owner[1] == get_trace_state()
        and tensor._layout == storage.array_layout
    )


def check_writable(tensor: Tensor) -> None:
    storage = tensor._storage.root
    scope: Scope | None
    scope, trace = storage.owner or (None, get_trace_state())
    while scope and not scope.is_open:  # A storage from a closed inner scope belongs to the enclosing scope.
        scope = scope.parent
    if scope is None or scope is not context.scope:
        raise RuntimeError(
            "the function closed over this tensor, or it is another library's array, so a write to it would be "
            "lost. Pass it in as a Tensor, or write to its clone()."
        )
    is_outer = trace != get_trace_state() and scope.resolve_trace(trace) != scope.resolve_trace(get_trace_state())
    if is_outer or (storage.state is StorageState.UNFLATTENED and trace != scope.trace):
        raise RuntimeError(
            "this tensor comes from outside the JAX transformation that is running, such as a scan body, so a "
            "write to it would be lost. Pass it in, wrap that inner function in js.functionalize, and return it."
        )


def write_storage(tensor: Tensor, new_result: Storage, array_layout: Layout, is_write_back: bool = False) -> None:
    """Replace the array of the storage of `tensor`, and so of all its aliases, by that of `new_result`."""
    storage = tensor._storage
    if storage.view_meta:
        new = storage.derive_storage(new_result.data, array_layout)
        storage.set_array(
            storage.view_meta.write(storage.view_meta.base, make_tensor(new, storage.view_meta.array_layout))
        )
        return
    storage.replace_array(new_result, array_layout)
    if storage in get_scope().writes:
        get_scope().writes[storage].add(None if is_write_back else tensor._layout)


def set_view_metadata(tensor: Tensor, view: Tensor) -> Tensor:
    """Give `tensor` itself the layout of `view`, as `unsqueeze_` does."""
    check_writable(tensor)
    tensor._storage, tensor._layout, tensor._aux_data = view._storage, view._layout, None
    return tensor
