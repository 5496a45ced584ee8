"""einsum, as pairwise contractions whose results have PyTorch's strides."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from jaxstride._dispatch.call import op
from jaxstride._dispatch.views import unpack_tensors
from jaxstride._kernel.arrays import result, values
from jaxstride._tensor.annotations import Tensors
from jaxstride._tensor.tensor import Tensor
from jaxstride.layout.core import Layout, Shape, broadcast_shapes, computable_shape
from jaxstride.ops.linalg.products import contract_tensors

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")

Label = str | int  # A letter, or a dimension under the ellipsis counted from the right.


def _parse_labels(term: str, ndim: int | None, covered: int = 0) -> list[Label]:
    """An operand's labels, or the output's if `ndim` is None."""
    match = _TERM.fullmatch(term)
    if match is None:
        raise RuntimeError(f"{term!r} is not a valid list of subscripts. Use letters and at most one '...'.")
    before, ellipsis, after = match.groups()
    if ndim is not None:
        covered = ndim - len(before + after)
        if covered < 0 or (covered and not ellipsis):
            raise RuntimeError(f"{term!r} does not label {ndim} dimensions. Give each a letter.")
    return [*before, *(range(-covered, 0) if ellipsis else ()), *after]


def _align_operands(equation: str, operands: Tensors) -> tuple[list[Tensor], int]:
    """Views that all have the output's dimensions, then the summed ones; and the output's rank."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise RuntimeError(f"{equation!r} has {len(terms)} terms for {len(operands)} operands. Give each one term.")
    inputs = [_parse_labels(term, operand.ndim) for term, operand in zip(terms, operands, strict=True)]
    counts = Counter(label for labels in inputs for label in labels)
    dots = sorted(label for label in counts if isinstance(label, int))
    letters = sorted(label for label in counts if isinstance(label, str))
    unique_labels: list[Label] = [*dots, *(letter for letter in letters if counts[letter] == 1)]
    output = _parse_labels(right, None, len(dots)) if arrow else unique_labels
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise RuntimeError(f"the output {right!r} must use each letter once, and from an input.")
    labels: list[Label] = [*dots, *letters]
    order = output + [label for label in labels if label not in output]
    aligned = []
    for tensor, labels in zip(operands, inputs, strict=True):
        for dim in reversed(range(len(labels))):
            first = labels.index(labels[dim])
            if first < dim:
                if tensor.shape[first] != tensor.shape[dim]:
                    raise RuntimeError(f"{labels[dim]!r} repeats over unequal sizes in {tuple(tensor.shape)}.")
                tensor = tensor.diagonal(0, first, dim).movedim(-1, first)
                del labels[dim]
        for label in order:
            if label not in labels:
                tensor = tensor.unsqueeze(-1)
                labels.append(label)
        aligned.append(tensor.permute([labels.index(label) for label in order]))
    broadcast_shapes(*(tensor.shape for tensor in aligned))
    return aligned, len(output)


def _contract_pair(a: Tensor, b: Tensor, summed: list[int]) -> Tensor:
    """Multiply, and sum over `summed`, which stay as dimensions of size 1."""
    long_a, long_b = ([dim for dim, n in enumerate(t.shape) if n != 1] for t in (a, b))
    only_a = [dim for dim in summed if dim in long_a and dim not in long_b]
    only_b = [dim for dim in summed if dim in long_b and dim not in long_a]
    shared = [dim for dim in summed if dim in long_a and dim in long_b]
    dtype = a.dtype if shared and not (only_a and only_b) else None  # Else integers become long, as in PyTorch.
    a, b = (t.sum(dims, True, dtype=dtype) if dims else t for t, dims in ((a, only_a), (b, only_b)))
    if not shared:
        return a * b
    kept = [dim for dim in range(a.ndim) if dim not in shared]
    batch = [dim for dim in kept if a.shape[dim] != 1 and b.shape[dim] != 1]
    rows = [dim for dim in kept if a.shape[dim] != 1 and dim not in batch]
    columns = [dim for dim in kept if a.shape[dim] == 1]
    if rows and columns and columns[-1] < rows[0]:
        rows, columns = columns, rows
    shape = [1 if d in shared else n for d, n in enumerate(broadcast_shapes(a.shape, b.shape))]
    layout = Layout.dense(computable_shape(shape), batch + rows + shared + columns)
    left, right, output = ([d for d, n in enumerate(sizes) if n != 1] for sizes in (a.shape, b.shape, shape))
    array = contract_tensors(lambda x, y, **how: jnp.einsum(x.squeeze(), left, y.squeeze(), right, output, **how), a, b)
    return result(array.reshape(shape), a.dtype, layout)


@op
def _einsum(equation: str, operands: Tensors) -> Tensor:
    tensors, rank = _align_operands(equation, operands)
    path: Sequence[Shape] = [(0, 1)]
    if len(tensors) > 2:
        path = jnp.einsum_path(equation, *map(values, operands), optimize="auto")[0]
    for step in path:
        a, *others = (tensors[i] for i in sorted(step))
        tensors = [tensor for i, tensor in enumerate(tensors) if i not in step]
        while others:
            b = others.pop(0)
            needed = {d for t in tensors + others for d, n in enumerate(t.shape) if n != 1}
            a = _contract_pair(a, b, [d for d in range(rank, a.ndim) if d not in needed])
        tensors.append(a)
    return a if a.ndim == rank else a.view(a.shape[:rank])


def _format_subscripts(sublist: Any) -> str:
    if not all(label is ... or 0 <= label < len(_LETTERS) for label in sublist):
        raise ValueError(f"the subscripts {sublist} must lie from 0 to {len(_LETTERS) - 1}.")
    return "".join("..." if label is ... else _LETTERS[label] for label in sublist)


@op(kind="composite")
def einsum(equation: Any, *operands: Any) -> Tensor:
    """Einstein summation. Operands may also alternate with lists of integer subscripts."""
    if not operands:
        raise ValueError("got no operands. Pass an equation and at least one tensor.")
    if not isinstance(equation, str):
        items = (equation, *operands)
        output = f"->{_format_subscripts(items[-1])}" if len(items) % 2 else ""
        equation, operands = ",".join(map(_format_subscripts, items[1::2])) + output, items[:-1:2]
    tensors = unpack_tensors(operands)
    if len(tensors) > 1:
        return _einsum(equation, tensors)
    (tensor,), rank = _align_operands(equation, tensors)
    return tensor if tensor.ndim == rank else tensor.sum(tuple(range(rank, tensor.ndim)))
