"""Combines the steps that Pulumi's engine takes for one resource into one change.

These are the sequences in the engine's step generator:

- `same`, `create`, `update`, `delete` or `import`, alone;
- `create-replacement`, `replace`, `delete-replaced`: a replace that creates first;
- `delete-replaced`, `replace`, `create-replacement`: a replace that deletes first. The first step is missing
  if an earlier update took it, and it is alone for a dependent that the program no longer declares;
- `import`, or `import-replacement` and `replace`, and then an `update` if the object's inputs differ;
- `read-replacement`, `replace`, `delete-replaced`: the program now only reads, and reads another object;
- `read` of an object that the stack managed, which stays in the cloud;
- `remove-pending-replace`: the record of an object that an unfinished replace has deleted is dropped.

A replace of what was only read ends in `discard-replaced`, and deletes nothing.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from pulumi_pipeline.model.generated_names import autonamed_in
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import PROVIDER_TYPE_PREFIX, Operation, ResourceChange
from pulumi_pipeline.model.values import UNKNOWN, admits, has_unknown, same, shown
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import (
    EngineStep,
    State,
    inputs_of,
    is_default_provider,
    is_provider,
    name_in,
)
from pulumi_pipeline.pulumi_cli.operations.properties import (
    changed_properties,
    changed_secrets,
    old_and_new,
    shown_values,
)

DELETES = ("delete", "delete-replaced")
# Each of these gives a resource its new object. The `replace` step beside it does nothing.
REPLACEMENTS = ("create-replacement", "import-replacement", "read-replacement")
# Pulumi calls a resource the same when these options change, yet they decide whether it can be deleted.
_SAFEGUARDS = ("protect", "retainOnDelete")


def change_of(steps: Sequence[EngineStep], *, preview: bool) -> ResourceChange | None:
    """Return what the steps do to the resource, or None if they leave it as it is.

    Outside a preview they are the steps that have ended well, so a sequence may stop anywhere.
    """

    def first(*ops: str) -> EngineStep | None:
        return next((step for step in steps if step.op in ops), None)

    deleted, created, logical = first(*DELETES), first("create"), first("replace")
    imported, updated = first("import", "import-replacement"), first("update")
    # A view's provider may give the `replace` step alone.
    made = first(*REPLACEMENTS) or (logical if logical and (preview or not logical.state.custom) else None)
    if made:
        return _replace(steps, made, logical or made, preview=preview)
    if created and deleted:  # The resource that has this view is replaced, and its views with it.
        return _replace(steps, created, replace(created, old=deleted.old), preview=preview)
    if deleted:
        return leaving(deleted)
    if imported:
        return _import(imported, updated)
    if step := created or updated:
        return _change("create" if created else "update", step, preview=preview)
    if step := first("remove-pending-replace"):
        return replace(leaving(step), op="forget", reason="an unfinished replace has already deleted it")
    if step := first("read"):
        return replace(leaving(step), op="forget")
    step = first("same")
    change = step and _with_options(bare_change("update", step), step, _SAFEGUARDS)
    return change if change and change.options else None


def bare_change(op: Operation, step: EngineStep) -> ResourceChange:
    """Return a change that says only which resource it is about."""
    id = step.old.id if step.old and step.old.id not in ("", UNKNOWN) else None
    return ResourceChange(op, step.urn, step.type, name_in(step.urn), id=id)


def leaving(step: EngineStep) -> ResourceChange:
    """Return the change for a step that takes a resource, or an old copy of it, out of the stack."""
    state, old = step.old or State(), inputs_of(step.old)
    op: Operation = "forget" if state.retain_on_delete else "delete"
    # At the end of an update, a live resource gets `delete` and an old copy `delete-replaced`. The
    # other pairs come only before a replace that deletes first.
    is_early = step.op in DELETES and state.custom and state.delete == (step.op == "delete")
    return replace(
        bare_change(op, step),
        before=shown_values(old, old),
        old_copy=state.delete,
        delete_first=is_early and op == "delete",
    )


def options_of(state: State | None) -> dict[str, Any]:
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


def _replace(
    steps: Sequence[EngineStep], made: EngineStep, logical: EngineStep, *, preview: bool
) -> ResourceChange:
    """Return a replace's change. `made` is the step that gives the new object, and `logical` has the old."""
    ops, old = [step.op for step in steps], logical.old or State()
    updated = steps[ops.index("update")] if "update" in ops else None
    is_import = made.op == "import-replacement"
    if old.external or any(step.op == "discard-replaced" and step.state.id == old.id for step in steps):
        return (
            _import(made, updated)
            if is_import
            else _change("create", replace(made, old=None), preview=preview)
        )
    if is_import:
        change = _import_in_place(made, logical, updated)
    else:
        # A dependent of a resource that is deleted first has its keys only on `made`.
        step = replace(logical, new=made.new, keys=logical.keys or made.keys)
        change = _change("replace", step, preview=preview)
    before_made = ops[: ops.index(made.op)]
    was_deleted = any(op in DELETES for op in before_made)
    was_gone = made.op == "create-replacement" and "replace" in before_made and not was_deleted
    is_dependent = was_deleted and old.custom and not logical.keys and bool(made.keys)
    reasons = (
        (was_gone, "an unfinished replace has already deleted the old one"),
        (is_dependent, "it depends on a resource that is deleted first"),
        (made.op == "read-replacement", f"the program now only reads another object, {made.state.id}"),
        (change.reason, change.reason),
    )
    return replace(
        change,
        delete_first=(was_deleted or was_gone) and not old.retain_on_delete,
        retained=old.retain_on_delete,
        possible=change.possible and not (is_dependent or was_gone),
        reason="; ".join(words for applies, words in reasons if applies and words) or None,
    )


def _import(imported: EngineStep, updated: EngineStep | None) -> ResourceChange:
    """Return an import. `before` has the object's values that an update then changes."""
    change = _change("import", replace(imported, old=None, new=(updated or imported).new), preview=False)
    return _with_import(change, imported, updated)


def _import_in_place(imported: EngineStep, logical: EngineStep, updated: EngineStep | None) -> ResourceChange:
    """Return a replace whose new object is imported. Its values compare the old object to the program."""
    step = replace(logical, new=(updated or imported).new)
    old, new = inputs_of(step.old), inputs_of(step.new)
    names = tuple(sorted(name for name in new if not same(old.get(name), new[name]) and name[:2] != "__"))
    before, values = old_and_new(step, names)
    change = replace(bare_change("replace", step), properties=names, values=values, before=before)
    return _with_import(_with_options(change, step, (*_SAFEGUARDS, "provider", "urn")), imported, updated)


def _with_import(change: ResourceChange, imported: EngineStep, updated: EngineStep | None) -> ResourceChange:
    options = change.options | {"import": imported.state.id} if imported.state.id else change.options
    if updated is None:
        return replace(change, options=options)
    names = changed_properties(updated)
    before, values = old_and_new(updated, names)
    return replace(
        change,
        options=options,
        properties=tuple(sorted({*change.properties, *names})),
        values=values | change.values,
        before=before | change.before,
        changed_secrets=changed_secrets(updated, inputs_of(updated.new)),
        reason=f"the imported object is then updated: {some(names) or 'Pulumi names no property'}",
    )


def _change(op: Operation, step: EngineStep, *, preview: bool) -> ResourceChange:
    old, new = inputs_of(step.old), inputs_of(step.new)
    names = changed_properties(step)
    before, values = old_and_new(step, names)
    forced_by = tuple(sorted(set(step.keys or ()))) if op == "replace" else ()
    deciding = [name for name in forced_by or names if name in new or name in old]
    change = replace(
        bare_change(op, step),
        properties=names,
        values=values,
        before=before,
        changed_secrets=changed_secrets(step, new),
        forced_by=forced_by,
        possible=preview
        and op in ("update", "replace")
        and bool(deciding)
        and not (step.old and step.old.init_errors and op == "update")
        and all(_differs_only_where_unknown(old.get(name), new.get(name)) for name in deciding),
        autonamed=autonamed_in(name_in(step.urn), new) if preview and op in ("create", "replace") else {},
        reason=_reason(step, op),
    )
    change = _with_options(change, step, (*_SAFEGUARDS, "provider", *(("urn",) if step.old else ())))
    return replace(change, version_only=op == "update" and _only_bumps_version(change, step))


def _reason(step: EngineStep, op: Operation) -> str | None:
    """Say why a resource changes, where its properties don't."""
    if step.old is None:
        return None
    if step.old.init_errors:
        errors = " ".join(redact("; ".join(step.old.init_errors)).split())
        return f"it never became ready, so Pulumi tries again: {errors}"
    if op == "replace" and step.old.taint:
        return "it is tainted"
    if step.op == "replace" and step.old.custom and not (step.keys or (step.new and step.new.external)):
        return "Pulumi names no property that forces it, as when a replacementTrigger changes"
    return None


def _with_options(change: ResourceChange, step: EngineStep, wanted: Iterable[str]) -> ResourceChange:
    old, new = options_of(step.old), options_of(step.new)
    names = [name for name in wanted if old[name] != new[name]]
    return replace(
        change,
        options={name: new[name] for name in names},
        options_before={name: old[name] for name in names} if step.old else {},
    )


def _only_bumps_version(change: ResourceChange, step: EngineStep) -> bool:
    if change.options or change.reason:
        return False
    if is_provider(step.type):
        return change.properties == ("version",)
    return not change.properties and bool(step.old and step.new and step.old.provider != step.new.provider)


def _differs_only_where_unknown(old: Any, new: Any) -> bool:
    return has_unknown(new) and admits(shown(new), shown(old))
