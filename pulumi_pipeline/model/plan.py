"""What a step would do, or did. Unlike a report, this may hold secrets, and stays in memory."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from pulumi_pipeline.model.report import Drift, Operation, OutputChanges, ResourceChange
from pulumi_pipeline.model.values import Values, has_sealed, has_unknown, masked_like, same, shown, texts_in


class OutputPatch(Struct, frozen=True):
    """Turns a producer's deployed outputs into its planned ones."""

    values: Values = {}
    removed: tuple[str, ...] = ()
    # The producer isn't in the backend yet, so there is nothing to look up.
    new_stack: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted((*self.values, *self.removed)))

    @property
    def unknown(self) -> list[str]:
        return sorted(name for name, value in self.values.items() if has_unknown(value) or has_sealed(value))

    def apply(self, outputs: Values) -> dict[str, Any]:
        kept = {name: value for name, value in outputs.items() if name not in self.removed}
        return {**kept, **self.values}


class PlannedResource(Struct, frozen=True):
    """A resource as the program declares it; or, if it leaves the stack, as the state has it."""

    op: Operation | Literal["same"]
    urn: str
    type: str
    name: str
    inputs: Values
    # `protect`, `retainOnDelete`, `provider` (its name, or "default"), `parent` and `urn`.
    options: Values
    # What the state has it under, if it exists.
    id: str | None = None
    old_urn: str | None = None
    # For a view: the URN of the resource whose provider changes it during this operation.
    view_of: str | None = None


def described(name: str, type: str, id: str | None) -> str:
    """Name one object in full, as in "app (aws:ec2/instance:Instance, id i-0a1b)"."""
    return f"{name} ({type}, id {id})" if id else f"{name} ({type})"


class Violation(Struct, frozen=True, order=True):
    pack: str
    policy: str
    # Empty for a policy on the stack as a whole.
    resource: str
    message: str
    mandatory: bool

    def __str__(self) -> str:
        level = "mandatory" if self.mandatory else "advisory"
        what = self.resource or "The stack"
        return f"{what} violates the {level} policy {self.policy} of {self.pack}: {self.message}"


class Plan(Struct, frozen=True):
    resources: tuple[ResourceChange, ...] = ()
    old_outputs: Values = {}
    outputs: Values = {}
    drift: Drift | None = None
    # Those that don't change too. Not those that are only read.
    all_resources: tuple[PlannedResource, ...] = ()
    violations: tuple[Violation, ...] = ()

    @property
    def output_changes(self) -> OutputChanges:
        old, new = self.old_outputs, self.outputs
        kept = sorted(old.keys() & new.keys())
        differing = {name for name in kept if not same(old[name], new[name])}
        # Until it has been compared, a secret may have changed.
        uncompared = {name for name in kept if has_sealed([old[name], new[name]])} - differing
        added, removed = sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys())
        changed = sorted(differing | uncompared)
        possible = {name for name in differing if has_unknown(new[name])} | uncompared
        return OutputChanges(
            tuple(added),
            tuple(changed),
            tuple(removed),
            tuple(sorted(possible)),
            {name: shown(new[name]) for name in (*added, *changed)},
            {name: shown(masked_like(old[name], new.get(name))) for name in (*changed, *removed)},
        )

    def patch(self, *, new_stack: bool = False) -> OutputPatch:
        changes = self.output_changes
        return OutputPatch({name: self.outputs[name] for name in changes.values}, changes.removed, new_stack)

    def outputs_naming(self, changes: Iterable[ResourceChange]) -> list[str]:
        """List the outputs that stay the same, and hold the id of one of these resources or end in it."""
        ids = [change.id for change in changes if change.id]
        return [
            name
            for name in sorted(self.old_outputs.keys() - set(self.output_changes.names))
            if any(
                re.search(rf"(^|[/:]){re.escape(id)}$", text)
                for text in texts_in(self.old_outputs[name])
                for id in ids
            )
        ]

    @property
    def waiting_deletes(self) -> list[str]:
        """Name each object that the second phase of a cutover would delete."""
        restored = {change.urn for change in self.resources if change.op == "restore"}
        return [
            f"the {'newer' if change.urn in restored else 'old'} {change.name}"
            if change.op == "replace" or change.old_copy
            else change.name
            for change in self.resources
            if change.delete_can_wait
        ]

    @property
    def has_changes(self) -> bool:
        return bool(self.resources or self.output_changes.names)
