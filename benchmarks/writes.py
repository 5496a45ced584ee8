"""In-place code inside `js.functionalize`. PyTorch clones first, so that both leave their argument alone."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import jax
import torch

import jaxstride as js
from benchmarks.timing import Row, Selector, make_random, time_interleaved


def _fill_rows(x: Any) -> Any:
    for i in range(len(x)):
        x[i] = i
    return x


def _update_with_masks(x: Any) -> Any:
    x[:, ::2].mul_(0.5).add_(1)
    return x.masked_fill_(x > 1.4, 0).relu_()


WORK = {
    "filling 1,000 rows of 100 MB": (_fill_rows, (1000, 25000)),
    "four updates of 51 MB": (_update_with_masks, (3571, 3583)),
    "four updates of 120 elements": (_update_with_masks, (10, 12)),
}


def measure_rows(is_selected: Selector) -> Iterator[Row]:
    for name, (program, shape) in WORK.items():
        if is_selected(name):
            pure, x, expected = js.functionalize(program), make_random(js, *shape), make_random(torch, *shape)
            calls = {
                "jaxstride": functools.partial(pure, x),
                "jaxstride under jit": functools.partial(jax.jit(pure), x),
                "PyTorch": lambda program=program, expected=expected: program(expected.clone()),
            }
            yield Row(name, time_interleaved(calls, rounds=3), "PyTorch")
