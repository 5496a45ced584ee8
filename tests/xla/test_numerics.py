"""NaN, spread and gradients at the edges, eagerly and under jit and vmap, on both sides of each threshold."""

import math

import jax
import numpy as np
import pytest
from support.oracle import assert_agrees, assert_same, torch

import jaxstride as js
import jaxstride.nn.functional as F

NAN, INF = math.nan, math.inf
RUNS = {
    "eager": lambda f, x: f(x),
    "jit": lambda f, x: jax.jit(f)(x),
    "vmap": lambda f, x: jax.vmap(f)(js.stack([x, x]))[1],
}


@pytest.mark.parametrize("size", [64, *(pytest.param(size, marks=pytest.mark.sweep) for size in (4096, 2**18))])
@pytest.mark.parametrize("run", RUNS)
def test_nan_survives(size, run):
    def compute_actual(x):
        rows, ones = x.view(8, -1), js.ones(size)
        results = [
            x.max(), x.min(), rows.amax(0)[7], rows.amin(1)[0], *x.aminmax(), x.median(), x.max(0).values,
            x.norm(INF), x.norm(-INF), x.norm(-1), js.linalg.matrix_norm(rows, 1), js.linalg.matrix_norm(rows, -INF),
            js.maximum(x, ones).sum(), js.minimum(ones, x).sum(), x.clamp(0, 2).sum(), x.relu().sum(), F.relu6(x).sum(),
            F.max_pool1d(x[None], size)[0, 0], F.max_pool2d(rows[None], 8).sum(), F.max_pool1d(rows, 2).sum(),
            F.adaptive_max_pool1d(rows, 1).sum(), x.cummax(0).values[-1], x.at[:].max(2).sum(), x.logsumexp(0),
            js.cdist(rows, rows, INF)[0, 1], js.cdist(x[:, None], ones[:30, None]).sum(), x.half().max().float(),
            x.double().amax().float(), ones.scatter_reduce(0, js.zeros(size, dtype=js.long), x, "amax")[0],
        ]  # fmt: skip
        return js.stack(results)

    assert not (~RUNS[run](compute_actual, js.ones(size).at[7].set(NAN)).isnan()).nonzero().tolist()


@pytest.mark.parametrize("size", [64, 4096, 50257])
def test_checks_on_values_see_nan(size):
    x = js.ones(size).at[7].set(NAN)
    for call in (lambda: js.normal(0.0, x), lambda: js.bernoulli(x), lambda: js.multinomial(x, 1), x.histc):
        with pytest.raises(RuntimeError, match="nan"):
            call()


SPREADS = [
    lambda F, x: x.std(1),
    lambda F, x: x.var(1, correction=0),
    lambda F, x: F.layer_norm(x, x.shape[1:]),
    lambda F, x: F.rms_norm(x, x.shape[1:], eps=1e-6),
    lambda F, x: F.group_norm(x[..., None], 1)[..., 0],
    lambda F, x: F.batch_norm(x.t(), None, None, training=True).t(),
    lambda F, x: F.instance_norm(x[None])[0],
]


@pytest.mark.parametrize("size", [7, 5000])
@pytest.mark.parametrize("which", range(len(SPREADS)))
def test_variance_is_right_wherever_it_fits(which, size):
    noise = np.random.default_rng(0).uniform(-1, 1, size)
    rows = [noise * 1e25, noise * 1e-25, noise * 3e38, noise * 1e18, noise + 1e6, noise * 1e3 + 1.7e9, noise]
    data = np.array([*rows, *(np.full(size, value) for value in (0.7, 1.1e10, 3e38, 0))], np.float32)
    # Where the mean is huge, even float64 needs it removed to get a variance of 0.
    exact = torch.tensor(data).double() - torch.tensor(data[:, :1]).double() * (which != 3)
    weights = np.linspace(0.5, 1, SPREADS[which](torch.nn.functional, exact).numel(), dtype=np.float32)

    def compute_loss(T, x):
        return (SPREADS[which](T.nn.functional, x).flatten() * T.tensor(weights)).sum()

    def assert_close(actual, expected):
        expected = expected.float().numpy().reshape(len(data), -1)
        for actual_array, expected_array in zip(np.asarray(actual).reshape(expected.shape), expected, strict=True):
            scale = np.abs(expected_array[np.isfinite(expected_array)]).max(initial=0)
            np.testing.assert_allclose(actual_array, expected_array, rtol=1e-5, atol=scale * 2e-5 + 1e-37)

    for run in RUNS.values():
        assert_close(run(lambda x: SPREADS[which](F, x), js.tensor(data)), SPREADS[which](torch.nn.functional, exact))
    assert_close(
        js.grad(lambda x: compute_loss(js, x))(js.tensor(data)),
        torch.func.grad(lambda x: compute_loss(torch, x))(exact),
    )


def test_the_variance_of_doubles_does_not_overflow():
    assert js.tensor([1e200, -1e200], dtype=js.double).std(correction=0).item() == 1e200


@pytest.mark.parametrize(
    "program",
    [
        lambda T, x: (x * 0.3).softmax(0),
        lambda T, x: (x * 0.3).log_softmax(0),
        lambda T, x: (x * 0.3).logsumexp(0),
        lambda T, x: (x[:1].expand(9) * 0.3).std(),
        lambda T, x: x / 1e20 / 1e20 * 1e15,
        lambda T, x: x / (x / x.flip(0)) / 1e25,
    ],
)
def test_fusing_with_a_neighbour_changes_nothing(program):
    data = [1.1e25, 3.3e25, -2e25]
    assert_same(jax.jit(lambda x: program(js, x))(js.tensor(data)), program(torch, torch.tensor(data)))


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (lambda T, x: (x.exp() / x.exp().sum())[0], [50.0, 49.0]),
        (lambda T, x: x / 3e38 * 3e38, [1.0, 2.0]),
        (lambda T, x: 1e25 / x + 1 / x, [1e20, 3e19]),
        (lambda T, x: T.where(x.isnan(), 0, x / T.tensor([2.0, 4.0])), [NAN, 1.0]),
        (lambda T, x: x.nanmean() + (x / 3).nan_to_num(), [NAN, 1.0]),
        (lambda T, x: T.complex(x, x).angle() + x.copysign(-x), [0.0, 1.0]),
        (lambda T, x: x.hypot(x.flip(0)) + x.hypot(x + 1), [0.0, 1e-25]),
        (lambda T, x: x ** T.tensor([0.0, 1.0]) + T.tensor(0.0) ** x, [0.0, 0.0]),
        (
            lambda T, x: T.nn.functional.normalize(x, dim=0) + T.nn.functional.cosine_similarity(x, x.flip(0), 0),
            [1e-10, 0],
        ),
    ],
)
def test_gradients(function, data):
    expected = torch.func.grad(lambda x: function(torch, x).sum())(torch.tensor(data))
    assert expected.isfinite().all()
    for run in RUNS.values():
        actual = run(js.grad(lambda x: function(js, x).sum()), js.tensor(data))
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-37)


def test_the_derivative_of_sinc_near_zero():
    x = js.tensor([1e-20, 1e-4, 0.04, 0.05])
    expected = torch.func.grad(lambda v: v.sinc().sum())(torch.tensor(x.tolist()).double())
    np.testing.assert_allclose(js.grad(lambda v: v.sinc().sum())(x), [-(math.pi**2) / 3e20, *expected[1:]], rtol=1e-4)


N = 4096
SAME = np.zeros(N, np.int64)


@pytest.mark.parametrize("dtype", [js.bfloat16, js.float16])
@pytest.mark.parametrize(
    "read",
    [
        lambda x: x[SAME],
        lambda x: x.gather(0, SAME),
        lambda x: x.take(SAME),
        lambda x: x.take_along_dim(js.tensor(SAME), 0),
        lambda x: x.index_select(0, SAME),
        lambda x: F.embedding(SAME, x[:, None]),
        lambda x: x.expand(N),
        lambda x: x.repeat(N),
        lambda x: x.repeat_interleave(N),
        lambda x: x.repeat_interleave(js.tensor([N])),
        lambda x: x.masked_select(SAME == 0),
        lambda x: x + js.zeros(N, dtype=x.dtype),
        lambda x: js.where(SAME == 0, x, js.zeros(N, dtype=x.dtype)),
        lambda x: js.zeros(N, dtype=x.dtype).clamp(min=x),
        lambda x: js.zeros(N, dtype=x.dtype).masked_fill(SAME == 0, x[0]),
        lambda x: js.zeros(N, dtype=x.dtype).at[:].set(x),
        lambda x: js.zeros(N, dtype=x.dtype).index_fill(0, js.arange(N), x[0]),
        lambda x: F.pad(x[None], (N - 1, 0), "replicate"),
        lambda x: F.interpolate(x[None, None], N),
        lambda x: F.max_pool1d(F.pad(x, (N - 1, N - 1))[None], N, 1),
        lambda x: F.pad(x, (N - 1, N - 1)).unfold(0, N, 1) + 0,
    ],
)
def test_a_half_element_that_is_read_many_times_gets_the_whole_gradient(read, dtype):
    assert js.grad(lambda x: read(x).float().sum())(js.ones(1, dtype=dtype)).item() == N


@pytest.mark.parametrize("size", [32, 33, 64, 65, 2**16, 2**16 + 1])
def test_both_sides_of_our_own_thresholds(size):
    def run_program(T):
        x = T.tensor(np.random.default_rng(size).integers(-99, 99, size).astype("f"))
        y, ordered = x.index_fill(0, T.tensor([3]), NAN), x.sort().values
        ramp, parts = T.arange(0.5, size, 1.0), x[:65].split(1)
        return y.sort(stable=True), y.median(), T.searchsorted(ordered, y[:9]), T.isin(y[:9], y), ramp, T.cat(parts)

    assert_agrees(run_program)


def test_long_matrix_vector_product():
    """ones(2, 2**25) @ ones(2**25) is 2**25, as in PyTorch and jax.numpy."""
    column_count = 2**25
    actual = (js.ones(2, column_count) @ js.ones(column_count)).tolist()
    assert actual == [column_count] * 2, f"product is {actual}, expected {column_count}"


def test_winograd_zero_weights():
    """A 3x3 identity kernel returns its input, also next to a pixel of -1e9."""
    kernel = np.zeros((64, 64, 3, 3), np.float32)
    kernel[range(64), range(64), 1, 1] = 1
    image = np.random.default_rng(0).normal(size=(1, 64, 24, 24)).astype(np.float32)
    image[0, :, 5, 5] = -1e9
    actual = js.nn.functional.conv2d(js.tensor(image), js.tensor(kernel), padding=1).numpy()
    error = np.abs(actual - image).max()
    assert error < 1e-3, f"absolute error is {error} on unit normal pixels, and 0 in PyTorch"


@pytest.mark.current_versions
def test_subnormal_values():
    """Subnormal float32 values compare and widen as in PyTorch."""
    x = js.tensor(np.array([1e-40, 0, -1e-40, 2e-40], np.float32))
    actual = x.count_nonzero().item(), x.argmax().item(), x.double()[0].item() > 0
    assert actual == (3, 3, True), f"(count_nonzero, argmax, double() > 0) is {actual}, expected (3, 3, True)"


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
def test_long_products_and_their_gradients_keep_their_digits(transform):
    data = np.random.default_rng(0).random((2**20, 3), np.float32)
    matrix, vector, expected = js.tensor(data), js.tensor(data[:, 0]), data[:, 0].astype("d") @ data.astype("d")
    for product in (
        lambda: vector @ matrix,
        lambda: js.einsum("n,nk->k", vector, matrix),
        lambda: js.nn.functional.linear(vector, matrix.t()),
        lambda: js.grad(lambda weight: (matrix @ weight).dot(vector))(js.ones(3)),
    ):
        np.testing.assert_allclose(transform(product)(), expected, rtol=1e-5)


def test_a_causal_convolution_passes_nothing_through_its_mask():
    generator = np.random.default_rng(0)
    kernel = generator.normal(size=(64, 64, 3, 3)).astype("f")
    image = generator.normal(size=(1, 64, 24, 24)).astype("f")
    kernel[:, :, 2] = kernel[:, :, 1, 1:] = 0
    changed = image.copy()
    changed[:, :, 12:] *= 1e3
    first, second = (js.conv2d(js.tensor(x), js.tensor(kernel), padding=1)[:, :, :12] for x in (image, changed))
    assert first.equal(second)


@pytest.mark.current_versions
@pytest.mark.parametrize("size", [8, 2**14])
@pytest.mark.parametrize(
    "name", ["sqrt", "rsqrt", "log", "log2", "lgamma", "sin", "atan", "sign", "frexp", "reciprocal", "expm1"]
)
def test_functions_of_subnormals(name, size):
    data = np.resize(np.array([1e-40, 3e-39, 1e-45], np.float32), size)
    for function in (getattr(js, name), js.jit(getattr(js, name))):
        for actual, expected in zip(
            *map(
                jax.tree.leaves,
                (function(js.tensor(data)), tuple(np.atleast_2d(getattr(torch, name)(torch.tensor(data))))),
            ),
            strict=True,
        ):
            np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.current_versions
@pytest.mark.parametrize("size", [8, 2**14])
def test_powers_of_subnormals_and_subnormal_powers(size):
    bases, exponents = (
        np.resize(np.array(x, np.float32), size) for x in ([1e-40, 0.5, 3e-39, 1e-20], [0.3, 135, -0.1, 2])
    )
    np.testing.assert_allclose(js.pow(js.tensor(bases), js.tensor(exponents)), bases**exponents, rtol=1e-4)


@pytest.mark.current_versions
def test_subnormal_results_and_operands():
    assert js.tensor(-95.0).exp().item() == pytest.approx(math.exp(-95), rel=1e-3, abs=0)
    assert js.atan2(js.tensor(1e-40), js.tensor(1e-40)).item() == pytest.approx(math.pi / 4)
