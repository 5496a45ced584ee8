"""Raises for XLA work in a process that was forked after XLA started, which would deadlock on missing threads."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from jaxstride._jax_internals import backends_are_initialized

_is_forked = False
fork_callbacks: list[Callable[[], None]] = []  # Called in such a process, right after the fork.


def _record_fork() -> None:
    global _is_forked
    _is_forked = backends_are_initialized()
    for callback in fork_callbacks if _is_forked else ():
        callback()


def check_not_forked() -> None:
    if _is_forked:
        raise RuntimeError(
            "this process was forked after JAX started its threads, so XLA would hang here. Start workers with "
            '"spawn" or "forkserver", as in DataLoader(..., multiprocessing_context="forkserver").'
        )


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_record_fork)
