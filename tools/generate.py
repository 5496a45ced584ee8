"""Writes the type stubs and the list of operations from the code. A test keeps them current.

Many ops come out of a family's factory and every method is attached at import, so editors and
type checkers need their signatures spelled out.
"""

from __future__ import annotations

import ast
import collections.abc
import functools
import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jaxstride as js
from jaxstride._api.methods import UNSUPPORTED_NAMES
from jaxstride._api.operators import OPERATORS

ROOT = Path(__file__).parent.parent
MODULES = {"": js, "nn.functional.": js.nn.functional, "linalg.": js.linalg, "fft.": js.fft, "special.": js.special}
NOTICE = "Written by tools/generate.py. Do not edit."

# Ops and dtypes shadow these builtins in the stubs.
SHADOWED_BUILTINS = ("bool", "complex", "float", "int")
# Where the arguments decide the result's type. Each is what follows the first parameter.
_ALONG = "dim: int, keepdim: bool = False, *, out: Out = None) -> ValuesAndIndices"
_WHOLE = "*, out: Out = None) -> Tensor"
OVERLOADS = {
    **dict.fromkeys(("max", "min"), (_WHOLE, _ALONG, f"other: Tensor, {_WHOLE}")),
    **dict.fromkeys(("median", "nanmedian"), (_WHOLE, _ALONG)),
    "where": (") -> tuple[Tensor, ...]", f"input: Operand, other: Operand, {_WHOLE}"),
    "nonzero": (
        "*, as_tuple: Literal[True], size: int | None = None) -> tuple[Tensor, ...]",
        "*, out: Out = None, as_tuple: Literal[False] = False, size: int | None = None) -> Tensor",
    ),
}


def _get_exports(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in sorted(module.__all__)}


def _get_summary(function: Any) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _format_definitions(name: str, function: Any, is_method: bool = False) -> Iterator[str]:
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    if is_method:
        parameters[0] = parameters[0].replace(name="self", annotation=inspect.Parameter.empty)
    texts = [str(signature.replace(parameters=parameters))]
    if name in OVERLOADS and " | " in signature.return_annotation:
        texts = [f"({parameters[0]}, {rest}" for rest in OVERLOADS[name]]
    for text in texts:
        text = re.sub(r"(: |-> )'([^']*)'", r"\1\2", text)
        text = re.sub(r"= jaxstride\.\w+", "= ...", text).replace("dtypes.dtype", "DType")
        text = text.replace("jax.Array", "Array")  # The method jax() shadows the module.
        text = re.sub(rf"\b({'|'.join(SHADOWED_BUILTINS)})\b", r"_\1", text)
        yield from ["@overload"] * (len(texts) > 1)
        yield f"def {name}{text}: {_get_summary(function)!r}".replace(": ''", ": ...")


@functools.cache
def _find_definitions() -> dict[str, str]:
    """Map each type that an annotation may name to the module that defines it."""
    modules = {name: module.__name__ for module in (typing, collections.abc) for name in module.__all__}
    for path in sorted((ROOT / "jaxstride").rglob("*.py"), key=lambda path: "_tensor" in path.parts):
        source, module = path.read_text("utf-8"), ".".join(path.relative_to(ROOT).with_suffix("").parts)
        matches = re.findall(r"(?m)^(?:(?:class|type) (\w+)|([A-Z]\w*) = )", source)
        modules |= dict.fromkeys(map("".join, matches), module)
    return modules | {"Array": "jax", "DTypeLike": "jax.typing"}


def _format_stub(lines: list[str]) -> str:
    tree = ast.parse("\n".join(lines))
    hints = (getattr(node, field, None) for node in ast.walk(tree) for field in ("annotation", "returns"))
    annotations = " ".join(map(ast.unparse, filter(None, hints)))
    imported = set(re.findall(r"(?m)^from \S+ import (\w+)", "\n".join(lines)))
    used = set(re.findall(r"\b[A-Z]\w*", annotations)) - imported - {"None", "True", "False"}
    imports = [f"from {_find_definitions()[name]} import {name}" for name in used - {"Format"}]
    imports += ["from jaxstride.layout.formats import memory_format as Format"] * ("Format" in used)
    imports += [f"from builtins import {name} as _{name}" for name in SHADOWED_BUILTINS if f"_{name}" in annotations]
    imports += ["import numpy as np"] * ("np." in annotations)
    imports += ["from typing import overload"] * any("@overload" in line for line in lines)
    return "\n".join([f"# {NOTICE}", *sorted(imports), "", *lines, ""])


def _format_module(module: ModuleType) -> Iterator[str]:
    for name, value in _get_exports(module).items():
        if inspect.isfunction(value):
            yield from _format_definitions(name, value)
        elif inspect.ismodule(value):
            yield f"from jaxstride import {name} as {name}"
        elif inspect.isclass(value):
            yield f"from {_find_definitions()[name]} import {name} as {name}"
        else:
            kinds = {js.dtype: "DType", js.memory_format: "Format", float: "_float", str: "str"}
            yield f"{name}: {kinds[type(value)]}"


def _format_methods() -> Iterator[str]:
    yield "class Methods:"
    for name, value in sorted(vars(js.Tensor).items()):
        function = getattr(value, "fget", value)
        attached = inspect.isfunction(function) and (hasattr(function, "op") or name in OPERATORS)
        if attached and name not in UNSUPPORTED_NAMES:
            yield from ["    @property"] * (function is not value)
            ignore = "  # type: ignore[override]" * (name in ("__eq__", "__ne__"))
            yield from (f"    {line}{ignore}" for line in _format_definitions(name, function, is_method=True))


def _format_operations() -> str:
    lines = [
        "# Operations",
        "",
        f"<!-- {NOTICE} -->",
        "",
        "Names, arguments, result strides and exception types are PyTorch's. `help(js.add)` shows",
        "a full signature, and [Porting from PyTorch](porting.md) lists every difference.",
        "A method whose name ends in `_` works [inside `js.functionalize`](in-place.md).",
    ]
    methods = {n: getattr(f := getattr(js.Tensor, n), "fget", f) for n in vars(js.Tensor) if n not in UNSUPPORTED_NAMES}
    methods.pop("copy")  # JAX's name for `clone`, unrelated to `copy_`.
    sections = {f"js.{p}".rstrip("."): _get_exports(module) for p, module in MODULES.items()}
    sections["Tensor"] = {n: f for n, f in sorted(methods.items()) if not inspect.isfunction(vars(js).get(n))}
    for title, members in sections.items():
        heading = "Only on `Tensor`" if title == "Tensor" else f"`{title}`"
        lines += ["", f"## {heading}", "", "| Name | Also | What it gives |", "| --- | --- | --- |"]
        for name, function in members.items():
            if inspect.isfunction(function) and name[0] != "_" and (name[-1] != "_" or name[:-1] not in methods):
                parameters = inspect.signature(function).parameters
                also = ["method"] * (title == "js" and name in methods)
                also += [f"`{name}_`"] * (title in ("js", "Tensor") and f"{name}_" in methods)
                also += [f"`{word}=`" for word in ("out", "generator") if word in parameters]
                summary = _get_summary(function).replace("|", "\\|").replace("*", "\\*")
                lines.append(f"| `{name}` | {', '.join(also).replace('generator', 'key')} | {summary} |")
    return "\n".join([*lines, ""])


def generate_files() -> dict[Path, str]:
    files = {ROOT / "docs" / "operations.md": _format_operations()}
    files[ROOT / "jaxstride" / "_tensor" / "methods.pyi"] = _format_stub(list(_format_methods()))
    for module in MODULES.values():
        path = ROOT / Path(module.__file__ or "").relative_to(Path(js.__file__).parent.parent)
        lines = list(_format_module(module)) + ["__version__: str"] * (module is js)
        lines.append(f"__all__ = {module.__all__}")
        files[path.with_suffix(".pyi")] = _format_stub(lines)
    return files


if __name__ == "__main__":
    for path, text in generate_files().items():
        path.write_text(text, encoding="utf-8")
