"""Choosing between operands by a mask."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import is_number, promote, result, values, wide
from jaxstride._kernel.checks import check_mask, check_range, check_same_dtype, fill
from jaxstride._kernel.effects import warn
from jaxstride._kernel.elementwise import apply_elementwise, layout_for
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand, Out
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride._xla.kernels import reductions
from jaxstride.layout.core import Layout, broadcast_shapes
from jaxstride.ops.indexing.nonzero import nonzero


@op(is_pointwise=True)
def _where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    if condition.dtype is dtypes.uint8:
        warn("a uint8 condition is deprecated. Use .bool().")
        condition = condition.bool()
    dtype = promote(input, other)
    choices = [x if is_number(x) else x.to(dtype) for x in (input, other)]  # type: ignore[union-attr]
    layout = layout_for((condition, *choices))
    is_checked = dtype.category is dtypes.Kind.INT  # A float that is too large becomes inf.
    on_true, on_false = (fill(x, dtype) if is_number(x) and is_checked else wide(x, dtype) for x in choices)
    return result(apply_elementwise(jnp.where, layout, check_mask(condition), on_true, on_false), dtype, layout)


@op(kind="composite")
def where(
    condition: Tensor, input: Operand | None = None, other: Operand | None = None, *, out: Out = None
) -> Tensor | tuple[Tensor, ...]:
    """`input` where the condition holds, else `other`. Alone: `nonzero(as_tuple=True)`."""
    if input is None and other is None and out is None:
        return nonzero(condition, as_tuple=True)
    return _where(condition, input, other, out=out)


@op(kind="composite", name="where", method=True)
def _where_method(self: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, else `other`."""
    return _where(condition, self, other)


@op(method=True)
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """A copy with `value` wherever the mask is true."""
    layout = Layout.contiguous(broadcast_shapes(input.shape, mask.shape))
    arrays = check_mask(mask), numerics.upcast_to_opmath(fill(value, input.dtype)), wide(input)
    return result(apply_elementwise(jnp.where, layout, *arrays), input.dtype)


@op(method=True)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """A copy with successive elements of `source` wherever the mask is true."""
    check_same_dtype(input, source)
    broadcast_shapes(input.shape, mask.shape)
    x, selected = jnp.broadcast_arrays(values(input), check_mask(mask))
    count = source.numel()
    message = f"the mask selects {{}} elements but source has {count}. Pass a larger source."
    check_range(selected.sum(dtype=np.int32), 0, count, RuntimeError, message)
    ranks = reductions.count_preceding_true(selected.ravel()).reshape(x.shape)
    new = jnp.take(values(source).ravel(), ranks, mode="fill") if count else dtypes.get_fill_value(input.dtype)
    return result(jnp.where(selected, new, x))
