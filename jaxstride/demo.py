"""Add noise to photographs and join them, channels_last throughout, in one jitted pipeline."""

import argparse
import importlib.util
import statistics
import time

import jax
import numpy as np
from PIL import Image, ImageOps

import jaxstride as js

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")  # Shipped with scikit-image.


def load_image(path: str) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
        image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
    image = image.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


@jax.jit
def add_noise_and_join(pixels: js.Tensor, std: float, key: jax.Array) -> js.Tensor:
    """Each image above its noisy copy."""
    clean = pixels / 255
    n, c, h, w = clean.shape
    noise = js.normal(0.0, std, clean.shape, key=key)
    noisy = js.add(noise, clean, out=js.empty_like(clean))  # out= keeps channels_last.
    output = js.empty(n, c, 2 * h, w, memory_format=js.channels_last)
    return js.cat([clean, noisy], dim=2, out=output)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m jaxstride.demo", description=__doc__)
    parser.add_argument("images", nargs="*", help="image files (default: four photographs)")
    parser.add_argument("--output", "-o", default="noisy.png", help="the picture to write")
    parser.add_argument("--size", type=int, default=384, help="the side to crop each image to")
    parser.add_argument("--std", type=float, default=0.15, help="the standard deviation of the noise, where white is 1")
    args = parser.parse_args()
    if args.size < 1 or not args.std >= 0:
        parser.error(f"--size {args.size} must be positive, and --std {args.std} not negative")
    try:
        images = [load_image(path) for path in args.images]
    except OSError as error:
        parser.error(f"cannot read an image: {error}")
    if not images:
        if not importlib.util.find_spec("skimage"):  # It has no build for Python 3.15.
            parser.error("the default photographs come with scikit-image, which is not installed. Name image files.")
        images = [Image.fromarray(getattr(importlib.import_module("skimage.data"), name)()) for name in PHOTOGRAPHS]

    hwc = np.stack([np.asarray(ImageOps.fit(image, (args.size, args.size))) for image in images])
    pixels = js.from_numpy(hwc).permute(0, 3, 1, 2)  # A view: NCHW in shape, NHWC in memory.
    seconds = []
    for seed in range(11):
        start = time.perf_counter()
        joined = add_noise_and_join(pixels, args.std, jax.random.key(seed)).block_until_ready()
        seconds.append(time.perf_counter() - start)

    mosaic = js.cat(joined.permute(0, 2, 3, 1).unbind(), dim=1)
    try:
        Image.fromarray((mosaic.clamp(0, 1) * 255).round().byte().numpy()).save(args.output)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {args.output}: {error}")
    for name, x in (("input", pixels), ("output", joined)):
        print(f"{name:6} shape {tuple(x.shape)}, strides {x.stride()}, {x.suggest_memory_format()}")
    first, later = seconds[0] * 1e3, statistics.median(seconds[1:]) * 1e3
    print(f"{later:.1f} ms a call on {joined.device}, after {first:.0f} ms for the first")
    print(f"wrote {args.output}")


if __name__ == "__main__":
    main()
