"""Keeps a program's unused arguments, which determine its device or are donated to it.

With `jax.jit(keep_unused=True)` a cache in JAX refers to its own weak key, so the program is never freed.
"""

from __future__ import annotations

import jax
from jax.extend import core
from jax.interpreters import mlir

from jaxstride._typing import PyTree


def retain_arguments[T](results: T, arguments: PyTree) -> T:
    """`results`, made to depend on each traced array in `arguments`. It compiles to nothing."""
    leaves, structure = jax.tree.flatten(results)
    tracers = [leaf for leaf in jax.tree.leaves(arguments) if isinstance(leaf, jax.core.Tracer)]
    if not (leaves and tracers):
        return results
    return jax.tree.unflatten(structure, [_retain_p.bind(leaves[0], *tracers), *leaves[1:]])


_retain_p = core.Primitive("retain")
_retain_p.def_impl(lambda result, *arguments: result)
_retain_p.def_abstract_eval(lambda result, *arguments: result)
mlir.register_lowering(_retain_p, lambda ctx, result, *arguments: [result])
