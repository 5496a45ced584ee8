"""Each test reproduces the XLA or JAX behaviour that one workaround avoids. When it fails, delete that workaround."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxstride._xla.options import OPTIMIZED_OPTIONS

pytestmark = [pytest.mark.on_cpu, pytest.mark.current_versions]

VALUES = np.random.default_rng(0).uniform(1, 2, (64, 64)).astype("f")


def compile_optimized(function):
    return jax.jit(function, compiler_options=OPTIMIZED_OPTIONS)


def test_prevent_reciprocal_rewrite_is_needed():
    assert (compile_optimized(lambda x: x / 3)(VALUES) != VALUES / 3).any()


def test_prevent_fma_contraction_is_needed():
    rounded = VALUES * VALUES.T
    assert compile_optimized(lambda x, y, product: x * y - product)(VALUES, VALUES.T, rounded).any()


def test_materialize_array_is_needed():
    def repeat_sum(x):
        return lax.broadcast(sum(x[i : i + 56] * i for i in range(8)), [32]) + 1

    assert compile_optimized(repeat_sum).lower(VALUES).compile().memory_analysis().temp_size_in_bytes == 0


def test_a_fusion_barrier_splits_a_loop_without_a_compiler_option():
    def count_fusions(barrier):
        function = jax.jit(lambda x: lax.broadcast(barrier(x * 2), [4]) + 1)
        return function.lower(VALUES).compile().as_text().count(" fusion(")

    assert count_fusions(lax.optimization_barrier) > count_fusions(lambda x: x)


def test_the_misaligned_copy_is_needed():
    block = np.zeros(1024 + 64, np.uint8)
    aligned = block[-block.ctypes.data % 64 :][:1024]
    assert jax.device_put(aligned).unsafe_buffer_pointer() == aligned.ctypes.data


def test_retain_arguments_is_needed():
    def count_executables():
        gc.collect()
        return len(jax.devices("cpu")[0].client.live_executables())

    initial_count = count_executables()
    jax.jit(lambda x, unused: x + 1, keep_unused=True)(VALUES, VALUES)
    assert count_executables() > initial_count


def test_dot_by_reduction_is_needed():
    ones = np.ones(2**22, "f")
    assert abs(compile_optimized(jnp.matmul)(np.stack([ones, ones]), ones / 10)[0] / (2**22 / 10) - 1) > 1e-4


@pytest.mark.parametrize(("function", "value"), [(np.exp, -95), (np.log, 1e-40)])
def test_rescaling_subnormals_is_needed(function, value):
    values = np.full(64, value, "f")
    assert not np.allclose(compile_optimized(getattr(jnp, function.__name__))(values), function(values), 1e-3, 0)
