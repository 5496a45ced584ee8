"""Each part of the package imports only the parts before it."""

import ast
import re
from pathlib import Path

import pytest

import jaxstride

PACKAGE = Path(jaxstride.__file__).parent
FAMILIES = "views movement creation pointwise indexing reductions linalg spectral random nn".split()  # noqa: SIM905
LAYERS = ["_typing", "_jax_internals", "layout", "_tensor", "return_types", "_numpy", "_xla", "_kernel", "_dispatch"]
LAYERS += [*(f"ops.{name}" for name in FAMILIES), "_interop", "_display", "_transforms", "_api"]
FILES = sorted(PACKAGE.rglob("*.py"))


def get_layer(module):
    """The public modules come last."""
    actual = (i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"jaxstride.{layer}."))
    return next(actual, len(LAYERS))


def get_imports(path):
    """The imports that run. Those for type checkers may name a higher layer's types."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def get_module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    paths = [path for path in FILES if get_layer(get_module_name(path)) == LAYERS.index(layer)]
    assert paths
    for path in paths:
        imports = [name for name in get_imports(path) if name.split(".")[0] == "jaxstride"]
        assert [name for name in imports if get_layer(name) > LAYERS.index(layer)] == [], path


def test_only_the_api_sets_attributes_on_tensor():
    assert [path.name for path in FILES if "setattr(Tensor" in path.read_text(encoding="utf-8")] == ["methods.py"]


def test_every_public_module_lists_its_names():
    for module in (
        jaxstride,
        jaxstride.extend,
        jaxstride.fft,
        jaxstride.linalg,
        jaxstride.special,
        jaxstride.nn.functional,
    ):
        displayed = {name for name in vars(module) if name[0] != "_"} - {"bridge", "demo", "layout", "ops"}
        assert displayed == set(module.__all__), module


def test_only_the_bridge_imports_pytorch_and_nothing_imports_everything():
    for path in FILES:
        forbidden = () if path.parent.name == "bridge" else ("torch", "jaxstride.bridge")
        assert not [name for name in get_imports(path) if name.startswith(forbidden) or name.endswith("*")], path


def test_one_module_has_the_private_names_of_pytorch():
    users = [path.name for path in FILES if re.search(r"\btorch[\w.]*\._[a-zA-Z]|\._schema", path.read_text("utf-8"))]
    assert users == ["_internals.py"]


def test_one_module_has_the_private_names_of_jax():
    pattern = r"\bjax(\.\w+)*\._[a-zA-Z]|\._trace\b"
    assert [path.name for path in FILES if re.search(pattern, path.read_text("utf-8"))] == ["_jax_internals.py"]
