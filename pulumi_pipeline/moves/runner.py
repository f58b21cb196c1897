"""Runs a stack that `moved` names. Its apply has one more stage: it makes its moves, and is planned again.

Whichever of the two stacks comes to its turn first makes the move, so they need no order between them.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.cutover.runner import WRITING_SECONDS, RestoringRunner
from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.moves.entries import Move, moves
from pulumi_pipeline.moves.transfers import Transfer, renames, still_in, transfers
from pulumi_pipeline.pulumi_cli.state.state_file import StateFile, read_state, save_states, write_state
from pulumi_pipeline.repository.holds import current_person
from pulumi_pipeline.revert.holds import holds_in_force
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Basis, Result, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack.destroy import DestroyRunner

# A stack may take part in several moves, and each rewrites its whole state.
_ONE_MOVE_AT_A_TIME = threading.Lock()


def moves_of(context: RunContext, step: str) -> list[Move]:
    """Return the moves that a step is the source or target of. A sandbox's copy has none."""
    request, pipeline = context.request, context.pipeline
    if request.action not in ("diff", "deploy", "destroy") or request.in_sandbox:
        return []
    return [move for move in moves(pipeline.config, pipeline.stacks) if step in (move.source, move.target)]


class MoveSourceDestroyRunner(DestroyRunner):
    """Destroys a stack that `moved` names, unless that would delete what is still to move out of it."""

    def __init__(self, context: RunContext, stack: Stack, moves: Sequence[Move]) -> None:
        super().__init__(context, stack)
        self._moves = moves
        self._stacks = context.pipeline.stacks

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        warnings = list(super().check_can_run(steps))
        self._check_destroy(steps)
        return warnings

    def _check_destroy(self, steps: Collection[str]) -> None:
        """Raise if this stack still has resources that are to move to a stack outside the run.

        Only the source's state is read, because after a move that was cut short both states may have them.
        """
        for move in (move for move in self._moves if move.target not in steps):
            if move.target in self._stacks and (names := still_in(move, read_state(self._stack))):
                deploy = command("deploy", [move.source, move.target])
                raise PipelineError(
                    f"Destroying {move.source} would delete {some(names)}, which moves to {move.target}.",
                    f"Remove the entry under moved, or first run: {deploy}",
                )


class MovingRunner(RestoringRunner):
    """Plans a stack as it will be after its moves, and makes them before its `up`."""

    def __init__(self, context: RunContext, stack: Stack, moves: Sequence[Move]) -> None:
        super().__init__(context, stack)
        self._moves = moves
        self._stacks = context.pipeline.stacks
        # As the run first found them. They stay in its plans and its report once they are done.
        self._transfers: list[Transfer] = []
        self._was_rewritten = False

    def _find(self, move: Move) -> list[Transfer]:
        source, target = self._stacks[move.source], self._stacks.get(move.target)
        return transfers(move, read_state(source), read_state(target) if target else None)

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        warnings = list(super().check_can_run(steps))
        self._transfers = [each for move in self._moves for each in self._find(move)]
        leaving = [each.old_urn for each in self._transfers if each.old_urn]
        if twice := sorted({urn for urn in leaving if leaving.count(urn) > 1}):
            raise PipelineError(f"Under moved, {some(twice)} goes to two stacks.", "Remove one entry.")
        return warnings

    def plan(self, step: StepRun, run: Snapshot) -> Result:
        if self._forecast is None and (pending := [each for each in self._transfers if each.old_urn]):
            self._rehearse(pending)
        return self._with_moves(super().plan(step, run))

    def replan(self, step: StepRun, run: Snapshot) -> Result:
        # One that `--downstream` found no cause to plan gets its first plan here.
        if self._pulumi.has_copy or (self._forecast is None and renames(self._transfers)):
            with _ONE_MOVE_AT_A_TIME:
                pending = [each for move in self._moves for each in self._still_to_do(move)]
                self._rehearse(pending)
        result = super().replan(_without_moves(step), run)
        if result.planned and step.planned.new_stack_in:
            # A move is an update in Pulumi Cloud's history, so the stack no longer looks new.
            result = replace(result, planned=replace(result.planned, new_stack_in=step.planned.new_stack_in))
        return self._with_moves(result)

    def _still_to_do(self, move: Move) -> list[Transfer]:
        """Return what the move has left to transfer, and raise if the plan didn't show that."""
        pending = [each for each in self._find(move) if each.old_urn]
        if other := [each.name for each in pending if each not in self._transfers]:
            raise StepFailed(
                f"The state has changed since the plan, which didn't move {some(other)} as it is now.",
                "Run it again.",
            )
        return pending

    def _rehearse(self, pending: Sequence[Transfer]) -> None:
        with self._context.phase(self._stack.id, "copying its state"):
            self._pulumi.rehearse(partial(self._state_after, pending) if pending else None, pending)

    def _state_after(self, pending: Sequence[Transfer]) -> StateFile:
        """Return this stack's state as it will be after these transfers, with its secrets revealed."""
        leaving = renames(each for each in pending if each.source == self._stack.id)
        state = read_state(self._stack, reveal=True).without(leaving)
        for source in sorted({each.source for each in pending} - {self._stack.id}):
            arriving = renames(each for each in self._pulumi.as_declared(pending) if each.source == source)
            state = state.receiving(read_state(self._stacks[source], reveal=True), arriving)
        return state

    def _with_moves(self, result: Result) -> Result:
        """Add a `move` change for each transfer to the result's plan, and to what it applied."""
        found = self._pulumi.as_declared(self._transfers)

        def added(plan: Plan) -> Plan:
            moved = (each.as_change(self._stack.id) for each in found if each.old_urn)
            return replace(plan, resources=(*moved, *_plan_without_moves(plan).resources))

        if planned := result.planned:
            plan = planned.plan and added(planned.plan)
            result = replace(result, planned=replace(planned, plan=plan, transfers=tuple(found)))
        if result.applied:
            result = replace(result, applied=replace(result.applied, plan=added(result.applied.plan)))
        return result

    def apply(self, step: StepRun, run: Snapshot) -> Result:
        if not self._pulumi.has_copy:
            return self._with_moves(super().apply(_without_moves(step), run))
        outputs = step.plan.old_outputs if step.plan else {}
        applied = Applied(Plan((), outputs, outputs))
        notes: list[str] = []
        with _ONE_MOVE_AT_A_TIME, self._context.phase(step.id, "moving resources"):
            for move in self._moves:
                if pending := self._still_to_do(move):
                    source, target = self._both_sides(move, run)
                    states = [read_state(source._stack), read_state(target._stack)]
                    saved = f"Both states as they were before are in {save_states(states)}"
                    said = f"{count(len(pending), 'resource')} from {move.source} to {move.target}"
                    urns = renames(target._pulumi.as_declared(pending))
                    self._context.interrupt.check()
                    if error := attempt(partial(self._carry_out, source, target, urns)):
                        problem = f"The move of {said} stopped: {error.message}"
                        hint = f"No resource is lost, and `deploy --pending` finishes it. {saved}"
                        return failure(StepFailed(problem, hint), applied=applied, notes=tuple(notes))
                    notes.append(f"Moved {said}. {saved}")
        # Nothing from here on may ask the backend: an interrupt would lose the report of what has moved.
        self._inventory.forget(self._stack)
        self._pulumi.end_rehearsal()
        return self._with_moves(Result("stale", applied=applied, notes=tuple(notes)))

    def _both_sides(self, move: Move, run: Snapshot) -> list["MovingRunner"]:
        """Return the runners of a move's source and target, once it is sure that both may be written.

        The other stack hasn't come to its turn, so nothing has checked it since the question was asked.
        """
        names, context = (move.source, move.target), self._context
        for name in names:
            if name not in run.steps or not run.steps[name].is_active or run.steps[name].is_refused:
                raise StepFailed(
                    f"Nothing was moved, since that changes the state of {name}, which this run leaves out.",
                    f"Deploy them together: {command('deploy', names)}",
                )
        git = None if "hold" in context.request.allow else context.pipeline.git
        for name, hold in holds_in_force(context.deployed, names).items() if git else ():
            if git and not hold.who.is_same(current_person(git)):
                advice = f"Ask them to run: {command('release', [name])}"
                raise StepFailed(f"Nothing was moved, since {name} is {str(hold).rstrip('.')}.", advice)
        runners = []
        for step in (run.steps[name] for name in names):
            runner = step.runner
            assert isinstance(runner, MovingRunner)
            was_updated = runner._was_updated_since(step.planned.basis)
            if was_updated and not (step.applied or runner._was_rewritten):
                raise StepFailed(
                    f"Nothing was moved, since someone has updated {step.id} after its plan was made.",
                    "Run it again, to see the plan as it is now.",
                )
            runners.append(runner)
        for runner in runners:
            if runner._pulumi.absent:
                runner._create()
        return runners

    def _carry_out(self, source: "MovingRunner", target: "MovingRunner", urns: Mapping[str, str]) -> None:
        """Write the target and then the source, so that at no moment is a resource in neither state."""
        with self._context.interrupt.postponed(WRITING_SECONDS):
            revealed = read_state(source._stack, reveal=True)
            target._rewrite(lambda state: state.receiving(revealed, urns), reveal=True)
            source._rewrite(lambda state: state.without(urns), reveal=False)

    def _rewrite(self, edit: Callable[[StateFile], StateFile], *, reveal: bool) -> None:
        """Read, edit and write the stack's state, and raise if someone updates the stack in between.

        Pulumi has no lock that spans the read and the write.
        """
        self._inventory.forget(self._stack)
        before = Basis(last_update=self._inventory.history(self._stack).newest())
        state = edit(read_state(self._stack, reveal=reveal))
        if self._was_updated_since(before):
            raise StepFailed(f"Someone has just updated {self._stack.id}.")
        self._was_rewritten = True
        try:
            write_state(state)
        finally:
            self._inventory.forget(self._stack)


def _plan_without_moves(plan: Plan) -> Plan:
    return replace(plan, resources=tuple(change for change in plan.resources if change.op != "move"))


def _without_moves(step: StepRun) -> StepRun:
    return replace(step, planned=replace(step.planned, plan=step.plan and _plan_without_moves(step.plan)))
