"""Devices, and JAX's own sharding over eight host devices and over two processes."""

import re
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
from support.plans import record_kernels

import jaxstride as js
from jaxstride._tensor import devices
from jaxstride._xla.primitives.runtime_checks import ValueCheck

KEY = jax.random.key(0)
LAYOUTS = {
    "contiguous": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=js.channels_last),
    "transposed": lambda x: x.mT,
    "gapped": lambda x: x[:, :, ::2],
    "offset": lambda x: x[:, 1:],
    "expanded": lambda x: x[:, :1].expand(-1, 4, -1, -1),
}


def run_pipeline(x, key):
    noisy = js.add(x, js.normal(x * 0, 0.5, key=key)) + js.randn_like(x, key=key)
    joined = js.cat([noisy[:, 1:3], x], 1).contiguous(memory_format=js.channels_last)
    return js.add(joined, 1, out=js.empty_like(joined)).permute(0, 2, 3, 1).flatten(1, 2).contiguous()


def make_images():
    return js.rand(16, 4, 6, 5, key=jax.random.key(1), device="cpu")


@pytest.fixture(params=[AxisType.Auto, AxisType.Explicit])
def mesh(request):
    return jax.make_mesh((8,), ("batch",), (request.param,), devices=jax.devices("cpu"))


def has_collective(compiled):
    return re.search("all-gather|all-to-all|collective-permute", compiled.as_text())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.sweep
def test_a_sharded_pipeline_gives_the_same_values_without_gathering(mesh, layout, monkeypatch):
    expected, sharding = run_pipeline(LAYOUTS[layout](make_images()), KEY), NamedSharding(mesh, P("batch"))
    x = LAYOUTS[layout](make_images().to(sharding))
    with monkeypatch.context() as patch:
        recorded = record_kernels(patch)
        eager = run_pipeline(x, KEY)
    kernels = [kernel.lower(*arrays).compile() for kernel, *arrays in recorded]
    compiled = jax.jit(run_pipeline).lower(x, KEY).compile()
    assert kernels and not any(map(has_collective, [compiled, *kernels]))
    with jax.set_mesh(mesh):
        in_context = run_pipeline(x, KEY)
    for result in (eager, compiled(x, KEY), in_context):
        assert result.jax().sharding.shard_shape(result.shape)[0] == 2
        np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[3],
        lambda x: x[2:7],
        lambda x: x.view(-1)[5:50],
        lambda x: x.storage(),
        lambda x: x.sum(0),
        lambda x: x.unfold(0, 3, 1),
        lambda x: x[[0, 9]],
        lambda x: x.flip(0),
        lambda x: x.at[3].set(1),
        lambda x: x.view(2, 8, -1),
        lambda x: x @ x.mT,
        lambda x: x.sort(0)[0],
        lambda x: js.nn.functional.conv2d(x, js.ones(2, 4, 3, 3)),
        lambda x: x.transpose(0, 1).reshape(-1),
        lambda x: js.cat([x, js.ones(x.shape)], 1),
        lambda x: js.neg(js.ones(x.shape), out=x),
    ],
)
def test_ops_that_need_other_shards_still_give_the_values(mesh, function):
    x = make_images().to(NamedSharding(mesh, P("batch")))
    for run in (function, jax.jit(function)):
        np.testing.assert_allclose(run(x), function(make_images()), rtol=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shard_map(mesh, layout):
    def run_shard(x):
        assert len(x) == 2
        return js.cat([x[:, 1:] * 2, js.ones_like(x)], 1)

    x = LAYOUTS[layout](make_images())
    mapped = jax.shard_map(run_shard, mesh=mesh, in_specs=P("batch"), out_specs=P("batch"))
    result = mapped(jax.device_put(x, NamedSharding(mesh, P("batch"))))
    expected = js.cat([x[:, 1:] * 2, js.ones_like(x)], 1)
    assert result.stride() == expected.stride()
    np.testing.assert_array_equal(result, expected)


def test_devices_take_pytorchs_spellings_and_jax_devices():
    second = jax.devices("cpu")[1]
    for call_form in ("cpu:1", js.device("cpu", 1), second):
        made = [
            js.ones(2, device=call_form),
            js.tensor([1], device=call_form),
            js.empty(2, device=call_form),
            js.randn(2, device=call_form),
            js.ones(3)[1:].to(call_form),
            js.arange(2, device=call_form),
        ]
        made += [js.zeros_like(made[0]), made[0].new_ones(1), js.empty_like(made[0]), made[0] + js.ones(2)]
        made += [js.ones(2, out=made[0]), js.neg(js.ones(2), out=made[0]), js.ones(1).to(made[0])]
        assert {(x.device, *x.jax().devices()) for x in made} == {(js.device("cpu:1"), second)}
    assert js.ones(1).cpu().device == js.device("cpu")


def test_operands_on_two_devices_raise():
    with pytest.raises(RuntimeError, match=r"add: the operands are on .*Move them with \.to"):
        js.ones(2, device="cpu:1") + js.ones(2, device="cpu:2")


def test_a_missing_gpu_gets_a_clear_error():
    missing = "cuda:99" if jax.default_backend() == "gpu" else "cuda"
    for call in (lambda: js.ones(1).cuda(missing), lambda: js.ones(1, device=missing), lambda: js.ones(1).to(99)):
        with pytest.raises(RuntimeError, match=r"is not available.*cuda extra"):
            call()


@pytest.fixture
def gpus(monkeypatch):
    """The first four host devices pass for GPUs, so the default device is one. The fifth is "cpu"."""
    every = jax.devices("cpu")
    monkeypatch.setattr(devices, "_get_device_type", lambda index: "cpu" if index in every[4:] else "cuda")
    monkeypatch.setattr(devices, "_get_devices", lambda type: every[4:] if type == "cpu" else every[:4])
    devices._parse_device.cache_clear()
    with jax.default_device(every[0]):
        yield every[:4]
    devices._parse_device.cache_clear()


def test_cuda_is_a_device_that_a_new_tensor_is_committed_to(gpus):
    host = js.ones(2, device="cpu")
    made = [like(host, device="cuda") for like in (js.zeros_like, js.empty_like, js.randn_like, js.tensor)]
    made += [factory(2, device="cuda") for factory in (js.ones, js.empty, js.rand, js.arange, host.new_ones)]
    made += [js.tensor([1, 2], device="cuda"), host.cuda(), js.empty(2, device="cpu").cuda()]
    for x in made:
        assert (str(x.device), x.jax().devices(), x.jax().committed) == ("cuda:0", {gpus[0]}, True)
        with pytest.raises(RuntimeError, match="the operands are on"):
            x + host
    assert (repr(made[0]), repr(host)) == ("tensor([0., 0.])", "tensor([1., 1.], device='cpu')")


def test_empty_is_where_ones_would_be(gpus):
    assert js.empty(2).device == js.ones(2).device == js.device("cuda:0")
    with jax.default_device(gpus[2]):
        made = [js.empty(2), js.ones(2), js.empty(2, device="cuda")]
    assert {(str(x.device), *x.jax().devices()) for x in made} == {("cuda:2", gpus[2])}
    out = js.empty(2, device="cuda:1")
    assert js.neg(js.ones(2), out=out).device == js.device("cuda:1") and out._storage.array is None


def test_the_device_of_a_sharded_or_traced_tensor_pins_nothing(gpus):
    x = js.ones(4).to(NamedSharding(jax.make_mesh((4,), ("b",), (AxisType.Auto,), devices=gpus), P("b")))
    for run in (lambda f: f, jax.jit):
        assert run(lambda x: x + js.ones(4, device=x.device) + x.new_tensor(1))(x).tolist() == [3] * 4


def test_an_upload_goes_straight_to_its_device():
    data, x = np.ones(3, "f"), js.ones(3, device="cpu:2")
    with jax.transfer_guard_device_to_device("disallow_explicit"):
        made = [js.tensor(data, device="cpu:2"), x + data, x[[0, 1]], x[np.array([2])], x[x > 0], js.empty_like(x) + 1]
    assert {x.device for x in made} == {js.device("cpu:2")}


def test_a_sharded_upload_keeps_none_of_the_hosts_memory(mesh):
    for leading in range(16):
        data = np.ones(8 * 17 + 16, "f")[leading:][: 8 * 17]
        x = js.tensor(data, device=NamedSharding(mesh, P("batch")))
        data[:] = 0
        assert np.asarray(x).all()


@pytest.mark.parametrize("device", [None, "cpu:1"])
@pytest.mark.usefixtures("xla_kernels")
def test_repeated_numbers_and_offsets_are_not_transferred(device, compilations):
    x, key = js.arange(12.0, device=device).view(4, 3), jax.device_put(KEY, device and jax.devices("cpu")[1])

    def run_step():
        return [x * 0.0, x * -0.0, x[2] + 1, x[1] + True, x.clamp(1, 2.5), js.normal(x, 0.5, key=key)]

    first = run_step()
    with compilations as count:
        run_step()
        with jax.transfer_guard("disallow"):
            later = run_step()
    assert count() == 0 and [x.numpy().tobytes() for x in later] == [x.numpy().tobytes() for x in first]
    for array in jax.live_arrays():  # As a notebook's user may do, to free memory.
        array.delete() if array.weak_type and array.shape == () and array == 2.5 else None
    assert run_step()[4].max() == 2.5


def test_an_index_that_the_host_knows_is_checked_without_waiting(monkeypatch):
    x = js.arange(12.0).view(4, 3)
    with pytest.raises(IndexError, match="index 3 is out of range"):
        x[..., [0, 3]]
    monkeypatch.delattr(ValueCheck, "raise_if_failed")
    assert x[np.array([-4, 3]), [0, 2]].tolist() == [0, 11] and x[x > 9].tolist() == [10, 11]
    assert x.at[:, range(2)].add(1).sum() == 74


def test_dlpack_does_not_move_what_it_must_share():
    with pytest.raises(BufferError, match=r"dlpack: moving this tensor"):
        js.ones(2, device="cpu").__dlpack__(dl_device=(2, 0), copy=False)
    assert np.from_dlpack(js.ones(2, device="cpu"), device="cpu", copy=False).tolist() == [1, 1]


def test_a_sample_exported_from_one_device_runs_sharded(mesh):
    sample, x = jax.jit(lambda x: js.normal(x, 1.0, key=KEY)), make_images()
    exported = jax.export.export(sample, platforms=["cpu"])(x)
    if mesh.axis_types == (AxisType.Auto,):
        np.testing.assert_allclose(jax.jit(exported.call)(x.to(NamedSharding(mesh, P("batch")))), sample(x), atol=1e-6)


@pytest.mark.parametrize("axis", range(4))
def test_ops_with_gpu_variants_run_sharded_along_any_axis(mesh, axis):
    def compute_loss(x):
        half, normalize = x.bfloat16(), js.nn.functional.batch_norm
        attended = js.nn.functional.scaled_dot_product_attention(half, half, half, js.ones(8, 8).tril().bool())
        return (normalize(x, None, None, training=True) + x.std(axis, keepdim=True) + attended @ half).sin().sum()

    x = js.rand(8, 8, 8, 8, key=KEY)
    expected = js.grad(compute_loss)(x)
    with jax.set_mesh(mesh):
        actual = jax.jit(js.grad(compute_loss))(x.to(NamedSharding(mesh, P(*[None] * axis, "batch"))))
    np.testing.assert_allclose(actual, expected, atol=0.03 * expected.abs().max().item())


WORKER = """
import sys
import jax, numpy as np
import jaxstride as js
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])

def pipeline(x):
    return js.cat([js.add(x, js.normal(x, 0.5, key=np.uint32([0, 1])))[:, 1:], x], 1)

x = js.arange(480.0).view(8, 4, 5, 3).permute(0, 3, 1, 2)
expected = pipeline(x)
sharded = jax.device_put(x, NamedSharding(jax.make_mesh((4,), ("b",), (AxisType.Auto,)), P("b")))
for result in (pipeline(sharded), jax.jit(pipeline)(sharded)):
    assert result.stride() == expected.stride() and "several hosts" in repr(result)
    assert len(result.jax().addressable_shards) == 2
    for shard in result.jax().addressable_shards:
        np.testing.assert_allclose(shard.data, np.asarray(expected)[shard.index], rtol=1e-6)
"""


def test_two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, address, rank]) for rank in "01"]
    try:
        assert [worker.wait(120) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
