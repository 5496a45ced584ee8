"""Access to the kernels that eager calls compile."""

import jax

from jaxstride._dispatch import cache


def make_kernel(plan):
    """The plan's program as a jitted function of its run-time arguments, without compiler options."""
    return jax.jit(lambda *arrays: plan.program(arrays), keep_unused=True)


def record_kernels(monkeypatch):
    """A list that gets `(kernel, *arguments)` for each plan that is built from now on."""
    kernels, build_plan = [], cache.build_plan

    def build_and_record(key, arrays):
        plan = build_plan(key, arrays)
        kernels.append((make_kernel(plan), *arrays))
        return plan

    monkeypatch.setattr(cache, "build_plan", build_and_record)
    cache.clear_plans()
    return kernels
