"""Ops with many settings, on seeded random ones and random layouts, against PyTorch."""

import random

import numpy as np
import pytest
from support.oracle import assert_agrees

CASES = 12


def make_tensor(T, rng, *shape):
    """Contiguous, channels_last or permuted."""
    rank = range(len(shape))
    order = rng.choice([list(rank), sorted(rank, key=lambda dim: dim == 1), rng.sample(rank, len(rank))])
    data = np.random.default_rng(rng.randrange(99)).standard_normal([shape[dim] for dim in order])
    return T.tensor(data.astype(np.float32)).permute(np.argsort(order).tolist())


def sample_ints(rng, count, low, high):
    return tuple(rng.randint(low, high) for _ in range(count))


def make_images(T, rng, count, channels=None):
    return make_tensor(T, rng, rng.randint(1, 2), channels or rng.randint(1, 3), *sample_ints(rng, count, 1, 11))


def call_interpolate(T, F, rng):
    count = rng.randint(1, 3)
    modes = ["nearest", "nearest-exact", "area", *[["linear"], ["bilinear", "bicubic"], ["trilinear"]][count - 1] * 2]
    settings = rng.choice(
        [{"size": sample_ints(rng, count, 1, 23)}, {"scale_factor": rng.choice([0.7, 1, 1.05, 1.3, 2, 3])}]
    )
    mode = rng.choice(modes)
    if mode not in modes[:3]:
        settings |= {"align_corners": rng.random() < 0.4, "antialias": count == 2 and rng.random() < 0.4}
    return F.interpolate(make_images(T, rng, count), mode=mode, **settings)


def call_pool(T, F, rng):
    count = rng.randint(1, 2)
    x, window = make_images(T, rng, count), [sample_ints(rng, count, *bounds) for bounds in ((1, 4), (1, 3), (0, 1))]
    if rng.random() < 0.5:
        return getattr(F, f"avg_pool{count}d")(x, *window, rng.random() < 0.5, rng.random() < 0.5)
    return getattr(F, f"max_pool{count}d")(x, *window, rng.randint(1, 2), rng.random() < 0.5, rng.random() < 0.5)


def call_adaptive_pool(T, F, rng):
    count = rng.randint(1, 3)
    function = getattr(F, f"adaptive_{rng.choice(['avg', 'max'])}_pool{count}d")
    return function(make_images(T, rng, count), sample_ints(rng, count, 1, 6))


def call_convolution(T, F, rng):
    count, groups, inputs, outputs = sample_ints(rng, 4, 1, 2)
    x, kernel = make_images(T, rng, count, groups * inputs), sample_ints(rng, count, 1, 3)
    settings = {
        "stride": sample_ints(rng, count, 1, 2),
        "padding": sample_ints(rng, count, 0, 2),
        "dilation": rng.randint(1, 2),
    }
    if rng.random() < 0.3:
        weight = make_tensor(T, rng, groups * inputs, outputs, *kernel)
        return getattr(F, f"conv_transpose{count}d")(x, weight, groups=groups, **settings)
    return getattr(F, f"conv{count}d")(
        x, make_tensor(T, rng, groups * outputs, inputs, *kernel), groups=groups, **settings
    )


def call_pad(T, F, rng):
    count = rng.randint(1, 2)
    mode = rng.choice(["constant", "reflect", "replicate", "circular"])
    return F.pad(make_images(T, rng, count), sample_ints(rng, 2 * count, -1 if mode == "constant" else 0, 2), mode)


def call_fft(T, F, rng):
    x = make_tensor(T, rng, *sample_ints(rng, 4, 2, 5))
    dims = rng.sample(range(4), rng.randint(1, 4))
    sizes = rng.choice([None, sample_ints(rng, len(dims), 2, 6)])
    return getattr(T.fft, rng.choice(["fftn", "ifftn", "rfftn", "irfftn"]))(x, sizes, dims)


def call_einsum(T, F, rng):
    sizes = dict(zip("abcde", sample_ints(rng, 5, 1, 4), strict=True))
    terms = ["".join(rng.sample("abcde", rng.randint(1, 4))) for _ in range(rng.choice([1, 2, 2, 2, 3]))]
    used = sorted(set("".join(terms)))
    equation = f"{','.join(terms)}->{''.join(rng.sample(used, rng.randint(0, len(used))))}"
    return T.einsum(equation, *(make_tensor(T, rng, *map(sizes.get, term)) for term in terms))


def call_index(T, F, rng):
    x, shape = make_tensor(T, rng, *sample_ints(rng, 4, 2, 4)), sample_ints(rng, rng.randint(1, 2), 1, 3)
    choices = [slice(None), slice(1, None), 0, None, [1]]
    return x[tuple(rng.choice([*choices, *[(make_tensor(T, rng, *shape) > 0).long()] * 2]) for _ in range(3))]


def call_matmul(T, F, rng):
    inner, batch = rng.randint(1, 3), sample_ints(rng, 2, 1, 3)
    left = (*batch, rng.randint(1, 3), inner)[rng.randint(0, 3) :]
    right = rng.choice([(*batch, inner, rng.randint(1, 3))[rng.randint(0, 2) :], (inner,)])
    return make_tensor(T, rng, *left) @ make_tensor(T, rng, *right)


def call_norm(T, F, rng):
    x = make_tensor(T, rng, rng.randint(1, 2), 4, *sample_ints(rng, rng.randint(1, 3), 1, 3))
    weight = make_tensor(T, rng, 4)
    return F.batch_norm(x, weight, weight.abs(), weight), F.group_norm(x, 1, weight), F.rms_norm(x, x.shape[-1:])


PROGRAMS = [
    call_interpolate,
    call_pool,
    call_adaptive_pool,
    call_convolution,
    call_pad,
    call_fft,
    call_einsum,
    call_index,
    call_matmul,
    call_norm,
]


@pytest.mark.parametrize("seed", range(CASES))
@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_pytorch(program, seed):
    assert_agrees(lambda T: program(T, T.nn.functional, random.Random(seed)), tolerance=2e-4)
