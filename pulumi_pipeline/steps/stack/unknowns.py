"""Plans made against outputs that aren't known yet: what is certain, and what only may happen.

The SDKs treat every output of a reference as unknown as soon as one is. So a second preview, with a
made-up string in each unknown's place, shows which changes don't come from the unknown ones at all.
"""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import (
    SHOWN_UNKNOWN,
    UNKNOWN,
    Secret,
    Values,
    admits,
    has_sealed,
    has_unknown,
    map_leaves,
    same,
)

_PLACEHOLDER = "not-known-until-applied"


def holds_unknown(patch: OutputPatch) -> bool:
    return has_unknown(dict(patch.values)) or has_sealed(dict(patch.values))


def with_placeholders(patch: OutputPatch, *, for_new_stack: bool) -> OutputPatch:
    """A new stack has no change to provoke, so it gets an empty string, which can pass for a list too."""
    placeholder = "" if for_new_stack else _PLACEHOLDER

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Secret):
            return Secret(placeholder if leaf.sealed else map_leaves(leaf.value, convert))
        return placeholder if leaf == UNKNOWN else leaf

    return replace(patch, values=map_leaves(dict(patch.values), convert))


def spreads(producers: Iterable[Plan]) -> bool:
    """Whether unknown outputs take known ones with them."""
    return any(0 < sum(map(has_unknown, plan.outputs.values())) < len(plan.outputs) for plan in producers)


def were_strings(producers: Iterable[Plan]) -> bool:
    """Whether a string can stand in for each unknown. A loop over one would go letter by letter."""
    return all(
        isinstance(plan.old_outputs.get(name), str | Secret)
        for plan in producers
        for name, value in plan.outputs.items()
        if value == UNKNOWN
    )


def doubt(plan: Plan, baseline: Plan | None) -> Plan:
    """Mark what may only come from an unknown, unless the stack does it against deployed outputs too."""
    certain = {(change.urn, change.op) for change in baseline.resources} if baseline else set()
    resources = (
        replace(change, possible=True)
        if (change.urn, change.op) not in certain and _may_be_so(change)
        else change
        for change in plan.resources
    )
    return replace(plan, resources=tuple(resources))


def _may_be_so(change: ResourceChange) -> bool:
    # A program registers nothing inside the `apply` of an unknown value, which previews as a delete.
    if change.op not in ("update", "replace"):
        return change.op == "delete"
    # Events mask a secret, and with it that it is unknown.
    names = [name for name in change.forced_by or change.properties if name in change.values]
    return bool(names) and all(admits(change.values[name], change.before.get(name)) for name in names)


def narrow(plan: Plan, probe: Plan) -> Plan:
    """Drop the possible changes that not even a made-up value brings about, and add those it reveals."""
    provoked = {change.urn: change for change in probe.resources}
    resources = []
    for change in plan.resources:
        seen = provoked.pop(change.urn, None)
        if not change.possible:
            resources.append(change)
        elif seen and seen.op != change.op:
            # Another of its properties is what changes, so the operation is the probe's.
            values = {name: change.values[name] for name in seen.properties if name in change.values}
            resources.append(replace(seen, values=values, possible=True))
        elif seen:
            resources.append(change)
    # Made inside the `apply` of a value that the SDK took for unknown. Any of its values may be made up.
    resources += (
        replace(seen, values=dict.fromkeys(seen.values, SHOWN_UNKNOWN), possible=True)
        for seen in provoked.values()
        if seen.op == "create" and _PLACEHOLDER not in seen.urn
    )
    outputs: Values = {
        name: plan.old_outputs[name] if _is_untouched(name, plan, probe) else value
        for name, value in plan.outputs.items()
    }
    return replace(plan, resources=tuple(resources), outputs=outputs)


def _is_untouched(name: str, plan: Plan, probe: Plan) -> bool:
    return (
        has_unknown(plan.outputs[name])
        and name in plan.old_outputs
        and name in probe.outputs
        and not has_sealed(probe.outputs[name])
        and same(plan.old_outputs[name], probe.outputs[name])
    )
