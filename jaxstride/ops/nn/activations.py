"""Activation functions. Their gradients at non-differentiable points are PyTorch's."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, result_like, values
from jaxstride._kernel.checks import check_choice, check_ndim, check_same_dtype
from jaxstride._kernel.elementwise import pointwise
from jaxstride._tensor.dtypes import DType, Kind, resolve_dtype
from jaxstride._tensor.errors import warn_user
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.ops.pointwise.comparison import clamp
from jaxstride.ops.reductions import scans


def _clamp_strictly(x: Array, min_value: float, max_value: float) -> Array:
    """A clamp whose gradient is 0 at the bounds, and at NaN."""
    low, high = (values(bound, resolve_dtype(x.dtype)) for bound in (min_value, max_value))
    return jnp.where(
        (x > low) & (x < high),
        x,
        jnp.where(x <= low, low, jnp.where(x >= high, high, np.nan if numerics.is_inexact(x) else x)),
    )


@op(method=True, inplace=True, is_pointwise=True)
def relu(input: Tensor) -> Tensor:
    """max(x, 0)."""
    return pointwise(lambda x: jnp.where(x <= 0, 0, x), input, kinds="if")


@op(inplace=True, is_pointwise=True)
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """x limited to [min_val, max_val]."""
    if min_val > max_val:
        raise ValueError(f"min_val={min_val} exceeds max_val={max_val}. Swap them.")
    if input.dtype.category is Kind.INT:
        return result_like(values(clamp(input, int(min_val), int(max_val))), input)
    clamped = pointwise(lambda x: _clamp_strictly(x, min_val, max_val), input, kinds="f")
    return result_like(values(clamped), input)


@op(inplace=True, is_pointwise=True)
def relu6(input: Tensor) -> Tensor:
    """x limited to [0, 6]."""
    return hardtanh(input, 0, 6)


@op(inplace=True, is_pointwise=True)
def leaky_relu(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """x above 0, and negative_slope * x elsewhere."""
    return pointwise(lambda x: jnp.where(x > 0, x, x * negative_slope), input, kinds="f")


@op(method=True)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with one slope, or with one for each channel."""
    check_same_dtype(input, weight)
    check_ndim(weight, 0, 1, "weight")
    if weight.numel() not in (1, input.shape[1] if input.ndim > 1 else 1):
        raise RuntimeError(
            f"weight has {weight.numel()} elements. It needs 1, or one for each channel of input, "
            f"whose shape is {tuple(input.shape)}."
        )
    tangents = weight.view([weight.numel() if dim == 1 else 1 for dim in range(input.ndim)])
    activated = pointwise(lambda x, k: jnp.where(x > 0, x, jnp.where(x > 0, 0, x) * k), input, tangents, kinds="f")
    return result_like(values(activated), input)


@op(inplace=True, is_pointwise=True)
def elu(input: Tensor, alpha: float = 1.0) -> Tensor:
    """x above 0, and alpha * (exp(x) - 1) elsewhere."""
    return pointwise(
        numerics.with_derivative(lambda x: jax.nn.elu(x, alpha), lambda x: jnp.where(x <= 0, alpha * jnp.exp(x), 1)),
        input,
        kinds="f",
    )


@op(is_pointwise=True)
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution function of x: exact, or approximated by "tanh"."""
    check_choice("approximate", approximate, ("none", "tanh"), RuntimeError)
    if approximate == "tanh":
        return pointwise(lambda x: jax.nn.gelu(x, approximate=True), input, kinds="f")
    return pointwise(lambda x: 0.5 * x * (1 + lax.erf(x * math.sqrt(0.5))), input, kinds="f")


@op(inplace=True, is_pointwise=True)
def silu(input: Tensor) -> Tensor:
    """x * sigmoid(x)."""
    return pointwise(jax.nn.silu, input, kinds="fc")


@op(inplace=True, is_pointwise=True)
def mish(input: Tensor) -> Tensor:
    """x * tanh(softplus(x))."""
    return pointwise(jax.nn.mish, input, kinds="f")


@op(is_pointwise=True)
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta, and x where beta * x exceeds the threshold."""

    def compute_values(x: Array) -> Array:
        return jnp.where(x * beta > threshold, x, jax.nn.softplus(x * beta) / beta)

    return pointwise(compute_values, input, kinds="f")


@op(inplace=True, is_pointwise=True)
def hardsigmoid(input: Tensor) -> Tensor:
    """relu6(x + 3) / 6."""
    return pointwise(lambda x: _clamp_strictly(x + 3, 0, 6) / 6, input, kinds="f")


def _compute_hardswish_derivative(x: Array) -> Array:
    return jnp.where(x <= -3, 0, jnp.where(x < 3, x / 3 + 0.5, 1))


@op(inplace=True, is_pointwise=True)
def hardswish(input: Tensor) -> Tensor:
    """x * hardsigmoid(x)."""
    return pointwise(
        numerics.with_derivative(lambda x: x * _clamp_strictly(x + 3, 0, 6) / 6, _compute_hardswish_derivative),
        input,
        kinds="f",
    )


@op(is_pointwise=True)
def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(x)), without underflow."""
    return result(values(pointwise(jax.nn.log_sigmoid, input, kinds="f")))


@op
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim` times the sigmoid of the second."""
    check_ndim(input, 1)
    half, odd = divmod(input.size(dim), 2)
    if odd:
        raise RuntimeError(f"dimension {dim} of shape {tuple(input.shape)} must have an even size.")
    return pointwise(lambda a, b: a * lax.logistic(b), *input.split([half, half], dim), kinds="f")


def _resolve_softmax_dim(name: str, input: Tensor, dim: int | None, stacklevel: int) -> int:
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
        warn_user(f"{name}: leaving out dim is deprecated. Pass dim={dim}.", stacklevel - 3)  # 3 is the caller.
    return dim


@op(kind="composite")
def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """exp(x), scaled to add up to 1 along `dim`."""
    return scans.softmax(input, _resolve_softmax_dim("softmax", input, dim, _stacklevel), dtype)


@op(kind="composite")
def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return scans.log_softmax(input, _resolve_softmax_dim("log_softmax", input, dim, _stacklevel), dtype)


def safe_softmax(self: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """`softmax` that gives zeros, and not NaN, where every element is -inf."""
    is_masked = (self == -math.inf).all(dim, keepdim=True)
    return self.masked_fill(is_masked, 0).softmax(dim, dtype).masked_fill(is_masked, 0)
