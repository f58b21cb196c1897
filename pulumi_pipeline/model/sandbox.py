"""A sandbox is a named set of short-lived copies of stacks. Each copy carries its own record."""

import re
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from pulumi_pipeline.model.errors import PipelineError

RECORD_VERSION = 1

# Short, and with single hyphens, since programs put the stack's name into the names of resources.
_MARK = "-sbx-"
_STAMP_START = "[pulumi-pipeline-sandbox/"
_STAMP_REST = re.compile(r"(\d{1,6}) (\{.*\})\]")
_LONGEST_NAME = 40

_Time = Annotated[datetime, Meta(tz=True)]


def check_sandbox_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name) or len(name) > _LONGEST_NAME:
        raise PipelineError(
            f"{name[:200]!r} can't be a sandbox's name.",
            f"Use up to {_LONGEST_NAME} letters, digits and . _ -, like pr-42.",
        )
    if _MARK in f"-{name}":
        raise PipelineError(f"A sandbox's name can't have the word `sbx` before a hyphen, as {name} does.")


def copy_name(base: str, sandbox: str) -> str:
    return f"{base}{_MARK}{sandbox}"


def split_copy_name(stack: str) -> tuple[str, str] | None:
    """Return the base's name and the sandbox's, if the name looks like a copy's.

    Only its record proves that.
    """
    base, _, sandbox = stack.rpartition(_MARK)
    return (base, sandbox) if base and sandbox else None


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Describes one copy. It is stored in the message of each of its updates, so only add to it."""

    sandbox: str
    project: str
    scope: str
    base: str
    # The last two parts of origin's address, since one backend may serve several repositories.
    repository: str = ""
    who: str = ""
    created: _Time | None = None
    updated: _Time | None = None
    until: _Time | None = None
    # Its declared producers. The config that declared them may be gone by the time it is destroyed.
    needs: tuple[str, ...] = ()

    @property
    def step(self) -> str:
        return f"{self.scope}/{self.base}"

    def stamp(self) -> str:
        text = msgspec.json.encode(self).decode().replace(_STAMP_START, f"\\u005b{_STAMP_START[1:]}")
        return f"{_STAMP_START}{RECORD_VERSION} {text}]"


def read_record(message: str, stack: str) -> Record | None:
    """Read the record at the end of an update's message, if it has one for the stack of this name."""
    _, start, rest = message.rpartition(_STAMP_START)
    found = _STAMP_REST.fullmatch(rest) if start else None
    if found is None:
        return None
    if int(found[1]) > RECORD_VERSION:
        raise PipelineError(f"{stack} is in a sandbox of a newer release.", "Upgrade pulumi-pipeline.")
    try:
        record = msgspec.json.decode(found[2], type=Record)
    except msgspec.MsgspecError as error:
        raise PipelineError(f"The sandbox record of {stack} can't be read: {error}.") from None
    return record if copy_name(record.base, record.sandbox) == stack else None


class Copy(Struct, frozen=True):
    """What a stack needs to stand in for its base in a sandbox."""

    record: Record
    # The stack whose file it takes its config from.
    config_of: str
    # Each name by which its program could refer to the base of a copy in the same sandbox.
    members: frozenset[str] = frozenset()

    def base_of(self, reference: str) -> str:
        """Take the sandbox's name out of a reference that a program built from its own stack's name."""
        start, slash, stack = reference.rpartition("/")
        return start + slash + stack.replace(copy_name("", self.record.sandbox), "")

    def redirect(self, reference: str) -> str:
        """Return the stack for a StackReference to read: the sandbox's copy, or else the base."""
        base = self.base_of(reference)
        return copy_name(base, self.record.sandbox) if base in self.members else base
