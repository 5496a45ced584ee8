"""NumPy, jax.numpy, Optax, Equinox, einops and checkpoints on Tensors."""

import collections
import subprocess
import sys

import einops
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors.numpy
import scipy.optimize
from support.layouts import LAYOUTS

import jaxstride as js
import jaxstride.nn.functional as F


@pytest.fixture(params=LAYOUTS)
def x(request):
    return LAYOUTS[request.param](js)


@pytest.mark.parametrize(
    "function",
    [
        jnp.sin,
        jnp.sum,
        jnp.asarray,
        jnp.array,
        jnp.zeros_like,
        jnp.transpose,
        jnp.argmax,
        jnp.sort,
        jax.nn.softmax,
        jax.nn.relu,
        jnp.linalg.norm,
        jnp.shape,
        jnp.size,
        jnp.ndim,
        jnp.ones_like,
        jnp.mean,
        lambda x: jnp.reshape(x, -1),
        lambda x: jnp.concatenate([x, x]),
        lambda x: jnp.stack([x, x], 1),
        lambda x: jnp.where(x > 0, x, 0),
        lambda x: jnp.einsum("nchw,nchw->c", x, x),
        lambda x: jnp.zeros(x.shape, x.dtype),
        lambda x: jnp.matmul(x, x.mT),
    ],
)
def test_jax_numpy_takes_a_tensor(function):
    x = LAYOUTS["gapped"](js)
    np.testing.assert_allclose(function(x), function(x.jax()), rtol=1e-6)


def test_arrays_and_scalars_are_operands(x):
    values = np.asarray(x)
    assert isinstance(x.jax() + x, jax.Array)
    for other in (values, np.asfortranarray(values), values[::-1].copy()[::-1], np.float32(2), np.int64(2)):
        for result in (other * x, x * other, js.mul(other, x)):
            assert js.is_tensor(result) and result.dtype is js.float32
            np.testing.assert_array_equal(result, values * other)
    np.testing.assert_array_equal(x - x.jax(), 0 * values)


class Classifier(eqx.Module):
    kernel: js.Tensor
    head: js.Tensor

    def __call__(self, images):
        return F.linear(F.conv2d(images, self.kernel).relu().mean((2, 3)), self.head)


@pytest.mark.parametrize(
    "optimizer",
    [optax.chain(optax.clip_by_global_norm(1), optax.adamw(0.05)), optax.sgd(0.02, 0.9), optax.adafactor(0.1)],
)
def test_training_keeps_parameters_channels_last(x, optimizer):
    js.manual_seed(0)
    model = Classifier(js.randn(8, 3, 2, 2).to(memory_format=js.channels_last) / 3, js.randn(8, 2).t() / 3)
    strides, labels = model.kernel.stride(), js.tensor([0, 1])

    @eqx.filter_jit
    def run_step(model, state, images):
        loss, grads = eqx.filter_value_and_grad(lambda m: F.cross_entropy(m(images), labels).jax())(model)
        updates, state = optimizer.update(grads, state, model)
        return eqx.apply_updates(model, updates), state, loss

    state, losses = optimizer.init(eqx.filter(model, eqx.is_array)), []
    for _ in range(12):
        model, state, loss = run_step(model, state, x)
        losses.append(loss)
    assert losses[-1] < losses[0]
    assert (model.kernel.stride(), model.head.stride()) == (strides, (1, 2))


def test_einops(x):
    for call in (
        lambda t: einops.rearrange(t, "n c (a b) w -> (n a) w (c b)", a=2),
        lambda t: einops.rearrange([t, t], "k n c h w -> n (k c) h w"),
        lambda t: einops.repeat(t, "n c h w -> n r c (h 2) w", r=3),
        lambda t: einops.einsum(t, t, "n c h w, n d h w -> n c d"),
        lambda t: einops.pack([t, t[:, 0]], "n * w")[0],
        *(lambda t, how=how: einops.reduce(t, "n c h w -> w n", how) for how in ("max", "mean", "prod")),
    ):
        result = call(x)
        assert js.is_tensor(result)
        np.testing.assert_allclose(result, call(np.asarray(x)), rtol=1e-5)


def test_einops_gives_numpy_arrays(x):
    assert np.array_equal(einops.asnumpy(x), x) and type(einops.asnumpy(x)) is np.ndarray


@pytest.mark.parametrize(
    "imports", ["jaxstride as js; assert 'einops' not in sys.modules; import einops", "einops, jaxstride as js"]
)
def test_einops_may_be_imported_before_or_after(imports):
    program = f"import sys, {imports}; assert einops.rearrange(js.empty(2, 3), 'a b -> b a').stride() == (1, 3)"
    subprocess.run([sys.executable, "-c", program], check=True)


def assert_matches_array(function, run=lambda f: f):
    x = (LAYOUTS["gapped"](js)[0] / 50).sin()
    actual, expected = (jax.tree.leaves(run(function)(each)) for each in (x, x.jax()))
    for actual_value, expected_value in zip(actual, expected, strict=True):
        assert np.shape(actual_value) == np.shape(expected_value)
        np.testing.assert_allclose(actual_value, expected_value, 1e-4, 1e-6)


def test_numpy_sees_an_array():
    for function in (
        np.std, np.var, np.size, np.flip, np.imag, np.nonzero, np.unstack, np.median,
        lambda x: np.moveaxis(x, 0, -1), lambda x: np.max(x, axis=1), lambda x: np.repeat(x, 2, 0),
        lambda x: np.std(x, 1, ddof=1), lambda x: np.block([x, x]), lambda x: np.stack(collections.deque([x, x])),
        lambda x: np.take(x, [1], axis=2),
    ):  # fmt: skip
        assert_matches_array(function)
    assert_matches_array(lambda x: (np.shape(x), np.moveaxis(x, 0, 1), np.var(x), np.ndim(x)), jax.jit)
    assert np.shape(js.ones(1).expand(2**40)) == (2**40,) and np.sum(js.tensor([2**40])) == 2**40


def test_numpy_cannot_write_to_a_tensor():
    for write in (lambda x: np.copyto(x, 2), lambda x: np.fill_diagonal(x, 2), lambda x: np.dot(x, x, out=x)):
        with pytest.raises(ValueError):
            write(js.ones(3, 2).t()[:, :2])


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "max", "min", "any", "all"])
@pytest.mark.parametrize("axis", [None, 1, (0, -1), ()])
@pytest.mark.filterwarnings("ignore")  # Of the averages of nothing.
def test_reductions_take_numpys_keywords(name, axis):
    extra = {"var": {"ddof": 1}, "std": {"ddof": 0}, "mean": {}, "any": {}, "all": {}}.get(name, {"initial": 0.5})

    def run_program(x):
        mask = np.arange(x.shape[-1]) != 1
        everywhere = True if isinstance(x, np.ndarray) else None
        return [getattr(x, name)(axis=axis, where=m, keepdims=m is not mask, **extra) for m in (mask, everywhere)]

    x = (LAYOUTS["gapped"](js)[0] / 50).sin()
    for actual, expected in zip(jax.jit(run_program)(x), run_program(np.asarray(x)), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-6, strict=True)


def test_the_methods_of_an_array():
    def run_program(x):
        transposed = x.transpose(), x.transpose(2, 0, 1), x.transpose((1, 0, 2))
        return (
            *transposed,
            x.repeat(2, axis=1),
            x.copy().conjugate(),
            (x * 9).astype(int),
            x.at[1].get(),
            x.sum(where=True) / x.size,
            x[:0].max(initial=2),
        )

    assert_matches_array(run_program)
    assert [js.ones(1).astype(d).dtype for d in (float, jnp.bfloat16, "int8", js.double)] == [
        js.float32,
        js.bfloat16,
        js.int8,
        js.double,
    ]
    with pytest.raises(TypeError, match="sum: ddof= does not apply"):
        js.ones(2).sum(ddof=1)


@pytest.mark.parametrize(
    "name",
    ["softmax_cross_entropy", "safe_softmax_cross_entropy", "poly_loss_cross_entropy", "cosine_similarity",
     "ranking_softmax_loss", "sigmoid_binary_cross_entropy", "huber_loss", "kl_divergence"],
)  # fmt: skip
def test_optax_losses(name):
    assert_matches_array(lambda x: getattr(optax.losses, name)(x, abs(x)), jax.jit)


def test_optax_takes_integer_labels():
    logits, labels = js.arange(6.0).view(3, 2).t(), js.tensor([2, 0])
    actual = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    np.testing.assert_allclose(actual, F.cross_entropy(logits, labels, reduction="none"), 1e-5)


def test_equinox_layers():
    key, (channels, rows, columns) = jax.random.key(0), LAYOUTS["gapped"](js).shape[1:]
    for layer in (
        jax.vmap(jax.vmap(eqx.nn.LayerNorm(columns))), eqx.nn.RMSNorm((channels, rows, columns)),
        eqx.nn.GroupNorm(1, channels), eqx.nn.Conv2d(channels, 2, 2, key=key),
        lambda x: eqx.nn.MLP(columns, 2, 3, 1, key=key)(x[0, 0]), lambda x: eqx.nn.Dropout()(x, key=key),
        lambda x: eqx.nn.MultiheadAttention(1, columns, key=key)(*x[:3]), eqx.nn.AdaptiveAvgPool2d(1),
    ):  # fmt: skip
        assert_matches_array(lambda x, layer=layer: layer(x), jax.jit)


@pytest.mark.parametrize("impl", ["philox2x32", "philox4x32", "threefry2x32", "threefry4x32", "rbg"])
def test_every_kind_of_key_samples(impl):
    keys = jax.random.split(jax.random.key(0, impl=impl), 2)
    samples = jax.vmap(lambda key: js.rand(500, key=key))(keys)
    assert samples[0].equal(js.rand(500, key=jax.random.key_data(keys[0]))) and not (samples[0] == samples[1]).any()
    with pytest.raises(TypeError, match="must be one JAX key"):
        js.rand(2, key=keys)


WINDOWS = [
    lambda i: jax.ds(i, 2),
    lambda i: (None, 1, ..., jax.ds(i, 2)),
    lambda i: (jax.ds(i, 2), slice(1, None), jax.ds(i, 2, 2)),
    lambda i: ([0, 2], jax.ds(i, 2)),
]


@pytest.mark.parametrize("index", WINDOWS)
def test_a_slice_with_a_traced_start(index):
    def run_on_arrays(item):
        return slice(1, 1 + item.size * item.stride, item.stride) if hasattr(item, "size") else item

    @js.functionalize
    def run_program(x, index):
        written = x.clone()
        written[index] *= 3
        return x[index], x.at[index].set(x[index] * 2), x.at[index].add(1), written

    x = js.arange(120.0).view(6, 5, 4).permute(2, 1, 0)
    expected = run_program(x, jax.tree.map(run_on_arrays, index(1), is_leaf=lambda item: hasattr(item, "size")))
    traced = jax.jit(lambda x, i: run_program(x, index(i)))
    for actual in (run_program(x, index(1)), traced(x, 1), traced(x, js.tensor(1))):
        assert [y.tolist() for y in actual] == [y.tolist() for y in expected] and actual[1].stride() == x.stride()


def test_a_list_may_hold_traced_numbers():
    assert jax.jit(lambda i: js.tensor([[i, 2]]))(1).tolist() == [[1, 2]]


def test_a_traced_slice_that_does_not_fit():
    x = js.zeros(4)
    with pytest.raises(RuntimeError, match="length 2 from 3 does not fit"):
        x[jax.ds(3, 2)]
    assert jax.jit(lambda i: x[jax.ds(i, 2)].isnan().all() & x.at[jax.ds(i, 2)].set(1)[3].isnan())(3)
    dropping = jax.vmap(lambda i: x.at[jax.ds(i, 2)].add(1, mode="drop"))
    assert dropping(jnp.array([3, -5, -2, 0])).tolist() == [[0] * 4, [0] * 4, [0, 0, 1, 1], [1, 1, 0, 0]]
    assert js.grad(lambda x, i: x[jax.ds(i, 2)].sum())(x, 1).tolist() == [0, 1, 1, 0]


def make_checkpoint():
    return {
        "kernel": LAYOUTS["channels_last"](js).bfloat16(),
        "gapped": LAYOUTS["gapped"](js),
        "steps": js.tensor(2**40),
        "exact": js.tensor([[0.1, 0.2], [0.3, 0.4]], dtype=js.double).t(),
    }


def assert_restored(actual):
    for name, x in make_checkpoint().items():
        assert actual[name].equal(x) and (actual[name].dtype, actual[name].stride()) == (x.dtype, x.stride()), name


def test_orbax_restores_values_dtypes_and_strides(tmp_path):
    import orbax.checkpoint as ocp

    state = make_checkpoint() | {"key": jax.random.key(1), "plain": jnp.arange(2)}
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "step", state)
        checkpointer.wait_until_finished()
        for like in (state, jax.eval_shape(lambda: state)):
            assert_restored(actual := checkpointer.restore(tmp_path / "step", like))
            assert actual["key"] == state["key"] and actual["plain"].dtype == np.int32 and not jax.enable_x64.value
    with ocp.CheckpointManager(tmp_path / "run") as manager:
        manager.save(1, args=ocp.args.Composite(a=ocp.args.StandardSave(state), b=ocp.args.StandardSave(state)))
        manager.wait_until_finished()
        like = ocp.args.StandardRestore(state)
        assert_restored(manager.restore(1, args=ocp.args.Composite(a=like, b=like)).b)
    ocp.v1.save(tmp_path / "new", state)
    assert_restored(ocp.v1.load(tmp_path / "new", state))
    assert not jax.enable_x64.value


def test_safetensors_restores_them_too(tmp_path):
    safetensors.numpy.save_file({name: np.asarray(x) for name, x in make_checkpoint().items()}, tmp_path / "file")
    loaded = {name: js.tensor(x) for name, x in safetensors.numpy.load_file(tmp_path / "file").items()}
    assert_restored(js.restride_like(loaded, make_checkpoint()))


def test_importing_starts_no_backend_and_needs_no_optional_library():
    program = """
import sys
sys.modules.update(torch=None, einops=None, optax=None, equinox=None)
import jax
from jax._src import xla_bridge
before = dict(jax.config.values)
import jaxstride as js
js.jit(abs)
assert not xla_bridge.backends_are_initialized() and dict(jax.config.values) == before
assert (js.ones(2) + 1).tolist() == [2, 2]
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)


def test_orbax_restores_other_leaves_named_array_as_jax_does(tmp_path):
    import orbax.checkpoint as ocp

    with jax.enable_x64(True), ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "mixed", {"array": jax.numpy.ones(2, "float64"), "tensor": js.tensor(2**40)})
    target = {
        "array": jax.ShapeDtypeStruct((2,), "float64", sharding=jax.numpy.ones(1).sharding),
        "tensor": js.tensor(0),
    }
    restored = ocp.StandardCheckpointer().restore(tmp_path / "mixed", target)
    assert (restored["array"].dtype, restored["tensor"].item()) == ("float32", 2**40)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Nelder-Mead", "trust-constr"])
@pytest.mark.filterwarnings("ignore")
def test_scipy_minimizes_a_function_that_returns_tensors(method):
    def compute_loss(x):
        return (js.as_tensor(x) - 1).square().sum()

    assert np.allclose(scipy.optimize.minimize(compute_loss, np.zeros(2), method=method).x, 1, atol=1e-3)
    result = scipy.optimize.minimize(
        lambda x: js.value_and_grad(compute_loss)(js.tensor(x)), js.zeros(2).double(), jac=True
    )
    assert np.allclose(result.x, 1)
