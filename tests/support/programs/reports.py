"""Small programs prompted by public bug reports on strides and out=. T is torch or jaxstride.

Both must agree on the shape, strides, storage offset, dtype and values of each returned tensor.
A case whose name ends in _raises makes one failing call; the exception type is its result.
"""

import math


def _make_sequence(T, *shape):
    return T.arange(math.prod(shape), dtype=T.float32).reshape(shape)


def _make_channels_last(T, *shape):
    return _make_sequence(T, *shape).clone(memory_format=T.channels_last)


def _get_metadata(x):
    return tuple(x.shape), tuple(x.stride())


def _get_formats(T, x):
    return x.is_contiguous(), x.is_contiguous(memory_format=T.channels_last)


def case_left_operand_picks_layout(T):
    """When two operands disagree on layout, the result follows the left one."""
    rows, cols = _make_sequence(T, 3, 5), _make_sequence(T, 5, 3).t()
    return T.add(rows, cols), T.add(cols, rows)


def case_empty_out_same_as_no_out(T):
    """An empty out= ends up with the strides a call without out= gives."""
    x = _make_sequence(T, 2, 3, 4).permute(2, 0, 1)
    return T.add(x, x), T.add(x, x, out=T.zeros(0))


def case_promoted_operand_is_offset_slice(T):
    """Promoting a sliced operand must not lose its offset or row pitch."""
    window = _make_sequence(T, 4, 6).to(T.uint8)[1:, 2:]
    return _make_sequence(T, 3, 4) + window


def case_zero_size_strides(T):
    """A zero-length dim counts as length 1 when contiguous strides are computed."""
    x = T.zeros(3, 0, 5)
    return x, T.zeros(2, 4, 0), x + 1, x.permute(2, 0, 1).clone()


def case_unary_on_single_broadcast_element(T):
    """Stride of a unary result whose one-element input has stride 0."""
    x = T.tensor(4.0).expand(1)
    return x, T.reciprocal(x)


def case_c1_to_vs_contiguous(T):
    """With C=1, to() restrides to channels_last while contiguous() does nothing."""
    x = _make_sequence(T, 2, 1, 3, 4)
    return x.to(memory_format=T.channels_last), x.contiguous(memory_format=T.channels_last)


def case_n111_counts_as_nchw(T):
    """An Nx1x1x1 tensor carries no format, so cat treats it as contiguous."""
    x = _make_channels_last(T, 3, 1, 1, 1)
    return x, T.cat([x, x], 1)


def case_n1_select_then_unsqueeze(T):
    """Dropping and restoring the batch dim changes its stride, and with it the format cat picks."""
    x = _make_channels_last(T, 1, 2, 3, 5)
    y = x[0].unsqueeze(0)
    return y, _get_formats(T, y), T.cat([x, x]), T.cat([y, y])


def case_n1_merge_spatial_dims(T):
    """Merging H and W of a channels_last tensor is a view whose batch stride depends on N."""
    return _make_channels_last(T, 1, 2, 3, 4).view(1, 2, 12), _make_channels_last(T, 3, 2, 3, 4).view(3, 2, 12)


def case_right_sized_out_keeps_strides(T):
    """An out= of the right shape keeps its own layout whatever the inputs have."""
    x = _make_channels_last(T, 2, 3, 2, 2)
    return (T.add(x, x, out=T.zeros(2, 3, 2, 2)), T.neg(x.contiguous(), out=T.zeros_like(x)))


def case_sum_into_column(T):
    """A reduction into a column keeps that column's stride and offset."""
    return T.sum(_make_sequence(T, 2, 4), 0, out=T.zeros(4, 3)[:, 2])


def case_out_may_narrow_within_kind(T):
    """out= may be narrower than the result as long as its kind is not lower."""
    ints = T.tensor([100, 300], dtype=T.int32)
    return (
        T.add(ints, ints, out=T.zeros(2, dtype=T.int8)),
        T.add(_make_sequence(T, 2), 0.1, out=T.zeros(2, dtype=T.float16)),
    )


def case_expanded_out_raises(T):
    """An out= with a stride-0 dim is refused by elementwise ops."""
    return T.add(_make_sequence(T, 2, 3), 1, out=T.zeros(3).expand(2, 3))


def case_cat_skips_legacy_empty(T):
    """A shape-(0,) input is skipped at any position and for any dim."""
    x, nothing = _make_sequence(T, 2, 3, 2), T.zeros(0)
    return T.cat([nothing, x], 2), T.cat([x, nothing, x], -2)


def case_cat_other_empty_shape_raises(T):
    """Empty inputs of any other shape are shape-checked as usual."""
    return T.cat([_make_sequence(T, 2, 3), T.zeros(0, 4)])


def case_cat_promotes_in_any_order(T):
    """cat and stack promote over all inputs, not to the first one's dtype."""
    u, s = T.tensor([250, 1], dtype=T.uint8), T.tensor([-5, 2], dtype=T.int8)
    halves = [T.ones(2, dtype=T.float16), T.ones(2, dtype=T.bfloat16)]
    return T.cat([u, s]), T.cat([s, u]), T.stack([T.tensor([True, False]), s]), T.cat(halves)


def case_cat_needs_all_channels_last(T):
    """cat is channels_last only if every input is, counting skipped empty ones."""
    a, b = _make_channels_last(T, 2, 3, 2, 2), _make_sequence(T, 2, 3, 2, 2)
    return T.cat([a, a], 1), T.cat([a, b], 1), T.cat([b, a], 1), T.cat([a, T.zeros(0)], 1)


def case_cat_right_sized_out_kept(T):
    """A right-shaped out= of cat keeps its strides, gaps included."""
    a = _make_channels_last(T, 1, 3, 2, 2)
    return (
        T.cat([a, a], out=T.zeros(2, 3, 2, 2)),
        T.cat([_make_sequence(T, 1, 3), _make_sequence(T, 2, 3)], out=T.zeros(3, 7)[:, 2:5]),
    )


def case_normal_broadcasts_both_ways(T):
    """mean and std broadcast against each other."""
    T.manual_seed(0)
    return (
        _get_metadata(T.normal(_make_sequence(T, 4), T.ones(2, 3, 1))),
        _get_metadata(T.normal(_make_sequence(T, 2, 3, 4), T.ones(3, 1))),
    )


def case_normal_zero_std_gives_mean(T):
    """A std of zero is legal in every overload and gives the mean."""
    mean = _make_sequence(T, 2, 3) + 1
    return (T.normal(mean, 0.0), T.normal(mean, T.zeros(3)), T.normal(2.5, T.zeros(3)), T.normal(2.5, 0.0, (2,)))


def case_normal_negative_tensor_std_raises(T):
    """One negative element in a std tensor is refused (a check on values)."""
    return _get_metadata(T.normal(0.0, T.tensor([1.0, -0.5, 2.0])))


def case_normal_integer_dtype_raises(T):
    """normal has no integer version."""
    return _get_metadata(T.normal(0.0, 1.0, (3,), dtype=T.int32))


def case_normal_noncontiguous_out(T):
    """A gapped transposed out= keeps its strides and every element gets a fresh draw."""
    T.manual_seed(0)
    out = T.zeros(40, 100)[:, ::2].t()
    y = T.normal(T.full((50, 40), 30.0), T.ones(40), out=out)
    return _get_metadata(y), bool((y > 20).all()), 0.8 < float(y.std()) < 1.2


def case_empty_strided_allocates_gaps(T):
    """The storage of empty_strided spans the gaps, so a flat view over all of it is legal."""
    return _get_metadata(T.empty_strided((3, 2), (8, 3)).as_strided((20,), (1,)))


def case_empty_strided_negative_raises(T):
    """A negative stride on a dim longer than 1 is refused by empty_strided."""
    return _get_metadata(T.empty_strided((3, 2), (1, -3)))


def case_as_strided_negative_raises(T):
    """as_strided refuses a negative stride even when it would stay in bounds."""
    return _make_sequence(T, 9).as_strided((3,), (-2,), 6)


def case_as_strided_inherits_offset(T):
    """Without an explicit offset, as_strided starts at the view's own."""
    return _make_sequence(T, 12)[5:].as_strided((2, 2), (3, 1))


def case_as_strided_reads_memory_order(T):
    """as_strided reads storage order, so it does not compose with earlier views."""
    x = _make_sequence(T, 2, 3).t()
    return (
        x.as_strided((6,), (1,)),
        x.contiguous().as_strided((6,), (1,)),
        (x + 1).as_strided((6,), (1,)),
        x.as_strided((2,), (2,)).as_strided((3,), (1,)),
    )


def case_chunk_then_squeeze_offset(T):
    """Squeezing a later chunk keeps its storage offset."""
    piece = _make_sequence(T, 3).chunk(3)[2].squeeze()
    return piece, piece.storage_offset()


def case_reshape_views_or_copies(T):
    """After a slice, reshape is a view where dims still merge and a copy where they do not."""
    x = _make_sequence(T, 2, 4, 3)[:, 1:3]
    return x.reshape(2, 6), x.reshape(4, 3)


def case_reshape_empty_ambiguous_raises(T):
    """A -1 next to a 0 cannot be inferred."""
    return T.zeros(0, 3).view(0, -1)


def case_expand_size_one_strides(T):
    """New size-1 dims get different strides when expanding a 0-dim and a 1-dim tensor."""
    return T.ones(1).expand(3, 2, 1, 1), T.ones(1).expand(1, 3, 1), T.tensor(1.0).expand(3, 2, 1, 1)


def case_expand_minus_one_new_dim_raises(T):
    """-1 is not allowed for a new leading dim."""
    return _make_sequence(T, 3).expand(-1, 3)


def case_unfold_zero_length_window(T):
    """A window of length 0 is legal, also along an empty dim."""
    return T.zeros(2, 0).unfold(1, 0, 3), _make_sequence(T, 5).unfold(0, 0, 2)


def case_diagonal_offset_out_of_range(T):
    """An offset past the edge gives an empty diagonal and leaves the storage offset alone."""
    x = _make_sequence(T, 3, 4)[1:]
    return x.diagonal(3), x.diagonal(4), x.diagonal(9), x.diagonal(-5)


def case_like_formats(T):
    """A *_like call keeps channels_last by default, and an explicit format overrides that."""
    x = _make_channels_last(T, 2, 3, 4, 5)
    return (
        _get_metadata(T.empty_like(x)),
        _get_metadata(T.empty_like(x, memory_format=T.contiguous_format)),
        _get_metadata(T.empty_like(x.contiguous(), memory_format=T.channels_last)),
    )


def case_like_gapped_keeps_dim_order(T):
    """For an input with gaps, *_like is dense and keeps the order of the dims."""
    x = _make_sequence(T, 2, 6, 3).permute(2, 0, 1)[:, :, 1::2]
    return T.zeros_like(x), T.full_like(x, 2, dtype=T.int8), _get_metadata(T.empty_like(x))


def case_add_bools_with_alpha(T):
    """Adding bools is a logical or, and alpha may be a bool or any int."""
    a, b = T.tensor([False, False, True, True]), T.tensor([False, True, False, True])
    return a + b, T.add(a, b, alpha=False), T.add(a, b, alpha=2), T.add(a, b, alpha=0)


def case_add_floats_bool_alpha_raises(T):
    """A bool alpha is only for a bool result."""
    return T.add(T.ones(2), T.ones(2), alpha=True)


def case_add_complex_real_alpha(T):
    """Complex inputs take a float or a complex alpha."""
    z = T.tensor([1 + 2j, -3j], dtype=T.complex64)
    return T.add(z, z, alpha=0.25), T.add(z, z, alpha=2j)


def case_zero_dim_yields_within_kind(T):
    """A 0-dim tensor does not widen a tensor of its own kind; a 1-element tensor does."""
    u, k = T.tensor([10, 250], dtype=T.uint8), T.tensor(7, dtype=T.int32)
    return u + k, u + k.reshape(1), u[0] + k, u + T.tensor(0.5, dtype=T.float16)


def case_add_two_python_scalars(T):
    """add accepts two Python numbers and returns a 0-dim tensor of the default dtype."""
    return T.add(2, 0.5), T.add(True, False)
