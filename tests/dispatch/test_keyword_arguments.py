"""PyTorch's other names for arguments work everywhere, and no argument is accepted and ignored."""

import inspect

import jax
import pytest
from support.layouts import make_sequence
from support.oracle import assert_agrees, torch

import jaxstride as js
import jaxstride.nn.functional as F
from tools import generate

SPELLINGS = {"dim": ["axis"], "keepdim": ["keepdims"], "input": ["x", "a", "x1"], "other": ["x2"]}


def test_every_function_and_method_knows_numpys_names():
    functions = [f for module in generate.MODULES.values() for f in vars(module).values() if inspect.isfunction(f)]
    methods = [f for name, f in vars(js.Tensor).items() if inspect.isfunction(f) and name[0] != "_" and name[-1] != "_"]
    for function, skipped in [*((f, 0) for f in functions), *((f, 1) for f in methods)]:
        parameters = list(inspect.signature(function).parameters)
        for name in set(parameters[skipped:]) & SPELLINGS.keys():
            for alias in SPELLINGS[name]:
                with pytest.raises(TypeError, match="name the same argument"):
                    function(
                        *[js.ones(1)] * (skipped or function.__name__ in ("size", "stride")),
                        **{name: 0, alias: 0},
                        **get_key_argument(function),
                    )


def get_key_argument(function):
    return {"key": jax.random.key(0)} if "generator" in inspect.signature(function).parameters else {}


@pytest.mark.parametrize(
    "program",
    [
        lambda T, m: (T.permute(x=m, dims=(1, 0)), T.reshape(a=m, shape=(6,)), T.t(x1=m), T.where(m > 0, x=m, x2=-m)),
        lambda T, m: (m.narrow(axis=1, start=1, length=1), m.select(axis=0, index=1), m.size(axis=1), m.stride(axis=0)),
        lambda T, m: (m.max(axis=1, keepdims=True), T.max(x1=m, x2=-m), T.stack([m, m], axis=1), m[:1].squeeze(axis=0)),
        lambda T, m: (m.sub(x2=1), T.fft.fft(x=m, axis=0), m.median(axis=0), m.repeat_interleave(2, axis=1)),
        lambda T, m: m.sum(1, axis=0),
        lambda T, m: T.cat([m], 0, axis=1),
        lambda T, m: m.squeeze(dim=0, axis=1),
        lambda T, m: m.median(keepdim=True),
        lambda T, m: T.max(m, m, keepdim=True),
        lambda T, m: T.max(m, 0, other=m),
        lambda T, m: m.view(6, dtype=T.int32),
        lambda T, m: m.to(T.half, dtype=T.int8),
        lambda T, m: m.to("cpu", device="cpu"),
        lambda T, m: m.std(True, unbiased=False),
        lambda T, m: T.randint(1, 5, (2,), low=2),
        lambda T, m: T.nn.functional.softmax(m, 0, 3, T.half),
    ],
)
def test_agrees_with_pytorch(program):
    assert_agrees(lambda T: program(T, make_sequence(T, 2, 3)))


def test_stacklevel_moves_the_warning():
    def run_layer(level):
        return F.softmax(js.ones(2), _stacklevel=level)

    with pytest.warns(UserWarning, match="leaving out dim") as caught:
        run_layer(3), run_layer(4)
    assert [w.lineno - run_layer.__code__.co_firstlineno for w in caught] == [1, 4]


def test_a_generator_samples_on_its_device():
    assert js.rand(2, generator=js.Generator("cpu:1")).device == js.device("cpu:1")
    with pytest.raises(RuntimeError, match="is not available"):
        js.Generator("cuda:99")
    with pytest.raises(RuntimeError, match="the generator is for cpu"):
        js.rand(2, device="cuda", generator=js.Generator())


def test_pytorchs_dtypes_go_wherever_a_dtype_is_accepted():
    def run_program(d):
        x = js.ones(2, 2)
        made = [
            x.to(d),
            x.to("cpu", d),
            x.type(d),
            x.view(d),
            x.astype(d),
            x.sum(dtype=d),
            x.softmax(0, d),
            x.cumsum(0, dtype=d),
        ]
        made += [
            js.zeros(1, dtype=d),
            js.empty_like(x, dtype=d),
            x.new_ones(1, dtype=d),
            js.arange(2, dtype=d),
            js.eye(2, dtype=d),
        ]
        made += [
            js.tensor([1], dtype=d),
            js.asarray(x, dtype=d),
            js.randn(1, dtype=d),
            x.norm(dtype=d),
            js.fft.fftfreq(2, dtype=d),
        ]
        return {y.dtype for y in made} | {js.promote_types(d, js.int8)}, js.finfo(d).bits, js.can_cast(d, js.int8)

    assert run_program(torch.float64) == run_program(js.float64) == ({js.float64}, 64, False)
    assert js.half == torch.float16 == js.half != torch.bfloat16
