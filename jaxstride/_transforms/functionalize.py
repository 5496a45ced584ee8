"""`functionalize`: in-place code inside, and a pure function outside."""

from __future__ import annotations

import collections
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence

import jax
import numpy as np

from jaxstride._dispatch.scopes import Scope
from jaxstride._dispatch.signature import get_signature
from jaxstride._tensor.host import have_common_elements, make_strided_view
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, is_tensor, make_tensor
from jaxstride._tensor.thread_local_state import context, get_trace_state
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.layout import views
from jaxstride.layout.core import Layout


class _Arguments:
    """The scope's private copies of its tensor arguments. Copies of aliases are aliases too."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._storages: dict[Storage, Storage] = {}
        self.tensors: dict[int, tuple[Tensor, Storage, Layout]] = {}  # Each copy, with its initial state.

    def _get_private_storage(self, provided: Storage) -> Storage:
        if provided not in self._storages:
            view_meta = provided.view_meta
            if view_meta:
                view_meta = view_meta._replace(
                    base=make_tensor(self._get_private_storage(view_meta.base._storage), view_meta.base._layout),
                    trace=get_trace_state(),
                )
            self._storages[provided] = handle = provided.derive_storage(provided.export_data(), link=view_meta)
            self._scope.writes[handle] = set()
        return self._storages[provided]

    def _get_handle(self, provided: PyTree) -> PyTree:
        if type(provided) is dict:  # JAX would sort its keys.
            return {key: self.make_handles(value) for key, value in provided.items()}
        if not isinstance(provided, Tensor):
            return provided
        if id(provided) not in self.tensors:
            handle = make_tensor(self._get_private_storage(provided._storage), provided._layout)
            handle._aux_data = provided._aux_data
            self.tensors[id(provided)] = handle, handle._storage, handle._layout
        return self.tensors[id(provided)][0]

    def make_handles(self, tree: PyTree) -> PyTree:
        if is_tensor(tree) or not _get_tensors(tree):
            return self._get_handle(tree) if is_tensor(tree) else tree
        return jax.tree.map(self._get_handle, tree, is_leaf=lambda x: is_tensor(x) or type(x) is dict)

    def restore_unwritten_storages(self, returned: list[Tensor]) -> None:
        """Make each returned view of an unwritten argument a view of the caller's tensor."""
        unwritten = {handle: provided for provided, handle in self._storages.items() if not handle.root.version}
        if context.written_storages is not None:
            context.written_storages.update(
                provided for provided, handle in self._storages.items() if handle.root.version
            )
        for tensor in returned:
            if tensor._storage.view_meta:
                tensor._storage.read()  # Update it while its trace is still running.
            while tensor._storage.view_meta and tensor._storage not in unwritten:
                tensor = tensor._storage.view_meta.base
            tensor._storage = unwritten.get(tensor._storage, tensor._storage)


def _get_tensors(tree: PyTree) -> list[Tensor]:
    return list(filter(is_tensor, jax.tree.leaves(tree, is_leaf=is_tensor)))


def _is_covered(inner: Iterable[Layout], outer: list[Layout]) -> bool:
    """Whether the `outer` views of a storage hold every element of the `inner` ones."""

    def is_inside(view: Layout, other: Layout) -> bool:
        return view == other or (
            other.is_non_overlapping_and_dense
            and 0 <= view.offset - other.offset <= other.storage_length - view.storage_length
        )

    unresolved = [view for view in inner if view.numel and not any(is_inside(view, other) for other in outer)]
    array = np.zeros(
        max((view.offset + view.storage_length for view in (*unresolved, *outer)), default=0) if unresolved else 0, bool
    )
    for view in outer if unresolved else ():
        make_strided_view(array[view.offset :], views.drop_expansion(view))[...] = True
    return all(make_strided_view(array[view.offset :], views.drop_expansion(view)).all() for view in unresolved)


def have_overlap(first: Tensor, second: Tensor) -> bool:
    """Whether two aliases of one storage may share an element."""
    if first._storage.addressed_storage is not second._storage.addressed_storage:  # Their offsets are not comparable.
        return bool(first.numel() and second.numel())
    return have_common_elements(first._layout, second._layout)


def _find_lost_argument(arguments: _Arguments, scope: Scope, returned: list[Tensor]) -> Tensor | None:
    """An argument that was written but is not returned, or None."""
    visible, by_root = collections.defaultdict(list), collections.defaultdict(list)
    for tensor in returned:
        visible[tensor._storage.addressed_storage].append(tensor._layout)
    for handle, storage, layout in arguments.tensors.values():
        if handle._layout != layout and not any(tensor is handle for tensor in returned):
            return handle
        if storage.root.version:
            by_root[storage.root].append(
                (handle, storage, layout, _is_covered([layout], visible[storage.addressed_storage]))
            )
    for root, handles in by_root.items():
        missing = [handle for handle, _, _, is_returned in handles if not is_returned]
        returned_layouts = [layout for _, storage, layout, is_returned in handles if is_returned and storage is root]
        writes = scope.writes[root]
        if (missing and None in writes) or not _is_covered(filter(None, writes), returned_layouts):
            return (missing or handles[0])[0]
    return None


def make_lost_argument_error(prefix: str, name: str, part: str = "its storage") -> RuntimeError:
    return RuntimeError(
        f"{prefix}: the function wrote to its argument {name!r}, or to {part}, and that would be lost. "
        f"Return all of it, pass mutates={name!r}, or write to a copy."
    )


def get_signature_or_variadic(fn: Function) -> inspect.Signature:
    try:
        return get_signature(fn)
    except ValueError:  # A C function has no signature.
        return inspect.signature(lambda *args, **kwargs: None)


def bind_arguments(signature: inspect.Signature, args: Args, kwargs: Kwargs) -> Kwargs:
    return signature.bind_partial(*args, **kwargs).arguments | kwargs


def append_mutated_arguments(fn: Function, mutates: str | Sequence[str]) -> Function:
    """Wrap `fn` to return the arguments that `mutates` names after its result."""
    names = (mutates,) if isinstance(mutates, str) else tuple(mutates)
    if not names:
        return fn
    signature = get_signature_or_variadic(fn)
    parameters = signature.parameters
    if not parameters.keys() >= set(names) and all(p.kind is not p.VAR_KEYWORD for p in parameters.values()):
        raise ValueError(
            f"functionalize: mutates={mutates!r} must name parameters of the function: {list(parameters)}."
        )

    @functools.wraps(fn)
    def call_function(*args: object, **kwargs: object) -> PyTree:
        result, provided = fn(*args, **kwargs), bind_arguments(signature, args, kwargs)
        return result, *(provided.get(name, getattr(parameters.get(name), "default", None)) for name in names)

    return call_function


def functionalize(fn: Function | None = None, mutates: str | Sequence[str] = ()) -> Function:
    """Let `fn` use in-place methods, `t[i] = v`, `+=` and `out=` as in PyTorch, while it stays pure for its caller.

    An argument that it writes must be returned: as part of its result, or by naming it in `mutates`. In that case the
    call returns `(result, *their final values)`.
    """
    if fn is None:
        return functools.partial(functionalize, mutates=mutates)
    return with_scope(fn, mutates, lambda storage: "functionalize")


def with_scope(fn: Function, mutates: str | Sequence[str], describe_writer: Callable[[Storage], str]) -> Function:
    """`functionalize`, where `describe_writer` gives the prefix of the error for a storage whose write is lost."""
    body = append_mutated_arguments(fn, mutates)

    @functools.wraps(fn)
    def call_in_scope(*args: object, **kwargs: object) -> PyTree:
        scope = Scope()
        arguments = _Arguments(scope)

        def run_body() -> PyTree:
            nonlocal args, kwargs
            args = tuple(map(arguments.make_handles, args))
            kwargs = {name: arguments.make_handles(value) for name, value in kwargs.items()}
            return body(*args, **kwargs)

        try:
            result = context.call_with(run_body, scope=scope)
            returned = _get_tensors(result)
            if (lost := _find_lost_argument(arguments, scope, returned)) is not None:
                provided = bind_arguments(get_signature_or_variadic(fn), args, kwargs).items()
                holders = (name for name, tree in provided if any(x is lost for x in _get_tensors(tree)))
                raise make_lost_argument_error(describe_writer(lost._storage.root), next(holders, "..."))
            arguments.restore_unwritten_storages(returned)
        finally:
            scope.is_open, scope.writes = False, {}
        return result

    return call_in_scope
