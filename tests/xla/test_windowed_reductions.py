"""Reductions over windows, pooling and attention: right at any size, without holding the overlap."""

import math
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.oracle import assert_agrees, assert_same, torch

import jaxstride as js
import jaxstride.nn.functional as F
from jaxstride._xla.kernels import attention

REDUCTIONS = {
    "sum": lambda w, d: w.sum(d),
    "mean": lambda w, d: w.mean(d, keepdim=True),
    "nanmean": lambda w, d: w.nanmean(d),
    "prod": lambda w, d: w.prod(d),
    "amax": lambda w, d: w.amax(d),
    "min": lambda w, d: w.min(d),
    "argmax": lambda w, d: w.argmax(d),
    "any": lambda w, d: (w.any(d), w.all(d), w.count_nonzero(d)),
    "std": lambda w, d: w.std(d),
    "var": lambda w, d: w.var(d, correction=0),
    "norm": lambda w, d: (w.norm(2, d), w.norm(1, d), w.norm(math.inf, d)),
    "logsumexp": lambda w, d: w.logsumexp(d),
    "median": lambda w, d: w.median(d).values,
    "topk": lambda w, d: w.topk(2, d).values,
}


def make_seeds(count):
    """Each takes seconds to compile, so all but one are part of the sweep."""
    return [pytest.param(seed, marks=[pytest.mark.sweep] * (seed != 1)) for seed in range(count)]


def make_signal(T, seed, *shape, ties=False):
    data = np.random.default_rng(seed).standard_normal(shape).astype(np.float32)
    return T.tensor(data.round() if ties else 1 + data / 8)


def make_windows(x, rng):
    size = rng.choice([4, 31, 33, 64, 100, 129])
    step = rng.choice([step for step in (1, 2, 3, 8, 16, 25) if 3 * step < size])
    windows = x[:, rng.randint(0, 3) :].unfold(1, size, step)
    return rng.choice(
        [(windows, 2), (windows, 2), (windows[..., ::2], -1), (windows.permute(2, 0, 1), 0), (windows, 1)]
    )


@pytest.mark.parametrize("seed", make_seeds(3))
@pytest.mark.parametrize("name", REDUCTIONS)
def test_values_and_gradients(name, seed):
    def reduce_windows(x):
        return REDUCTIONS[name](*make_windows(x, random.Random(f"{name} {seed}")))

    def compute_loss(x):
        results = reduce_windows(x) if isinstance(reduce_windows(x), tuple) else [reduce_windows(x)]
        return sum(result.float().sin().sum() for result in results) + x[0, 0]

    ties = seed == 1 and name not in ("median", "topk", "prod")
    assert_agrees(lambda T: reduce_windows(make_signal(T, seed, 2, 411, ties=ties)), tolerance=1e-4)
    assert_agrees(
        lambda T: reduce_windows(make_signal(T, seed, 2, 411).index_fill(1, T.tensor([9, 12, 300]), math.nan)),
        tolerance=1e-4,
    )
    expected = torch.func.grad(compute_loss)(make_signal(torch, seed, 2, 411, ties=ties))
    assert_same(
        js.grad(compute_loss)(make_signal(js, seed, 2, 411, ties=ties)),
        expected,
        tolerance=5e-3 if name == "prod" else 5e-4,
    )


def test_several_dimensions_and_integers():
    def run_program(T):
        patches = make_signal(T, 0, 40, 50, ties=True).unfold(0, 9, 1).unfold(1, 35, 2)
        reduced = [patches.sum((2, 3)), patches.amin((0, 2, 3)), patches.std((2, 3)), patches.var(), patches.argmax()]
        return (
            reduced,
            patches.long().sum(3),
            T.arange(99).unfold(0, 40, 1).max(1),
            T.arange(99).byte().unfold(0, 40, 1).sum(1),
        )

    assert_agrees(run_program, tolerance=1e-4)


@pytest.mark.parametrize(("size", "step"), [(500, 1), (10**5, 7), (10**5, 1000), (10**6, 5 * 10**5)])
def test_long_sums_are_as_accurate_as_plain_ones(size, step):
    x = js.full((2 * 10**6,), 0.1)
    for sums in (x.unfold(0, size, step).sum(1), F.avg_pool1d(x[None], size, step) * size):
        np.testing.assert_allclose(sums, size * np.float64(np.float32(0.1)), rtol=2e-6)


def test_rolling_variance_survives_offsets_and_huge_values():
    data = np.random.default_rng(0).standard_normal(300)
    for x in (
        (1e4 + data / 100).astype("f"),
        (data * 1e30).astype("f"),
        (data * 1e-30).astype("f"),
        np.full(300, 0.7, "f"),
    ):
        expected = np.lib.stride_tricks.sliding_window_view(x.astype(float) - x[0], 50).std(1, ddof=1)
        np.testing.assert_allclose(js.tensor(x).unfold(0, 50, 1).std(1), expected, rtol=1e-5)


def measure_cost(function, *args):
    compiled = jax.jit(function).lower(*args).compile()
    return compiled.memory_analysis().temp_size_in_bytes, compiled.cost_analysis()["flops"]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_work_and_memory_do_not_grow_with_the_window(name):
    # Laid out, these windows would have 10**10 elements, which is past the limit too.
    memory, flops = measure_cost(lambda x: REDUCTIONS[name](x.unfold(0, 10**4, 1), 1), js.empty(10**6))
    assert memory < 150e6 and (flops < 3e9 or name in ("median", "topk"))


@pytest.mark.parametrize("transform", [js.grad, lambda f: lambda x: jax.vmap(f)(x[None])])
def test_windows_are_not_read_under_an_eager_transformation(transform):
    assert transform(lambda x: x.unfold(0, 2**16, 1).mean(1).mean())(js.ones(2**17)).sum().item() == pytest.approx(1)


@pytest.mark.parametrize(
    "pool", [F.avg_pool1d, F.max_pool1d, lambda *args: F.max_pool1d(*args, return_indices=True)[0]]
)
def test_pooling_does_not_grow_with_the_kernel(pool):
    memory, flops = measure_cost(js.value_and_grad(lambda x: pool(x, 10**4, 1).square().sum()), js.empty(1, 10**6))
    assert memory < 150e6 and flops < 3e9


@pytest.mark.parametrize("seed", make_seeds(8))
def test_large_pooling_kernels(seed):
    rng = random.Random(seed)
    kernel = (rng.choice([8, 9, 16, 35]), rng.choice([8, 9, 33]))
    window = kernel, (rng.choice([1, 3, 8, 16]), rng.choice([1, 2, 9])), (rng.randint(0, 4), rng.randint(0, 4))
    dilation, ceil, special = rng.choice([1, 1, 2]), rng.random() < 0.5, rng.choice([-math.inf, math.nan, 9])

    def apply_pool(T, x):
        F, y = T.nn.functional, x.masked_fill(make_signal(T, 9, *x.shape) < (9 if special < 0 else 0.7), special)
        y = y.detach() + x - x.detach()
        both = F.max_pool2d(y, *window, dilation, ceil, True)
        return (
            F.max_pool2d(y, *window, dilation, ceil),
            F.max_pool2d(y, 3, 2, 1),
            F.avg_pool2d(x, *window, ceil, seed < 4),
            *both,
        )

    def compute_loss(T):
        return lambda x: sum(y.sum() for y in apply_pool(T, x)[:4])

    assert_agrees(lambda T: apply_pool(T, make_signal(T, seed, 1, 2, 75, 70, ties=True)))
    expected = torch.func.grad(compute_loss(torch))(make_signal(torch, seed, 1, 2, 75, 70, ties=True))
    assert_same(js.grad(compute_loss(js))(make_signal(js, seed, 1, 2, 75, 70, ties=True)), expected)


@pytest.mark.parametrize("mask", ["causal", "rows", "shared", "none"])
def test_attention_in_blocks(mask, monkeypatch):
    monkeypatch.setattr(attention, "CPU_BLOCK_SIZES", attention.CPU_BLOCK_SIZES._replace(max_scores=1))

    def attend(T, q):
        masks = {
            "rows": make_signal(T, 1, 149, 90) > 0.9,
            "shared": make_signal(T, 1, 2, 1, 1, 90).expand(2, 1, 149, 90),
        }
        key = q[:, :1, :90] * 2
        return T.nn.functional.scaled_dot_product_attention(
            q, key, key.flip(2), masks.get(mask), is_causal=mask == "causal", enable_gqa=True
        )

    assert_agrees(lambda T: attend(T, make_signal(T, 0, 2, 3, 149, 8)).contiguous())
    expected = torch.func.grad(lambda q: attend(torch, q).sin().sum())(make_signal(torch, 0, 2, 3, 149, 8))
    assert_same(
        js.grad(lambda q: attend(js, q).sin().sum())(make_signal(js, 0, 2, 3, 149, 8)),
        expected,
        strides=False,
        tolerance=1e-4,
    )


def test_each_block_of_attention_drops_other_weights(monkeypatch):
    monkeypatch.setattr(attention, "CPU_BLOCK_SIZES", attention.CPU_BLOCK_SIZES._replace(max_scores=1))
    x = js.zeros(256, 50)
    kept = F.scaled_dot_product_attention(x, x[:50], js.eye(50), dropout_p=0.5, dropout_key=jax.random.key(0)) > 0
    assert len(kept.unique(dim=0)) == 256 and abs(kept.float().mean() - 0.5) < 0.02


def test_long_attention_holds_no_scores():
    def attend(q):
        return F.scaled_dot_product_attention(q, q, q, is_causal=True)

    q = jax.eval_shape(lambda: js.asarray(jnp.zeros((8, 16, 4096, 64), jnp.bfloat16)))
    assert measure_cost(attend, q)[0] < 1.5e9
    assert measure_cost(js.grad(lambda q: attend(q).sum()), q)[0] < 3e9


@pytest.mark.parametrize("shape", [(20, 784), (3, 5, 7), (70000, 2)])
def test_unique_slices(shape):
    def run_program(T):
        x = make_signal(T, 0, *shape, ties=True).clamp(0, 1)
        return T.unique(T.cat([x, x[::2]]), dim=0, return_inverse=True, return_counts=True)

    assert_agrees(run_program)
    assert len(str(jax.make_jaxpr(lambda x: x.unique(dim=0, size=2))(js.empty(shape)))) < 30000
