"""Random tensors. Each element depends only on the key and on its logical index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._dispatch.generator import Generator, stream_of
from jaxstride._dispatch.registry import OpFunction, OutRule
from jaxstride._dispatch.views import to_index
from jaxstride._kernel.arrays import dtype_of, is_number, layout_of, result, result_like, values, wide
from jaxstride._kernel.checks import check_dtype, check_ndim, check_number, check_range, check_representable, refuse
from jaxstride._kernel.coalescing import compute_flattened
from jaxstride._kernel.elementwise import apply_elementwise, layout_for
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Dims, Key, Operand, Out
from jaxstride._tensor.dtypes import DType, float32, get_fill_value, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla.kernels import philox, sorting
from jaxstride._xla.variants import Formula
from jaxstride.layout import formats
from jaxstride.layout.core import Layout, Shape, broadcast_shapes, computable_shape
from jaxstride.layout.formats import memory_format as Format
from jaxstride.ops.creation.constants import parse_shape


def _sample_inexact(sampler: Formula, key: Key, shape: Shape, dtype: DType, complex_scale: float) -> Array:
    check_dtype(dtype, "fc")
    philox_state, part = stream_of(key), dtypes.to_real(dtype)

    def sample_values(shape: Shape) -> Array:
        if dtype.is_complex:
            return lax.complex(*(sampler(philox_state, shape, part, block) * complex_scale for block in (0, 4)))
        return sampler(philox_state, shape, dtype)

    return compute_flattened(sample_values, shape)


def _sample_normal(key: Key, shape: Shape, dtype: DType) -> Array:
    return _sample_inexact(philox.sample_normal, key, shape, dtype, math.sqrt(0.5))


def _sample_uniform(key: Key, shape: Shape, dtype: DType) -> Array:
    return _sample_inexact(philox.sample_uniform, key, shape, dtype, 1.0)


def _make_sampling_ops(
    name: str, sampler: Formula, doc: str
) -> tuple[OpFunction[..., Tensor], OpFunction[..., Tensor]]:
    def sample_shape(*sizes: Dims, size: Dims | None = None, key: Key = None, dtype: DType | None = None) -> Tensor:
        dtype = requested(dtype, float32)
        return result(sampler(key, parse_shape(sizes, size), dtype), dtype)

    def sample_like(
        input: Tensor, *, key: Key = None, dtype: DType | None = None, memory_format: Format = formats.preserve_format
    ) -> Tensor:
        dtype = requested(dtype, input.dtype)
        layout = formats.make_layout_like(input._layout, memory_format)
        return result(sampler(key, layout.shape, dtype), dtype, layout)

    like_doc = f"`{name}` in the shape and dimension order of `input`."
    return op(sample_shape, name=name, doc=doc, creates=True), op(
        sample_like, name=f"{name}_like", doc=like_doc, creates=True
    )


randn, randn_like = _make_sampling_ops("randn", _sample_normal, "Samples from the standard normal distribution.")
rand, rand_like = _make_sampling_ops("rand", _sample_uniform, "Samples from the uniform distribution on [0, 1).")


def _check_parameter(operand: Operand, name: str, low: float, high: float, dtype: DType) -> Array:
    """A parameter of a distribution. Under a trace, a value out of range becomes NaN."""

    message = f"{name} must lie in [{low}, {high}], got {{}}. Clamp it first."

    def check_value(value: float) -> None:
        if not low <= value <= high:
            raise RuntimeError(message.format(value))

    check_dtype(dtype_of(operand), "bif", RuntimeError)
    array = values(operand, dtype)
    if is_number(operand):
        check_number(operand, check_value)
        return array
    check_range(array, low, high, RuntimeError, message)
    return apply_elementwise(
        lambda x: jnp.where((x >= low) & (x <= high), x, jnp.nan), Layout.contiguous(array.shape), array
    )


@op(creates=True)
def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    key: Key = None,
    dtype: DType | None = None,
) -> Tensor:
    """Normal samples with the given mean and standard deviation, which broadcast. Two numbers need a `size`.

    The result is differentiable in both.
    """
    tensors = [operand for operand in (mean, std) if not is_number(operand)]
    shape = broadcast_shapes(layout_of(mean).shape, layout_of(std).shape)
    if (size is None and not tensors) or (size is not None and shape):
        raise TypeError("pass size= if mean and std are both numbers, and only then.")
    shape = computable_shape(shape) if size is None else parse_shape((), size)
    dtype = requested(dtype, dtype_of(tensors[0]) if tensors else float32)
    noise, computed = _sample_normal(key, shape, dtype), dtypes.to_opmath(dtype)
    if not dtypes.can_cast(dtype_of(mean), dtype):
        raise RuntimeError(f"a complex mean does not fit {dtype.name}. Use a complex dtype.")
    scale = _check_parameter(std, "std", 0, math.inf, dtypes.to_real(computed))
    return result(
        apply_elementwise(lambda m, s, z: m + s * z, Layout.contiguous(shape), values(mean, computed), scale, noise),
        dtype,
    )


def _sample_integers(key: Key, shape: Shape, low: int, high: int, dtype: DType) -> Array:
    check_dtype(dtype, "bif")
    array = dtypes.int64 if dtype.is_floating_point else dtype
    limits = dtypes.iinfo(dtypes.uint8 if array is dtypes.bool_ else array)
    top = 1 if array is dtypes.bool_ else limits.max
    if not limits.min <= to_index(low) < to_index(high) <= top + 1:
        raise RuntimeError(f"[{low}, {high}) must not be empty, and must lie in [{limits.min}, {top}].")
    word: type[np.unsignedinteger] = np.uint64 if high - low > 2**32 else np.uint32
    count, philox_state = high - low, stream_of(key)

    def sample_values(shape: Shape, block: int) -> Array:
        first = philox.sample_bits(philox_state, shape, block).astype(word)
        return first if word is np.uint32 else first << 32 | philox.sample_bits(philox_state, shape, block + 1)

    def sample_range(shape: Shape) -> Array:
        offset = sample_values(shape, 0)
        if count <= np.iinfo(word).max:
            # The top word of two random words times `count`, whose bias is below 2**-32.
            carry = philox.multiply_high(sample_values(shape, 2), factor=count)
            offset = philox.multiply_high(offset, factor=count) + (offset * word(count) + carry < carry)
        return offset.astype(array.dtype) + np.array(low, array.dtype)

    return compute_flattened(sample_range, shape)


@op(creates=True)
def randint(
    *bounds: Any,
    low: int = 0,
    high: int | None = None,
    size: Sequence[int] | None = None,
    key: Key = None,
    dtype: DType | None = None,
) -> Tensor:
    """`randint(low=0, high, size)`: integers from [low, high), each equally likely."""
    if size is None and bounds:
        *rest, size = bounds
        bounds = tuple(rest)
    dtype = requested(dtype, dtypes.int64)
    return result(_sample_integers(key, parse_shape((), size), *_parse_bounds(bounds, low, high), dtype), dtype)


def _parse_bounds(bounds: tuple[int, ...], low: int, high: int | None) -> tuple[int, int]:
    provided = (*bounds, *([] if high is None else [high]))
    if len(provided) not in (1, 2) or (len(provided) == 2 and low):
        raise TypeError(f"got the bounds {provided}. Pass high, or low and high.")
    return (low, provided[0]) if len(provided) == 1 else (provided[0], provided[1])


@op(creates=True)
def randint_like(
    input: Tensor,
    *bounds: int,
    low: int = 0,
    high: int | None = None,
    key: Key = None,
    dtype: DType | None = None,
    memory_format: Format = formats.preserve_format,
) -> Tensor:
    """`randint_like(input, low=0, high)`: `randint` in the shape and order of `input`."""
    dtype = requested(dtype, input.dtype)
    layout = formats.make_layout_like(input._layout, memory_format)
    return result(_sample_integers(key, layout.shape, *_parse_bounds(bounds, low, high), dtype), dtype, layout)


@op(creates=True)
def randperm(n: int, *, key: Key = None, dtype: DType | None = None) -> Tensor:
    """The integers from 0 to n - 1 in random order."""
    dtype, shape = requested(dtype, dtypes.int64), parse_shape((n,))
    check_representable(max(n - 1, 0), dtype)
    # With 64 bits, ties are negligible.
    high, low = (philox.sample_bits(stream_of(key), shape, block) for block in (0, 1))
    order = sorting.stable_argsort(low, axis=0)
    return result(
        sorting.gather_along_axis(order, sorting.stable_argsort(sorting.gather_along_axis(high, order, 0), axis=0), 0),
        dtype,
    )


@op(method=True, out=OutRule(lambda *_: True))
def bernoulli(input: Tensor, p: float | None = None, *, key: Key = None) -> Tensor:
    """1 with the probability in `input`, or with `p` if that is given, and else 0."""
    if p is None:
        check_dtype(input.dtype, "f")
    dtype = dtypes.float64 if input.dtype is dtypes.float64 else float32
    probability = _check_parameter(input if p is None else p, "a probability", 0, 1, dtype)

    def compare_probability(unit: Array, probability: Array) -> Array:
        return jnp.where(
            probability != probability, get_fill_value(input.dtype), (unit < probability).astype(input.dtype.dtype)
        )

    layout = Layout.contiguous(input.shape)
    return result(
        apply_elementwise(compare_probability, layout, _sample_uniform(key, layout.shape, dtype), probability)
    )


@op(method=True)
def multinomial(input: Tensor, num_samples: int, replacement: bool = False, *, key: Key = None) -> Tensor:
    """Indices sampled in proportion to the weights in each row of `input`."""
    check_ndim(input, 1, 2)
    check_dtype(input.dtype, "f")
    count, dtype = input.shape[-1], dtypes.to_opmath(input.dtype)
    if num_samples < 1 or not count or (num_samples > count and not replacement):
        raise RuntimeError(
            f"cannot take num_samples={num_samples} from {count} categories. "
            "Pass at least 1, and replacement=True for more samples than categories."
        )
    weights = lax.stop_gradient(_check_parameter(input, "a weight", 0, dtypes.finfo(dtype).max, dtype))
    total = weights.sum(-1, keepdims=True)
    message = "a row's weights add up to 0. Make one of them positive."
    refuse(total == 0, RuntimeError, message)
    if replacement:
        # The running maximum keeps rounding from giving a zero weight any width.
        ends = lax.cummax(jnp.where(weights > 0, weights.cumsum(-1), 0), input.ndim - 1)
        points = (1 - _sample_uniform(key, (*input.shape[:-1], num_samples), dtype)) * ends[..., -1:]
        samples = jnp.vectorize(jnp.searchsorted, signature="(n),(k)->(k)")(ends, points)
    else:  # The Gumbel top-k method: the smallest exponential variates, divided by the weights.
        arrival_times = -jnp.log1p(-_sample_uniform(key, input._layout.shape, dtype)) + 2.0**-30
        samples = lax.top_k(jnp.log(weights) - jnp.log(arrival_times), num_samples)[1]
    long = dtypes.int64
    return result(jnp.where(total > 0, samples.astype(long.dtype), get_fill_value(long)))


@op
def _dropout(input: Tensor, p: float, *, key: Key = None) -> Tensor:
    check_dtype(input.dtype, "fc")
    layout = layout_for((input, result_like(values(input), input)))  # PyTorch multiplies by a mask with those strides.
    unit, scale = _sample_uniform(key, layout.shape, float32), 1 / (1 - p) if p < 1 else 0.0
    dropped = apply_elementwise(lambda x, u: x * ((u >= p).astype(x.dtype) * scale), layout, wide(input), unit)
    return result(dropped, input.dtype, layout)


@op(kind="composite", inplace=True)
def dropout(
    input: Tensor,
    p: float = 0.5,
    training: bool = True,
    *,
    key: Key = None,
    generator: Generator | None = None,
    out: Out = None,
) -> Tensor:
    """In training, zero each element with probability `p` and scale the rest by 1 / (1 - p)."""
    if not 0 <= p <= 1:
        raise ValueError(f"p must lie in [0, 1], got {p}.")
    if not training or p == 0:
        return input if out is None or getattr(out, "tensor", None) is input else input.clone(out=out)
    return _dropout(input, p, key=key, generator=generator, out=out)
