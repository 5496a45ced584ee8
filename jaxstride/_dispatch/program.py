"""Runs an op's body on traced arrays, and records what its results and effects will be."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxstride._dispatch.operands import Arguments, TensorSpec, get_base_spec, unflatten_argument
from jaxstride._dispatch.out import OutSpec, store_result
from jaxstride._dispatch.registry import Op
from jaxstride._kernel.arrays import values
from jaxstride._kernel.coalescing import finalize_output
from jaxstride._kernel.effects import Effects
from jaxstride._tensor.errors import warn_user
from jaxstride._tensor.host import as_operand
from jaxstride._tensor.sharding import call_with_auto_axes
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Args, KernelArguments, Kwargs
from jaxstride._xla.primitives import runtime_checks, x64
from jaxstride.layout import views

get_single_result = operator.itemgetter(0)


class Results(NamedTuple):
    specs: list[TensorSpec]
    keeps_out_layout: list[bool]  # For each result: whether it keeps the layout of its `out=`.
    pack: Callable[[Sequence[Tensor]], object]


def evaluate_body(
    op: Op, args: Sequence[object], kwargs: Kwargs, outs: Sequence[OutSpec], arguments: Arguments
) -> tuple[list[Array], Results]:
    """Run the body, and give each result the array and layout that it has after `out=`."""
    produced = op.body(*args, **kwargs)
    several = isinstance(produced, list | tuple)
    tensors = list(produced) if several else [produced]
    if not tensors or not all(isinstance(x, Tensor | jax.Array) for x in tensors):
        raise TypeError(f"its body returned {produced!r}. Return result(array), or a tuple of those.")
    tensors = list(map(as_operand, tensors))
    if not outs:
        stored = [(values(x), get_base_spec(views.make_owning_layout(x._layout), x.dtype), False) for x in tensors]
    elif len(tensors) == len(outs):
        row_major = op.out.row_major is not None and op.out.row_major(*args, **kwargs)
        stored = [store_result(x, out, arguments, op.out, row_major) for x, out in zip(tensors, outs, strict=True)]
    else:
        raise TypeError(f"out= has {len(outs)} tensors, and there are {len(tensors)} results. Pass one for each.")
    arrays, specs, kept = map(list, zip(*stored, strict=True))
    return arrays, Results(specs, kept, getattr(type(produced), "_make", tuple) if several else get_single_result)


class CacheKey(NamedTuple):
    """All that a plan depends on. Everything else about a call is a run-time argument of its kernel."""

    op: Op
    is_eager: bool
    keywords: tuple[str, ...]  # The names of the last `len(keywords)` arguments.
    outs: tuple[OutSpec, ...]
    arguments: Args  # What `flatten_argument` returned for each.


class Program:
    """An op with all its static arguments, as a function of arrays."""

    # Set by each trace.
    results: Results
    effects: Effects

    def __init__(self, key: CacheKey) -> None:
        self.key = key

    def get_fast_path_spec(self) -> TensorSpec | None:
        """The spec of the only result, if a call has no work other than the kernel."""
        is_single = self.results.pack is get_single_result and (not self.key.outs or self.results.keeps_out_layout[0])
        return self.results.specs[0] if is_single and not self.effects.has_per_call_work else None

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        """The results' arrays, then one error state for each value check."""
        outputs = x64.call_with_x64(functools.partial(call_with_auto_axes, self._trace_for_xla), *arrays)
        # A result owns its buffer even if the op changed nothing.
        outputs = [x64.call_with_x64(jnp.copy, x) if any(x is array for array in arrays) else x for x in outputs]
        for error_state, check in zip(outputs[len(self.results.specs) :], self.effects.value_checks, strict=True):
            outputs[0] = runtime_checks.attach_error_state(outputs[0], error_state, check, self.key.op.name)
        return outputs

    def run_static_effects(self, arrays: KernelArguments) -> None:
        """Check the number arguments, and issue the warnings."""
        for position, check in self.effects.number_checks:
            check(arrays[position])
        for message in self.effects.warnings:
            warn_user(f"{self.key.op.name}: {message}")

    def _trace_for_xla(self, *arrays: Array) -> list[Array]:
        meshes = (
            jax.sharding.get_abstract_mesh(),
            *(jax.typeof(array).sharding.mesh for array in jax.tree.leaves(arrays)),
        )
        return self.trace_body(arrays, Effects(self.key.is_eager and all(mesh.empty for mesh in meshes)))

    def trace_body(self, arrays: tuple[Array, ...], effects: Effects) -> list[Array]:
        arguments = enumerate(arrays)

        def run_body() -> list[Array]:
            args = [unflatten_argument(entry, arguments) for entry in self.key.arguments]
            count = len(args) - len(self.key.keywords)
            kwargs = dict(zip(self.key.keywords, args[count:], strict=True))
            outputs, self.results = evaluate_body(self.key.op, args[:count], kwargs, self.key.outs, arguments)
            return [finalize_output(output, arrays) for output in outputs]

        outputs = context.call_with(run_body, effects=effects, observer=None, scope=None)
        # The plan cache must not keep a tracer alive.
        error_states = effects.error_states
        effects.error_states = []
        effects.flat_arrays = {}
        self.effects = effects
        return outputs + error_states
