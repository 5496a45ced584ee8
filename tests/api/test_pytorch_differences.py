"""Each documented difference from PyTorch, and each JAX default that would give wrong values."""

import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.layouts import LAYOUTS

import jaxstride as js
import jaxstride.nn.functional as F

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize(
    ("mutate", "advice"),
    [
        (lambda t: t.add_(1), r"t = t\.add\("),
        (lambda t: t.masked_fill_(t > 0, 1), r"t = t\.masked_fill\("),
        (lambda t: t.copy_(t), r"t\.at\[\.\.\.\]\.set"),
        (lambda t: t.zero_(), "zeros_like"),
        (lambda t: operator.setitem(t, 0, 1), r"t\.at\[index\]\.set"),
        (lambda t: F.relu(t, inplace=True), "Drop inplace=True"),
    ],
)
def test_in_place_methods_name_the_line_to_write(mutate, advice):
    with pytest.raises(TypeError, match=advice + r".*js\.functionalize"):
        mutate(js.ones(2))


def test_absent_names_say_what_to_use():
    for get, advice in (
        (lambda: js.ones(1).backward, "js.grad"),
        (lambda: js.compile, "js.jit"),
        (lambda: js.nn.Module, "nn.functional"),
    ):
        with pytest.raises(AttributeError, match=advice):
            get()
    with pytest.raises(NotImplementedError, match=r"zeros: requires_grad=True.*js.grad"):
        js.zeros(2, requires_grad=True)
    with pytest.raises(NotImplementedError, match=r"running_mean and running_var in place.*js\.functionalize"):
        F.batch_norm(js.ones(2, 2), js.zeros(2), js.ones(2), training=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_augmented_assignment_rebinds(layout):
    original = t = LAYOUTS[layout](js, dtype="half")
    before = np.asarray(t).copy()
    t += js.ones(t.shape)
    t *= 2
    t **= 2
    assert (t.dtype, t.stride()) == (js.half, original.clone().stride())
    np.testing.assert_array_equal(t, ((before + 1) * 2) ** 2)
    np.testing.assert_array_equal(original, before)


def test_augmented_assignment_cannot_grow_or_change_kind():
    for t, u in ((js.ones(1), js.ones(2)), (js.arange(2), 0.5)):
        with pytest.raises(RuntimeError, match="t = t \\+ u"):
            t += u


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("index", [(0, slice(1, None)), ([1, 1], 0), (..., np.arange(5) > 2)])
def test_at_updates_keep_strides(layout, index):
    x = LAYOUTS[layout](js)
    for how in ("set", "add", "multiply", "min", "max"):
        updated = getattr(x.at[index], how)(2)
        assert updated.stride() == (x.clone() if layout == "expanded" else x).stride()
        np.testing.assert_array_equal(updated, getattr(x.jax().at[_to_jax_index(index)], how)(2))


def _to_jax_index(index):
    return tuple(np.array(item) if isinstance(item, list) else item for item in index)


def test_a_mask_and_a_number_update_under_jit():
    assert jax.jit(lambda t: t.at[t > 1].set(0))(js.arange(4)).tolist() == [0, 1, 0, 0]


def test_a_jax_array_on_the_left_wins_and_numpy_defers():
    assert isinstance(jnp.ones(2) + js.ones(2), jax.Array)
    assert js.is_tensor(np.ones(2) + js.ones(2)) and js.is_tensor(np.float32(2) * js.ones(2))


def test_huge_python_numbers_work_beside_floats():
    assert (js.ones(1) * 2**40).item() == 2.0**40
    assert (js.ones(1) * 2**70).item() == 2.0**70
    assert (js.ones(1) * 1e300).item() == float("inf")


def test_values_are_checked_eagerly():
    x, invalid = js.ones(3), js.tensor([3])
    for call in (lambda: x[invalid], lambda: x.at[invalid].set(0), lambda: F.embedding(-invalid, x[:, None])):
        with pytest.raises(IndexError, match=r"index -?3 is out of range"):
            call()


def test_sizes_that_depend_on_data_take_size_under_a_trace():
    x = js.tensor([2, 0, 2])
    for call in (js.nonzero, js.unique, js.bincount, lambda t: t[t > 0]):
        with pytest.raises(TypeError, match="size="):
            jax.jit(call)(x)

    def call_with_size(t):
        return (t.nonzero(size=2), t.unique(size=2), t.bincount(size=4), t.masked_select(t > 0, size=2))

    assert [r.tolist() for r in jax.jit(call_with_size)(x)] == [[[0], [2]], [0, 2], [1, 0, 2, 0], [2, 2]]
    assert x.float().masked_select(x > 0, size=3).isnan().tolist() == [False, False, True]


def test_empty_reads_as_zeros():
    assert js.empty(2, 3).tolist() == jax.jit(lambda: js.empty(2, 3))().tolist() == [[0] * 3] * 2


def test_half_types_round_once_and_treat_numbers_as_pytorch_does():
    assert js.ones(4096, dtype=js.bfloat16).sum().item() == 4096
    x = js.tensor([1.0, 1000.0], dtype=js.half)
    assert (x * 1e-8 * 1e5)[1].item() == pytest.approx(1, rel=0.01)  # 1e-8 is 0 in half.
    assert (x[0] + 0.0004883).item() == 1  # Rounded to 2**-11 first, which ties to even.


def test_products_use_full_precision_unless_the_user_chose():
    def format_error():
        return str(jax.make_jaxpr(lambda x: x @ x)(js.ones(2, 2)))

    assert "HIGHEST" in format_error()
    with jax.default_matmul_precision("bfloat16"):
        assert "HIGHEST" not in format_error()


def test_division_by_a_number_is_exact():
    x = js.arange(1000.0)
    for divide in (lambda t, s: t / s, jax.jit(lambda t, s: t / s, static_argnums=1)):
        assert js.equal(divide(x * 41, 41), x)
        assert divide(js.full((9,), 3e38), 3e38).tolist() == [1] * 9
    assert js.equal(x * 41 / js.full((1,), 41.0), x)


def test_numbers_that_compare_equal_get_their_own_plans():
    flags = js.tensor([True])
    assert [(flags * n).dtype for n in (True, 1, 1.0)] == [js.bool, js.long, js.float32]
    assert [js.tensor([js.nan]).nan_to_num(z).signbit().item() for z in (0.0, -0.0)] == [False, True]
    assert not js.full((2,), 1.0).jax().weak_type
    assert (js.asarray(jnp.asarray(1.0))[None] * js.ones(1).half()).dtype is not js.half


def test_a_slice_that_runs_into_the_next_row():
    flat = js.arange(32.0).view(8, 4).clone().view(-1)
    assert [(flat[i : i + 3] + 0).tolist() for i in range(29)] == [[i, i + 1, i + 2] for i in range(29)]


def test_strict_jax_modes_do_not_break_kernels():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        x = js.arange(21).view(3, 7) + js.ones(7)
        assert F.layer_norm(x, (7,), js.ones(7)).shape == js.randn(3, 7).at[0].set(1).shape
        assert js.grad(lambda t: (t.abs() * js.arange(7)).sum())(x)[0].tolist() == list(range(7))


def test_special_exponents_are_static():
    assert "integer_pow" in str(jax.make_jaxpr(lambda x: x**2)(js.ones(2)))
    assert (js.tensor([3]) ** js.tensor([64])).item() == np.array(3**64 % 2**64).astype(np.int64)
