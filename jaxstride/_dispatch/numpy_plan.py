"""A plan whose kernel is generated NumPy code, for a small eager call on CPU."""

from __future__ import annotations

import functools
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxstride._dispatch.operands import TensorSpec, get_base_spec
from jaxstride._dispatch.program import CacheKey, Program
from jaxstride._jax_internals import has_ambient_settings, make_single_device_sharding
from jaxstride._kernel.effects import Effects
from jaxstride._numpy.codegen import IGNORE_ERRORS, MAX_COST, CodeGenerator
from jaxstride._numpy.registry import RULES, require_support
from jaxstride._numpy.tracing import NumpyTrace
from jaxstride._tensor import numpy_data
from jaxstride._tensor.sharding import get_default_device, get_single_device, is_concrete
from jaxstride._tensor.storage import get_owner
from jaxstride._tensor.tensor import Tensor, wrap_kernel_output
from jaxstride._typing import Args, Function, KernelArguments
from jaxstride._xla.primitives import x64
from jaxstride.layout.core import Layout, broadcast_shapes

_TEMPLATE_LAYOUT = Layout.contiguous((2,))
_MAX_TEMPLATE_ELEMENTS = 2**13
# The primitives whose floating-point results may differ between NumPy and XLA, which also fuses a product with a sum.
_ROUNDING_PRIMITIVES = frozenset(name for name, rule in RULES.items() if not rule.is_view) - {
    *("mul", "neg", "abs", "max", "min", "floor", "select_n", "convert_element_type", "concatenate", "gather", "iota")
}


class NumpyPlan:
    __slots__ = ("_function", "_types", "fast_path_spec", "program")

    def __init__(self, program: Program, function: Function, arrays: KernelArguments) -> None:
        self.program, self._function, self.fast_path_spec = program, function, program.get_fast_path_spec()
        self._types = tuple([np.ndarray if hasattr(x, "shape") else type(x) for x in arrays])

    def _read_operands(self, arrays: Any) -> tuple[list[Any], set[jax.Device]] | None:
        """The operands as NumPy values, and the devices to which some are committed. None if one is sharded."""
        operands, devices = [], set()
        for x, expected_type in zip(arrays, self._types, strict=True):
            if type(x) is not expected_type:
                if expected_type is not np.ndarray or not is_concrete(x):
                    return None
                if x.committed:
                    device = get_single_device(x.sharding)
                    if device is None or x.sharding != make_single_device_sharding(device):
                        return None
                    devices.add(device)
                x = np.asarray(x.block_until_ready())
            operands.append(x)
        return operands, devices

    def kernel(self, *arrays: Any) -> np.ndarray | None:
        """The only result, or None if the call needs `run`."""
        if has_ambient_settings():
            return None
        if tuple(map(type, arrays)) != self._types:
            if (found := self._read_operands(arrays)) is None or found[1]:
                return None
            arrays = found[0]  # type: ignore[assignment]
        return IGNORE_ERRORS.copy().run(self._function, *arrays)[0]

    def run(self, arrays: KernelArguments) -> list[Tensor] | None:
        """Run the checks and the kernel. None if XLA must, as for sharded operands."""
        device, found = None, self._read_operands(arrays)
        if found is None or len(found[1]) > 1:
            return None
        if has_ambient_settings():
            device = get_default_device()
            if jax.debug_nans.value or jax.debug_infs.value or not jax.sharding.get_abstract_mesh().empty:
                return None
        operands, committed_devices = found
        program, specs = self.program, self.program.results.specs
        program.run_static_effects(arrays)
        outputs = IGNORE_ERRORS.copy().run(self._function, *operands)
        if device := next(iter(committed_devices), device):
            outputs = [numpy_data.convert_to_jax(x, device, bool(committed_devices)) for x in outputs]
        return [wrap_kernel_output(x, spec, None, get_owner()) for x, spec in zip(outputs, specs, strict=True)]


def _generate_code(program: Program, arrays: KernelArguments) -> tuple[CodeGenerator, list[str], list[str]]:
    """Run the op's body. Returns its steps, and the names of its parameters and results."""
    trace = NumpyTrace()
    tracers = tuple(map(trace.add_parameter, arrays))
    # Without jit, `jax.numpy` binds its primitives directly, and a `scan` is unrolled.
    with x64.enable_kernel_settings(), jax.disable_jit(), core.set_current_trace(trace):
        results = [trace.stage_value(x).name for x in program.trace_body(tracers, Effects())]
    require_support(not program.effects.value_checks)  # Those of a nested trace.
    if program.key.op.signature.is_random:  # A sample must have the bits that it has under `jit`.
        steps, _ = trace.generator.find_live_steps(results)
        require_support(not any(x.primitive in _ROUNDING_PRIMITIVES and x.out.dtype.kind in "fVc" for x in steps))
    return trace.generator, trace.parameters, results


@functools.lru_cache(maxsize=1024)
def _get_template(key: CacheKey, number_types: tuple[type, ...]) -> tuple[Program, Function, float] | None:
    """A pointwise op on vectors, with its cost for each element, if no step or constant depends on their size."""
    program, numbers = Program(key), iter(number_types)
    arrays = [
        np.ones(x.layout.shape, x.dtype.dtype) if type(x) is TensorSpec else next(numbers)(1)
        for x in key.arguments
        if type(x) is not tuple
    ]
    generator, parameters, results = _generate_code(program, arrays)
    steps, live = generator.find_live_steps(results)
    is_generic = (
        len(results) == 1
        and live.issuperset(parameters)
        and not any(type(x) is np.ndarray and x.ndim for x in map(generator.constants.get, live))
        and all(not x.out.shape or (x.primitive in RULES and RULES[x.primitive].is_elementwise) for x in steps)
    )
    return (program, generator.build_function(parameters, results), generator.cost / 2) if is_generic else None


def _build_from_template(key: CacheKey, arrays: KernelArguments) -> NumpyPlan | None:
    """A pointwise op on contiguous tensors needs no trace of its own, and its result is contiguous."""
    layouts = [x.layout for x in key.arguments if type(x) is TensorSpec and not x.slice_plan]
    numbers: Args = tuple([type(x) for x in arrays if not hasattr(x, "shape")])
    if len(layouts) + len(numbers) != len(arrays) or any(x != Layout.contiguous(x.shape) for x in layouts):
        return None
    layout = Layout.contiguous(broadcast_shapes(*[x.shape for x in layouts]))
    if not 0 < layout.numel <= _MAX_TEMPLATE_ELEMENTS:
        return None
    arguments = [
        get_base_spec(_TEMPLATE_LAYOUT, x.dtype) if type(x) is TensorSpec and x.layout.shape else x
        for x in key.arguments
    ]
    template = _get_template(key._replace(arguments=tuple(arguments)), numbers)
    if template is None or template[2] * layout.numel > MAX_COST:
        return None
    program, results = Program(key), template[0].results
    program.effects = template[0].effects
    program.results = results._replace(specs=[get_base_spec(layout, results.specs[0].dtype)])
    return NumpyPlan(program, template[1], arrays)


def build_numpy_plan(key: CacheKey, arrays: KernelArguments) -> NumpyPlan | None:
    """None if a primitive has no NumPy rule, or if the work is large. That depends on nothing but `key`."""
    try:
        if key.op.is_pointwise and not key.outs and (plan := _build_from_template(key, arrays)):
            return plan
        generator, parameters, results = _generate_code(program := Program(key), arrays)
        return NumpyPlan(program, generator.build_function(parameters, results), arrays)
    except Exception:  # If the arguments are invalid, tracing for XLA raises the error again.
        return None
