"""A plan: the compiled kernels of one op for one cache key, and how a call runs them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxstride._dispatch import donation
from jaxstride._dispatch.operands import INT64_KEY, TensorSpec
from jaxstride._dispatch.program import CacheKey, Program
from jaxstride._tensor import numpy_data, pool
from jaxstride._tensor.scalar_cache import is_cacheable_scalar, substitute_cached_scalars
from jaxstride._tensor.sharding import find_committed_sharding, get_platform, is_concrete, is_on_host
from jaxstride._tensor.storage import get_owner
from jaxstride._tensor.tensor import Tensor, wrap_kernel_output
from jaxstride._tensor.thread_local_state import context, is_jit_disabled
from jaxstride._typing import Function, KernelArguments
from jaxstride._xla import options
from jaxstride._xla.primitives import x64
from jaxstride._xla.primitives.retention import retain_arguments


@dataclass(frozen=True, slots=True)
class Plan:
    """Its kernels are freed as soon as it is evicted, because they do not refer back to it."""

    program: Program
    kernel: Function  # From the run-time arguments to the only output, or to a list of outputs.
    fast_path_spec: TensorSpec | None  # The spec of the only result, if a call has no work other than `kernel`.
    donating_kernel: donation.DonatingProgram | None  # None under a trace.
    check_kernel: Function  # Computes only the error states.
    large_results: dict[int, pool.BufferSpec]  # By position: the results that take a buffer from the pool.
    scalar_positions: list[int]  # The positions of the arguments that the scalar cache may replace.
    needs_x64: bool  # Whether a Python number argument must be passed as a 64-bit value.
    positions_of_64_bits: list[int]  # The positions of the arrays with a 64-bit dtype.

    def _raise_if_failed(self, error_states: Sequence[Array]) -> None:
        for check, error_state in zip(self.program.effects.value_checks, error_states, strict=True):
            if is_concrete(error_state):
                check.raise_if_failed(error_state)

    def _launch(self, arrays: KernelArguments, buffers: list[Array]) -> list[Array]:
        if not self.donating_kernel or not (buffers or self.donating_kernel.may_need_scratch):
            outputs = self.kernel(*arrays)
            return outputs if type(outputs) is list else [outputs]
        # XLA rejects a buffer that is both donated and read, so such an argument is passed once, as a donation.
        buffer_indices = {id(buffer): i for i, buffer in enumerate(buffers)}
        sources = tuple(buffer_indices.get(id(array)) for array in arrays)
        others = substitute_cached_scalars(arrays, self.scalar_positions)
        others = [array if source is None else None for array, source in zip(others, sources, strict=True)]
        with jax.enable_x64(True) if self.needs_x64 else contextlib.nullcontext():
            return self.donating_kernel.run(buffers, find_committed_sharding(arrays), sources, others)

    def run(self, arrays: KernelArguments, donated: Collection[Array] = ()) -> list[Tensor]:
        """Run the checks and the kernel. XLA may overwrite the `donated` arrays."""
        effects, specs = self.program.effects, self.program.results.specs
        self.program.run_static_effects(arrays)
        arrays = _convert_64_bit_data(arrays, self.positions_of_64_bits)
        if donated and effects.value_checks:  # A failed check must leave the donated arrays valid.
            self._raise_if_failed(self.check_kernel(*arrays))
        scope, buffers = context.scope, list(donated)
        # Without jit, a result might share an input's buffer.
        is_private = (self.large_results or scope) and self.program.key.is_eager and not is_jit_disabled()
        if is_private and self.large_results and not buffers:
            cached = pool.acquire_cached_buffers(self.large_results.values(), find_committed_sharding(arrays))
            buffers = [buffer for buffer in cached if buffer is not None]
        outputs = self._launch(arrays, buffers)
        if effects.has_host_callback and is_on_host(outputs[0]):
            outputs[0].block_until_ready()  # The callback needs the interpreter, which may exit or block later.
        if effects.value_checks:
            self._raise_if_failed(outputs[len(specs) :])
        owner, tensors = get_owner(), []
        for i, spec in enumerate(specs):
            is_pooled = is_private and i in self.large_results and is_on_host(outputs[i])
            pooled_buffer = pool.PooledBuffer(outputs[i]) if is_pooled else pool.UNPOOLED if is_private else None
            tensors.append(wrap_kernel_output(outputs[i], spec, pooled_buffer, owner))
        return tensors


def _convert_64_bit_data(arrays: Sequence[Any], positions: list[int]) -> KernelArguments:
    """`jit` would narrow a 64-bit NumPy array."""
    arrays = list(arrays)
    for i in positions:
        if type(arrays[i]) is np.ndarray:
            arrays[i] = numpy_data.convert_to_jax(arrays[i])
    return arrays


def _with_x64_arguments(function: Function, needs_x64: bool) -> Function:
    def call_with_x64(*args: object) -> object:
        with jax.enable_x64(True):
            return function(*args)

    return call_with_x64 if needs_x64 else function


def _jit_named(function: Function, name: str, **jit_options: object) -> jax.stages.Wrapped:
    function.__name__ = function.__qualname__ = name  # Profiles and jaxprs show it.
    return jax.jit(function, **jit_options)  # type: ignore[call-overload]


def _jit_eager(traced_kernel: Function, name: str, cpu_options: options.CompilerOptions) -> Function:
    """The kernel for calls outside any trace, with the compiler options for the platform of its operands."""

    def jit_with_options(compiler_options: options.CompilerOptions) -> Function:
        return _jit_named(
            lambda *arrays: retain_arguments(traced_kernel(*arrays), arrays), name, compiler_options=compiler_options
        )

    cpu_kernel = jit_with_options(cpu_options)
    if cpu_options is options.OPTIMIZED_OPTIONS or jax.default_backend() == "cpu":
        return cpu_kernel
    other_kernel = jit_with_options(options.OPTIMIZED_OPTIONS)
    return lambda *arrays: (cpu_kernel if get_platform(arrays) == "cpu" else other_kernel)(*arrays)


def _jit_donating(program: Program) -> jax.stages.Wrapped:
    def run_kernel(
        sources: tuple[int | None, ...], arrays: KernelArguments, *, jaxstride_buffers: donation.DonatedBuffers
    ) -> object:
        pairs = zip(sources, arrays, strict=True)
        outputs = program([array if i is None else jaxstride_buffers.results[i] for i, array in pairs])
        return donation.append_scratch_outputs(outputs, jaxstride_buffers, arrays)

    settings = {"donate_argnames": donation.BUFFERS_KEYWORD, "compiler_options": options.OPTIMIZED_OPTIONS}
    return _jit_named(run_kernel, program.key.op.name, static_argnums=0, **settings)


def build_plan(key: CacheKey, arrays: KernelArguments) -> Plan:
    """Trace the op's body, which makes its static checks and determines its results. No kernel runs."""
    program = Program(key)

    def run_kernel(*arrays: Array) -> Array | list[Array]:
        outputs = program(arrays)
        return outputs[0] if len(outputs) == 1 else outputs  # Saves building a list.

    kernel: Function = _jit_named(run_kernel, key.op.name, inline=True)
    needs_x64 = INT64_KEY in key.arguments
    positions_of_64_bits = [i for i, x in enumerate(arrays) if getattr(x, "dtype", None) in x64.DTYPES_OF_64_BITS]
    arrays = _convert_64_bit_data(arrays, positions_of_64_bits)
    traced = _with_x64_arguments(kernel.trace, needs_x64)(*arrays)  # type: ignore[attr-defined]
    needs_x64 |= program.effects.needs_64_bit_numbers
    donating_kernel, large_results, scalar_positions = None, {}, []
    if key.is_eager:
        kernel = _jit_eager(kernel, key.op.name, options.get_cpu_options(traced.jaxpr))
        donating_kernel = donation.DonatingProgram(_jit_donating(program), traced.jaxpr)
        for position, x in enumerate(jax.tree.leaves(traced.out_info)):
            if x.size * x.dtype.itemsize >= pool.MIN_BYTES:
                large_results[position] = pool.BufferSpec(x.shape, x.dtype)
        scalar_positions = [i for i, array in enumerate(arrays) if not needs_x64 and is_cacheable_scalar(array)]

    def run_with_cached_scalars(*arrays: Array) -> object:
        return kernel(*substitute_cached_scalars(arrays, scalar_positions))

    def run_with_64_bit_data(*arrays: Array) -> object:
        return launch(*_convert_64_bit_data(arrays, positions_of_64_bits))

    launch = run_with_cached_scalars if scalar_positions else _with_x64_arguments(kernel, needs_x64)
    results = program.results
    needs_buffers = large_results or (donating_kernel and donating_kernel.may_need_scratch)
    return Plan(
        program=program,
        kernel=run_with_64_bit_data if positions_of_64_bits else launch,
        fast_path_spec=None if needs_buffers else program.get_fast_path_spec(),
        donating_kernel=donating_kernel,
        check_kernel=_with_x64_arguments(jax.jit(lambda *arrays: program(arrays)[len(results.specs) :]), needs_x64),
        large_results=large_results,
        scalar_positions=scalar_positions,
        needs_x64=needs_x64,
        positions_of_64_bits=positions_of_64_bits,
    )
