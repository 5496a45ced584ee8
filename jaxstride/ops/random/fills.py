"""The functional forms of the in-place methods that ignore a tensor's old values."""

from __future__ import annotations

import functools
import math

import jax.numpy as jnp
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import is_number, layout_of, result, values
from jaxstride._kernel.checks import check_dtype, check_ndim, fill
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Key, Operand, Scalar
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.layout import views
from jaxstride.ops.random.sampling import bernoulli, normal, rand, randint


@op(name="_copy")
def copy(self: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:  # JAX never blocks on a copy.
    """`src`, broadcast and cast."""
    views.expand(layout_of(src), *self.shape)
    return result(
        numerics.read_with_opmath_gradient(lambda x: jnp.broadcast_to(x, self.shape), values(src, self.dtype))
    )


@op(name="_fill")
def fill_constant(self: Tensor, value: Scalar) -> Tensor:
    """One value everywhere."""
    return copy(self, result(fill(value, self.dtype)))


@op(name="_zero")
def zero(self: Tensor) -> Tensor:
    """Zeros."""
    return fill_constant(self, 0)


@op(name="_fill_diagonal")
def fill_diagonal(self: Tensor, fill_value: Scalar, wrap: bool = False) -> Tensor:
    """One value along the main diagonal. With `wrap`, it starts again in a tall matrix."""
    check_ndim(self, 2)
    if self.ndim > 2 and len(set(self.shape)) > 1:
        raise RuntimeError(f"shape {tuple(self.shape)} has no main diagonal. Make its sizes equal.")
    first, *others = jnp.indices(self.shape, np.int32, sparse=True)
    first = first % (self.shape[1] + 1) if wrap else first
    on_diagonal = functools.reduce(jnp.logical_and, (first == other for other in others))
    return result(jnp.where(on_diagonal, fill(fill_value, self.dtype), values(self)))


@op(name="_normal")
def fill_normal(self: Tensor, mean: Scalar = 0.0, std: Scalar = 1.0, *, key: Key = None) -> Tensor:
    """Samples from a normal distribution."""
    return normal(mean, std, self.shape, key=key, dtype=self.dtype)


@op(name="_uniform")
def uniform(self: Tensor, from_: float = 0, to: float = 1, *, key: Key = None) -> Tensor:
    """Samples from the uniform distribution on [from_, to)."""
    if not from_ <= to or math.isinf(to - from_):
        raise RuntimeError(f"[{from_}, {to}) is not a finite range. Pass the lower bound first.")
    unit = rand(self.shape, key=key, dtype=dtypes.to_opmath(self.dtype))
    low = from_ * (1 + 1j) if self.is_complex() else from_
    samples = values(unit * (to - from_) + low, self.dtype)
    # A sample may round up to `to`.
    return result(jnp.where(samples == values(to, self.dtype), values(low, self.dtype), samples))


@op(name="_bernoulli")
def fill_bernoulli(self: Tensor, p: Operand = 0.5, *, key: Key = None) -> Tensor:
    """1 with the probability `p`, and else 0."""
    probability = result(values(p)).expand(self.shape)
    return bernoulli(probability.float() if is_number(p) else probability, key=key).to(self.dtype)


@op(name="_exponential")
def exponential(self: Tensor, lambd: float = 1.0, *, key: Key = None) -> Tensor:
    """Samples from the exponential distribution with rate `lambd`."""
    check_dtype(self.dtype, "f", RuntimeError)
    if not lambd > 0:
        raise RuntimeError(f"lambd must be positive, got {lambd}.")
    unit = values(rand(self.shape, key=key, dtype=dtypes.to_opmath(self.dtype)))
    return result(-jnp.log1p(-jnp.maximum(unit, jnp.finfo(unit.dtype).eps / 4)) / lambd, self.dtype)  # Never 0.


@op(name="_random")
def random(self: Tensor, *bounds: int | None, to: int | None = None, key: Key = None) -> Tensor:
    """Integers from [0, to) or [from, to). Without `to`, up to the largest that the dtype represents exactly."""
    provided = (*bounds, *([] if to is None else [to]))
    low, high = provided if len(provided) > 1 else (0, *provided, None)[:2]
    if high is None and self.is_floating_point():
        high = int(2 / dtypes.finfo(self.dtype).eps) + 1
    elif high is None:
        high = 2 if self.dtype is dtypes.bool_ else dtypes.iinfo(self.dtype).max + 1
    return randint(low, high, self.shape, key=key, dtype=self.dtype)
