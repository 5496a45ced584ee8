"""Every op in the registry on large random inputs, against PyTorch eager."""

from __future__ import annotations

import functools
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import jax
import torch

import jaxstride as js
from benchmarks.cases import Case, list_registered_ops, make_case
from benchmarks.timing import DEVICE, Row, Selector, compute_relative_error, time_interleaved

# Samples, the signs and order of vectors, the order of equal elements, and the last write to a position are arbitrary.
UNCOMPARABLE = r".*(rand|normal$|bernoulli|multinomial|dropout).*|(linalg\.)?(svd|eig|eigh|eigvals|scatter|put)|argsort"
TIED = r"topk|.*median|kthvalue|mode|sort"  # So is the index among equal values.
# On a CPU without bfloat16 instructions, PyTorch takes 30 to 400 times as long for these in that type.
PRODUCTS = r".*(mm|matmul|conv.*d|linear|attention|einsum|tensordot|inner)"


def find_supported_case(name: str, function: Any, seed: int, **options: Any) -> tuple[Case, Any]:
    """The case and PyTorch's call of it, in float32 where PyTorch has no bfloat16 kernel."""
    try:
        case = make_case(name, function, seed, **options)
        (expected := case.bind_arguments(torch))()
    except RuntimeError:
        case = make_case(name, function, seed, **options | {"dtype": "float32"})
        (expected := case.bind_arguments(torch))()
    return case, expected


def _get_first_result(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def _make_backward_calls(actual: Any, expected: Any) -> dict[str, Any]:
    """A forward and a backward pass to the first argument."""
    leaf = expected.args[0].detach().requires_grad_()
    weight = torch.rand_like(_get_first_result(expected.func(leaf, *expected.args[1:], **expected.keywords)))

    def compute_gradient(x: Any, rest: Any, weight: Any) -> Any:
        rest = [y if provided is None else provided for y, provided in zip(actual.args[1:], rest, strict=True)]
        result, back = jax.vjp(lambda x: _get_first_result(actual.func(x, *rest, **actual.keywords)), x)
        return result, back(js.restride_like(weight.conj(), result))[0].conj()

    def run_function() -> Any:
        return torch.autograd.grad(
            _get_first_result(expected.func(leaf, *expected.args[1:], **expected.keywords)), leaf, weight
        )

    rest = [x if js.is_tensor(x) else None for x in actual.args[1:]]
    return {
        "jaxstride": functools.partial(js.jit(compute_gradient), actual.args[0], rest, js.tensor(weight)),
        "PyTorch": run_function,
    }


def _measure_op(name: str, function: Any, seed: int, backward: bool) -> Row | None:
    options = {"dtype": "float32"} if DEVICE == "cpu" and re.fullmatch(PRODUCTS, name) else {}
    case, expected_value = find_supported_case(name, function, seed, **options)
    calls = {"jaxstride": case.bind_arguments(js), "PyTorch": expected_value}
    try:
        calls = _make_backward_calls(*calls.values()) if backward else calls
        actual, expected = (call() for call in calls.values())
    except (AttributeError, IndexError, RuntimeError, TypeError) as error:
        if backward:  # It has no gradient, or a size that depends on data.
            print(f"skipped {name}: {str(error)[:80]}", file=sys.stderr)
            return None
        raise
    actual, expected = (actual[1], expected) if backward else (actual, expected)
    actual, expected = (x[0] if re.fullmatch(TIED, name) and not backward else x for x in (actual, expected))
    error = None if re.fullmatch(UNCOMPARABLE, name) else compute_relative_error(actual, expected)
    del actual, expected
    return Row(
        case.label, time_interleaved(calls, rounds=3, burst=0.008 if DEVICE == "cpu" else 0.004), "PyTorch", 0.5, error
    )


def measure_rows(is_selected: Selector, seed: int = 0, backward: bool = False) -> Iterator[Row]:
    """An op that fails does not stop the others. The failures are raised together at the end."""
    warnings.simplefilter("ignore")
    failures = []
    for name, function in list_registered_ops().items():
        if is_selected(name):
            try:
                yield from filter(None, [_measure_op(name, function, seed, backward)])
            except Exception as error:
                failures.append(RuntimeError(f"{name}: {error!r}"))  # Its traceback would hold the tensors.
                print(f"failed {failures[-1]}", file=sys.stderr)
    if failures:
        raise ExceptionGroup("some ops failed", failures)
