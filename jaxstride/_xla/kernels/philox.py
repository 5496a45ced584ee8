"""Philox4x32-10 (Salmon et al., 2011) in `jax.lax`, so that a random op fuses into its consumer.

The `state` is four words: the key, then the upper half of the counter. Element `i` of a sample
takes lane `i & 3` of counter `i >> 2`, whatever the strides, the device or the sharding.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._numpy.registry import require_support
from jaxstride._numpy.tracing import emit_function, is_numpy_trace
from jaxstride._tensor.dtypes import DType, float64
from jaxstride._typing import Function
from jaxstride._xla.options import OPTIMIZED_OPTIONS
from jaxstride._xla.primitives.x64 import call_with_x64
from jaxstride.layout.core import Layout, Shape

_u32, _f32 = np.uint32, np.float32
_SHARED_SIZES, _SAMPLES_PER_CALL = (2**8, 2**12, 2**15), 2**12
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
# Taylor coefficients of sin(pi * t) / t in t**2, highest first: exact to float32 on |t| <= 1/2.
_SINE = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(5, -1, -1)]


def multiply_high(x: Array, *, factor: int) -> Array:
    """The upper word of `x * factor`, for unsigned integers."""
    return lax.mulhi(x, lax.full_like(x, x.dtype.type(factor)))


def _multiply_wide(constant: int, x: Array) -> tuple[Array, Array]:
    return multiply_high(x, factor=constant), x * _u32(constant)


def run_rounds(counter: Sequence[Array], key: Sequence[Array]) -> tuple[Array, Array, Array, Array]:
    """Four random words for each counter of four words. Scalars broadcast."""
    c0, c1, c2, c3 = counter
    for round in range(10):
        k0, k1 = (k + _u32(round * step % 2**32) for k, step in zip(key, _KEY_STEPS, strict=True))
        (high0, low0), (high1, low1) = map(_multiply_wide, _MULTIPLIERS, (c0, c2))
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0
    return c0, c1, c2, c3


def _generate_lanes(state: Array, shape: Shape, block: int | Array) -> tuple[Array, tuple[Array, ...]]:
    """Each element's flat index, and the four random words of its counter. Another `block` gives independent words."""
    index = jnp.zeros(shape, _u32)
    # One iota for each axis, so that it can be sharded.
    for dim, stride in enumerate(Layout.contiguous(shape).strides):
        index += lax.broadcasted_iota(_u32, shape, dim) * _u32(stride % 2**32)
    counter = (index >> 2, jnp.asarray(block, _u32), state[2], state[3])
    return index, run_rounds(counter, (state[0], state[1]))


def _select_word_pair(index: Array, words: Sequence[Array]) -> tuple[Array, Array]:
    first = index & 2 == 0
    return jnp.where(first, words[0], words[2]), jnp.where(first, words[1], words[3])


@functools.cache
def _compile_sampler(sampler: Function, size: int, *settings: object) -> Callable[[int, int, int, int], np.ndarray]:
    """From a state to its `size` samples. One kernel serves a run of consecutive states, as a Generator gives them."""
    run_length = max(_SAMPLES_PER_CALL // size, 1)
    steps = np.outer(np.arange(run_length), [0, 0, 1, 0]).astype(_u32)

    def sample_rows(first: Array) -> Array:
        return jax.vmap(lambda state: sampler(state, (size,), *settings))(first + steps)

    kernel = jax.jit(functools.partial(call_with_x64, sample_rows), compiler_options=OPTIMIZED_OPTIONS)
    sample_run = functools.lru_cache(maxsize=2)(lambda *state: np.asarray(kernel(np.array(state, _u32))))
    return lambda k0, k1, low, high: sample_run(k0, k1, low - low % run_length, high)[low % run_length]


def _share_between_shapes[F: Function](sampler: F) -> F:
    """For a NumPy kernel, slice the sample from an XLA kernel of a rounded size, which gives the bits of `jit`."""

    @functools.wraps(sampler)
    def sample_values(state: Array, shape: Shape, *settings: object) -> Array:
        if not is_numpy_trace():
            return sampler(state, shape, *settings)
        count = math.prod(shape)
        require_support(count <= _SHARED_SIZES[-1] and not any(x is float64 or isinstance(x, Array) for x in settings))
        kernel = _compile_sampler(sampler, next(size for size in _SHARED_SIZES if size >= count), *settings)

        def run_kernel(state: np.ndarray) -> np.ndarray:
            return kernel(*state.tolist())[:count].reshape(shape)

        return emit_function(run_kernel, shape, _u32 if sampler.__name__ == "sample_bits" else _f32, state)

    return cast(F, sample_values)


@_share_between_shapes
def sample_bits(state: Array, shape: Shape, block: int | Array = 0) -> Array:
    """One random uint32 for each element."""
    index, words = _generate_lanes(state, shape, block)
    return jnp.where(index & 1 == 0, *_select_word_pair(index, words))


def sample_uniform(state: Array, shape: Shape, dtype: DType, block: int | Array = 0) -> Array:
    """Uniform on [0, 1), on the grid that `dtype` holds exactly."""
    digits = jnp.finfo(dtype.dtype).nmant + 1
    if dtype is float64:
        high, low = (sample_bits(state, shape, block + i).astype(np.uint64) for i in (0, 1))
        return ((high << 32 | low) >> (64 - digits)).astype(np.float64) * 2.0**-digits
    return (sample_bits(state, shape, block) >> (32 - digits)).astype(np.int32).astype(_f32) * 2.0**-digits


@_share_between_shapes
def sample_normal(state: Array, shape: Shape, dtype: DType, block: int = 0) -> Array:
    """Standard normal by Box-Muller, in float32 unless `dtype` is float64."""
    if dtype is float64:
        u, v = (sample_uniform(state, shape, dtype, block + i) for i in (0, 2))
        return jnp.sqrt(-2 * jnp.log1p(-u)) * jnp.cos(2 * math.pi * v)
    index, words = _generate_lanes(state, shape, block)
    radial, angular = _select_word_pair(index, words)
    # Signed conversions are single instructions. The half step keeps log away from 0.
    u = ((radial >> 1).astype(np.int32).astype(_f32) + 0.5) * 2.0**-31
    # Two adjacent elements share a radius and an angle. The odd one adds a quarter turn.
    angle_bits = lax.bitcast_convert_type(angular + (index << 31 >> 1), np.int32)
    t = 0.5 - jnp.abs(angle_bits.astype(_f32) * 2.0**-31)  # cos(pi * x) = sin(pi * (1/2 - |x|))
    series: Array | float = _SINE[0]
    for coefficient in _SINE[1:]:
        series = series * (t * t) + coefficient
    return jnp.sqrt(-2 * jnp.log(u)) * (t * series)
