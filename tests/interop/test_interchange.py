"""NumPy, DLPack, pickle and deepcopy keep values and strides."""

import copy
import gc
import pickle
import pickletools
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.flax
import torch
from support.layouts import DEGENERATE, LAYOUTS, make_sequence

import jaxstride as js

pytestmark = pytest.mark.on_cpu  # As are the arrays of NumPy and of the oracle.

EVERY_LAYOUT = LAYOUTS | DEGENERATE | {
    "windows": lambda T, **kw: make_sequence(T, 9, **kw)[1:].unfold(0, 3, 2),
    "scalar": lambda T, **kw: make_sequence(T, 9, **kw)[3],
}  # fmt: skip
BASE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ARRAYS = {
    "plain": lambda: BASE.copy(),
    "fortran": lambda: np.asfortranarray(BASE),
    "gapped": lambda: BASE.copy()[:, 1:, ::2],
    "broadcast": lambda: np.broadcast_to(BASE[:, :1], (2, 5, 4)),
    "windows": lambda: np.lib.stride_tricks.sliding_window_view(BASE, 2, 2),
    "read_only": lambda: np.frombuffer(BASE.tobytes(), np.float32),
    "big_endian": lambda: BASE.astype(">f4").T,
    "float64": lambda: BASE.astype(np.float64).T,
    "reversed": lambda: BASE.copy()[:, ::-1],
    "record_field": lambda: np.rec.fromarrays([BASE.astype(np.int8), BASE])["f1"],
}


@pytest.fixture(params=EVERY_LAYOUT)
def make(request):
    return EVERY_LAYOUT[request.param]


def get_metadata(x):
    return tuple(x.shape), x.stride(), str(x.dtype).split(".")[1], x.tolist()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "uint8", "complex64"])
def test_dlpack_keeps_strides_both_ways(make, dtype):
    expected = make(torch, dtype=dtype)
    assert get_metadata(js.from_dlpack(expected)) == get_metadata(expected)
    assert get_metadata(torch.from_dlpack(make(js, dtype=dtype).cpu())) == get_metadata(make(js, dtype=dtype).cpu())
    assert get_metadata(js.from_dlpack(expected) + 1)[3] == get_metadata(expected + 1)[3]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dlpack_import_copies_nothing_and_outlives_its_source(layout):
    expected_value = LAYOUTS[layout](torch)[:, :, 1:]
    imported, before = js.from_dlpack(expected_value), get_metadata(expected_value)[:2]
    assert get_metadata(expected_value)[:2] == before
    expected_value[0, 0, 0, 0] = 77
    assert imported[0, 0, 0, 0].item() == 77
    expected = expected_value.tolist()
    del expected_value
    gc.collect()
    assert (imported + 0).tolist() == expected


def test_dlpack_export_copies_unless_asked_not_to():
    x = make_sequence(js, 4, 6).cpu()
    assert torch.from_dlpack(x[1:].t(), copy=False).data_ptr() == x.jax().unsafe_buffer_pointer() + 24
    assert torch.from_dlpack(x).data_ptr() != x.jax().unsafe_buffer_pointer()
    assert np.from_dlpack(x[:, ::2]).strides == (24, 8)


def test_shared_memory_is_never_overwritten():
    source, actual = torch.ones(2**19), js.ones(2**19).cpu() * 1
    exported = torch.from_dlpack(actual, copy=False)
    for out in (js.from_dlpack(source), js.asarray(js.from_dlpack(source).jax()), actual):
        js.neg(out, out=js.donate(out)).block_until_ready()
    assert source.min() == exported.min() == 1


def test_pytorch_cannot_change_an_exported_tensor():
    array = jax.numpy.ones(4) * 1
    for x in (js.asarray(array).cpu(), js.ones(6).cpu()[2:], js.from_dlpack(torch.ones(4))):
        for export in (torch.as_tensor, torch.from_dlpack, torch.asarray, lambda t: torch.from_numpy(t.numpy())):
            assert export(x).add_(1).tolist() == [2] * 4
        assert x.tolist() == array.tolist() == [1] * 4


def test_a_jax_array_that_is_not_row_major():
    expected_value = torch.arange(6.0).view(2, 3).t()
    x = js.asarray(jax.numpy.from_dlpack(expected_value))
    for view, expected in ((x, expected_value), (x.t(), expected_value.t()), (x[1:], expected_value[1:])):
        assert torch.from_dlpack(view).tolist() == view.numpy().tolist() == (view + 0).tolist() == expected.tolist()
        assert np.asarray(view).flags.c_contiguous and pickle.loads(pickle.dumps(view)).tolist() == expected.tolist()
    with pytest.raises(BufferError, match="Pass copy=None"):
        torch.from_dlpack(x, copy=False)


def test_safetensors_keeps_any_layout(make):
    x = make(js)
    assert safetensors.flax.load(safetensors.flax.save({"w": x}))["w"].tolist() == x.tolist()


@pytest.mark.parametrize("load", [js.from_dlpack, js.tensor, js.as_tensor])
def test_conjugated_pinned_and_read_only_sources(load):
    read_only, pinned = np.frombuffer(BASE.tobytes(), np.float32)[::2], torch.arange(3.0)

    class ReadOnly:
        __dlpack__, __dlpack_device__ = read_only.__dlpack__, read_only.__dlpack_device__

    class Pinned:
        __dlpack__ = pinned.__dlpack__

        def __dlpack_device__(self):
            return 3, 0  # kDLCUDAHost, which PyTorch reports after pin_memory().

    assert load(torch.tensor([1 + 2j]).conj()).item() == 1 - 2j
    assert load(ReadOnly()).tolist() == read_only.tolist() and load(Pinned()).tolist() == [0, 1, 2]


def test_lazily_negated_pytorch_views_keep_their_sign():
    assert js.from_dlpack(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize("load", [js.from_numpy, js.as_tensor, js.asarray, js.from_dlpack, js.tensor])
def test_numpy_arrays_as_users_hold_them(name, load):
    array = ARRAYS[name]()
    x = load(array)
    assert x.dtype.name == array.dtype.name and (x + 0).tolist() == array.tolist()
    if name not in ("reversed", "record_field") and load is not js.tensor:
        assert x.stride() == tuple(stride // array.itemsize for stride in array.strides)


@pytest.mark.parametrize("load", [js.from_numpy, js.as_tensor, js.asarray, js.tensor, js.neg])
def test_a_later_write_to_the_source_never_shows(load):
    block = np.zeros(2**20 + 16, np.float32)
    array = block[-block.ctypes.data % 64 // 4 :][: 2**20]  # JAX would alias this one.
    x = load(array)
    array[:] = 1
    assert not x.any()


def test_a_later_write_to_an_index_array_never_shows():
    index = np.zeros(2**20, np.int32)
    selected = js.arange(2)[index]
    index[:] = 1
    assert not selected.any()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_numpy_export_keeps_strides(make, dtype):
    x = make(js, dtype=dtype)
    exported = x.numpy()
    assert exported.tolist() == np.asarray(x).tolist() == x.jax().tolist()
    for dim in (dim for dim, size in enumerate(x.shape) if size > 1 and x.numel()):
        assert exported.strides[dim] == x.stride(dim) * x.itemsize
    assert np.asarray(x).flags.c_contiguous and np.array(x).flags.c_contiguous
    before = x.tolist()
    exported[...] = 99
    assert x.tolist() == before


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool"])
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_pickle_and_deepcopy(make, dtype, duplicate):
    x = make(js, dtype=dtype)
    assert get_metadata(duplicate(x)) == get_metadata(x)
    assert duplicate(x).storage_offset() == x.storage_offset()
    assert js.equal(duplicate(x).clone(), x)


def test_a_pickle_holds_only_the_view_and_names_only_a_public_function():
    data = pickle.dumps([js.zeros(1000, 1000)[:, 3], js.half, js.channels_last, js.Size([1]), js.device("cpu")])
    words = [word for _, word, _ in pickletools.genops(data) if isinstance(word, str)]
    assert len(data) < 5000 and not any("._" in word or word[0] == "_" for word in words)
    assert pickle.loads(data)[1:] == [js.half, js.channels_last, (1,), js.device("cpu")]


def test_a_stored_version_1_pickle_opens():
    stored = pickle.loads((Path(__file__).parents[1] / "data" / "format_1.pickle").read_bytes())
    assert {name: (*get_metadata(x), x.storage_offset()) for name, x in stored.items()} == {
        "transposed": ((3, 2), (1, 3), "float32", [[0, 3], [1, 4], [2, 5]], 0),
        "gapped": ((2,), (3,), "bfloat16", [1, 4], 1),
        "expanded": ((2, 2), (0, 1), "int32", [[1, 2], [1, 2]], 1),
    }


def test_a_pickle_that_cannot_open_whole_raises():
    with pytest.raises(RuntimeError, match=r"format version 2.*Upgrade"):
        js.serialization.rebuild(2)


@pytest.mark.parametrize(
    "state",
    [
        (1, "float32", (2, 2), (2, 1), -3, bytes(16)),
        (1, "float32", (2, 2), (4, -1), 0, bytes(16)),
        (1, "float32", (2, 2), (2, 1, 1), 0, bytes(16)),
        (1, "float32", (-2, -2), (2, 1), 0, bytes(16)),
        (1, "float32", (2, 2), (2, 1), 2**70, bytes(16)),
        (1, "float32", (2, 2), (2, 1.0), 0, bytes(16)),
        (1, "float32", (2, 2), (2, 1), 0, bytes(15)),
        (1, "float32", (2, 2), (9, 0), 0, bytes(16)),
        (1, "float32", (2, 2), (2, 1), 0, None),
        (1, "float33", (2, 2), (2, 1), 0, bytes(16)),
        (1, "f4", (2, 2), (2, 1), 0, bytes(16)),
        (1, "bool", (1,), (1,), 0, b"\2"),
        (1, "float32"),
        (0, "float32", (), (), 0, bytes(4)),
        ("1", "float32", (), (), 0, bytes(4)),
    ],
)
def test_a_damaged_pickle_says_so(state):
    with pytest.raises(RuntimeError, match="damaged"):
        js.serialization.rebuild(*state)
    with pytest.raises(RuntimeError, match="damaged"):
        js.Generator().__setstate__(state)


def test_lax_accepts_tensor():
    x = js.arange(6.0).view(2, 3).t()
    for function in (jax.nn.sigmoid, jax.lax.exp, jax.jit(jax.nn.sigmoid)):
        np.testing.assert_allclose(function(x), function(x.jax()))


@pytest.mark.current_versions
@pytest.mark.on_cpu
def test_dlpack_copy_is_writable():
    """NumPy treats an unversioned capsule as read-only."""
    assert np.from_dlpack(torch.ones(2), copy=True).flags.writeable
    assert np.from_dlpack(js.ones(2), copy=True).flags.writeable, "copy=True returned a read-only array"


@pytest.mark.current_versions
@pytest.mark.on_cpu
def test_dlpack_versioned_import_shares_memory():
    class VersionedProducer:
        def __dlpack_device__(self):
            return source.__dlpack_device__()

        def __dlpack__(self, *, max_version=None, **options):
            if max_version is None:
                raise BufferError("max_version must be at least (1, 0)")
            return source.__dlpack__(max_version=max_version, **options)

    source = torch.zeros(16)
    imported = js.from_dlpack(VersionedProducer())
    source[0] = 1
    assert imported[0].item() == 1, "from_dlpack copied"


def test_from_dlpack_keywords():
    source = np.zeros(2)
    imported = js.from_dlpack(source, device="cpu", copy=True)
    source[0] = 1
    assert imported[0].item() == 0


def test_from_dlpack_rejects_a_copy_if_told_to():
    with pytest.raises(BufferError, match="copy=None"):
        js.from_dlpack(np.zeros(4)[::-1], copy=False)
    with pytest.raises(BufferError, match="copy=None"):
        js.from_dlpack(np.zeros(4), device="cpu:1", copy=False)
    assert js.from_dlpack(np.zeros(4), device="cpu:1").device == js.device("cpu:1")


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="needs a machine without a GPU")
def test_export_to_a_missing_device_raises_buffer_error():
    with pytest.raises(BufferError):
        js.ones(2).__dlpack__(dl_device=(2, 0))
