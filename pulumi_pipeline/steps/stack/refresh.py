"""Runs `refresh` for a stack."""

from pulumi_pipeline.steps.runner import Applied, Basis, Planned, Result, Snapshot, StepRun
from pulumi_pipeline.steps.stack.outcomes import result_of
from pulumi_pipeline.steps.stack.runner import StackRunner, located


class RefreshRunner(StackRunner):
    _warns_of_pending_operations = False

    def _preview(self, basis: Basis, run: Snapshot) -> Result:
        plan = self._pulumi.plan_refresh()
        if self._pulumi.absent:
            return Result("skipped", "It is not in the backend.")
        return Result("planned", planned=Planned(plan, basis))

    def is_stale(self, step: StepRun, run: Snapshot) -> bool:
        """Fail on a lock, and otherwise say no: a teammate's update doesn't make a refresh wrong."""
        self._inventory.forget(self._stack)
        self._pulumi.check_unlocked()
        return False

    @located
    def apply(self, step: StepRun, run: Snapshot) -> Result:
        with self._context.phase(step.id, "refreshing"):
            outcome = self._pulumi.mutate("refresh")
        return result_of(self._context, self._stack, step, Applied(outcome.plan), outcome)
