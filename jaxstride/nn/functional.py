"""`torch.nn.functional`: layers, activations and losses as plain functions."""

from jaxstride._dispatch.registry import publish_module as _publish_module
from jaxstride.ops.linalg.products import pdist
from jaxstride.ops.movement.padding import pad
from jaxstride.ops.nn.activations import (
    elu,
    gelu,
    glu,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    log_softmax,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    silu,
    softmax,
    softplus,
)
from jaxstride.ops.nn.attention import scaled_dot_product_attention
from jaxstride.ops.nn.convolution import conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d
from jaxstride.ops.nn.ctc import ctc_loss
from jaxstride.ops.nn.layers import bilinear, embedding, embedding_bag, linear, one_hot
from jaxstride.ops.nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cosine_similarity,
    cross_entropy,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from jaxstride.ops.nn.normalization import batch_norm, group_norm, instance_norm, layer_norm, normalize, rms_norm
from jaxstride.ops.nn.patches import channel_shuffle, fold, pixel_shuffle, pixel_unshuffle, unfold
from jaxstride.ops.nn.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from jaxstride.ops.nn.resampling import affine_grid, grid_sample, interpolate
from jaxstride.ops.pointwise.unary import sigmoid, tanh
from jaxstride.ops.random.sampling import dropout

__all__ = _publish_module(__name__)
