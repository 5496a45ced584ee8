"""Any view of any storage reads and writes the elements that its strides name."""

import random

import jax
import numpy as np
import pytest

from jaxstride._tensor import addressing
from jaxstride.layout import views
from jaxstride.layout.core import Layout


def make_random_case(rng):
    shape = [rng.choice((1, 2, 3, 4, 6)) for _ in range(rng.randint(0, 3))]
    dense = Layout.dense(shape, rng.sample(range(len(shape)), len(shape)))
    array_layout = dense
    if shape and rng.random() < 0.3:
        array_layout = views.apply_subscript(dense, (slice(rng.choice((0, 1)), None, 2),))
    size = array_layout.offset + array_layout.storage_length
    while array_layout.numel:
        sizes = tuple(rng.choice((1, 2, 2, 3, 4, 12)) for _ in range(rng.randint(0, 3)))
        choices = (0, 1, 1, 2, 3, 5, *array_layout.strides, *array_layout.strides)
        view = Layout(sizes, tuple(rng.choice(choices) for _ in sizes), rng.randrange(size))
        if view.offset + view.storage_length <= size:
            return array_layout, view
    return make_random_case(rng)


@pytest.mark.parametrize("seed", range(8))
def test_reads_and_writes_match_a_flat_array(seed):
    rng = random.Random(seed)
    cases, expected = [make_random_case(rng) for _ in range(60)], []

    def run_function():
        results = []
        for array_layout, view in cases:
            array = np.arange(1, array_layout.numel + 1, dtype=np.int32).reshape(array_layout.shape)
            flat = np.zeros(array_layout.offset + array_layout.storage_length, np.int32)
            retained = addressing.compute_storage_offsets(array_layout)
            reached = addressing.compute_storage_offsets(view)
            flat[retained] = array
            results.append(addressing.read_view(jax.numpy.asarray(array), array_layout, view))
            expected.append(flat[reached].copy())
            if not addressing.has_internal_overlap(view):
                new = -np.arange(1, view.numel + 1, dtype=np.int32).reshape(view.shape)
                results.append(addressing.write_view(jax.numpy.asarray(array), array_layout, view, new))
                flat[reached] = new
                expected.append(flat[retained])
        return results

    for actual, expected_array in zip(jax.jit(run_function)(), expected, strict=True):
        np.testing.assert_array_equal(actual, expected_array, strict=True)
