"""A deploy in two phases: create and update in order, then delete in reverse.

`rule.py` says whose deletes wait. This file says which steps that brings into the run, and when they resume.
"""

from collections.abc import Collection, Iterable, Iterator

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.plan import described
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun


def may_need(step: StepRun) -> bool:
    """Tell whether a step has deletes that could wait for its consumers."""
    return bool(step.plan and step.plan.waiting_deletes and step.planned.can_delay_deletes)


def was_left_behind(context: RunContext, step: StepRun, run: Snapshot) -> bool:
    """Tell whether an earlier run changed one of the step's producers in this run, and didn't finish it.

    Those outputs don't change again, so only the backend shows that the step has still to follow them.
    """
    deployed, stack = context.deployed, context.pipeline.stacks.get(step.id)
    if stack is None:
        return False

    def ask() -> bool:
        summary, edges = deployed.inventory.summary(stack), deployed.edges
        producers = run.graph.producers(step.id) & run.steps.keys()
        if not (summary.resources and producers):
            return False
        return bool(
            summary.old_copies
            or producers & {*edges.behind(stack)}
            or edges.reads_unapplied(stack, producers)
        )

    return attempt(ask) is not False


def is_awaited(step: StepRun, run: Snapshot) -> bool:
    """Tell whether another step's deletes wait for this one."""
    return any(step.id in each.ruling.waits_for for each in run.steps.values())


def why_waiting(consumers: Collection[str]) -> str:
    if consumers:
        return f"Its deletes wait for {some(consumers)}."
    return "Its deletes wait, since the last check couldn't show that nothing uses them."


def notes(steps: Collection[StepRun]) -> Iterator[str]:
    """Describe both phases before the apply, and after it what is left of the second."""
    waiting = [
        step
        for step in steps
        if (step.deletes_after or step.ruling.unproven)
        and step.state == "planned"
        and not step.runner.only_deletes
    ]
    if waiting:
        first = {name for step in waiting for name in (step.id, *step.deletes_after)}
        first -= {step.id for step in steps if step.runner.only_deletes}
        unproven = [each for step in waiting for each in step.ruling.unproven]
        yield f"Cutover, phase 1 of 2: create and update {some((s.id for s in steps if s.id in first), 10)}."
        yield f"Cutover, phase 2 of 2: then delete from {_deletes_of(reversed(waiting))}."
        if others := sorted(first - {step.id for step in steps} - {each.step for each in unproven}):
            yield f"What waits for {some(others)} is left for a later run, since this one can't deploy that."
    if left := [step for step in steps if step.applied and step.applied.delays_deletes]:
        yield f"Still to be deleted: {_deletes_of(left)}. These steps stay pending until then."
        # The new object has the same name, so only the id tells which of the two will go.
        for step in left:
            changes = step.plan.resources if step.plan else ()
            objects = (described(each.name, each.type, each.id) for each in changes if each.delete_can_wait)
            yield f"In {step.id} that is: {some(objects, 20)}."


def _deletes_of(steps: Iterable[StepRun]) -> str:
    return some((f"{step.id} ({some(step.plan.waiting_deletes if step.plan else ())})" for step in steps), 10)
