"""The rules that this library exists for. These need no PyTorch."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.layouts import LAYOUTS, SHAPE, make_sequence

import jaxstride as js

CHANNELS_LAST = (60, 1, 15, 3)


def make_channels_last():
    return LAYOUTS["channels_last"](js)


def get_buffer_pointer(tensor):
    return tensor._storage.array.unsafe_buffer_pointer()


@pytest.mark.parametrize("inputs", LAYOUTS)
@pytest.mark.parametrize("name", ["contiguous", "channels_last", "transposed", "gapped", "offset"])
def test_out_of_the_right_shape_keeps_its_strides(inputs, name):
    x, out = LAYOUTS[inputs](js), LAYOUTS[name](js)
    before = out.storage().tolist()
    result = js.add(x, 1, out=out)
    assert (result.stride(), result.storage_offset()) == (out.stride(), out.storage_offset())
    np.testing.assert_array_equal(result, np.asarray(x) + 1)
    assert out.storage().tolist() == before


def test_out_keeps_the_rest_of_its_storage():
    result = js.add(js.ones(2), 1, out=js.arange(6.0)[1:5:2])
    assert result.storage().tolist() == [0, 2, 2, 2, 4, 5]


def test_resized_out_is_restrided_and_warns_on_every_call():
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"add: out= has shape \(7,\).*\(2, 3, 4, 5\)") as caught:
            result = js.add(make_channels_last(), 1, out=js.zeros(7, dtype=js.half))
        assert caught[0].filename == __file__
    assert (result.stride(), result.dtype) == (CHANNELS_LAST, js.half)


def test_empty_out_is_resized_silently():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert js.add(make_channels_last(), 1, out=js.empty(0)).stride() == CHANNELS_LAST


def test_out_may_alias_an_input():
    x = js.arange(4.0)
    assert js.add(x[:3], x[1:], out=x[1:]).storage().tolist() == [0, 1, 3, 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: js.add(x, js.ones(2, 3), out=x), "an input cannot be resized"),
        (lambda x: js.cat([x, x], out=x), "an input cannot be resized"),
        (lambda x: js.add(x, 1, out=js.zeros(1).expand(3)), "overlaps itself"),
        (lambda x: js.add(js.ones(2, 2), 1, out=x.unfold(0, 2, 1)), "overlaps itself"),
        (lambda x: js.add(x, 1, out=x.int()), "cannot take"),
        (lambda x: js.add(x.to("cpu:1"), 1, out=x.to("cpu:2")), "out= is on"),
    ],
)
def test_out_that_cannot_work_raises(call, message):
    with pytest.raises(RuntimeError, match=f"^(add|cat): .*{message}"):
        call(js.ones(3))


def test_out_with_interleaved_strides_that_do_not_overlap():
    result = js.neg(js.ones(3, 2), out=js.zeros(8).as_strided((3, 2), (2, 3)))
    assert result.storage().tolist() == [-1, 0, -1, -1, -1, -1, 0, -1]


def test_empty_takes_every_memory_format():
    assert js.empty(SHAPE, memory_format=js.contiguous_format).stride() == (60, 20, 5, 1)
    assert js.empty(SHAPE, memory_format=js.channels_last).stride() == CHANNELS_LAST
    volume = js.empty(2, 3, 4, 5, 6, memory_format=js.channels_last_3d)
    assert volume.stride() == (360, 1, 90, 18, 3)
    assert volume.suggest_memory_format() is js.channels_last_3d
    assert not volume.any()


def test_preserve_format_keeps_any_dimension_order():
    x = js.empty(2, 3, 4, 5, 6, 7).permute(3, 0, 5, 1, 4, 2)[:, :, ::2]
    assert js.empty_like(x, memory_format=js.preserve_format).dim_order() == x.dim_order()


def test_preserve_format_and_out_do_not_mix_where_pytorch_refuses():
    with pytest.raises(RuntimeError, match="preserve_format"):
        make_channels_last().contiguous(memory_format=js.preserve_format)
    with pytest.raises(RuntimeError, match="memory_format"):
        js.empty(SHAPE, out=make_channels_last(), memory_format=js.channels_last)


@pytest.mark.parametrize(
    ("size", "stride", "elements"),
    [((2, 3, 4), (12, 4, 1), 24), ((2, 3, 4), (2, 4, 6), 29), ((2, 3, 4), (0, 0, 0), 1), ((0, 2, 0), (3, 2, 1), 0)],
)
def test_empty_strided_takes_the_least_storage(size, stride, elements):
    for x in (js.empty_strided(size, stride), js.ones(1).to("cpu:1").new_empty_strided(size, stride)):
        assert (x.shape, x.stride(), x.storage().numel()) == (size, stride, elements)


@pytest.mark.parametrize("count", [2, 70])
def test_cat_is_channels_last_only_if_every_input_is(count):
    same = [make_channels_last()] * count
    assert js.cat(same, 1).suggest_memory_format() is js.channels_last
    assert js.cat([*same, make_channels_last().contiguous()], 1).is_contiguous()


@pytest.mark.parametrize(
    "name", ["cat", "concat", "concatenate", "stack", "hstack", "vstack", "row_stack", "dstack", "column_stack"]
)
def test_the_whole_cat_family_takes_out(name):
    join, parts = getattr(js, name), [make_sequence(js, 2, 3)] * 2
    unbatched = join(parts)
    out = js.empty_permuted(unbatched.shape, range(unbatched.ndim)[::-1])
    result = join(parts, out=out)
    assert result.stride() == out.stride()
    assert js.equal(result, unbatched)


def test_normal_has_four_overloads_and_broadcasts():
    assert js.normal(js.zeros(4), js.ones(3, 1)).shape == (3, 4)
    assert js.normal(js.zeros(4), 1.0).shape == js.normal(0.0, js.ones(4)).shape == (4,)
    assert js.normal(0.0, 1.0, (2, 5)).shape == (2, 5)
    with pytest.raises(RuntimeError, match=r"normal: shapes \(2, 3\) and \(6,\) do not broadcast"):
        js.normal(js.zeros(2, 3), js.ones(6))


def test_normal_with_an_empty_std_is_empty():
    assert js.normal(js.zeros(3, 1), js.ones(0)).shape == (3, 0)


@pytest.mark.parametrize("bad", [-1.0, float("nan")])
def test_normal_rejects_a_negative_std_in_every_overload(bad):
    x, std = js.ones(2), js.tensor([1.0, bad])
    for args in ((x, std), (0.0, std), (x, bad), (0.0, bad, (2,))):
        with pytest.raises(RuntimeError, match="normal: std must lie in"):
            js.normal(*args)


@pytest.mark.parametrize("name", ["contiguous", "channels_last", "transposed", "gapped", "offset"])
@pytest.mark.usefixtures("xla_kernels")
def test_a_donated_out_gives_its_buffer_to_the_result(name):
    x, out = make_channels_last(), LAYOUTS[name](js).storage().clone().as_strided(*LAYOUTS[name](js)._layout)
    expected, before = js.add(x, 1, out=out), get_buffer_pointer(out)
    view = out[0]
    result = js.add(x, 1, out=js.donate(out))
    assert get_buffer_pointer(result) == before
    assert result.stride() == expected.stride()
    assert js.equal(result.storage(), expected.storage())
    for use in (lambda: out + 1, view.jax, view.tolist, lambda: js.neg(x, out=out), lambda: jax.jit(js.neg)(out)):
        with pytest.raises(RuntimeError, match=r"given away with out=js\.donate"):
            use()
    assert "donated" in repr(out)


@pytest.mark.parametrize("size", [1, 16, 100, 2**20])
@pytest.mark.usefixtures("xla_kernels")
def test_a_tensor_copied_from_numpy_can_give_its_buffer(size):
    block = np.zeros(size + 16, np.float32)
    for start in range(16):  # Every alignment.
        out = js.from_numpy(block[start : start + size])
        before = get_buffer_pointer(out)
        assert get_buffer_pointer(js.add(out, 1, out=js.donate(out))) == before and not block.any()


@pytest.mark.usefixtures("xla_kernels")
def test_a_donated_out_may_also_be_the_input():
    x = js.arange(6.0)
    before = get_buffer_pointer(x)
    for _ in range(3):
        x = js.add(x, x, out=js.donate(x))
    assert (x.tolist(), get_buffer_pointer(x)) == ([0, 8, 16, 24, 32, 40], before)
    assert js.add(x[:3], x[3:], out=js.donate(x[3:])).storage().tolist() == [0, 8, 16, 24, 40, 56]


def test_a_failed_call_leaves_a_donated_out_usable():
    out = js.ones(2)
    for call in (
        lambda o: js.add(js.ones(2), js.ones(3), out=o),
        lambda o: js.normal(js.zeros(2), js.tensor([1.0, -1.0]), out=o),
        lambda o: js.normal(js.zeros(2), -1.0, out=o),
    ):
        with pytest.raises(RuntimeError):
            call(js.donate(out))
        assert out.tolist() == [1, 1]


def test_donation_under_a_transformation_is_plain_out():
    out = js.ones(3)

    def compute_output(x):
        return js.mul(x, x, out=js.donate(out)).sum()

    assert js.grad(compute_output)(js.ones(3)).tolist() == [2, 2, 2]
    assert jax.vmap(compute_output)(js.ones(2, 3)).tolist() == [3, 3]
    assert jax.jit(compute_output)(js.ones(3)).item() == out.sum().item() == 3


def test_donating_a_copy_leaves_the_original():
    x = make_sequence(js, *SHAPE)
    copies = (x.clone(), x.contiguous(memory_format=js.channels_last), x.int().float(), x.at[:0].set(1))
    for copy in (*copies, js.cat([x]), x.to(copy=True), js.tensor(x), js.tensor(x.jax()), x.to("cpu:1")):
        assert js.neg(copy, out=js.donate(copy)).shape == SHAPE
    np.testing.assert_array_equal(x, make_sequence(js, *SHAPE))


def test_donation_never_changes_an_exported_numpy_array():
    x = js.ones(64) * 1
    exported = np.asarray(x)
    js.neg(x, out=js.donate(x)).block_until_ready()
    assert (exported == 1).all()


def test_a_view_allocates_nothing():
    x = js.zeros(SHAPE)
    before = len(jax.live_arrays())
    views = [x.permute(3, 2, 1, 0)[1:, ::2].unsqueeze(0).expand(9, -1, -1, -1, -1), x.view(-1)]
    assert len(jax.live_arrays()) <= before
    assert all(view._storage is x._storage for view in views)


def test_a_jax_array_converts_without_a_copy():
    array = jnp.ones((2, 3))
    assert js.asarray(array).jax() is array


def test_new_slice_starts_and_numbers_compile_nothing(compilations):
    data = make_sequence(js, 40, 4)
    outputs = [(data[i : i + 5] * (i + 0.5)).at[i % 5].set(i) for i in (1, 2)]
    with compilations as count:
        outputs = [(data[i : i + 5] * (i + 0.5)).at[i % 5].set(i) for i in range(30)]
    assert count() == 0
    for i, output in enumerate(outputs):
        expected = np.asarray(data)[i : i + 5] * (i + 0.5)
        expected[i % 5] = i
        np.testing.assert_array_equal(output, expected)


@pytest.mark.usefixtures("xla_kernels")
def test_an_eager_call_is_one_kernel(compilations):
    a, b, out = js.rand(3, 17, 9).mT[1:], js.rand(9, 34)[:, ::2], js.rand(2, 9, 17, 2)[..., 0]
    with compilations as count:
        out = js.add(a, b, alpha=3, out=out)
    assert count() == 1
