"""`js.jit` is `jax.jit`, with compiler options and pooled buffers."""

import functools
import gc
import weakref

import jax
import numpy as np
import pytest

import jaxstride as js
from jaxstride._tensor import pool

LARGE = pool.MIN_BYTES // 4
SIZES = pytest.mark.parametrize("size", [8, LARGE])


@SIZES
def test_it_takes_the_options_of_jax_jit(size):
    def shift_input(x, by, *more, scale=1, **named):
        return {"sum": x * scale + by + sum(more) + len(named), "count": len(more)}

    x = js.ones(size)
    for options in (
        {"static_argnums": 1},
        {"static_argnames": ["by", "scale"]},
        {"keep_unused": True},
        {"inline": True},
    ):
        actual, expected = (jit(shift_input, **options)(x, 2, 3, scale=4, other=x) for jit in (js.jit, jax.jit))
        assert actual["sum"].equal(expected["sum"]) and actual["count"] == 1
    leaf = (x + 1).jax()
    assert js.jit(donate_argnums=0)(js.neg)(js.asarray(leaf)).max() == -2 and leaf.is_deleted()
    with pytest.raises(TypeError, match="static_args"):
        js.jit(shift_input, static_args=1)


@SIZES
def test_the_function_is_traced_once_and_its_effects_happen_once(size):
    traces, runs, counter = [], [], jax.new_ref(0)

    @js.jit
    def run_step(x):
        traces.append(1)
        jax.debug.callback(lambda: runs.append(1))
        counter[...] += 1
        return x + 1

    x = functools.reduce(lambda x, _: run_step(x), range(3), js.zeros(size))
    jax.effects_barrier()
    assert (x.max(), len(traces), len(runs), counter[...]) == (3, 1, 3, 3)


@SIZES
def test_it_composes(size):
    class Model:
        @functools.partial(js.jit, static_argnums=0)
        def double(self, x):
            return x * 2

    x, double = js.ones(size), js.jit(lambda x: x * 2)
    for actual in (
        Model().double(x), js.jit(double)(x), jax.jit(double)(x), js.grad(lambda x: double(x).sum())(x),
        jax.vmap(double)(x[None])[0], double.lower(x).compile()(x), jax.export.export(double)(x).call(x),
        double(x.long()), double(x.to("cpu:1")),
    ):  # fmt: skip
        assert actual.shape == x.shape and (actual == 2).all()
    assert double(x.to("cpu:1")).device == js.device("cpu:1") and double.eval_shape(x).shape == x.shape


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_results_are_sharded_as_by_jax_jit(kind):
    sharding = jax.NamedSharding(jax.make_mesh((8,), "x", (kind,), devices=jax.devices("cpu")), jax.P("x"))
    x = js.ones(LARGE)
    index = jax.reshard if kind is jax.sharding.AxisType.Explicit else jax.lax.with_sharding_constraint
    for actual in (js.jit(js.neg)(x.to(sharding)), js.jit(js.neg, out_shardings=sharding)(x)):
        assert actual.jax().sharding == sharding and actual.max() == -1
    with jax.set_mesh(sharding.mesh):
        assert js.jit(lambda x: index(-x, sharding))(x).jax().sharding == sharding


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="js.jit recycles only where there is no GPU")
def test_freed_results_are_reused_and_live_ones_are_not(monkeypatch):
    monkeypatch.setattr(pool, "_PAGE_BYTES", 1)
    js.empty_cache()
    step, x = js.jit(lambda x, n: (x + n, x, x - n)), js.zeros(LARGE)
    first = {t.jax().unsafe_buffer_pointer() for t in step(x, 0)}
    assert first & {t.jax().unsafe_buffer_pointer() for t in step(x, 0)}
    kept = [np.asarray(step(x, n)[0]) if n % 2 else step(x, n)[0] for n in range(8)]
    assert [float(t[-1]) for t in kept] == list(range(8)) and not x.any()


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="js.jit recycles only where there is no GPU")
@pytest.mark.parametrize("wrap", [lambda f: f, js.jit], ids=["eager", "js.jit"])
def test_large_temporaries_get_buffers_that_are_kept(wrap):
    x, running = js.rand(2**11, 2**11), wrap(lambda x: x.cummax(1).values)
    js.empty_cache()
    results = [running(x * scale) for scale in (1, 2, 4)]
    assert any(dtype == np.uint8 for (_, dtype, _), *_ in pool._pool._entries)
    for scale, actual in zip((1, 2, 4), results, strict=True):
        np.testing.assert_array_equal(actual, np.maximum.accumulate(np.asarray(x), 1) * scale)


def read_in_scan(table, index):
    return jax.lax.scan(lambda total, i: (total + table[i], None), table[0], js.stack([index * 0, index]))[0]


def read_in_while_loop(table, index):
    return jax.lax.while_loop(
        lambda c: (c[0] <= index).jax(), lambda c: (c[0] + 1, table[c[0]]), (index * 0, table[0])
    )[1]


def read_in_shard_map(table, index):
    mesh = jax.make_mesh((2,), "x", (jax.sharding.AxisType.Auto,), devices=jax.devices("cpu")[:2])
    read = jax.shard_map(lambda i: table[i], mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"))
    return read(js.stack([index * 0, index]))[1]


READS = {
    "plain": lambda table, index: table[index],
    "scan": read_in_scan,
    "while_loop": read_in_while_loop,
    "shard_map": pytest.param(read_in_shard_map, marks=pytest.mark.on_cpu),
    "cond": lambda table, index: jax.lax.cond((index > 0).jax(), lambda: table[index], lambda: table[0]),
    "vmap": lambda table, index: jax.vmap(lambda i: table[i])(js.stack([index * 0, index]))[1],
    "jit": lambda table, index: js.jit(lambda i: table[i])(index),
    "checkpoint": lambda table, index: js.value_and_grad(jax.checkpoint(lambda t: t[index] ** 2 / 2))(table.float())[0],
    "large": lambda table, index: (table[index] + js.zeros(LARGE))[:],
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_failed_check_raises_at_the_call(read):
    compiled, table = js.jit(read), js.arange(3)
    assert (compiled(table, js.tensor(2)) == 2).all()
    with pytest.raises(IndexError, match="index 3 is out of range for dimension 0"):
        compiled(table, js.tensor(3))
    assert (compiled(table, js.tensor(2)) == 2).all()


def test_the_first_failed_check_is_reported_with_all_its_bits():
    compiled = js.jit(lambda x, i: js.normal(x[i], -x, key=jax.random.key(0)))
    with pytest.raises(IndexError, match=str(2**40)):
        compiled(js.ones(2), js.tensor(2**40))
    with pytest.raises(RuntimeError, match="std"):
        compiled(js.ones(2), js.tensor(0))


def test_checks_skip_what_does_not_run_and_can_be_turned_off():
    table = js.arange(3.0)
    guarded = js.jit(lambda i: jax.lax.cond(i < 3, lambda: table[i], lambda: table[0]))
    assert guarded(7).item() == 0 and js.jit(lambda i: table[i], check_values=False)(7).isnan()
    assert js.jit(jax.vmap(read_in_while_loop, (None, 0)))(table, js.tensor([0, 2])).tolist() == [0, 2]


@pytest.mark.parametrize("operand", [np.array([2**40 + 1]), np.int64(2**40 + 1), np.array([1 + 2.0**-40])])
def test_64_bit_numpy_arguments_stay_whole(operand):
    actual, expected = (function(js.zeros(1, dtype=js.long), operand) for function in (js.jit(js.add), js.add))
    assert (actual.dtype, actual.item()) == (expected.dtype, expected.item())


@pytest.mark.parametrize("outer", [lambda function: function, js.jit])
def test_a_write_to_aliased_arguments_raises(outer):
    write, base = js.jit(js.functionalize(lambda written, *others: (written.add_(1), others))), js.zeros(4)
    for arguments in ((base, base[:1]), (base, base), (base[:3], base.view(2, 2)[1])):
        with pytest.raises(RuntimeError, match="shares elements"):
            outer(write)(*arguments)
    assert outer(write)(base[::2], base[1::2], base[1:2])[0].tolist() == [1, 1]


def test_jit_closure_release():
    """Deleting a js.jit function with a 2 MiB result frees the array that it closed over, as with jax.jit."""

    def call_temporary_function():
        constant = jax.numpy.ones(2**19) * 2
        js.jit(lambda x: x * constant)(js.ones(1))
        return weakref.ref(constant)

    reference = call_temporary_function()
    gc.collect()
    js.empty_cache()
    gc.collect()
    assert reference() is None, "the closed-over array is alive after gc.collect() and js.empty_cache()"


def test_jit_clear_cache():
    """clear_cache() makes a js.jit function trace again, as it does for jax.jit."""
    settings = {"factor": 1.0}
    scale = js.jit(lambda x: x * settings["factor"])
    scale(js.ones(1))
    settings["factor"] = 2.0
    scale.clear_cache()
    actual = scale(js.ones(1)).item()
    assert actual == 2, f"output is {actual}, expected 2"


def test_jit_method_interface():
    """A js.jit method has `lower` and `__name__`, as a jax.jit method has."""

    class Model:
        @js.jit
        def double(self, x):
            return x * 2

    missing = [name for name in ("lower", "__name__") if not hasattr(Model().double, name)]
    assert not missing, f"bound method lacks {missing}"
