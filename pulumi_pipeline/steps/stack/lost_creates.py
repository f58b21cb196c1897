"""Creates whose answer never came. Pulumi takes each for one that did nothing, and keeps no record of it."""

import re
from collections.abc import Sequence

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.operations.events import Error
from pulumi_pipeline.pulumi_cli.operations.retries import may_have_acted

# How Pulumi tells of a plugin that went away in the middle of a call.
_DIED = re.compile(r"error reading from server: |transport is closing|exited prematurely|code = Unavailable")


def has_died(errors: Sequence[str]) -> bool:
    """Whether a provider did. Nothing says how far it got, so the operation isn't made again."""
    return any(map(_DIED.search, errors))


def lost_creates_advice(plan: Plan | None, errors: Sequence[Error]) -> str:
    lost = {error.resource for error in errors if has_died([error]) or may_have_acted([error])}
    doubtful = [
        f"{change.name} ({change.type})"
        for change in (plan.resources if plan else ())
        if change.op in ("create", "replace") and change.name in lost
    ]
    if not doubtful:
        return ""
    return (
        f"No answer came to the create of {some(doubtful, 20)}. It may exist in the cloud, and Pulumi's "
        "state doesn't have it. Look for it there, and delete or import it, or a deploy makes a second."
    )
