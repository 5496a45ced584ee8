# Written by tools/generate.py. Do not edit.
from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.devices import DeviceLike
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor

def fft(input: Tensor, n: _int | None = None, dim: _int = -1, norm: str | None = None, *, out: Out = None) -> Tensor: 'The Fourier transform over one dimension.'
def fft2(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None, *, out: Out = None) -> Tensor: 'The Fourier transform over two dimensions.'
def fftfreq(n: _int, d: _float = 1.0, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'The frequencies of `fft` over `n` points that lie `d` apart.'
def fftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None, *, out: Out = None) -> Tensor: 'The Fourier transform over any dimensions.'
def fftshift(input: Tensor, dim: Dims | None = None, *, out: Out = None) -> Tensor: 'Move the zero frequency to the centre.'
def hfft(input: Tensor, n: _int | None = None, dim: _int = -1, norm: str | None = None, *, out: Out = None) -> Tensor: 'The real spectrum of the Hermitian signal with this first half over one dimension.'
def hfft2(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None, *, out: Out = None) -> Tensor: 'The real spectrum of the Hermitian signal with this first half over two dimensions.'
def hfftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None, *, out: Out = None) -> Tensor: 'The real spectrum of the Hermitian signal with this first half over any dimensions.'
def ifft(input: Tensor, n: _int | None = None, dim: _int = -1, norm: str | None = None, *, out: Out = None) -> Tensor: 'The inverse Fourier transform over one dimension.'
def ifft2(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None, *, out: Out = None) -> Tensor: 'The inverse Fourier transform over two dimensions.'
def ifftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None, *, out: Out = None) -> Tensor: 'The inverse Fourier transform over any dimensions.'
def ifftshift(input: Tensor, dim: Dims | None = None, *, out: Out = None) -> Tensor: 'Undo `fftshift`.'
def ihfft(input: Tensor, n: _int | None = None, dim: _int = -1, norm: str | None = None, *, out: Out = None) -> Tensor: 'The first half of the Hermitian signal with this real spectrum over one dimension.'
def ihfft2(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None, *, out: Out = None) -> Tensor: 'The first half of the Hermitian signal with this real spectrum over two dimensions.'
def ihfftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None, *, out: Out = None) -> Tensor: 'The first half of the Hermitian signal with this real spectrum over any dimensions.'
def irfft(input: Tensor, n: _int | None = None, dim: _int = -1, norm: str | None = None, *, out: Out = None) -> Tensor: 'The real signal with these non-negative frequencies over one dimension.'
def irfft2(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None, *, out: Out = None) -> Tensor: 'The real signal with these non-negative frequencies over two dimensions.'
def irfftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None, *, out: Out = None) -> Tensor: 'The real signal with these non-negative frequencies over any dimensions.'
def rfft(input: Tensor, n: _int | None = None, dim: _int = -1, norm: str | None = None, *, out: Out = None) -> Tensor: 'The non-negative frequencies of a real signal over one dimension.'
def rfft2(input: Tensor, s: Dims | None = None, dim: Dims = (-2, -1), norm: str | None = None, *, out: Out = None) -> Tensor: 'The non-negative frequencies of a real signal over two dimensions.'
def rfftfreq(n: _int, d: _float = 1.0, *, dtype: DType | None = None, out: Out = None, device: DeviceLike = None, layout: str | None = None, requires_grad: _bool = False, pin_memory: _bool = False) -> Tensor: 'The frequencies of `rfft` over `n` points that lie `d` apart.'
def rfftn(input: Tensor, s: Dims | None = None, dim: Dims | None = None, norm: str | None = None, *, out: Out = None) -> Tensor: 'The non-negative frequencies of a real signal over any dimensions.'
__all__ = ['fft', 'fft2', 'fftfreq', 'fftn', 'fftshift', 'hfft', 'hfft2', 'hfftn', 'ifft', 'ifft2', 'ifftn', 'ifftshift', 'ihfft', 'ihfft2', 'ihfftn', 'irfft', 'irfft2', 'irfftn', 'rfft', 'rfft2', 'rfftfreq', 'rfftn']
