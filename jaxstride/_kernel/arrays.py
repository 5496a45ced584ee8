"""From an op's operands to JAX arrays, and from arrays to its results."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._kernel.coalescing import compute_flattened, get_flat_array, has_flat_array
from jaxstride._kernel.effects import get_effects, warn
from jaxstride._tensor import addressing, dtypes
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.dtypes import DType, Kind
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._xla import numerics
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, computable_shape


class TracedNumber(Tensor):
    """A Python number inside a kernel. It promotes as a number, not as a 0-dim tensor."""

    __slots__ = ("position",)
    position: int  # Its position among the kernel's arguments.


def is_number(operand: object) -> bool:
    return isinstance(operand, TracedNumber) or not isinstance(operand, Tensor)


def dtype_of(operand: Operand) -> DType:
    return operand.dtype if isinstance(operand, Tensor) else dtypes.get_number_dtype(operand)


def promote(*operands: Operand) -> DType:
    """PyTorch's result dtype.

    Within one category, tensors with dimensions take precedence over 0-dim tensors, and those over numbers.
    """
    groups: list[list[DType]] = [[], [], []]
    for operand in operands:
        group = 0 if is_number(operand) else 2 if layout_of(operand).ndim else 1
        groups[group].append(dtype_of(operand))
    output, *higher_priority = (functools.reduce(dtypes.promote_types, group) for group in groups if group)
    for dtype in higher_priority:
        if dtype.category >= output.category:
            output = dtype
        elif output.is_complex and dtype.is_floating_point:
            output = dtypes.to_complex(dtype)
    return output


def cast_array(array: Array, dtype: DType) -> Array:
    """Convert as C does, and drop JAX's weak type."""
    if isinstance(array, jax.core.Tracer) and array.dtype == dtype.dtype and not jax.typeof(array).weak_type:
        return array
    if has_flat_array(array):
        return compute_flattened(lambda _: cast_array(get_flat_array(array), dtype), array.shape)
    if numerics.is_half(array) and array.dtype != dtype.dtype:
        array = numerics.force_rounding(array)
    if jnp.iscomplexobj(array) and dtype.category in (Kind.INT, Kind.FLOAT):
        array = lax.real(array)
    if dtype.category is Kind.BOOL and array.dtype != bool:
        return array != 0
    narrow_int = dtype.category is Kind.INT and dtype.itemsize < 4
    if narrow_int and jnp.issubdtype(array.dtype, jnp.floating):
        array = lax.convert_element_type(array, np.int32)  # To wrap where XLA would saturate.
    return lax.convert_element_type(array, dtype.dtype)


def read_layout(array: Array, array_layout: Layout, layout: Layout) -> Array:
    gather = functools.partial(addressing.read_view, array_layout=array_layout, view=layout)
    return numerics.read_with_opmath_gradient(gather, array) if layout.may_overlap else gather(array)


def values(operand: Operand, dtype: DType | None = None) -> Array:
    """The logical values of a tensor or number, cast to `dtype`."""
    dtype = dtype or dtype_of(operand)
    if isinstance(operand, Tensor):
        storage = operand._storage
        if isinstance(operand, TracedNumber) and storage.dtype.category >= Kind.FLOAT:
            get_effects().needs_64_bit_numbers |= dtype.category <= Kind.INT or dtype in dtypes.NARROWED_DTYPES
        elif storage.dtype.is_complex and dtype.category in (Kind.INT, Kind.FLOAT) and operand.numel():
            warn(f"casting {storage.dtype.name} to {dtype.name} discards the imaginary part.")
        computable_shape(operand._layout.shape)
        return cast_array(read_layout(storage.read(), storage.array_layout, operand._layout), dtype)
    number = np.asarray(operand if dtype.is_complex else operand.real)
    if number.dtype == object and dtype.category is Kind.INT:
        raise OverflowError(f"{operand} does not fit 64 bits. Pass it as a float.")
    with np.errstate(over="ignore"):
        return jnp.asarray(number.astype(dtype.dtype))


def wide(operand: Operand, dtype: DType | None = None) -> Array:
    """`values`, with half types then widened to float32."""
    dtype = dtype or dtype_of(operand)
    return cast_array(values(operand, dtype), dtypes.to_opmath(dtype))


def layout_of(operand: Operand) -> Layout:
    return operand._layout if isinstance(operand, Tensor) else Layout((), ())


def result(array: Array, dtype: DType | None = None, layout: Layout | None = None) -> Tensor:
    """A new tensor of these logical values. It is contiguous unless given a layout."""
    shape = computable_shape(array.shape)
    if layout is not None and layout.shape != shape:
        raise RuntimeError(f"values of shape {shape} do not fit a layout of shape {layout.shape}.")
    return make_tensor(Storage(cast_array(array, dtype or dtypes.resolve_dtype(array.dtype)), layout))


def result_like(array: Array, input: Tensor) -> Tensor:
    """A result with the dtype and strides of `input.clone()`."""
    return result(array, input.dtype, formats.make_layout_like(input._layout))


def result_in_format(array: Array, input: Tensor, dtype: DType | None = None) -> Tensor:
    """A result in the memory format that `input.suggest_memory_format()` gives."""
    layout = formats.make_layout(array.shape, input.suggest_memory_format())
    return result(array, dtype or input.dtype, layout)
