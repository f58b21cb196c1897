"""The locks on a stack, where Pulumi lets us see them. We never remove one."""

import json
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import backend_folder
from pulumi_pipeline.stacks.cli import by_hand


class Lock(Struct, frozen=True):
    holder: str
    since: datetime | None = None

    def __str__(self) -> str:
        age = (
            f" for {format_duration((datetime.now(UTC) - self.since).total_seconds())}" if self.since else ""
        )
        return f"locked by {self.holder}{age}"


def read_locks(stack: Stack) -> list[Lock] | None:
    """None for a backend other than `file://`, whose lock files the CLI doesn't show."""
    folder = backend_folder(stack)
    if folder is None:
        return None
    found = []
    locks = folder / ".pulumi" / "locks"
    # The second is the layout from before stacks were kept by project.
    for place in (locks / "organization" / stack.project.name / stack.name, locks / stack.name):
        for file in sorted(place.glob("*.json")):
            lock = Lock(f"the unreadable file {file}")
            with suppress(OSError, ValueError, KeyError, TypeError):
                said = json.loads(file.read_bytes())
                lock = Lock(f"{said['username']}@{said['hostname']} (pid {said['pid']})")
                lock = Lock(lock.holder, datetime.fromisoformat(said["timestamp"]).astimezone(UTC))
            if file.exists():
                found.append(lock)
    return found


def unlock_advice(stack: Stack) -> str:
    return f"Wait for that run to end. If it is gone, release the lock: {by_hand(stack, 'cancel')}"


def unfinished_advice(stack: Stack) -> str:
    return f"Check in the cloud whether each took effect, then record it: {by_hand(stack, 'refresh')}"
