"""`long` and `double` are real under every transformation, whatever `jax_enable_x64` says."""

import copy
import pickle
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
from support.oracle import assert_agrees, assert_agrees_under_jit, assert_same, torch

import jaxstride as js
import jaxstride.nn.functional as F

pytestmark = [pytest.mark.usefixtures("x64"), pytest.mark.filterwarnings("error")]

BIG, FINE = 2**53 + 1, 1 + 2.0**-40


def assert_exact(actual, expected):
    assert_same(actual, expected, strides=False, values=False)
    np.testing.assert_allclose(np.asarray(actual), expected.detach().numpy(), rtol=1e-13 * expected.is_floating_point())


@pytest.mark.parametrize(
    "program",
    [
        lambda T: (T.tensor([BIG]) + 2, T.tensor([3]) * BIG, T.full((2,), BIG), T.arange(BIG, BIG + 3), -T.tensor(BIG)),
        lambda T: (T.tensor([BIG]) // 3, T.tensor([BIG]) % 1000, T.tensor([1]) << 40, T.tensor([3]) ** 39),
        lambda T: (T.tensor([BIG, BIG - 1]).sort(), T.tensor([BIG - 1, BIG]).max(0), T.tensor([BIG, 1]).cumsum(0)),
        lambda T: (T.tensor([BIG - 1, BIG, 0]).topk(1), T.tensor([BIG - 1, BIG, BIG + 1]).median()),
        lambda T: (T.isclose(T.tensor([2**24 + 1]), T.tensor([2**24]), 0, 0), T.tensor([torch.tensor(BIG)])),
        lambda T: (T.tensor([BIG]).clamp(max=BIG - 1), T.isin(T.tensor([BIG]), T.tensor([BIG - 1]))),
        lambda T: (T.full((1,), 16777217.0, dtype=T.long), T.arange(2).masked_fill(T.tensor([True, False]), 1e15 + 1)),
        lambda T: (T.tensor([BIG, 1.0], dtype=T.long), T.tensor([2**63], dtype=T.uint64).view(T.long)),
        lambda T: (T.tensor([2**31 - 1] * 2).int().sum(), T.tensor([2**20] * 2).int().prod(), T.ones(1).int() + 2**32),
        lambda T: (T.tensor([[BIG, 1]]) @ T.tensor([[1], [2]]), T.nn.functional.avg_pool1d(T.tensor([[BIG, BIG]]), 2)),
        lambda T: [T.linspace(a, b, n, dtype=T.long) for a, b, n in ((0, 2**40, 7), (-9, 990, 334), (5, -100, 36))],
        lambda T: (T.arange(6).view(2, 3)[:, ::2][1:], T.arange(6).unfold(0, 3, 2), T.arange(6)[:0] + 1),
    ],
)
def test_integers(program):
    assert_agrees(program)
    assert_agrees_under_jit(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda T, x: x * 0.1 + 1e-50 * x / 1e-50,
        lambda T, x: T.add(x, x, alpha=0.1).clamp(0.1, 1.7).lerp(x, 0.3) ** 0.3,
        lambda T, x: T.where(x > 1, x, 0.1) + T.full((3,), 0.1, dtype=T.double) + T.full_like(x, 1e300) / 1e300,
        lambda T, x: T.linspace(0.1, 0.7, 3, dtype=T.double) + T.arange(0.1, 0.35, 0.1, dtype=T.double) + 0.1 / x,
        lambda T, x: T.nn.functional.pad(x, (1, 1), value=0.1) + T.nn.functional.softplus(x, 0.3).std(),
        lambda T, x: (x * (0.1 + 0.3j)).abs() + T.tensor([0.1, 0.2, 0.3], dtype=T.double) + np.float64(0.1),
    ],
)
def test_numbers_beside_doubles_keep_every_digit(program):
    data = [0.3, FINE, 2.1]
    expected, x = program(torch, torch.tensor(data, dtype=torch.double)), js.tensor(data, dtype=js.double)
    assert_exact(program(js, x), expected)
    assert_exact(jax.jit(lambda t: program(js, t))(x), expected)


def compute_loss(T, x):
    selected = x[T.tensor([2, 0, 2])] * x[::2].sum() + x.unfold(0, 2, 1).prod(1).max() + x.sort().values[0]
    return (selected.sin() / x.cumsum(0)[-1] * FINE).sum()


def make_doubles(T):
    return T.tensor([0.3, FINE, 2.1], dtype=T.double)


@pytest.mark.sweep
def test_derivatives_of_doubles():
    x, f = make_doubles(js), lambda t: compute_loss(js, t)
    expected = torch.func.grad(lambda t: compute_loss(torch, t))(make_doubles(torch))
    for gradient in (js.grad(f), jax.jit(js.grad(f)), js.grad(jax.jit(f)), js.grad(jax.checkpoint(f))):
        assert_exact(gradient(x), expected)
    assert_exact(jax.vmap(js.grad(f))(js.stack([x * 2, x]))[1], expected)
    assert_exact(js.grad(lambda t: jax.vmap(f)(t).sum())(js.stack([x * 2, x]))[1], expected)
    assert_exact(jax.jvp(f, (x,), (x,))[1], expected @ make_doubles(torch))
    assert_exact(jax.vjp(f, x)[1](js.ones((), dtype=js.double))[0], expected)
    assert_exact(jax.grad(lambda t: f(t).jax())(x), expected)
    assert_exact(js.grad(lambda t, unused: f(t), 1)(x, x), expected * 0)
    hessian = torch.autograd.functional.hessian(lambda t: compute_loss(torch, t), make_doubles(torch))
    assert_exact(js.grad(lambda t: js.grad(f)(t)[0])(x), hessian[0])
    assert_exact(jax.jvp(js.grad(f), (x,), (x,))[1], hessian @ make_doubles(torch))


@pytest.mark.parametrize("jacobian", [jax.jacfwd, jax.jacrev])
def test_jacobians_through_doubles(jacobian):
    actual = jacobian(lambda t: (t.double() * 3 + 1e-12).cumsum(0).float())(js.ones(2))
    assert actual.tolist() == [[3, 0], [3, 3]]


@pytest.mark.parametrize("jacobian", [jax.jacfwd, jax.jacrev])
def test_jacobians_of_doubles(jacobian):
    warnings.filterwarnings("ignore", ".*requested in eye")  # JAX's own basis of 0 and 1, which float32 holds.
    assert jacobian(lambda t: t * FINE)(js.ones(1).double()).tolist() == [[FINE]]


def test_control_flow():
    def run_step(carry, row):
        return (carry[0] * row.sum(), carry[1] + BIG), carry[0][1:]

    def run_function(x):
        (product, count), rows = lax.scan(run_step, (x, js.tensor(0)), js.stack([x, x]))
        return lax.cond((count > 0).jax(), lambda: product.sum() + rows.sum(), lambda: x.sum()), count

    expected_value = make_doubles(torch).requires_grad_()
    expected = expected_value.sum() ** 3 + expected_value[1:].sum() * (1 + expected_value.sum())
    for transform in (lambda f: f, jax.jit):
        (value, count), gradient = transform(js.value_and_grad(run_function, has_aux=True))(make_doubles(js))
        assert_exact(value, expected)
        assert_exact(gradient, torch.autograd.grad(expected, expected_value, retain_graph=True)[0])
        assert count.item() == 2 * BIG
    assert lax.while_loop(lambda t: (t < BIG).jax(), lambda t: t * 2, js.tensor(1)).item() == 2**54
    batched = jax.vmap(lambda n: lax.while_loop(lambda t: (t < BIG).jax(), lambda t: t * 2, n))
    assert batched(js.tensor([1, 3])).tolist() == [2**54, 3 * 2**52]


def test_long_indices_beside_floats_under_every_transformation():
    def compute_output(T, weight, ids):
        return T.nn.functional.cross_entropy(T.nn.functional.embedding(ids, weight).gather(1, ids.expand(3, 3)), ids)

    weight, ids = torch.rand(3, 4), torch.tensor([2, 0, 2])
    expected = torch.func.grad(lambda w: compute_output(torch, w, ids))(weight)
    for index in (js.tensor(ids), js.tensor(ids).int(), jnp.array([2, 0, 2])):
        step = jax.jit(jax.vmap(js.grad(jax.checkpoint(lambda w, i: compute_output(js, w, js.asarray(i)))), (None, 0)))
        assert_same(step(js.tensor(weight), js.asarray(index)[None])[0], expected)
    (transposed,) = jax.linear_transpose(lambda t: t[js.tensor(ids)], js.ones(3))(js.ones(3))
    assert transposed.tolist() == [1, 0, 2]


def test_export_and_shapes():
    x, f = js.tensor([BIG, 1]), jax.jit(lambda t: (t[t.argmin()[None]] + t).cumsum(0))
    assert jax.export.deserialize(jax.export.export(f)(x).serialize()).call(x).tolist() == [BIG + 1, BIG + 3]
    assert jax.eval_shape(f, x).dtype is js.long
    assert f.lower(jax.eval_shape(lambda: x)).compile()(x).tolist() == [BIG + 1, BIG + 3]


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharding(kind):
    mesh = jax.make_mesh((8,), ("b",), (kind,), devices=jax.devices("cpu"))
    x = (js.arange(16).view(8, 2) + BIG).to(NamedSharding(mesh, P("b")))
    expected = [2 * BIG + 4 * i + 1 for i in range(8)]
    assert jax.jit(lambda t: t.sum(1))(x).tolist() == jax.vmap(js.sum)(x).tolist() == expected
    rows = jax.shard_map(lambda t: t[:, ::1].sum(1), mesh=mesh, in_specs=P("b"), out_specs=P("b"))
    assert rows(x).tolist() == expected
    with jax.set_mesh(mesh):
        gradient = jax.jit(js.grad(lambda t: rows(t * FINE).sum()))(x.double())
    assert gradient.tolist() == [[FINE] * 2] * 8


@pytest.mark.parametrize("value", [BIG, FINE, 1e300, FINE * 1j])
@pytest.mark.parametrize(
    "move",
    [
        jax.device_put,
        lambda t: jax.jit(lambda u: u)(jax.device_get(t)),
        lambda t: jax.jit(js.clone)(jax.tree.map(np.asarray, t)),
        lambda t: jax.jit(lambda: t)(),
        lambda t: jax.jit(lambda: t[0])()[None],
        lambda t: jax.vmap(lambda _: t)(js.ones(2))[1],
        lambda t: t.to("cpu:1"),
        copy.deepcopy,
        lambda t: pickle.loads(pickle.dumps(t)),
        lambda t: js.from_dlpack(torch.from_dlpack(t.cpu())),
        lambda t: js.tensor(torch.from_dlpack(t.cpu())),
        lambda t: js.from_numpy(t.numpy()),
        lambda t: js.tensor([t[0]]),
        lambda t: js.cat([t[:1]] * 70)[:1],
        lambda t: js.empty(1, dtype=t.dtype) + t,
        lambda t: js.empty(2, dtype=t.dtype).at[1].set(t[0])[1:],
        lambda t: js.add(t, 0, out=js.donate(t.clone())),
    ],
)
def test_data_arrives_whole(move, value):
    x = js.tensor(np.array([value]))
    moved = move(x)
    assert moved.dtype is x.dtype and moved.tolist() == [value]


def test_mixed_lists_and_casts_arrive_whole():
    assert js.tensor([js.tensor(1), np.int64(2**40), 2**41]).tolist() == [1, 2**40, 2**41]
    assert js.tensor([[jnp.int32(1), BIG]]).tolist() == [[1, BIG]]
    assert js.as_tensor(torch.tensor([1700000001.0], dtype=torch.float64), dtype=js.long).item() == 1700000001
    assert js.randint(BIG, BIG + 2, (64,)).unique().tolist() == [BIG, BIG + 1]


def test_jax_conversion_narrows_to_32_bits(x64):
    assert js.arange(2).jax().dtype == jnp.asarray(js.arange(2)).dtype == jnp.arange(2).dtype
    assert jnp.sin(js.ones(1).double()).dtype == jnp.zeros_like(js.ones(1).double()).dtype == jnp.ones(1).dtype
    assert jax.tree.leaves(js.tensor(BIG))[0].item() == BIG
    if not x64:
        with pytest.raises(OverflowError, match=f"jax: {BIG} does not fit int32"):
            js.tensor([1, BIG]).jax()
        assert jax.jit(js.Tensor.jax)(js.tensor([1, BIG])).tolist() == [1, -(2**31)]


def test_dtypes_are_distinct_keys():
    assert {js.long: 1, js.int32: 2}[js.arange(2).dtype] == 1 and js.arange(2).dtype != js.int32
    assert js.iinfo(js.long).max == 2**63 - 1


def test_an_index_past_32_bits_does_not_wrap():
    x, far = js.arange(3.0), js.tensor([2**32 + 1])
    reads = (lambda i: x[i], lambda i: x.gather(0, i), lambda i: x.take(i), lambda i: x.index_select(0, i))
    for read in (*reads, lambda i: x.narrow(0, i[0], 1), lambda i: F.nll_loss(x[None], i)):
        with pytest.raises((IndexError, RuntimeError), match=str(2**32 + 1)):
            read(far)
        assert jax.jit(read)(far).isnan().all()
    assert far.bincount(size=3).tolist() == [0, 0, 0]


def test_large_numbers_compile_once(compilations):
    x = js.tensor([0])
    assert (x + BIG).item() == BIG and (x.double() + 0.1).item() == 0.1
    with compilations as count:
        assert (x + (BIG + 2)).item() == BIG + 2 and (x.double() + 0.3).item() == 0.3
    assert count() == 0


def test_float32_programs_hold_no_64_bit_arrays(x64):
    def compute_output(x):
        return F.layer_norm(F.max_pool2d(x * 0.5, 2).relu() / 3, (2,)).amax(1).var() + F.avg_pool2d(x, 2).sum()

    assert "with_x64" not in str(jax.make_jaxpr(js.grad(compute_output))(js.ones(2, 3, 4, 4)))
