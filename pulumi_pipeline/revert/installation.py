"""Installs an old commit's dependencies in its temporary work tree, and never in the user's environment."""

import os
import shutil
import sys
import threading
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import setting
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.pulumi_cli.program.installing import Dependencies, pulumi_install, run_installer
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.package_workspaces import dependencies_of


def with_own_python(estate: Estate, stack: Stack) -> Stack:
    """Keep a Python program from importing today's code, and its installer from changing the user's Python.

    A project that lists dependencies and names no virtual environment is given one beside its work tree.
    """
    if stack.project.runtime != "python" or stack.pin is None:
        return stack
    env = dict(stack.env)
    if paths := _import_paths(estate.root, stack.pin.root, setting(stack, "PYTHONPATH")):
        env["PYTHONPATH"] = paths
    if venv := _temporary_venv(estate, stack):
        env |= {
            "VIRTUAL_ENV": str(venv),
            "UV_PROJECT_ENVIRONMENT": str(venv),
            "PULUMI_PYTHON_CMD": str(venv / "bin/python"),
            "PATH": os.pathsep.join([str(venv / "bin"), setting(stack, "PATH")]),
        }
    return replace(stack, env=env)


def _import_paths(clone: Path, tree: Path, given: str) -> str:
    """Return `PYTHONPATH` for the old tree, or nothing if it needs no change.

    Folders of the clone that are on it, or that are installed as editable, become those of the old tree.
    """

    def moved(path: str) -> str:
        if not Path(path).is_relative_to(clone):
            return path
        old = tree / Path(path).relative_to(clone)
        return str(old) if old.is_dir() else path

    listed = given.split(os.pathsep) if given else []
    editable = [path for path in sys.path if path not in (*listed, str(clone)) and moved(path) != path]
    paths = [moved(path) for path in (*listed, *editable)]
    return os.pathsep.join(paths) if paths != listed else ""


def _dependencies(estate: Estate, stack: Stack) -> Dependencies:
    assert stack.pin is not None
    return dependencies_of(replace(estate, root=stack.pin.root), stack.project)


def _temporary_venv(estate: Estate, stack: Stack) -> Path | None:
    assert stack.pin is not None
    dependencies, tree = _dependencies(estate, stack), stack.pin.root
    if stack.project.runtime != "python" or stack.project.virtualenv or dependencies.command == ():
        return None
    return tree.parent / "venvs" / dependencies.folder.relative_to(tree) / "venv"


class Installer:
    """Installs each project once, and lets one step at a time write to a folder."""

    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._locks: dict[Path, threading.Lock] = {}
        self._done: set[Path | Dependencies] = set()

    def install(self, stack: Stack, place: StepEnvironment) -> None:
        dependencies = _dependencies(self._estate, stack)
        with self._locks.setdefault(dependencies.folder, threading.Lock()):
            if stack.project.directory in self._done:
                return
            self._make_venv(stack, place)
            if self._takes_the_users_venv(stack):
                dependencies = replace(dependencies, command=())
            if dependencies.command and stack.project.has_packages:
                # A workspace links to the SDKs that Pulumi generates for a project's `packages`.
                pulumi_install(stack, place, "--no-dependencies", "--no-plugins")
                self._done.discard(dependencies)
            if dependencies.command and dependencies not in self._done:
                run_installer(stack, dependencies, place)
                self._done.add(dependencies)
            pulumi_install(stack, place, *(() if dependencies.command is None else ("--no-dependencies",)))
            self._done.add(stack.project.directory)

    def _make_venv(self, stack: Stack, place: StepEnvironment) -> None:
        venv = _temporary_venv(self._estate, stack)
        if venv and not venv.exists():
            python = os.environ.get("PULUMI_PYTHON_CMD") or shutil.which("python3") or sys.executable
            command = (python, "-m", "venv", str(venv))
            run_installer(stack, Dependencies(stack.project.directory, command), place)

    def _takes_the_users_venv(self, stack: Stack) -> bool:
        """Link in the user's virtual environment where the project lists nothing to build one from.

        One outside the repository is the user's own too. Nothing is installed in either.
        """
        assert stack.pin is not None
        project, venv, tree = stack.project, stack.project.virtualenv, stack.pin.root
        if venv is None:
            return False
        if venv.is_symlink() or not venv.is_relative_to(tree.parent):
            return True
        program = project.main if project.main and project.main.is_dir() else project.directory
        if project.toolchain in ("uv", "poetry") or (program / "requirements.txt").exists() or venv.exists():
            return False
        own = self._estate.root / os.path.relpath(venv, tree)
        if own.is_dir():
            venv.parent.mkdir(parents=True, exist_ok=True)
            venv.symlink_to(own)
        return own.is_dir()
