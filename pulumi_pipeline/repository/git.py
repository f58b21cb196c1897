"""Runs git: never with a prompt, and over the network never without a time limit."""

import logging
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Collection
from pathlib import Path

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.system.debug_log import LoggedProcess, ignoring
from pulumi_pipeline.system.interrupt import stop_if_interrupted

NETWORK_TIMEOUT = 30.0

# Those of `git rev-parse --local-env-vars` that tie git to one repository. Git sets some for its hooks.
LOCAL_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in [
        "ALTERNATE_OBJECT_DIRECTORIES",
        "COMMON_DIR",
        "CONFIG",
        "DIR",
        "GRAFT_FILE",
        "IMPLICIT_WORK_TREE",
        "INDEX_FILE",
        "INTERNAL_SUPER_PREFIX",
        "NO_REPLACE_OBJECTS",
        "OBJECT_DIRECTORY",
        "PREFIX",
        "REPLACE_REF_BASE",
        "SHALLOW_FILE",
        "WORK_TREE",
    ]
)

_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}


class GitError(PipelineError):
    # None unless git ran to its end.
    status: int | None = None


class GitFailed(GitError):
    def __init__(self, verb: str, said: str, status: int | None) -> None:
        super().__init__(f"git {verb} failed: {said}".strip())
        self.verb, self.said, self.status = verb, said, status


def authenticate(url: str, header: str) -> None:
    """Have this process's git commands send this one HTTP header to addresses under `url`."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    # An empty value drops the headers that the clone's config has.
    for number, value in enumerate(("", header), first):
        _ENVIRONMENT[f"GIT_CONFIG_KEY_{number}"] = f"http.{url}.extraheader"
        _ENVIRONMENT[f"GIT_CONFIG_VALUE_{number}"] = value
    _ENVIRONMENT["GIT_CONFIG_COUNT"] = str(first + 2)


def find_root(start: Path) -> Path | None:
    """Return the nearest folder, from `start` up, that is the top of a work tree."""
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


class Git:
    def __init__(self, root: Path) -> None:
        if shutil.which("git") is None:
            raise GitError("git is not installed, or not on PATH.", "Install git 2.31 or newer.")
        self.root = root

    def start(
        self, *arguments: str, stdin: bool = False, unset: Collection[str] = ()
    ) -> "subprocess.Popen[bytes]":
        """Start git with piped output, for reading more than should be held in memory."""
        return LoggedProcess(
            ["git", *arguments],
            cwd=self.root,
            env={name: value for name, value in os.environ.items() if name not in unset} | _ENVIRONMENT,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # With no terminal of its own, ssh can't prompt either.
            start_new_session=True,
        )

    def fields(self, *arguments: str, unset: Collection[str] = ()) -> list[str]:
        """Run a command that was given `-z`, and return the fields of its output."""
        output = _output_of(self.start(*arguments, unset=unset), arguments)
        return [field for field in os.fsdecode(output).split("\0") if field]

    def read(self, *arguments: str, stdin: bytes | None = None, timeout: float | None = None) -> bytes:
        return _output_of(self.start(*arguments, stdin=stdin is not None), arguments, stdin, timeout)

    def run(self, *arguments: str, stdin: bytes | None = None, timeout: float | None = None) -> str:
        return os.fsdecode(self.read(*arguments, stdin=stdin, timeout=timeout)).rstrip("\n")

    def ask(self, *arguments: str) -> str | None:
        """Run a command and return its output, or None if it fails."""
        try:
            return self.run(*arguments)
        except GitFailed as error:
            if error.said:
                logging.getLogger(__name__).debug("Took this for a no: %s", error.message)
            return None


def _output_of(
    process: "subprocess.Popen[bytes]",
    arguments: tuple[str, ...],
    stdin: bytes | None = None,
    timeout: float | None = None,
) -> bytes:
    verb = next((word for word in arguments if word[:1] != "-" and "=" not in word), "")
    with process:
        try:
            output, errors = _communicate(process, stdin, timeout)
        except BaseException as error:
            with ignoring(OSError, doing="stopping git"):
                os.killpg(process.pid, signal.SIGTERM)
            if isinstance(error, subprocess.TimeoutExpired):
                logging.getLogger(__name__).debug("git %s was stopped after %gs", verb, timeout)
                raise GitError(f"git {verb} got no answer in {timeout:g}s.") from None
            raise
    if process.returncode:
        raise GitFailed(verb, redact(errors.decode(errors="replace").strip()), process.returncode)
    return output


def _communicate(
    process: "subprocess.Popen[bytes]", stdin: bytes | None, timeout: float | None
) -> tuple[bytes, bytes]:
    """Wait for git's output. With a time limit, as on the network, an interrupt also ends the wait."""
    if timeout is None:
        return process.communicate(stdin)
    deadline = time.monotonic() + timeout
    while True:
        try:
            return process.communicate(stdin, 0.1)
        except subprocess.TimeoutExpired:
            stop_if_interrupted()
            if time.monotonic() > deadline:
                raise
            stdin = None
