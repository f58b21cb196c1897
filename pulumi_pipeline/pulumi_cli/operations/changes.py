"""Collects the steps of Pulumi's engine by resource, and gives one change for each."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from pulumi_pipeline.model.plan import PlannedResource
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.pulumi_cli.event_types import ENGINE_OPS, EngineStep, inputs_of, name_in
from pulumi_pipeline.pulumi_cli.operations.properties import changed_properties, old_and_new
from pulumi_pipeline.pulumi_cli.operations.sequences import (
    DELETES,
    bare_change,
    change_of,
    leaving,
    options_of,
)

# These change no resource: they compare one, set up a provider, or drop the record of one that was read.
_WITHOUT_EFFECT = ("diff", "extend-parameterize", "discard")


class Changes:
    """In a preview a step counts once it has begun. In an update it counts once it has ended well."""

    def __init__(self, preview: bool) -> None:
        self._preview = preview
        self._steps: dict[str, list[EngineStep]] = defaultdict(list)
        # The deletes of objects that a replace has set aside, in this update or in an earlier one.
        self._old_copies: list[EngineStep] = []
        self._unknown: list[EngineStep] = []
        self._running: dict[tuple[str, str, str], EngineStep] = {}
        # By a view's URN, the URN of the resource whose create or update changes it.
        self._owners: dict[str, str] = {}

    def begin(self, step: EngineStep, *, counts: bool, owner: EngineStep | None = None) -> None:
        """Note a step's start. `owner` is the running step of the resource that it is a view of."""
        if owner and owner.op not in DELETES:
            self._owners[step.urn] = owner.urn
        if step.op != "same" or not counts:
            self._running[_key(step)] = step
        if counts:
            self._add(step)

    def end(self, step: EngineStep, *, counts: bool) -> None:
        """Note a step's end. Only now does an import have its id, and an update its computed values."""
        begun = self._running.pop(_key(step), None)
        if begun and begun.new and step.new:
            # The inputs stay the program's: those that an import reads back have no secret marked.
            begun.new = replace(begun.new, id=step.new.id, outputs=step.new.outputs)
        if counts:
            self._add(begun or step)

    def has(self, urn: str) -> bool:
        return self._change(urn) is not None

    def plan(self) -> tuple[tuple[ResourceChange, ...], tuple[PlannedResource, ...]]:
        """Return the changes, and each resource that the stack manages or did, changed or not."""
        live = {urn: change for urn in self._steps if (change := self._change(urn))}
        every = (*live.values(), *self._left_over(live.values()), *map(_unknown_change, self._unknown))
        return tuple(sorted(every, key=lambda change: change.urn)), self._resources(live)

    def _resources(self, changes: dict[str, ResourceChange]) -> tuple[PlannedResource, ...]:
        found = []
        for urn, steps in sorted(self._steps.items()):
            change = changes.get(urn)
            if not (change or any(step.op == "same" for step in steps)):
                continue
            last = next((step for step in reversed(steps) if step.new and step.op != "replace"), steps[-1])
            is_new = change is not None and change.op in ("create", "import")
            old = next((step.old for step in steps if step.old and "import" not in step.op), None)
            found.append(
                PlannedResource(
                    change.op if change else "same",
                    urn,
                    last.type,
                    name_in(urn),
                    inputs_of(last.state),
                    options_of(last.state),
                    change.id if change else bare_change("update", last).id,
                    old.urn if old and not is_new else None,
                    self._owners.get(urn),
                )
            )
        return tuple(found)

    def _add(self, step: EngineStep) -> None:
        if step.op not in ENGINE_OPS:
            self._unknown.append(step)
        elif step.op in DELETES and step.state.delete and step.state.custom:
            self._old_copies.append(step)
        elif step.op == "read" and not _stops_managing(step):
            return
        elif step.op not in _WITHOUT_EFFECT:
            if step.old and step.old.urn not in ("", step.urn) and step.op == "replace":
                # A dependent is deleted before the program has declared it, and so under its former URN.
                self._steps[step.urn][:0] = self._steps.pop(step.old.urn, [])
            self._steps[step.urn].append(step)

    def _change(self, urn: str) -> ResourceChange | None:
        change = change_of(self._steps.get(urn, ()), preview=self._preview)
        owner = self._owners.get(urn)
        return replace(change, view_of=name_in(owner)) if change and owner else change

    def _left_over(self, live: Iterable[ResourceChange]) -> list[ResourceChange]:
        """Give the deletes of old copies, except the one that ends each replace of this operation."""
        renamed = {
            step.old.urn: urn for urn, steps in self._steps.items() for step in steps if step.old is not None
        }
        ending = Counter(
            (each.urn, each.id) for each in live if each.op == "replace" and not each.delete_first
        )
        found = []
        for change in map(leaving, self._old_copies):
            key = renamed.get(change.urn, change.urn), change.id
            ending[key] -= 1
            if ending[key] < 0:
                found.append(change)
        return found


def _key(step: EngineStep) -> tuple[str, str, str]:
    """Return the key that pairs a step's start and end events. A URN may have several old copies."""
    return step.urn, step.op, step.state.id if step.op in DELETES else ""


def _stops_managing(step: EngineStep) -> bool:
    return bool(step.old and step.new and step.new.external and not step.old.external)


def _unknown_change(step: EngineStep) -> ResourceChange:
    names = changed_properties(step)
    before, values = old_and_new(step, names)
    reason = (
        f"Pulumi calls this step `{step.op}`, which this release doesn't know, so it may delete something"
    )
    return replace(
        bare_change("unknown", step), properties=names, values=values, before=before, reason=reason
    )
