"""Runs a suite in several processes. They build and compile their rows at once, then time them one at a time."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import re
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

from benchmarks import timing
from benchmarks.timing import Row, Selector
from jaxstride.extend import override_variants

Suite = Callable[[Selector], Iterator[Row]]


def make_selector(pattern: str, worker_index: int = 0, worker_count: int = 1) -> Selector:
    positions = itertools.count()
    return lambda name: re.search(pattern, name) and next(positions) % worker_count == worker_index


def run_with_overrides(suite: Suite, overrides: dict[str, bool], is_selected: Selector) -> Iterator[Row]:
    with override_variants(**overrides):
        yield from suite(is_selected)


def _run_worker(connection: Connection, suite: Suite, pattern: str, worker_index: int, worker_count: int) -> None:
    @contextlib.contextmanager
    def wait_for_turn() -> Iterator[None]:
        connection.send("ready")
        connection.recv()
        try:
            yield
        finally:
            connection.send("timed")
            connection.recv()

    timing.exclusive_access = wait_for_turn
    for row in suite(make_selector(pattern, worker_index, worker_count)):
        connection.send(row)


def run_in_workers(suite: Suite, pattern: str, worker_count: int) -> Iterator[Row]:
    """Raises at the end if a worker failed. The others go on without it."""
    context, processes, active = multiprocessing.get_context("spawn"), [], []
    for worker_index in range(worker_count):
        connection, worker_connection = context.Pipe()
        processes.append(
            context.Process(target=_run_worker, args=(worker_connection, suite, pattern, worker_index, worker_count))
        )
        processes[-1].start()
        worker_connection.close()
        active.append(connection)
    while active:
        for connection in list(active):
            try:
                while isinstance(message := connection.recv(), Row):
                    yield message
            except EOFError:
                active.remove(connection)
        for connection in active:
            connection.send("time")
            connection.recv()
        for connection in active:
            connection.send("continue")
    for process in processes:
        process.join()
    if failure_count := sum(bool(process.exitcode) for process in processes):
        raise RuntimeError(f"{failure_count} of {worker_count} workers failed, so rows are missing.")
