"""How the plan of a revert opens, in the terminal and in Markdown: with what can't come back."""

from collections.abc import Iterator

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import PROVIDER_TYPE_PREFIX, Report
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.phrases import gravest_first
from pulumi_pipeline.repository.holds import clock_time

LOST = "What can't come back"
_MOST_NAMED = 30


def what_is_lost(report: Report) -> Iterator[str]:
    if report.revert is None:
        return
    for step in report.steps:
        anew = [
            f"{change.name} ({change.type}{', possibly' * change.possible})"
            for change in gravest_first(step.resources)
            if change.op in ("create", "replace") and not change.type.startswith(PROVIDER_TYPE_PREFIX)
        ]
        if anew:
            yield f"{step.id} gets new objects, with none of the old ones' data: {some(anew, _MOST_NAMED)}."
    if report.revert.python_steps:
        yield f"Python steps aren't undone: {some(report.revert.python_steps, _MOST_NAMED)}."
    if report.revert.removed:
        yield f"Stacks that were removed stay so: {some(report.revert.removed, _MOST_NAMED)}."


def destinations(report: Report) -> Iterator[str]:
    """Yield a sentence for each commit that steps go back to, and one for the steps that only follow."""
    steps = report.revert.steps if report.revert else ()
    for commit, alike in grouped((step.commit, step) for step in steps).items():
        names, when = some((step.id for step in alike), _MOST_NAMED), max(step.applied for step in alike)
        yield f'Back to {commit[:7]}, "{alike[0].subject}", as applied on {clock_time(when)}: {names}.'
    going_back = {step.id for step in steps}
    others = [step.id for step in report.steps if step.has_changes and step.id not in going_back]
    if steps and others:
        yield f"Following with their own files: {some(others, _MOST_NAMED)}."
