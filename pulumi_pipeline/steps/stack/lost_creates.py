"""Finds and records the creates that failed, and that may have made their object all the same.

Pulumi takes such a create for one that did nothing, and keeps no record of it. So we keep one in the stack's
history, which the `lost-creates` gate reads.
"""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote

from pulumi_pipeline.model.history import LOST_CREATE_MARK, Update
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, is_provider, name_in, short_name
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome
from pulumi_pipeline.pulumi_cli.operations.retries import may_have_acted
from pulumi_pipeline.pulumi_cli.state.export import Deployment

_MARK = re.compile(rf"{re.escape(LOST_CREATE_MARK)}([^\s\[\]]+)\]")
_MOST_MARKS = 50
HOW_TO_IMPORT = (
    "Look for it there. If it exists, delete it, or give its id to the resource as the `import` option."
)


def lost_creates(begun: Iterable[EngineStep], outcome: Outcome, state: Deployment | None) -> list[str]:
    """Return, as `type::name`, each create that may have made an object of which the state has no trace."""
    doubtful = {error.resource for error in outcome.errors if may_have_acted(error)}
    recorded = {each.urn for each in outcome.plan.resources if each.op in ("create", "replace")}
    recorded.update(state.pending_creates if state else ())
    # A provider may hand back a half-made object along with its error, and the next `up` then finishes it.
    resources = state.resources if state else ()
    ids = {each.urn: each.id for each in resources if not (each.delete or each.pending_replacement)}
    return sorted(
        short_name(step.urn)
        for step in begun
        if step.op in ("create", "create-replacement")
        and name_in(step.urn) in doubtful
        and not (step.urn in recorded or is_provider(step.type))
        and ids.get(step.urn) in (None, step.old.id if step.old else None)
    )


def described(names: Iterable[str]) -> str:
    """List resources that are given as `type::name`, for a person to read."""
    return some([f"{name} ({kind})" for kind, _, name in (each.partition("::") for each in names)], 20)


def lost_creates_advice(lost: Sequence[str]) -> str:
    return (
        f"No clear answer came to the create of {described(lost)}. It may exist in the cloud, and Pulumi's "
        f"state doesn't have it. {HOW_TO_IMPORT} Unless it is imported, the next deploy needs: "
        "--allow lost-creates"
    )


def lost_creates_marks(lost: Sequence[str]) -> str:
    """Return the text that records these creates in an update's message."""
    return " ".join(f"{LOST_CREATE_MARK}{quote(redact(name), safe=':/')}]" for name in lost[:_MOST_MARKS])


def recorded_lost_creates(history: Iterable[Update]) -> set[str]:
    """Return, as `type::name`, the lost creates recorded since the last whole, successful update."""
    found: set[str] = set()
    for update in history:
        if update.kind == "update" and update.result == "succeeded" and not update.targeted:
            break
        if update.is_annotation:
            found.update(map(unquote, _MARK.findall(update.message)))
    return found
