# Written by tools/generate.py. Do not edit.
from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from collections.abc import Sequence
from jax import Array
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.annotations import Donation
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.annotations import Scalar
from jaxstride._tensor.annotations import Tensors
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType
from jaxstride._typing import Function
from jaxstride._typing import PyTree
from jaxstride.layout.formats import memory_format as Format
from jaxstride.ops.views.splits import Pieces
from jaxstride.return_types import Histogram
from jaxstride.return_types import LogDeterminant
from jaxstride.return_types import MantissaAndExponent
from jaxstride.return_types import PLU
from jaxstride.return_types import USV
from typing import Any
from typing import Literal
from typing import overload
import numpy as np

from jaxstride._transforms.explain import Explanation as Explanation
from jaxstride._dispatch.generator import Generator as Generator
from jaxstride.return_types import MinAndMax as MinAndMax
from jaxstride._tensor.tensor import Size as Size
from jaxstride._transforms.explain import Step as Step
from jaxstride._tensor.tensor import Tensor as Tensor
from jaxstride.return_types import ValuesAndIndices as ValuesAndIndices
def abs(input: Tensor, *, out: Out = None) -> Tensor: 'The absolute value.'
def absolute(input: Tensor, *, out: Out = None) -> Tensor: 'The absolute value.'
def acos(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse cosine.'
def acosh(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse hyperbolic cosine.'
def adaptive_avg_pool1d(input: Tensor, output_size: _int | Sequence[_int | None], *, out: Out = None) -> Tensor: 'Averages over a grid of `output_size` bins.'
def add(input: Operand, other: Operand, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'input + alpha * other.'
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * bmm(batch1, batch2).sum(0).'
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1, out: Out = None) -> Tensor: 'input + value * tensor1 / tensor2.'
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1, out: Out = None) -> Tensor: 'input + value * tensor1 * tensor2.'
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * mm(mat1, mat2).'
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * mv(mat, vec).'
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * outer(vec1, vec2).'
def all(input: Tensor, dim: Dims | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'Whether every element is non-zero.'
def allclose(input: Tensor, other: Tensor, rtol: _float = 1e-05, atol: _float = 1e-08, equal_nan: _bool = False) -> _bool: 'Whether `isclose` holds everywhere, as a Python bool.'
def amax(input: Tensor, dim: Dims = (), keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The maximum over `dim`. Ties share its gradient.'
def amin(input: Tensor, dim: Dims = (), keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The minimum over `dim`. Ties share its gradient.'
def aminmax(input: Tensor, *, dim: _int | None = None, keepdim: _bool = False, out: Out = None) -> MinAndMax: 'The minimum and the maximum.'
def angle(input: Tensor, *, out: Out = None) -> Tensor: 'The argument of each element, in radians.'
def any(input: Tensor, dim: Dims | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'Whether some element is non-zero.'
def arange(start: Any = None, end: Any = None, step: Any = 1, *, out: Out = None, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'The numbers from `start` (default 0) up to but excluding `end`, `step` apart.'
def arccos(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse cosine.'
def arccosh(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse hyperbolic cosine.'
def arcsin(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse sine.'
def arcsinh(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse hyperbolic sine.'
def arctan(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse tangent.'
def arctan2(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The angle of the point (other, input).'
def arctanh(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse hyperbolic tangent.'
def argmax(input: Tensor, dim: _int | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The index of the first maximum. NaN propagates.'
def argmin(input: Tensor, dim: _int | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The index of the first minimum. NaN propagates.'
def argsort(input: Tensor, dim: _int = -1, descending: _bool = False, *, stable: _bool = False, out: Out = None) -> Tensor: 'The indices of `sort`.'
def as_strided(input: Tensor, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor: "A view of the storage with any shape and strides, at `input`'s offset by default."
def as_strided_scatter(input: Tensor, src: Tensor, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor: 'A copy with `src` in the place of `as_strided(size, stride, storage_offset)`.'
def as_tensor(data: object, dtype: DType | None = None, device: DeviceLike = None) -> Tensor: 'Like `tensor`, but a Tensor or `jax.Array` is used as it is, and NumPy strides are kept.'
def asarray(obj: object, *, dtype: DType | None = None, device: DeviceLike = None, copy: _bool | None = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`as_tensor`, where `copy=True` forces a copy and `copy=False` refuses one.'
def asin(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse sine.'
def asinh(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse hyperbolic sine.'
def atan(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse tangent.'
def atan2(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The angle of the point (other, input).'
def atanh(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse hyperbolic tangent.'
def atleast_1d(*tensors: Any) -> Any: 'Give each tensor at least one dimension.'
def atleast_2d(*tensors: Any) -> Any: 'Give each tensor at least two dimensions. A vector becomes a row.'
def atleast_3d(*tensors: Any) -> Any: 'Give each tensor at least three dimensions. A matrix gains a last one.'
def avg_pool1d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: _bool = False, count_include_pad: _bool = True, divisor_override: _int | None = None, *, out: Out = None) -> Tensor: 'The average of each 1-D window.'
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * bmm(batch1, batch2).'
def bernoulli(input: Tensor, p: _float | None = None, *, key: Key = None, out: Out = None, generator: Generator | None = None) -> Tensor: '1 with the probability in `input`, or with `p` if that is given, and else 0.'
bfloat16: DType
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Out = None) -> Tensor: 'input1 @ weight[k] @ input2 + bias[k], for each output feature k.'
def bincount(input: Tensor, weights: Tensor | None = None, minlength: _int = 0, *, size: _int | None = None) -> Tensor: 'How often each integer from 0 up occurs. `size` fixes the number of bins.'
def bitwise_and(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input & other.'
def bitwise_left_shift(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'x << y.'
def bitwise_not(input: Tensor, *, out: Out = None) -> Tensor: 'Flip every bit.'
def bitwise_or(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input | other.'
def bitwise_right_shift(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'x >> y.'
def bitwise_xor(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input ^ other.'
def bmm(input: Tensor, mat2: Tensor, *, out: Out = None) -> Tensor: 'The products of two equally long batches of matrices.'
bool: DType
def broadcast_shapes(*shapes: Dims) -> Size: 'The shape that these shapes broadcast to.'
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]: 'Expand the tensors to their common shape.'
def broadcast_to(input: Tensor, size: Sequence[_int]) -> Tensor: "`expand`, under NumPy's name."
def bucketize(input: Operand, boundaries: Tensor, *, out_int32: _bool = False, right: _bool = False, out: Out = None) -> Tensor: 'The index of the bucket, between sorted boundaries, that each value falls in.'
def can_cast(from_: dtype, to: dtype) -> _bool: 'Whether `out=` may cast this way. Every cast is allowed except one to a lower category.'
def cat(tensors: Tensors, dim: _int = 0, *, out: Out = None) -> Tensor: 'Join tensors along an existing dimension.'
def cdist(x1: Tensor, x2: Tensor, p: _float = 2.0, compute_mode: str = 'use_mm_for_euclid_dist_if_necessary', *, out: Out = None) -> Tensor: 'The p-norm distance between each row of `x1` and each row of `x2`.'
cdouble: DType
def ceil(input: Tensor, *, out: Out = None) -> Tensor: 'Round up.'
cfloat: DType
def channel_shuffle(input: Tensor, groups: _int, *, out: Out = None) -> Tensor: 'Interleave the channels of `groups` groups.'
channels_last: Format
channels_last_3d: Format
def cholesky(input: Tensor, upper: _bool = False, *, out: Out = None) -> Tensor: '`linalg.cholesky`, under its deprecated name.'
def cholesky_inverse(input: Tensor, upper: _bool = False, *, out: Out = None) -> Tensor: 'The inverse of the matrix whose Cholesky factor this is.'
def cholesky_solve(input: Tensor, input2: Tensor, upper: _bool = False, *, out: Out = None) -> Tensor: 'X such that A @ X = input, where `input2` is the Cholesky factor of A.'
def chunk(input: Tensor, chunks: _int, dim: _int = 0) -> Pieces: 'At most `chunks` pieces of one size along `dim`, the last maybe shorter.'
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Out = None) -> Tensor: 'Limit each element to [min, max]. If min > max, every element becomes max.'
def clamp_max(input: Tensor, max: Operand, *, out: Out = None) -> Tensor: '`clamp` with an upper bound only.'
def clamp_min(input: Tensor, min: Operand, *, out: Out = None) -> Tensor: '`clamp` with a lower bound only.'
def clip(input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Out = None) -> Tensor: 'Limit each element to [min, max]. If min > max, every element becomes max.'
def clone(input: Tensor, *, memory_format: Format = ..., out: Out = None) -> Tensor: 'A copy in fresh storage. By default it closes gaps and keeps the dimension order.'
def column_stack(tensors: Tensors, *, out: Out = None) -> Tensor: 'Join along the columns. A vector counts as one column.'
def complex(real: Tensor, imag: Tensor, *, out: Out = None) -> Tensor: 'Complex numbers from their real and imaginary parts.'
complex128: DType
complex64: DType
def concat(tensors: Tensors, dim: _int = 0, *, out: Out = None) -> Tensor: 'Join tensors along an existing dimension.'
def concatenate(tensors: Tensors, dim: _int = 0, *, out: Out = None) -> Tensor: 'Join tensors along an existing dimension.'
def conj(input: Tensor) -> Tensor: "The complex conjugate, with `input`'s strides. A real tensor is returned as it is."
contiguous_format: Format
def conv1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1, groups: _int = 1, *, out: Out = None) -> Tensor: 'A 1-D convolution of (batch, channels, ...).'
def conv2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1, groups: _int = 1, *, out: Out = None) -> Tensor: 'A 2-D convolution of (batch, channels, ...).'
def conv3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1, groups: _int = 1, *, out: Out = None) -> Tensor: 'A 3-D convolution of (batch, channels, ...).'
def conv_transpose1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0, groups: _int = 1, dilation: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `conv1d`.'
def conv_transpose2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0, groups: _int = 1, dilation: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `conv2d`.'
def conv_transpose3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0, groups: _int = 1, dilation: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `conv3d`.'
def copysign(input: Operand, other: Operand, *, out: Out = None) -> Tensor: "Take other's sign."
def cos(input: Tensor, *, out: Out = None) -> Tensor: 'The cosine.'
def cosh(input: Tensor, *, out: Out = None) -> Tensor: 'The hyperbolic cosine.'
def cosine_similarity(x1: Tensor, x2: Tensor, dim: _int = 1, eps: _float = 1e-08, *, out: Out = None) -> Tensor: 'The cosine of the angle between vectors along `dim`.'
def count_nonzero(input: Tensor, dim: Dims | None = None, *, out: Out = None) -> Tensor: 'How many elements are not 0.'
def cross(input: Tensor, other: Tensor, dim: _int | None = None, *, out: Out = None) -> Tensor: 'The cross product along `dim`, by default the first dimension of size 3.'
def cummax(input: Tensor, dim: _int, *, out: Out = None) -> ValuesAndIndices: 'The running maximum, and where it last occurred.'
def cummin(input: Tensor, dim: _int, *, out: Out = None) -> ValuesAndIndices: 'The running minimum, and where it last occurred.'
def cumprod(input: Tensor, dim: _int, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The running product along `dim`.'
def cumsum(input: Tensor, dim: _int, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The running sum along `dim`.'
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: _int = -1, out: Out = None) -> Tensor: '`trapezoid` up to each point after the first.'
def deg2rad(input: Tensor, *, out: Out = None) -> Tensor: 'Degrees to radians.'
def det(A: Tensor, *, out: Out = None) -> Tensor: 'The determinant of each matrix.'
def detach(input: Tensor) -> Tensor: 'The same view, through which no gradient flows.'
from jaxstride._tensor.devices import device as device
def diag(input: Tensor, diagonal: _int = 0, *, out: Out = None) -> Tensor: "A matrix with this vector on a diagonal, or a copy of this matrix's diagonal."
def diag_embed(input: Tensor, offset: _int = 0, dim1: _int = -2, dim2: _int = -1, *, out: Out = None) -> Tensor: 'Matrices in `dim1` and `dim2` whose diagonals are the last dimension of `input`.'
def diagonal(input: Tensor, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor: 'The diagonal of `dim1` and `dim2`, as the last dimension.'
def diagonal_scatter(input: Tensor, src: Tensor, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor: 'A copy with `src` in the place of `diagonal(offset, dim1, dim2)`.'
def diff(input: Tensor, n: _int = 1, dim: _int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *, out: Out = None) -> Tensor: 'The differences of neighbours along `dim`, taken `n` times.'
def digamma(input: Tensor, *, out: Out = None) -> Tensor: 'The derivative of `lgamma`.'
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Out = None) -> Tensor: 'input / other, rounded toward zero for "trunc" and down for "floor".'
def divide(input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Out = None) -> Tensor: 'input / other, rounded toward zero for "trunc" and down for "floor".'
def donate(tensor: Tensor) -> Donation: 'Mark an `out=` whose buffer XLA may reuse. It and its views are unusable afterwards.'
def dot(input: Tensor, tensor: Tensor, *, out: Out = None) -> Tensor: 'The inner product of two vectors, without conjugation.'
double: DType
def dsplit(input: Tensor, indices_or_sections: Dims) -> Pieces: '`tensor_split` along the third dimension. A number of pieces must divide the size.'
def dstack(tensors: Tensors, *, out: Out = None) -> Tensor: 'Join along the third dimension.'
from jaxstride._tensor.dtypes import dtype as dtype
e: _float
def einsum(equation: Any, *operands: Any) -> Tensor: 'Einstein summation. Operands may also alternate with lists of integer subscripts.'
def empty(*sizes: Dims, size: Dims | None = None, out: Out = None, dtype: DType | None = None, device: DeviceLike = None, memory_format: Format | None = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'A tensor to pass as `out=`. It reads as zeros, and is allocated only if it is read.'
def empty_cache() -> None: 'Free the buffers of deleted CPU tensors that are cached for reuse (512 MiB at most).'
def empty_like(input: Tensor, *, dtype: DType | None = None, device: DeviceLike = None, memory_format: Format = ..., layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`empty` with the shape and, by default, the dimension order of `input`.'
def empty_permuted(size: Sequence[_int], physical_layout: Sequence[_int], *, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`empty` whose dimensions lie in memory in the order `physical_layout`, outermost first.'
def empty_strided(size: Sequence[_int], stride: Sequence[_int], *, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`empty` with these strides, over the least storage that holds them.'
def eq(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input == other.'
def equal(input: Tensor, other: Tensor) -> _bool: 'Whether the shapes and all values are equal, as a Python bool.'
def erf(input: Tensor, *, out: Out = None) -> Tensor: 'The error function.'
def erfc(input: Tensor, *, out: Out = None) -> Tensor: '1 - erf(x), accurate for large x.'
def erfinv(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse error function.'
def exp(input: Tensor, *, out: Out = None) -> Tensor: 'e to the power of each element.'
def exp2(input: Tensor, *, out: Out = None) -> Tensor: '2 to the power of each element.'
def explain(fn: Function, *args: object, **kwargs: object) -> Explanation: 'List each op in `fn(*args, **kwargs)`: its line, its layouts, and whether it copies.'
def expm1(input: Tensor, *, out: Out = None) -> Tensor: 'exp(x) - 1, accurate near 0.'
from jaxstride import extend as extend
def eye(n: _int, m: _int | None = None, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'An n x m matrix with ones on its diagonal.'
from jaxstride import fft as fft
from jaxstride._tensor.dtypes import finfo as finfo
def fix(input: Tensor, *, out: Out = None) -> Tensor: 'Round toward zero.'
def flatten(input: Tensor, start_dim: _int = 0, end_dim: _int = -1) -> Tensor: 'Merge the dimensions from `start_dim` to `end_dim`, copying if they do not merge.'
def flip(input: Tensor, *axes: Dims, dims: Dims | None = None, out: Out = None) -> Tensor: 'Reverse along the given dimensions. It copies, as strides cannot be negative.'
def fliplr(input: Tensor, *, out: Out = None) -> Tensor: 'Reverse the order of the columns.'
def flipud(input: Tensor, *, out: Out = None) -> Tensor: 'Reverse the order of the rows.'
float: DType
float16: DType
float32: DType
float64: DType
def floor(input: Tensor, *, out: Out = None) -> Tensor: 'Round down.'
def floor_divide(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'Divide and round down.'
def fmax(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The larger of each pair. NaN loses.'
def fmin(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The smaller of each pair. NaN loses.'
def fmod(input: Operand, other: Operand, *, out: Out = None) -> Tensor: "%, with the dividend's sign."
def frac(input: Tensor, *, out: Out = None) -> Tensor: 'The fractional part, with its sign.'
def frexp(input: Tensor, *, out: Out = None) -> MantissaAndExponent: 'A mantissa with a magnitude in [0.5, 1), and the power of 2 that it is multiplied by.'
def from_dlpack(ext_tensor: Any, *, device: DeviceLike = None, copy: _bool | None = None) -> Tensor: 'Share the memory of a PyTorch, NumPy or other DLPack tensor, keeping its strides.'
def from_numpy(ndarray: np.ndarray) -> Tensor: 'Copy a NumPy array, keeping its strides. A reversed array becomes dense.'
def full(size: Sequence[_int], fill_value: Scalar, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'A tensor filled with one number.'
def full_like(input: Tensor, fill_value: Scalar, *, dtype: DType | None = None, memory_format: Format = ..., out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'A tensor filled with one number, with the shape and dimension order of `input`.'
def functionalize(fn: Function | None = None, mutates: str | Sequence[str] = ()) -> Function: 'Let `fn` use in-place methods, `t[i] = v`, `+=` and `out=` as in PyTorch, while it stays pure for its caller.'
def gather(input: Tensor, dim: _int, index: Tensor, *, sparse_grad: _bool = False, out: Out = None) -> Tensor: 'For each element of `index`, the element of `input` that it picks along `dim`.'
def ge(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input >= other.'
def get_default_dtype() -> DType: 'The dtype of Python floats and of factories: always float32.'
def grad(fun: Function, argnums: _int | tuple[_int, ...] = 0, has_aux: _bool = False, holomorphic: _bool = False, allow_int: _bool = False) -> Function: '`jax.grad` for a function whose loss may be a Tensor.'
def greater(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input > other.'
def greater_equal(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input >= other.'
def group_norm(input: Tensor, num_groups: _int, weight: Tensor | None = None, bias: Tensor | None = None, eps: _float = 1e-05, *, out: Out = None) -> Tensor: 'Standardize each group of channels of each sample.'
def gt(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input > other.'
half: DType
def hamming_window(window_length: _int, periodic: _bool = True, alpha: _float = 0.54, beta: _float = 0.46, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'alpha - beta * cos over one period, which includes its end unless `periodic`.'
def hann_window(window_length: _int, periodic: _bool = True, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'The raised cosine: `hamming_window` with alpha and beta of 0.5.'
def histc(input: Tensor, bins: _int = 100, min: _float = 0, max: _float = 0, *, out: Out = None) -> Tensor: "Counts in `bins` equal bins over [min, max], or over the data's range if those are equal."
def histogram(input: Tensor, bins: _int | Tensor = 100, *, range: Sequence[_float] | None = None, weight: Tensor | None = None, density: _bool = False, out: Out = None) -> Histogram: 'Counts, or sums of `weight`, between the edges `bins`, or in that many equal bins over `range`.'
def hsplit(input: Tensor, indices_or_sections: Dims) -> Pieces: '`tensor_split` along the columns. A number of pieces must divide the size.'
def hstack(tensors: Tensors, *, out: Out = None) -> Tensor: 'Join along the columns, or end to end for vectors.'
def hypot(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'sqrt(input**2 + other**2), without overflow.'
def i0(input: Tensor, *, out: Out = None) -> Tensor: 'The modified Bessel function of the first kind, of order 0.'
def igamma(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The regularized lower incomplete gamma function.'
def igammac(input: Operand, other: Operand, *, out: Out = None) -> Tensor: '1 - `igamma`, accurate where that is near 1.'
from jaxstride._tensor.dtypes import iinfo as iinfo
def imag(input: Tensor) -> Tensor: 'The imaginary parts of a complex tensor, as a view.'
def index_add(input: Tensor, dim: _int, index: Tensor, source: Tensor, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'A copy with `alpha * source` added to the slices at `index`.'
def index_copy(input: Tensor, dim: _int, index: Tensor, source: Tensor, *, out: Out = None) -> Tensor: 'A copy with the slices at `index` replaced by `source`.'
def index_fill(input: Tensor, dim: _int, index: Tensor, value: Operand, *, out: Out = None) -> Tensor: 'A copy with the slices at `index` filled with `value`.'
def index_put(input: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: _bool = False, *, out: Out = None) -> Tensor: 'A copy with `values` written, or added, at the index tensors.'
def index_reduce(input: Tensor, dim: _int, index: Tensor, source: Tensor, reduce: str, *, include_self: _bool = True, out: Out = None) -> Tensor: '`index_add` that combines by "prod", "mean", "amax" or "amin".'
def index_select(input: Tensor, dim: _int, index: Tensor, *, out: Out = None) -> Tensor: 'The slices along `dim` at the given indices.'
inf: _float
def inner(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor: 'Contract the last dimensions. With a 0-dim tensor, multiply.'
int: DType
int16: DType
int32: DType
int64: DType
int8: DType
def inverse(A: Tensor, *, out: Out = None) -> Tensor: 'The inverse of each matrix.'
def is_complex(input: Tensor) -> _bool: 'Whether the dtype is complex.'
def is_floating_point(input: Tensor) -> _bool: 'Whether the dtype is a real floating-point type.'
def is_tensor(obj: object) -> _bool: 'Whether `obj` is a Tensor.'
def isclose(input: Tensor, other: Tensor, rtol: _float = 1e-05, atol: _float = 1e-08, equal_nan: _bool = False, *, out: Out = None) -> Tensor: 'Whether |input - other| <= atol + rtol * |other|.'
def isfinite(input: Tensor, *, out: Out = None) -> Tensor: 'Neither infinite nor NaN.'
def isin(elements: Operand, test_elements: Operand, *, assume_unique: _bool = False, invert: _bool = False, out: Out = None) -> Tensor: 'Whether each element occurs in `test_elements`.'
def isinf(input: Tensor, *, out: Out = None) -> Tensor: 'Whether each element is infinite.'
def isnan(input: Tensor, *, out: Out = None) -> Tensor: 'Whether each element is NaN.'
def istft(input: Tensor, n_fft: _int, hop_length: _int | None = None, win_length: _int | None = None, window: Tensor | None = None, center: _bool = True, normalized: _bool = False, onesided: _bool | None = None, length: _int | None = None, return_complex: _bool = False, *, out: Out = None) -> Tensor: 'The signal whose `stft` is nearest to these spectra.'
def jit(fun: Function | None = None, /, *, check_values: _bool = True, **options: object) -> Any: '`jax.jit`, with the same options. On CPU it uses wider vectors, and pooled buffers for large results.'
def kthvalue(input: Tensor, k: _int, dim: _int = -1, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The `k`-th smallest value along `dim`, counting from 1, and its index.'
def layer_norm(input: Tensor, normalized_shape: Sequence[_int], weight: Tensor | None = None, bias: Tensor | None = None, eps: _float = 1e-05, *, out: Out = None) -> Tensor: 'Standardize over the trailing dimensions, then scale and shift.'
def le(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input <= other.'
def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Out = None) -> Tensor: 'input + weight * (end - input).'
def less(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input < other.'
def less_equal(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input <= other.'
def lgamma(input: Tensor, *, out: Out = None) -> Tensor: "The logarithm of the gamma function's magnitude."
from jaxstride import linalg as linalg
def linspace(start: Operand, end: Operand, steps: _int, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`steps` evenly spaced numbers from `start` to `end`, both included.'
def log(input: Tensor, *, out: Out = None) -> Tensor: 'The natural logarithm.'
def log10(input: Tensor, *, out: Out = None) -> Tensor: 'The logarithm to base 10.'
def log1p(input: Tensor, *, out: Out = None) -> Tensor: 'log(1 + x), accurate near 0.'
def log2(input: Tensor, *, out: Out = None) -> Tensor: 'The logarithm to base 2.'
def log_softmax(input: Tensor, dim: _int, dtype: DType | None = None, *, out: Out = None) -> Tensor: 'The logarithm of `softmax`.'
def logaddexp(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'log(exp(input) + exp(other)).'
def logcumsumexp(input: Tensor, dim: _int, *, out: Out = None) -> Tensor: 'log(cumsum(exp(x))) along `dim`, without overflow.'
def logdet(input: Tensor, *, out: Out = None) -> Tensor: 'The logarithm of the determinant. It is NaN if that is negative.'
def logical_and(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'Whether both are non-zero.'
def logical_not(input: Tensor, *, out: Out = None) -> Tensor: 'Whether x is 0.'
def logical_or(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'Whether either is non-zero.'
def logical_xor(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'Whether exactly one is non-zero.'
def logit(input: Tensor, eps: _float | None = None, *, out: Out = None) -> Tensor: 'log(x / (1 - x)), with x first clamped to [eps, 1 - eps] if `eps` is given.'
def logsumexp(input: Tensor, dim: Dims, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'log(sum(exp(x))), without overflow.'
long: DType
def lt(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input < other.'
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: _bool = True, unpack_pivots: _bool = True, *, out: Out = None) -> PLU: 'P, L and U from the results of `lu_factor`. Those that are not asked for are empty.'
def manual_seed(seed: _int) -> Generator: 'Seed the random ops that get neither `key=` nor `generator=`.'
def masked_fill(input: Tensor, mask: Tensor, value: Operand, *, out: Out = None) -> Tensor: 'A copy with `value` wherever the mask is true.'
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor, *, out: Out = None) -> Tensor: 'A copy with successive elements of `source` wherever the mask is true.'
def masked_select(input: Tensor, mask: Tensor, *, out: Out = None, size: _int | None = None) -> Tensor: 'The elements where the mask is true. `size` fixes their number, and pads with NaN.'
def matmul(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor: 'The matrix product, with vectors promoted and batch dimensions broadcast.'
def matrix_exp(A: Tensor, *, out: Out = None) -> Tensor: 'The exponential of each matrix.'
def matrix_power(input: Tensor, n: _int, *, out: Out = None) -> Tensor: 'The product of `n` copies of each matrix, or of its inverse if `n` is negative.'
@overload
def max(input: Tensor, *, out: Out = None) -> Tensor: 'The maximum of all elements, with its indices along `dim`, or of two tensors.'
@overload
def max(input: Tensor, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The maximum of all elements, with its indices along `dim`, or of two tensors.'
@overload
def max(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor: 'The maximum of all elements, with its indices along `dim`, or of two tensors.'
def max_pool1d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1, ceil_mode: _bool = False, return_indices: _bool = False, *, out: Out = None) -> Any: 'The maximum of each 1-D window.'
def max_pool2d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1, ceil_mode: _bool = False, return_indices: _bool = False, *, out: Out = None) -> Any: 'The maximum of each 2-D window.'
def max_pool3d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1, ceil_mode: _bool = False, return_indices: _bool = False, *, out: Out = None) -> Any: 'The maximum of each 3-D window.'
def maximum(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The larger of each pair. NaN propagates.'
def mean(input: Tensor, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The average over `dim`, or of everything.'
@overload
def median(input: Tensor, *, out: Out = None) -> Tensor: 'The lower of the middle values, with its indices if `dim` is given. NaN propagates.'
@overload
def median(input: Tensor, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The lower of the middle values, with its indices if `dim` is given. NaN propagates.'
from jaxstride.layout.formats import memory_format as memory_format
def meshgrid(*tensors: Tensor, indexing: str | None = None) -> tuple[Tensor, ...]: 'Views that expand vectors to the grid that they span. "xy" swaps its first dimensions.'
@overload
def min(input: Tensor, *, out: Out = None) -> Tensor: 'The minimum of all elements, with its indices along `dim`, or of two tensors.'
@overload
def min(input: Tensor, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The minimum of all elements, with its indices along `dim`, or of two tensors.'
@overload
def min(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor: 'The minimum of all elements, with its indices along `dim`, or of two tensors.'
def minimum(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The smaller of each pair. NaN propagates.'
def mm(input: Tensor, mat2: Tensor, *, out: Out = None) -> Tensor: 'The product of two matrices.'
def mode(input: Tensor, dim: _int = -1, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The smallest of the most frequent values along `dim`, and the index of its last occurrence.'
def moveaxis(input: Tensor, source: Dims, destination: Dims) -> Tensor: 'Move dimensions to new positions. The others keep their order.'
def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor: 'Move dimensions to new positions. The others keep their order.'
def mul(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input * other.'
def multinomial(input: Tensor, num_samples: _int, replacement: _bool = False, *, key: Key = None, out: Out = None, generator: Generator | None = None) -> Tensor: 'Indices sampled in proportion to the weights in each row of `input`.'
def multiply(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input * other.'
def mv(input: Tensor, vec: Tensor, *, out: Out = None) -> Tensor: 'The product of a matrix and a vector.'
def mvlgamma(input: Tensor, p: _int, *, out: Out = None) -> Tensor: 'The logarithm of the gamma function in `p` dimensions.'
nan: _float
def nan_to_num(input: Tensor, nan: _float | None = 0.0, posinf: _float | None = None, neginf: _float | None = None, *, out: Out = None) -> Tensor: "Replace NaN and the infinities, by default with 0 and the dtype's extremes."
def nanmean(input: Tensor, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: '`mean` that leaves out NaN.'
@overload
def nanmedian(input: Tensor, *, out: Out = None) -> Tensor: '`median` that leaves out NaN.'
@overload
def nanmedian(input: Tensor, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: '`median` that leaves out NaN.'
def nanquantile(input: Tensor, q: Operand, dim: _int | None = None, keepdim: _bool = False, *, interpolation: str = 'linear', out: Out = None) -> Tensor: '`quantile` that leaves out NaN.'
def nansum(input: Tensor, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: '`sum` that counts NaN as 0.'
def narrow(input: Tensor, dim: _int, start: _int | Tensor | Array, length: _int) -> Tensor: '`length` elements along `dim`. `start` may be a traced integer.'
def ne(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input != other.'
def neg(input: Tensor, *, out: Out = None) -> Tensor: 'The negative.'
def negative(input: Tensor, *, out: Out = None) -> Tensor: 'The negative.'
def nextafter(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor: 'The neighbour of each element in the direction of `other`.'
from jaxstride import nn as nn
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True], size: _int | None = None) -> tuple[Tensor, ...]: 'The coordinates of the non-zero elements, as one row for each, or as one tensor for each dimension.'
@overload
def nonzero(input: Tensor, *, out: Out = None, as_tuple: Literal[False] = False, size: _int | None = None) -> Tensor: 'The coordinates of the non-zero elements, as one row for each, or as one tensor for each dimension.'
def norm(input: Tensor, p: _float | str | None = 'fro', dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The p-norm of the elements along `dim`, or the nuclear norm for "nuc".'
def normal(mean: Operand = 0.0, std: Operand = 1.0, size: Sequence[_int] | None = None, *, key: Key = None, dtype: DType | None = None, out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'Normal samples with the given mean and standard deviation, which broadcast. Two numbers need a `size`.'
def not_equal(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input != other.'
def numel(input: Tensor) -> _int: 'The number of elements.'
def ones(*sizes: Dims, size: Dims | None = None, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'A tensor of ones.'
def ones_like(input: Tensor, *, dtype: DType | None = None, memory_format: Format = ..., out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'Ones in the shape and order of `input`.'
def outer(input: Tensor, vec2: Tensor, *, out: Out = None) -> Tensor: "The matrix of all products of two vectors' elements."
def pdist(input: Tensor, p: _float = 2.0, *, out: Out = None) -> Tensor: 'The p-norm distance between each row and each later row.'
def permute(input: Tensor, *order: Dims, dims: Dims | None = None) -> Tensor: 'Reorder the dimensions.'
pi: _float
def pinverse(input: Tensor, rcond: Operand = 1e-15, *, out: Out = None) -> Tensor: '`linalg.pinv`, with a smaller default.'
def pixel_shuffle(input: Tensor, upscale_factor: _int, *, out: Out = None) -> Tensor: '(..., C * r * r, H, W) -> (..., C, H * r, W * r).'
def pixel_unshuffle(input: Tensor, downscale_factor: _int, *, out: Out = None) -> Tensor: '(..., C, H * r, W * r) -> (..., C * r * r, H, W).'
def polar(abs: Tensor, angle: Tensor, *, out: Out = None) -> Tensor: 'Complex numbers from their magnitudes and angles.'
def polygamma(n: _int, input: Tensor, *, out: Out = None) -> Tensor: 'The `n`-th derivative of `digamma`.'
def positive(input: Tensor) -> Tensor: 'The tensor itself.'
def pow(input: Operand, exponent: Operand, *, out: Out = None) -> Tensor: 'input to the power of exponent.'
def prelu(input: Tensor, weight: Tensor, *, out: Out = None) -> Tensor: '`leaky_relu` with one slope, or with one for each channel.'
preserve_format: Format
def prod(input: Tensor, dim: _int | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The product over `dim`, or of everything.'
def promote_types(type1: dtype, type2: dtype) -> dtype: 'The smallest dtype of the higher kind that holds both.'
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: _bool = False, *, out: Out = None) -> Tensor: 'A copy with `source` written, or added, at these row-major positions.'
def quantile(input: Tensor, q: Operand, dim: _int | None = None, keepdim: _bool = False, *, interpolation: str = 'linear', out: Out = None) -> Tensor: 'The values below which the fractions `q` of the elements lie. NaN propagates.'
def rad2deg(input: Tensor, *, out: Out = None) -> Tensor: 'Radians to degrees.'
def rand(*sizes: Dims, size: Dims | None = None, key: Key = None, dtype: DType | None = None, out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'Samples from the uniform distribution on [0, 1).'
def rand_like(input: Tensor, *, key: Key = None, dtype: DType | None = None, memory_format: Format = ..., out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`rand` in the shape and dimension order of `input`.'
def randint(*bounds: Any, low: _int = 0, high: _int | None = None, size: Sequence[_int] | None = None, key: Key = None, dtype: DType | None = None, out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`randint(low=0, high, size)`: integers from [low, high), each equally likely.'
def randint_like(input: Tensor, *bounds: _int, low: _int = 0, high: _int | None = None, key: Key = None, dtype: DType | None = None, memory_format: Format = ..., out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`randint_like(input, low=0, high)`: `randint` in the shape and order of `input`.'
def randn(*sizes: Dims, size: Dims | None = None, key: Key = None, dtype: DType | None = None, out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'Samples from the standard normal distribution.'
def randn_like(input: Tensor, *, key: Key = None, dtype: DType | None = None, memory_format: Format = ..., out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: '`randn` in the shape and dimension order of `input`.'
def randperm(n: _int, *, key: Key = None, dtype: DType | None = None, out: Out = None, generator: Generator | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'The integers from 0 to n - 1 in random order.'
def ravel(input: Tensor) -> Tensor: 'The elements in row-major order as a contiguous 1-D tensor.'
def real(input: Tensor) -> Tensor: 'The real parts, as a view.'
def reciprocal(input: Tensor, *, out: Out = None) -> Tensor: '1 / x.'
def relu(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'max(x, 0).'
def remainder(input: Operand, other: Operand, *, out: Out = None) -> Tensor: "%, with the divisor's sign."
def repeat_interleave(input: Tensor, repeats: _int | Tensor | None = None, dim: _int | None = None, *, output_size: _int | None = None) -> Tensor: 'Repeat each slice along `dim`. A tensor of counts needs `output_size` under a trace.'
def reshape(input: Tensor, *sizes: Dims, shape: Dims | None = None, order: str = 'C') -> Tensor: 'The same elements in another shape: a view if the strides allow, and else a copy.'
def restride_like(tree: PyTree, like: PyTree) -> PyTree: 'Give each Tensor in `tree` the strides of its counterpart in `like`. Nothing is copied.'
def result_type(tensor1: Operand, tensor2: Operand) -> DType: 'The dtype of arithmetic on two tensors or numbers.'
from jaxstride import return_types as return_types
def rms_norm(input: Tensor, normalized_shape: Sequence[_int], weight: Tensor | None = None, eps: _float | None = None, *, out: Out = None) -> Tensor: 'Divide by the root mean square over the trailing dimensions, then scale.'
def roll(input: Tensor, shifts: Dims, dims: Dims | None = None, *, out: Out = None) -> Tensor: 'Shift along `dims` and wrap around. Without `dims`, shift in row-major order.'
def rot90(input: Tensor, k: _int = 1, dims: Sequence[_int] = (0, 1), *, out: Out = None) -> Tensor: 'Turn `k` quarter turns, from the first of `dims` toward the second.'
def round(input: Tensor, *, decimals: _int = 0, out: Out = None) -> Tensor: 'Round to `decimals` places. Halves go to the even neighbour.'
def row_stack(tensors: Tensors, *, out: Out = None) -> Tensor: 'Join along the rows. A vector counts as one row.'
def rsqrt(input: Tensor, *, out: Out = None) -> Tensor: '1 / sqrt(x).'
def rsub(input: Tensor, other: Operand, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'other - alpha * input.'
def scatter(input: Tensor, dim: _int, index: Tensor, src: Operand | None = None, *, value: Scalar | None = None, reduce: str | None = None, out: Out = None) -> Tensor: 'A copy with `src`, or one `value`, written where `gather` would read.'
def scatter_add(input: Tensor, dim: _int, index: Tensor, src: Tensor, *, out: Out = None) -> Tensor: '`scatter` that adds.'
def scatter_reduce(input: Tensor, dim: _int, index: Tensor, src: Tensor, reduce: str, *, include_self: _bool = True, out: Out = None) -> Tensor: '`scatter` that combines by "sum", "prod", "mean", "amax" or "amin".'
def searchsorted(sorted_sequence: Tensor, input: Operand, *, out_int32: _bool = False, right: _bool = False, side: str | None = None, sorter: Tensor | None = None, out: Out = None) -> Tensor: 'Where each value would go in the last dimension of a sorted tensor.'
def select(input: Tensor, dim: _int, index: _int | Tensor | Array) -> Tensor: 'The slice at `index` along `dim`, without that dimension. `index` may be traced.'
def select_scatter(input: Tensor, src: Tensor, dim: _int, index: _int) -> Tensor: 'A copy with `src` in the place of `select(dim, index)`.'
from jaxstride import serialization as serialization
def sgn(input: Tensor, *, out: Out = None) -> Tensor: '`sign`, and x / |x| for complex numbers.'
short: DType
def sigmoid(input: Tensor, *, out: Out = None) -> Tensor: '1 / (1 + exp(-x)).'
def sign(input: Tensor, *, out: Out = None) -> Tensor: '-1, 0 or 1. NaN gives 0.'
def signbit(input: Tensor, *, out: Out = None) -> Tensor: 'Whether the sign bit is set.'
def sin(input: Tensor, *, out: Out = None) -> Tensor: 'The sine.'
def sinc(input: Tensor, *, out: Out = None) -> Tensor: 'sin(pi x) / (pi x), and 1 at 0.'
def sinh(input: Tensor, *, out: Out = None) -> Tensor: 'The hyperbolic sine.'
def slice_scatter(input: Tensor, src: Tensor, dim: _int = 0, start: _int | None = None, end: _int | None = None, step: _int = 1, *, out: Out = None) -> Tensor: 'A copy with `src` in the place of the slice `start:end:step` along `dim`.'
def slogdet(A: Tensor, *, out: Out = None) -> LogDeterminant: "The determinant's sign, and the logarithm of its magnitude."
def softmax(input: Tensor, dim: _int, dtype: DType | None = None, *, out: Out = None) -> Tensor: 'exp(x), scaled to add up to 1 along `dim`.'
def sort(input: Tensor, dim: _int = -1, descending: _bool = False, *, stable: _bool | None = False, out: Out = None) -> ValuesAndIndices: 'The sorted values along `dim`, and their indices. Ties keep their order.'
from jaxstride import special as special
def split(tensor: Tensor, split_size_or_sections: Dims, dim: _int = 0) -> Pieces: 'Pieces of one size along `dim`, the last maybe shorter, or pieces of the given sizes.'
def split_with_sizes(input: Tensor, split_sizes: Sequence[_int], dim: _int = 0) -> Pieces: 'Pieces of the given sizes along `dim`.'
def sqrt(input: Tensor, *, out: Out = None) -> Tensor: 'The square root.'
def square(input: Tensor, *, out: Out = None) -> Tensor: 'x * x.'
def squeeze(input: Tensor, *dims: Dims, dim: Dims | None = None) -> Tensor: 'Drop the dimensions of size 1, or only those among the given ones.'
def stack(tensors: Tensors, dim: _int = 0, *, out: Out = None) -> Tensor: 'Join tensors of one shape along a new dimension.'
def std(input: Tensor, dim: Dims | None = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Out = None) -> Tensor: 'The standard deviation, by default over n - 1.'
def std_mean(input: Tensor, dim: Dims | None = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Out = None) -> tuple[Tensor, Tensor]: '`std` and `mean`.'
def stft(input: Tensor, n_fft: _int, hop_length: _int | None = None, win_length: _int | None = None, window: Tensor | None = None, center: _bool = True, pad_mode: str = 'reflect', normalized: _bool = False, onesided: _bool | None = None, return_complex: _bool | None = None, align_to_window: _bool | None = None, *, out: Out = None) -> Tensor: 'The spectra of sliding windows, with shape (..., frequencies, frames).'
strided: str
def sub(input: Operand, other: Operand, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'input - alpha * other.'
def subtract(input: Operand, other: Operand, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'input - alpha * other.'
def sum(input: Tensor, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The sum over `dim`, or of everything.'
def svd(input: Tensor, some: _bool = True, compute_uv: _bool = True, *, out: Out = None) -> USV: '`linalg.svd` that returns V instead of Vh. Without `compute_uv`, U and V are zeros.'
def swapaxes(input: Tensor, axis0: _int, axis1: _int) -> Tensor: "`transpose`, under NumPy's name."
def swapdims(input: Tensor, dim0: _int, dim1: _int) -> Tensor: 'Swap two dimensions.'
def t(input: Tensor) -> Tensor: 'Transpose a matrix. Tensors with fewer dimensions stay as they are.'
def take(input: Tensor, index: Tensor, *, out: Out = None) -> Tensor: 'The elements at these row-major positions.'
def take_along_dim(input: Tensor, indices: Tensor, dim: _int | None = None, *, out: Out = None) -> Tensor: '`gather`, with the other dimensions broadcast. Without `dim`, both are flattened.'
def tan(input: Tensor, *, out: Out = None) -> Tensor: 'The tangent.'
def tanh(input: Tensor, *, out: Out = None) -> Tensor: 'The hyperbolic tangent.'
def tensor(data: object, *, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'Copy a number, nested lists, an array or a tensor.'
def tensor_split(input: Tensor, indices_or_sections: Any, dim: _int = 0) -> Pieces: 'A number of nearly equal pieces along `dim`, or the pieces between the given indices.'
def tensordot(a: Tensor, b: Tensor, dims: Any = 2, *, out: Out = None) -> Tensor: 'Contract the last `dims` dimensions of `a` with the first of `b`, or two lists of them.'
def tile(input: Tensor, *counts: Dims, dims: Dims | None = None, out: Out = None) -> Tensor: '`repeat`, where missing leading counts are 1.'
def topk(input: Tensor, k: _int, dim: _int = -1, largest: _bool = True, sorted: _bool = True, *, out: Out = None) -> ValuesAndIndices: 'The `k` largest or smallest values along `dim`, in order, and their indices.'
def trace(input: Tensor, *, out: Out = None) -> Tensor: "The sum of a matrix's diagonal."
def transpose(input: Tensor, dim0: _int, dim1: _int) -> Tensor: 'Swap two dimensions.'
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: _int = -1, out: Out = None) -> Tensor: 'The area under `y` along `dim`, at the points `x` or at points `dx` apart, by default 1.'
def trapz(y: Tensor, x: Tensor | None = None, *, dx: Scalar | None = None, dim: _int = -1, out: Out = None) -> Tensor: 'The area under `y` along `dim`, at the points `x` or at points `dx` apart, by default 1.'
def tril(input: Tensor, diagonal: _int = 0, *, out: Out = None) -> Tensor: 'Zero the elements above the given diagonal of each matrix.'
def triu(input: Tensor, diagonal: _int = 0, *, out: Out = None) -> Tensor: 'Zero the elements below the given diagonal of each matrix.'
def true_divide(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'input / other.'
def trunc(input: Tensor, *, out: Out = None) -> Tensor: 'Round toward zero.'
uint16: DType
uint32: DType
uint64: DType
uint8: DType
def unbind(input: Tensor, dim: _int = 0) -> Pieces: 'Every slice along `dim`, without that dimension.'
def unflatten(input: Tensor, dim: _int, sizes: Sequence[_int]) -> Tensor: 'Split one dimension into `sizes`, of which one may be -1.'
def unique(input: Tensor, sorted: _bool = True, return_inverse: _bool = False, return_counts: _bool = False, dim: _int | None = None, *, size: _int | None = None) -> Any: 'The distinct elements, or slices along `dim`, in order. `size` fixes their number.'
def unique_consecutive(input: Tensor, return_inverse: _bool = False, return_counts: _bool = False, dim: _int | None = None, *, size: _int | None = None) -> Any: 'The first of each run of equal elements, or slices. `size` fixes their number.'
def unsqueeze(input: Tensor, dim: _int) -> Tensor: 'Insert a dimension of size 1.'
def use_numpy_kernels(mode: _bool) -> None: 'Whether small eager ops on CPU run in NumPy, which is the default. If not, each new shape compiles.'
def value_and_grad(fun: Function, argnums: _int | tuple[_int, ...] = 0, has_aux: _bool = False, holomorphic: _bool = False, allow_int: _bool = False) -> Function: '`jax.value_and_grad` for a function whose loss may be a Tensor.'
def var(input: Tensor, dim: Dims | None = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Out = None) -> Tensor: 'The variance, by default over n - 1.'
def var_mean(input: Tensor, dim: Dims | None = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Out = None) -> tuple[Tensor, Tensor]: '`var` and `mean`.'
def view_as_complex(input: Tensor) -> Tensor: '(real, imaginary) pairs along the last dimension as complex numbers.'
def view_as_real(input: Tensor) -> Tensor: 'A complex tensor as (real, imaginary) pairs along a new last dimension.'
def vsplit(input: Tensor, indices_or_sections: Dims) -> Pieces: '`tensor_split` along the rows. A number of pieces must divide the size.'
def vstack(tensors: Tensors, *, out: Out = None) -> Tensor: 'Join along the rows. A vector counts as one row.'
@overload
def where(condition: Tensor, ) -> tuple[Tensor, ...]: '`input` where the condition holds, else `other`. Alone: `nonzero(as_tuple=True)`.'
@overload
def where(condition: Tensor, input: Operand, other: Operand, *, out: Out = None) -> Tensor: '`input` where the condition holds, else `other`. Alone: `nonzero(as_tuple=True)`.'
def xlogy(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'x * log(y), and 0 where x is 0.'
def zeros(*sizes: Dims, size: Dims | None = None, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'A tensor of zeros.'
def zeros_like(input: Tensor, *, dtype: DType | None = None, memory_format: Format = ..., out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'Zeros in the shape and order of `input`.'
__version__: str
__all__ = ['Explanation', 'Generator', 'MinAndMax', 'Size', 'Step', 'Tensor', 'ValuesAndIndices', 'abs', 'absolute', 'acos', 'acosh', 'adaptive_avg_pool1d', 'add', 'addbmm', 'addcdiv', 'addcmul', 'addmm', 'addmv', 'addr', 'all', 'allclose', 'amax', 'amin', 'aminmax', 'angle', 'any', 'arange', 'arccos', 'arccosh', 'arcsin', 'arcsinh', 'arctan', 'arctan2', 'arctanh', 'argmax', 'argmin', 'argsort', 'as_strided', 'as_strided_scatter', 'as_tensor', 'asarray', 'asin', 'asinh', 'atan', 'atan2', 'atanh', 'atleast_1d', 'atleast_2d', 'atleast_3d', 'avg_pool1d', 'baddbmm', 'bernoulli', 'bfloat16', 'bilinear', 'bincount', 'bitwise_and', 'bitwise_left_shift', 'bitwise_not', 'bitwise_or', 'bitwise_right_shift', 'bitwise_xor', 'bmm', 'bool', 'broadcast_shapes', 'broadcast_tensors', 'broadcast_to', 'bucketize', 'can_cast', 'cat', 'cdist', 'cdouble', 'ceil', 'cfloat', 'channel_shuffle', 'channels_last', 'channels_last_3d', 'cholesky', 'cholesky_inverse', 'cholesky_solve', 'chunk', 'clamp', 'clamp_max', 'clamp_min', 'clip', 'clone', 'column_stack', 'complex', 'complex128', 'complex64', 'concat', 'concatenate', 'conj', 'contiguous_format', 'conv1d', 'conv2d', 'conv3d', 'conv_transpose1d', 'conv_transpose2d', 'conv_transpose3d', 'copysign', 'cos', 'cosh', 'cosine_similarity', 'count_nonzero', 'cross', 'cummax', 'cummin', 'cumprod', 'cumsum', 'cumulative_trapezoid', 'deg2rad', 'det', 'detach', 'device', 'diag', 'diag_embed', 'diagonal', 'diagonal_scatter', 'diff', 'digamma', 'div', 'divide', 'donate', 'dot', 'double', 'dsplit', 'dstack', 'dtype', 'e', 'einsum', 'empty', 'empty_cache', 'empty_like', 'empty_permuted', 'empty_strided', 'eq', 'equal', 'erf', 'erfc', 'erfinv', 'exp', 'exp2', 'explain', 'expm1', 'extend', 'eye', 'fft', 'finfo', 'fix', 'flatten', 'flip', 'fliplr', 'flipud', 'float', 'float16', 'float32', 'float64', 'floor', 'floor_divide', 'fmax', 'fmin', 'fmod', 'frac', 'frexp', 'from_dlpack', 'from_numpy', 'full', 'full_like', 'functionalize', 'gather', 'ge', 'get_default_dtype', 'grad', 'greater', 'greater_equal', 'group_norm', 'gt', 'half', 'hamming_window', 'hann_window', 'histc', 'histogram', 'hsplit', 'hstack', 'hypot', 'i0', 'igamma', 'igammac', 'iinfo', 'imag', 'index_add', 'index_copy', 'index_fill', 'index_put', 'index_reduce', 'index_select', 'inf', 'inner', 'int', 'int16', 'int32', 'int64', 'int8', 'inverse', 'is_complex', 'is_floating_point', 'is_tensor', 'isclose', 'isfinite', 'isin', 'isinf', 'isnan', 'istft', 'jit', 'kthvalue', 'layer_norm', 'le', 'lerp', 'less', 'less_equal', 'lgamma', 'linalg', 'linspace', 'log', 'log10', 'log1p', 'log2', 'log_softmax', 'logaddexp', 'logcumsumexp', 'logdet', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'logit', 'logsumexp', 'long', 'lt', 'lu_unpack', 'manual_seed', 'masked_fill', 'masked_scatter', 'masked_select', 'matmul', 'matrix_exp', 'matrix_power', 'max', 'max_pool1d', 'max_pool2d', 'max_pool3d', 'maximum', 'mean', 'median', 'memory_format', 'meshgrid', 'min', 'minimum', 'mm', 'mode', 'moveaxis', 'movedim', 'mul', 'multinomial', 'multiply', 'mv', 'mvlgamma', 'nan', 'nan_to_num', 'nanmean', 'nanmedian', 'nanquantile', 'nansum', 'narrow', 'ne', 'neg', 'negative', 'nextafter', 'nn', 'nonzero', 'norm', 'normal', 'not_equal', 'numel', 'ones', 'ones_like', 'outer', 'pdist', 'permute', 'pi', 'pinverse', 'pixel_shuffle', 'pixel_unshuffle', 'polar', 'polygamma', 'positive', 'pow', 'prelu', 'preserve_format', 'prod', 'promote_types', 'put', 'quantile', 'rad2deg', 'rand', 'rand_like', 'randint', 'randint_like', 'randn', 'randn_like', 'randperm', 'ravel', 'real', 'reciprocal', 'relu', 'remainder', 'repeat_interleave', 'reshape', 'restride_like', 'result_type', 'return_types', 'rms_norm', 'roll', 'rot90', 'round', 'row_stack', 'rsqrt', 'rsub', 'scatter', 'scatter_add', 'scatter_reduce', 'searchsorted', 'select', 'select_scatter', 'serialization', 'sgn', 'short', 'sigmoid', 'sign', 'signbit', 'sin', 'sinc', 'sinh', 'slice_scatter', 'slogdet', 'softmax', 'sort', 'special', 'split', 'split_with_sizes', 'sqrt', 'square', 'squeeze', 'stack', 'std', 'std_mean', 'stft', 'strided', 'sub', 'subtract', 'sum', 'svd', 'swapaxes', 'swapdims', 't', 'take', 'take_along_dim', 'tan', 'tanh', 'tensor', 'tensor_split', 'tensordot', 'tile', 'topk', 'trace', 'transpose', 'trapezoid', 'trapz', 'tril', 'triu', 'true_divide', 'trunc', 'uint16', 'uint32', 'uint64', 'uint8', 'unbind', 'unflatten', 'unique', 'unique_consecutive', 'unsqueeze', 'use_numpy_kernels', 'value_and_grad', 'var', 'var_mean', 'view_as_complex', 'view_as_real', 'vsplit', 'vstack', 'where', 'xlogy', 'zeros', 'zeros_like']
