"""Where we knowingly differ from PyTorch on its own samples. docs/porting.md says the same."""

import re

import numpy as np

# Into a gapped out=, PyTorch writes other values than it returns without one. We expect those.
MISWRITES_OUT = {"tril", "triu", "avg_pool3d", "gelu", "lu", "lu_unpack", "narrow_copy"}

# (ops, how the comparison fails, reason)
KNOWN_DIFFERENCES = [
    (
        "batch_norm|instance_norm",
        "raises: NotImplementedError.*in place",
        "PyTorch updates running statistics in place. Leaving them would be silently wrong.",
    ),
    (
        "cat|gather|take|masked_select|index_select|kthvalue",
        "no error.*single memory location",
        "out= may alias an input, because inputs are read first. A resized one is fresh.",
    ),
    ("aminmax", "no error.*must not overlap", "The samples' aliases are copied apart. See test_op_semantics.py."),
    (
        "matrix_sqrth",
        "strides",
        "For a matrix with no elements PyTorch returns the input's strides.",
        lambda args, kwargs: not args[0].numel(),
    ),
    (
        "max_pool3d|take_along_dim|matmul|linear|normal",
        "no error.*(Unsupported memory format|view size is not|size of tensor a|output with shape)",
        "PyTorch fails on some strides of an input or out=, and on resizing normal's out=.",
        lambda args, kwargs: "out" in kwargs or not args[0].is_contiguous(),
    ),
    (
        "linear|matmul",
        "strides|offset",
        "For a 1-D input PyTorch restrides an out= of the right shape. We keep it.",
        lambda args, kwargs: "out" in kwargs and args[0].ndim == 1,
    ),
    (
        "cross",
        "warned: True",
        "PyTorch forgets its warning about a missing dim when it has out=.",
        lambda args, kwargs: "out" in kwargs,
    ),
    (
        "vector_norm",
        "warned: False",
        "PyTorch warns about a cast of its own when it counts one complex number.",
        lambda args, kwargs: args[0].is_complex() and kwargs.get("ord") == 0,
    ),
    (
        "cholesky_inverse|eig|eigvals|householder_product|lstsq",
        "strides",
        "PyTorch restrides an out= that has no elements, even in the right shape. We keep it.",
        lambda args, kwargs: "out" in kwargs and not all(x.numel() for x in args if hasattr(x, "numel")),
    ),
    (
        "ihfft[2n]",
        "shape|values",
        "Over one dimension, PyTorch leaves out= unwritten.",
        lambda args, kwargs: "out" in kwargs and np.size(kwargs.get("dim", kwargs.get("s", args[0].shape))) == 1,
    ),
    (
        "native_layer_norm",
        "bridged strides",
        "PyTorch's decomposition gives a result with no elements other strides than its kernel does.",
        lambda args, kwargs: not args[0].numel(),
    ),
    ("logical_.*_", "gradient", "In place, PyTorch lets the old values' gradient through a constant function."),
    (
        "as_strided_scatter",
        "gradient",
        "PyTorch's gradient disagrees with finite differences. Ours is checked against them.",
    ),
]


def is_known_difference(name, args, kwargs, failure):
    return any(
        re.fullmatch(ops, name.rpartition(".")[2])
        and re.match(pattern, failure, re.DOTALL)
        and all(applies(args, kwargs) for applies in conditions)
        for ops, pattern, _reason, *conditions in KNOWN_DIFFERENCES
    )


# (ops, fillings, reason): where the sweep of special values does not compare. A filling names its tensor.
UNDEFINED = [
    ("byte|char|short|int|long", ".* value", "A float out of range has no defined integer."),
    ("searchsorted|unique", ".* in 0 value", "The sequence is no longer sorted, or the order of NaNs is unspecified."),
    ("pinv", ".* gradient", "With hermitian=True, PyTorch's reads the other triangle too. See test_linalg.py."),
    ("cholesky_inverse", "tiny .*", "The inverse overflows, and then its infinities spread."),
    ("mode", "(nan|non-finite) .*", "PyTorch sorts with a comparison that NaN breaks."),
    ("cdist", "(nan|non-finite) .*", "With p=inf PyTorch drops NaN, which we keep. See test_linalg.py."),
    ("histogram", ".* in 1 value", "The edges are no longer sorted."),
    ("logcumsumexp", "(huge|large constant) .* gradient", "PyTorch adds the cotangent's logarithm, and loses it."),
    ("ctc_loss", "(nan|inf|non-finite) .*", "How NaN or +inf spreads over the paths depends on the algorithm."),
    ("bucketize", ".* in 1 value", "The boundaries are no longer sorted."),
    (
        "i?[rh]?fft.?|i?stft|solve|inv",
        "(nan|.*inf|non-finite) .*",
        "How NaN or an infinity spreads depends on the algorithm.",
    ),
    ("conv.*", "(nan|.*inf|non-finite) in 1 .*", "So does whether padding meets a weight that is not finite."),
    ("conv.*", "(nan|.*inf|non-finite) in 0 gradient", "Likewise for the weight's gradient."),
    ("prod|cumprod", "(nan|.*inf) .* gradient|(non-finite|huge) .*", "So does whether a zero meets an infinity."),
    ("(vector_)?norm", "tiny .*", "A power of 1e-25 is subnormal, which XLA flushes to zero under jax.jit."),
    ("grid_sample", "(nan|non-finite) in 1 .*", "A coordinate that is NaN names no pixel."),
    ("(instance|batch|group)_norm", ".*constant in 0 .*", "PyTorch finds a variance. See test_numerics.py."),
    ("scaled_dot_product_attention", "large constant in 2 gradient", "It is 0, after terms of 1e10 cancel."),
    ("index_copy|scatter", ".* gradient", "Where an index repeats, PyTorch gives a gradient to writes that were lost."),
    ("polar", ".* gradient", "PyTorch's gradient has the wrong sign for a negative magnitude."),
    (
        "scaled_dot_product_attention",
        "(nan|.*inf|non-finite) .*",
        "PyTorch's fused kernel turns a row of NaN into zeros, and skips values that the mask hides.",
    ),
]
# The factors of a matrix that is singular or not finite depend on the LAPACK. tests/ops/test_linalg.py has our rules.
FACTORIZATIONS = "svd|svdvals|eig.*|qr|lstsq|pinv|pinverse|matrix_rank|matrix_power|slogdet|lu(_factor.*)?|cholesky_.*"
FACTORIZATIONS += "|linalg.matrix_sqrth|linalg.polar"
# PyTorch gives NaN from 0 * inf or inf - inf in a step that we do not take.
SPURIOUS_NAN = "interpolate|batch_norm|group_norm|instance_norm|var_mean|std_mean"


def is_undefined(name, description):
    return any(
        re.fullmatch(ops, name.rpartition(".")[2]) and re.fullmatch(fill, description) for ops, fill, _ in UNDEFINED
    )


# The entries of op_db that the bridge refuses, for some samples or for all.
NOT_BRIDGED = set(
    """_segment_reduce:lengths _segment_reduce:offsets chalf geqrf hash_tensor histogramdd
    linalg.ldl_factor linalg.ldl_factor_ex linalg.ldl_solve nn.functional.linear_cross_entropy:chunked
    nn.functional.linear_cross_entropy:chunked_none ormqr special.airy_ai
    special.bessel_j0 special.bessel_j1 special.bessel_y0 special.bessel_y1 special.modified_bessel_k0
    special.modified_bessel_k1 special.scaled_modified_bessel_k0 special.scaled_modified_bessel_k1
    special.spherical_bessel_j0 to_sparse
    """.split()  # noqa: SIM905
)
