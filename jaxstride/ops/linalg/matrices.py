"""Helpers for the solvers and factorizations. Their matrices are column-major, as in LAPACK."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_ndim, refuse
from jaxstride._tensor.errors import LinAlgError
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.layout import formats


def read_matrices(A: Tensor, is_square: bool = False) -> Array:
    check_ndim(A, 2, name="A")
    if is_square and A.shape[-1] != A.shape[-2]:
        raise RuntimeError(f"A has shape {tuple(A.shape)}. Its matrices must be square.")
    if not (A.is_floating_point() or A.is_complex()) or A.itemsize < 4:
        raise NotImplementedError(f"{A.dtype.name} is not supported. Cast with .float().")
    return values(A)


def check_matrices(failed: Array, problem: str) -> None:
    if failed.size:
        refuse(
            failed, LinAlgError, f"{'matrix {}' if failed.ndim else 'A'} {problem}", failed.argmax().astype(np.int32)
        )


def make_column_major(array: Array) -> Tensor:
    return result(array, None, formats.make_column_major_layout(array.shape))


def make_identity_like(a: Array) -> Array:
    return jnp.broadcast_to(jnp.eye(a.shape[-2], a.shape[-1], dtype=a.dtype), a.shape)


def conjugate_transpose(a: Array) -> Array:
    return a.mT.conj()


def multiply_matrices(a: Array, *others: Array) -> Array:
    for b in others:
        a = jnp.matmul(a, b, precision=numerics.get_precision())
    return a


@jax.custom_jvp
def _mirror_lower_triangle(a: Array) -> Array:
    return jnp.tril(a) + conjugate_transpose(jnp.tril(a, -1))


_mirror_lower_triangle.defjvps(lambda da, _, a: (da + conjugate_transpose(da)) / 2)  # As PyTorch does.


def make_hermitian(a: Array, upper: bool = False) -> Array:
    """The Hermitian matrix that one triangle defines."""
    return _mirror_lower_triangle(conjugate_transpose(a) if upper else a)
