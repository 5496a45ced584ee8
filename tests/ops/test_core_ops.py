"""A table of the core ops, run over layouts, dtypes and `out=`, eagerly and under jit."""

import itertools

import hypothesis.strategies as st
import jax
import pytest
from hypothesis import given, settings
from support.layouts import DEGENERATE, LAYOUTS, make_sequence
from support.oracle import assert_agrees, assert_agrees_under_jit, assert_same, torch

import jaxstride as js

EVERY_LAYOUT = LAYOUTS | DEGENERATE
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "complex64"]

WITH_OUT = {
    "add": lambda T, x, **out: T.add(x, x.contiguous(), alpha=2, **out),
    "div": lambda T, x, **out: T.div(x, 3, **out),
    "neg": lambda T, x, **out: T.neg(x, **out),
    "ge": lambda T, x, **out: T.ge(x, x[:1], **out),
    "sum": lambda T, x, **out: T.sum(x, 1, keepdim=True, **out),
    "cat": lambda T, x, **out: T.cat([x, x], 1, **out),
    "stack": lambda T, x, **out: T.stack([x, x], -1, **out),
    "hstack": lambda T, x, **out: T.hstack([x, x], **out),
    "normal": lambda T, x, **out: T.normal(x, T.zeros(()), **out, **_get_key_argument(T)),
}
OTHERS = {
    "copies": lambda T, x: (x.clone(), x.contiguous(), x.to(memory_format=T.channels_last), x.half()),
    "likes": lambda T, x: (T.ones_like(x), T.full_like(x, 2, dtype=T.int8), x.new_zeros(2, 3)),
    "reshapes": lambda T, x: (x.reshape(2, -1) if x.numel() else x, x.flatten(1, 2), x.ravel()),
    "views": lambda T, x: (x.mT, x[1:, None, ..., ::2], x.unfold(0, 2, 1), x.diagonal(0, 0, 2)),
    "pieces": lambda T, x: (x.chunk(2, -1), x.unbind(0), x.tensor_split([1, 9], 1), x.vsplit(2)),
    "operators": lambda T, x: (2 - x, x * x, 1 / (x + 9), abs(x), x == 1, x // 2, x**2, x % 3),
    "aliases": lambda T, x: [
        join([x, x]) for join in (T.concat, T.concatenate, T.vstack, T.row_stack, T.dstack, T.column_stack)
    ],
    "reductions": lambda T, x: (x.sum(), x.mean((0, -1)), x.all(), x.any(0)),
    "gathers": lambda T, x: (x[[1, 0]], x[T.tensor([[1], [0]]), ..., [0, -1]], x[0, :, :, [0]]),
}


def _get_key_argument(T):
    return {"key": jax.random.key(0)} if T is js else {}


@pytest.mark.parametrize("layout", EVERY_LAYOUT)
@pytest.mark.parametrize("check", [assert_agrees, assert_agrees_under_jit])
def test_every_op_on_every_layout(layout, check):
    ops = (WITH_OUT | OTHERS).values()
    check(lambda T: [op(T, EVERY_LAYOUT[layout](T)) for op in ops])


@pytest.mark.parametrize("name", WITH_OUT)
@pytest.mark.parametrize("check", [assert_agrees, assert_agrees_under_jit])
def test_every_kind_of_out(name, check):
    def run_program(T):
        x, op = LAYOUTS["channels_last"](T), WITH_OUT[name]
        like = op(T, x)
        shape, dtype = like.shape, like.dtype
        outs = [
            T.zeros(shape, dtype=dtype),
            T.zeros(shape[::-1], dtype=dtype).permute(*reversed(range(len(shape)))),
            T.ones(3, *shape, 2, dtype=dtype)[1, ..., 1],
            T.empty(0, dtype=dtype),
        ]
        results = [op(T, x, out=out) for out in outs]
        return results, results[2].as_strided((6 * like.numel(),), (1,), 0)

    check(run_program)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_op_on_every_dtype(dtype):
    for name in ("add", "div", "neg", "ge", "sum", "cat"):
        assert_agrees(lambda T: WITH_OUT[name](T, LAYOUTS["gapped"](T, dtype=dtype)))  # noqa: B023


def test_promotion(x64):
    names = DTYPES + ["float64", "complex128"] * x64

    def make_operands(T):
        tensors = [T.empty(shape, dtype=getattr(T, n)) for n in names for shape in ((), (2,))]
        return [*tensors, True, 2, 2.5, 2j]

    pairs = zip(*(itertools.product(make_operands(T), repeat=2) for T in (js, torch)), strict=True)
    for actual, expected_value in pairs:
        expected = (
            str(torch.result_type(*expected_value))[6:]
            .replace("bcomplex32", "complex64")
            .replace("complex32", "complex64")
        )
        assert js.result_type(*actual) == getattr(js, expected), expected_value


@pytest.mark.parametrize(
    "index",
    [
        lambda T: (),
        lambda T: (None, ..., None),
        lambda T: (-1, slice(9, None), slice(None, None, 3)),
        lambda T: True,
        lambda T: (0, False),
        lambda T: [],
        lambda T: ([0, 1], slice(None), [1, 2]),
        lambda T: (slice(None), [0, 1], 1, [1, 2]),
        lambda T: (slice(None), [0, 1], None, [1, 2]),
        lambda T: (T.tensor(1), T.tensor([[0, 2]])),
        lambda T: (..., T.tensor([[0, 1], [2, 3]]).t()),
        lambda T: T.tensor([[True, False, True], [False, False, True]]),
        lambda T: (1, ..., T.tensor([True, False, True, True, False])),
        lambda T: (slice(T.tensor(1), None), range(2)),
        lambda T: 2,
        lambda T: [2],
        lambda T: (0, 0, 0, 0, 0),
        lambda T: slice(None, None, -1),
        lambda T: slice(None, None, 0),
        lambda T: 1.0,
        lambda T: T.tensor([0.0]),
        lambda T: T.tensor([True]),
        lambda T: ([0, 1], [0, 1, 2]),
    ],
)
def test_indexing_and_updating(index):
    def apply_update(T, x):
        if T is js:
            return x.at[index(T)].set(7)
        x[index(T)] = 7
        return x

    for layout in ("contiguous", "channels_last", "transposed"):
        assert_agrees(lambda T: LAYOUTS[layout](T)[index(T)])  # noqa: B023
    assert_agrees(lambda T: apply_update(T, LAYOUTS["channels_last"](T)))


def _wrap_dim(x, n):
    return n % max(x.ndim, 1)


STEPS = {
    "transpose": lambda T, x, a, b: x.transpose(_wrap_dim(x, a), _wrap_dim(x, b)),
    "slice": lambda T, x, a, b: x.movedim(_wrap_dim(x, a), 0)[b % 2 :: 1 + b % 3] if x.ndim else x,
    "select": lambda T, x, a, b: x.select(_wrap_dim(x, a), -1) if x.ndim and x.numel() else x,
    "unsqueeze": lambda T, x, a, b: x.unsqueeze(a % (x.ndim + 1)),
    "expand": lambda T, x, a, b: x.expand(2, *x.shape),
    "unfold": lambda T, x, a, b: x.unfold(-1, min(x.shape[-1], 2), 1 + b % 2) if x.ndim else x,
    "diagonal": lambda T, x, a, b: x.diagonal(b % 3 - 1) if x.ndim > 1 else x,
    "flatten": lambda T, x, a, b: x.flatten(_wrap_dim(x, a)),
    "clone": lambda T, x, a, b: x.clone(),
    "add": lambda T, x, a, b: x + x.contiguous(),
    "cat": lambda T, x, a, b: T.cat([x, x], _wrap_dim(x, a)) if x.ndim else x,
}


@settings(max_examples=120)
@given(
    st.sampled_from(list(LAYOUTS)),
    st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=6),
)
def test_chains_of_views_and_ops(layout, steps):
    def run_program(T):
        x = LAYOUTS[layout](T)
        for name, a, b in steps:
            x = STEPS[name](T, x, a, b)
        count = x.storage().numel() if T is js else x.untyped_storage().nbytes() // 4
        return x, x.as_strided((count,), (1,), 0)

    assert_agrees(run_program)


@pytest.mark.parametrize(
    "program",
    [
        lambda T: T.ones(2, 3) + T.ones(4),
        lambda T: T.ones(2, 3).sum(2),
        lambda T: T.ones(2, 3).transpose(0, 2),
        lambda T: T.ones(2, 3).transpose(0, 1.0),
        lambda T: T.ones(2, 3).t().view(6),
        lambda T: T.ones(6).as_strided((4,), (2,)),
        lambda T: T.ones(6).as_strided((2,), (1,), -1),
        lambda T: T.empty(2**62, 4),
        lambda T: T.zeros(2**40, 2**40),
        lambda T: T.zeros(-1),
        lambda T: T.zeros(2.0),
        lambda T: T.ones(2).size(1),
        lambda T: T.cat([]),
        lambda T: T.cat([T.ones(()), T.ones(())]),
        lambda T: T.cat(T.ones(2, 2)),
        lambda T: T.stack([T.ones(2), T.ones(3)]),
        lambda T: T.add(T.ones(2), [1, 2]),
        lambda T: T.ones(2) + "2",
        lambda T: T.add(T.ones(2), 1, out=T.zeros(2, dtype=T.int32)),
        lambda T: T.full((2,), 300, dtype=T.uint8),
        lambda T: T.tensor([300], dtype=T.uint8),
        lambda T: T.tensor([[1, 2], [3]]),
        lambda T: T.empty(2, 3, memory_format=T.channels_last),
        lambda T: T.empty(2, 3, memory_format=T.preserve_format),
        lambda T: T.empty(2, out=T.empty(2), memory_format=T.contiguous_format),
        lambda T: T.ones(2, 3).t().contiguous(memory_format=T.preserve_format),
        lambda T: T.ones(2, dtype=T.int32) // 0,
        lambda T: T.arange(3, 0),
        lambda T: bool(T.ones(2)),
        lambda T: float(T.ones(2)),
        lambda T: len(T.ones(())),
        lambda T: iter(T.ones(())),
        lambda T: [1, 2][T.tensor(1.0)],
        lambda T: T.ones(2).item(),
        lambda T: T.normal(T.ones(2, 3), T.ones(6)),
        lambda T: T.normal(T.ones(2), -1.0),
    ],
)
def test_bad_input_raises_pytorchs_type(program):
    with pytest.raises(Exception):  # noqa: B017
        program(torch)
    assert_agrees(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda T: (T.arange(5), T.arange(1, 2, 0.3), T.arange(5, 0, -2), T.arange(0.1, 9e3, 0.1)),
        lambda T: (T.linspace(-1, 1, 7), T.linspace(3, 4, 1), T.eye(2, 3), T.full((2,), True)),
        lambda T: (T.tensor([[1, 2.5]]), T.tensor([]), T.tensor([True]), T.tensor(1j), T.tensor(range(3))),
        lambda T: [
            make_sequence(T, 2, 999)[:, i:].unfold(1, *w).sum(-1)
            for i in (0, 3)
            for w in ((5, 2), (128, 32), (99, 33), (50, 7))
        ],
        lambda T: T.tensor([T.tensor(1.0), T.tensor(2.0)]),
        lambda T: (T.empty_permuted((2, 3, 4), (2, 0, 1)).stride(), T.ones(size=(2,)), T.zeros(())),
        lambda T: (T.ones(2).type(), T.ones(2).type(T.int8), T.ones(2).type("torch.HalfTensor")),
        lambda T: (T.ones(2).to(T.ones(1).byte()), T.ones(2).to("cpu", T.int16), T.ones(2).cpu()),
        lambda T: T.tensor([-1.5, 200.0, 300.0]).byte(),
        lambda T: T.tensor([1 + 2j]).float(),
        lambda T: (make_sequence(T, 2, 4).view(T.int32), make_sequence(T, 2, 4)[1:, 2:].view(T.uint8)),
        lambda T: (make_sequence(T, 3, 4)[:, 2:].view(T.complex64), make_sequence(T, 4).short().view(T.float32).shape),
        lambda T: (T.tensor([[1 + 2j, 3j]]).t().real, T.tensor([1 + 2j, 3j])[1:].imag),
        lambda T: (int(T.tensor([2.7])), complex(T.tensor(1j)), f"{T.tensor(0.25):.1f}", 2 in T.arange(3)),
        lambda T: (
            list(make_sequence(T, 2, 2)),
            reversed(T.arange(3)),
            make_sequence(T, 2, 2).tolist(),
            [4, 5][T.tensor(1)],
        ),
        lambda T: (
            T.equal(T.ones(2), T.ones(2)),
            T.equal(T.ones(2), T.ones(1)),
            T.allclose(T.ones(2), T.ones(2) + 1e-7),
        ),
        lambda T: (T.ones(2).__eq__(None) is NotImplemented, T.ones(2, 3).shape[1:].numel()),
        lambda T: (T.ones(2, 3).sum(axis=1, keepdims=True), T.cat([T.ones(1, 1)] * 2, axis=1)),
    ],
)
def test_factories_casts_and_protocols(program):
    assert_same(program(js), program(torch))
