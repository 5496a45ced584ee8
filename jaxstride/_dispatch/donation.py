"""Runs a CPU program on donated buffers, for eager kernels and `js.jit` alike.

A large result reuses a buffer from the pool. XLA allocates temporaries on every call, and a large allocation costs
more in page faults than most kernels take. But XLA also places a temporary in any result buffer that is not yet
written. So a program also takes scratch buffers, and returns them as extra results that it writes last.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax.extend import core

from jaxstride._tensor import pool
from jaxstride._tensor.sharding import is_single_cpu
from jaxstride._tensor.thread_local_state import is_jit_disabled
from jaxstride._typing import PyTree
from jaxstride._xla.primitives.retention import retain_arguments

BUFFERS_KEYWORD = "jaxstride_buffers"  # The donated parameter of a program. It must not clash with a user's keyword.
_MMAP_THRESHOLD_BYTES = 2**25  # glibc maps new pages for a block this large.
_SCRATCH_ALIGNMENT = 2**22  # Sizes are rounded up to this, so that programs share their scratch buffers.
_MAX_SCRATCH_COUNT = 8


class DonatedBuffers(NamedTuple):
    results: list[Array]
    scratch: list[Array]


def get_max_intermediate_bytes(jaxpr: core.Jaxpr) -> int:
    """The size of the largest value in `jaxpr`. A narrower dtype counts 4 bytes, because XLA may upcast it."""
    avals = [var.aval for eqn in jaxpr.eqns for var in eqn.outvars]
    sizes = (x.size * max(x.dtype.itemsize, 4) for x in avals if isinstance(x, jax.core.ShapedArray))
    return max([0, *sizes, *map(get_max_intermediate_bytes, core.subjaxprs(jaxpr))])


def append_scratch_outputs(results: PyTree, buffers: DonatedBuffers, arguments: PyTree) -> tuple[PyTree, list[Array]]:
    """Inside a program: its `results`, and one more for each scratch buffer. No buffer or argument is pruned."""
    fills: Sequence[Array] = ()
    if buffers.scratch:
        with jax.enable_x64(True):
            results, fills = lax.optimization_barrier((results, list(np.arange(len(buffers.scratch), dtype=np.uint8))))
    scratch = [lax.broadcast(fill, buffer.shape) for fill, buffer in zip(fills, buffers.scratch, strict=True)]
    return retain_arguments((results, scratch), (buffers, arguments))


class DonatingProgram:
    """A jitted function that donates `BUFFERS_KEYWORD` and ends in `append_scratch_outputs`, for one signature."""

    def __init__(self, jitted: jax.stages.Wrapped, jaxpr: core.Jaxpr) -> None:
        self._jitted, self._max_intermediate_bytes = jitted, get_max_intermediate_bytes(jaxpr)
        self.may_need_scratch = self._max_intermediate_bytes >= _SCRATCH_ALIGNMENT
        self._scratch_specs: list[pool.BufferSpec] | None = None  # Known once the program has been compiled.

    def _plan_scratch(self, lowered: jax.stages.Lowered) -> list[pool.BufferSpec]:
        """The scratch buffers to pass. There are none unless they can hold half of the temporaries."""
        temp_bytes = getattr(lowered.compile().memory_analysis(), "temp_size_in_bytes", 0)
        size = math.ceil(min(self._max_intermediate_bytes, temp_bytes) / _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
        count = min(math.ceil(temp_bytes / size), _MAX_SCRATCH_COUNT, pool.MAX_BYTES // 2 // size) if size else 0
        is_useful = _MMAP_THRESHOLD_BYTES <= temp_bytes <= 2 * count * size
        return [pool.BufferSpec((size,), np.dtype(np.uint8))] * count if is_useful else []

    def run(
        self, result_buffers: list[Array], sharding: jax.sharding.Sharding | None, /, *args: PyTree, **kwargs: PyTree
    ) -> PyTree:
        """Run the program. `sharding` is the sharding to which its arguments are committed."""
        kwargs[BUFFERS_KEYWORD] = buffers = DonatedBuffers(result_buffers, [])
        if self.may_need_scratch and self._scratch_specs != [] and is_single_cpu(sharding) and not is_jit_disabled():
            if self._scratch_specs is None:
                self._scratch_specs = self._plan_scratch(self._jitted.lower(*args, **kwargs))
            buffers.scratch.extend(pool.acquire_buffers(self._scratch_specs, sharding))
        results, scratch = self._jitted(*args, **kwargs)
        pool.release_buffers(scratch)
        return results
