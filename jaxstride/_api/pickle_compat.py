"""Resolves the internal module paths that pickles from 0.1.0 and 0.2.0 name, in today's public modules."""

from __future__ import annotations

import functools
import pkgutil
import sys
from types import ModuleType

# The public namespaces to search, and the old modules whose names are in them.
_LEGACY_MODULES = {
    "jaxstride jaxstride.Tensor": """_dlpack _dtypes _explain _generator _numpy _out _pytree _recycling _tensor
        _viewing ops.arithmetic ops.comparing ops.construction ops.copies ops.einsum ops.factories ops.indexing
        ops.introspection ops.joins ops.ordering ops.products ops.rearranging ops.reductions ops.reinterpreting
        ops.scans ops.selecting ops.signal ops.splits ops.subscripts ops.unary ops.view_scatters ops.views""",
    "jaxstride.nn.functional": """ops.activations ops.convolution ops.layers ops.losses ops.normalization
        ops.padding ops.patches ops.pooling ops.resampling""",
    "jaxstride jaxstride.nn.functional jaxstride.linalg": "ops.sampling ops.statistics",
    "jaxstride.linalg": "ops.solvers",
    "jaxstride.fft": "ops.fourier",
    "jaxstride.return_types": "ops.linalg.matrices ops.pointwise.floats ops.reductions.counting",
    "jaxstride.extend": "_dispatch.registry _transforms.pytree _xla.folds _xla.formulations",
    "jaxstride.bridge": "bridge._nodes",
}
_RENAMED = {
    "Donation": "jaxstride.serialization.Donation",
    "Pattern": "jaxstride.serialization.StrideAuxData",
    "Updater": "jaxstride.serialization.Updater",
    "node": "jaxstride.bridge.serialization.rebuild_object",
    "named_tuple": "jaxstride.bridge.serialization.rebuild_named_tuple",
    "logical": "jaxstride.Tensor.jax",
    "_split_method": "jaxstride.Tensor.split",
    "_type": "jaxstride.Tensor.type",
    "_where_method": "jaxstride.Tensor.where",
}


def _resolve_name(namespaces: list[str], name: str) -> object:
    if name == "_never":  # The old default of `OutRule.row_major`.
        return None
    paths = [_RENAMED[name]] if name in _RENAMED else [f"{prefix}.{name}" for prefix in namespaces if name[0] != "_"]
    for path in paths:
        try:
            return pkgutil.resolve_name(path)
        except AttributeError:
            continue
    raise AttributeError(name)


def install_legacy_modules() -> None:
    for namespaces, modules in _LEGACY_MODULES.items():
        for name in (f"jaxstride.{module}" for module in modules.split()):
            module = sys.modules.setdefault(name, ModuleType(name))
            vars(module)["__getattr__"] = functools.partial(_resolve_name, namespaces.split())
