"""JAX functions inside bridged code, and inside a PyTorch program."""

import jax
import jax.numpy as jnp
import pytest
from support.oracle import assert_same, torch
from torch import nn

import jaxstride as js
from jaxstride import bridge

pytestmark = pytest.mark.on_cpu


def compute_in_jax(x, weights, *, scale):
    return {"y": jnp.sin(x) * weights[0] * scale, "index": x.argmax(), "name": "sine"}


def compute_in_torch(x, weights, *, scale):
    return {"y": x.sin() * weights[0] * scale, "index": x.argmax().int(), "name": "sine"}


def run_program(compute, x, weight):
    results = compute(x.t()[1:], [weight], scale=2)
    with torch.no_grad():
        frozen = compute(x, [weight], scale=1)["y"]
    assert results["name"] == "sine"
    return (results["y"].clone().relu_().sum() * results["index"] + (frozen * x).sum()).square()


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, jax.checkpoint])
def test_call_jax_joins_a_bridged_program(transform):
    x, weight = torch.rand(3, 3, requires_grad=True), torch.rand(3, requires_grad=True)
    expected = run_program(compute_in_torch, x, weight)
    bridged = transform(bridge.function(lambda *xs: run_program(bridge.to_torch(compute_in_jax), *xs)))
    arguments = bridge.tensors((x, weight))
    assert_same(bridged(*arguments), expected)
    assert_same(js.grad(bridged, (0, 1))(*arguments), torch.autograd.grad(expected, (x, weight)), strides=False)
    assert_same(jax.vmap(bridged, (0, None))(js.stack([arguments[0]] * 2), arguments[1])[1], expected, offset=False)


def test_call_jax_constrains_a_sharding_and_its_result_is_writable():
    sharding = jax.NamedSharding(jax.make_mesh((2,), "x", (jax.sharding.AxisType.Auto,)), jax.P("x"))

    def add_one(x):
        return bridge.call_jax(jax.lax.with_sharding_constraint, x, sharding).add_(1) + x

    y = jax.jit(bridge.function(add_one))(js.ones(4))
    assert y.tolist() == [3] * 4 and y.jax().sharding == sharding


@pytest.mark.parametrize("needs_gradient", [(True, True), (False, True)])
def test_to_torch_is_a_step_of_autograd(needs_gradient):
    x, weight = (
        torch.rand(shape, requires_grad=flag) for shape, flag in zip([(3, 3), (3,)], needs_gradient, strict=True)
    )
    actual, expected = (run_program(f, x, weight) for f in (bridge.to_torch(compute_in_jax), compute_in_torch))
    inputs = [x, weight][not x.requires_grad :]
    torch.testing.assert_close(
        [actual, *torch.autograd.grad(actual, inputs)], [expected, *torch.autograd.grad(expected, inputs)]
    )


@pytest.mark.parametrize("dtype", [torch.complex64, torch.bfloat16])
def test_to_torch_differentiates_other_dtypes(dtype):
    x = torch.randn(4, dtype=dtype, requires_grad=True)
    gradients = [torch.autograd.grad(f(x), x, x.detach()) for f in (bridge.to_torch(jnp.square), torch.square)]
    torch.testing.assert_close(*gradients)


def test_a_jitted_bridged_model_trains_with_a_pytorch_optimizer():
    model, x = nn.Sequential(nn.Embedding(5, 3), nn.Tanh(), nn.Linear(3, 1)), torch.tensor([1, 4])
    apply, _, state = bridge.module(model)
    forward = bridge.to_torch(jax.jit(apply))
    expected = torch.autograd.grad(model(x).sum(), list(model.parameters()))
    output, _ = forward(dict(model.named_parameters()), state, x)
    output.sum().backward()
    torch.testing.assert_close([p.grad for p in model.parameters()], list(expected))
    torch.optim.SGD(model.parameters(), 0.1).step()
    torch.testing.assert_close(forward(dict(model.named_parameters()), state, x)[0], model(x))


def test_memory_is_shared_only_where_that_is_safe():
    x, constant, addresses = torch.ones(64, requires_grad=True) + 0, jnp.ones(3), []
    with torch.no_grad():
        bridge.call_jax(lambda x: addresses.append(x.unsafe_buffer_pointer()), x)
        for result in bridge.call_jax(lambda x: (x, constant), x):
            result.add_(1)
    assert addresses == [x.data_ptr()] and x.sum() == 64 and constant.sum() == 3
    y = bridge.call_jax(jnp.square, x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.sum().backward()
