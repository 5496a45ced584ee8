"""Maxima and minima, and their indices."""

from __future__ import annotations

import numpy as np
from jax import Array

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS, OpFunction
from jaxstride._kernel.arrays import values
from jaxstride._kernel.checks import check_dtype, check_real_dtype
from jaxstride._kernel.reductions import AxisReducer, check_not_empty, get_reduction_axes, prepare_reduction
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims, Out
from jaxstride._tensor.host import have_common_elements
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout.core import wrap_dim
from jaxstride.ops.pointwise import comparison
from jaxstride.return_types import MinAndMax, ValuesAndIndices


def make_values_and_indices(over: AxisReducer, output: tuple[Array, Array], keepdim: bool) -> ValuesAndIndices:
    return ValuesAndIndices(over.make_result(output[0], keepdim), over.make_result(output[1], keepdim, dtypes.int64))


def _make_extremum_ops(word: str, pairwise: OpFunction[..., Tensor]) -> tuple[OpFunction, ...]:
    """`amax`, `argmax` and `max`, or the same for the minimum."""
    is_max = word == "max"

    def reduce_dims(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
        check_dtype(input.dtype, "bif")
        check_not_empty(input, dim)
        source, over = prepare_reduction(input, get_reduction_axes(input, dim))
        return over.make_result(over.reduce_extremum(values(source), is_max), keepdim)

    def reduce_all(input: Tensor) -> Tensor:
        return reduce_dims(input)

    def find_index(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        check_real_dtype(input.dtype, "if")
        check_not_empty(input, dim, IndexError)
        return reduce_with_indices(input, dim, keepdim).indices

    def reduce_with_indices(input: Tensor, dim: int | None, keepdim: bool) -> ValuesAndIndices:
        check_real_dtype(input.dtype, "bif")
        check_not_empty(input, dim)
        source, over = prepare_reduction(
            input, get_reduction_axes(input, None if dim is None else wrap_dim(dim, input.ndim))
        )
        return make_values_and_indices(over, over.find_first_extremum(values(source), is_max), keepdim)

    along, overall = op(reduce_with_indices, name=f"_{word}_along"), op(reduce_all, name=f"_{word}", out=CASTS)

    def dispatch_overload(
        input: Tensor,
        dim: int | Tensor | None = None,
        keepdim: bool = False,
        *,
        other: Tensor | None = None,
        out: Out = None,
    ) -> Tensor | ValuesAndIndices:
        if other is not None or (hasattr(dim, "shape") and not isinstance(dim, np.integer)):
            if keepdim or (other is not None and dim is not None):
                raise TypeError("two tensors are compared element by element. Drop dim= and keepdim=.")
            return pairwise(input, dim if other is None else other, out=out)
        if dim is None and keepdim:
            raise TypeError(f"keepdim=True needs a dim. Pass one, or use a{word}().")
        return overall(input, out=out) if dim is None else along(input, dim, keepdim, out=out)

    doc = f"The {word}imum of all elements, with its indices along `dim`, or of two tensors."
    return (
        op(reduce_dims, name=f"a{word}", doc=f"The {word}imum over `dim`. Ties share its gradient.", method=True),
        op(find_index, name=f"arg{word}", doc=f"The index of the first {word}imum. NaN propagates.", method=True),
        op(dispatch_overload, kind="composite", name=word, doc=doc, method=True),
    )


amax, argmax, max = _make_extremum_ops("max", comparison.maximum)


amin, argmin, min = _make_extremum_ops("min", comparison.minimum)


@op
def _aminmax(input: Tensor, dim: int | None, keepdim: bool) -> MinAndMax:
    check_real_dtype(input.dtype)
    return MinAndMax(amin(input, dim, keepdim), amax(input, dim, keepdim))


@op(kind="composite", method=True)
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Out = None) -> MinAndMax:
    """The minimum and the maximum."""
    tensors = [x for x in out if isinstance(x, Tensor) and x.numel()] if isinstance(out, list | tuple) else []
    is_shared = len(tensors) == 2 and tensors[0]._storage is tensors[1]._storage
    if is_shared and have_common_elements(tensors[0]._layout, tensors[1]._layout):
        raise ValueError("the two tensors of out= share elements. Pass separate ones.")
    return _aminmax(input, dim, keepdim, out=out)
