"""What `doctor` reports. These types are its JSON: only add to them."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.wording import some


class Finding(Struct, frozen=True):
    """One problem, or one thing that couldn't be checked.

    `mend` says how to fix it. Where one command does that, `mend` introduces that `command`.
    """

    verdict: Literal["problem", "unchecked"]
    steps: tuple[str, ...]
    message: str
    mend: str = ""
    command: str = ""
    # This kind of backend can never be checked for it, so it doesn't fail the run.
    inherent: bool = False


class Check(Struct, frozen=True):
    name: str
    verdict: Literal["ok", "problem", "unchecked"]
    detail: str
    findings: tuple[Finding, ...]


class Diagnosis(Struct, frozen=True, kw_only=True):
    schema: int = 1
    checks: tuple[Check, ...]
    ok: bool
    notes: tuple[str, ...] = ()


def conclude(name: str, findings: Iterable[Finding], detail: str = "") -> Check:
    found = tuple(
        replace(each, message=redact(each.message), mend=redact(each.mend), command=redact(each.command))
        for each in sorted(findings, key=lambda each: each.verdict != "problem")
    )
    return Check(name, found[0].verdict if found else "ok", redact(detail), found)


def unread(steps: Collection[str]) -> Iterator[Finding]:
    if steps:
        yield Finding("unchecked", tuple(steps), f"The state of {some(steps)} couldn't be read.")
