"""timm's ResNet-18, unmodified and in train mode, is fine-tuned with Optax on 8 devices and loaded back."""

import argparse

import jax
import numpy as np
import optax
import skimage.data
import torch
from jax.sharding import AxisType, NamedSharding, PartitionSpec

# isort: split
import timm

import jaxstride as js
import jaxstride.nn.functional as F
from jaxstride import bridge

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")


def load_model():
    torch.manual_seed(0)  # For the new head.
    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(PHOTOS))


def generate_batches(size=32, side=64):
    """Random crops, labelled with the photograph that they come from."""
    images, rng = [getattr(skimage.data, name)()[::3, ::3] for name in PHOTOS], np.random.default_rng(0)
    while True:
        labels = rng.permutation(size) % len(PHOTOS)
        corners = [rng.integers(np.array(images[label].shape[:2]) - side) for label in labels]
        crops = np.stack([images[i][y : y + side, x : x + side] for i, (y, x) in zip(labels, corners, strict=True)])
        yield (torch.tensor(crops).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225, torch.tensor(labels)


def fine_tune(model, data, steps, optimizer=None):
    """Trains `model`, with each batch split over all devices. Gives the losses and the compiled step."""
    apply, params, state = bridge.module(model.train())
    optimizer = optimizer or optax.sgd(0.02, momentum=0.9)

    def compute_loss(params, state, images, labels):
        logits, state = apply(params, state, images)
        return F.cross_entropy(logits, labels), state

    def run_step(params, state, moments, batch):
        (loss, state), grads = js.value_and_grad(compute_loss, has_aux=True)(params, state, *batch)
        updates, moments = optimizer.update(grads, moments)
        return loss, (optax.apply_updates(params, updates), state, moments)

    mesh = jax.make_mesh((jax.device_count(),), ("batch",), (AxisType.Auto,))
    everywhere, split = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))
    carried, compiled, losses = jax.device_put((params, state, optimizer.init(params)), everywhere), None, []
    for _ in range(steps):
        batch = jax.device_put(bridge.tensors(next(data)), split)
        compiled = compiled or jax.jit(run_step, out_shardings=everywhere).lower(*carried, batch).compile()
        loss, carried = compiled(*carried, batch)
        losses.append(loss.item())
    bridge.load(model, *carried[:2])
    return losses, compiled


def compute_accuracy(model, images, labels):
    with torch.no_grad():
        return (model.eval()(images).argmax(1) == labels).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    jax.config.update("jax_num_cpu_devices", 8)
    model, data = load_model(), generate_batches()
    held_out = next(data)
    print(f"accuracy in PyTorch before: {compute_accuracy(model, *held_out):.0%}")
    losses, compiled = fine_tune(model, data, args.steps)
    program = compiled.as_text()
    print(f"loss on {jax.device_count()} devices: {losses[0]:.3f} to {losses[-1]:.3f}")
    print(f"all-gather: {'all-gather' in program}, all-reduce: {'all-reduce' in program}")
    print(f"accuracy in PyTorch after: {compute_accuracy(model, *held_out):.0%}")


if __name__ == "__main__":
    main()
