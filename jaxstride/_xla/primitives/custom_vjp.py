"""A custom backward pass that, unlike `jax.custom_vjp`, keeps forward mode and higher derivatives.

The tangent is a linear primitive. Evaluated, it is the JVP of a reference function. Transposed, it is the custom
backward pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from jaxstride._jax_internals import AxisData
from jaxstride._typing import Args, BatchDims, Function, PyTree


class CustomVJP(NamedTuple):
    forward: Function  # From the operands to the output and a tuple of residual arrays.
    backward: Function  # From (cotangent, output, residuals, *operands) to one cotangent for each of `argnums`.
    argnums: tuple[int, ...]  # If any other operand has a tangent, JAX differentiates the reference.


def with_reference_jvp(function: Function, reference: Function) -> Function:
    """`function`, with the derivatives of `reference`."""
    wrapped = jax.custom_jvp(lambda *operands: function(*operands))
    wrapped.defjvp(lambda primals, tangents: (wrapped(*primals), jax.jvp(reference, primals, tangents)[1]))
    return wrapped


def _restrict(function: Function, operands: Args, argnums: Sequence[int]) -> Function:
    """`function` of the operands at `argnums`, with the others fixed."""
    return lambda *values: function(*(dict(enumerate(operands)) | dict(zip(argnums, values, strict=True))).values())


def with_custom_vjp(function: Function, vjp: CustomVJP, reference: Function) -> Function:
    """`function`, which returns one array, with `vjp` in reverse mode and the derivatives of `reference` otherwise."""

    def compute_jvp(primals: Args, tangents: Args) -> tuple[Array, Array]:
        argnums = [
            i for i, tree in enumerate(tangents) if any(type(x) is not SymbolicZero for x in jax.tree.leaves(tree))
        ]
        tangents = jax.tree.map(lambda x: ad.zeros_like_aval(x.aval) if type(x) is SymbolicZero else x, tangents)

        def push_forward(operands: Args, *values: Array) -> tuple[Array, Array]:
            return jax.jvp(_restrict(reference, operands, argnums), [operands[i] for i in argnums], list(values))

        if not set(argnums) <= set(vjp.argnums):
            return push_forward(primals, *(tangents[i] for i in argnums))
        output, residuals = vjp.forward(*lax.stop_gradient(primals))
        constants, structure = jax.tree.flatten((output, residuals, primals))

        def apply_linear(*args: Array) -> Array:
            return push_forward(jax.tree.unflatten(structure, args[: len(constants)])[2], *args[len(constants) :])[1]

        def pull_back(cotangent: Array, output: Array, residuals: PyTree, operands: Args) -> list[Array]:
            cotangents = vjp.backward(cotangent, output, residuals, *operands)
            return [cotangents[vjp.argnums.index(i)] for i in argnums]

        def pull_back_reference(cotangent: Array, output: Array, residuals: PyTree, operands: Args) -> list[Array]:
            return list(jax.vjp(_restrict(reference, operands, argnums), *(operands[i] for i in argnums))[1](cotangent))

        def apply_transpose(cotangent: Array, *args: Array) -> list[Array]:
            return with_reference_jvp(pull_back, pull_back_reference)(cotangent, *jax.tree.unflatten(structure, args))

        tangent = _linear_p.bind(
            *constants,
            *(tangents[i] for i in argnums),
            linear=apply_linear,
            transpose=apply_transpose,
            count=len(argnums),
        )
        return with_reference_jvp(lambda output, *_: output, lambda _, *xs: reference(*xs))(output, *primals), tangent

    wrapped = jax.custom_jvp(lambda *operands: function(*operands))
    wrapped.defjvp(compute_jvp, symbolic_zeros=True)
    return wrapped


def _evaluate_linear(*args: Array, linear: Function, transpose: Function, count: int) -> Array:
    """It is linear in the last `count` arguments, and its result has the type of the first argument."""
    return linear(*args)


def _compute_linear_jvp(primals: Args, tangents: Args, *, linear: Function, **_: object) -> tuple[Array, Array]:
    return jax.jvp(linear, tuple(primals), tuple(map(ad.instantiate_zeros, tangents)))


def _transpose_linear(
    cotangent: Array, *args: Array, transpose: Function, count: int, **_: object
) -> list[Array | None]:
    cotangents = [None] * (len(args) - count) + transpose(ad.instantiate_zeros(cotangent), *args[:-count])
    return [x if ad.is_undefined_primal(arg) else None for x, arg in zip(cotangents, args, strict=True)]


def move_batch_to_front(axis: AxisData, args: Sequence[Array], dims: BatchDims) -> list[Array]:
    """In a batching rule: every operand with a leading batch dimension."""
    pairs = zip(args, dims, strict=True)
    return [lax.broadcast(x, [axis.size]) if dim is None else jnp.moveaxis(x, dim, 0) for x, dim in pairs]


def _batch_linear(
    axis: AxisData, args: Args, dims: BatchDims, *, linear: Function, transpose: Function, count: int
) -> tuple[Array, int | None]:
    if all(dim is None for dim in dims):
        return _linear_p.bind(*args, linear=linear, transpose=transpose, count=count), None
    batched = move_batch_to_front(axis, args, dims)
    return _linear_p.bind(*batched, linear=jax.vmap(linear), transpose=jax.vmap(transpose), count=count), 0


_linear_p = core.Primitive("custom_vjp_tangent")
_linear_p.def_impl(_evaluate_linear)
_linear_p.def_abstract_eval(lambda output, *_, **__: output)
mlir.register_lowering(_linear_p, mlir.lower_fun(_evaluate_linear, multiple_results=False))
batching.fancy_primitive_batchers[_linear_p] = _batch_linear
ad.primitive_jvps[_linear_p] = _compute_linear_jvp
ad.primitive_transposes[_linear_p] = _transpose_linear
