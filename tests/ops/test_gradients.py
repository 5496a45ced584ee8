"""Gradients equal PyTorch's: through views and out=, at ties, and at zero."""

import jax
import pytest
from support.layouts import LAYOUTS
from support.oracle import assert_same, torch

import jaxstride as js


def write_through_out(T, x):
    """All of a storage, of which one view was written."""
    base = (x * 2).contiguous()
    if T is js:
        return js.mul(x[0], x[1], out=base[1]).storage()
    base[1] = x[0] * x[1]
    return base.flatten()


def update_with_at(T, x):
    if T is js:
        return x.at[:, [0, 2], 1:].set(x[:, :1, :1] * 3)
    y = x.clone()
    y[:, [0, 2], 1:] = x[:, :1, :1] * 3
    return y


FUNCTIONS = {
    "views": lambda T, x: x.permute(3, 0, 2, 1)[1::2].diagonal(0, 0, 2).expand(2, -1, -1, -1),
    "windows": lambda T, x: x.unfold(3, 3, 1).unfold(2, 2, 1) ** 2,
    "window_sums": lambda T, x: x.flatten().unfold(0, 20, 3).sum(-1) ** 2,
    "as_strided": lambda T, x: x.contiguous().clone().as_strided((10, 12), (3, 2), 4) ** 2,
    "out": write_through_out,
    "update": update_with_at,
    "complex": lambda T, x: T.view_as_real(T.view_as_complex(x[..., :2].contiguous()) ** 2),
    "kinks": lambda T, x: T.stack([x.relu(), x.abs(), x.clamp(0, 3), x.clamp_min(1), x.sign()]),
    "ties": lambda T, x: T.maximum(x, x.flip(0)) + T.minimum(x, x * 0) + x.amax(0) + x.max(),
    "first_of_ties": lambda T, x: x.clamp(max=2).max(3).values + x.abs().min(3).values,
    "medians": lambda T, x: x.median() + x.sort(dim=-1, stable=True).values + x.cummax(1).values,
    "norms_at_zero": lambda T, x: sum((x * (x > 7)).norm(p, -1) + x.norm(p, 0).sum() for p in (1, 2, 3)),
    "spread_of_equals": lambda T, x: (x * 0).std(0) + x.prod(0),
    "activations": lambda T, x: sum(
        getattr(T.nn.functional, name)(x)
        for name in ("relu6", "leaky_relu", "elu", "hardtanh", "hardsigmoid", "hardswish", "softplus")
    ),
    "pooled_ties": lambda T, x: T.nn.functional.max_pool2d(x.clamp(max=1.5) + x * 0, 2, 1),
    "powers_of_zero": lambda T, x: x**2 + x**0 + x.abs() ** x.abs().flip(0).add(1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("layout", ["channels_last", "gapped", "expanded"])
def test_gradient(name, layout):
    def compute_loss(T, x):
        y = FUNCTIONS[name](T, x)
        return (y * T.linspace(1, 2, y.numel()).view(y.shape)).sum()

    expected_value = LAYOUTS[layout](torch).clone().requires_grad_()
    (expected,) = torch.autograd.grad(compute_loss(torch, expected_value), expected_value)
    actual = js.grad(lambda x: compute_loss(js, x))(LAYOUTS[layout](js))
    assert_same(actual, expected, strides=False, tolerance=1e-4)


def test_gradients_work_with_strict_promotion():
    def compute_loss(x):
        F = js.nn.functional
        y = F.max_pool2d(F.conv2d(x, js.ones(3, 1, 2, 2), groups=3), 2)
        return F.interpolate(y, 9, mode="bilinear").half().div(3).softmax(1).float().square().sum()

    x = js.rand(1, 3, 8, 8, key=jax.random.key(0))
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        actual = jax.jit(js.grad(compute_loss))(x)
    assert actual.any() and actual.allclose(jax.jit(js.grad(compute_loss))(x), 1e-2, 1e-3)
