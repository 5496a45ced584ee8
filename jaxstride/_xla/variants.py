"""Kernel selection. A formulation has a default implementation, and named variants for some targets and operands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import jax
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxstride._numpy.tracing import is_numpy_trace
from jaxstride._tensor.thread_local_state import context
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride._xla.primitives.custom_vjp import CustomVJP, with_custom_vjp, with_reference_jvp

Formula = Callable[..., Array]
Gradient = Literal["default"] | CustomVJP | None

MIN_VARIANT_NUMEL = 2**12  # For a smaller array, a longer compile or a host callback costs more than it saves.


class Target(NamedTuple):
    """Where a kernel will run. Only a `DeferredFormulation` knows `can_partition` and `device`."""

    platform: str | None  # "cpu", "cuda", or "numpy" for a small eager kernel. None is any other platform.
    is_standalone: bool = False  # An eager kernel on one device: nothing fuses with it, and its arrays are row-major.
    can_partition: bool = False  # Whether `custom_partitioning` works, which it does not under `jax.export`.
    device: jax.Device | None = None


class Variant(NamedTuple):
    name: str
    platform: str | None  # None is every platform.
    predicate: Callable[..., object]  # Takes the target, the operands and the settings.
    implementation: Function
    gradient: Gradient


VARIANTS: dict[str, Variant] = {}  # The variants of all formulations, by name.
overrides: dict[str, bool] = {}  # By name: True selects a variant on every platform, and False on none.


class Formulation:
    """A pure function of arrays, with static settings as keywords. All of its variants give the same values.

    A call traces one implementation for each platform, and lowering keeps one. So the choice follows the operands'
    device and `jax.export`.
    """

    def __init__(self, default: Function) -> None:
        self.default = default
        self.variants: list[Variant] = []

    def on[F: Function](
        self,
        platform: str | None,
        when: Callable[..., object] = lambda *_, **__: True,
        *,
        gradient: Gradient = None,
        name: str | None = None,
    ) -> Callable[[F], F]:
        """Register a variant for the calls where `when(target, *operands, **settings)` is true. The first match wins.

        JAX differentiates the variant itself, unless `gradient` is "default", for the derivative of the default
        implementation, or a `CustomVJP`. `name` defaults to the function's, and must be unique.
        """

        def register_variant(implementation: F) -> F:
            variant = Variant(name or implementation.__name__.lstrip("_"), platform, when, implementation, gradient)
            self.variants.append(variant)
            if platform != "numpy":  # Overriding any variant turns NumPy kernels off.
                VARIANTS[variant.name] = variant
            return implementation

        return register_variant

    def select_variant(self, target: Target, operands: Args, settings: Kwargs) -> Variant | None:
        """The variant to run, or None for the default implementation. Predicates read only shapes and dtypes."""
        forced = [variant for variant in self.variants if overrides.get(variant.name)]
        eligible = [v for v in self.variants if v.name not in overrides and v.platform in (None, target.platform)]
        return next((v for v in (*forced, *eligible) if v.predicate(target, *operands, **settings)), None)

    def bind_variant(self, variant: Variant | None, settings: Kwargs) -> Function:
        """`variant` as a function of the operands, with its gradient."""
        default = partial(self.default, **settings)
        if variant is None:
            return default
        implementation, gradient = partial(variant.implementation, **settings), variant.gradient
        if isinstance(gradient, CustomVJP):
            forward, backward = partial(gradient.forward, **settings), partial(gradient.backward, **settings)
            return with_custom_vjp(implementation, CustomVJP(forward, backward, gradient.argnums), default)
        return with_reference_jvp(implementation, default) if gradient == "default" else implementation

    def call_for_numpy(self, operands: Args, settings: Kwargs) -> PyTree:
        variant = self.select_variant(Target("numpy", is_standalone=True), operands, settings)
        return (variant.implementation if variant else self.default)(*operands, **settings)

    def __call__(self, *operands: PyTree, **settings: object) -> PyTree:
        if is_numpy_trace():
            return self.call_for_numpy(operands, settings)
        if any(any(jax.typeof(x).sharding.spec) for x in jax.tree.leaves(operands)):
            # `call_with_auto_axes` is inferring the result's Explicit sharding, on which variants might disagree.
            return self.default(*operands, **settings)
        is_standalone = is_standalone_kernel()
        platforms = dict.fromkeys(
            [None, *(variant.platform for variant in self.variants if variant.platform != "numpy")]
        )
        selected = {name: self.select_variant(Target(name, is_standalone), operands, settings) for name in platforms}
        default = self.bind_variant(selected[None], settings)
        branches = {
            platform: self.bind_variant(variant, settings)
            for platform, variant in selected.items()
            if platform and variant is not selected[None]
        }
        return lax.platform_dependent(*operands, default=default, **branches) if branches else default(*operands)


def is_standalone_kernel() -> bool:
    return context.effects is not None and context.effects.is_standalone


def is_unsharded(x: Array) -> bool:
    return jax.typeof(x).sharding.mesh.empty


@custom_vmap
def _unvmap_all(predicate: Array) -> Array:
    return predicate.all()


_unvmap_all.def_vmap(lambda size, is_mapped, predicate: (_unvmap_all(predicate), False))


def run_with_fallback(predicate: Array, fast_fn: Function, fallback_fn: Function, *operands: PyTree) -> PyTree:
    """Return `fast_fn(*operands)` if `predicate.all()`, else `fallback_fn(*operands)`. `vmap` keeps the `cond`."""
    if is_numpy_trace():
        return fallback_fn(*operands)
    return lax.cond(_unvmap_all(predicate), fast_fn, fallback_fn, *operands)
