"""Installs the dependencies and plugins of projects."""

import shutil
import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.stacks.cli import find_pulumi
from pulumi_pipeline.stacks.interpreter import program_environment
from pulumi_pipeline.stacks.operations import Workplace
from pulumi_pipeline.stacks.process import POLL_SECONDS, Tail, supervise

_LINES_OF_A_FAILURE = 20
# Releases of npm each write the lock file their own way, and `checkout` would then refuse the deploy.
_DEFAULTS = {"npm_config_save": "false"}


class Dependencies(Struct, frozen=True):
    """Where a project's dependencies go, and what puts them there. Projects may share both."""

    folder: Path
    # None where `pulumi install` does it; empty where there is nothing to install.
    command: tuple[str, ...] | None = None
    env: tuple[tuple[str, str], ...] = ()


class Installer:
    """One for a run. Threads may call it side by side: only one at a time writes to a folder."""

    def __init__(self) -> None:
        self._locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()
        self._shared: dict[Dependencies, PipelineError | None] = {}

    def generate_sdks(self, stack: Stack, place: Workplace) -> None:
        """For a project's `packages`. A workspace links to them, so they come before its install."""
        _pulumi_install(stack, place, "--no-dependencies", "--no-plugins")

    def install(self, stack: Stack, dependencies: Dependencies, place: Workplace) -> None:
        with self._guard:
            lock = self._locks[dependencies.folder]
        with place.clock.ticking(on=False):
            while not lock.acquire(timeout=POLL_SECONDS):
                place.clock.check()
        try:
            if dependencies.command is None:
                _pulumi_install(stack, place)
                return
            if dependencies.command and dependencies not in self._shared:
                self._shared[dependencies] = attempt(lambda: _install_shared(stack, dependencies, place))
        finally:
            lock.release()
        if error := self._shared.get(dependencies):
            raise error
        _pulumi_install(stack, place, "--no-dependencies")


def _install_shared(stack: Stack, dependencies: Dependencies, place: Workplace) -> None:
    assert dependencies.command
    program, env = dependencies.command[0], _environment(stack) | dict(dependencies.env)
    if shutil.which(program, path=env.get("PATH")) is None:
        raise StepFailed(
            f"{program} is not on PATH, and {stack.scope} is installed with it.", f"Install {program}."
        )
    _run(dependencies.command, dependencies.folder, env, place)


def _pulumi_install(stack: Stack, place: Workplace, *flags: str) -> None:
    command = [find_pulumi(stack), "install", *flags, "--non-interactive", "--color=never"]
    _run(command, stack.project.directory, _environment(stack), place)


def _environment(stack: Stack) -> dict[str, str]:
    return _DEFAULTS | program_environment(stack)


def _run(command: Sequence[str], folder: Path, env: Mapping[str, str], place: Workplace) -> None:
    name = f"{Path(command[0]).name} {command[1]}"
    tail, last = Tail(place.log), deque[str](maxlen=_LINES_OF_A_FAILURE)

    def poll(*, ended: bool = False) -> bool:
        lines = (redact(line.decode(errors="replace").rstrip()) for line in tail.lines(last=ended))
        last.extend(filter(None, lines))
        place.working_on(f"{name}: {last[-1].strip()}" if last else name)
        return True

    try:
        status = supervise(
            command,
            cwd=folder,
            env=env,
            output=place.log,
            clock=place.clock,
            mutates=False,
            poll=poll,
            as_terminal=True,
        )
        poll(ended=True)
    finally:
        place.working_on("")
    if status:
        raise StepFailed("\n".join([f"`{name}` exited with status {status}, in {folder}.", *last]))
