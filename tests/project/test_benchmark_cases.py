"""The benchmark has a case for every op, and what it times is right."""

import re

import pytest
from support.oracle import assert_same

import jaxstride as js
from benchmarks.breadth import TIED, UNCOMPARABLE, find_supported_case
from benchmarks.cases import list_registered_ops

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("name", list_registered_ops())
def test_case(name):
    case, expected_value = find_supported_case(name, list_registered_ops()[name], 0, elements=2**16, dtype="float32")
    actual, expected = case.bind_arguments(js)(), expected_value()
    actual, expected = (x[0] if re.fullmatch(TIED, name) else x for x in (actual, expected))
    if name.startswith("fft."):  # Each element has the rounding error of the largest.
        actual, expected = (x / (expected.abs().max().item() / 100) for x in (actual, expected))
    assert_same(actual, expected, values=not re.fullmatch(UNCOMPARABLE, name), tolerance=2e-4)
