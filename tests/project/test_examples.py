"""The examples. Those with real weights run with `pytest -m models`."""

import functools
import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

import jaxstride as js


def run_python(*args):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True)


def test_the_image_pipeline_on_files_of_any_mode_and_size(tmp_path):
    grey = np.full((20, 30), 128, np.uint8)
    images = [
        Image.fromarray(grey),
        Image.fromarray(grey.T.astype(np.uint16) * 257),
        Image.new("RGBA", (9, 9), (128, 128, 128, 255)),
    ]
    paths = [tmp_path / f"{i}.png" for i in range(3)]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    done = run_python("-m", "jaxstride.demo", *paths, "--size", 64, "--std", 0.1, "-o", tmp_path / "out.png")
    assert "(24576, 1, 192, 3), jaxstride.channels_last" in done.stdout, done.stderr
    figure = np.asarray(Image.open(tmp_path / "out.png"), float)
    assert figure.shape == (128, 192, 3) and (figure[:64] == 128).all()
    assert figure[64:].std() == pytest.approx(25.5, rel=0.03)


def test_the_image_pipeline_names_a_file_that_it_cannot_read(tmp_path):
    done = run_python("-m", "jaxstride.demo", tmp_path / "missing.jpg")
    assert done.returncode == 2 and "missing.jpg" in done.stderr and "Traceback" not in done.stderr


def record_layouts(forward, T, *args):
    """A model's output, and the layouts of its intermediate tensors."""
    layouts = []

    def record_layout(*tensors):
        layouts.extend((tuple(x.shape), x.stride(), x.storage_offset()) for x in tensors)

    return forward(T, *args, record_layout), layouts


@pytest.mark.models
def test_distilgpt2_agrees_with_pytorch():
    import torch

    from examples import gpt2

    prompt, results = gpt2.load_tokenizer().encode("The Eiffel Tower is located in the city of").ids, []
    for T, wrap in ((torch, lambda f: f), (js, lambda f: f), (js, jax.jit)):
        weights = gpt2.load_weights(T)
        inputs = (T.tensor([prompt]), T.arange(len(prompt)), gpt2.make_empty_cache(T, 16))
        (logits, _), layouts = record_layouts(gpt2.forward, T, weights, *inputs)
        tokens = gpt2.generate(T, wrap(functools.partial(gpt2.forward, T)), weights, prompt, 12)
        results.append((np.asarray(logits), layouts, tokens))
    for logits, layouts, tokens in results[1:]:
        np.testing.assert_allclose(logits, results[0][0], atol=1e-3, rtol=0)
        assert (layouts, tokens) == results[0][1:]


@pytest.mark.models
def test_resnet18_agrees_with_pytorch_and_learns():
    import skimage.data
    import torch

    from examples import resnet

    photos = [Image.fromarray(skimage.data.chelsea()), Image.fromarray(skimage.data.coffee())]
    weights, images = resnet.load_weights(js), resnet.preprocess_images(js, photos)
    expected, torch_layouts = record_layouts(
        resnet.forward, torch, resnet.load_weights(torch), resnet.preprocess_images(torch, photos)
    )
    logits, layouts = record_layouts(resnet.forward, js, weights, images)
    assert layouts == torch_layouts
    for actual in (logits, jax.jit(functools.partial(resnet.forward, js))(weights, images)):
        np.testing.assert_allclose(actual, expected, atol=1e-3, rtol=0)
    assert logits.argmax(1).tolist() == [285, 967]  # ImageNet's Egyptian cat and espresso.
    (first, _), _, (last, tuned) = resnet.fine_tune(weights, images, js.tensor([0, 1]), 3)
    assert last < first and all(w.stride() == weights[name].stride() for name, w in tuned.items())


@pytest.mark.models
def test_smollm_gives_pytorchs_tokens():
    from examples import smollm

    model, tokenizer = smollm.load_model()
    prompt = smollm.encode_question(tokenizer, "Name three rivers.")
    expected = model.generate(prompt, max_new_tokens=8, do_sample=False)[0, -8:].tolist()
    assert smollm.generate_eagerly(model, prompt, 8) == smollm.generate_compiled(model, prompt, 8) == expected


@pytest.mark.models
def test_resnet18_is_fine_tuned_on_8_devices_as_in_pytorch():
    import optax
    import torch

    from examples import finetune

    model, reference = finetune.load_model(), finetune.load_model().train()
    losses, compiled = finetune.fine_tune(model, finetune.generate_batches(16), 2, optax.sgd(0.01))
    assert "all-gather" not in compiled.as_text() and "num_partitions=8" in compiled.as_text()
    optimizer = torch.optim.SGD(reference.parameters(), 0.01)
    for loss, (images, labels) in zip(losses, finetune.generate_batches(16), strict=False):
        optimizer.zero_grad()
        expected = torch.nn.functional.cross_entropy(reference(images), labels)
        expected.backward()
        optimizer.step()
        assert loss == pytest.approx(expected.item(), rel=2e-3)
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=1e-2, atol=2e-3)
