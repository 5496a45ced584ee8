"""Real 64-bit types, whatever `jax_enable_x64` says.

64-bit arrays pass through JAX unchanged, but its rules for differentiation, batching and lowering
run later, outside `jax.enable_x64`, and would narrow what they create. So a computation with
such a type is staged as one primitive, each of whose rules turns the types on again.
The same keeps a user's strict promotion settings out of those rules.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from jaxstride import _jax_internals
from jaxstride._jax_internals import AxisData
from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._tensor.dtypes import NARROWED_DTYPES
from jaxstride._typing import Args, Function, PyTree

DTYPES_OF_64_BITS = frozenset(dtype.dtype for dtype in NARROWED_DTYPES)


def _is_64_bit(aval: Any) -> bool:
    """Whether `jaxpr` has a 64-bit value, other than a Python number that is cast immediately."""
    return getattr(aval, "dtype", None) in DTYPES_OF_64_BITS and not (aval.weak_type and not aval.ndim)


def _needs_x64(jaxpr: core.Jaxpr) -> bool:
    variables = (var for eqn in jaxpr.eqns for var in (*eqn.invars, *eqn.outvars))
    return any(_is_64_bit(var.aval) for var in variables) or any(map(_needs_x64, core.subjaxprs(jaxpr)))


@contextlib.contextmanager
def enable_kernel_settings() -> Iterator[None]:
    with jax.enable_x64(True), jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def call_with_x64(function: Function, *args: object) -> PyTree:
    """`function(*args)` with 64-bit types on, also in every transformation of it."""
    if is_numpy_trace():
        return function(*args)
    is_strict = (jax.numpy_rank_promotion.value, jax.numpy_dtype_promotion.value) != ("allow", "standard")
    with enable_kernel_settings():
        jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        run = _x64_p.bind if is_strict or _needs_x64(jaxpr.jaxpr) else _evaluate_call
        outputs = run(*jax.tree.leaves(args), jaxpr=jaxpr)
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


class X64ShapeDtypeStruct(jax.ShapeDtypeStruct):
    """A `ShapeDtypeStruct` whose 64-bit dtype JAX keeps when it is an argument, as of `lower` or `eval_shape`."""

    @classmethod
    def from_struct(cls, shape: jax.ShapeDtypeStruct) -> X64ShapeDtypeStruct:
        return cls(shape.shape, shape.dtype, sharding=shape.sharding)


def _get_64_bit_aval(shape: X64ShapeDtypeStruct) -> jax.core.AbstractValue:
    with jax.enable_x64(True):
        return _jax_internals.get_aval_rule(jax.ShapeDtypeStruct)(shape)


_jax_internals.register_aval_rule(X64ShapeDtypeStruct, _get_64_bit_aval)


def _evaluate_call(*args: object, jaxpr: core.Jaxpr) -> list[Array]:
    with enable_kernel_settings():
        return core.jaxpr_as_fun(jaxpr)(*args)


def _lower_call(ctx: mlir.LoweringRuleContext, *args: object, jaxpr: core.Jaxpr) -> PyTree:
    with enable_kernel_settings():
        return mlir.lower_fun(core.jaxpr_as_fun(jaxpr), multiple_results=True)(ctx, *args)


def _batch_call(
    axis: AxisData, args: Args, dims: Sequence[int | None], *, jaxpr: core.Jaxpr
) -> tuple[list[Array], list[int | None]]:
    if all(dim is None for dim in dims):
        return _x64_p.bind(*args, jaxpr=jaxpr), [None] * len(jaxpr.out_avals)
    mapped = jax.vmap(core.jaxpr_as_fun(jaxpr), tuple(dims), spmd_axis_name=axis.spmd_name)
    return call_with_x64(mapped, *args), [0] * len(jaxpr.out_avals)


def _filter_by_mask(items: Sequence[PyTree], selected: Sequence[bool]) -> list[PyTree]:
    return [item for item, is_chosen in zip(items, selected, strict=True) if is_chosen]


def _merge_by_mask(items: Sequence[PyTree], selected: Sequence[bool], replacements: Sequence[PyTree]) -> list[PyTree]:
    remaining = iter(replacements)
    return [next(remaining) if is_chosen else item for item, is_chosen in zip(items, selected, strict=True)]


def _compute_jvp(primals: Args, tangents: Args, *, jaxpr: core.Jaxpr) -> tuple[list[Array], list[Array]]:
    """Separate primal and tangent calls, so that reverse mode can transpose the tangent call."""
    nonzero_tangents = [type(tangent) is not ad.Zero for tangent in tangents]
    inexact = [jnp.issubdtype(aval.dtype, jnp.inexact) for aval in jaxpr.out_avals]

    def linearize_call(*args: object) -> PyTree:
        def call_with_perturbed(*subset: Array) -> PyTree:
            outputs = _evaluate_call(*_merge_by_mask(args, nonzero_tangents, subset), jaxpr=jaxpr)
            return _filter_by_mask(outputs, inexact), outputs

        return jax.linearize(call_with_perturbed, *_filter_by_mask(args, nonzero_tangents), has_aux=True)[1:]

    linear, outputs = call_with_x64(linearize_call, *primals)
    derivatives = call_with_x64(
        lambda linear, subset: linear(*subset), linear, _filter_by_mask(tangents, nonzero_tangents)
    )
    return outputs, _merge_by_mask([ad.Zero(aval.to_tangent_aval()) for aval in jaxpr.out_avals], inexact, derivatives)


def _transpose_call(cotangents: Sequence[Array], *args: object, jaxpr: core.Jaxpr) -> list[Array | None]:
    linear = [ad.is_undefined_primal(arg) for arg in args]
    used = [type(cotangent) is not ad.Zero for cotangent in cotangents]
    empty_values: list[Array | None] = [None] * len(args)
    if not any(used):
        return empty_values

    def apply_transpose(known: list[Array | None], cotangents: list[Array]) -> PyTree:
        def call_with_linear(*subset: Array) -> PyTree:
            return _filter_by_mask(_evaluate_call(*_merge_by_mask(known, linear, subset), jaxpr=jaxpr), used)

        return jax.linear_transpose(call_with_linear, *_filter_by_mask(jaxpr.in_avals, linear))(cotangents)

    return _merge_by_mask(
        empty_values,
        linear,
        call_with_x64(apply_transpose, _merge_by_mask(args, linear, empty_values), _filter_by_mask(cotangents, used)),
    )


_x64_p = core.Primitive("with_x64")
_x64_p.multiple_results = True
vars(_x64_p)["is_high"] = lambda *avals, jaxpr: False  # `_lower_call` expands any high-level primitive inside it.
_x64_p.def_impl(_evaluate_call)
_x64_p.def_abstract_eval(lambda *avals, jaxpr: jaxpr.out_avals)
mlir.register_lowering(_x64_p, _lower_call)
batching.fancy_primitive_batchers[_x64_p] = _batch_call
ad.primitive_jvps[_x64_p] = _compute_jvp
ad.primitive_transposes[_x64_p] = _transpose_call
