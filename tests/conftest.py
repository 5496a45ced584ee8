import gc
import os

import jax
import pytest
from hypothesis import HealthCheck, settings
from jax._src import compiler

import jaxstride as js
from jaxstride._xla.options import UNOPTIMIZED_OPTIONS

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers share one GPU.
os.environ.setdefault("OMP_NUM_THREADS", "1")  # Each worker has a core, and PyTorch's idle threads spin.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_parallel_codegen_split_count=1")  # Likewise.
jax.config.update("jax_num_cpu_devices", 8)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-samples", action="store_true", help="run all of PyTorch's op samples")
    parser.addoption("--quick-compiles", action="store_true", help="compile most tests' own jax.jit unoptimized")


def pytest_configure(config):
    if config.getoption("markexpr") == "h100":  # The CUDA plugin is there, and no GPU.
        jax.config.update("jax_platforms", "cpu")


def pytest_collection_finish():
    gc.freeze()  # Else each collection walks all of PyTorch's op database.
    gc.set_threshold(20_000)


# These are about rounding, memory or real work, where XLA's optimizations matter.
ALWAYS_OPTIMIZED = ("examples", "h100", "memory", "numerics", "programs", "random", "special_values", "variants")


@pytest.fixture(autouse=True)
def set_optimization_level(request, monkeypatch):
    """With `--quick-compiles`, a test's own `jax.jit` compiles as a small eager kernel does, which halves the time."""
    get_compile_options = compiler.get_compile_options

    def get_quick_options(*args, env_options_overrides=None, **kwargs):
        return get_compile_options(*args, env_options_overrides=env_options_overrides or UNOPTIMIZED_OPTIONS, **kwargs)

    is_quick = request.config.getoption("--quick-compiles") and jax.default_backend() == "cpu"
    if is_quick and request.module.__name__.removeprefix("test_") not in ALWAYS_OPTIMIZED:
        monkeypatch.setattr(compiler, "get_compile_options", get_quick_options)


def pytest_runtest_setup(item):
    if item.get_closest_marker("current_versions") and jax.__version_info__ < (0, 12):
        pytest.skip("needs the versions of Python, JAX and PyTorch that pyproject.toml requires")


@pytest.fixture(autouse=True)
def default_device(request):
    is_moved = request.node.get_closest_marker("on_cpu") and jax.default_backend() != "cpu"
    with jax.default_device(jax.devices("cpu")[0] if is_moved else None):
        yield


@pytest.fixture(params=[False, True], ids=["x32", "x64"])
def x64(request):
    with jax.enable_x64(request.param):
        yield request.param


@pytest.fixture
def xla_kernels():
    """Small eager calls compile too. Used by name, as `@pytest.mark.usefixtures("xla_kernels")`."""
    js.use_numpy_kernels(False)
    yield
    js.use_numpy_kernels(True)


@pytest.fixture(params=["numpy", pytest.param("xla", marks=pytest.mark.sweep)])
def executor(request):
    """Runs a test with each way of running a small eager call."""
    if request.param == "xla":
        request.getfixturevalue("xla_kernels")
    return request.param


class _CompilationCounter:
    """`with compilations as count:` then `count()` kernels were compiled inside."""

    def __enter__(self):
        events = []
        self._listener = lambda event, *args, **kwargs: events.append(event)
        jax.monitoring.register_event_duration_secs_listener(self._listener)
        return lambda: sum(event.endswith("backend_compile_duration") for event in events)

    def __exit__(self, *error):
        jax.monitoring.unregister_event_duration_listener(self._listener)


@pytest.fixture
def compilations():
    return _CompilationCounter()


def pytest_terminal_summary(terminalreporter):
    reports = (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed"))
    cases = sum(count for report in reports for name, count in report.user_properties if name == "cases")
    if cases:
        terminalreporter.write_line(f"{cases} of PyTorch's cases ran their kernels")
