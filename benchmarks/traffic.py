"""The memory traffic and kernel launches of each op and its gradient, as compiled for an H100. Nothing runs.

A ratio is the traffic over the bytes of the program's own operands and results.
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import statistics
import sys
import warnings
from collections.abc import Iterator
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu"  # Without a GPU, starting the CUDA backend may crash.

import jax

import jaxstride as js
from benchmarks import training_traffic
from benchmarks.cases import list_registered_ops, make_case
from benchmarks.h100 import H100
from benchmarks.kernel_traffic import Traffic, add_backward_pass, measure_traffic

TARGET_RATIO = 1.5


def _bind_tensors(call: functools.partial[Any]) -> tuple[Any, ...]:
    """`call` as a function of its Tensors, and those Tensors."""
    leaves, structure = jax.tree.flatten((call.args, call.keywords), is_leaf=js.is_tensor)
    tensors = {i: x for i, x in enumerate(leaves) if js.is_tensor(x)}
    keywords = {"key": jax.random.key(0)} if call.func.op.signature.is_random else {}

    def run_op(tensors: dict[int, Any]) -> Any:
        args, kwargs = jax.tree.unflatten(structure, (dict(enumerate(leaves)) | tensors).values())
        return call.func(*args, **kwargs | keywords)

    return run_op, tensors


def measure_ops(h100: H100, pattern: str, seed: int) -> Iterator[tuple[str, Traffic]]:
    for name, function in list_registered_ops().items():
        if re.search(pattern, name):
            case = make_case(name, function, seed)
            try:
                program = _bind_tensors(case.bind_arguments(js))
                yield case.label, measure_traffic(h100, *program)
                yield f"{case.label}, with its gradient", measure_traffic(h100, *add_backward_pass(*program))
            except (NotImplementedError, RuntimeError, TypeError, ValueError) as error:
                print(f"skipped {name}: {str(error)[:80]}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("--only", default="", help="measure the ops whose name matches this regular expression")
    parser.add_argument("--seed", type=int, default=0, help="for the shapes and settings")
    parser.add_argument("--training", action="store_true", help="measure training steps of models instead of ops")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.training:
        return training_traffic.print_table(H100(), args.only)
    ratios = []
    print("| Work | MB | Launches | Ratio |\n| --- | --- | --- | --- |")
    for label, traffic in measure_ops(H100(), args.only, args.seed):
        ratios.append(max(traffic.ratio, 1))
        print(
            f"| {label} | {traffic.byte_count / 1e6:.0f} | {traffic.launch_count} | {traffic.ratio:.2f}x |", flush=True
        )
    mean, median = statistics.geometric_mean(ratios), statistics.median(ratios)
    print(f"\n{len(ratios)} programs: median {median:.2f}x, geometric mean {mean:.2f}x. The target is {TARGET_RATIO}x.")


if __name__ == "__main__":
    main()
