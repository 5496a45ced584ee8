"""Overheads: small eager calls and `jit` against plain JAX, bridged ops and interchange."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import jaxstride as js
from benchmarks.timing import DEVICE, Row, Selector, make_random, time_interleaved
from jaxstride import bridge

_key = [jax.random.key(0)]


def _sample_with_new_key(x: Any) -> Any:
    """A new sample each call, as `randn` gives, needs a new key."""
    _key[0], key = jax.random.split(_key[0])
    return jax.random.normal(key, (4, 5, 6))


# name: (target, the program for T, the same in jax.numpy)
EAGER: dict[str, tuple[Any, ...]] = {
    "`add`": (1, lambda T, x: T.add(x, x), lambda x: jnp.add(x, x)),
    "`x + x`": (1, lambda T, x: x + x, lambda x: x + x),
    "`x * 0.5`": (None, lambda T, x: x * 0.5, lambda x: x * 0.5),
    "`add(out=)`": (0.8, lambda T, x: T.add(x, x, out=x), lambda x: jnp.add(x, x)),
    "`sum(1)`": (None, lambda T, x: x.sum(1), lambda x: x.sum(1)),
    "`cat`": (2, lambda T, x: T.cat([x, x]), lambda x: jnp.concatenate([x, x])),
    "`permute`": (10, lambda T, x: x.permute(2, 0, 1), lambda x: x.transpose(2, 0, 1)),
    "`permute`, then `+ 1`": (None, lambda T, x: x.permute(2, 0, 1) + 1, lambda x: x.transpose(2, 0, 1) + 1),
    "slicing": (15, lambda T, x: x[1:3, ::2], lambda x: x[1:3, ::2]),
    "slicing, then `+ 1`": (None, lambda T, x: x[1:3, ::2] + 1, lambda x: x[1:3, ::2] + 1),
    "`randn`": (10, lambda T, x: T.randn(4, 5, 6, device=DEVICE), _sample_with_new_key),
}


def _run_block(T: Any, x: Any, w: Any) -> Any:
    for _ in range(8):
        y = T.tanh(x @ w).reshape(len(x), 8, -1).swapaxes(1, 2)
        x = T.concatenate([y[:, 1:], y[:, :1] * 0.5], 1).reshape(x.shape) + x.mean(0)
    return x


def _trace_block(T: Any, *arrays: Any) -> Any:
    return jax.make_jaxpr(lambda *args: _run_block(T, *args))(*arrays)


def _measure_jit() -> Iterator[Row]:
    both = {"jaxstride": js, "jax.numpy": jnp}
    inputs = {T: (make_random(T, 500, 512), make_random(T, 512, 512) / 512) for T in both.values()}
    jitted = {T: jax.jit(functools.partial(_run_block, T)) for T in both.values()}
    runs = {name: functools.partial(jitted[T], *inputs[T]) for name, T in both.items()}
    yield Row("a jitted program", time_interleaved(runs, rounds=21), "jax.numpy", 1 / 1.03)
    traces = {name: functools.partial(_trace_block, T, *inputs[T]) for name, T in both.items()}
    yield Row("tracing it", time_interleaved(traces), "jax.numpy", 1 / 1.5)
    total = jax.jit(lambda xs: sum(jax.tree.leaves(xs)))
    calls = {name: functools.partial(total, [make_random(T, 4, 4) for _ in range(200)]) for name, T in both.items()}
    yield Row("a jitted call with 200 arguments", time_interleaved(calls), "jax.numpy", 1 / 2)


def measure_rows(is_selected: Selector) -> Iterator[Row]:
    for name, (target, program, in_jnp) in EAGER.items():
        if is_selected(name):
            calls = {
                n: functools.partial(program, T, make_random(T, 4, 5, 6))
                for n, T in (("jaxstride", js), ("PyTorch", torch))
            }
            calls["jax.numpy"] = functools.partial(in_jnp, make_random(jnp, 4, 5, 6))
            seconds = time_interleaved(calls)
            yield Row(name, seconds, "jax.numpy", target)
            if name == "`add`":
                yield Row("`add`, against PyTorch", seconds, "PyTorch", 0.35)
    if is_selected(name := "100 bridged eager ops"):
        run_ops = functools.partial(functools.reduce, lambda y, _: y + y, range(100))
        calls = {
            "jaxstride": functools.partial(bridge.function(run_ops), make_random(js, 4, 5, 6)),
            "PyTorch": functools.partial(run_ops, make_random(torch, 4, 5, 6)),
        }
        yield Row(name, time_interleaved(calls) | {"target": 100 * 30e-6}, "target", 1)
    if is_selected("jit"):
        yield from _measure_jit()


def measure_interchange(is_selected: Selector) -> Iterator[Row]:
    """A 50 MB batch of images. PyTorch's column is the copy that makes the same guarantee."""
    pixels = np.random.default_rng(0).random((83, 224, 224, 3), np.float32)
    planar, expected = pixels.transpose(0, 3, 1, 2), torch.tensor(pixels, device=DEVICE)
    actual, nhwc = js.tensor(pixels), js.tensor(planar)
    work = {
        "`from_numpy`": (lambda: js.from_numpy(pixels), lambda: torch.tensor(pixels, device=DEVICE)),
        "`from_numpy`, channels_last": (lambda: js.from_numpy(planar), lambda: torch.tensor(planar, device=DEVICE)),
        "`numpy()`": (actual.numpy, lambda: expected.to("cpu", copy=True).numpy()),
        "`numpy()`, channels_last": (nhwc.numpy, lambda: expected.to("cpu", copy=True).numpy()),
        "`js.from_dlpack`": (lambda: js.from_dlpack(expected), lambda: torch.from_dlpack(expected)),
        "`torch.from_dlpack`": (lambda: torch.from_dlpack(actual), expected.clone),
        "`torch.from_dlpack(copy=False)`": (
            lambda: torch.from_dlpack(actual, copy=False),
            lambda: torch.from_dlpack(expected),
        ),
    }
    for name, (call, peer) in work.items():
        if is_selected(name):
            yield Row(name, time_interleaved({"jaxstride": call, "PyTorch": peer}), "PyTorch")
