"""Small eager calls run in NumPy. That must compile nothing, and show in nothing but rounding."""

import concurrent.futures
import contextlib
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support.oracle import assert_agrees, assert_same, torch

import jaxstride as js
import jaxstride.nn.functional as F
from benchmarks.cases import list_registered_ops, make_case
from jaxstride import extend
from jaxstride._dispatch import cache

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="with a GPU, every kernel is XLA's")


@pytest.mark.current_versions
@pytest.mark.filterwarnings("ignore")
def test_nine_in_ten_ops_compile_nothing_for_a_new_shape(compilations, monkeypatch):
    def raise_error(key, arrays):
        raise LookupError

    js.rand(1), js.randn(1), js.randint(9, (1,)), js.randperm(2)
    calls = {
        name: make_case(name, op, 0, "float32", 150).bind_arguments(js) for name, op in list_registered_ops().items()
    }
    monkeypatch.setattr(cache, "build_plan", raise_error)
    cache.clear_plans()
    compiled = set()
    for name, call in calls.items():
        try:
            with compilations as count:
                call()
            compiled.update([name] * count())
        except LookupError:
            compiled.add(name)
    assert len(compiled) <= 20 and len(calls) >= 400, compiled


def test_a_script_whose_shapes_change_compiles_nothing(compilations):
    js.randn(1)
    with compilations as count:
        history = js.empty(0, 3)
        for step in range(1, 20):
            points = js.randn(step, 3)
            history = js.cat([history, points[points[:, 0] > 0] * 2]).softmax(1)
            history = (history @ js.eye(3)).at[:1].set(0) + js.tensor([1, 2, step])
            repr(history), history.numpy(), history.sum().item()
        assert count() == 0


def test_a_pointwise_op_is_traced_once_for_all_shapes():
    shapes = []

    @extend.op(is_pointwise=True)
    def scale_sum(x: js.Tensor, y: js.Tensor, factor: extend.Scalar) -> js.Tensor:
        shapes.append(x.shape)
        return (x + y) * factor

    for shape in ((3,), (4, 1, 3), (1, 3), (2, 2, 3)):
        x, y = torch.rand(shape), torch.rand(shape[-2:])
        assert_same(scale_sum(js.tensor(x.numpy()), js.tensor(y.numpy()), 0.5), (x + y) * 0.5)
    assert len(shapes) == 1
    with pytest.raises(RuntimeError, match="scale_sum"):
        scale_sum(js.ones(2), js.ones(3), 0.5)


def test_large_work_and_the_setting_compile(compilations):
    with compilations as count:
        js.ones(2**18 + 7)
        assert count() == 1
        js.use_numpy_kernels(False)
        try:
            js.ones(7)
        finally:
            js.use_numpy_kernels(True)
        js.ones(8)
        assert count() == 2


def test_the_bits_do_not_depend_on_history_or_on_where_the_data_came_from():
    data = np.random.default_rng(0).standard_normal((30, 40), np.float32)
    sharding = jax.NamedSharding(jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Auto,)), jax.P("x"))
    cache.clear_plans()
    assert js.tensor(data, device=sharding).exp().sum(0).shape == (40,)
    tensors = [
        *map(js.tensor, (data, torch.tensor(data), jnp.asarray(data))),
        js.tensor(data, device="cpu:1"),
        jax.tree.map(lambda _: np.asfortranarray(data), js.tensor(data)),
    ]
    assert len({x.exp().sum(0).numpy().tobytes() + x.sum(0).numpy().tobytes() for x in tensors * 3}) == 1


def test_results_follow_the_devices_of_their_operands():
    devices = jax.devices()
    assert (js.ones(2, device="cpu:1") + js.ones(2)).jax().committed and not (js.ones(2) + 1).jax().committed
    with jax.default_device(devices[2]):
        assert (js.ones(2) + 1).jax().device == devices[2] and js.ones(2, device="cpu:1").neg().jax().device == devices[
            1
        ]
    with pytest.raises(RuntimeError, match="operands are on"):
        js.ones(2, device="cpu:1") + js.ones(2, device="cpu:2")
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        js.zeros(2) / 0


@pytest.mark.parametrize("shape", [(), (5,), (3, 700)])
@pytest.mark.parametrize("dtype", [js.float32, js.bfloat16])
def test_a_sample_has_the_bits_that_it_has_under_jit(shape, dtype):
    def sample_all(key):
        ones = js.ones(shape, dtype=dtype)
        return [
            *(sample(shape, key=key, dtype=dtype) for sample in (js.rand, js.randn)),
            *(js.randint(7, shape, key=key), F.dropout(ones, 0.3, key=key), js.bernoulli(ones / 3, key=key)),
        ]

    key = np.array([3, 4], np.uint32)
    assert [x.tolist() for x in sample_all(key)] == [x.tolist() for x in js.jit(sample_all)(key)]


def test_strict_promotion_settings_do_not_reach_the_shared_samplers():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert (js.randn(3) + js.rand(2, 3)).isfinite().all()


def test_nothing_that_a_user_holds_can_change():
    source = np.arange(6.0).reshape(2, 3)
    x = js.tensor(source)
    tensors = [x, x.t(), x[1], x.clone(), x.t().clone(), x.sum(0, keepdim=True), js.zeros(3), js.tensor(1.0)]
    expected = [x.tolist() for x in tensors]
    source += 1
    for array in [read(x) for x in tensors for read in (js.Tensor.numpy, np.asarray)]:
        with contextlib.suppress(ValueError):  # Only a copy can be made writable.
            array.setflags(write=True)
            array += 1
    owner = torch.ones(16)
    copy = js.from_dlpack(owner).clone()
    owner += 1
    torch.from_dlpack(js.zeros(3), copy=False).add_(1)
    assert [x.tolist() for x in tensors] == expected and copy.sum() == 16 and not js.zeros(3).any()


def test_64_bits_survive_a_compiled_kernel():
    x = js.tensor([2**40 + 1])
    assert (x + js.zeros(2**18, dtype=js.long))[-1].item() == jax.jit(lambda: x + 0)().item() == 2**40 + 1


def test_numpy_raises_no_floating_point_error():
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        assert_agrees(lambda T: [T.zeros(2).log(), T.ones(2) / 0, T.full((2,), 1e30) ** 2, T.ones(2) * 1e-60])


def test_long_sums_keep_their_digits():
    assert_same(js.full((4000, 2), 0.1).sum(0), torch.full((2,), 400.0))
    assert abs((js.full((2**16,), 0.1) @ js.ones(2**16)).item() / 6553.6 - 1) < 2e-7


def test_threads_share_plans_and_data():
    x = js.arange(50.0)

    def compute_sum(size):
        return (x[:size] * 2).sum().item(), jax.jit(lambda: x.sum())().item()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_sum, [*range(10)] * 2)) == [(n * (n - 1), 1225) for n in range(10)] * 2


INDICES = np.array([[1, 0], [-1, 9], [3, 2], [1, 0]], np.int32)
GATHER, SCATTER = lax.GatherDimensionNumbers((1, 2), (), (0, 1)), lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
PRIMITIVES = {
    "gather windows": lambda x: [lax.gather(x, INDICES, GATHER, (2, 3), mode=mode) for mode in ("clip", "fill")],
    "scatter windows": lambda x: [
        lax.scatter_add(x, INDICES, x[:4].reshape(4, 2, 3), SCATTER, mode=mode) for mode in ("clip", "drop")
    ],
    "batched gather": lambda x: [jnp.take_along_axis(x[:4], INDICES, 1, mode="fill"), x[:, INDICES[0]], x.T[INDICES]],
    "pad": lambda x: [lax.pad(x, x[0, 0], [(1, -2, 1), (-1, 2, 0)])],
    "casts": lambda x: [(x * jnp.where(x > 1, np.nan, 1e10)).astype(dtype) for dtype in (np.int32, np.uint8)],
    "integer division": lambda x: [f(x.astype(int), x[::-1].astype(int)) for f in (lax.div, lax.rem)],
    "shifts": lambda x: [
        f((x * 99).astype(np.int8), (x * 5).astype(np.int8))
        for f in (lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)
    ],
    "windows": lambda x: [lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 1), ((1, 0), (2, 2)), (1, 2), (2, 1))],
    "control flow": lambda x: [
        lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x),
        lax.scan(lambda total, row: (total + row, total), x[0], x)[1],
    ],
    "gradient": lambda x: [jax.grad(lambda x: jax.nn.relu(x).sum() * x[0, 0])(x)],
    "factorizations": lambda x: [*jnp.linalg.qr(x.T, "complete"), *lax.linalg.lu(x), *jnp.linalg.eigh(x @ x.T)],
}


@pytest.mark.parametrize("name", PRIMITIVES)
def test_the_rules_agree_with_xla_in_a_users_op(name, compilations):
    @extend.op
    def apply_primitives(x: js.Tensor):
        return [extend.result(array) for array in PRIMITIVES[name](extend.values(x))]

    x = js.tensor(np.random.default_rng(0).standard_normal((5, 6), np.float32) * 2)
    with compilations as count:
        actual = apply_primitives(x)
        assert count() == 0
    for pair in zip(actual, jax.jit(apply_primitives)(x), strict=True):
        np.testing.assert_allclose(*pair, rtol=2e-4, atol=2e-5, strict=True)
