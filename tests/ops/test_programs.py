"""Whole programs that must do the same on PyTorch and here, eagerly and under jit."""

import pytest
from support.oracle import assert_agrees, assert_agrees_under_jit
from support.programs import edges, models, reports, workloads

PROGRAMS = {
    name: program
    for module in (edges, reports, workloads, models)
    for name, program in vars(module).items()
    if name.startswith(("case_", "work_"))
}
# These seed the global generator or test a value, which a trace refuses by design.
TRACEABLE = [name for name in PROGRAMS if "normal" not in name and not name.endswith("_raises")]


@pytest.mark.parametrize("name", PROGRAMS)
def test_eagerly(name):
    assert_agrees(PROGRAMS[name], tolerance=2e-4 if name.startswith("work_") else None)


@pytest.mark.parametrize("name", TRACEABLE)
def test_under_jit(name):
    assert_agrees_under_jit(PROGRAMS[name], tolerance=2e-4 if name.startswith("work_") else None)
