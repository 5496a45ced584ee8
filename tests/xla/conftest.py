import types

import pytest
from support import cudnn

from jaxstride._dispatch.cache import override_variants
from jaxstride._xla.primitives import deferred


@pytest.fixture
def cudnn_calls(monkeypatch):
    """Makes a CPU count as an H100 with the emulated kernels. A GPU runs the real ones, and lists no calls."""
    get_target = deferred._get_target

    def get_h100_target(platform, module):
        target = get_target(platform, module)
        is_cpu = target.device is not None and platform == "cpu"
        return target._replace(device=types.SimpleNamespace(compute_capability="9.0")) if is_cpu else target

    monkeypatch.setattr(deferred, "_get_target", get_h100_target)
    cudnn.calls.clear()
    with override_variants(cudnn_forward=True, cudnn_backward=True):
        yield cudnn.calls
