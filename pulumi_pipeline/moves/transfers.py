"""How far a move has got. Only the two states tell, so any machine can finish one that another began."""

from collections.abc import Iterable

from msgspec import Struct

from pulumi_pipeline.model.errors import StepFailed, did_you_mean
from pulumi_pipeline.model.report import STACK_TYPE, ResourceChange
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.moves.entries import Move
from pulumi_pipeline.pulumi_cli.event_types import name_in, short_name
from pulumi_pipeline.pulumi_cli.state.state_file import Record, StateFile
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE


class Transfer(Struct, frozen=True):
    """One resource that a move takes."""

    source: str
    target: str
    type: str
    id: str | None
    new_urn: str
    # None once the source no longer has it.
    old_urn: str | None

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
    """`target` is None where that is no stack. Raises for a move that can't be made."""
    leaving, arrived = _managed(source), _managed(target) if target else []
    named: set[str] = set()
    done: list[Record] = []
    for resource in move.resources:
        short = short_name(resource) if resource.startswith("urn:") else resource
        here = {each["urn"] for each in leaving if resource in (each["urn"], short_name(each["urn"]))}
        there = [each for each in arrived if short_name(each["urn"]) == short]
        if len(here) > 1:
            raise _error(move, f"{resource} could be {some(sorted(here))}", "Give the URN.")
        # A new environment has nothing to move.
        if not (here or there) and leaving and target:
            raise _error(
                move,
                f"{resource} is in neither stack",
                did_you_mean(short, {short_name(each["urn"]) for each in leaving}, cutoff=0.8)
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
    return found + [
        Transfer(move.source, move.target, each["type"], each.get("id"), urns[each["urn"]], each["urn"])
        for each in source.records
        if each["urn"] in urns
    ]


def still_in(move: Move, source: StateFile) -> list[str]:
    """The names of what is still to leave the source, whether or not the move can be made."""
    urns = (each["urn"] for each in _managed(source))
    return [name_in(urn) for urn in urns if {urn, short_name(urn)} & {*move.resources}]


def renames(found: Iterable[Transfer]) -> dict[str, str]:
    """Each new URN by its old one, for what is still in its source."""
    return {each.old_urn: each.new_urn for each in found if each.old_urn}


def _managed(state: StateFile) -> list[Record]:
    """After a move, the source may read the resource with `.get()`, under the same name."""
    return [
        each
        for each in state.records
        if each["type"] != STACK_TYPE and not each.get("external") and not each.get("delete")
    ]


def _new_urns(source: StateFile, target: StateFile, named: set[str]) -> dict[str, str]:
    """Children go with their parent. One whose parent stays comes to the top of the target."""
    urns: dict[str, str] = {}
    for record in source.records:  # Parents come first.
        parent = urns.get(record.get("parent", ""))
        if parent or record["urn"] in named:
            types = f"{parent.split('::')[2]}${record['type']}" if parent else record["type"]
            urns[record["urn"]] = target.urn(types, name_in(record["urn"]))
    return urns


def _check_can_move(move: Move, source: StateFile, target: StateFile, urns: dict[str, str]) -> None:
    for state in (source, target):
        if state.deployment.get("pending_operations"):
            problem = f"{state.stack.id} has pending operations, which writing its state would drop"
            raise _error(move, problem, "To resolve them, run: pulumi-pipeline doctor")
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


def _error(move: Move, problem: str, hint: str) -> StepFailed:
    return StepFailed(f"{CONFIG_FILE}: in the move from {move.source} to {move.target}, {problem}.", hint)
