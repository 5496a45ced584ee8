"""Runs a program in an interpreter of its own."""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path


def run_script(source, *interpreter_options):
    """Run `source` as a script file in a new interpreter, assert exit status 0 and return its stdout."""
    with tempfile.TemporaryDirectory() as directory:
        script_path = Path(directory, "script.py")
        script_path.write_text(textwrap.dedent(source))
        command = [sys.executable, *interpreter_options, script_path]
        process = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert process.returncode == 0, process.stderr[-2000:]
    return process.stdout
