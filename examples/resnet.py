"""ResNet-18 in channels_last: classify a photograph, then fine-tune it with Optax.

The model is plain functions of T, which is torch or jaxstride.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import optax
import skimage.data
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import jaxstride as js

REPO = "timm/resnet18.a1_in1k"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_weights(T):
    arrays = load_file(hf_hub_download(REPO, "model.safetensors"))
    tensors = {name: T.from_numpy(a) for name, a in arrays.items() if a.dtype == np.float32}
    return {n: t.to(memory_format=T.channels_last) if t.ndim == 4 else t for n, t in tensors.items()}


def preprocess_images(T, images):
    hwc = np.stack([ImageOps.fit(image.convert("RGB"), (224, 224)) for image in images])
    return ((T.from_numpy(hwc) / 255 - T.tensor(MEAN)) / T.tensor(STD)).permute(0, 3, 1, 2)


def forward(T, weights, x, monitor=lambda *tensors: None):
    """The logits. `watch` is shown the intermediate tensors."""
    F = T.nn.functional

    def run_block(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.size(-1) // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(run_block(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{i}" for stage in (1, 2, 3, 4) for i in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        skip = run_block(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        h = run_block(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
        x = (run_block(h, f"{block}.conv2", f"{block}.bn2") + skip).relu()
        monitor(h, skip, x)
    pooled = F.adaptive_avg_pool2d(x, 1)
    monitor(pooled)
    return F.linear(pooled.flatten(1), weights["fc.weight"], weights["fc.bias"])


def fine_tune(weights, images, labels, steps):
    """Train the last block and the head. Yields the loss before each step, and the new weights."""
    tuned = {n: w for n, w in weights.items() if n.startswith(("layer4.1.conv", "fc"))}
    optimizer = optax.adam(1e-3)

    @jax.jit
    def run_step(tuned, state, weights, images):
        def compute_loss(tuned):
            return js.nn.functional.cross_entropy(forward(js, weights | tuned, images), labels)

        value, grads = js.value_and_grad(compute_loss)(tuned)
        updates, state = optimizer.update(grads, state)
        return optax.apply_updates(tuned, updates), state, value

    state = optimizer.init(tuned)
    for _ in range(steps):
        tuned, state, value = run_step(tuned, state, weights, images)
        yield value.item(), tuned


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="default: a photograph of a cat")
    path = parser.parse_args().image
    try:
        image = ImageOps.exif_transpose(Image.open(path)) if path else Image.fromarray(skimage.data.chelsea())
    except OSError as error:
        parser.error(f"cannot read the image: {error}")
    weights, images = load_weights(js), preprocess_images(js, [image, Image.fromarray(skimage.data.coffee())])
    print(f"input shape {tuple(images.shape)}, strides {images.stride()}")
    best = forward(js, weights, images[:1])[0].softmax(0).topk(3)
    for probability, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"ImageNet class {index}: {probability:.1%}")
    print("fine-tuning the photograph toward class 0, and a cup of coffee toward class 1")
    for loss, tuned in fine_tune(weights, images, js.tensor([0, 1]), steps=5):
        print(f"loss {loss:7.4f}, kernel strides {tuned['layer4.1.conv2.weight'].stride()}")


if __name__ == "__main__":
    main()
