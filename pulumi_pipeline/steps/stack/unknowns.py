"""Tells what is certain from what is only possible, in a plan against outputs that aren't known yet.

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
_WITH_VALUES = ("create", "update", "replace")


def with_placeholders(patch: OutputPatch, deployed: Values, *, for_new_stack: bool) -> OutputPatch:
    """Put a made-up value in each unknown's place, unlike the deployed one so that it provokes a change.

    A new stack has no change to provoke. It gets an empty string, which can pass for a list too.
    """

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
    """Make up a value that differs from the old one in every part, and has its shape."""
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
    """Tell whether a producer has known outputs beside unknown ones, which the SDKs then hide too."""
    return any(0 < sum(map(has_unknown, plan.outputs.values())) < len(plan.outputs) for plan in producers)


def looks_certain(plan: Plan, baseline: Plan) -> bool:
    """Tell whether planned outputs bring about a change whose new value isn't marked as unknown.

    `get_output_details` gives a program nothing for an unknown output, and Pulumi takes that for certain.
    """
    own = {change.urn: change for change in baseline.resources}
    for change in plan.resources:
        earlier = own.get(change.urn)
        if change.op == "create" and earlier is None:
            return True
        names = set(change.properties) - set(earlier.properties if earlier else ())
        if any(not has_unknown(change.values.get(name)) for name in names):
            return True
    outputs = set(plan.output_changes.names) - set(baseline.output_changes.names)
    return any(not has_unknown(plan.outputs.get(name)) for name in outputs)


def doubt(plan: Plan, baseline: Plan | None) -> Plan:
    """Mark as possible each change that may only come from an unknown, unless the baseline has it too."""
    certain = {(change.urn, change.op) for change in baseline.resources} if baseline else set()
    new = [change for change in plan.resources if (change.urn, change.op) not in certain]
    doubted = {(change.urn, change.op) for change in new if _may_come_from_unknowns(change)}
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


def _may_come_from_unknowns(change: ResourceChange) -> bool:
    # A program registers nothing inside the `apply` of an unknown value, which previews as a delete.
    if change.op not in ("update", "replace"):
        return change.op == "delete"
    # Events mask a secret, and with it that it is unknown.
    names = [name for name in change.forced_by or change.properties if name in change.values]
    return bool(names) and all(admits(change.values[name], change.before.get(name)) for name in names)


def narrow(plan: Plan, probe: Plan, baseline: Plan | None) -> Plan:
    """Correct a plan by the `probe`, which was made with placeholders for the unknown outputs.

    Changes that not even a placeholder brings about are dropped, and those that it reveals are added. A
    value that differs between the two depends on an unknown, however certain it looked.
    """
    provoked = {change.urn: change for change in probe.resources if not change.old_copy}
    own = {(change.urn, change.op): change for change in baseline.resources} if baseline else {}
    resources = []
    for change in plan.resources:
        seen = None if change.old_copy else provoked.pop(change.urn, None)
        earlier = own.get((change.urn, change.op))
        if not change.possible and seen and change.op in _WITH_VALUES and seen.op in _WITH_VALUES:
            resources.append(_with_hidden_unknowns(change, seen, earlier, is_new=baseline is None))
        elif not change.possible and change.op == "create" and not (seen or earlier or baseline is None):
            resources.append(replace(change, possible=True))
        # An update can look certain and not be: under a provider that isn't known, a lookup finds nothing.
        elif not change.possible and (seen or change.op not in ("update", "replace")):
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
    operations = {change.urn: change.op for change in resources if not change.old_copy}
    everything = tuple(replace(each, op=operations.get(each.urn, "same")) for each in plan.all_resources)
    outputs = _narrowed_outputs(plan, probe, baseline)
    return replace(plan, resources=tuple(resources), outputs=outputs, all_resources=everything)


def _with_hidden_unknowns(
    change: ResourceChange, probed: ResourceChange, earlier: ResourceChange | None, *, is_new: bool
) -> ResourceChange:
    """Mark as unknown each value that looks known, yet is different in the probe.

    `earlier` is the same change against the deployed outputs, if the stack makes it there too.
    """
    values, before, names = dict(change.values), probed.before | change.before, set(change.properties)
    hidden = set()
    for name in {*change.properties, *probed.properties}:
        # Where a change doesn't have a property, the property stays as it is.
        value, other = (
            child(each.values if name in each.properties else before, name) for each in (change, probed)
        )
        is_alike = admits(other, value) if value is not ABSENT else other is ABSENT
        if has_unknown(value) or is_alike or _is_volatile(name, value, earlier, is_new=is_new):
            continue
        hidden.add(name)
        if name in probed.properties or change.op == "create":
            names.add(name)
            values[name] = _unknown_where_different(value, other)
        else:
            names.remove(name)
    if not hidden:
        return change
    kept = tuple(sorted(names))
    # A placeholder may force a replace that the missing value didn't, and the other way round.
    forcing = probed if probed.op != change.op and "create" not in (probed.op, change.op) else change
    forced_by = tuple(name for name in forcing.forced_by if name in names or name not in hidden)
    deciding = forced_by if forcing.op == "replace" else kept
    is_own = earlier is not None and earlier.op == forcing.op
    return replace(
        forcing,
        properties=kept,
        values={name: values[name] for name in kept if name in values},
        before={name: before[name] for name in kept if name in before},
        forced_by=forced_by,
        possible=forcing.op != "create"
        and not is_own
        and all(name in hidden or has_unknown(values.get(name)) for name in deciding),
    )


def _is_volatile(name: str, value: Any, earlier: ResourceChange | None, *, is_new: bool) -> bool:
    """Tell whether a value may differ between previews by itself, as a timestamp does.

    An unknown output is read as nothing, so a value that is missing or null is never taken for that.
    """
    return not _has_gap(value) and (is_new or (earlier is not None and name in earlier.properties))


def _has_gap(value: Any) -> bool:
    if isinstance(value, dict | list):
        return not value or any(map(_has_gap, value.values() if isinstance(value, dict) else value))
    return value is None or value is ABSENT


def _unknown_where_different(value: Any, other: Any, unknown: str = SHOWN_UNKNOWN) -> Any:
    if isinstance(value, dict) and isinstance(other, dict):
        return {
            key: _unknown_where_different(child(value, key), child(other, key), unknown)
            for key in value | other
        }
    return value if same(value, other) else unknown


def _narrowed_outputs(plan: Plan, probe: Plan, baseline: Plan | None) -> Values:
    own = baseline.output_changes.names if baseline else plan.outputs.keys()
    outputs = dict(plan.outputs)
    for name in plan.outputs.keys() | probe.outputs.keys():
        value, other, old = (
            child(side, name) for side in map(dict, (plan.outputs, probe.outputs, plan.old_outputs))
        )
        is_hidden = not (has_unknown(value) or same(value, other)) and (name not in own or _has_gap(value))
        if not (is_hidden or has_unknown(value)):
            continue
        if old is not ABSENT and not has_sealed(other) and same(old, other):
            outputs[name] = old
        elif is_hidden and _SHAPELESS not in name and _PLACEHOLDER not in name:
            outputs[name] = _unknown_where_different(value, other, UNKNOWN)
    return outputs


def _only_what_changes(change: ResourceChange, probed: ResourceChange) -> ResourceChange:
    """Drop the properties that are unknown only because another output is."""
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
