"""The `move` gate refuses a move that would lose or double a resource.

A resource under `moved` must leave one program and be in the other, and both stacks must be in the run.
"""

from collections.abc import Iterable, Iterator, Sequence

from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import command, quoted, some
from pulumi_pipeline.moves.hints import hints
from pulumi_pipeline.moves.transfers import Transfer
from pulumi_pipeline.pulumi_cli.event_types import name_in, short_name
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE


class Moves(Gate):
    name = "move"
    actions = ("diff", "deploy")
    moments = ("run", "plan")
    waivable = False
    _hints: Sequence[str] = ()

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        if subject.moment == "run":
            stacks = self.pipeline.stacks
            plans = {each.id: each.plan for each in subject.steps if each.plan and each.id in stacks}
            self._hints = list(hints(plans, stacks))
            return None
        step, transfers = subject.step, subject.step.planned.transfers
        if step.error:
            return None
        found = list(self._reverted_halfway(step)) if step.id in self.pipeline.stacks else []
        if not transfers:
            return found or None
        found += _undone(step.id, step.plan, transfers) if step.plan else []
        # Later on, the other stack may have made the move and then failed.
        return [*found, *([] if step.replans else _other_stack_missing(step.id, subject.run, transfers))]

    def _reverted_halfway(self, step: StepRun) -> Iterator[Objection]:
        """Object if a move was made, and its entry and code were reverted before either stack was deployed.

        The target would delete the resource, and the source would make another.
        """
        inventory, stack = self.context.deployed.inventory, self.pipeline.stacks[step.id]
        listed = {urn for each in step.planned.transfers for urn in (each.old_urn, each.new_urn)}
        changes = [each for each in (step.plan or Plan()).resources if each.urn not in listed]
        # Each resource's URN, under the stack that has it and the stack that it came from.
        found: list[tuple[tuple[str, str], str]] = []
        if dropped := [each.urn for each in changes if each.op in ("delete", "forget")]:
            moved_in = inventory.summary(stack).moved_in
            found += (((step.id, moved_in[urn]), urn) for urn in dropped if urn in moved_in)
        created = {short_name(each.urn) for each in changes if each.op == "create"}
        if created and self.request.action == "deploy" and inventory.has_unrecorded_write(stack):
            for other in self.context.readers().readable:
                found += (
                    ((other.id, source), urn)
                    for urn, source in inventory.summary(other).moved_in.items()
                    if source == step.id and short_name(urn) in created
                )
        return (_move_back(urns, *stacks) for stacks, urns in grouped(found).items())

    def notes(self) -> Iterable[str]:
        return self._hints


def _move_back(urns: list[str], target: str, source: str) -> Objection:
    """Return an objection that gives the `moved` entry which takes these resources back."""
    entry = f"from: {quoted(target)}, to: {quoted(source)}, resources: {quoted(list(map(short_name, urns)))}"
    return Objection(
        f"{target} got {some(map(name_in, urns))} in a move from {source}, and its program lacks that. "
        f"It would be deleted, and made anew. To move it back, add to {CONFIG_FILE}:\nmoved:\n  - {{{entry}}}"
    )


def _other_stack_missing(step: str, run: Snapshot, transfers: Sequence[Transfer]) -> Iterator[Objection]:
    """Object if the run leaves out the move's other stack, whose state is written too."""
    others = {name for each in transfers if each.old_urn for name in (each.source, each.target)} - {step}
    ready = {each.id for each in run.steps.values() if each.is_active and each.state != "failed"}
    if missing := sorted(others - ready):
        yield Objection(
            f"A move changes the state of {some(missing)} too, which this run wouldn't deploy. "
            f"Deploy them together: {command('deploy', sorted({step, *others}))}"
        )


def _deleted_in_use(step: str, plan: Plan, transfers: Sequence[Transfer]) -> Iterator[Objection]:
    """Object to a delete whose user the move puts in the other stack, where Pulumi can't order the two."""
    doomed = {change.urn: change for change in plan.resources if change.destructive}
    advice = "Deploy the move by itself first."
    for each in transfers:
        for change in (doomed[urn] for urn in each.uses if urn in doomed and each.source == step):
            yield Objection(
                f"{step} would {change.op} {change.name}, which {each.name} uses, in the run that moves "
                f"{each.name} to {each.target}. {advice}"
            )
        own = doomed.get(each.new_urn) if each.target == step else None
        if own and own.op == "replace" and each.used_by:
            yield Objection(
                f"{step} would replace {each.name} in the run that moves it, though {each.source} still uses "
                f"it in {some(map(name_in, each.used_by))}. {advice}"
            )


def _undone(step: str, plan: Plan, transfers: Sequence[Transfer]) -> Iterator[Objection]:
    """Object if the plan would create again or drop a moved resource, or delete one that it is tied to."""
    yield from _deleted_in_use(step, plan, transfers)
    created = {change.urn for change in plan.resources if change.op in ("create", "import")}
    dropped = {
        change.urn for change in plan.resources if change.op in ("delete", "forget") and not change.old_copy
    }
    for each in transfers:
        if each.source == step and each.old_urn in created:
            yield Objection(
                f"{each.name} moves to {each.target}, but the program of {step} still has it, and would "
                "create a second one. Take it out of that program."
            )
        elif each.target == step and each.new_urn in dropped:
            yield Objection(
                f"{each.name} comes from {each.source}, but the program of {step} doesn't have it, and would "
                f"drop it. Declare it there, with the URN or alias {each.new_urn}. "
                "If it is meant to go, first remove it from `moved`."
            )
