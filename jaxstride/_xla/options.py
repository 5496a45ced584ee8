"""XLA's options for a program, by its platform and size. JAX accepts them only for an outermost `jit`."""

from __future__ import annotations

import math

from jax.extend import core

type CompilerOptions = dict[str, str | int | bool]

_KEEP_SUBNORMALS: CompilerOptions = {"xla_cpu_ftz": False}
OPTIMIZED_OPTIONS: CompilerOptions = _KEEP_SUBNORMALS | {
    "xla_cpu_prefer_vector_width": 512,  # LLVM's default leaves half of AVX-512 unused.
    # Keeps fewer temporaries live, which improves cache use and causes fewer page faults.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # YNNPACK without its convolutions, which take up to twice as long as Eigen's.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE,LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
UNOPTIMIZED_OPTIONS: CompilerOptions = _KEEP_SUBNORMALS | {
    "xla_backend_optimization_level": 0,
    "xla_cpu_parallel_codegen_split_count": 1,
}
_MAX_UNOPTIMIZED_WORK = 2**13  # Unoptimized code computes this many elements in about the time of one dispatch.


def _estimate_work(jaxpr: core.Jaxpr) -> float:
    """The number of elements that the equations of `jaxpr` read or write. It is infinite if there is a loop."""
    total: float = 0
    for eqn in jaxpr.eqns:
        if eqn.primitive.name in ("while", "scan"):
            return math.inf
        inner = sum(map(_estimate_work, core.jaxprs_in_params(eqn.params)))
        total += inner or max((getattr(var.aval, "size", 0) for var in (*eqn.invars, *eqn.outvars)), default=0)
    return total


def get_cpu_options(jaxpr: core.Jaxpr) -> CompilerOptions:
    """The options for `jaxpr` on CPU. Other platforms always use `OPTIMIZED_OPTIONS`."""
    return UNOPTIMIZED_OPTIONS if _estimate_work(jaxpr) <= _MAX_UNOPTIMIZED_WORK else OPTIMIZED_OPTIONS
