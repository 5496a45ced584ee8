# Written by tools/generate.py. Do not edit.
from builtins import bool as _bool
from builtins import complex as _complex
from builtins import float as _float
from builtins import int as _int
from collections.abc import Iterator
from collections.abc import Sequence
from jax import Array
from jax.typing import DTypeLike
from jaxstride._dispatch.generator import Generator
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.annotations import Scalar
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args
from jaxstride._typing import Function
from jaxstride._typing import Kwargs
from jaxstride.layout.formats import memory_format as Format
from jaxstride.ops.indexing.updates import Updater
from jaxstride.ops.views.splits import Pieces
from jaxstride.return_types import Histogram
from jaxstride.return_types import LogDeterminant
from jaxstride.return_types import MantissaAndExponent
from jaxstride.return_types import MinAndMax
from jaxstride.return_types import USV
from jaxstride.return_types import ValuesAndIndices
from typing import Any
from typing import Literal
from typing import overload
import numpy as np

class Methods:
    @property
    def T(self) -> Tensor: 'The dimensions in reverse order.'
    def __abs__(self, *, out: Out = None) -> Tensor: 'The absolute value.'
    def __add__(self, other: Operand) -> Tensor: ...
    def __and__(self, other: Operand) -> Tensor: ...
    def __array__(self, dtype: DTypeLike | None = None, copy: _bool | None = None) -> np.ndarray: "A row-major array, as for a `jax.Array`. Code that serializes an array's buffer relies on that order."
    def __array_function__(self, function: Function, types: object, args: Args, kwargs: Kwargs) -> object: "Pass arrays to NumPy's functions, which would otherwise call Tensor methods with NumPy's arguments."
    def __bool__(self) -> _bool: ...
    def __complex__(self) -> _complex: ...
    def __contains__(self, element: Operand) -> _bool: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: dict[_int, Any]) -> Tensor: ...
    def __dlpack__(self, *, stream: _int | None = None, max_version: tuple[_int, _int] | None = None, dl_device: tuple[_int, _int] | None = None, copy: _bool | None = None) -> object: 'Export a copy, because the consumer may write to it. `copy=False` shares the buffer instead.'
    def __dlpack_device__(self) -> tuple[_int, _int]: ...
    def __eq__(self, other: Operand) -> Tensor: ...  # type: ignore[override]
    def __float__(self) -> _float: ...
    def __floordiv__(self, other: Operand) -> Tensor: ...
    def __format__(self, spec: str) -> str: 'Default object formatter.'
    def __ge__(self, other: Operand) -> Tensor: ...
    def __getitem__(self, index: object) -> Tensor: ...
    def __gt__(self, other: Operand) -> Tensor: ...
    def __iadd__(self, other: Operand) -> Tensor: ...
    def __iand__(self, other: Operand) -> Tensor: ...
    def __ifloordiv__(self, other: Operand) -> Tensor: ...
    def __ilshift__(self, other: Operand) -> Tensor: ...
    def __imod__(self, other: Operand) -> Tensor: ...
    def __imul__(self, other: Operand) -> Tensor: ...
    def __index__(self) -> _int: ...
    def __int__(self) -> _int: ...
    def __invert__(self, *, out: Out = None) -> Tensor: 'Flip every bit.'
    def __ior__(self, other: Operand) -> Tensor: ...
    def __ipow__(self, other: Operand) -> Tensor: ...
    def __irshift__(self, other: Operand) -> Tensor: ...
    def __isub__(self, other: Operand) -> Tensor: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __itruediv__(self, other: Operand) -> Tensor: ...
    def __ixor__(self, other: Operand) -> Tensor: ...
    def __jax_array__(self) -> Array: 'The values as a `jax.Array`. 64-bit types become 32-bit unless `jax_enable_x64` is on.'
    def __le__(self, other: Operand) -> Tensor: ...
    def __lshift__(self, other: Operand) -> Tensor: ...
    def __lt__(self, other: Operand) -> Tensor: ...
    def __matmul__(self, other: Operand) -> Tensor: ...
    def __mod__(self, other: Operand) -> Tensor: ...
    def __mul__(self, other: Operand) -> Tensor: ...
    def __ne__(self, other: Operand) -> Tensor: ...  # type: ignore[override]
    def __neg__(self, *, out: Out = None) -> Tensor: 'The negative.'
    def __or__(self, other: Operand) -> Tensor: ...
    def __pos__(self) -> Tensor: 'The tensor itself.'
    def __pow__(self, other: Operand) -> Tensor: ...
    def __radd__(self, other: Operand) -> Tensor: ...
    def __rand__(self, other: Operand) -> Tensor: ...
    def __reduce__(self) -> Args: 'Helper for pickle.'
    def __repr__(self) -> str: 'Return repr(self).'
    def __reversed__(self) -> Tensor: ...
    def __rfloordiv__(self, other: Operand) -> Tensor: ...
    def __rlshift__(self, other: Operand) -> Tensor: ...
    def __rmatmul__(self, other: Operand) -> Tensor: ...
    def __rmod__(self, other: Operand) -> Tensor: ...
    def __rmul__(self, other: Operand) -> Tensor: ...
    def __ror__(self, other: Operand) -> Tensor: ...
    def __rpow__(self, other: Operand) -> Tensor: ...
    def __rrshift__(self, other: Operand) -> Tensor: ...
    def __rshift__(self, other: Operand) -> Tensor: ...
    def __rsub__(self, other: Operand) -> Tensor: ...
    def __rtruediv__(self, other: Operand) -> Tensor: ...
    def __rxor__(self, other: Operand) -> Tensor: ...
    def __setitem__(self, index: object, value: Operand | Array | Sequence[object]) -> None: ...
    def __sub__(self, other: Operand) -> Tensor: ...
    def __truediv__(self, other: Operand) -> Tensor: ...
    def __xor__(self, other: Operand) -> Tensor: ...
    def _repr_html_(self) -> str: ...
    def abs(self, *, out: Out = None) -> Tensor: 'The absolute value.'
    def abs_(self) -> Tensor: 'In-place `abs`, inside `js.functionalize`.'
    def acos(self, *, out: Out = None) -> Tensor: 'The inverse cosine.'
    def acos_(self) -> Tensor: 'In-place `acos`, inside `js.functionalize`.'
    def acosh(self, *, out: Out = None) -> Tensor: 'The inverse hyperbolic cosine.'
    def acosh_(self) -> Tensor: 'In-place `acosh`, inside `js.functionalize`.'
    def add(self, other: Operand, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'input + alpha * other.'
    def add_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor: 'In-place `add`, inside `js.functionalize`.'
    def addbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * bmm(batch1, batch2).sum(0).'
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor: 'In-place `addbmm`, inside `js.functionalize`.'
    def addcdiv(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1, out: Out = None) -> Tensor: 'input + value * tensor1 / tensor2.'
    def addcdiv_(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor: 'In-place `addcdiv`, inside `js.functionalize`.'
    def addcmul(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1, out: Out = None) -> Tensor: 'input + value * tensor1 * tensor2.'
    def addcmul_(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor: 'In-place `addcmul`, inside `js.functionalize`.'
    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * mm(mat1, mat2).'
    def addmm_(self, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor: 'In-place `addmm`, inside `js.functionalize`.'
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * mv(mat, vec).'
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor: 'In-place `addmv`, inside `js.functionalize`.'
    def addr(self, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * outer(vec1, vec2).'
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor: 'In-place `addr`, inside `js.functionalize`.'
    def all(self, dim: Dims | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'Whether every element is non-zero.'
    def allclose(self, other: Tensor, rtol: _float = 1e-05, atol: _float = 1e-08, equal_nan: _bool = False) -> _bool: 'Whether `isclose` holds everywhere, as a Python bool.'
    def amax(self, dim: Dims = (), keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The maximum over `dim`. Ties share its gradient.'
    def amin(self, dim: Dims = (), keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The minimum over `dim`. Ties share its gradient.'
    def aminmax(self, *, dim: _int | None = None, keepdim: _bool = False, out: Out = None) -> MinAndMax: 'The minimum and the maximum.'
    def angle(self, *, out: Out = None) -> Tensor: 'The argument of each element, in radians.'
    def any(self, dim: Dims | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'Whether some element is non-zero.'
    def argmax(self, dim: _int | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The index of the first maximum. NaN propagates.'
    def argmin(self, dim: _int | None = None, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'The index of the first minimum. NaN propagates.'
    def argsort(self, dim: _int = -1, descending: _bool = False, *, stable: _bool = False, out: Out = None) -> Tensor: 'The indices of `sort`.'
    def as_strided(self, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor: "A view of the storage with any shape and strides, at `input`'s offset by default."
    def as_strided_(self, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor: 'In-place `as_strided`, inside `js.functionalize`.'
    def as_strided_scatter(self, src: Tensor, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor: 'A copy with `src` in the place of `as_strided(size, stride, storage_offset)`.'
    def asin(self, *, out: Out = None) -> Tensor: 'The inverse sine.'
    def asin_(self) -> Tensor: 'In-place `asin`, inside `js.functionalize`.'
    def asinh(self, *, out: Out = None) -> Tensor: 'The inverse hyperbolic sine.'
    def asinh_(self) -> Tensor: 'In-place `asinh`, inside `js.functionalize`.'
    def astype(self, dtype: DType | DTypeLike, copy: _bool = False) -> Tensor: "`to(dtype)`, under JAX's name. Python's `float`, `int` and `complex` have the width that JAX gives them."
    @property
    def at(self) -> Updater: 'Updates without mutation: `t.at[index].set(value)`, `.add`, `.multiply`, `.min`, `.max`.'
    def atan(self, *, out: Out = None) -> Tensor: 'The inverse tangent.'
    def atan2(self, other: Operand, *, out: Out = None) -> Tensor: 'The angle of the point (other, input).'
    def atan2_(self, other: Operand) -> Tensor: 'In-place `atan2`, inside `js.functionalize`.'
    def atan_(self) -> Tensor: 'In-place `atan`, inside `js.functionalize`.'
    def atanh(self, *, out: Out = None) -> Tensor: 'The inverse hyperbolic tangent.'
    def atanh_(self) -> Tensor: 'In-place `atanh`, inside `js.functionalize`.'
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1, out: Out = None) -> Tensor: 'beta * input + alpha * bmm(batch1, batch2).'
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor: 'In-place `baddbmm`, inside `js.functionalize`.'
    def bernoulli(self, p: _float | None = None, *, key: Key = None, out: Out = None, generator: Generator | None = None) -> Tensor: '1 with the probability in `input`, or with `p` if that is given, and else 0.'
    def bernoulli_(self, p: Operand = 0.5, *, key: Key = None, generator: Generator | None = None) -> Tensor: 'In place, inside `js.functionalize`: 1 with the probability `p`, and else 0.'
    def bfloat16(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.bfloat16)`.'
    def bincount(self, weights: Tensor | None = None, minlength: _int = 0, *, size: _int | None = None) -> Tensor: 'How often each integer from 0 up occurs. `size` fixes the number of bins.'
    def bitwise_and(self, other: Operand, *, out: Out = None) -> Tensor: 'input & other.'
    def bitwise_and_(self, other: Operand) -> Tensor: 'In-place `bitwise_and`, inside `js.functionalize`.'
    def bitwise_left_shift(self, other: Operand, *, out: Out = None) -> Tensor: 'x << y.'
    def bitwise_left_shift_(self, other: Operand) -> Tensor: 'In-place `bitwise_left_shift`, inside `js.functionalize`.'
    def bitwise_not(self, *, out: Out = None) -> Tensor: 'Flip every bit.'
    def bitwise_not_(self) -> Tensor: 'In-place `bitwise_not`, inside `js.functionalize`.'
    def bitwise_or(self, other: Operand, *, out: Out = None) -> Tensor: 'input | other.'
    def bitwise_or_(self, other: Operand) -> Tensor: 'In-place `bitwise_or`, inside `js.functionalize`.'
    def bitwise_right_shift(self, other: Operand, *, out: Out = None) -> Tensor: 'x >> y.'
    def bitwise_right_shift_(self, other: Operand) -> Tensor: 'In-place `bitwise_right_shift`, inside `js.functionalize`.'
    def bitwise_xor(self, other: Operand, *, out: Out = None) -> Tensor: 'input ^ other.'
    def bitwise_xor_(self, other: Operand) -> Tensor: 'In-place `bitwise_xor`, inside `js.functionalize`.'
    def block_until_ready(self) -> Tensor: "Wait for the kernels that compute this tensor's storage, and return the tensor."
    def bmm(self, mat2: Tensor, *, out: Out = None) -> Tensor: 'The products of two equally long batches of matrices.'
    def bool(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.bool)`.'
    def broadcast_to(self, size: Sequence[_int]) -> Tensor: "`expand`, under NumPy's name."
    def byte(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.uint8)`.'
    def cdouble(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.complex128)`.'
    def ceil(self, *, out: Out = None) -> Tensor: 'Round up.'
    def ceil_(self) -> Tensor: 'In-place `ceil`, inside `js.functionalize`.'
    def cfloat(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.complex64)`.'
    def char(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.int8)`.'
    def cholesky(self, upper: _bool = False, *, out: Out = None) -> Tensor: '`linalg.cholesky`, under its deprecated name.'
    def cholesky_inverse(self, upper: _bool = False, *, out: Out = None) -> Tensor: 'The inverse of the matrix whose Cholesky factor this is.'
    def cholesky_solve(self, input2: Tensor, upper: _bool = False, *, out: Out = None) -> Tensor: 'X such that A @ X = input, where `input2` is the Cholesky factor of A.'
    def chunk(self, chunks: _int, dim: _int = 0) -> Pieces: 'At most `chunks` pieces of one size along `dim`, the last maybe shorter.'
    def clamp(self, min: Operand | None = None, max: Operand | None = None, *, out: Out = None) -> Tensor: 'Limit each element to [min, max]. If min > max, every element becomes max.'
    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor: 'In-place `clamp`, inside `js.functionalize`.'
    def clamp_max(self, max: Operand, *, out: Out = None) -> Tensor: '`clamp` with an upper bound only.'
    def clamp_max_(self, max: Operand) -> Tensor: 'In-place `clamp_max`, inside `js.functionalize`.'
    def clamp_min(self, min: Operand, *, out: Out = None) -> Tensor: '`clamp` with a lower bound only.'
    def clamp_min_(self, min: Operand) -> Tensor: 'In-place `clamp_min`, inside `js.functionalize`.'
    def clip(self, min: Operand | None = None, max: Operand | None = None, *, out: Out = None) -> Tensor: 'Limit each element to [min, max]. If min > max, every element becomes max.'
    def clip_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor: 'In-place `clip`, inside `js.functionalize`.'
    def clone(self, *, memory_format: Format = ..., out: Out = None) -> Tensor: 'A copy in fresh storage. By default it closes gaps and keeps the dimension order.'
    def conj(self) -> Tensor: "The complex conjugate, with `input`'s strides. A real tensor is returned as it is."
    def conjugate(self) -> Tensor: "`conj()`, under JAX's name."
    def contiguous(self, memory_format: Format = ...) -> Tensor: 'This tensor if it already has the format, and a copy in that format otherwise.'
    def copy(self) -> Tensor: "`clone()`, under JAX's name."
    def copy_(self, src: Operand, non_blocking: _bool = False) -> Tensor: 'In place, inside `js.functionalize`: `src`, broadcast and cast.'
    def copysign(self, other: Operand, *, out: Out = None) -> Tensor: "Take other's sign."
    def copysign_(self, other: Operand) -> Tensor: 'In-place `copysign`, inside `js.functionalize`.'
    def cos(self, *, out: Out = None) -> Tensor: 'The cosine.'
    def cos_(self) -> Tensor: 'In-place `cos`, inside `js.functionalize`.'
    def cosh(self, *, out: Out = None) -> Tensor: 'The hyperbolic cosine.'
    def cosh_(self) -> Tensor: 'In-place `cosh`, inside `js.functionalize`.'
    def count_nonzero(self, dim: Dims | None = None, *, out: Out = None) -> Tensor: 'How many elements are not 0.'
    def cpu(self, memory_format: Format = ...) -> Tensor: '`to("cpu")`.'
    def cross(self, other: Tensor, dim: _int | None = None, *, out: Out = None) -> Tensor: 'The cross product along `dim`, by default the first dimension of size 3.'
    def cuda(self, device: DeviceLike = None, non_blocking: _bool = False, memory_format: Format = ...) -> Tensor: '`to("cuda")`, or to the given GPU.'
    def cummax(self, dim: _int, *, out: Out = None) -> ValuesAndIndices: 'The running maximum, and where it last occurred.'
    def cummin(self, dim: _int, *, out: Out = None) -> ValuesAndIndices: 'The running minimum, and where it last occurred.'
    def cumprod(self, dim: _int, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The running product along `dim`.'
    def cumprod_(self, dim: _int, *, dtype: DType | None = None) -> Tensor: 'In-place `cumprod`, inside `js.functionalize`.'
    def cumsum(self, dim: _int, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The running sum along `dim`.'
    def cumsum_(self, dim: _int, *, dtype: DType | None = None) -> Tensor: 'In-place `cumsum`, inside `js.functionalize`.'
    def deg2rad(self, *, out: Out = None) -> Tensor: 'Degrees to radians.'
    def deg2rad_(self) -> Tensor: 'In-place `deg2rad`, inside `js.functionalize`.'
    def det(self, *, out: Out = None) -> Tensor: 'The determinant of each matrix.'
    def detach(self) -> Tensor: 'The same view, through which no gradient flows.'
    def detach_(self) -> Tensor: 'In-place `detach`, inside `js.functionalize`.'
    def diag(self, diagonal: _int = 0, *, out: Out = None) -> Tensor: "A matrix with this vector on a diagonal, or a copy of this matrix's diagonal."
    def diag_embed(self, offset: _int = 0, dim1: _int = -2, dim2: _int = -1, *, out: Out = None) -> Tensor: 'Matrices in `dim1` and `dim2` whose diagonals are the last dimension of `input`.'
    def diagonal(self, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor: 'The diagonal of `dim1` and `dim2`, as the last dimension.'
    def diagonal_scatter(self, src: Tensor, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor: 'A copy with `src` in the place of `diagonal(offset, dim1, dim2)`.'
    def diff(self, n: _int = 1, dim: _int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *, out: Out = None) -> Tensor: 'The differences of neighbours along `dim`, taken `n` times.'
    def digamma(self, *, out: Out = None) -> Tensor: 'The derivative of `lgamma`.'
    def digamma_(self) -> Tensor: 'In-place `digamma`, inside `js.functionalize`.'
    def div(self, other: Operand, *, rounding_mode: str | None = None, out: Out = None) -> Tensor: 'input / other, rounded toward zero for "trunc" and down for "floor".'
    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor: 'In-place `div`, inside `js.functionalize`.'
    def dot(self, tensor: Tensor, *, out: Out = None) -> Tensor: 'The inner product of two vectors, without conjugation.'
    def double(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.float64)`.'
    def dsplit(self, indices_or_sections: Dims) -> Pieces: '`tensor_split` along the third dimension. A number of pieces must divide the size.'
    def eq(self, other: Operand, *, out: Out = None) -> Tensor: 'input == other.'
    def eq_(self, other: Operand) -> Tensor: 'In-place `eq`, inside `js.functionalize`.'
    def equal(self, other: Tensor) -> _bool: 'Whether the shapes and all values are equal, as a Python bool.'
    def erf(self, *, out: Out = None) -> Tensor: 'The error function.'
    def erf_(self) -> Tensor: 'In-place `erf`, inside `js.functionalize`.'
    def erfc(self, *, out: Out = None) -> Tensor: '1 - erf(x), accurate for large x.'
    def erfc_(self) -> Tensor: 'In-place `erfc`, inside `js.functionalize`.'
    def erfinv(self, *, out: Out = None) -> Tensor: 'The inverse error function.'
    def erfinv_(self) -> Tensor: 'In-place `erfinv`, inside `js.functionalize`.'
    def exp(self, *, out: Out = None) -> Tensor: 'e to the power of each element.'
    def exp2(self, *, out: Out = None) -> Tensor: '2 to the power of each element.'
    def exp2_(self) -> Tensor: 'In-place `exp2`, inside `js.functionalize`.'
    def exp_(self) -> Tensor: 'In-place `exp`, inside `js.functionalize`.'
    def expand(self, *sizes: Dims, size: Dims | None = None) -> Tensor: 'Repeat dimensions of size 1, and add leading ones, with stride 0. -1 keeps a size.'
    def expand_as(self, other: Tensor) -> Tensor: '`expand(other.shape)`.'
    def expm1(self, *, out: Out = None) -> Tensor: 'exp(x) - 1, accurate near 0.'
    def expm1_(self) -> Tensor: 'In-place `expm1`, inside `js.functionalize`.'
    def exponential_(self, lambd: _float = 1.0, *, key: Key = None, generator: Generator | None = None) -> Tensor: 'In place, inside `js.functionalize`: samples from the exponential distribution with rate `lambd`.'
    def fill_(self, value: Scalar) -> Tensor: 'In place, inside `js.functionalize`: one value everywhere.'
    def fill_diagonal_(self, fill_value: Scalar, wrap: _bool = False) -> Tensor: 'In place, inside `js.functionalize`: one value along the main diagonal. With `wrap`, it starts again in a tall matrix.'
    def flatten(self, start_dim: _int = 0, end_dim: _int = -1) -> Tensor: 'Merge the dimensions from `start_dim` to `end_dim`, copying if they do not merge.'
    def flip(self, *axes: Dims, dims: Dims | None = None, out: Out = None) -> Tensor: 'Reverse along the given dimensions. It copies, as strides cannot be negative.'
    def fliplr(self, *, out: Out = None) -> Tensor: 'Reverse the order of the columns.'
    def flipud(self, *, out: Out = None) -> Tensor: 'Reverse the order of the rows.'
    def float(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.float32)`.'
    def floor(self, *, out: Out = None) -> Tensor: 'Round down.'
    def floor_(self) -> Tensor: 'In-place `floor`, inside `js.functionalize`.'
    def floor_divide(self, other: Operand, *, out: Out = None) -> Tensor: 'Divide and round down.'
    def floor_divide_(self, other: Operand) -> Tensor: 'In-place `floor_divide`, inside `js.functionalize`.'
    def fmax(self, other: Operand, *, out: Out = None) -> Tensor: 'The larger of each pair. NaN loses.'
    def fmin(self, other: Operand, *, out: Out = None) -> Tensor: 'The smaller of each pair. NaN loses.'
    def fmod(self, other: Operand, *, out: Out = None) -> Tensor: "%, with the dividend's sign."
    def fmod_(self, other: Operand) -> Tensor: 'In-place `fmod`, inside `js.functionalize`.'
    def frac(self, *, out: Out = None) -> Tensor: 'The fractional part, with its sign.'
    def frac_(self) -> Tensor: 'In-place `frac`, inside `js.functionalize`.'
    def frexp(self, *, out: Out = None) -> MantissaAndExponent: 'A mantissa with a magnitude in [0.5, 1), and the power of 2 that it is multiplied by.'
    def gather(self, dim: _int, index: Tensor, *, sparse_grad: _bool = False, out: Out = None) -> Tensor: 'For each element of `index`, the element of `input` that it picks along `dim`.'
    def ge(self, other: Operand, *, out: Out = None) -> Tensor: 'input >= other.'
    def ge_(self, other: Operand) -> Tensor: 'In-place `ge`, inside `js.functionalize`.'
    def gt(self, other: Operand, *, out: Out = None) -> Tensor: 'input > other.'
    def gt_(self, other: Operand) -> Tensor: 'In-place `gt`, inside `js.functionalize`.'
    def half(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.float16)`.'
    def histc(self, bins: _int = 100, min: _float = 0, max: _float = 0, *, out: Out = None) -> Tensor: "Counts in `bins` equal bins over [min, max], or over the data's range if those are equal."
    def histogram(self, bins: _int | Tensor = 100, *, range: Sequence[_float] | None = None, weight: Tensor | None = None, density: _bool = False, out: Out = None) -> Histogram: 'Counts, or sums of `weight`, between the edges `bins`, or in that many equal bins over `range`.'
    def hsplit(self, indices_or_sections: Dims) -> Pieces: '`tensor_split` along the columns. A number of pieces must divide the size.'
    def hypot(self, other: Operand, *, out: Out = None) -> Tensor: 'sqrt(input**2 + other**2), without overflow.'
    def hypot_(self, other: Operand) -> Tensor: 'In-place `hypot`, inside `js.functionalize`.'
    def i0(self, *, out: Out = None) -> Tensor: 'The modified Bessel function of the first kind, of order 0.'
    def i0_(self) -> Tensor: 'In-place `i0`, inside `js.functionalize`.'
    def igamma(self, other: Operand, *, out: Out = None) -> Tensor: 'The regularized lower incomplete gamma function.'
    def igamma_(self, other: Operand) -> Tensor: 'In-place `igamma`, inside `js.functionalize`.'
    def igammac(self, other: Operand, *, out: Out = None) -> Tensor: '1 - `igamma`, accurate where that is near 1.'
    def igammac_(self, other: Operand) -> Tensor: 'In-place `igammac`, inside `js.functionalize`.'
    @property
    def imag(self) -> Tensor: 'The imaginary parts of a complex tensor, as a view.'
    def index_add(self, dim: _int, index: Tensor, source: Tensor, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'A copy with `alpha * source` added to the slices at `index`.'
    def index_add_(self, dim: _int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor: 'In-place `index_add`, inside `js.functionalize`.'
    def index_copy(self, dim: _int, index: Tensor, source: Tensor, *, out: Out = None) -> Tensor: 'A copy with the slices at `index` replaced by `source`.'
    def index_copy_(self, dim: _int, index: Tensor, source: Tensor) -> Tensor: 'In-place `index_copy`, inside `js.functionalize`.'
    def index_fill(self, dim: _int, index: Tensor, value: Operand, *, out: Out = None) -> Tensor: 'A copy with the slices at `index` filled with `value`.'
    def index_fill_(self, dim: _int, index: Tensor, value: Operand) -> Tensor: 'In-place `index_fill`, inside `js.functionalize`.'
    def index_put(self, indices: Sequence[Tensor | None], values: Tensor, accumulate: _bool = False, *, out: Out = None) -> Tensor: 'A copy with `values` written, or added, at the index tensors.'
    def index_put_(self, indices: Sequence[Tensor | None], values: Tensor, accumulate: _bool = False) -> Tensor: 'In-place `index_put`, inside `js.functionalize`.'
    def index_reduce(self, dim: _int, index: Tensor, source: Tensor, reduce: str, *, include_self: _bool = True, out: Out = None) -> Tensor: '`index_add` that combines by "prod", "mean", "amax" or "amin".'
    def index_reduce_(self, dim: _int, index: Tensor, source: Tensor, reduce: str, *, include_self: _bool = True) -> Tensor: 'In-place `index_reduce`, inside `js.functionalize`.'
    def index_select(self, dim: _int, index: Tensor, *, out: Out = None) -> Tensor: 'The slices along `dim` at the given indices.'
    def inner(self, other: Tensor, *, out: Out = None) -> Tensor: 'Contract the last dimensions. With a 0-dim tensor, multiply.'
    def int(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.int32)`.'
    def inverse(self, *, out: Out = None) -> Tensor: 'The inverse of each matrix.'
    def isclose(self, other: Tensor, rtol: _float = 1e-05, atol: _float = 1e-08, equal_nan: _bool = False, *, out: Out = None) -> Tensor: 'Whether |input - other| <= atol + rtol * |other|.'
    def isfinite(self, *, out: Out = None) -> Tensor: 'Neither infinite nor NaN.'
    def isinf(self, *, out: Out = None) -> Tensor: 'Whether each element is infinite.'
    def isnan(self, *, out: Out = None) -> Tensor: 'Whether each element is NaN.'
    def istft(self, n_fft: _int, hop_length: _int | None = None, win_length: _int | None = None, window: Tensor | None = None, center: _bool = True, normalized: _bool = False, onesided: _bool | None = None, length: _int | None = None, return_complex: _bool = False, *, out: Out = None) -> Tensor: 'The signal whose `stft` is nearest to these spectra.'
    def item(self) -> Any: 'The only element, as a Python number.'
    def jax(self) -> Array: 'The values as a `jax.Array`. 64-bit types become 32-bit unless `jax_enable_x64` is on.'
    def kthvalue(self, k: _int, dim: _int = -1, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The `k`-th smallest value along `dim`, counting from 1, and its index.'
    def le(self, other: Operand, *, out: Out = None) -> Tensor: 'input <= other.'
    def le_(self, other: Operand) -> Tensor: 'In-place `le`, inside `js.functionalize`.'
    def lerp(self, end: Tensor, weight: Operand, *, out: Out = None) -> Tensor: 'input + weight * (end - input).'
    def lerp_(self, end: Tensor, weight: Operand) -> Tensor: 'In-place `lerp`, inside `js.functionalize`.'
    def lgamma(self, *, out: Out = None) -> Tensor: "The logarithm of the gamma function's magnitude."
    def lgamma_(self) -> Tensor: 'In-place `lgamma`, inside `js.functionalize`.'
    def log(self, *, out: Out = None) -> Tensor: 'The natural logarithm.'
    def log10(self, *, out: Out = None) -> Tensor: 'The logarithm to base 10.'
    def log10_(self) -> Tensor: 'In-place `log10`, inside `js.functionalize`.'
    def log1p(self, *, out: Out = None) -> Tensor: 'log(1 + x), accurate near 0.'
    def log1p_(self) -> Tensor: 'In-place `log1p`, inside `js.functionalize`.'
    def log2(self, *, out: Out = None) -> Tensor: 'The logarithm to base 2.'
    def log2_(self) -> Tensor: 'In-place `log2`, inside `js.functionalize`.'
    def log_(self) -> Tensor: 'In-place `log`, inside `js.functionalize`.'
    def log_softmax(self, dim: _int, dtype: DType | None = None, *, out: Out = None) -> Tensor: 'The logarithm of `softmax`.'
    def logaddexp(self, other: Operand, *, out: Out = None) -> Tensor: 'log(exp(input) + exp(other)).'
    def logcumsumexp(self, dim: _int, *, out: Out = None) -> Tensor: 'log(cumsum(exp(x))) along `dim`, without overflow.'
    def logdet(self, *, out: Out = None) -> Tensor: 'The logarithm of the determinant. It is NaN if that is negative.'
    def logical_and(self, other: Operand, *, out: Out = None) -> Tensor: 'Whether both are non-zero.'
    def logical_and_(self, other: Operand) -> Tensor: 'In-place `logical_and`, inside `js.functionalize`.'
    def logical_not(self, *, out: Out = None) -> Tensor: 'Whether x is 0.'
    def logical_not_(self) -> Tensor: 'In-place `logical_not`, inside `js.functionalize`.'
    def logical_or(self, other: Operand, *, out: Out = None) -> Tensor: 'Whether either is non-zero.'
    def logical_or_(self, other: Operand) -> Tensor: 'In-place `logical_or`, inside `js.functionalize`.'
    def logical_xor(self, other: Operand, *, out: Out = None) -> Tensor: 'Whether exactly one is non-zero.'
    def logical_xor_(self, other: Operand) -> Tensor: 'In-place `logical_xor`, inside `js.functionalize`.'
    def logit(self, eps: _float | None = None, *, out: Out = None) -> Tensor: 'log(x / (1 - x)), with x first clamped to [eps, 1 - eps] if `eps` is given.'
    def logit_(self, eps: _float | None = None) -> Tensor: 'In-place `logit`, inside `js.functionalize`.'
    def logsumexp(self, dim: Dims, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'log(sum(exp(x))), without overflow.'
    def long(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.int64)`.'
    def lt(self, other: Operand, *, out: Out = None) -> Tensor: 'input < other.'
    def lt_(self, other: Operand) -> Tensor: 'In-place `lt`, inside `js.functionalize`.'
    @property
    def mT(self) -> Tensor: 'The last two dimensions swapped.'
    def masked_fill(self, mask: Tensor, value: Operand, *, out: Out = None) -> Tensor: 'A copy with `value` wherever the mask is true.'
    def masked_fill_(self, mask: Tensor, value: Operand) -> Tensor: 'In-place `masked_fill`, inside `js.functionalize`.'
    def masked_scatter(self, mask: Tensor, source: Tensor, *, out: Out = None) -> Tensor: 'A copy with successive elements of `source` wherever the mask is true.'
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Tensor: 'In-place `masked_scatter`, inside `js.functionalize`.'
    def masked_select(self, mask: Tensor, *, out: Out = None, size: _int | None = None) -> Tensor: 'The elements where the mask is true. `size` fixes their number, and pads with NaN.'
    def matmul(self, other: Tensor, *, out: Out = None) -> Tensor: 'The matrix product, with vectors promoted and batch dimensions broadcast.'
    def matrix_exp(self, *, out: Out = None) -> Tensor: 'The exponential of each matrix.'
    def matrix_power(self, n: _int, *, out: Out = None) -> Tensor: 'The product of `n` copies of each matrix, or of its inverse if `n` is negative.'
    @overload
    def max(self, *, out: Out = None) -> Tensor: 'The maximum of all elements, with its indices along `dim`, or of two tensors.'
    @overload
    def max(self, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The maximum of all elements, with its indices along `dim`, or of two tensors.'
    @overload
    def max(self, other: Tensor, *, out: Out = None) -> Tensor: 'The maximum of all elements, with its indices along `dim`, or of two tensors.'
    def maximum(self, other: Operand, *, out: Out = None) -> Tensor: 'The larger of each pair. NaN propagates.'
    def mean(self, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The average over `dim`, or of everything.'
    @overload
    def median(self, *, out: Out = None) -> Tensor: 'The lower of the middle values, with its indices if `dim` is given. NaN propagates.'
    @overload
    def median(self, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The lower of the middle values, with its indices if `dim` is given. NaN propagates.'
    @overload
    def min(self, *, out: Out = None) -> Tensor: 'The minimum of all elements, with its indices along `dim`, or of two tensors.'
    @overload
    def min(self, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The minimum of all elements, with its indices along `dim`, or of two tensors.'
    @overload
    def min(self, other: Tensor, *, out: Out = None) -> Tensor: 'The minimum of all elements, with its indices along `dim`, or of two tensors.'
    def minimum(self, other: Operand, *, out: Out = None) -> Tensor: 'The smaller of each pair. NaN propagates.'
    def mm(self, mat2: Tensor, *, out: Out = None) -> Tensor: 'The product of two matrices.'
    def mode(self, dim: _int = -1, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: 'The smallest of the most frequent values along `dim`, and the index of its last occurrence.'
    def moveaxis(self, source: Dims, destination: Dims) -> Tensor: 'Move dimensions to new positions. The others keep their order.'
    def movedim(self, source: Dims, destination: Dims) -> Tensor: 'Move dimensions to new positions. The others keep their order.'
    def mul(self, other: Operand, *, out: Out = None) -> Tensor: 'input * other.'
    def mul_(self, other: Operand) -> Tensor: 'In-place `mul`, inside `js.functionalize`.'
    def multinomial(self, num_samples: _int, replacement: _bool = False, *, key: Key = None, out: Out = None, generator: Generator | None = None) -> Tensor: 'Indices sampled in proportion to the weights in each row of `input`.'
    def mv(self, vec: Tensor, *, out: Out = None) -> Tensor: 'The product of a matrix and a vector.'
    def mvlgamma(self, p: _int, *, out: Out = None) -> Tensor: 'The logarithm of the gamma function in `p` dimensions.'
    def mvlgamma_(self, p: _int) -> Tensor: 'In-place `mvlgamma`, inside `js.functionalize`.'
    def nan_to_num(self, nan: _float | None = 0.0, posinf: _float | None = None, neginf: _float | None = None, *, out: Out = None) -> Tensor: "Replace NaN and the infinities, by default with 0 and the dtype's extremes."
    def nan_to_num_(self, nan: _float | None = 0.0, posinf: _float | None = None, neginf: _float | None = None) -> Tensor: 'In-place `nan_to_num`, inside `js.functionalize`.'
    def nanmean(self, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: '`mean` that leaves out NaN.'
    @overload
    def nanmedian(self, *, out: Out = None) -> Tensor: '`median` that leaves out NaN.'
    @overload
    def nanmedian(self, dim: _int, keepdim: _bool = False, *, out: Out = None) -> ValuesAndIndices: '`median` that leaves out NaN.'
    def nanquantile(self, q: Operand, dim: _int | None = None, keepdim: _bool = False, *, interpolation: str = 'linear', out: Out = None) -> Tensor: '`quantile` that leaves out NaN.'
    def nansum(self, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: '`sum` that counts NaN as 0.'
    def narrow(self, dim: _int, start: _int | Tensor | Array, length: _int) -> Tensor: '`length` elements along `dim`. `start` may be a traced integer.'
    def ne(self, other: Operand, *, out: Out = None) -> Tensor: 'input != other.'
    def ne_(self, other: Operand) -> Tensor: 'In-place `ne`, inside `js.functionalize`.'
    def neg(self, *, out: Out = None) -> Tensor: 'The negative.'
    def neg_(self) -> Tensor: 'In-place `neg`, inside `js.functionalize`.'
    def new_empty(self, *sizes: Dims, size: Dims | None = None, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: "`empty`, with this tensor's dtype and device by default."
    def new_empty_strided(self, size: Sequence[_int], stride: Sequence[_int], *, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: "`empty_strided`, with this tensor's dtype and device by default."
    def new_full(self, size: Sequence[_int], fill_value: Scalar, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: "`full`, with this tensor's dtype and device by default."
    def new_ones(self, *sizes: Dims, size: Dims | None = None, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: "`ones`, with this tensor's dtype and device by default."
    def new_tensor(self, data: object, *, dtype: DType | None = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: "`tensor`, with this tensor's dtype and device by default."
    def new_zeros(self, *sizes: Dims, size: Dims | None = None, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: "`zeros`, with this tensor's dtype and device by default."
    def nextafter(self, other: Tensor, *, out: Out = None) -> Tensor: 'The neighbour of each element in the direction of `other`.'
    def nextafter_(self, other: Tensor) -> Tensor: 'In-place `nextafter`, inside `js.functionalize`.'
    @overload
    def nonzero(self, *, as_tuple: Literal[True], size: _int | None = None) -> tuple[Tensor, ...]: 'The coordinates of the non-zero elements, as one row for each, or as one tensor for each dimension.'
    @overload
    def nonzero(self, *, out: Out = None, as_tuple: Literal[False] = False, size: _int | None = None) -> Tensor: 'The coordinates of the non-zero elements, as one row for each, or as one tensor for each dimension.'
    def norm(self, p: _float | str | None = 'fro', dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The p-norm of the elements along `dim`, or the nuclear norm for "nuc".'
    def normal_(self, mean: Scalar = 0.0, std: Scalar = 1.0, *, key: Key = None, generator: Generator | None = None) -> Tensor: 'In place, inside `js.functionalize`: samples from a normal distribution.'
    def numpy(self, *, force: _bool = False) -> np.ndarray: 'A copy as a NumPy array with the same strides, from any device, as `force=True` asks.'
    def outer(self, vec2: Tensor, *, out: Out = None) -> Tensor: "The matrix of all products of two vectors' elements."
    def permute(self, *order: Dims, dims: Dims | None = None) -> Tensor: 'Reorder the dimensions.'
    def pinverse(self, rcond: Operand = 1e-15, *, out: Out = None) -> Tensor: '`linalg.pinv`, with a smaller default.'
    def polygamma(self, n: _int, *, out: Out = None) -> Tensor: 'The `n`-th derivative of `digamma`.'
    def polygamma_(self, n: _int) -> Tensor: 'In-place `polygamma`, inside `js.functionalize`.'
    def positive(self) -> Tensor: 'The tensor itself.'
    def pow(self, exponent: Operand, *, out: Out = None) -> Tensor: 'input to the power of exponent.'
    def pow_(self, exponent: Operand) -> Tensor: 'In-place `pow`, inside `js.functionalize`.'
    def prelu(self, weight: Tensor, *, out: Out = None) -> Tensor: '`leaky_relu` with one slope, or with one for each channel.'
    def prod(self, dim: _int | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The product over `dim`, or of everything.'
    def put(self, index: Tensor, source: Tensor, accumulate: _bool = False, *, out: Out = None) -> Tensor: 'A copy with `source` written, or added, at these row-major positions.'
    def put_(self, index: Tensor, source: Tensor, accumulate: _bool = False) -> Tensor: 'In-place `put`, inside `js.functionalize`.'
    def quantile(self, q: Operand, dim: _int | None = None, keepdim: _bool = False, *, interpolation: str = 'linear', out: Out = None) -> Tensor: 'The values below which the fractions `q` of the elements lie. NaN propagates.'
    def rad2deg(self, *, out: Out = None) -> Tensor: 'Radians to degrees.'
    def rad2deg_(self) -> Tensor: 'In-place `rad2deg`, inside `js.functionalize`.'
    def random_(self, *bounds: _int | None, to: _int | None = None, key: Key = None, generator: Generator | None = None) -> Tensor: 'In place, inside `js.functionalize`: integers from [0, to) or [from, to). Without `to`, up to the largest that the dtype represents exactly.'
    def ravel(self) -> Tensor: 'The elements in row-major order as a contiguous 1-D tensor.'
    @property
    def real(self) -> Tensor: 'The real parts, as a view.'
    def reciprocal(self, *, out: Out = None) -> Tensor: '1 / x.'
    def reciprocal_(self) -> Tensor: 'In-place `reciprocal`, inside `js.functionalize`.'
    def relu(self, inplace: _bool = False, *, out: Out = None) -> Tensor: 'max(x, 0).'
    def relu_(self) -> Tensor: 'In-place `relu`, inside `js.functionalize`.'
    def remainder(self, other: Operand, *, out: Out = None) -> Tensor: "%, with the divisor's sign."
    def remainder_(self, other: Operand) -> Tensor: 'In-place `remainder`, inside `js.functionalize`.'
    def repeat(self, *counts: Dims, repeats: Dims | None = None, out: Out = None) -> Tensor: 'Tile the tensor, with one count for each dimension and any further leading ones.'
    def repeat_interleave(self, repeats: _int | Tensor | None = None, dim: _int | None = None, *, output_size: _int | None = None) -> Tensor: 'Repeat each slice along `dim`. A tensor of counts needs `output_size` under a trace.'
    def reshape(self, *sizes: Dims, shape: Dims | None = None, order: str = 'C') -> Tensor: 'The same elements in another shape: a view if the strides allow, and else a copy.'
    def reshape_as(self, other: Tensor) -> Tensor: '`reshape(other.shape)`.'
    def resize_(self, *sizes: Dims, memory_format: Format | None = None) -> Tensor: 'In place, inside `js.functionalize`: make the tensor dense in another shape over the same storage, which is extended with zeros if needed.'
    def resize_as_(self, the_template: Tensor, *, memory_format: Format | None = None) -> Tensor: 'In place, inside `js.functionalize`: `resize_` to the shape of `the_template`.'
    def roll(self, shifts: Dims, dims: Dims | None = None, *, out: Out = None) -> Tensor: 'Shift along `dims` and wrap around. Without `dims`, shift in row-major order.'
    def rot90(self, k: _int = 1, dims: Sequence[_int] = (0, 1), *, out: Out = None) -> Tensor: 'Turn `k` quarter turns, from the first of `dims` toward the second.'
    def round(self, *, decimals: _int = 0, out: Out = None) -> Tensor: 'Round to `decimals` places. Halves go to the even neighbour.'
    def round_(self, *, decimals: _int = 0) -> Tensor: 'In-place `round`, inside `js.functionalize`.'
    def rsqrt(self, *, out: Out = None) -> Tensor: '1 / sqrt(x).'
    def rsqrt_(self) -> Tensor: 'In-place `rsqrt`, inside `js.functionalize`.'
    def scatter(self, dim: _int, index: Tensor, src: Operand | None = None, *, value: Scalar | None = None, reduce: str | None = None, out: Out = None) -> Tensor: 'A copy with `src`, or one `value`, written where `gather` would read.'
    def scatter_(self, dim: _int, index: Tensor, src: Operand | None = None, *, value: Scalar | None = None, reduce: str | None = None) -> Tensor: 'In-place `scatter`, inside `js.functionalize`.'
    def scatter_add(self, dim: _int, index: Tensor, src: Tensor, *, out: Out = None) -> Tensor: '`scatter` that adds.'
    def scatter_add_(self, dim: _int, index: Tensor, src: Tensor) -> Tensor: 'In-place `scatter_add`, inside `js.functionalize`.'
    def scatter_reduce(self, dim: _int, index: Tensor, src: Tensor, reduce: str, *, include_self: _bool = True, out: Out = None) -> Tensor: '`scatter` that combines by "sum", "prod", "mean", "amax" or "amin".'
    def scatter_reduce_(self, dim: _int, index: Tensor, src: Tensor, reduce: str, *, include_self: _bool = True) -> Tensor: 'In-place `scatter_reduce`, inside `js.functionalize`.'
    def select(self, dim: _int, index: _int | Tensor | Array) -> Tensor: 'The slice at `index` along `dim`, without that dimension. `index` may be traced.'
    def select_scatter(self, src: Tensor, dim: _int, index: _int) -> Tensor: 'A copy with `src` in the place of `select(dim, index)`.'
    def sgn(self, *, out: Out = None) -> Tensor: '`sign`, and x / |x| for complex numbers.'
    def sgn_(self) -> Tensor: 'In-place `sgn`, inside `js.functionalize`.'
    def short(self, memory_format: Format = ...) -> Tensor: '`to(jaxstride.int16)`.'
    def sigmoid(self, *, out: Out = None) -> Tensor: '1 / (1 + exp(-x)).'
    def sigmoid_(self) -> Tensor: 'In-place `sigmoid`, inside `js.functionalize`.'
    def sign(self, *, out: Out = None) -> Tensor: '-1, 0 or 1. NaN gives 0.'
    def sign_(self) -> Tensor: 'In-place `sign`, inside `js.functionalize`.'
    def signbit(self, *, out: Out = None) -> Tensor: 'Whether the sign bit is set.'
    def sin(self, *, out: Out = None) -> Tensor: 'The sine.'
    def sin_(self) -> Tensor: 'In-place `sin`, inside `js.functionalize`.'
    def sinc(self, *, out: Out = None) -> Tensor: 'sin(pi x) / (pi x), and 1 at 0.'
    def sinc_(self) -> Tensor: 'In-place `sinc`, inside `js.functionalize`.'
    def sinh(self, *, out: Out = None) -> Tensor: 'The hyperbolic sine.'
    def sinh_(self) -> Tensor: 'In-place `sinh`, inside `js.functionalize`.'
    def slice_scatter(self, src: Tensor, dim: _int = 0, start: _int | None = None, end: _int | None = None, step: _int = 1, *, out: Out = None) -> Tensor: 'A copy with `src` in the place of the slice `start:end:step` along `dim`.'
    def slogdet(self, *, out: Out = None) -> LogDeterminant: "The determinant's sign, and the logarithm of its magnitude."
    def softmax(self, dim: _int, dtype: DType | None = None, *, out: Out = None) -> Tensor: 'exp(x), scaled to add up to 1 along `dim`.'
    def sort(self, dim: _int = -1, descending: _bool = False, *, stable: _bool | None = False, out: Out = None) -> ValuesAndIndices: 'The sorted values along `dim`, and their indices. Ties keep their order.'
    def split(self, split_size: Dims, dim: _int = 0) -> Pieces: 'Pieces of one size along `dim`, the last maybe shorter, or pieces of the given sizes.'
    def split_with_sizes(self, split_sizes: Sequence[_int], dim: _int = 0) -> Pieces: 'Pieces of the given sizes along `dim`.'
    def sqrt(self, *, out: Out = None) -> Tensor: 'The square root.'
    def sqrt_(self) -> Tensor: 'In-place `sqrt`, inside `js.functionalize`.'
    def square(self, *, out: Out = None) -> Tensor: 'x * x.'
    def square_(self) -> Tensor: 'In-place `square`, inside `js.functionalize`.'
    def squeeze(self, *dims: Dims, dim: Dims | None = None) -> Tensor: 'Drop the dimensions of size 1, or only those among the given ones.'
    def squeeze_(self, *dims: Dims, dim: Dims | None = None) -> Tensor: 'In-place `squeeze`, inside `js.functionalize`.'
    def std(self, dim: Dims | None = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Out = None) -> Tensor: 'The standard deviation, by default over n - 1.'
    def stft(self, n_fft: _int, hop_length: _int | None = None, win_length: _int | None = None, window: Tensor | None = None, center: _bool = True, pad_mode: str = 'reflect', normalized: _bool = False, onesided: _bool | None = None, return_complex: _bool | None = None, align_to_window: _bool | None = None, *, out: Out = None) -> Tensor: 'The spectra of sliding windows, with shape (..., frequencies, frames).'
    def storage(self) -> Tensor: 'The whole storage as a 1-D tensor, in memory order.'
    def sub(self, other: Operand, *, alpha: Scalar = 1, out: Out = None) -> Tensor: 'input - alpha * other.'
    def sub_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor: 'In-place `sub`, inside `js.functionalize`.'
    def sum(self, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The sum over `dim`, or of everything.'
    def svd(self, some: _bool = True, compute_uv: _bool = True, *, out: Out = None) -> USV: '`linalg.svd` that returns V instead of Vh. Without `compute_uv`, U and V are zeros.'
    def swapaxes(self, axis0: _int, axis1: _int) -> Tensor: "`transpose`, under NumPy's name."
    def swapaxes_(self, axis0: _int, axis1: _int) -> Tensor: 'In-place `swapaxes`, inside `js.functionalize`.'
    def swapdims(self, dim0: _int, dim1: _int) -> Tensor: 'Swap two dimensions.'
    def swapdims_(self, dim0: _int, dim1: _int) -> Tensor: 'In-place `swapdims`, inside `js.functionalize`.'
    def t(self) -> Tensor: 'Transpose a matrix. Tensors with fewer dimensions stay as they are.'
    def t_(self) -> Tensor: 'In-place `t`, inside `js.functionalize`.'
    def take(self, index: Tensor, *, out: Out = None) -> Tensor: 'The elements at these row-major positions.'
    def take_along_dim(self, indices: Tensor, dim: _int | None = None, *, out: Out = None) -> Tensor: '`gather`, with the other dimensions broadcast. Without `dim`, both are flattened.'
    def tan(self, *, out: Out = None) -> Tensor: 'The tangent.'
    def tan_(self) -> Tensor: 'In-place `tan`, inside `js.functionalize`.'
    def tanh(self, *, out: Out = None) -> Tensor: 'The hyperbolic tangent.'
    def tanh_(self) -> Tensor: 'In-place `tanh`, inside `js.functionalize`.'
    def tensor_split(self, indices_or_sections: Any, dim: _int = 0) -> Pieces: 'A number of nearly equal pieces along `dim`, or the pieces between the given indices.'
    def tile(self, *counts: Dims, dims: Dims | None = None, out: Out = None) -> Tensor: '`repeat`, where missing leading counts are 1.'
    def to(self, *targets: Any, device: DeviceLike = None, dtype: DType | None = None, non_blocking: _bool = False, copy: _bool = False, memory_format: Format | None = None) -> Tensor: "Convert to a dtype, a device, a format, or another tensor's dtype and device."
    def tolist(self) -> Any: 'The values as nested lists of Python numbers.'
    def topk(self, k: _int, dim: _int = -1, largest: _bool = True, sorted: _bool = True, *, out: Out = None) -> ValuesAndIndices: 'The `k` largest or smallest values along `dim`, in order, and their indices.'
    def trace(self, *, out: Out = None) -> Tensor: "The sum of a matrix's diagonal."
    def transpose(self, dim0: _int, dim1: _int) -> Tensor: 'Swap two dimensions.'
    def transpose_(self, dim0: _int, dim1: _int) -> Tensor: 'In-place `transpose`, inside `js.functionalize`.'
    def tril(self, diagonal: _int = 0, *, out: Out = None) -> Tensor: 'Zero the elements above the given diagonal of each matrix.'
    def tril_(self, diagonal: _int = 0) -> Tensor: 'In-place `tril`, inside `js.functionalize`.'
    def triu(self, diagonal: _int = 0, *, out: Out = None) -> Tensor: 'Zero the elements below the given diagonal of each matrix.'
    def triu_(self, diagonal: _int = 0) -> Tensor: 'In-place `triu`, inside `js.functionalize`.'
    def true_divide(self, other: Operand, *, out: Out = None) -> Tensor: 'input / other.'
    def true_divide_(self, other: Operand) -> Tensor: 'In-place `true_divide`, inside `js.functionalize`.'
    def trunc(self, *, out: Out = None) -> Tensor: 'Round toward zero.'
    def trunc_(self) -> Tensor: 'In-place `trunc`, inside `js.functionalize`.'
    def type(self, dtype: Any = None, non_blocking: _bool = False) -> Any: '`to(dtype)`. Without a dtype, PyTorch\'s name of the type, such as "torch.FloatTensor".'
    def type_as(self, other: Tensor) -> Tensor: "Convert to `other`'s dtype and device."
    def unbind(self, dim: _int = 0) -> Pieces: 'Every slice along `dim`, without that dimension.'
    def unflatten(self, dim: _int, sizes: Sequence[_int]) -> Tensor: 'Split one dimension into `sizes`, of which one may be -1.'
    def unfold(self, dimension: _int, size: _int, step: _int) -> Tensor: 'Sliding windows of `size`, `step` apart, in a new last dimension.'
    def uniform_(self, from_: _float = 0, to: _float = 1, *, key: Key = None, generator: Generator | None = None) -> Tensor: 'In place, inside `js.functionalize`: samples from the uniform distribution on [from_, to).'
    def unique(self, sorted: _bool = True, return_inverse: _bool = False, return_counts: _bool = False, dim: _int | None = None, *, size: _int | None = None) -> Any: 'The distinct elements, or slices along `dim`, in order. `size` fixes their number.'
    def unique_consecutive(self, return_inverse: _bool = False, return_counts: _bool = False, dim: _int | None = None, *, size: _int | None = None) -> Any: 'The first of each run of equal elements, or slices. `size` fixes their number.'
    def unsqueeze(self, dim: _int) -> Tensor: 'Insert a dimension of size 1.'
    def unsqueeze_(self, dim: _int) -> Tensor: 'In-place `unsqueeze`, inside `js.functionalize`.'
    def var(self, dim: Dims | None = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Out = None) -> Tensor: 'The variance, by default over n - 1.'
    def view(self, *shape: Any, size: Dims | None = None, dtype: DType | None = None) -> Tensor: 'The same elements in another shape, or their bytes as another dtype. Never a copy.'
    def view_as(self, other: Tensor) -> Tensor: '`view(other.shape)`.'
    def vsplit(self, indices_or_sections: Dims) -> Pieces: '`tensor_split` along the rows. A number of pieces must divide the size.'
    def where(self, condition: Tensor, other: Operand) -> Tensor: 'This tensor where the condition holds, else `other`.'
    def xlogy(self, other: Operand, *, out: Out = None) -> Tensor: 'x * log(y), and 0 where x is 0.'
    def xlogy_(self, other: Operand) -> Tensor: 'In-place `xlogy`, inside `js.functionalize`.'
    def zero_(self) -> Tensor: 'In place, inside `js.functionalize`: zeros.'
