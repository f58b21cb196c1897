"""Runs a stack that `moved` names. Its apply has one more stage: it makes its moves, and is planned again.

Whichever of the two stacks comes to its turn first makes the move, so they need no order between them.
"""

import json
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.moves.entries import Move, moves
from pulumi_pipeline.moves.rehearsal import Rehearsal
from pulumi_pipeline.moves.transfers import Transfer, renames, still_in, transfers
from pulumi_pipeline.pulumi_cli.state.state_file import StateFile, read_state, write_state
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Result, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack.deploy import DeployRunner
from pulumi_pipeline.steps.stack.destroy import DestroyRunner
from pulumi_pipeline.system.cache import cache_directory

# A stack may take part in several moves, and each rewrites its whole state.
_ONE_MOVE_AT_A_TIME = threading.Lock()
# An interrupt waits this long for a move that has begun.
_WRITING_SECONDS = 120


def moves_of(context: RunContext, step: str) -> list[Move]:
    """None for a sandbox's copy, which has its base's id."""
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
        """By the source alone: after a move that was cut short, the target may hold the same objects."""
        for move in (move for move in self._moves if move.target not in steps):
            if move.target in self._stacks and (names := still_in(move, read_state(self._stack))):
                deploy = command("deploy", [move.source, move.target])
                raise PipelineError(
                    f"Destroying {move.source} would delete {some(names)}, which moves to {move.target}.",
                    f"Remove the entry under moved, or first run: {deploy}",
                )


class MovingRunner(DeployRunner):
    _operations = Rehearsal
    _pulumi: Rehearsal

    def __init__(self, context: RunContext, stack: Stack, moves: Sequence[Move]) -> None:
        super().__init__(context, stack)
        self._moves = moves
        self._stacks = context.pipeline.stacks
        # As the run first found them. They stay in its plans and its report once they are done.
        self._transfers: list[Transfer] = []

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
        leaving = renames(each for each in pending if each.source == self._stack.id)
        state = read_state(self._stack, reveal=True).without(leaving)
        for source in sorted({each.source for each in pending} - {self._stack.id}):
            arriving = renames(each for each in self._pulumi.as_declared(pending) if each.source == source)
            state = state.receiving(read_state(self._stacks[source], reveal=True), arriving)
        return state

    def _with_moves(self, result: Result) -> Result:
        found = self._pulumi.as_declared(self._transfers)

        def added(plan: Plan) -> Plan:
            moved = (each.as_change(self._stack.id) for each in found if each.old_urn)
            return replace(plan, resources=(*moved, *_only_changes(plan).resources))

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
                    saved = f"Both states as they were before are in {self._prepare(move, run)}"
                    said = f"{count(len(pending), 'resource')} from {move.source} to {move.target}"
                    target = run.steps[move.target].runner
                    assert isinstance(target, MovingRunner)
                    urns = renames(target._pulumi.as_declared(pending))
                    if error := attempt(partial(self._carry_out, move, urns)):
                        problem = f"The move of {said} stopped: {error.message}"
                        hint = f"No resource is lost, and `deploy --pending` finishes it. {saved}"
                        return failure(StepFailed(problem, hint), applied=applied, notes=tuple(notes))
                    notes.append(f"Moved {said}. {saved}")
        self._inventory.forget(self._stack)
        self._pulumi.rehearse(None)
        return self._with_moves(Result("stale", applied=applied, notes=tuple(notes)))

    def _prepare(self, move: Move, run: Snapshot) -> Path:
        """See that both stacks can be written, and save their states."""
        for name in (move.source, move.target):
            if name not in run.steps or not run.steps[name].is_active or run.steps[name].is_refused:
                raise StepFailed(
                    f"Nothing was moved, since that changes the state of {name}, which this run leaves out.",
                    f"Deploy them together: {command('deploy', [move.source, move.target])}",
                )
        for name in (move.source, move.target):
            runner = run.steps[name].runner
            assert isinstance(runner, MovingRunner)
            runner._pulumi.check_unlocked()
            if runner._pulumi.absent:
                runner._create()
        return _save([read_state(self._stacks[name]) for name in (move.source, move.target)])

    def _carry_out(self, move: Move, urns: Mapping[str, str]) -> None:
        """The target is written first, so that at no moment is a resource in neither state."""
        source, target = self._stacks[move.source], self._stacks[move.target]
        self._context.interrupt.check()
        try:
            with self._context.interrupt.postponed(_WRITING_SECONDS):
                revealed = read_state(source, reveal=True)
                write_state(read_state(target, reveal=True).receiving(revealed, urns))
                # Read again, since no lock spans a read and a write.
                write_state(read_state(source).without(urns))
        finally:
            self._inventory.forget(source)
            self._inventory.forget(target)


def _only_changes(plan: Plan) -> Plan:
    return replace(plan, resources=tuple(change for change in plan.resources if change.op != "move"))


def _without_moves(step: StepRun) -> StepRun:
    return replace(step, planned=replace(step.planned, plan=step.plan and _only_changes(step.plan)))


def _save(states: Iterable[StateFile]) -> Path:
    """As `pulumi stack import --file` takes them, with their secrets still encrypted."""
    kept = cache_directory() / "states"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=kept))
    for state in states:
        (folder / f"{state.stack.id.replace('/', '+')}.json").write_text(json.dumps(state.content))
    return folder
