# Written by tools/generate.py. Do not edit.
from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor
from jaxstride.return_types import Cholesky
from jaxstride.return_types import Eigen
from jaxstride.return_types import Inverse
from jaxstride.return_types import LeastSquares
from jaxstride.return_types import LogDeterminant
from jaxstride.return_types import PLU
from jaxstride.return_types import PackedLU
from jaxstride.return_types import PackedLUInfo
from jaxstride.return_types import Polar
from jaxstride.return_types import QR
from jaxstride.return_types import SVD
from jaxstride.return_types import Solution

from jaxstride._tensor.errors import LinAlgError as LinAlgError
def cholesky(A: Tensor, *, upper: _bool = False, out: Out = None) -> Tensor: "The triangular L with L @ L.mH = A, read from A's lower triangle; or the same for upper."
def cholesky_ex(A: Tensor, *, upper: _bool = False, check_errors: _bool = False, out: Out = None) -> Cholesky: '`cholesky`, and the order of the first leading block that is not positive-definite. Then L is NaN.'
def cross(input: Tensor, other: Tensor, *, dim: _int = -1, out: Out = None) -> Tensor: 'The cross product along `dim`.'
def det(A: Tensor, *, out: Out = None) -> Tensor: 'The determinant of each matrix.'
def eig(A: Tensor, *, out: Out = None) -> Eigen: 'The complex eigenvalues and unit eigenvectors of any square matrix.'
def eigh(A: Tensor, UPLO: str = 'L', *, out: Out = None) -> Eigen: 'The ascending eigenvalues, and the eigenvectors, of the Hermitian matrix with this triangle.'
def eigvals(A: Tensor, *, out: Out = None) -> Tensor: 'The eigenvalues of `eig`.'
def eigvalsh(A: Tensor, UPLO: str = 'L', *, out: Out = None) -> Tensor: 'The eigenvalues of `eigh`.'
def householder_product(input: Tensor, tau: Tensor, *, out: Out = None) -> Tensor: 'The first columns of the product of the reflections that the lower triangle and `tau` describe.'
def inv(A: Tensor, *, out: Out = None) -> Tensor: 'The inverse of each matrix.'
def inv_ex(A: Tensor, *, check_errors: _bool = False, out: Out = None) -> Inverse: '`inv`, and which pivot of each matrix is 0.'
def lstsq(input: Tensor, b: Tensor, rcond: _float | None = None, *, driver: str | None = None, out: Out = None) -> LeastSquares: 'The shortest X that minimizes |input @ X - b|. The driver decides which other results are not empty.'
def lu(A: Tensor, *, pivot: _bool = True, out: Out = None) -> PLU: 'A permutation, a unit lower triangle and an upper one, whose product is A.'
def lu_factor(A: Tensor, *, pivot: _bool = True, out: Out = None) -> PackedLU: 'L and U in one matrix, and the row swaps, counted from 1.'
def lu_factor_ex(A: Tensor, *, pivot: _bool = True, check_errors: _bool = False, out: Out = None) -> PackedLUInfo: '`lu_factor`, and which pivot of each matrix is 0.'
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: _bool = True, adjoint: _bool = False, out: Out = None) -> Tensor: '`solve`, from the results of `lu_factor`. With `adjoint`, for the conjugate transpose of the matrix.'
def matmul(input: Tensor, other: Tensor, *, out: Out = None) -> Tensor: 'The matrix product, with vectors promoted and batch dimensions broadcast.'
def matrix_exp(A: Tensor, *, out: Out = None) -> Tensor: 'The exponential of each matrix.'
def matrix_norm(A: Tensor, ord: _float | str = 'fro', dim: Dims = (-2, -1), keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The norm of the matrices in the two dimensions `dim`.'
def matrix_power(input: Tensor, n: _int, *, out: Out = None) -> Tensor: 'The product of `n` copies of each matrix, or of its inverse if `n` is negative.'
def matrix_rank(A: Tensor, tol: Operand | None = None, hermitian: _bool = False, *, atol: Operand | None = None, rtol: Operand | None = None, out: Out = None) -> Tensor: 'How many singular values are above max(atol, rtol * the largest). `tol` is an `atol` with no `rtol`.'
def matrix_sqrth(A: Tensor, *, out: Out = None) -> Tensor: 'The positive semi-definite square root of the Hermitian matrix with this lower triangle.'
def norm(input: Tensor, ord: _float | str | None = None, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: "A vector norm over one dimension, a matrix's over two."
def pinv(A: Tensor, rcond: Operand | None = None, hermitian: _bool = False, *, atol: Operand | None = None, rtol: Operand | None = None, out: Out = None) -> Tensor: 'The pseudo-inverse, from the singular values that `matrix_rank` counts. `rcond` is `rtol`.'
def polar(A: Tensor, *, out: Out = None) -> Polar: 'Orthonormal columns U and a positive semi-definite H, whose product is A.'
def qr(A: Tensor, mode: str = 'reduced', *, out: Out = None) -> QR: 'Orthonormal columns Q and an upper triangle R, whose product is A. For mode "r", Q is empty.'
def slogdet(A: Tensor, *, out: Out = None) -> LogDeterminant: "The determinant's sign, and the logarithm of its magnitude."
def solve(A: Tensor, B: Tensor, *, left: _bool = True, out: Out = None) -> Tensor: 'X such that A @ X = B, or X @ A = B if `left` is false. B may hold vectors.'
def solve_ex(A: Tensor, B: Tensor, *, left: _bool = True, check_errors: _bool = False, out: Out = None) -> Solution: '`solve`, and which pivot of each matrix is 0.'
def solve_triangular(A: Tensor, B: Tensor, *, upper: _bool, left: _bool = True, unitriangular: _bool = False, out: Out = None) -> Tensor: '`solve` that reads only the upper or the lower triangle of A.'
def svd(A: Tensor, full_matrices: _bool = True, *, driver: str | None = None, out: Out = None) -> SVD: 'U, S and Vh such that A = U @ diag(S) @ Vh, with S descending.'
def svdvals(A: Tensor, *, driver: str | None = None, out: Out = None) -> Tensor: 'The singular values, in descending order.'
def vector_norm(x: Tensor, ord: _float = 2, dim: Dims | None = None, keepdim: _bool = False, *, dtype: DType | None = None, out: Out = None) -> Tensor: 'The `ord`-norm of the elements along `dim`, or of all of them.'
__all__ = ['LinAlgError', 'cholesky', 'cholesky_ex', 'cross', 'det', 'eig', 'eigh', 'eigvals', 'eigvalsh', 'householder_product', 'inv', 'inv_ex', 'lstsq', 'lu', 'lu_factor', 'lu_factor_ex', 'lu_solve', 'matmul', 'matrix_exp', 'matrix_norm', 'matrix_power', 'matrix_rank', 'matrix_sqrth', 'norm', 'pinv', 'polar', 'qr', 'slogdet', 'solve', 'solve_ex', 'solve_triangular', 'svd', 'svdvals', 'vector_norm']
