"""Keeps a Tensor's 64-bit dtype when Orbax restores it. With `jax_enable_x64` off, Orbax would narrow it."""

from __future__ import annotations

from collections.abc import Sequence

import jax
from jax import Array
from orbax.checkpoint.type_handlers import ArrayHandler, ParamInfo

from jaxstride._tensor.tensor import LEAF_KEY
from jaxstride._typing import Args

_deserialize = ArrayHandler.deserialize


async def _deserialize_64_bits(
    self: ArrayHandler, infos: Sequence[ParamInfo], args: Args | None = None
) -> Sequence[Array]:
    """A Tensor in the restore target is known by its key object. Orbax reads every other array as it would alone."""
    arrays: dict[int, jax.Array] = {}
    for is_for_jax in (False, True):
        indices = [i for i, info in enumerate(infos) if ((info.keypath or [None])[-1] is LEAF_KEY) is is_for_jax]
        if len(indices) == len(infos) and not is_for_jax:
            return await _deserialize(self, infos, args)
        if indices:
            with jax.enable_x64(is_for_jax or jax.enable_x64.value):
                subset = await _deserialize(self, [infos[i] for i in indices], args and [args[i] for i in indices])
            arrays.update(zip(indices, subset, strict=True))
    return [arrays[i] for i in range(len(infos))]


# Registering a handler would not do, because `orbax.checkpoint.v1` makes its own.
ArrayHandler.deserialize = _deserialize_64_bits
