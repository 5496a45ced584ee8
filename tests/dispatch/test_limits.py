"""Limits are refused at once, growth is bounded, and threads get right results."""

import gc
import unittest.mock
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jaxstride as js
import jaxstride.nn.functional as F
from jaxstride._dispatch import cache
from jaxstride._dispatch.plan import Plan
from jaxstride._tensor import pool


def make_huge_view():
    return js.ones(1).expand(2**20, 2**20)


@pytest.mark.parametrize(
    "call",
    [
        lambda: js.zeros(2**31),
        lambda: js.empty(2**16, 2**16),
        lambda: js.randn(2**32),
        lambda: js.arange(0.0, 2.0**40),
        lambda: js.eye(2**20),
        lambda: js.zeros(0, 2**62, 2**62),
        lambda: js.empty_strided((2,), (2**62,)),
        lambda: js.ones(1).expand(2**62, 4),
        lambda: make_huge_view() + 1,
        lambda: make_huge_view().sum(),
        lambda: make_huge_view().jax(),
        lambda: make_huge_view().tolist(),
        lambda: jax.jit(js.neg)(make_huge_view()),
        lambda: make_huge_view()[0, :, None] * make_huge_view()[0],
        lambda: make_huge_view()[:, :1] @ make_huge_view()[:1],
        lambda: js.ones(2).repeat(2**40),
        lambda: js.ones(2).tile(2**62, 2**62),
        lambda: F.pad(js.ones(1), (0, 2**61)),
        lambda: F.one_hot(js.arange(2), 2**60),
        lambda: F.interpolate(js.ones(1, 1, 1), 2**40),
        lambda: js.fft.fft(js.ones(2), 2**40),
        lambda: js.cat([make_huge_view()[: 2**10]] * 2),
        lambda: js.zeros([1] * 65),
        lambda: js.ones([1] * 64)[None],
        lambda: js.ones([1] * 64).unsqueeze(0),
        lambda: js.from_numpy(np.broadcast_to(1, (2**40,))) + 1,
    ],
)
def test_input_past_a_limit_raises(call):
    with pytest.raises(RuntimeError, match=r"limit|overflow"):
        call()


def test_views_may_be_larger_than_the_limit():
    assert (make_huge_view()[2**19, -3:] + 1).tolist() == [2, 2, 2]
    assert jax.jit(lambda x: x.expand(2**20, 2**20)[5, :2])(js.ones(1)).tolist() == [1, 1]
    assert make_huge_view().numpy().strides == (0, 0)
    assert "shape=(1048576, 1048576)" in repr(make_huge_view())
    assert len(make_huge_view()._repr_html_()) < 5000
    assert "..." in repr(js.ones(1).expand([2] * 50))


def test_the_highest_rank_works():
    assert (js.ones([2] + [1] * 63).transpose(0, 63) + 1).sum().item() == 4


@pytest.mark.parametrize("join", [js.cat, js.stack])
def test_ten_thousand_tensors_join_with_few_kernels(join, compilations):
    data = js.arange(30000.0).view(10000, 3)
    with compilations as count:
        joined = join(data.unbind())
    assert count() < 12 and js.equal(joined.view(10000, 3), data)


def test_ragged_tensors_join_with_few_kernels(compilations):
    data = js.arange(20000.0)
    sections = np.sort(np.random.default_rng(0).integers(0, 20000, 10000)).tolist()
    with compilations as count:
        joined = js.cat(data.tensor_split(sections))
    assert js.equal(joined, data) and (count() < 5 or jax.default_backend() != "cpu")


def test_many_tensors_join_under_jit():
    x = js.arange(600.0).view(200, 3)
    assert js.equal(jax.jit(lambda t: js.stack(t.unbind(), 1))(x), x.t())


def count_cache_misses(keys):
    misses = []
    with unittest.mock.patch.object(cache, "build_plan", lambda key, arrays: misses.append(key)):
        for key in keys:
            cache.get_plan((js.neg.op, True, (), (), (key,)), [])
    return len(misses)


def test_an_evicted_plan_frees_its_kernel():
    js.zeros(3, 1, 3, 7)
    plans = [x for x in gc.get_objects() if type(x) is Plan and x.program.key.op.name == "zeros"]
    kernels = [weakref.ref(plan.kernel) for plan in plans]
    del plans
    count_cache_misses(range(cache.MAX_PLANS))
    assert kernels and not any(kernel() for kernel in kernels)


def test_a_loop_just_past_the_cache_misses_in_proportion():
    assert count_cache_misses(range(-2000, 0)) == 2000  # Plans that are never needed again.
    for start, count, most in ((1000, 500, 0), (2000, 520, 25), (3000, 540, 100), (4000, 700, 450)):
        shapes = range(start, start + count)
        assert count_cache_misses(shapes) == count and max(count_cache_misses(shapes) for _ in range(5)) <= most


def test_threads_get_right_and_distinct_results():
    def run_worker(i):
        x = js.arange(50.0 + i % 3)
        sums = [(x[j : j + 4] * i).sum().item() for j in range(40)]
        assert sums == [i * (4 * j + 6) for j in range(40)]
        for j in range(10):
            assert (js.full((2**18,), float(i)) + j).mean().item() == i + j
        return [tuple(js.rand(4).tolist()) for _ in range(200)]

    with ThreadPoolExecutor(8) as pool:
        samples = [sample for batch in pool.map(run_worker, range(8)) for sample in batch]
    assert len(set(samples)) == 1600


@pytest.mark.on_cpu
class TestRecycling:
    SIZE = pool.MIN_BYTES // 4

    def overwrite_cached_buffers(self):
        x = js.zeros(self.SIZE)
        for result in [x - 5 for _ in range(8)]:
            result.block_until_ready()

    @pytest.mark.parametrize("use", [id, jax.block_until_ready, np.asarray, js.Tensor.jax, jax.jit(js.sum)])
    def test_a_freed_result_is_reused(self, use, monkeypatch):
        monkeypatch.setattr(pool, "_PAGE_BYTES", 1)  # Other tests leave arrays behind.
        x = js.ones(self.SIZE)
        freed = x + 1
        use(freed)
        array = weakref.ref(freed._storage.array)
        del freed
        kept = array()
        assert kept is not None
        address = kept.unsafe_buffer_pointer()
        del kept
        assert (x + 2)._storage.array.unsafe_buffer_pointer() == address and array() is None

    @pytest.mark.parametrize(
        "keep",
        [
            lambda t: t.jax(),
            np.asarray,
            np.from_dlpack,
            lambda t: t[:],
            jax.device_put,
            js.detach,
            jax.tree.leaves,
            lambda t: t.to("cpu:1"),
            lambda t: js.neg(-t, out=js.donate(t)),
            lambda t: js.add(t, 0, out=js.empty(t.shape)),
            lambda t: t.at[0].set(2),
            jax.numpy.asarray,
            jax.device_get,
            lambda t: jax.device_put(t.jax(), jax.devices()[0]),
            lambda t: jax.device_put(t.jax(), jax.devices()[1], may_alias=True),
            lambda t: jax.device_put(
                t.jax(), jax.NamedSharding(jax.make_mesh((2,), "x", devices=jax.devices("cpu")[:2]), jax.P())
            ),
            lambda t: jax.make_array_from_single_device_arrays(t.shape, t.jax().sharding, [t.jax()]),
            lambda t: jax.dlpack.from_dlpack(t.jax()),
            lambda t: t.jax().addressable_shards[0].data,
            lambda t: t.jax().__array__(),
            lambda t: memoryview(t.jax()),
            lambda t: np.from_dlpack(t, copy=False),
            lambda t: jax.tree.map(lambda leaf: leaf, t),
            jax.jit(lambda t: t),
            js.jit(lambda t: t),
            js.jit(lambda t: t * 1),
        ],
    )
    def test_nothing_that_can_still_be_read_is_overwritten(self, keep, monkeypatch):
        monkeypatch.setattr(pool, "_PAGE_BYTES", 1)
        kept = keep(js.ones(self.SIZE) * 2)
        self.overwrite_cached_buffers()
        assert (np.asarray(kept) == 2).all()

    def test_arrays_that_a_transformation_kept_are_not_overwritten(self):
        x, constants = js.ones(self.SIZE), [js.ones(self.SIZE) * 2 for _ in range(2)]
        _, pull = jax.vjp(lambda t: t * constants.pop(), x)
        compiled = jax.jit(lambda t: t * constants.pop()).lower(x).compile()
        self.overwrite_cached_buffers()
        assert (pull(x)[0] == 2).all() and (compiled(x) == 2).all()

    def test_a_finalizer_may_keep_a_tensor(self):
        saved = []

        class Holder:
            def __init__(self, tensor):
                self.tensor, self.cycle = tensor, self

            def __del__(self):
                saved.append(self.tensor)

        Holder(js.ones(self.SIZE) * 3), Holder(js.ones(self.SIZE) * 3)
        gc.collect()
        exported = np.asarray(saved.pop())
        self.overwrite_cached_buffers()
        assert (saved[0] == 3).all() and (exported == 3).all()

    def test_a_result_that_aliases_its_input_without_jit_is_not_kept(self):
        x = js.ones(self.SIZE)
        with jax.disable_jit():
            x.clone(), js.cat([x]), x.to(copy=True)
        self.overwrite_cached_buffers()
        assert x.min() == 1

    def test_pending_readers_finish_before_a_buffer_is_reused(self):
        x, readers = js.ones(512, 512), []
        for i in range(60):
            temporary = x * i
            readers.append((temporary @ x).mean())
            del temporary
        assert [reader.item() for reader in readers] == [512 * i for i in range(60)]

    def test_the_pool_is_bounded_and_can_be_emptied(self, monkeypatch):
        monkeypatch.setattr(pool, "MAX_BYTES", 3 * pool.MIN_BYTES)
        js.empty_cache()
        before = len(jax.live_arrays())
        results = [js.ones(self.SIZE) for _ in range(9)]
        del results
        assert len(jax.live_arrays()) - before <= 3
        js.empty_cache()
        assert len(jax.live_arrays()) <= before
