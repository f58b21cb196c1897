"""Decides what follows an `up`, refresh or destroy: success, another plan, a retry, or failure."""

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome
from pulumi_pipeline.pulumi_cli.operations.retries import are_transient, has_died, wait_to_retry
from pulumi_pipeline.pulumi_cli.throttling import Throttled
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Result, StepRun, failure
from pulumi_pipeline.steps.stack.forecast import last_line


def result_of(context: RunContext, stack: Stack, step: StepRun, applied: Applied, outcome: Outcome) -> Result:
    """Turn how an operation ended into the step's result, and wait if it is to be tried again.

    An operation that stopped short is planned again, but never over a lock, a pending operation or a
    create that may have made its object.
    """
    place = step.runner.place
    if outcome.error is None:
        return Result("applied", applied=applied)
    if outcome.is_tidy and (about_to := outcome.stopped_for):
        note = f"It was stopped as it was about to {about_to}, which its plan didn't show."
        place.say(note)
        return Result("stale", applied=replace(applied, stops=(about_to,)), notes=(note,))
    attempt, errors = step.report().attempts, outcome.errors or (outcome.error.message,)
    may_pass = are_transient(errors, stack.retries) and not has_died(errors)
    if may_pass and outcome.is_tidy and type(outcome.error) in (StepFailed, Throttled):
        with context.phase(step.id, "waiting to try again"):
            if wait_to_retry(attempt + 1, errors, stack.retries, place.clock, place.say):
                note = f"Attempt {attempt} failed: {last_line(StepFailed(errors[0]))}"
                return Result("stale", applied=replace(applied, retries=1), notes=(note,))
    return failure(outcome.error, applied=applied)


def unplanned_changes(plan: Plan, done: Plan) -> tuple[ResourceChange, ...]:
    """Return what was done and not planned.

    A planned replace covers an update in its place, and its own delete, which may be all that got done.
    """
    planned = {(change.urn, change.op) for change in plan.resources}
    planned |= {(urn, "update") for urn, op in planned if op == "replace"}
    replaced = [change for change in plan.resources if change.op == "replace"]
    old_urns = {each.urn: each.old_urn or each.urn for each in plan.all_resources}
    doomed = {
        (urn, each.id, each.delete_first) for each in replaced for urn in (each.urn, old_urns.get(each.urn))
    }
    return tuple(
        change
        for change in done.resources
        if (change.urn, change.op) not in planned
        and not (change.op in ("delete", "forget") and (change.urn, change.id, change.delete_first) in doomed)
    )
