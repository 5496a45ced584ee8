"""PyTorch's default generator inside a bridged call, as a JAX key and a count of random ops."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import torch

import jaxstride as js
from jaxstride._dispatch.generator import resolve_key
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.thread_local_state import get_bridge_mode, is_eager
from jaxstride.bridge import _internals

type _Words = jax.Array | np.ndarray  # The data of a key, or an empty array.
_KEY_KIND = "threefry2x32"


class RngState:
    def __init__(self, key: Key) -> None:
        self.set_key(key)

    def set_key(self, key: Key, words: _Words | None = None) -> None:
        self.key, self._op_count, self._words = key, 0, words

    @contextlib.contextmanager
    def substitute_key(self, key: Key) -> Iterator[None]:
        """Use `key` inside the context, and restore the current state afterwards."""
        saved = vars(self).copy()
        try:
            self.set_key(key)
            yield
        finally:
            vars(self).update(saved)

    def split_key(self) -> Key:
        """A distinct key for each random op, derived from its position in the program."""
        if self.key is None:
            return None
        self._op_count += 1
        return jax.random.fold_in(self.key, self._op_count - 1)

    def set_words(self, words: _Words) -> None:
        self.set_key(jax.random.wrap_key_data(jnp.asarray(words), impl=_KEY_KIND) if words.size else None, words)

    def get_words(self) -> _Words:
        """The state from which `set_words` repeats the following random ops. It is empty under a trace with no key."""
        if self._words is None or self._op_count:
            key = self.split_key() if self.key is not None or not is_eager() else resolve_key(None, None)
            self.set_words(
                np.zeros(0, np.uint32) if key is None else js.randint(2**32, (2,), key=key).to(js.uint32).jax()
            )
        assert self._words is not None
        return self._words


def manual_seed(seed: int, *_: object, **__: object) -> torch.Generator:
    get_bridge_mode().rng.set_key(jax.random.key(int(seed) % 2**32))
    return torch.default_generator


def get_rng_state() -> torch.Tensor:
    words = get_bridge_mode().rng.get_words()
    return get_bridge_mode().wrap_tensor(
        js.asarray(words).view(js.uint8) if words.size else js.zeros(0, dtype=js.uint8)
    )


def set_rng_state(new_state: torch.Tensor) -> None:
    if new_state.numel() in (0, 8):
        state = get_bridge_mode().lift_tensor(new_state).elem
        get_bridge_mode().rng.set_words(state.view(js.uint32).jax() if state.numel() else np.zeros(0, np.uint32))
    else:  # A real generator state, from outside the call.
        with _internals.disable_dispatch_modes():
            checksum = zlib.crc32(new_state.numpy().tobytes())
        get_bridge_mode().rng.set_key(jax.random.key(checksum))
