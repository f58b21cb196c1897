"""The table that `list` shows."""

from collections.abc import Iterator

from pulumi_pipeline.model.edges import Listing
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, paragraph, table


def listing_lines(listing: Listing, width: int | None) -> Iterator[Line]:
    if not listing.steps:
        yield "No steps."
        return
    rows: list[list[Part]] = [[(title, "dim") for title in ("STEP", "TASKS", "NEEDS")]]
    rows += [[(step.id, "bold"), f"{step.task}.*", some(step.needs, 4) or "-"] for step in listing.steps]
    lines = table(rows)
    yield next(lines)
    for step, line in zip(listing.steps, lines, strict=True):
        yield line
        for reason in step.why:
            yield from paragraph(reason, width, "  ", "cyan")
