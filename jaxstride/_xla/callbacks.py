"""Host callbacks that give NumPy the buffers of an eager CPU kernel, without a copy."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jax import Array
from jax.experimental.buffer_callback import buffer_callback

from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Function, PyTree
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Target

_MIN_ELEMENTS_PER_THREAD = 2**16


def can_call_numpy(target: Target, x: Array, *_: Array, **__: object) -> bool:
    """The predicate of a variant that uses `call_numpy`. A traced program must hold no callback."""
    return target.is_standalone and x.size >= MIN_VARIANT_NUMEL


def call_numpy(function: Callable[..., None], results: PyTree, *arrays: Array, overwrites: bool = False) -> PyTree:
    """Call `function(*results, *arrays)` on the kernel's own buffers. If it `overwrites`, the first result starts as
    the first array, which is then not passed again."""

    def run_callback(_: object, outputs: PyTree, *inputs: object) -> None:
        function(*map(np.asarray, (*jax.tree.leaves(outputs), *inputs[overwrites:])))

    assert context.effects is not None
    context.effects.has_host_callback = True
    aliases = {0: 0} if overwrites else None
    return buffer_callback(run_callback, results, input_output_aliases=aliases, vmap_method="sequential")(*arrays)


def run_rows_in_threads(function: Function, *arrays: np.ndarray) -> None:
    """Split the first dimension among threads. NumPy's loops release the GIL."""
    rows = len(arrays[0])
    count = min(os.cpu_count() or 1, rows, max(array.size for array in arrays) // _MIN_ELEMENTS_PER_THREAD)
    if count < 2:
        return function(*arrays)
    bounds = itertools.pairwise(rows * i // count for i in range(count + 1))
    own, *others = ([array[start:end] for array in arrays] for start, end in bounds)
    with ThreadPoolExecutor(count - 1) as threads:
        pending = [threads.submit(function, *chunk) for chunk in others]
        function(*own)
    for future in pending:
        future.result()
