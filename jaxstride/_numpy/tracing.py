"""A JAX trace that passes each primitive straight to a `CodeGenerator`, which is faster than building a jaxpr."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.extend import core
from jax.typing import DTypeLike

from jaxstride import _jax_internals
from jaxstride._numpy import elementwise, indexing, lapack, linalg, movement, reductions
from jaxstride._numpy.codegen import CodeGenerator
from jaxstride._numpy.registry import RULES, Aval, require_support
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.layout.core import Shape

# Using the modules runs them, which registers their rules, also with `-X lazy_imports=all`.
_RULE_MODULES = elementwise, indexing, lapack, linalg, movement, reductions
_NUMBER_TYPES: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


@functools.lru_cache(maxsize=4096)
def _evaluate_abstractly(primitive: core.Primitive, /, *avals: Aval, **params: object) -> PyTree:
    avals, effects = primitive.abstract_eval(*avals, **params)
    require_support(not effects)
    return avals


def _infer_avals(primitive: core.Primitive, avals: Sequence[Aval], params: Kwargs) -> PyTree:
    if primitive.name in RULES and RULES[primitive.name].is_elementwise:
        shapes = {aval.shape for aval in avals} - {()}
        if len(shapes) == 1:  # The dtype rule is cached for all shapes.
            scalars = [_make_aval((), aval.dtype, aval.weak_type) for aval in avals]
            scalar = _evaluate_abstractly(primitive, *scalars, **params)
            return _make_aval(shapes.pop(), scalar.dtype, scalar.weak_type)
    return _evaluate_abstractly(primitive, *avals, **params)


@functools.lru_cache(maxsize=1024)
def _make_aval(shape: Shape, dtype: np.dtype, is_weak: bool) -> Aval:
    return jax.core.ShapedArray(shape, dtype, is_weak)


class _Variable(jax.core.Tracer):
    __slots__ = ("name",)
    aval: Aval

    def __init__(self, trace: NumpyTrace, aval: Aval, name: str) -> None:
        super().__init__(trace, aval)
        self.name = name


class NumpyTrace(jax.core.Trace):
    def __init__(self) -> None:
        super().__init__()
        self.generator = CodeGenerator()
        self.parameters: list[str] = []

    def add_parameter(self, example: Any) -> Any:
        """The tracer of a parameter that takes values like `example`: an array, a Python number or None."""
        self.parameters.append(name := self.generator.create_name())
        if example is None:
            return None
        if type(example) not in _NUMBER_TYPES:
            require_support(isinstance(example.dtype, np.dtype))
            return _Variable(self, _make_aval(example.shape, example.dtype, False), name)
        scalar_type = _NUMBER_TYPES[type(example)]
        aval = _make_aval((), np.dtype(scalar_type), scalar_type is not np.bool_)
        return _Variable(self, aval, *self.generator.emit_call(scalar_type, [name], aval, "number"))

    def stage_value(self, x: Any) -> _Variable:
        if type(x) is _Variable:
            return x
        aval = jax.typeof(x)
        return _Variable(self, aval, self.generator.add_constant(np.asarray(x, aval.dtype)))

    def process_primitive(self, primitive: core.Primitive, arguments: Args, params: Kwargs) -> PyTree:
        variables = list(map(self.stage_value, arguments))
        avals = [x.aval for x in variables]
        outs = _infer_avals(primitive, avals, params)
        outs = outs if primitive.multiple_results else [outs]
        names = self.generator.emit_primitive(primitive, [x.name for x in variables], avals, outs, params)
        results = [_Variable(self, aval, name) for aval, name in zip(outs, names, strict=True)]
        return results if primitive.multiple_results else results[0]

    def process_custom_jvp_call(
        self, primitive: object, function: Any, *rules_and_arguments: Any, **_: object
    ) -> PyTree:
        with core.set_current_trace(self):
            return function.call_wrapped(*rules_and_arguments[-1])

    process_custom_vjp_call = process_custom_jvp_call


def is_numpy_trace() -> bool:
    """Whether the primitives that are bound now run in NumPy, and are neither compiled nor differentiated."""
    return type(_jax_internals.get_current_trace()) is NumpyTrace


def emit_function(function: Function, shape: Shape, dtype: DTypeLike, *arrays: Array) -> Array:
    """Under a `NumpyTrace`: the result of calling `function` on the values of `arrays`, which it may alias."""
    trace: Any = _jax_internals.get_current_trace()
    aval, operands = _make_aval(shape, np.dtype(dtype), False), [trace.stage_value(x).name for x in arrays]
    return _Variable(trace, aval, *trace.generator.emit_call(function, operands, aval, "function"))


def emit_check(check: Function, *arrays: Array) -> None:
    """Under a `NumpyTrace`: call `check`, which may raise, on the values of `arrays`."""
    variable: Any = emit_function(check, (), bool, *arrays)
    trace: Any = _jax_internals.get_current_trace()
    trace.generator.checks.append(variable.name)
