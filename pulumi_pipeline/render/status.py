"""What `status` shows: a sentence for each step, and under it whatever needs attention."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pulumi_pipeline.inspect.status import Status, StepStatus
from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, paragraph

_STYLES = {
    "deployed": "green",
    "failed": "bold red",
    "unfinished": "bold red",
    "unknown": "bold red",
    "running": "cyan",
    "never applied": "yellow",
}
# A longer id doesn't widen the column for all the others.
_WIDEST_COLUMN = 32


def status_lines(status: Status, width: int | None) -> Iterator[Line]:
    if not status.steps:
        yield "No steps."
        return
    column = max((len(step.id) for step in status.steps if len(step.id) <= _WIDEST_COLUMN), default=0)
    for step in status.steps:
        name, when, origin = f"{step.id:{column}}  ", _when_and_who(step), _origin(step)
        line = [(name, "bold"), (step.result, _STYLES.get(step.result, "dim")), (when, "")]
        if origin and (width is None or len(f"{name}{step.result}{when}, {origin}") <= width):
            line, origin = [*line, (f", {origin}", "")], ""
        yield line
        if origin:
            yield from paragraph(origin, width, "  ")
        for remark, style in _remarks(step):
            yield from paragraph(remark, width, "  ", style)
    steps_by_error = grouped((step.error, step.id) for step in status.steps if step.error)
    if status.holds_error:
        steps_by_error[status.holds_error].append("origin's holds")
    for error, names in steps_by_error.items():
        yield ""
        yield from paragraph(f"Couldn't read {some(names)}", width, style="bold red")
        yield from paragraph(error, width, "  ")


def _ago(time: datetime) -> str:
    return f"{format_duration((datetime.now(UTC) - time).total_seconds())} ago"


def _when_and_who(step: StepStatus) -> str:
    when = f" {_ago(step.time)}" if step.time else ""
    return f"{when} by {step.deployer}" if step.deployer else when


def _origin(step: StepStatus) -> str:
    """A commit's author needn't be who deployed it, so is named only where that isn't known."""
    origin = " at ".join(filter(None, (step.branch, step.commit and step.commit[:7])))
    author = f" ({step.author}'s commit)" if step.author and not step.deployer else ""
    return f"from {origin}{author}" if origin else ""


def _remarks(step: StepStatus) -> Iterator[tuple[str, str]]:
    is_live = step.result in ("deployed", "failed", "running", "unfinished")
    is_whole = step.result == "deployed" and not step.targeted
    remarks = (
        (
            step.result == "unfinished" and not step.to_delete,
            "an update is running, or was cut short: see `doctor`",
            "bold red",
        ),
        (
            step.to_delete,
            f"pending: a cutover has still to delete {step.to_delete}. Run `deploy --pending` to finish it",
            "yellow",
        ),
        (step.result == "failed" and step.kind == "destroy", "it was a destroy that failed", "cyan"),
        (step.targeted, f"its last {step.kind} had --target", "cyan"),
        (step.dirty and step.commit, "the work tree had uncommitted changes", "cyan"),
        (step.files_changed and is_whole, "pending: its files have changed since", "yellow"),
        (step.files_changed and not is_whole, "pending: its files haven't been applied whole", "yellow"),
        (
            is_live and step.files_changed is None,
            "whether its files have changed since isn't known",
            "yellow",
        ),
        (
            step.behind,
            f"pending: it is behind {some(step.behind or ())}, whose outputs have changed",
            "yellow",
        ),
        (
            step.refreshed,
            f"pending: a refresh found changes {step.refreshed and _ago(step.refreshed)}, and no deploy has "
            "followed",
            "yellow",
        ),
        (step.hold, str(step.hold), "magenta"),
    )
    yield from ((text, style) for holds, text, style in remarks if holds)
