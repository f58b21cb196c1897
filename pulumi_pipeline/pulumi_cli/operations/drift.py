"""What a refresh found: `before` is what the state had, and `values` what the cloud has."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from pulumi_pipeline.model.property_paths import child, parse_path, with_path_from
from pulumi_pipeline.model.report import Drift, ResourceChange
from pulumi_pipeline.model.values import masked_like, same, shown
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, inputs_of, name_in, outputs_of
from pulumi_pipeline.pulumi_cli.operations.changes import changed_secrets

_NOTHING: tuple[Any, ...] = (None, "", [], {})


def drift_in(step: EngineStep) -> ResourceChange | None:
    if step.old is None:
        return None
    change = ResourceChange("delete", step.urn, step.type, name_in(step.urn), id=step.old.id or None)
    if step.new is None:
        return change
    wanted, read = inputs_of(step.old), inputs_of(step.new)
    old, new = outputs_of(step.old), outputs_of(step.new)
    # Computed outputs, such as a database's last restorable time, move by themselves.
    found = step.said_to_differ or [
        name for name in wanted if _has_strayed(wanted[name], old.get(name), new.get(name))
    ]
    names = tuple(sorted({name for name in found if not name.startswith("__")}))
    if not names:
        return None
    if not step.said_to_differ:
        old, new = _set_by(wanted, old), _set_by(wanted, new)
    # Inputs are free of computed values, but not every provider reads them back.
    from_inputs = {name for name in names if not same(wanted.get(name), read.get(name))}
    before = {name: (wanted if name in from_inputs else old).get(name) for name in names}
    after = {name: (read if name in from_inputs else new).get(name) for name in names}
    # A provider may read back in the clear what the program keeps secret.
    for secrets in (wanted, read, old, new):
        before, after = masked_like(before, secrets), masked_like(after, secrets)
    return replace(
        change,
        op="update",
        properties=names,
        before={name: shown(value) for name, value in before.items() if value is not None},
        values={name: shown(value) for name, value in after.items() if value is not None},
        changed_secrets=changed_secrets(step, before),
    )


def _has_strayed(wanted: Any, old: Any, new: Any) -> bool:
    """Whether a refresh changed something that the program sets."""
    if wanted and all(isinstance(each, dict) for each in (wanted, old, new)):
        return any(_has_strayed(item, old.get(key), new.get(key)) for key, item in wanted.items())
    # Providers read an unset property back as an empty one.
    return not same(old, new) and not (old in _NOTHING and new in _NOTHING)


def _set_by(wanted: Any, value: Any) -> Any:
    """The parts of a value that the program sets."""
    if wanted and isinstance(wanted, dict) and isinstance(value, dict):
        return {key: _set_by(wanted[key], item) for key, item in value.items() if key in wanted}
    return value


def set_ignored_apart(drift: Drift, ignore_changes: Mapping[str, Sequence[str]]) -> Drift:
    """`ignore_changes` gives each URN's paths. One resource may have drifted both inside and outside them."""
    changed, ignored = [], []
    for change in drift.changed:
        paths = [parse_path(text) for text in ignore_changes.get(change.urn, ())]
        # What the cloud would hold, had nothing that is ignored changed.
        heeded = change.values
        for path in paths:
            heeded = with_path_from(change.before, heeded, path)
        inside = [
            name
            for name in change.properties
            if not same(child(heeded, name), child(change.values, name)) or {(name,), ("*",)} & set(paths)
        ]
        outside = [
            name
            for name in change.properties
            if name not in inside or not same(child(change.before, name), child(heeded, name))
        ]
        if outside:
            changed.append(_only(outside, change, change.before, heeded))
        if inside:
            ignored.append(_only(inside, change, heeded, change.values))
    return replace(drift, changed=tuple(changed), ignored=tuple(ignored))


def _only(
    names: Iterable[str], change: ResourceChange, before: dict[str, Any], values: dict[str, Any]
) -> ResourceChange:
    kept = tuple(names)
    return replace(
        change,
        properties=kept,
        before={name: before[name] for name in kept if name in before},
        values={name: values[name] for name in kept if name in values},
        changed_secrets=tuple(path for path in change.changed_secrets if parse_path(path)[0] in kept),
    )
