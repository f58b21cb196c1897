"""Finds the Pulumi CLI, builds its environment, and asks it questions."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import IO

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.pulumi_cli.backend import (
    backend_folder,
    backend_identity,
    backend_url,
    setting,
)
from pulumi_pipeline.pulumi_cli.throttling import RATE_LIMIT, Throttled, rate_limited_tries, throttled
from pulumi_pipeline.repository.git import LOCAL_VARIABLES
from pulumi_pipeline.system.cache import recall, store
from pulumi_pipeline.system.interrupt import is_forced, is_interrupted, stop_if_interrupted
from pulumi_pipeline.system.process import kill_tree, start

OLDEST_VERSION = (3, 125, 0)
QUESTION_SECONDS = 300

_INSTALL = "Install it from https://www.pulumi.com/docs/install/ and put it on PATH."
_LONGEST_ERROR = 20_000
_SMALLEST_BINARY = 10_000_000
# These lock a stack and write its state, so only a second Ctrl-C cuts one short. They print no secrets.
_WRITING = ("stack init", "stack import", "stack rm", "state ", "refresh ")


class NoSuchStack(StepFailed):
    """The backend has no stack of that name."""


class Unready(PipelineError):
    """The machine isn't set up to run Pulumi: no CLI, login or passphrase."""


def find_pulumi(stack: Stack | None = None) -> str:
    found = shutil.which("pulumi", path=stack.env.get("PATH") if stack else None)
    if found is None:
        raise Unready("The pulumi command is not on PATH.", _INSTALL)
    found = os.path.abspath(found)
    version_of(found)
    return found


@cache
def version_of(binary: str) -> str:
    """Return the CLI's version, and raise if it is older than we support."""
    status = os.stat(binary)
    key = f"version {os.path.realpath(binary)} {status.st_size} {status.st_mtime_ns} {status.st_ino}"
    # A version manager's shim stays the same file when the version changes.
    text = recall(key, str) if status.st_size > _SMALLEST_BINARY else None
    if text is None:
        environment = os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"}
        try:
            text = _capture([binary, "version"], Path(), environment).decode(errors="replace").strip()
        except StepFailed as error:
            stop_if_interrupted()
            raise Unready(f"`{binary} version` failed: {error.message}", _INSTALL) from None
        store(key, text)
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    if not found or tuple(map(int, found.groups())) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise Unready(
            f"{binary} is version {text[:40] or 'unknown'}, and {oldest} or newer is needed.", _INSTALL
        )
    return found[0]


def environment(stack: Stack) -> dict[str, str]:
    """Return the environment variables for a Pulumi command on this stack."""
    # In a git hook these would make git, in any subfolder, look at the wrong repository.
    result = {name: value for name, value in os.environ.items() if name not in LOCAL_VARIABLES}
    return result | dict(stack.env) | {"PULUMI_DEBUG_COMMANDS": "true", "PULUMI_SKIP_UPDATE_CHECK": "true"}


def check_login(stack: Stack) -> None:
    """Raise if no backend is chosen. Pulumi would go to Pulumi Cloud unasked."""
    if not backend_url(stack):
        raise Unready(
            f"Pulumi isn't logged in to a backend, so {stack.id} can't be found.",
            "Run `pulumi login`, or set PULUMI_BACKEND_URL or PULUMI_ACCESS_TOKEN.",
        )


def check_backend_has(stack: Stack) -> None:
    """Raise `NoSuchStack` if the backend is a folder that is still empty.

    Any Pulumi command would write to that folder, so none must be started.
    """
    folder = backend_folder(stack)
    if folder and os.path.isdir(folder) and os.access(folder, os.X_OK) and not (folder / ".pulumi").exists():
        raise NoSuchStack(f"{stack.id} is not in the backend.")


def ask(
    stack: Stack,
    *arguments: str,
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    given: bytes | None = None,
) -> bytes:
    """Run a short command for a stack. Its input and answer stay in memory, since they may hold secrets."""
    if problem := stack.project.problem:
        raise StepFailed(problem.message, problem.hint)  # Under a guessed name, the stack might seem absent.
    command = [find_pulumi(stack), *arguments, "--non-interactive"]
    check_login(stack)
    for _ in rate_limited_tries(stop_if_interrupted):
        try:
            return _capture(command, cwd or stack.project.directory, environment(stack) | dict(env), given)
        except StepFailed as failure:
            stop_if_interrupted()
            error = explain(stack, failure.message)
            logging.getLogger(__name__).debug("%s: pulumi %s: %s", stack.id, arguments[0], error.message)
        if not isinstance(error, Throttled):
            break
    raise error


def _capture(command: list[str], cwd: Path, env: Mapping[str, str], given: bytes | None = None) -> bytes:
    """Run a command and return its stdout, or raise `StepFailed` with what it printed."""
    stop_if_interrupted()
    writes = " ".join(command[1:3]).startswith(_WRITING)
    must_stop = is_forced if writes else is_interrupted
    # If we are killed, its next word into a pipe would end it with the stack locked.
    with tempfile.TemporaryFile() if writes else nullcontext() as file:
        stdin = subprocess.PIPE if given else subprocess.DEVNULL
        child = start(command, cwd, env, file or subprocess.PIPE, stdin)
        if given:
            # After its first timeout, `communicate` would write no more of an input that fills the pipe.
            pipe, child.stdin = child.stdin, None
            threading.Thread(target=_feed, args=(pipe, given), daemon=True).start()
        deadline = time.monotonic() + QUESTION_SECONDS
        with child:
            while time.monotonic() < deadline and not must_stop():
                try:
                    output, errors = child.communicate(timeout=0.1)
                except subprocess.TimeoutExpired:
                    continue
                if file:
                    file.seek(0)
                    output = errors = file.read()
                if child.returncode:
                    said = errors.decode(errors="replace").strip()
                    raise StepFailed(said or f"exit status {child.returncode}")
                return output
            kill_tree(child)
    raise StepFailed(f"The backend didn't answer `pulumi {' '.join(command[1:3])}` in {QUESTION_SECONDS}s.")


def _feed(pipe: IO[bytes], given: bytes) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(given)


def explain(stack: Stack, text: str) -> PipelineError:
    """Turn what Pulumi printed into an error of ours."""
    said = "\n".join(line for line in text.splitlines() if line.startswith(("error: ", "Error: ")))
    if re.search(r"^error: no stack named '", said, re.MULTILINE):
        return NoSuchStack(f"{stack.id} is not in the backend.")
    if RATE_LIMIT in said:
        return throttled(redact(said))
    if "passphrase must be set" in said:
        return Unready(
            f"{stack.id} keeps its secrets under a passphrase, and none is set.",
            "Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE.",
        )
    if "incorrect passphrase" in said:
        variable = "PULUMI_CONFIG_PASSPHRASE" + (
            "" if setting(stack, "PULUMI_CONFIG_PASSPHRASE") else "_FILE"
        )
        return Unready(f"The passphrase is incorrect for {stack.id}.", f"Check {variable}.")
    if "PULUMI_ACCESS_TOKEN must be set" in said or "invalid access token" in said:
        return Unready(
            f"Pulumi isn't logged in to {backend_identity(stack)}.",
            "Run `pulumi login`, or set PULUMI_ACCESS_TOKEN.",
        )
    if re.search(r"^error: unable to open (bucket|state directory)", said, re.MULTILINE):
        return Unready(
            f"The backend of {stack.id} can't be opened: {redact(said.removeprefix('error: '))}",
            "Check the backend's URL and your login. A file:// folder must exist.",
        )
    return StepFailed(redact(text)[-_LONGEST_ERROR:])
