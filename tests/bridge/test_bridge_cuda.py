"""Code that was written for a GPU. PyTorch's fake CUDA tensors give the expected dtypes and devices."""

import contextlib
import re
import warnings

import jax
import pytest
from support.oracle import assert_same, torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn import functional as F

import jaxstride as js
from jaxstride import bridge
from jaxstride.bridge import _dispatch_mode, _tensor

pytestmark = pytest.mark.on_cpu
CUDA = torch.device("cuda", 0)


@pytest.fixture
def jax_on_gpu(monkeypatch):
    monkeypatch.setattr(_dispatch_mode, "get_torch_device", lambda tensor: CUDA)


def describe_tensors(tensors):
    return [(x.dtype, x.device, x.is_cuda, x.is_cpu, tuple(x.shape)) for x in tensors]


def apply_ops(x):
    low, labels = x @ x, torch.zeros(4, dtype=torch.long, device=x.device)
    images = low.expand(1, 4, 4, 4)
    return [
        *(low, F.linear(x, x), torch.einsum("ij,jk", x, x), F.conv2d(images, x[..., None, None]), low + x),
        *(low.softmax(0), low.sum(), low.exp(), low**2, low.square(), low.cumsum(0), low.relu(), low.mean()),
        *(F.layer_norm(low, [4]), F.cross_entropy(low, labels), F.mse_loss(low, x), torch.addcmul(low, x, low)),
        *(F.scaled_dot_product_attention(images, x.expand_as(images), images), F.normalize(low), torch.cat([low, x])),
        *(F.interpolate(images, scale_factor=2), torch.linalg.matrix_power(x, 2), low.softmax(0, dtype=torch.half)),
        x.double() @ x.double(),
    ]


def move_tensors(x):
    y = x.cuda()
    return [
        *(x, y, y.cpu(), y[0] * x[0, 0], y.t().half(), x.to("cuda:0", torch.half), x.to(device=y.device), x.to(y)),
        *(
            x.type_as(y),
            y.to(x),
            y.to(torch.int8),
            y.new_zeros(2),
            torch.ones_like(y),
            torch.ones_like(y, device="cpu"),
        ),
        *(torch.arange(3, device="cuda"), torch.zeros(2), torch.eye(2, device=0), torch.tensor([1.0], device=y.device)),
        *(torch.as_tensor(x, device="cuda"), y.new_tensor([1]), *y.max(0), F.pad(y, (1, 1)), y.detach().unbind()[0]),
    ]


def autocast_on_cuda(x, dtype):
    with torch.autocast("cuda", dtype):
        results = apply_ops(x.cuda())
        with torch.autocast("cuda", enabled=False):
            results.append(results[0].float() @ x.cuda())
        return [*results, x @ x]


def autocast_on_cpu(x):
    with torch.autocast("cpu"):
        return [x.cuda() @ x.cuda(), x @ x]


PROGRAMS = {
    "devices": move_tensors,
    "float16": lambda x: autocast_on_cuda(x, None),
    "bfloat16": lambda x: autocast_on_cuda(x, torch.bfloat16),
    "cpu_autocast": autocast_on_cpu,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_dtypes_and_devices_are_those_of_a_gpu(name, monkeypatch):
    actual = []
    bridged = bridge.function(lambda x: actual.append(describe_tensors(PROGRAMS[name](x))))
    bridged(js.ones(4, 4))
    jax.eval_shape(bridged, js.ones(4, 4))
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    with FakeTensorMode():
        expected = describe_tensors(PROGRAMS[name](torch.ones(4, 4)))
    assert actual[0] == actual[1] == expected


def test_autocast_computes_values_and_gradients_in_the_half_type():
    def apply_autocast(x):
        with torch.autocast("cuda", torch.bfloat16):
            return F.linear(x.cuda(), x.cuda()).softmax(0)[0].cpu()

    x = torch.randn(4, 4, requires_grad=True)
    expected = F.linear(x.bfloat16(), x.bfloat16()).float().softmax(0)[0]
    expected[0].backward()
    assert_same(bridge.function(apply_autocast)(x), expected)
    gradient = js.grad(lambda x: bridge.function(apply_autocast)(x)[0])(bridge.tensors(x))
    assert_same(gradient, x.grad, tolerance=2e-2)


def test_cpu_autocast_reaches_into_composite_ops():
    def apply_composites(x):
        with torch.autocast("cpu"):
            products = torch.einsum("ij,jk", x, x), torch.tensordot(x, x, 1), torch.linalg.multi_dot([x, x, x])
            return [*products, F.pad(x.bfloat16()[None], (1, 1), "reflect"), torch.cov(x)]

    x = torch.rand(4, 4)
    assert_same(bridge.function(apply_composites)(x), apply_composites(x), tolerance=2e-2)


def test_moving_to_another_device_copies():
    def write_copies(x):
        y = x.cuda()
        assert y.cuda() is y and y.to(0) is y and x.cpu() is x and (x.get_device(), y.get_device()) == (-1, 0)
        assert (y.type(), y.type("torch.cuda.HalfTensor").type()) == ("torch.cuda.FloatTensor", "torch.cuda.HalfTensor")
        with torch.device("cuda"):
            assert torch.ones(1).is_cuda and torch.tensor([1]).is_cuda and x.neg().is_cpu
        y.add_(1).cpu().add_(1)
        return x, y

    assert [x.tolist() for x in bridge.function(write_copies)(js.zeros(1))] == [[0], [1]]


class Rotary(nn.Linear):
    @torch.autocast("cuda", enabled=False)
    def rotate(self, x):
        return x.float() @ self.weight

    def forward(self, x):
        return super().forward(x), self.rotate(x)


@pytest.mark.parametrize("jit", [jax.jit, js.jit, lambda function: function])
def test_an_outer_cuda_autocast_applies_where_jax_has_a_gpu(jit, jax_on_gpu):
    apply, params, state = bridge.module(Rotary(2, 2))
    compiled = jit(apply)
    for dtype in (torch.float16, None, torch.bfloat16):
        with warnings.catch_warnings(action="ignore"), torch.autocast("cuda", dtype, enabled=dtype is not None):
            outputs, _ = compiled(params, state, js.ones(2))
        assert [x.dtype for x in outputs] == [dtype or torch.float32, torch.float32]
    assert not torch.is_autocast_enabled("cuda") and compiled(params, state, js.ones(2))[0][0].dtype is js.float32


def test_layers_run_where_jax_has_a_gpu(jax_on_gpu):
    x = torch.randn(3, 2, 4)
    for layer in (nn.LSTM(4, 4), nn.TransformerEncoderLayer(4, 2, 8).eval(), nn.BatchNorm1d(2)):
        apply, params, state = bridge.module(layer)
        assert_same(apply(params, state, x)[0][0], layer(x)[0], strides=False)


def test_recurrent_layers_follow_cuda_autocast(jax_on_gpu):
    layer, x = nn.GRU(4, 4), torch.randn(3, 2, 4)
    apply, params, state = bridge.module(layer)
    with warnings.catch_warnings(action="ignore"), torch.autocast("cuda"):
        assert_same(apply(params, state, x)[0][0], layer(x)[0].half(), tolerance=1e-2)


@pytest.mark.parametrize("move", [nn.Module.cuda, lambda module: module.to(device="cuda")])
def test_a_module_moves_itself(move):
    class Moving(nn.Linear):
        def forward(self, x):
            move(self)
            with torch.autocast("cuda"):
                return super().forward(x.to(self.weight.device))

    apply, params, state = bridge.module(Moving(2, 2), mutates="params")
    assert apply(params, state, js.ones(2))[0].dtype is js.float16


@contextlib.contextmanager
def set_temporarily(owner, name, value):
    previous = getattr(owner, name)
    setattr(owner, name, value)
    yield
    setattr(owner, name, previous)


def test_tf32_settings_reach_the_lowered_program_and_its_gradient(monkeypatch):
    # Importing PyTorch's samples freezes the flags.
    monkeypatch.setitem(torch.backends.flags_frozen.__globals__, "flags_frozen", lambda: False)
    bridged = bridge.function(lambda x: F.conv2d(x @ x, x).sum())
    compiled = jax.jit(js.value_and_grad(bridged))

    def get_precisions():
        text = compiled.trace(js.ones(2, 2, 4, 4)).lower(lowering_platforms=("cuda",)).as_text()
        return [set(re.findall(rf"stablehlo.{op}.*?(HIGH\w*)", text)) for op in ("dot_general", "convolution")]

    assert get_precisions() == [{"HIGHEST"}, {"HIGH"}]
    with set_temporarily(torch.backends.cuda.matmul, "allow_tf32", True):
        assert get_precisions() == [{"HIGH"}, {"HIGH"}]
    with set_temporarily(torch.backends.cudnn, "allow_tf32", False):
        assert get_precisions() == [{"HIGHEST"}, {"HIGHEST"}]
    with set_temporarily(torch.backends.cudnn.conv, "fp32_precision", "ieee"):
        assert get_precisions() == [{"HIGHEST"}, {"HIGHEST"}]
    torch.set_float32_matmul_precision("high")
    assert get_precisions() == [{"HIGH"}, {"HIGH"}]
    torch.set_float32_matmul_precision("highest")
    with jax.default_matmul_precision("highest"):
        assert get_precisions() == [{"HIGHEST"}, {"HIGHEST"}]


def test_weights_on_a_shared_device_do_not_pass_through_the_host(monkeypatch):
    """Without a GPU, the CPU takes the place of the device that both libraries use."""
    device = "cuda" if torch.cuda.is_available() and jax.default_backend() == "gpu" else "cpu"
    model = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3)).to(
        device, torch.bfloat16, memory_format=torch.channels_last
    )
    base = torch.arange(2**40, 2**40 + 12, device=device)
    views = [base[1:], base[::3], base.unfold(0, 4, 2), base[:1].expand(3), base[:0], base > 0]
    with monkeypatch.context() as patch:
        patch.setattr(_tensor, "_is_on_shared_gpu", lambda tensor: True)
        patch.setattr(_tensor, "to_host_array", None)
        copies = [bridge.tensors(x) for x in views[4:]]
        patch.setattr(_tensor, "from_host", None)
        copies[:0] = [_tensor.from_torch(x) for x in views[:4]]
        _, params, state = bridge.module(model)
        expected = 2 * model[0].weight
        bridge.load(model, {name: 2 * x for name, x in params.items()}, state)
    assert torch.equal(model[0].weight, expected) and params["0.weight"].stride() == expected.stride()
    assert torch.equal(torch.tensor(params["0.weight"].tolist()), expected.float().cpu() / 2)
    assert [(x.tolist(), x.stride()) for x in copies] == [(x.tolist(), x.stride()) for x in views]
    assert device == "cuda" or not params["0.weight"].jax().committed
