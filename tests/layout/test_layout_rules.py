"""Thousands of stride cases, decided by the rules in `layout` alone, without JAX."""

import random
import subprocess
import sys

import pytest
from support.oracle import capture_outcome, torch

from jaxstride.layout import formats, views
from jaxstride.layout.core import Layout

CASES = 2500


def make_random_tensor(rng, shape=None):
    if shape is None:
        shape = [rng.choice((0, *[1, 1, 2, 2, 3, 4] * 3)) for _ in range(rng.choice((0, 1, 2, 3, 4, 4, 5)))]
    order = rng.sample(range(len(shape)), len(shape))
    if len(shape) > 3 and rng.random() < 0.4:
        order = [0, *range(2, len(shape)), 1]
    strides, step, irregular = [0] * len(shape), 1, rng.random() < 0.5
    for dim in reversed(order):
        step *= rng.choice((1, 1, 1, 2)) if irregular else 1
        strides[dim] = rng.choice((step,) * 6 + (0, 1, 7)) if irregular else step
        step *= max(shape[dim], 1)
    layout = Layout(tuple(shape), tuple(strides), rng.choice((0, 3)))
    return torch.zeros(layout.storage_length + 3).as_strided(*layout)


def get_layout(x):
    return Layout(tuple(x.shape), x.stride(), x.storage_offset())


def test_predicates_and_copies():
    rng = random.Random(0)
    for _ in range(CASES):
        x = make_random_tensor(rng)
        layout = get_layout(x)
        assert formats.make_layout_like(layout) == get_layout(torch.empty_like(x)) == get_layout(x.clone()), layout
        assert formats.get_dim_order(layout) == x.dim_order(), layout
        for format in formats.memory_format:
            expected = getattr(torch, format.name)
            assert formats.has_format(layout, format) == x.is_contiguous(memory_format=expected), layout


def test_pointwise_results():
    rng = random.Random(1)
    for _ in range(CASES):
        a = make_random_tensor(rng)
        shape = [rng.choice((n, n, n, 1)) for n in a.shape][rng.choice((0, 0, 0, 1)) :]
        a, b = rng.sample([a, make_random_tensor(rng, shape)], 2)
        layouts = [get_layout(a), get_layout(b)]
        assert formats.make_elementwise_layout(layouts) == get_layout(a + b), layouts
        assert formats.make_elementwise_layout(layouts[:1]) == get_layout(-a), layouts


def test_joined_formats():
    rng = random.Random(2)
    for _ in range(CASES):
        a = make_random_tensor(rng, [rng.choice((1, 2, 3)) for _ in range(rng.choice((4, 5)))])
        b = rng.choice((a, make_random_tensor(rng, a.shape)))
        joined, format = torch.cat([a, b], 1), formats.find_common_format([get_layout(a), get_layout(b)])
        assert formats.make_layout(joined.shape, format) == get_layout(joined), (a.stride(), b.stride())


def _factorize_randomly(rng, numel):
    sizes = []
    while numel > 1:
        sizes.append(rng.choice([n for n in range(1, numel + 1) if numel % n == 0]))
        numel //= sizes[-1]
    return [*sizes, rng.choice((1, -1) if numel else (0, -1))]


ARGUMENTS = {
    "view": lambda rng, x: _factorize_randomly(rng, x.numel()),
    "permute": lambda rng, x: rng.sample(range(x.ndim), x.ndim) or [0],
    "expand": lambda rng, x: [rng.choice((1, 2)), *(rng.choice((n, n, -1, 3)) for n in x.shape)],
    **{
        name: lambda rng, x, count=count: [rng.randint(-2, 3) for _ in range(count)]
        for name, count in {
            "transpose": 2, "movedim": 2, "squeeze": 1, "unsqueeze": 1, "narrow": 3, "select": 2,
            "unfold": 3, "diagonal": 3,
        }.items()
    },
}  # fmt: skip


@pytest.mark.parametrize("name", ARGUMENTS)
def test_views_and_their_errors(name):
    rng = random.Random(name)
    for _ in range(CASES // 2):
        x = make_random_tensor(rng)
        args, layout = ARGUMENTS[name](rng, x), get_layout(x)
        expected, _ = capture_outcome(lambda: get_layout(getattr(x, name)(*args)))  # noqa: B023
        actual, _ = capture_outcome(lambda: getattr(views, name)(layout, *args))  # noqa: B023
        if isinstance(expected, Exception):
            assert type(actual) is type(expected), (layout, args, actual, expected)
        else:
            assert actual == expected, (layout, args)


def test_layout_imports_nothing_else():
    program = """
import sys, types
sys.modules["jaxstride"] = package = types.ModuleType("jaxstride")
package.__path__ = [sys.argv[1]]
import jaxstride.layout.lowering, jaxstride.layout.views
assert not {"jax", "numpy"} & sys.modules.keys()
"""
    root = formats.__file__.rpartition("layout")[0]
    subprocess.run([sys.executable, "-c", program, root], check=True)
