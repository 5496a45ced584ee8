"""Installs what a task needs into .venv, then runs it. Further arguments go to the task."""

import argparse
import collections
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTEST = ["-m", "pytest", "-q", "-n", "2"]
QUICK_PYTEST = [*PYTEST, "--quick-compiles"]
BRIDGE_TESTS = ["tests/bridge/test_bridge%s.py" % suffix for suffix in ("", "_autograd", "_state")]
CORE_TESTS = ["tests/ops/test_core_ops.py", "tests/ops/test_random.py", "tests/transforms/test_jit.py"]
CORE_TESTS += ["tests/dispatch/test_lost_writes.py", "tests/dispatch/test_processes.py"]
STUB_MODULES = ["jaxstride." + name for name in ("fft", "linalg", "special", "nn.functional")]
GPU_BENCHMARK = ["-m", "benchmarks", "--gpu", "--output", "gpu-results.jsonl"]

# `arguments` are Python's. A task with a `directory` of its own has an environment that the others cannot share.
Task = collections.namedtuple("Task", "groups arguments directory version", defaults=[".venv", None])
TASKS = {
    "example": Task("", ["-m", "jaxstride.demo"]),
    "gpt2": Task("models", [ROOT / "examples" / "gpt2.py"]),
    "resnet": Task("models", [ROOT / "examples" / "resnet.py"]),
    "smollm": Task("models", ["-m", "examples.smollm"]),
    "finetune": Task("models", ["-m", "examples.finetune"]),
    "test": Task("test", QUICK_PYTEST),
    "test-sweep": Task("test", [*PYTEST, "-m", "sweep"]),
    "test-extras": Task("test notebooks libraries", [*QUICK_PYTEST, "-m", "models or notebooks"]),
    # Without a GPU, JAX complains of its CUDA plugin at every start.
    "test-h100": Task("cuda-compiler", [*PYTEST, "-m", "h100", "tests/xla/test_h100.py"], ".venv-h100"),
    "traffic": Task("cuda-compiler models", ["-m", "benchmarks.traffic"], ".venv-h100"),
    "test-3.15": Task("oracle pytest", [*QUICK_PYTEST, *CORE_TESTS, *BRIDGE_TESTS], ".venv-3.15", "3.15"),
    "test-3.12": Task(
        "gpu-machine", [*QUICK_PYTEST, "tests/transforms/test_jit.py", *BRIDGE_TESTS], ".venv-3.12", "3.12"
    ),
    "benchmarks": Task("benchmarks", ["-m", "benchmarks"]),
    "notebooks": Task("notebooks", ["-m", "jupyterlab", "notebooks"]),
    "ruff": Task("lint", ["-m", "ruff"]),
    "mypy": Task("lint oracle", ["-m", "mypy"]),
    "stubtest": Task("lint oracle", ["-m", "mypy.stubtest", "--mypy-config-file", "pyproject.toml", *STUB_MODULES]),
    "gpu": Task("test benchmarks", None),
}
GPU_STAGES = {
    "tests": ["-m", "pytest", "-q", "-n", "logical"],
    "large": [*GPU_BENCHMARK, "large"],
    "ops": [*GPU_BENCHMARK, "breadth", "--workers", "12"],
    "bfloat16-models": [*GPU_BENCHMARK, "models", "--workers", "8", "--only", "bfloat16"],
    "float32-models": [*GPU_BENCHMARK, "models", "--workers", "4", "--only", "float32"],
}


def run_python(python, code, version=""):
    """What it prints, or None if it fails. pyenv runs only the version that it is told to."""
    try:
        process = subprocess.run([python, "-c", code], capture_output=True, env=dict(os.environ, PYENV_VERSION=version))
    except OSError:
        return None
    return None if process.returncode else process.stdout.decode().strip()


def find_python(required_version):
    """The required version. Else the one in .python-version, or this interpreter if it is newer."""
    version = required_version or (ROOT / ".python-version").read_text().strip()
    if "%d.%d" % sys.version_info[:2] == version:
        return sys.executable
    python = run_python("python" + version, "import sys; print(sys.executable)", version)
    if not python and (required_version or sys.version_info < tuple(map(int, version.split(".")))):
        sys.exit("This needs Python %s, and found no python%s. Install it, and run this again." % (version, version))
    return python or sys.executable


def make_environment(directory, required_version=None):
    """Returns its interpreter, which has pip."""
    python = directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not directory.exists() and subprocess.call([find_python(required_version), "-m", "venv", directory]):
        shutil.rmtree(directory, ignore_errors=True)
        sys.exit("This Python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv.")
    version = required_version or (ROOT / ".python-version").read_text().strip()
    if run_python(python, "import pip, sys; assert sys.version_info >= (%s)" % version.replace(".", ",")) is None:
        sys.exit("%s has no Python %s with pip. Delete that directory, and run this again." % (directory, version))
    return python


def install_requirements(name):
    task, extras = TASKS[name], "examples"
    has_gpu = sys.platform == "linux" and shutil.which("nvidia-smi")
    if name == "gpu" or (has_gpu and task.directory == ".venv" and name not in ("ruff", "mypy")):
        extras += ",cuda"
    python = make_environment(ROOT / task.directory, task.version)
    print("Installing what %s needs into %s" % (name, task.directory), flush=True)
    if (
        name not in ("example", "ruff")
        and run_python(python, "import importlib.metadata as m; m.version('torch')") is None
    ):
        print(
            "That includes PyTorch, which on Linux is a download of several gigabytes. To avoid that, stop now and "
            "install the CPU builds of torch and torchvision there, as PyTorch's site shows.",
            flush=True,
        )
    install = [python, "-m", "pip", "install", "-q"]
    requirements = [option for group in task.groups.split() for option in ("--group", group)]
    if task.groups == "gpu-machine":  # Its pip predates dependency groups, and its versions are below ours.
        commands = [[*install, "--upgrade", "pip"], install + requirements]
    else:
        commands = [[*install, *requirements, "-e", ".[%s]" % extras]]
    for command in commands:
        if subprocess.call(command, cwd=ROOT):
            sys.exit(1)
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--here", action="store_true", help="use this Python as it is, and install nothing")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for gpu, the first may be one of its stages")
    args = parser.parse_args()
    python = sys.executable if args.here else install_requirements(args.task)
    steps = [TASKS[args.task].arguments]
    if args.task == "gpu":
        stage = args.arguments.pop(0) if args.arguments else None
        if stage and stage not in GPU_STAGES:
            parser.error("the stages are %s, got %r" % (", ".join(GPU_STAGES), stage))
        steps = [GPU_STAGES[stage]] if stage else GPU_STAGES.values()
    # An example takes the user's own paths, so it runs where they are.
    directory = None if args.task in ("example", "gpt2", "resnet") else ROOT
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])))
    codes = [subprocess.call([python, *step, *args.arguments], cwd=directory, env=environment) for step in steps]
    return next(filter(None, codes), 0)


if __name__ == "__main__":
    sys.exit(main())
