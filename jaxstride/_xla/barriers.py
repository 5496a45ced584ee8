"""Ways to block one XLA rewrite each: a fusion, a recomputation, a fused multiply-add or a reciprocal."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._xla.primitives.deferred import DeferredFormulation
from jaxstride._xla.variants import Formula


@partial(DeferredFormulation, is_identity=True)
def apply_fusion_barrier(x: Array) -> Array:
    """Return `x`. On CPU, XLA does not fuse its producer into its consumers."""
    return x


apply_fusion_barrier.on("cpu")(lax.optimization_barrier)


def materialize_array(function: Formula, *arrays: Array) -> Array:
    """`function(*arrays)`, computed once. XLA repeats a long loop in each consumer, but never fuses into a `cond`."""
    if is_numpy_trace():
        return function(*arrays)
    shape = jax.eval_shape(function, *arrays)
    return lax.cond(apply_fusion_barrier(True), function, lambda *_: jnp.zeros_like(shape), *arrays)


def prevent_fma_contraction(x: Array, finite: Array) -> Array:
    """`x`, rounded before it is used. If `x` is a product, an FMA makes `x - x.max()` miss 0 by a rounding error.

    It adds `finite * 0`, which XLA cannot fold. Unlike a `where`, that fuses into XLA's fast reductions.
    """
    return x if is_numpy_trace() else x + lax.stop_gradient(finite) * 0


def prevent_reciprocal_rewrite(should_negate: Array, *operands: Array) -> list[Array]:
    """The operands of a division. XLA would multiply by the reciprocal of a constant divisor, and merge divisions."""
    return [operand if is_numpy_trace() else jnp.where(should_negate, -operand, operand) for operand in operands]
