"""What a step written in Python can do, and how users' code is run under a step's clock."""

import inspect
import os
import re
import shlex
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pulumi_pipeline.model.errors import PipelineError, StepFailed, did_you_mean
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Action, Operation, ResourceChange
from pulumi_pipeline.pulumi_cli.handle import automation_stack
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.repository.git import LOCAL_VARIABLES
from pulumi_pipeline.system import process
from pulumi_pipeline.system.background import in_background
from pulumi_pipeline.workspace.discovery.estate import Estate

if TYPE_CHECKING:
    from pulumi.automation import Stack

T = TypeVar("T")

_ACTIVE: ContextVar["StepContext | None"] = ContextVar("active step", default=None)
# Python's audit events for a change to a file, with how many of their arguments are paths.
_WRITES = {"open": 1, "os.remove": 1, "os.rename": 2}
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""")
_SHELL_SYNTAX = re.compile(r"[|&;<>`]+|\$[\w{(]+|\n")


class StepContext:
    """The first argument of a Python step. The engine makes it."""

    def __init__(
        self,
        step: str,
        action: Action,
        estate: Estate,
        place: StepEnvironment,
        confirm: Callable[[str], bool],
    ) -> None:
        self.step = StepId(step)
        self.action = action
        self.root = estate.root
        self._estate = estate
        self._place = place
        self._confirm = confirm
        self._changes: list[ResourceChange] = []
        self._written: set[str] = set()
        self._unfinished_line = ""

    @property
    def stopping(self) -> bool:
        """Whether the step should stop: its time is up, or the run was interrupted.

        Check it in long loops.
        """
        return self._place.clock.should_stop

    def log(self, text: str) -> None:
        """Show text under the step's name, and keep it in its log. `print` does the same."""
        self._keep(text)
        self._place.say(text)

    def report_change(self, name: str, op: Operation = "update") -> None:
        """Put a change in the plan (during `diff`) or the report. The gates judge it as a resource's."""
        if op not in ("create", "import", "update", "replace", "delete"):
            raise StepFailed(f"{op!r} is not an operation.", "Give create, update, replace or delete.")
        self._changes.append(ResourceChange(op, f"urn:step:{self.step}::{name}", "step", str(name)))

    def run(
        self, command: str | Sequence[str], *, cwd: str | Path = ".", env: Mapping[str, str] | None = None
    ) -> None:
        """Run a command, with no shell, from the repository root. The step fails if it does."""
        words = _words(command)
        inherited = {name: value for name, value in os.environ.items() if name not in LOCAL_VARIABLES}
        env = inherited | self._estate.config.settings_for(self.step).env | dict(env or {})
        place, last_lines = self._place, deque[str](maxlen=10)

        def say(line: str) -> None:
            last_lines.append(line)
            place.say(line)

        status = process.run_by_line(
            words, self.root / cwd, env, place.log, place.clock, say, mutates=self.action != "diff"
        )
        self._place.clock.check()
        if status:
            raise StepFailed("\n".join([f"{words[0]} exited with status {status}.", *last_lines]))

    def confirm(self, question: str) -> bool:
        """Ask the person, with the clock stopped. True under `--yes`; false when nobody is there."""
        with self._place.clock.ticking(False):
            return self._confirm(f"{self.step}: {question}")

    def stack(self, step: str) -> "Stack":
        """Return the Automation API's handle on a stack.

        It gives secrets in the clear, and no gate sees it.
        """
        if step not in self._estate.stacks:
            raise StepFailed(f"There is no stack {step}.", did_you_mean(step, self._estate.stacks))
        return automation_stack(self._estate.stacks[step])

    def _keep(self, text: str) -> None:
        with self._place.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(redact(text) + "\n")

    def _print(self, text: str) -> None:
        whole, newline, self._unfinished_line = (self._unfinished_line + text).rpartition("\n")
        if newline:
            self.log(whole)


def _words(command: str | Sequence[str]) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    if not words:
        raise StepFailed("The command is empty.")
    # Passed on as an argument, `> file`, `&& next` or a second line would be dropped, yet the step pass.
    unquoted = _QUOTED.sub("_", command.strip()) if isinstance(command, str) else ""
    if found := _SHELL_SYNTAX.search(unquoted):
        syntax = found[0].strip() or "a line break"
        raise StepFailed(
            f"{command!r} has {syntax}, but no shell runs it.", 'Quote it, or write ["sh", "-c", "..."].'
        )
    return words


def active_context() -> StepContext | None:
    return _ACTIVE.get()


def reported_changes(context: StepContext) -> tuple[ResourceChange, ...]:
    return tuple(context._changes)


def written_files(context: StepContext) -> set[str]:
    """Return a live set of the paths that the step's Python code writes or removes.

    What a child process writes isn't seen.
    """
    _watch_writes()
    return context._written


@cache
def _watch_writes() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _WRITES and (context := _ACTIVE.get()):
            if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
                return
            paths = (each for each in arguments[: _WRITES[event]] if not isinstance(each, int))
            context._written.update(os.path.abspath(os.fsdecode(path)) for path in paths)

    sys.addaudithook(note)


def call_under_clock(context: StepContext, function: Callable[[], T]) -> T:
    """Run the user's code under the step's time limit, and return its value.

    Code that ignores a request to stop is left running.
    """
    clock = context._place.clock

    def call() -> T:
        _ACTIVE.set(context)
        try:
            return check_it_ran(function())
        finally:
            if context._unfinished_line:
                context._print("\n")

    clock.check()
    called = in_background(call)
    while not called.done() and not clock.should_stop:
        wait([called], process.POLL_SECONDS)
    # A little over the grace, so that a command in `run` reports for itself first.
    deadline = time.monotonic() + process.GRACE_SECONDS + 1
    while not called.done() and time.monotonic() < deadline and not clock.interrupt.forced:
        wait([called], process.POLL_SECONDS)
    if not wait([called], 1).done:
        raise clock.stopped("Its function didn't return, and ends with this run.")
    error = called.exception()
    if isinstance(error, PipelineError):
        raise error
    if error is not None:
        context._keep("".join(traceback.format_exception(error)))
        cause = describe(error, context.root)
        raise clock.stopped(cause) if clock.should_stop else StepFailed(cause)
    clock.check()
    return called.result()


def check_it_ran(value: T) -> T:
    """Raise if a call returned a coroutine or a generator, whose body never ran."""
    if inspect.iscoroutine(value) or inspect.isgenerator(value) or inspect.isasyncgen(value):
        if inspect.iscoroutine(value):
            value.close()
        raise StepFailed(
            "Its function is async or a generator, so calling it ran nothing.",
            "Make it a plain function. That may call asyncio.run().",
        )
    return value


def describe(error: BaseException, root: Path) -> str:
    """Describe an error, with the last line of the repository's own code that it passed through."""
    places = [
        f" ({os.path.relpath(frame.filename, root)}:{frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(root)
        and not {"site-packages", "pulumi_pipeline"} & set(Path(frame.filename).relative_to(root).parts)
    ]
    return f"{type(error).__name__}{''.join(places[-1:])}: {error}".removesuffix(": ")
