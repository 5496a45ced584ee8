"""Short programs at the places where JAX's defaults differ from PyTorch's in silence."""

import numpy as np
import pytest
from support.oracle import assert_agrees

import jaxstride as js

NAN = float("nan")


def make_random(T, *shape):
    return T.tensor(np.random.default_rng(0).standard_normal(shape).astype(np.float32))


def make_channels_last(T, *shape):
    return make_random(T, *shape).contiguous(memory_format=T.channels_last)


PROGRAMS = [
    lambda T, F: T.arange(3, out=T.zeros(6)[::2]),
    lambda T, F: T.arange(np.int64(3)),
    lambda T, F: T.zeros(np.int64(2), T.tensor(3)),
    lambda T, F: T.zeros([np.int32(2)]),
    lambda T, F: T.full([2], np.float32(1.5)),
    lambda T, F: T.full_like(make_random(T, 2), float("inf"), dtype=T.half),
    lambda T, F: T.full((2,), 1e10, dtype=T.half),
    lambda T, F: make_random(T, 2, 3).half().masked_fill(T.tensor([True, False, True]), -1e9),
    lambda T, F: T.where(make_random(T, 3) > 0, 1, 0),
    lambda T, F: T.where(make_random(T, 3) > 0, 1.0, make_random(T, 3).half()),
    lambda T, F: T.where(make_random(T, 3) > 0, make_random(T, 3).half(), -1e9),
    lambda T, F: T.where(make_random(T, 3) > 0),
    lambda T, F: make_random(T, 2, 3).view(-1, np.int64(2)),
    lambda T, F: make_random(T, 2, 3).sum(np.int64(1)),
    lambda T, F: make_random(T, 2, 3).max(np.int64(1)),
    lambda T, F: F.fold(make_random(T, 1, 4, 4) > 7, 3, 2),
    lambda T, F: make_random(T, 2, 3).to(device="cpu", dtype=T.half, non_blocking=True),
    lambda T, F: make_random(T, 2, 3).t()[:, :1].to(T.half),
    lambda T, F: T.tensor([1 + 2j]).abs(),
    lambda T, F: T.tensor([[1 + 2j, 3]]).t().abs(),
    lambda T, F: T.tensor([5, -5]) % 3,
    lambda T, F: T.tensor([5, -5]) // -3,
    lambda T, F: T.tensor([5.0, -5.0, 0.0, 6.0]) % -3,
    lambda T, F: 7 // T.tensor([2, -2]),
    lambda T, F: 2 ** T.tensor([3, 0]),
    lambda T, F: 2.0 ** T.tensor([3, -1]),
    lambda T, F: T.tensor([2, 3]) ** 0.5,
    lambda T, F: T.tensor([2, -1, 1, 0]) ** T.tensor([-1, -3, -2, 0]),
    lambda T, F: T.tensor([200], dtype=T.uint8) > -1,
    lambda T, F: T.tensor([200], dtype=T.uint8) == 456,
    lambda T, F: T.tensor([200], dtype=T.uint8) < 300,
    lambda T, F: T.tensor([200], dtype=T.uint8) / 2,
    lambda T, F: T.tensor([200], dtype=T.uint8).sum(),
    lambda T, F: T.tensor([200], dtype=T.uint8).clamp(-1, 100),
    lambda T, F: T.tensor([0.1], dtype=T.half) == 0.1,
    lambda T, F: T.tensor([2.5, 3.5, -0.5]).round(),
    lambda T, F: T.tensor([1.0, NAN, 3]).max(0),
    lambda T, F: T.tensor([1.0, NAN, 3]).min(0),
    lambda T, F: T.tensor([1.0, NAN, 3]).argmin(),
    lambda T, F: T.tensor([1.0, NAN, 3]).topk(2, largest=False),
    lambda T, F: T.tensor([1.0, NAN, 3]).topk(2),
    lambda T, F: T.tensor([1.0, NAN, 3]).sort(descending=True),
    lambda T, F: T.tensor([1.0, NAN, 3, NAN]).unique(),
    lambda T, F: T.tensor([1.0, NAN, 3]).median(),
    lambda T, F: T.tensor([1.0, NAN, 3]).cummax(0),
    lambda T, F: T.tensor([1e-3, 8.0]).log2(),
    lambda T, F: T.tensor([8.0, 1024, 2.0**20, 2.0**13, 2.0**15, 2.0**26]).log2().floor(),
    lambda T, F: T.tensor([1e3, 1e5, 1e9, 10, 100]).log10().floor(),
    lambda T, F: make_random(T, 2, 3)[np.array([1, 0])],
    lambda T, F: make_random(T, 2, 3)[np.array([True, False])],
    lambda T, F: make_random(T, 2, 3)[np.int64(1), np.int32(0)],
    lambda T, F: T.tensor([np.float32(1), 2]),
    lambda T, F: T.tensor([np.arange(2), np.arange(2)]),
    lambda T, F: T.tensor(np.float16(1)),
    lambda T, F: T.tensor([NAN], dtype=T.int32),
    lambda T, F: T.tensor(np.arange(6).reshape(2, 3).T),
    lambda T, F: T.as_tensor(np.arange(6).reshape(2, 3).T, dtype=T.float32),
    lambda T, F: T.tensor(np.array([1, 2], dtype=np.uint16)).int(),
    lambda T, F: T.tensor(np.zeros((0, 3), "f")).shape,
    lambda T, F: T.cat((make_random(T, 1, 2),) * 3, dim=np.int64(1)),
    lambda T, F: T.einsum("ij->ji", make_random(T, 2, 3)),
    lambda T, F: T.einsum("ii", make_random(T, 3, 3)),
    lambda T, F: T.einsum("bhqd,bhkd->bhqk", make_random(T, 2, 3, 4, 5), make_random(T, 2, 6, 3, 5).transpose(1, 2)),
    lambda T, F: T.einsum("bhqk,bkhd->bqhd", make_random(T, 2, 3, 4, 6), make_random(T, 2, 6, 3, 5)),
    lambda T, F: T.einsum("...i,ij", [make_random(T, 2, 3, 4), make_random(T, 4, 5)]),
    lambda T, F: T.einsum("i,j->ji", make_random(T, 2), make_random(T, 3)),
    lambda T, F: F.linear(make_channels_last(T, 2, 3, 4, 5), make_random(T, 6, 5), make_random(T, 6)),
    lambda T, F: F.interpolate(make_channels_last(T, 2, 3, 9, 11), (4, 5), mode="bilinear", antialias=True),
    lambda T, F: F.interpolate(make_random(T, 2, 3, 9, 11), (14, 5), mode="bicubic", antialias=True),
    lambda T, F: F.interpolate(make_channels_last(T, 1, 3, 1, 1), scale_factor=2),
    lambda T, F: F.interpolate(make_channels_last(T, 2, 1, 4, 4), scale_factor=2.0, mode="bilinear"),
    lambda T, F: F.interpolate(make_random(T, 1, 2, 7, 7), size=T.Size([30, 23])),
    lambda T, F: F.dropout(make_channels_last(T, 2, 3, 4, 5), 0.3).stride(),
    lambda T, F: F.conv2d(make_channels_last(T, 2, 1, 4, 5), make_random(T, 3, 1, 1, 1)),
    lambda T, F: F.conv2d(make_random(T, 2, 4, 4, 5), make_channels_last(T, 3, 4, 1, 1)),
    lambda T, F: F.conv2d(make_channels_last(T, 2, 4, 1, 1), make_random(T, 3, 4, 1, 1)),
    lambda T, F: F.conv2d(
        make_channels_last(T, 2, 4, 5, 5),
        make_random(T, 8, 1, 3, 3),
        groups=4,
        stride=2,
        padding=(1, 2),
        dilation=(1, 2),
    ),
    lambda T, F: F.group_norm(make_random(T, 2, 5, 4).transpose(1, 2), 2),
    lambda T, F: F.batch_norm(make_random(T, 2, 5, 4).transpose(1, 2), None, None, training=True),
    lambda T, F: F.layer_norm(make_random(T, 2, 4).half(), (4,), make_random(T, 4)),
    lambda T, F: F.cross_entropy(make_random(T, 3, 4), T.tensor([0, -100, 3]), label_smoothing=0.1),
    lambda T, F: F.scaled_dot_product_attention(*[make_random(T, 2, 5, 3, 8).transpose(1, 2)] * 3, is_causal=True),
    lambda T, F: F.scaled_dot_product_attention(
        make_random(T, 2, 5, 4, 8).transpose(1, 2), *[make_random(T, 2, 2, 5, 8)] * 2, enable_gqa=True
    ),
    lambda T, F: F.pad(make_channels_last(T, 2, 3, 4, 5), (1, -1, 0, 2), value=2),
    lambda T, F: F.one_hot(T.tensor([[0, 2], [1, 1]]).t()),
    lambda T, F: T.normal(make_channels_last(T, 2, 3, 4, 5), 1.0).stride(),
    lambda T, F: T.normal(make_channels_last(T, 2, 3, 4, 5), make_channels_last(T, 2, 3, 4, 5).abs()).stride(),
    lambda T, F: T.normal(0.0, make_channels_last(T, 2, 3, 4, 5).abs()).stride(),
    lambda T, F: T.normal(mean=make_random(T, 2), std=T.ones(2).half()).dtype == T.float32,
    lambda T, F: T.normal(make_random(T, 2).half(), T.ones(2)).dtype == T.float32,
    lambda T, F: T.normal(T.arange(3), 1.0),
    lambda T, F: T.normal(make_random(T, 3), T.ones(3).int()).shape,
    lambda T, F: T.sort(make_random(T, 3, 4), out=(T.zeros(4, 3).t(), T.zeros(0, dtype=T.long))),
    lambda T, F: T.max(make_random(T, 3, 4), 1, out=(T.zeros(6)[::2], T.zeros(3, dtype=T.long))),
    lambda T, F: T.linalg.inv(T.zeros(2, 2)),
    lambda T, F: T.linalg.cholesky(-T.eye(2)),
    lambda T, F: np.float32(2) - make_random(T, 2),
    lambda T, F: T.empty(2, 3, out=T.zeros(3, 2).t()).stride(),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_pytorch(program):
    assert_agrees(lambda T: program(T, T.nn.functional))


def test_a_long_float_range_rounds_each_value_once():
    expected = np.arange(2**24 - 5, 2**24 + 2**17).astype(np.float32)
    np.testing.assert_array_equal(js.arange(2.0**24 - 5, 2**24 + 2**17), expected)
