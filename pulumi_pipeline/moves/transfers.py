"""Works out from the two states what a move has left to do, so any machine can finish what another began."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from pulumi_pipeline.model.errors import StepFailed, did_you_mean
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import STACK_TYPE, ResourceChange
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.moves.entries import Move
from pulumi_pipeline.pulumi_cli.event_types import name_in, short_name
from pulumi_pipeline.pulumi_cli.state.state_file import Record, StateFile
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE

_LEAVING = ("delete", "forget")


class Transfer(Struct, frozen=True):
    """One resource that a move takes."""

    source: str
    target: str
    type: str
    id: str | None
    new_urn: str
    # None once the source no longer has it.
    old_urn: str | None
    # Of the resources that stay in the source, those that it depends on and those that depend on it.
    uses: tuple[str, ...] = ()
    used_by: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return name_in(self.new_urn)

    def as_change(self, step: str) -> ResourceChange:
        urn = self.old_urn if self.old_urn and step == self.source else self.new_urn
        before, after = {"stack": self.source}, {"stack": self.target}
        return ResourceChange(
            "move", urn, self.type, self.name, id=self.id, options=after, options_before=before
        )


def transfers(move: Move, source: StateFile, target: StateFile | None) -> list[Transfer]:
    """List each resource that the move takes or has taken, and raise if the move can't be made.

    `target` is None if the move's target is no stack.
    """
    in_source, arrived = _managed(source), _managed(target) if target else []
    named: set[str] = set()
    done: list[Record] = []
    for resource in move.resources:
        short = short_name(resource) if resource.startswith("urn:") else resource
        here = {each["urn"] for each in in_source if resource in (each["urn"], short_name(each["urn"]))}
        there = [each for each in arrived if short_name(each["urn"]) == short]
        if len(here) > 1:
            raise _error(move, f"{resource} could be {some(sorted(here))}", "Give the URN.")
        # A new environment has nothing to move.
        if not (here or there) and in_source and target:
            raise _error(
                move,
                f"{resource} is in neither stack",
                did_you_mean(short, {short_name(each["urn"]) for each in in_source}, cutoff=0.8)
                or "Give its type::name, as a plan prints them. If it is gone, remove it from the entry.",
            )
        named |= here
        done += [] if here else there
    found = [
        Transfer(move.source, move.target, each["type"], each.get("id"), each["urn"], None) for each in done
    ]
    if not named:
        return found
    if target is None:
        raise _error(move, f"{move.target} is no stack", "Add it, or give each environment its own entry.")
    urns = _new_urns(source, target, named)
    _check_can_move(move, source, target, urns)
    staying = {each["urn"]: each for each in in_source if each["urn"] not in urns and each.get("custom")}
    users = grouped((used, urn) for urn, each in staying.items() for used in each.get("dependencies") or ())
    return found + [
        Transfer(
            move.source,
            move.target,
            each["type"],
            each.get("id"),
            urns[each["urn"]],
            each["urn"],
            uses=tuple(urn for urn in each.get("dependencies") or () if urn in staying),
            used_by=tuple(users[each["urn"]]),
        )
        for each in source.records
        if each["urn"] in urns
    ]


def still_in(move: Move, source: StateFile) -> list[str]:
    """Name the resources that are still to leave the source, whether or not the move can be made."""
    urns = (each["urn"] for each in _managed(source))
    return [name_in(urn) for urn in urns if {urn, short_name(urn)} & {*move.resources}]


def renames(found: Iterable[Transfer]) -> dict[str, str]:
    """Map the old URN to the new one, for each resource that is still in its source."""
    return {each.old_urn: each.new_urn for each in found if each.old_urn}


def declared_elsewhere(plan: Plan, arriving: Collection[str]) -> dict[str, str]:
    """Find the arriving resources that the target's program declares under another parent.

    A parent's type is part of a URN, so the plan creates such a resource anew. Return the URN that the
    program gives it, by the one that it arrived with.
    """
    declared = {
        urn for each in plan.all_resources if each.op not in _LEAVING for urn in (each.urn, each.old_urn)
    }
    created = grouped((short_name(each.urn), each.urn) for each in plan.resources if each.op == "create")
    undeclared = grouped((short_name(urn), urn) for urn in arriving if urn not in declared)
    return {
        urns[0]: created[name][0] for name, urns in undeclared.items() if len(urns) == len(created[name]) == 1
    }


def _managed(state: StateFile) -> list[Record]:
    """List the live resources that the stack manages. After a move, its source may `.get()` the same name."""
    return [
        each
        for each in state.records
        if each["type"] != STACK_TYPE and not each.get("external") and not each.get("delete")
    ]


def _new_urns(source: StateFile, target: StateFile, named: set[str]) -> dict[str, str]:
    """Return the URN in the target of each resource that leaves, by its URN in the source.

    Children go with their parent, and one whose parent stays comes to the top. A resource that an unfinished
    move has already put in the target keeps the URN that it has there.
    """
    urns: dict[str, str] = {}
    arrived = {
        (short_name(each["urn"]), each["id"]): each["urn"] for each in _managed(target) if each.get("id")
    }
    for record in source.records:  # Parents come first.
        parent = urns.get(record.get("parent", ""))
        if parent or record["urn"] in named:
            types = f"{parent.split('::')[2]}${record['type']}" if parent else record["type"]
            there = arrived.get((short_name(record["urn"]), record.get("id")))
            urns[record["urn"]] = there or target.urn(types, name_in(record["urn"]))
    return urns


def _check_can_move(move: Move, source: StateFile, target: StateFile, urns: dict[str, str]) -> None:
    for state in (source, target):
        if state.deployment.get("pending_operations"):
            problem = f"{state.stack.id} has pending operations, which writing its state would drop"
            raise _error(move, problem, "To resolve them, run: pulumi-pipeline doctor")
    _check_snippets(move, source, urns)
    ids = {each["urn"]: each.get("id") for each in _managed(target)}
    for record in source.records:
        urn, name = record["urn"], name_in(record["urn"])
        if urn not in urns:
            if (provider := record.get("provider", "").rpartition("::")[0]) in urns:
                raise _error(
                    move, f"{name} would stay without its provider {name_in(provider)}", "Move it too."
                )
        elif record.get("delete") or record.get("pendingReplacement"):
            raise _error(move, f"a replace of {name} is half done", "Finish it first, without the entry.")
        elif ids.setdefault(urns[urn], record.get("id")) != record.get("id"):
            problem = f"{move.target} would have two different resources called {name}"
            raise _error(move, problem, "Rename one with `aliases` first, or remove it from the entry.")


def _check_snippets(move: Move, source: StateFile, leaving: Collection[str]) -> None:
    """Refuse to part a snippet, which moves with its resource, from a resource that it refers to."""
    moving = source.snippets_of(leaving)
    for snippet in source.snippets:
        for urn in (snippet.get("references") or {}).values():
            if (urn in leaving) != (snippet in moving):
                problem = f"the snippet {snippet['name']} would be parted from {name_in(urn)}, which it uses"
                raise _error(move, problem, "Move both, or neither.")


def _error(move: Move, problem: str, hint: str) -> StepFailed:
    return StepFailed(f"{CONFIG_FILE}: in the move from {move.source} to {move.target}, {problem}.", hint)
