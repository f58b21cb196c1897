"""Chooses the Python that runs a stack's program, and keeps its bytecode out of the work tree."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.pulumi_cli.cli import environment
from pulumi_pipeline.pulumi_cli.program import sdk_probe
from pulumi_pipeline.system.cache import cache_directory
from pulumi_pipeline.system.debug_log import ignoring, output_of

_PROBE_SECONDS = 60


def program_environment(stack: Stack) -> dict[str, str]:
    """Return the environment for a Pulumi command that may run the stack's program."""
    env = environment(stack)
    project = stack.project
    is_python = project.runtime == "python"
    chosen = env.get("PULUMI_PYTHON_CMD") or env.get("PRE_COMMIT")
    # As when our own venv isn't activated.
    if is_python and not chosen and _sdk_state(_on_path(env), project.directory) == "absent":
        env["PULUMI_PYTHON_CMD"] = sys.executable
    if env.get("PYTHONDONTWRITEBYTECODE") or env.get("PYTHONPYCACHEPREFIX"):
        return env
    # A prefix hides the bytecode that is installed, so on a fresh CI runner every program would compile
    # its SDKs again. Only a Python that has none needs one.
    if is_python and _sdk_state(_python_of(project, env), project.directory) == "compiled":
        return env | {"PYTHONDONTWRITEBYTECODE": "1"}
    return env | {"PYTHONPYCACHEPREFIX": str(cache_directory() / "bytecode")}


def _python_of(project: Project, env: Mapping[str, str]) -> str | None:
    if project.toolchain == "poetry":  # Only Poetry knows where it keeps the environment.
        return None
    return str(project.virtualenv / "bin/python") if project.virtualenv else _on_path(env)


def _on_path(env: Mapping[str, str]) -> str | None:
    names = [chosen] if (chosen := env.get("PULUMI_PYTHON_CMD")) else ["python3", "python"]
    return next(filter(None, (shutil.which(name, path=env.get("PATH", "")) for name in names)), None)


@cache
def _state_if_ours(python: str) -> str | None:
    """Return the SDK's state with no process started, if this Python is our own, and otherwise None."""
    is_beside_ours = os.path.dirname(python) == os.path.dirname(sys.executable)
    is_ours = is_beside_ours and os.path.realpath(python) == os.path.realpath(sys.executable)
    return sdk_probe.sdk_state() if is_ours else None


@cache
def _sdk_state(python: str | None, folder: Path) -> str:
    """Say whether a Python's Pulumi SDK is "absent", "source" or "compiled".

    The Python is started in the project's folder, since a version manager's shim goes by that.
    """
    if python is None:
        return "absent"
    if state := _state_if_ours(python):
        return state
    with ignoring(OSError, subprocess.SubprocessError, doing=f"asking {python} for its Pulumi SDK"):
        output = output_of([python, "-B", sdk_probe.__file__], folder, _PROBE_SECONDS)
        return output.decode(errors="replace").strip().rpartition("\n")[2]
    return "absent"
