"""The ATen overloads whose name or arguments are not those of a jaxstride function.

None marks one that only shares a name with a jaxstride function, and so uses PyTorch's decomposition.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import jax

import jaxstride as js
import jaxstride.nn.functional as F
from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import is_traced
from jaxstride._dispatch.scopes import set_view_metadata
from jaxstride._dispatch.views import make_alias
from jaxstride._kernel.arrays import values
from jaxstride._kernel.checks import refuse
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import get_bridge_mode
from jaxstride._typing import Function, Kwargs
from jaxstride._xla.kernels.recurrence import CELLS
from jaxstride.layout import views
from jaxstride.layout.core import wrap_dim
from jaxstride.ops.linalg import products
from jaxstride.ops.nn import activations, pooling, recurrent
from jaxstride.ops.nn.layers import renormalize_rows
from jaxstride.ops.nn.resampling import resize_images
from jaxstride.ops.spectral import signal
from jaxstride.ops.views.slices import make_checked_view


def get_next_key() -> Key:
    return get_bridge_mode().rng.split_key()


def _slice(self: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    return self[(*[slice(None)] * wrap_dim(dim, self.ndim), slice(start, end, step))]


def _as_strided(self: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """`BridgeFunctionMode` has checked the user's offsets. PyTorch's own are relative to the current storage."""
    offset = self._layout.offset if storage_offset is None else storage_offset
    return make_checked_view(self, views.make_strided_layout(tuple(size), tuple(stride), offset))


def _to(
    self: Tensor,
    dtype: DType | None = None,
    other: Tensor | None = None,
    copy: bool = False,
    memory_format: js.memory_format | None = None,
) -> Tensor:
    return self.to(dtype=dtype if other is None else other.dtype, copy=copy, memory_format=memory_format)


def _convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    if transposed:
        convolve = getattr(F, f"conv_transpose{weight.ndim - 2}d")
        return convolve(input, weight, bias, stride, padding, output_padding, groups, dilation)
    return getattr(F, f"conv{weight.ndim - 2}d")(input, weight, bias, stride, padding, dilation, groups)


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    options: Kwargs = {"scale": scale, "enable_gqa": enable_gqa, "dropout_key": get_next_key() if dropout_p else None}
    return F.scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, **options)


def _embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    return F.embedding(indices, weight, None if padding_idx < 0 else padding_idx, None, 2, scale_grad_by_freq, sparse)


def _upsample(
    mode: str,
    antialias: bool,
    self: Tensor,
    output_size: Sequence[int],
    *,
    align_corners: bool | None = None,
    scales: float | None = None,
    scales_d: float | None = None,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Tensor:
    axis_scales = (scales_d, scales_h, scales_w or scales)[-len(output_size) :]
    return resize_images(self, tuple(output_size), axis_scales, mode, align_corners, antialias)


@op
def _check_condition(condition: Tensor, message: str) -> Tensor:
    refuse(values(condition) == 0, RuntimeError, message)
    return condition


def _assert(self: Tensor, assert_msg: str = "an assertion failed.") -> None:
    _check_condition(self, assert_msg)


def _index(self: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return self[tuple(slice(None) if index is None else index for index in indices)]


def _unique(
    function: Function,
    self: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    sorted: bool = True,
) -> tuple[Tensor, ...]:
    """ATen always returns three tensors. Those that were not requested are empty."""
    output, *extras = function(self, return_inverse=True, return_counts=True, dim=dim)
    requests = zip(extras, (return_inverse, return_counts), strict=True)
    return output, *(x if is_requested or dim is not None else x.new_empty(0) for x, is_requested in requests)


def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: str = "sum",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Tensor | None, ...]:
    """The other results are None, because only PyTorch's backward pass uses them."""
    options = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    return F.embedding_bag(indices, weight, offsets, None, 2, *options), None, None, None


def _renorm(self: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    renormalize_rows(self, indices, max_norm, norm_type)
    return self


def _triangular_solve(
    self: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    x = js.linalg.solve_triangular(
        A.mT if transpose else A, self, upper=upper != transpose, unitriangular=unitriangular
    )
    return x, A.expand(*x.shape[:-2], -1, -1).mT.clone(memory_format=js.contiguous_format).mT


def _nonzero_static(self: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    rows = self.nonzero(size=size)
    return rows.where(rows >= 0, fill_value).clone(memory_format=js.contiguous_format)


def _flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The second result is the logarithm of each row's sum of weights."""
    if is_causal and attn_mask is not None:  # Unlike the public function, this op takes both.
        is_visible = js.ones(query.shape[-2], key.shape[-2], dtype=js.bool).tril()
        attn_mask, is_causal = attn_mask.where(is_visible, -math.inf), False
    output = _attention(query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True)
    wide = dtypes.to_opmath(query.dtype)
    keys = key.detach().to(wide).repeat_interleave(query.shape[1] // key.shape[1], 1)
    scores = query.detach().to(wide) @ keys.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    scores = scores if attn_mask is None else scores + attn_mask.detach()
    scores = scores.where(js.ones(scores.shape[-2:], dtype=js.bool).tril(), -math.inf) if is_causal else scores
    totals = scores.logsumexp(-1)
    return output, totals.masked_fill(totals == -math.inf, 0).mT.contiguous().mT


def _embedding_bag_with_bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: str = "sum",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor | None, ...]:
    options = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset
    return _embedding_bag(weight, indices, offsets, *options, None if padding_idx < 0 else padding_idx)


_FORWARD_NORMS, _INVERSE_NORMS = ("backward", "ortho", "forward"), ("forward", "ortho", "backward")


def _fft_r2c(self: Tensor, dim: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    return (js.fft.rfftn if onesided else js.fft.fftn)(self, dim=dim, norm=_FORWARD_NORMS[normalization])


def _fft_c2r(self: Tensor, dim: Sequence[int], normalization: int, last_dim_size: int) -> Tensor:
    sizes = [*(self.shape[axis] for axis in dim[:-1]), last_dim_size]
    return js.fft.irfftn(self, sizes, dim, _INVERSE_NORMS[normalization])


def _fft_c2c(self: Tensor, dim: Sequence[int], normalization: int, forward: bool) -> Tensor:
    transform, norms = (js.fft.fftn, _FORWARD_NORMS) if forward else (js.fft.ifftn, _INVERSE_NORMS)
    return transform(self, dim=dim, norm=norms[normalization])


def _compute_input_gradient(function: Function, grad_output: Tensor, primal: Tensor, *layout_sources: Tensor) -> Tensor:
    """The gradient of `primal`, as ATen's backward ops give it: channels_last if any of `layout_sources` is."""
    output, transpose = jax.vjp(function, primal)
    (gradient,) = transpose(js.restride_like(grad_output.conj(), output))
    formats = {tensor.suggest_memory_format() for tensor in layout_sources} - {js.contiguous_format}
    return gradient.conj().clone(memory_format=formats.pop() if formats else js.contiguous_format)


def _adaptive_avg_pool2d_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    return _compute_input_gradient(lambda x: F.adaptive_avg_pool2d(x, grad_output.shape[-2:]), grad_output, self, self)


def _avg_pool2d_backward(
    grad_output: Tensor,
    self: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    settings = kernel_size, stride or None, padding, ceil_mode, count_include_pad, divisor_override
    return _compute_input_gradient(lambda x: F.avg_pool2d(x, *settings), grad_output, self, self)


def _convolution_backward(
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    bias_sizes: Sequence[int] | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    output_mask: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    settings = None, stride, padding, dilation, transposed, output_padding, groups
    gradients = (
        lambda: _compute_input_gradient(
            lambda x: _convolution(x, weight, *settings), grad_output, input, input, weight
        ),
        lambda: _compute_input_gradient(
            lambda w: _convolution(input, w, *settings), grad_output, weight, input, weight
        ),
        lambda: grad_output.sum((0, *range(2, grad_output.ndim))),
    )
    return tuple(compute() if is_needed else None for compute, is_needed in zip(gradients, output_mask, strict=True))


_UPSAMPLES = {
    **{f"upsample_nearest{n}d": ("nearest", False) for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": ("nearest-exact", False) for n in (1, 2, 3)},
    **{f"upsample_{mode}2d": (mode, False) for mode in ("bilinear", "bicubic")},
    **{f"_upsample_{mode}2d_aa": (mode, True) for mode in ("bilinear", "bicubic")},
    "_upsample_inter_area2d": ("inter-area", False),
    "upsample_linear1d": ("linear", False),
    "upsample_trilinear3d": ("trilinear", False),
}
_WITH_INDICES = [name for n in (1, 2, 3) for name in (f"adaptive_max_pool{n}d", f"max_pool{n}d_with_indices")]
_RENAMED: dict[str, Function] = {
    "_unsafe_view": js.Tensor.view,
    "unfold": js.Tensor.unfold,
    "im2col": F.unfold,
    "col2im": F.fold,
    "softmax": js.softmax,
    "log_softmax": js.log_softmax,
    "_softmax": js.softmax,
    "_log_softmax": js.log_softmax,
    "cross_entropy_loss": F.cross_entropy,
    "nll_loss_nd": F.nll_loss,
    "log_sigmoid": F.logsigmoid,
    "unsafe_split": js.split,
    "unsafe_split_with_sizes": js.split_with_sizes,
    "_conj": js.conj,
    "zero": js.zeros_like,
    "_index_put_impl_": js.Tensor.index_put_,
    "affine_grid_generator": F.affine_grid,
    "grid_sampler": F.grid_sample,
    "grid_sampler_2d": F.grid_sample,
    "grid_sampler_3d": F.grid_sample,
    "orgqr": js.linalg.householder_product,
    "__and__": js.bitwise_and,
    "__or__": js.bitwise_or,
    "__xor__": js.bitwise_xor,
    "__lshift__": js.bitwise_left_shift,
    "__rshift__": js.bitwise_right_shift,
}

ADAPTERS: dict[str, Function | None] = {
    **_RENAMED,
    "slice": _slice,
    "as_strided": _as_strided,
    "as_strided_": lambda self, size, stride, offset=None: set_view_metadata(
        self, _as_strided(self, size, stride, offset)
    ),
    "resize_": lambda self, size, memory_format=None: self.resize_(size, memory_format=memory_format),
    "set_.source_Tensor": set_view_metadata,
    "alias": lambda self: make_alias(self, self._layout),
    "lift_fresh": lambda self: self,
    "to": _to,
    "_to_copy": lambda self, dtype=None, memory_format=None: _to(self, dtype, None, True, memory_format),
    "copy": lambda self, src: js.empty_like(self).copy_(src),
    "fill": lambda self, value: js.empty_like(self).fill_(value),
    "scalar_tensor": lambda s, dtype=js.float32: js.full((), s, dtype=dtype),
    "arange.default": lambda end, dtype=None, out=None: js.arange(end, dtype=dtype, out=out),
    "einsum": lambda equation, tensors, path=None: js.einsum(equation, *tensors),
    "constant_pad_nd": lambda self, pad, value=0: F.pad(self, pad, value=value),
    **dict.fromkeys(("index", "_unsafe_index"), _index),
    **dict.fromkeys(("item", "_local_scalar_dense"), lambda self: self.detach().item()),
    **dict.fromkeys(("_unique2", "unique_dim"), partial(_unique, js.unique)),
    **dict.fromkeys(("unique_consecutive", "unique_dim_consecutive"), partial(_unique, js.unique_consecutive)),
    "repeat_interleave.Tensor": lambda repeats, output_size=None: js.repeat_interleave(
        repeats, output_size=output_size
    ),
    "random_.from": lambda self, low, to, *, key: self.random_(low, to, key=key),
    "nonzero_static": _nonzero_static,
    "_assert_async": _assert,
    "_linalg_check_errors": lambda info, api_name, is_matrix: _assert(info == 0, f"{api_name}: a matrix is singular."),
    # PyTorch's argument validation calls these. Under a trace nothing can raise.
    "_is_all_true": lambda self: js.tensor(True) if is_traced(self) else self.all(),
    "_is_any_true": lambda self: js.tensor(False) if is_traced(self) else self.any(),
    "_nested_tensor_from_mask_left_aligned": lambda t, mask: False,  # Makes the encoder avoid nested tensors.
    "embedding": _embedding,
    "embedding_bag": _embedding_bag,
    "_embedding_bag": _embedding_bag_with_bags,
    "embedding_renorm_": _renorm,
    "_adaptive_avg_pool3d": F.adaptive_avg_pool3d,
    "_cdist_forward": lambda x1, x2, p, compute_mode: js.cdist(
        x1, x2, p, compute_mode or "use_mm_for_euclid_dist_if_necessary"
    ),
    "_pdist_forward": js.pdist,
    "_fft_r2c": _fft_r2c,
    "_fft_c2r": _fft_c2r,
    "_fft_c2c": _fft_c2c,
    "_adaptive_avg_pool2d_backward": _adaptive_avg_pool2d_backward,
    "avg_pool2d_backward": _avg_pool2d_backward,
    "convolution_backward": _convolution_backward,
    "_scaled_dot_product_flash_attention_for_cpu": _flash_attention,
    "convolution": _convolution,
    "scaled_dot_product_attention": _attention,
    "dropout": lambda input, p, train: F.dropout(input, p, train, key=get_next_key() if train and p else None),
    **dict.fromkeys(("max_unpool2d", "max_unpool3d"), pooling.max_unpool),
    "_safe_softmax": activations.safe_softmax,
    "_grouped_mm": products.grouped_mm,
    "triangular_solve": _triangular_solve,
    "stft.default": partial(js.stft, center=False),
    "bartlett_window": signal.bartlett_window,
    "blackman_window": signal.blackman_window,
    "kaiser_window": signal.kaiser_window,
    **{f"{cell}.input": partial(recurrent.run_layers, cell, get_next_key) for cell in CELLS},
    **{f"{cell}.data": partial(recurrent.run_packed_layers, cell, get_next_key) for cell in CELLS},
    "_pack_padded_sequence": recurrent.pack_sequences,
    "_pad_packed_sequence": recurrent.unpack_sequences,
    **{f"{name}.default": partial(_upsample, *settings) for name, settings in _UPSAMPLES.items()},
    **{name: partial(getattr(F, name.removesuffix("_with_indices")), return_indices=True) for name in _WITH_INDICES},
    **dict.fromkeys(("meshgrid", "broadcast_tensors", "atleast_1d", "atleast_2d", "atleast_3d", "result_type")),
}
