"""`autograd.Function`, checkpoints and hooks through the bridge, and the check that PyTorch is intercepted at all."""

import jax
import pytest
import torch
from support.scripts import run_script

import jaxstride as js
from jaxstride import bridge
from jaxstride.bridge import _internals


def compute_bridged_gradient(function):
    return js.grad(lambda x: bridge.function(function)(x).sum())(js.tensor([0.3, 1.7])).tolist()


def test_autograd_function_backward():
    class StraightThroughRound(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.round())
        backward = staticmethod(lambda ctx, gradient: gradient)

    gradient = compute_bridged_gradient(lambda x: StraightThroughRound.apply(x))
    assert gradient == [1, 1], gradient


def test_autograd_function_default_arguments():
    """`setup_context` receives the defaults of `forward`."""

    class Scale(torch.autograd.Function):
        forward = staticmethod(lambda x, factor=3.0: x * factor)
        setup_context = staticmethod(lambda ctx, inputs, output: setattr(ctx, "factor", inputs[1]))
        backward = staticmethod(lambda ctx, gradient: (gradient * ctx.factor, None))

    gradient = compute_bridged_gradient(lambda x: Scale.apply(x))
    assert gradient == [3, 3], gradient


@pytest.mark.current_versions
def test_autograd_context_attributes():

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_output_grad_dtype(torch.float32)
            return x * 2

        @staticmethod
        def backward(ctx, gradient):
            assert ctx.input_grad_buffers == (None,)
            return gradient * 2

    gradient = compute_bridged_gradient(lambda x: Double.apply(x))
    assert gradient == [2, 2], gradient


@pytest.mark.current_versions
def test_checkpoint_decorator_rematerializes():
    function = torch.utils.checkpoint.checkpoint(use_reentrant=False)(lambda x: x.sin())
    jaxpr = str(jax.make_jaxpr(bridge.function(function))(js.ones(2)))
    assert "remat" in jaxpr or "checkpoint" in jaxpr, "the jaxpr has no jax.checkpoint"


@pytest.mark.current_versions
def test_checkpoint_curried_call():
    function = bridge.function(lambda x: torch.utils.checkpoint.checkpoint(use_reentrant=False)(torch.neg)(x))
    assert function(js.ones(2)).tolist() == [-1, -1]


@pytest.mark.current_versions
def test_checkpoint_hooks_option():
    options = {"use_reentrant": False, "respect_saved_tensors_hooks": False}
    function = bridge.function(lambda x: torch.utils.checkpoint.checkpoint(torch.neg, x, **options))
    assert function(js.ones(2)).tolist() == [-1, -1]


def test_a_tensor_passed_by_keyword_gets_its_gradient():
    class Scale(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x, factor: x * factor)
        backward = staticmethod(lambda ctx, gradient: (gradient, gradient * 7))

    assert compute_bridged_gradient(lambda x: Scale.apply(torch.ones(2), factor=x)) == [7, 7]


@pytest.mark.current_versions
def test_apply_bound_before_the_import_is_right_or_raises():
    run_script("""
        import jax, pytest, torch
        class Reverse(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x)
            backward = staticmethod(lambda ctx, gradient: -gradient)
        class Round(Reverse):
            forward = staticmethod(lambda ctx, x: x.round())
        reverse, hidden = Reverse.apply, [Reverse.apply, Round.apply]
        import jaxstride as js
        from jaxstride import bridge
        assert js.grad(bridge.function(lambda x: reverse(x)))(js.ones(())).item() == -1
        for apply in hidden:
            assert jax.jit(bridge.function(apply))(js.ones(())).item() == 1
            with pytest.raises(NotImplementedError, match="Import the bridge first"):
                js.grad(bridge.function(apply))(js.ones(()))
    """)


@pytest.mark.parametrize("register", ["register_full_backward_hook", "register_backward_hook"])
def test_a_backward_hook_of_a_closed_over_module_raises(register):
    model = torch.nn.Linear(2, 2)
    getattr(model, register)(lambda *_: None)
    with pytest.raises(NotImplementedError, match="backward hook"):
        compute_bridged_gradient(lambda x: model(x))


def test_a_bypassed_interception_point_is_reported(monkeypatch):
    monkeypatch.setattr(torch, "get_rng_state", torch.default_generator.get_state)
    _internals.verify_interception.cache_clear()
    with pytest.raises(RuntimeError, match=rf"PyTorch {torch.__version__[:4]}.*get_rng_state"):
        bridge.function(torch.neg)(js.ones(1))


def test_plain_pytorch_keeps_its_own_autograd_and_compiler():
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.round()

        @staticmethod
        def backward(ctx, gradient):
            return gradient * 3

    def run_function(x):
        with torch.autocast("cpu"):
            return torch.utils.checkpoint.checkpoint(lambda y: Triple.apply(y) * 2, x, use_reentrant=False).sum()

    x = torch.ones(2, requires_grad=True)
    for function in (run_function, torch.compile(run_function, backend="eager", fullgraph=True)):
        assert torch.autograd.grad(function(x), x)[0].tolist() == [6, 6]
