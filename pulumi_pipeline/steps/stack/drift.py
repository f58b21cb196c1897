"""Runs `drift` for a stack."""

from pulumi_pipeline.steps.runner import Basis, Planned, Result, Snapshot, failure
from pulumi_pipeline.steps.stack.recorded_drift import with_recorded_drift
from pulumi_pipeline.steps.stack.runner import StackRunner


class DriftRunner(StackRunner):
    def _preview(self, basis: Basis, run: Snapshot) -> Result:
        outcome = self._pulumi.find_drift()
        if outcome.error:
            return failure(outcome.error, planned=Planned(outcome.plan, basis))
        if self._pulumi.absent:
            return Result("skipped", "It is not in the backend.")
        plan, notes = with_recorded_drift(self._context.deployed, self._stack, outcome.plan)
        return Result("planned", planned=Planned(plan, basis), notes=notes)
