"""The table that `list` shows."""

from collections.abc import Iterator

from pulumi_pipeline.model.edges import ListedStep, Listing
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, paragraph, table

_AS_TASK = str.maketrans("/._", ".--")


def listing_lines(listing: Listing, width: int | None, *, tasks: bool = True) -> Iterator[Line]:
    """Without `tasks`, as where there is no `tasks.py`, their names are left out."""
    steps = listing.steps
    if not steps:
        yield "No steps."
        return
    rows = [
        ["STEP", "TASKS" if tasks else "", "NEEDS"],
        *([step.id, f"{step.task}.*" if tasks else "", _needs(step) or "-"] for step in steps),
    ]
    if width and sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) - 2 > width:
        yield from _stacked(steps, width, tasks)
        return
    styled: list[list[Part]] = [[(title, "dim") for title in rows[0]]]
    styled += [[(step, "bold"), *rest] for step, *rest in rows[1:]]
    lines = table(styled)
    yield next(lines)
    for step, line in zip(steps, lines, strict=True):
        yield line
        yield from _reasons(step, width)


def _stacked(steps: tuple[ListedStep, ...], width: int, tasks: bool) -> Iterator[Line]:
    """For a terminal too narrow for the table. Only a task name that can't be guessed is given."""
    for step in steps:
        yield [(step.id, "bold")]
        if tasks and step.task != step.id.translate(_AS_TASK):
            yield f"  tasks: {step.task}.*"
        if needs := _needs(step):
            yield from paragraph(f"needs: {needs}", width, "  ")
        yield from _reasons(step, width)
    if tasks:
        yield ""
        rule = f"In a task's name / is a dot, and . and _ are dashes: inv {steps[-1].task}.diff"
        yield from paragraph(rule, width, style="dim")


def _needs(step: ListedStep) -> str:
    return ", ".join(filter(None, (some(step.needs, 4), "?" * step.may_need_more)))


def _reasons(step: ListedStep, width: int | None) -> Iterator[Line]:
    for reason in step.why:
        yield from paragraph(reason, width, "  ", "cyan")
