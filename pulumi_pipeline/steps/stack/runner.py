"""What the runners of a stack have in common. Each action has its own runner beside this file."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from msgspec.structs import replace

from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.names import known_organization
from pulumi_pipeline.pulumi_cli.state.locks import unfinished_advice
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Basis, Result, Runner, Snapshot, StepRun
from pulumi_pipeline.steps.stack.operations import StackOperations
from pulumi_pipeline.steps.stack.requirements import check_stack

R = TypeVar("R", bound="StackRunner")


def located(work: Callable[[R, StepRun, Snapshot], Result]) -> Callable[[R, StepRun, Snapshot], Result]:
    """Add to a method's result the stack's organization, and its last operation's page, in Pulumi Cloud."""

    def with_location(self: R, step: StepRun, run: Snapshot) -> Result:
        result = work(self, step, run)
        organization = known_organization(self._stack) if is_cloud(self._stack) else None
        return replace(result, organization=organization, url=self._pulumi.url)

    return with_location


class StackRunner(Runner):
    _operations = StackOperations
    # Whether the action plans by running the program, and not from the state.
    _plans_from_program = False
    _warns_of_pending_operations = True

    def __init__(self, context: RunContext, stack: Stack) -> None:
        self._context = context
        self._stack = stack
        self._inventory = context.deployed.inventory
        self.place = context.new_environment(stack.id)
        self.lane = stack.scope
        self._pulumi = self._operations(context, stack, self.place)

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        return check_stack(self._context.pipeline, self._context.request, self._stack, steps)

    @located
    def plan(self, step: StepRun, run: Snapshot) -> Result:
        with self._context.phase(step.id, "previewing"):
            basis = self._read_basis(run) if self._context.request.mutates else Basis()
            self._pulumi.resolve_targets(runs_program=self._plans_from_program)
            result = self._preview(basis, run)
        summary = self._inventory.known(self._stack)
        if summary and summary.unfinished and self._warns_of_pending_operations:
            note = f"Pending operations: {some(summary.unfinished)}. {unfinished_advice(self._stack)}"
            return replace(result, notes=(*result.notes, note))
        return result

    @located
    def replan(self, step: StepRun, run: Snapshot) -> Result:
        with self._context.phase(step.id, "previewing again"):
            self.place.plugins.forget(self._stack)
            return self._preview(self._read_basis(run, afresh=True), run)

    def _preview(self, basis: Basis, run: Snapshot) -> Result:
        """Make the action's plan."""
        raise NotImplementedError

    def _read_basis(self, run: Snapshot, *, afresh: bool = False) -> Basis:
        """Read what a plan made now would rest on. It fails if the stack is locked."""
        self._pulumi.check_unlocked()
        last_update = self._inventory.history(self._stack).newest()
        return Basis(self._files(afresh=afresh), last_update, run.applied_producers(self._stack.id))

    def _files(self, *, afresh: bool) -> Digests | None:
        """Return the digests of the stack's files, if the action applies them."""
        return None

    def _was_updated_since(self, basis: Basis) -> bool:
        """Tell from the backend whether anyone has updated the stack since the plan. It fails on a lock."""
        self._inventory.forget(self._stack)
        self._pulumi.check_unlocked()
        return self._inventory.history(self._stack).newest() != basis.last_update
