"""The docs' examples run, and all that is generated from the code is current."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import jaxstride as js
from tools import generate

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    blocks = re.findall(r"```(python|pycon)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    namespace = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            example = doctest.DocTestParser().get_doctest(code, namespace, page.name, page.name, 0)
            assert not runner.run(example, clear_globs=False).failed
            namespace = example.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_generated_files_are_current():
    stale = [path.name for path, text in generate.generate_files().items() if path.read_text("utf-8") != text]
    assert not stale, "run python tools/generate.py"


def test_every_public_function_has_a_docstring_and_a_signature():
    for owner in (*generate.MODULES.values(), js.Tensor):
        for name in dir(js.ones(1) if owner is js.Tensor else owner):
            function = getattr(owner, name)
            if name[0] != "_" and callable(function):
                assert inspect.getdoc(function), name
                if not inspect.isclass(function):
                    assert list(inspect.signature(function).parameters) != ["args", "kwargs"], name


@pytest.mark.notebooks
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_notebook_runs(path):
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    assert any(cell.get("outputs") for cell in notebook.cells), "save it with its outputs"
    nbclient.execute(notebook, cwd=str(path.parent), timeout=300)
