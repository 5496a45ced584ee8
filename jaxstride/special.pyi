# Written by tools/generate.py. Do not edit.
from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.dtypes import Number
from jaxstride._tensor.tensor import Tensor

def chebyshev_polynomial_t(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def chebyshev_polynomial_u(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def chebyshev_polynomial_v(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def chebyshev_polynomial_w(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def digamma(input: Tensor, *, out: Out = None) -> Tensor: 'The derivative of `lgamma`.'
def entr(input: Tensor, *, out: Out = None) -> Tensor: '-x * log(x), and -inf below 0.'
def erf(input: Tensor, *, out: Out = None) -> Tensor: 'The error function.'
def erfc(input: Tensor, *, out: Out = None) -> Tensor: '1 - erf(x), accurate for large x.'
def erfcx(input: Tensor, *, out: Out = None) -> Tensor: 'erfc(x) * exp(x * x).'
def erfinv(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse error function.'
def exp2(input: Tensor, *, out: Out = None) -> Tensor: '2 to the power of each element.'
def expit(input: Tensor, *, out: Out = None) -> Tensor: '1 / (1 + exp(-x)).'
def expm1(input: Tensor, *, out: Out = None) -> Tensor: 'exp(x) - 1, accurate near 0.'
def gammainc(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The regularized lower incomplete gamma function.'
def gammaincc(input: Operand, other: Operand, *, out: Out = None) -> Tensor: '1 - `igamma`, accurate where that is near 1.'
def gammaln(input: Tensor, *, out: Out = None) -> Tensor: "The logarithm of the gamma function's magnitude."
def hermite_polynomial_h(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def hermite_polynomial_he(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def i0(input: Tensor, *, out: Out = None) -> Tensor: 'The modified Bessel function of the first kind, of order 0.'
def i0e(input: Tensor, *, out: Out = None) -> Tensor: 'i0(x) * exp(-|x|).'
def i1(input: Tensor, *, out: Out = None) -> Tensor: 'The modified Bessel function of the first kind, of order 1.'
def i1e(input: Tensor, *, out: Out = None) -> Tensor: 'i1(x) * exp(-|x|).'
def laguerre_polynomial_l(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def legendre_polynomial_p(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`.'
def log1p(input: Tensor, *, out: Out = None) -> Tensor: 'log(1 + x), accurate near 0.'
def log_ndtr(input: Tensor, *, out: Out = None) -> Tensor: 'log(ndtr(x)), without underflow.'
def log_softmax(input: Tensor, dim: _int, dtype: DType | None = None, *, out: Out = None) -> Tensor: 'The logarithm of `softmax`.'
def logit(input: Tensor, eps: _float | None = None, *, out: Out = None) -> Tensor: 'log(x / (1 - x)), with x first clamped to [eps, 1 - eps] if `eps` is given.'
def logsumexp(input: Tensor, dim: Dims, keepdim: _bool = False, *, out: Out = None) -> Tensor: 'log(sum(exp(x))), without overflow.'
def modified_bessel_i0(input: Tensor, *, out: Out = None) -> Tensor: 'The modified Bessel function of the first kind, of order 0.'
def modified_bessel_i1(input: Tensor, *, out: Out = None) -> Tensor: 'The modified Bessel function of the first kind, of order 1.'
def multigammaln(input: Tensor, p: _int, *, out: Out = None) -> Tensor: 'The logarithm of the gamma function in `p` dimensions.'
def ndtr(input: Tensor, *, out: Out = None) -> Tensor: 'The normal distribution function.'
def ndtri(input: Tensor, *, out: Out = None) -> Tensor: 'The inverse of `ndtr`.'
def polygamma(n: _int, input: Tensor, *, out: Out = None) -> Tensor: 'The `n`-th derivative of `digamma`.'
def psi(input: Tensor, *, out: Out = None) -> Tensor: 'The derivative of `lgamma`.'
def round(input: Tensor, *, decimals: _int = 0, out: Out = None) -> Tensor: 'Round to `decimals` places. Halves go to the even neighbour.'
def shifted_chebyshev_polynomial_t(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`, over [0, 1].'
def shifted_chebyshev_polynomial_u(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`, over [0, 1].'
def shifted_chebyshev_polynomial_v(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`, over [0, 1].'
def shifted_chebyshev_polynomial_w(x: Operand, n: Tensor | Number, *, out: Out = None) -> Tensor: 'Its value at `x`, for the degree `n`, over [0, 1].'
def sinc(input: Tensor, *, out: Out = None) -> Tensor: 'sin(pi x) / (pi x), and 1 at 0.'
def softmax(input: Tensor, dim: _int, dtype: DType | None = None, *, out: Out = None) -> Tensor: 'exp(x), scaled to add up to 1 along `dim`.'
def xlog1py(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'x * log1p(y), and 0 where x is 0.'
def xlogy(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'x * log(y), and 0 where x is 0.'
def zeta(input: Operand, other: Operand, *, out: Out = None) -> Tensor: 'The Hurwitz zeta function: the sum of (other + k) ** -input.'
__all__ = ['chebyshev_polynomial_t', 'chebyshev_polynomial_u', 'chebyshev_polynomial_v', 'chebyshev_polynomial_w', 'digamma', 'entr', 'erf', 'erfc', 'erfcx', 'erfinv', 'exp2', 'expit', 'expm1', 'gammainc', 'gammaincc', 'gammaln', 'hermite_polynomial_h', 'hermite_polynomial_he', 'i0', 'i0e', 'i1', 'i1e', 'laguerre_polynomial_l', 'legendre_polynomial_p', 'log1p', 'log_ndtr', 'log_softmax', 'logit', 'logsumexp', 'modified_bessel_i0', 'modified_bessel_i1', 'multigammaln', 'ndtr', 'ndtri', 'polygamma', 'psi', 'round', 'shifted_chebyshev_polynomial_t', 'shifted_chebyshev_polynomial_u', 'shifted_chebyshev_polynomial_v', 'shifted_chebyshev_polynomial_w', 'sinc', 'softmax', 'xlog1py', 'xlogy', 'zeta']
