"""Times jaxstride beside PyTorch and plain JAX, on the GPU if JAX sees one."""

from __future__ import annotations

import argparse
import functools
import json
import os
import platform
import statistics
import sys

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.

import jax
import torch

from benchmarks import breadth, chart, first_calls, generation, large, models, small, workers, writes
from benchmarks.timing import DEVICE, Row, format_table

SUITES = {
    "large": large.measure_rows,
    "small": small.measure_rows,
    "first-calls": first_calls.measure_rows,
    "interchange": small.measure_interchange,
    "writes": writes.measure_rows,
    "breadth": breadth.measure_rows,
    "backward": functools.partial(breadth.measure_rows, backward=True),
    "generation": generation.measure_rows,
    "models": models.measure_rows,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", default=["large", "small"], help=", ".join(SUITES))
    parser.add_argument("--only", default="", help="run the rows whose name matches this regular expression")
    parser.add_argument(
        "--seed", type=int, default=0, help="for the shapes and settings of large, breadth and backward"
    )
    parser.add_argument("--chart", help="draw the ratios of the breadth suite to this image file")
    parser.add_argument("--gpu", action="store_true", help="stop unless both libraries see a GPU")
    parser.add_argument("--workers", type=int, default=0, help="build and compile the rows in this many processes")
    parser.add_argument("--output", help="append each row to this file as a line of JSON")
    parser.add_argument("--force", nargs="+", default=[], metavar="VARIANT", help="select these on every platform")
    parser.add_argument("--disable", nargs="+", default=[], metavar="VARIANT", help="never select these")
    args = parser.parse_args()
    if (args.gpu or DEVICE == "cuda") and not (DEVICE == "cuda" and torch.cuda.is_available()):
        parser.error(f"JAX runs on {DEVICE}, and PyTorch sees {torch.cuda.device_count()} GPUs. Both need a GPU.")
    if unknown := set(args.suites) - SUITES.keys():
        parser.error(f"unknown suites {sorted(unknown)}. Choose from {list(SUITES)}.")
    return args


def main() -> None:
    args = parse_arguments()
    print(
        f"{jax.devices()[0].device_kind}, {os.cpu_count()} {platform.machine()} cores, "
        f"JAX {jax.__version__}, PyTorch {torch.__version__}"
    )
    for name in args.suites:
        rows: list[Row] = []
        is_seeded = name in ("large", "breadth", "backward")
        suite = functools.partial(SUITES[name], **{"seed": args.seed} if is_seeded else {})
        overrides = dict.fromkeys(args.force, True) | dict.fromkeys(args.disable, False)
        suite = functools.partial(workers.run_with_overrides, suite, overrides)
        for row in (
            workers.run_in_workers(suite, args.only, args.workers)
            if args.workers
            else suite(workers.make_selector(args.only))
        ):
            print(f"{row.ratio:7.2f}x {row.name}", file=sys.stderr)
            rows.append(row)
            if args.output:
                with open(args.output, "a", encoding="utf-8") as output:
                    print(json.dumps({"suite": name, **row._asdict()}), file=output)
        if name == "breadth" and args.chart:
            chart.draw_chart(rows, args.chart)
        if is_seeded and name != "large":
            rows.sort(key=lambda row: row.ratio)
        print(f"\n## {name}\n\n{format_table(rows)}")
        if ratios := [row.ratio for row in rows]:
            print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}x, median {statistics.median(ratios):.2f}x")


if __name__ == "__main__":
    main()
