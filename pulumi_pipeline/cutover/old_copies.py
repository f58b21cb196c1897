"""Edits a state so that old copies come back, or are dropped where deleting them would delete the live one.

A replace whose delete is still waiting leaves an old copy. If the change is then reverted, Pulumi makes a
third object and deletes both others. With the mark on the other record, it deletes only the newer.
"""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import admits, from_wire, shown
from pulumi_pipeline.pulumi_cli.event_types import name_in
from pulumi_pipeline.pulumi_cli.state.state_file import Record, StateFile

# An old copy's URN and id.
OldCopy = tuple[str, str]
SAME_OBJECT = "the old copy is the same object as the live resource"


def candidates(plan: Plan, state: StateFile) -> dict[str, list[str]]:
    """Return, for each URN that the plan replaces, the ids of the old copies that may serve instead.

    Only inputs that are known can rule one out. A preview against the edited state then decides.
    """
    replaces = {change.urn: change for change in plan.resources if change.op == "replace"}
    found: dict[str, list[str]] = {}
    for record in state.records:
        change = replaces.get(record["urn"])
        if change and record.get("delete") and record.get("id") != change.id and _may_match(change, record):
            found.setdefault(record["urn"], []).append(record["id"])
    return found


def _may_match(change: ResourceChange, record: Record) -> bool:
    inputs = shown(from_wire(record.get("inputs") or {}))
    generated = {path.partition(".")[0] for path in (*change.generated, *change.autonamed)}
    decisive = (set(change.forced_by) & change.values.keys() & inputs.keys()) - generated
    return all(
        admits(change.values[name], inputs[name]) or admits(inputs[name], change.values[name])
        for name in decisive
    )


def as_change(op: str, copy: OldCopy, state: StateFile) -> ResourceChange:
    urn, id = copy
    kind = next(each["type"] for each in state.records if each["urn"] == urn)
    if op == "restore":
        return ResourceChange("restore", urn, kind, name_in(urn), id=id)
    return ResourceChange("forget", urn, kind, name_in(urn), id=id, old_copy=True, reason=SAME_OBJECT)


def with_newer_named(
    changes: Iterable[ResourceChange], before: Plan, restored: Collection[OldCopy]
) -> Iterator[ResourceChange]:
    """Say of each delete of an object that a restore sets aside that it is the newer one.

    `before` is the plan against the state as it is, in which that object is still the live one.
    """
    urns = {urn for urn, _ in restored}
    newer = {(each.urn, each.id) for each in before.resources if each.op == "replace" and each.urn in urns}
    for change in changes:
        is_newer = change.op == "delete" and (change.urn, change.id) in newer
        yield replace(change, reason="the newer object, which the restore sets aside") if is_newer else change


def edited(state: StateFile, restored: Collection[OldCopy], dropped: Collection[OldCopy]) -> StateFile:
    """Return the state with some old copies made live, in their successors' places, and others left out."""
    records = [each for each in state.records if not (each.get("delete") and _key(each) in dropped)]
    for copy in restored:
        old = next(at for at, each in enumerate(records) if each.get("delete") and _key(each) == copy)
        back = {key: value for key, value in records[old].items() if key != "delete"}
        # The newer one stays ahead of what depends on it, so that Pulumi deletes those first.
        del records[old]
        at = next(at for at, each in enumerate(records) if each["urn"] == copy[0] and not each.get("delete"))
        records[at : at + 1] = back, records[at] | {"delete": True}
    return state.having(resources=list(_dependencies_first(records)))


def _key(record: Record) -> OldCopy:
    return record["urn"], record.get("id", "")


def _dependencies_first(records: list[Record]) -> Iterator[Record]:
    """Yield the records in an order that Pulumi accepts. A restored one may need some that came after it."""
    first: dict[str, int] = {}
    for at, record in enumerate(records):
        first.setdefault(record["urn"], at)
        first.setdefault("::".join(_key(record)), at)

    def needs(at: int) -> list[int]:
        record = records[at]
        by_property = (record.get("propertyDependencies") or {}).values()
        links = [
            *(record.get(key) for key in ("urn", "parent", "provider", "deletedWith")),
            *(record.get("dependencies") or ()),
            *(urn for urns in by_property for urn in urns or ()),
        ]
        return [first[link] for link in links if link in first]

    seen: set[int] = set()
    for start in range(len(records)):
        path = [] if start in seen else [start]
        seen.add(start)
        while path:
            following = next((at for at in needs(path[-1]) if at not in seen), None)
            if following is None:
                yield records[path.pop()]
            else:
                seen.add(following)
                path.append(following)
