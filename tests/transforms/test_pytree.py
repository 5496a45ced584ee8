"""Tensors under every JAX transformation, in every kind of layout."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.test_util import check_grads
from support.layouts import LAYOUTS, SHAPE, make_sequence

import jaxstride as js

CHANNELS_LAST = (60, 1, 15, 3)


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.sweep] * (name not in ("channels_last", "gapped"))) for name in LAYOUTS
    ]
)
def x(request):
    with jax.checking_leaks():
        yield LAYOUTS[request.param](js)


def transform_tensor(x):
    return (x.permute(0, 2, 3, 1)[:, 1:, ::2] ** 2).sin().mT


def transform_array(a):
    return jnp.sin(a.transpose(0, 2, 3, 1)[:, 1:, ::2] ** 2).mT


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-4)


def get_unflattened_strides(x):
    return x.clone().stride() if 0 in x.stride() else x.stride()


def test_strides_pass_through_jit_exactly_and_the_offset_becomes_zero(x):
    visited = []
    y = jax.jit(lambda t: visited.append((t.stride(), t.storage_offset())) or t)(x)
    assert visited == [(get_unflattened_strides(x), 0)] == [(y.stride(), y.storage_offset())]
    assert_close(y, x)


def test_jit_donation_and_ahead_of_time_compilation(x):
    expected = transform_array(x.jax())
    assert_close(jax.jit(transform_tensor).lower(x).compile()(x), expected)
    assert_close(jax.jit(transform_tensor).lower(jax.eval_shape(lambda: x)).compile()(x), expected)
    assert_close(jax.jit(lambda t: t * 2, donate_argnums=0)(x.clone()), x.jax() * 2)


def test_export_survives_serialization(x):
    y = jax.export.deserialize(jax.export.export(jax.jit(transform_tensor))(x).serialize()).call(x)
    assert y.stride() == jax.jit(transform_tensor)(x).stride()
    assert_close(y, transform_array(x.jax()))


def test_jvp_and_vjp(x):
    a = x.jax()
    tangent = js.restride_like(js.ones(SHAPE), x)
    assert_close(jax.jvp(transform_tensor, (x,), (tangent,)), jax.jvp(transform_array, (a,), (tangent.jax(),)))
    y, pull = jax.vjp(transform_tensor, x)
    (gradient,) = pull(js.restride_like(js.ones(y.shape), y))
    assert gradient.stride() == get_unflattened_strides(x)
    assert_close(gradient, jax.grad(lambda a: transform_array(a).sum())(a))


@pytest.mark.parametrize("transform", [jax.jacfwd, jax.jacrev])
def test_jacobians(x, transform):
    assert_close(transform(transform_tensor)(x), transform(transform_array)(x.jax()))


def test_hessian(x):
    assert_close(
        jax.hessian(lambda t: transform_tensor(t).sum().jax())(x),
        jax.hessian(lambda a: transform_array(a).sum())(x.jax()),
    )


def test_nested_transformations(x):
    def nest_function(grad, g):
        return jax.jit(jax.vmap(grad(lambda t: jax.checkpoint(jax.jit(g))(t[None]).sum())))

    assert_close(nest_function(js.grad, transform_tensor)(x), nest_function(jax.grad, transform_array)(x.jax()))


def test_value_and_grad_with_aux(x):
    (loss, aux), gradient = js.value_and_grad(lambda t: ((t * t).sum(), t.mT), has_aux=True)(x)
    assert js.is_tensor(loss)
    assert_close(aux, x.mT)
    assert_close(gradient, 2 * x)


def test_custom_vjp(x):
    @jax.custom_vjp
    def double_input(t):
        return t * 2

    double_input.defvjp(lambda t: (t * 2, t), lambda t, g: (js.restride_like(g * 5, t),))
    assert_close(js.grad(lambda t: double_input(t).sum())(x), np.full(SHAPE, 5))


@pytest.mark.parametrize(("in_axis", "out_axis"), [(0, 0), (1, 0), (2, 3), (3, 1), (-1, -1)])
def test_vmap_on_any_axes(x, in_axis, out_axis):
    actual = jax.vmap(lambda t: transform_tensor(t[None])[0], in_axis, out_axis)(x)
    assert_close(actual, jax.vmap(lambda a: transform_array(a[None])[0], in_axis, out_axis)(x.jax()))


def test_vmap_keeps_channels_last_across_the_batch():
    visited = []
    batch = LAYOUTS["channels_last"](js)
    assert jax.vmap(lambda t: visited.append(t.stride()) or t + 1)(batch).stride() == CHANNELS_LAST
    jax.vmap(lambda t: visited.append(t.stride()) or t, 1)(batch)
    assert visited == [(1, 15, 3), (20, 5, 1)]


def test_scan_cond_and_while_loop(x):
    def run_step(carry, row):
        return js.restride_like(carry + row, carry), row.t()

    carry, rows = lax.scan(run_step, x, x[:, 0])
    assert_close(carry, x + x[:, 0].sum(0))
    assert_close(rows, x[:, 0].mT)
    assert_close(lax.cond(False, lambda t: t, lambda t: js.restride_like(-t, t), x), -x)
    loop = lax.while_loop(lambda t: (t.max() < 50).jax(), lambda t: js.restride_like(t * 2, t), x)
    assert_close(loop, x * 8)


def test_mismatched_strides_name_the_fix():
    x = LAYOUTS["channels_last"](js)
    with pytest.raises(TypeError, match="restride_like"):
        lax.scan(lambda carry, _: (carry.contiguous(), None), x, length=2)
    with pytest.raises(ValueError, match="restride_like"):
        jax.tree.map(jnp.add, x, x.contiguous())


def test_eval_shape_and_tree_map(x):
    shaped = jax.eval_shape(transform_tensor, x)
    assert (shaped.shape, shaped.dtype, shaped.stride()) == (
        transform_tensor(x).shape,
        js.float32,
        jax.jit(transform_tensor)(x).stride(),
    )
    doubled = jax.tree.map(jnp.add, {"w": x}, {"w": x})["w"]
    assert doubled.stride() == get_unflattened_strides(x)
    assert_close(doubled, 2 * x)
    assert_close(jax.device_get(x) + 1, x + 1)


@pytest.mark.parametrize("leaf", [None, 0, 1.5, True, "frozen", object(), jax.sharding.PartitionSpec()])
def test_any_object_can_be_the_leaf(x, leaf):
    rebuilt = jax.tree.map(lambda _: leaf, x)
    leaves, structure = jax.tree.flatten(rebuilt, is_leaf=lambda node: node is leaf)
    assert leaves[0] is leaf and structure == jax.tree.structure(x) and repr(rebuilt)


def test_contiguous_tensors_share_one_treedef():
    odd = js.ones(6).as_strided((2, 1, 3), (3, 99, 1))
    assert jax.tree.structure(odd) == jax.tree.structure(js.ones(4))
    inherited = jax.vmap(lambda t: t, 1)(LAYOUTS["channels_last"](js)[:, :, 0, 0][None].mT[0])
    assert jax.tree.structure(inherited.contiguous()) == jax.tree.structure(odd)


def test_slicing_batches_compiles_once():
    traces, data = [], make_sequence(js, 12, 3, 4, 5).contiguous(memory_format=js.channels_last)
    step = jax.jit(lambda batch: traces.append(1) or batch.sum())
    assert_close([step(data[i : i + 2]) for i in range(10)], [data[i : i + 2].sum() for i in range(10)])
    assert len(traces) == 1


def test_storage_dropped_by_a_transformation_cannot_be_read():
    x = make_sequence(js, 4, 6)[1:, :3]
    inside = jax.jit(lambda t: t.as_strided((2, 2), (7, 1), t.storage_offset()))(x)
    assert_close(inside, x.as_strided((2, 2), (7, 1)))
    for reach in (lambda t: t.storage(), lambda t: t.as_strided((4,), (1,)), lambda t: t.as_strided((2,), (99,))):
        with pytest.raises(RuntimeError, match=r"gaps were dropped|the storage has"):
            jax.jit(reach)(x)


@pytest.mark.parametrize("i", [0, 1, -1])
def test_a_traced_integer_indexes_and_narrows(x, i):
    def run_program(t, i):
        return (t[i], t[:, i, 1:], t[i, :, [0, 2]], t.select(3, i), t.narrow(3, 2 * i, 2), t.at[:, i].set(9))

    for actual, expected in zip(jax.jit(run_program)(x, i), run_program(x, i), strict=True):
        assert actual.shape == expected.shape
        assert_close(actual, expected)


def test_out_of_range_under_a_trace_reads_nan():
    x = js.arange(4.0)
    reads = jax.jit(lambda i: (x[i], x.narrow(0, i, 1), x.gather(0, js.asarray(i)[None])))
    for i in (4, -5, -9):
        assert all(read.isnan().all() for read in reads(i))
    assert jax.jit(lambda i: js.arange(4)[i])(7).item() == -(2**63)
    sampled = jax.jit(lambda std: js.normal(0.0, std, key=jax.random.key(0)))(js.tensor([1.0, -1.0]))
    assert sampled.isnan().tolist() == [False, True]


def test_values_are_still_checked_under_plain_grad():
    with pytest.raises(RuntimeError, match="std must lie"):
        js.grad(lambda std: js.normal(0.0, std, key=jax.random.key(0)).sum())(-js.ones(2))


def test_sizes_may_depend_on_values_under_plain_grad():
    gradient = js.grad(lambda t: t[t > 0].sum() + t[t.nonzero()].sum() + t.unique().sum())
    assert gradient(js.tensor([1.0, -1.0, 0.0])).tolist() == [3, 2, 1]


def test_closed_over_tensors_work_in_and_after_a_trace():
    view, blank = make_sequence(js, 3, 4)[1:].t(), js.empty(4, 2)
    with jax.checking_leaks():
        assert_close(jax.jit(lambda: view + blank + view[0, 0].item())(), view + view[0, 0])
    assert_close(view + blank, view)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.unfold(0, 3, 1) ** 2,
        lambda t: t.as_strided_scatter(t[:2, None] * t[2:4], (2, 2), (1, 2), 1),
        lambda t: t.at[js.tensor([0, 0, 2])].multiply(t[3:]),
    ],
)
def test_gradients_match_finite_differences(function):
    check_grads(lambda a: function(js.asarray(a)).jax(), (jnp.linspace(0.5, 2, 6),), 1)
