"""Interleaved timing that waits for every result."""

from __future__ import annotations

import contextlib
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import jaxstride as js

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"

Call = Callable[[], Any]
Selector = Callable[[str], Any]  # Whether to run the row of this name.

# Entered for the timed part of each row. With several workers, it waits until all the others are idle.
exclusive_access: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext


class Row(NamedTuple):
    name: str
    seconds: dict[str, float]  # By implementation. "jaxstride" is always there.
    peer: str
    target: float | None = None
    error: float | None = None  # The distance between the results, relative to the norm of PyTorch's.
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.seconds[self.peer] / self.seconds["jaxstride"]


def wait_for_result(result: Any) -> None:
    if isinstance(result, torch.Tensor):
        torch.cuda.synchronize() if result.is_cuda else None
    elif isinstance(result, tuple | list) and torch.is_tensor(result[0]):
        wait_for_result(result[0])
    elif isinstance(result, js.Tensor):  # `jax.block_until_ready` would convert NumPy data.
        result.block_until_ready()
    else:
        jax.block_until_ready(result)


def _time_repeated(call: Call, count: int) -> float:
    start = time.perf_counter()
    if count > 20 or DEVICE == "cuda":  # Small calls and a GPU's calls queue up, as they do in a program.
        for _ in range(count - 1):
            call()
        wait_for_result(call())
    else:
        for _ in range(count):
            wait_for_result(call())
    return (time.perf_counter() - start) / count


def time_interleaved(implementations: dict[str, Call], rounds: int = 7, burst: float = 0.03) -> dict[str, float]:
    """The median seconds a call, over rounds in which the implementations alternate."""
    for call in implementations.values():
        wait_for_result(call())  # Compiles.
    with exclusive_access():
        counts = {}
        for name, call in implementations.items():
            once = _time_repeated(call, 1)
            rounds = 1 if once > 0.2 and burst < 0.01 else rounds
            once = _time_repeated(call, 3) if once < burst else once
            counts[name] = max(int(burst / once), 1) if once < 2e-4 else min(int(burst / once) + 1, 20)
        samples: dict[str, list[float]] = {name: [] for name in implementations}
        for _ in range(rounds):
            for name, call in implementations.items():
                time.sleep(0.01 * (DEVICE == "cpu"))  # The last implementation's threads spin for a while.
                wait_for_result(call()) if counts[name] > 1 else None
                samples[name].append(_time_repeated(call, counts[name]))
    torch.cuda.empty_cache()
    return {name: statistics.median(times) for name, times in samples.items()}


def compute_relative_error(actual: Any, expected: Any) -> float | None:
    """The norm of the difference over the norm of `expected`, across all the tensors of both. NaN equals NaN."""
    actual_value = [x for x in jax.tree.leaves(actual, is_leaf=js.is_tensor) if js.is_tensor(x)]
    expected_value = [x.detach() for x in tree_leaves(expected) if torch.is_tensor(x)]
    if not expected_value:
        return None
    squares = torch.zeros(2, dtype=torch.float64)
    for x, y in zip(actual_value, expected_value, strict=True):
        x, y = (z.to(y.device, torch.complex64 if y.is_complex() else torch.float32) for z in (torch.from_dlpack(x), y))
        difference = torch.where((x == y) | (x.isnan() & y.isnan()), 0, x - y)
        squares += torch.tensor([z.norm().item() for z in (difference, y.where(y.isfinite(), 0))]).double() ** 2
    return (squares[0] / squares[1].clamp_min(1e-300)).sqrt().item()


def make_random(T: Any, *shape: int, seed: int = 0, dtype: str = "float32") -> Any:
    """The same values in [0.5, 1.5) for T = torch, jaxstride or jax.numpy."""
    data = np.random.default_rng(seed).random(shape, np.float32) + 0.5
    if T in (torch, js):
        return T.tensor(data, device=DEVICE).to(getattr(T, dtype))
    return T.asarray(data, dtype)


def format_duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def format_table(rows: list[Row]) -> str:
    """Markdown. A ratio is the peer's time over ours."""
    names = list(dict.fromkeys(name for row in rows for name in row.seconds))
    columns: dict[str, Callable[[Row], str]] = {
        "Work": lambda row: row.name,
        **{
            name: lambda row, name=name: format_duration(row.seconds[name]) if name in row.seconds else ""
            for name in names
        },
        "Ratio": lambda row: f"{row.ratio:.2f}x",
        "Target": lambda row: f"{row.target:.3g}x{' (missed)' * (row.ratio < row.target)}" if row.target else "",
        "Error": lambda row: "" if row.error is None else f"{row.error:.0e}",
        "Note": lambda row: row.note,
    }
    columns = {head: format_cell for head, format_cell in columns.items() if any(map(format_cell, rows))}
    lines = [
        list(columns),
        ["---"] * len(columns),
        *([format_cell(row) for format_cell in columns.values()] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
