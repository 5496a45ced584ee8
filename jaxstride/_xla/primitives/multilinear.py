"""Linear and bilinear maps with explicit transposes, for those whose transposes JAX would make slow.

`jax.custom_vjp` would lose forward mode and higher derivatives.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from jaxstride._jax_internals import AxisData
from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._typing import Args, BatchDims
from jaxstride._xla.variants import Formula
from jaxstride.layout.core import Shape, splice_tuple


def apply_multilinear(forward: Formula, transposes: Sequence[Formula], shape: Shape, *operands: Array) -> Array:
    """`forward(*operands)`, which has this shape. The operands have one dtype, and are not sharded.

    Each transpose gives one operand's cotangent, from the other operands and then the result's cotangent.
    """
    if is_numpy_trace():
        return forward(*operands)
    shapes = (*(x.shape for x in operands), tuple(shape))
    return _multilinear_p.bind(*operands, functions=(*transposes, forward), shapes=shapes, output_index=len(operands))


def _evaluate_map(*args: object, functions: tuple[Formula, ...], shapes: tuple[Shape, ...], output_index: int) -> Array:
    return functions[output_index](*args)


def _compute_jvp(primals: Args, tangents: Args, **params: object) -> tuple[Array, Array]:
    operand_lists = (splice_tuple(tuple(primals), i, d) for i, d in enumerate(tangents) if type(d) is not ad.Zero)
    terms = [_multilinear_p.bind(*args, **params) for args in operand_lists]
    return _multilinear_p.bind(*primals, **params), functools.reduce(jnp.add, terms)


def _transpose_map(cotangent: Array, *args: object, output_index: int, **params: object) -> list[Array | None]:
    parts = (*args[:output_index], ad.instantiate_zeros(cotangent), *args[output_index:])
    (linear,) = (i for i, part in enumerate(parts) if ad.is_undefined_primal(part))
    output = _multilinear_p.bind(*splice_tuple(parts, linear), output_index=linear, **params)
    return [output if ad.is_undefined_primal(arg) else None for arg in args]


def _batch_map(
    axis: AxisData,
    args: Args,
    dims: BatchDims,
    *,
    functions: tuple[Formula, ...],
    shapes: tuple[Shape, ...],
    output_index: int,
) -> tuple[Array, int | None]:
    if all(dim is None for dim in dims):
        return _multilinear_p.bind(*args, functions=functions, shapes=shapes, output_index=output_index), None
    axes = tuple(None if dim is None else 0 for dim in (*dims[:output_index], 0, *dims[output_index:]))

    def batch_function(i: int) -> Formula:
        function = jax.vmap(functions[i], splice_tuple(axes, i))
        return function if axes[i] == 0 else lambda *xs: function(*xs).sum(0)

    args = tuple(x if dim is None else jnp.moveaxis(x, dim, 0) for x, dim in zip(args, dims, strict=True))
    shapes = tuple(shape if at is None else (axis.size, *shape) for shape, at in zip(shapes, axes, strict=True))
    return _multilinear_p.bind(
        *args, functions=tuple(map(batch_function, range(len(functions)))), shapes=shapes, output_index=output_index
    ), 0


_multilinear_p = core.Primitive("multilinear")
_multilinear_p.def_impl(_evaluate_map)
_multilinear_p.def_abstract_eval(
    lambda x, *_, functions, shapes, output_index: jax.core.ShapedArray(shapes[output_index], x.dtype)
)
mlir.register_lowering(_multilinear_p, mlir.lower_fun(_evaluate_map, multiple_results=False))
batching.fancy_primitive_batchers[_multilinear_p] = _batch_map
ad.primitive_jvps[_multilinear_p] = _compute_jvp
ad.primitive_transposes[_multilinear_p] = _transpose_map
