"""Windows and the short-time Fourier transform."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxstride._dispatch.call import op
from jaxstride._kernel.arrays import result, values
from jaxstride._kernel.checks import check_dtype, check_ndim, check_shape, refuse
from jaxstride._kernel.effects import warn
from jaxstride._tensor import dtypes
from jaxstride._tensor.dtypes import DType, requested
from jaxstride._tensor.tensor import Tensor
from jaxstride._xla import numerics
from jaxstride.ops.creation.constants import ones, parse_shape
from jaxstride.ops.creation.ranges import linspace
from jaxstride.ops.movement.padding import pad
from jaxstride.ops.spectral import fourier
from jaxstride.ops.views.dtype_views import view_as_real


@op(creates=True)
def hamming_window(
    window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, *, dtype: DType | None = None
) -> Tensor:
    """alpha - beta * cos over one period, which includes its end unless `periodic`."""
    dtype, (length,) = (requested(dtype, dtypes.float32), parse_shape((window_length,)))
    check_dtype(dtype, "f")
    if length <= 1:
        return ones(length, dtype=dtype)
    angles = lax.iota(dtypes.to_opmath(dtype).dtype, length) * (math.tau / (length - (not periodic)))
    return result(alpha - beta * numerics.cos(angles), dtype)


@op(creates=True)
def hann_window(window_length: int, periodic: bool = True, *, dtype: DType | None = None) -> Tensor:
    """The raised cosine: `hamming_window` with alpha and beta of 0.5."""
    return hamming_window(window_length, periodic, 0.5, 0.5, dtype=dtype)


def _make_window(formula: Callable[[Tensor], Tensor], length: int, periodic: bool, dtype: DType) -> Tensor:
    """`formula` takes positions from -1 to 1."""
    if length <= 1:
        return ones(length, dtype=dtype)
    return formula(linspace(-1, 1, length + periodic, dtype=dtype)[:length])


def bartlett_window(window_length: int, periodic: bool = True, *, dtype: DType = dtypes.float32) -> Tensor:
    return _make_window(lambda x: 1 - x.abs(), window_length, periodic, dtype)


def blackman_window(window_length: int, periodic: bool = True, *, dtype: DType = dtypes.float32) -> Tensor:
    return _make_window(
        lambda x: 0.42 + (x * math.pi).cos() / 2 + 0.08 * (x * math.tau).cos(), window_length, periodic, dtype
    )


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: DType = dtypes.float32
) -> Tensor:
    return _make_window(
        lambda x: (beta * (1 - x * x).sqrt()).i0() / x.new_full((), beta).i0(), window_length, periodic, dtype
    )


@op(method=True)
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of sliding windows, with shape (..., frequencies, frames)."""
    check_ndim(input, 1, 2)
    check_dtype(input.dtype, "fc")
    if center and align_to_window is not None:
        raise RuntimeError("align_to_window= needs center=False.")
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    is_complex = input.is_complex() or (window is not None and window.is_complex())
    if (return_complex is None and not is_complex) or (onesided and is_complex):
        raise RuntimeError("pass return_complex=True for a real signal, and onesided=False for a complex one.")
    if not 0 < width <= n_fft:
        raise RuntimeError(f"win_length={width} must lie from 1 to n_fft={n_fft}.")
    if window is None:
        warn("without window= the frames are rectangular, and leak. Pass hann_window(win_length).")
        window = ones(width, dtype=input.dtype)
    check_shape(window, (width,), "window")
    margin, signals = (n_fft - width) // 2, input if input.ndim == 2 else input[None]
    if center or align_to_window:
        edge, mode = (n_fft // 2, pad_mode) if center else (margin, "constant")
        signals = pad(signals[None], (edge, edge), mode)[0]
    frames = signals.unfold(1, n_fft, hop) * pad(window, (margin, n_fft - width - margin))
    transform = fourier.fft if is_complex or onesided is False else fourier.rfft
    spectra = transform(frames, norm="ortho" if normalized else None).transpose(1, 2)
    spectra = spectra if input.ndim == 2 else spectra[0]
    if return_complex is False:
        warn("return_complex=False is deprecated. Use view_as_real on the complex result.")
        return view_as_real(spectra)
    return spectra


def _overlap_add(frames: Array, hop: int) -> Array:
    """(signals, frames, samples) -> each signal, with its frames `hop` apart. It adds pieces of that length."""
    signals, count, size = frames.shape
    pieces = -(-size // hop)
    parts = jnp.pad(frames, [(0, 0), (0, 0), (0, pieces * hop - size)]).reshape(signals, count, pieces, hop)
    if pieces <= 16:  # These fuse into one loop.
        shifted = (jnp.pad(parts[:, :, i], [(0, 0), (i, pieces - 1 - i), (0, 0)]) for i in range(pieces))
        added = functools.reduce(jnp.add, shifted)
    else:
        slots = lax.iota(np.int32, count)[:, None] + lax.iota(np.int32, pieces)
        added = jnp.zeros((signals, count + pieces - 1, hop), frames.dtype).at[:, slots].add(parts)
    return lax.collapse(added, 1)[:, : size + hop * (count - 1)]


@op(method=True)
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to these spectra."""
    check_ndim(input, 2, 3)
    check_dtype(input.dtype, "c", TypeError)
    hop, width = n_fft // 4 if hop_length is None else hop_length, n_fft if win_length is None else win_length
    onesided = input.shape[-2] != n_fft if onesided is None else onesided
    if not 0 < hop <= width <= n_fft or input.shape[-2] != (n_fft // 2 + 1 if onesided else n_fft) or not input.numel():
        raise RuntimeError(
            f"shape {tuple(input.shape)} does not fit n_fft={n_fft}, hop_length={hop} and win_length={width}. "
            "Pass the settings of stft, with hop_length <= win_length <= n_fft."
        )
    if (return_complex and onesided) or (window is not None and window.is_complex() and not return_complex):
        raise RuntimeError("a complex signal or window needs return_complex=True and all frequencies.")
    if window is None:
        warn("without window= the frames are taken to be rectangular. Pass the window of stft.")
        window = ones(width, dtype=dtypes.to_real(input.dtype))
    check_shape(window, (width,), "window")
    window = pad(window, ((n_fft - width) // 2, (n_fft - width + 1) // 2))
    inverse = fourier.ifft if return_complex else fourier.irfft
    frames = values(inverse(input.view(-1, *input.shape[-2:]).mT, n_fft, norm="ortho" if normalized else None) * window)
    start = n_fft // 2 * center
    kept = slice(start, -start or None if length is None else start + length)
    weights = jnp.broadcast_to(values(window) ** 2, (1, *frames.shape[1:]))
    signals, envelope = (_overlap_add(x, hop)[:, kept] for x in (frames, weights))
    refuse(jnp.abs(envelope) < 1e-11, RuntimeError, "the windows leave a gap in the signal. Use a shorter hop_length.")
    signals = numerics.divide(signals, envelope)
    if length is not None and length > signals.shape[1]:
        warn(f"the frames hold {signals.shape[1]} samples, so zeros fill up length={length}.")
        signals = jnp.pad(signals, [(0, 0), (0, length - signals.shape[1])])
    return result(signals if input.ndim == 3 else signals[0])
