"""Generates one function of NumPy calls from a sequence of primitives. It folds constants and removes dead code."""

from __future__ import annotations

import contextvars
import functools
import math
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend import core

from jaxstride._numpy import movement
from jaxstride._numpy.registry import ROW_COST, RULES, Aval, Values, is_half, require_support, return_operand
from jaxstride._tensor.numpy_data import MAX_ELEMENTS
from jaxstride._typing import Function, Kwargs

MAX_COST = 2**19  # About 0.15 ms. XLA takes a fraction of that, after compiling for 20 ms or more.
_MAX_STEPS = 1024
_MAX_FOLDED_ELEMENTS = 2**10
_HALF_COST = 8  # NumPy has no vector code for half types.
_CALL_PARAMETERS = {
    **dict.fromkeys(("jit", "with_x64", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
    "custom_vmap_call": "call",
}
# NumPy's error state is a context variable. Running in a copy of this context is ten times as fast as `np.errstate`.
IGNORE_ERRORS = contextvars.Context()
IGNORE_ERRORS.run(np.seterr, all="ignore")


class Step(NamedTuple):
    results: list[str]
    is_unpacked: bool  # Whether `function` returns a sequence.
    function: str
    operands: Sequence[str]
    primitive: str
    out: Aval


@functools.lru_cache(maxsize=4096)
def _compile_source(source: str) -> types.CodeType:
    """The source names no shape and no constant, so one code object serves many kernels."""
    return compile(source, "<jaxstride kernel>", "exec").co_consts[0]


class CodeGenerator:
    """Each value is the name of a variable. Those in `constants` are known now."""

    def __init__(self) -> None:
        self.constants: Kwargs = {"copy": np.array, "asarray": np.asarray}
        self.steps: list[Step] = []
        self.checks: list[str] = []  # The results of the steps that must run because they may raise.
        self._name_count, self.cost = 0, 0.0
        self._allocated: set[str] = set()  # The values whose memory the function allocates on each call.
        self._broadcast_sources: dict[str, str] = {}  # NumPy can broadcast the source, which saves that copy.

    def create_name(self) -> str:
        self._name_count += 1
        return f"v{self._name_count}"

    def add_constant(self, value: object) -> str:
        self.constants[name := self.create_name()] = value
        return name

    def emit_call(
        self, function: Function, operands: Sequence[str], out: Aval, primitive: str, count: int | None = None
    ) -> list[str]:
        """`count` is the length of the sequence that `function` returns, or None if it returns one array."""
        if out.size <= _MAX_FOLDED_ELEMENTS and all(name in self.constants for name in operands):
            values = IGNORE_ERRORS.copy().run(function, *[self.constants[name] for name in operands])
            return [self.add_constant(np.asarray(x)) for x in ([values] if count is None else values)]
        require_support(len(self.steps) < _MAX_STEPS and out.size <= MAX_ELEMENTS)
        names = [self.create_name() for _ in range(1 if count is None else count)]
        self.steps.append(Step(names, count is not None, self.add_constant(function), operands, primitive, out))
        return names

    def emit_jaxpr(self, jaxpr: Any, operands: Sequence[str]) -> list[str]:
        constants = [self.add_constant(np.asarray(x)) for x in jaxpr.consts]
        names = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *operands), strict=True))

        def read_atom(x: Any) -> str:
            return self.add_constant(np.asarray(x.val, x.aval.dtype)) if hasattr(x, "val") else names[x]

        for equation in jaxpr.eqns:
            avals = [x.aval for x in equation.invars], [x.aval for x in equation.outvars]
            results = self.emit_primitive(
                equation.primitive, [*map(read_atom, equation.invars)], *avals, equation.params
            )
            names.update(zip(equation.outvars, results, strict=True))
        return list(map(read_atom, jaxpr.outvars))

    def _emit_cond(self, operands: list[str], outs: Sequence[Aval], branches: Sequence[core.Jaxpr]) -> list[str]:
        if operands[0] in self.constants:
            return self.emit_jaxpr(branches[int(self.constants[operands[0]])], operands[1:])
        functions = []
        for branch in branches:
            generator = CodeGenerator()
            parameters = [generator.create_name() for _ in branch.invars]
            functions.append(generator.build_function(parameters, generator.emit_jaxpr(branch, parameters)))
            self._add_cost(generator.cost)
        return self.emit_call(lambda index, *xs: functions[index](*xs), operands, outs[0], "cond", len(outs))

    def _add_cost(self, cost: float) -> None:
        self.cost += cost
        require_support(self.cost <= MAX_COST)

    def emit_primitive(
        self,
        primitive: core.Primitive,
        operands: list[str],
        avals: Sequence[Aval],
        outs: Sequence[Aval],
        params: Kwargs,
    ) -> list[str]:
        name = primitive.name
        if name in _CALL_PARAMETERS:
            return self.emit_jaxpr(params[_CALL_PARAMETERS[name]], operands)
        if name == "custom_linear_solve":
            start, lengths = sum(params["const_lengths"][:2]), params["const_lengths"]
            return self.emit_jaxpr(
                params["jaxprs"].solve, operands[start : start + lengths.solve] + operands[sum(lengths) :]
            )
        if name == "platform_index":  # The default branch, which is last.
            return [self.add_constant(np.asarray(len(params["platforms"]) - 1, np.int32))]
        require_support(outs and all(isinstance(x.dtype, np.dtype) for x in (*avals, *outs)))
        if name == "cond":
            return self._emit_cond(operands, outs, params["branches"])
        require_support(name in RULES)
        rule, out = RULES[name], outs[0]
        if (function := rule.build(out, *avals, **params)) is return_operand:
            return operands[:1]
        cost = (
            rule.cost(out, *avals, **params) if callable(rule.cost) else rule.cost * max(x.size for x in (out, *avals))
        )
        if rule.is_elementwise:
            sources = [self._broadcast_sources.get(x, x) for x in operands]
            if any(
                x is source and aval.shape == out.shape
                for x, source, aval in zip(operands, sources, avals, strict=True)
            ):
                cost += ROW_COST * math.prod(out.shape[:-1]) * any(x.shape and x.shape != out.shape for x in avals)
                operands = sources
        self._add_cost(cost * _HALF_COST if is_half(out.dtype) else cost)
        results = self.emit_call(function, operands, out, name, len(outs) if primitive.multiple_results else None)
        if results[0] not in self.constants and (not rule.is_view or operands[0] in self._allocated):
            self._allocated.update(results)
        if name == "broadcast_in_dim":
            self._record_broadcast(results[0], operands[0], out, avals[0], params["broadcast_dimensions"])
        return results

    def _record_broadcast(self, result: str, source: str, out: Aval, x: Aval, dimensions: tuple[int, ...]) -> None:
        shape = movement.align_shape(out, x, dimensions)
        if shape != out.shape:
            if shape[out.ndim - x.ndim :] != x.shape:
                (source,) = self.emit_call(lambda x: x.reshape(shape), [source], x, "reshape")
            self._broadcast_sources[result] = source
            self.cost += ROW_COST * math.prod(out.shape[:-1]) * bool(x.shape)

    def find_live_steps(self, results: Sequence[str]) -> tuple[list[Step], set[str]]:
        """The steps on which `results` depend, and every name that those use."""
        live, steps = {*results, *self.checks}, []
        for step in reversed(self.steps):
            if not live.isdisjoint(step.results):
                live.update(step.operands, [step.function])
                steps.append(step)
        return steps[::-1], live

    def build_function(self, parameters: Sequence[str], results: Sequence[str]) -> Function:
        """A function that returns a list of new arrays. They are row-major, because a sum's order follows strides."""
        steps, live = self.find_live_steps(results)
        lines = [f"def run_kernel({', '.join(parameters)}):"]
        for step in steps:
            lines.append(
                f"{', '.join(step.results)}{',' * step.is_unpacked} = {step.function}({', '.join(step.operands)})"
            )
        arrays = (f"{'asarray' if name in self._allocated else 'copy'}({name}, order='C')" for name in results)
        lines.append(f"return [{', '.join(arrays)}]")
        namespace: dict[str, Values] = {k: x for k, x in self.constants.items() if k in live or k[0] != "v"}
        return types.FunctionType(_compile_source("\n ".join(lines)), namespace)
