"""Everything around cuDNN's attention kernels. A CPU emulates the kernels themselves."""

import re

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
from support.oracle import torch

import jaxstride as js
import jaxstride.nn.functional as F
from jaxstride import bridge
from jaxstride.extend import override_variants

MIN = float(torch.finfo(torch.bfloat16).min)


@pytest.fixture(autouse=True)
def select_cudnn(cudnn_calls):
    with override_variants(attend_cudnn=True):
        yield


def make_tensor(T, seed, *shape, dtype="bfloat16"):
    return T.tensor(np.random.default_rng(seed).normal(size=shape).astype("f")).to(getattr(T, dtype))


def make_mask(T, *shape):
    """Its first row is empty."""
    return (make_tensor(T, 5, *shape) > -0.5) & (T.arange(shape[-2])[:, None] > 0 if shape[-2] > 1 else True)


def make_bias(T, fill, *shape, dtype="bfloat16"):
    return make_tensor(T, 6, *shape, dtype=dtype).masked_fill(~make_mask(T, *shape), fill)


def assert_close(actual, expected):
    for x, y in zip(jax.tree.leaves(actual, is_leaf=js.is_tensor), jax.tree.leaves(expected), strict=True):
        x, y = np.asarray(x, "f"), np.asarray(y.detach().float() if torch.is_tensor(y) else y, "f")
        assert x.shape == y.shape and np.linalg.norm(x - y) <= 0.02 * np.linalg.norm(y)


def assert_lowered(calls, *names):
    assert jax.default_backend() != "cpu" or {name for name, _ in calls} == set(names)


# The shapes of q, k and v, and a function that gives the keywords.
CASES = {
    "causal": ([(2, 4, 9, 16)] * 3, lambda T: {"is_causal": True}),
    "causal, fewer queries": ([(2, 2, 5, 8), *[(2, 2, 9, 8)] * 2], lambda T: {"is_causal": True, "scale": 0.2}),
    "boolean": ([(2, 3, 7, 8), *[(2, 3, 9, 8)] * 2], lambda T: {"attn_mask": make_mask(T, 2, 1, 7, 9)}),
    "padding": ([(2, 3, 6, 8)] * 3, lambda T: {"attn_mask": make_mask(T, 2, 1, 1, 6)}),
    "additive": ([(2, 3, 6, 8)] * 3, lambda T: {"attn_mask": make_bias(T, -np.inf, 1, 3, 6, 6)}),
    "grouped": (
        [(2, 6, 7, 8), *[(2, 2, 7, 8)] * 2],
        lambda T: {"attn_mask": make_mask(T, 6, 7, 7), "enable_gqa": True},
    ),
    "one query": ([(2, 4, 1, 8), *[(2, 2, 9, 8)] * 2], lambda T: {"enable_gqa": True}),
    "shared keys": ([(2, 3, 6, 8), *[(1, 1, 6, 8)] * 2], lambda T: {}),
    "odd head sizes": ([(3, 6, 5), (3, 6, 5), (3, 6, 12)], lambda T: {}),
    "matrices": ([(6, 256)] * 3, lambda T: {"attn_mask": make_mask(T, 6, 6)}),
    "five dimensions": ([(2, 3, 2, 6, 8)] * 3, lambda T: {"attn_mask": make_mask(T, 3, 1, 6, 6)}),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_agree_with_pytorch(name, cudnn_calls):
    shapes, get_keywords = CASES[name]
    dtype = "float16" if name in ("boolean", "one query") else "bfloat16"

    def attend(T, *qkv):
        output = T.nn.functional.scaled_dot_product_attention(*qkv, **get_keywords(T))
        return (output * make_tensor(T, 4, *output.shape)).float().sum(), output

    leaves = [make_tensor(torch, i, *shape, dtype=dtype).requires_grad_() for i, shape in enumerate(shapes)]
    loss, expected = attend(torch, *leaves)
    qkv = [make_tensor(js, i, *shape, dtype=dtype) for i, shape in enumerate(shapes)]
    assert_close(attend(js, *qkv)[1], expected)
    assert_lowered(cudnn_calls, "forward")
    gradients, output = jax.jit(js.grad(lambda qkv: attend(js, *qkv), has_aux=True))(qkv)
    assert_close([output, *gradients], [expected, *torch.autograd.grad(loss, leaves)])
    assert_lowered(cudnn_calls, "forward", "backward")


def test_a_row_of_finfo_min_has_equal_weights_and_finite_gradients():
    def attend(T, x):
        return T.nn.functional.scaled_dot_product_attention(x, x, x, make_bias(T, MIN, 6, 6))

    x = make_tensor(js, 0, 1, 2, 6, 8)
    assert_close(attend(js, x)[:, :, 0], attend(torch, make_tensor(torch, 0, 1, 2, 6, 8))[:, :, 0])
    assert jax.jit(js.grad(lambda x: attend(js, x).sum()))(x).isfinite().all()


def attend_tokens(x, mask=None):
    """Grouped attention on (batch, tokens, heads, size), as a transformer has it."""
    q, k = x.transpose(-2, -3), x[..., ::2, :].transpose(-2, -3)
    output = F.scaled_dot_product_attention(q, k * 0.5, k, mask, is_causal=mask is None, enable_gqa=True)
    return output.transpose(-2, -3)


def take_gradient(function):
    return js.grad(lambda x: function(x).float().sin().sum())


def scan_twice(x):
    return jax.lax.scan(lambda y, _: (js.restride_like(attend_tokens(y), y), None), x, length=2)[0]


def attend_with_learned_bias(x):
    return attend_tokens(x, x[0, :, 0, :6])


# Each with whether it runs cuDNN's backward kernel.
TRANSFORMS = {
    "grad": (take_gradient(attend_tokens), True),
    "vmap of grad": (jax.vmap(take_gradient(lambda x: attend_tokens(x, make_mask(js, 6, 6)))), True),
    "grad of vmap": (take_gradient(jax.vmap(lambda x: attend_tokens(x, x[:, 0, :6] > 0))), True),
    "scan": (take_gradient(scan_twice), True),
    "checkpoint": (take_gradient(jax.checkpoint(attend_tokens)), True),
    "learned bias": (take_gradient(attend_with_learned_bias), False),
    "forward mode": (lambda x: jax.jvp(attend_tokens, [x], [x.flip(1)]), False),
    "second derivative": (take_gradient(lambda x: take_gradient(attend_tokens)(x) * 0.1), None),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transformations(name, cudnn_calls):
    (function, is_fused), x = TRANSFORMS[name], make_tensor(js, 0, 2, 6, 4, 8)
    actual = jax.jit(lambda x: function(x))(x)
    if is_fused is not None and jax.default_backend() == "cpu":
        assert any(name == "backward" for name, _ in cudnn_calls) == is_fused
    assert_close(actual, jax.jit(lambda x: function(x))(x.float()))


@pytest.mark.on_cpu
@pytest.mark.parametrize(
    ("mode", "spec", "shard_shape"),
    [
        ("Auto", P("x", None, "y"), (2, 4, 6, 8)),
        ("Explicit", P("x", None, "y"), (2, 4, 6, 8)),
        ("Manual", P("x", None, "y"), (2, 4, 6, 8)),
        ("Auto", P("x", "y"), (2, 8, 6, 8)),  # The tokens are gathered.
    ],
)
def test_sharding_by_batch_and_head(mode, spec, shard_shape, cudnn_calls):
    def attend(x, mask):
        q, k = x.transpose(1, 2), x.unflatten(2, (-1, 2)).sum(3).transpose(1, 2)
        return F.scaled_dot_product_attention(q, k * 0.5, k, mask, enable_gqa=True).transpose(1, 2)

    x, mask = make_tensor(js, 0, 4, 6, 8, 8), make_mask(js, 4, 1, 6, 6)
    expected = take_gradient(lambda x: attend(x, mask))(x.float())
    axis_types = (AxisType.Explicit if mode == "Explicit" else AxisType.Auto,) * 2
    mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types, devices=jax.devices("cpu")[:4])
    if mode == "Manual":
        attend = jax.shard_map(attend, mesh=mesh, in_specs=(spec, P("x")), out_specs=spec)
    with jax.set_mesh(mesh):
        x, mask = x.to(NamedSharding(mesh, spec)), mask.to(NamedSharding(mesh, P("x")))
        program = jax.jit(lambda x, mask: take_gradient(lambda x: attend(x, mask))(x)).lower(x, mask).compile()
        assert_close(program(x, mask), expected)
    assert ("backward", shard_shape) in cudnn_calls and (spec[1] or "all-gather" not in program.as_text())


def test_an_exported_program_has_no_cudnn_kernel(cudnn_calls):
    function, x = take_gradient(attend_tokens), make_tensor(js, 0, 2, 6, 4, 8)
    assert_close(jax.export.export(jax.jit(function))(x).call(x), function(x.float()))
    assert not cudnn_calls


def test_dropout_does_not_depend_on_the_block_sizes():
    def attend():
        x = js.zeros(2, 600, 8)
        return F.scaled_dot_product_attention(x, x, js.eye(600), None, 0.5, True, dropout_key=jax.random.key(0)) > 0

    with override_variants(attend_in_large_blocks=False):
        expected = attend()
    with override_variants(attend_in_large_blocks=True):
        assert js.equal(attend(), expected)


def test_a_mask_with_is_causal_raises():
    for T in (torch, js):
        with pytest.raises(RuntimeError, match="attn_mask"):
            T.nn.functional.scaled_dot_product_attention(*[T.ones(1, 2, 4, 8)] * 3, T.ones(4, 4), is_causal=True)


@pytest.mark.models
@pytest.mark.parametrize("family", ["llama", "bert", "vit"])
def test_a_training_step_of_transformers_reaches_both_kernels(family, cudnn_calls):
    import transformers

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2}
    settings = {"num_key_value_heads": 2, "image_size": 32, "vocab_size": 50, "attention_probs_dropout_prob": 0.0}
    config = transformers.AutoConfig.for_model(family, **sizes, **settings, hidden_dropout_prob=0.0, use_cache=False)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).bfloat16().train()
    mask = torch.arange(7) >= torch.tensor([[0], [3]])
    inputs = {"input_ids": torch.randint(50, (2, 7)), "attention_mask": mask.long()}
    inputs = {"pixel_values": torch.randn(2, 3, 32, 32).bfloat16()} if family == "vit" else inputs
    model(**inputs).last_hidden_state[:, -1].float().sin().sum().backward()
    apply, params, state = bridge.module(model)

    def compute_loss(params, inputs):
        return apply(params, state, **inputs)[0].last_hidden_state[:, -1].float().sin().sum()

    gradients = jax.jit(js.grad(compute_loss))(params, bridge.tensors(inputs))
    assert_lowered(cudnn_calls, "forward", "backward")
    name, parameter = next(item for item in model.named_parameters() if re.search(r"(v_proj|value)\.weight", item[0]))
    assert_close(gradients[name], parameter.grad)
