"""Runs `destroy` for a stack."""

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.creation import remove_stack
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.python.calls import call_hook
from pulumi_pipeline.steps.runner import Applied, Basis, Planned, Result, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack.outcomes import result_of, unplanned_changes
from pulumi_pipeline.steps.stack.runner import StackRunner, located


class DestroyRunner(StackRunner):
    def _preview(self, basis: Basis, run: Snapshot) -> Result:
        return Result("planned", planned=Planned(self._pulumi.plan_destroy(), basis))

    def is_stale(self, step: StepRun, run: Snapshot) -> bool:
        return self._was_updated_since(step.planned.basis)

    @located
    def apply(self, step: StepRun, run: Snapshot) -> Result:
        pulumi, plan = self._pulumi, step.plan
        assert plan is not None
        if pulumi.absent:
            note = "It is not in the backend, so there was nothing to destroy."
            return Result("applied", applied=Applied(), notes=(note,))
        with self._context.phase(self._stack.id, "destroying"):
            # Once it keeps being stopped, it only gets here if `bound` has been waived.
            outcome = pulumi.destroy(is_bound=not (step.applied and step.applied.keeps_exceeding_plan))
        applied = Applied(outcome.plan, unplanned_changes(plan, outcome.plan))
        if outcome.error:
            done = replace(outcome.plan, old_outputs=plan.old_outputs, outputs=plan.old_outputs)
            if outcome.is_tidy and pulumi.switch_to_program("destroy", outcome.error):
                return Result("stale", applied=replace(applied, plan=done))
            return result_of(self._context, self._stack, step, replace(applied, plan=done), outcome)
        applied = replace(applied, plan=replace(plan, resources=outcome.plan.resources))
        if not self._context.request.remove:
            return Result("applied", applied=applied)
        try:
            remove_stack(self._stack)
        except PipelineError as error:
            return failure(error, applied=applied)
        notes = () if self._stack.sandbox else (_removal_note(self._context, self._stack),)
        return Result("applied", applied=applied, notes=notes)

    def finish(self, step: StepRun) -> None:
        context, on_destroy = self._context, self._context.pipeline.extensions.on_destroy
        if on_destroy and not (self._pulumi.targets or self._pulumi.absent):
            call_hook(context, step.id, self.place, "on_destroy", lambda: on_destroy(StepId(step.id)))


def _removal_note(context: RunContext, stack: Stack) -> str:
    estate, chores = context.pipeline.estate, []
    if not stack.is_without_file:
        chores.append(f"delete {estate.relative(stack.file)} too")
    if stack.name in estate.config.stacks_of(stack.scope):
        chores.append("take it out of `stacks` in the config")
    if not chores:
        return "Removed from the backend."
    todo = " and ".join(chores)
    return (
        f"Removed from the backend. {todo[0].upper()}{todo[1:]}, or --pending will take it for a new stack."
    )
