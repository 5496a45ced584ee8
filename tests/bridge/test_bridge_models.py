"""Unmodified models from transformers and timm, through the bridge: outputs, strides, buffers and gradients."""

import copy

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from support.oracle import assert_same, to_numpy, torch
from support.programs import functions
from support.programs.zoo import EAGER_ONLY, ZOO, import_library
from test_bridge import KEY, compute_weighted_sum

import jaxstride as js
from jaxstride import bridge

pytestmark = [pytest.mark.models, pytest.mark.filterwarnings("ignore")]


def get_leaves(tree):
    return [x for x in jax.tree.leaves(tree, is_leaf=js.is_tensor) if js.is_tensor(x)]


def get_torch_leaves(tree):
    """In the order of the pytree leaves, with those in caches."""
    actual = {}
    numbered = bridge._trees.map_tensors(lambda x: js.tensor(actual.setdefault(id(x), (len(actual), x))[0]), tree, True)
    return [list(actual.values())[int(i)][1] for i in get_leaves(numbered)]


def assert_close(actual, expected, tolerance):
    """Relative to the largest element of all."""
    scale = max((x.abs().max().item() for x in expected if x.numel()), default=0)
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_allclose(
            to_numpy(actual_array), to_numpy(expected_array), rtol=tolerance, atol=tolerance * scale
        )


@pytest.mark.parametrize("name", ZOO)
def test_model(name, request):
    model, args, kwargs = ZOO[name]()
    (apply, params, state), reference = bridge.module(model), copy.deepcopy(model)
    expected = get_torch_leaves(reference(*args, **kwargs))
    compute_weighted_sum([x for x in expected if x.requires_grad]).backward()
    (args, kwargs), wrap = bridge.tensors((args, kwargs)), (lambda f: f) if name in EAGER_ONLY else jax.jit

    def compute_loss(params, state, args, kwargs):
        output, state = apply(params, state, *args, **kwargs)
        assert_same(get_leaves(output), expected, values=False)
        differentiable = [x for x, expected in zip(get_leaves(output), expected, strict=True) if expected.requires_grad]
        return compute_weighted_sum(differentiable), (output, state)

    gradients, (output, new) = wrap(js.grad(compute_loss, has_aux=True))(params, state, args, kwargs)
    runs = [(output, new)]
    if request.config.getoption("--all-samples") or name in ("llama", "resnet_train", "kv_cache", "aliasing"):
        runs.append(compute_loss(params, state, args, kwargs)[1])
    for output, new in runs:
        assert_same(get_leaves(output), expected, strides=False, tolerance=2e-4)
        assert_same(
            [new[name] for name, _ in reference.named_buffers()],
            list(reference.buffers()),
            strides=False,
            tolerance=1e-4,
        )
    expected_value = {name: reference.get_parameter(name) for name in params}
    compute_gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in expected_value.values()]
    assert_close([gradients[name] for name in expected_value], compute_gradients, 3e-4)


def test_a_static_cache_is_a_scan_carry():
    transformers = import_library("transformers")
    model, _, batch = ZOO["llama"]()
    prompt, (apply, params, state) = batch["input_ids"][:1], bridge.module(model)
    cache = bridge.tensors(transformers.StaticCache(model.config, max_cache_len=16))

    def run_step(carry, _):
        out, _ = apply(params, state, carry[0], cache=carry[1])
        token = out.logits[:, -1:].argmax(-1)
        return (token, out.cache), token.view(())

    @jax.jit
    def decode(prompt, cache):
        carry, first = run_step((prompt, cache), None)
        return js.cat([first[None], jax.lax.scan(run_step, carry, length=5)[1]])

    expected = model.generate(prompt, max_new_tokens=6, min_new_tokens=6, do_sample=False)[0, -6:]
    assert decode(bridge.tensors(prompt), cache).tolist() == expected.tolist()


def test_a_cache_that_grows_must_be_returned():
    transformers = import_library("transformers")
    model, _, batch = ZOO["llama"]()
    (apply, params, state), cache = bridge.module(model), transformers.DynamicCache()
    out, _ = apply(params, state, batch["input_ids"], cache=cache)
    assert (out.cache.get_seq_length(), cache.get_seq_length()) == (8, 0) and out[0] is out["logits"]
    exported = jax.export.export(jax.jit(apply))(params, state, bridge.tensors(batch["input_ids"]))
    assert jax.export.deserialize(exported.serialize()).out_tree == exported.out_tree
    with pytest.raises(RuntimeError, match="mutates='cache'"):
        bridge.function(lambda ids, cache: model(ids, cache=cache).logits)(batch["input_ids"], cache)


@pytest.mark.parametrize("name", ["bert", "bart"])
def test_training_with_dropout_and_checkpoints(name):
    model, _, batch = ZOO[name]()
    batch, actual = bridge.tensors(batch | {"labels": batch["input_ids"]}), []
    for _ in range(2):
        apply, params, state = bridge.module(model.train())

        def compute_loss(params, apply=apply, state=state):
            out, _ = apply(params, state, **batch, output_hidden_states=True, key=KEY)
            return out.loss + out["encoder_hidden_states" if name == "bart" else "hidden_states"][1].std()

        actual.append(get_leaves(jax.jit(js.grad(compute_loss))(params)))
        model.gradient_checkpointing_enable()
    assert_close(actual[0], [torch.tensor(to_numpy(x)) for x in actual[1]], 1e-4)


@pytest.mark.parametrize("axis", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("name", ["llama", "resnet_train", "vit"])
def test_data_parallel_gradients_gather_nothing(name, axis):
    model, args, kwargs = ZOO[name]()
    mesh = jax.make_mesh((2,), ("batch",), (axis,), devices=jax.devices("cpu")[:2])
    apply, params, state = bridge.module(model)
    batch = bridge.tensors(
        (args, dict.fromkeys(("input_ids", "labels"), kwargs["input_ids"]) if "input_ids" in kwargs else kwargs)
    )
    step = jax.jit(
        js.grad(lambda params, batch: get_leaves(apply(params, state, *batch[0], **batch[1])[0])[0].square().mean())
    )
    with jax.set_mesh(mesh):
        on_device = [
            jax.device_put(x, NamedSharding(mesh, PartitionSpec(*axes)))
            for x, axes in ((params, []), (batch, ["batch"]))
        ]
        compiled = step.lower(*on_device).compile()
        actual = compiled(*on_device)
    assert "all-gather" not in compiled.as_text() and "all-reduce" in compiled.as_text()
    assert_close(get_leaves(actual), [torch.tensor(to_numpy(x)) for x in get_leaves(step(params, batch))], 1e-3)


@pytest.mark.parametrize("line", functions.TRACED + functions.EAGER)
def test_library_function(line, request):
    function, inputs = functions.compile_expression(line), functions.make_inputs()
    expected, bridged = get_torch_leaves(function(copy.deepcopy(inputs))), bridge.function(function)

    def run_function(inputs):
        actual = get_leaves(bridged(inputs))
        assert_same(actual, expected, values=False)
        return actual

    is_traced = line in functions.TRACED
    for call in [jax.jit(run_function)] * is_traced + [run_function] * (
        not is_traced or request.config.getoption("--all-samples")
    ):
        assert_same(call(bridge.tensors(inputs)), expected, strides=False, tolerance=1e-3)


def test_tokenizer_output():
    transformers = import_library("transformers")
    batch = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")(["hello world"], return_tensors="pt")
    assert bridge.tensors(batch)["input_ids"].tolist() == batch["input_ids"].tolist()


def test_text_streamer():
    transformers = import_library("transformers")
    streamer = transformers.TextStreamer(transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2"))
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1)).eval()
    generate, params, state = bridge.module(model, method="generate")
    assert generate(params, state, torch.tensor([[1, 2]]), streamer=streamer, max_new_tokens=2)[0].shape == (1, 4)


def test_batches_from_a_tokenizer_share_one_program():
    tokenizer = import_library("transformers").AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    batches = [bridge.tensors(tokenizer([text], return_tensors="pt")) for text in ("hello world", "good day")]
    assert jax.tree.structure(batches[0]) == jax.tree.structure(batches[1])
    assert jax.jit(lambda batch: batch.input_ids)(batches[1]).tolist() == tokenizer(["good day"]).input_ids
