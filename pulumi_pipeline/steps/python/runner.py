"""Runs a Python step, with the values that it takes."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from pulumi_pipeline.extensions.context import StepContext, call_under_clock, check_it_ran, reported_changes
from pulumi_pipeline.extensions.python_step import Definition
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.values import has_unknown, without_secrets
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.pulumi_cli.state.export import export
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.python.calls import call_changing, step_context
from pulumi_pipeline.steps.runner import (
    NO_VALUE,
    Applied,
    Basis,
    Planned,
    Result,
    Runner,
    Snapshot,
    StepRun,
    failure,
)


class _NotKnownYet(StepFailed):
    """A value that a diff takes will only exist once its producer is applied."""


class _NotDeployed(StepFailed):
    """A stack whose outputs a step takes has none."""


class PythonRunner(Runner):
    def __init__(self, context: RunContext, definition: Definition) -> None:
        self._context = context
        self._definition = definition
        self._action = context.request.action
        self._has_diff = "diff" in definition.actions and self._action in ("diff", "deploy")
        self.place = context.new_environment(definition.id)
        self.has_action = self._action in definition.actions

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        """Raise unless each value that the step takes has an earlier producer in the run, or a fallback."""
        action = self._action
        for value in self._definition.takes if self.has_action else ():
            producer = self._context.pipeline.python.get(value.id)
            if producer is None or producer.fallback:
                continue
            if action == "destroy":
                cause, fix = "comes after it in a destroy", ""
            elif not {action, "deploy" if action == "diff" else action} & producer.actions:
                cause, fix = f"has no {action} action", ""
            elif value.id not in steps:
                cause, fix = "is not in this run", " Or leave out --exclusive."
            else:
                continue
            raise PipelineError(
                f"{self._definition.id} takes the value of {value.id}, which {cause} and has no fallback.",
                f"Give {value.id} one, with its `.fallback` decorator.{fix}",
            )
        return ()

    def plan(self, step: StepRun, run: Snapshot) -> Result:
        unplanned = frozenset(each.id for each in run.producers(step.id) if not each.is_planned)
        if unplanned and self._action in ("diff", "deploy"):
            return Result("queued", waits_for=unplanned)
        if not self.has_action:
            return Result("unsupported", f"It has no {self._action} action.")
        try:
            return self._diff(step, run, "previewing")
        except _NotKnownYet as error:
            return Result("deferred", error.message)

    def is_stale(self, step: StepRun, run: Snapshot) -> bool:
        return self._has_diff and run.producers_surprised(step)

    def replan(self, step: StepRun, run: Snapshot) -> Result:
        return self._diff(step, run, "previewing again")

    def _diff(self, step: StepRun, run: Snapshot, phase: str) -> Result:
        if not self._has_diff:
            return Result("planned")
        called = step_context(self._context, step.id, self.place, "diff")
        with self._context.phase(step.id, phase):
            value = call_under_clock(called, partial(self._call, called, run))
        basis = Basis(applied=run.applied_producers(step.id))
        return Result("planned", planned=Planned(Plan(reported_changes(called)), basis, value=value))

    def apply(self, step: StepRun, run: Snapshot) -> Result:
        called = step_context(self._context, step.id, self.place, self._action)
        try:
            with self._context.phase(step.id, "running"):
                value = call_changing(self._context, called, partial(self._call, called, run))
        except PipelineError as error:
            if isinstance(error, _NotDeployed) and self._action == "destroy":
                # As for a stack, destroying what is already gone succeeds.
                return Result("skipped", error.message, applied=Applied())
            return failure(error, applied=Applied(Plan(reported_changes(called)), opaque=True))
        return Result("applied", applied=Applied(Plan(reported_changes(called)), value=value, opaque=True))

    def _call(self, called: StepContext, run: Snapshot) -> Any:
        values = (self._value(taken.id, run, called.action == "diff") for taken in self._definition.takes)
        return self._definition.function(called, *values)

    def _value(self, giver: str, run: Snapshot, in_diff: bool) -> Any:
        """Return another step's value: the applied one, in a diff the planned one, or else its fallback."""
        step = run.steps.get(giver)
        if step and (not step.is_active or self._action == "destroy"):
            step = None
        definition = self._context.pipeline.python.get(giver)
        if definition is None:
            return self._outputs(giver, step)
        if step and step.applied and step.applied.value is not NO_VALUE:
            return step.applied.value
        if step and in_diff and step.planned.value is not NO_VALUE:
            return step.planned.value
        if definition.fallback:
            return check_it_ran(definition.fallback())
        if in_diff:
            raise _NotKnownYet(f"It takes the value of {giver}, which has none before it runs.")
        raise StepFailed(f"It takes the value of {giver}, which didn't run and has no fallback.")

    def _outputs(self, stack: str, step: StepRun | None) -> Any:
        """Return a stack's outputs without secrets: from this run if it has them, or else as deployed."""
        if step and self._action in ("diff", "deploy"):
            plan = step.applied.plan if step.applied else step.plan
            if plan is None or has_unknown(without_secrets(dict(plan.outputs))):
                raise _NotKnownYet(
                    f"It takes the outputs of {stack}, which aren't all known before that is applied."
                )
            return without_secrets(dict(plan.outputs))
        deployment = export(self._context.pipeline.stacks[stack])
        if deployment is None or not deployment.resources:
            raise _NotDeployed(
                f"It takes the outputs of {stack}, which isn't deployed.",
                f"Run: {command('deploy', [stack])}",
            )
        return without_secrets(deployment.outputs)
