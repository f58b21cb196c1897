"""Reads drift from a refresh: `before` is what the state had, and `values` what the cloud has."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from pulumi_pipeline.model.property_paths import child, parse_path, with_path_from
from pulumi_pipeline.model.report import Drift, ResourceChange
from pulumi_pipeline.model.values import masked_like, same, shown
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, inputs_of, outputs_of
from pulumi_pipeline.pulumi_cli.operations.properties import (
    above_lists,
    changed_secrets,
    masked_like_sources,
    named_paths,
    value_at,
    with_value,
    without_blanks,
)
from pulumi_pipeline.pulumi_cli.operations.sequences import bare_change

_NOTHING: tuple[Any, ...] = (None, "", [], {})


def drift_in(step: EngineStep) -> ResourceChange | None:
    """Return what one refresh found changed or deleted in the cloud, or None."""
    if step.old is None:
        return None
    change = replace(bare_change("delete", step), old_copy=step.old.delete)
    if step.new is None:
        return change
    wanted, read = inputs_of(step.old), inputs_of(step.new)
    old, new = outputs_of(step.old), outputs_of(step.new)
    # Computed outputs, such as a database's last restorable time, change by themselves.
    found = step.said_to_differ or [
        name for name in wanted if _has_strayed(wanted[name], old.get(name), new.get(name))
    ]
    names = tuple(sorted({name for name in found if not name.startswith("__")}))
    if not names:
        return None
    if not step.said_to_differ:
        old, new = _set_by(wanted, old), _set_by(wanted, new)
    before, after = dict(wanted), dict(read)
    for path in {above_lists(path) for name in names for path in named_paths(step, name)}:
        given, read_back = value_at(wanted, path), value_at(read, path)
        was, now = value_at(old, path), value_at(new, path)
        # Inputs are free of computed values. But not every provider reads them back, and a bridged one
        # keeps only the keys, and as many items of a list, as the program gave.
        may_be_cut = isinstance(now, list) or (isinstance(now, dict) and bool(step.said_to_differ))
        if same(given, read_back) or (may_be_cut and not same(was, now)):
            before = with_value(before, path, _tidied(was, given))
            after = with_value(after, path, _tidied(now, given))
    # A provider may read back in the clear what the program keeps secret.
    for secrets in (wanted, read, old, new):
        before, after = masked_like(before, secrets), masked_like(after, secrets)
    before, after = (masked_like_sources(side, wanted) for side in (before, after))
    return replace(
        change,
        op="update",
        properties=names,
        before={name: shown(before[name]) for name in names if before.get(name) is not None},
        values={name: shown(after[name]) for name in names if after.get(name) is not None},
        changed_secrets=changed_secrets(step, before),
    )


def _tidied(value: Any, given: Any) -> Any:
    """Drop from a list's items the keys that are blank, and that the program doesn't set."""
    models = given if isinstance(given, list) else []
    return [without_blanks(item, models) for item in value] if isinstance(value, list) else value


def _has_strayed(wanted: Any, old: Any, new: Any) -> bool:
    """Tell whether a refresh changed something that the program sets."""
    if wanted and all(isinstance(each, dict) for each in (wanted, old, new)):
        return any(_has_strayed(item, old.get(key), new.get(key)) for key, item in wanted.items())
    # Providers read an unset property back as an empty one.
    return not same(old, new) and not (old in _NOTHING and new in _NOTHING)


def _set_by(wanted: Any, value: Any) -> Any:
    """Keep only the parts of a value that the program sets."""
    if wanted and isinstance(wanted, dict) and isinstance(value, dict):
        return {key: _set_by(wanted[key], item) for key, item in value.items() if key in wanted}
    return value


def set_ignored_apart(drift: Drift, ignore_changes: Mapping[str, Sequence[str]]) -> Drift:
    """Put the drift under each URN's `ignore_changes` paths in `ignored`. A resource may end up in both."""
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
