"""Element types and PyTorch's promotion between them."""

from __future__ import annotations

import enum
from typing import Any

import jax.numpy as jnp
import numpy as np

Number = bool | int | float | complex


class Kind(enum.IntEnum):
    BOOL = 0
    INT = 1
    FLOAT = 2
    COMPLEX = 3


def _is_torch_dtype(value: object) -> bool:
    return (type(value).__module__, type(value).__name__) == ("torch", "dtype")


def is_dtype(value: object) -> bool:
    """Whether an argument that may also be a shape or a device names an element type."""
    return isinstance(value, dtype | np.dtype | type) or _is_torch_dtype(value)


class dtype:
    """An element type. NumPy and JAX accept it wherever they take a dtype."""

    def __init__(self, name: str, category: Kind) -> None:
        self.name, self.category = name, category
        self.dtype: np.dtype = jnp.dtype(name)  # NumPy looks for this attribute.
        self.type = self.dtype.type  # SciPy's optimizers convert a loss with it.
        self.itemsize = self.dtype.itemsize
        self.is_floating_point = category is Kind.FLOAT
        self.is_complex = category is Kind.COMPLEX
        self.is_signed = self.dtype.kind not in "bu"
        _BY_NUMPY[self.dtype] = self

    def __repr__(self) -> str:
        return f"jaxstride.{self.name}"

    def __eq__(self, other: object) -> bool:
        if type(other) is dtype:
            return self is other
        return str(other) == f"torch.{self.name}" if _is_torch_dtype(other) else is_dtype(other) and self.dtype == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> str:
        return self.name


dtype.__module__ = "jaxstride"
DType = dtype
_BY_NUMPY: dict[np.dtype, dtype] = {}

bool_ = dtype("bool", Kind.BOOL)
uint8, uint16, uint32, uint64 = (dtype(f"uint{bits}", Kind.INT) for bits in (8, 16, 32, 64))
int8, int16, int32, int64 = (dtype(f"int{bits}", Kind.INT) for bits in (8, 16, 32, 64))
float16, float32, float64 = (dtype(f"float{bits}", Kind.FLOAT) for bits in (16, 32, 64))
bfloat16 = dtype("bfloat16", Kind.FLOAT)
complex64, complex128 = (dtype(f"complex{bits}", Kind.COMPLEX) for bits in (64, 128))

# The dtype to which JAX narrows each 64-bit type while `jax_enable_x64` is off.
NARROWED_DTYPES = {int64: int32, uint64: uint32, float64: float32, complex128: complex64}
_BY_PYTHON_TYPE: dict[type, dtype] = {bool: bool_, int: int64, float: float64, complex: complex128}


def resolve_dtype(value: Any) -> dtype:
    """The dtype that a Python, NumPy or JAX type stands for."""
    if isinstance(value, dtype):
        return value
    if _is_torch_dtype(value):
        value = str(value).removeprefix("torch.")
    output = _BY_NUMPY.get(value) or _BY_PYTHON_TYPE.get(value)
    output = output or _BY_NUMPY.get(np.dtype(value).newbyteorder("="))
    if output is None:
        names = ", ".join(known.name for known in _BY_NUMPY.values())
        raise TypeError(f"dtype {np.dtype(value)} is not supported. Use one of {names}.")
    return output


def requested(value: object, default: dtype) -> dtype:
    """Resolve a `dtype=` argument."""
    return default if value is None else resolve_dtype(value)


def get_number_dtype(number: Number) -> dtype:
    """The default dtype of a Python number."""
    if isinstance(number, int):
        return bool_ if isinstance(number, bool) else int64
    return float32 if isinstance(number, float) else complex64


def to_complex(type_: dtype) -> dtype:
    return complex128 if type_ is float64 or type_ is complex128 else complex64


def to_real(type_: dtype) -> dtype:
    return {"complex64": float32, "complex128": float64}.get(type_.name, type_)


def to_inexact(type_: dtype) -> dtype:
    return type_ if type_.category >= Kind.FLOAT else float32


def to_opmath(type_: dtype) -> dtype:
    """The type to compute in: half types use float32 and round once."""
    return float32 if type_.is_floating_point and type_.itemsize < 4 else type_


def get_fill_value(type_: dtype) -> np.ndarray:
    """The value that marks an error under a trace, where nothing can raise. It is JAX's own fill value."""
    if type_.category is not Kind.INT:
        return np.array(np.nan).astype(type_.dtype)
    limits = np.iinfo(type_.dtype)
    return np.array(limits.min or limits.max, type_.dtype)


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The smallest dtype of the higher kind that holds both."""
    low, high = sorted((resolve_dtype(type1), resolve_dtype(type2)), key=lambda type_: type_.category)
    if high.is_complex and low is float64:
        return complex128
    if low is high or low.category < high.category:
        return high
    if high.category is Kind.INT and any(not t.is_signed and t is not uint8 for t in (low, high)):
        raise RuntimeError(f"{low.name} and {high.name} do not promote. Cast one with .to().")
    if {low, high} == {float16, bfloat16}:
        return float32
    if {low, high} == {uint8, int8}:
        return int16
    return max(low, high, key=lambda type_: type_.itemsize)


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether `out=` may cast this way. Every cast is allowed except one to a lower category."""
    return resolve_dtype(from_).category <= resolve_dtype(to).category


class finfo:
    """The limits of a floating-point dtype, as Python numbers."""

    def __init__(self, type: dtype = float32) -> None:
        if resolve_dtype(type).category < Kind.FLOAT:
            raise TypeError(f"finfo: {type} is not a floating-point dtype. Use iinfo.")
        info = jnp.finfo(resolve_dtype(type).dtype)
        self.bits, self.dtype = info.bits, info.dtype.name
        self.min, self.max, self.eps = float(info.min), float(info.max), float(info.eps)
        self.tiny = self.smallest_normal = float(info.tiny)
        self.resolution = 10.0 ** -int(info.precision)

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, eps={self.eps:g}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype, as Python numbers."""

    def __init__(self, type: dtype) -> None:
        if resolve_dtype(type).category is not Kind.INT:
            raise TypeError(f"iinfo: {type} is not an integer dtype. Use finfo for floats.")
        info = np.iinfo(resolve_dtype(type).dtype)
        self.bits, self.dtype = info.bits, info.dtype.name
        self.min, self.max = int(info.min), int(info.max)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
