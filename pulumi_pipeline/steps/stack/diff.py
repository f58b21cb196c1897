"""Runs `diff` for a stack: plans it against what its producers in the run are about to export."""

from msgspec.structs import replace

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Basis, Result, Snapshot, StepRun
from pulumi_pipeline.steps.stack.bound_up import why_unbound
from pulumi_pipeline.steps.stack.forecast import Forecast
from pulumi_pipeline.steps.stack.requirements import with_policy_packs
from pulumi_pipeline.steps.stack.runner import StackRunner, located


class DiffRunner(StackRunner):
    _plans_from_program = True

    def __init__(self, context: RunContext, stack: Stack) -> None:
        super().__init__(context, with_policy_packs(context.pipeline, stack))
        self._forecast: Forecast | None = None

    @located
    def plan(self, step: StepRun, run: Snapshot) -> Result:
        if self._forecast:
            return self._with_constraints(self._forecast.advance(run))
        return super().plan(step, run)

    def _preview(self, basis: Basis, run: Snapshot) -> Result:
        self._forecast = Forecast(self._context, self._pulumi, basis)
        return self._forecast.start(run)

    def _with_constraints(self, result: Result) -> Result:
        """Note in the plan whether an `up` can be bound to it, and can delay its deletes."""
        planned, context = result.planned, self._context
        if not (planned and planned.plan):
            return result
        is_on = context.pipeline.config.settings_for(self._stack.id).cutover is not False
        planned = replace(planned, can_delay_deletes=is_on and not planned.unbound)
        if planned.plan and planned.recording:
            exact = context.request.approved is not None
            planned = replace(
                planned, unbound=why_unbound(self._stack, planned.plan, planned.recording, exact=exact)
            )
        return replace(result, planned=planned)
