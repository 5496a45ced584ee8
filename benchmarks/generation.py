"""Decoding with SmolLM2-135M, against its own `generate` in PyTorch and against the time to read its weights."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import torch

from benchmarks.timing import DEVICE, Row, Selector, time_interleaved
from jaxstride import bridge

TOKEN_COUNT = 64


def measure_rows(is_selected: Selector) -> Iterator[Row]:
    from examples import smollm

    model, tokenizer = smollm.load_model()
    model, prompt = model.to(DEVICE), smollm.encode_question(tokenizer, "Why is the sky blue?").to(DEVICE)
    weights = torch.cat([x.detach().flatten() for x in model.parameters()])
    options = {"max_new_tokens": TOKEN_COUNT, "min_new_tokens": TOKEN_COUNT, "do_sample": False}
    for batch_size in (1, 8):
        if is_selected(name := f"{batch_size} x {TOKEN_COUNT} tokens after a prompt of {prompt.shape[1]}"):
            calls = {
                "jaxstride": functools.partial(bridge.generate, model, prompt.expand(batch_size, -1), **options),
                "PyTorch": functools.partial(model.generate, prompt.expand(batch_size, -1), **options),
                "reading the weights": lambda: [weights.sum() for _ in range(TOKEN_COUNT)],
            }
            assert calls["jaxstride"]().tolist() == calls["PyTorch"]().tolist()
            yield Row(name, time_interleaved(calls, rounds=1), "PyTorch", 2 if DEVICE == "cpu" else 3)
