"""Installs the dependencies and plugins of projects."""

import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.pulumi_cli.cli import find_pulumi
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.pulumi_cli.program.interpreter import program_environment
from pulumi_pipeline.system.process import run_by_line

_LINES_OF_A_FAILURE = 20
# Releases of npm each write the lock file their own way, and `checkout` would then refuse the deploy.
_DEFAULTS = {"npm_config_save": "false"}


class Dependencies(Struct, frozen=True):
    """Where a project's dependencies go, and what puts them there. Projects may share both."""

    folder: Path
    # None where `pulumi install` does it; empty where there is nothing to install.
    command: tuple[str, ...] | None = None
    env: tuple[tuple[str, str], ...] = ()


def run_installer(stack: Stack, dependencies: Dependencies, place: StepEnvironment) -> None:
    assert dependencies.command
    program, env = dependencies.command[0], _environment(stack) | dict(dependencies.env)
    if shutil.which(program, path=env.get("PATH")) is None:
        raise StepFailed(
            f"{program} is not on PATH, and {stack.scope} is installed with it.", f"Install {program}."
        )
    _run(dependencies.command, dependencies.folder, env, place)


def pulumi_install(stack: Stack, place: StepEnvironment, *flags: str) -> None:
    command = [find_pulumi(stack), "install", *flags, "--non-interactive", "--color=never"]
    _run(command, stack.project.directory, _environment(stack), place)


def _environment(stack: Stack) -> dict[str, str]:
    return _DEFAULTS | program_environment(stack)


def _run(command: Sequence[str], folder: Path, env: Mapping[str, str], place: StepEnvironment) -> None:
    name = f"{Path(command[0]).name} {command[1]}"
    last = deque[str](maxlen=_LINES_OF_A_FAILURE)

    def hear(line: str) -> None:
        if line.strip():
            last.append(redact(line.rstrip()))
            place.working_on(f"{name}: {last[-1].strip()}")

    place.working_on(name)
    try:
        status = run_by_line(command, folder, env, place.log, place.clock, hear, mutates=False)
    finally:
        place.working_on("")
    if status:
        raise StepFailed("\n".join([f"`{name}` exited with status {status}, in {folder}.", *last]))
