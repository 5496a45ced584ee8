"""`jax.jit` with the features of eager calls: compiler options, pooled buffers, 64-bit operands and value checks."""

from __future__ import annotations

import functools
import inspect
import types
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxstride._dispatch import donation
from jaxstride._dispatch.signature import set_signature
from jaxstride._tensor import dtypes, pool
from jaxstride._tensor.forking import check_not_forked
from jaxstride._tensor.host import upload_array
from jaxstride._tensor.sharding import find_committed_sharding, is_on_host, is_single_cpu
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, is_tensor
from jaxstride._tensor.thread_local_state import context, is_eager, is_jit_disabled
from jaxstride._transforms.functionalize import get_signature_or_variadic, have_overlap
from jaxstride._transforms.value_checks import CheckCollector, has_checks
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride._xla.options import OPTIMIZED_OPTIONS
from jaxstride._xla.primitives.x64 import DTYPES_OF_64_BITS

# With these options, the caller has already chosen the buffers or the devices of the results.
_PLACEMENT_OPTIONS = ("donate_argnums", "donate_argnames", "in_shardings", "out_shardings", "device", "backend")
_TENSOR_TYPES = frozenset({Tensor})


@jax.tree_util.register_static
@dataclass(eq=False)
class _TraceInfo:
    """What tracing recorded about a program. It is a static output, so `jit` caches it with the program."""

    written_indices: list[int] = field(default_factory=list)  # The indices of the argument leaves that a scope wrote.
    collector: CheckCollector = field(default_factory=CheckCollector)
    # If these are set, the program has not run, because it needs buffers from the pool.
    donating_program: donation.DonatingProgram | None = None
    large_results: list[pool.BufferSpec] = field(default_factory=list)


type _Outputs = tuple[PyTree, jax.Array | None, _TraceInfo]  # The function's result, and an error state.


def _get_leaves(tree: PyTree) -> list[PyTree]:
    return jax.tree.leaves(tree, is_leaf=is_tensor)


def _find_large_tensors(tree: PyTree) -> list[Tensor]:
    return [x for x in filter(is_tensor, _get_leaves(tree)) if x.nbytes >= pool.MIN_BYTES]


def _has_mesh(jaxpr: core.Jaxpr) -> bool:
    avals = [var.aval for var in (*jaxpr.invars, *jaxpr.outvars)]
    has_placement = any(eqn.primitive.name in ("sharding_constraint", "device_put", "shard_map") for eqn in jaxpr.eqns)
    is_sharded = any(not aval.sharding.mesh.empty for aval in avals if hasattr(aval, "sharding"))
    return has_placement or is_sharded or any(map(_has_mesh, core.subjaxprs(jaxpr)))


def _jit_like(fun: Function, wrapper: Function, options: Kwargs) -> jax.stages.Wrapped:
    """Compile `wrapper`, which takes the arguments of `fun` and returns `_Outputs`."""
    parameters = list(get_signature_or_variadic(fun).parameters.values())
    if options.get("donate_argnames") == donation.BUFFERS_KEYWORD:
        parameters.append(inspect.Parameter(donation.BUFFERS_KEYWORD, inspect.Parameter.KEYWORD_ONLY))
    set_signature(wrapper, parameters)
    wrapper.__name__ = wrapper.__qualname__ = getattr(fun, "__name__", "function")
    if options.get("out_shardings") is not None:
        options = options | {"out_shardings": (options["out_shardings"], None, None)}
    return jax.jit(wrapper, **options)


def _jit_recording_writes(fun: Function, options: Kwargs) -> jax.stages.Wrapped:
    def record_writes(*args: PyTree, **kwargs: PyTree) -> _Outputs:
        written, storages = set[Storage](), [x._storage if is_tensor(x) else None for x in _get_leaves((args, kwargs))]
        result = context.call_with(lambda: fun(*args, **kwargs), written_storages=written)
        return result, None, _TraceInfo([i for i, storage in enumerate(storages) if storage in written])

    return _jit_like(fun, record_writes, options)


class _Programs:
    """The programs for a call outside any transformation."""

    def __init__(self, fun: Function, options: Kwargs, check_values: bool) -> None:
        outer: Kwargs = options | {"compiler_options": OPTIMIZED_OPTIONS | (options.get("compiler_options") or {})}
        static = {name: value for name, value in options.items() if name.startswith("static_")}
        traced = _jit_recording_writes(fun, static | {"inline": True})  # Cached, so that `fun` is traced once.

        def run_checked(*args: PyTree, **kwargs: PyTree) -> _Outputs:
            if not (check_values and has_checks(traced.trace(*args, **kwargs).jaxpr)):
                return traced(*args, **kwargs)
            jaxpr, (shapes, _, recorded) = jax.make_jaxpr(lambda: traced(*args, **kwargs), return_shape=True)()
            info = _TraceInfo(recorded.written_indices)
            with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
                arrays, error_state = info.collector.evaluate(jaxpr)
            return jax.tree.unflatten(jax.tree.structure(shapes), arrays), error_state, info

        def run_donating(*args: PyTree, jaxstride_buffers: donation.DonatedBuffers, **kwargs: PyTree) -> PyTree:
            return donation.append_scratch_outputs(run_checked(*args, **kwargs), jaxstride_buffers, (args, kwargs))

        def run_or_defer(*args: PyTree, **kwargs: PyTree) -> _Outputs:
            staged = traced.trace(*args, **kwargs)
            # JAX's caches keep the program for as long as `fun` lives, so it must not refer to `fun` strongly.
            program = donation.DonatingProgram(weakref.proxy(self._donating), staged.jaxpr)
            results = [pool.BufferSpec(tuple(x.shape), x.dtype.dtype) for x in _find_large_tensors(staged.out_info)]
            if not (results or program.may_need_scratch) or _has_mesh(staged.jaxpr):
                return run_checked(*args, **kwargs)
            return None, None, _TraceInfo(donating_program=program, large_results=results)

        self.unchecked = jax.jit(fun, **outer)
        self._direct = self._first = _jit_like(fun, run_checked, outer)
        if jax.default_backend() == "cpu" and all(options.get(name) is None for name in _PLACEMENT_OPTIONS):
            self._donating = _jit_like(fun, run_donating, outer | {"donate_argnames": donation.BUFFERS_KEYWORD})
            self._first = _jit_like(fun, run_or_defer, outer)

    def run(self, args: Args, kwargs: Kwargs) -> _Outputs:
        check_not_forked()
        outputs = self._first(*args, **kwargs)
        if (info := outputs[2]).donating_program is None:
            return outputs
        leaves = jax.tree.leaves((args, kwargs))
        sharding = find_committed_sharding(leaves)
        if not is_single_cpu(sharding):
            return self._direct(*args, **kwargs)
        buffers = pool.acquire_buffers(info.large_results, sharding)
        outputs = info.donating_program.run(buffers, sharding, *args, **kwargs)
        argument_ids = set(map(id, leaves))  # JAX may return an argument itself.
        for storage in (tensor._storage for tensor in _find_large_tensors(outputs[0])):
            if id(storage.data) not in argument_ids and is_on_host(storage.data):
                storage.attach_to_pool()
        return outputs


def _is_narrowed(leaf: PyTree) -> bool:
    """Whether JAX would narrow this NumPy data to 32 bits. A scalar that fits is left to JAX, like a Python number."""
    if isinstance(leaf, np.ndarray):
        return leaf.dtype.newbyteorder("=") in DTYPES_OF_64_BITS
    return isinstance(leaf, np.int64 | np.uint64) and not -(2**31) <= int(leaf) < 2**31


def _upload_64_bits(leaf: PyTree) -> PyTree:
    needs_upload = _is_narrowed(leaf) and not jax.enable_x64.value
    return upload_array(np.asarray(leaf), dtypes.resolve_dtype(leaf.dtype)) if needs_upload else leaf


def _check_aliases(leaves: Sequence[PyTree], written_indices: list[int]) -> None:
    """Raise for a written argument that overlaps another.

    JAX passes each separately, so the other would miss the write.
    """
    by_storage: dict[Storage, list[Tensor]] = {leaves[i]._storage.root: [] for i in written_indices}
    for leaf in filter(is_tensor, leaves):
        by_storage.get(leaf._storage.root, []).append(leaf)
    for written in (leaves[i] for i in written_indices):
        aliases = by_storage[written._storage.root]
        if len(aliases) > 1 and sum(have_overlap(written, other) for other in aliases) > 1:
            raise RuntimeError(
                f"jit: the function writes to an argument of shape {tuple(written.shape)} that shares elements with "
                "another argument, which would miss the write. Pass the base and take the views inside, or clone() one."
            )


class Jitted:
    """A function that `js.jit` compiled. `lower`, `trace` and the rest are those of `jax.jit`."""

    def __init__(self, fun: Function, options: Kwargs, check_values: bool) -> None:
        functools.update_wrapper(self, fun, updated=())
        self._jax_jitted: Any = jax.jit(fun, **options)
        self._options, self._check_values, self._function = options, check_values, fun

    @functools.cached_property
    def _programs(self) -> _Programs:
        """Created on first use, because their options depend on the backend, which a decorator must not start."""
        return _Programs(self._function, self._options, self._check_values)

    @functools.cached_property
    def _nested(self) -> jax.stages.Wrapped:
        """The function for calls under a transformation, where JAX takes no compiler options and no check can raise."""
        return _jit_recording_writes(self._function, self._options | {"compiler_options": None})

    def __call__(self, *args: object, **kwargs: object) -> Any:
        if is_jit_disabled():
            return self._function(*args, **kwargs)
        has_only_tensors = not kwargs and _TENSOR_TYPES.issuperset(map(type, args))
        leaves: Sequence[PyTree] = args if has_only_tensors else _get_leaves((args, kwargs))
        if not has_only_tensors and any(type(x) is not Tensor and _is_narrowed(x) for x in leaves):
            args, kwargs = jax.tree.map(_upload_64_bits, (args, kwargs), is_leaf=is_tensor)
        result, error_state, info = self._programs.run(args, kwargs) if is_eager() else self._nested(*args, **kwargs)
        if info.written_indices:
            _check_aliases(leaves, info.written_indices)
            if context.written_storages is not None:
                context.written_storages.update(leaves[i]._storage for i in info.written_indices)
        if error_state is not None:
            info.collector.raise_error(error_state)
        return result

    def lower(self, *args: object, **kwargs: object) -> jax.stages.Lowered:
        return self.trace(*args, **kwargs).lower()

    def trace(self, *args: object, **kwargs: object) -> jax.stages.Traced:
        args, kwargs = jax.tree.map(_upload_64_bits, (args, kwargs), is_leaf=is_tensor)
        return self._programs.unchecked.trace(*args, **kwargs)

    def clear_cache(self) -> None:
        self._jax_jitted.clear_cache()
        for name in ("_programs", "_nested"):
            vars(self).pop(name, None)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_jax_jitted"), name)


def jit(fun: Function | None = None, /, *, check_values: bool = True, **options: object) -> Any:
    """`jax.jit`, with the same options. On CPU it uses wider vectors, and pooled buffers for large results.

    A failed check on values, such as an index out of range, raises at the call, unless `check_values` is False.
    """
    return (
        functools.partial(jit, check_values=check_values, **options)
        if fun is None
        else Jitted(fun, options, check_values)
    )
