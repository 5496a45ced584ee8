"""Small programs on which JAX's defaults are silently wrong. T is torch or jaxstride.

Both must agree on the shape, strides, storage offset, dtype and values of each returned tensor.
A case whose name ends in _raises makes one failing call; the exception type is its result.
"""

import math

INF, NAN = math.inf, math.nan


def _make_sequence(T, *shape):
    return T.arange(math.prod(shape), dtype=T.float32).reshape(shape)


def _make_sine(T, *shape, phase=0.0):
    return T.sin(_make_sequence(T, *shape) * 1.7 + phase)


def _compute_gradient(T, f, x):
    """The gradient of f(x).sum(), contiguous, because a gradient's strides are not promised."""
    grad = T.func.grad if T.__name__ == "torch" else T.grad
    return grad(lambda v: f(v).sum())(x).clone(memory_format=T.contiguous_format)


def case_max_pool_gradient_goes_to_nan(T):
    """A NaN wins its window, and takes the index and the gradient, in a small and a large window."""
    F = T.nn.functional
    x = _make_sine(T, 1, 1, 16, 16).masked_fill(_make_sequence(T, 1, 1, 16, 16) == 10, NAN)
    return [
        r
        for k in (2, 16)
        for r in (*F.max_pool2d(x, k, return_indices=True), _compute_gradient(T, lambda v, k=k: F.max_pool2d(v, k), x))
    ]


def case_pow_gradient_zero_to_the_zero(T):
    """With a tensor of exponents, x**0 is a constant, so its gradient at x = 0 is 0."""
    return _compute_gradient(T, lambda v: v[:, None] ** T.arange(4), T.tensor([0.0, 2.0]))


def case_div_gradient_tiny_divisor(T):
    """The divisor's gradient is finite where only its square is out of range."""
    return _compute_gradient(T, lambda v: T.tensor([3e-25, 0.0]) / v, T.tensor([2e-21, 2e-21]))


def case_logaddexp_gradient_at_infinity(T):
    """An infinite operand takes all of the gradient, or none of it."""
    other = T.tensor([INF, -INF, 1.0, 1.0])
    return _compute_gradient(T, lambda v: T.logaddexp(v, other), T.tensor([1.0, 1.0, INF, -INF]))


def case_var_of_large_constant(T):
    """Equal numbers have no variance along a dimension, so a test for constant columns finds them."""
    return T.full((2, 7), 1.1e10).var(1), T.full((2, 1000), 1.7e9).std(1), T.full((10, 3), 0.7).std(0) == 0


def case_std_of_huge_and_tiny(T):
    """A standard deviation that float32 holds, although its square does not fit."""
    return (_make_sine(T, 16) * 1e25).std(), (_make_sine(T, 16) * 1e-25).std() * 1e25


def case_long_compared_with_wide_number(T):
    """An int64 tensor beside a Python integer above 2**31 keeps its meaning."""
    ids = T.tensor([0, 5, 1000])
    return ids < 2**32, ids == 2**32, ids % (2**32 + 3)


def case_numpy_names_for_arguments(T):
    """axis and keepdims stand for dim and keepdim, and x, a, x1 and x2 for the operands."""
    m = _make_sine(T, 2, 3)
    return (
        m.mean(axis=0, keepdims=True),
        m.softmax(axis=1),
        T.sum(x=m, axis=1),
        T.add(x1=m, x2=m),
        T.cumsum(a=m, axis=0),
    )


def case_softmax_takes_stacklevel(T):
    """The call that nn.Softmax and nn.LogSoftmax make."""
    F, x = T.nn.functional, _make_sine(T, 2, 3)
    return F.softmax(x, 1, _stacklevel=5), F.log_softmax(x, 1, _stacklevel=5)


def case_where_with_byte_condition(T):
    """A uint8 condition is deprecated, but still chooses."""
    return T.where(T.tensor([1, 0, 1], dtype=T.uint8), _make_sequence(T, 3), -_make_sequence(T, 3))


def case_atan2_gradient_at_origin(T):
    """The angle of the origin has a zero gradient in both coordinates."""
    other = T.tensor([0.0, 1.0])
    return _compute_gradient(T, lambda v: T.atan2(v, other), T.zeros(2)), _compute_gradient(
        T, lambda v: T.atan2(other, v), T.zeros(2)
    )


def case_nansum_gradient_after_division(T):
    """A NaN that is divided by a number and then left out gets a zero gradient."""
    return _compute_gradient(T, lambda v: (v / 2).nansum(), T.tensor([NAN, 1.0, 3.0]))


def case_half_gather_gradient_adds_up(T):
    """A bfloat16 element that is gathered 1024 times gets a gradient of 1024, not 256."""
    return _compute_gradient(T, lambda v: v.gather(0, T.zeros(1024, dtype=T.long)).float(), T.ones(2, dtype=T.bfloat16))


def case_axis_on_views_and_splits(T):
    """axis stands for dim on the ops that give views too."""
    m = _make_sequence(T, 2, 4)
    return m.unsqueeze(axis=0), *m.chunk(2, axis=1), *m.unbind(axis=0)


def case_stack_into_an_empty_out(T):
    """A resized out= of stack is contiguous, although the call without out= is not."""
    x = _make_sequence(T, 2, 3, 4, 5).contiguous(memory_format=T.channels_last)
    return T.stack([x, x]), T.stack([x, x], out=T.empty(0))


def case_extremes_of_a_long_row_keep_nan(T):
    """From 4096 elements up, XLA's CPU reduction drops NaN. Plain jnp.max does too."""
    x = T.ones(4096).masked_fill(T.arange(4096) == 7, NAN)
    return x.max(), x.min(), x.amax(0), x.norm(INF), x.median()


def case_multinomial_of_a_long_row_with_nan_raises(T):
    """The checks on values rest on the same reduction."""
    return T.multinomial(T.ones(50257).masked_fill(T.arange(50257) == 7, NAN), 1)


def case_long_is_64_bits(T):
    """Arithmetic, products and casts of the default integer type."""
    n = T.arange(2000)
    return T.tensor([50000]) * 50000, n @ n, T.tensor([3e9]).long(), T.tensor([2**40]) + 1


def case_double_is_64_bits(T):
    """Two timestamps a second apart."""
    return T.tensor([1700000000.5, 1700000001.5], dtype=T.float64).diff(), (T.ones(1).double() + 1e-12 - 1) * 1e12


def case_integers_do_not_pass_through_float32(T):
    """An integer linspace, and counts with integer weights."""
    counts = T.bincount(T.tensor([0, 0, 0]), T.tensor([16777217, 1, 1]))
    return T.linspace(0, 9999, 10000, dtype=T.long), counts - 16777216


def case_sum_of_long_windows(T):
    """A window sum is as accurate as a plain sum."""
    return T.full((10**7,), 0.1).unfold(0, 5 * 10**6, 25 * 10**5).sum(1)


def case_gradients_that_pytorch_keeps_finite(T):
    """xlogy at (0, 0), and a Huber-like loss at minus infinity."""

    def compute_loss(v):
        return T.nn.functional.smooth_l1_loss(v, T.zeros(1))

    return _compute_gradient(T, lambda v: T.xlogy(v, T.zeros(1)), T.zeros(1)), _compute_gradient(
        T, compute_loss, T.tensor([-INF])
    )


def case_dim_and_axis_together_raises(T):
    """One of them must not be dropped."""
    return _make_sequence(T, 2, 3).sum(dim=0, axis=1)
