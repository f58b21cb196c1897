"""Reads the locks on a stack, where Pulumi lets us see them. We never remove one."""

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import backend_folder, is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.names import by_hand, full_name
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.system.debug_log import ignoring

_OPERATION = re.compile(r"in progress:\n\s*Started: (.*)\n\s*Requested By: (.*)")


class Lock(Struct, frozen=True):
    holder: str
    since: datetime | None = None

    def __str__(self) -> str:
        age = (
            f" for {format_duration((datetime.now(UTC) - self.since).total_seconds())}" if self.since else ""
        )
        return f"locked by {self.holder}{age}"


def read_locks(stack: Stack, *, strict: bool = False) -> list[Lock] | None:
    """Return the locks on a stack in a `file://` backend, and None for any other backend.

    With `strict`, raise if the folder of locks can't be listed.
    """
    folder = backend_folder(stack)
    if folder is None:
        return None
    found = []
    locks = folder / ".pulumi" / "locks"
    # The second is the layout from before stacks were kept by project.
    for place in (locks / "organization" / stack.project.name / stack.name, locks / stack.name):
        for file in _files_in(place, strict):
            lock = Lock(f"the unreadable file {file}")
            with ignoring(OSError, ValueError, KeyError, TypeError, doing="reading a lock"):
                said = json.loads(file.read_bytes())
                lock = Lock(f"{said['username']}@{said['hostname']} (pid {said['pid']})")
                lock = Lock(lock.holder, datetime.fromisoformat(said["timestamp"]).astimezone(UTC))
            if file.exists():
                found.append(lock)
    return found


def _files_in(folder: Path, strict: bool) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".json")]
    except OSError as error:
        if strict and not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise StepFailed(f"{folder} can't be listed: {error.strerror}.") from None
        return []


def read_service_lock(stack: Stack) -> list[Lock]:
    """Return the update that is in progress in Pulumi Cloud, which is that backend's lock."""
    said = ask(stack, "stack", f"--stack={full_name(stack)}", "--color=never").decode(errors="replace")
    return [
        Lock(f"{who.strip()}, whose update started {when.strip()}") for when, who in _OPERATION.findall(said)
    ]


def check_unlocked(stack: Stack, history: History) -> None:
    """Raise if the stack is locked, so that the run stops at its plan and not halfway through."""
    locks = read_service_lock(stack) if is_cloud(stack) and history.is_running() else read_locks(stack)
    if locks:
        raise StepFailed(f"{stack.id} is {' and '.join(map(str, locks))}.", unlock_advice(stack))


def unlock_advice(stack: Stack) -> str:
    return f"Wait for that run to end. If it is gone, release the lock: {by_hand(stack, 'cancel')}"


def unfinished_advice(stack: Stack) -> str:
    return f"Check in the cloud whether each took effect, then record it: {by_hand(stack, 'refresh')}"
