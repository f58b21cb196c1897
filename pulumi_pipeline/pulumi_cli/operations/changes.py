"""Turns the steps of Pulumi's engine into one change for each resource."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from msgspec.structs import replace

from pulumi_pipeline.model.plan import PlannedResource
from pulumi_pipeline.model.property_paths import child, parse_path, path_text
from pulumi_pipeline.model.report import PROVIDER_TYPE_PREFIX, Operation, ResourceChange
from pulumi_pipeline.model.values import (
    UNKNOWN,
    Secret,
    Values,
    admits,
    has_sealed,
    has_secret,
    has_unknown,
    masked_like,
    same,
    shown,
)
from pulumi_pipeline.pulumi_cli.event_types import (
    EngineStep,
    State,
    inputs_of,
    is_default_provider,
    is_provider,
    name_in,
    outputs_of,
)

_OPERATIONS: dict[str, Operation] = {
    "create": "create",
    "import": "import",
    "update": "update",
    "replace": "replace",
    "delete": "delete",
    # Alone, this finishes a replace that an earlier update left half done.
    "delete-replaced": "delete",
}
# Pulumi calls a resource the same when these change, yet they decide whether it can be deleted.
_SAFEGUARDS = ("protect", "retainOnDelete")


class Changes:
    """Pulumi takes up to three steps for one resource."""

    def __init__(self, preview: bool) -> None:
        self._preview = preview
        self._changes: dict[str, ResourceChange] = {}
        self._last_steps: dict[str, EngineStep] = {}
        # Under its new URN and its old one, which an alias makes differ.
        self._replaced: set[tuple[str, str | None]] = set()
        self._imported_again: dict[str, str] = {}

    def changes(self) -> tuple[ResourceChange, ...]:
        return tuple(sorted(self._changes.values(), key=lambda change: change.urn))

    def has(self, urn: str) -> bool:
        return urn in self._changes

    def resources(self) -> tuple[PlannedResource, ...]:
        return tuple(
            PlannedResource(
                self._changes[urn].op if urn in self._changes else "same",
                urn,
                step.type,
                name_in(urn),
                inputs_of(step.new or step.old),
                _options(step.new or step.old),
                _bare("update", step).id,
                step.old.urn if step.old else None,
            )
            for urn, step in sorted(self._last_steps.items())
        )

    def add(self, step: EngineStep) -> None:
        if step.op == "import-replacement" and step.new:
            self._imported_again[step.urn] = step.new.id
        elif step.op == "discard-replaced":
            self._was_only_read(step.urn)
        elif step.op == "read" and step.old and step.new and step.new.external and not step.old.external:
            self._keep(step, replace(_leaving(step), op="forget"))
        elif step.op == "same":
            self._last_steps[step.urn] = step
            change = _with_options(_bare("update", step), step, _SAFEGUARDS)
            if change.options:
                self._keep(step, change)
        elif _OPERATIONS.get(step.op) == "delete" and step.old and step.old.delete:
            self._old_copy(step)
        elif _OPERATIONS.get(step.op) == "delete":
            self._keep(step, _leaving(step))
        elif step.op == "create-replacement" and not self._preview:
            # A failure elsewhere may stop the update before its `replace` step, which does nothing.
            self._keep(step, self._change("replace", step))
        elif step.op == "replace" and not self._preview and self._is_deleted(step.urn):
            return  # The old one went first, and the new one is still to be made.
        elif step.op in _OPERATIONS:
            self._keep(step, self._change(_OPERATIONS[step.op], step))

    def _is_deleted(self, urn: str) -> bool:
        return urn in self._changes and self._changes[urn].op == "delete"

    def _keep(self, step: EngineStep, change: ResourceChange) -> None:
        earlier = self._changes.get(step.urn)
        if earlier and step.op == "delete-replaced" and earlier.op == "replace":
            return
        self._changes[step.urn] = change
        if change.op == "replace" and step.old:
            self._replaced |= {(step.urn, change.id), (step.old.urn, change.id)}
        if step.new or step.urn not in self._last_steps:
            self._last_steps[step.urn] = step

    def _old_copy(self, step: EngineStep) -> None:
        """One that an earlier update left is a change of its own, beside the live resource's."""
        change = replace(_leaving(step), old_copy=True)
        if (step.urn, change.id) not in self._replaced:
            self._changes[f"{step.urn} {change.id}"] = change

    def _was_only_read(self, urn: str) -> None:
        """Pulumi's replace of what a program read with `.get()` deletes nothing."""
        if urn in self._changes and self._changes[urn].op == "replace":
            step = replace(self._last_steps[urn], old=None)
            self._changes[urn] = self._change("import" if urn in self._imported_again else "create", step)

    def _change(self, op: Operation, step: EngineStep) -> ResourceChange:
        earlier = self._changes.get(step.urn)
        old, new = inputs_of(step.old), inputs_of(step.new)
        names = _changed_properties(step, old, new)
        forced_by = tuple(sorted(set(step.keys or ()))) if op == "replace" else ()
        deciding = [name for name in forced_by or names if name in new or name in old]
        change = replace(
            _bare(op, step),
            properties=names,
            values=_shown(new, names),
            before=_shown(masked_like(_as_it_is(step, old, new, names), new), names),
            changed_secrets=changed_secrets(step, new),
            forced_by=forced_by,
            delete_first=op == "replace" and earlier is not None and earlier.op == "delete",
            retained=op == "replace" and step.old is not None and step.old.retain_on_delete,
            possible=self._preview
            and op in ("update", "replace")
            and bool(deciding)
            and all(_only_unknown(old.get(name), new.get(name)) for name in deciding),
        )
        change = _with_options(change, step, (*_SAFEGUARDS, "provider", *(("urn",) if step.old else ())))
        imported = self._imported_again.get(step.urn) or (op == "import" and step.new and step.new.id)
        if imported:
            change = replace(change, options=change.options | {"import": imported})
        return replace(change, version_only=op == "update" and _only_bumps_version(change, step))


def _bare(op: Operation, step: EngineStep) -> ResourceChange:
    known = step.old and step.old.id not in ("", UNKNOWN)
    return ResourceChange(
        op, step.urn, step.type, name_in(step.urn), id=step.old.id if known and step.old else None
    )


def _leaving(step: EngineStep) -> ResourceChange:
    old = inputs_of(step.old)
    op: Operation = "forget" if step.old and step.old.retain_on_delete else "delete"
    return replace(_bare(op, step), before=_shown(old, old))


def _shown(values: Values, names: Iterable[str]) -> dict[str, Any]:
    return {name: shown(values[name]) for name in names if name in values and not name.startswith("__")}


def _options(state: State | None) -> dict[str, Any]:
    state = state or State()
    provider = state.provider.rpartition("::")[0]
    is_default = not provider or is_default_provider(PROVIDER_TYPE_PREFIX, provider)
    return {
        "protect": state.protect,
        "retainOnDelete": state.retain_on_delete,
        "provider": "default" if is_default else name_in(provider),
        "parent": state.parent,
        "urn": state.urn,
    }


def _with_options(change: ResourceChange, step: EngineStep, wanted: Iterable[str]) -> ResourceChange:
    old, new = _options(step.old), _options(step.new)
    names = [name for name in wanted if old[name] != new[name]]
    return replace(
        change,
        options={name: new[name] for name in names},
        options_before={name: old[name] for name in names} if step.old else {},
    )


def _only_bumps_version(change: ResourceChange, step: EngineStep) -> bool:
    if change.options:
        return False
    if is_provider(step.type):
        return change.properties == ("version",)
    return not change.properties and bool(step.old and step.new and step.old.provider != step.new.provider)


def _changed_properties(step: EngineStep, old: Values, new: Values) -> tuple[str, ...]:
    """The top-level properties that change. Not every provider says, so look where one doesn't."""
    if step.old is None:
        return tuple(sorted(name for name in new if not name.startswith("__")))
    found = step.said_to_differ or [
        name for name in old.keys() | new.keys() if not same(old.get(name), new.get(name))
    ]
    if not found and not step.keys:
        held = outputs_of(step.old)
        found = [name for name in new if name in held and not same(held[name], new[name])] or [
            name for name in new if has_secret(new[name]) and not name.startswith("__")
        ]
    return tuple(sorted({*found, *(step.keys or ())}))


def _as_it_is(step: EngineStep, old: Values, new: Values, names: Iterable[str]) -> dict[str, Any]:
    """The old inputs. Where the program hasn't changed one, the cloud has, and the outputs hold that."""
    held = outputs_of(step.old)
    return dict(old) | {
        name: held[name] for name in names if name in held and same(old.get(name), new.get(name))
    }


def changed_secrets(step: EngineStep, values: Values) -> tuple[str, ...]:
    """Events mask a secret on both sides, so only the provider's own paths tell that one changes."""
    found = set()
    for path in map(parse_path, step.detailed_diff or ()):
        for length in range(1, len(path) + 1):
            value = reduce(child, path[:length], values)
            if isinstance(value, Secret) or (isinstance(value, str) and has_sealed(value)):
                found.add(path_text(path[:length]))
    return tuple(sorted(found))


def _only_unknown(old: Any, new: Any) -> bool:
    """Whether two values differ only where the new one isn't known yet."""
    return has_unknown(new) and admits(shown(new), shown(old))
