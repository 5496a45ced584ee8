"""Imports a jaxstride module when another library is imported, whichever of the two the user imports first."""

from __future__ import annotations

import importlib
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple


class _PostImportFinder(NamedTuple):
    """A finder for `sys.meta_path`."""

    trigger_module: str
    dependent_module: str

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == self.trigger_module else None
        if spec:
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (run(module), importlib.import_module(self.dependent_module))
        return spec


def import_after(trigger_module: str, dependent_module: str) -> None:
    if trigger_module in sys.modules:
        importlib.import_module(dependent_module)
    else:
        sys.meta_path.insert(0, _PostImportFinder(trigger_module, dependent_module))
