"""Formulations whose variant is selected during lowering, when the platform and the devices are known."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.extend import core
from jax.interpreters import ad, batching, mlir
from jax.typing import DTypeLike

from jaxstride import _jax_internals
from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._tensor.sharding import get_platform
from jaxstride._typing import Args, BatchDims, Function, PyTree
from jaxstride._xla.primitives.custom_vjp import move_batch_to_front
from jaxstride._xla.variants import Formulation, Target


def make_reduced_aval(x: jax.core.ShapedArray, axes: Collection[int], dtype: DTypeLike) -> jax.core.ShapedArray:
    """The type of a reduction of `x` that keeps `axes`, which are negative."""
    is_reduced = [dim in axes for dim in range(-x.ndim, 0)]
    shape = tuple(1 if flag else size for flag, size in zip(is_reduced, x.shape, strict=True))
    spec = (None if flag else names for flag, names in zip(is_reduced, x.sharding.spec, strict=True))
    return x.update(shape=shape, dtype=np.dtype(dtype), sharding=x.sharding.update(spec=jax.P(*spec)))


def _get_target(platform: str | None, module: mlir.ModuleContext) -> Target:
    context: Any = module.axis_context
    if module.lowering_parameters.for_export:
        return Target(platform)
    if hasattr(context, "manual_axes"):  # Inside `shard_map`.
        is_manual = context.manual_axes == set(context.mesh.axis_names)
        device = context.mesh.devices.flat[0] if isinstance(context.mesh, jax.sharding.Mesh) else None
        return Target(platform, can_partition=is_manual, device=device)
    can_partition = context.num_devices == 1 or context.abstract_mesh is not None
    return Target(platform, can_partition=can_partition, device=next(iter(context.device_assignment or ()), None))


class DeferredFormulation(Formulation):
    """A formulation that is one primitive in a jaxpr, so only the selected variant is ever traced.

    Differentiation comes before lowering, so only an identity has a gradient, and a caller wraps any other in its own
    rule. It is pointwise, with the type of the last operand, unless `get_result_types` gives the types of a list of
    results. Every implementation must accept leading batch dimensions.
    """

    def __init__(
        self,
        default: Function,
        is_identity: bool = False,
        needs_device: bool = False,
        get_result_types: Function | None = None,
    ) -> None:
        super().__init__(default)
        self.primitive = primitive = core.Primitive(default.__name__.lstrip("_"))
        primitive.def_impl(lambda *arrays, **settings: self._run(Target(get_platform(arrays)), *arrays, **settings))
        primitive.multiple_results = get_result_types is not None
        primitive.def_abstract_eval(get_result_types or (lambda *avals, **_: avals[-1]))
        for platform in (None, "cpu", "cuda"):
            mlir.register_lowering(primitive, partial(self._lower, platform), platform)
        batching.fancy_primitive_batchers[primitive] = self._batch
        if needs_device:
            _jax_internals.request_devices_for_lowering(primitive)
        if is_identity:
            ad.deflinear2(primitive, lambda cotangent, _: [primitive.bind(cotangent)])

    def __call__(self, *operands: PyTree, **settings: object) -> PyTree:
        return (
            self.call_for_numpy(operands, settings) if is_numpy_trace() else self.primitive.bind(*operands, **settings)
        )

    def _run(self, target: Target, *arrays: Array, **settings: object) -> PyTree:
        with jax.enable_x64(True):
            return self.bind_variant(self.select_variant(target, arrays, settings), settings)(*arrays)

    def _lower(self, platform: str | None, ctx: mlir.LoweringRuleContext, *args: object, **settings: object) -> PyTree:
        run = partial(self._run, _get_target(platform, ctx.module_context), **settings)
        with jax.enable_x64(True):
            return mlir.lower_fun(run, multiple_results=self.primitive.multiple_results)(ctx, *args)

    def _batch(
        self, axis: _jax_internals.AxisData, args: Args, dims: BatchDims, **settings: object
    ) -> tuple[PyTree, PyTree]:
        is_unary_pointwise = len(args) == 1 and not self.primitive.multiple_results
        is_aligned = is_unary_pointwise or all(dim is None for dim in dims)
        result = self(*(args if is_aligned else move_batch_to_front(axis, args, dims)), **settings)
        dim = dims[-1] if is_aligned else 0
        return result, [dim] * len(result) if self.primitive.multiple_results else dim
