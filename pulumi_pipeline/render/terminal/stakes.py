"""Sums up a plan just above the question, since the top of a long plan has scrolled away."""

from collections.abc import Iterator

from pulumi_pipeline.model.listener import steps_that_may_change
from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.render.lines import Line, paragraph
from pulumi_pipeline.render.phrases import GRAVE, counted, gravest_first

_MOST_UNPROTECTED_NAMED = 10


def stakes(plan: Report, width: int | None) -> Iterator[Line]:
    """Name every protected step that changes, and each delete and replace of a deploy."""
    if plan.action == "exec":
        return
    steps = sorted(steps_that_may_change(plan), key=lambda step: not step.protected)
    if not steps:
        yield from paragraph("No step has changes.", width)
        return
    most = sum(step.protected for step in steps) + _MOST_UNPROTECTED_NAMED
    share = f"{len(steps):,} of {count(len(plan.steps), 'step')}: " if len(plan.steps) > 1 else ""
    subject = "changes the state of" if plan.action == "refresh" else "changes"
    yield from paragraph(f"This {subject} {share}{some(map(_name, steps), most)}.", width, style="bold")
    # The protected ones come last here, to be nearest to the question.
    for step in sorted(steps, key=lambda step: step.protected):
        if plan.action == "destroy" and step.resources:
            yield from paragraph(f"{_name(step)}: {counted(step.resources)}", width, "  ", "bold red")
        for op in GRAVE if plan.deploys else ():
            grave = [each for each in gravest_first(step.resources) if each.op == op]
            if grave:
                text = f"{op.upper()} in {_name(step)}: {', '.join(map(_resource, grave))}"
                yield from paragraph(text, width, "  ", "bold red")
        if exposed := [each.name for each in step.resources if each.options.get("protect") is False]:
            yield from paragraph(
                f"No longer `protect` in {_name(step)}: {', '.join(exposed)}", width, "  ", "yellow"
            )
    if unseen := [step.id for step in steps if not step.previewed]:
        yield from paragraph(f"Not previewed: {some(unseen, 20)}", width, "  ", "yellow")


def _name(step: StepReport) -> str:
    return f"{step.id} (protected)" if step.protected else step.id


def _resource(change: ResourceChange) -> str:
    remarks = ["possibly"] if change.possible else []
    remarks += ["deleted first"] if change.delete_first else []
    return f"{change.name} ({', '.join(remarks)})" if remarks else change.name
