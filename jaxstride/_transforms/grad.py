"""`jax.grad` for functions whose loss is a Tensor."""

from __future__ import annotations

import functools

import jax

from jaxstride._dispatch.materialization import to_device_array
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Function, PyTree


def value_and_grad(
    fun: Function,
    argnums: int | tuple[int, ...] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """`jax.value_and_grad` for a function whose loss may be a Tensor."""

    @functools.wraps(fun)
    def compute_loss_and_aux(*args: object, **kwargs: object) -> PyTree:
        value = fun(*args, **kwargs)
        loss = value[0] if has_aux else value
        return (to_device_array(loss) if isinstance(loss, Tensor) else loss), value

    inner = jax.grad(compute_loss_and_aux, argnums, True, holomorphic, allow_int)
    return functools.wraps(fun)(lambda *args, **kwargs: inner(*args, **kwargs)[::-1])


def grad(
    fun: Function,
    argnums: int | tuple[int, ...] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """`jax.grad` for a function whose loss may be a Tensor."""
    value_and_grad_fn = value_and_grad(fun, argnums, has_aux, holomorphic, allow_int)

    @functools.wraps(fun)
    def compute_gradient(*args: object, **kwargs: object) -> PyTree:
        value, gradient = value_and_grad_fn(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return compute_gradient
