"""What each release stored still opens: every kind of public object, functions, exports and a checkpoint."""

import argparse
import inspect
import io
import operator
import pickle
from pathlib import Path

import jax
import orbax.checkpoint as ocp
import pytest

import jaxstride as js
from jaxstride._interop.array_methods import NUMPY_EXTENSIONS

DATA = Path(__file__).parent / "data"
OWNERS = {
    "js": js,
    "F": js.nn.functional,
    "linalg": js.linalg,
    "fft": js.fft,
    "special": js.special,
    "Tensor": js.Tensor,
    "extend": js.extend,
}
RELEASES = ("0.1.0", "0.2.0")


def repickle(value):
    return pickle.loads(pickle.dumps(value))


def load_pickle(kind, release):
    return pickle.loads((DATA / f"{kind}_{release}.pickle").read_bytes())


def load_export(name):
    return jax.export.deserialize(bytearray((DATA / f"{name}.bin").read_bytes()))


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("store", [lambda stored: stored, repickle], ids=["stored", "repickled"])
def test_objects(store, release):
    stored, x = store(load_pickle("objects", release)), js.arange(6.0).view(2, 3)
    assert js.equal(stored["tensor"], x.t()) and stored["tensor"].stride() == (1, 3)
    expected_long = {"0.1.0": ([0, 1, 2], js.int32), "0.2.0": ([0, 1, 2**40], js.int64)}[release]
    assert (stored["long"].tolist(), stored["long"].dtype) == expected_long
    assert operator.itemgetter("size", "dtype", "format", "device", "layout", "treedef")(stored) == (
        x.shape, js.bfloat16, js.channels_last, js.device("cpu:1"), js.strided, jax.tree.structure(x.t()),
    )  # fmt: skip
    assert js.rand(2, generator=stored["generator"]).tolist() == stored["next_draw"]
    assert (stored["finfo"].max, stored["iinfo"].max) == (65504, 127)
    assert (stored["max"].indices.tolist(), stored["aminmax"].max.item()) == ([2, 2], 5)
    assert type(stored["max"]) is type(x.max(1)) and type(stored["error"]) is js.linalg.LinAlgError
    assert stored["method"]() == 15 and stored["at"].set(9)[0, 0] == 9
    assert js.neg(x, out=stored["donation"]).sum() == -15
    assert [step.op for step in stored["report"]] == ["t", "empty", "add"] and "kept" in str(stored["report"])


def test_new_pickles_name_only_public_modules():
    from jaxstride import bridge  # noqa: F401

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    modules = set()
    for kind in ("objects", "functions", "bridged"):
        Recorder(io.BytesIO(pickle.dumps(load_pickle(kind, "0.2.0")))).load()
    public = ["", ".bridge", ".bridge.serialization", ".extend", ".fft", ".linalg", ".nn.functional", ".return_types"]
    expected = {f"jaxstride{suffix}" for suffix in (*public, ".serialization", ".special")}
    assert {module for module in modules if module.startswith("jaxstride")} == expected


def test_dtypes_views_and_result_tuples():
    stored, x = load_pickle("objects", "0.2.0"), js.arange(6.0).view(2, 3)
    for name, tensor in stored["dtypes"].items():
        assert tensor.dtype.name == name and tensor.tolist() == x.to(tensor.dtype).tolist()
    expected_views = [x[:, 1:], x[0].expand(2, 3), x.view(-1).unfold(0, 3, 1), x[:0], x[1, 1]]
    for actual, expected in zip(stored["views"], expected_views, strict=True):
        assert (actual.tolist(), actual._layout) == (expected.tolist(), expected._layout)
    for name, fields in stored["result_values"].items():
        assert {field: getattr(stored["results"][name], field).tolist() for field in fields} == fields
    assert type(stored["results"]["svd"]) is type(js.linalg.svd(x)) and stored["size_method"](1) == 3
    assert (
        stored["extend"]["Layout"] == x._layout.with_offset(1) and js.extend.Rule.TO_FLOAT in stored["extend"]["Rule"]
    )
    assert all(stored["extend"][name] == getattr(js.extend, name) for name in ("CASTS", "SAME_DTYPE", "SETS_DTYPE"))


@pytest.mark.on_cpu
def test_bridged_results():
    from jaxstride import bridge

    stored, x = load_pickle("bridged", "0.2.0"), js.arange(6.0).view(2, 3)
    assert stored["functions"] == [bridge.function, bridge.load, bridge.module, bridge.tensors]
    exported = load_export("exported_bridged_0.2.0")
    for maximum, namespace in [(stored["named_tuple"], stored["object"]), exported.call(x)]:
        assert (maximum.values.tolist(), maximum.indices.tolist()) == ([2, 5], [2, 2])
        assert isinstance(namespace, argparse.Namespace) and (namespace.total.item(), namespace.label) == (15, "sum")


def test_checkpoint():
    expected = {
        "kernel": js.arange(24.0).view(1, 2, 3, 4).to(memory_format=js.channels_last),
        "steps": js.tensor(2**40 + 1),
        "scale": js.tensor([1e300], dtype=js.float64),
        "half": js.arange(6.0).view(2, 3).bfloat16(),
    }
    target = {name: js.zeros_like(tensor) for name, tensor in expected.items()}
    restored = ocp.StandardCheckpointer().restore(DATA / "checkpoint_0.2.0", target)
    for name, tensor in expected.items():
        actual = restored[name]
        assert (actual.tolist(), actual.dtype, actual.stride()) == (tensor.tolist(), tensor.dtype, tensor.stride())


@pytest.mark.parametrize("release", RELEASES)
def test_functions(release):
    for name, function in load_pickle("functions", release).items():
        owner, _, attribute = name.partition(".")
        today = getattr(OWNERS[owner], attribute)  # A method that takes NumPy's keywords too wraps its function.
        assert function is today or (attribute in NUMPY_EXTENSIONS and function is today.__wrapped__), name


def test_every_function_and_method_pickles_under_a_public_name():
    for owner in OWNERS.values():
        for name in dir(js.ones(1)) if owner is js.Tensor else owner.__all__:
            function = getattr(owner, name)
            if inspect.isfunction(function) and name[0] != "_":
                assert (
                    repickle(function) is function
                    and "._" not in function.__module__
                    and ".ops" not in function.__module__
                )


@pytest.mark.on_cpu
def test_exported_programs():
    x, index = js.arange(6.0).view(2, 3).t(), js.tensor([2, 0])
    assert load_export("exported_0.1.0").call(x, index.int()).tolist() == [[4, 10], [0, 6]]
    rows, shifted = load_export("exported_0.2.0").call(x, index)
    assert (rows.tolist(), shifted.tolist()) == ([[4, 10], [0, 6]], [2**40 + 2, 2**40])
