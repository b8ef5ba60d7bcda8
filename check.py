"""Install aeromap and its development tools into .venv, then lint, type-check and test it.

uv selects the interpreter that .python-version names, whichever one runs this script.
npm installs the linter and the type checker of the viewer's JavaScript into node_modules.
Command-line arguments are passed to pytest.
"""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
EXECUTABLE_DIRECTORY = "Scripts" if os.name == "nt" else "bin"
UV_PYTHON = ROOT / ".uv" / EXECUTABLE_DIRECTORY / "python"
PYTHON = ROOT / ".venv" / EXECUTABLE_DIRECTORY / "python"
NPM = shutil.which("npm")  # It is npm.cmd on Windows.
INSTALL_COMMANDS = (
    [UV_PYTHON, "-m", "pip", "install", "--quiet", "uv"],
    [UV_PYTHON, "-m", "uv", "venv", "--quiet", "--seed", "--allow-existing"],
    [UV_PYTHON, "-m", "uv", "pip", "install", "-p", ".venv", "-e", ".[dev]"],
    [NPM, "install", "--prefer-offline", "--loglevel=error"],
)
LINT_COMMANDS = (
    [PYTHON, "-m", "ruff", "check", "."],
    [PYTHON, "-m", "ruff", "format", "--check", "."],
    [PYTHON.with_name("lint-imports")],
    [NPM, "run", "--silent", "check"],
)
# Otherwise every pytest worker compiles PyTorch. The excluded directories are over a quarter of the
# installed source. Python caches the few modules of them that are used when it imports them.
UNUSED_SOURCE_PATTERN = r"[/\\](tests|testing|pipelines|modular_pipelines)[/\\]"
COMPILE_COMMAND = [PYTHON, "-m", "compileall", "-qq", "-j0", "-x", UNUSED_SOURCE_PATTERN, ".venv"]
PYTEST_OPTIONS = ["--numprocesses=logical", "--maxprocesses=8", "--dist=worksteal"]
# pytest-xdist starts one worker per core, so each worker gets one thread.
THREAD_LIMITS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def run_commands(commands: Iterable[Sequence[Any]]) -> int:
    """Return the exit status of the first command that fails, or 0."""
    return next(filter(None, map(subprocess.call, commands)), 0)


def run_checks(pytest_arguments: list[str]) -> int:
    """Return the exit status of the first step that fails, or 0."""
    if not NPM:
        print("npm is not on PATH; the checks of the viewer need Node.js 26", file=sys.stderr)
        return 1
    os.chdir(ROOT)
    os.environ.update(THREAD_LIMITS)
    # With it, each of the tests' many subprocesses would compile aeromap again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if not (ROOT / ".uv").exists():
        venv.create(".uv", with_pip=True, symlinks=os.name != "nt")
    if status := run_commands(INSTALL_COMMANDS):
        return status
    with subprocess.Popen(COMPILE_COMMAND):
        if status := run_commands(LINT_COMMANDS):
            return status
    with subprocess.Popen([PYTHON, "-m", "mypy"], stdout=subprocess.PIPE, text=True) as mypy:
        status = subprocess.call([PYTHON, "-m", "pytest", *PYTEST_OPTIONS, *pytest_arguments])
        print("mypy:", mypy.communicate()[0], end="")
    return status or mypy.returncode


if __name__ == "__main__":
    sys.exit(run_checks(sys.argv[1:]))
