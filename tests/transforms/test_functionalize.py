"""In-place code inside `js.functionalize` does what it does in PyTorch, and is pure from outside."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import hypothesis.strategies as st
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from jax import lax
from support.layouts import LAYOUTS, make_sequence
from support.oracle import assert_agrees, assert_same, capture_outcome, torch

import jaxstride as js
import jaxstride.nn.functional as F
from jaxstride._dispatch.plan import Plan

KEY = jax.random.key(0)


def functionalize_for(T, function):
    return js.functionalize(function) if T is js else function


def _wrap_dim(x, n):
    return n % max(x.ndim, 1)


VIEWS = {
    "transpose": lambda x, a, b: x.transpose(_wrap_dim(x, a), _wrap_dim(x, b)),
    "slice": lambda x, a, b: x.movedim(_wrap_dim(x, a), 0)[b % 2 :: 1 + b % 3] if x.ndim else x,
    "select": lambda x, a, b: x.select(_wrap_dim(x, a), -1) if x.ndim and x.numel() else x,
    "diagonal": lambda x, a, b: x.diagonal(b % 3 - 1) if x.ndim > 1 else x,
    "flatten": lambda x, a, b: x.flatten(_wrap_dim(x, a)),
    "contiguous": lambda x, a, b: x.contiguous(),
    "copy": lambda x, a, b: x * 2,
    "unsqueeze_": lambda x, a, b: x[...].unsqueeze_(a % (x.ndim + 1)),
}


def _set_item(x, index, value):
    x[index] = value


def _add_to_item(x, index, value):
    x[index] += value


WRITES = {
    "add_": lambda x, y: x.add_(y.mean().nan_to_num(), alpha=2),
    "mul_": lambda x, y: x.mul_(-0.5),
    "fill_": lambda x, y: x.fill_(y.sum()),
    "zero_": lambda x, y: x[..., :1].zero_() if x.ndim else x,
    "copy_": lambda x, y: x.copy_(x.flip(*range(x.ndim), *[0] * (not x.ndim)).clone()),
    "clamp_": lambda x, y: x.clamp_(-1.25, 2.25),
    "setitem": lambda x, y: _set_item(x, ..., y.sum()),
    "index": lambda x, y: _add_to_item(x, [0] if x.ndim and len(x) else ..., y.sum()),
    "mask": lambda x, y: _set_item(x, x > 1.1, 0.5),
}
STEP = st.tuples(st.sampled_from([*VIEWS, *WRITES]), *[st.integers(0, 5)] * 4)


@settings(max_examples=30)
@given(st.sampled_from(["contiguous", "channels_last", "transposed", "gapped"]), st.lists(STEP, min_size=4, max_size=9))
def test_programs_that_mix_views_and_writes(layout, steps):
    def run_program(x):
        tensors = [x, x[1]]
        for name, i, j, a, b in steps:
            chosen, other = tensors[-1 - i % len(tensors)], tensors[j % len(tensors)]
            if name in VIEWS:
                tensors.append(VIEWS[name](chosen, a, b))
            else:
                WRITES[name](chosen, other)
        return tensors

    def compute_loss(x, run):
        tensors = run(x.clone())
        weights = [np.arange(t.numel(), dtype=np.float32).reshape(tuple(t.shape)) % 7 + 1 for t in tensors]
        return sum((t * t.new_tensor(w + i)).sum() for i, (t, w) in enumerate(zip(tensors, weights, strict=True)))

    x, pure = LAYOUTS[layout](js), js.functionalize(run_program)
    before, expected = x.storage().tolist(), run_program(LAYOUTS[layout](torch))
    assert_same(pure(x), expected, tolerance=1e-4)
    assert x.storage().tolist() == before

    @jax.jit
    def apply_transform(x):
        # Strides decide what aliases, and vmap gives its examples others.
        restrided = js.functionalize(lambda t: run_program(js.empty_strided(x.shape, x.stride()).copy_(t)))
        return pure(x), [t[1] for t in jax.vmap(restrided)(js.stack([x * 0.3, x]))], js.grad(compute_loss)(x, pure)

    unbatched, batched, gradient = apply_transform(x)
    assert_same(unbatched, expected, strides=False, tolerance=1e-4)
    assert_same(batched, expected, strides=False, tolerance=1e-4)
    expected_value = LAYOUTS[layout](torch).clone().requires_grad_()
    expected_gradient, _ = capture_outcome(
        lambda: torch.autograd.grad(compute_loss(expected_value, run_program), expected_value)[0]
    )
    if not isinstance(expected_gradient, RuntimeError):  # PyTorch refuses if a write changed what it had saved.
        assert_same(gradient, expected_gradient, strides=False, tolerance=1e-4)


def fill_bands(T, x):
    m = T.zeros(4, 4)
    m.diagonal().fill_(1)
    m[0, 1:] += 2
    m[[1, 2], [3, 0]] = x[0, :2]
    m.t()[3] **= 2
    return m


def write_through_aliases(T, x):
    y = x * 1
    same, row = y, y[0]
    same += 1
    same /= 2
    y[1] = 3.0
    return y, row, T.nn.functional.leaky_relu(row, 0.1, True), T.nn.functional.dropout(y, 1.0, False, inplace=True)


def write_with_out(T, x):
    y, empty, small = T.zeros(2, 6), T.empty(0), T.zeros(3, 4)
    row, indices = small[0], T.empty(0, dtype=T.long)
    T.sum(x, 0, out=y[1, 1:5])
    T.cat([x.t(), x.t()], out=empty)
    T.neg(x[:2, :1], out=small)
    T.max(x, 1, out=(y[0, :3], indices))
    bounds = T.ones(3, 2**14)
    T.aminmax(x, dim=0, out=(bounds[0, :4], bounds[2, 1:5]))
    return y, empty, small, row, indices, bounds


def change_layouts(T, x):
    y = x * 1
    before = y[1]
    y.t_().unsqueeze_(0).squeeze_().transpose_(0, 1)[1].neg_()
    grown = T.arange(4.0).resize_(2, 3)
    grown[1, 1:] = 7
    return y, before, (x + 0).as_strided_((2, 2), (5, 1), 1), grown, T.arange(9.0).resize_as_(grown)


def write_through_dtype_views(T, x):
    z, bits = T.complex(x, x * 2), x * 1
    real, pairs = z.real, T.view_as_real(z)
    z.imag[0].zero_()
    z[1] *= 1j
    z.real += 1
    T.view_as_complex(pairs)[2, 0] = 5
    z.conj()[2, 1] = 1 + 1j
    bits.view(T.int32)[0] &= 2**31 - 1
    bits.view(T.uint8)[1, 3] = 0
    return z, real, pairs, bits


def write_through_detached(T, x):
    y = x * 1
    frozen = y.detach()
    y[0] *= 2
    frozen[1] += 1
    return y, frozen


def fill_in_place(T, x):
    tall, expanded = T.zeros(7, 3), T.zeros(3, 1).expand(3, 2)
    expanded[0].fill_(4)
    return (
        tall.fill_diagonal_(2, wrap=True), T.zeros(2, 2, 2).fill_diagonal_(1), expanded,
        T.zeros(2).expand(2, 2).fill_(3),
        T.zeros(3, 4).long().copy_(x[0] / 2), (x * 1).index_put_((T.tensor([0, 0]),), x[1:], accumulate=True),
    )  # fmt: skip


def update_statistics(T, x):
    images, F = (x * x).view(2, 2, 3), T.nn.functional
    state = T.ones(4, 2)
    y = F.batch_norm(images, state[0], state[1], training=True, momentum=0.3)
    return state, y, F.instance_norm(images, state[2], state[3]), F.batch_norm(images, state[0], state[1])


PROGRAMS = [
    fill_bands,
    write_through_aliases,
    write_with_out,
    change_layouts,
    write_through_dtype_views,
    write_through_detached,
    fill_in_place,
    update_statistics,
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_pytorch(program):
    pure, x = js.functionalize(lambda x: program(js, x)), make_sequence(js, 3, 4)
    expected = program(torch, make_sequence(torch, 3, 4))
    assert_same(pure(x), expected, strides=program is not write_through_dtype_views)
    assert_same(jax.jit(pure)(x), expected, strides=False)
    assert_same(jax.tree.map(lambda a: a[1], jax.vmap(pure)(js.stack([x * 2, x]))), expected, strides=False)


@pytest.mark.parametrize("program", [fill_bands, write_through_aliases, change_layouts, write_through_detached])
def test_gradients(program):
    def compute_loss(T, x):
        results = functionalize_for(T, lambda x: program(T, x))(x)
        return sum(t.sin().sum() for t in ([results] if program is fill_bands else results))

    expected_value = make_sequence(torch, 3, 4).requires_grad_()
    (expected,) = torch.autograd.grad(compute_loss(torch, expected_value), expected_value)
    for gradient in (js.grad(lambda x: compute_loss(js, x)), jax.jit(js.grad(lambda x: compute_loss(js, x)))):
        assert_same(gradient(make_sequence(js, 3, 4)), expected, strides=False)


def test_gradient_through_the_parts_of_complex_numbers():
    def compute_loss(T, x):
        z = T.complex(x, x * 2)
        z.real[0] *= 3
        z.imag[1] = x[0]
        return z.abs().sum()

    expected = torch.func.grad(lambda x: compute_loss(torch, x))(make_sequence(torch, 3, 4) + 0.5)
    assert_same(
        js.grad(js.functionalize(lambda x: compute_loss(js, x)))(make_sequence(js, 3, 4) + 0.5), expected, strides=False
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda T, x: x.long().add_(0.5),
        lambda T, x: x[0].clone().add_(x),
        lambda T, x: x[:1].expand(2, 4).add_(1),
        lambda T, x: x.clone().copy_(x[:, :2]),
        lambda T, x: x.clone().fill_(x),
        lambda T, x: x.byte().fill_(300),
        lambda T, x: _set_item(x.clone(), 3, 1),
        lambda T, x: _set_item(x.clone(), 0, x[0, :2]),
        lambda T, x: x.clone().uniform_(2, 1),
        lambda T, x: x.clone().normal_(0, -1),
    ],
)
def test_bad_writes_raise_pytorchs_type(write):
    assert isinstance(capture_outcome(lambda: write(torch, make_sequence(torch, 3, 4)))[0], Exception)
    assert_agrees(lambda T: functionalize_for(T, lambda: write(T, make_sequence(T, 3, 4)))())


def test_every_in_place_method_of_our_ops_exists():
    expected = {name for name in dir(torch.Tensor) if name[0] != "_" and name[-1] == "_"}
    actual = {name for name in dir(js.ones(1)) if name[0] != "_"}
    assert (
        {name for name in expected if name[:-1] in actual} <= {name for name in actual if name[-1] == "_"} <= expected
    )


def test_random_ops():
    @js.functionalize
    def sample_values(key):
        x = js.zeros(6, 20000)
        x[0].normal_(2, 3, key=key)
        x[1].uniform_(-1, 3, key=key)
        x[2].bernoulli_(0.25, key=key)
        x[3].exponential_(2, key=key)
        x[4].random_(2, 5, key=key)
        F.dropout(x[5].fill_(1), 0.5, inplace=True, key=key)
        return x

    for x in (sample_values(KEY), jax.jit(sample_values)(KEY), sample_values(None)):
        np.testing.assert_allclose(x.mean(1), [2, 1, 0.25, 0.5, 3, 1], rtol=0.06)
        np.testing.assert_allclose(x.var(1), [9, 4 / 3, 3 / 16, 0.25, 2 / 3, 1], rtol=0.08)


def update_cache(cache, position, value):
    cache["keys"][:, position] = value
    cache["keys"][0, position].mul_(2)
    cache["keys"].narrow(1, position, 1)[1].add_(10)
    visited = cache["keys"].select(1, position)
    position += 1
    cache["keys"] += 1
    return visited * 1


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, jax.checkpoint])
def test_mutates_and_traced_positions(transform):
    cache, position = {"keys": js.zeros(2, 3)}, js.tensor(1)
    step = transform(js.functionalize(update_cache, mutates=("cache", "position")))
    visited, new, later = step(cache, position, value=js.ones(2))
    assert (visited.tolist(), new["keys"].tolist(), later.item()) == ([3, 12], [[1, 3, 1], [1, 12, 1]], 2)
    assert not cache["keys"].any() and position == 1


def test_a_scan_over_a_functionalized_step_shows_an_overflow():
    @js.functionalize
    def run_step(cache, i):
        cache.narrow(0, i, 1).fill_(1)
        return cache, None

    assert lax.scan(run_step, js.zeros(3), js.arange(2))[0].tolist() == [1, 1, 0]
    assert lax.scan(run_step, js.zeros(3), js.arange(4))[0].isnan().tolist() == [False, False, True]


def test_arguments_that_alias_still_do():
    x = js.zeros(2, 3)
    write = js.functionalize(lambda a, b: (a.add_(1), b * 1)[1], mutates="a")
    assert write(x[0], x.t())[0].tolist() == [[1, 0]] * 3 and write(x, x)[0].sum() == 6
    assert write(x[:, 0], x[:, 1])[0].tolist() == [0, 0]
    z = js.complex(x, x)
    assert js.functionalize(lambda a, b: (a.fill_(2), b))(z.imag, z)[1][0, 0].item() == 2j
    assert not x.any() and not z.any()


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x.add_(1) * 1,
        lambda x, y: x.add_(1)[0],
        lambda x, y: (x[0].zero_(), y),
        lambda x, y: (y.add_(1), js.neg(y, out=x))[0],
        lambda x, y: x.t_()[:],
        lambda x, y: x.view(js.int32).add_(1).sum(),
        lambda x, y: F.batch_norm(y, x[0], x[1], training=True),
    ],
)
def test_a_write_that_would_be_lost_raises(function, transform):
    with pytest.raises(RuntimeError, match=r"wrote to its argument 'x'.*mutates='x'"):
        transform(js.functionalize(function))(js.ones(2, 2), js.ones(2, 2))


def test_a_write_beside_an_argument_raises_and_any_whole_view_returns_it():
    x = js.arange(6.0)
    with pytest.raises(RuntimeError, match="would be lost"):
        js.functionalize(lambda t: (t.storage()[0].fill_(9), t)[1])(x[2:])
    for back in (lambda t: t.view(2, 3).t(), js.detach, lambda t: {"t": [t]}):
        assert jax.tree.leaves(jax.jit(js.functionalize(lambda t, back=back: back(t.zero_())))(x))[0].sum() == 0
    with pytest.raises(ValueError, match="must name parameters"):
        js.functionalize(lambda t: t, mutates="u")


def test_closed_over_and_escaped_tensors_are_immutable():
    outside, escaped = js.zeros(2), js.functionalize(lambda: js.zeros(2).add_(1))()
    for tensor in (outside, escaped, outside[:1]):
        for write in (lambda t: t.add_(1), lambda t: t.__iadd__(1), lambda t: js.neg(t, out=t), lambda t: t.t_()):
            with pytest.raises(RuntimeError, match="closed over"):
                js.functionalize(lambda: write(tensor))()  # noqa: B023
    with pytest.raises(TypeError, match="immutable"):
        escaped.add_(1)
    assert (outside.tolist(), escaped.tolist()) == ([0, 0], [1, 1])


@pytest.mark.parametrize(
    "write",
    [
        lambda array: F.relu(array, inplace=True),
        lambda array: F.batch_norm(js.ones(3, 2), array, array, training=True),
        lambda array: js.from_dlpack(torch.ones(2)).add_(1),
    ],
)
def test_a_write_to_another_librarys_array_raises(write):
    for array in (np.ones(2, "f"), jax.numpy.ones(2)):
        with pytest.raises(RuntimeError, match="another library's array"):
            js.functionalize(write)(array)


def test_deeper_traces():
    @js.functionalize
    def run_scan(body):
        total = js.zeros(2)
        return lax.scan(lambda carry, x: (body(total, carry, x), None), js.zeros(2), js.ones(3))[0].add_(total)

    for body in (lambda total, carry, x: total.add_(x), lambda total, carry, x: carry.add_(x)):
        with pytest.raises(RuntimeError, match="outside the JAX transformation"):
            run_scan(body)
    for body in (
        lambda total, carry, x: js.functionalize(js.Tensor.add_)(carry, x),
        lambda total, carry, x: carry.clone().add_(x),
        lambda total, carry, x: carry.__iadd__(x),
    ):
        assert run_scan(body).tolist() == [3, 3]


def test_scopes_nest():
    inner = js.functionalize(lambda t: t.add_(1))

    @js.functionalize
    def run_outer():
        x = js.zeros(2)
        y, view = inner(x), js.functionalize(lambda t: t[1:])(x)
        view.fill_(5)
        return x, y.mul_(2)

    assert [t.tolist() for t in run_outer()] == [[0, 5], [2, 2]]


def test_a_failure_leaves_the_arguments_and_ends_the_scope():
    x = js.ones(2**16)
    with pytest.raises(IndexError):
        js.functionalize(lambda t: t.zero_().zero_()[js.tensor([2**16])])(x)
    with pytest.raises(TypeError, match="immutable"):
        x.zero_()
    assert x.all()


def test_no_exported_array_is_overwritten():
    @js.functionalize
    def run_function():
        x, kept = js.zeros(2**16), []
        for keep in (np.asarray, js.Tensor.jax, jax.device_put, js.clone, lambda t: t.at[0].add(0)):
            kept.append(keep(x))
            x[1:].add_(1)
        pull = jax.vjp(lambda t: t * x, js.ones(2**16))[1]
        x[1:].add_(1)
        return [*kept, pull(js.ones(2**16))[0]]

    assert [np.asarray(kept)[-1] for kept in run_function()] == [0, 1, 2, 3, 4, 5]


def test_filling_rows_copies_the_tensor_once(monkeypatch, compilations):
    def fill(x):
        for i in range(200):
            x[i] = i
            x[i, :2].add_(x[i, 2].item() - i + 1)
        return x

    def record_call(plan, arrays, buffers):
        copies.append(bool(plan.program.key.outs) and not buffers)
        return launch(plan, arrays, buffers)

    copies, launch = [], Plan._launch
    monkeypatch.setattr(Plan, "_launch", record_call)
    x = js.ones(200, 500)
    with compilations as count:
        filled = js.functionalize(fill)(x)
    assert sum(copies) == 1 and count() < 7 and filled[:, 1].tolist() == list(range(1, 201)) and x.all()
    compiled = (
        jax.jit(js.functionalize(lambda x: [x[i].fill_(i) for i in range(20)] and x), donate_argnums=0)
        .lower(x)
        .compile()
    )
    assert compiled.memory_analysis().temp_size_in_bytes < x.nbytes / 10


def test_explain_shows_the_writes():
    @js.functionalize
    def write(x):
        x[0].add_(1)
        x[1] = 2
        return x

    report = js.explain(write, js.ones(2, 3))
    assert [(s.op, s.out, s.bytes) for s in report if not s.is_view] == [
        ("add_", "written", 12),
        ("setitem", "written", 12),
    ]
    assert "write " in str(report) and "writes: 2" in str(report)


def test_threads_have_their_own_scopes():
    @js.functionalize
    def count(n):
        x = js.zeros(3)
        for _ in range(50):
            x[1:] += n
        return x

    with ThreadPoolExecutor(4) as pool:
        assert [x.sum().item() for x in pool.map(count, range(8))] == [100 * n for n in range(8)]
    assert pickle.loads(pickle.dumps(count(1))).tolist() == [0, 50, 50]
