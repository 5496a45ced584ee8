"""The Philox state of a random op, which comes from a JAX key or, in eager code, from a Generator."""

from __future__ import annotations

import hashlib
import itertools
import multiprocessing
import os
import secrets
import struct
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxstride._tensor import devices
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import context, is_eager
from jaxstride._typing import Args, Kwargs

_pack = struct.Struct("=QQ").pack


def _check_eager(action: str) -> None:
    if not is_eager() and context.observer is None:
        raise RuntimeError(
            f"{action} under a JAX transformation would freeze one sample into the function or "
            "share it across the batch. Pass key=jax.random.key(...) to the random op instead."
        )


_SEED_SETTING = "jaxstride_seed"


class _ChildSeed:
    """A seed in the config that `multiprocessing` pickles for a spawned process. It unpickles as an int."""

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        default_generator._count_fork()
        return int, (default_generator._derive_child_seed(),)


def _publish_child_seed() -> object:
    """Put a `_ChildSeed` in the process config, and return the seed that this process inherited there."""
    settings = vars(multiprocessing.current_process())["_config"]
    inherited, settings[_SEED_SETTING] = settings.get(_SEED_SETTING), _ChildSeed()
    return inherited


class Generator:
    """The state of a random number generator for eager ops on one device. It is thread-safe."""

    def __init__(self, device: devices.DeviceLike = "cpu") -> None:
        self.device = devices.device(device)
        if self.device != devices.device("cpu"):  # Resolving the CPU device would start JAX at import.
            devices.resolve_device(self.device)
        self._reset_state(0x6A61787374726964)

    def _reset_state(self, seed: int, call_count: int = 0) -> None:
        self._state = seed, itertools.count(call_count)  # next() on a count is atomic.
        self._forks, self._process = 0, multiprocessing.current_process()

    def manual_seed(self, seed: int) -> Generator:
        """Reset the state to `seed`, and return the generator."""
        _check_eager("manual_seed: seeding")
        if not -(2**63) <= int(seed) < 2**64:
            raise ValueError(f"manual_seed: {seed} does not fit 64 bits. Use a smaller seed.")
        if context.observer is None:
            self._reset_state(int(seed) % 2**64)
        return self

    def seed(self) -> int:
        """Reset the state to a seed from the operating system, and return that seed."""
        return self.manual_seed(secrets.randbits(64)).initial_seed()

    def initial_seed(self) -> int:
        """The most recent seed."""
        return self._state[0]

    def __getstate__(self) -> tuple[int, str, int, int]:
        seed, call_count = self._state
        position = next(call_count)
        self._reset_state(seed, position)
        return 1, str(self.device), seed, position

    def __setstate__(self, state: tuple[int, str, int, int]) -> None:
        match state:
            case (1, str(device), int(seed), int(position)) if 0 <= min(seed, position) <= max(seed, position) < 2**64:
                self.device = devices.device(device)
                self._reset_state(seed, position)
            case _:
                raise RuntimeError(f"pickle: this Generator is damaged, or from a newer jaxstride: {state!r}.")

    def _count_fork(self) -> None:
        self._forks += 1

    def _derive_child_seed(self) -> int:
        """The seed of a child process, which is distinct from the parent's and determined by it."""
        seed, call_count = self._state
        digest = hashlib.blake2b(repr((seed, repr(call_count), self._forks)).encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    def _inherit_seed(self) -> None:
        """Runs at the first random op in a spawned worker, whose imports ran before it had its parent's settings."""
        self._process = multiprocessing.current_process()
        if self is default_generator and type(seed := _publish_child_seed()) is int:
            self._reset_state(seed)

    def _advance_stream(self) -> np.ndarray:
        _check_eager("a draw without key=")
        if self._process is not multiprocessing.current_process():
            self._inherit_seed()
        seed, call_count = self._state
        # The counter starts at 1, because a JAX key's Philox state has 0 there. `explain` does not advance it.
        return np.frombuffer(_pack(seed, 1 if context.observer else next(call_count) + 1), np.uint32)


Generator.__module__ = "jaxstride"
default_generator = Generator()
default_generator._reset_state(_seed if type(_seed := _publish_child_seed()) is int else secrets.randbits(64))
if sys.platform != "win32":
    os.register_at_fork(
        before=default_generator._count_fork,
        after_in_child=lambda: default_generator._reset_state(default_generator._derive_child_seed()),
    )


def manual_seed(seed: int) -> Generator:
    """Seed the random ops that get neither `key=` nor `generator=`."""
    return default_generator.manual_seed(seed)


def stream_of(key: Any) -> jax.Array:
    """Inside a kernel: the Philox state for `key`, as four uint32 words."""
    typed = jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    words = jax.random.key_data(key) if typed else key
    if key.ndim if typed else words.dtype != np.uint32 or words.shape not in ((1,), (2,), (4,)):
        raise TypeError(
            f"key= must be one JAX key, got {key.dtype} of shape {key.shape}. "
            "Use jax.random.key(seed), and jax.vmap over several."
        )
    return jnp.pad(words, (0, 4 - words.size))


def resolve_key(key: Key, generator: Generator | None) -> Key:
    if key is None:
        return (generator or default_generator)._advance_stream()
    if generator is not None or not isinstance(key, jax.Array | np.ndarray):
        raise TypeError(f"got key={key!r}. Pass either key=jax.random.key(seed) or generator=, not both.")
    return key


def _check_generator_device(generator: Generator, arguments: Args, factory_keywords: Kwargs | None) -> None:
    """Default a factory's `device=` to that of `generator`, and raise for operands on another type of device."""
    if not isinstance(generator, Generator):
        raise TypeError(f"generator= got {generator!r}. Pass a js.Generator, or a JAX key as key=.")
    operand_devices = [x.device for x in arguments if isinstance(x, Tensor)]
    if factory_keywords is not None:
        requested = factory_keywords.get("device")
        if requested is not None:
            operand_devices = [devices.device(next(iter(getattr(requested, "device_set", [requested]))))]
        elif not operand_devices:
            factory_keywords["device"] = generator.device
    if operand_devices and operand_devices[0].type != generator.device.type:
        raise RuntimeError(
            f'the generator is for {generator.device}. Use js.Generator("{operand_devices[0].type}") here.'
        )


def supply_key(args: Args, kwargs: Kwargs, creates: bool) -> None:
    """Set `kwargs["key"]` for a random op, from `generator=` if no key was passed."""
    generator = kwargs.pop("generator", None)
    if generator is not None and generator is not default_generator:
        _check_generator_device(generator, (*args, *kwargs.values()), kwargs if creates else None)
    kwargs["key"] = resolve_key(kwargs.get("key"), generator)
