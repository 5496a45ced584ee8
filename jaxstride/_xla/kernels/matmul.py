"""Matrix products with a few rows, as in decoding, where reading the weights takes all the time."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxstride._xla.barriers import apply_fusion_barrier
from jaxstride._xla.numerics import contract_and_round, is_inexact
from jaxstride._xla.variants import Formulation, Target, is_unsharded

_MAX_ROWS = 64


@Formulation
def multiply_matrices(a: Array, b: Array, bias: Array | None, *, is_transposed: bool) -> Array:
    """`a @ b + bias`. `is_transposed` says that `b` is a column-major matrix, as a layer's `weight.t()` is."""
    return contract_and_round(a, b, bias, product=jnp.matmul)


def _has_few_rows(target: Target, a: Array, b: Array, bias: Array | None, *, is_transposed: bool) -> bool:
    is_large = is_transposed and b.size >= 2**16 and b.shape[0] <= 2**14 and b.shape[1] > _MAX_ROWS
    return is_large and 0 < math.prod(a.shape[:-1]) <= _MAX_ROWS and is_inexact(a) and all(map(is_unsharded, (a, b)))


def _multiply_transposed(a: Array, b: Array, **options: Any) -> Array:
    rows = a.reshape(-1, a.shape[-1])
    # XLA would fuse a product with one row into a serial loop.
    columns = apply_fusion_barrier(jnp.repeat(rows, 2, 0).T if len(rows) == 1 else rows.T)
    return apply_fusion_barrier(jnp.matmul(b.T, columns, **options))[:, : len(rows)].T.reshape(*a.shape[:-1], -1)


@multiply_matrices.on("cpu", when=_has_few_rows, gradient="default")
def _multiply_weights_first(a: Array, b: Array, bias: Array | None, *, is_transposed: bool) -> Array:
    """XLA copies the right factor into blocks, which for a few rows takes as long as the product."""
    return contract_and_round(a, b, bias, product=_multiply_transposed)
