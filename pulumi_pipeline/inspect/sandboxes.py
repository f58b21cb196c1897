"""The sandboxes, as `status` shows them."""

from datetime import datetime

from msgspec import Struct

from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.estate.sandboxes import find_sandboxes


class SandboxStatus(Struct, frozen=True):
    name: str
    # The ids of the stacks that it has a copy of.
    steps: tuple[str, ...]
    who: str
    created: datetime | None
    until: datetime | None
    expired: bool


def read_sandboxes(estate: Estate) -> tuple[SandboxStatus, ...]:
    return tuple(
        SandboxStatus(
            each.name,
            tuple(sorted(stack.id for stack in each.copies)),
            each.who,
            each.created,
            each.until,
            each.expired,
        )
        for each in find_sandboxes(estate)
    )
