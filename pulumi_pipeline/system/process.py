"""Runs a step's child process under the step's clock, and stops it without losing state."""

import fcntl
import os
import signal
import subprocess
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.errors import StepFailed, StepStopped
from pulumi_pipeline.system.background import in_background
from pulumi_pipeline.system.debug_log import LoggedProcess, ignoring
from pulumi_pipeline.system.interrupt import Interrupt

# How long a child has to end, after the one request to stop.
GRACE_SECONDS = 30.0
POLL_SECONDS = 0.05
_LONGEST_START = 10.0


class TimedOut(StepFailed):
    """The step's clock ran out."""


class Clock:
    """A step's time limit, which runs only while the step is at work. A limit of 0 is none."""

    def __init__(self, limit: float, interrupt: Interrupt | None = None) -> None:
        self.limit = limit
        self.interrupt = interrupt or Interrupt()
        # The step's process outlasted its grace, and still writes its log.
        self.left_running = False
        self._spent = 0.0
        self._since: float | None = None

    @property
    def elapsed(self) -> float:
        since = self._since
        return self._spent + (time.monotonic() - since if since is not None else 0)

    @property
    def should_stop(self) -> bool:
        return self.interrupt.requested or 0 < self.limit <= self.elapsed

    def expire(self) -> None:
        self.limit = self._spent = max(self.elapsed, POLL_SECONDS)

    def check(self) -> None:
        if self.should_stop:
            raise self.stopped()

    def stopped(self, outcome: str = "") -> StepFailed:
        """Return the error for a step that was interrupted or ran out of time. `outcome` ends its message."""
        if self.interrupt.requested:
            return StepStopped(f"Interrupted. {outcome}".strip())
        return TimedOut(
            f"Timed out after {format_duration(self.limit)}. {outcome}".strip(),
            "If it only needs longer, raise --step-timeout.",
        )

    @contextmanager
    def ticking(self, on: bool = True) -> Iterator[None]:
        """Run the clock for a block; with `on=False`, pause it."""
        was_on = self._since is not None
        self._spent, self._since = self.elapsed, time.monotonic() if on else None
        try:
            yield
        finally:
            self._spent, self._since = self.elapsed, time.monotonic() if was_on else None


def start(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    output: IO[bytes] | int,
    stdin: int = subprocess.DEVNULL,
    *,
    hide_arguments: bool = False,
    stdout: int | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a command in a session of its own, so that the terminal's Ctrl-C can't double our signal."""
    try:
        return LoggedProcess(
            command,
            hide_arguments=hide_arguments,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=output if stdout is None else stdout,
            stderr=output,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise StepFailed(f"Couldn't start {command[0]}: {error}") from None


def supervise(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    output: Path,
    clock: Clock,
    mutates: bool,
    poll: Callable[[], bool],
    is_users: bool = False,
    stdout: int | None = None,
) -> int:
    """Run a command to its end and give its exit status, or raise what `clock.stopped` gives.

    `poll` is called while it runs, and says whether the child is far enough along to stop cleanly.
    `is_users` marks a command that may be the user's own. Its arguments stay out of the debug log, and an
    interrupt goes to its whole process group, since a shell doesn't pass the signal on.
    With a descriptor for `stdout`, only its stderr goes to `output`.
    """
    clock.check()
    # A file outlives us where a pipe wouldn't.
    with os.fdopen(_open_private(output), "ab") as file:
        # The child inherits the lock, which tells a later run that this log is still being written.
        with ignoring(OSError, doing="locking a log"):
            fcntl.flock(file, fcntl.LOCK_SH)
        child = start(command, cwd, env, file, hide_arguments=is_users, stdout=stdout)
    # Popen's own wait with a timeout sleeps in turns, and so sees the end late.
    started, asked, ended = time.monotonic(), None, in_background(child.wait)
    while not wait([ended], POLL_SECONDS).done:
        ready = poll() or not mutates or time.monotonic() - started > _LONGEST_START
        if clock.interrupt.forced:
            kill_tree(child)
            raise clock.stopped("It was killed.")
        if asked is None and ready and clock.should_stop:
            asked = time.monotonic()
            if is_users:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGINT)
            else:
                child.send_signal(signal.SIGINT)
        elif asked is not None and time.monotonic() - asked > GRACE_SECONDS:
            if mutates:
                clock.left_running = True
                raise clock.stopped(
                    f"It was asked to stop, and is left running as pid {child.pid} to finish its operation, "
                    f"since killing it would lose state. Wait for it to end. It logs to {output}"
                )
            kill_tree(child)
            raise clock.stopped("It didn't stop when asked, and was killed.")
    poll()
    if asked is not None or child.returncode < 0:
        kill_tree(child)
    if asked is not None and child.returncode:
        raise clock.stopped("It stopped when asked.")
    return child.returncode


def run_by_line(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    output: Path,
    clock: Clock,
    hear: Callable[[str], None],
    *,
    mutates: bool,
    stdout: int | None = None,
) -> int:
    """Supervise a command other than Pulumi's own operations, and pass on each line that it prints."""
    tail = Tail(output)

    def poll(*, last: bool = False) -> bool:
        for line in tail.lines(last=last):
            hear(line.decode(errors="replace").rstrip("\r\n"))
        return True

    try:
        return supervise(
            command,
            cwd=cwd,
            env=env,
            output=output,
            clock=clock,
            mutates=mutates,
            poll=poll,
            is_users=True,
            stdout=stdout,
        )
    finally:
        poll(last=True)


def kill_tree(child: "subprocess.Popen[bytes]") -> None:
    """Kill a child and every process in its session.

    Pulumi's plugins have process groups of their own, so killing the group would miss them.
    """
    import psutil

    doomed = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == child.pid:
                doomed |= {process, *process.children(recursive=True)}
    for process in doomed:
        with ignoring(psutil.Error, doing="killing a process"):
            process.kill()
    child.wait()


def _open_private(path: Path) -> int:
    """Open a file for its owner alone, and make its folder again if the cache has been deleted."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)


class Tail:
    """Reads the whole lines that are added to a file, even after the file has been deleted."""

    def __init__(self, path: Path) -> None:
        self._file = os.fdopen(_open_private(path), "rb")
        weakref.finalize(self, self._file.close)
        self._file.seek(0, os.SEEK_END)
        self._partial = b""

    def lines(self, *, last: bool = False) -> Iterator[bytes]:
        for line in self._file:
            self._partial += line
            if line.endswith(b"\n"):
                whole, self._partial = self._partial, b""
                yield whole
        if last and self._partial:
            yield self._partial
