"""Broadcasting, type promotion and result strides for pointwise ops."""

from __future__ import annotations

import enum

import jax.numpy as jnp
from jax import Array

from jaxstride._kernel.arrays import dtype_of, layout_of, promote, result, values, wide
from jaxstride._kernel.checks import check_dtype, check_real_dtype
from jaxstride._kernel.coalescing import compute_flattened, get_flat_array, has_flat_array
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formula, Formulation, Target
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, computable_shape, invert_permutation


class Rule(enum.Flag):
    """Deviations from the default, which is to compute in, and return, the operands' promoted dtype."""

    SAME = 0
    TO_FLOAT = enum.auto()  # Integers and bools become float32.
    KEEPS_INTS = enum.auto()  # Integers pass through unchanged.
    EXACT_NUMBERS = enum.auto()  # A number beside a half tensor is not rounded to half first.
    ANY_OUT = enum.auto()  # A unary op that casts to the dtype of `out=`. TO_FLOAT implies it.
    NUMBER_FIRST = enum.auto()  # The first operand may be a number,
    NUMBER_SECOND = enum.auto()  # or the second,
    TWO_NUMBERS = enum.auto()  # or both at once.
    ORDERS = enum.auto()  # The op compares magnitudes, so a complex operand is a TypeError.


def layout_for(operands: tuple[Operand, ...], dtype: DType | None = None) -> Layout:
    """The result's layout. PyTorch copies an operand to cast it to `dtype`, and uses the strides of that copy."""
    layouts = [
        layout_of(x) if dtype in (None, dtype_of(x)) else formats.make_layout_like(layout_of(x)) for x in operands
    ]
    layout = formats.make_elementwise_layout(layouts)
    computable_shape(layout.shape)
    return layout


def apply_elementwise(formula: Formula, layout: Layout, *arrays: Array) -> Array:
    """`formula` on the broadcast `arrays`, for a result of this layout."""

    def apply_broadcast(*arrays: Array) -> Array:
        return formula(*(jnp.broadcast_arrays(*arrays) if len(arrays) > 1 else arrays))

    if any(map(has_flat_array, arrays)) and all(
        has_flat_array(x) and x.shape == layout.shape for x in arrays if x.ndim
    ):
        return compute_flattened(
            lambda _: apply_broadcast(*(get_flat_array(x) if x.ndim else x for x in arrays)), layout.shape
        )
    return apply_in_stride_order(apply_broadcast, layout, *arrays)


@Formulation
def _apply_pointwise(*arrays: Array, formula: Formula, layout: Layout) -> Array:
    return formula(*arrays)


def _should_transpose(target: Target, *arrays: Array, formula: Formula, layout: Layout) -> bool:
    return not target.is_standalone and layout.numel >= MIN_VARIANT_NUMEL and not layout.is_contiguous


@_apply_pointwise.on(None, when=_should_transpose)
def _apply_transposed(*arrays: Array, formula: Formula, layout: Layout) -> Array:
    """Compute in stride order. Inside a program, XLA then keeps channels_last between convolutions."""
    order = formats.get_dim_order(layout)
    transposed = (jnp.expand_dims(x, range(len(order) - x.ndim)).transpose(order) if x.ndim else x for x in arrays)
    return formula(*transposed).transpose(invert_permutation(order))


def apply_in_stride_order(formula: Formula, layout: Layout, *arrays: Array) -> Array:
    """The pointwise `formula(*arrays)`, for a result with this `layout`."""
    return _apply_pointwise(*arrays, formula=formula, layout=layout)


def pointwise(formula: Formula, *operands: Operand, kinds: str = "bifc", rule: Rule = Rule.SAME) -> Tensor:
    """Apply `formula`. If it gives bools, or reals for complex operands, so does the op."""
    dtype = promote(*operands)
    dtype = dtypes.to_inexact(dtype) if Rule.TO_FLOAT in rule else dtype
    (check_real_dtype if Rule.ORDERS in rule else check_dtype)(dtype, kinds)
    layout = layout_for(operands, dtype)
    arrays = [wide(operand, dtype) for operand in operands]
    if Rule.EXACT_NUMBERS in rule and not layout_of(operands[-1]).ndim:
        arrays[-1] = values(operands[-1], dtypes.to_opmath(dtype))
    if Rule.KEEPS_INTS in rule and dtype.category <= dtypes.Kind.INT:
        return result(arrays[0], dtype, layout)
    array = apply_elementwise(formula, layout, *arrays)
    if dtype.is_complex and jnp.issubdtype(array.dtype, jnp.floating):  # PyTorch's abs and angle.
        layout = formats.make_layout_like(layout_of(operands[0]))
    return result(array, dtype if array.dtype == arrays[0].dtype else None, layout)


def is_literal(value: object, literal: int) -> bool:
    """Whether an argument was left at a default that needs no arithmetic."""
    return type(value) is int and value == literal
