"""The methods and keywords that libraries written for `jax.Array` use, wherever PyTorch gives them no other meaning."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax.typing import DTypeLike

from jaxstride._dispatch.call import op
from jaxstride._dispatch.views import unpack_sizes
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import fill
from jaxstride._kernel.reductions import count_reduced_elements, get_reduction_axes
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims, Operand
from jaxstride._tensor.dtypes import DType, Kind, Number
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args, Function


@op(kind="composite", method=True)
def astype(self: Tensor, dtype: DType | DTypeLike, copy: bool = False) -> Tensor:
    """`to(dtype)`, under JAX's name. Python's `float`, `int` and `complex` have the width that JAX gives them."""
    is_builtin = any(dtype is kind for kind in (float, int, complex))
    return self.to(dtype=dtypes.resolve_dtype(jax.dtypes.canonicalize_dtype(dtype) if is_builtin else dtype), copy=copy)


@op(kind="composite", method=True)
def copy(self: Tensor) -> Tensor:
    """`clone()`, under JAX's name."""
    return self.clone()


@op(kind="composite", method=True)
def conjugate(self: Tensor) -> Tensor:
    """`conj()`, under JAX's name."""
    return self.conj()


def _get_identity(name: str, dtype: DType) -> Number:
    if name not in ("max", "min") or dtype.category is Kind.BOOL:
        return name in ("prod", "all", "min")
    if dtype.category is Kind.INT:
        return getattr(dtypes.iinfo(dtype), "min" if name == "max" else "max")
    return float("-inf" if name == "max" else "inf")


_WITH_INITIAL = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum"}


@op
def _reduce(
    name: str,
    input: Tensor,
    dim: Dims | None = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    where: Operand | None = None,
    initial: Operand | None = None,
    ddof: float | None = None,
) -> Tensor:
    """The reduction `name`, with NumPy's arguments."""
    is_variance = name in ("var", "std")
    if (initial is not None and name not in _WITH_INITIAL) or (ddof is not None and not is_variance):
        raise TypeError(f"{'ddof' if initial is None else 'initial'}= does not apply to this reduction. Drop it.")
    is_averaged = is_variance or name == "mean"
    x = input.to(dtype or (dtypes.to_inexact(input.dtype) if is_averaged else input.dtype))
    mask = None if where is None else result(values(where, dtypes.bool_)).expand(x.shape)
    if dim == ():  # Each element is then reduced by itself.
        x, mask, dim, keepdim = x[..., None], None if mask is None else mask[..., None], -1, False
    axes = get_reduction_axes(x, dim)
    if mask is None and is_averaged:
        return getattr(x, name)(axes, keepdim=keepdim, **{"correction": ddof or 0} if is_variance else {})
    kept = x if mask is None else x.where(mask, _get_identity(name, x.dtype))
    if mask is not None and is_averaged:
        count, kept = mask.sum(axes, True), kept.to(dtypes.to_opmath(x.dtype))
        output = kept.sum(axes, True) / count
        if is_variance:
            output = (kept - output).where(mask, 0).abs().square().sum(axes, True) / (count - (ddof or 0)).clamp_min(0)
        output = (output.sqrt() if name == "std" else output).to(dtypes.to_real(x.dtype) if is_variance else x.dtype)
    elif name in ("max", "min") and initial is not None and not count_reduced_elements(x, axes):
        output = x.sum(axes, True, dtype=x.dtype).add(_get_identity(name, x.dtype))
    elif name == "sum":
        output = kept.sum(axes, True, dtype=dtype)
    elif name == "prod":
        output = functools.reduce(lambda y, axis: y.prod(axis, True, dtype=dtype), axes or [0], kept)
    else:
        output = getattr(kept, f"a{name}" if name in ("max", "min") else name)(axes, True)
    if initial is not None:
        output = getattr(output, _WITH_INITIAL[name])(result(fill(initial, output.dtype)))
    return output if keepdim else output.squeeze(axes)


def _extend_reduction(name: str, torch_method: Function) -> Function:
    numpy_method = op(lambda *args, **kwargs: _reduce(name, *args, **kwargs), kind="composite", name=f"_{name}")

    def dispatch_method(*args: object, **kwargs: object) -> object:
        has_numpy_keywords = kwargs and ("where" in kwargs or "initial" in kwargs or "ddof" in kwargs)
        return (numpy_method if has_numpy_keywords else torch_method)(*args, **kwargs)

    return dispatch_method


def _extend_transpose(name: str, torch_method: Function) -> Function:
    def dispatch_method(self: Tensor, *dims: Any, **kwargs: object) -> object:
        if kwargs or len(dims) == 2 or (len(dims) == 1 and type(dims[0]) is int and self.ndim != 1):
            return torch_method(self, *dims, **kwargs)
        return self.permute(unpack_sizes(dims) if dims and dims[0] is not None else range(self.ndim)[::-1])

    return dispatch_method


def _extend_repeat(name: str, torch_method: Function) -> Function:
    def dispatch_method(self: Tensor, *args: Any, **kwargs: Any) -> object:
        return self.repeat_interleave(*args, **kwargs) if "axis" in kwargs else torch_method(self, *args, **kwargs)

    return dispatch_method


class _Count(int):
    """The value of `t.size`: callable as in PyTorch, and the element count for libraries written for JAX."""

    method: Function

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self.method(*args, **kwargs)

    def __reduce__(self) -> str | Args:
        return self.method.__reduce__()


class CountOrMethod:
    def __init__(self, function: Function) -> None:
        self._function = function

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        if tensor is None:
            return self._function
        count = _Count(tensor.numel())
        count.method = self._function.__get__(tensor)
        return count


# Each takes a name and PyTorch's method, and returns a method that also accepts NumPy's arguments.
NUMPY_EXTENSIONS = dict.fromkeys(
    ("sum", "prod", "mean", "var", "std", "max", "min", "any", "all"), _extend_reduction
) | {"transpose": _extend_transpose, "repeat": _extend_repeat}
