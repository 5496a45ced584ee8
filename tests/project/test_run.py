"""run.py, up to the point where it would install something."""

import shutil
import subprocess
import sys

import pytest

import run


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "ROOT", tmp_path)
    (tmp_path / ".python-version").write_text("{}.{}\n".format(*sys.version_info))
    return tmp_path


def test_a_missing_python_is_reported_before_anything_is_made(root):
    (root / ".python-version").write_text("3.99\n")
    with pytest.raises(SystemExit, match=r"needs Python 3\.99"):
        run.make_environment(root / ".venv")
    assert not (root / ".venv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="makes a shell script")
def test_the_pinned_python_is_used_where_it_is_found(root, monkeypatch):
    (root / ".python-version").write_text("3.1\n")
    monkeypatch.setenv("PATH", str(root))
    assert run.find_python(None) == sys.executable
    (root / "python3.1").write_text("#!/bin/sh\necho pinned\n")
    (root / "python3.1").chmod(0o755)
    assert run.find_python(None) == "pinned"


def test_a_broken_environment_is_named_and_left_alone(root):
    with pytest.raises(SystemExit, match="Delete that directory"):
        run.make_environment(root)
    assert root.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="JAX has CUDA only there")
def test_a_machine_with_a_gpu_gets_the_cuda_extra(root, monkeypatch, capsys):
    commands = []
    monkeypatch.setattr(run, "make_environment", lambda *_: root / "python")
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(subprocess, "call", lambda command, **_: commands.append(command))
    run.install_requirements("test")
    assert commands[-1][-4:] == ["--group", "test", "-e", ".[examples,cuda]"]
    assert "several gigabytes" in capsys.readouterr().out
