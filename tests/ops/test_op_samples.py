"""PyTorch's operator samples. `--all-samples` runs every one, and otherwise a seeded few."""

import collections
import random

import jax
import pytest
from support.op_samples import (
    ALL_OPS,
    NAMES,
    OPS,
    UNDEFINED_VALUES,
    cast_tensors,
    describe_sample,
    generate_cases,
    get_main_dtype,
    get_samples,
    get_torch_tensors,
    is_traceable,
    resolve_op,
)
from support.oracle import assert_same_error, capture_outcome, convert_to_jaxstride, torch

import jaxstride as js

ERRORS = 100  # Of the other kinds of case, one runs its kernel,
WITHOUT_KERNEL = 2  # and this many more are checked for their strides alone.
KINDS = {
    "samples": ("given", "dtype", "error"),
    "layouts": ("permuted", "channels_last", "gapped", "out=empty", "out=gapped"),
    "transformations": ("transformed", "float64", "nested", "nested out=", "in place"),
}


def test_the_pinned_list_has_every_op():
    actual = [name for name, op in ALL_OPS.items() if resolve_op(js, op.name) and op.dtypes and ":in_place" not in name]
    actual = [name for name in actual if not name.endswith("_") or name.endswith("__")]  # See test_functionalize.py.
    assert sorted(actual) == sorted(NAMES)


@pytest.mark.parametrize(
    ("part", "executor"),
    [
        ("samples", "numpy"),
        *(pytest.param(part, "xla", marks=pytest.mark.sweep) for part in ("samples", "layouts")),
        *(pytest.param(part, "numpy", marks=pytest.mark.sweep) for part in ("layouts", "transformations")),
    ],
    indirect=["executor"],
)
@pytest.mark.parametrize("name", OPS)
def test_op_agrees_with_pytorch(name, part, executor, request, record_property):
    by_kind, checked = collections.defaultdict(list), collections.Counter()
    for kind, sample, check in generate_cases(OPS[name], KINDS[part]):
        by_kind[kind].append((sample, check))
    for kind in KINDS[part]:
        checks = by_kind[kind]
        random.Random(f"{name} {kind}").shuffle(checks)
        expected = len(checks) if request.config.getoption("--all-samples") else ERRORS if kind == "error" else 1
        buffer = 0 if part == "transformations" else WITHOUT_KERNEL
        for sample, check in checks:
            try:
                if checked[kind] < expected:
                    checked[kind] += check() or kind == "error"
                elif buffer:
                    buffer -= check(run_kernel=False)
            except Exception as failure:
                failure.add_note(f"{kind}: {describe_sample(sample)}")
                raise
    record_property("cases", checked.total())
    if part == "samples":
        assert checked["given"]
    elif part == "transformations":
        assert checked["transformed"] or not any(is_traceable(OPS[name], s) for s, _ in by_kind["transformed"])


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [torch.int64, torch.bool, torch.complex64, torch.float16])
def test_an_unsupported_dtype_raises_pytorchs_exception_type(dtype):
    """Where PyTorch only lacks a kernel, we may give the values."""
    error_count = 0
    for op in OPS.values():
        candidates = (
            []
            if dtype in op.supported_dtypes("cpu") or op.name in UNDEFINED_VALUES
            else get_samples(op, get_main_dtype(op))
        )
        for sample in [s for s in candidates if all(x.numel() for x in get_torch_tensors(s))][:1]:
            sample = cast_tensors(sample, get_main_dtype(op), dtype)
            errors = [
                capture_trace_error(resolve_op(torch, op.name), sample),
                capture_trace_error(resolve_op(js, op.name), convert_to_jaxstride(sample)),
            ]
            if all(errors):
                assert_same_error(errors[1], errors[0])
                error_count += 1
    assert error_count > 20


def capture_trace_error(function, sample):
    """The exception, or None. No kernel of ours runs."""
    outcomes = []
    jax.eval_shape(lambda: outcomes.append(capture_outcome(lambda: function(*sample[0], **sample[1]))[0]))
    return outcomes[0] if isinstance(outcomes[0], Exception) else None
