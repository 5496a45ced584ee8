"""The named tuples that ops return, as `torch.return_types` has them."""

from __future__ import annotations

from collections import namedtuple
from typing import NamedTuple

from jaxstride._tensor.tensor import Tensor

Cholesky = namedtuple("Cholesky", "L info")
Eigen = namedtuple("Eigen", "eigenvalues eigenvectors")
Inverse = namedtuple("Inverse", "inverse info")
LeastSquares = namedtuple("LeastSquares", "solution residuals rank singular_values")
LogDeterminant = namedtuple("LogDeterminant", "sign logabsdet")
PackedLU = namedtuple("PackedLU", "LU pivots")
PackedLUInfo = namedtuple("PackedLUInfo", "LU pivots info")
PLU = namedtuple("PLU", "P L U")
Polar = namedtuple("Polar", "U H")
QR = namedtuple("QR", "Q R")
Solution = namedtuple("Solution", "result info")
SVD = namedtuple("SVD", "U S Vh")
USV = namedtuple("USV", "U S V")


class MantissaAndExponent(NamedTuple):
    mantissa: Tensor
    exponent: Tensor


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class MinAndMax(NamedTuple):
    min: Tensor
    max: Tensor
