"""The first call on a new shape, which runs in NumPy if it is small: for each op, and for scripts."""

from __future__ import annotations

import functools
import itertools
import statistics
import time
import warnings
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxstride as js
from benchmarks.cases import list_registered_ops, make_case
from benchmarks.timing import Row, Selector, time_interleaved, wait_for_result

# name: (the target in seconds, the program)
OPS: dict[str, Any] = {
    "`x + x`": (2e-4, lambda T, x: x + x),
    "`exp`": (2e-4, lambda T, x: T.exp(x)),
    "`cat`": (2e-4, lambda T, x: T.concatenate([x, x])),
    "`sum(0)`": (2e-3, lambda T, x: x.sum(0)),
    "`softmax`": (2e-3, lambda T, x: (jax.nn if T is jnp else T).softmax(x, -1)),
}
MEDIAN_TARGET_SECONDS, SCRIPT_TARGET = 2e-3, 20


def _make_array(T: Any, *shape: int) -> Any:
    return (jax.device_put if T is jnp else js.tensor)(np.random.default_rng(0).random(shape, np.float32))


def _run_k_means(T: Any, size: int) -> Any:
    points = _make_array(T, 20 * size, 4)
    centers = points[:4]
    for _ in range(5):
        labels = ((points[:, None] - centers) ** 2).sum(-1).argmin(1)
        centers = T.stack([points[labels == i].mean(0) for i in range(4)])
    return centers


def _run_growing_cache(T: Any, size: int) -> Any:
    keys = x = _make_array(T, 1, size)
    for _ in range(15):
        x = T.tanh((jax.nn if T is jnp else T).softmax(x @ keys.T, -1) @ keys)
        keys = T.concatenate([keys, x])
    return x


SCRIPTS = {"k-means with masks": _run_k_means, "attention over a growing cache": _run_growing_cache}


def _time_once(call: Any) -> float:
    start = time.perf_counter()
    wait_for_result(call())
    return time.perf_counter() - start


def _measure_every_op() -> Row:
    """Each op has run once before, on another shape."""
    seconds = []
    for name, function in list_registered_ops().items():
        seconds.append(
            [_time_once(make_case(name, function, 0, "float32", n).bind_arguments(js)) for n in (600, 150)][1]
        )
    median, slow_count = statistics.median(seconds), sum(x > 0.015 for x in seconds)
    note = f"{slow_count} of {len(seconds)} take over 15 ms"
    return Row("the median op", {"jaxstride": median, "target": MEDIAN_TARGET_SECONDS}, "target", 1, note=note)


def measure_rows(is_selected: Selector) -> Iterator[Row]:
    warnings.simplefilter("ignore")
    libraries, sizes = {"jaxstride": js, "jax.numpy": jnp}, itertools.count(20)
    for name in filter(is_selected, OPS):
        target, program = OPS[name]
        seconds = {
            label: statistics.median(
                _time_once(functools.partial(program, T, _make_array(T, next(sizes), 16))) for _ in range(15)
            )
            for label, T in libraries.items()
        }
        yield Row(name, seconds | {"target": target}, "target", 1)
    if is_selected("the median op"):
        yield _measure_every_op()
    for name in filter(is_selected, SCRIPTS):
        calls = {label: lambda T=T, name=name: SCRIPTS[name](T, next(sizes)) for label, T in libraries.items()}
        yield Row(name, time_interleaved(calls, rounds=1), "jax.numpy", SCRIPT_TARGET)
