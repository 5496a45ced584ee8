"""The bounded cache of plans."""

from __future__ import annotations

import collections
import contextlib
import itertools
import random
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from jaxstride._dispatch.numpy_plan import NumpyPlan, build_numpy_plan
from jaxstride._dispatch.plan import Plan, build_plan
from jaxstride._dispatch.program import CacheKey
from jaxstride._tensor import numpy_data
from jaxstride._tensor.forking import check_not_forked, fork_callbacks
from jaxstride._tensor.storage import StorageRequired
from jaxstride._typing import Args, KernelArguments
from jaxstride._xla import variants

MAX_PLANS = 512  # A live kernel holds about 0.3 MB.
MAX_NUMPY_PLANS = 4096  # Each holds about 10 kB. The oldest is evicted, because building it again is quick.


@dataclass(slots=True)
class _Entry:
    plan: Plan | NumpyPlan | None
    last_used: int = 0


_entries: dict[Args, _Entry] = {}
_compiled_entries: dict[Args, _Entry] = {}  # Those with XLA plans.
_numpy_keys: collections.deque[CacheKey] = collections.deque()  # The keys of the others, oldest first.
_entries_before_fork: list[_Entry] = []
_evicted_hashes: collections.deque[int] = collections.deque(maxlen=8 * MAX_PLANS)
_clock = itertools.count(1)
_eviction_rng = random.Random(0)
_lock = threading.RLock()


def get_plan(key: Args, arrays: KernelArguments) -> Plan | NumpyPlan | None:
    """The plan, or None if the op's body needs its operands' whole storages.

    `key` has the fields of a `CacheKey`. A plain tuple compares equal to one, and is faster to build.
    """
    entry = _entries.get(key) or _add_numpy_entry(CacheKey(*key), arrays) or _add_entry(CacheKey(*key), key, arrays)
    entry.last_used = next(_clock)
    return entry.plan


def get_compiled_plan(key: CacheKey, arrays: KernelArguments) -> Plan:
    """The XLA plan for a key that has a NumPy plan, and operands that NumPy cannot read."""
    entry = _entries.get((key,)) or _add_entry(key, (key,), arrays)
    entry.last_used = next(_clock)
    return cast(Plan, entry.plan)


def _add_numpy_entry(key: CacheKey, arrays: KernelArguments) -> _Entry | None:
    check_not_forked()
    if not (key.is_eager and numpy_data.is_available() and not variants.overrides):
        return None
    if (plan := build_numpy_plan(key, arrays)) is None:
        return None
    with _lock:
        if len(_numpy_keys) >= MAX_NUMPY_PLANS:
            _entries.pop(_numpy_keys.popleft(), None)
        _numpy_keys.append(key)
        return _entries.setdefault(key, _Entry(plan))


def _add_entry(key: CacheKey, entry_key: Args, arrays: KernelArguments) -> _Entry:
    check_not_forked()
    try:
        plan = build_plan(key, arrays)
    except StorageRequired:
        plan = None
    with _lock:
        if len(_compiled_entries) >= MAX_PLANS:
            # A key that was evicted before belongs to a loop with more keys than the cache holds. There the least
            # recently used plan is the next one needed, and evicting it would make every call a miss.
            items = list(_compiled_entries.items())
            is_loop = hash(entry_key) in _evicted_hashes
            victim, _ = _eviction_rng.choice(items) if is_loop else min(items, key=lambda item: item[1].last_used)
            del _compiled_entries[victim]
            _entries.pop(victim, None)
            _evicted_hashes.append(hash(victim))
        return _entries.setdefault(entry_key, _compiled_entries.setdefault(entry_key, _Entry(plan)))


def clear_plans() -> None:
    with _lock:
        for container in (_entries, _compiled_entries, _numpy_keys, _evicted_hashes):
            container.clear()


def use_numpy_kernels(mode: bool) -> None:
    """Whether small eager ops on CPU run in NumPy, which is the default. If not, each new shape compiles."""
    if mode != numpy_data.is_enabled:
        numpy_data.is_enabled = bool(mode)
        clear_plans()


@contextlib.contextmanager
def override_variants(**is_forced: bool) -> Iterator[None]:
    """For tests and benchmarks: select each named variant on every platform if True, and on none if False.

    A forced variant still needs its predicate to hold. A function that `jit` has already traced keeps its variants.
    """
    if unknown := is_forced.keys() - variants.VARIANTS.keys():
        raise ValueError(f"there is no variant {sorted(unknown)}. Use one of {sorted(variants.VARIANTS)}.")
    previous = variants.overrides
    try:
        variants.overrides = previous | is_forced
        clear_plans()
        yield
    finally:
        variants.overrides = previous
        clear_plans()


def _retire_entries() -> None:
    """Make every call miss, so that `_add_entry` raises. The plans stay alive, because freeing a kernel may block."""
    _entries_before_fork.extend(_entries.values())
    _entries.clear()


fork_callbacks.append(_retire_entries)
