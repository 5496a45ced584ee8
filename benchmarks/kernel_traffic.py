"""Estimates a GPU program's memory traffic from its optimized HLO.

Each kernel is charged its operands and results once, and a loop body once for each iteration. Caches are ignored.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax

import jaxstride as js
from benchmarks.h100 import H100

_FREE_OPCODES = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}
_COMPUTATION = re.compile(r"^(ENTRY )?(%\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?(%\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(,.*)?$", re.MULTILINE)


class Traffic(NamedTuple):
    byte_count: int
    launch_count: int
    minimum_byte_count: int
    temporary_byte_count: int

    @property
    def ratio(self) -> float:
        return self.byte_count / self.minimum_byte_count


def _count_bytes(shape: str, opcode: str) -> int:
    arrays = re.findall(r"[a-z]+(\d*)\w*\[([\d,]*)\]", shape)
    if opcode == "custom-call" and re.search(r", [su]8\[\d+\]\S*\)$", shape):  # A library's workspace.
        arrays.pop()
    return sum(int(bits or 8) * math.prod(map(int, re.findall(r"\d+", sizes))) // 8 for bits, sizes in arrays)


def _list_kernels(bodies: dict[str, str], name: str) -> Iterator[tuple[int, int]]:
    """The bytes and the launches of each kernel in the computation `name`."""
    sizes = {}
    for result, shape, opcode, operands, attributes in _INSTRUCTION.findall(bodies[name]):
        written = sizes[result] = _count_bytes(shape, opcode)
        if opcode == "while":
            trip_count = int([*re.findall(r'known_trip_count":\{"n":"(\d+)"', attributes), 1][0])
            kernels = _list_kernels(bodies, re.findall(r"body=(%[\w.-]+)", attributes)[0])
            yield from ((byte_count * trip_count, count * trip_count) for byte_count, count in kernels)
        elif opcode == "conditional":  # The most expensive branch.
            names = (name for name in re.findall(r"%[\w.-]+", attributes) if name in bodies)
            branches = (list(_list_kernels(bodies, name)) for name in names)
            yield from max(branches, key=lambda kernels: sum(byte_count for byte_count, _ in kernels))
        elif opcode not in _FREE_OPCODES:
            body = "".join(bodies[name] for name in re.findall(r"calls=(%[\w.-]+)", attributes)) or f" {opcode}("
            read = [sizes.get(operand, 0) for operand in re.findall(r"%[\w.-]+", operands)]
            if " dynamic-update-slice(" in body:  # It is in place.
                written, read = 0, [2 * size for size in read if size < written]
            elif re.search(r" (dynamic-slice|slice|gather)\(", body) and not re.search(r" (reduce|dot)\(", body):
                read = [min(size, written) for size in read]
            yield written + sum(read), 1


def measure_traffic(h100: H100, function: Callable[..., Any], *arguments: Any) -> Traffic:
    program = h100.compile_function(function, *arguments)
    computations, memory = _COMPUTATION.findall(program.as_text()), program.memory_analysis()
    entry = next(name for is_entry, name, _ in computations if is_entry)
    kernels = list(_list_kernels({name: body for _, name, body in computations}, entry))
    minimum = memory.argument_size_in_bytes + memory.output_size_in_bytes
    return Traffic(
        sum(size for size, _ in kernels), sum(count for _, count in kernels), minimum, memory.temp_size_in_bytes
    )


def add_backward_pass(function: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
    """A program with its arguments. It returns the first result, and the gradient of each floating-point Tensor."""
    leaves, structure = jax.tree.flatten(arguments, is_leaf=js.is_tensor)

    def call_first(*leaves: Any) -> Any:
        return jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)), is_leaf=js.is_tensor)[0]

    def run_both_passes(cotangent: Any, *leaves: Any) -> Any:
        floats = {i: x for i, x in enumerate(leaves) if x.is_floating_point()}
        output, pull_back = jax.vjp(lambda floats: call_first(*(dict(enumerate(leaves)) | floats).values()), floats)
        return output, pull_back(js.restride_like(cotangent, output))

    output = jax.eval_shape(call_first, *leaves)
    if not (output.is_floating_point() and any(x.is_floating_point() for x in leaves)):
        raise TypeError("it has no gradient")
    return run_both_passes, js.empty_like(output), *leaves
