"""Philox's known answers, the statistics of each distribution, and where streams come from."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from support.layouts import LAYOUTS, SHAPE

import jaxstride as js
from jaxstride._xla.kernels import philox

KEY, N = jax.random.key(7), 2**20
LEVEL = 1e-4  # The draws are seeded, so a test that passes once always does.


@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [  # From the known-answer vectors of Random123 (Salmon, Moraes, Dror and Shaw).
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["by halves", "by mulhi"])
def test_philox_gives_the_known_answers(counter, key, answer, run):
    words = run(philox.run_rounds)(*(jnp.array(x, np.uint32) for x in (counter, key)))
    assert [int(word) for word in words] == answer


def test_element_i_takes_lane_i_of_counter_i_over_4():
    words = np.asarray(philox.sample_bits(jnp.zeros(4, np.uint32), (2, 3))).ravel()
    assert words[:4].tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert words[4] == philox.run_rounds(jnp.array([1, 0, 0, 0], np.uint32), jnp.zeros(2, np.uint32))[0]


def test_normal_distribution_and_tails(x64):
    x = np.asarray(js.randn(4 * N, key=KEY, dtype=js.double if x64 else None), np.float64)
    assert stats.kstest(x, "norm").pvalue > LEVEL
    assert stats.kurtosistest(x).pvalue > LEVEL
    for edge in (3, 4, 4.5):
        for side in (x, -x):
            assert stats.binomtest(int((side > edge).sum()), x.size, stats.norm.sf(edge)).pvalue > LEVEL


@pytest.mark.parametrize("draw", [js.randn, js.rand])
def test_lanes_keys_and_successive_samples_are_uncorrelated(draw):
    js.manual_seed(0)
    lanes = np.asarray(draw(N // 4, 8, key=KEY)).T
    others = [draw(N // 4, key=jax.random.key(seed)) for seed in (0, 1, 2)] + [draw(N // 4) for _ in "ab"]
    for power in (1, 2):
        correlations = np.corrcoef(np.vstack([lanes, *others]) ** power) - np.eye(13)
        assert np.abs(correlations).max() < 4.5 / np.sqrt(N // 4)


@pytest.mark.parametrize("dtype", [js.float32, js.float16, js.bfloat16])
def test_uniform_stays_below_one(dtype):
    x = js.rand(N, key=KEY, dtype=dtype).float()
    assert x.min() >= 0 and x.max() < 1
    assert stats.chisquare(np.histogram(x, 64, (0, 1))[0]).pvalue > LEVEL


def test_complex_normal_has_unit_variance():
    z = np.asarray(js.randn(N, key=KEY, dtype=js.complex64))
    np.testing.assert_allclose(np.cov(z.real, z.imag), np.eye(2) / 2, atol=0.005)


@pytest.mark.parametrize(("low", "high"), [(-3, 4), (0, 3 * 2**29), (-(2**31), 2**31), (0, 7 * 2**50)])
def test_randint_is_unbiased(low, high):
    with jax.enable_x64(high > 2**31):
        x = np.asarray(js.randint(low, high, (N,), key=KEY), np.int64)
    assert low <= x.min() and x.max() < high
    assert stats.chisquare(np.histogram(x, 7, (low, high))[0]).pvalue > LEVEL


def test_randperm_makes_every_order_equally_likely():
    orders = np.asarray(jax.vmap(lambda key: js.randperm(4, key=key))(jax.random.split(KEY, 20000)))
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > LEVEL


def test_bernoulli_dropout_and_multinomial_follow_their_probabilities():
    p = js.tensor([0.0, 0.1, 0.6, 0.0, 0.3])
    rows = p.expand(N // 8, 5)
    np.testing.assert_allclose(js.bernoulli(rows, key=KEY).mean(0), p, atol=0.005)
    dropped = js.nn.functional.dropout(js.ones(N), 0.75, key=KEY)
    assert dropped.unique().tolist() == [0, 4] and abs(dropped.mean() - 1) < 0.01
    pairs = js.multinomial(rows * 3, 2, key=KEY)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    for samples in (pairs[:, 0], js.multinomial(p * 3, N // 8, replacement=True, key=KEY)):
        shares = js.bincount(samples) / len(samples)
        np.testing.assert_allclose(shares, p, atol=0.005)
        assert shares[0] == shares[3] == 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sample_depends_only_on_the_key_and_the_logical_index(layout):
    x, expected = LAYOUTS[layout](js), js.randn(120, key=KEY).view(SHAPE)
    samples = [
        js.randn_like(x, key=KEY),
        js.randn(SHAPE, key=jax.random.PRNGKey(7), out=LAYOUTS["gapped"](js)),
        js.normal(x * 0, 1.0, key=KEY),
        js.randn(SHAPE, key=KEY, device="cpu:3").to("cpu:0"),
        jax.jit(lambda x, key: js.randn_like(x, key=key))(x, KEY),
    ]
    for sample in samples:
        np.testing.assert_allclose(sample, expected, rtol=1e-6, atol=1e-6)


def test_normal_is_differentiable_in_mean_and_std():
    grads = js.grad(lambda m, s: js.normal(m, s, key=KEY).sum(), (0, 1))(js.zeros(5), js.ones(5))
    np.testing.assert_allclose(grads, [np.ones(5), js.randn(5, key=KEY)], rtol=1e-6)


def test_seeds_repeat_and_generators_are_independent():
    js.manual_seed(3)
    first, second = js.rand(4), js.rand(4)
    generator = js.Generator().manual_seed(3)
    assert js.equal(js.rand(4, generator=generator), first) and not js.equal(first, second)
    restored = pickle.loads(pickle.dumps(generator))
    assert js.equal(js.rand(4, generator=restored), second)
    assert js.equal(js.rand(4, generator=generator), second)


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap, js.grad, jax.checkpoint])
@pytest.mark.parametrize(
    "draw", [lambda: js.randn(()), lambda: js.manual_seed(0), lambda: js.rand(1, generator=js.Generator())]
)
def test_stateful_random_ops_raise_under_every_transformation(transform, draw):
    with pytest.raises(RuntimeError, match="Pass key="):
        transform(lambda x: draw())(js.ones(2))
