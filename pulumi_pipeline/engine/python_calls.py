"""Calls Python steps and hooks, with the values that they take."""

from collections.abc import Callable
from typing import Any, TypeVar

from pulumi_pipeline.engine.job import NO_VALUE, Job
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.extensions.context import StepContext, call_under_clock, check_it_ran, reported_changes
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import Action
from pulumi_pipeline.model.values import has_unknown, without_secrets
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.stacks.state import export

T = TypeVar("T")


class NotKnownYet(StepFailed):
    """A value that a diff takes will only exist once its producer is applied."""


class _NotDeployed(StepFailed):
    """A stack whose outputs a step takes has none."""


def check_values_can_be_had(run: RunState) -> None:
    """Before anything runs: each Python value has its producer ahead of it in the run, or a fallback."""
    action = run.request.action
    for step in (run.pipeline.python[each] for each in sorted(run.jobs.keys() & run.pipeline.python.keys())):
        for value in step.takes if action in step.actions else ():
            producer = run.pipeline.python.get(value.id)
            if producer is None or producer.fallback:
                continue
            if action == "destroy":
                cause, mend = "comes after it in a destroy", ""
            elif not {action, _ahead(action)} & producer.actions:
                cause, mend = f"has no {action} action", ""
            elif value.id not in run.jobs:
                cause, mend = "is not in this run", " Or leave out --exclusive."
            else:
                continue
            raise PipelineError(
                f"{step.id} takes the value of {value.id}, which {cause} and has no fallback.",
                f"Give {value.id} one, with its `.fallback` decorator.{mend}",
            )


def _ahead(action: Action) -> Action:
    return "deploy" if action == "diff" else action


def call_step(run: RunState, job: Job, action: Action) -> Plan:
    step = job.python
    assert step is not None
    context = _context(run, job, action)
    try:
        job.value = call_under_clock(
            context, lambda: step.function(context, *(_value(run, taken.id, action) for taken in step.takes))
        )
    except _NotDeployed as error:
        if action != "destroy":
            raise
        # As for a stack, destroying what is already gone succeeds.
        job.end("skipped", error.message)
    except PipelineError:
        if action != "diff":
            # As for a stack, the report keeps what was done before the failure.
            job.done = Plan(reported_changes(context))
        raise
    return Plan(reported_changes(context))


def call_hook(run: RunState, job: Job, name: str, hook: Callable[[], object]) -> None:
    try:
        call_under_clock(_context(run, job, run.request.action), hook)
    except StepFailed as error:
        raise type(error)(f"The {name} hook failed: {error.message}", error.hint) from None


def _context(run: RunState, job: Job, action: Action) -> StepContext:
    def confirm(question: str) -> bool:
        return run.request.yes or run.listener.confirm(question, ("y", "yes"))

    return StepContext(job.id, action, run.pipeline.estate, job.place, confirm)


def _value(run: RunState, step: str, action: Action) -> Any:
    job = run.jobs.get(step)
    if job and (job.dormant or run.request.action == "destroy"):
        job = None
    if step in run.pipeline.stacks:
        return _outputs(run, step, job)
    if job and job.value is not NO_VALUE and (action == "diff" or job.done):
        return job.value
    fallback = run.pipeline.python[step].fallback
    if fallback:
        return check_it_ran(fallback())
    if action == "diff":
        raise NotKnownYet(f"It takes the value of {step}, which has none before it runs.")
    raise StepFailed(f"It takes the value of {step}, which didn't run and has no fallback.")


def _outputs(run: RunState, step: str, job: Job | None) -> Any:
    if job and run.request.action in ("diff", "deploy"):
        plan = job.done or job.plan
        if plan is None or has_unknown(without_secrets(dict(plan.outputs))):
            raise NotKnownYet(
                f"It takes the outputs of {step}, which aren't all known before that is applied."
            )
        return without_secrets(dict(plan.outputs))
    deployment = export(run.pipeline.stacks[step])
    if deployment is None or not deployment.resources:
        raise _NotDeployed(
            f"It takes the outputs of {step}, which isn't deployed.", f"Run: {command('deploy', [step])}"
        )
    return without_secrets(deployment.outputs)
