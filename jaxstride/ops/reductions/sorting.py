"""Sorting and searching. NaN counts as the largest value."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import layout_of, promote, result, values
from jaxstride._kernel.checks import check_choice, check_dtype, check_ndim, check_range, check_real_dtype, check_shape
from jaxstride._kernel.reductions import prepare_reduction
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.kernels import sorting
from jaxstride.layout import formats
from jaxstride.layout.core import wrap_dim
from jaxstride.ops.reductions.min_max import make_values_and_indices
from jaxstride.return_types import ValuesAndIndices

_MAX_LINEAR_SEARCH_SIZE = 32  # Up to this size, a linear search is faster than a binary one.


@op(method=True)
def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,  # Every sort here is stable, which is valid for both values.
) -> ValuesAndIndices:
    """The sorted values along `dim`, and their indices. Ties keep their order."""
    check_real_dtype(input.dtype, "bif")
    layout, axis = formats.make_layout_like(input._layout), wrap_dim(dim, input.ndim)
    x = jnp.atleast_1d(values(input))
    order = sorting.stable_argsort(~sorting.to_sort_key(x) if descending else sorting.to_sort_key(x), axis=axis)
    return ValuesAndIndices(
        result(sorting.gather_along_axis(x, order, axis).reshape(layout.shape), None, layout),
        result(order.reshape(layout.shape), dtypes.int64, layout),
    )


@op(method=True)
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """The indices of `sort`."""
    return sort(input, dim, descending, stable=stable).indices


@op(method=True)
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,  # False allows any order, including sorted.
) -> ValuesAndIndices:
    """The `k` largest or smallest values along `dim`, in order, and their indices."""
    check_real_dtype(input.dtype, "if")
    lifted, axis = input if input.ndim else input[None], wrap_dim(dim, input.ndim)
    if not 0 <= k <= lifted.shape[axis]:
        raise RuntimeError(f"k={k} is out of range. Use one from 0 to {lifted.shape[axis]}.")

    def find_indices(x: Array, axis: int) -> Array:
        if dtypes.to_opmath(input.dtype) is dtypes.float32:  # XLA's fast top-k takes only this.
            key = jnp.where(x != x, jnp.nan, lax.stop_gradient(x).astype(np.float32))
            key = key if largest else -key
        else:
            key = sorting.to_sort_key(x) if largest else ~sorting.to_sort_key(x)
        return jnp.moveaxis(lax.top_k(jnp.moveaxis(key, axis, -1), k)[1], -1, axis)

    source, over = prepare_reduction(lifted, (axis,))
    return make_values_and_indices(
        over, over.select_elements(values(source), find_indices), keepdim=input.ndim > 0 or not k
    )


def _search_sorted(sequence: Array, targets: Array, right: bool) -> Array:
    """Insertion points in one sorted vector."""
    method = "compare_all" if sequence.size <= _MAX_LINEAR_SEARCH_SIZE else "scan_unrolled"
    side = "right" if right else "left"
    return jnp.searchsorted(sorting.to_sort_key(sequence), sorting.to_sort_key(targets), side, method=method)


@op
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in the last dimension of a sorted tensor."""
    check_choice("side", side, (None, "right") if right else (None, "left", "right"), RuntimeError)
    check_ndim(sorted_sequence, 1, name="the sorted tensor")
    dtype, shape = promote(sorted_sequence, input), layout_of(input).shape
    check_dtype(dtype, "if")
    sequence, targets = values(sorted_sequence, dtype), values(input, dtype)
    right = right or side == "right"
    if sorter is not None:
        check_dtype(sorter.dtype, "i", RuntimeError)
        check_shape(sorter, sequence.shape, "sorter")
        message = "sorter holds {}, which is out of range. Pass the indices from argsort."
        last = sequence.shape[-1] - 1
        check_range(values(sorter), 0, last, RuntimeError, message)
        sequence = jnp.take_along_axis(sequence, values(sorter), -1)
    if sequence.ndim == 1:
        output = _search_sorted(sequence, targets, right)
    elif shape[:-1] == sequence.shape[:-1]:
        rows = jnp.vectorize(lambda s, t: _search_sorted(s, t, right), signature="(n),(k)->(k)")
        output = rows(sequence, targets)
    else:
        raise RuntimeError(f"shapes {sequence.shape} and {shape} must agree up to the last size.")
    return result(output, dtypes.int32 if out_int32 else dtypes.int64)


@op
def bucketize(input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """The index of the bucket, between sorted boundaries, that each value falls in."""
    check_ndim(boundaries, 1, 1, "boundaries")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op
def isin(
    elements: Operand,
    test_elements: Operand,
    *,
    assume_unique: bool = False,  # Only a hint: the result is the same without it.
    invert: bool = False,
) -> Tensor:
    """Whether each element occurs in `test_elements`."""
    dtype = promote(elements, test_elements)
    check_dtype(dtype, "if")
    x, tests = values(elements, dtype), values(test_elements, dtype).ravel()
    if tests.size <= _MAX_LINEAR_SEARCH_SIZE:
        return result((x[..., None] == tests).any(-1) ^ invert)
    tests = jnp.sort(tests)
    return result((tests[jnp.minimum(_search_sorted(tests, x, False), tests.size - 1)] == x) ^ invert)
