"""Helpers for the debug log that `--verbose` shows.

Any module may call `logging.getLogger(__name__).debug(...)`. The handler in `commands/verbose.py` masks the
secrets that are known by then, so never log a value from state, config or a user's command.
"""

import logging
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import TracebackType
from typing import Any

PACKAGE_LOGGER = logging.getLogger("pulumi_pipeline")
# A `tasks.py` may turn on debug logging for everything, and its handlers would mask nothing.
PACKAGE_LOGGER.setLevel(logging.WARNING)

_log = logging.getLogger(__name__)


class LoggedProcess(subprocess.Popen[bytes]):
    """A child process that logs its command when it starts, and its status and time when it is waited for.

    Pass `hide_arguments` for a user's command, whose arguments may hold secrets that we don't know.
    """

    def __init__(self, command: Sequence[str], *, hide_arguments: bool = False, **options: Any) -> None:
        self._started: float | None = time.monotonic()
        super().__init__(command, **options)
        self._program = os.path.basename(command[0])
        # Quoting could change how a secret is spelt, so only the words with a space get plain quotes.
        words = (f"'{word}'" if " " in word else word for word in map(str, command[1:]))
        arguments = "(arguments not shown)" if hide_arguments else " ".join(words)
        folder = options.get("cwd") or "."
        _log.debug("pid %d starts in %s: %s %s", self.pid, folder, self._program, arguments)

    def wait(self, timeout: float | None = None) -> int:
        status = super().wait(timeout)
        started, self._started = self._started, None
        if started is not None:
            seconds = time.monotonic() - started
            _log.debug(
                "pid %d (%s) ends with status %d after %.2fs", self.pid, self._program, status, seconds
            )
        return status


def output_of(
    command: Sequence[str], cwd: os.PathLike[str], seconds: float, env: Mapping[str, str] | None = None
) -> bytes:
    """Run a short command and return its output. Raise `SubprocessError` if it fails or runs out of time."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with LoggedProcess(command, hide_arguments=False, cwd=cwd, env=env, **pipes) as child:
        try:
            output, _ = child.communicate(timeout=seconds)
        finally:
            child.kill()
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command[0])
    return output


class ignoring(suppress):
    """Like `contextlib.suppress`, but log the error. `doing` finishes the words "Ignored an error while".

    Plain `suppress` is for an error that is only an answer, such as a process that has already ended.
    """

    def __init__(self, *errors: type[BaseException], doing: str) -> None:
        super().__init__(*errors)
        self._doing = doing

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        is_ignored = bool(super().__exit__(kind, error, trace))
        if is_ignored:
            _log.debug("Ignored an error while %s: %s: %s", self._doing, type(error).__name__, error)
        return is_ignored
