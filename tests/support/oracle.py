"""Runs one program on PyTorch and on jaxstride, and compares all that a user can observe."""

import re
import warnings

import jax
import numpy as np
import torch

import jaxstride as js
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import make_tensor
from jaxstride.layout.core import Layout

torch.set_warn_always(True)

# Advice about PyTorch's own speed, which does not apply here.
UNSHARED_WARNINGS = "padding='same'|is non-contiguous, this will lower the performance|is extremely slow|is in beta"

TOLERANCES = {"bfloat16": 2e-2, "float16": 2e-3, "float64": 1e-7, "complex128": 1e-7}


def to_numpy(tensor):
    if isinstance(tensor, js.Tensor):
        array = np.asarray(tensor)
        return array.astype(np.float32) if tensor.dtype is js.bfloat16 else array
    tensor = tensor.detach().resolve_conj().resolve_neg().clone()  # numpy() forbids a later resize.
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy()


def convert_to_jaxstride(value):
    """A PyTorch argument as ours, with the same storage, strides and offset."""
    if isinstance(value, torch.Tensor):
        dtype = convert_to_jaxstride(value.dtype)
        count = value.untyped_storage().nbytes() // value.element_size()
        if count == value.numel() and Layout(value.shape, value.stride()).is_non_overlapping_and_dense:
            whole = js.tensor(to_numpy(value), dtype=dtype)
            return make_tensor(Storage(*jax.tree.leaves(whole), Layout(tuple(value.shape), value.stride())))
        flat = js.tensor(to_numpy(value.as_strided((count,), (1,), 0)), dtype=dtype)
        return flat.as_strided(value.shape, value.stride(), value.storage_offset())
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return getattr(js, str(value).split(".")[-1])
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, dict):
        return {name: convert_to_jaxstride(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(convert_to_jaxstride, value))
    return value


def assert_same(actual, expected, *, values=True, strides=True, offset=True, tolerance=None):
    options = {"values": values, "strides": strides, "offset": offset, "tolerance": tolerance}
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple), f"type: {type(actual)}"
        assert len(actual) == len(expected), f"length: {len(actual)} != {len(expected)}"
        for field in getattr(expected, "__match_args__", ()):
            assert hasattr(actual, field), f"fields: no {field}"
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, **options)
        return
    if not isinstance(expected, torch.Tensor):
        assert actual == expected, f"values: {actual} != {expected}"
        return
    assert isinstance(actual, js.Tensor), f"type: {type(actual)}"
    shape = tuple(expected.shape)
    assert actual.shape == shape, f"shape: {tuple(actual.shape)} != {shape}"
    name = str(expected.dtype).removeprefix("torch.")
    assert actual.dtype.name == name, f"dtype: {actual.dtype} != {name}"
    if strides:
        expected_value = expected.stride()
        assert actual.stride() == expected_value, f"strides: {actual.stride()} != {expected_value} of {shape}"
    if strides and offset:
        expected_value = expected.storage_offset()
        assert actual.storage_offset() == expected_value, f"offset: {actual.storage_offset()} != {expected_value}"
    if values:
        actual_array, expected_array = to_numpy(actual), to_numpy(expected)
        if expected_array.dtype.kind not in "fc":
            assert np.array_equal(actual_array, expected_array), (
                f"values: {actual_array.ravel()} != {expected_array.ravel()}"
            )
            return
        rtol = max(tolerance or 0, TOLERANCES.get(name, 2e-5))
        close = np.isclose(actual_array, expected_array, rtol, rtol, equal_nan=True)
        assert close.all(), f"values: {actual_array[~close][:4]} != {expected_array[~close][:4]}"


def capture_outcome(program):
    """A program's result or exception, and whether it warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = program()
        except Exception as error:
            result = error
    messages = [str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)]
    assert not any("truncated to dtype" in message for message in messages), messages  # JAX narrowed a type.
    return result, any(not re.search(UNSHARED_WARNINGS, message) for message in messages)


def assert_same_error(actual, expected):
    assert isinstance(actual, Exception), f"no error: PyTorch raises {expected!r}"
    # A subclass will do only if it is one of ours: RecursionError and JAX's errors are crashes.
    kind = js.linalg.LinAlgError if isinstance(expected, torch.linalg.LinAlgError) else type(expected)
    allowed = (kind, NotImplementedError, js.linalg.LinAlgError) if kind is RuntimeError else (kind,)
    assert type(actual) in allowed, f"error type: {actual!r}, not {expected!r}"


def assert_agrees(program, **options):
    """`program(T)` does the same with T = torch and T = jaxstride."""
    expected, torch_warns = capture_outcome(lambda: program(torch))
    actual, jaxstride_warns = capture_outcome(lambda: program(js))
    if isinstance(expected, Exception):
        return assert_same_error(actual, expected)
    if isinstance(actual, Exception):
        raise actual
    assert jaxstride_warns == torch_warns, f"warned: {jaxstride_warns}, PyTorch: {torch_warns}"
    return assert_same(actual, expected, **options)


def assert_agrees_under_jit(program, **options):
    """The strides inside a trace, and the values that come out of it."""
    expected = program(torch)

    def tensors(result):
        if isinstance(result, list | tuple):
            return [x for item in result for x in tensors(item)]
        return [result] if hasattr(result, "stride") else []

    def trace_program():
        result = program(js)
        assert_same(result, expected, **{**options, "values": False})
        return tensors(result)

    assert_same(jax.jit(trace_program)(), tensors(expected), **{**options, "strides": False})
