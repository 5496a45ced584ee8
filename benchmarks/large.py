"""The headline work on large float32 tensors, against PyTorch eager."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import jaxstride as js
from benchmarks.timing import DEVICE, Row, Selector, compute_relative_error, make_random, time_interleaved

KEY = jax.random.key(0)


def _make_inputs(T: Any, shape: tuple[int, ...]) -> SimpleNamespace:
    x, y = make_random(T, *shape), make_random(T, *shape, seed=1)
    side = math.isqrt(x.size if T is jnp else x.numel())
    actual = SimpleNamespace(x=x, y=y, square=make_random(T, side, side), flat=x.reshape(-1))
    if T is not jnp:
        actual.nhwc, actual.out = (y.clone(memory_format=T.channels_last) for _ in range(2))
    return actual


def _copy_to_other_format(T: Any, t: Any) -> Any:
    t.out = T.add(t.x, t.y, out=js.donate(t.out) if T is js else t.out)
    return t.out


def _make_window_sum(size: int, step: int) -> tuple[Any, Any]:
    return (
        lambda T, t: t.flat.unfold(0, size, step).sum(-1),
        lambda t: jax.lax.reduce_window(t.flat, 0.0, jax.lax.add, (size,), (step,), "VALID"),
    )


def _make_attention(queries: int, keys: int) -> Any:
    @functools.cache
    def make_operands(T: Any) -> list[Any]:
        return [make_random(T, 2, 6, length, 64, seed=i) for i, length in enumerate((queries, keys, keys))]

    return lambda T, t: T.nn.functional.scaled_dot_product_attention(*make_operands(T), is_causal=queries > 1)


def _sample_normal(t: Any) -> Any:
    return t.x + t.y * jax.random.normal(KEY, t.x.shape)


# name: (target on CPU, target on GPU, the program for T, the same work in jax.numpy)
WORK: dict[str, tuple[Any, ...]] = {
    "`add`": (2, 0.95, lambda T, t: T.add(t.x, t.y), lambda t: t.x + t.y),
    "`cat`": (2, 0.95, lambda T, t: T.cat([t.x, t.y]), lambda t: jnp.concatenate([t.x, t.y])),
    "`cat(dim=1)`": (2, 0.95, lambda T, t: T.cat([t.x, t.y], 1), lambda t: jnp.concatenate([t.x, t.y], 1)),
    "`add`, read by NumPy": (2, None, lambda T, t: np.asarray(T.add(t.x, t.y).cpu())[0].sum(), None),
    "`add`, contiguous + channels_last": (1.2, 2, lambda T, t: T.add(t.x, t.nhwc), None),
    "`add` into a donated `out=` of another format": (1, 3, _copy_to_other_format, None),
    "`add` into `out=empty(...)`": (
        0.9,
        0.95,
        lambda T, t: T.add(t.x, t.y, out=T.empty(t.x.shape, device=DEVICE)),
        None,
    ),
    "`permute(0, 2, 3, 1).contiguous()`": (
        1.2,
        2,
        lambda T, t: t.x.permute(0, 2, 3, 1).contiguous(),
        lambda t: t.x.transpose(0, 2, 3, 1),
    ),
    "`stack(dim=-1)`": (1.2, 2, lambda T, t: T.stack([t.x, t.y], -1), lambda t: jnp.stack([t.x, t.y], -1)),
    "`x.mT * 2`": (0.6, 0.85, lambda T, t: t.square.mT * 2, lambda t: t.square.mT * 2),
    "`randn`": (2.5, 1, lambda T, t: T.randn(t.x.shape, device=DEVICE), lambda t: jax.random.normal(KEY, t.x.shape)),
    "`normal(mean, std)`": (2.5, 2, lambda T, t: T.normal(t.x, t.y), _sample_normal),
    "`sort`": (2, None, lambda T, t: t.x[:16].sort(), None),
    "`argsort(0)`": (2, None, lambda T, t: t.flat[: 2**22].argsort(0), None),
    "`median(1)`": (2, None, lambda T, t: t.x[:16].median(1), None),
    "causal attention, 900 tokens": (1.3, None, _make_attention(900, 900), None),
    "attention of one query over 4,096 keys": (1, None, _make_attention(1, 4096), None),
    "`unfold(0, 16, 1).sum(-1)`": (0.7, 1, *_make_window_sum(16, 1)),
    "`unfold(0, 512, 128).sum(-1)`": (0.7, 1, *_make_window_sum(512, 128)),
    "to channels_last, then `+ 1`": (None, None, lambda T, t: t.x.contiguous(memory_format=T.channels_last) + 1, None),
    "to channels_last, then export to PyTorch": (
        None,
        None,
        lambda T, t: torch.from_dlpack(t.x.contiguous(memory_format=T.channels_last)),
        None,
    ),
}


def _run_pipeline(T: Any, x: Any, y: Any, **key: Any) -> Any:
    return T.cat([T.add(x, T.normal(y, 1.0, **key)), x])


def measure_rows(is_selected: Selector, seed: int = 0) -> Iterator[Row]:
    """On about 50 MB, and eight times that on a GPU."""
    on_gpu = DEVICE == "cuda"
    sides = np.random.default_rng(seed).integers(30, 100, 3).tolist()
    shape = (round(12.8e6 * (8 if on_gpu else 1) / math.prod(sides)), *sides)
    print("Shape:", shape)
    actual, expected, unbatched = (_make_inputs(T, shape) for T in (js, torch, jnp))
    for name, (*targets, program, in_jnp) in WORK.items():
        if is_selected(name):
            calls = {
                "jaxstride": functools.partial(program, js, actual),
                "PyTorch": functools.partial(program, torch, expected),
            }
            if in_jnp:
                calls["jax.numpy"] = functools.partial(in_jnp, unbatched)
            is_random = name.startswith(("`randn", "`normal"))
            error = (
                None
                if is_random
                else compute_relative_error(
                    js.as_tensor(calls["jaxstride"]()) if "export" in name else calls["jaxstride"](), calls["PyTorch"]()
                )
            )
            yield Row(name, time_interleaved(calls, rounds=5), "PyTorch", targets[on_gpu], error)
    if is_selected(name := "compiled `cat([add(x, normal(y)), x])`"):
        jitted, reference_fn = (jit(lambda x, y, key: _run_pipeline(js, x, y, key=key)) for jit in (js.jit, jax.jit))
        eager = functools.partial(_run_pipeline, torch)
        calls = {
            "jaxstride": functools.partial(jitted, actual.x, actual.y, KEY),
            "`jax.jit`": functools.partial(reference_fn, actual.x, actual.y, KEY),
            "PyTorch": functools.partial(eager, expected.x, expected.y),
            "torch.compile": functools.partial(torch.compile(eager, dynamic=False), expected.x, expected.y),
        }
        seconds = time_interleaved(calls, rounds=5)
        yield Row(name, seconds, "PyTorch", 4)
        yield Row("the same against torch.compile", seconds, "torch.compile", 1.5 if on_gpu else 3)
