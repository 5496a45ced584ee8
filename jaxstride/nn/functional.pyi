# Written by tools/generate.py. Do not edit.
from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from collections.abc import Sequence
from jaxstride._dispatch.generator import Generator
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.annotations import Out
from jaxstride._tensor.annotations import Scalar
from jaxstride._tensor.dtypes import DType
from jaxstride._tensor.tensor import Tensor
from typing import Any

def adaptive_avg_pool1d(input: Tensor, output_size: _int | Sequence[_int | None], *, out: Out = None) -> Tensor: 'Averages over a grid of `output_size` bins.'
def adaptive_avg_pool2d(input: Tensor, output_size: _int | Sequence[_int | None], *, out: Out = None) -> Tensor: 'Averages over a grid of `output_size` bins.'
def adaptive_avg_pool3d(input: Tensor, output_size: _int | Sequence[_int | None], *, out: Out = None) -> Tensor: 'Averages over a grid of `output_size` bins.'
def adaptive_max_pool1d(input: Tensor, output_size: _int | Sequence[_int | None], return_indices: _bool = False, *, out: Out = None) -> Any: 'Maxima over a grid of `output_size` bins.'
def adaptive_max_pool2d(input: Tensor, output_size: _int | Sequence[_int | None], return_indices: _bool = False, *, out: Out = None) -> Any: 'Maxima over a grid of `output_size` bins.'
def adaptive_max_pool3d(input: Tensor, output_size: _int | Sequence[_int | None], return_indices: _bool = False, *, out: Out = None) -> Any: 'Maxima over a grid of `output_size` bins.'
def affine_grid(theta: Tensor, size: Sequence[_int], align_corners: _bool | None = None, *, out: Out = None) -> Tensor: 'The grid for `grid_sample` that maps the pixels of an image of `size` by a batch of affine matrices.'
def avg_pool1d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: _bool = False, count_include_pad: _bool = True, divisor_override: _int | None = None, *, out: Out = None) -> Tensor: 'The average of each 1-D window.'
def avg_pool2d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: _bool = False, count_include_pad: _bool = True, divisor_override: _int | None = None, *, out: Out = None) -> Tensor: 'The average of each 2-D window.'
def avg_pool3d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: _bool = False, count_include_pad: _bool = True, divisor_override: _int | None = None, *, out: Out = None) -> Tensor: 'The average of each 3-D window.'
def batch_norm(input: Tensor, running_mean: Tensor | None, running_var: Tensor | None, weight: Tensor | None = None, bias: Tensor | None = None, training: _bool = False, momentum: _float = 0.1, eps: _float = 1e-05) -> Tensor: "Standardize each channel by the batch's statistics in training, else the running ones."
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Out = None) -> Tensor: 'input1 @ weight[k] @ input2 + bias[k], for each output feature k.'
def binary_cross_entropy(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: _bool | None = None, reduce: _bool | None = None, reduction: str = 'mean', *, out: Out = None) -> Tensor: 'The cross entropy between two probabilities. No logarithm counts for less than -100.'
def binary_cross_entropy_with_logits(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: _bool | None = None, reduce: _bool | None = None, reduction: str = 'mean', pos_weight: Tensor | None = None, *, out: Out = None) -> Tensor: 'The cross entropy between sigmoid(input) and target.'
def channel_shuffle(input: Tensor, groups: _int, *, out: Out = None) -> Tensor: 'Interleave the channels of `groups` groups.'
def conv1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1, groups: _int = 1, *, out: Out = None) -> Tensor: 'A 1-D convolution of (batch, channels, ...).'
def conv2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1, groups: _int = 1, *, out: Out = None) -> Tensor: 'A 2-D convolution of (batch, channels, ...).'
def conv3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1, groups: _int = 1, *, out: Out = None) -> Tensor: 'A 3-D convolution of (batch, channels, ...).'
def conv_transpose1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0, groups: _int = 1, dilation: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `conv1d`.'
def conv_transpose2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0, groups: _int = 1, dilation: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `conv2d`.'
def conv_transpose3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0, groups: _int = 1, dilation: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `conv3d`.'
def cosine_similarity(x1: Tensor, x2: Tensor, dim: _int = 1, eps: _float = 1e-08, *, out: Out = None) -> Tensor: 'The cosine of the angle between vectors along `dim`.'
def cross_entropy(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: _bool | None = None, ignore_index: _int = -100, reduce: _bool | None = None, reduction: str = 'mean', label_smoothing: _float = 0.0, *, out: Out = None) -> Tensor: 'The cross entropy between softmax(input) and class indices or class probabilities.'
def ctc_loss(log_probs: Tensor, targets: Tensor, input_lengths: Tensor | Sequence[_int], target_lengths: Tensor | Sequence[_int], blank: _int = 0, reduction: str = 'mean', zero_infinity: _bool = False, *, out: Out = None) -> Tensor: 'Minus the log-probability of each target, over all its alignments with (time, batch, classes).'
def dropout(input: Tensor, p: _float = 0.5, training: _bool = True, inplace: _bool = False, *, key: Key = None, generator: Generator | None = None, out: Out = None) -> Tensor: 'In training, zero each element with probability `p` and scale the rest by 1 / (1 - p).'
def elu(input: Tensor, alpha: _float = 1.0, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x above 0, and alpha * (exp(x) - 1) elsewhere.'
def embedding(input: Tensor, weight: Tensor, padding_idx: _int | None = None, max_norm: _float | None = None, norm_type: _float = 2.0, scale_grad_by_freq: _bool = False, sparse: _bool = False, *, out: Out = None) -> Tensor: 'The rows of `weight` at the indices `input`. The row `padding_idx` gets no gradient.'
def embedding_bag(input: Tensor, weight: Tensor, offsets: Tensor | None = None, max_norm: _float | None = None, norm_type: _float = 2, scale_grad_by_freq: _bool = False, mode: str = 'mean', sparse: _bool = False, per_sample_weights: Tensor | None = None, include_last_offset: _bool = False, padding_idx: _int | None = None, *, out: Out = None) -> Tensor: 'The "sum", "mean" or "max" of each bag of `embedding`\'s rows. `padding_idx` does not count.'
def fold(input: Tensor, output_size: Dims, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1, *, out: Out = None) -> Tensor: 'The transpose of `unfold`: put each column back, and add where patches overlap.'
def gelu(input: Tensor, approximate: str = 'none', *, out: Out = None) -> Tensor: 'x times the normal distribution function of x: exact, or approximated by "tanh".'
def glu(input: Tensor, dim: _int = -1, *, out: Out = None) -> Tensor: 'The first half along `dim` times the sigmoid of the second.'
def grid_sample(input: Tensor, grid: Tensor, mode: str = 'bilinear', padding_mode: str = 'zeros', align_corners: _bool | None = None, *, out: Out = None) -> Tensor: 'Read `input` at the points of `grid`, whose (x, y[, z]) run from -1 to 1.'
def group_norm(input: Tensor, num_groups: _int, weight: Tensor | None = None, bias: Tensor | None = None, eps: _float = 1e-05, *, out: Out = None) -> Tensor: 'Standardize each group of channels of each sample.'
def hardsigmoid(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'relu6(x + 3) / 6.'
def hardswish(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x * hardsigmoid(x).'
def hardtanh(input: Tensor, min_val: _float = -1.0, max_val: _float = 1.0, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x limited to [min_val, max_val].'
def huber_loss(input: Tensor, target: Tensor, reduction: str = 'mean', delta: _float = 1.0, weight: Tensor | None = None, *, out: Out = None) -> Tensor: 'Half the squared error up to `delta`, and a straight line beyond.'
def instance_norm(input: Tensor, running_mean: Tensor | None = None, running_var: Tensor | None = None, weight: Tensor | None = None, bias: Tensor | None = None, use_input_stats: _bool = True, momentum: _float = 0.1, eps: _float = 1e-05) -> Tensor: 'Standardize each channel of each sample.'
def interpolate(input: Tensor, size: Dims | None = None, scale_factor: _float | Sequence[_float] | None = None, mode: str = 'nearest', align_corners: _bool | None = None, recompute_scale_factor: _bool | None = None, antialias: _bool = False, *, out: Out = None) -> Tensor: 'Resize the spatial dimensions of (batch, channels, ...).'
def kl_div(input: Tensor, target: Tensor, size_average: _bool | None = None, reduce: _bool | None = None, reduction: str = 'mean', log_target: _bool = False, *, out: Out = None) -> Tensor: 'The Kullback-Leibler divergence of the log-probabilities `input` from `target`.'
def l1_loss(input: Tensor, target: Tensor, size_average: _bool | None = None, reduce: _bool | None = None, reduction: str = 'mean', weight: Tensor | None = None, *, out: Out = None) -> Tensor: 'The absolute error.'
def layer_norm(input: Tensor, normalized_shape: Sequence[_int], weight: Tensor | None = None, bias: Tensor | None = None, eps: _float = 1e-05, *, out: Out = None) -> Tensor: 'Standardize over the trailing dimensions, then scale and shift.'
def leaky_relu(input: Tensor, negative_slope: _float = 0.01, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x above 0, and negative_slope * x elsewhere.'
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Out = None) -> Tensor: 'input @ weight.T + bias.'
def log_softmax(input: Tensor, dim: _int | None = None, _stacklevel: _int = 3, dtype: DType | None = None) -> Tensor: 'The logarithm of `softmax`.'
def logsigmoid(input: Tensor, *, out: Out = None) -> Tensor: 'log(sigmoid(x)), without underflow.'
def max_pool1d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1, ceil_mode: _bool = False, return_indices: _bool = False, *, out: Out = None) -> Any: 'The maximum of each 1-D window.'
def max_pool2d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1, ceil_mode: _bool = False, return_indices: _bool = False, *, out: Out = None) -> Any: 'The maximum of each 2-D window.'
def max_pool3d(input: Tensor, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1, ceil_mode: _bool = False, return_indices: _bool = False, *, out: Out = None) -> Any: 'The maximum of each 3-D window.'
def mish(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x * tanh(softplus(x)).'
def mse_loss(input: Tensor, target: Tensor, size_average: _bool | None = None, reduce: _bool | None = None, reduction: str = 'mean', weight: Tensor | None = None, *, out: Out = None) -> Tensor: 'The squared error.'
def nll_loss(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: _bool | None = None, ignore_index: _int = -100, reduce: _bool | None = None, reduction: str = 'mean', *, out: Out = None) -> Tensor: 'Minus the log-probability in `input` of each class in `target`.'
def normalize(input: Tensor, p: _float = 2.0, dim: Dims = 1, eps: _float = 1e-12, *, out: Out = None) -> Tensor: 'Divide by the p-norm along `dim`, or by `eps` if that is larger.'
def one_hot(tensor: Tensor, num_classes: _int = -1) -> Tensor: 'Each index as a row with a single 1. Under a trace, `num_classes` is required.'
def pad(input: Tensor, pad: Sequence[_int], mode: str = 'constant', value: Scalar | None = None, *, out: Out = None) -> Tensor: 'Pad by (before, after) pairs, from the last dimension backward. Negative amounts crop.'
def pdist(input: Tensor, p: _float = 2.0, *, out: Out = None) -> Tensor: 'The p-norm distance between each row and each later row.'
def pixel_shuffle(input: Tensor, upscale_factor: _int, *, out: Out = None) -> Tensor: '(..., C * r * r, H, W) -> (..., C, H * r, W * r).'
def pixel_unshuffle(input: Tensor, downscale_factor: _int, *, out: Out = None) -> Tensor: '(..., C, H * r, W * r) -> (..., C * r * r, H, W).'
def prelu(input: Tensor, weight: Tensor, *, out: Out = None) -> Tensor: '`leaky_relu` with one slope, or with one for each channel.'
def relu(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'max(x, 0).'
def relu6(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x limited to [0, 6].'
def rms_norm(input: Tensor, normalized_shape: Sequence[_int], weight: Tensor | None = None, eps: _float | None = None, *, out: Out = None) -> Tensor: 'Divide by the root mean square over the trailing dimensions, then scale.'
def scaled_dot_product_attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: _float = 0.0, is_causal: _bool = False, *, scale: _float | None = None, enable_gqa: _bool = False, dropout_key: Key = None) -> Tensor: "softmax(query @ key.mT * scale + mask) @ value. `dropout_key` is the draw's JAX key."
def sigmoid(input: Tensor, *, out: Out = None) -> Tensor: '1 / (1 + exp(-x)).'
def silu(input: Tensor, inplace: _bool = False, *, out: Out = None) -> Tensor: 'x * sigmoid(x).'
def smooth_l1_loss(input: Tensor, target: Tensor, size_average: _bool | None = None, reduce: _bool | None = None, reduction: str = 'mean', beta: _float = 1.0, *, out: Out = None) -> Tensor: 'The absolute error, rounded off to a parabola below `beta`.'
def softmax(input: Tensor, dim: _int | None = None, _stacklevel: _int = 3, dtype: DType | None = None) -> Tensor: 'exp(x), scaled to add up to 1 along `dim`.'
def softplus(input: Tensor, beta: _float = 1.0, threshold: _float = 20.0, *, out: Out = None) -> Tensor: 'log(1 + exp(beta * x)) / beta, and x where beta * x exceeds the threshold.'
def tanh(input: Tensor, *, out: Out = None) -> Tensor: 'The hyperbolic tangent.'
def unfold(input: Tensor, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1, *, out: Out = None) -> Tensor: 'Each sliding patch of (N, C, H, W) as a column of (N, C * patch size, patches).'
__all__ = ['adaptive_avg_pool1d', 'adaptive_avg_pool2d', 'adaptive_avg_pool3d', 'adaptive_max_pool1d', 'adaptive_max_pool2d', 'adaptive_max_pool3d', 'affine_grid', 'avg_pool1d', 'avg_pool2d', 'avg_pool3d', 'batch_norm', 'bilinear', 'binary_cross_entropy', 'binary_cross_entropy_with_logits', 'channel_shuffle', 'conv1d', 'conv2d', 'conv3d', 'conv_transpose1d', 'conv_transpose2d', 'conv_transpose3d', 'cosine_similarity', 'cross_entropy', 'ctc_loss', 'dropout', 'elu', 'embedding', 'embedding_bag', 'fold', 'gelu', 'glu', 'grid_sample', 'group_norm', 'hardsigmoid', 'hardswish', 'hardtanh', 'huber_loss', 'instance_norm', 'interpolate', 'kl_div', 'l1_loss', 'layer_norm', 'leaky_relu', 'linear', 'log_softmax', 'logsigmoid', 'max_pool1d', 'max_pool2d', 'max_pool3d', 'mish', 'mse_loss', 'nll_loss', 'normalize', 'one_hot', 'pad', 'pdist', 'pixel_shuffle', 'pixel_unshuffle', 'prelu', 'relu', 'relu6', 'rms_norm', 'scaled_dot_product_attention', 'sigmoid', 'silu', 'smooth_l1_loss', 'softmax', 'softplus', 'tanh', 'unfold']
