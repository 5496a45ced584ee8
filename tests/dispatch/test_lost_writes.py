"""No write vanishes in silence, and under checkify every check on values gives its error."""

import contextlib
import pickle
import re
import sys
import threading

import jax
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify

import jaxstride as js
import jaxstride.nn.functional as F

KEY = jax.random.key(0)


def test_a_bare_out_call_shows_the_line_to_write():
    a, o, table = js.ones(2), js.zeros(2), js.zeros(3, 2)
    with pytest.raises(TypeError, match=re.escape("Write o = js.add(a, 1, out=o)")):
        js.add(a, 1, out=o)
    with pytest.raises(TypeError, match=re.escape("Write table = table.at[1].set(js.neg(a))")):
        js.neg(a, out=table[1])
    with pytest.raises(TypeError, match=re.escape("Write o = js.neg(a, out=js.donate(o))")):
        js.neg(a, out=js.donate(o))
    assert o.tolist() == [0, 0]


@pytest.mark.parametrize(
    "statement",
    [
        "js.add(a, a, out=o)",
        "js.add(*[a, a], **{'out': o})",
        "js.cat([a[:1]] * 2, out=o)",
        "js.cat([a[:0]] * 70 + [a], out=o)",
        "js.pow(a, 2, out=o)",
        "js.randn(2, key=key, out=o)",
        "js.empty(2, out=o)",
        "js.arange(2.0, out=o)",
        "js.sort(a, out=(o, o.long()))",
        "js.slice_scatter(a, a, out=o)",
        "js.neg(a, out=o) if len(a) else None",
        "for _ in range(99): js.neg(a, out=o)",
        "def f(a): js.neg(a, out=o)\njax.jit(f)(a)",
    ],
)
def test_every_bare_out_call_raises(statement):
    with pytest.raises(TypeError, match=r"drops\. Write o = js\.\w+\(\.\.\., out=o\)"):
        exec(statement, {"jax": jax, "js": js, "a": js.ones(2), "o": js.zeros(2), "key": KEY})


def test_a_result_that_is_used_or_displayed_is_fine(capsys):
    names = {"js": js, "a": js.ones(1)}
    exec(compile("js.neg(a, out=a)", "<cell>", "single"), names)
    exec("js.neg(a, out=a).tolist()\n_ = js.neg(a, out=a)\njs.neg(a, out=None)\n_ = a.at[0].set(2)", names)
    assert "-1." in capsys.readouterr().out


WRITES = {
    "set": lambda x, i: x.at[i].set(7),
    "add": lambda x, i: x.at[i].add(7),
    "multiply": lambda x, i: x.at[i].multiply(7),
    "max": lambda x, i: x.at[i].max(7),
    "index_put": lambda x, i: x.index_put((i,), x[0]),
    "index_copy": lambda x, i: x.index_copy(0, i, x[: len(i)]),
    "index_add": lambda x, i: x.index_add(0, i, x[: len(i)]),
    "index_fill": lambda x, i: x.index_fill(0, i, 7),
    "scatter": lambda x, i: x.scatter(0, i[:, None].expand(-1, 2), 7),
    "scatter_add": lambda x, i: x.scatter_add(0, i[:, None].expand(-1, 2), x),
    "scatter_reduce": lambda x, i: x.scatter_reduce(0, i[:, None].expand(-1, 2), x, "mean", include_self=False),
    "select_scatter": lambda x, i: x.select_scatter(x[0], 0, i[0]),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("dtype", [js.float32, js.bfloat16, js.int64])
def test_a_write_out_of_range_marks_the_nearest_position(name, dtype):
    def find_marked(y):
        return (y.isnan() if y.is_floating_point() else y == js.iinfo(dtype).min).all(-1).tolist()

    x, write = js.ones(4, 2, dtype=dtype), WRITES[name]
    indices = js.tensor([[4, 3], [-9, 0], [2**32, 1], [1, 2]])  # A valid write to the same place does not hide it.
    expected = [[i == row for i in range(4)] for row in (3, 0, 3, None)]
    assert (
        [find_marked(jax.jit(write)(x, i)) for i in indices]
        == find_marked(jax.vmap(write, (None, 0))(x, indices))
        == expected
    )


def test_many_positions_and_several_dimensions():
    rows = js.arange(5000)
    write = jax.jit(lambda x, columns: x.at[rows, columns].set(2))
    assert not write(js.ones(5000, 3), rows % 3).isnan().any()
    assert write(js.ones(5000, 3), (rows == 7) * 3).isnan().nonzero().tolist() == [[7, 2]]


def test_a_cache_that_overflows_in_a_scan_shows_it():
    cache, _ = lax.scan(lambda cache, i: (cache.at[:, i].set(1.0), None), js.zeros(2, 3), js.arange(4))
    assert cache.isnan().tolist() == [[False, False, True]] * 2


@pytest.mark.parametrize("how", ["set", "add", "multiply", "min", "max"])
@pytest.mark.parametrize("index", [9, -9, -1, (1, 5), (slice(None), 1), np.array([0, 9, -2])])
def test_mode_drop_is_jaxs_behaviour(how, index):
    x = js.arange(6.0).view(2, 3).t()
    expected = getattr(x.jax().at[index], how)(2, mode="drop")

    def update(t):
        return getattr(t.at[index], how)(2, mode="drop")

    for updated in (update(x), jax.jit(update)(x)):
        assert updated.stride() == x.stride()
        np.testing.assert_array_equal(updated, expected)


def test_another_mode_raises():
    with pytest.raises(ValueError, match="mode='clip' is not supported"):
        js.ones(2).at[0].set(1, mode="clip")


CHECKS = [
    (lambda t: js.ones(3)[t.long()], 1, 2**40),
    (lambda t: js.ones(3).at[t.long()].set(0), 1, -4),
    (lambda t: js.ones(3).gather(0, t.long()), 1, -1),
    (lambda t: F.embedding(t.long(), js.ones(3, 2)), 1, 3),
    (lambda t: F.one_hot(t.long(), 3), 1, 3),
    (lambda t: F.cross_entropy(js.ones(1, 3), t.long()), 1, 7),
    (lambda t: js.normal(0.0, t, key=KEY), 1, -0.5),
    (lambda t: js.bernoulli(t, key=KEY), 1, js.nan),
    (lambda t: js.multinomial(t, 1, key=KEY), 1, 0),
    (lambda t: js.ones(1).long() // t.long(), 1, 0),
    (lambda t: js.linalg.inv(t[None]), 1, 0),
    (lambda t: js.linalg.cholesky(t[None]), 1, -1),
    (lambda t: t.long().bincount(size=2), 1, -1),
    (lambda t: js.ones(1).repeat_interleave(t.long(), output_size=2), 2, 3),
    (lambda t: js.ones(2).masked_scatter(t.expand(2) > 1, js.ones(1)), 1, 2),
    (lambda t: t.histc(), 1, js.inf),
    (lambda t: js.asarray(t.long().jax()), 1, 2**40),
]


@pytest.mark.parametrize(("function", "good", "bad"), CHECKS)
def test_checkify_gives_the_eager_error(function, good, bad):
    good, bad = js.tensor([good], dtype=js.float32), js.tensor([bad], dtype=js.float32)
    with pytest.raises((RuntimeError, IndexError, OverflowError)) as eager:
        function(bad)
    jitted = jax.jit(function)
    jitted(bad)  # Its cached trace must keep the check.
    for checked in (checkify.checkify(jitted), jax.jit(checkify.checkify(function))):
        assert checked(good)[0].get() is None
        assert str(eager.value).partition(": ")[2] in checked(bad)[0].get()


@pytest.mark.parametrize(
    "transformed",
    [
        lambda f, x, i: jax.vmap(f, (None, 0))(x, i),
        lambda f, x, i: js.grad(f)(x, i[1]),
        lambda f, x, i: js.grad(jax.checkpoint(jax.jit(f)))(x, i[1]),
        lambda f, x, i: lax.scan(lambda c, j: (c + f(x, j), None), js.zeros(()), i),
        lambda f, x, i: js.grad(lambda x: lax.scan(lambda c, j: (c + f(x, j), None), js.zeros(()), i)[0])(x),
        lambda f, x, i: lax.cond(True, lambda: f(x, i[1]), lambda: x[0]),
        lambda f, x, i: x.narrow(0, i[1], 1),
    ],
)
def test_checkify_sees_through_other_transformations(transformed):
    checked = jax.jit(checkify.checkify(lambda x, i: transformed(lambda x, j: x[j] ** 2, x, i)))
    assert checked(js.ones(3), js.tensor([0, 2]))[0].get() is None
    with pytest.raises(checkify.JaxRuntimeError, match="5 is out of range"):
        checked(js.ones(3), js.tensor([0, 5]))[0].throw()


def test_checks_leave_no_effect_in_a_program():
    assert not jax.make_jaxpr(lambda x, i: x[i])(js.ones(3), js.tensor([1])).effects


def test_other_failed_checks_show_under_a_trace():
    missing = js.iinfo(js.long).min
    assert jax.jit(lambda t: 6 // t)(js.tensor([0, 2])).tolist() == [missing, 3]
    assert jax.jit(lambda t: F.one_hot(t, 2))(js.tensor([2, 1])).tolist() == [[missing] * 2, [0, 1]]
    assert jax.jit(lambda n: js.ones(2).repeat_interleave(n, output_size=3))(js.tensor([1, 1])).isnan().all()


@pytest.mark.parametrize(
    "cross",
    [
        lambda f, x: jax.jit(f)(x),
        lambda f, x: jax.vmap(lambda _, t: f(t), (0, 0))(js.ones(1), x[None])[0],
        lambda f, x: jax.jvp(f, (x,), (x,))[0],
        lambda f, x: f(jax.jit(lambda t: t)(x)),
    ],
)
def test_as_strided_after_a_transformation(cross):
    x = js.arange(10.0)[3:]
    for view in (lambda t: t, lambda t: t[1:], js.detach, lambda t: js.neg(t, out=t), lambda t: t.view(js.int32)):
        with pytest.raises(RuntimeError, match=r"Pass t\.storage_offset\(\) \+ 4"):
            cross(lambda t, view=view: view(t).as_strided((2,), (1,), 4), x)
    for offset in (
        lambda t: None,
        lambda t: t[2:].storage_offset(),
        lambda t: np.int64(2) + t.storage_offset() + 2 * t.stride(0) - 1,
        lambda t: sum([1, t.detach().storage_offset()]),
    ):

        def read(t, offset=offset):
            return t.as_strided((2,), (1,), offset(t))

        assert cross(read, x).tolist() == read(x).tolist()
    assert cross(lambda t: (t * 1).as_strided((2,), (1,), 4), x).tolist() == [7, 8]


def test_an_offset_belongs_to_its_own_storage():
    x = js.arange(10.0)
    with pytest.raises(RuntimeError, match="passed through a JAX transformation"):
        jax.jit(lambda base, view: base.as_strided((2,), (1,), view.storage_offset()))(x, x[3:])
    offset = jax.jit(js.neg)(x)[2:].storage_offset()
    assert (repr(offset), pickle.loads(pickle.dumps(offset)), offset + 0.5, x[offset].item()) == ("2", 2, 2.5, 2)
    assert (offset + x)[0].item() == 2 and (np.arange(2) + offset).tolist() == [2, 3]


def test_a_discarded_update_raises():
    target = js.zeros(2)
    with pytest.raises(TypeError, match=r"t = t.at\[index\].add"):
        target.at[0].add(5)


def add_to_rows(matrix):
    total = 0
    for index, row in enumerate(matrix):
        row += index
        total += row
    return total


def update_each(matrix):
    for parameter in [matrix + 1, matrix + 2]:
        parameter -= 1


def update_argument(matrix):
    matrix *= 2


def add_at_module_level(matrix):
    exec("for row in matrix:\n    row += 1", {"matrix": matrix})


@pytest.mark.parametrize("update", [add_to_rows, update_each, update_argument, add_at_module_level])
def test_an_augmented_assignment_that_would_be_lost_raises(update):
    with pytest.raises(TypeError, match="would only rebind"):
        update(js.zeros(2, 2))
    js.functionalize(update, mutates="matrix")(js.zeros(2, 2))


def test_an_augmented_assignment_that_is_read_rebinds():
    def accumulate(total, tensors):
        for tensor in tensors:
            tensor *= 2
            total += tensor
        return total

    assert accumulate(js.zeros(1), [js.ones(1), js.ones(1)]).item() == 4


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
@pytest.mark.parametrize("name", ["embedding", "embedding_bag"])
def test_max_norm_writes_its_weight_inside_a_scope(name, transform):
    def embed(weight):
        return getattr(js.nn.functional, name)(js.tensor([[0]]), weight, max_norm=1.0)

    _, weight = transform(js.functionalize(embed, mutates="weight"))(js.tensor([[3.0, 4.0], [3.0, 4.0]]))
    assert weight.allclose(js.tensor([[0.6, 0.8], [3.0, 4.0]]))


def test_interrupt_scope_cleanup():
    """A KeyboardInterrupt after any builtin call inside js.functionalize leaves `+=` usable on that thread."""
    increment, x, failures = js.functionalize(lambda t: t.clone().add_(1)), js.ones(4), []
    increment(x)

    def interrupt_call(call_index):
        remaining_calls = iter(range(call_index, -1, -1))

        def raise_interrupt(frame, event, argument):
            if event == "c_return" and next(remaining_calls, None) == 0:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            sys.setprofile(raise_interrupt)
            increment(x)
            sys.setprofile(None)
        alias = original = js.zeros(1)
        try:
            alias += 1
            assert original.item() == 0, "+= changed an immutable tensor"
        except (AssertionError, RuntimeError) as error:
            failures.append((call_index, str(error)[:60]))

    for call_index in range(0, 400, 3):
        thread = threading.Thread(target=interrupt_call, args=(call_index,))
        thread.start()
        thread.join()
    assert not failures, f"(call_index, error) after the interrupt: {failures}"


def test_a_float64_that_jax_would_overflow_raises():
    assert js.tensor([1e30, float("inf")], dtype=js.float64).jax()[1] == float("inf")
    with pytest.raises(OverflowError, match="does not fit float32"):
        js.tensor([1e300], dtype=js.float64).jax()
