"""Failed kernels and forked workers, each in a process of its own."""

import subprocess
import sys

import pytest
from support.scripts import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and a limit on address space")

LITTLE_MEMORY = """
import gc, os, pickle, resource
os.environ["JAX_PLATFORMS"] = "cpu"
import jax, numpy as np, jaxstride as js
(js.ones(2) + 1).tolist()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 3 * 10**9,) * 2)

def fails(function):
    try:
        function()
    except (jax.errors.JaxRuntimeError, MemoryError):
        return True

def doomed():
    return js.ones(10**6).unfold(0, 1000, 1).sort(1).values[:, 0] + 0
"""


def run_program(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def test_reading_a_failed_result_raises():
    run_program(f"""{LITTLE_MEMORY}
assert fails(lambda: (js.ones(45000, 1) * js.ones(45000))[0, 0].item())
reads = (js.Tensor.tolist, js.Tensor.numpy, np.asarray, np.from_dlpack, repr, pickle.dumps, js.nonzero, js.unique)
for read in (*reads, lambda t: bool(t[0]), lambda t: t[t.long()], lambda t: np.from_dlpack(t, copy=False)):
    assert fails(lambda: read(doomed())), read
""")


def test_a_failed_kernel_does_not_poison_later_results():
    run_program(f"""{LITTLE_MEMORY}
for waits in (True, False):
    assert fails(lambda: doomed().block_until_ready() if waits else doomed()) or not waits
    gc.collect()
    assert all(js.ones(999001).sum().item() == 999001 for _ in range(3))
""")


def test_forked_workers_sample_differently_and_repeat_with_the_seed():
    run_program("""
import torch, jaxstride as js
class Noise(torch.utils.data.Dataset):
    def __len__(self): return 2
    def __getitem__(self, i): return js.rand(1).item()
loader = torch.utils.data.DataLoader(Noise(), None, num_workers=2, timeout=60, multiprocessing_context="fork")
js.manual_seed(0)
draws = [*loader, *loader]
js.manual_seed(0)
assert [*loader] == draws[:2]
assert len({*draws, js.rand(1).item()}) == 5
""")


def test_a_process_that_holds_large_results_exits_quietly():
    program = "import jax, jaxstride as js; x = js.rand(999, 999); jax.kept = js.jit(lambda x: x * 2)(x).sort()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=200)
    assert not done.returncode and "Exception" not in done.stderr


def test_compiled_kernels_are_kept_between_runs(tmp_path):
    program = f"""
import jax, jaxstride as js
jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.monitoring.register_event_listener(lambda event, **_: print(event))
js.use_numpy_kernels(False)
js.jit(js.neg)(js.rand(9).softmax(0)).tolist()
"""
    assert [run_program(program).count("cache_hits") for _ in range(2)] == [0, 3]


def test_a_worker_forked_after_xla_started_raises():
    run_program("""
import os, signal, pytest, jaxstride as js
x, compiled = js.randn(2**20), js.jit(js.neg)
x.sum().item(), compiled(x)
if not (child_id := os.fork()):
    signal.alarm(10)
    for work in (x.sum, lambda: js.randn(2), lambda: js.tensor([1]), lambda: compiled(x)):
        with pytest.raises(RuntimeError, match="forkserver"):
            work()
    os._exit(0)
assert os.waitpid(child_id, 0)[1] == 0
""")


@pytest.mark.parametrize("start_method", ["spawn", "forkserver"])
def test_started_workers_sample_differently_and_repeat_with_the_seed(start_method):
    run_script(f"""
        import multiprocessing, os
        os.environ["JAX_PLATFORMS"] = "cpu"
        import jaxstride as js
        js.manual_seed(0)
        def send_draw(queue):
            queue.put(js.rand(1).item())
        def collect_draws(context, worker_count):
            js.manual_seed(1)
            queue = context.SimpleQueue()
            for _ in range(worker_count):
                context.Process(target=send_draw, args=[queue]).start()
            return {{queue.get() for _ in range(worker_count)}}
        if __name__ == "__main__":
            draws, repeated = (collect_draws(multiprocessing.get_context({start_method!r}), n) for n in (2, 1))
            assert len(draws) == 2 and repeated < draws
    """)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in Python 3.15")
def test_every_import_may_be_lazy():
    program = """
        import jaxstride as js
        print((js.ones(1) + 1)._storage.is_numpy, js.ones(1) + 1, js.jit(js.neg)(js.ones(1)).jax(), *dir(js.Tensor))
    """
    assert run_script(program, "-X", "lazy_imports=all") == run_script(program)
