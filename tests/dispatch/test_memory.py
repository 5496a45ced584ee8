"""An op allocates its result and little more, by XLA's own account."""

import gc

import jax
import numpy as np
import pytest
from support.memory_cases import WORK
from support.plans import make_kernel

import jaxstride as js
from jaxstride._dispatch import cache
from jaxstride._dispatch.donation import DonatedBuffers
from jaxstride._dispatch.plan import Plan


@pytest.fixture
def analyses(monkeypatch):
    actual, run = [], Plan.run

    def record_call(plan, arrays, donated=()):
        if donated:
            others = [None if array is next(iter(donated)) else array for array in arrays]
            sources = tuple(0 if array is None else None for array in others)
            lowered = plan.donating_kernel._jitted.lower(
                sources, others, jaxstride_buffers=DonatedBuffers([*donated], [])
            )
        else:
            lowered = make_kernel(plan).lower(*arrays)
        actual.append(lowered.compile().memory_analysis())
        return run(plan, arrays, donated)

    cache.clear_plans()
    monkeypatch.setattr(Plan, "run", record_call)
    return actual


@pytest.mark.parametrize("name", WORK)
def test_temporaries_stay_below_a_tenth_of_the_result(name, analyses):
    WORK[name](js.rand(12, 30, 30, 30, key=jax.random.key(0)))
    assert analyses[-1].temp_size_in_bytes <= analyses[-1].output_size_in_bytes / 10


@pytest.mark.usefixtures("xla_kernels")
def test_a_donated_op_allocates_nothing(analyses):
    x, out = (js.ones(12, 30, 30, 30), js.zeros(12, 30, 30, 30).contiguous(memory_format=js.channels_last))
    out = js.add(x, x, out=js.donate(out))
    assert analyses[-1].alias_size_in_bytes == x.nbytes and not analyses[-1].temp_size_in_bytes


def test_an_evicted_plan_frees_its_executable(monkeypatch):
    monkeypatch.setattr(cache, "MAX_PLANS", 8)
    cache.clear_plans()
    gc.collect()
    count_executables = lambda: len(jax.devices()[0].client.live_executables())  # noqa: E731
    initial_count = count_executables()
    for length in range(1, 33):
        js.tensor(np.ones(length, np.int16)).neg()
    gc.collect()
    assert count_executables() - initial_count <= 8
