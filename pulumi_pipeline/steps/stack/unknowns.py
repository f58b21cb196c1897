"""Plans made against outputs that aren't known yet: what is certain, and what only may happen.

The SDKs treat every output of a reference as unknown as soon as one is. So a second preview, with a
made-up value in each unknown's place, shows which changes don't come from the unknown ones at all.
"""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.property_paths import ABSENT, child
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import (
    SHOWN_UNKNOWN,
    UNKNOWN,
    Secret,
    Values,
    admits,
    has_sealed,
    has_unknown,
    reveal,
    same,
)
from pulumi_pipeline.pulumi_cli.event_types import is_provider

_PLACEHOLDER = "not-known-until-applied"
# For an output that has had no value. It may be a list, and a loop over a word would go letter by letter.
_SHAPELESS = "\u2047"


def with_placeholders(patch: OutputPatch, deployed: Values, *, for_new_stack: bool) -> OutputPatch:
    """A new stack has no change to provoke, so it gets an empty string, which can pass for a list too."""

    def fill(value: Any, old: Any) -> Any:
        if isinstance(value, Secret):
            return Secret(fill(UNKNOWN if value.sealed else value.value, reveal(old)))
        if isinstance(value, dict):
            return {key: fill(item, child(old, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item, child(old, at)) for at, item in enumerate(value)]
        if value != UNKNOWN:
            return value
        return "" if for_new_stack else _unlike(reveal(old), _PLACEHOLDER)

    return replace(patch, values=fill(dict(patch.values), dict(deployed)))


def _unlike(old: Any, text: str) -> Any:
    """A value of the old one's shape, so that the program can take it, and different in every part."""
    if old in (None, ABSENT):
        return _SHAPELESS
    if isinstance(old, dict):
        return {key: _unlike(item, f"{text}-{key}") for key, item in (old or {text: ""}).items()}
    if isinstance(old, list):
        return [_unlike(item, f"{text}-{at}") for at, item in enumerate(old or [""])]
    if isinstance(old, bool):
        return not old
    return old + 1 if isinstance(old, int | float) else text


def spreads(producers: Iterable[Plan]) -> bool:
    """Whether unknown outputs take known ones with them."""
    return any(0 < sum(map(has_unknown, plan.outputs.values())) < len(plan.outputs) for plan in producers)


def doubt(plan: Plan, baseline: Plan | None) -> Plan:
    """Mark what may only come from an unknown, unless the stack does it against deployed outputs too."""
    certain = {(change.urn, change.op) for change in baseline.resources} if baseline else set()
    new = [change for change in plan.resources if (change.urn, change.op) not in certain]
    doubted = {(change.urn, change.op) for change in new if _may_be_so(change)}
    providers = {
        change.name for change in new if is_provider(change.type) and (change.urn, "replace") in doubted
    }
    # Replacing a provider replaces all that it manages, whatever their own inputs.
    managed = {each.urn for each in plan.all_resources if each.options["provider"] in providers}
    doubted |= {(change.urn, "replace") for change in new if change.urn in managed and change.op == "replace"}
    resources = (
        replace(change, possible=True) if (change.urn, change.op) in doubted else change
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
    """Drop the changes that not even a made-up value brings about, and add those that it reveals."""
    provoked = {change.urn: change for change in probe.resources}
    resources = []
    for change in plan.resources:
        seen = provoked.pop(change.urn, None)
        # An update can look certain and not be: under a provider that isn't known, a lookup finds nothing.
        if not change.possible and (seen or change.op not in ("update", "replace")):
            resources.append(change)
        elif seen and seen.op != change.op:
            # Another of its properties is what changes, so the operation is the probe's.
            values = {name: change.values[name] for name in seen.properties if name in change.values}
            resources.append(replace(seen, values=values, possible=True))
        elif seen:
            resources.append(_only_what_changes(change, seen))
    # Made inside the `apply` of a value that the SDK took for unknown. Any of its values may be made up.
    resources += (
        replace(seen, values=dict.fromkeys(seen.values, SHOWN_UNKNOWN), possible=True)
        for seen in provoked.values()
        if seen.op == "create" and _PLACEHOLDER not in seen.urn and _SHAPELESS not in seen.urn
    )
    outputs: Values = {
        name: plan.old_outputs[name] if _is_untouched(name, plan, probe) else value
        for name, value in plan.outputs.items()
    }
    operations = {change.urn: change.op for change in resources}
    everything = tuple(replace(each, op=operations.get(each.urn, "same")) for each in plan.all_resources)
    return replace(plan, resources=tuple(resources), outputs=outputs, all_resources=everything)


def _only_what_changes(change: ResourceChange, probed: ResourceChange) -> ResourceChange:
    """Without the properties that are unknown only because another output is."""
    names = tuple(name for name in change.properties if name in probed.properties)
    if change.op not in ("update", "replace") or not names:
        return change
    return replace(
        change,
        properties=names,
        values={name: change.values[name] for name in names if name in change.values},
        before={name: change.before[name] for name in names if name in change.before},
        forced_by=tuple(name for name in change.forced_by if name in names),
    )


def _is_untouched(name: str, plan: Plan, probe: Plan) -> bool:
    return (
        has_unknown(plan.outputs[name])
        and name in plan.old_outputs
        and name in probe.outputs
        and not has_sealed(probe.outputs[name])
        and same(plan.old_outputs[name], probe.outputs[name])
    )
