"""An immutable Tensor over JAX arrays, with PyTorch's exact strides and `out=` rules."""

from importlib import import_module as _import_module
from math import e, inf, nan, pi

from jaxstride import extend, fft, linalg, nn, return_types, serialization, special
from jaxstride._api import (
    in_place as _in_place,
    methods as _methods,
    pickle_compat as _pickle_compat,
    unsupported as _unsupported,
)
from jaxstride._dispatch.cache import use_numpy_kernels
from jaxstride._dispatch.generator import Generator, manual_seed
from jaxstride._dispatch.out import donate
from jaxstride._dispatch.registry import publish_module as _publish_module
from jaxstride._dispatch.signature import strided
from jaxstride._interop import import_hooks as _import_hooks
from jaxstride._interop.dlpack import from_dlpack
from jaxstride._interop.from_data import as_tensor, asarray, tensor
from jaxstride._interop.numpy import from_numpy
from jaxstride._tensor import dtypes as _dtypes
from jaxstride._tensor.devices import device
from jaxstride._tensor.dtypes import can_cast, dtype, finfo, iinfo, promote_types
from jaxstride._tensor.pool import empty_cache
from jaxstride._tensor.tensor import Size, Tensor, is_tensor
from jaxstride._transforms.explain import Explanation, Step, explain
from jaxstride._transforms.functionalize import functionalize
from jaxstride._transforms.grad import grad, value_and_grad
from jaxstride._transforms.jit import jit
from jaxstride._transforms.pytree import restride_like
from jaxstride.layout.formats import channels_last, channels_last_3d, contiguous_format, memory_format, preserve_format
from jaxstride.ops.creation.constants import eye, full, full_like, ones, ones_like, zeros, zeros_like
from jaxstride.ops.creation.empty import empty, empty_like, empty_permuted, empty_strided
from jaxstride.ops.creation.ranges import arange, linspace
from jaxstride.ops.indexing.gathers import gather, index_select, take, take_along_dim
from jaxstride.ops.indexing.masks import masked_fill, masked_scatter, where
from jaxstride.ops.indexing.nonzero import masked_select, nonzero
from jaxstride.ops.indexing.scatters import (
    index_add,
    index_copy,
    index_fill,
    index_reduce,
    put,
    scatter,
    scatter_add,
    scatter_reduce,
)
from jaxstride.ops.indexing.updates import index_put
from jaxstride.ops.indexing.view_scatters import as_strided_scatter, diagonal_scatter, select_scatter, slice_scatter
from jaxstride.ops.linalg.decompositions import legacy_svd as svd, pinverse
from jaxstride.ops.linalg.einsum import einsum
from jaxstride.ops.linalg.functions import det, logdet, matrix_exp, matrix_power, slogdet
from jaxstride.ops.linalg.norms import norm
from jaxstride.ops.linalg.products import (
    addbmm,
    addmm,
    addmv,
    addr,
    baddbmm,
    bmm,
    cdist,
    cross,
    dot,
    inner,
    matmul,
    mm,
    mv,
    outer,
    pdist,
    tensordot,
)
from jaxstride.ops.linalg.solvers import (
    cholesky_inverse,
    cholesky_solve,
    inv as inverse,
    legacy_cholesky as cholesky,
    lu_unpack,
)
from jaxstride.ops.movement.concatenation import (
    cat,
    column_stack,
    concat,
    concatenate,
    dstack,
    hstack,
    row_stack,
    stack,
    vstack,
)
from jaxstride.ops.movement.copies import clone
from jaxstride.ops.movement.rearranging import (
    diag,
    diag_embed,
    flip,
    fliplr,
    flipud,
    meshgrid,
    repeat_interleave,
    roll,
    rot90,
    tile,
    tril,
    triu,
)
from jaxstride.ops.nn.activations import prelu, relu
from jaxstride.ops.nn.convolution import conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d
from jaxstride.ops.nn.layers import bilinear
from jaxstride.ops.nn.losses import cosine_similarity
from jaxstride.ops.nn.normalization import group_norm, layer_norm, rms_norm
from jaxstride.ops.nn.patches import channel_shuffle, pixel_shuffle, pixel_unshuffle
from jaxstride.ops.nn.pooling import adaptive_avg_pool1d, avg_pool1d, max_pool1d, max_pool2d, max_pool3d
from jaxstride.ops.pointwise.arithmetic import (
    add,
    addcdiv,
    addcmul,
    atan2,
    bitwise_and,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    complex,
    copysign,
    div,
    floor_divide,
    fmod,
    hypot,
    lerp,
    logaddexp,
    mul,
    polar,
    pow,
    remainder,
    rsub,
    square,
    sub,
    true_divide,
)
from jaxstride.ops.pointwise.comparison import (
    allclose,
    clamp,
    clamp_max,
    clamp_min,
    clip,
    eq,
    equal,
    fmax,
    fmin,
    ge,
    gt,
    isclose,
    le,
    logical_and,
    logical_or,
    logical_xor,
    lt,
    maximum,
    minimum,
    ne,
)
from jaxstride.ops.pointwise.floats import frexp, nextafter
from jaxstride.ops.pointwise.special import digamma, i0, igamma, igammac, lgamma, mvlgamma, polygamma, xlogy
from jaxstride.ops.pointwise.unary import (
    abs,
    acos,
    acosh,
    angle,
    asin,
    asinh,
    atan,
    atanh,
    bitwise_not,
    ceil,
    conj,
    cos,
    cosh,
    deg2rad,
    erf,
    erfc,
    erfinv,
    exp,
    exp2,
    expm1,
    floor,
    frac,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    log2,
    log10,
    logical_not,
    logit,
    nan_to_num,
    neg,
    positive,
    rad2deg,
    reciprocal,
    round,
    rsqrt,
    sgn,
    sigmoid,
    sign,
    signbit,
    sin,
    sinc,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
)
from jaxstride.ops.random.sampling import (
    bernoulli,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
)
from jaxstride.ops.reductions.histograms import bincount, histc, histogram, unique, unique_consecutive
from jaxstride.ops.reductions.min_max import amax, amin, aminmax, argmax, argmin, max, min
from jaxstride.ops.reductions.scans import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_trapezoid,
    diff,
    log_softmax,
    logcumsumexp,
    softmax,
    trapezoid,
    trapezoid as trapz,
)
from jaxstride.ops.reductions.sorting import argsort, bucketize, isin, searchsorted, sort, topk
from jaxstride.ops.reductions.statistics import (
    kthvalue,
    median,
    mode,
    nanmedian,
    nanquantile,
    quantile,
    std,
    std_mean,
    var,
    var_mean,
)
from jaxstride.ops.reductions.sums import all, any, count_nonzero, logsumexp, mean, nanmean, nansum, prod, sum, trace
from jaxstride.ops.spectral.signal import hamming_window, hann_window, istft, stft
from jaxstride.ops.views.dtype_views import detach, imag, real, view_as_complex, view_as_real
from jaxstride.ops.views.shapes import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_shapes,
    broadcast_tensors,
    broadcast_to,
    flatten,
    moveaxis,
    movedim,
    permute,
    ravel,
    reshape,
    squeeze,
    swapaxes,
    swapdims,
    t,
    transpose,
    unflatten,
    unsqueeze,
)
from jaxstride.ops.views.slices import as_strided, diagonal, narrow, select
from jaxstride.ops.views.splits import chunk, dsplit, hsplit, split, split_with_sizes, tensor_split, unbind, vsplit
from jaxstride.ops.views.type_properties import get_default_dtype, is_complex, is_floating_point, numel, result_type
from jaxstride.return_types import MinAndMax, ValuesAndIndices

__version__ = "0.2.0"

# NumPy's names for these ops, which PyTorch also has.
absolute, divide, fix, multiply, negative, subtract = abs, div, trunc, mul, neg, sub
arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh = acos, acosh, asin, asinh, atan, atan2, atanh
greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne

bool = _dtypes.bool_
uint8, uint16, uint32, uint64 = _dtypes.uint8, _dtypes.uint16, _dtypes.uint32, _dtypes.uint64
int8 = _dtypes.int8
int16 = short = _dtypes.int16
int32 = int = _dtypes.int32
int64 = long = _dtypes.int64
bfloat16 = _dtypes.bfloat16
float16 = half = _dtypes.float16
float32 = float = _dtypes.float32
float64 = double = _dtypes.float64
complex64 = cfloat = _dtypes.complex64
complex128 = cdouble = _dtypes.complex128


# With `-X lazy_imports=all`, an import statement would not run the modules that only register methods and types.
_REGISTERING_MODULES = """_display.html _display.text _interop.jax _numpy.tracing _transforms.pytree nn.functional
    ops.indexing.subscripts"""
for _module in _REGISTERING_MODULES.split():
    _import_module(f"{__name__}.{_module}")
_import_hooks.import_after("einops._backends", "jaxstride._interop.einops")
_import_hooks.import_after("orbax.checkpoint", "jaxstride._interop.orbax")
__all__ = _publish_module(__name__, submodules=(extend, fft, linalg, nn, return_types, serialization, special))
_methods.install_methods()
_in_place.declare_in_place_methods()
_pickle_compat.install_legacy_modules()
__getattr__ = _unsupported.make_module_getattr(__name__)
