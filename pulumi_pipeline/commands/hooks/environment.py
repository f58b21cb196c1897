"""Gives a hook's process back the environment that the person pushed from."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pulumi_pipeline.repository.git import LOCAL_VARIABLES
from pulumi_pipeline.system.debug_log import ignoring, output_of

_PROBE = """\
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, json
has_us = importlib.util.find_spec("pulumi_pipeline") is not None
print(json.dumps([sys.executable, has_us, sys.version_info[:2], sys.path]))
"""
_PROBE_SECONDS = 60


class _Python(NamedTuple):
    executable: str
    has_us: bool
    version: list[int]
    path: list[str]


def restore_environment(root: Path) -> None:
    """Undo what git and pre-commit did to the environment.

    If the person's own Python has this package and there is a `tasks.py`, that Python takes over, and this
    never returns.
    """
    # In a linked worktree these mislead git in every subfolder, a program's own calls included.
    for name in LOCAL_VARIABLES:
        os.environ.pop(name, None)
    if not os.environ.get("PRE_COMMIT"):
        return
    if os.isatty(1):
        # pre-commit's terminal is replayed when the hook ends, so nobody would see a live display.
        os.environ["TERM"] = "dumb"
    if not Path(sys.prefix).name.startswith("py_env-"):
        # This Python is the person's own, so programs may fall back on it, as they do outside a hook.
        del os.environ["PRE_COMMIT"]
        return
    _leave_hook_venv()
    if (root / "tasks.py").is_file() or (root / "tasks/__init__.py").is_file():
        _use_persons_packages(root)


def _leave_hook_venv() -> None:
    ours = os.path.realpath(Path(sys.prefix, "bin"))
    folders = [folder for folder in os.get_exec_path() if os.path.realpath(folder) != ours]
    os.environ["PATH"] = os.pathsep.join(folders)
    # pre-commit overwrote VIRTUAL_ENV, but the Python on PATH shows what it was.
    python = shutil.which("python3")
    os.environ.pop("VIRTUAL_ENV", None)
    if python and (Path(python).parent.parent / "pyvenv.cfg").is_file():
        os.environ["VIRTUAL_ENV"] = str(Path(python).parent.parent)


def _use_persons_packages(root: Path) -> None:
    """Make the person's own packages importable, since `tasks.py` may need some that the hook lacks."""
    names = (os.environ.get("PULUMI_PYTHON_CMD"), "python3", str(root / ".venv/bin/python"))
    pythons = []
    for python in (_probe(name, root) for name in names if name):
        if python and python.has_us:
            os.execv(python.executable, [python.executable, "-P", "-m", "pulumi_pipeline", *sys.argv[1:]])
        if python and python.version == list(sys.version_info[:2]):
            pythons.append(python)
    # After our own, so that they replace nothing of ours.
    sys.path += [folder for python in pythons for folder in python.path if folder not in sys.path]


def _probe(name: str, root: Path) -> _Python | None:
    """Ask a Python about itself. Return None if it can't be run."""
    errors = (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError)
    with ignoring(*errors, doing=f"asking {name} for its packages"):
        output = output_of([name, "-B", "-c", _PROBE], root, _PROBE_SECONDS)
        return _Python(*json.loads(output.splitlines()[-1]))
    return None
